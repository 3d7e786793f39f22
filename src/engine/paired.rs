//! The inner loops for the narrowest rows: each region's exact sums lie beside its message, in one cache line.
//!
//! A batch then scatters to the lines that it has just gathered from, so a membership misses the cache once, not twice.
//! Both loops fetch the lines of the next batch, half each, which keeps the memory busy all the time.

use super::decoded::Decoded;
use super::kernel::add;
use crate::runtime::memory::prefetch;
use bytemuck::{Pod, Zeroable};
use multiversion::multiversion;

/// The width of the rows, whose values are f32.
pub(super) const WIDTH: usize = 4;
/// How many rows of terms a [`Pair`] takes the room of.
pub(super) const ROWS: usize = size_of::<Pair>() / size_of::<[f32; WIDTH]>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Pair {
    sums: [f64; WIDTH],
    message: [f32; WIDTH],
    padding: [f32; WIDTH],
}

/// Gives each region its message, and sums of zero.
pub(super) fn pair_up(messages: &[f32], pairs: &mut [Pair]) {
    for (pair, &message) in pairs.iter_mut().zip(messages.as_chunks().0) {
        *pair = Pair { message, ..Pair::zeroed() };
    }
}

/// Moves the sums together, into the first half of `pairs`.
pub(super) fn keep_sums(pairs: &mut [Pair]) {
    let halves: &mut [[f64; WIDTH]] = bytemuck::cast_slice_mut(pairs);
    for region in 0..halves.len() / 2 {
        halves[region] = halves[2 * region];
    }
}

/// Sets each row of `sums` to the weighted sum of the messages of that point's regions.
pub(super) fn gather(rows: &Decoded, next: &Decoded, pairs: &[Pair], sums: &mut [f32]) {
    match () {
        () if rows.is_empty() => sums.fill(0.0),
        () if rows.is_weighted() => gather_loop::<true>(rows, next, pairs, sums),
        () => gather_loop::<false>(rows, next, pairs, sums),
    }
}

/// Adds each point's row of `replies`, weighted, to the sums of its regions.
pub(super) fn scatter(rows: &Decoded, next: &Decoded, replies: &[f32], pairs: &mut [Pair]) {
    match () {
        () if rows.is_empty() => {}
        () if rows.is_weighted() => scatter_loop::<true>(rows, next, replies, pairs),
        () => scatter_loop::<false>(rows, next, replies, pairs),
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn gather_loop<const WEIGHTED: bool>(rows: &Decoded<'_>, next: &Decoded<'_>, pairs: &[Pair], sums: &mut [f32]) {
    let mut later = next.regions();
    for (out, memberships) in sums.as_chunks_mut().0.iter_mut().zip(rows.points(pairs.len())) {
        let mut sum = [0.0; WIDTH];
        walk::<WEIGHTED>(
            memberships.parts(),
            &mut later,
            pairs.as_ptr(),
            #[inline(always)]
            |region, weight| {
                // SAFETY: `points` has checked every region against the length.
                add(&mut sum, &unsafe { pairs.get_unchecked(region) }.message, weight);
            },
        );
        *out = sum;
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn scatter_loop<const WEIGHTED: bool>(rows: &Decoded<'_>, next: &Decoded<'_>, replies: &[f32], pairs: &mut [Pair]) {
    let mut later = next.regions().get(rows.regions().len() / 2..).unwrap_or_default();
    for (&reply, memberships) in replies.as_chunks().0.iter().zip(rows.points(pairs.len())) {
        walk::<WEIGHTED>(
            memberships.parts(),
            &mut later,
            pairs.as_ptr(),
            #[inline(always)]
            |region, weight| {
                // SAFETY: `points` has checked every region against the length.
                add(&mut unsafe { pairs.get_unchecked_mut(region) }.sums, &reply, weight);
            },
        );
    }
}

/// Visits a point's memberships in order, and fetches the pair of one of the `later` regions for every two.
#[inline(always)]
fn walk<const WEIGHTED: bool>(
    (regions, weights): (&[u32], &[f32]),
    later: &mut &[u32],
    pairs: *const Pair,
    mut visit: impl FnMut(usize, Option<f32>),
) {
    let weight = |entry: usize| if WEIGHTED { Some(weights[entry]) } else { None };
    let (fours, rest) = regions.as_chunks::<4>();
    for (index, &[a, b, c, d]) in fours.iter().enumerate() {
        if let Some((&[first, second], others)) = later.split_first_chunk() {
            prefetch(pairs, first as usize);
            prefetch(pairs, second as usize);
            *later = others;
        }
        visit(a as usize, weight(4 * index));
        visit(b as usize, weight(4 * index + 1));
        visit(c as usize, weight(4 * index + 2));
        visit(d as usize, weight(4 * index + 3));
    }
    for (entry, &region) in (4 * fours.len()..).zip(rest) {
        if entry % 2 == 0
            && let Some(&first) = later.split_off_first()
        {
            prefetch(pairs, first as usize);
        }
        visit(region as usize, weight(entry));
    }
}
