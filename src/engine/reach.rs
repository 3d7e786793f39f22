//! How far each point and region is from a label, by breadth-first search.
//!
//! A given point has depth 0, a region the least depth of its members, and any other point one more than the least
//! depth of its regions. Updates repair the depths, and explanations follow them down.

use super::graph::{Graph, Shard};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PointId};
use crate::runtime::memory::Array;
use crate::store::UNREACHED;
use crate::store::adjacency::Rows;

/// Looking up one region in one shard costs about as much as scanning this many points.
const LOOKUP_COST: usize = 100;
const WORDS_PER_STEP: usize = 32 << 10;

pub(crate) struct Reach {
    pub points: Array<u32>,
    pub regions: Array<u32>,
}

/// Follows a search, depth by depth.
pub(super) trait Observer {
    /// These points of a shard have just been given `depth`.
    fn points_entered(&mut self, shard: &Shard, points: &[usize], depth: u32) -> Result<()>;
    /// All workers' points of one depth are done, and have reached these regions. Collective.
    fn regions_entered(&mut self, frontier: &Frontier) -> Result<()>;
}

struct Unobserved;

impl Observer for Unobserved {
    fn points_entered(&mut self, _: &Shard, _: &[usize], _: u32) -> Result<()> {
        Ok(())
    }

    fn regions_entered(&mut self, _: &Frontier) -> Result<()> {
        Ok(())
    }
}

/// The regions first reached at one depth: as a list while they are few, and always as bits.
pub(super) struct Frontier {
    bits: Vec<u64>,
    listed: Vec<u64>,
    count: usize,
    longest_list: usize,
}

impl Frontier {
    /// Its slots, if they are few.
    pub fn list(&self) -> Option<&[u64]> {
        self.is_listed().then_some(&self.listed)
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.bits[slot / 64] >> (slot % 64) & 1 == 1
    }

    fn insert(&mut self, slot: usize) {
        self.bits[slot / 64] |= 1 << (slot % 64);
        self.count += 1;
        if self.is_listed() {
            self.listed.push(slot as u64);
        }
    }

    fn is_listed(&self) -> bool {
        self.count <= self.longest_list
    }

    fn clear(&mut self) {
        if self.is_listed() {
            for &slot in &self.listed {
                self.bits[slot as usize / 64] = 0;
            }
        } else {
            self.bits.fill(0);
        }
        self.listed.clear();
        self.count = 0;
    }
}

struct BreadthFirstSearch<'a> {
    graph: &'a Graph<'a>,
    families: &'a [FamilyId],
    seen: Vec<u64>,
    next: Frontier,
}

impl Reach {
    /// Searches through `families` from the points that `given` lists for each shard. Collective.
    pub fn search(graph: &Graph, families: &[FamilyId], given: impl Fn(&Shard) -> Vec<PointId>) -> Result<Self> {
        Self::search_with(graph, families, given, &mut Unobserved)
    }

    pub(super) fn search_with(
        graph: &Graph,
        families: &[FamilyId],
        given: impl Fn(&Shard) -> Vec<PointId>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        let words = graph.slots() / 64;
        let memory = graph.worker.memory;
        memory.require(3 * 8 * words, "this many regions")?;
        let mut reach =
            Self { points: graph.point_array(1)?, regions: Array::streamed(memory, graph.own_regions(), 1)? };
        reach.points.fill(UNREACHED);
        reach.regions.fill(UNREACHED);
        let longest_list = (graph.all_points as usize / graph.placement.shards / LOOKUP_COST).clamp(16, 1 << 12);
        let frontier = || Frontier { bits: vec![0; words], listed: Vec::new(), count: 0, longest_list };
        let mut search = BreadthFirstSearch { graph, families, seen: vec![0; words], next: frontier() };
        let mut current = frontier();
        // A region without weight leads nowhere.
        for (slot, _) in graph.region_weights.iter().filter(|(_, weight)| **weight == 0.0) {
            search.seen[slot / 64] |= 1 << (slot % 64);
        }
        let mut waiting: Vec<usize> = graph.shards.iter().map(Shard::len).collect();
        for depth in 0.. {
            for shard in graph.shards.iter().filter(|shard| shard.len() > 0) {
                let found = match depth {
                    0 => given(shard).into_iter().map(PointId::index).collect(),
                    _ if waiting[shard.index] == 0 => continue,
                    _ if current.is_listed() => search.members_of(shard, &current)?,
                    _ => search.scan(shard, &current, reach.points.read(shard.rows.clone()))?,
                };
                if !found.is_empty() {
                    let entered = search.enter(shard, &found, depth, reach.points.write(shard.rows.clone()))?;
                    waiting[shard.index] -= entered.len();
                    observer.points_entered(shard, &entered, depth)?;
                }
            }
            search.share()?;
            if search.next.count == 0 {
                break;
            }
            observer.regions_entered(&search.next)?;
            reach.note_regions(graph, &search.next, depth);
            std::mem::swap(&mut current, &mut search.next);
            search.next.clear();
        }
        Ok(reach)
    }

