//! The guard that keeps a command's outputs from destroying its inputs, a store, or a person's labels and data.

use crate::base::error::{Error, Result};
use crate::formats::pages::list;
use crate::formats::stream::{self, LEAST_DECODER_MEMORY, is_stdin};
use crate::formats::tables::{TableOptions, column_names, read_labels};
use crate::ingest::build::Inputs;
use crate::learn::labels::LabelFiles;
use crate::runtime::worker::Worker;
use crate::store::{ConfigOptions, Store};
use std::fs;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

/// Linux follows no more symbolic links in one path.
const MOST_LINKS: usize = 40;

/// The files that a command reads and writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Guard {
    /// Files, and folders whose files are all parts of one table.
    inputs: Vec<PathBuf>,
    /// Folders of pages may also hold other files, such as earlier results.
    pages: Inputs,
    stores: Vec<PathBuf>,
    outputs: Vec<Written>,
    force: bool,
}

#[derive(Clone, Debug)]
struct Written {
    flag: &'static str,
    path: PathBuf,
    is_label_file: bool,
}

impl Guard {
    pub fn reading<P: AsRef<Path>>(mut self, paths: impl IntoIterator<Item = P>) -> Self {
        self.inputs.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    pub fn inputs(mut self, inputs: &Inputs) -> Self {
        self.pages = inputs.clone();
        let tables = inputs.tables().map(|(.., path)| path);
        self.reading(tables).reading(&inputs.input_lists).reading(&inputs.table_options.vertices)
    }

    pub fn labels(self, labels: &LabelFiles) -> Self {
        self.reading(labels.paths())
    }

    pub fn config(self, config: &ConfigOptions) -> Self {
        let encoder_files = config.encoder.iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.path());
        self.reading(&config.config).reading(&config.classes).reading(encoder_files)
    }

    /// A store that may not exist yet. All others are known by their files.
    pub fn new_store(mut self, folder: Option<&Path>) -> Self {
        self.stores.extend(folder.map(Path::to_owned));
        self
    }

    pub fn output(mut self, flag: &'static str, path: Option<&Path>) -> Self {
        self.outputs.extend(path.map(|path| Written { flag, path: path.to_owned(), is_label_file: false }));
        self
    }

    /// An output that may take the place of a label file. Its command sees to it that no label is lost.
    pub fn label_output(mut self, flag: &'static str, path: Option<&Path>) -> Self {
        self.outputs.extend(path.map(|path| Written { flag, path: path.to_owned(), is_label_file: true }));
        self
    }

    /// Lets an output replace a person's labels or data. Nothing lets it replace a known input.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Each machine looks at its own files. Collective.
    pub fn check_on(&self, worker: Worker) -> Result<()> {
        self.pages.share_lists(worker)?;
        let options = TableOptions::default().within(worker.memory, worker.team.threads());
        if worker.local {
            worker.team.from_root(|| self.check(&options))
        } else {
            worker.team.per_process(|| self.check(&options)).map(drop)
        }
    }

    /// `options` bound the memory for reading a file that an output would replace.
    pub fn check(&self, options: &TableOptions) -> Result<()> {
        let outputs = Vec::from_iter(self.outputs.iter().filter(|output| !is_stream(&output.path)));
        for (index, output) in outputs.iter().enumerate() {
            let fault = match outputs[..index].iter().find(|other| is_same(&other.path, &output.path)) {
                Some(other) => Some(format!("is also the output of {}; name another", other.flag)),
                None => self.fault(output, options)?,
            };
            if let Some(fault) = fault {
                return Err(Error::input(format_args!("{} {} {fault}", output.flag, output.path.display())));
            }
        }
        Ok(())
    }

    fn fault(&self, output: &Written, options: &TableOptions) -> Result<Option<String>> {
        let target = resolve(&output.path);
        let is_any_store =
            |folder: &&Path| Store::exists_in(folder) || self.stores.iter().any(|own| resolve(own) == *folder);
        if let Some(store) = target.ancestors().find(is_any_store) {
            return Ok(Some(format!("lies in the store {}; name a place outside it", store.display())));
        }
        let is_input = |input: &Path| format!("would replace the input {}; name another output", input.display());
        for input in self.named_inputs().chain(self.pages.listed_paths()?) {
            if is_same(openable(input), &target) {
                return Ok(Some(is_input(input)));
            }
        }
        if let Some(folder) = self.inputs.iter().find(|input| input.is_dir() && target.starts_with(resolve(input))) {
            return Ok(Some(format!("would become a part of the table {}; name a place outside it", folder.display())));
        }
        if !target.is_file() {
            return Ok(None);
        }
        let columns = column_names(&target, options);
        let is_earlier = is_earlier_output(&target, &columns);
        if !is_earlier && let Some(input) = self.files_in_folders()?.iter().find(|input| is_same(input, &target)) {
            return Ok(Some(is_input(input)));
        }
        if self.force || is_earlier {
            return Ok(None);
        }
        let contents = self.valuable_contents(output, &columns, options);
        Ok(contents.map(|contents| format!("{contents}; name another output, or give --force")))
    }

