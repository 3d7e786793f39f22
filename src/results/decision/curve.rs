//! What keeping every point above a score would achieve for one class, as the held-back labels show it.

use super::Interval;
use crate::model::point::first_largest;
use serde::{Deserialize, Serialize};

/// A curve has about this many knots at the class's own labels, and this many at the others.
const MEMBER_KNOTS: usize = 50;
const OTHER_KNOTS: usize = 12;

/// The log odds of a class, by which its cuts rank the points. They rise with `p:CLASS`, and keep their digits near 1.
#[inline]
pub(crate) fn log_odds(log_ratios: &[f32], class: usize) -> f64 {
    let ratio = |class: usize| f64::from(log_ratios[class]).max(-1e6);
    let others = || (0..log_ratios.len()).filter(|&other| other != class).map(ratio);
    let largest = others().fold(f64::MIN, f64::max);
    // Against the others' mean, so that a nearly uniform distribution gives a score near 0, where an f32 is finest.
    let mean = others().map(|ratio| (ratio - largest).exp()).sum::<f64>() / (log_ratios.len() - 1) as f64;
    ratio(class) - largest - mean.ln()
}

/// [`log_odds`] of every class, at the cost of two.
pub(crate) fn all_log_odds(log_ratios: &[f32]) -> Vec<f64> {
    let best = first_largest(log_ratios);
    let ratios = || log_ratios.iter().map(|&ratio| f64::from(ratio).max(-1e6));
    let largest = f64::from(log_ratios[best]).max(-1e6);
    let raised = Vec::from_iter(ratios().map(|ratio| (ratio - largest).exp()));
    let total: f64 = raised.iter().sum();
    let others = (log_ratios.len() - 1) as f64;
    let of_class = |(ratio, raised): (f64, &f64)| ratio - largest - ((total - raised) / others).ln();
    let mut odds = Vec::from_iter(ratios().zip(&raised).map(of_class));
    // Only for the best class can the difference lose its digits.
    odds[best] = log_odds(log_ratios, best);
    odds
}

/// A held-back label, as one class's curve sees it.
pub(crate) struct Ranked {
    pub score: f64,
    pub is_member: bool,
    /// How many points it stands for, with a label of the class as 1.
    pub weight: f64,
}

/// A score, the members and the others at or above it, and the weight of those others.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Knot(f32, f32, f32, f32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    /// The class's held-back labels.
    pub members: u64,
    /// The mean weight of another class's label. None if those cannot stand for the other points.
    other_weight: Option<f64>,
    /// Whether the labels lie nearer the classes' boundaries than the other points do, as suggested ones do.
    #[serde(default)]
    pub is_of_doubtful: bool,
    /// From the highest score down.
    knots: Vec<Knot>,
}

/// What is expected of keeping the points without a label that reach a score.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct CurvePoint {
    pub score: f32,
    pub recall: Interval,
    /// None without labels of the other classes.
    pub precision: Option<Interval>,
}

impl Curve {
    pub fn new(mut labels: Vec<Ranked>, tests_others: bool) -> Self {
        labels.sort_by(|a, b| b.score.total_cmp(&a.score));
        let members = labels.iter().filter(|label| label.is_member).count();
        let others = labels.len() - members;
        let mut knots = Vec::new();
        let [mut hits, mut misses, mut weight] = [0.0; 3];
        let mut is_due = false;
        for (index, label) in labels.iter().enumerate() {
            // Counted from the end, so that the last of each kind has a knot.
            let is_knot = |seen: f32, all: usize, most: usize| (all - seen as usize).is_multiple_of(all.div_ceil(most));
            if label.is_member {
                hits += 1.0;
                is_due |= is_knot(hits, members, MEMBER_KNOTS);
            } else {
                misses += 1.0;
                weight += label.weight as f32;
                is_due |= is_knot(misses, others, OTHER_KNOTS);
            }
            // No cut can part equal scores.
            if is_due && labels.get(index + 1).is_none_or(|next| (next.score as f32) < label.score as f32) {
                knots.push(Knot(label.score as f32, hits, misses, weight));
                is_due = false;
            }
        }
        let other_weight = (tests_others && others > 0).then(|| f64::from(weight) / others as f64);
        Self { members: members as u64, other_weight, is_of_doubtful: false, knots }
    }

    /// From the strictest cut to the widest. Empty if the class has no held-back label.
    pub fn points(&self) -> impl Iterator<Item = CurvePoint> {
        self.knots.iter().filter(|knot| knot.1 > 0.0).map(|&knot| self.point(knot))
    }

    /// None above all of the class's held-back labels.
    pub fn at(&self, score: f32) -> Option<CurvePoint> {
        let above = self.knots.partition_point(|knot| knot.0 >= score);
        let high = *self.knots.get(above.checked_sub(1)?)?;
        let low = self.knots.get(above).copied().unwrap_or(high);
        let part = if low.0 < high.0 { (high.0 - score) / (high.0 - low.0) } else { 0.0 };
        let between = |high: f32, low: f32| high + part * (low - high);
        let knot = Knot(score, between(high.1, low.1), between(high.2, low.2), between(high.3, low.3));
        (knot.1 >= 1.0).then(|| self.point(knot))
    }

    /// The fewest labels of a class that can show this recall or precision.
    pub fn labels_for(&self, share: f64, is_precision: bool) -> u64 {
        let weight = self.other_weight.filter(|_| is_precision).unwrap_or(1.0);
        (weight * share / (1.0 - share) - 1e-9).ceil() as u64
    }

    /// Both estimates count one more label that speaks against them. That makes up for choosing a cut by them.
    fn point(&self, Knot(score, hits, misses, weight): Knot) -> CurvePoint {
        let [hits, misses, weight] = [hits, misses, weight].map(f64::from);
        let members = self.members as f64;
        let around = |estimate: f64, low: f64, high: f64| Interval {
            estimate: Some(estimate),
            low: low.min(estimate),
            high: high.max(estimate),
        };
        let recall = Interval::wilson_of(hits, members);
        let precision = self.other_weight.map(|usual| {
            let each = (weight + usual) / (misses + 1.0);
            let weighed = |share: f64| share / (share + each * (1.0 - share));
            let counted = Interval::wilson_of(hits, hits + misses);
            around(hits / (hits + weight + usual), weighed(counted.low), weighed(counted.high))
        });
        // Doubtful labels bound the recall only from below.
        let highest = if self.is_of_doubtful { 1.0 } else { recall.high };
        CurvePoint { score, recall: around(hits / (members + 1.0), recall.low, highest), precision }
    }
}

#[cfg(test)]
mod tests {
    use super::{all_log_odds, log_odds};

    #[test]
    fn the_log_odds_of_all_classes_are_those_of_each() {
        for row in [&[0.69, -70.0][..], &[1e-9, -2e-9, 1e-9], &[-3.0, 1.2, f32::NEG_INFINITY, -0.4]] {
            for (class, odds) in all_log_odds(row).into_iter().enumerate() {
                assert!((odds - log_odds(row, class)).abs() < 1e-12, "{row:?}");
            }
        }
    }
}
