//! A mixture of Gaussians for each class: its densities, and its fit to weighted vectors. Vectors come centred.

use crate::config::{Covariance, Parametric};
use crate::model::point::{add_multiple, dot};
use crate::model::softmax;
use crate::store::codec::hash;
use nalgebra::{Cholesky, DMatrix};
use serde::{Deserialize, Serialize};

/// A class's components start this many standard deviations apart in each coordinate, so that they can part.
const NUDGE: f64 = 0.1;
/// No component's share of its class falls to 0.
const LEAST_COUNT: f64 = 1e-9;

/// The sizes of a mixture. Its Gaussians are numbered class by class.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Form {
    pub dimension: usize,
    pub gaussians: usize,
    /// For each class.
    pub components: usize,
    covariances: usize,
    is_full: bool,
}

impl Form {
    pub fn new(settings: &Parametric, classes: usize, dimension: usize) -> Self {
        let components = settings.components;
        let gaussians = settings.components * classes;
        let covariances = if settings.shared_covariance { 1 } else { gaussians };
        Self { dimension, gaussians, components, covariances, is_full: settings.covariance == Covariance::Full }
    }

    /// A covariance is its diagonal, or the rows of its lower triangle.
    fn covariance_values(self) -> usize {
        if self.is_full { row_start(self.dimension) } else { self.dimension }
    }

    fn diagonal(self, coordinate: usize) -> usize {
        if self.is_full { row_start(coordinate) + coordinate } else { coordinate }
    }

    /// Moments are each Gaussian's count and sum, and then each covariance's sum of products.
    pub fn moments(self) -> usize {
        self.gaussians * (1 + self.dimension) + self.covariances * self.covariance_values()
    }

    /// Counts `vector` with a weight for each Gaussian.
    pub fn add(self, moments: &mut [f64], vector: &[f64], weights: &[f64]) {
        let (sums, products) = moments.split_at_mut(self.gaussians * (1 + self.dimension));
        for (sums, &weight) in sums.chunks_exact_mut(1 + self.dimension).zip(weights) {
            sums[0] += weight;
            add_multiple(&mut sums[1..], weight, vector);
        }
        let sharers = weights.chunks_exact(self.gaussians / self.covariances);
        for (products, weights) in products.chunks_exact_mut(self.covariance_values()).zip(sharers) {
            self.add_products(products, vector, weights.iter().sum());
        }
    }

    fn add_products(self, products: &mut [f64], vector: &[f64], weight: f64) {
        if !self.is_full {
            for (product, value) in products.iter_mut().zip(vector) {
                *product += weight * value * value;
            }
        } else if weight.abs() > 1e-15 {
            for (row, value) in vector.iter().enumerate() {
                add_multiple(&mut products[row_start(row)..row_start(row + 1)], weight * value, vector);
            }
        }
    }

