//! Shares sums between nested regions (thesis 5.3.2), so that a sweep costs one membership for each path and not one
//! for each of its levels.
//!
//! A region's *parent* is the next larger region that its members are in, with `ratio` times their weight. A region
//! sends its parent's message along with its own, and passes its sum up to its parent. Points then need only what that
//! leaves unsaid: each membership, less what its children already bring to it. For a single path that is its last level.
//! Where two paths meet it is a negative weight, so the sums are the same whichever parents were found.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily};
use crate::engine::{Graph, Stripe};
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::score_formula::FamilyRule;
use crate::runtime::memory::Array;
use crate::store::adjacency::{Adjacency, RowsDraft};
use crate::store::{Role, Store};
use serde::{Deserialize, Serialize};

/// Only a family's largest regions, which have the first ids, get a parent. Every worker holds a row for each of them,
/// with this many values in all.
const MOST_VALUES: usize = 1 << 17;
/// Sharing must save this many memberships for each region that takes part, since it moves their rows twice more.
const LEAST_SAVING: u64 = 8;

#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
struct ParentEdge {
    /// Its id is smaller than the region's. None at the top.
    parent: Option<u32>,
    ratio: f32,
}

/// One family's parents.
struct Forest {
    family: FamilyId,
    links: Vec<ParentEdge>,
}

pub(super) struct SharedSums<'a> {
    /// The graph to sweep, which has only the memberships that are left.
    pub graph: Graph<'a>,
    forests: Vec<Forest>,
}

impl<'a> SharedSums<'a> {
    /// For the families of free regions that have `nesting`, if any gains. Collective.
    pub fn find(problem: Problem<'a>, store: &Store, rules: &[FamilyRule]) -> Result<Option<Self>> {
        let Problem { graph, config, given } = problem;
        let worker = graph.worker;
        let most_regions = MOST_VALUES / (given.classes.len() * given.lanes).max(1);
        let mut shared: Option<Self> = None;
        for (family, rule) in rules.with_ids() {
            if *rule != FamilyRule::Free || config.family(&graph.families[family]).nesting.is_none() {
                continue;
            }
            let forest = Forest::find(graph, family, most_regions)?;
            let mut scratch = Store::temporary();
            let mut segment = scratch.writer(worker, Role::Graph)?;
            let mut left = 0;
            for shard in &graph.shards {
                let rows = forest.rows_left(&shard.adjacency[family], shard.len())?;
                left += rows.regions.len() as u64;
                rows.write(family, shard.number, &mut segment)?;
            }
            let left = worker.total(left)?;
            if left + LEAST_SAVING * forest.links.len() as u64 >= graph.families[family].memberships {
                continue;
            }
            scratch.push(worker, Role::Graph, segment)?;
            let shared = shared.get_or_insert_with(|| Self { graph: Graph::open(worker, store), forests: Vec::new() });
            shared.graph.families[family].memberships = left;
            for shard in &mut shared.graph.shards {
                shard.adjacency[family] = Adjacency::open(&scratch, family, shard.number);
            }
            shared.forests.push(forest);
        }
        Ok(shared)
    }

    /// How many memberships a sweep no longer reads.
    pub fn saving(&self, whole: &Graph) -> u64 {
        let saved = |forest: &Forest| {
            whole.families[forest.family].memberships - self.graph.families[forest.family].memberships
        };
        self.forests.iter().map(saved).sum()
    }

    /// Adds its ancestors' messages to each region's. `fill` gives a stripe's own messages. Collective.
    pub fn inherit<T: Real>(&self, width: usize, mut fill: impl FnMut(&Stripe, &mut [T])) -> Result<Vec<RegionRows>> {
        let mut tables = Vec::new();
        for forest in &self.forests {
            let mut table = forest.collect(&self.graph, width, &mut fill)?;
            for (region, link) in forest.links.iter().enumerate() {
                if let Some(parent) = link.parent {
                    table.add_row(parent as usize, region, link.ratio);
                }
            }
            tables.push(table);
        }
        Ok(tables)
    }

    /// Adds each region's sum to its ancestors'. Collective.
    pub fn pass_up<T: Real>(&self, sums: &mut Array<T>) -> Result<()> {
        for forest in &self.forests {
            let read = |stripe: &Stripe, rows: &mut [T]| rows.copy_from_slice(sums.read(stripe.rows.clone()));
            let mut table = forest.collect(&self.graph, sums.width(), read)?;
            for (region, link) in forest.links.iter().enumerate().rev() {
                if let Some(parent) = link.parent {
                    table.add_row(region, parent as usize, link.ratio);
                }
            }
            for stripe in forest.stripes(&self.graph) {
                table.overwrite(stripe, sums.write(stripe.rows.clone()));
            }
        }
        Ok(())
    }
}

