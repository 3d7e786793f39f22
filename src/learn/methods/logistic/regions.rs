//! The penalty of [3.12]: the mutual information between points and labels within each free region, under the model.

use super::features::Features;
use super::kernel::softmax_columns;
use super::pass::{Passes, Scope, ScoredPoints};
use crate::base::error::Result;
use crate::base::ids::PerFamily;
use crate::engine::{Sweeper, Weighting, padded_width};
use crate::learn::fitting::Parameters;
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::point::{add_multiple, dot};
use crate::runtime::memory::Array;

/// A row of the sweeps holds a value for each class, and then the weight that went into them.
pub(super) struct RegionPenalty<'a> {
    problem: Problem<'a>,
    sweeper: Sweeper<'a, f64>,
    regions: Array<f64>,
    /// Each own point's probabilities, and later the penalty's derivatives by its scores.
    points: Array<f64>,
    /// The weight of all memberships, by which the derivatives are still to be divided.
    total: f64,
}

impl<'a> RegionPenalty<'a> {
    /// Collective.
    pub fn new(problem: Problem<'a>, features: &Features) -> Result<Self> {
        let graph = problem.graph;
        let classes = problem.given.classes.len();
        let weighting =
            |family| if features.regions.contains(&family) { Weighting::Stored } else { Weighting::Skipped };
        let width = padded_width(classes + 1);
        let sweeper = Sweeper::new(graph, width, graph.families.family_ids().map(weighting).collect())?;
        Ok(Self {
            problem,
            sweeper,
            regions: graph.region_array(width)?,
            points: graph.point_array(classes)?,
            total: 1.0,
        })
    }

    /// Returns the penalty, and prepares [`Self::reply`]. Collective.
    pub fn evaluate<T: Real>(&mut self, passes: &mut Passes<T>, weights: &Parameters) -> Result<f64> {
        let Self { problem: Problem { graph, config, .. }, sweeper, regions, points, .. } = self;
        let classes = points.width();
        let width = regions.width();
        passes.run(weights, Scope::All, None, &mut |block| {
            let Some((shard, own)) = &block.place else { return Ok(()) };
            softmax_columns(block.scores, own.len());
            for (point, row) in points.write(shard.rows_of(own)).chunks_exact_mut(classes).enumerate() {
                let probabilities = row.iter_mut().zip(block.scores[point..].iter().step_by(own.len()));
                for (kept, &p) in probabilities {
                    *kept = (p * block.counts[point]).wide();
                }
            }
            Ok(())
        })?;
        sweeper.scatter(regions, &mut |batch| {
            let rows = points.read(batch.rows());
            for (_, replies) in batch.families() {
                for (reply, row) in replies.chunks_exact_mut(width).zip(rows.chunks_exact(classes)) {
                    reply[..classes].copy_from_slice(row);
                    reply[classes] = row.iter().sum();
                }
            }
            Ok(())
        })?;
        let mut value = 0.0;
        let mut total = 0.0;
        for stripe in &graph.stripes {
            let family_weight = config.family(&graph.families[stripe.family]).weight;
            let rows = regions.write(stripe.rows.clone()).chunks_exact_mut(width).zip(graph.region_weights(stripe));
            for (row, own_weight) in rows.filter(|(row, _)| row[classes] > 0.0) {
                let members = row[classes];
                let weight = own_weight * config.regions.weight_of(family_weight, members);
                for sum in &mut row[..classes] {
                    let message = weight * logarithm(*sum / members);
                    value -= std::mem::replace(sum, message) * message;
                }
                row[classes] = weight;
                total += weight * members;
            }
        }
        sweeper.publish(|stripe, messages| messages.copy_from_slice(regions.read(stripe.rows.clone())))?;
        sweeper.gather(&mut |batch| {
            let rows = points.write(batch.rows());
            let mut sums = vec![0.0; batch.points.len() * width];
            for (_, own) in batch.families() {
                add_multiple(&mut sums, 1.0, own);
            }
            for (row, sums) in rows.chunks_exact_mut(classes).zip(sums.chunks_exact_mut(width)) {
                let weight = sums[classes];
                let pulls = &mut sums[..classes];
                for (pull, &p) in pulls.iter_mut().zip(&*row) {
                    let own = weight * logarithm(p);
                    value += p * own;
                    *pull = own - *pull;
                }
                let mean = dot(pulls, row);
                for (p, pull) in row.iter_mut().zip(pulls) {
                    *p *= *pull - mean;
                }
            }
            Ok(())
        })?;
        let mut sums = [value, total];
        graph.worker.team.sum(&mut sums)?;
        self.total = sums[1].max(1e-300);
        Ok(sums[0] / self.total)
    }

    /// Replaces the block's scores with `factor` times the penalty's derivatives.
    pub fn reply<T: Real>(&self, block: &mut ScoredPoints<T>, factor: f64) {
        let Some((shard, own)) = &block.place else { return };
        for (point, row) in self.points.read(shard.rows_of(own)).chunks_exact(self.points.width()).enumerate() {
            let replies = block.scores[point..].iter_mut().step_by(own.len()).zip(row);
            for (reply, derivative) in replies {
                *reply = T::of(derivative / self.total * factor);
            }
        }
    }
}

fn logarithm(probability: f64) -> f64 {
    probability.max(1e-300).ln()
}
