//! Opening and committing, so that all nodes always see the same generation.

use super::folder::{LockedFolder, MANIFEST, PREPARED, has_label_segments, is_store};
use super::manifest::{Commit, FORMAT, FileEntry, Manifest, State};
use super::segment::Segment;
use super::{Layer, Role, Store};
use crate::base::error::{Error, Result};
use crate::runtime::worker::Worker;
use std::path::Path;
use std::sync::Arc;

/// A reader can lose a race with a writer that deletes replaced segments. It then starts again.
const ATTEMPTS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Write, unless another writer holds the store or waits for it.
    Background,
    /// Write, starting from the last checkpoint if there is one.
    Resume,
    /// Read, taking an unfinished first run if that is all there is.
    Inspect,
    /// Read on the nodes that hold the store, in a team that may have more.
    Visit,
}

impl Store {
    /// An empty store in temporary files.
    pub fn temporary() -> Self {
        Self::default()
    }

    /// An empty store that replaces whatever store `folder` holds when it is committed. Collective.
    pub fn create(worker: Worker, folder: &Path) -> Result<Self> {
        let mut store = Self { home: Some(folder.to_owned()), ..Self::default() };
        store.ends_build = true;
        store.lock(worker, folder, Access::Write)?;
        // A damaged manifest is no reason to refuse a new build.
        let read = |name: &str| Manifest::read(&folder.join(name)).ok().flatten();
        let found = read(MANIFEST);
        let prepared = read(PREPARED);
        let is_damaged = found.is_none() && folder.join(MANIFEST).exists();
        store.adopt_newest(worker, found, prepared)?;
        if !is_damaged && let Some(locked) = &store.locked {
            locked.clear_up(store.manifest.as_ref());
        }
        worker.team.barrier()?;
        Ok(store)
    }

    /// Collective.
    pub fn open(worker: Worker, folder: &Path, access: Access) -> Result<Self> {
        Self::open_after(worker, folder, access, Vec::new())
    }

    /// The folder's last commit, to read. Files that this store has too stay mapped, and are not checked again.
    /// Collective.
    pub fn reopen(&self, worker: Worker, folder: &Path) -> Result<Self> {
        Self::open_after(worker, folder, Access::Read, self.layers.clone())
    }

    fn open_after(worker: Worker, folder: &Path, access: Access, earlier: Vec<Layer>) -> Result<Self> {
        let mut store = Self { home: Some(folder.to_owned()), layers: earlier, ..Self::default() };
        let is_spare = access == Access::Visit && worker.team.node() > 0;
        if !is_spare && !folder.join(MANIFEST).exists() && !folder.join(PREPARED).exists() {
            return Err(no_store(folder));
        }
        if matches!(access, Access::Write | Access::Background | Access::Resume) {
            store.lock(worker, folder, access)?;
        }
        for attempt in 1.. {
            let read = || Ok((Manifest::read(&folder.join(MANIFEST))?, Manifest::read(&folder.join(PREPARED))?));
            let (found, prepared) = worker.team.per_process(read)?.as_ref().clone();
            store.adopt_newest(worker, found, prepared)?;
            let loaded = worker.team.per_process(|| Ok(store.load(worker, folder, access, &Role::ALL)))?;
            if !worker.team.any(loaded.is_err())? || attempt == ATTEMPTS {
                store.layers = loaded.as_ref().clone()?;
                break;
            }
        }
        store.metadata = store.state(access).map(|state| state.metadata.clone()).unwrap_or_default();
        store.ends_build = access == Access::Resume && store.has_checkpoint();
        if let Some(locked) = &store.locked {
            locked.clear_up(store.manifest.as_ref());
        }
        worker.team.barrier()?;
        Ok(store)
    }

