//! What a store keeps for each region, so that a new point can take its link experts from its neighbours.

use super::features::RegionPart;
use super::links::operator::{Links, copy_columns};
use crate::base::error::Result;
use crate::engine::{Stripe, Sweeper, Weighting};
use crate::learn::methods::Problem;
use crate::model::score_formula::{FamilyRule, RegionState};
use crate::runtime::memory::Array;
use crate::store::{Relation, SegmentWriter, Store, UNREACHED};

/// For each own link region, the means that experts have asked to keep, one part after another.
pub(super) struct KeptMeans {
    /// A temporary store gets no new points, and keeps none.
    is_durable: bool,
    parts: Vec<Array<f32>>,
}

impl KeptMeans {
    pub fn new(store: &Store) -> Self {
        Self { is_durable: store.is_durable(), parts: Vec::new() }
    }

    pub fn values(&self) -> usize {
        self.parts.iter().map(Array::width).sum()
    }

    /// Keeps the first `columns` of the regions' `means`.
    pub fn keep(&mut self, links: &Links, means: &Array<f32>, columns: usize) -> Result<RegionPart> {
        let first = self.values();
        if self.is_durable {
            let mut kept = links.graph.streamed_region_array(columns)?;
            copy_columns(means, 0..columns, &mut kept, 0);
            self.parts.push(kept);
        }
        Ok(first..self.values())
    }

    /// Keeps the regions' means of the first `columns` of the points' `values`. Collective.
    pub fn keep_means_of(&mut self, links: &Links, values: &Array<f32>, columns: usize) -> Result<RegionPart> {
        if !self.is_durable {
            return Ok(0..0);
        }
        let means = links.steps(columns)?.means_of(values, columns)?;
        self.keep(links, &means, columns)
    }
}

/// What a durable store is given for its regions.
pub(super) struct RegionRows<'a> {
    pub rules: &'a [FamilyRule],
    pub reach: &'a Array<u32>,
    pub links: Option<&'a Links<'a>>,
    pub means: &'a KeptMeans,
}

impl RegionRows<'_> {
    /// Writes every region's depth and state, and notes how many are empty. Collective.
    pub fn write(&self, problem: Problem, store: &mut Store, segment: &mut SegmentWriter) -> Result<()> {
        let graph = problem.graph;
        let totals = self.totals(problem)?;
        let mut emptied = vec![0; graph.families.len()];
        let states = |stripe: &Stripe| {
            let width = RegionState::HEAD + self.means.values();
            let mut states = vec![0.0; stripe.rows.len() * width];
            for (state, total) in
                states.chunks_exact_mut(width).zip(totals.read(stripe.rows.clone()).chunks_exact(TOTALS_WIDTH))
            {
                state[0] = total[0];
                emptied[stripe.family] += u64::from(total[0] == 0.0 && self.rules[stripe.family] != FamilyRule::Unused);
            }
            self.fill_links(stripe, &mut states);
            states
        };
        graph.write_regions(Relation::REGION_STATES, segment, states)?;
        graph
            .write_regions(Relation::REGION_DEPTHS, segment, |stripe| self.reach.read(stripe.rows.clone()).to_vec())?;
        graph.worker.team.sum_counts(&mut emptied)?;
        for (family, emptied) in store.metadata.families.iter_mut().zip(emptied) {
            family.emptied = emptied as u32;
        }
        Ok(())
    }

    /// Gives a stripe of link regions its weights and values. One that no label reaches has nothing to say.
    fn fill_links(&self, stripe: &Stripe, states: &mut [f32]) {
        let Some(links) = self.links else { return };
        let Some(first) =
            links.families.contains(&stripe.family).then(|| links.graph.own_row(stripe.first())).flatten()
        else {
            return;
        };
        let rows = first..first + stripe.rows.len();
        let width = states.len() / rows.len();
        let weights = links.strengths.read(rows.clone()).iter().zip(self.reach.read(stripe.rows.clone()));
        for (state, (&strength, &depth)) in states.chunks_exact_mut(width).zip(weights) {
            state[1] = if depth == UNREACHED { 0.0 } else { strength };
        }
        let mut first = RegionState::HEAD;
        for part in &self.means.parts {
            let means = part.read(rows.clone()).chunks_exact(part.width());
            for (state, means) in states.chunks_exact_mut(width).zip(means) {
                state[first..][..means.len()].copy_from_slice(means);
            }
            first += part.width();
        }
    }

    /// Each own region's total weight, which updates keep current. Collective.
    fn totals(&self, problem: Problem) -> Result<Array<f32>> {
        let graph = problem.graph;
        let weighting = |rule: &FamilyRule| match rule {
            FamilyRule::Unused => Weighting::Skipped,
            FamilyRule::Free => Weighting::Stored,
            FamilyRule::Words { .. } => Weighting::Presence,
        };
        let mut sweeper = Sweeper::new(graph, TOTALS_WIDTH, self.rules.iter().map(weighting).collect())?;
        let mut totals = graph.streamed_region_array(TOTALS_WIDTH)?;
        sweeper.scatter(&mut totals, &mut |batch| {
            for (_, replies) in batch.families() {
                replies.fill(1.0);
            }
            Ok(())
        })?;
        Ok(totals)
    }
}

/// The least width that a sweep has.
const TOTALS_WIDTH: usize = 4;
