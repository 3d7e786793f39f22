//! A batch's memberships as plain numbers. They are decoded once, eight at a time, for both inner loops.

use crate::runtime::memory::{prefetch, prefetch_following};
use crate::store::adjacency::Rows;
use std::ops::Range;

/// How far the loops may look past a membership, to fetch a later one's row.
pub(super) const MOST_AHEAD: usize = 256;

/// One family's memberships of some consecutive points.
#[derive(Default)]
pub(super) struct Decoded<'a> {
    /// One more than there are points, or none if there are no memberships.
    starts: &'a [u32],
    /// Empty if all are 1.
    weights: &'a [f32],
    /// [`MOST_AHEAD`] or more follow the last membership's. They are only good to prefetch with.
    regions: Vec<u32>,
    /// No membership has a larger region.
    largest: u32,
}

impl<'a> Decoded<'a> {
    /// Replaces the contents with these `points` of a whole shard's `rows`, and `ahead` more memberships.
    pub fn load(&mut self, rows: Rows<'a>, points: Range<usize>, ahead: usize) {
        self.starts = rows.starts.get(points.start..=points.end).unwrap_or_default();
        let (Some(&first), Some(&end), Some(&all)) = (self.starts.first(), self.starts.last(), rows.starts.last())
        else {
            return;
        };
        prefetch_following(self.starts);
        let entries = first as usize - rows.first_entry..end as usize - rows.first_entry;
        self.weights = rows.weights.get(entries.clone()).unwrap_or_default();
        self.regions.resize(self.regions.len().max(entries.len() + MOST_AHEAD), 0);
        let count = entries.len() + ahead.min((all - end) as usize);
        self.largest = decode(rows, entries.start, &mut self.regions[..count]);
    }

    /// Those of all its memberships.
    pub fn regions(&self) -> &[u32] {
        &self.regions[..self.starts.last().map_or(0, |end| end - self.starts[0]) as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.starts.first() == self.starts.last()
    }

    pub fn is_weighted(&self) -> bool {
        !self.weights.is_empty()
    }

    /// Each point's memberships. Every region in them is under `regions`, or this panics.
    #[inline(always)]
    pub fn points(&self, regions: usize) -> impl Iterator<Item = Memberships<'_>> {
        assert!((self.largest as usize) < regions);
        let first = self.starts[0];
        self.starts.array_windows().map(move |&[start, end]| {
            let entries = (start - first) as usize..(end - first) as usize;
            let weights = if self.is_weighted() { &self.weights[entries.clone()] } else { &[] };
            Memberships { regions: &self.regions[entries.start..entries.end + MOST_AHEAD], weights }
        })
    }
}

/// One point's.
pub(super) struct Memberships<'a> {
    /// [`MOST_AHEAD`] more follow the point's own.
    regions: &'a [u32],
    weights: &'a [f32],
}

impl<'a> Memberships<'a> {
    /// The regions, and their weights unless all are 1.
    #[inline(always)]
    pub fn parts(self) -> (&'a [u32], &'a [f32]) {
        (&self.regions[..self.regions.len() - MOST_AHEAD], self.weights)
    }

    /// Visits each in order, with its region, the region `ahead` memberships later, and its weight if `WEIGHTED`.
    ///
    /// This is a `while` loop for the same reason as those in [`kernel`](super::kernel).
    #[inline(always)]
    pub fn each<const WEIGHTED: bool>(self, ahead: usize, mut visit: impl FnMut(usize, usize, Option<f32>)) {
        let count = self.regions.len() - MOST_AHEAD;
        let regions = &self.regions[..count];
        let later = &self.regions[ahead..][..count];
        let weights = &self.weights[..if WEIGHTED { count } else { 0 }];
        let mut entry = 0;
        while entry < count {
            visit(regions[entry] as usize, later[entry] as usize, if WEIGHTED { Some(weights[entry]) } else { None });
            entry += 1;
        }
    }
}

/// Fills `regions` from the entry `first` on, and returns the largest.
fn decode(rows: Rows, first: usize, regions: &mut [u32]) -> u32 {
    let (done, mut largest) = match () {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has these instructions.
        () if is_x86_feature_detected!("avx2") => unsafe { decode_eights(rows, first, regions) },
        () => (0, 0),
    };
    for (entry, region) in (first + done..).zip(&mut regions[done..]) {
        *region = rows.region(entry);
        largest = largest.max(*region);
    }
    largest
}

/// Does all but the last few, and returns how many. The compiler does not find this shuffle by itself.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn decode_eights(rows: Rows, first: usize, regions: &mut [u32]) -> (usize, u32) {
    use bytemuck::{cast, pod_read_unaligned};
    use std::arch::x86_64::*;
    const ZERO_BYTE: u8 = 0x80;
    let size = rows.id_bytes;
    let ahead = regions.len() * rows.id_bytes;
    let source = |byte: usize| if byte % 4 < size { (byte % 16 / 4 * size + byte % 4) as u8 } else { ZERO_BYTE };
    let sources = cast::<[u8; 32], __m256i>(std::array::from_fn(source));
    let mut ids = &rows.ids[first * size..];
    let mut done = 0;
    let mut largest = _mm256_setzero_si256();
    for eight in regions.as_chunks_mut::<8>().0 {
        let Some(bytes) = ids.first_chunk::<32>() else { break };
        prefetch(bytes.as_ptr(), ahead);
        let halves = _mm256_set_m128i(pod_read_unaligned(&bytes[4 * size..][..16]), pod_read_unaligned(&bytes[..16]));
        let widened = _mm256_shuffle_epi8(halves, sources);
        *eight = cast(widened);
        largest = _mm256_max_epu32(largest, widened);
        ids = &ids[8 * size..];
        done += 8;
    }
    (done, cast::<_, [u32; 8]>(largest).into_iter().fold(0, u32::max))
}
