//! The log loss of a pool on held-back labels, with its gradient and curvature in the experts' weights and the biases.
//!
//! The labels are taken a batch at a time, with each expert's scores in one run, so that every loop is long however few
//! the classes are.

use super::layout::Layout;
use crate::model::Real;
use crate::model::point::{add_multiple, dot};
use multiversion::multiversion;
use nalgebra::{DMatrix, DVector};

/// A batch has about this many scores of each expert.
const BATCH_VALUES: usize = 1024;

/// A label, and what the experts say of its point in the lane that holds it back.
pub(super) struct HeldBack {
    /// Each expert's standardised scores, one after the other.
    pub scores: Vec<f32>,
    pub target: Vec<f32>,
    pub weight: f64,
}

#[derive(Clone)]
pub(super) struct Weights {
    pub experts: Vec<f64>,
    /// For each column.
    pub biases: Vec<f64>,
}

impl Weights {
    /// Sets `pooled` from each expert's `scores`.
    pub fn pool<'s>(&self, scores: impl Iterator<Item = &'s [f32]>, pooled: &mut [f64]) {
        pooled.copy_from_slice(&self.biases);
        for (scores, weight) in scores.zip(&self.experts) {
            for (sum, &score) in pooled.iter_mut().zip(scores) {
                *sum += weight * f64::from(score);
            }
        }
    }
}

/// A loss, and its first and second derivatives.
pub(super) struct Slopes {
    pub loss: f64,
    pub gradient: DVector<f64>,
    pub curvature: DMatrix<f64>,
    pub bias_gradient: Vec<f64>,
    pub bias_curvature: Vec<f64>,
}

