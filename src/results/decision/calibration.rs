//! From a point's margin to the chance that its label is right.
//!
//! Margins have no scale of their own, so only their rank among all points is used. A guess is right by chance, and
//! the *skill* is the share of the way from there to certainty. It is a logistic function of the rank, fitted to the
//! held-back labels from a cautious start. Each class then shifts the log odds by how its own labels fared.

use crate::base::ids::ClassId;
use crate::model::logistic;
use crate::model::ranks::Ranks;
use serde::{Deserialize, Serialize};

/// The log odds of the middle point's skill, and their rise from the lowest rank to the highest, with no held-back label.
const CAUTIOUS: [f64; 2] = [-0.3, 3.0];
/// Where a fit starts, and how far from there it is expected to end.
const START: [f64; 2] = [-0.2, 4.5];
const SPREADS: [f64; 2] = [2.5, 2.0];
/// The variance of the prior on a class's shift.
const SHIFT_VARIANCE: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// How many held-back labels it rests on.
    pub labels: usize,
    ranks: Ranks,
    chance: f64,
    level: f64,
    slope: f64,
    /// For each class. Older stores have none.
    #[serde(default)]
    shifts: Vec<f64>,
}

impl Calibration {
    /// Each outcome is a held-back label's rank, and whether it was right.
    pub fn fit(ranks: Ranks, outcomes: &[(f64, bool)], classes: usize) -> Self {
        let chance = 1.0 / classes.max(2) as f64;
        let start = if outcomes.is_empty() { CAUTIOUS } else { START };
        let [mut level, mut slope] = start;
        let stiffness = SPREADS.map(|spread| spread.powi(-2));
        // Fisher scoring, in half steps, since whole ones can circle where the labels do no better than chance.
        for _ in 0..100 {
            let mut gradient = [(level - start[0]) * stiffness[0], (slope - start[1]) * stiffness[1]];
            let [mut aa, mut ab, mut bb] = [stiffness[0], 0.0, stiffness[1]];
            for &(rank, is_right) in outcomes {
                let (rank, skill) = (rank - 0.5, logistic(level + slope * (rank - 0.5)));
                let fitted = chance + (1.0 - chance) * skill;
                let miss = (fitted - f64::from(is_right)) * skill / fitted;
                let curvature = (1.0 - fitted) * skill * skill / fitted;
                gradient = [gradient[0] + miss, gradient[1] + miss * rank];
                [aa, ab, bb] = [aa + curvature, ab + curvature * rank, bb + curvature * rank * rank];
            }
            let determinant = 2.0 * (aa * bb - ab * ab);
            level -= ((bb * gradient[0] - ab * gradient[1]) / determinant).clamp(-1.0, 1.0);
            slope -= ((aa * gradient[1] - ab * gradient[0]) / determinant).clamp(-1.0, 1.0);
        }
        Self { labels: outcomes.len(), ranks, chance, level, slope: slope.max(0.1), shifts: Vec::new() }
    }

    /// Each outcome is a held-back label's decided class, its rank, and whether it was right.
    pub fn with_shifts(mut self, outcomes: &[(ClassId, f64, bool)], classes: usize) -> Self {
        self.shifts = vec![0.0; classes];
        for _ in 0..20 {
            let mut gradients = Vec::from_iter(self.shifts.iter().map(|shift| shift / SHIFT_VARIANCE));
            // A bound on the curvature, so that no step overshoots.
            let mut curvatures = vec![1.0 / SHIFT_VARIANCE; classes];
            for &(class, rank, is_right) in outcomes {
                gradients[class] += shifted(self.at_rank(rank), self.shifts[class]) - f64::from(is_right);
                curvatures[class] += 0.25;
            }
            for ((shift, gradient), curvature) in self.shifts.iter_mut().zip(gradients).zip(curvatures) {
                *shift -= gradient / curvature;
            }
        }
        self
    }

    #[inline]
    pub fn confidence_in(&self, class: ClassId, margin: f64) -> f64 {
        let shared = self.confidence(margin);
        self.shifts.get(class.index()).map_or(shared, |&shift| shifted(shared, shift))
    }

    #[inline]
    pub fn confidence(&self, margin: f64) -> f64 {
        self.at_rank(self.ranks.rank(margin))
    }

    #[inline]
    fn at_rank(&self, rank: f64) -> f64 {
        self.chance + (1.0 - self.chance) * logistic(self.level + self.slope * (rank - 0.5))
    }
}

/// The chance whose log odds are higher by `shift`.
#[inline]
fn shifted(chance: f64, shift: f64) -> f64 {
    chance / (chance + (1.0 - chance) * (-shift).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The confidence by rank, after `count` labels that are right as often as `truth` says.
    fn fitted(count: u32, truth: impl Fn(f64) -> f64) -> impl Fn(f64) -> f64 {
        let ranks = (0..count).map(|n| (f64::from(n) / f64::from(count), (f64::from(n) * 0.618_034).fract()));
        let outcomes: Vec<_> = ranks.map(|(rank, draw)| (rank, draw < truth(rank))).collect();
        let calibration = Calibration::fit(Ranks::of((0..=1000).map(f64::from).collect()), &outcomes, 4);
        move |rank| calibration.confidence(1000.0 * rank)
    }

    #[test]
    fn many_labels_give_the_true_curve_and_few_stay_cautious() {
        let curves: [fn(f64) -> f64; 3] = [|rank| 0.25 + 0.75 * logistic(7.0 * rank - 2.0), |_| 0.7, |_| 0.25];
        for truth in curves {
            let confidence = fitted(3000, truth);
            assert!([0.05, 0.5, 0.95].into_iter().all(|rank| (confidence(rank) - truth(rank)).abs() < 0.03));
        }
        assert!(fitted(0, |_| 1.0)(1.0) < 0.85 && fitted(20, |_| 1.0)(0.1) < 0.95);
    }
}
