//! The schedule and the buffers that all passes of a sweeper use, chosen to suit the graph and the memory.

use super::batch::PointBatch;
use super::division::{Division, ROUND_BYTES, Round};
use super::replies::Replies;
use super::windows::Window;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily};
use crate::engine::exact::is_f32;
use crate::engine::graph::{Graph, Shard};
use crate::engine::kernel::PIECE;
use crate::engine::paired;
use crate::engine::transfer::{Routes, Shared, SumLocation, Summation};
use crate::model::Real;
use crate::runtime::memory::{Array, Reservation};
use crate::store::STRIPE;
use std::ops::Range;
use std::sync::{Arc, RwLock};

/// To clear and add up a copy of every region's sums pays from this many of a worker's memberships for each.
const DENSE_MEMBERSHIPS: u64 = 4;
/// Sums of a thread's own are faster than divided ones. So it gets them if the threads are this few or the sums this small.
const FEW_THREADS: usize = 2;
const SMALL_SUMS_BYTES: usize = 2 * ROUND_BYTES;

/// The least row width that holds `columns` values and has a kernel.
pub(crate) fn padded_width(columns: usize) -> usize {
    if columns <= 4 { 4 } else { columns.next_multiple_of(PIECE) }
}

/// About the least that a process needs for fused sweeps, if the regions' messages take `bytes` in all.
pub(crate) fn fused_bytes(bytes: usize, threads: usize) -> usize {
    let sums = bytes * Summation::Exact.rows();
    bytes + (sums * threads).min(sums + SMALL_SUMS_BYTES * threads)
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

/// How a pass goes, and where its sums are kept.
pub(super) enum Schedule {
    /// Fused, with all the sums in each thread.
    Private,
    /// The same, with the [`paired`] loops.
    Paired,
    /// Fused, with each sum in one thread.
    Divided(Division),
    /// Each thread holds the sums of only so many `slots` at once.
    Tiled { slots: usize, windows: Vec<Window> },
}

impl Schedule {
    /// The fastest that has `room` in each process, and whose memory does not grow with many threads. Collective.
    fn choose<T>(
        graph: &Graph,
        families: &[FamilyId],
        width: usize,
        summation: Summation,
        room: usize,
    ) -> Result<Self> {
        let threads = graph.worker.team.threads();
        let row_bytes = width * size_of::<T>();
        let sum_bytes = row_bytes * summation.rows();
        let fits = |bytes_of_thread: usize| graph.slots() * row_bytes + bytes_of_thread * threads <= room;
        let division = Division::new(graph, families, width);
        let private_bytes = graph.slots() * sum_bytes;
        let divided_bytes = division.rows * sum_bytes + ROUND_BYTES;
        let memberships: u64 = families.iter().map(|&family| graph.families[family].memberships).sum();
        let regions: u64 = graph.families.iter().map(|family| u64::from(family.regions)).sum();
        let is_dense = memberships >= DENSE_MEMBERSHIPS * regions * graph.worker.team.size() as u64;
        let may_copy = |bytes: usize| {
            fits(bytes) && ((threads <= FEW_THREADS && is_dense) || bytes <= divided_bytes.max(SMALL_SUMS_BYTES))
        };
        // The paired loops scatter to the rows that they gathered from.
        let is_one_way = graph.shards.iter().any(|shard| shard.reply_adjacency.iter().any(Option::is_some));
        let can_pair = is_f32::<T>() && width == paired::WIDTH && !graph.worker.team.any(is_one_way)?;
        if can_pair && is_dense && may_copy(graph.slots() * paired::ROWS * row_bytes) {
            Ok(Self::Paired)
        } else if may_copy(private_bytes) {
            Ok(Self::Private)
        } else if fits(divided_bytes) {
            Ok(Self::Divided(division))
        } else {
            let slots = (room / 4 * 3 / (sum_bytes * threads) / STRIPE).max(1) * STRIPE;
            Ok(Self::Tiled { slots, windows: Window::all(graph, families, slots)? })
        }
    }
}

/// What a process's threads share.
pub(super) struct Buffers<T> {
    /// A row for each slot.
    pub messages: Shared<T>,
    /// Each thread's sums, for the slots that the [`Schedule`] gives it. An exact one has two rows.
    pub partial: Vec<Shared<T>>,
    /// What each thread hands to the others, if the sums are divided.
    pub rounds: Vec<RwLock<Round<T>>>,
    /// Each thread's, from its first tiled pass on.
    pub replies: Vec<RwLock<Option<Replies<T>>>>,
    _reservation: Option<Reservation>,
}

pub(super) struct Plan<'a, T> {
    pub graph: &'a Graph<'a>,
    pub width: usize,
    pub weightings: Vec<Weighting>,
    /// Those that take part.
    pub families: Vec<FamilyId>,
    pub buffers: Arc<Buffers<T>>,
    pub routes: Routes,
    pub schedule: Schedule,
    pub summation: Summation,
}

