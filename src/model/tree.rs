//! Distributions over labels with several parts, which factor along a tree (thesis 5.6.2).
//!
//! Such a distribution is a row with a table for each part: the joint distribution of its parent's value and its own.
//! A root's table has one line. Each table is weighted by its size, so that the row as a whole is a distribution over
//! its columns, which is uniform when the labels' is. The mean of such rows is the region's update [5.26].

use super::softmax;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Stands for the log of 0, and keeps sums and differences finite.
const IMPOSSIBLE: f64 = -1e4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    /// In the order of their names.
    pub values: Vec<String>,
    pub parent: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    /// In the order of their names.
    pub parts: Vec<Part>,
    /// Each part with the columns of its table, parents before their children.
    tables: Vec<(usize, Range<usize>)>,
}

/// The most probable label.
pub(crate) struct Labelling {
    /// For each part.
    pub values: Vec<usize>,
    pub probability: f64,
    /// How far its log probability is ahead of the next label's.
    pub margin: f64,
}

impl Tree {
    /// `order` lists the parts with parents before their children.
    pub fn new(parts: Vec<Part>, order: &[usize]) -> Self {
        let mut tables: Vec<(usize, Range<usize>)> = Vec::new();
        for &part in order {
            let lines = parts[part].parent.map_or(1, |parent| parts[parent].values.len());
            let start = tables.last().map_or(0, |(_, columns)| columns.end);
            tables.push((part, start..start + lines * parts[part].values.len()));
        }
        Self { parts, tables }
    }

    pub fn columns(&self) -> usize {
        self.tables.last().map_or(0, |(_, columns)| columns.end)
    }

    /// For each column, its part and value, and its parent's if there is one.
    pub fn cells(&self) -> impl Iterator<Item = (Option<(usize, usize)>, (usize, usize))> {
        self.tables.iter().flat_map(|&(part, ref columns)| {
            let parent = self.parts[part].parent;
            let values = self.parts[part].values.len();
            (0..columns.len()).map(move |at| (parent.map(|parent| (parent, at / values)), (part, at % values)))
        })
    }

    /// For each column, the size of its table.
    pub fn table_sizes(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().flat_map(|(_, columns)| std::iter::repeat_n(columns.len(), columns.len()))
    }

    /// A value as labels spell it.
    pub fn spell(&self, (part, value): (usize, usize)) -> String {
        format!("{}={}", self.parts[part].name, self.parts[part].values[value])
    }

    /// The row that is uniform over the labels whose every value is `allowed` for its part.
    pub fn uniform_over(&self, allowed: impl Fn((usize, usize)) -> bool) -> Vec<f64> {
        let is_allowed = |(parent, own): (Option<_>, _)| f64::from(parent.is_none_or(&allowed) && allowed(own));
        let mut row: Vec<f64> = self.cells().map(is_allowed).collect();
        for (_, columns) in &self.tables {
            let share = columns.len() as f64 / self.columns() as f64 / row[columns.clone()].iter().sum::<f64>();
            for cell in row[columns.clone()].iter_mut() {
                *cell *= share;
            }
        }
        row
    }

    /// Each part's own distribution.
    pub fn marginals(&self, row: &[f64]) -> Vec<Vec<f64>> {
        let mut marginals: Vec<Vec<f64>> = self.parts.iter().map(|part| vec![0.0; part.values.len()]).collect();
        for ((_, (part, value)), cell) in self.cells().zip(row) {
            marginals[part][value] += cell;
        }
        for marginal in &mut marginals {
            let total: f64 = marginal.iter().sum();
            for share in marginal.iter_mut() {
                *share /= total;
            }
        }
        marginals
    }

    /// Turns a row's log ratios into those of each value given its parent's, whose sum is the whole label's [5.25].
    pub fn factorise(&self, row: &mut [f64]) {
        for cell in row.iter_mut() {
            *cell = cell.max(IMPOSSIBLE);
        }
        for (part, columns) in &self.tables {
            row[columns.clone()].chunks_exact_mut(self.parts[*part].values.len()).for_each(|line| _ = centre(line));
        }
    }

    /// Turns any factors' logs into the log ratios of their normalised product, by sum-product.
    pub fn normalise(&self, row: &mut [f64]) {
        let mut by_value = self.pass_up(row, centre);
        for (part, columns) in &self.tables {
            let Part { values, parent, .. } = &self.parts[*part];
            let table = &mut row[columns.clone()];
            for (line, above) in table.chunks_exact_mut(values.len()).zip(parent.iter().flat_map(|&at| &by_value[at])) {
                for cell in line.iter_mut() {
                    *cell += above;
                }
            }
            let mut column = Vec::new();
            for value in 0..values.len() {
                column.clear();
                column.extend(table[value..].iter().step_by(values.len()));
                by_value[*part][value] = centre(&mut column);
            }
        }
    }

    /// Turns a row's log ratios into the row that is left when only the labels that `given` allows can hold.
    pub fn condition(&self, row: &mut [f64], given: &[f64]) {
        self.factorise(row);
        for (cell, _) in row.iter_mut().zip(given).filter(|(_, given)| **given == 0.0) {
            *cell = IMPOSSIBLE;
        }
        self.normalise(row);
        softmax(row);
    }

    /// By max-product. Of equally probable values, the first by name is taken.
    pub fn most_probable(&self, log_ratios: &[f32]) -> Labelling {
        let mut factors: Vec<f64> = log_ratios.iter().map(|&ratio| ratio.into()).collect();
        self.factorise(&mut factors);
        let mut best = factors.clone();
        self.pass_up(&mut best, |line| line.iter().copied().fold(f64::MIN, f64::max));
        let mut found = Labelling { values: vec![0; self.parts.len()], probability: 1.0, margin: f64::MAX };
        for (part, columns) in &self.tables {
            let Part { values, parent, .. } = &self.parts[*part];
            let start = columns.start + parent.map_or(0, |parent| found.values[parent]) * values.len();
            let line = &best[start..][..values.len()];
            let value = super::point::first_largest(line);
            let rivals = (0..line.len()).filter(|&other| other != value);
            found.margin = rivals.map(|other| line[value] - line[other]).fold(found.margin, f64::min);
            found.probability *= factors[start + value].exp() / values.len() as f64;
            found.values[*part] = value;
        }
        found
    }

    /// Adds to each cell what the parts below say of its value, which is what `reduce` makes of their lines.
    fn pass_up(&self, row: &mut [f64], reduce: fn(&mut [f64]) -> f64) -> Vec<Vec<f64>> {
        let mut below: Vec<Vec<f64>> = self.parts.iter().map(|part| vec![0.0; part.values.len()]).collect();
        for (part, columns) in self.tables.iter().rev() {
            let Part { values, parent, .. } = &self.parts[*part];
            for (above, line) in row[columns.clone()].chunks_exact_mut(values.len()).enumerate() {
                for (cell, below) in line.iter_mut().zip(&below[*part]) {
                    *cell += below;
                }
                let reduced = reduce(line);
                for &parent in parent.iter() {
                    below[parent][above] += reduced;
                }
            }
        }
        below
    }
}

/// Turns logs into log ratios, and returns what it took off, which is the log of the mean.
fn centre(logs: &mut [f64]) -> f64 {
    let largest = logs.iter().copied().fold(f64::MIN, f64::max);
    let mean = largest + (logs.iter().map(|log| (log - largest).exp_m1()).sum::<f64>() / logs.len() as f64).ln_1p();
    for log in logs.iter_mut() {
        *log -= mean;
    }
    mean
}
