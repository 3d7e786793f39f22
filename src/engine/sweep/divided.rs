//! Adds replies to sums that are divided among a process's threads, which then need only one copy of them.
//!
//! A thread turns its points' replies into lists of additions, one for each thread that keeps some of the sums. When the
//! lists are full, all threads meet and each carries out the lists that are meant for it, in the order of the threads. So
//! no two threads write to one row, and a run repeats bit for bit.

use super::division::{Destination, Division, Round};
use super::plan::Plan;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::engine::decoded::Decoded;
use crate::engine::kernel::Addition;
use crate::model::Real;
use crate::store::STRIPE;
use std::sync::{PoisonError, RwLock};

/// The threads meet when one has listed this many additions, or this many values of replies.
const ROUND_ADDITIONS: usize = 48 << 10;
const ROUND_VALUES: usize = 128 << 10;

/// One thread's side of a pass.
pub(super) struct Scatter<'p, T> {
    plan: &'p Plan<'p, T>,
    division: &'p Division,
    round: Round<T>,
    /// How many additions and replies the round has.
    listed: usize,
    replies: u32,
}

impl<'p, T: Real> Scatter<'p, T> {
    pub fn new(plan: &'p Plan<'p, T>, division: &'p Division) -> Self {
        let additions = vec![Vec::new(); plan.graph.worker.team.threads()];
        Self { plan, division, round: Round { additions, ..Round::default() }, listed: 0, replies: 0 }
    }

    /// Sends each point's row of `replies` to its regions in `family`. Any thread's replies may be added to `sums`
    /// meanwhile.
    pub fn send(&mut self, family: FamilyId, rows: &Decoded, replies: &[T], sums: &mut [T]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let slots = self.plan.graph.slots_of(family);
        let stripes = &self.division.stripes[slots.start / STRIPE..];
        for (reply, memberships) in replies.chunks_exact(self.plan.width).zip(rows.points(slots.len())) {
            let (mut regions, mut weights) = memberships.parts();
            while !regions.is_empty() {
                if self.listed == ROUND_ADDITIONS || self.round.replies.len() >= ROUND_VALUES {
                    self.meet(sums)?;
                }
                let count = regions.len().min(ROUND_ADDITIONS - self.listed);
                self.list(stripes, &regions[..count], weights, reply);
                regions = &regions[count..];
                weights = weights.get(count..).unwrap_or_default();
            }
        }
        Ok(())
    }

    /// Goes on adding to `sums` until every thread of the process has sent all of its replies.
    pub fn finish(mut self, sums: &mut [T]) -> Result<()> {
        self.round.is_last = true;
        while !self.meet(sums)? {}
        Ok(())
    }

    /// `stripes` start with the family's first.
    #[inline]
    fn list(&mut self, stripes: &[Destination], regions: &[u32], weights: &[f32], reply: &[T]) {
        let from = self.replies;
        self.round.replies.extend_from_slice(reply);
        self.replies += 1;
        self.listed += regions.len();
        let lists = &mut self.round.additions[..];
        for (entry, &region) in regions.iter().enumerate() {
            let Destination { thread, first_row } = stripes[region as usize / STRIPE];
            let to = first_row + region % STRIPE as u32;
            lists[thread as usize].push(Addition { to, from, weight: weights.get(entry).copied().unwrap_or(1.0) });
        }
    }

    /// Adds what all threads have listed for this one, and returns whether that was the last of it.
    fn meet(&mut self, sums: &mut [T]) -> Result<bool> {
        let team = self.plan.graph.worker.team;
        let rounds = &self.plan.buffers.rounds;
        swap(&mut self.round, &rounds[team.thread()]);
        team.process_barrier()?;
        let mut is_over = true;
        for round in rounds {
            let round = round.read().unwrap_or_else(PoisonError::into_inner);
            self.plan.summation.add_rows(&round.additions[team.thread()], &round.replies, self.plan.width, sums);
            is_over &= round.is_last;
        }
        team.process_barrier()?;
        swap(&mut self.round, &rounds[team.thread()]);
        self.round.replies.clear();
        for additions in &mut self.round.additions {
            // A list that was long once must not keep its room, or all together would outgrow `ROUND_BYTES`.
            additions.shrink_to(2 * additions.len());
            additions.clear();
        }
        self.listed = 0;
        self.replies = 0;
        Ok(is_over)
    }
}

fn swap<T>(own: &mut Round<T>, shared: &RwLock<Round<T>>) {
    std::mem::swap(own, &mut shared.write().unwrap_or_else(PoisonError::into_inner));
}
