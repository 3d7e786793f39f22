//! One pass over a worker's points, on whichever of two schedules the memory allows.
//!
//! *Fused*, when all regions' rows fit: a small batch of points gathers, replies and scatters, and no point keeps any
//! state. *Tiled* otherwise: a group of points gathers from one window of regions after another, its replies go to a
//! temporary file, and they are then scattered to one window after another.

use super::graph::{Graph, Shard, Stripe};
use super::kernel::{self, Addition, PIECE};
use super::transfer::{Routes, Shared};
use crate::error::Result;
use crate::memory::{Array, Reservation};
use crate::model::Real;
use crate::store::STRIPE;
use crate::store::adjacency::Rows;
use std::ops::Range;
use std::sync::Arc;

/// A batch's rows stay in the first-level cache.
const BATCH_VALUES: usize = 2048;
/// The sums of a family's largest regions, which have the first ids, move to f64 after each shard.
const LARGE_REGION_VALUES: usize = 16 << 10;
const TILE_ADDITIONS: usize = 4096;

/// The least row width that holds `columns` values and has a kernel.
pub(crate) fn padded_width(columns: usize) -> usize {
    if columns <= 4 { 4 } else { columns.next_multiple_of(PIECE) }
}

/// What a family's memberships weigh in a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weighting {
    /// The family takes no part.
    Skipped,
    /// Each counts 1.
    Presence,
    /// As the input gave them.
    Stored,
}

/// Consecutive points of one shard, with a row for each point and each family that takes part.
///
/// The rows arrive as the weighted sums of the regions' messages. What the step leaves in them is the points' replies.
pub(crate) struct Batch<'a, T> {
    pub shard: &'a Shard,
    pub points: Range<usize>,
    /// A step can set this to say that all replies are zero, whatever the rows hold.
    pub silent: bool,
    families: &'a [usize],
    values: &'a mut [T],
}

impl<T> Batch<'_, T> {
    /// The points' rows in an array over this worker's points.
    pub fn rows(&self) -> Range<usize> {
        self.shard.rows_of(&self.points)
    }

    /// Each family that takes part, with its rows.
    pub fn families(&mut self) -> impl Iterator<Item = (usize, &mut [T])> {
        let size = self.values.len() / self.families.len().max(1);
        self.families.iter().copied().zip(self.values.chunks_exact_mut(size.max(1)))
    }
}

pub(crate) type Step<'s, T> = &'s mut dyn FnMut(&mut Batch<T>) -> Result<()>;

/// What a process's threads share.
struct Buffers<T> {
    /// A row for each slot.
    messages: Shared<T>,
    /// For each thread, a row for each slot if fused, or for a window of them.
    partial: Vec<Shared<T>>,
    _reservation: Option<Reservation>,
}

pub(crate) struct Sweeper<'a, T> {
    graph: &'a Graph<'a>,
    width: usize,
    weightings: Vec<Weighting>,
    /// Those that take part.
    families: Vec<usize>,
    buffers: Arc<Buffers<T>>,
    routes: Routes,
    /// How many slots' sums a thread holds at once, if not all.
    window: Option<usize>,
    replies: Option<Array<T>>,
}

impl<'a, T: Real> Sweeper<'a, T> {
    /// `width` comes from [`padded_width`]. Make this before other arrays: it needs the memory most. Collective.
    pub fn new(graph: &'a Graph<'a>, width: usize, weightings: Vec<Weighting>) -> Result<Self> {
        let (team, memory) = (graph.worker.team, graph.worker.memory);
        let families: Vec<usize> =
            (0..weightings.len()).filter(|&family| weightings[family] != Weighting::Skipped).collect();
        let row_bytes = width * size_of::<T>();
        memory.require(4 * STRIPE.max(families.len()) * row_bytes, "this many classes")?;
        team.barrier()?;
        // A sweep leaves most of the workspace idle.
        let room = graph.worker.least(memory.free_in_pool() + memory.workspace() / 2 * team.threads())?;
        let window = (graph.slots() * row_bytes * (team.threads() + 1) > room)
            .then(|| (room / 4 * 3 / team.threads() / row_bytes / STRIPE).max(1) * STRIPE);
        let buffers = team.per_process(|| {
            let rows = window.unwrap_or(graph.slots());
            let bytes = rows * row_bytes * (team.threads() + usize::from(window.is_none()));
            let reservation = memory.reserve(bytes.min(memory.free_in_pool()));
            let resident = || Array::resident(memory, rows, width, None);
            let messages = if window.is_none() { resident()? } else { Array::spilled(memory, graph.slots(), width)? };
            let partial = (0..team.threads()).map(|_| resident().map(Shared::new)).collect::<Result<_>>()?;
            Ok(Buffers { messages: Shared::new(messages), partial, _reservation: reservation })
        })?;
        let routes = Routes::find(graph, &families)?;
        Ok(Self { graph, width, weightings, families, buffers, routes, window, replies: None })
    }

    pub fn is_tiled(&self) -> bool {
        self.window.is_some()
    }

