//! Information regularization over the words: each family is one naive Bayes region [6.6], as in propagation.
//!
//! Left alone, these sweeps drift towards whatever the corpus has most of. Here they start from a pool of the ridges, the
//! *anchor*, and are held near it.

use super::prelude::*;
use crate::config::UsualWeights;
use crate::learn::methods::pooled::algebra::{Matrix, add_multiple};
use crate::learn::methods::pooled::ensemble::Ensemble;
use crate::learn::methods::pooled::pool::Pool;
use crate::learn::methods::pooled::words::bayes::sweep;
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::Coefficients;

/// What the anchor's scores are multiplied by to start the sweeps, and in each sweep after that.
const START_PULL: f32 = 3.0;
const PULL: f32 = 1.5;

/// From this many labels on, a held-back lane makes this many times fewer sweeps, since the later ones move few points.
/// With fewer labels they can drift, which the held-back labels must show.
const STEADYING_LABELS: usize = 100;
const HELD_BACK_SAVING: u64 = 3;

/// The anchor sums scores of size 1. One whose root mean square is below this holds only their rounding.
const LEAST_ANCHOR: f32 = 0.01;

pub(super) struct Bayes;

impl Expert for Bayes {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Bayes
    }

    /// The sweeps would take the words of random stand-ins for those of a class.
    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_words && !inputs.has_stand_ins
    }

    fn fit(&self, context: &mut FitContext) -> Result<Fit> {
        context.fit_to_sample(|ensemble| {
            let config = ensemble.training.config;
            ensemble.sweeps = config.pool.sweeps.min(config.solver.max_iterations);
            ensemble.training.note_convergence(ensemble.sweeps == config.pool.sweeps);
            let anchors = Pool::anchors(ensemble);
            let (lanes, scores) = ensemble.training.each_lane(&|lane| fit_lane(ensemble, &anchors, lane))?;
            Ok(SampleFit::new(LinearInTerms { input: TermInput::Shares, lanes }, scores))
        })
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<LinearInTerms>(section)
    }
}

fn fit_lane(ensemble: &Ensemble, anchors: &UsualWeights, lane: usize) -> Result<(Coefficients, Matrix)> {
    let training = &ensemble.training;
    let layout = training.layout;
    let mut anchor = training.zeros(training.points.len(), layout.columns())?;
    for (&kind, &weight) in anchors {
        if let Some(scores) = ensemble.scores_of(kind, lane) {
            anchor.add_multiple(weight as f32, scores);
        }
    }
    let factors = training.standardise(&mut anchor, Standing::PLAIN.noise);
    // EM would grow the rounding in an anchor that says nothing into a verdict.
    anchor.scale_columns(&Vec::from_iter(factors.iter().map(|factor| f32::from(factor * LEAST_ANCHOR < 1.0))));
    let prior: Vec<f32> = training.counts(lane).iter().map(|count| count.ln_1p()).collect();
    let pulled = |mut scores: Matrix, pull: f32| {
        for rows in anchor.chunks() {
            let scores = scores.write(rows.clone());
            add_multiple(scores, pull, anchor.read(rows));
            layout.to_probabilities(scores);
        }
        scores
    };
    let mut probabilities = pulled(training.zeros(anchor.rows(), anchor.width())?, START_PULL);
    let is_short = lane > 0 && training.examples.len() >= STEADYING_LABELS;
    let mut left = ensemble.sweeps.div_ceil(if is_short { HELD_BACK_SAVING } else { 1 });
    loop {
        training.clamp(lane, &mut probabilities);
        let mut swept = sweep(training, ensemble.corpus(), probabilities)?;
        swept.scores.each_row_mut(|_, scores| add_multiple(scores, 1.0, &prior));
        left -= 1;
        if left == 0 {
            return Ok((Coefficients::new(training, prior, Vec::new(), Some(swept.by_word))?, swept.scores));
        }
        probabilities = pulled(swept.scores, PULL);
    }
}
