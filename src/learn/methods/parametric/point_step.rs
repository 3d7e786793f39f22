//! What a batch of points does in a sweep, which for one region is EM's expectation step.

use super::rematch::Confusion;
use super::roles::Roles;
use super::view::{Mixtures, View};
use crate::base::error::Result;
use crate::base::ids::PointId;
use crate::config::FirstCount;
use crate::engine::PointBatch;
use crate::learn::decide::Beliefs;
use crate::learn::labels::Label;
use crate::learn::methods::Problem;
use crate::model::point::{RowShape, add_scaled, first_largest};
use crate::model::{soft_label, softmax};
use crate::runtime::memory::Array;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    /// The points reply with their labels alone.
    Start,
    Move,
    /// The points' distributions are the result, and the parameters stay.
    Record,
}

/// The parameters that every worker holds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Parameters {
    /// Lane after lane.
    pub log_priors: Vec<f64>,
    /// One for each view.
    pub mixtures: Vec<Mixtures>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SweepStatistics {
    /// The largest change of a probability in lane 0.
    pub change: f64,
    pub held_back_errors: f64,
    /// Minus the log likelihood [3.30].
    pub loss: f64,
}

pub(super) struct PointStep<'a> {
    pub problem: Problem<'a>,
    pub roles: Roles,
    pub shape: RowShape,
    pub views: Vec<View>,
    pub parameters: Parameters,
    /// For each own point, 1 ÷ its weight in all free regions, if there are any.
    pub free_inverses: Option<Array<f64>>,
    /// Lane 0's distributions in the sweep before.
    pub watched: Array<f64>,
    pub beliefs: Beliefs<'a>,
    /// The sum of the points' distributions, lane after lane.
    pub class_totals: Vec<f64>,
    pub findings: SweepStatistics,
    /// Only in a sweep after which classes may change places.
    pub confusion: Option<Confusion>,
}

impl PointStep<'_> {
    pub fn run(&mut self, batch: &mut PointBatch<f64>, pass: Pass) -> Result<()> {
        let shard = batch.shard;
        let points = batch.points.clone();
        let RowShape { classes, lanes, width } = self.shape;
        let mut scores = self.add_up(batch);
        let given = self.problem.given;
        let mut distributions = vec![0.0; scores.len()];
        let mut labels = given.among(shard, points.clone()).peekable();
        let rows = scores.chunks_exact_mut(width).zip(distributions.chunks_exact_mut(width));
        for (point, (scores, distributions)) in points.clone().zip(rows) {
            for (index, view) in self.views.iter_mut().enumerate() {
                view.score(shard, PointId::new(point), self.parameters.mixtures.get(index), scores)?;
                if pass == Pass::Start && !self.parameters.mixtures.is_empty() {
                    view.prefer_nearest();
                }
            }
            if self.free_inverses.as_ref().is_some_and(|inverses| inverses.row(shard.rows.start + point)[0] == 0.0) {
                for score in scores.iter_mut() {
                    *score *= self.roles.gain_when_alone();
                }
            }
            let label = labels.next_if(|label| label.point().index() == point);
            for lane in 0..lanes {
                let columns = self.shape.lane(lane);
                self.settle(pass, label, lane, &scores[columns.clone()], &mut distributions[columns]);
            }
            if pass != Pass::Record {
                for view in self.views.iter_mut() {
                    view.count(distributions);
                }
                for (total, share) in self.class_totals.iter_mut().zip(&*distributions) {
                    *total += share;
                }
            }
        }
        let before = self.watched.write(batch.rows()).chunks_exact_mut(classes);
        for (before, &now) in before.zip(distributions.chunks_exact(width)).flat_map(|(a, b)| a.iter_mut().zip(b)) {
            self.findings.change = self.findings.change.max((now - std::mem::replace(before, now)).abs());
        }
        if pass == Pass::Record {
            self.beliefs.record(shard, points.clone(), &scores, width)?;
            for label in given.among(shard, points.clone()) {
                let settled = &distributions[(label.point().index() - points.start) * width..][..classes];
                self.beliefs.settle(shard.row_of(label.point()), settled);
            }
        }
        for (family, replies) in batch.families() {
            replies.copy_from_slice(&distributions);
            if self.roles.families[family].is_free {
                to_deviations(replies, self.shape);
            }
        }
        Ok(())
    }

    /// The points' scores from all but their vectors.
    fn add_up(&self, batch: &mut PointBatch<f64>) -> Vec<f64> {
        let rows = batch.rows();
        let width = self.shape.width;
        let mut priors: Vec<f64> = self.parameters.log_priors.iter().map(|prior| self.roles.prior * prior).collect();
        priors.resize(width, 0.0);
        let mut scores = priors.repeat(rows.len());
        for (family, sums) in batch.families() {
            let factors = match (self.roles.families[family].words, &self.free_inverses) {
                (None, Some(inverses)) => {
                    inverses.read(rows.clone()).iter().map(|inverse| inverse * self.roles.free).collect()
                }
                (factor, _) => vec![factor.unwrap_or(0.0); rows.len()],
            };
            add_scaled(&mut scores, sums, &factors, width);
        }
        scores
    }

    /// A point's distribution in one lane. At the start, a point that does not count has only zeros.
    fn settle(&mut self, pass: Pass, label: Option<Label>, lane: usize, scores: &[f64], distribution: &mut [f64]) {
        let Problem { graph, config, .. } = self.problem;
        distribution.copy_from_slice(scores);
        let log_likelihood = match (label.filter(|label| !label.is_held_back_in(lane)), pass) {
            (Some(label), _) => {
                if let Some(confusion) = &mut self.confusion {
                    let first = self.shape.lane(lane).start;
                    confusion.count(first + label.class().index(), first + first_largest(scores));
                }
                let pull = config.labels.doubt + config.labels.lambda / graph.all_points as f64;
                let pull = if pass == Pass::Start { 0.0 } else { pull };
                soft_label::settle(distribution, &label.distribution(scores.len()), pull);
                scores.iter().zip(&*distribution).map(|(score, share)| score * share).sum()
            }
            (None, Pass::Start) => {
                let counts = config.parametric.start == FirstCount::Uniform;
                return distribution.fill(if counts { 1.0 / scores.len() as f64 } else { 0.0 });
            }
            (None, _) => {
                let is_wrong =
                    |label: Label| scores.iter().filter(|&&score| score >= scores[label.class()]).count() > 1;
                self.findings.held_back_errors += f64::from(label.is_some_and(is_wrong));
                softmax(distribution)
            }
        };
        self.findings.loss -= if lane == 0 { log_likelihood } else { 0.0 };
    }
}

/// A point that does not count yet has the deviation of the uniform distribution.
fn to_deviations(rows: &mut [f64], RowShape { classes, lanes, width }: RowShape) {
    for lane in rows.chunks_exact_mut(width).flat_map(|row| row.chunks_exact_mut(classes).take(lanes)) {
        let total: f64 = lane.iter().sum();
        for value in lane.iter_mut() {
            *value = *value * classes as f64 - total;
        }
    }
}
