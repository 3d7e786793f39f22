//! The inner loops of a sweep, compiled for a few row widths and for the instructions that the processor has.

use super::decoded::{Decoded, MOST_AHEAD};
use crate::model::Real;
use crate::runtime::memory::{CACHE_LINE, prefetch};
use multiversion::multiversion;

/// How many memberships ahead a row of more than [`NARROW`] values is fetched. Narrow rows take less time each, and most
/// are in the cache already, so it takes [`MOST_AHEAD`] of them to keep the memory busy.
const WIDE_AHEAD: usize = 64;
/// The same for a list of additions of narrow rows, each of which fetches two.
const ADDITIONS_AHEAD: usize = MOST_AHEAD / 2;
/// The compiler unrolls the addition of a row only up to this width.
const NARROW: usize = 16;
/// Wider rows are handled in pieces of this many values.
pub(super) const PIECE: usize = 8;
/// The widest row that has loops of its own.
pub(super) const WIDEST_FIXED: usize = 96;
/// Rows of an uncommon width are handled this many columns at a time, for all points of a batch. A region's part then
/// stays in the cache from one member to the next, as a row of a thousand classes would not.
const BLOCK: usize = 32;
/// How many points ahead a block of a point's own row is fetched.
const POINTS_AHEAD: usize = 8;

/// Calls `$fixed` with the row's width and the presence of weights as constants, if the width is a common one. A row then
/// stays in registers. Otherwise it calls `$wide`.
macro_rules! with_fixed_width {
    ($fixed:ident, $wide:ident, $sum:ty, ($rows:ident, $from:ident, $width:ident, $to:ident)) => {
        with_fixed_width!($fixed, $wide, $sum, ($rows, $from, $width, $to), [4, 8, 16, 24, 32, 40, 48, 64, 96])
    };
    ($fixed:ident, $wide:ident, $sum:ty, ($rows:ident, $from:ident, $width:ident, $to:ident), [$($common:literal),*]) => {
        match $width {
            $(
                $common if $rows.is_weighted() => $fixed::<T, $sum, $common, true>($rows, $from, $to),
                $common => $fixed::<T, $sum, $common, false>($rows, $from, $to),
            )*
            _ if $rows.is_weighted() => $wide::<T, $sum, true>($rows, $from, $width, $to),
            _ => $wide::<T, $sum, false>($rows, $from, $width, $to),
        }
    };
}

/// Sets each row of `sums` to the weighted sum of the `messages` of that point's regions.
pub(super) fn gather<T: Real>(rows: &Decoded, messages: &[T], width: usize, sums: &mut [T]) {
    if rows.is_empty() {
        return sums.fill(T::ZERO);
    }
    with_fixed_width!(gather_fixed, gather_wide, T, (rows, messages, width, sums))
}

/// Adds each point's row of `replies`, weighted, to the `sums` of its regions, which may have more digits.
pub(super) fn scatter<T: Real, S: Real>(rows: &Decoded, replies: &[T], width: usize, sums: &mut [S]) {
    if rows.is_empty() {
        return;
    }
    with_fixed_width!(scatter_fixed, scatter_wide, S, (rows, replies, width, sums))
}

/// The loops here are `while` loops because an incremental build does not inline iterators, and is then far slower.
#[inline(always)]
pub(super) fn add<T: Real, S: Real, const WIDTH: usize>(sum: &mut [S; WIDTH], row: &[T; WIDTH], weight: Option<T>) {
    let mut total = *sum;
    let row = *row;
    let mut column = 0;
    while column < WIDTH {
        let term = match weight {
            Some(weight) => weight * row[column],
            None => row[column],
        };
        total[column] += S::of(term.wide());
        column += 1;
    }
    *sum = total;
}

#[inline(always)]
fn add_fixed<T: Real, S: Real, const WIDTH: usize>(sum: &mut [S; WIDTH], row: &[T; WIDTH], weight: Option<T>) {
    if WIDTH <= NARROW {
        return add(sum, row, weight);
    }
    add_pieces(sum, row, weight);
}

#[inline(always)]
fn add_pieces<T: Real, S: Real>(sum: &mut [S], row: &[T], weight: Option<T>) {
    let sum = sum.as_chunks_mut::<PIECE>().0;
    let row = &row.as_chunks::<PIECE>().0[..sum.len()];
    let mut piece = 0;
    while piece < sum.len() {
        add(&mut sum[piece], &row[piece], weight);
        piece += 1;
    }
}

#[inline(always)]
fn prefetch_values<T, const COUNT: usize>(values: *const T, first: usize) {
    let bytes = values.wrapping_add(first).cast::<u8>();
    for line in 0..size_of::<[T; COUNT]>().div_ceil(CACHE_LINE) {
        prefetch(bytes, line * CACHE_LINE);
    }
}

#[inline(always)]
fn prefetch_row<T, const WIDTH: usize>(rows: &[[T; WIDTH]], row: usize) {
    prefetch_values::<T, WIDTH>(rows.as_ptr().cast(), row * WIDTH);
}

