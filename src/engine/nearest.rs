//! The class of each point's nearest label, for points so far away that a method's signal has faded.
//!
//! It follows the search of [`Reach`]: a point takes the class that most of its regions of the depth before have, and
//! offers it to the rest. Votes and offers give the same value in any order, so the result does not depend on workers,
//! shards or memory.

use super::graph::{Graph, Shard};
use super::reach::{Frontier, Observer, Reach};
use super::transfer::Shared;
use crate::base::error::Result;
use crate::base::ids::{ClassId, FamilyId, PointId};
use crate::runtime::cluster::Block;
use crate::runtime::memory::Array;
use bytemuck::{Pod, Zeroable};
use std::sync::Arc;

/// How many points work under one lock of the regions' table.
const POINTS_PER_TURN: usize = 256;
/// How many slots the nodes compare in one superstep, divided by the number of nodes.
const SLOTS_PER_STEP: usize = 64 << 10;

/// The labels that are fewest steps away. All zeros means that none reaches here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NearestLabel {
    /// The depth plus one.
    rank: u32,
    first_class: ClassId,
    last_class: ClassId,
}

impl NearestLabel {
    /// Of equally near classes, the first.
    pub fn class(self) -> Option<ClassId> {
        (self.rank > 0).then_some(self.first_class)
    }

    /// Whether labels of different classes are equally near, through equally many of the point's regions.
    pub fn is_tie(self) -> bool {
        self.first_class != self.last_class
    }

    fn merged(self, other: Self) -> Self {
        if self.rank == other.rank {
            let first_class = self.first_class.min(other.first_class);
            let last_class = self.last_class.max(other.last_class);
            return Self { rank: self.rank, first_class, last_class };
        }
        if other.rank == 0 || (self.rank > 0 && self.rank < other.rank) { self } else { other }
    }

    /// The classes with the most votes. A step through a neighbourhood spans two edges, so labels one edge apart in distance
    /// can have the same depth. The nearer one then comes through more regions.
    pub fn elected(votes: &mut [ClassId], rank: u32) -> NearestLabel {
        votes.sort_unstable();
        let mut most = 0;
        let mut leaders = NearestLabel::default();
        for same in votes.chunk_by(|a, b| a == b) {
            if same.len() > most {
                most = same.len();
                leaders = NearestLabel { rank, first_class: same[0], last_class: same[0] };
            } else if same.len() == most {
                leaders.last_class = same[0];
            }
        }
        leaders
    }
}

/// A labelled point of a shard.
#[derive(Clone, Copy)]
pub(crate) struct Seed {
    pub point: PointId,
    pub class: ClassId,
}

/// A row for each own point, by a search through `families` from the `seeds` of each shard. It costs about twice a
/// [`Reach::search`]. Collective.
pub(crate) fn nearest_labels(
    graph: &Graph,
    families: &[FamilyId],
    seeds: impl Fn(&Shard) -> Vec<Seed>,
) -> Result<Array<NearestLabel>> {
    let mut points: Array<NearestLabel> = graph.point_array(1)?;
    for shard in &graph.shards {
        let rows = points.write(shard.rows.clone());
        for seed in seeds(shard) {
            let class = seed.class;
            rows[seed.point] = NearestLabel { rank: 1, first_class: class, last_class: class };
        }
    }
    let table = || Array::new(graph.worker.memory, graph.slots(), 1).map(Shared::new);
    let regions = graph.worker.team.per_process(table)?;
    let mut tracer = Tracer { graph, families, points, regions };
    let given = |shard: &Shard| seeds(shard).iter().map(|seed| seed.point).collect();
    Reach::search_with(graph, families, given, &mut tracer)?;
    Ok(tracer.points)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    slot: u64,
    label: NearestLabel,
}

struct Tracer<'a> {
    graph: &'a Graph<'a>,
    families: &'a [FamilyId],
    points: Array<NearestLabel>,
    /// A row for each slot, which the threads of a process share.
    regions: Arc<Shared<NearestLabel>>,
}

impl Observer for Tracer<'_> {
    fn points_entered(&mut self, shard: &Shard, points: &[usize], depth: u32) -> Result<()> {
        let rank = depth + 1;
        let mut slots = Vec::new();
        let mut offers = Vec::new();
        let mut votes = Vec::new();
        for turn in points.chunks(POINTS_PER_TURN) {
            let regions = self.regions.read();
            for &point in turn {
                slots.clear();
                for &family in self.families {
                    let first = self.graph.slots_of(family).start;
                    let rows = shard.adjacency[family].rows(point..point + 1)?;
                    slots.extend(rows.row(0).map(|(region, _)| first + region as usize));
                }
                slots.retain(|slot| self.graph.region_weights.get(slot) != Some(&0.0));
                let own = &mut self.points.row_mut(shard.rows.start + point)[0];
                if depth > 0 {
                    let nearest = slots.iter().map(|&slot| regions.row(slot)[0]).filter(|known| known.rank == depth);
                    votes.clear();
                    votes.extend(nearest.flat_map(|known| [known.first_class, known.last_class]));
                    *own = NearestLabel::elected(&mut votes, rank);
                }
                for &slot in &slots {
                    let known = regions.row(slot)[0];
                    if known.merged(*own) != known {
                        offers.push(Offer { slot: slot as u64, label: *own });
                    }
                }
            }
            drop(regions);
            self.accept(&offers);
            offers.clear();
        }
        Ok(())
    }

    /// The first thread of each node tells those of the others what its node has found.
    fn regions_entered(&mut self, frontier: &Frontier) -> Result<()> {
        let team = self.graph.worker.team;
        if team.nodes() == 1 {
            return Ok(());
        }
        if team.thread() > 0 {
            return team.process_barrier();
        }
        let all = self.graph.slots();
        let step = if frontier.list().is_some() { all } else { SLOTS_PER_STEP.div_ceil(team.nodes()) };
        for first in (0..all).step_by(step) {
            let slots: Vec<usize> = match frontier.list() {
                Some(slots) => slots.iter().map(|&slot| slot as usize).collect(),
                None => (first..all.min(first + step)).filter(|&slot| frontier.contains(slot)).collect(),
            };
            let regions = self.regions.read();
            let offers = slots.into_iter().map(|slot| Offer { slot: slot as u64, label: regions.row(slot)[0] });
            let offers: Vec<Offer> = offers.filter(|offer| offer.label.rank > 0).collect();
            drop(regions);
            for block in team.exchange_between_nodes(vec![Block::from_slice(&offers); team.nodes()])? {
                self.accept(block.as_slice());
            }
        }
        team.process_barrier()
    }
}

impl Tracer<'_> {
    fn accept(&self, offers: &[Offer]) {
        if offers.is_empty() {
            return;
        }
        let mut regions = self.regions.write();
        for offer in offers {
            let known = &mut regions.row_mut(offer.slot as usize)[0];
            *known = known.merged(offer.label);
        }
    }
}
