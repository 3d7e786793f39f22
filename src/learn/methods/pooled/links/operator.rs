//! One step along the links: W = A + I for each family of edges, plus H De⁻¹ Hᵀ for each family of other regions.
//!
//! Points reply to their regions, a region takes the weighted mean, and a point adds up its regions' means. The region
//! of an edge family is a point's neighbourhood. Only that point replies to it, which makes the step one edge long.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily};
use crate::engine::{Graph, PointBatch, Shard, Sweeper, Weighting, padded_width};
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::algebra::add_multiple;
use crate::model::point::scale_rows;
use crate::runtime::memory::Array;
use crate::store::adjacency::{Adjacency, RowsDraft};
use crate::store::codec::Take;
use crate::store::{FamilySource, Relation, Role, Store};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// Rows of up to this many columns are swept whole, and wider ones in blocks of at most the second number.
const WIDEST_WHOLE: usize = 64;
const BLOCK: usize = 48;

/// What stays the same of a point's links.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Degrees {
    /// The sum of its row of W.
    pub all: f32,
    /// The part of that which comes back from the point itself.
    pub own: f32,
    /// The weight of its strongest membership, which is the unit that its links are counted in.
    pub unit: f32,
}

/// Gets the sums of the regions' messages for some points of a shard, and leaves their replies in the same rows.
pub(crate) type PointStep<'s> = &'s mut dyn FnMut(&Shard, Range<usize>, &mut [f32]) -> Result<()>;

pub(crate) struct Links<'a> {
    /// The store's graph, with no regions but those of `families`.
    pub graph: Graph<'a>,
    pub families: Vec<FamilyId>,
    /// For each own region, the total weight of the points that reply to it.
    pub totals: Array<f32>,
    /// For each own region, what the user's weights multiply its message by.
    pub strengths: Array<f32>,
    pub degrees: Array<Degrees>,
}

impl<'a> Links<'a> {
    /// Collective.
    pub fn new(problem: Problem<'a>, store: &Store, families: Vec<FamilyId>) -> Result<Self> {
        let Problem { graph: whole, config, .. } = problem;
        let mut links_only = store.fork();
        for (number, family) in links_only.metadata.families.with_ids_mut() {
            if !families.contains(&number) {
                family.regions = 0;
            }
        }
        let mut graph = Graph::open(whole.worker, &links_only);
        let is_edges = |family: &FamilyId| whole.families[*family].source == FamilySource::Edges;
        reply_to_own_neighbourhoods(&mut graph, store, &Vec::from_iter(families.iter().copied().filter(is_edges)))?;
        let per_region = || graph.streamed_region_array(1);
        let mut strengths = per_region()?;
        let in_whole = whole.stripes.iter().filter(|stripe| families.contains(&stripe.family));
        for (stripe, in_whole) in graph.stripes.iter().zip(in_whole) {
            let of_family = config.family(&whole.families[stripe.family]).weight;
            for (strength, of_region) in
                strengths.write(stripe.rows.clone()).iter_mut().zip(whole.region_weights(in_whole))
            {
                *strength = (of_family * of_region) as f32;
            }
        }
        let mut links = Self { totals: per_region()?, strengths, degrees: graph.point_array(1)?, graph, families };
        links.weigh(problem)?;
        Ok(links)
    }

    fn weightings(&self) -> Vec<Weighting> {
        let weighting = |family| if self.families.contains(&family) { Weighting::Stored } else { Weighting::Skipped };
        self.graph.families.family_ids().map(weighting).collect()
    }

