//! The points and regions that a local repair has touched, held in memory by their owners until it ends.

use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::learn::labels::{LabelLookup, PointLabel};
use crate::runtime::worker::Worker;
use crate::store::patch::{Link, Outcome, Region, StoredPoint, View};
use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The work of visiting a point, with that of listing one member or searching one shard for a region as 1.
const VISIT: u64 = 40;

pub(super) struct HeldPoint {
    pub key: Vec<u8>,
    /// None if there is no such point now.
    pub point: Option<StoredPoint>,
    pub label: Option<PointLabel>,
    /// The id and outcome before the update, if the point existed.
    pub before: Option<(String, Outcome)>,
    pub outcome: Outcome,
    /// What its regions' sums hold of it: its memberships, and its log ratios.
    pub counted: (Vec<Link>, Vec<f32>),
}

impl HeldPoint {
    pub fn links(&self) -> &[Link] {
        self.point.as_ref().map_or(&[], |point| &point.links)
    }
}

pub(super) struct HeldRegion {
    pub now: Region,
    pub before: Region,
}

pub(super) struct WorkingSet<'a> {
    pub worker: Worker<'a>,
    /// The new graph and labels, with the old solution.
    pub view: View<'a>,
    labels: LabelLookup<'a>,
    pub points: Vec<HeldPoint>,
    numbers: HashMap<Vec<u8>, usize>,
    pub regions: HashMap<RegionId, HeldRegion>,
    work: u64,
    most_work: u64,
    bytes: usize,
}

impl<'a> WorkingSet<'a> {
    /// `most_visits` is over all workers.
    pub fn new(worker: Worker<'a>, view: View<'a>, labels: LabelLookup<'a>, most_visits: u64) -> Self {
        let points = Vec::new();
        let numbers = HashMap::new();
        let regions = HashMap::new();
        Self {
            worker,
            view,
            labels,
            points,
            numbers,
            regions,
            work: 0,
            most_work: most_visits.saturating_mul(VISIT),
            bytes: 0,
        }
    }

    fn is_over_here(&self) -> bool {
        self.work > self.most_work || self.bytes > self.worker.memory.workspace() / 2
    }

    /// Whether the repair has outgrown its share of a full solve, or the memory. Steps may since have been cut
    /// short, so it must be abandoned. Collective.
    pub fn is_over(&self) -> Result<bool> {
        Ok(self.worker.total(if self.is_over_here() { u64::MAX >> 16 } else { self.work })?
            > self.most_work.min(u64::MAX >> 17))
    }

    /// The position in `points` of one of this worker's keys.
    pub fn hold(&mut self, key: &[u8]) -> Result<usize> {
        if let Some(&number) = self.numbers.get(key) {
            return Ok(number);
        }
        let point = self.view.point(key)?;
        let outcome = self.view.outcome(key)?;
        let links = point.as_ref().map(|point| point.links.clone());
        let label = links.as_ref().map(|links| self.labels.of(self.view, key, links)).transpose()?.flatten();
        let counted = (links.unwrap_or_default(), outcome.log_ratios.clone());
        self.bytes += 500 + 4 * key.len() + 2 * size_of_val(&counted.0[..]) + 4 * size_of_val(&counted.1[..]);
        let before = point.as_ref().map(|point| (point.id.clone(), outcome.clone()));
        self.numbers.insert(key.to_vec(), self.points.len());
        self.points.push(HeldPoint { key: key.to_vec(), point, label, before, outcome, counted });
        Ok(self.points.len() - 1)
    }

    /// One of this worker's regions.
    pub fn region(&mut self, id: RegionId) -> Result<&mut HeldRegion> {
        Ok(match self.regions.entry(id) {
            Entry::Occupied(held) => held.into_mut(),
            Entry::Vacant(place) => {
                let now = self.view.region(id)?;
                self.bytes += 300 + 4 * size_of_val(&now.state[..]);
                place.insert(HeldRegion { before: now.clone(), now })
            }
        })
    }

    /// Fetches one `part` of all regions of these points from their owners. Collective.
    pub fn regions_of<T: Serialize + DeserializeOwned>(
        &mut self,
        points: &[usize],
        part: impl Fn(&Region) -> T,
    ) -> Result<HashMap<RegionId, T>> {
        self.work += VISIT * points.len() as u64;
        let links = points.iter().flat_map(|&point| self.points[point].links());
        let ids = distinct(Vec::from_iter(links.map(|link| link.region).collect::<HashSet<_>>()));
        let worker = self.worker;
        let placement = self.view.placement;
        let parts = worker.ask(&ids, |&id| placement.owner_of_region(id), |&id| Ok(part(&self.region(id)?.now)))?;
        Ok(ids.into_iter().zip(parts).collect())
    }

    /// Lists, at their owners, the keys that are or were in the regions that any worker names. Collective.
    pub fn members(&mut self, own: Vec<RegionId>) -> Result<Vec<(RegionId, Vec<u8>)>> {
        let view = self.view;
        self.work += (own.len() * view.placement.shards) as u64;
        if self.is_over()? {
            return Ok(Vec::new());
        }
        let mut ids = self.worker.concatenate(own)?;
        ids.sort_unstable();
        ids.dedup();
        let mut members = Vec::new();
        let bytes_before = self.bytes;
        view.members(&ids, |id, key| {
            self.work += 1;
            self.bytes += 3 * key.len() + 100;
            if !self.is_over_here() {
                members.push((view.owner_of(key), (id, key.to_vec())));
            }
        })?;
        if !self.is_over_here() {
            self.bytes = bytes_before;
        }
        self.worker.route(members)
    }

    /// The position of the point with this key, if it is in the region and there is room for it.
    pub fn hold_member(&mut self, id: RegionId, key: &[u8]) -> Result<Option<usize>> {
        self.work += VISIT / 4;
        if self.is_over_here() {
            return Ok(None);
        }
        let number = self.hold(key)?;
        Ok(self.points[number].point.as_ref().is_some_and(|point| point.is_in(id)).then_some(number))
    }

    /// The positions of this worker's members of the regions that any worker names, each once. Collective.
    pub fn wake(&mut self, own: Vec<RegionId>) -> Result<Vec<usize>> {
        let mut woken = Vec::new();
        for (id, key) in self.members(own)? {
            woken.extend(self.hold_member(id, &key)?);
        }
        Ok(distinct(woken))
    }
}

pub(super) fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort_unstable();
    items.dedup();
    items
}
