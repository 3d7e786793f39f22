//! Ridge regression of the labels on sparse terms, dense features, or both.
//!
//! It solves (X Xᵀ + F Fᵀ + 1 + Λ) α = y by conjugate gradients, with a row of α for each example, so that the cost
//! grows with the labels and not with their square. The penalty Λ of an example grows with the size of its class, which
//! makes all classes count alike.

use super::svd::leading_components;
use super::table::TermTable;
use crate::base::error::Result;
use crate::learn::fitting::LinearSystem;
use crate::learn::methods::pooled::algebra::{Entry, Matrix, Preconditioner, Sparse, Values, add_multiple};
use crate::learn::methods::pooled::training::Training;
use crate::runtime::memory::Memory;
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

/// With no more examples than this, a preconditioner costs more than the steps that it saves.
const FEW_EXAMPLES: usize = 100;

/// Some terms of the sample, as a ridge sees them.
#[derive(Clone, Copy)]
pub(crate) struct TermView<'a> {
    pub values: &'a Sparse,
    pub point_factors: &'a [f32],
    /// Terms from this row on are left out.
    pub end: usize,
}

/// What a ridge adds to a point's scores apart from its terms.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Intercepts {
    pub constant: Vec<f32>,
    /// A row for each feature.
    pub by_feature: Vec<f32>,
}

impl Intercepts {
    pub fn add_to(&self, scores: &mut [f32], features: &[f32]) {
        add_multiple(scores, 1.0, &self.constant);
        add_weighted_rows(scores, features, &self.by_feature);
    }
}

/// Four rows at a time, so that each sum is loaded and stored a quarter as often.
#[multiversion(targets("x86_64+avx2+fma"))]
fn add_weighted_rows(sums: &mut [f32], factors: &[f32], rows: &[f32]) {
    let width = sums.len();
    let (fours, rest) = factors[..factors.len().min(rows.len() / width)].as_chunks::<4>();
    for (factors, rows) in fours.iter().zip(rows.chunks_exact(4 * width)) {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| &rows[row * width..][..width]);
        for at in 0..width {
            sums[at] = sums[at] + factors[0] * a[at] + factors[1] * b[at] + factors[2] * c[at] + factors[3] * d[at];
        }
    }
    for (&factor, row) in rest.iter().zip(rows[4 * fours.len() * width..].chunks_exact(width)) {
        add_multiple(sums, factor, row);
    }
}

/// One lane of a linear model.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Coefficients {
    pub intercepts: Intercepts,
    /// A row for each term, if the model has terms.
    pub by_term: Option<TermTable>,
}

impl Coefficients {
    pub fn new(training: &Training, constant: Vec<f32>, by_feature: Vec<f32>, by_term: Option<Matrix>) -> Result<Self> {
        let to_table = |mut rows: Matrix| {
            // What all of a task's columns share would take the digits that the table has.
            for chunk in rows.chunks() {
                training.layout.centre(rows.write(chunk));
            }
            TermTable::new(training.memory, &rows)
        };
        Ok(Self { intercepts: Intercepts { constant, by_feature }, by_term: by_term.map(to_table).transpose()? })
    }

    /// One lane that has the columns of all these, which have terms and no features.
    pub fn side_by_side(training: &Training, lanes: &[Self]) -> Result<Self> {
        let tables = Vec::from_iter(lanes.iter().flat_map(|lane| &lane.by_term).map(|table| &*table.values));
        let values = Matrix::join(training.memory, tables)?;
        let by_term = TermTable { rows: values.rows(), width: values.width(), values: values.into() };
        let constant = lanes.iter().flat_map(|lane| &lane.intercepts.constant).copied().collect();
        Ok(Self { intercepts: Intercepts { constant, by_feature: Vec::new() }, by_term: Some(by_term) })
    }

    /// Adds `factor` times a model that has the same terms and features.
    pub fn add_multiple(&mut self, memory: &Memory, factor: f32, other: &Self) -> Result<()> {
        add_multiple(&mut self.intercepts.constant, factor, &other.intercepts.constant);
        add_multiple(&mut self.intercepts.by_feature, factor, &other.intercepts.by_feature);
        if let Some((own, other)) = self.by_term.as_mut().zip(other.by_term.as_ref()) {
            *own = own.plus_multiple(memory, factor, other)?;
        }
        Ok(())
    }

    /// Turns `scores` from zeros into those of a point whose `terms` are all multiplied by `factor`.
    #[inline]
    pub fn score(&self, terms: &[(u32, f32)], factor: f32, features: &[f32], scores: &mut [f32]) {
        if let Some(table) = &self.by_term {
            table.add_rows(terms, scores);
            for score in scores.iter_mut() {
                *score *= factor;
            }
        }
        self.intercepts.add_to(scores, features);
    }
}