    /// The labels, examples and metadata of the store that this one, from [`Self::create`], will replace.
    ///
    /// If they cannot be read, all workers get the error. Damage to the store's other files does no harm. Collective.
    pub fn replaced_labels(&self, worker: Worker, access: Access) -> Result<Option<Self>> {
        let Some(folder) = &self.folder else { return Ok(None) };
        let is_new = !worker.team.any(self.manifest.is_some())?;
        let read = || {
            if self.manifest.is_none() && has_label_segments(folder) {
                Manifest::read(&folder.join(MANIFEST))?;
            }
            let has_examples = self.state(access).is_some_and(|state| state.metadata.examples > 0);
            let roles: &[Role] = if has_examples { &[Role::Labels, Role::Sources] } else { &[Role::Labels] };
            let layers = if is_new { Vec::new() } else { self.load(worker, folder, access, roles)? };
            for segment in
                layers.iter().filter(|layer| layer.entry.role == Role::Labels).flat_map(|layer| &layer.segments)
            {
                segment.verify(0, 1)?;
            }
            Ok(layers)
        };
        let loaded = worker.team.per_process(|| Ok(read()))?;
        let faults: Vec<Option<Error>> = worker.team.all_gather(&loaded.as_ref().clone().err())?;
        if let Some(fault) = faults.into_iter().flatten().next() {
            return Err(fault);
        }
        if is_new {
            return Ok(None);
        }
        let metadata = self.state(access).map(|state| state.metadata.clone()).unwrap_or_default();
        Ok(Some(Self { metadata, layers: loaded.as_ref().clone()?, ..Self::default() }))
    }

    /// Whether the folder holds a store, finished or not.
    pub fn exists_in(folder: &Path) -> bool {
        is_store(folder)
    }

