//! Shards, names, the manifest and checksums. Knows nothing of the mathematics.
//!
//! A store is a stack of layers. Each layer has one role, and one segment from each worker that wrote to it. A worker
//! reads and writes only the shards that it owns. Changes are visible to it at once, and to others after a commit.

pub(crate) mod adjacency;
pub(crate) mod codec;
mod commit;
pub(crate) mod encoded;
mod examples;
mod folder;
mod manifest;
pub(crate) mod patch;
mod placement;
pub(crate) mod points;
mod relation;
mod segment;
mod settings;
pub(crate) mod shuffle;
mod suggested;
mod table;
pub(crate) mod texts;
mod transpose;
mod upkeep;
pub(crate) mod vectors;
mod verdict;

pub(crate) use crate::base::family::{Family, FamilySource};
pub(crate) use commit::Access;
pub(crate) use examples::{ExampleRows, example_key, is_example};
pub(crate) use folder::JOURNAL_EXTENSION;
use manifest::FORMAT;
pub(crate) use manifest::StoreMetadata;
pub(crate) use placement::{MOST_SHARDS, Placement, Round, STRIPE};
pub(crate) use relation::{Relation, Role};
pub(crate) use segment::{Section, SegmentWriter};
pub(crate) use settings::{ConfigOptions, Settings};
pub(crate) use table::{Table, TableWriter};
pub(crate) use verdict::{Status, UNREACHED, Verdict};

use crate::base::error::{Error, Result};
use crate::base::ids::ShardId;
use crate::runtime::worker::Worker;
use encoded::EncodedTexts;
use manifest::{Commit, LayerEntry, Manifest};
use segment::Segment;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// One worker's view of a store.
#[derive(Default)]
pub(crate) struct Store {
    pub metadata: StoreMetadata,
    layers: Vec<Layer>,
    /// Where new segments go. Without it they are temporary, and a commit does nothing.
    folder: Option<PathBuf>,
    is_stand_in: bool,
    /// The folder that it came from, also if it is only read.
    home: Option<PathBuf>,
    /// Without a home, it and its forks keep each encoder's vectors here, by its digest.
    pub encoded: Arc<Mutex<BTreeMap<String, Arc<EncodedTexts>>>>,
    commit: Commit,
    manifest: Option<Manifest>,
    /// Whether its commit ends a build. Other commits leave the journals of a broken one alone.
    ends_build: bool,
    /// Held by one worker for each folder. Last, so that the segments are dropped before it.
    locked: Option<folder::LockedFolder>,
}

#[derive(Clone)]
struct Layer {
    entry: LayerEntry,
    segments: Vec<Arc<Segment>>,
}

impl Layer {
    fn section(&self, relation: Relation, shard: ShardId) -> Option<Section> {
        if self.entry.role != relation.role {
            return None;
        }
        self.segments.iter().find_map(|segment| segment.section(relation.key(shard)))
    }
}

impl Store {
    /// The same contents, to read or to change in temporary files, leaving this store as it is.
    pub fn fork(&self) -> Self {
        Self {
            metadata: self.metadata.clone(),
            layers: self.layers.clone(),
            home: self.home.clone(),
            encoded: Arc::clone(&self.encoded),
            commit: self.commit,
            ..Self::default()
        }
    }

    /// Takes over the contents of a fork. Its new segments must come from this store's [`Self::writer`].
    pub fn adopt(&mut self, fork: Self) {
        (self.metadata, self.layers) = (fork.metadata, fork.layers);
    }

    /// A fork in which a solve keeps all that later commands need, as it would in a folder.
    pub fn stand_in(&self) -> Self {
        Self { is_stand_in: true, ..self.fork() }
    }

    /// Whether changes are kept for later commands.
    pub fn is_durable(&self) -> bool {
        self.folder.is_some() || self.is_stand_in
    }

    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// Where it will be committed, unless it is temporary.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// The format of its last commit. The next one has the newest.
    pub fn format(&self) -> u32 {
        self.manifest.as_ref().map_or(FORMAT, |manifest| manifest.format)
    }

    pub fn generation(&self) -> u64 {
        self.commit.generation
    }

    pub fn placement(&self, worker: Worker) -> Placement {
        Placement::new(worker.team, self.metadata.shards)
    }

    /// The newest version of a section, which is empty if there is none.
    pub fn section(&self, relation: Relation, shard: ShardId) -> Section {
        self.layers.iter().rev().find_map(|layer| layer.section(relation, shard)).unwrap_or_default()
    }

    pub fn table(&self, relation: Relation, shard: ShardId) -> Table {
        table_in(&self.layers, relation, shard)
    }

    /// The size of each layer with this role over all nodes, the oldest first.
    pub fn layer_bytes(&self, role: Role) -> Vec<u64> {
        self.layers.iter().filter(|layer| layer.entry.role == role).map(|layer| layer.entry.bytes).collect()
    }

    /// The size of the layers that updates have laid over a role's first.
    pub fn patch_bytes(&self, role: Role) -> u64 {
        self.layer_bytes(role).iter().skip(1).sum()
    }

    /// Adds a section as it is to a new layer.
    pub fn copy(&self, relation: Relation, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
        const PIECE: usize = 1 << 20;
        let section = self.section(relation, shard);
        let bytes = self.section(relation, shard).count::<u8>();
        let starts = (0..bytes).step_by(PIECE);
        for start in starts {
            segment.add(relation, shard, section.read::<u8>(start..bytes.min(start + PIECE))?)?;
        }
        Ok(())
    }

    /// Starts this worker's part of a new layer.
    pub fn writer(&self, worker: Worker, role: Role) -> Result<SegmentWriter> {
        let generation = self.commit.generation + 1;
        let index = worker.team.index();
        let name = format!("{generation}-{role:?}-{index}-{:08x}.{}", nonce()? as u32, folder::SEGMENT_EXTENSION);
        SegmentWriter::new(self.folder.as_ref().map(|folder| folder.join(name.to_lowercase())), worker.memory)
    }

    /// Lays what every worker wrote over the layers with this role. Collective.
    pub fn push(&mut self, worker: Worker, role: Role, writer: SegmentWriter) -> Result<()> {
        let segment = writer.finish(worker.memory)?;
        let written = worker.team.all_gather(&segment.as_ref().map(Segment::entry))?;
        let bytes = written.iter().flatten().map(|file| file.bytes).sum();
        let is_here = |index: usize| worker.local || index / worker.team.threads() == worker.team.node();
        let files = written.into_iter().enumerate().filter(|&(index, _)| is_here(index)).filter_map(|(_, file)| file);
        if bytes > 0 {
            let entry = LayerEntry { role, bytes, files: files.collect() };
            self.layers.push(Layer { entry, segments: segment.map(Arc::new).into_iter().collect() });
        }
        Ok(())
    }

    /// Drops every layer with this role.
    pub fn clear(&mut self, role: Role) {
        self.layers.retain(|layer| layer.entry.role != role);
    }

    /// Makes what every worker wrote the only layer with this role. Collective.
    pub fn replace(&mut self, worker: Worker, role: Role, writer: SegmentWriter) -> Result<()> {
        self.clear(role);
        self.push(worker, role, writer)
    }
}

fn table_in(layers: &[Layer], relation: Relation, shard: ShardId) -> Table {
    let layers = layers.iter().rev().filter_map(|layer| layer.section(relation, shard)).collect();
    Table { layers, compression: relation.compression() }
}

fn nonce() -> Result<u64> {
    getrandom::u64().map_err(Error::failure)
}
