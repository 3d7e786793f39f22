//! A Gaussian mixture whose means are held near the classes' names. It tells how large the classes are.
//!
//! The points are projected on the names' span. All classes share one covariance, and their means lie about a fixed
//! distance apart. So splitting a large class gains no likelihood, and a class without members stays empty.

use super::space::MeaningSpace;
use crate::base::error::{Error, Result};
use crate::learn::methods::pooled::algebra::{Matrix, add_multiple};
use crate::learn::methods::pooled::training::Training;
use nalgebra::{DMatrix, DVector};

/// More would let one class take all points where the names say little.
const STEPS: usize = 12;
/// The weights of a point's own and smoothed vector.
const OWN: f64 = 0.5;
const SMOOTHED: f64 = 0.3;
/// How far a class's mean lies along its name. The unit of all lengths is the points' distance from their mean.
const REACH: f64 = 0.2;
/// The deviations, along one axis: of the offset that all means share, of each mean's own, and of a point.
const SHARED_OFFSET: f64 = 0.007;
const OWN_OFFSET: f64 = 0.005;
const NOISE: f64 = 0.05;
/// What the products with the names are multiplied by to become the first log probabilities.
const START_SHARPNESS: f64 = 60.0;
/// This share of the covariance is its mean variance in every direction.
const SHRINKAGE: f64 = 0.05;

struct Mixture<'a> {
    training: &'a Training<'a>,
    votes: &'a [f32],
    points: Matrix,
    /// The same, times their votes.
    weighted: Matrix,
    /// The sum of the points' outer products.
    scatter: DMatrix<f64>,
    /// A column for each class.
    names: DMatrix<f64>,
}

/// Each point's log probabilities, up to a constant. `names` has a row for each class, centred and of length 1.
pub(super) fn scores(training: &Training, space: &MeaningSpace, names: &[f32]) -> Result<Matrix> {
    let (memory, dimension) = (training.memory, space.mean.len());
    let names = DMatrix::from_column_slice(dimension, names.len() / dimension, names).cast::<f64>();
    // They are centred, so the last adds no direction.
    let basis = names.columns(0, (names.ncols() - 1).max(1)).into_owned().qr().q();
    let mean = DVector::from_column_slice(&space.mean).cast::<f64>();
    // The encoder's vectors have a length of 1.
    let spread = (1.0 - mean.norm_squared()).max(1e-6).sqrt();
    let middle = by_rows(&DMatrix::from_columns(&[basis.tr_mul(&mean) / spread]));
    let mut points = space.own.times(memory, &by_rows(&(&basis * OWN)))?;
    space.smoothed.add_product(&by_rows(&(&basis * SMOOTHED)), &mut points);
    points.each_row_mut(|_, point| add_multiple(point, 1.0, &middle));
    let mut weighted = points.copy(memory)?;
    weighted.scale_rows(&space.votes);
    let scatter = products(&weighted, &points);
    let mixture = Mixture { training, votes: &space.votes, points, weighted, scatter, names: basis.tr_mul(&names) };
    let mut scores = mixture.points.times(memory, &by_rows(&(&mixture.names * START_SHARPNESS)))?;
    for _ in 0..STEPS {
        scores = mixture.step(scores)?;
    }
    Ok(scores)
}

fn by_rows(matrix: &DMatrix<f64>) -> Vec<f32> {
    matrix.transpose().iter().map(|value| *value as f32).collect()
}

/// The products of each column of `left` with each of `right`.
fn products(left: &Matrix, right: &Matrix) -> DMatrix<f64> {
    DMatrix::from_row_slice(left.width(), right.width(), &left.transposed_times(right)).cast()
}

impl Mixture<'_> {
    /// One step of EM, from `scores` to better ones.
    fn step(&self, scores: Matrix) -> Result<Matrix> {
        let mut members = scores;
        members.each_row_mut(|_, row| self.training.layout.to_probabilities(row));
        let all = f64::from(self.votes.iter().sum::<f32>());
        let sizes = Vec::from_iter(members.mean(self.votes).into_iter().map(|share| f64::from(share) * all + 1e-3));
        let sums = products(&self.weighted, &members);
        drop(members);
        let means = self.likeliest_means(&sums, &sizes);
        let directions = self.covariance(&sums, &sizes, &means).cholesky();
        let directions = directions.ok_or_else(|| Error::failure("internal error: a covariance matrix is singular"))?;
        let directions = directions.solve(&means);
        let bias = |class: usize| (sizes[class] + 0.5).ln() - means.column(class).dot(&directions.column(class)) / 2.0;
        let biases = Vec::from_iter((0..sizes.len()).map(|class| bias(class) as f32));
        let mut scores = self.points.times(self.training.memory, &by_rows(&directions))?;
        scores.each_row_mut(|_, row| add_multiple(row, 1.0, &biases));
        Ok(scores)
    }

    /// Each lies between its members' mean and the place of its name, and nearer the first the more they are.
    fn likeliest_means(&self, sums: &DMatrix<f64>, sizes: &[f64]) -> DMatrix<f64> {
        let precision = |size: &f64| (OWN_OFFSET.powi(2) + NOISE.powi(2) / size).recip();
        let precisions = DVector::from_iterator(sizes.len(), sizes.iter().map(precision));
        let offsets = sums.map_with_location(|at, class, sum| sum / sizes[class] - REACH * self.names[(at, class)]);
        let shared = &offsets * &precisions / (precisions.sum() + SHARED_OFFSET.powi(-2));
        offsets.map_with_location(|at, class, offset| {
            let own = OWN_OFFSET.powi(2) * precisions[class] * (offset - shared[at]);
            REACH * self.names[(at, class)] + shared[at] + own
        })
    }

    /// Of the points around their classes' `means`.
    fn covariance(&self, sums: &DMatrix<f64>, sizes: &[f64], means: &DMatrix<f64>) -> DMatrix<f64> {
        let cross = sums * means.transpose();
        let of_means = means.map_with_location(|_, class, value| value * sizes[class]) * means.transpose();
        let all: f64 = sizes.iter().sum();
        let within = (&self.scatter - cross.transpose() - cross + of_means) / all;
        // The floor is above the rounding of the sums, for texts that are all the same.
        let ridge = SHRINKAGE * within.trace() / within.nrows() as f64 + 1e-5 * (1.0 + self.scatter.trace() / all);
        (1.0 - SHRINKAGE) * &within + DMatrix::from_diagonal_element(within.nrows(), within.nrows(), ridge)
    }
}
