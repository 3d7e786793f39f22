//! The labels' log loss plus a penalty, for each label, with its gradient.

use super::columns::{add_mixed, products};
use super::features::Features;
use super::pass::{Passes, Scope, ScoredPoints};
use super::penalty::Sums;
use super::regions::RegionPenalty;
use crate::base::error::{Error, Result};
use crate::config::Penalty;
use crate::learn::fitting::Parameters;
use crate::learn::methods::Problem;
use crate::model::point::{add_multiple, dot};
use crate::model::{Real, softmax};

/// What validation chooses among.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub penalty: Penalty,
    pub lambda: f64,
    pub tau: f64,
    /// Without it, the intercepts stay as they start.
    pub fits_intercepts: bool,
}

/// One function to minimise.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub setting: Setting,
    /// Whose labels count.
    pub lane: usize,
    pub scope: Scope,
    /// What an unlabelled point's own label counts for under [4.26], on the way up to 1.
    pub trust: f64,
}

/// How a model fares on the labels that its lane holds back.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub right: f64,
    pub wrong: f64,
    pub squared_error: f64,
}

pub(super) struct Objective<'a, T> {
    pub problem: Problem<'a>,
    pub features: &'a Features,
    pub passes: Passes<'a, T>,
    regions: Option<RegionPenalty<'a>>,
}

impl<'a, T: Real> Objective<'a, T> {
    /// Collective.
    pub fn new(problem: Problem<'a>, features: &'a Features) -> Result<Self> {
        let mut passes = Passes::new(problem, features, problem.given.classes.len())?;
        if features.words.is_none() {
            passes.draw_sample(problem.config.logistic.sample)?;
        }
        let regions = (!features.regions.is_empty()).then(|| RegionPenalty::new(problem, features)).transpose()?;
        Ok(Self { problem, features, passes, regions })
    }

    /// How many labels a lane has.
    pub fn labels(&self, lane: usize) -> f64 {
        self.problem.given.counts[lane].iter().sum::<f64>().max(1.0)
    }

    /// Returns the value, and sets the gradient. Collective.
    pub fn evaluate(&mut self, weights: &Parameters, task: Task, gradient: &mut Parameters) -> Result<f64> {
        let Problem { graph, config, .. } = self.problem;
        let classes = weights.intercepts.len();
        let Setting { penalty, lambda, tau, fits_intercepts } = task.setting;
        let scale = 1.0 / self.labels(task.lane);
        let points = self.passes.points_in(task.scope).max(1) as f64;
        let (scope, share, ridge) = match penalty {
            Penalty::Empirical | Penalty::Kernel => (task.scope, lambda / points, config.logistic.ridge),
            Penalty::Regions => (Scope::All, lambda, config.logistic.ridge),
            Penalty::Transductive => (task.scope, task.trust * self.features.points as f64 / points, lambda),
            Penalty::Plain => (Scope::Labelled, 0.0, lambda),
        };
        let mut regions = if penalty == Penalty::Regions { self.regions.as_mut() } else { None };
        let of_regions = regions.as_mut().map_or(Ok(0.0), |regions| regions.evaluate(&mut self.passes, weights))?;
        let products = products(weights, graph.worker)?;
        let mut sums = Sums::<T>::new(classes, &products);
        self.passes.run(weights, scope, Some(&mut *gradient), &mut |block| {
            let labels = block.labels.iter().filter(|(_, label)| !label.is_held_back_in(task.lane));
            let labelled: Vec<_> = labels.map(|&(point, label)| (point, label, log_softmax(block, point))).collect();
            for count in block.counts.iter_mut() {
                *count *= T::of(share * scale);
            }
            match (penalty, &regions) {
                (_, Some(regions)) => regions.reply(block, share * scale),
                (Penalty::Empirical, _) => sums.add_empirical(block.scores, block.counts),
                (Penalty::Kernel, _) => sums.add_kernel(block.scores, block.counts, tau),
                (Penalty::Transductive, _) => {
                    for &(point, ..) in labelled.iter() {
                        block.counts[point] = T::ZERO;
                    }
                    sums.add_transductive(block.scores, block.counts);
                }
                _ => block.scores.fill(T::ZERO),
            }
            for (point, label, logs) in labelled {
                let replies = block.scores[point..].iter_mut().step_by(block.counts.len());
                for ((reply, log), given) in replies.zip(logs).zip(label.distribution(classes)) {
                    sums.value -= scale * given * log;
                    *reply += T::of(scale * (log.exp() - given));
                }
            }
            Ok(())
        })?;
        let Sums { value, by_distance: mut totals, .. } = sums;
        totals.push(value);
        graph.worker.team.sum(&mut totals)?;
        add_mixed(gradient, &formula(classes, &totals, scale * ridge), weights);

        // A slight ridge keeps the intercept finite for a class that has no label in this lane.
        let slight = scale * config.logistic.ridge;
        if fits_intercepts {
            add_multiple(&mut gradient.intercepts, 2.0 * slight, &weights.intercepts)
        } else {
            gradient.intercepts.fill(0.0)
        }
        let squares: f64 = products.iter().step_by(classes + 1).sum();
        let value = totals[classes * classes]
            + scale * (ridge * squares + share * of_regions)
            + slight * dot(&weights.intercepts, &weights.intercepts);
        if !value.is_finite() {
            graph.worker.team.check()?;
            return Err(Error::input(
                "the objective of `logistic` is too large to compute: lower --lambda or the families' weights, or \
                 set logistic.scaling=family",
            ));
        }
        Ok(value)
    }

    /// Collective.
    pub fn mark(&mut self, weights: &Parameters, lane: usize) -> Result<Marks> {
        let mut marks = [0.0; 3];
        self.passes.run(weights, Scope::Labelled, None, &mut |block| {
            for &(point, label) in block.labels.iter().filter(|(_, label)| label.is_held_back_in(lane)) {
                let logs = log_softmax(block, point);
                let is_right = logs.iter().filter(|&&log| log >= logs[label.class()]).count() == 1;
                marks[if is_right { 0 } else { 1 }] += 1.0;
                let gaps = logs.iter().zip(label.distribution(logs.len())).map(|(log, given)| log.exp() - given);
                marks[2] += gaps.map(|gap| gap * gap).sum::<f64>();
            }
            Ok(())
        })?;
        self.problem.graph.worker.team.sum(&mut marks)?;
        let [right, wrong, squared_error] = marks;
        Ok(Marks { right, wrong, squared_error })
    }
}

fn log_softmax<T: Real>(block: &ScoredPoints<T>, point: usize) -> Vec<f64> {
    let scores = || block.scores[point..].iter().step_by(block.counts.len()).map(|score| score.wide());
    let normaliser = softmax(&mut Vec::from_iter(scores()));
    scores().map(|score| score - normaliser).collect()
}

/// The matrix that turns the weights into the gradient of the ridge and of the distances between classes.
fn formula(classes: usize, by_distance: &[f64], ridge: f64) -> Vec<f64> {
    let mut matrix = vec![0.0; classes * classes];
    for j in 0..classes {
        matrix[j * classes + j] += 2.0 * ridge;
        for k in j + 1..classes {
            let pull = 2.0 * by_distance[j * classes + k];
            for (own, other) in [(j, k), (k, j)] {
                matrix[own * classes + own] += pull;
                matrix[own * classes + other] -= pull;
            }
        }
    }
    matrix
}
