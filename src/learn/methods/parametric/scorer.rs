//! Scores single points against the stored parameters.

use super::point_step::Parameters;
use super::roles::Roles;
use super::view::{Mixtures, centred};
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::engine::Graph;
use crate::learn::methods::{Evidence, Scorer, SharedScorer, stored_model};
use crate::model::Real;
use crate::model::score_formula::Membership;
use crate::results::Solution;
use crate::store::SegmentWriter;

struct SavedMixtures {
    roles: Roles,
    log_prior: Vec<f64>,
    mixtures: Vec<Mixtures>,
}

pub(super) fn store_mixtures(graph: &Graph, parameters: &Parameters, segment: &mut SegmentWriter) -> Result<()> {
    let mut mixtures = parameters.mixtures.clone();
    for view in mixtures.iter_mut() {
        view.lanes.truncate(1);
    }
    stored_model::write(graph.worker, &mixtures, segment)
}

pub(in crate::learn::methods) fn scorer(solution: &Solution, model: &[u8]) -> Result<SharedScorer> {
    let (roles, log_prior) = solution.model()?;
    Ok(Box::new(SavedMixtures { roles, log_prior, mixtures: stored_model::decode(model)? }))
}

impl Scorer for SavedMixtures {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let role_of = |family: FamilyId| self.roles.families.get(family.index()).copied().unwrap_or_default();
        let weight_of = |membership: &Membership| f64::from(membership.weight) * membership.state.weight();
        let free = point.memberships.iter().filter(|membership| role_of(membership.family()).is_free);
        let free_weight: f64 = free.map(weight_of).sum();
        let gain = if free_weight > 0.0 { 1.0 } else { self.roles.gain_when_alone() };
        let mut scores: Vec<f64> = self.log_prior.iter().map(|prior| gain * self.roles.prior * prior).collect();
        let mut is_heard = false;
        for (index, membership) in point.memberships.iter().enumerate() {
            let role = role_of(membership.family());
            let weight = weight_of(membership);
            is_heard |= role.words.is_some_and(|factor| factor > 0.0) || (role.is_free && weight > 0.0);
            if weight == 0.0 {
                continue;
            }
            let mut part: Vec<f64> = membership.state.values().iter().map(|&value| value.into()).collect();
            let factor = role.words.unwrap_or_else(|| {
                f64::ln_1p_all(&mut part);
                if role.is_free { self.roles.free / free_weight } else { 0.0 }
            });
            for part in part.iter_mut() {
                *part *= gain * factor * weight;
            }
            for (score, part) in scores.iter_mut().zip(&part) {
                *score += part;
            }
            visit(index, &part);
        }
        for Mixtures { family, centre, lanes } in &self.mixtures {
            let factor = gain * role_of(*family).vectors.unwrap_or(0.0);
            for (_, vector) in point.vectors.iter().filter(|(own, _)| own == family && factor > 0.0) {
                let vector = Vec::from_iter(centred(vector, centre));
                let mut shares = vec![0.0; lanes[0].form.gaussians];
                lanes[0].score(&vector, factor, &mut scores, &mut shares, &mut Vec::new());
                is_heard = true;
            }
        }
        is_heard.then_some(scores)
    }
}
