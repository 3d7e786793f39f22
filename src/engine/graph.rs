//! The part of the graph that one worker owns, and how its points and regions are numbered.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, PointId, RegionId, ShardId};
use crate::runtime::memory::Array;
use crate::runtime::worker::Worker;
use crate::store::adjacency::Adjacency;
use crate::store::points::Points;
use crate::store::{Family, Placement, Relation, STRIPE, SegmentWriter, Store};
use bytemuck::Pod;
use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) struct Graph<'a> {
    pub worker: Worker<'a>,
    pub placement: Placement,
    pub families: Vec<Family>,
    /// Over all workers.
    pub all_points: u64,
    pub shards: Vec<Shard>,
    /// This worker's regions, in the order of their slots.
    pub stripes: Vec<Stripe>,
    /// Every region has a slot, the same on all workers. Each family starts a new stripe here; the last is the end.
    first_slots: Vec<usize>,
    /// The weights that the user gave to regions, by slot.
    pub(super) region_weights: BTreeMap<usize, f32>,
}

pub(crate) struct Shard {
    pub number: ShardId,
    /// Its position among this worker's shards.
    pub index: usize,
    /// Its points' rows in an array over this worker's points.
    pub rows: Range<usize>,
    pub points: Points,
    pub adjacency: Vec<Adjacency>,
    /// For each family, the memberships that replies travel along, if only one member replies to each region.
    pub reply_adjacency: Vec<Option<Adjacency>>,
}

/// Regions of one family with consecutive ids, which one worker owns.
#[derive(Clone, Debug)]
pub(crate) struct Stripe {
    pub family: FamilyId,
    pub first_region: u32,
    /// Its regions' rows in an array over this worker's regions.
    pub rows: Range<usize>,
    pub(super) first_slot: usize,
}

impl Stripe {
    pub fn first(&self) -> RegionId {
        RegionId::new(self.family, self.first_region)
    }

    pub fn regions(&self) -> impl Iterator<Item = RegionId> + use<> {
        let family = self.family;
        (self.first_region..).take(self.rows.len()).map(move |number| RegionId::new(family, number))
    }
}

impl<'a> Graph<'a> {
    pub fn open(worker: Worker<'a>, store: &Store) -> Self {
        let placement = store.placement(worker);
        let families = store.metadata.families.clone();
        let mut shards: Vec<Shard> = Vec::new();
        for (index, number) in placement.own_shards().enumerate() {
            let points = Points::open(store, number);
            let first = shards.last().map_or(0, |last| last.rows.end);
            let adjacency = families.family_ids().map(|family| Adjacency::open(store, family, number)).collect();
            let reply_adjacency = vec![None; families.len()];
            shards.push(Shard { number, index, rows: first..first + points.len(), points, adjacency, reply_adjacency });
        }
        let mut stripes = Vec::<Stripe>::new();
        let mut first_slots = vec![0];
        for (family, regions) in families.with_ids().map(|(id, family)| (id, family.regions as usize)) {
            for first in (0..regions).step_by(STRIPE) {
                if placement.owns(placement.shard_of_region(RegionId::new(family, first as u32))) {
                    let row = stripes.last().map_or(0, |last| last.rows.end);
                    let rows = row..row + STRIPE.min(regions - first);
                    let first_slot = first_slots[family] + first;
                    stripes.push(Stripe { family, first_region: first as u32, rows, first_slot });
                }
            }
            first_slots.push(first_slots[family] + regions.next_multiple_of(STRIPE));
        }
        Self {
            worker,
            placement,
            families,
            all_points: store.metadata.points,
            shards,
            stripes,
            first_slots,
            region_weights: BTreeMap::new(),
        }
    }

    /// Of two weights for a region, the later counts.
    pub fn set_region_weights(&mut self, weights: impl Iterator<Item = (RegionId, f32)>) {
        for (region, weight) in weights {
            self.region_weights.insert(self.slot_of(region), weight);
        }
    }

    /// What the user multiplies the weight of each of a stripe's regions by.
    pub fn region_weights(&self, stripe: &Stripe) -> Vec<f64> {
        let mut weights = vec![1.0; stripe.rows.len()];
        for (slot, &weight) in self.region_weights.range(stripe.first_slot..stripe.first_slot + weights.len()) {
            weights[slot - stripe.first_slot] = weight.into();
        }
        weights
    }

    pub fn own_points(&self) -> usize {
        self.shards.last().map_or(0, |last| last.rows.end)
    }

    pub fn own_regions(&self) -> usize {
        self.stripes.last().map_or(0, |last| last.rows.end)
    }

    /// Its stripes, in runs that are small enough to take from many arrays of this `width` at once.
    pub(super) fn stripe_runs(&self, width: usize) -> impl Iterator<Item = &[Stripe]> {
        self.stripes.chunks(((32 << 10) / (STRIPE * width)).max(1))
    }

