//! Edits the given labels, and brings the results up to date.

use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::formats::Tally;
use crate::ingest::crawl::Dataflow;
use crate::insight::Notes;
use crate::learn::labels::{LabelEdit, NewLabels, PendingLabels};
use crate::model::coding::Coding;
use crate::results::{Solution, Summary, WAITING_NOTE, counted};
use crate::runtime::worker::Worker;
use crate::store::{Access, ConfigOptions, Settings, Store};
use crate::update::{self, Request};
use std::path::Path;

/// Labels that wait in the folder come first, as a change of their own. Collective.
pub(crate) fn relabel(worker: Worker, folder: &Path, edit: &LabelEdit) -> Result<Summary> {
    let mut store = Store::open(worker, folder, Access::Write)?;
    take_pending_labels(worker, folder, &mut store)?;
    let edit = worker.team.from_root(|| Ok(edit.clone()))?;
    let config = Settings::stored(&store)?.config;
    let labels = edit.apply(worker, &store, &config)?;
    let listed = listed_after(&edit, &config);
    let is_same_config = listed == config.encoder.classes;
    if !is_same_config {
        Settings::choose(worker, &listing(&listed)?, Some(&store))?.save(&mut store)?;
    }
    let before = worker.team.from_root(|| Notes::read(folder))?;
    let summary = if let LabelEdit::Rename { old, new } = &edit
        && is_same_config
        && let Some((solution, changed)) = renamed_solution(&store, &config, old, new)?
    {
        let earlier = store.fork();
        let tally = labels.store(&mut store, Some(&earlier))?;
        solution.save(&mut store)?;
        summary_of(&store, tally, Some(solution), changed)
    } else {
        apply(worker, &mut store, labels, is_same_config)?
    };
    store.commit(worker)?;
    worker.team.from_root(|| {
        Notes::edit(folder, |notes| {
            match &edit {
                LabelEdit::Rename { old, new } => notes.rename(&before, old, new),
                LabelEdit::RemoveClass(class) => notes.remove(class),
                LabelEdit::Remove(_) | LabelEdit::Undo => {}
            }
            Ok(())
        })
    })?;
    Ok(summary)
}

/// The solution with `new` for `old`, and that class's size, if the name changes nothing else and so needs no solve.
///
/// All that is stored for each class is in the order of their names, so the class must keep its place.
fn renamed_solution(store: &Store, config: &Config, old: &str, new: &str) -> Result<Option<(Solution, u64)>> {
    let Some(mut solution) = Solution::of(store)? else { return Ok(None) };
    let Some(class) = solution.classes.iter().position(|name| name == old) else { return Ok(None) };
    new.clone_into(&mut solution.classes[class]);
    let does_name_count = config.encoder.model().is_some()
        || config.decision.shares.contains_key(old)
        || config.decision.thresholds.contains_key(old)
        || solution.fit.warnings.iter().any(|warning| warning.contains(old));
    let is_in_order = solution.classes.is_sorted_by(|a, b| a < b);
    if does_name_count || !is_in_order || old == new || solution.decider.coding != Coding::Classes {
        return Ok(None);
    }
    let names = solution.disputes.iter_mut().flat_map(|dispute| [&mut dispute.given, &mut dispute.suggested]);
    for name in names.filter(|name| *name == old) {
        new.clone_into(name);
    }
    let size = solution.census.classes[class];
    Ok(Some((solution, size)))
}

/// The names and descriptions of `--classes`, as the edit leaves them.
fn listed_after(edit: &LabelEdit, config: &Config) -> Vec<(String, String)> {
    let mut listed = config.encoder.classes.clone();
    match edit {
        LabelEdit::Rename { old, new } if config.encoder.lists(new) => {
            listed.retain(|(name, _)| name != old || name == new)
        }
        LabelEdit::Rename { old, new } => {
            for (name, _) in listed.iter_mut().filter(|(name, _)| name == old) {
                name.clone_from(new);
            }
        }
        LabelEdit::RemoveClass(class) => listed.retain(|(name, _)| name != class),
        LabelEdit::Remove(_) | LabelEdit::Undo => {}
    }
    listed
}

/// The options that `--classes` gives for these names and descriptions.
pub(crate) fn listing(classes: &[(String, String)]) -> Result<ConfigOptions> {
    let classes = toml::Value::try_from(classes).map_err(Error::failure)?.to_string();
    Ok(ConfigOptions { set: vec![("encoder.classes".to_owned(), classes)], ..ConfigOptions::default() })
}

/// Solves for the labels that wait, unless another writer wants the store. Collective.
pub(crate) fn solve_pending_labels(worker: Worker, folder: &Path) -> Result<()> {
    take_pending_labels(worker, folder, &mut Store::open(worker, folder, Access::Background)?)
}

/// Commits the labels that `serve` has accepted and not yet solved for, if there are any. Collective.
pub(crate) fn take_pending_labels(worker: Worker, folder: &Path, store: &mut Store) -> Result<()> {
    let pending: PendingLabels = worker.team.from_root(|| PendingLabels::read(folder, store))?;
    if !pending.batches.is_empty() {
        apply_pending(worker, folder, store, &pending)?;
        store.commit(worker)?;
    }
    worker.team.from_root(|| pending.delete(folder))
}

/// Opens a store to read, as its next writer would leave it: labels that wait are solved for in temporary files.
/// Collective.
pub(crate) fn open_current(worker: Worker, folder: &Path) -> Result<Store> {
    let (store, pending) = PendingLabels::open_store(worker, folder, Access::Read)?;
    if pending.batches.is_empty() {
        return Ok(store);
    }
    let mut store = store.stand_in();
    apply_pending(worker, folder, &mut store, &pending)?;
    store.metadata.set_note(WAITING_NOTE, &pending.count())?;
    Ok(store)
}

fn apply_pending(worker: Worker, folder: &Path, store: &mut Store, pending: &PendingLabels) -> Result<()> {
    let labels = pending.labels(worker, store)?;
    let place = format!("the labels in {}/*.pending-labels", folder.display());
    apply(worker, store, labels, true).map_err(|error| error.within(place))?;
    pending.mark_taken(store)
}

fn apply(worker: Worker, store: &mut Store, labels: NewLabels, is_same_config: bool) -> Result<Summary> {
    let mut config = Settings::stored(store)?.config;
    // A checkpoint would let `solve --resume` commit the edit behind the back of the pending labels.
    config.solver.checkpoint_seconds = f64::MAX;
    let intake = crate::ingest::build::Intake::empty(worker, store.metadata.clone());
    // No page changes, so it is never built.
    let dataflow = &mut Dataflow::for_one_update();
    let request = Request { intake, removed: None, labels, config: &config, is_same_config, dataflow };
    let applied = update::apply(worker, store, request)?;
    Ok(summary_of(store, applied.tally, applied.solution, applied.changes.changed))
}

fn summary_of(store: &Store, tally: Tally, solution: Option<Solution>, changed: u64) -> Summary {
    let mut summary = Summary::new(&store.metadata, tally, solution);
    summary.lines.push(format!("update     {} changed", counted(changed, "label")));
    summary.extra.insert("changed".to_owned(), changed.into());
    summary
}
