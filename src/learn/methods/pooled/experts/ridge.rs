//! Ridge regression on a point's tf-idf row, and on its embedding at several widths.

use super::prelude::*;
use crate::learn::methods::pooled::words::embedding;
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::fit_to_sample;

pub(super) struct TopicRidge;

impl Expert for TopicRidge {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Ridge
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_terms
    }

    fn standing(&self) -> Standing {
        Standing { anchor_weight: 0.7, ..Standing::PLAIN }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(Fit::independent(|ensemble| {
            let training = &ensemble.training;
            let scales = ensemble.embeddings.as_ref().map(|it| embedding::at_all_widths(training, it)).transpose()?;
            let terms = ensemble.corpus().without_pairs();
            let (lanes, scores) = fit_to_sample(training, Some(terms), scales.as_ref(), training.config.pool.penalty)?;
            Ok(Some(SampleFit::new(LinearInTerms { input: TermInput::TfIdfWithoutPairs, lanes }, scores)))
        }))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<LinearInTerms>(section)
    }
}
