//! The student of the experts that need the encoder. It is fitted after the pool, by `meaning::student`.

use super::prelude::*;
use crate::learn::methods::pooled::words::linear::LinearInTerms;

pub(super) struct Student;

impl Expert for Student {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Student
    }

    fn applies_to(&self, _: Inputs) -> bool {
        false
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(Fit::unswept(None))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<LinearInTerms>(section)
    }
}
