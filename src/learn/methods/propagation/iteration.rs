//! One sweep, from the regions' state to their next.

use super::components::Components;
use super::nested::SharedSums;
use super::point_step::{Extras, PointStep, SweepStatistics};
use super::weights::Weights;
use crate::base::error::Result;
use crate::engine::{Graph, Stripe, Sweeper, padded_width};
use crate::learn::decide::Beliefs;
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::point::{RowShape, scale_rows};
use crate::model::score_formula::FamilyRule;
use crate::results::Pace;
use crate::runtime::memory::Array;

pub(super) struct Iteration<'a, 's, T> {
    pub problem: Problem<'a>,
    pub step: PointStep<'a, T>,
    sweeper: Sweeper<'s, T>,
    shared: Option<&'s SharedSums<'s>>,
    factors: Vec<T>,
}

impl<'a, 's, T: Real> Iteration<'a, 's, T> {
    /// Collective.
    pub fn new(
        problem: Problem<'a>,
        mut weights: Weights<T>,
        components: Option<Components>,
        depths: Array<u32>,
        shared: Option<&'s SharedSums<'s>>,
    ) -> Result<Self>
    where
        'a: 's,
    {
        let Problem { graph, given, .. } = problem;
        let split = components.as_ref().map(|components| &components.split);
        let classes = split.map_or(given.classes.len(), |split| split.columns());
        let lanes = given.lanes;
        let log_priors = |lane| match split {
            Some(split) => split.log_priors(&given.shares(lane)),
            None => given.shares(lane).into_iter().map(f64::ln).collect(),
        };
        let priors = (0..lanes).flat_map(log_priors).map(T::of).collect();
        weights.formula.split = split.cloned();
        let shape = RowShape { classes, lanes, width: padded_width(classes * lanes) };
        let swept: &'s Graph<'s> = match shared {
            Some(shared) => &shared.graph,
            None => graph,
        };
        let sweeper = Sweeper::new(swept, shape.width, weights.weightings())?;
        let step = PointStep {
            given,
            shape,
            weights,
            beliefs: Beliefs::new(graph, given, Some(depths))?,
            extras: Extras::default(),
            findings: SweepStatistics::default(),
            watched: None,
            priors,
            components,
            factors: Vec::new(),
        };
        Ok(Self { problem, step, sweeper, shared, factors: Vec::new() })
    }

    pub fn new_state(&self) -> Result<Array<T>> {
        self.problem.graph.region_array(self.step.shape.width)
    }

    pub fn start_clock(&self) -> Pace {
        Pace::start(self.problem.graph, self.sweeper.is_tiled())
    }

    /// The state that the given points alone lead to. Collective.
    pub fn start(&mut self, state: &mut Array<T>) -> Result<()> {
        self.sweeper.scatter(state, &mut |batch| self.step.start(batch))?;
        self.region_step(state, self.problem.config.words.first_smoothing)
    }

    /// Runs the point step on `state`, and then the region step if there is a `result` to take it. Collective.
    pub fn sweep(
        &mut self,
        state: &Array<T>,
        result: Option<&mut Array<T>>,
        extras: Extras,
    ) -> Result<SweepStatistics> {
        let graph = self.problem.graph;
        let shape = self.step.shape;
        let mut own_messages = |stripe: &Stripe, messages: &mut [T]| {
            messages.copy_from_slice(state.read(stripe.rows.clone()));
            if self.step.weights.formula.families[stripe.family] == FamilyRule::Free {
                self.step.weights.formula.geometry.send(messages, shape);
            }
            self.factors.clear();
            self.factors.extend(self.step.weights.of_regions(stripe.rows.clone()).iter().map(|region| region[2]));
            scale_rows(messages, &self.factors, shape.width);
        };
        let inherited = match self.shared {
            Some(shared) => shared.inherit(shape.width, &mut own_messages)?,
            None => Vec::new(),
        };
        self.sweeper.publish(|stripe, messages| {
            own_messages(stripe, messages);
            for table in &inherited {
                table.overwrite(stripe, messages);
            }
        })?;
        if extras.watches && self.step.watched.is_none() {
            self.step.watched = Some(graph.point_array(shape.classes)?);
        }
        if extras.records {
            self.step.beliefs.start_again();
        }
        (self.step.extras, self.step.findings) = (extras, SweepStatistics::default());
        match result {
            None => self.sweeper.gather(&mut |batch| self.step.run(batch))?,
            Some(result) => {
                self.sweeper.sweep(result, &mut |batch| self.step.run(batch))?;
                self.region_step(result, self.problem.config.words.smoothing)?;
            }
        }
        let add = |a: SweepStatistics, b: SweepStatistics| SweepStatistics {
            change: a.change.max(b.change),
            held_back_errors: a.held_back_errors + b.held_back_errors,
            divergence: a.divergence + b.divergence,
            loss: a.loss + b.loss,
        };
        Ok(graph.worker.team.all_gather(&self.step.findings)?.into_iter().fold(SweepStatistics::default(), add))
    }