/// Adds the labels' part to `slopes`. Only these `experts` have a weight, or may get one.
pub(super) fn add_log_loss(
    layout: Layout,
    labels: &[&HeldBack],
    experts: &[usize],
    weights: &Weights,
    slopes: &mut Slopes,
) {
    let columns = layout.columns();
    let mut scores = vec![Vec::new(); experts.len()];
    // For each expert and task, its mean score under the pool's probabilities.
    let mut means = vec![Vec::new(); experts.len()];
    let [mut pooled, mut targets, mut errors, mut masses, mut task_weights, mut products, mut totals] =
        std::array::from_fn(|_| Vec::<f32>::new());
    for batch in labels.chunks(BATCH_VALUES.div_ceil(columns)) {
        for buffer in [&mut pooled, &mut targets, &mut masses, &mut task_weights].into_iter().chain(&mut scores) {
            buffer.clear();
        }
        for label in batch {
            pooled.extend(weights.biases.iter().map(|&bias| bias as f32));
            targets.extend(label.target.iter().map(|share| label.weight as f32 * share));
            masses.resize(pooled.len(), label.weight as f32);
            task_weights.resize(task_weights.len() + layout.tasks(), label.weight as f32);
            for (scores, expert) in scores.iter_mut().zip(experts) {
                scores.extend_from_slice(&label.scores[expert * columns..][..columns]);
            }
        }
        for (scores, &expert) in scores.iter().zip(experts) {
            add_multiple(&mut pooled, weights.experts[expert] as f32, scores);
        }
        layout.subtract_largest(&mut pooled);
        slopes.loss -= dot(&targets, &pooled);
        products.clone_from(&pooled);
        f32::exp_m1_all(&mut products);
        for value in &mut products {
            *value += 1.0;
        }
        layout.write_totals(&products, &mut totals);
        slopes.loss +=
            totals.iter().zip(&task_weights).map(|(total, weight)| f64::from(weight * total.ln())).sum::<f64>();

        let probabilities = &mut pooled;
        layout.to_probabilities(probabilities);
        for (mass, probability) in masses.iter_mut().zip(&*probabilities) {
            *mass *= probability;
        }
        errors.clone_from(&masses);
        add_multiple(&mut errors, -1.0, &targets);
        for first in (0..errors.len()).step_by(columns) {
            let inputs = errors[first..].iter().zip(&masses[first..]).zip(&probabilities[first..]);
            let outputs = slopes.bias_gradient.iter_mut().zip(&mut slopes.bias_curvature);
            for ((gradient, curvature), ((&error, mass), probability)) in outputs.zip(inputs) {
                *gradient += f64::from(error);
                *curvature += f64::from(mass * (1.0 - probability));
            }
        }
        for (own, &expert) in experts.iter().enumerate() {
            slopes.gradient[expert] += dot(&errors, &scores[own]);
            multiply(probabilities, &scores[own], &mut products);
            layout.write_totals(&products, &mut means[own]);
            multiply(&masses, &scores[own], &mut products);
            multiply(&task_weights, &means[own], &mut totals);
            for other in 0..=own {
                slopes.curvature[(expert, experts[other])] +=
                    dot(&products, &scores[other]) - dot(&totals, &means[other]);
            }
        }
    }
    slopes.curvature.fill_upper_triangle_with_lower_triangle();
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn multiply(left: &[f32], right: &[f32], products: &mut Vec<f32>) {
    products.resize(left.len(), 0.0);
    for ((product, left), right) in products.iter_mut().zip(left).zip(right) {
        *product = left * right;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::softmax;
    use rand::{RngExt, SeedableRng};

    fn slopes_of(layout: Layout, labels: &[HeldBack], weights: &Weights) -> Slopes {
        let zeros = vec![0.0; layout.columns()];
        let (gradient, curvature) = (DVector::zeros(3), DMatrix::zeros(3, 3));
        let mut slopes = Slopes { loss: 0.0, gradient, curvature, bias_gradient: zeros.clone(), bias_curvature: zeros };
        add_log_loss(layout, &Vec::from_iter(labels), &[0, 1, 2], weights, &mut slopes);
        slopes
    }

    fn naive_loss(layout: Layout, labels: &[HeldBack], weights: &Weights) -> f64 {
        let mut loss = 0.0;
        let mut pooled = vec![0.0; layout.columns()];
        for label in labels {
            weights.pool(label.scores.chunks_exact(layout.columns()), &mut pooled);
            for task in pooled.chunks_exact_mut(layout.alternatives()) {
                softmax(task);
            }
            loss -= label.weight * pooled.iter().zip(&label.target).map(|(p, &t)| f64::from(t) * p.ln()).sum::<f64>();
        }
        loss
    }

    #[test]
    fn the_slopes_are_the_differences_of_a_naive_loss() {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for (classes, is_multi_label) in [(2, false), (5, false), (37, false), (9, true)] {
            let layout = Layout { classes, is_multi_label };
            let columns = layout.columns();
            let labels = Vec::from_iter((0..150).map(|number| HeldBack {
                scores: (0..3 * columns).map(|_| random.random_range(-2.0..2.0)).collect(),
                target: (0..columns).map(|it| f32::from((it + number) % layout.alternatives() == 0)).collect(),
                weight: random.random_range(0.5..2.0),
            }));
            let weights =
                Weights { experts: vec![0.3, -0.2, 1.1], biases: (0..columns).map(|it| it as f64 / 20.0).collect() };
            let slopes = slopes_of(layout, &labels, &weights);
            let loss_at = |moves: &[(usize, f64)]| {
                let mut moved = weights.clone();
                for &(place, step) in moves {
                    *moved.experts.iter_mut().chain(&mut moved.biases).nth(place).unwrap() += 1e-3 * step;
                }
                naive_loss(layout, &labels, &moved)
            };
            let first = |a| (loss_at(&[(a, 1.0)]) - loss_at(&[(a, -1.0)])) / 2e-3;
            let second = |a, b| {
                let along = |step| loss_at(&[(a, 1.0), (b, step)]) - loss_at(&[(a, -1.0), (b, step)]);
                (along(1.0) - along(-1.0)) / 4e-6
            };
            let found = [slopes.loss, slopes.gradient[1], slopes.curvature[(0, 2)], slopes.curvature[(1, 1)]];
            let found = found.into_iter().chain([slopes.bias_gradient[1], slopes.bias_curvature[1]]);
            for (found, wanted) in
                found.zip([loss_at(&[]), first(1), second(0, 2), second(1, 1), first(4), second(4, 4)])
            {
                assert!((found - wanted).abs() < 1e-2, "{classes} classes: {found}, not {wanted}");
            }
        }
    }
}
