//! From a pool's scores to the chance of each class among the points without a label.
//!
//! The scores are scaled by one factor and shifted for each class, so as to fit the held-back labels. A prior keeps both
//! modest where those are few. That fit holds where the classes have their shares among the labels. Labels that were
//! balanced by hand have other shares than the points, so EM then moves the shifts (Saerens and others, 2002).
//! No one scale suits both the sure and the unsure points of many classes, so Platt scaling bends the result.

use crate::base::ids::ClassId;
use crate::model::point::first_largest;
use crate::model::selection_bias::{favours_doubt, margin};
use crate::model::{logistic, softmax};
use nalgebra::{Matrix2, Vector2};
use serde::{Deserialize, Serialize};

/// The mean and the deviation of the prior on the log of the scale.
const SCALE_PRIOR: [f64; 2] = [-0.4, 0.7];
/// With this many labels, the scale is known more closely than the first grid shows it.
const MANY_LABELS: usize = 150;
/// The prior on a class's shift counts as this many labels.
const SHIFT_PRIOR: f64 = 2.0;
const SHIFT_STEPS: usize = 12;
/// The labels' shares count as this many labels for each class, when the points' shares are estimated.
const SHARE_PRIOR: f64 = 2.0;
const SHARE_STEPS: usize = 25;
/// With fewer labels, Platt scaling gains nothing. Then the deviations of the priors on its slope and its level.
const LEAST_TO_BEND: usize = 100;
const BEND_PRIOR: [f64; 2] = [0.25, 0.15];
/// The chance that the scores say nothing, where no label tests their threshold.
const UNTESTED_LAPSE: f64 = 0.3;
/// EM reads at most this many points.
const MOST_POINTS: usize = 5000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chances {
    /// How many held-back labels they rest on.
    pub labels: usize,
    scale: f64,
    shifts: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bend: Option<Bend>,
    /// In place of the one that the number of labels gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lapse: Option<f64>,
    /// Each class's estimated share of the points without a label.
    pub shares: Vec<f64>,
}

/// A held-back label's class, and its point's scores.
pub(crate) type Tested = (ClassId, Vec<f64>);

/// Platt scaling: a line through the log odds of a point's likeliest class.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Bend {
    slope: f64,
    level: f64,
}

impl Bend {
    /// By Newton's method, from each held-back label's confidence and whether it was right.
    fn fit(outcomes: &[(f64, bool)]) -> Self {
        let middle = outcomes.iter().map(|&(chance, _)| logit(chance)).sum::<f64>() / outcomes.len() as f64;
        let prior = Matrix2::from_diagonal(&BEND_PRIOR.map(|deviation| deviation.powi(-2)).into());
        let mut changes = Vector2::zeros();
        for _ in 0..10 {
            let mut gradient = prior * changes;
            let mut curvature = prior;
            for &(chance, is_right) in outcomes {
                let inputs = Vector2::new(logit(chance) - middle, 1.0);
                let fitted = logistic(logit(chance) + inputs.dot(&changes));
                gradient += inputs * (fitted - f64::from(is_right));
                curvature += inputs * inputs.transpose() * (fitted * (1.0 - fitted));
            }
            changes -= (curvature.try_inverse().unwrap_or_default() * gradient).map(|step| step.clamp(-0.3, 0.3));
        }
        let slope = (1.0 + changes[0]).max(0.1);
        Self { slope, level: changes[1] + (1.0 - slope) * middle }
    }
}

#[inline]
fn logit(chance: f64) -> f64 {
    (chance / (1.0 - chance)).ln()
}

/// The chance that a point's scores say nothing of it. Where n labels are all right, up to 3 in n of the other points
/// may still be wrong (the rule of three).
fn lapse(labels: usize) -> f64 {
    (3.0 / labels as f64).min(0.5)
}

/// For each of the rows, the exponentials of its scaled scores, up to a factor.
fn likelihoods<'a>(rows: impl Iterator<Item = &'a Vec<f64>>, scale: f64) -> Vec<Vec<f64>> {
    let scaled = |row: &Vec<f64>| {
        let mut row = Vec::from_iter(row.iter().map(|score| scale * score));
        softmax(&mut row);
        row
    };
    rows.map(scaled).collect()
}