    /// Sets the regions' messages for the passes to come. `fill` must write all of a stripe's rows. Collective.
    pub fn publish(&mut self, mut fill: impl FnMut(&Stripe, &mut [T])) -> Result<()> {
        self.routes.publish(self.graph, &self.buffers.messages, &mut fill)
    }

    /// Runs `step` on every point, with sums of the messages. The replies are dropped.
    pub fn gather(&mut self, step: Step<T>) -> Result<()> {
        self.pass(true, None, step)
    }

    /// Runs `step` on every point, with rows of zeros, and sets `sums` to each own region's sum of replies. Collective.
    pub fn scatter(&mut self, sums: &mut Array<T>, step: Step<T>) -> Result<()> {
        self.pass(false, Some(sums), step)
    }

    /// Gathers and scatters in one pass. Collective.
    pub fn sweep(&mut self, sums: &mut Array<T>, step: Step<T>) -> Result<()> {
        self.pass(true, Some(sums), step)
    }

    fn pass(&mut self, gathers: bool, sums: Option<&mut Array<T>>, step: Step<T>) -> Result<()> {
        let Some(window) = self.window else {
            self.fused(gathers, sums.is_some(), step)?;
            let all = 0..self.graph.slots();
            return sums.map_or(Ok(()), |sums| self.routes.reduce(self.graph, &self.buffers.partial, all, sums));
        };
        let mut replies = match self.replies.take() {
            None if sums.is_some() => Some(self.graph.point_array(self.point_values())?),
            kept => kept,
        };
        let pieces = self.pieces(window);
        let spoke = self.gather_tiles(&pieces, window, gathers, replies.as_mut().filter(|_| sums.is_some()), step)?;
        if let (Some(sums), Some(replies)) = (sums, &replies) {
            self.scatter_tiles(&spoke, window, replies, sums)?;
        }
        self.replies = replies;
        Ok(())
    }

    fn point_values(&self) -> usize {
        self.families.len() * self.width
    }

    fn fused(&self, gathers: bool, scatters: bool, step: Step<T>) -> Result<()> {
        let (graph, width) = (self.graph, self.width);
        let (messages, mut partial) =
            (self.buffers.messages.read(), self.buffers.partial[graph.worker.team.thread()].write());
        let (messages, partial) = (messages.read(0..graph.slots()), partial.write(0..graph.slots()));
        let values_of = |family: usize| graph.slots_of(family).start * width..graph.slots_of(family).end * width;
        let large = |family: usize| {
            values_of(family).start..values_of(family).end.min(values_of(family).start + LARGE_REGION_VALUES)
        };
        let mut wide_sums: Vec<Vec<f64>> = Vec::new();
        if scatters {
            partial.fill(T::ZERO);
            wide_sums.extend(self.families.iter().map(|&family| vec![0.0; large(family).len()]));
        }
        let batch_points = (BATCH_VALUES / width).max(8);
        let mut values = vec![T::ZERO; batch_points * self.point_values()];
        let mut unflushed = 0;
        for shard in &graph.shards {
            graph.worker.team.check()?;
            let rows: Vec<Rows> =
                self.families.iter().map(|&family| self.rows(shard, family)).collect::<Result<_>>()?;
            for first in (0..shard.len()).step_by(batch_points) {
                let points = first..shard.len().min(first + batch_points);
                let values = &mut values[..points.len() * self.point_values()];
                let mut batch = Batch { shard, points, silent: false, families: &self.families, values };
                for ((family, sums), rows) in batch.families().zip(&rows) {
                    let rows = if gathers { rows.from(first) } else { Rows::default() };
                    kernel::gather(rows, &messages[values_of(family)], width, sums);
                }
                step(&mut batch)?;
                if scatters && !batch.silent {
                    for ((family, replies), rows) in batch.families().zip(&rows) {
                        kernel::scatter(rows.from(first), replies, width, &mut partial[values_of(family)]);
                    }
                }
            }
            unflushed += shard.len();
            if unflushed >= 4096 {
                unflushed = 0;
                for (&family, wide) in self.families.iter().zip(&mut wide_sums) {
                    wide.iter_mut()
                        .zip(&mut partial[large(family)])
                        .for_each(|(wide, sum)| *wide += std::mem::take(sum).wide());
                }
            }
        }
        for (&family, wide) in self.families.iter().zip(&wide_sums) {
            wide.iter().zip(&mut partial[large(family)]).for_each(|(wide, sum)| *sum = T::of(wide + sum.wide()));
        }
        Ok(())
    }