    /// Sets the totals and the degrees. Collective.
    fn weigh(&mut self, problem: Problem) -> Result<()> {
        const WIDTH: usize = 4;
        let weightings = self.weightings();
        let Self { graph, totals, strengths, degrees, .. } = self;
        let mut sweeper = Sweeper::<f32>::new(graph, WIDTH, weightings)?;
        let mut sums = graph.streamed_region_array(WIDTH)?;
        sweeper.scatter(&mut sums, &mut |batch| {
            for (_, replies) in batch.families() {
                replies.fill(1.0);
            }
            Ok(())
        })?;
        sweeper.publish(|stripe, messages| {
            let inputs = sums.read(stripe.rows.clone()).chunks_exact(WIDTH).zip(strengths.read(stripe.rows.clone()));
            let outputs = messages.chunks_exact_mut(WIDTH).zip(totals.write(stripe.rows.clone()));
            for ((message, total), (sum, &strength)) in outputs.zip(inputs) {
                *total = sum[0];
                message.copy_from_slice(&[strength, strength * inverse(sum[0]), 0.0, 0.0]);
            }
        })?;
        sweeper.gather(&mut |batch| {
            let shard = batch.shard;
            let points = batch.points.clone();
            let degrees = degrees.write(batch.rows());
            for (family, sums) in batch.families() {
                let rows = shard.adjacency[family].rows(points.clone())?;
                let is_edges = shard.reply_adjacency[family].is_some();
                let strength = problem.config.family(&graph.families[family]).weight as f32;
                for (point, (degrees, sum)) in degrees.iter_mut().zip(sums.chunks_exact(WIDTH)).enumerate() {
                    if sum[0] <= 0.0 {
                        continue;
                    }
                    // A point's share of a region is taken as that of its strongest membership. It is exact for edges,
                    // where that is its own neighbourhood, and wherever its weights are equal.
                    let weights = rows.weights.get(rows.entries(point)).unwrap_or_default();
                    let strongest = weights.iter().copied().reduce(f32::max).unwrap_or(1.0);
                    degrees.all += sum[0];
                    degrees.own += (strongest * if is_edges { strength } else { sum[1] }).min(sum[0]);
                    degrees.unit = degrees.unit.max(strongest * strength);
                }
            }
            Ok(())
        })
    }

    /// Steps that carry these blocks, one at a time. Collective.
    pub fn steps_for(&self, blocks: &[Range<usize>]) -> Result<Steps<'_>> {
        self.steps(blocks[0].len())
    }

    /// Steps that carry this many values for each point. Collective.
    pub fn steps(&self, columns: usize) -> Result<Steps<'_>> {
        let width = padded_width(columns);
        Ok(Steps { links: self, sweeper: Sweeper::new(&self.graph, width, self.weightings())?, width })
    }
}

/// Cuts this many columns into blocks of about equal width, the widest first.
///
/// Columns do not depend on each other. A sweep over narrow rows needs less memory, and finds more of it in the cache.
pub(crate) fn column_blocks(columns: usize) -> Vec<Range<usize>> {
    let width = if columns <= WIDEST_WHOLE { columns } else { padded_width(columns.div_ceil(columns.div_ceil(BLOCK))) };
    (0..columns).step_by(width).map(|first| first..columns.min(first + width)).collect()
}

/// Copies these `columns` of each row of `from` into that row of `to`, from its column `first` on.
pub(crate) fn copy_columns(from: &Array<f32>, columns: Range<usize>, to: &mut Array<f32>, first: usize) {
    let width = to.width();
    for rows in if width > from.width() { to.chunks() } else { from.chunks() } {
        for (to, from) in to.write(rows.clone()).chunks_exact_mut(width).zip(from.read(rows).chunks_exact(from.width()))
        {
            to[first..][..columns.len()].copy_from_slice(&from[columns.clone()]);
        }
    }
}

/// Copies the `block` that `means` holds into its place in `kept`, as far as that has room for it.
pub(crate) fn keep_block(means: &Array<f32>, block: &Range<usize>, kept: &mut Array<f32>) {
    if block.start < kept.width() {
        copy_columns(means, 0..block.end.min(kept.width()) - block.start, kept, block.start);
    }
}

/// 0 for a weight that is too small to invert.
#[inline]
pub(crate) fn inverse(weight: f32) -> f32 {
    if weight > 1e-37 { weight.recip() } else { 0.0 }
}

