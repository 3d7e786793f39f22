//! From a point's margin to the chance that its label is right.
//!
//! Margins have no scale of their own, so only their rank among all points is used. The chance is a logistic function
//! of that rank, fitted to the held-back labels from a cautious start.

use serde::{Deserialize, Serialize};

const KNOTS: usize = 64;
/// With no held-back labels, the middle point is right this share of the way from chance to certainty.
const CAUTIOUS_SKILL: f64 = 0.45;
/// The rise in log odds from the lowest rank to the highest, before any label is seen.
const CAUTIOUS_SLOPE: f64 = 3.0;
/// How far the level and the slope are expected to be from those.
const SPREADS: [f64; 2] = [1.5, 2.0];

/// Evenly spaced quantiles of the margins.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ranks(Vec<f64>);

impl Ranks {
    pub fn of(mut margins: Vec<f64>) -> Self {
        margins.sort_unstable_by(f64::total_cmp);
        let knots = KNOTS.min(margins.len());
        Self((0..knots).map(|knot| margins[(2 * knot + 1) * margins.len() / (2 * knots)]).collect())
    }

    /// From −½ for the smallest margin to ½ for the largest.
    #[inline]
    pub fn rank(&self, margin: f64) -> f64 {
        let below = self.0.partition_point(|&knot| knot < margin);
        let position = match (below.checked_sub(1).map(|last| self.0[last]), self.0.get(below)) {
            (None, None) => return 0.0,
            (_, Some(&knot)) if knot == margin => (below + self.0.partition_point(|&knot| knot <= margin)) as f64 / 2.0,
            (Some(low), Some(high)) => below as f64 - 0.5 + (margin - low) / (high - low),
            _ => below as f64,
        };
        position / self.0.len() as f64 - 0.5
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Calibration {
    ranks: Ranks,
    level: f64,
    slope: f64,
}

impl Calibration {
    /// Each outcome is a held-back label's rank, and whether it was right.
    pub fn fit(ranks: Ranks, outcomes: &[(f64, bool)], classes: usize) -> Self {
        let chance = 1.0 / classes.max(2) as f64;
        let middle = chance + CAUTIOUS_SKILL * (1.0 - chance);
        let start = [(middle / (1.0 - middle)).ln(), CAUTIOUS_SLOPE];
        let [mut level, mut slope] = start;
        let stiffness = SPREADS.map(|spread| spread.powi(-2));
        for _ in 0..50 {
            let mut gradient = [(level - start[0]) * stiffness[0], (slope - start[1]) * stiffness[1]];
            let [mut aa, mut ab, mut bb] = [stiffness[0], 0.0, stiffness[1]];
            for &(rank, is_right) in outcomes {
                let fitted = logistic(level + slope * rank);
                let (miss, curvature) = (fitted - f64::from(is_right), fitted * (1.0 - fitted));
                gradient = [gradient[0] + miss, gradient[1] + miss * rank];
                [aa, ab, bb] = [aa + curvature, ab + curvature * rank, bb + curvature * rank * rank];
            }
            let determinant = aa * bb - ab * ab;
            level -= ((bb * gradient[0] - ab * gradient[1]) / determinant).clamp(-1.0, 1.0);
            slope -= ((aa * gradient[1] - ab * gradient[0]) / determinant).clamp(-1.0, 1.0);
        }
        Self { ranks, level, slope: slope.max(0.1) }
    }

    #[inline]
    pub fn confidence(&self, margin: f64) -> f64 {
        logistic(self.level + self.slope * self.ranks.rank(margin))
    }
}

#[inline]
fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}
