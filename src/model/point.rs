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

impl RowShape {
    /// One distribution, with no padding.
    pub fn single(classes: usize) -> Self {
        Self { classes, lanes: 1, width: classes }
    }

    /// The columns of a row that hold a lane.
    pub fn lane(self, lane: usize) -> std::ops::Range<usize> {
        lane * self.classes..(lane + 1) * self.classes
    }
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
pub(crate) use unrolled;

/// Adds to each row of `rows` the same row of `from`, times that row's factor.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn add_scaled<T: Real>(rows: &mut [T], from: &[T], factors: &[T], width: usize) {
    unrolled!(width in 4, 8, 16 => {
        for ((row, from), &factor) in rows.chunks_exact_mut(width).zip(from.chunks_exact(width)).zip(factors) {
            for (value, &from) in row.iter_mut().zip(from) {
                *value += factor * from;
            }
        }
    })
}

/// Multiplies each row by its factor.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn scale_rows<T: Real>(rows: &mut [T], factors: &[T], width: usize) {
    unrolled!(width in 4, 8, 16 => {
        for (row, &factor) in rows.chunks_exact_mut(width).zip(factors) {
            for value in row {
                *value *= factor;
            }
        }
    })
}

/// Turns scores, which are log probabilities plus any constant, into deviations.
pub(crate) fn to_deviations<T: Real>(rows: &mut [T], shape: RowShape) {
    shift_to_largest(rows, shape);
    T::exp_m1_all(rows);
    normalise(rows, shape);
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn shift_to_largest<T: Real>(rows: &mut [T], shape: RowShape) {
    let classes = shape.classes;
    unrolled!(classes in 2, 4, 16 => each_lane(rows, RowShape { classes, ..shape }, subtract_largest))
}

/// Scales each lane's probabilities, given as deviations, to sum to 1.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn normalise<T: Real>(rows: &mut [T], shape: RowShape) {
    let classes = shape.classes;
    let share = T::of(1.0 / shape.classes as f64);
    unrolled!(classes in 2, 4, 16 => each_lane(rows, RowShape { classes, ..shape }, #[inline(always)] |lane| {
        let mean = total(lane) * share;
        let scale = T::ONE / (T::ONE + mean);
        for value in lane {
            *value = (*value - mean) * scale;
        }
    }))
}

#[inline(always)]
fn each_lane<T>(rows: &mut [T], RowShape { classes, lanes, width }: RowShape, action: impl Fn(&mut [T])) {
    // Without padding the lanes are one flat run, which vectorises across rows.
    let (run, used) = if lanes * classes == width { (rows.len().max(1), rows.len()) } else { (width, lanes * classes) };
    for row in rows.chunks_exact_mut(run) {
        for lane in row[..used].chunks_exact_mut(classes) {
            action(lane);
        }
    }
}

/// Folds a long lane in several chains at once, since one chain would wait for each step. `start` must change nothing.
#[inline(always)]
fn fold_lane<T: Real>(lane: &[T], start: T, combine: impl Fn(T, T) -> T) -> T {
    const CHAINS: usize = 16;
    if let Some(values) = lane.as_array::<CHAINS>() {
        let eight: [T; 8] = std::array::from_fn(|index| combine(values[index], values[index + 8]));
        let [a, b, c, d] = std::array::from_fn(|index| combine(eight[index], eight[index + 4]));
        return combine(combine(a, c), combine(b, d));
    }
    if lane.len() < CHAINS {
        return lane.iter().copied().fold(start, combine);
    }
    let (groups, rest) = lane.as_chunks::<8>();
    let mut chains = [start; 8];
    for group in groups {
        chains = std::array::from_fn(|index| combine(chains[index], group[index]));
    }
    let [a, b, c, d] = std::array::from_fn(|index| combine(chains[index], chains[index + 4]));
    combine(rest.iter().copied().fold(start, &combine), combine(combine(a, c), combine(b, d)))
}

/// The sum of a row's values.
#[inline(always)]
pub(crate) fn total<T: Real>(values: &[T]) -> T {
    fold_lane(
        values,
        T::ZERO,
        #[inline(always)]
        |sum, value| sum + value,
    )
}

#[inline(always)]
pub(crate) fn subtract_largest<T: Real>(scores: &mut [T]) {
    let largest = fold_lane(scores, scores[0], T::larger);
    for score in scores.iter_mut() {
        *score -= largest;
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2+fma"))]
pub(crate) fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    let (a, a_rest) = a.as_chunks::<16>();
    let (b, b_rest) = b.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += a[lane].wide() * b[lane].wide();
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a.wide() * b.wide()).sum::<f64>()
}