    /// Solves `root` × result = `vector`.
    fn whiten(self, root: &[f64], vector: &[f64], result: &mut Vec<f64>) {
        result.clear();
        if !self.is_full {
            return result.extend(vector.iter().zip(root).map(|(value, deviation)| value / deviation));
        }
        for (row, value) in vector.iter().enumerate() {
            let known = dot(&root[row_start(row)..][..row], result);
            result.push((value - known) / root[self.diagonal(row)]);
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mixture {
    pub form: Form,
    /// Each covariance's Cholesky factor.
    roots: Vec<Vec<f64>>,
    /// Each Gaussian's whitened mean, and the log of its share of its class times its density there.
    gaussians: Vec<(Vec<f64>, f64)>,
}

impl Mixture {
    /// The covariances also count `settings.covariance_prior` imaginary points that have the `variances` of all points.
    /// A coordinate whose variance is 0 is left the same in every class.
    pub fn fit(form: Form, moments: &[f64], variances: &[f64], settings: &Parametric) -> Self {
        let (sums, products) = moments.split_at(form.gaussians * (1 + form.dimension));
        let mean = |sums: &[f64]| (sums[0], Vec::from_iter(sums[1..].iter().map(|sum| sum / sums[0].max(LEAST_COUNT))));
        let means: Vec<(f64, Vec<f64>)> = sums.chunks_exact(1 + form.dimension).map(mean).collect();
        let sharers = form.gaussians / form.covariances;
        let root = |(products, means): (&[f64], &[(f64, Vec<f64>)])| {
            let mut scatter = products.to_vec();
            for (count, mean) in means.iter() {
                form.add_products(&mut scatter, mean, -count);
            }
            root_of(form, scatter, means.iter().map(|(count, _)| count).sum(), variances, settings)
        };
        let roots: Vec<Vec<f64>> =
            products.chunks_exact(form.covariance_values()).zip(means.chunks_exact(sharers)).map(root).collect();
        let gaussian = |(index, (count, mean)): (usize, &(f64, Vec<f64>))| {
            let root = &roots[index / sharers];
            let mut whitened = Vec::new();
            form.whiten(root, mean, &mut whitened);
            let class = &means[index - index % form.components..][..form.components];
            let share = count.max(LEAST_COUNT) / class.iter().map(|(count, _)| count.max(LEAST_COUNT)).sum::<f64>();
            let log_width = |coordinate| (root[form.diagonal(coordinate)] * std::f64::consts::TAU.sqrt()).ln();
            (whitened, share.ln() - (0..form.dimension).map(log_width).sum::<f64>())
        };
        Self { form, gaussians: means.iter().enumerate().map(gaussian).collect(), roots }
    }

    /// Moves the means of each class's components apart, the same way in every run.
    pub fn nudge(&mut self) {
        if self.form.components > 1 {
            let values = self.gaussians.iter_mut().flat_map(|(mean, _)| mean);
            for (place, value) in (0u64..).zip(values) {
                *value += NUDGE * (hash(&place.to_le_bytes()) as f64 / u64::MAX as f64 * 2.0 - 1.0);
            }
        }
    }

    /// Adds `factor` times each class's log density to its score, and gives each Gaussian its share of that density.
    pub fn score(&self, vector: &[f64], factor: f64, scores: &mut [f64], shares: &mut [f64], whitened: &mut Vec<f64>) {
        let sharers = self.form.gaussians / self.form.covariances;
        for (index, ((mean, peak), log_density)) in self.gaussians.iter().zip(shares.iter_mut()).enumerate() {
            if index % sharers == 0 {
                self.form.whiten(&self.roots[index / sharers], vector, whitened);
            }
            for (value, mean) in whitened.iter_mut().zip(mean) {
                *value -= mean;
            }
            *log_density = peak - dot(whitened, whitened) / 2.0;
            add_multiple(whitened, 1.0, mean);
        }
        for (score, shares) in scores.iter_mut().zip(shares.chunks_exact_mut(self.form.components)) {
            *score += factor * softmax(shares);
        }
    }
}

/// The Cholesky factor of the covariance that `count` points with this `scatter` lead to.
fn root_of(form: Form, mut scatter: Vec<f64>, count: f64, variances: &[f64], settings: &Parametric) -> Vec<f64> {
    // Points as spread as all vectors would blur a class's components into one.
    let prior = settings.covariance_prior / form.components.pow(2) as f64;
    let varying = || (0..form.dimension).filter(|&at| variances[at] > 0.0);
    for at in varying() {
        scatter[form.diagonal(at)] += prior * variances[at];
    }
    let mut root: Vec<f64> = scatter.iter().map(|sum| sum / (count + prior)).collect();
    if settings.covariance == Covariance::Spherical {
        let mean = varying().map(|at| root[at]).sum::<f64>() / varying().count() as f64;
        root.fill(mean);
    }
    for at in (0..form.dimension).filter(|&at| variances[at] <= 0.0) {
        root[form.diagonal(at)] = 1.0;
    }
    // What the prior added to each variance, which rounding must not take away.
    let least = |at: usize| if variances[at] > 0.0 { prior * variances[at] / (count + prior) } else { 1.0 };
    if !form.is_full {
        return Vec::from_iter((0..).zip(root).map(|(at, variance)| variance.max(least(at) * 1e-9).sqrt()));
    }
    // In those units, no pivot is below 1.
    let units = Vec::from_iter((0..form.dimension).map(|at| least(at).sqrt()));
    let scaled =
        |row: usize, column: usize| root[row_start(row.max(column)) + row.min(column)] / (units[row] * units[column]);
    let covariance = DMatrix::from_fn(form.dimension, form.dimension, scaled);
    let factor = Cholesky::new_with_substitute(covariance, 1.0).expect("the substitute is positive").unpack();
    let triangle = (0..form.dimension).flat_map(|row| (0..=row).map(move |column| (row, column)));
    triangle.map(|(row, column)| units[row] * factor[(row, column)]).collect()
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}
