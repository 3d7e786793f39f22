//! What a build keeps of the store that it replaces: the labels, their history and the examples, which may exist nowhere else.

use crate::base::error::{Error, Result};
use crate::ingest::build::Inputs;
use crate::ingest::crawl::Captures;
use crate::learn::labels::{PendingLabels, has_labels};
use crate::runtime::worker::Worker;
use crate::store::{Access, Settings, Store, is_example};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct KeptLabels {
    /// The old store's labels, with those that were waiting. It has no points.
    pub store: Option<Store>,
    pending: PendingLabels,
    folder: Option<PathBuf>,
}

impl KeptLabels {
    /// `new` was created in `folder`. With `force`, labels that cannot be read are given up. Collective.
    pub fn read(worker: Worker, folder: &Path, new: &Store, force: bool) -> Result<Self> {
        let force = worker.team.any(force)?;
        let old = match new.replaced_labels(worker, Access::Inspect) {
            Ok(old) => old,
            Err(_) if force => None,
            Err(cause) => {
                let remedy = "the store's labels cannot be kept, so give --force to build it without them";
                return Err(Error::input(format_args!("{cause}\n{remedy}")));
            }
        };
        let Some(mut old) = old else { return Ok(Self::default()) };
        let pending = worker.team.from_root(|| PendingLabels::read(folder, &old))?;
        if !pending.batches.is_empty() {
            let before = old.fork();
            pending.labels(worker, &before)?.store(&mut old, Some(&before))?;
        }
        Ok(Self { store: Some(old), pending, folder: Some(folder.to_owned()) })
    }

    pub fn any(&self) -> Result<bool> {
        self.store.as_ref().map_or(Ok(false), has_labels)
    }

    /// Whether several rows for an id meant several classes.
    pub fn are_sets(&self) -> Result<bool> {
        let Some(old) = &self.store else { return Ok(false) };
        Ok(has_labels(old)? && Settings::stored(old)?.config.pool.multi_label)
    }

    /// Gives `captures` this worker's part of the examples, for a store of these `inputs`. Collective.
    pub fn add_examples(&self, worker: Worker, inputs: &Inputs, captures: &mut Captures) -> Result<()> {
        let Some(old) = self.store.as_ref().filter(|old| old.metadata.examples > 0) else { return Ok(()) };
        if !worker.team.any(inputs.has_pages())? {
            return Err(Error::input(
                "the store has --examples, which can teach only pages or documents; name a new folder",
            ));
        }
        old.placement(worker).own_shards().try_for_each(|shard| captures.add_stored(old, shard, is_example))
    }

    /// Comes before the commit of the new store.
    pub fn mark_taken(&self, new: &mut Store) -> Result<()> {
        self.pending.mark_taken(new)
    }

    /// Comes after that commit. Collective.
    pub fn delete_pending(&self, worker: Worker) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        worker.team.from_root(|| self.pending.delete(folder))
    }
}
