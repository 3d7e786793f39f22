//! How the regions' sums are divided among a process's threads, and what the threads hand each other.
//!
//! Most memberships are in a few large regions, whose keeper would hold up the others. So every thread has its own sums
//! for those.

use crate::base::ids::FamilyId;
use crate::engine::graph::Graph;
use crate::engine::kernel::Addition;
use crate::engine::transfer::Place;
use crate::store::STRIPE;
use std::ops::Range;

/// Of each family's largest regions, every thread keeps this many values. They stay in its second-level cache.
const PRIVATE_VALUES: usize = 64 << 10;
/// About the most that a [`Round`] takes, with room to grow.
pub(super) const ROUND_BYTES: usize = 2 << 20;

/// Which thread keeps each sum. A thread's rows start with its private ones, and the stripes dealt to it follow.
pub(super) struct Division {
    threads: u32,
    /// For each family, the rows that every thread has.
    private_rows: Vec<Range<usize>>,
    first_dealt_row: usize,
    /// How many rows of sums a thread needs.
    pub rows: usize,
}

impl Division {
    /// Only the `families` that take part get private rows.
    pub fn new(graph: &Graph, families: &[FamilyId], width: usize) -> Self {
        let threads = graph.worker.team.threads();
        let mut private_rows = vec![0..0; graph.families.len()];
        let mut rows = 0;
        for &family in families {
            let count = graph.slots_of(family).len().min(PRIVATE_VALUES.div_ceil(width)).next_multiple_of(STRIPE);
            private_rows[family] = rows..rows + count;
            rows += count;
        }
        let dealt_rows = (graph.slots() / STRIPE).div_ceil(threads) * STRIPE;
        Self { threads: threads as u32, private_rows, first_dealt_row: rows, rows: rows + dealt_rows }
    }

    /// Of a region whose family starts at `first_slot`.
    #[inline]
    pub fn place(&self, family: FamilyId, first_slot: usize, region: usize) -> Place {
        let private = &self.private_rows[family];
        if region < private.len() {
            return Place { keeper: None, row: private.start + region };
        }
        let stripe = ((first_slot + region) / STRIPE) as u32;
        let row = self.first_dealt_row + (stripe / self.threads) as usize * STRIPE + region % STRIPE;
        Place { keeper: Some(stripe % self.threads), row }
    }
}

/// What a thread hands to the others in one round.
#[derive(Default)]
pub(super) struct Round<T> {
    pub replies: Vec<T>,
    /// For each thread.
    pub additions: Vec<Vec<Addition>>,
    /// The sender has no more points.
    pub is_last: bool,
}
