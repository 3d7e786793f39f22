//! Label shift: the classes' shares among the labels need not be those among the points, as with five labels for each.

use super::algebra::Matrix;
use super::training::Training;
use super::weights::{HeldBack, Weights};
use crate::model::point::first_largest;
use crate::model::selection_bias::{favours_doubt, margin};
use crate::model::softmax;

/// With fewer labels, the points' class shares are too uncertain to move towards.
const LEAST_LABELS: usize = 20;
/// A difference in shares counts for nothing until its mean square is this many times what chance gives.
const CHANCE: f64 = 0.3;
/// The labels' margins are compared with those of at most this many points.
const MOST_COMPARED: usize = 5000;
/// The prior on a shift that is fitted to the labels counts as this many of them.
const SHIFT_PRIOR: f64 = 3.0;
const SCALING_STEPS: usize = 10;

/// The total probability of each class over the sample's open points, when `shifts` are added to their `scores`.
fn totals(training: &Training, scores: &Matrix, shifts: &[f64]) -> Vec<f64> {
    let mut totals = vec![0.0; shifts.len()];
    let shifts = Vec::from_iter(shifts.iter().map(|&shift| shift as f32));
    let mut probabilities = Vec::new();
    for rows in scores.chunks() {
        probabilities.clear();
        for row in scores.read(rows.clone()).chunks_exact(shifts.len()) {
            probabilities.extend(row.iter().zip(&shifts).map(|(score, shift)| score + shift));
        }
        training.layout.to_probabilities(&mut probabilities);
        for (row, probabilities) in rows.zip(probabilities.chunks_exact(shifts.len())) {
            let vote = if training.is_open(row) { training.votes[row] } else { 0.0 };
            for (total, probability) in totals.iter_mut().zip(probabilities) {
                *total += f64::from(vote * probability);
            }
        }
    }
    totals
}

/// For a pool whose biases follow the labels' shares: one step of EM from those to the points'.
pub(super) fn from_label_counts(training: &Training, scores: &Matrix, all_points: u64) -> Option<Vec<f64>> {
    if training.examples.len() < LEAST_LABELS {
        return None;
    }
    // Each point of the sample stands for many.
    let others = training.points.len() - training.examples.len();
    let scale = all_points.saturating_sub(training.examples.len() as u64) as f64 / others.max(1) as f64;
    let counts = training.counts(0).into_iter().map(|count| f64::from(count) + 1.0);
    let totals = totals(training, scores, &vec![0.0; scores.width()]);
    Some(totals.iter().zip(counts).map(|(total, count)| (scale * total / count).ln_1p()).collect())
}

/// For a pool without biases: steps of EM from its mean answer on the held-back labels to that on the other points.
///
/// Whatever class the pool leans to, it leans alike on both, so random labels give no shift. The steps are shrunk, as
/// James and Stein's estimate is, by how little the two means differ beyond chance.
pub(super) fn from_held_back(
    training: &Training,
    scores: &Matrix,
    weights: &Weights,
    labels: &[HeldBack],
) -> Option<Vec<f64>> {
    let columns = weights.biases.len();
    if labels.len() < LEAST_LABELS || training.open_rows().count() < labels.len() {
        return None;
    }
    // A class that goes by its name has no held-back labels to compare with.
    if training.examples.iter().any(|example| example.is_stand_in) {
        return None;
    }
    let count = labels.len() as f64;
    let mut means = vec![0.0; columns];
    let mut squares = vec![0.0; columns];
    let mut pooled = vec![0.0; columns];
    for label in labels {
        weights.pool(label.scores.chunks_exact(columns), &mut pooled);
        softmax(&mut pooled);
        for ((mean, square), probability) in means.iter_mut().zip(&mut squares).zip(&pooled) {
            *mean += probability / count;
            *square += probability * probability / count;
        }
    }
    let mut shifts = vec![0.0; columns];
    let mut shrinkage = None;
    for _ in 0..training.config.pool.share_steps {
        let totals = totals(training, scores, &shifts);
        let all: f64 = totals.iter().sum();
        let shares = Vec::from_iter(totals.iter().map(|total| total / all));
        let shrinkage = *shrinkage.get_or_insert_with(|| {
            let surprise = |column: usize| {
                let variance = (squares[column] - means[column].powi(2)).max(1e-12) / count;
                (shares[column] - means[column]).powi(2) / variance
            };
            (1.0 - CHANCE * columns as f64 / (0..columns).map(surprise).sum::<f64>()).max(0.0)
        });
        // Half a label keeps a class that neither side has from deciding by its rounding.
        let floor = 0.5 / count / columns as f64;
        shifts = shares
            .iter()
            .zip(&means)
            .map(|(share, mean)| shrinkage * ((share + floor) / (mean + floor)).ln())
            .collect();
    }
    Some(unless_doubtful(training, scores, weights, labels, shifts))
}

/// The `shifts`, as far as the labels were not picked for being doubtful. Such labels have each class as often as
/// their scores imply, so the shifts then come from iterative scaling on the labels alone.
fn unless_doubtful(
    training: &Training,
    of_points: &Matrix,
    weights: &Weights,
    labels: &[HeldBack],
    shifts: Vec<f64>,
) -> Vec<f64> {
    let columns = shifts.len();
    let margin_of = |row: usize| margin(&Vec::from_iter(of_points.row(row).iter().copied().map(f64::from)));
    let points = training.open_rows().take(MOST_COMPARED).map(margin_of).collect();
    let pool = |label: &HeldBack| {
        let mut pooled = vec![0.0; columns];
        weights.pool(label.scores.chunks_exact(columns), &mut pooled);
        pooled
    };
    let scores = Vec::from_iter(labels.iter().map(pool));
    let weighed =
        |(label, scores): (&HeldBack, &Vec<f64>)| (margin(scores), shifts[first_largest(&label.target)].exp());
    let doubt =
        favours_doubt(&Vec::from_iter(labels.iter().zip(&scores).map(weighed)), points, training.suggested_share);
    if doubt == 0.0 {
        return shifts;
    }
    let mut fitted = vec![0.0_f64; columns];
    for _ in 0..SCALING_STEPS {
        let mut counts = vec![SHIFT_PRIOR; columns];
        let mut expected = Vec::from_iter(fitted.iter().map(|shift| SHIFT_PRIOR * shift.exp()));
        for (label, scores) in labels.iter().zip(&scores) {
            let mut chances = Vec::from_iter(scores.iter().zip(&fitted).map(|(score, shift)| score + shift));
            softmax(&mut chances);
            for column in 0..columns {
                counts[column] += f64::from(label.target[column]);
                expected[column] += chances[column];
            }
        }
        for ((shift, count), expected) in fitted.iter_mut().zip(counts).zip(expected) {
            *shift += (count / expected).ln();
        }
    }
    shifts.iter().zip(fitted).map(|(shift, fitted)| (1.0 - doubt) * shift + doubt * fitted).collect()
}
