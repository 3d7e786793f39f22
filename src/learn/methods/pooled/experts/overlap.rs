//! A veto: a class does not win a point that shares next to nothing with it, while another class shares much.
//!
//! The other experts only compare classes, and their centred embeddings spread any points over all of them. So where a
//! class has no unlabelled member, they give it part of another's. Here a walk goes from each class's labels to their
//! words, to the points with those, and to their words. On real text every class reaches every point about as often,
//! and then this expert is left out.

use super::prelude::*;
use crate::learn::methods::pooled::algebra::{Matrix, Values};
use crate::learn::methods::pooled::ensemble::Ensemble;
use crate::learn::methods::pooled::features::PointFeatures;
use crate::learn::methods::pooled::fitted::{FittedExpert, Reason, VisitReason};
use crate::learn::methods::pooled::section::Storable;
use crate::learn::methods::pooled::words::table::TermTable;
use serde::{Deserialize, Serialize};

/// A class is held back where it has under this share of the visits of the class with the most.
const LEAST_SHARE: f32 = 0.03;
/// Its score falls by this much times the log of how far it is under that, and by no more than the second number.
const SLOPE: f32 = 3.0;
const HARDEST: f32 = 20.0;

pub(super) struct Overlap;

impl Expert for Overlap {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Overlap
    }

    /// Links, vectors, attributes and an encoder relate points that share no word.
    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_words
            && !inputs.has_links
            && !inputs.has_encoder
            && !inputs.has_attributes
            && !inputs.has_stand_ins
            && !inputs.is_multi_label
    }

    fn standing(&self) -> Standing {
        Standing { is_veto: true, ..Standing::PLAIN }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(Fit::independent(fit))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<Visits>(section)
    }
}

/// None if it would hold back no class at any point of the sample.
fn fit(ensemble: &Ensemble) -> Result<Option<SampleFit>> {
    let training = &ensemble.training;
    let memory = training.memory;
    let corpus = ensemble.corpus();
    let mut ones = training.zeros(training.points.len(), 1)?;
    ones.each_row_mut(|row, one| one[0] = training.votes[row]);
    let totals = corpus.shares.transposed_times(memory, &ones, Values::Plain)?;
    let to_words = |mut visits: Matrix| {
        visits.scale_rows(&training.votes);
        let mut by_word = corpus.shares.transposed_times(memory, &visits, Values::Plain)?;
        by_word.zip_rows(&totals, |_, visits, total| visits.iter_mut().for_each(|it| *it /= total[0].max(1e-20)));
        Result::Ok(by_word)
    };
    let fit_lane = |lane: usize| {
        let mut starts = training.zeros(training.points.len(), training.layout.columns())?;
        training.clamp(lane, &mut starts);
        // A walk ends at a word that no other point has.
        starts.scale_rows(&corpus.known_shares);
        starts.scale_columns(&Vec::from_iter(training.counts(lane).iter().map(|count| count.max(1e-20).recip())));
        let by_word = to_words(corpus.shares.times(memory, &to_words(starts)?, Values::Plain)?)?;
        let mut scores = corpus.shares.times(memory, &by_word, Values::Plain)?;
        scores.each_row_mut(|_, visits| to_scores(visits));
        Ok((TermTable::new(memory, &by_word)?, scores))
    };
    let mut vetoes = false;
    let first = fit_lane(0)?;
    first.1.each_row(|row, scores| {
        vetoes |= !training.points[row].has_label() && scores.iter().any(|&score| score < 0.0);
    });
    if !vetoes {
        return Ok(None);
    }
    let others = training.in_parallel(training.lanes - 1, &|other| fit_lane(other + 1))?;
    let (lanes, scores) = [first].into_iter().chain(others).unzip();
    Ok(Some(SampleFit::new(Visits { lanes }, scores)))
}

/// Turns each class's visits into its penalty.
fn to_scores(visits: &mut [f32]) {
    let least = LEAST_SHARE * visits.iter().copied().fold(0.0, f32::max);
    for value in visits {
        *value = if *value < least { (SLOPE * (*value / least).ln()).max(-HARDEST) } else { 0.0 };
    }
}

#[derive(Serialize, Deserialize)]
struct Visits {
    /// For each word and class, the mean visits of the points that have the word.
    lanes: Vec<TermTable>,
}

impl Storable for Visits {
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        self.lanes.iter_mut().collect()
    }
}

impl FittedExpert for Visits {
    fn score(&self, point: &PointFeatures, scores: &mut [f32]) {
        for (scores, table) in scores.chunks_exact_mut(point.columns).zip(&self.lanes) {
            table.add_rows(&point.terms.row.shares, scores);
            to_scores(scores);
        }
    }

    fn explain(&self, point: &PointFeatures, visit: VisitReason) {
        let mut scores = vec![0.0; point.columns];
        self.score(point, &mut scores);
        visit(Reason::Feature("no words in common with a class".to_owned()), &scores);
    }

    fn save(&self, lanes: usize) -> Result<Section> {
        Section::of(Self { lanes: self.lanes[..lanes].to_vec() })
    }
}
