//! The folder that `watch` looks at: which of its files are whole, and what each one's name says that it holds.

use super::Update;
use crate::base::error::{Error, Result};
use crate::formats::folder::is_marker;
use crate::formats::stream::unreadable;
use crate::ingest::build::NamedPath;
use crate::store::{FamilySource, StoreMetadata};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// What crawlers, downloaders and editors call a file while they write it.
const UNFINISHED: [&str; 12] = [
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".open",
    ".crdownload",
    ".download",
    ".filepart",
    ".inprogress",
    "._copying_",
    ".swp",
    "~",
];
/// The endings of files that hold pages whatever their names say.
const PAGES: [&str; 7] = ["wacz", "arc", "wat", "xhtml", "shtml", "md", "rst"];
const TABLES: [&str; 6] = ["tsv", "csv", "parquet", "npy", "mtx", "txt"];
const DEEPEST: usize = 16;

/// One state of a file. The order is that in which files are applied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Arrival {
    pub modified: (i64, i64),
    /// The path within the folder.
    pub name: Vec<u8>,
    pub bytes: u64,
}

impl Arrival {
    pub fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&self.name))
    }
}

pub(super) struct Inbox<'a> {
    folder: &'a Path,
    settle: Duration,
    /// When each waiting file was first seen as it is now.
    waiting: HashMap<Arrival, Instant>,
    handed_out: HashSet<Arrival>,
}

impl<'a> Inbox<'a> {
    pub fn new(folder: &'a Path, settle: Duration) -> Self {
        Self { folder, settle, waiting: HashMap::new(), handed_out: HashSet::new() }
    }

    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The files that have stayed as they are for long enough, and that nobody is writing. Each comes once.
    pub fn poll(&mut self) -> Result<Vec<Arrival>> {
        let mut present = HashSet::new();
        self.list(self.folder, 0, &mut present).map_err(|cause| Error::failure(unreadable(self.folder, cause)))?;
        self.waiting.retain(|file, _| present.contains(file));
        self.handed_out.retain(|file| present.contains(file));
        let mut ready = Vec::new();
        for file in present.into_iter().filter(|file| !self.handed_out.contains(file)) {
            let since = *self.waiting.entry(file.clone()).or_insert_with(Instant::now);
            ready.extend(
                (since.elapsed() >= self.settle && !is_being_written(&file.path_in(self.folder))).then_some(file),
            );
        }
        ready.iter().for_each(|file| _ = self.waiting.remove(file));
        self.handed_out.extend(ready.iter().cloned());
        Ok(ready)
    }

