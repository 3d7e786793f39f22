//! A filled sheet, matched to a store's points.

use super::interval::StratumCounts;
use super::stratum::{self, Stratum};
use crate::base::error::{Error, Result};
use crate::formats::tables::{TableOptions, read_labels};
use crate::formats::write::printable;
use crate::insight::solved::Solved;
use crate::results::{Interval, Solution, counted, grouped};
use crate::store::Status;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A store whose size has changed by more than this share is no longer the one that the sheet was drawn from.
const MOST_GROWTH: f64 = 0.02;

#[derive(Clone)]
pub(super) struct AuditedPoint {
    pub id: String,
    pub stratum: usize,
    pub truth: BTreeSet<String>,
    pub decided: BTreeSet<String>,
    pub confidence: f64,
}

#[derive(Clone, Default)]
pub(super) struct FilledSheet {
    pub rows: Vec<AuditedPoint>,
    /// For each stratum, its points.
    pub sizes: Vec<u64>,
    /// The class, if the sheet was drawn from the points that were kept for one.
    pub kept_for: Option<String>,
    pub warnings: Vec<String>,
}

/// Labels with parts, and sets of classes, are spelt with semicolons.
pub(super) fn classes_in(solved: &Solved, label: &str) -> BTreeSet<String> {
    if solved.has_classes() {
        [label.to_owned()].into()
    } else {
        label.split(';').map(|part| part.trim().into()).collect()
    }
}

/// A sheet's cells, by the points' keys.
#[derive(Default)]
struct Cells {
    truths: BTreeMap<Vec<u8>, BTreeSet<String>>,
    strata: BTreeMap<Vec<u8>, Stratum>,
}

impl Cells {
    /// Returns the warnings.
    fn read(&mut self, solved: &Solved, path: &Path, options: &TableOptions) -> Result<Vec<String>> {
        let mut options = options.clone();
        options.known_classes = Solution::classes_in(&solved.store.metadata)?;
        options.literal_labels |= !solved.has_classes();
        let tally = read_labels(path, &options, &mut |_, id, label, _| {
            self.truths.entry(solved.key(id)).or_default().extend(classes_in(solved, label));
            Ok(())
        })?;
        options.literal_labels = true;
        options.label_separator = None;
        options.column.retain(|(role, _)| role != "label");
        options.column.push(("label".to_owned(), stratum::COLUMN.to_owned()));
        let read = read_labels(path, &options, &mut |line, id, cell, _| {
            let unknown = || Error::at(path, line, format_args!("`{}` is no stratum", printable(cell)));
            self.strata.insert(solved.key(id), Stratum::parse(cell).ok_or_else(unknown)?);
            Ok(())
        });
        read.map_err(|error| error.within("an audit needs a sheet from `inforeg sample`, with its strata"))?;
        Ok(tally.warnings)
    }

    fn kept_for(&self, solution: &Solution) -> Result<Option<String>> {
        let Some(kept) = self.strata.values().find(|stratum| stratum.is_kept) else { return Ok(None) };
        if self.strata.values().any(|stratum| stratum != kept) {
            return Err(Error::input("the sheet mixes the rows of one cut with others; audit each sheet by itself"));
        }
        let mut classes = solution.decider.coding.outcomes(&solution.classes).into_iter();
        let class = classes.find(|class| Stratum::kept_for(class, kept.points) == *kept);
        class.map(Some).ok_or_else(|| Error::input("the sheet was drawn for a class that the store no longer has"))
    }
}