    fn region_step(&self, sums: &mut Array<T>, smoothing: f64) -> Result<()> {
        if let Some(shared) = self.shared {
            shared.pass_up(sums)?;
        }
        region_step(self.problem.graph, &self.step.weights, self.step.shape, sums, smoothing)
    }
}

/// Turns sums of replies into states: a free region's mean deviation, or a word's smoothed log count. Collective.
pub(in crate::learn::methods) fn region_step<T: Real>(
    graph: &Graph,
    weights: &Weights<T>,
    shape: RowShape,
    sums: &mut Array<T>,
    smoothing: f64,
) -> Result<()> {
    let width = shape.width;
    let mut factors = Vec::new();
    let mut totals = vec![0.0; graph.families.len() * width];
    for stripe in &graph.stripes {
        let rule = weights.formula.families[stripe.family];
        factors.clear();
        factors.extend(weights.of_regions(stripe.rows.clone()).iter().map(|&[_, total, weight]| match rule {
            FamilyRule::Words { median, .. } => T::of(median) * weight,
            FamilyRule::Free if total > T::of(f64::from(f32::MIN_POSITIVE)) => T::ONE / total,
            _ => T::ZERO,
        }));
        let rows = sums.write(stripe.rows.clone());
        scale_rows(rows, &factors, width);
        if matches!(rule, FamilyRule::Words { .. }) {
            for row in rows.chunks_exact(width) {
                for (total, count) in totals[stripe.family.index() * width..].iter_mut().zip(row) {
                    *total += count.wide();
                }
            }
        }
    }
    if !weights.formula.has_words() {
        return Ok(());
    }
    graph.worker.team.sum(&mut totals)?;
    let scalings: Vec<_> = totals
        .chunks_exact(width)
        .zip(&graph.families)
        .map(|(totals, family)| equalise::<T>(totals, shape, family.regions.into(), smoothing))
        .collect();
    for stripe in graph.stripes.iter().filter(|stripe| weights.word_inverses[stripe.family].is_some()) {
        let rows = sums.write(stripe.rows.clone());
        let (factors, offsets) = &scalings[stripe.family];
        for row in rows.chunks_exact_mut(width) {
            let columns = row.iter_mut().zip(factors).zip(offsets);
            for ((count, &factor), &offset) in columns {
                *count = *count * factor + offset;
            }
        }
        T::ln_1p_all(rows);
    }
    Ok(())
}

/// The factor and offset that give each class of a lane the same total, in units of `smoothing`. A class that has no
/// words spreads its total evenly.
fn equalise<T: Real>(totals: &[f64], shape: RowShape, words: f64, smoothing: f64) -> (Vec<T>, Vec<T>) {
    let mut factors = vec![T::ZERO; shape.width];
    let mut offsets = vec![T::ZERO; shape.width];
    for columns in (0..shape.lanes).map(|lane| shape.lane(lane)) {
        let mean = totals[columns.clone()].iter().sum::<f64>() / shape.classes as f64;
        for column in columns {
            if totals[column] > 1e-9 * mean {
                factors[column] = T::of(mean / totals[column] / smoothing)
            } else {
                offsets[column] = T::of(mean / words.max(1.0) / smoothing)
            }
        }
    }
    (factors, offsets)
}