/// One lane's solution.
pub(crate) struct Solved {
    pub constant: Vec<f32>,
    pub by_feature: Vec<f32>,
    pub by_term: Option<Matrix>,
}

/// Fits a ridge to the sample's `terms`, its `features`, or both. Gives each lane's coefficients and scores.
pub(crate) fn fit_to_sample(
    training: &Training,
    terms: Option<TermView>,
    features: Option<&Matrix>,
    penalty: f64,
) -> Result<(Vec<Coefficients>, Vec<Matrix>)> {
    let rows = training.example_rows();
    let example_terms = terms.map(|terms| UsedTerms::select(training, terms, &rows)).transpose()?;
    let example_features = features.map(|features| features.select(training.memory, &rows)).transpose()?;
    let ridge = Ridge::new(training, example_terms, example_features, penalty)?;
    training.each_lane(&|lane| {
        let Solved { constant, by_feature, by_term } = ridge.solve(lane)?;
        let mut scores = training.zeros(training.points.len(), constant.len())?;
        if let Some((terms, by_term)) = terms.zip(by_term.as_ref()) {
            scores = terms.values.times(training.memory, by_term, Values::Plain)?;
            scores.scale_rows(terms.point_factors);
        }
        if let Some(features) = features {
            features.add_product(&by_feature, &mut scores);
        }
        scores.each_row_mut(|_, row| add_multiple(row, 1.0, &constant));
        Ok((Coefficients::new(training, constant, by_feature, by_term)?, scores))
    })
}

/// The examples' terms, with only the columns that an example has.
struct UsedTerms {
    values: Sparse,
    /// Each column's place among all terms, of which there are `all`.
    used: Vec<u32>,
    all: usize,
}

pub(crate) struct Ridge<'a> {
    training: &'a Training<'a>,
    /// Each has a row for each example.
    terms: Option<UsedTerms>,
    features: Option<Matrix>,
    /// For each example, a few numbers whose products make up the largest part of the kernel.
    leading: Matrix,
    penalty: f32,
}

impl<'a> Ridge<'a> {
    fn new(
        training: &'a Training<'a>,
        terms: Option<UsedTerms>,
        features: Option<Matrix>,
        penalty: f64,
    ) -> Result<Self> {
        let mut ones = training.zeros(training.examples.len(), 1)?;
        ones.each_row_mut(|_, one| one[0] = 1.0);
        let mut leading = vec![ones];
        if training.examples.len() > FEW_EXAMPLES {
            leading.extend(match (&features, &terms) {
                (Some(features), _) => Some(features.copy(training.memory)?),
                (None, Some(terms)) => Some(leading_components(training, &terms.values)?),
                (None, None) => None,
            });
        }
        let leading = Matrix::join(training.memory, leading)?;
        // Random points that stand in for a class are far noisier than labels.
        let noise = if training.background.is_some() { training.config.pool.background_penalty } else { 1.0 };
        Ok(Self { training, terms, features, leading, penalty: (noise * penalty) as f32 })
    }

    /// `terms` and `features` have a row for each example.
    pub fn on_examples(
        training: &'a Training<'a>,
        terms: Option<&Sparse>,
        features: Option<Matrix>,
        penalty: f64,
    ) -> Result<Self> {
        let select = |values: &Sparse| {
            let view = TermView { values, point_factors: &vec![1.0; values.rows()], end: values.columns() };
            UsedTerms::select(training, view, &Vec::from_iter(0..values.rows()))
        };
        Self::new(training, terms.map(select).transpose()?, features, penalty)
    }

    pub fn solve(&self, lane: usize) -> Result<Solved> {
        let Training { memory, layout, targets, .. } = self.training;
        let even = 1.0 / layout.alternatives() as f32;
        let centred = targets.map_rows(memory, layout.columns(), |index, centred, target| {
            if !self.training.examples[index].is_held_back_in(lane) {
                for (value, probability) in centred.iter_mut().zip(target) {
                    *value = probability - even;
                }
            }
        })?;
        self.solve_for(lane, centred)
    }

    /// Fits any `targets`, which have a row for each example. Those that the lane holds back must be zeros.
    pub fn solve_for(&self, lane: usize, targets: Matrix) -> Result<Solved> {
        let duals = self.duals(lane, targets)?;
        let mut by_term = None;
        if let Some(terms) = &self.terms {
            let all = by_term.insert(self.training.zeros(terms.all, duals.width())?);
            let of_used = terms.values.transposed_times(self.training.memory, &duals, Values::Plain)?;
            of_used.each_row(|index, row| all.row_mut(terms.used[index] as usize).copy_from_slice(row));
        }
        let by_feature = self.features.as_ref().map_or(Vec::new(), |features| features.transposed_times(&duals));
        Ok(Solved { constant: column_sums(&duals), by_feature, by_term })
    }

