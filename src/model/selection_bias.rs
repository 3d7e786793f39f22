//! Tells labels that were picked for being doubtful, as `suggest` picks them, from labels that were picked by class.
//!
//! Both have other class shares than the points. Only the second kind is label shift, which EM can correct. On the
//! first, EM takes the points' clearness for the absence of the rarer classes.
//!
//! This test needs many labels, and misses suggestions that favoured the class which a model seldom guessed. So a store
//! also notes what it has suggested, and the test is for labels that were picked elsewhere.

use super::point::first_largest;
use super::ranks::Ranks;

/// In standard errors: from the first the labels may favour doubt, and from the second they do.
const EVIDENCE: [f64; 2] = [2.0, 3.0];

/// How far the largest score is ahead of the next.
pub(crate) fn margin(scores: &[f64]) -> f64 {
    let best = first_largest(scores);
    let others = scores.iter().enumerate().filter(|(class, _)| *class != best);
    scores[best] - others.map(|(_, score)| *score).fold(f64::MIN, f64::max)
}

/// From 0 to 1, how sure it is that the held-back labels have smaller margins than the `points`. Each label has a
/// margin, and the weight that would give its class the points' share. It is at least the `suggested_share`.
pub(crate) fn favours_doubt(labels: &[(f64, f64)], points: Vec<f64>, suggested_share: f64) -> f64 {
    let ranks = Ranks::of(points);
    let ranked = Vec::from_iter(labels.iter().map(|&(margin, weight)| (ranks.rank(margin), weight)));
    ranks_favour_doubt(&ranked, suggested_share)
}

/// The same from each label's rank among the points, from 0 to 1, and its weight.
pub(crate) fn ranks_favour_doubt(labels: &[(f64, f64)], suggested_share: f64) -> f64 {
    let shortfall: f64 = labels.iter().map(|&(rank, weight)| weight * (0.5 - rank)).sum();
    // A fair label's rank is uniform, with a variance of 1 ÷ 12.
    let variance = labels.iter().map(|(_, weight)| weight * weight).sum::<f64>() / 12.0;
    let standard_errors = shortfall / variance.sqrt().max(f64::MIN_POSITIVE);
    ((standard_errors - EVIDENCE[0]) / (EVIDENCE[1] - EVIDENCE[0])).max(suggested_share).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::favours_doubt;

    #[test]
    fn only_labels_near_the_boundary_favour_doubt() {
        let spread = |count: u32, width: f64| (0..count).map(move |n| width * (f64::from(n) + 0.5) / f64::from(count));
        let of = |width: f64, suggested: f64| {
            let labels = Vec::from_iter(spread(40, width).map(|margin| (margin, 2.0)));
            favours_doubt(&labels, spread(999, 1.0).collect(), suggested)
        };
        assert_eq!([0.5, 0.9, 1.0, 3.0].map(|width| of(width, 0.0)), [1.0, 0.0, 0.0, 0.0]);
        assert_eq!([0.5, 3.0].map(|width| of(width, 0.25)), [1.0, 0.25]);
    }
}
