//! Lookups and walks over a worker's own shards, with patches applied.

use super::records::{Link, Outcome, Region, StoredPoint};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, PointId, RegionId, ShardId};
use crate::runtime::worker::Worker;
use crate::store::adjacency::{Adjacency, Postings};
use crate::store::codec::{Take, hash, text};
use crate::store::points::Points;
use crate::store::{Placement, Relation, Store, UNREACHED, Verdict, is_example};

/// How many values a solution holds for each point and for each region.
#[derive(Clone, Copy, Default)]
pub(crate) struct Widths {
    pub classes: usize,
    pub region: usize,
}

/// Only a key's or a region's owner can look it up. [`Worker::ask`] takes a question there.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub store: &'a Store,
    pub placement: Placement,
    pub widths: Widths,
}

/// A point, met on a walk over its shard.
pub(crate) struct Visited<'a> {
    pub hash: u64,
    pub key: &'a [u8],
    /// Text, which most walks need not check.
    pub id: &'a [u8],
    /// Its row in the shard's arrays, if it has one.
    pub row: Option<usize>,
    /// Its memberships, if they are not those of its row.
    pub links: Option<&'a [Link]>,
}

/// A point's [`Outcome`], borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Decided<'a> {
    pub verdict: Verdict,
    pub depth: u32,
    pub log_ratios: &'a [f32],
}

impl<'a> View<'a> {
    pub fn new(worker: Worker, store: &'a Store, widths: Widths) -> Self {
        Self { store, placement: store.placement(worker), widths }
    }

    pub fn owner_of(&self, key: &[u8]) -> usize {
        self.placement.owner(self.placement.shard_of(hash(key)))
    }

    /// The value of `key` in a table that is placed by its keys' hashes.
    pub fn get(&self, relation: Relation, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.store.table(relation, self.placement.shard_of(hash(key))).get(hash(key), key)
    }

    /// A point's vectors, each with its family. Only a store with sources can tell.
    pub fn vectors(&self, key: &[u8]) -> Result<Vec<(FamilyId, Vec<f32>)>> {
        let mut vectors = Vec::new();
        for (number, _) in self.store.metadata.families.with_ids().filter(|(_, family)| family.dimension > 0) {
            let stored = self.get(Relation::VECTORS.of(number), key)?;
            vectors.extend(stored.map(|bytes| (number, bytemuck::pod_collect_to_vec(&bytes))));
        }
        Ok(vectors)
    }

    /// The shard, its points, and the key's row there.
    fn find(&self, key: &[u8]) -> Result<Option<(ShardId, Points, PointId)>> {
        let shard = self.placement.shard_of(hash(key));
        let points = Points::open(self.store, shard);
        Ok(points.find(hash(key), key)?.map(|point| (shard, points, point)))
    }

    pub fn point(&self, key: &[u8]) -> Result<Option<StoredPoint>> {
        if let Some(patch) = self.get(Relation::POINT_PATCHES, key)? {
            return Ok(StoredPoint::decode(&patch));
        }
        let Some((shard, points, point)) = self.find(key)? else { return Ok(None) };
        let mut links = Vec::new();
        for family in self.store.metadata.families.family_ids() {
            let adjacency = Adjacency::open(self.store, family, shard);
            let link = |(region, weight)| Link { region: RegionId::new(family, region), weight };
            links.extend(adjacency.rows(point.alone())?.row(0).map(link));
        }
        links.sort_unstable_by_key(|link| link.region);
        Ok(Some(StoredPoint { id: points.name(point)?.id().to_owned(), links }))
    }

    /// A point that does not exist is unreached.
    pub fn outcome(&self, key: &[u8]) -> Result<Outcome> {
        if let Some(patch) = self.get(Relation::OUTCOME_PATCHES, key)? {
            return Ok(Outcome::decode(&patch));
        }
        let classes = self.widths.classes;
        let Some((shard, _, point)) = self.find(key)? else { return Ok(Outcome::unreached(classes)) };
        let row = point.index();
        let depths = self.store.section(Relation::POINT_DEPTHS, shard);
        Ok(Outcome {
            verdict: self.store.section(Relation::VERDICTS, shard).get(row)?,
            depth: if depths.is_empty() { 0 } else { depths.get(row)? },
            log_ratios: self.store.section(Relation::BELIEFS, shard).read(row * classes..(row + 1) * classes)?.to_vec(),
        })
    }

    /// A region that the solution does not know is all zeros, and unreached.
    pub fn region(&self, id: RegionId) -> Result<Region> {
        let (shard, row) = self.placement.region_place(id);
        let width = self.widths.region;
        if let Some(patch) = self.store.table(Relation::REGION_PATCHES, shard).get(id.position(), &[])? {
            return Ok(Region::decode(&patch, width));
        }
        let [states, depths] = [Relation::REGION_STATES, Relation::REGION_DEPTHS]
            .map(|relation| self.store.section(relation.of(id.family()), shard));
        let is_known = (row + 1) * width <= states.count::<f32>();
        Ok(Region {
            depth: if row < depths.count::<u32>() { depths.get(row)? } else { UNREACHED },
            state: if is_known { states.read(row * width..(row + 1) * width)?.to_vec() } else { vec![0.0; width] },
            published: Vec::new(),
        })
    }

    /// Looked up by the owner of the name, as if that were a key.
    pub fn region_id(&self, family: FamilyId, name: &[u8]) -> Result<Option<RegionId>> {
        let found = self.get(Relation::REGION_IDS.of(family), name)?;
        Ok(found.map(|bytes| RegionId::new(family, bytes.as_slice().take_value())))
    }