    /// For each example and column. 0 for an example that the lane holds back, which then takes no part.
    fn penalties(&self, lane: usize) -> Result<Matrix> {
        let Self { training, penalty, .. } = *self;
        let alternatives = training.layout.alternatives();
        let counts = training.counts(lane);
        training.targets.map_rows(training.memory, counts.len(), |index, penalties, target| {
            let example = training.examples[index];
            if example.is_held_back_in(lane) {
                return;
            }
            let tasks = target.chunks_exact(alternatives).zip(counts.chunks_exact(alternatives));
            for (penalties, (target, counts)) in penalties.chunks_exact_mut(alternatives).zip(tasks) {
                let own_count: f32 = target.iter().zip(counts).map(|(share, count)| share * count).sum();
                let mean_count = counts.iter().sum::<f32>() / alternatives as f32;
                penalties.fill(penalty * own_count / mean_count / training.votes[example.row]);
            }
        })
    }

    /// Each column is a system of its own, and they share the passes over the examples.
    fn duals(&self, lane: usize, targets: Matrix) -> Result<Matrix> {
        let Training { memory, config, .. } = self.training;
        let penalties = self.penalties(lane)?;
        // About what the terms add to the kernel's diagonal.
        let of_terms = if self.terms.is_some() { 1.0 } else { 0.0 };
        let mut inverse_diagonal = Vec::new();
        penalties.each_row(|_, row| {
            let penalty = row.iter().sum::<f32>() / row.len() as f32;
            inverse_diagonal.push(if penalty > 0.0 { (penalty + of_terms).recip() } else { 0.0 });
        });
        let preconditioner = Preconditioner::new(memory, inverse_diagonal, &self.leading)?;
        let mut duals = self.training.zeros(targets.rows(), targets.width())?;
        let tolerance = config.solver.tolerance.value().unwrap_or(config.pool.tolerance).max(f32::EPSILON.into());
        let system = LaneSystem { ridge: self, penalties, preconditioner };
        self.training.note_convergence(system.solve(&mut duals, targets, tolerance, config.solver.max_iterations)?);
        Ok(duals)
    }
}

struct LaneSystem<'a> {
    ridge: &'a Ridge<'a>,
    penalties: Matrix,
    preconditioner: Preconditioner,
}

impl LinearSystem for LaneSystem<'_> {
    type Columns = Matrix;

    /// The kernel and the penalties times `duals`.
    fn times(&self, duals: &Matrix) -> Result<Matrix> {
        let Self { ridge, penalties, .. } = self;
        let memory = ridge.training.memory;
        let mut product = match &ridge.terms {
            Some(terms) => terms.values.gram_times(memory, duals)?,
            None => ridge.training.zeros(duals.rows(), duals.width())?,
        };
        if let Some(features) = &ridge.features {
            features.add_product(&features.transposed_times(duals), &mut product);
        }
        let constant = column_sums(duals);
        product.zip_rows(duals, |example, row, duals| {
            let inputs = duals.iter().zip(penalties.row(example)).zip(&constant);
            for (value, ((dual, &penalty), constant)) in row.iter_mut().zip(inputs) {
                *value = if penalty > 0.0 { *value + constant + penalty * dual } else { 0.0 };
            }
        });
        Ok(product)
    }

    fn precondition(&self, residuals: &Matrix) -> Result<Matrix> {
        self.preconditioner.times(self.ridge.training.memory, residuals)
    }
}

impl UsedTerms {
    /// These rows of the view.
    fn select(training: &Training, view: TermView, rows: &[usize]) -> Result<Self> {
        let mut used = Vec::new();
        let entries_of = |row: usize| view.values.row(row).iter().filter(|entry| (entry.column as usize) < view.end);
        let mut renumbered = vec![None; view.end];
        let mut entries = 0;
        for entry in rows.iter().flat_map(|&row| entries_of(row)) {
            renumbered[entry.column as usize] = Some(0);
            entries += 1;
        }
        for (column, number) in renumbered.iter_mut().enumerate() {
            if let Some(number) = number {
                *number = used.len() as u32;
                used.push(column as u32);
            }
        }
        let mut selected = Sparse::with_room(training.memory, entries, used.len())?;
        for &row in rows {
            let renumber = |entry: &Entry| {
                Some(Entry { column: renumbered[entry.column as usize]?, value: entry.value * view.point_factors[row] })
            };
            selected.push_row(&Vec::from_iter(entries_of(row).filter_map(renumber)));
        }
        Ok(Self { values: selected, used, all: view.values.columns() })
    }
}

fn column_sums(matrix: &Matrix) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.width()];
    matrix.each_row(|_, row| {
        for (sum, &value) in sums.iter_mut().zip(row) {
            *sum += f64::from(value);
        }
    });
    sums.into_iter().map(|sum| sum as f32).collect()
}