/// Lets each point of these families of edges reply only to the region that has its own name. Collective.
fn reply_to_own_neighbourhoods(graph: &mut Graph, store: &Store, families: &[FamilyId]) -> Result<()> {
    let mut replies = Store::temporary();
    let mut segment = replies.writer(graph.worker, Role::Graph)?;
    for shard in &graph.shards {
        let hashes = shard.points.hashes_of(0..shard.len())?;
        for &family in families {
            let rows = shard.adjacency[family].rows(0..shard.len())?;
            let mut draft = RowsDraft::default();
            // A name lies in the shard of its hash, as a key does, and both are in the order of their hashes.
            store.table(Relation::REGION_IDS.of(family), shard.number).scan(|mut entry| {
                while hashes.get(draft.ends.len()).is_some_and(|&hash| hash < entry.hash) {
                    draft.end_row();
                }
                let point = draft.ends.len();
                if hashes.get(point) == Some(&entry.hash) && !rows.entries(point).is_empty() {
                    draft.push(entry.value.take_value(), 1.0);
                    draft.end_row();
                }
                Ok(())
            })?;
            while draft.ends.len() < shard.len() {
                draft.end_row();
            }
            draft.write(family, shard.number, &mut segment)?;
        }
    }
    replies.push(graph.worker, Role::Graph, segment)?;
    for shard in &mut graph.shards {
        for &family in families {
            shard.reply_adjacency[family] = Some(Adjacency::open(&replies, family, shard.number));
        }
    }
    Ok(())
}

pub(crate) struct Steps<'a> {
    links: &'a Links<'a>,
    sweeper: Sweeper<'a, f32>,
    /// Of every row, with its padding.
    pub width: usize,
}

impl Steps<'_> {
    pub fn is_tiled(&self) -> bool {
        self.sweeper.is_tiled()
    }

    /// Zeros for each own region.
    pub fn new_means(&self) -> Result<Array<f32>> {
        self.links.graph.region_array(self.width)
    }

    /// Sets `means` from the replies that `step` writes into rows of zeros. Collective.
    pub fn start(&mut self, means: &mut Array<f32>, step: PointStep) -> Result<()> {
        self.sweeper.scatter(means, &mut |batch| on_all_families(batch, step))?;
        self.divide(means);
        Ok(())
    }

    /// Sets `means` to the regions' means of these `columns` of the points' `values`. Collective.
    pub fn write_means(&mut self, values: &Array<f32>, columns: Range<usize>, means: &mut Array<f32>) -> Result<()> {
        let width = self.width;
        self.start(means, &mut |shard, points, rows| {
            let own = values.read(shard.rows_of(&points)).chunks_exact(values.width());
            for (row, own) in rows.chunks_exact_mut(width).zip(own) {
                row[..columns.len()].copy_from_slice(&own[columns.clone()]);
            }
            Ok(())
        })
    }

    /// The regions' means of the first `columns` of the points' `values`. Collective.
    pub fn means_of(&mut self, values: &Array<f32>, columns: usize) -> Result<Array<f32>> {
        let mut means = self.new_means()?;
        self.write_means(values, 0..columns, &mut means)?;
        Ok(means)
    }

    /// Gives `step` each point's sum of `means`, and sets `next` from its replies. Collective.
    pub fn advance(&mut self, means: &Array<f32>, next: &mut Array<f32>, step: PointStep) -> Result<()> {
        self.publish(means)?;
        self.sweeper.sweep(next, &mut |batch| on_all_families(batch, step))?;
        self.divide(next);
        Ok(())
    }

    /// Gives `step` each point's sum of `means`. Collective.
    pub fn finish(&mut self, means: &Array<f32>, step: PointStep) -> Result<()> {
        self.publish(means)?;
        self.sweeper.gather(&mut |batch| on_all_families(batch, step))
    }

    fn publish(&mut self, means: &Array<f32>) -> Result<()> {
        let Self { links, width, .. } = *self;
        self.sweeper.publish(|stripe, messages| {
            messages.copy_from_slice(means.read(stripe.rows.clone()));
            scale_rows(messages, links.strengths.read(stripe.rows.clone()), width);
        })
    }

    fn divide(&self, sums: &mut Array<f32>) {
        for rows in sums.chunks() {
            let inverses: Vec<f32> = self.links.totals.read(rows.clone()).iter().copied().map(inverse).collect();
            scale_rows(sums.write(rows), &inverses, self.width);
        }
    }
}

/// Adds up the families' rows for `step`, and gives every family the same replies.
fn on_all_families(batch: &mut PointBatch<f32>, step: PointStep) -> Result<()> {
    let shard = batch.shard;
    let points = batch.points.clone();
    let mut families = batch.families().map(|(_, rows)| rows);
    let Some(first) = families.next() else { return Ok(()) };
    let others: Vec<&mut [f32]> = families.collect();
    for other in &others {
        add_multiple(first, 1.0, other);
    }
    step(shard, points, first)?;
    for other in others {
        other.copy_from_slice(first);
    }
    Ok(())
}
