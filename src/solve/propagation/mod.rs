//! Information regularization on the graph: regions and points exchange messages until they agree (thesis chapter 5).
//!
//! A free region takes the weighted mean Q of its points' distributions [5.7], and a point the normalised geometric
//! mean of its regions' [5.6]. A word family is one naive Bayes region [6.6], whose sums take the same path.
//!
//! With free regions alone the objective is convex, and `convex` runs to its optimum. With word families it is not,
//! and `scheduled` runs a number of sweeps that held-back labels choose. A sweep holds three rows for each region, and
//! nothing for a point.

mod convex;
mod iteration;
mod point_step;
mod scheduled;
mod warm;
mod weights;

use super::{Checkpoints, Evidence, Fitted, Problem, Scorer};
use crate::engine::{Reach, Stripe};
use crate::error::{Error, Result};
use crate::model::Real;
use crate::model::mixing::{FamilyRule, Mixing};
use crate::store::{Relation, Role, Store};
use iteration::Iteration;
pub(super) use iteration::region_step;
pub(super) use weights::Weights;

pub(super) fn fit<'a>(problem: Problem<'a>, store: &mut Store, earlier: Option<&Store>) -> Result<Fitted<'a>> {
    if problem.config.solver.needs_f64() {
        fit_in::<f64>(problem, store, earlier)
    } else {
        fit_in::<f32>(problem, store, earlier)
    }
}

fn fit_in<'a, T: Real>(problem: Problem<'a>, store: &mut Store, earlier: Option<&Store>) -> Result<Fitted<'a>> {
    let Problem { graph, given, .. } = problem;
    graph.worker.progress.say("weighing regions");
    let weights = Weights::<T>::find(problem)?;
    let rules = weights.mixing.families.iter().enumerate();
    let families: Vec<usize> = rules.filter(|(_, rule)| **rule != FamilyRule::Unused).map(|rule| rule.0).collect();
    let reach = Reach::search(graph, &families, |shard| given.of(shard).map(|label| label.point()).collect())?;

    let mut iteration = Iteration::new(problem, weights, reach.points)?;
    let mut checkpoints = Checkpoints::new(problem, store)?;
    let fingerprint = checkpoints.fingerprint;
    let warm = |state: &mut _| {
        earlier.map_or(Ok(false), |earlier| warm::start(problem, (earlier, fingerprint), &reach.regions, state))
    };
    let (state, mut fit) = match iteration.step.weights.mixing.has_words() {
        true => scheduled::run(&mut iteration, &mut checkpoints)?,
        false => convex::run(&mut iteration, &mut checkpoints, warm)?,
    };
    let (weights, beliefs, classes) = (iteration.step.weights, iteration.step.beliefs, given.classes.len());
    let mut segment = store.writer(graph.worker, Role::Solution)?;
    if store.is_durable() {
        let stored = |stripe: &Stripe| {
            let states = state.read(stripe.rows.clone()).chunks_exact(state.width());
            let rows = weights.of_regions(stripe.rows.clone()).iter().zip(states);
            let values = rows.flat_map(|([_, head @ ..], state)| head.iter().chain(&state[..classes]));
            values.map(|value| value.wide() as f32).collect()
        };
        graph.write_regions(Relation::REGION_STATES, &mut segment, stored)?;
        let depths = |stripe: &Stripe| reach.regions.read(stripe.rows.clone()).to_vec();
        graph.write_regions(Relation::REGION_DEPTHS, &mut segment, depths)?;
        if !weights.mixing.has_words() {
            fit.fingerprint = Some(fingerprint);
            warm::keep_lanes(problem, &state, &mut segment)?;
        }
        for (family, emptied) in store.outline.families.iter_mut().zip(weights.empty_regions(graph)?) {
            family.emptied = emptied as u32;
        }
    }
    let model = serde_json::to_value(&weights.mixing).map_err(Error::failure)?;
    Ok(Fitted { beliefs, fit, segment, region_values: classes, model, prefers_centring: !weights.mixing.has_words() })
}

impl Scorer for Mixing {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        Some(Mixing::score(self, point.memberships, visit).0)
    }
}
