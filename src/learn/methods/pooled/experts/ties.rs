//! Who a point's neighbours are, as if they were its words. Points with the same neighbours are alike, linked or not.

use super::prelude::*;
use crate::base::ids::FamilyId;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::views::*;
use serde::{Deserialize, Serialize};

const PENALTY: f64 = 1.0;

pub(super) struct Ties;

impl Expert for Ties {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Ties
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_links
    }

    fn standing(&self) -> Standing {
        Standing::OPTIONAL
    }

    fn fit(&self, context: &mut FitContext) -> Result<Fit> {
        let graph = context.problem.graph;
        // A family's ids start with its largest regions, and those past this are too small to learn from a sample.
        let regions = |family: FamilyId| graph.families[family].regions.min(HASHED_SLOTS as u32);
        let view =
            TiesView { families: context.links().families.iter().map(|&family| (family, regions(family))).collect() };
        Ok(fit_view(PENALTY, move |_| Ok(view.clone())))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<ViewRidge<TiesView>>(section)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct TiesView {
    /// Each with the number of its regions that are terms.
    families: Vec<(FamilyId, u32)>,
}

impl View for TiesView {
    const NEEDS: Needs = Needs::LINKS;

    fn groups(&self) -> Vec<Group> {
        let slots = |regions: u32| (regions as usize).next_power_of_two();
        let group =
            |&(_, regions): &(FamilyId, u32)| Group { slots: slots(regions), weighting: Weighting::TfIdf, length: 1.0 };
        self.families.iter().map(group).collect()
    }

    #[inline]
    fn terms(&self, point: &Evidence, mut emit: impl FnMut(Term, &dyn Fn() -> Reason)) {
        for (position, link) in point.memberships.iter().enumerate() {
            let number = link.region.number();
            let holds = |&(family, regions): &(FamilyId, u32)| family == link.family() && number < regions;
            if let Some(group) = self.families.iter().position(holds) {
                emit(Term { group, key: number.into(), count: link.weight }, &|| Reason::Membership(position));
            }
        }
    }
}