impl<'a, T: Real> Plan<'a, T> {
    /// Collective.
    pub fn new(graph: &'a Graph<'a>, width: usize, weightings: Vec<Weighting>) -> Result<Self> {
        let team = graph.worker.team;
        let memory = graph.worker.memory;
        let families: Vec<FamilyId> =
            weightings.family_ids().filter(|&family| weightings[family] != Weighting::Skipped).collect();
        let has_many_repliers = |shard: &Shard| families.iter().any(|&family| shard.reply_adjacency[family].is_none());
        let summation = if team.any(graph.shards.iter().any(has_many_repliers))? {
            Summation::choose::<T>(graph, width)
        } else {
            // A sum of one term is exact.
            Summation::Plain
        };
        let row_bytes = width * size_of::<T>();
        memory.require(4 * STRIPE.max(families.len()) * row_bytes, "this many classes")?;
        // All threads must have let go of their earlier arrays before the pool is measured.
        team.process_barrier()?;
        // A sweep leaves most of the workspace idle.
        let room = graph.worker.least(memory.free_in_pool() + memory.workspace() / 2 * team.threads())?;
        let schedule = Schedule::choose::<T>(graph, &families, width, summation, room)?;
        let buffers = team.per_process(|| {
            let rows = match &schedule {
                Schedule::Private => graph.slots() * summation.rows(),
                Schedule::Paired => graph.slots() * paired::ROWS,
                Schedule::Divided(division) => division.rows * summation.rows(),
                Schedule::Tiled { slots, .. } => slots * summation.rows(),
            };
            let is_tiled = matches!(schedule, Schedule::Tiled { .. });
            let bytes = (rows * team.threads() + if is_tiled { 0 } else { graph.slots() }) * row_bytes;
            let reservation = memory.reserve(bytes.min(memory.free_in_pool()));
            let resident = |rows| Array::resident(memory, rows, width, None);
            let messages = if is_tiled {
                Array::spilled(memory, graph.slots(), width)?.for_walks(memory)
            } else {
                resident(graph.slots())?
            };
            let partial = (0..team.threads()).map(|_| resident(rows).map(Shared::new)).collect::<Result<_>>()?;
            let rounds = (0..team.threads()).map(|_| RwLock::default()).collect();
            let replies = (0..team.threads()).map(|_| RwLock::default()).collect();
            Ok(Buffers { messages: Shared::new(messages), partial, rounds, replies, _reservation: reservation })
        })?;
        let routes = Routes::find(graph, &families)?;
        Ok(Self { graph, width, weightings, families, buffers, routes, schedule, summation })
    }

    /// This thread's sums.
    pub fn partial(&self) -> &Shared<T> {
        &self.buffers.partial[self.graph.worker.team.thread()]
    }

    /// Sets the own regions' `sums` in `slots` to the total of all threads' on all nodes. Collective.
    pub fn reduce(
        &self,
        slots: Range<usize>,
        place_of: &dyn Fn(usize) -> SumLocation,
        sums: &mut Array<T>,
    ) -> Result<()> {
        self.routes.reduce(self.graph, &self.buffers.partial, place_of, self.summation, slots, sums)
    }

    pub fn point_values(&self) -> usize {
        self.families.len() * self.width
    }

    pub fn batch<'b>(&'b self, shard: &'b Shard, points: Range<usize>, values: &'b mut [T]) -> PointBatch<'b, T> {
        let values = &mut values[..points.len() * self.point_values()];
        let stride = points.len() * self.width;
        PointBatch { shard, points, silent: false, families: &self.families, values, stride, width: self.width }
    }
}
