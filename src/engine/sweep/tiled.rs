//! A group of points gathers from one run of regions after another. Its replies go to a temporary file, and are then
//! scattered to one [window](super::windows) after another.

use super::batch::BatchVisitor;
use super::plan::{Plan, Weighting};
use super::replies::{RepliedPiece, Replies};
use super::windows::Window;
use crate::base::error::Result;
use crate::base::ids::PerFamily;
use crate::engine::graph::Shard;
use crate::engine::kernel::Addition;
use crate::engine::transfer::Summation;
use crate::model::Real;
use crate::runtime::memory::Array;
use crate::store::adjacency::Adjacency;
use std::ops::Range;
use std::sync::PoisonError;

/// Additions are carried out when this many are listed.
const TILE_ADDITIONS: usize = 4096;

/// Some consecutive points of a shard.
struct PointRange<'a> {
    shard: &'a Shard,
    points: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    ToPoints,
    ToRegions,
}

/// Runs `step` on every point. If the pass `scatters`, this leaves the replies in the plan's buffers.
pub(super) fn gather<T: Real>(plan: &Plan<T>, gathers: bool, scatters: bool, step: BatchVisitor<T>) -> Result<()> {
    let graph = plan.graph;
    let messages = plan.buffers.messages.read();
    let mut buffer = plan.partial().write();
    let all = 0..buffer.rows();
    let buffer = buffer.write(all);
    let mut replies = plan.buffers.replies[graph.worker.team.thread()].write().unwrap_or_else(PoisonError::into_inner);
    if scatters {
        let rows = match replies.take() {
            Some(earlier) => earlier.rows,
            None => graph.point_array(plan.point_values())?.for_walks(graph.worker.memory),
        };
        *replies = Some(Replies { rows, pieces: Vec::new() });
    }
    let room_for = |piece: &PointRange| piece.points.len() * plan.point_values();
    let mapped_slots = (graph.worker.memory.mapped_share() / 3 * 2 / (plan.width * size_of::<T>())).max(1);
    let mut pieces = pieces(plan, buffer.len()).into_iter().peekable();
    let mut tiles = Tiles::new(plan, Direction::ToPoints);
    while pieces.peek().is_some() {
        let mut group = Vec::new();
        let mut rest = &mut *buffer;
        while let Some(piece) = pieces.next_if(|piece| room_for(piece) <= rest.len()) {
            let sums;
            (sums, rest) = rest.split_at_mut(room_for(&piece));
            sums.fill(T::ZERO);
            group.push((piece, sums));
        }
        if gathers {
            for first in (0..graph.slots()).step_by(mapped_slots) {
                graph.worker.team.check()?;
                let slots = first..graph.slots().min(first + mapped_slots);
                let messages = messages.read(slots.clone());
                for (piece, sums) in &mut group {
                    tiles.add(&piece.shard.adjacency, &piece.points, &slots, messages, sums)?;
                }
            }
        }
        for (PointRange { shard, points }, sums) in group {
            let mut batch = plan.batch(shard, points.clone(), sums);
            step(&mut batch)?;
            if scatters
                && !batch.silent
                && let Some(replies) = replies.as_mut()
            {
                replies.rows.write(batch.rows()).copy_from_slice(batch.values);
                let adjacency = graph.families.family_ids().map(|family| shard.replies_along(family).clone()).collect();
                replies.pieces.push(RepliedPiece { points, rows: batch.rows(), adjacency });
            }
        }
    }
    Ok(())
}

/// Sets `sums` to each own region's sum of the replies that [`gather`] left. Collective.
pub(super) fn scatter<T: Real>(plan: &Plan<T>, windows: &[Window], sums: &mut Array<T>) -> Result<()> {
    let team = plan.graph.worker.team;
    team.process_barrier()?;
    let mut tiles = Tiles::new(plan, Direction::ToRegions);
    for window in windows {
        let slots = window.slots_of(team.thread());
        let mut guard = plan.partial().write();
        let partial = guard.write(0..slots.len() * plan.summation.rows());
        partial.fill(T::ZERO);
        let senders = if window.is_divided() { 0..team.threads() } else { team.thread()..team.thread() + 1 };
        if !slots.is_empty() {
            for sender in &plan.buffers.replies[senders] {
                let replies = sender.read().unwrap_or_else(PoisonError::into_inner);
                let Some(Replies { rows, pieces }) = &*replies else { continue };
                for piece in pieces {
                    team.check()?;
                    tiles.add(&piece.adjacency, &piece.points, &slots, rows.read(piece.rows.clone()), partial)?;
                }
            }
        }
        drop(guard);
        plan.reduce(window.slots.clone(), &|slot| window.place(slot), sums)?;
    }
    Ok(())
}

/// The shards, cut where one's rows would be more than `most_values`, or too many to keep mapped.
fn pieces<'a, T: Real>(plan: &Plan<'a, T>, most_values: usize) -> Vec<PointRange<'a>> {
    let values = most_values.min(plan.graph.worker.memory.mapped_share() / 4 / size_of::<T>());
    let step = (values / plan.point_values().max(1)).max(1);
    let cut = |shard: &'a Shard| {
        (0..shard.len())
            .step_by(step)
            .map(move |first| PointRange { shard, points: first..shard.len().min(first + step) })
    };
    plan.graph.shards.iter().flat_map(cut).collect()
}

/// Works on one tile after another. A tile is the memberships between some points of a shard and some slots.
struct Tiles<'p, T> {
    plan: &'p Plan<'p, T>,
    direction: Direction,
    additions: Vec<Addition>,
}

impl<'p, T: Real> Tiles<'p, T> {
    fn new(plan: &'p Plan<'p, T>, direction: Direction) -> Self {
        Self { plan, direction, additions: Vec::new() }
    }

    /// Adds the `rows` of one side to the `sums` of the other. `adjacency` has an entry for each family.
    fn add(
        &mut self,
        adjacency: &[Adjacency],
        points: &Range<usize>,
        slots: &Range<usize>,
        rows: &[T],
        sums: &mut [T],
    ) -> Result<()> {
        let Self { plan, additions, direction } = self;
        let to_regions = *direction == Direction::ToRegions;
        let summation = if to_regions { plan.summation } else { Summation::Plain };
        for (position, &family) in plan.families.iter().enumerate() {
            let own = plan.graph.slots_of(family);
            let first = slots.start.max(own.start);
            let end = slots.end.min(own.end);
            if first >= end {
                continue;
            }
            let is_weighted = plan.weightings[family] == Weighting::Stored;
            let regions = (first - own.start) as u32..(end - own.start) as u32;
            adjacency[family].members(
                regions,
                #[inline(always)]
                |region, members, weights| {
                    let region = (own.start + region as usize - slots.start) as u32;
                    for (index, &point) in members.iter().enumerate() {
                        if points.contains(&(point as usize)) {
                            let point = (position * points.len() + point as usize - points.start) as u32;
                            let weight = if is_weighted { weights.get(index).copied().unwrap_or(1.0) } else { 1.0 };
                            let (to, from) = if to_regions { (region, point) } else { (point, region) };
                            additions.push(Addition { to, from, weight });
                        }
                    }
                    if additions.len() >= TILE_ADDITIONS {
                        summation.add_rows(additions, rows, plan.width, sums);
                        additions.clear();
                    }
                },
            )?;
        }
        summation.add_rows(additions, rows, plan.width, sums);
        additions.clear();
        Ok(())
    }
}
