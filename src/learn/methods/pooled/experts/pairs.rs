//! Ridge regression on a point's tf-idf row alone, with its word pairs. Only the labelled points teach it.

use super::prelude::*;
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::fit_to_sample;

pub(super) struct Pairs;

impl Expert for Pairs {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Pairs
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_terms
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(Fit::independent(|ensemble| {
            let training = &ensemble.training;
            let terms = ensemble.corpus().with_pairs();
            let (lanes, scores) = fit_to_sample(training, Some(terms), None, training.config.pool.pairs_penalty)?;
            Ok(Some(SampleFit::new(LinearInTerms { input: TermInput::TfIdf, lanes }, scores)))
        }))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<LinearInTerms>(section)
    }
}