    /// Whether a solve has left a checkpoint.
    pub fn has_checkpoint(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.pending.is_some())
    }

    fn lock(&mut self, worker: Worker, folder: &Path, access: Access) -> Result<()> {
        let keeps_folder = if worker.local { worker.team.is_root() } else { worker.team.thread() == 0 };
        if keeps_folder {
            let pause = |holder: &str| {
                worker.progress.say(format_args!("waiting for {holder}"));
                worker.team.check()
            };
            self.locked = Some(LockedFolder::take(folder, access == Access::Background, pause)?);
        }
        self.folder = Some(folder.to_owned());
        worker.team.barrier()
    }

    /// Takes the newest commit that any node has made. A node that had only prepared it now makes it too.
    fn adopt_newest(&mut self, worker: Worker, found: Option<Manifest>, prepared: Option<Manifest>) -> Result<()> {
        let commits = worker.team.all_gather(&found.as_ref().map(|manifest| manifest.commit))?;
        self.commit = commits.into_iter().flatten().max().unwrap_or_default();
        self.manifest = found;
        if let Some(prepared) = prepared.filter(|prepared| prepared.commit == self.commit) {
            self.locked.iter().try_for_each(LockedFolder::commit)?;
            self.manifest = Some(prepared);
        }
        Ok(())
    }

    fn state(&self, access: Access) -> Option<&State> {
        let manifest = self.manifest.as_ref()?;
        let current = manifest.current.as_ref();
        let pending = manifest.pending.as_ref();
        match access {
            Access::Resume => pending.or(current),
            Access::Inspect => current.or(pending),
            _ => current,
        }
    }

    fn load(&self, worker: Worker, folder: &Path, access: Access, roles: &[Role]) -> Result<Vec<Layer>> {
        let Some(manifest) = &self.manifest else {
            return if access == Access::Visit && worker.team.node() > 0 {
                Ok(Vec::new())
            } else {
                Err(no_store(folder))
            };
        };
        let (node, nodes) = seat(worker);
        let folder_name = folder.display();
        if manifest.node != node || manifest.nodes > nodes || (manifest.nodes < nodes && access != Access::Visit) {
            return Err(Error::input(format_args!(
                "{folder_name} is part {} of a store on {} nodes, but this is node {node} of {nodes}; \
                 `inforeg move` changes the number of nodes",
                manifest.node, manifest.nodes
            )));
        }
        if manifest.commit != self.commit {
            let own = manifest.commit.generation;
            let newest = self.commit.generation;
            return Err(Error::failure(match own == newest {
                true => format!("{folder_name} is at generation {own} of another store than its peers'"),
                false => format!("{folder_name} is at store generation {own}, and a peer is at generation {newest}"),
            }));
        }
        let state = self.state(access).ok_or_else(|| {
            Error::input(format_args!("{folder_name} holds only an unfinished run: `inforeg solve --resume` ends it"))
        })?;
        let open = |file: &FileEntry| match self
            .layers
            .iter()
            .flat_map(|layer| &layer.segments)
            .find(|segment| segment.entry() == *file)
        {
            Some(segment) => Ok(Arc::clone(segment)),
            None => Segment::open(folder, file, worker.memory).map(Arc::new),
        };
        let layers = state.layers.iter().filter(|entry| roles.contains(&entry.role)).map(|entry| {
            Ok(Layer { segments: entry.files.iter().map(open).collect::<Result<_>>()?, entry: entry.clone() })
        });
        layers.collect()
    }

    /// Makes all changes since the last commit the store's state, on every node or on none. Collective.
    pub fn commit(&mut self, worker: Worker) -> Result<()> {
        self.write_manifest(worker, seat(worker), Some(self.snapshot()), None)
    }

    /// Saves the changes for [`Access::Resume`] only. Everyone else still sees the last commit. Collective.
    pub fn commit_pending(&mut self, worker: Worker) -> Result<()> {
        let is_here = |manifest: &&Manifest| (manifest.node, manifest.nodes) == seat(worker);
        let current = self.manifest.as_ref().filter(is_here).and_then(|manifest| manifest.current.clone());
        self.write_manifest(worker, seat(worker), current, Some(self.snapshot()))
    }

    pub(super) fn snapshot(&self) -> State {
        State { metadata: self.metadata.clone(), layers: self.layers.iter().map(|layer| layer.entry.clone()).collect() }
    }

    pub(super) fn write_manifest(
        &mut self,
        worker: Worker,
        (node, nodes): (usize, usize),
        current: Option<State>,
        pending: Option<State>,
    ) -> Result<()> {
        if self.folder.is_none() {
            return Ok(());
        }
        let segments = || self.layers.iter().flat_map(|layer| &layer.segments);
        for segment in segments() {
            segment.make_durable()?;
        }
        worker.team.barrier()?;
        let nonce = worker.team.from_root(super::nonce)?;
        let commit = Commit { generation: self.commit.generation + 1, nonce };
        let manifest = Manifest { format: FORMAT, commit, node, nodes, current, pending };
        let locked = if node < nodes { self.locked.as_ref() } else { None };
        crash_point(worker, "written");
        if let Some(folder) = locked {
            folder.prepare(&manifest)?;
        }
        worker.team.barrier()?;
        crash_point(worker, "prepared");
        // From the next barrier on, a peer may commit even if this node fails.
        for segment in segments() {
            segment.keep();
        }
        worker.team.barrier()?;
        crash_point(worker, "agreed");
        if let Some(folder) = locked {
            folder.commit()?;
            if manifest.pending.is_none() {
                worker.progress.note_commit();
            }
        }
        crash_point(worker, "committed");
        // The commit stands whatever happens now, so the caller must get to put its output in place. If the run has
        // failed meanwhile, its next collective step says so.
        if worker.team.barrier().is_ok() {
            if let Some(folder) = locked {
                folder.clear_up(Some(&manifest));
                if self.ends_build && manifest.pending.is_none() {
                    folder.delete_journals();
                }
            }
            let _ = worker.team.barrier();
        }
        self.commit = commit;
        self.manifest = Some(manifest);
        Ok(())
    }
}

/// Which of how many folders this worker uses.
fn seat(worker: Worker) -> (usize, usize) {
    if worker.local { (0, 1) } else { (worker.team.node(), worker.team.nodes()) }
}

fn no_store(folder: &Path) -> Error {
    Error::input(format_args!(
        "{} is not a store: `inforeg build` or `inforeg run --store` makes one",
        folder.display()
    ))
}

/// Lets a test end the process at an exact step of a commit, as a power cut would.
fn crash_point(worker: Worker, step: &str) {
    if worker.team.thread() == 0 && std::env::var_os("INFOREG_CRASH_AT").is_some_and(|wanted| wanted == step) {
        let _ = signal_hook::low_level::raise(libc::SIGKILL);
    }
}
