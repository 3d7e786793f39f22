//! The files that a command was given.

use crate::base::error::{Error, Result};
use crate::formats::pages::{OnLoss, read_input_list};
use crate::formats::remote;
use crate::formats::stream::is_stdin;
use crate::formats::tables::TableOptions;
use crate::runtime::worker::Worker;
use crate::store::FamilySource;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The files to read, by what they hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    pub pages: Vec<PathBuf>,
    /// Files that name more of those, and what their lines are relative to.
    pub input_lists: Vec<PathBuf>,
    pub input_prefix: Option<String>,
    /// What those lists name. A list may be a pipe, so it is read once, for all copies of these inputs.
    pub listed: Arc<OnceLock<Result<Vec<PathBuf>>>>,
    pub memberships: Vec<NamedPath>,
    pub edges: Vec<NamedPath>,
    pub features: Vec<NamedPath>,
    pub vectors: Vec<NamedPath>,
    pub attributes: Vec<NamedPath>,
    pub on_loss: OnLoss,
    pub table_options: TableOptions,
}

/// A file, and the family that it belongs to if that is not its flag's.
#[derive(Clone, Debug)]
pub(crate) struct NamedPath {
    pub name: Option<String>,
    pub path: PathBuf,
}

impl From<OsString> for NamedPath {
    fn from(argument: OsString) -> Self {
        let split =
            if Path::new(&argument).exists() { None } else { argument.to_str().and_then(|text| text.split_once('=')) };
        match split.filter(|(name, _)| !name.is_empty() && !name.contains('/')) {
            Some((name, path)) => Self { name: Some(name.to_owned()), path: remote::conceal(Path::new(path)) },
            None => Self { name: None, path: remote::conceal(Path::new(&argument)) },
        }
    }
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        !self.has_pages() && self.tables().next().is_none()
    }

    pub fn has_pages(&self) -> bool {
        !self.pages.is_empty() || !self.input_lists.is_empty()
    }

    /// The files and folders of pages, with those in the lists. No URL among them holds a credential.
    pub fn page_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.pages.iter().map(|path| remote::resolve(path)).collect::<Result<Vec<_>>>()?;
        paths.extend(self.listed_paths()?.iter().map(|path| remote::conceal(path)));
        Ok(paths)
    }

    /// The paths and URLs in the lists, with any credentials.
    pub fn listed_paths(&self) -> Result<&[PathBuf]> {
        let read = |list: &PathBuf| read_input_list(list, self.input_prefix.as_deref());
        let listed =
            self.listed.get_or_init(|| Ok(self.input_lists.iter().map(read).collect::<Result<Vec<_>>>()?.concat()));
        listed.as_deref().map_err(Clone::clone)
    }

    /// On one machine only the first process has the standard input, so it reads the lists for all. Collective.
    pub fn share_lists(&self, worker: Worker) -> Result<()> {
        let team = worker.team;
        if !worker.local || team.nodes() == 1 {
            return Ok(());
        }
        let mut copies = Vec::new();
        if team.is_root() {
            for node in 1..team.nodes() {
                copies.push((node * team.threads(), self.listed_paths()?.to_vec()));
            }
        }
        if let Some(listed) = worker.route(copies)?.pop() {
            self.listed.get_or_init(|| Ok(listed));
        }
        Ok(())
    }

    /// Each file other than pages, with its family's name and kind.
    pub fn tables(&self) -> impl Iterator<Item = (&str, FamilySource, &Path)> {
        let flags = [
            ("memberships", FamilySource::Memberships, &self.memberships),
            ("edges", FamilySource::Edges, &self.edges),
            ("features", FamilySource::Features, &self.features),
            ("vectors", FamilySource::Vectors, &self.vectors),
            ("attributes", FamilySource::Attributes, &self.attributes),
        ];
        flags.into_iter().flat_map(|(flag, source, files)| {
            files.iter().map(move |file| (file.name.as_deref().unwrap_or(flag), source, file.path.as_path()))
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.pages.iter().chain(&self.input_lists).map(PathBuf::as_path).chain(self.tables().map(|(.., path)| path))
    }
}

/// Refuses a call that names standard input twice.
pub(crate) fn check_one_stdin<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    match paths.filter(|path| is_stdin(path)).count() {
        0 | 1 => Ok(()),
        _ => Err(Error::input("only one input can be `-`, standard input")),
    }
}