    fn note_regions(&mut self, graph: &Graph, frontier: &Frontier, depth: u32) {
        if frontier.is_listed() {
            for row in frontier.listed.iter().filter_map(|&slot| graph.row_of_slot(slot as usize)) {
                self.regions.row_mut(row)[0] = depth;
            }
            return;
        }
        for stripe in &graph.stripes {
            let depths = self.regions.write(stripe.rows.clone()).iter_mut().zip(stripe.first_slot..);
            for (own, _) in depths.filter(|&(_, slot)| frontier.contains(slot)) {
                *own = depth;
            }
        }
    }
}

impl BreadthFirstSearch<'_> {
    fn members_of(&self, shard: &Shard, frontier: &Frontier) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for &slot in &frontier.listed {
            let family = self.graph.family_of_slot(slot as usize);
            let region = (slot as usize - self.graph.slots_of(family).start) as u32;
            let visit = |_, points: &[u32], _: &[f32]| found.extend(points.iter().map(|&point| point as usize));
            shard.adjacency[family].members(region..region + 1, visit)?;
        }
        Ok(found)
    }

    fn rows<'s>(&self, shard: &'s Shard, points: std::ops::Range<usize>) -> Result<Vec<(usize, Rows<'s>)>> {
        let rows =
            |&family: &FamilyId| Ok((self.graph.slots_of(family).start, shard.adjacency[family].rows(points.clone())?));
        self.families.iter().map(rows).collect()
    }

    fn scan(&self, shard: &Shard, frontier: &Frontier, depths: &[u32]) -> Result<Vec<usize>> {
        self.graph.worker.team.check()?;
        let rows = self.rows(shard, 0..shard.len())?;
        let touches = |point| {
            rows.iter()
                .any(|(first, rows)| rows.row(point).any(|(region, _)| frontier.contains(first + region as usize)))
        };
        Ok((0..shard.len()).filter(|&point| depths[point] == UNREACHED && touches(point)).collect())
    }

    /// Gives `depth` to those of `points` that have none, puts their unseen regions next, and returns them.
    fn enter(&mut self, shard: &Shard, points: &[usize], depth: u32, depths: &mut [u32]) -> Result<Vec<usize>> {
        let (low, high) = points.iter().fold((usize::MAX, 0), |(low, high), &point| (low.min(point), high.max(point)));
        let rows = self.rows(shard, low..high + 1)?;
        let mut entered = Vec::new();
        for &point in points {
            if depths[point] == UNREACHED {
                depths[point] = depth;
                entered.push(point);
                for (first, rows) in &rows {
                    for (region, _) in rows.row(point - low) {
                        self.see(first + region as usize);
                    }
                }
            }
        }
        Ok(entered)
    }

    #[inline]
    fn see(&mut self, slot: usize) {
        if self.seen[slot / 64] >> (slot % 64) & 1 == 0 {
            self.seen[slot / 64] |= 1 << (slot % 64);
            self.next.insert(slot);
        }
    }

    /// Makes `next` the union of all workers'. Collective.
    fn share(&mut self) -> Result<()> {
        let team = self.graph.worker.team;
        let lists = team.all_gather(&self.next.is_listed().then(|| self.next.listed.clone()))?;
        if lists.iter().all(Option::is_some) {
            for slot in lists.into_iter().flatten().flatten() {
                self.see(slot as usize);
            }
            return Ok(());
        }
        for first in (0..self.seen.len()).step_by(WORDS_PER_STEP) {
            let words = first..self.seen.len().min(first + WORDS_PER_STEP);
            team.unite(&mut self.next.bits[words.clone()])?;
            for (seen, next) in self.seen[words.clone()].iter_mut().zip(&self.next.bits[words]) {
                *seen |= next;
            }
        }
        self.next.count = usize::MAX;
        Ok(())
    }
}
