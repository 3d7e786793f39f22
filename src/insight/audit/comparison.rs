//! Compares two sets of results on one sheet, row by row.
//!
//! Rows that both get right, or both wrong, say nothing of which is better. Leaving them out shows a difference that two
//! overlapping intervals would hide.

use super::estimate::{Findings, TAIL};
use super::filled::{AuditedPoint, FilledSheet, classes_in};
use crate::base::error::{Error, Result};
use crate::formats::tables::{TableOptions, read_results};
use crate::formats::write::printable;
use crate::insight::solved::Solved;
use crate::results::{Interval, counted};
use crate::store::Status;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::Path;

const MOST_ROWS_SHOWN: usize = 10;

#[derive(Serialize)]
pub(crate) struct Comparison {
    store: Findings,
    against: Findings,
    /// Of the points that exactly one gets right, the share that the other results do.
    wins_against: Interval,
    /// `store` or `against`, if the interval leaves out a half.
    better: Option<&'static str>,
    differing: Vec<DifferingRow>,
}

#[derive(Serialize)]
struct DifferingRow {
    id: String,
    label: String,
    store: String,
    against: String,
}

/// For each of the first worker's `ids`, its label in a store or a table of results. None if it is absent or given
/// there. Collective.
pub(super) fn labels_in(solved: &Solved, path: &Path, ids: &[&str]) -> Result<Vec<Option<BTreeSet<String>>>> {
    let classes = |label: &str| if label.is_empty() { BTreeSet::new() } else { classes_in(solved, label) };
    if solved.worker.team.from_root(|| Ok(path.is_dir()))? {
        let other = Solved::open(solved.worker, path)?;
        let points = other.find_all(&Vec::from_iter(ids.iter().map(|id| other.key(id))))?.into_iter();
        let open = points.map(|point| point.filter(|point| point.verdict.status() != Status::Given));
        return Ok(open.map(|point| Some(classes(&point?.label.unwrap_or_default()))).collect());
    }
    let mut found = BTreeMap::from_iter(ids.iter().map(|id| (solved.key(id), None::<BTreeSet<String>>)));
    if solved.worker.team.is_root() {
        let read = read_results(path, &TableOptions::default(), &mut |_, id, label, status| {
            if status != Some(Status::Given.name())
                && let Some(labels) = found.get_mut(&solved.key(id))
            {
                labels.get_or_insert_default().extend(classes(label));
            }
            Ok(())
        });
        read.map_err(|error| {
            error.within("--against takes a store, or a table such as `inforeg apply --model` writes")
        })?;
    }
    Ok(ids.iter().map(|id| found[&solved.key(id)].clone()).collect())
}

impl Comparison {
    /// `others` has the other results' labels for the sheet's rows. Rows that have none leave the sheet.
    pub(super) fn of(
        sheet: &mut FilledSheet,
        others: Vec<Option<BTreeSet<String>>>,
        has_classes: bool,
        wanted_precision: f64,
    ) -> Result<Self> {
        let rows = sheet.rows.len();
        let mut other = FilledSheet { sizes: sheet.sizes.clone(), ..FilledSheet::default() };
        for (row, decided) in std::mem::take(&mut sheet.rows).into_iter().zip(others) {
            let Some(decided) = decided else { continue };
            other.rows.push(AuditedPoint { decided, confidence: 0.0, ..row.clone() });
            sheet.rows.push(row);
        }
        if BTreeSet::from_iter(sheet.rows.iter().map(|row| row.stratum)).len() < sheet.sizes.len() {
            return Err(Error::input(
                "the results of --against lack too many of the sheet's points, or were given them",
            ));
        }
        if sheet.rows.len() < rows {
            let left_out = counted((rows - sheet.rows.len()) as u64, "row");
            sheet
                .warnings
                .push(format!("{left_out} left out: the results of --against lack the point, or were given it"));
        }
        let is_right_there = BTreeMap::from_iter(other.rows.iter().map(|row| (&row.id, row.is_right(has_classes))));
        let wins = |row: &AuditedPoint| is_right_there[&row.id];
        let wins_against = sheet.share(|row| wins(row) != row.is_right(has_classes), wins, TAIL);
        let spelt = |classes: &BTreeSet<String>| Vec::from_iter(classes.iter().cloned()).join(";");
        let differing = sheet.rows.iter().zip(&other.rows).filter(|(own, other)| own.decided != other.decided);
        let differing = differing.map(|(own, other)| DifferingRow {
            id: own.id.clone(),
            label: spelt(&own.truth),
            store: spelt(&own.decided),
            against: spelt(&other.decided),
        });
        Ok(Self {
            store: Findings::of(sheet, has_classes, wanted_precision),
            against: Findings::of(&other, has_classes, wanted_precision),
            wins_against,
            better: (wins_against.low > 0.5).then_some("against").or((wins_against.high < 0.5).then_some("store")),
            differing: differing.collect(),
        })
    }
}

impl Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.better {
            Some(better) => writeln!(out, "--{better} is better")?,
            None => writeln!(out, "this sheet does not show that either is better")?,
        }
        let differing = counted(self.differing.len() as u64, "row");
        writeln!(out, "they differ on {differing}; where one is right, it is --against in {}\n", self.wins_against)?;
        writeln!(out, "{:9}  {:19}  --against", "", "--store")?;
        writeln!(out, "accuracy   {}  {}", self.store.accuracy, self.against.accuracy)?;
        for (name, own) in &self.store.classes {
            let Some(other) = self.against.classes.get(name) else { continue };
            writeln!(out, "precision  {}  {}  {}", own.precision, other.precision, printable(name))?;
            writeln!(out, "recall     {}  {}  {}", own.recall, other.recall, printable(name))?;
        }
        for row in self.differing.iter().take(MOST_ROWS_SHOWN) {
            let [id, label, store, against] = [&row.id, &row.label, &row.store, &row.against].map(|it| printable(it));
            writeln!(out, "differs    {id} is {label}: --store says {store}, and --against {against}")?;
        }
        if self.differing.len() > MOST_ROWS_SHOWN {
            writeln!(out, "           and more, which --json lists")?;
        }
        Ok(())
    }
}
