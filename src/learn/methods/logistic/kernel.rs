//! The loops over a block of points. Features come a row for each point, and scores a column for each class.
//!
//! A library's matrix product repacks each block, which takes two to three times as long with up to four classes.

use crate::model::Real;
use multiversion::multiversion;
use std::array::from_fn;

/// Rows of features are padded to a multiple of this.
pub(super) const LANES: usize = 8;

/// Writes each vector, times `factors` plus `offsets`, to the start of a row.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn rescale<T: Real>(vectors: &[f32], factors: &[T], offsets: &[T], rows: &mut [T], stride: usize) {
    for (vector, row) in vectors.chunks_exact(factors.len()).zip(rows.chunks_mut(stride)) {
        for (((feature, &value), &factor), &offset) in row.iter_mut().zip(vector).zip(factors).zip(offsets) {
            *feature = T::from(value) * factor + offset;
        }
    }
}

/// Adds to each column of `scores` the rows' products with that column's weights.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn add_scores<T: Real>(rows: &[T], weights: &[T], stride: usize, scores: &mut [T]) {
    let points = rows.len() / stride;
    let mut partial = vec![[T::ZERO; LANES]; points];
    let mut halved = vec![T::ZERO; points * LANES / 2];
    for (weights, scores) in weights.chunks_exact(stride).zip(scores.chunks_exact_mut(points)) {
        let (wide, narrow) = weights.as_chunks::<LANES>().0.as_chunks::<4>();
        for (piece, weights) in wide.iter().enumerate() {
            add_products(rows, stride, piece * 4 * LANES, *weights, &mut partial);
        }
        for (piece, &weights) in narrow.iter().enumerate() {
            add_products(rows, stride, (4 * wide.len() + piece) * LANES, [weights], &mut partial);
        }
        let lanes = partial.as_flattened_mut();
        add_pairs(lanes, &mut halved);
        add_pairs(&halved, lanes);
        for (score, &[a, b]) in scores.iter_mut().zip(lanes.as_chunks().0) {
            *score += a + b;
        }
        lanes.fill(T::ZERO);
    }
}

/// The weights stay in registers for the whole block, and the lanes are added up only at the end.
#[inline(always)]
fn add_products<T: Real, const N: usize>(
    rows: &[T],
    stride: usize,
    first: usize,
    weights: [[T; LANES]; N],
    partial: &mut [[T; LANES]],
) {
    for (row, partial) in rows.chunks_exact(stride).zip(partial) {
        let row = row[first..][..N * LANES].as_chunks::<LANES>().0;
        let mut sums = *partial;
        for piece in 0..N {
            sums = from_fn(|lane| sums[lane] + row[piece][lane] * weights[piece][lane]);
        }
        *partial = sums;
    }
}

#[inline(always)]
fn add_pairs<T: Real>(values: &[T], sums: &mut [T]) {
    for (sum, &[a, b]) in sums.iter_mut().zip(values.as_chunks().0) {
        *sum = a + b;
    }
}

/// Adds to each column's gradient the rows, weighted by that column of `replies`.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn add_gradient<T: Real>(rows: &[T], replies: &[T], stride: usize, gradient: &mut [f64]) {
    let points = rows.len() / stride;
    for (gradient, replies) in gradient.chunks_exact_mut(stride).zip(replies.chunks_exact(points)) {
        let (wide, narrow) = gradient.as_chunks_mut::<{ 4 * LANES }>();
        for (piece, gradient) in wide.iter_mut().enumerate() {
            add_piece(rows, stride, piece * 4 * LANES, replies, gradient);
        }
        for (piece, gradient) in narrow.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            add_piece(rows, stride, (4 * wide.len() + piece) * LANES, replies, gradient);
        }
    }
}

/// The sums of `N` features stay in registers for the whole block.
#[inline(always)]
fn add_piece<T: Real, const N: usize>(rows: &[T], stride: usize, first: usize, replies: &[T], gradient: &mut [f64; N]) {
    let mut sums = [T::ZERO; N];
    for (row, &reply) in rows.chunks_exact(stride).zip(replies) {
        let row = &row[first..][..N];
        for lane in 0..N {
            sums[lane] += reply * row[lane];
        }
    }
    for (total, sum) in gradient.iter_mut().zip(sums) {
        *total += sum.wide();
    }
}

/// [`softmax`](crate::model::softmax) for a block whose scores lie in columns, which vectorises across the points.
#[multiversion(targets("x86_64+avx2+fma"))]
pub(super) fn softmax_columns<T: Real>(columns: &mut [T], points: usize) {
    let mut each = columns[..points].to_vec();
    for column in columns.chunks_exact(points) {
        for (largest, &score) in each.iter_mut().zip(column) {
            *largest = largest.larger(score);
        }
    }
    for column in columns.chunks_exact_mut(points) {
        for (score, &largest) in column.iter_mut().zip(&each) {
            *score -= largest;
        }
    }
    T::exp_m1_all(columns);
    each.fill(T::ZERO);
    for column in columns.chunks_exact_mut(points) {
        for (value, total) in column.iter_mut().zip(&mut each) {
            *value += T::ONE;
            *total += *value;
        }
    }
    for total in each.iter_mut() {
        *total = T::ONE / *total;
    }
    for column in columns.chunks_exact_mut(points) {
        for (value, &inverse) in column.iter_mut().zip(&each) {
            *value *= inverse;
        }
    }
}
