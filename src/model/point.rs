//! The point step [5.6] on a batch: weighted sums of messages in, deviations out.

use super::Real;
use multiversion::multiversion;

/// A row holds `lanes` distributions of `classes` values, one after the other, and is padded to `width`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowShape {
    pub classes: usize,
    pub lanes: usize,
    pub width: usize,
}

/// Runs `$body` with `$size` as a constant if it is a common one, so that the short loops unroll.
macro_rules! unrolled {
    ($size:ident in $($common:literal),* => $body:expr) => {
        match $size {
            $($common => { let $size = $common; $body })*
            _ => $body,
        }
    };
}

/// Adds to each row of `rows` the same row of `from`, times that row's factor.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn add_scaled<T: Real>(rows: &mut [T], from: &[T], factors: &[T], width: usize) {
    unrolled!(width in 4, 8, 16 => {
        for ((row, from), &factor) in rows.chunks_exact_mut(width).zip(from.chunks_exact(width)).zip(factors) {
            row.iter_mut().zip(from).for_each(|(value, &from)| *value += factor * from);
        }
    })
}

/// Multiplies each row by its factor.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn scale_rows<T: Real>(rows: &mut [T], factors: &[T], width: usize) {
    unrolled!(width in 4, 8, 16 => {
        for (row, &factor) in rows.chunks_exact_mut(width).zip(factors) {
            row.iter_mut().for_each(|value| *value *= factor);
        }
    })
}

/// Turns scores, which are log probabilities plus any constant, into deviations.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn softmax<T: Real>(rows: &mut [T], shape: RowShape) {
    let RowShape { classes, lanes, width } = shape;
    unrolled!(classes in 2, 4, 16 => {
        for row in rows.chunks_exact_mut(width) {
            row[..lanes * classes].chunks_exact_mut(classes).for_each(subtract_largest);
        }
        T::exp_m1_all(rows);
        let share = T::of(1.0 / classes as f64);
        for row in rows.chunks_exact_mut(width) {
            for lane in row[..lanes * classes].chunks_exact_mut(classes) {
                let mean = lane.iter().fold(T::ZERO, |sum, &value| sum + value) * share;
                let scale = T::ONE / (T::ONE + mean);
                lane.iter_mut().for_each(|value| *value = (*value - mean) * scale);
            }
        }
    })
}

#[inline(always)]
fn subtract_largest<T: Real>(scores: &mut [T]) {
    let largest = scores.iter().fold(scores[0], |largest, &score| largest.larger(score));
    scores.iter_mut().for_each(|score| *score -= largest);
}

/// Turns rows of `classes` scores into log ratios.
pub(crate) fn to_log_ratios<T: Real>(scores: &mut [T], classes: usize) {
    scores.chunks_exact_mut(classes).for_each(subtract_largest);
    let mut raised = scores.to_vec();
    T::exp_m1_all(&mut raised);
    let mean = |row: &[T]| row.iter().fold(T::ZERO, |sum, &value| sum + value) / T::of(classes as f64);
    let mut shifts: Vec<T> = raised.chunks_exact(classes).map(mean).collect();
    T::ln_1p_all(&mut shifts);
    for (row, shift) in scores.chunks_exact_mut(classes).zip(shifts) {
        row.iter_mut().for_each(|score| *score -= shift);
    }
}

/// The first class with the largest value.
pub(crate) fn best_class<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, class| if values[class] > values[best] { class } else { best })
}
