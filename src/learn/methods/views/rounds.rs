//! Follows a [`Plan`] for a method whose rounds leave a score for each view, and keeps the chosen round's beliefs.

use super::features::Features;
use crate::base::error::Result;
use crate::learn::decide::Beliefs;
use crate::learn::fitting::{Plan, Round, Schedule};
use crate::model::softmax;
use crate::results::{Fit, Pace};
use crate::runtime::memory::Array;

pub(in crate::learn::methods) struct Rounds<'a> {
    /// The chosen round's.
    pub beliefs: Beliefs<'a>,
    pub(super) region_depths: Array<u32>,
    plan: Plan,
    schedule: Schedule,
    pace: Pace,
    /// Lane 0's probabilities in the last round.
    before: Array<f64>,
    is_over: bool,
}

impl<'a> Rounds<'a> {
    /// Collective.
    pub fn new(features: &Features<'a>, plan: Plan, labels_alone_error: Option<f64>) -> Result<Self> {
        let graph = features.problem.graph;
        let reach = features.reach()?;
        let mut schedule = Schedule::default();
        schedule.fit.labels_alone_error = labels_alone_error;
        Ok(Self {
            beliefs: Beliefs::new(graph, features.problem.given, Some(reach.points))?,
            region_depths: reach.regions,
            plan,
            schedule,
            pace: Pace::start(graph, features.is_tiled()),
            before: graph.point_array(features.shape.classes)?,
            is_over: false,
        })
    }

    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Ends a round with the views' scores. Returns whether it is now the chosen one. Collective.
    pub fn end(&mut self, features: &Features, scores: &Array<f64>) -> Result<bool> {
        let number = self.schedule.fit.iterations + 1;
        let change = self.change(features, scores)?;
        let round = Round { change, held_back_errors: held_back_errors(features, scores)? };
        let longest = self.plan.longest.unwrap_or(number);
        features.problem.graph.worker.progress.say(format_args!("round {number} of {longest}"));
        let is_still = number > 1 && change < self.plan.tolerance;
        self.is_over = is_still || self.plan.ends_at(number);
        let is_chosen = self.schedule.note(&self.plan, round, is_still);
        if is_chosen {
            self.record(features, scores)?;
        }
        if !self.is_over {
            self.pace.lap();
        }
        Ok(is_chosen)
    }

    /// Collective.
    pub(super) fn stop(&mut self, features: &Features) -> Result<Fit> {
        let mut schedule = std::mem::take(&mut self.schedule);
        schedule.fit.pace = self.pace.stop(features.problem.graph)?;
        Ok(schedule.finish(&self.plan, &features.problem.config.solver))
    }

    /// The largest change of a probability since the last round.
    fn change(&mut self, features: &Features, scores: &Array<f64>) -> Result<f64> {
        let mut now = vec![0.0; features.shape.classes];
        let mut largest = 0.0f64;
        features.change_points(&mut self.before, |point, before| {
            features.shares.multiply(scores.row(point.row), 0, &mut now);
            softmax(&mut now);
            largest = before.iter().zip(&now).fold(largest, |largest, (a, b)| largest.max((a - b).abs()));
            before.copy_from_slice(&now);
        })?;
        features.problem.graph.worker.team.max(largest)
    }

    fn record(&mut self, features: &Features, scores: &Array<f64>) -> Result<()> {
        let shape = features.shape;
        let mut totals = Vec::new();
        self.beliefs.start_again();
        for shard in &features.problem.graph.shards {
            for points in shard.runs(2 * scores.width()) {
                totals.resize(points.len() * shape.width, 0.0);
                let rows = scores.read(shard.rows_of(&points)).chunks_exact(scores.width());
                for (total, row) in totals.chunks_exact_mut(shape.width).zip(rows) {
                    for lane in 0..shape.lanes {
                        features.shares.multiply(row, lane, &mut total[shape.lane(lane)]);
                    }
                }
                self.beliefs.record(shard, points, &totals, shape.width)?;
            }
        }
        Ok(())
    }
}

/// How many held-back labels the product of the views gets wrong, or leaves tied. Collective.
pub(super) fn held_back_errors(features: &Features, scores: &Array<f64>) -> Result<u64> {
    let graph = features.problem.graph;
    let shape = features.shape;
    let mut total = vec![0.0; shape.classes];
    let mut errors = 0;
    for shard in &graph.shards {
        for label in features.problem.given.of(shard) {
            let Some(lane) = (1..shape.lanes).find(|&lane| label.is_held_back_in(lane)) else { continue };
            features.shares.multiply(scores.row(shard.row_of(label.point())), lane, &mut total);
            errors += u64::from(total.iter().filter(|&&score| score >= total[label.class()] - 1e-9).count() > 1);
        }
    }
    graph.worker.total(errors)
}
