//! A small batch of points gathers, replies and scatters, and no point keeps any state.

use super::batch::Step;
use super::divided::Scatter;
use super::plan::{Plan, Schedule, Weighting};
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::engine::decoded::Decoded;
use crate::engine::graph::Shard;
use crate::engine::kernel;
use crate::engine::transfer::Place;
use crate::model::Real;
use crate::runtime::memory::Array;
use crate::store::adjacency::{Adjacency, Rows};
use std::ops::Range;

/// A batch's rows stay in the first-level cache.
const BATCH_VALUES: usize = 2048;
const LEAST_BATCH_POINTS: usize = 8;
/// Its decoded memberships stay in the second-level cache, unless one point has more.
const BATCH_MEMBERSHIPS: usize = 16 << 10;

/// Leaves this thread's sums in its part of the plan's buffers, if it `scatters`.
pub(super) fn pass<T: Real>(plan: &Plan<T>, gathers: bool, scatters: bool, step: Step<T>) -> Result<()> {
    let graph = plan.graph;
    let width = plan.width;
    let stride = plan.summation.rows() * width;
    let messages = plan.buffers.messages.read();
    let messages = messages.read(0..graph.slots());
    let mut sums = plan.partial().write();
    let (own_slots, mut divided) = match &plan.schedule {
        Schedule::Divided(division) => (division.rows, scatters.then(|| Scatter::new(plan, division))),
        _ => (graph.slots(), None),
    };
    let sums = sums.write(0..own_slots * plan.summation.rows());
    let values_of = |family: FamilyId, stride: usize| {
        let slots = graph.slots_of(family);
        slots.start * stride..slots.end * stride
    };
    if scatters {
        sums.fill(T::ZERO);
    }
    let most_points = (BATCH_VALUES / width).max(LEAST_BATCH_POINTS);
    let mut values = vec![T::ZERO; most_points * plan.point_values()];
    let mut decoded = Vec::from_iter(plan.families.iter().map(|_| Decoded::default()));
    for shard in &graph.shards {
        graph.worker.team.check()?;
        let message_rows = rows(plan, shard, |family| &shard.adjacency[family])?;
        let reply_rows = rows(plan, shard, |family| shard.replies_along(family))?;
        let mut points = 0..0;
        while points.end < shard.len() {
            points = batch_among(points.end..shard.len().min(points.end + most_points), &message_rows);
            let mut batch = plan.batch(shard, points.clone(), &mut values);
            for (((family, out), &rows), decoded) in batch.families().zip(&message_rows).zip(&mut decoded) {
                if gathers {
                    decoded.load(rows, points.clone());
                    kernel::gather(decoded, &messages[values_of(family, width)], width, out);
                } else {
                    out.fill(T::ZERO);
                }
            }
            step(&mut batch)?;
            if !scatters || batch.silent {
                continue;
            }
            for (((family, replies), &rows), decoded) in batch.families().zip(&reply_rows).zip(&mut decoded) {
                if let Some(divided) = &mut divided {
                    divided.send(family, rows.from(points.start), replies, sums)?;
                    continue;
                }
                if !gathers || shard.reply_adjacency[family].is_some() {
                    decoded.load(rows, points.clone());
                }
                plan.summation.scatter(decoded, replies, width, &mut sums[values_of(family, stride)]);
            }
        }
    }
    divided.map_or(Ok(()), |divided| divided.finish(sums))
}

/// Sets `sums` to each own region's total of what all threads' passes left. Collective.
pub(super) fn reduce<T: Real>(plan: &Plan<T>, sums: &mut Array<T>) -> Result<()> {
    let graph = plan.graph;
    let place_of = |slot: usize| match &plan.schedule {
        Schedule::Divided(division) => {
            let family = graph.family_of_slot(slot);
            let first_slot = graph.slots_of(family).start;
            division.place(family, first_slot, slot - first_slot)
        }
        _ => Place { keeper: None, row: slot },
    };
    plan.reduce(0..graph.slots(), &place_of, sums)
}

/// The first of these points, as many as keep to [`BATCH_MEMBERSHIPS`].
fn batch_among(mut points: Range<usize>, families: &[Rows]) -> Range<usize> {
    let memberships = |points: &Range<usize>| -> usize {
        families.iter().map(|rows| rows.entries(points.end - 1).end - rows.entries(points.start).start).sum()
    };
    while points.len() > 1 && memberships(&points) > BATCH_MEMBERSHIPS {
        points.end -= points.len() / 2;
    }
    points
}

/// Of each family that takes part.
fn rows<'s, T>(plan: &Plan<T>, shard: &Shard, adjacency: impl Fn(FamilyId) -> &'s Adjacency) -> Result<Vec<Rows<'s>>> {
    let of_family = |&family: &FamilyId| {
        let rows = adjacency(family).rows(0..shard.len())?;
        Ok(if plan.weightings[family] == Weighting::Stored { rows } else { Rows { weights: &[], ..rows } })
    };
    plan.families.iter().map(of_family).collect()
}
