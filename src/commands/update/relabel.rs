//! Edits the given labels, and brings the results up to date.

use crate::base::error::Result;
use crate::formats::Tally;
use crate::ingest::crawl::Dataflow;
use crate::learn::labels::{LabelEdit, PendingLabels};
use crate::results::{Solution, Summary, counted};
use crate::runtime::worker::Worker;
use crate::store::{Access, Settings, Store};
use crate::update::{self, Request};
use std::path::Path;

/// Labels that wait in the folder come first, as a change of their own. Without an `edit` they are all. Collective.
pub(crate) fn relabel(worker: Worker, folder: &Path, edit: Option<&LabelEdit>) -> Result<Summary> {
    let mut store = Store::open(worker, folder, Access::Write)?;
    take_pending_labels(worker, folder, &mut store)?;
    let Some(edit) = worker.team.from_root(|| Ok(edit.cloned()))? else {
        return Ok(Summary::new(&store.metadata, Tally::default(), Solution::of(&store)?));
    };
    let summary = apply(worker, &mut store, &edit)?;
    store.commit(worker)?;
    Ok(summary)
}

/// Commits the labels that `serve` has accepted and not yet solved for, if there are any. Collective.
pub(crate) fn take_pending_labels(worker: Worker, folder: &Path, store: &mut Store) -> Result<()> {
    let mut pending: PendingLabels = worker.team.from_root(|| PendingLabels::read(folder, store))?;
    if !pending.batches.is_empty() {
        let edit = LabelEdit::Assign(std::mem::take(&mut pending.batches));
        let place = format!("the labels in {}/*.pending-labels", folder.display());
        apply(worker, store, &edit).map_err(|error| error.within(place))?;
        pending.mark_taken(store)?;
        store.commit(worker)?;
    }
    worker.team.from_root(|| pending.delete(folder))
}

fn apply(worker: Worker, store: &mut Store, edit: &LabelEdit) -> Result<Summary> {
    let mut config = Settings::stored(store)?.config;
    // A checkpoint would let `solve --resume` commit the edit behind the back of the pending labels.
    config.solver.checkpoint_seconds = f64::MAX;
    let labels = edit.apply(worker, store, &config)?;
    let intake = crate::ingest::build::Intake::empty(worker, store.metadata.clone());
    // No page changes, so it is never built.
    let dataflow = &mut Dataflow::for_one_update();
    let request = Request { intake, removed: None, labels, config: &config, is_same_config: true, dataflow };
    let applied = update::apply(worker, store, request)?;
    let mut summary = Summary::new(&store.metadata, applied.tally, applied.solution);
    summary.lines.push(format!("update     {} changed", counted(applied.changes.changed, "label")));
    summary.extra.insert("changed".to_owned(), applied.changes.changed.into());
    Ok(summary)
}