impl FilledSheet {
    /// Only the first worker gets it. Collective.
    pub fn read(solved: &Solved, path: &Path, options: &TableOptions) -> Result<Option<Self>> {
        let mut cells = Cells::default();
        let warnings = solved.worker.team.from_root(|| cells.read(solved, path, options))?;
        let points = solved.find_all(&Vec::from_iter(cells.truths.keys().cloned()))?;
        if !solved.worker.team.is_root() {
            return Ok(None);
        }
        let mut sheet = Self { kept_for: cells.kept_for(&solved.solution)?, warnings, ..Self::default() };
        let mut numbers: BTreeMap<Stratum, usize> = BTreeMap::new();
        for ((key, truth), point) in cells.truths.iter().zip(points) {
            let (Some(point), Some(&stratum)) = (point, cells.strata.get(key)) else { continue };
            // A cut's sheet tests the rows that were kept when it was drawn, whatever has been labelled since.
            if point.verdict.status() == Status::Given && !stratum.is_kept {
                continue;
            }
            let stratum = *numbers.entry(stratum).or_insert_with(|| {
                sheet.sizes.push(stratum.points.max(1));
                sheet.sizes.len() - 1
            });
            sheet.rows.push(AuditedPoint {
                decided: point.label.iter().flat_map(|label| classes_in(solved, label)).collect(),
                confidence: point.verdict.shown_confidence().unwrap_or(0.0),
                id: point.id,
                stratum,
                truth: truth.clone(),
            });
        }
        if sheet.rows.is_empty() {
            return Err(Error::input(format_args!(
                "{} labels no point of the store that is not given",
                path.display()
            )));
        }
        sheet.warn_of_gaps(solved, &cells, &numbers);
        Ok(Some(sheet))
    }

    /// `seen` has the strata with a labelled row.
    fn warn_of_gaps(&mut self, solved: &Solved, Cells { truths, strata }: &Cells, seen: &BTreeMap<Stratum, usize>) {
        if self.rows.len() < truths.len() {
            let left_out = counted((truths.len() - self.rows.len()) as u64, "row");
            self.warnings.push(format!("{left_out} left out: the point is given now, is gone, or has no stratum"));
        }
        if truths.len() < strata.len() {
            let empty = counted((strata.len() - truths.len()) as u64, "row");
            self.warnings
                .push(format!("{empty} without a label; if those are the hard ones, the figures are too good"));
        }
        let all: BTreeSet<&Stratum> = strata.values().collect();
        let unseen: u64 = all.iter().filter(|stratum| !seen.contains_key(stratum)).map(|stratum| stratum.points).sum();
        if unseen > 0 {
            let points = counted(unseen, solved.noun());
            self.warnings.push(format!("the figures leave out {points}, in strata without a labelled row"));
        }
        let then: u64 = all.iter().map(|stratum| stratum.points).sum();
        let now =
            solved.store.metadata.corpus_points().saturating_sub(solved.solution.census.with_status(Status::Given));
        if self.kept_for.is_none() && now as f64 > (1.0 + MOST_GROWTH) * then as f64 {
            self.warnings.push(format!(
                "the sheet stands for {}, and the store has grown to {} that are not given; the figures say nothing of \
                 the others, so draw a new sheet",
                counted(then, solved.noun()),
                grouped(now)
            ));
        }
    }

    /// `outcome` says whether a row is a hit, a miss or neither.
    pub fn counts(
        &self,
        outcome: impl Fn(&AuditedPoint) -> Option<bool>,
        could_hit: impl Fn(&AuditedPoint) -> bool,
        could_miss: impl Fn(&AuditedPoint) -> bool,
    ) -> Vec<StratumCounts> {
        let mut strata = Vec::from_iter(
            self.sizes.iter().map(|&size| StratumCounts { points: size as f64, ..StratumCounts::default() }),
        );
        for row in &self.rows {
            let counts = &mut strata[row.stratum];
            counts.rows += 1;
            counts.hits += u64::from(outcome(row) == Some(true));
            counts.misses += u64::from(outcome(row) == Some(false));
            counts.could_hit |= could_hit(row);
            counts.could_miss |= could_miss(row);
        }
        strata
    }

    /// The share of hits among the points that count.
    pub fn share(
        &self,
        counts: impl Fn(&AuditedPoint) -> bool,
        is_hit: impl Fn(&AuditedPoint) -> bool,
        tail: f64,
    ) -> Interval {
        Interval::of_share(&self.counts(|row| counts(row).then(|| is_hit(row)), &counts, &counts), tail)
    }
}