#[inline(always)]
pub(crate) fn add_multiple<T: Real>(sums: &mut [T], factor: T, values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// Turns rows of `classes` scores into log ratios.
pub(crate) fn to_log_ratios<T: Real>(scores: &mut [T], classes: usize) {
    for row in scores.chunks_exact_mut(classes) {
        subtract_largest(row);
    }
    let mut raised = scores.to_vec();
    T::exp_m1_all(&mut raised);
    let mean = |row: &[T]| total(row) / T::of(classes as f64);
    let mut shifts: Vec<T> = raised.chunks_exact(classes).map(mean).collect();
    T::ln_1p_all(&mut shifts);
    for (row, shift) in scores.chunks_exact_mut(classes).zip(shifts) {
        for score in row.iter_mut() {
            *score -= shift;
        }
    }
}

/// Maps deviations to the roots of their probabilities, scaled so that −1 and 0 stay where they are, or back.
pub(crate) fn take_roots<T: Real>(values: &mut [T], back: bool) {
    // Near zero a deviation is mostly rounding, which a bare root would blow up.
    let offset = 1e3 * (1.0 + T::FLOOR.wide());
    let top = (1.0 + offset).sqrt();
    let span = (1.0 + offset).sqrt() - offset.sqrt();
    for value in values {
        let x = value.wide();
        *value = T::of(if back {
            x * span * (2.0 * top + x * span)
        } else {
            x / span / (top + (1.0 + offset + x).max(0.0).sqrt())
        });
    }
}

/// How far a step moved rows of deviations.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Movement {
    /// The largest change of a value.
    pub largest: f64,
    /// The same, as a share of its row's largest value plus a floor.
    pub relative: f64,
    /// The sum of each row's largest value.
    pub size: f64,
}

impl Movement {
    pub fn add(&mut self, other: Self) {
        self.largest = self.largest.max(other.largest);
        self.relative = self.relative.max(other.relative);
        self.size += other.size;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
pub(crate) fn movement<T: Real>(before: &[T], after: &[T], width: usize, floor: T) -> Movement {
    let mut largest = T::ZERO;
    let mut relative = T::ZERO;
    let mut size_total = 0.0;
    unrolled!(width in 4, 8, 16 => {
        for (before, after) in before.chunks_exact(width).zip(after.chunks_exact(width)) {
            let (mut changes, mut sizes) = ([T::ZERO; 4], [T::ZERO; 4]);
            for (before, after) in before.as_chunks::<4>().0.iter().zip(after.as_chunks::<4>().0) {
                changes = std::array::from_fn(|lane| changes[lane].larger((after[lane] - before[lane]).magnitude()));
                sizes = std::array::from_fn(|lane| sizes[lane].larger(after[lane].magnitude()));
            }
            let [change, size] = [changes, sizes].map(|[a, b, c, d]| a.larger(c).larger(b.larger(d)));
            largest = largest.larger(change);
            if change > relative * (size + floor) {
                relative = change / (size + floor);
            }
            size_total += size.wide();
        }
    });
    Movement { largest: largest.wide(), relative: relative.wide(), size: size_total }
}

/// The sum over rows of deviations of a weight times the row's divergence from the uniform distribution.
pub(crate) fn divergence<T: Real>(rows: &[T], shape: RowShape, weights: impl Iterator<Item = f64>) -> f64 {
    let mut logs = rows.to_vec();
    T::ln_1p_all(&mut logs);
    let of_row = |(row, logs): (&[T], &[T])| -> f64 {
        // The deviations sum to 0, and taking them off leaves no large terms to cancel.
        row.iter().zip(logs).take(shape.classes).map(|(d, log)| (1.0 + d.wide()) * log.wide() - d.wide()).sum()
    };
    let rows = rows.chunks_exact(shape.width).zip(logs.chunks_exact(shape.width));
    rows.map(of_row).zip(weights).map(|(row, weight)| row * weight).sum::<f64>() / shape.classes as f64
}

/// The distribution that these log ratios stand for.
pub(crate) fn probabilities(log_ratios: &[f32]) -> impl Iterator<Item = f64> + '_ {
    let raised = || log_ratios.iter().map(|&ratio| f64::from(ratio).exp());
    let total: f64 = raised().sum();
    raised().map(move |value| value / total)
}

/// The first class with the largest value.
pub(crate) fn first_largest<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, class| if values[class] > values[best] { class } else { best })
}
