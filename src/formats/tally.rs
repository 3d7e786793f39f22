//! What reading understood and passed over, for the summary.

use crate::base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const MOST_WARNINGS: usize = 50;
/// A shell's pattern can name any number of files, and every worker's tally travels to every other.
const MOST_INPUTS: usize = 200;

/// What reading met along the way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub pages: u64,
    pub rows: u64,
    /// How many records or rows were passed over, merged or replaced, by reason.
    pub skipped: BTreeMap<String, u64>,
    /// Those of them that should have been read: truncated, damaged, unreadable or over a limit.
    pub lost: BTreeMap<String, u64>,
    /// The files that an earlier, broken build had read.
    pub resumed_files: u64,
    /// Whether the user has accepted such loss.
    pub allows_loss: bool,
    /// Whether the user has said that a later document replaces another with its id.
    pub keeps_last: bool,
    /// For some of those reasons, an id or a file that it applied to.
    pub examples: BTreeMap<String, String>,
    /// By the file or folder as the user named it.
    pub inputs: BTreeMap<String, InputTally>,
    pub warnings: Vec<String>,
    /// The `--column` flags that some table had no column for, each with the error that is due if no input has one.
    pub missed_columns: BTreeMap<UsedColumn, String>,
    /// The `--column` flags that some table had a column for.
    pub found_columns: BTreeSet<UsedColumn>,
    /// For 0 and for 1, an input that counts its points from there, though no flag said so.
    pub counts_from: [Option<String>; 2],
    /// The file and line of a row whose weight is empty, and whether any row has a weight other than 1.
    pub empty_weight: Option<(String, u64)>,
    pub has_weights: bool,
}

/// One input's part of a [`Tally`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputTally {
    pub pages: u64,
    pub rows: u64,
    pub columns: Vec<UsedColumn>,
    pub first_id: Option<PlacedId>,
    /// Whether its points have no ids of their own, and are known by the numbers of their rows.
    pub is_numbered: bool,
    pub skipped: BTreeMap<String, u64>,
}

/// A column or field of an input, and what it was taken for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct UsedColumn {
    pub role: String,
    pub name: String,
}

impl UsedColumn {
    pub fn new(role: &str, name: &str) -> Self {
        Self { role: role.to_owned(), name: name.to_owned() }
    }
}

/// An id with its place in the input, so that the one shown does not depend on which thread was quickest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PlacedId {
    pub place: u64,
    pub id: String,
}

impl Tally {
    /// The store's note that names a matrix whose points were numbered from 1, though no flag said so.
    pub const NUMBERING_NOTE: &str = "numbered_from_one";

    pub fn skip(&mut self, reason: &str, count: u64) {
        add_count(&mut self.skipped, reason, count);
    }

    /// Counts a record, row or file as lost input.
    pub fn lose(&mut self, reason: &str) {
        self.skip(reason, 1);
        add_count(&mut self.lost, reason, 1);
    }

    /// Fails with [`ErrorKind::Loss`](crate::ErrorKind::Loss) if input was lost. Call it after the commit.
    pub fn check_loss(&self) -> Result<()> {
        if self.lost.is_empty() || self.allows_loss {
            return Ok(());
        }
        let counts = Vec::from_iter(self.lost.iter().map(|(reason, count)| format!("{reason}: {count}")));
        Err(Error::loss(format_args!(
            "some input was lost ({}), and the results are those of the rest; --allow-loss accepts that",
            counts.join(", ")
        )))
    }

    /// Counts one, and keeps the example that sorts first, which is the same on any number of workers.
    pub fn skip_with_example(&mut self, reason: &str, example: &str) {
        self.skip(reason, 1);
        self.offer_example(reason, example);
    }

    fn offer_example(&mut self, reason: &str, example: &str) {
        if self.examples.get(reason).is_none_or(|kept| example < kept.as_str()) {
            self.examples.insert(reason.to_owned(), example.to_owned());
        }
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn all_warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter()
    }

    /// Refuses what shows only once all inputs have been read. Call it before the commit.
    pub fn check_columns(&self) -> Result<()> {
        if let [Some(zero), Some(one)] = &self.counts_from {
            return Err(Error::input(format_args!(
                "{one} counts its points from 1, but {zero} from 0; --number-from 0 or 1 numbers all matrices and \
                 arrays alike, and a store must be built with it"
            )));
        }
        if self.has_weights
            && let Some((path, line)) = &self.empty_weight
        {
            let advice = "--empty-weight 1 counts it so, --empty-weight 0 leaves its row out, and \
                          --column weight=none reads no weights";
            return Err(Error::at(
                Path::new(path),
                *line,
                format_args!("the weight is empty, though others are given; {advice}"),
            ));
        }
        let is_used = |flag: &UsedColumn| {
            let mut used = self.inputs.values().flat_map(|input| &input.columns);
            self.found_columns.contains(flag)
                || used.any(|column| column.role == flag.role && column.name.eq_ignore_ascii_case(&flag.name))
        };
        match self.missed_columns.iter().find(|(flag, _)| !is_used(flag)) {
            Some((_, fault)) => Err(Error::input(fault)),
            None => Ok(()),
        }
    }

