//! Compares results with true labels.

use crate::error::{Error, Result};
use crate::read::tables::{TableOptions, read_labels, read_results};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;

/// With more classes the matrix is too wide to read, and the commonest confusions are listed instead.
const WIDEST_MATRIX: usize = 20;

/// How results compare with the truth. Points whose label was given are left out of every figure.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Evaluation {
    /// The points with a true label that were not given.
    pub points: u64,
    /// Includes the unreached and the missing.
    pub wrong: u64,
    /// `wrong` as a share of `points`.
    pub error: f64,
    pub given: u64,
    pub unreached: u64,
    /// Points with a true label that the results lack.
    pub missing: u64,
    /// Points of the results that have no true label.
    pub without_truth: u64,
    pub classes: Vec<ClassScore>,
    /// Counts by true class, then by the label in the results.
    pub confusion: BTreeMap<String, BTreeMap<String, u64>>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ClassScore {
    pub class: String,
    pub points: u64,
    /// Absent if no point got this label.
    pub precision: Option<f64>,
    /// Absent if no point truly has it.
    pub recall: Option<f64>,
}

struct TrueLabel {
    class: usize,
    probability: f32,
    seen: bool,
}

#[derive(Default)]
struct Classes {
    names: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Classes {
    fn number(&mut self, name: &str) -> usize {
        *self.numbers.entry_ref(name).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}

/// Long ids such as URLs are held as digests, which are too wide to collide.
fn digest(id: &str) -> [u8; 16] {
    xxhash_rust::xxh3::xxh3_128(id.as_bytes()).to_le_bytes()
}

/// Holds the truth in memory and streams the results. Of a soft true label, the likeliest class counts.
pub(crate) fn evaluate(results: &Path, truth: &Path, options: &TableOptions) -> Result<Evaluation> {
    let mut classes = Classes::default();
    let mut true_labels = HashMap::new();
    let mut tally = read_labels(truth, options, &mut |line, id, label, probability| {
        let new =
            TrueLabel { class: classes.number(label), probability: probability.unwrap_or(1.0) as f32, seen: false };
        match true_labels.entry(digest(id)) {
            Entry::Vacant(entry) => drop(entry.insert(new)),
            Entry::Occupied(entry) if probability.is_none() && entry.get().class != new.class => {
                return Err(Error::at(truth, line, format_args!("{id:?} has two true labels")));
            }
            Entry::Occupied(mut entry) if new.probability > entry.get().probability => drop(entry.insert(new)),
            Entry::Occupied(_) => {}
        }
        Ok(())
    })?;

    let mut evaluation = Evaluation::default();
    let mut counts: HashMap<(usize, Option<usize>), u64> = HashMap::new();
    // The flags describe the truth; results have one spelling.
    tally.merge(read_results(results, &TableOptions::default(), &mut |line, id, label, status| {
        let Some(truth) = true_labels.get_mut(&digest(id)) else {
            evaluation.without_truth += 1;
            return Ok(());
        };
        if std::mem::replace(&mut truth.seen, true) {
            return Err(Error::at(results, line, format_args!("{id:?} stands twice in the results")));
        } else if status == Some("given") {
            evaluation.given += 1;
        } else {
            evaluation.unreached += u64::from(label.is_empty());
            *counts.entry((truth.class, (!label.is_empty()).then(|| classes.number(label)))).or_default() += 1;
        }
        Ok(())
    })?);
    let (results, truth) = (results.display(), truth.display());
    if counts.is_empty() {
        let except = if evaluation.given > 0 { ", apart from the given ones" } else { "" };
        return Err(Error::input(format_args!("no point of {results} has a label in {truth}{except}")));
    }
    for absent in true_labels.values().filter(|truth| !truth.seen) {
        evaluation.missing += 1;
        *counts.entry((absent.class, None)).or_default() += 1;
    }
    evaluation.warnings = tally.warnings;
    evaluation.score(&classes.names, &counts);
    Ok(evaluation)
}

impl Evaluation {
    fn score(&mut self, names: &[String], counts: &HashMap<(usize, Option<usize>), u64>) {
        let [mut actual, mut chosen, mut right] = std::array::from_fn(|_| vec![0; names.len()]);
        for (&(truth, label), &count) in counts {
            actual[truth] += count;
            if let Some(label) = label {
                chosen[label] += count;
                right[label] += if label == truth { count } else { 0 };
                self.confusion.entry(names[truth].clone()).or_default().insert(names[label].clone(), count);
            }
        }
        let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        self.points = actual.iter().sum();
        self.wrong = self.points - right.iter().sum::<u64>();
        self.error = self.wrong as f64 / self.points as f64;
        self.classes.extend(names.iter().enumerate().map(|(class, name)| ClassScore {
            class: name.clone(),
            points: actual[class],
            precision: share(right[class], chosen[class]),
            recall: share(right[class], actual[class]),
        }));
        self.classes.sort_by(|one, other| one.class.cmp(&other.class));
    }

    fn matrix(&self) -> Vec<Vec<String>> {
        let names = || self.classes.iter().map(|score| &score.class);
        let mut rows = vec![["true \\ result".to_owned()].into_iter().chain(names().cloned()).collect()];
        for truth in names() {
            let count = |label| self.confusion.get(truth).and_then(|row| row.get(label)).unwrap_or(&0).to_string();
            rows.push([truth.clone()].into_iter().chain(names().map(count)).collect());
        }
        rows
    }

    fn commonest_confusions(&self) -> Vec<Vec<String>> {
        let cells =
            self.confusion.iter().flat_map(|(truth, row)| row.iter().map(move |(label, count)| (truth, label, *count)));
        let mut wrong: Vec<_> = cells.filter(|(truth, label, _)| truth != label).collect();
        wrong.sort_by_key(|(.., count)| std::cmp::Reverse(*count));
        let rows = wrong
            .into_iter()
            .take(WIDEST_MATRIX)
            .map(|(truth, label, count)| vec![truth.clone(), label.clone(), count.to_string()]);
        [["true", "result", "points"].map(String::from).to_vec()].into_iter().chain(rows).collect()
    }
}

impl Display for Evaluation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = |share: Option<f64>| share.map_or("-".to_owned(), |share| format!("{:.2}%", 100.0 * share));
        writeln!(formatter, "error {}: {} of {} points are wrong", percent(Some(self.error)), self.wrong, self.points)?;
        for (count, what) in [
            (self.unreached, "unreached, counted as wrong"),
            (self.missing, "missing from the results, counted as wrong"),
            (self.given, "given, left out"),
            (self.without_truth, "without a true label, left out"),
        ] {
            if count > 0 {
                writeln!(formatter, "  {count} {what}")?;
            }
        }
        let mut scores = vec![["class", "points", "precision", "recall"].map(String::from).to_vec()];
        for score in &self.classes {
            scores.push(vec![
                score.class.clone(),
                score.points.to_string(),
                percent(score.precision),
                percent(score.recall),
            ]);
        }
        write_table(formatter, scores)?;
        write_table(
            formatter,
            if self.classes.len() <= WIDEST_MATRIX { self.matrix() } else { self.commonest_confusions() },
        )
    }
}

/// Writes a blank line, then `rows` in aligned columns.
fn write_table(formatter: &mut fmt::Formatter<'_>, mut rows: Vec<Vec<String>>) -> fmt::Result {
    rows.iter_mut().flatten().for_each(|cell| *cell = cell.replace(char::is_control, " "));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    writeln!(formatter)?;
    for row in &rows {
        write!(formatter, "{:<1$}", row[0], widths[0])?;
        row.iter().zip(&widths).skip(1).try_for_each(|(cell, width)| write!(formatter, "  {cell:>width$}"))?;
        writeln!(formatter)?;
    }
    Ok(())
}