    fn rows<'s>(&self, shard: &'s Shard, family: usize) -> Result<Rows<'s>> {
        let rows = shard.adjacency[family].rows(0..shard.len())?;
        Ok(if self.weightings[family] == Weighting::Stored { rows } else { Rows { weights: &[], ..rows } })
    }

    /// The shards, cut where one's rows would not fit.
    fn pieces(&self, window: usize) -> Vec<Piece<'a>> {
        let values = (window * self.width).min(self.graph.worker.memory.mapped_share() / 4 / size_of::<T>());
        let step = (values / self.point_values().max(1)).max(1);
        let cut = |shard: &'a Shard| {
            (0..shard.len()).step_by(step).map(move |first| (shard, first..shard.len().min(first + step)))
        };
        self.graph.shards.iter().flat_map(cut).collect()
    }

    /// Returns the pieces that replied.
    fn gather_tiles(
        &self,
        mut pieces: &[Piece<'a>],
        window: usize,
        gathers: bool,
        mut replies: Option<&mut Array<T>>,
        step: Step<T>,
    ) -> Result<Vec<Piece<'a>>> {
        let graph = self.graph;
        let (messages, mut buffer) =
            (self.buffers.messages.read(), self.buffers.partial[graph.worker.team.thread()].write());
        let buffer = buffer.write(0..window);
        let mapped_slots = (graph.worker.memory.mapped_share() / 3 / (self.width * size_of::<T>())).max(1);
        let mut spoke = Vec::new();
        while !pieces.is_empty() {
            let (mut group, mut rest) = (Vec::new(), &mut *buffer);
            while let Some(piece) = pieces.first().filter(|piece| piece.1.len() * self.point_values() <= rest.len()) {
                let values;
                (values, rest) = rest.split_at_mut(piece.1.len() * self.point_values());
                values.fill(T::ZERO);
                group.push((piece, values));
                pieces = &pieces[1..];
            }
            for first in (0..graph.slots()).step_by(mapped_slots).filter(|_| gathers) {
                graph.worker.team.check()?;
                let slots = first..graph.slots().min(first + mapped_slots);
                let messages = messages.read(slots.clone());
                for (piece, values) in &mut group {
                    self.tile(piece, &slots, false, &mut |additions| {
                        kernel::add_rows(additions, messages, self.width, values)
                    })?;
                }
            }
            for ((shard, points), values) in group {
                let mut batch =
                    Batch { shard, points: points.clone(), silent: false, families: &self.families, values };
                step(&mut batch)?;
                if let Some(replies) = replies.as_mut().filter(|_| !batch.silent) {
                    replies.write(batch.rows()).copy_from_slice(batch.values);
                    spoke.push((*shard, points.clone()));
                }
            }
        }
        Ok(spoke)
    }

    fn scatter_tiles(&self, pieces: &[Piece], window: usize, replies: &Array<T>, sums: &mut Array<T>) -> Result<()> {
        let graph = self.graph;
        for first in (0..graph.slots()).step_by(window) {
            let slots = first..graph.slots().min(first + window);
            let mut guard = self.buffers.partial[graph.worker.team.thread()].write();
            let partial = guard.write(0..slots.len());
            partial.fill(T::ZERO);
            // Each piece adds to the largest regions from zero, so that no f32 sum runs long.
            let large = partial.len().min(LARGE_REGION_VALUES);
            let mut wide_sums = vec![0.0; large];
            for piece in pieces {
                graph.worker.team.check()?;
                let replies = replies.read(piece.0.rows_of(&piece.1));
                self.tile(piece, &slots, true, &mut |additions| {
                    kernel::add_rows(additions, replies, self.width, partial)
                })?;
                wide_sums.iter_mut().zip(&mut *partial).for_each(|(wide, sum)| *wide += std::mem::take(sum).wide());
            }
            wide_sums.iter().zip(&mut *partial).for_each(|(&wide, sum)| *sum = T::of(wide));
            drop(guard);
            self.routes.reduce(graph, &self.buffers.partial, slots, sums)?;
        }
        Ok(())
    }

    /// The memberships between a piece and a window, as additions of the regions' rows to the points' or the reverse.
    fn tile(
        &self,
        (shard, points): &Piece,
        slots: &Range<usize>,
        to_regions: bool,
        apply: &mut dyn FnMut(&[Addition]),
    ) -> Result<()> {
        let mut additions = Vec::with_capacity(TILE_ADDITIONS);
        for (position, &family) in self.families.iter().enumerate() {
            let own = self.graph.slots_of(family);
            let (first, end) = (slots.start.max(own.start), slots.end.min(own.end));
            if first >= end {
                continue;
            }
            let is_weighted = self.weightings[family] == Weighting::Stored;
            shard.adjacency[family].members(
                (first - own.start) as u32..(end - own.start) as u32,
                |region, members, weights| {
                    let region = (own.start + region as usize - slots.start) as u32;
                    for (index, &point) in
                        members.iter().enumerate().filter(|&(_, &point)| points.contains(&(point as usize)))
                    {
                        let point = (position * points.len() + point as usize - points.start) as u32;
                        let weight = weights.get(index).copied().filter(|_| is_weighted).unwrap_or(1.0);
                        let (to, from) = if to_regions { (region, point) } else { (point, region) };
                        additions.push(Addition { to, from, weight });
                    }
                    if additions.len() >= TILE_ADDITIONS / 2 {
                        apply(&additions);
                        additions.clear();
                    }
                },
            )?;
        }
        apply(&additions);
        Ok(())
    }
}

/// Some consecutive points of a shard.
type Piece<'a> = (&'a Shard, Range<usize>);