    fn list(&self, folder: &Path, depth: usize, files: &mut HashSet<Arrival>) -> std::io::Result<()> {
        for entry in std::fs::read_dir(folder)?.flatten() {
            let path = entry.path();
            let name = entry.file_name().to_string_lossy().to_lowercase();
            // A table of the user's own may start with an underscore, but a writer's marker has no ending.
            let is_folder = path.is_dir();
            let is_writers_own = is_marker(&name, is_folder) && (is_folder || !name.contains('.'));
            let is_hidden = is_writers_own
                || name.starts_with('.')
                || name.starts_with("~$")
                || UNFINISHED.iter().any(|ending| name.ends_with(ending));
            if is_hidden {
                continue;
            }
            match path.metadata().ok() {
                // A folder that goes away meanwhile has nothing to apply.
                Some(found) if found.is_dir() && depth < DEEPEST => _ = self.list(&path, depth + 1, files),
                Some(found) if found.is_file() && found.len() > 0 => {
                    let name = path.strip_prefix(self.folder).unwrap_or(&path).as_os_str().as_encoded_bytes().to_vec();
                    files.insert(Arrival { modified: (found.mtime(), found.mtime_nsec()), name, bytes: found.len() });
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Linux refuses a read lease on a file that is open for writing. Where it cannot tell, the answer is no.
#[cfg(target_os = "linux")]
fn is_being_written(path: &Path) -> bool {
    const SET_SIGNAL: libc::c_int = 10;
    let Ok(file) = File::open(path) else { return false };
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
    // SAFETY: the descriptor is open. A broken lease sends SIGURG, which is ignored, and closing the file ends it.
    let refused = unsafe {
        libc::fcntl(descriptor, SET_SIGNAL, libc::SIGURG) == 0
            && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
    };
    refused && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
}

#[cfg(not(target_os = "linux"))]
fn is_being_written(_: &Path) -> bool {
    false
}

/// Puts the file into `update` as what the words of its `name` say, or else as the only thing that it can be.
///
/// One that `has_documents` is never taken for labels or removals, since a crawl can have any word in its name.
pub(super) fn interpret(
    name: &str,
    path: PathBuf,
    has_documents: bool,
    metadata: &StoreMetadata,
    update: &mut Update,
) -> Result<()> {
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).collect();
    let has = |wanted: &[&str]| wanted.iter().any(|word| words.contains(word));
    let is_table_family = |source| !matches!(source, FamilySource::PageWords | FamilySource::PageGroups);
    let families: Vec<_> = metadata.families.iter().filter(|family| is_table_family(family.source)).collect();
    let is_named = |family: &str| {
        format!(".{}.", words.join("."))
            .contains(&format!(".{}.", family.to_lowercase().replace(|c: char| !c.is_alphanumeric(), ".")))
    };
    let kinds = [
        ("memberships", FamilySource::Memberships),
        ("edges", FamilySource::Edges),
        ("features", FamilySource::Features),
        ("vectors", FamilySource::Vectors),
        ("attributes", FamilySource::Attributes),
    ];
    let kind = kinds.into_iter().find(|(word, _)| has(&[word])).map(|(_, source)| source);
    let candidates: Vec<_> = families.iter().filter(|family| kind.is_none_or(|kind| kind == family.source)).collect();
    let named = candidates.iter().filter(|family| is_named(&family.name)).max_by_key(|family| family.name.len());

    let ending = words.iter().rfind(|word| !matches!(**word, "gz" | "zst")).copied().unwrap_or_default();
    let (folders, file_name) = name.rsplit_once('/').unwrap_or(("", &name));
    let is_in_removals = folders.split('/').any(|folder| folder == "remove");
    let says_remove = is_in_removals || file_name.starts_with("remove");
    let mentions_removal = says_remove || has(&["remove", "removed"]);
    let is_command = mentions_removal || has(&["labels"]);
    let is_table = matches!(ending, "tsv" | "csv");
    let is_page = (has(&["warc", "wet", "html", "htm"]) && !is_table)
        || PAGES.contains(&ending)
        || (has_documents && metadata.normalised && (is_command || (named.is_none() && kind.is_none())));
    if has_documents && is_command && !is_page {
        let why = "its name says labels or removals, but it holds documents, and the store has no pages";
        return Err(Error::input(format_args!("{}: {why}", path.display())));
    }
    let says_more = is_page || has(&["labels"]) || named.is_some() || kind.is_some();
    let is_removal = says_remove && !says_more;
    if !is_removal && (is_in_removals || (mentions_removal && !is_page)) {
        let rule = "ids are removed only by a list in a folder named `remove`, or whose name starts with `remove`, \
                    and that names nothing else; rename it";
        return Err(Error::input(format_args!("{}: its name is unclear: {rule}", path.display())));
    }
    let is_unmarked = named.is_none() && kind.is_none() && metadata.normalised && (has(&["txt"]) || !has(&TABLES));
    let list = match () {
        _ if is_page => Some(&mut update.inputs.pages),
        _ if is_removal => Some(&mut update.remove),
        _ if has(&["labels"]) => Some(&mut update.add_labels),
        _ => is_unmarked.then_some(&mut update.inputs.pages),
    };
    if let Some(list) = list {
        list.push(path);
        return Ok(());
    }
    let (family, source) = match (named, &candidates[..], kind) {
        (Some(family), ..) | (None, [family], _) => (Some(family.name.clone()), family.source),
        (None, [], Some(kind)) => (None, kind),
        _ => {
            let advice = "put a family's name, or memberships, edges, features, vectors, attributes or labels in it, or start it with remove";
            return Err(Error::input(format_args!(
                "{}: its name does not say what it holds; {advice}",
                path.display()
            )));
        }
    };
    let list = match source {
        FamilySource::Edges => &mut update.inputs.edges,
        FamilySource::Features => &mut update.inputs.features,
        FamilySource::Vectors => &mut update.inputs.vectors,
        FamilySource::Attributes => &mut update.inputs.attributes,
        _ => &mut update.inputs.memberships,
    };
    list.push(NamedPath { name: family, path });
    Ok(())
}