impl Forest {
    /// In a point's row, which ascends by id, a region's parent is the entry before it, unless another path's region
    /// lies between them. So the parent is the least of those entries over all members. Collective.
    fn find(graph: &Graph, family: FamilyId, most_regions: usize) -> Result<Self> {
        let regions = most_regions.min(graph.families[family].regions as usize);
        let mut own: Vec<Option<ParentEdge>> = vec![None; regions];
        let keep_least = |least: &mut Option<ParentEdge>, link: ParentEdge| {
            if least.is_none_or(|least| link < least) {
                *least = Some(link);
            }
        };
        for shard in &graph.shards {
            let rows = shard.adjacency[family].rows(0..shard.len())?;
            for point in 0..shard.len() {
                let mut row: Vec<(u32, f32)> = rows.row(point).collect();
                row.sort_unstable_by_key(|&(region, _)| region);
                let mut parent = None;
                let mut parent_weight = 0.0;
                for (region, weight) in row.into_iter().take_while(|&(region, _)| (region as usize) < regions) {
                    let ratio: f32 = parent_weight / weight;
                    // A weight far above its child's would drown the child's message in rounding.
                    let link = if ratio <= 2.0 {
                        ParentEdge { parent, ratio }
                    } else {
                        ParentEdge { parent: None, ratio: 0.0 }
                    };
                    keep_least(&mut own[region as usize], link);
                    parent = Some(region);
                    parent_weight = weight;
                }
            }
        }
        for found in graph.worker.team.all_gather(&own)? {
            for (least, link) in own.iter_mut().zip(found) {
                if let Some(link) = link {
                    keep_least(least, link);
                }
            }
        }
        let links = own.into_iter().map(|link| link.unwrap_or(ParentEdge { parent: None, ratio: 0.0 })).collect();
        Ok(Self { family, links })
    }

    /// A shard's memberships, less what each brings to its parent.
    fn rows_left(&self, adjacency: &Adjacency, points: usize) -> Result<RowsDraft> {
        let rows = adjacency.rows(0..points)?;
        let mut left = RowsDraft::default();
        let mut terms = Vec::new();
        for point in 0..points {
            terms.clear();
            for (region, weight) in rows.row(point) {
                terms.push((region, weight));
                if let Some(&ParentEdge { parent: Some(parent), ratio }) = self.links.get(region as usize) {
                    terms.push((parent, -weight * ratio));
                }
            }
            terms.sort_by_key(|&(region, _)| region);
            for same in terms.chunk_by(|(a, _), (b, _)| a == b) {
                let (region, first) = same[0];
                let weight: f32 = same.iter().map(|&(_, weight)| weight).sum();
                // What is left of a weight that its child brings in full is the rounding of the ratio.
                if weight.abs() > 2.0 * f32::EPSILON * first.abs() {
                    left.push(region, weight);
                }
            }
            left.end_row();
        }
        Ok(left)
    }

    /// This worker's stripes that hold a region with a link.
    fn stripes<'g>(&'g self, graph: &'g Graph) -> impl Iterator<Item = &'g Stripe> {
        let is_linked =
            |stripe: &&Stripe| stripe.family == self.family && (stripe.first_region as usize) < self.links.len();
        graph.stripes.iter().filter(is_linked)
    }

    /// The rows that all workers `fill` in for their stripes. Collective.
    fn collect<T: Real>(
        &self,
        graph: &Graph,
        width: usize,
        mut fill: impl FnMut(&Stripe, &mut [T]),
    ) -> Result<RegionRows> {
        let mut values = vec![0.0; self.links.len() * width];
        for stripe in self.stripes(graph) {
            let mut rows = vec![T::ZERO; stripe.rows.len() * width];
            fill(stripe, &mut rows);
            for (value, own) in values[stripe.first_region as usize * width..].iter_mut().zip(rows) {
                *value = own.wide();
            }
        }
        // Each value has one owner and is 0 elsewhere, so this sum does not depend on the workers.
        graph.worker.team.sum(&mut values)?;
        Ok(RegionRows { family: self.family, width, values })
    }
}

/// A row for each of a family's linked regions.
pub(super) struct RegionRows {
    family: FamilyId,
    width: usize,
    values: Vec<f64>,
}

impl RegionRows {
    fn add_row(&mut self, from: usize, to: usize, times: f32) {
        for column in 0..self.width {
            self.values[to * self.width + column] += f64::from(times) * self.values[from * self.width + column];
        }
    }

    /// Replaces those of a stripe's rows that the table has.
    pub fn overwrite<T: Real>(&self, stripe: &Stripe, rows: &mut [T]) {
        if stripe.family == self.family {
            let own = self.values.get(stripe.first_region as usize * self.width..).unwrap_or_default();
            for (row, &value) in rows.iter_mut().zip(own) {
                *row = T::of(value);
            }
        }
    }
}