/// In four sums, which the compiler can keep in one vector.
#[inline]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let [(a, a_rest), (b, b_rest)] = [a, b].map(<[f64]>::as_chunks::<4>);
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Each class's mean chance over the rows, raised to a power, when the likelihoods are multiplied by `factors`.
fn mean_chances<const POWER: i32>(likelihoods: &[Vec<f64>], factors: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; factors.len()];
    for row in likelihoods {
        let inverse_total = dot(row, factors).recip();
        for (sum, likelihood) in sums.iter_mut().zip(row) {
            *sum += (likelihood * inverse_total).powi(POWER);
        }
    }
    sums.iter().zip(factors).map(|(sum, factor)| sum * factor.powi(POWER) / likelihoods.len() as f64).collect()
}

struct Labels<'a> {
    tested: &'a [Tested],
    counts: Vec<f64>,
    shares: &'a [f64],
}

impl Labels<'_> {
    /// The exponentials of the best shifts at this scale, by iterative scaling under a gamma prior. Also the log of
    /// their posterior density.
    fn fit_shifts(&self, scale: f64) -> (Vec<f64>, f64) {
        let rows = likelihoods(self.tested.iter().map(|(_, scores)| scores), scale);
        // A pool's scores already follow the labels' shares in part.
        let usual = Vec::from_iter(self.shares.iter().map(|share| (share * self.shares.len() as f64).sqrt()));
        let mut factors = usual.clone();
        for _ in 0..SHIFT_STEPS {
            for (class, mean) in mean_chances::<1>(&rows, &factors).into_iter().enumerate() {
                let expected = mean * rows.len() as f64 + SHIFT_PRIOR * factors[class] / usual[class];
                factors[class] *= (self.counts[class] + SHIFT_PRIOR) / expected;
            }
        }
        // Its likeliest value, since the bound would excuse a scale that is too steep.
        let lapse = 3.0 / (rows.len() as f64 + 6.0);
        let mut density = -((scale.ln() - SCALE_PRIOR[0]) / SCALE_PRIOR[1]).powi(2) / 2.0;
        for (row, &(class, _)) in rows.iter().zip(self.tested) {
            let chance = row[class] * factors[class] / dot(row, &factors);
            density += ((1.0 - lapse) * chance + lapse * self.shares[class]).ln();
        }
        for (factor, usual) in factors.iter().zip(usual) {
            density += SHIFT_PRIOR * ((factor / usual).ln() - factor / usual);
        }
        (factors, density)
    }

    /// The posterior mean of the log of the scale, over `reach` steps to each side of `middle`.
    fn mean_log_scale(&self, middle: f64, step: f64, reach: i32) -> f64 {
        let grid = Vec::from_iter((-reach..=reach).map(|place| middle + step * f64::from(place)));
        let mut densities = Vec::from_iter(grid.iter().map(|log_scale| self.fit_shifts(log_scale.exp()).1));
        softmax(&mut densities);
        dot(&grid, &densities)
    }
}

impl Chances {
    /// `shares` are the labels'. `points` has the scores of a random sample of the points without a label. The scores
    /// that [`Self::of`] will get are higher than all these by `lead`. `suggested_share` of the labels came from `suggest`.
    pub fn fit(tested: &[Tested], shares: &[f64], points: &[Vec<f64>], lead: &[f64], suggested_share: f64) -> Self {
        let classes = shares.len();
        if tested.is_empty() {
            let shares = vec![1.0 / classes as f64; classes];
            return Self {
                labels: 0,
                scale: SCALE_PRIOR[0].exp(),
                shifts: vec![0.0; classes],
                bend: None,
                lapse: None,
                shares,
            };
        }
        let mut labels = Labels { tested, counts: vec![0.0; classes], shares };
        for &(class, _) in tested {
            labels.counts[class] += 1.0;
        }
        let mut log_scale = labels.mean_log_scale(-1.2, 0.4, 7);
        if tested.len() >= MANY_LABELS {
            log_scale = labels.mean_log_scale(log_scale, 0.08, 4);
        }
        let scale = log_scale.exp();
        let (factors, _) = labels.fit_shifts(scale);
        let of_labels = likelihoods(tested.iter().map(|(_, scores)| scores), scale);
        let of_points = likelihoods(points.iter().take(MOST_POINTS), scale);
        let mut moves = share_moves(&of_labels, &of_points, &factors);
        let margins = Vec::from_iter(tested.iter().map(|(class, scores)| (margin(scores), moves[*class])));
        let of_all_points = points.iter().take(MOST_POINTS).map(|scores| margin(scores)).collect();
        let doubt = favours_doubt(&margins, of_all_points, suggested_share);
        let mut of_all = Vec::from_iter(shares.iter().zip(&moves).map(|(share, times)| share * times));
        if doubt > 0.0 {
            // A choice by the scores leaves the chances as they are, and their means are the points' shares.
            moves.iter_mut().for_each(|times| *times = times.powf(1.0 - doubt));
            let moved = Vec::from_iter(factors.iter().zip(&moves).map(|(factor, times)| factor * times));
            of_all = mean_chances::<1>(&of_points, &moved);
        }
        let total: f64 = of_all.iter().sum();
        let lapse = lapse(tested.len());
        let outcome = |((given, scores), row): (&Tested, &Vec<f64>)| {
            let class = first_largest(&Vec::from_iter(scores.iter().zip(lead).map(|(score, lead)| score + lead)));
            let chance = row[class] * factors[class] / dot(row, &factors);
            ((1.0 - lapse) * chance + lapse * shares[class], class == given.index())
        };
        let outcomes = Vec::from_iter(tested.iter().zip(&of_labels).map(outcome));
        Self {
            labels: tested.len(),
            lapse: None,
            bend: (tested.len() >= LEAST_TO_BEND).then(|| Bend::fit(&outcomes)),
            scale,
            shifts: (0..classes).map(|class| (factors[class] * moves[class]).ln() - scale * lead[class]).collect(),
            shares: of_all.iter().map(|share| share / total).collect(),
        }
    }