    /// Zeros for each of this worker's points.
    pub fn point_array<T: Pod>(&self, width: usize) -> Result<Array<T>> {
        Array::streamed(self.worker.memory, self.own_points(), width)
    }

    /// Zeros for each of this worker's regions.
    pub fn region_array<T: Pod>(&self, width: usize) -> Result<Array<T>> {
        Array::new(self.worker.memory, self.own_regions(), width)
    }

    /// The same, for values that are only ever walked in order.
    pub fn streamed_region_array<T: Pod>(&self, width: usize) -> Result<Array<T>> {
        Array::streamed(self.worker.memory, self.own_regions(), width)
    }

    /// A region's row in this worker's arrays, if it owns the region.
    pub fn own_row(&self, region: RegionId) -> Option<usize> {
        self.row_of_slot(self.slot_of(region))
    }

    fn slot_of(&self, region: RegionId) -> usize {
        self.first_slots[region.family()] + region.number() as usize
    }

    pub(super) fn row_of_slot(&self, slot: usize) -> Option<usize> {
        let found = self.stripes.binary_search_by_key(&(slot - slot % STRIPE), |stripe| stripe.first_slot);
        found.ok().map(|index| self.stripes[index].rows.start + slot % STRIPE)
    }

    pub(super) fn slots(&self) -> usize {
        self.first_slots[self.families.len()]
    }

    pub(super) fn slots_of(&self, family: FamilyId) -> Range<usize> {
        self.first_slots[family]..self.first_slots[family] + self.families[family].regions as usize
    }

    pub(super) fn family_of_slot(&self, slot: usize) -> FamilyId {
        FamilyId::new(self.first_slots.partition_point(|&first| first <= slot) - 1)
    }

    /// The slots and the owner of every stripe in `slots`, which must start at a stripe.
    pub(super) fn stripes_in(&self, slots: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        slots.step_by(STRIPE).map(|first| {
            let family = self.family_of_slot(first);
            let region = RegionId::new(family, (first - self.first_slots[family]) as u32);
            (first..self.slots_of(family).end.min(first + STRIPE), self.placement.owner_of_region(region))
        })
    }

    /// The positions in `stripes` of those in `slots`.
    pub(super) fn own_stripes_in(&self, slots: &Range<usize>) -> Range<usize> {
        let position = |slot| self.stripes.partition_point(|stripe| stripe.first_slot < slot);
        position(slots.start)..position(slots.end)
    }

    /// Writes a section for each family and shard, with what `values` gives for each stripe of its regions.
    pub fn write_regions<T: Pod>(
        &self,
        relation: Relation,
        segment: &mut SegmentWriter,
        mut values: impl FnMut(&Stripe) -> Vec<T>,
    ) -> Result<()> {
        let shard_of = |stripe: &Stripe| self.placement.shard_of_region(stripe.first());
        let mut stripes: Vec<&Stripe> = self.stripes.iter().collect();
        stripes.sort_by_key(|stripe| (stripe.family, shard_of(stripe)));
        for stripe in stripes {
            segment.add(relation.of(stripe.family), shard_of(stripe), &values(stripe))?;
        }
        Ok(())
    }

    /// Visits each stripe with the rows of `width` values that [`Self::write_regions`] stored for it. Regions that
    /// have come since have none.
    pub fn read_regions<T: Pod>(
        &self,
        store: &Store,
        relation: Relation,
        width: usize,
        mut visit: impl FnMut(&Stripe, &[T]),
    ) -> Result<()> {
        for stripe in &self.stripes {
            let (shard, row) = self.placement.region_place(stripe.first());
            let section = store.section(relation.of(stripe.family), shard);
            let stored = |row: usize| (row * width).min(section.count::<T>());
            visit(stripe, section.read(stored(row)..stored(row + stripe.rows.len()))?);
        }
        Ok(())
    }
}

impl Shard {
    /// The memberships that a family's replies travel along.
    pub(super) fn replies_along(&self, family: FamilyId) -> &Adjacency {
        self.reply_adjacency[family].as_ref().unwrap_or(&self.adjacency[family])
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Its points, in runs of which `width` f32 values each make a small buffer.
    pub fn runs(&self, width: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let points = self.len();
        let step = ((32 << 10) / width.max(1)).max(1);
        (0..points).step_by(step).map(move |first| first..points.min(first + step))
    }

    /// A point's row in an array over this worker's points.
    pub fn row_of(&self, point: PointId) -> usize {
        self.rows.start + point.index()
    }

    /// The rows of `points` in an array over this worker's points.
    pub fn rows_of(&self, points: &Range<usize>) -> Range<usize> {
        self.rows.start + points.start..self.rows.start + points.end
    }
}
