//! Adds a few new labels to a stored solution, without fitting the experts again.
//!
//! The pool is a sum, so a label's effect can be added to the stored scores. `words` finds it for the experts on terms,
//! and `links` for the walks and the hops. The weights and the calibration stay those of the last full solve, which a
//! few more labels would hardly move. See `docs/reference/updates.md`.

mod links;
mod new_labels;
mod scores;
mod words;

use super::inputs::{reach, rules};
use super::model::Model;
use super::saved;
use crate::base::error::Result;
use crate::base::ids::PerFamily;
use crate::engine::Graph;
use crate::learn::methods::Problem;
use crate::results::{Solution, Trust};
use crate::store::{Relation, Role, SegmentWriter, Store};
use new_labels::NewLabels;
use scores::Scores;

/// The experts that `words` or `links` follows must have this share of the pool.
const LEAST_FOLLOWED: f64 = 0.6;

/// Makes `solution` and the store's results those with `count` more labels. If that takes a full solve, it returns
/// false, and leaves the store as it is. Collective.
pub(in crate::learn::methods) fn add_labels(
    problem: Problem,
    store: &mut Store,
    solution: &mut Solution,
    count: u64,
) -> Result<bool> {
    let Problem { graph, config, .. } = problem;
    let worker = graph.worker;
    let Some(new) = NewLabels::find(problem, store, count)? else { return Ok(false) };
    if !is_followed(&solution.fit.trust) || !new.are_few(problem, &mut solution.added_labels) {
        return Ok(false);
    }
    let stored = saved::from_store(worker, store)?;
    let lacks_scale = stored.terms.is_some() && solution.fit.ridge_scale.is_none();
    if lacks_scale || words::is_any_vetoed(problem, store, &new, &stored)? {
        return Ok(false);
    }

    worker.progress.say("adding the new labels");
    let mut model = Model::clone(&stored);
    let rules = rules(config, &graph.families);
    let reach = reach(problem, store, &rules)?;
    let mut scores = Scores::read(problem, store)?;
    let mut segment = store.writer(worker, Role::Solution)?;
    if let Some(scale) = solution.fit.ridge_scale {
        words::add(problem, store, &new, scale, &mut model, &mut scores.pooled)?;
    }
    if !model.pool.link_families.is_empty() {
        let states = links::RegionStates { width: solution.widths().region, segment: &mut segment };
        links::add(problem, store, &new, &mut model, &reach.points, &mut scores, states)?;
    }
    if worker.team.is_root() {
        saved::write(&model, &mut segment)?;
    }
    copy_unchanged(graph, store, &model, &mut segment)?;
    graph.write_regions(Relation::REGION_DEPTHS, &mut segment, |stripe| {
        reach.regions.read(stripe.rows.clone()).to_vec()
    })?;

    solution.census =
        scores.into_beliefs(problem, reach.points)?.write(store, &solution.decider, None, &mut segment)?;
    solution.disputes.extend(new.disputes(problem)?);
    store.replace(worker, Role::Solution, segment)?;
    Ok(true)
}

fn is_followed(trust: &[Trust]) -> bool {
    let followed = trust.iter().filter(|it| words::FOLLOWS.contains(&it.expert) || links::FOLLOWS.contains(&it.expert));
    followed.map(|it| it.share.abs()).sum::<f64>() >= LEAST_FOLLOWED
}

/// The sections that no label changes. `links` writes the states of its own regions.
fn copy_unchanged(graph: &Graph, store: &Store, model: &Model, segment: &mut SegmentWriter) -> Result<()> {
    for shard in &graph.shards {
        store.copy(Relation::DUPLICATES, shard.number, segment)?;
        for family in graph.families.family_ids().filter(|family| !model.pool.link_families.contains(family)) {
            store.copy(Relation::REGION_STATES.of(family), shard.number, segment)?;
        }
    }
    Ok(())
}
