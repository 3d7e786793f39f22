//! Sums that do not depend on the order of their terms, and so not on the workers, the shards or the schedule.
//!
//! A sum keeps twice the digits of its terms: an f64 for f32 terms, and an f64 with its rounding error for f64 terms. The
//! order then shows only far below the last digit of a term, which the final rounding drops. For f32 terms that
//! makes a sweep a fifth to a quarter slower.
//!
//! A point's own sum needs none of this: on every schedule it adds its regions in the order of their ids.
//!
//! A row of such sums lies in the room of two rows of terms.

use super::decoded::{Decoded, MOST_AHEAD};
use super::kernel::{self, Addition};
use crate::model::Real;
use crate::runtime::memory::prefetch;
use bytemuck::{cast_slice, cast_slice_mut};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

/// Every row width is a multiple of this.
const GROUP: usize = 4;

/// One sum of f64 terms.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ExactSum {
    rounded: f64,
    error: f64,
}

impl ExactSum {
    pub fn of(term: f64) -> Self {
        Self { rounded: term, error: 0.0 }
    }

    /// Knuth's two-sum finds what the addition rounds away.
    #[inline(always)]
    fn add(&mut self, term: f64) {
        let rounded = self.rounded + term;
        let added = rounded - self.rounded;
        self.error += (self.rounded - (rounded - added)) + (term - added);
        self.rounded = rounded;
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.add(other.rounded);
        self.error += other.error;
    }

    #[inline(always)]
    pub fn value(self) -> f64 {
        // The error of an infinite sum is not a number.
        if self.rounded.is_finite() { self.rounded + self.error } else { self.rounded }
    }

    /// A group holds its rounded sums and then their errors, which lets its columns be added at once.
    #[inline(always)]
    fn load(group: &[f64; 2 * GROUP], column: usize) -> Self {
        Self { rounded: group[column], error: group[GROUP + column] }
    }

    #[inline(always)]
    fn store(self, group: &mut [f64; 2 * GROUP], column: usize) {
        group[column] = self.rounded;
        group[GROUP + column] = self.error;
    }
}

#[inline(always)]
pub(super) fn is_f32<T>() -> bool {
    size_of::<T>() == size_of::<f32>()
}

/// These loops are `while` loops for the same reason as those in [`kernel`].
#[inline(always)]
fn add_to_group(group: &mut [f64; 2 * GROUP], terms: [f64; GROUP]) {
    let mut sums = *group;
    let mut column = 0;
    while column < GROUP {
        let mut sum = ExactSum::load(&sums, column);
        sum.add(terms[column]);
        sum.store(&mut sums, column);
        column += 1;
    }
    *group = sums;
}

#[inline(always)]
fn add_f64_row(sums: &mut [f64], row: &[f64], weight: f64) {
    let sums = sums.as_chunks_mut().0;
    let row = row.as_chunks::<GROUP>().0;
    let mut group = 0;
    while group < row.len() {
        let [a, b, c, d] = row[group];
        add_to_group(&mut sums[group], [weight * a, weight * b, weight * c, weight * d]);
        group += 1;
    }
}

/// Adds other sums to those in `total`.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn merge<T: Real>(total: &mut [T], other: &[T]) {
    let total: &mut [f64] = cast_slice_mut(total);
    let other: &[f64] = cast_slice(other);
    if is_f32::<T>() {
        for (total, other) in total.iter_mut().zip(other) {
            *total += other;
        }
        return;
    }
    for (total, other) in total.as_chunks_mut().0.iter_mut().zip(other.as_chunks().0) {
        for column in 0..GROUP {
            let mut sum = ExactSum::load(total, column);
            sum.merge(ExactSum::load(other, column));
            sum.store(total, column);
        }
    }
}

/// Rounds each of the `sums` to the precision of their terms.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn round<T: Real>(sums: &[T], rounded: &mut [T]) {
    let sums: &[f64] = cast_slice(sums);
    if is_f32::<T>() {
        for (rounded, &sum) in rounded.iter_mut().zip(sums) {
            *rounded = T::of(sum);
        }
        return;
    }
    for (rounded, group) in rounded.as_chunks_mut::<GROUP>().0.iter_mut().zip(sums.as_chunks().0) {
        *rounded = std::array::from_fn(|column| T::of(ExactSum::load(group, column).value()));
    }
}

/// Adds each point's row of `replies`, weighted, to the `sums` of its regions.
pub(super) fn scatter<T: Real>(rows: &Decoded, replies: &[T], width: usize, sums: &mut [T]) {
    if rows.is_empty() {
        return;
    }
    let sums: &mut [f64] = cast_slice_mut(sums);
    if is_f32::<T>() {
        kernel::scatter(rows, replies, width, sums)
    } else if rows.is_weighted() {
        scatter_f64::<true>(rows, cast_slice(replies), width, sums)
    } else {
        scatter_f64::<false>(rows, cast_slice(replies), width, sums)
    }
}

/// Carries out one tile's additions of replies.
pub(super) fn add_rows<T: Real>(additions: &[Addition], from: &[T], width: usize, sums: &mut [T]) {
    let sums: &mut [f64] = cast_slice_mut(sums);
    if is_f32::<T>() {
        kernel::add_rows(additions, from, width, sums)
    } else {
        add_f64_rows(additions, cast_slice(from), width, sums)
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn scatter_f64<const WEIGHTED: bool>(rows: &Decoded<'_>, replies: &[f64], width: usize, sums: &mut [f64]) {
    for (reply, memberships) in replies.chunks_exact(width).zip(rows.points(sums.len() / width / 2)) {
        memberships.each::<WEIGHTED>(
            MOST_AHEAD,
            #[inline(always)]
            |region, later, weight| {
                prefetch(sums.as_ptr(), later * 2 * width);
                add_f64_row(&mut sums[region * 2 * width..][..2 * width], reply, weight.map_or(1.0, f64::from));
            },
        );
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_f64_rows(additions: &[Addition], from: &[f64], width: usize, sums: &mut [f64]) {
    for addition in additions {
        let row = &from[addition.from as usize * width..][..width];
        add_f64_row(&mut sums[addition.to as usize * 2 * width..][..2 * width], row, addition.weight.into());
    }
}
