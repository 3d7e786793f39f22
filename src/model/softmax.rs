//! From scores, which are log probabilities plus any constant, to probabilities.

use super::Real;

/// Turns scores into probabilities, and returns the log of what their exponentials were divided by.
///
/// The arithmetic is in f64 for both precisions. A sweep, which needs the digits near the uniform distribution, uses
/// [`to_deviations`](super::point::to_deviations).
#[inline]
pub(crate) fn softmax<T: Real>(scores: &mut [T]) -> f64 {
    let largest = scores.iter().map(|score| score.wide()).fold(f64::MIN, f64::max);
    let mut total = 0.0;
    for score in scores.iter_mut() {
        let shifted = score.wide() - largest;
        // One score in every row is the largest, and with few classes its exponential is much of the cost.
        let raised = if shifted == 0.0 { 1.0 } else { shifted.exp() };
        *score = T::of(raised);
        total += raised;
    }
    for score in scores.iter_mut() {
        *score = T::of(score.wide() / total);
    }
    largest + total.ln()
}

/// The softmax of two scores, from their difference.
#[inline]
pub(crate) fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

#[cfg(test)]
mod tests {
    use super::softmax;

    #[test]
    fn huge_scores_give_the_probabilities_of_their_differences() {
        let mut wide = [1000.0, 1000.0 + 3f64.ln(), f64::NEG_INFINITY];
        let mut narrow = [0.0, 3f32.ln(), -200.0];
        assert!((softmax(&mut wide) - 1000.0 - 4f64.ln()).abs() < 1e-12);
        assert!((softmax(&mut narrow) - 4f64.ln()).abs() < 1e-6);
        for (class, wanted) in [0.25, 0.75, 0.0].into_iter().enumerate() {
            assert!((wide[class] - wanted).abs() < 1e-12);
            assert!((f64::from(narrow[class]) - wanted).abs() < 1e-6);
        }
    }
}
