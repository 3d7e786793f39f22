//! The library's face.

mod model;

pub use model::{Document, LabelOptions, Model};

use crate::base::error::{Error, Result};
use crate::commands::{self, Resources, Run};
use crate::formats::pages::OnLoss;
use crate::ingest::build::NamedPath;
use crate::results::Summary;
use crate::runtime::memory::Size;
use crate::store::{Access, Role, Store};
use std::path::{Path, PathBuf};

/// Inputs, labels and options for one run. Each method stands for the flag of `inforeg run` with the same name, and
/// those that add a file can be called again.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Job {
    run: Run,
    resources: Resources,
}

fn unnamed(path: impl Into<PathBuf>) -> NamedPath {
    NamedPath { name: None, path: path.into() }
}

impl Job {
    /// A job with no inputs, the default config, and all cores.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a WARC, WET or JSON Lines file, or a folder of them or of pages.
    pub fn pages(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.pages.push(path.into());
        self
    }

    /// Adds a table of point, region and optional weight.
    pub fn memberships(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.memberships.push(unnamed(path));
        self
    }

    /// Adds a table of source, target and optional weight.
    pub fn edges(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.edges.push(unnamed(path));
        self
    }

    /// Adds a table of point, feature and optional count.
    pub fn features(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.features.push(unnamed(path));
        self
    }

    /// Adds a `.npy` array, or a table of ids and numbers.
    pub fn vectors(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.vectors.push(unnamed(path));
        self
    }

    /// Adds a table of an id and any numbers, categories, booleans, dates and empty cells.
    pub fn attributes(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.inputs.attributes.push(unnamed(path));
        self
    }

    /// Adds a table of id, label and optional probability.
    pub fn labels(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.labels.labels.push(path.into());
        self
    }

    /// Adds documents with a `label` field, from any source. They teach, and are not among the results.
    pub fn examples(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.labels.examples.push(path.into());
        self
    }

    /// Uses a TOML file, or the built-in config of this name.
    pub fn config(mut self, name_or_path: impl Into<PathBuf>) -> Self {
        self.run.config.config = Some(name_or_path.into());
        self
    }

    /// Also learns from a pretrained sentence encoder: `english`, `multilingual`, a model of the hub, or a folder.
    pub fn encoder(mut self, name: impl Into<String>) -> Self {
        self.run.config.encoder = Some(name.into());
        self
    }

    /// Uses a table of label and optional description. With an encoder, these classes need no labels.
    pub fn classes(mut self, path: impl Into<PathBuf>) -> Self {
        self.run.config.classes = Some(path.into());
        self
    }

    /// Keeps the store in this folder.
    pub fn store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.run.store = Some(folder.into());
        self
    }

    /// Lets [`Job::run`] succeed although some input was lost, which [`Summary::lost`] then counts.
    pub fn allow_loss(mut self) -> Self {
        self.run.inputs.on_loss = OnLoss::Allow;
        self
    }

    /// Lets the results replace a sheet that was filled in, and a build replace labels that cannot be read.
    pub fn force(mut self) -> Self {
        self.run.force = true;
        self
    }

    /// Takes ids as they are written, even where they look damaged, such as `7.0` beside `7`.
    pub fn literal_ids(mut self) -> Self {
        self.run.config.literal_ids = true;
        self
    }

    /// Runs on this many threads.
    pub fn workers(mut self, count: usize) -> Self {
        self.resources.cluster.workers = Some(count);
        self
    }

    /// Keeps the job's own memory, mapped pages included, within this many bytes.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.resources.memory = Some(Size(bytes));
        self
    }

    /// Labels every point, and writes the results in the format that the file's extension names, or as TSV.
    pub fn run(mut self, results: impl AsRef<Path>) -> Result<Summary> {
        self.run.output.output = Some(results.as_ref().to_owned());
        let summary =
            self.resources.run_guarded(None, self.run.guard(), move |worker| commands::run(worker, &self.run))?;
        let summary = summary.ok_or_else(|| Error::failure("internal error: the job left no summary"))?;
        summary.tally.check_loss()?;
        Ok(summary)
    }
}

/// Takes the texts and all other sources out of a store, for a copy that only predicts. It can no longer be updated or
/// solved. The Python estimator keeps such a copy. Not part of the library's stable interface.
pub fn drop_sources(folder: PathBuf) -> Result<()> {
    let job = Job::new().workers(1);
    let dropped = job.resources.run(None, move |worker| {
        let mut store = Store::open(worker, &folder, Access::Write)?;
        store.clear(Role::Sources);
        crate::store::encoded::remove_files(&folder)?;
        store.commit(worker)
    });
    dropped.map(drop)
}
