//! Changes to a solved store, at a cost in proportion to what they reach. Knows nothing of the command line.
//!
//! `graph` turns changed sources into changed memberships, and lays them over the store as patches. `local` then
//! repairs the solution around them. When a change is too large for that, or small ones have added up, the update falls
//! back to a full solve, or to a rebuild from the stored sources. `changes` lists the labels that differ afterwards.

mod changes;
mod depths;
mod drafts;
mod faded;
mod graph;
mod labeller;
mod local;
mod predict;
mod relay;
mod unfamiliar;
mod values;
mod working_set;

pub(crate) use changes::Changes;
pub(crate) use labeller::{Answer, Labeller, Model, Rereader, StoredResults};
pub(crate) use predict::predict;

use crate::base::error::Result;
use crate::config::Config;
use crate::formats::Tally;
use crate::ingest::build::{self, Intake};
use crate::ingest::crawl::Dataflow;
use crate::learn::labels::{NewLabels, Strictness, has_labels, has_redirected_labels};
use crate::learn::methods::{solve, solve_from};
use crate::results::Solution;
use crate::runtime::worker::Worker;
use crate::store::patch;
use crate::store::shuffle::Delivery;
use crate::store::{Role, Store};

/// Patches are merged into the arrays when they reach this share of their size.
const MOST_PATCHES: f64 = 0.25;

/// What is to change.
pub(crate) struct Request<'a, 'd> {
    pub intake: Intake<'a>,
    /// Keys, if there is a list of points to remove.
    pub removed: Option<Delivery<'a>>,
    pub labels: NewLabels<'a>,
    pub config: &'a Config,
    /// Whether the config is the one that the store was solved with.
    pub is_same_config: bool,
    pub dataflow: &'d mut Dataflow,
}

/// How much an update had to redo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    Local,
    FullSolve,
    Rebuild,
}

pub(crate) struct Applied<'a> {
    pub scope: Scope,
    pub tally: Tally,
    pub changes: Changes<'a>,
    /// None while the store has never had labels.
    pub solution: Option<Solution>,
}

/// Changes `store`, and leaves the commit to the caller. Collective.
pub(crate) fn apply<'a>(worker: Worker<'a>, store: &mut Store, request: Request<'a, '_>) -> Result<Applied<'a>> {
    let Request { mut intake, removed, labels, config, is_same_config, dataflow } = request;
    let old = store.fork();
    let before = Solution::of(store)?;
    config.check_families(&intake.metadata.families)?;
    let relabels = labels.any()?;
    let has_new_input = worker.team.any(intake.bytes() > 0)?;
    let moved = match &before {
        Some(_) if can_patch(worker, store, &intake, removed.as_ref(), config)? => {
            graph::patch(worker, store, &mut intake, removed.as_ref(), config, dataflow)?
        }
        _ => None,
    };
    let (Some(moved), Some(before)) = (moved, &before) else {
        intake.add_stored(worker, &old, removed.as_ref())?;
        let mut tally = build::build(worker, store, intake, config, true)?;
        tally.merge(labels.store(store, Some(&old))?);
        let is_labelled = relabels || before.is_some() || config.encoder.has_descriptions() || has_labels(store)?;
        let solution = is_labelled.then(|| solve(worker, store, config, Strictness::Warn)).transpose()?;
        let changes = Changes::between(worker, &old, store)?;
        return Ok(Applied { scope: Scope::Rebuild, tally, changes, solution });
    };

    let mut tally = build::total_tally(worker, &intake.tally)?;
    drop((intake, removed));
    let relabels = relabels || (has_new_input && has_redirected_labels(worker, store)?);
    if relabels {
        tally.merge(labels.store(store, Some(&old))?);
    }
    let repaired = is_same_config.then(|| local::repair(worker, &old, store, (before, config), (moved, relabels)));
    let (scope, solution, changes) = match repaired.transpose()?.flatten() {
        Some((solution, changes)) => {
            let is_heavy = |role| store.patch_bytes(role) as f64 > MOST_PATCHES * store.layer_bytes(role)[0] as f64;
            if is_heavy(Role::Graph) || is_heavy(Role::Solution) {
                patch::fold(worker, store, Some(solution.widths()))?;
            }
            (Scope::Local, solution, changes)
        }
        None => {
            worker.memory.trim();
            // The last solution only serves as a start, for which its arrays will do without their patches.
            Solution::clear(store);
            patch::fold(worker, store, None)?;
            let solution = solve_from(worker, store, config, Strictness::Warn, is_same_config.then_some(&old))?;
            (Scope::FullSolve, solution, Changes::between(worker, &old, store)?)
        }
    };
    for role in [Role::Sources, Role::Names, Role::Graph, Role::Solution] {
        store.merge_small_layers(worker, role)?;
    }
    Ok(Applied { scope, tally, changes, solution: Some(solution) })
}

/// Whether the change is small enough for patches, and of a kind that they can hold. Collective.
fn can_patch(
    worker: Worker,
    store: &Store,
    intake: &Intake,
    removed: Option<&Delivery>,
    config: &Config,
) -> Result<bool> {
    let old = &store.metadata;
    let new = &intake.metadata;
    let bytes = worker.total(intake.bytes())?;
    let moves_points = bytes > 0 || removed.is_some() || intake.expire_before.is_some();
    let stored: u64 = store.layer_bytes(Role::Sources).iter().sum();
    Ok(old.points > 0
        && !intake.replaces_examples
        && old.families.len() == new.families.len()
        && old.normalised == new.normalised
        && build::is_derived_for(store, config)?
        && !(moves_points && build::has_outgrown_its_shards(store)?)
        && bytes as f64 <= config.update.rebuild_share * stored as f64
        && bytes as usize / worker.team.size() * graph::MEMORY_PER_BYTE <= worker.least(worker.memory.workspace())?)
}