    /// What the file at `output` holds that this command could not make again.
    fn valuable_contents(&self, output: &Written, columns: &[String], options: &TableOptions) -> Option<&'static str> {
        let has = |name: &str| columns.iter().any(|column| column == name);
        let is_sheet = has("guess") || has("stratum");
        let is_from_program = columns.iter().any(|name| name.contains("confidence"));
        let is_handmade = is_sheet || !(is_from_program || output.is_label_file);
        if has("label") && is_handmade && has_any_label(&output.path, options) {
            return Some("holds labels that were filled in");
        }
        let head = first_bytes(&output.path);
        let is_own_archive = memchr::memmem::find(&head, b"software: inforeg/").is_some();
        let is_archive = [&b"WARC/"[..], b"filedesc://", b"PK\x03\x04"].iter().any(|magic| head.starts_with(magic));
        if head.is_empty() || is_sheet || is_from_program || is_own_archive {
            None
        } else if is_archive || has("text") || has("html") {
            // A shell's pattern after -o makes its first file the output.
            Some("holds pages or documents")
        } else if self.named_inputs().any(|input| is_pipe(openable(input))) {
            Some("is no earlier output, and may be what the piped input is read from")
        } else {
            None
        }
    }

    fn named_inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().chain(&self.pages.pages)
    }

    /// The files in the local folders among the inputs. They may be links to files elsewhere.
    fn files_in_folders(&self) -> Result<Vec<PathBuf>> {
        let inputs = self.named_inputs().chain(self.pages.listed_paths()?);
        let folders = Vec::from_iter(inputs.filter(|path| path.is_dir() && !Store::exists_in(path)).cloned());
        Ok(list(&folders)?.into_iter().map(|file| file.source.path).collect())
    }
}

/// The path by which the system knows an input.
fn openable(input: &Path) -> &Path {
    if is_stdin(input) { Path::new("/dev/stdin") } else { input }
}

fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

/// The start of a file, decompressed, as far as it can be read.
fn first_bytes(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if let Ok(stream) = stream::open(path, &Default::default(), LEAST_DECODER_MEMORY) {
        _ = stream.take(1024).read_to_end(&mut head);
    }
    head
}

/// Whether writing to `path` replaces nothing, as with standard output, a pipe or a device.
fn is_stream(path: &Path) -> bool {
    let is_in = |folder| path.parent() == Some(Path::new(folder));
    let is_descriptor = path == "/dev/stdout" || path == "/dev/stderr" || is_in("/dev/fd") || is_in("/proc/self/fd");
    is_stdin(path) || is_descriptor || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Whether two paths lead to one file or folder, present or not.
pub(super) fn is_same(first: &Path, second: &Path) -> bool {
    match (first.metadata(), second.metadata()) {
        (Ok(first), Ok(second)) => (first.dev(), first.ino()) == (second.dev(), second.ino()),
        (Err(_), Err(_)) => resolve(first) == resolve(second),
        _ => false,
    }
}

/// The absolute path without symbolic links. Unlike `canonicalize`, it takes a path that does not exist yet.
fn resolve(path: &Path) -> PathBuf {
    let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        match components.next() {
            None => return resolved,
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => _ = resolved.pop(),
            Some(name) => resolved.push(name),
        }
        rest = components.as_path().to_owned();
        if links < MOST_LINKS
            && let Ok(target) = fs::read_link(&resolved)
        {
            links += 1;
            resolved.pop();
            rest = target.join(rest);
        }
    }
}

/// Whether the file is a table of results, a list of changes, a summary or a tuned config. None of those holds pages.
fn is_earlier_output(path: &Path, columns: &[String]) -> bool {
    const TABLES: [[&str; 4]; 2] = [["id", "label", "confidence", "status"], ["id", "before", "after", "confidence"]];
    const LARGEST_READ: u64 = 1 << 20;
    let has_text = columns.iter().any(|name| name == "text" || name == "html");
    if TABLES.iter().any(|names| columns.iter().take(names.len()).eq(names)) {
        return !has_text;
    }
    if path.metadata().is_ok_and(|found| found.len() > LARGEST_READ) {
        return false;
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    let is_summary = |json: serde_json::Value| json.get("pages_read").is_some();
    text.starts_with("# Tuned:") || serde_json::from_str(&text).is_ok_and(is_summary)
}

fn has_any_label(path: &Path, options: &TableOptions) -> bool {
    // The first label ends the reading. A sheet too untidy to be read has been edited as well.
    read_labels(path, options, &mut |_, _, _, _| Err(Error::input("a label"))).is_err()
}