    pub fn region_name(&self, id: RegionId) -> Result<String> {
        let found =
            self.store.table(Relation::REGION_NAMES, self.placement.shard_of_region(id)).get(id.position(), &[])?;
        Ok(text(&found.unwrap_or_default()).to_owned())
    }

    /// Visits this worker's part of the regions' members, by key. Over all workers each member comes at least once,
    /// and so may points that have since left: [`Self::point`] has the last word. `regions` must be in order.
    pub fn members(&self, regions: &[RegionId], mut visit: impl FnMut(RegionId, &[u8])) -> Result<()> {
        let mut rows = Vec::new();
        if !regions.is_empty() {
            for shard in self.placement.own_shards() {
                for regions in regions.chunk_by(|a, b| a.family() == b.family()) {
                    let postings = Postings::open(self.store, regions[0].family(), shard);
                    for &id in regions {
                        postings.read(postings.find(id.number())?, |row| rows.push((id, PointId::new(row))))?;
                    }
                }
                let points = Points::open(self.store, shard);
                for (id, point) in rows.drain(..) {
                    visit(id, points.name(point)?.key);
                }
            }
        }
        for &id in regions.iter().filter(|&&id| self.placement.owns(self.placement.shard_of_region(id))) {
            self.store.table(Relation::JOINERS, self.placement.shard_of_region(id)).group(id.position(), |entry| {
                visit(id, entry.key);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Visits a shard's points in order.
    pub fn walk(&self, shard: ShardId, mut visit: impl FnMut(Visited) -> Result<()>) -> Result<()> {
        let points = Points::open(self.store, shard);
        let patches = self.store.table(Relation::POINT_PATCHES, shard);
        let hashes = points.hashes_of(0..points.len())?;
        let mut rows = points.names()?.zip(hashes).enumerate().peekable();
        let mut cursor = patches.cursor(0)?;
        loop {
            let patch = cursor.next()?;
            let position = patch.map(|patch| (patch.hash, patch.key));
            let comes_first = |hash: u64, key: &[u8]| position.is_none_or(|position| (hash, key) < position);
            while let Some((row, (name, &hash))) = rows.next_if(|(_, (name, hash))| comes_first(**hash, name.key)) {
                visit(Visited { hash, key: name.key, id: name.id_bytes(), row: Some(row), links: None })?;
            }
            let Some(patch) = patch else { return Ok(()) };
            let row = rows.next_if(|(_, (name, _))| name.key == patch.key).map(|(row, _)| row);
            if let Some(point) = StoredPoint::decode(patch.value) {
                visit(Visited {
                    hash: patch.hash,
                    key: patch.key,
                    id: point.id.as_bytes(),
                    row,
                    links: Some(&point.links),
                })?;
            }
        }
    }

    /// Visits a shard's points in order, with their outcomes. Examples are left out.
    pub fn walk_outcomes(&self, shard: ShardId, mut visit: impl FnMut(&Visited, Decided) -> Result<()>) -> Result<()> {
        self.walk_all_outcomes(
            shard,
            |point, decided| if is_example(point.key) { Ok(()) } else { visit(point, decided) },
        )
    }

    /// The same with the examples.
    pub(super) fn walk_all_outcomes(
        &self,
        shard: ShardId,
        mut visit: impl FnMut(&Visited, Decided) -> Result<()>,
    ) -> Result<()> {
        let [verdicts, depths, beliefs] = [Relation::VERDICTS, Relation::POINT_DEPTHS, Relation::BELIEFS]
            .map(|relation| self.store.section(relation, shard));
        let verdicts: &[Verdict] = verdicts.all()?;
        let depths: &[u32] = depths.all()?;
        let classes = self.widths.classes;
        let patches = self.store.table(Relation::OUTCOME_PATCHES, shard);
        let mut cursor = patches.cursor(0)?;
        let mut next =
            || Ok(cursor.next()?.map(|entry| (entry.hash, entry.key.to_vec(), Outcome::decode(entry.value))));
        let mut patch = next()?;
        let unreached = Outcome::unreached(classes);
        // Distributions are mapped a run of rows at a time, as a shard of them can outgrow the budget.
        let run_rows: usize = (32 << 10) / classes.max(1) + 1;
        let mut run: (usize, &[f32]) = (0, &[]);
        self.walk(shard, |point| {
            while patch.as_ref().is_some_and(|(hash, key, _)| (*hash, &key[..]) < (point.hash, point.key)) {
                patch = next()?;
            }
            let decided = match (&patch, point.row) {
                (Some((_, key, outcome)), _) if key == point.key => outcome.into(),
                (_, None) => (&unreached).into(),
                (_, Some(row)) => {
                    if (row - run.0 + 1) * classes > run.1.len() {
                        run = (row, beliefs.read(row * classes..verdicts.len().min(row + run_rows) * classes)?);
                    }
                    let log_ratios = &run.1[(row - run.0) * classes..][..classes];
                    Decided { verdict: verdicts[row], depth: depths.get(row).copied().unwrap_or(0), log_ratios }
                }
            };
            visit(&point, decided)
        })
    }
}

impl<'a> From<&'a Outcome> for Decided<'a> {
    fn from(outcome: &'a Outcome) -> Self {
        Self { verdict: outcome.verdict, depth: outcome.depth, log_ratios: &outcome.log_ratios }
    }
}