    /// For a background class that no labels stand for. The scores of the `points` are then log odds at an estimated
    /// threshold, which no label has tested.
    pub fn untested(points: &[Vec<f64>], classes: usize) -> Self {
        let mut shares = vec![1.0 / classes as f64; classes];
        if !points.is_empty() {
            shares = mean_chances::<1>(&likelihoods(points.iter(), 1.0), &vec![1.0; classes]);
        }
        Self { labels: 0, scale: 1.0, shifts: vec![0.0; classes], bend: None, lapse: Some(UNTESTED_LAPSE), shares }
    }

    /// The chance that the point is of this class, which was decided for it.
    #[inline]
    pub fn of(&self, class: ClassId, log_ratios: &[f32]) -> f64 {
        let score = |class: usize| self.scale * f64::from(log_ratios[class]).max(-1e6) + self.shifts[class];
        let own = score(class.index());
        let total: f64 = (0..log_ratios.len()).map(|other| (score(other) - own).exp()).sum();
        let lapse = self.lapse.unwrap_or_else(|| lapse(self.labels));
        let chance = (1.0 - lapse) / total + lapse * self.shares[class];
        self.bend.map_or(chance, |bend| logistic(bend.slope * logit(chance) + bend.level))
    }
}

/// How many times commoner each class is among the points than among the labels.
///
/// Random labels must give 1. So the moves are shrunk, as James and Stein's estimate is, by how little the mean chances
/// of the two differ beyond what chance gives.
fn share_moves(of_labels: &[Vec<f64>], of_points: &[Vec<f64>], factors: &[f64]) -> Vec<f64> {
    let classes = factors.len();
    let mut moves = vec![1.0; classes];
    if of_points.is_empty() {
        return moves;
    }
    let count = 1.0 / (1.0 / of_labels.len() as f64 + 1.0 / of_points.len() as f64);
    let means = Vec::from_iter(mean_chances::<1>(of_labels, factors).into_iter().map(|mean| mean.max(1e-9)));
    let squares = mean_chances::<2>(of_labels, factors);
    let mut surprise = 0.0;
    for (class, mean) in mean_chances::<1>(of_points, factors).into_iter().enumerate() {
        surprise += count * (mean - means[class]).powi(2) / (squares[class] - means[class].powi(2)).max(1e-6);
    }
    let shrinkage = 1.0 - classes as f64 / surprise;
    if shrinkage <= 0.0 {
        return moves;
    }
    let trust = count / (count + SHARE_PRIOR * classes as f64);
    for _ in 0..SHARE_STEPS {
        let moved = Vec::from_iter(factors.iter().zip(&moves).map(|(factor, times)| factor * times));
        for (class, mean) in mean_chances::<1>(of_points, &moved).into_iter().enumerate() {
            moves[class] = trust * mean / means[class] + 1.0 - trust;
        }
    }
    moves.iter().map(|times| times.powf(shrinkage)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn platt_scaling_finds_the_line_that_the_outcomes_follow() {
        let outcome = |number: u32| {
            let log_odds = f64::from(number) / 500.0 - 4.0;
            (logistic(log_odds), (f64::from(number) * 0.618_034).fract() < logistic(0.6 * log_odds + 0.3))
        };
        let Bend { slope, level } = Bend::fit(&Vec::from_iter((0..5000).map(outcome)));
        assert!((slope - 0.6).abs() < 0.03 && (level - 0.3).abs() < 0.05, "{slope} {level}");
    }
}
