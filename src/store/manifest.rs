//! The manifest: the one small file that says which segments are the store.

use super::relation::Role;
use crate::base::error::{Error, OnPath, Result};
use crate::base::family::{Family, FamilySource};
use crate::base::ids::FamilyId;
use crate::formats::pages::ReadingRules;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::Path;

pub(crate) const FORMAT: u32 = 3;
const HEADING: &str = "inforeg store, format";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// From the heading.
    #[serde(skip)]
    pub format: u32,
    pub commit: Commit,
    /// Which of how many nodes this folder belongs to.
    pub node: usize,
    pub nodes: usize,
    /// What readers see. A first run that has only reached a checkpoint has none.
    pub current: Option<State>,
    /// An unfinished solve, at its last checkpoint.
    pub pending: Option<State>,
}

/// Names one commit. The nonce tells apart stores that have the same generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Commit {
    pub generation: u64,
    pub nonce: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    #[serde(rename = "outline")]
    pub metadata: StoreMetadata,
    /// The oldest first.
    pub layers: Vec<LayerEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LayerEntry {
    pub role: Role,
    /// Over all nodes.
    pub bytes: u64,
    pub files: Vec<FileEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub name: String,
    pub bytes: u64,
    pub checksum: u64,
}

/// What a store holds, in brief. It is the same on every worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoreMetadata {
    pub shards: usize,
    /// With the examples.
    pub points: u64,
    /// How many documents of `--examples` it holds.
    #[serde(default)]
    pub examples: u64,
    /// Whether ids that are URLs are matched by their normalised form, as they are once a store holds pages.
    pub normalised: bool,
    #[serde(default = "ReadingRules::first_release")]
    pub reading_rules: ReadingRules,
    /// The room in each page's kept text, or 0 if there are none. The first pages settle it, so that all are alike.
    #[serde(default)]
    pub text_characters: u16,
    /// The roles and names that `--column` gave to the first documents, under which later ones are read too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<(String, String)>,
    pub families: Vec<Family>,
    /// Small facts that other modules keep here, such as the config.
    pub(super) notes: BTreeMap<String, serde_json::Value>,
}

pub(super) fn damaged(path: &Path, how: &str) -> Error {
    Error::failure(format_args!(
        "{} is damaged: {how}. Restore it from a copy, or build the store again",
        path.display()
    ))
}

impl StoreMetadata {
    const MOST_FAMILIES: usize = 255;

    /// The number of the family with this name, which is added if it is new.
    pub fn family(&mut self, name: &str, source: FamilySource) -> Result<FamilyId> {
        match self.families.iter().position(|family| family.name == name) {
            Some(found) if self.families[found].source == source => Ok(FamilyId::new(found)),
            Some(_) => Err(Error::input(format_args!(
                "the family `{name}` already comes from another kind of input: give this one its own NAME="
            ))),
            None if self.families.len() == Self::MOST_FAMILIES => {
                Err(Error::input(format_args!("a store holds at most {} families", Self::MOST_FAMILIES)))
            }
            None => {
                self.families.push(Family {
                    name: name.to_owned(),
                    source,
                    regions: 0,
                    memberships: 0,
                    dimension: 0,
                    emptied: 0,
                });
                Ok(FamilyId::new(self.families.len() - 1))
            }
        }
    }

    /// The points that have results, which the examples have not.
    pub fn corpus_points(&self) -> u64 {
        self.points - self.examples
    }

    pub fn regions(&self) -> u64 {
        self.families.iter().map(Family::live_regions).sum()
    }

    pub fn memberships(&self) -> u64 {
        self.families.iter().map(|family| family.memberships).sum()
    }

    pub fn note<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let unreadable = |cause| Error::failure(format_args!("the store's note on `{name}` cannot be read: {cause}"));
        self.notes.get(name).map(|note| T::deserialize(note).map_err(unreadable)).transpose()
    }

    /// Notes are JSON, so their numbers must be finite.
    pub fn set_note(&mut self, name: &str, note: &impl Serialize) -> Result<()> {
        self.notes.insert(name.to_owned(), serde_json::to_value(note).map_err(Error::failure)?);
        Ok(())
    }

    pub fn remove_note(&mut self, name: &str) {
        self.notes.remove(name);
    }
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let bytes = match std::fs::read(path) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            read => read.on(path)?,
        };
        let text = String::from_utf8_lossy(&bytes);
        let checked = text.split_once('\n').filter(|(first, rest)| *first == checksum_line(rest));
        let Some((heading, body)) = checked.and_then(|(_, rest)| rest.split_once('\n')) else {
            return Err(damaged(path, "its checksum does not match"));
        };
        // Each format only adds to the one before, so all are read alike.
        let Some(format) = (1..=FORMAT).find(|format| heading == format!("{HEADING} {format}")) else {
            let path = path.display();
            return Err(Error::failure(format_args!("{path} is an {heading}, which needs a newer inforeg")));
        };
        let manifest: Self = serde_json::from_str(body).map_err(|cause| damaged(path, &cause.to_string()))?;
        Ok(Some(Self { format, ..manifest }))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let rest = format!("{HEADING} {FORMAT}\n{}\n", serde_json::to_string(self).map_err(Error::failure)?);
        let mut file = std::fs::File::create(path).on(path)?;
        file.write_all(format!("{}\n{rest}", checksum_line(&rest)).as_bytes()).and_then(|()| file.sync_all()).on(path)
    }

    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        self.current.iter().chain(&self.pending).flat_map(|state| &state.layers).flat_map(|layer| &layer.files)
    }
}

fn checksum_line(rest: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(rest.as_bytes()))
}
