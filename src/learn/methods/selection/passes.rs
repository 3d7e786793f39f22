//! The sweeps that both criteria make. They are in f64, so that the order of a sum seldom decides a choice.

use super::leaders::Rank;
use super::state::Regions;
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, PerFamily, RegionId};
use crate::engine::{PointBatch, Sweeper, Weighting, padded_width};
use crate::learn::labels::Label;
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;

pub(super) struct Passes<'a> {
    pub problem: Problem<'a>,
    /// The lane whose labels count.
    pub lane: usize,
    /// Those that take part.
    pub families: Vec<FamilyId>,
    /// Each own region's total weight of members.
    pub totals: Array<f64>,
    /// Each own region's weighted sum of its members' hashes, as the bits of an f32.
    marks: Array<u32>,
    /// Each own region's sum of the last sweep's replies.
    pub sums: Array<f64>,
    pub sweeps: u64,
    sweeper: Sweeper<'a, f64>,
}

/// What a sweep tells of one point.
pub(super) struct SweptPoint<'a> {
    /// In an array over this worker's points.
    pub row: usize,
    /// Unless the lane holds it back.
    pub label: Option<Label<'a>>,
    /// The total weight of the regions heard, and then their weighted sum of log Q.
    pub sums: &'a [f64],
}

impl<'a> Passes<'a> {
    /// Collective.
    pub fn new(problem: Problem<'a>) -> Result<Self> {
        let Problem { graph, config, given } = problem;
        let is_used = |family: &FamilyId| {
            graph.families[*family].regions > 0 && config.family(&graph.families[*family]).weight > 0.0
        };
        let families: Vec<FamilyId> = graph.families.family_ids().filter(is_used).collect();
        if families.is_empty() {
            return Err(Error::input("no family of regions has a weight above 0"));
        }
        let weighting = |family| if is_used(&family) { Weighting::Stored } else { Weighting::Skipped };
        let width = padded_width(given.classes.len() + 2);
        let mut sweeper = Sweeper::new(graph, width, graph.families.family_ids().map(weighting).collect())?;
        let mut sums = graph.region_array(width)?;
        sweeper.scatter(&mut sums, &mut |batch| {
            let hashes = batch.shard.points.hashes_of(batch.points.clone())?;
            for (_, replies) in batch.families() {
                for (reply, hash) in replies.chunks_exact_mut(width).zip(hashes) {
                    reply[..2].copy_from_slice(&[1.0, (hash >> 40) as f64]);
                }
            }
            Ok(())
        })?;
        let mut totals = Array::streamed(graph.worker.memory, graph.own_regions(), 1)?;
        let mut marks = Array::streamed(graph.worker.memory, graph.own_regions(), 1)?;
        for rows in sums.chunks() {
            let own = marks.write(rows.clone()).iter_mut().zip(sums.read(rows.clone()).chunks_exact(width));
            for (mark, sums) in own {
                *mark = (sums[1] as f32).to_bits();
            }
            let sums = sums.read(rows.clone()).iter().step_by(width);
            for (total, sum) in totals.write(rows).iter_mut().zip(sums) {
                *total = *sum;
            }
        }
        Ok(Self { problem, lane: 0, families, totals, marks, sums, sweeps: 0, sweeper })
    }

    /// For one of this worker's regions.
    pub fn rank(&self, score: f64, region: RegionId) -> Rank {
        let mark = self.problem.graph.own_row(region).map_or(0, |row| self.marks.row(row)[0]);
        // Large regions have large sums, which must not put them last.
        Rank::new(score, region, mark.reverse_bits())
    }

    pub fn is_tiled(&self) -> bool {
        self.sweeper.is_tiled()
    }

    pub fn family_weight(&self, family: FamilyId) -> f64 {
        self.problem.config.family(&self.problem.graph.families[family]).weight
    }

    /// Each point hears its regions outside the family `silent`, and fills a reply of zeros that has two more values
    /// than there are classes. Collective.
    pub fn sweep(
        &mut self,
        regions: &Regions,
        silent: Option<FamilyId>,
        mut reply: impl FnMut(SweptPoint, &mut [f64]),
    ) -> Result<()> {
        self.publish(regions, silent)?;
        let given = self.problem.given;
        let lane = self.lane;
        let width = self.sums.width();
        let mut heard = Vec::new();
        let mut replies = Vec::new();
        self.sweeps += 1;
        self.sweeper.sweep(&mut self.sums, &mut |batch| {
            add_families(batch, width, &mut heard);
            replies.clear();
            replies.resize(heard.len(), 0.0);
            let labels = given.among(batch.shard, batch.points.clone());
            let mut labels = labels.filter(|label| !label.is_held_back_in(lane)).peekable();
            let rows = heard.chunks_exact(width).zip(replies.chunks_exact_mut(width));
            for ((point, row), (sums, own)) in batch.points.clone().zip(batch.rows()).zip(rows) {
                let label = labels.next_if(|label| label.point().index() == point);
                reply(SweptPoint { row, label, sums: &sums[..regions.width()] }, &mut own[..regions.width() + 1]);
            }
            for (_, rows) in batch.families() {
                rows.copy_from_slice(&replies);
            }
            Ok(())
        })
    }

    /// Visits each point's row with its [sums](Point::sums). Collective.
    pub fn gather(&mut self, regions: &Regions, mut visit: impl FnMut(usize, &[f64])) -> Result<()> {
        self.publish(regions, None)?;
        let width = self.sums.width();
        let mut heard = Vec::new();
        self.sweeper.gather(&mut |batch| {
            add_families(batch, width, &mut heard);
            for (row, sums) in batch.rows().zip(heard.chunks_exact(width)) {
                visit(row, &sums[..regions.width()]);
            }
            Ok(())
        })
    }

    fn publish(&mut self, regions: &Regions, silent: Option<FamilyId>) -> Result<()> {
        let width = self.sums.width();
        self.sweeper.publish(|stripe, messages| {
            messages.fill(0.0);
            let states = regions.read(stripe.rows.clone()).chunks_exact(regions.width());
            for (message, state) in messages.chunks_exact_mut(width).zip(states) {
                if state[0] > 0.0 && silent != Some(stripe.family) {
                    message[0] = state[0];
                    for (message, log_q) in message[1..].iter_mut().zip(&state[1..]) {
                        *message = state[0] * log_q;
                    }
                }
            }
        })
    }
}

fn add_families(batch: &mut PointBatch<f64>, width: usize, all: &mut Vec<f64>) {
    all.clear();
    all.resize(batch.points.len() * width, 0.0);
    for (_, sums) in batch.families() {
        for (all, sum) in all.iter_mut().zip(sums) {
            *all += *sum;
        }
    }
}