/// How many memberships ahead a row is fetched.
const fn ahead(width: usize) -> usize {
    if width <= NARROW { MOST_AHEAD } else { WIDE_AHEAD }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn gather_fixed<T: Real, S: Real, const WIDTH: usize, const WEIGHTED: bool>(
    rows: &Decoded<'_>,
    messages: &[T],
    sums: &mut [S],
) {
    let messages = messages.as_chunks::<WIDTH>().0;
    for (out, memberships) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().zip(rows.points(messages.len())) {
        let mut sum = [S::ZERO; WIDTH];
        memberships.each::<WEIGHTED>(
            ahead(WIDTH),
            #[inline(always)]
            |region, later, weight| {
                prefetch_row(messages, later);
                // SAFETY: `points` has checked every region against the length.
                add_fixed(&mut sum, unsafe { messages.get_unchecked(region) }, weight.map(T::from));
            },
        );
        *out = sum;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn scatter_fixed<T: Real, S: Real, const WIDTH: usize, const WEIGHTED: bool>(
    rows: &Decoded<'_>,
    replies: &[T],
    sums: &mut [S],
) {
    let sums = sums.as_chunks_mut::<WIDTH>().0;
    for (&reply, memberships) in replies.as_chunks::<WIDTH>().0.iter().zip(rows.points(sums.len())) {
        memberships.each::<WEIGHTED>(
            ahead(WIDTH),
            #[inline(always)]
            |region, later, weight| {
                prefetch_row(sums, later);
                // SAFETY: `points` has checked every region against the length.
                add_fixed(unsafe { sums.get_unchecked_mut(region) }, &reply, weight.map(T::from));
            },
        );
    }
}

#[inline(always)]
fn prefetch_wide<T>(values: &[T], region: usize, width: usize) {
    prefetch(values.as_ptr(), region * width);
    prefetch(values.as_ptr(), (region + 1) * width - 1);
}

/// The first column of each block of a wide row, and whether it has [`BLOCK`] values or only a [`PIECE`].
fn blocks(width: usize) -> impl Iterator<Item = (usize, bool)> {
    let end = width - width % BLOCK;
    (0..end).step_by(BLOCK).map(|first| (first, true)).chain((end..width).step_by(PIECE).map(|first| (first, false)))
}

fn gather_wide<T: Real, S: Real, const WEIGHTED: bool>(rows: &Decoded, messages: &[T], width: usize, sums: &mut [S]) {
    for (first, is_whole) in blocks(width) {
        let gather =
            if is_whole { gather_block::<T, S, BLOCK, WEIGHTED> } else { gather_block::<T, S, PIECE, WEIGHTED> };
        gather(rows, messages, width, first, sums);
    }
}

fn scatter_wide<T: Real, S: Real, const WEIGHTED: bool>(rows: &Decoded, replies: &[T], width: usize, sums: &mut [S]) {
    for (first, is_whole) in blocks(width) {
        let scatter =
            if is_whole { scatter_block::<T, S, BLOCK, WEIGHTED> } else { scatter_block::<T, S, PIECE, WEIGHTED> };
        scatter(rows, replies, width, first, sums);
    }
}

/// [`gather`] on `COLUMNS` columns, from the `first` on.
#[multiversion(targets("x86_64+avx2+fma"))]
fn gather_block<T: Real, S: Real, const COLUMNS: usize, const WEIGHTED: bool>(
    rows: &Decoded<'_>,
    messages: &[T],
    width: usize,
    first: usize,
    sums: &mut [S],
) {
    for (out, memberships) in sums.chunks_exact_mut(width).zip(rows.points(messages.len() / width)) {
        prefetch_values::<S, COLUMNS>(out.as_ptr(), POINTS_AHEAD * width + first);
        let mut sum = [S::ZERO; COLUMNS];
        memberships.each::<WEIGHTED>(
            WIDE_AHEAD,
            #[inline(always)]
            |region, later, weight| {
                prefetch_values::<T, COLUMNS>(messages.as_ptr(), later * width + first);
                add_pieces(&mut sum, &messages[region * width + first..][..COLUMNS], weight.map(T::from));
            },
        );
        out[first..][..COLUMNS].copy_from_slice(&sum);
    }
}

/// [`scatter`] on `COLUMNS` columns, from the `first` on.
#[multiversion(targets("x86_64+avx2+fma"))]
fn scatter_block<T: Real, S: Real, const COLUMNS: usize, const WEIGHTED: bool>(
    rows: &Decoded<'_>,
    replies: &[T],
    width: usize,
    first: usize,
    sums: &mut [S],
) {
    for (row, memberships) in replies.chunks_exact(width).zip(rows.points(sums.len() / width)) {
        prefetch_values::<T, COLUMNS>(row.as_ptr(), POINTS_AHEAD * width + first);
        let mut reply = [T::ZERO; COLUMNS];
        reply.copy_from_slice(&row[first..][..COLUMNS]);
        memberships.each::<WEIGHTED>(
            WIDE_AHEAD,
            #[inline(always)]
            |region, later, weight| {
                prefetch_values::<S, COLUMNS>(sums.as_ptr(), later * width + first);
                add_pieces(&mut sums[region * width + first..][..COLUMNS], &reply, weight.map(T::from));
            },
        );
    }
}

/// Adds a row of `from` to a row of `to`, times a weight.
#[derive(Clone, Copy)]
pub(super) struct Addition {
    pub to: u32,
    pub from: u32,
    pub weight: f32,
}

/// Carries out one tile's additions, in either direction.
pub(super) fn add_rows<T: Real, S: Real>(additions: &[Addition], from: &[T], width: usize, to: &mut [S]) {
    match width {
        4 => add_fixed_rows::<T, S, 4>(additions, from, to),
        8 => add_fixed_rows::<T, S, 8>(additions, from, to),
        16 => add_fixed_rows::<T, S, 16>(additions, from, to),
        _ => add_wide_rows(additions, from, width, to),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_fixed_rows<T: Real, S: Real, const WIDTH: usize>(additions: &[Addition], from: &[T], to: &mut [S]) {
    let from = from.as_chunks::<WIDTH>().0;
    let to = to.as_chunks_mut::<WIDTH>().0;
    for (index, addition) in additions.iter().enumerate() {
        if let Some(later) = additions.get(index + ADDITIONS_AHEAD) {
            prefetch_row(from, later.from as usize);
            prefetch_row(to, later.to as usize);
        }
        add(&mut to[addition.to as usize], &from[addition.from as usize], Some(addition.weight.into()));
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_wide_rows<T: Real, S: Real>(additions: &[Addition], from: &[T], width: usize, to: &mut [S]) {
    for (index, addition) in additions.iter().enumerate() {
        if let Some(later) = additions.get(index + WIDE_AHEAD) {
            prefetch_wide(from, later.from as usize, width);
            prefetch_wide(to, later.to as usize, width);
        }
        let sum = &mut to[addition.to as usize * width..][..width];
        add_pieces(sum, &from[addition.from as usize * width..][..width], Some(addition.weight.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::adjacency::Rows;
    use rand::{RngExt, SeedableRng};

    const POINTS: usize = 50;
    const BATCH: usize = 7;

    /// Small whole numbers add up exactly, in any order.
    fn compare_with_a_plain_loop(id_bytes: usize, regions: usize, width: usize, is_weighted: bool) {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut starts = vec![0];
        let mut ids = Vec::new();
        let mut weights = Vec::new();
        for point in 0..POINTS {
            // One whole batch is empty.
            for _ in 0..if point / BATCH == 2 { 0 } else { random.random_range(0..24) } {
                ids.extend(&random.random_range(0..regions as u32).to_le_bytes()[..id_bytes]);
                weights.extend(is_weighted.then(|| random.random_range(1..4) as f32));
            }
            starts.push((ids.len() / id_bytes) as u32);
        }
        ids.extend([0; 4]);
        let rows = Rows { starts: &starts, first_entry: 0, ids: &ids, id_bytes, weights: &weights };
        let messages = Vec::from_iter((0..regions * width).map(|_| random.random_range(-9..9) as f32));
        let mut wanted = vec![0.0; messages.len()];
        let mut scattered = vec![0.0f32; messages.len()];
        let mut widened = vec![0.0f64; messages.len()];
        let mut decoded = Decoded::default();
        for first in (0..POINTS).step_by(BATCH) {
            let points = first..POINTS.min(first + BATCH);
            let mut gathered = vec![1.0; points.len() * width];
            decoded.load(rows, points, MOST_AHEAD);
            gather(&decoded, &messages, width, &mut gathered);
            scatter(&decoded, &gathered, width, &mut scattered);
            scatter(&decoded, &gathered, width, &mut widened);
            for (index, &sum) in gathered.iter().enumerate() {
                let cell = |region: u32| region as usize * width + index % width;
                let memberships = || rows.row(first + index / width);
                assert_eq!(sum, memberships().map(|(region, weight)| weight * messages[cell(region)]).sum::<f32>());
                for (region, weight) in memberships() {
                    wanted[cell(region)] += weight * sum;
                }
            }
        }
        assert_eq!(scattered, wanted);
        assert!(widened.into_iter().eq(wanted.into_iter().map(f64::from)));
    }

    #[test]
    fn every_width_and_size_of_id_adds_up_as_a_plain_loop_does() {
        for is_weighted in [false, true] {
            for width in [4].into_iter().chain((1..=13).map(|pieces| pieces * PIECE)) {
                compare_with_a_plain_loop(2, 40, width, is_weighted);
            }
            compare_with_a_plain_loop(3, 70_000, 4, is_weighted);
            compare_with_a_plain_loop(4, 9, 8, is_weighted);
        }
    }
}
