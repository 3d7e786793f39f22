//! How far the given classes lead a background class, for which random points stand in.

use super::algebra::Matrix;
use super::training::Training;
use super::words::corpus::Corpus;
use super::words::ridge::{Coefficients, fit_to_sample};
use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::model::Real;

/// The best given class, and how far it is ahead of the background.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    pub class: usize,
    pub lead: f64,
}

impl Lead {
    #[inline]
    fn of<T: Real>(scores: &[T], background: ClassId) -> Self {
        let given = (0..scores.len()).filter(|&class| class != background.index());
        let class = given.max_by(|&a, &b| scores[a].wide().total_cmp(&scores[b].wide())).unwrap_or_default();
        Self { class, lead: scores[class].wide() - scores[background].wide() }
    }
}

#[inline]
pub(super) fn lead<T: Real>(scores: &[T], background: ClassId) -> f64 {
    Lead::of(scores, background).lead
}

/// Fits a ridge to the terms, and to any `features`. Gives each lane's coefficients, and its leads for the sample.
pub(super) fn ridge_leads(
    training: &Training,
    corpus: &Corpus,
    features: Option<&Matrix>,
    background: ClassId,
) -> Result<(Vec<Coefficients>, Vec<Vec<Lead>>)> {
    let settings = &training.config.pool;
    let penalty = if features.is_some() { settings.penalty } else { settings.pairs_penalty };
    let (lanes, scores) = fit_to_sample(training, Some(corpus.with_pairs()), features, penalty)?;
    let leads = |scores: &Matrix| (0..scores.rows()).map(|row| Lead::of(scores.row(row), background)).collect();
    Ok((lanes, scores.iter().map(leads).collect()))
}

/// The median lead of the labels that [test the given classes](Training::tested), each in its own lane.
pub(super) fn median_held_back(training: &Training, leads: &[Vec<Lead>], background: ClassId) -> Option<f64> {
    let mut own = Vec::from_iter(training.tested(background).map(|example| leads[example.lane][example.row].lead));
    own.sort_unstable_by(f64::total_cmp);
    own.get(own.len() / 2).copied()
}