    /// Notes that the input `name` counts its points from `first`, which is 0 or 1, unless `--number-from` settles it.
    pub fn note_first_number(&mut self, first: u64, name: &Path, number_from: Option<u64>) {
        if number_from.is_none() {
            self.counts_from[first as usize].get_or_insert_with(|| name.display().to_string());
        }
    }

    /// Adds what was met in a table such as labels, whose rows are no part of the graph and stay out of the totals.
    pub fn merge_beside(&mut self, other: Self) {
        self.merge(Self { pages: 0, rows: 0, skipped: BTreeMap::new(), examples: BTreeMap::new(), ..other });
    }

    /// Whether the points of the input `name` are known by the numbers of their rows.
    pub fn is_numbered(&self, name: &Path) -> bool {
        self.inputs.get(&name.display().to_string()).is_some_and(|input| input.is_numbered)
    }

    /// The error of two inputs whose rows get the same numbers.
    pub fn numbered_alike(first: &Path, second: &Path) -> Error {
        Error::input(format_args!(
            "{} and {} number their rows from the same start; if they follow each other, give their folder instead, \
             whose parts count on, and if their first rows are one point, give --number-from",
            first.display(),
            second.display()
        ))
    }

    /// The entry of the input that the user called `name`. It allocates, so call it for a batch and not for a row.
    pub fn input(&mut self, name: &Path) -> &mut InputTally {
        self.inputs.entry(name.display().to_string()).or_default()
    }

    /// Adds what was met in a part of the input `name`, both to the totals and to that input's entry.
    pub fn merge_from(&mut self, name: &Path, part: Self) {
        let counts =
            InputTally { pages: part.pages, rows: part.rows, skipped: part.skipped.clone(), ..Default::default() };
        self.input(name).merge(counts);
        self.merge(part);
    }

    pub fn merge(&mut self, other: Self) {
        self.pages += other.pages;
        self.rows += other.rows;
        for (reason, count) in &other.skipped {
            self.skip(reason, *count);
        }
        for (reason, count) in &other.lost {
            add_count(&mut self.lost, reason, *count);
        }
        self.keeps_last |= other.keeps_last;
        self.resumed_files += other.resumed_files;
        self.allows_loss |= other.allows_loss;
        for (reason, example) in &other.examples {
            self.offer_example(reason, example);
        }
        for (name, input) in other.inputs {
            self.inputs.entry(name).or_default().merge(input);
        }
        for (own, theirs) in self.counts_from.iter_mut().zip(other.counts_from) {
            *own = own.take().into_iter().chain(theirs).min();
        }
        self.empty_weight = self.empty_weight.take().into_iter().chain(other.empty_weight).min();
        self.has_weights |= other.has_weights;
        self.found_columns.extend(other.found_columns);
        for (flag, warning) in other.missed_columns {
            self.missed_columns.entry(flag).or_insert(warning);
        }
        while self.inputs.len() > MOST_INPUTS {
            self.inputs.pop_last();
        }
        for warning in other.warnings {
            self.warn(warning);
        }
    }
}

impl InputTally {
    /// Notes that the column or field `name` was read as `role`.
    pub fn use_column(&mut self, role: &str, name: &str) {
        if !self.columns.iter().any(|column| column.role == role && column.name == name) {
            self.columns.push(UsedColumn::new(role, name));
        }
    }

    /// Offers an id to show. The one with the least `place` is kept.
    pub fn offer_id(&mut self, place: u64, id: &str) {
        if self.first_id.as_ref().is_none_or(|kept| (place, id) < (kept.place, &kept.id)) {
            self.first_id = Some(PlacedId { place, id: id.to_owned() });
        }
    }

    fn merge(&mut self, other: Self) {
        self.pages += other.pages;
        self.rows += other.rows;
        self.is_numbered |= other.is_numbered;
        for column in &other.columns {
            self.use_column(&column.role, &column.name);
        }
        if let Some(first) = &other.first_id {
            self.offer_id(first.place, &first.id);
        }
        for (reason, count) in &other.skipped {
            add_count(&mut self.skipped, reason, *count);
        }
    }
}

fn add_count(counts: &mut BTreeMap<String, u64>, reason: &str, count: u64) {
    if let Some(total) = counts.get_mut(reason) {
        *total += count;
    } else if count > 0 {
        counts.insert(reason.to_owned(), count);
    }
}
