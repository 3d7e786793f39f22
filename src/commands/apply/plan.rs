//! Which inputs go to which output, and which node writes it.

use super::folder::check_compatible;
use super::job::Job;
use super::receipt::{Receipt, lock_folder};
use super::request::{Apply, LabelSource};
use crate::base::error::{Error, Result};
use crate::formats::pages::{self, PageFile};
use crate::formats::remote::is_remote;
use crate::formats::stream::{is_stdin, unreadable};
use crate::formats::write::check_writable;
use crate::formats::write::rows::RowFormat;
use crate::runtime::worker::Worker;
use hashbrown::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// A node's work.
pub(super) struct Plan {
    pub jobs: Vec<Job>,
    /// Where the outputs go, if each input has its own.
    pub folder: PathBuf,
    _lock: Option<File>,
}

impl Plan {
    /// Collective.
    pub fn new(worker: Worker, request: &Apply, recipe: &str) -> Result<Arc<Self>> {
        let team = worker.team;
        let recipe = xxhash_rust::xxh3::xxh3_64(recipe.as_bytes());
        let mut jobs = if team.thread() == 0 { all_jobs(request, recipe, team.nodes())? } else { Vec::new() };
        if !team.any(!jobs.is_empty())? {
            return Err(Error::input("there is no input: name files or folders of documents, or - for standard input"));
        }
        let outputs = Vec::from_iter(jobs.iter().filter_map(|job| Some(job.claim?.output)));
        let is_in_folder = !outputs.is_empty();
        let planned = HashSet::from_iter(worker.concatenate(outputs)?);
        let folder = request.output.clone().unwrap_or_default();
        let mut lock = None;
        if is_in_folder {
            lock = Some(lock_folder(&folder, recipe)?);
            let receipts = Receipt::all_in(&folder)?;
            if !request.force {
                check_compatible(&folder, &jobs, &planned, &receipts)?;
            }
            for job in &mut jobs {
                job.earlier = job.claim.and_then(|claim| receipts.get(&claim.output).copied());
            }
        }
        // No node writes before all have looked, since dealing is collective.
        let jobs = deal(worker, jobs)?;
        team.per_process(|| Ok(Self { jobs, folder, _lock: lock }))
    }
}

fn all_jobs(request: &Apply, recipe: u64, nodes: usize) -> Result<Vec<Job>> {
    let named = request.inputs.page_paths()?;
    let inputs = pages::list(&named)?;
    let output = request.output.as_deref().unwrap_or(Path::new("-"));
    if is_remote(output) {
        return Err(Error::input("-o must name a file or a folder on this machine"));
    }
    let is_many = inputs.len() > 1 || inputs.iter().any(|file| *file.input != *file.source.path);
    let could_be_folder = !is_stdin(output) && !output.exists() && RowFormat::of(output).is_none();
    let is_folder = output.is_dir() || output.to_string_lossy().ends_with('/') || (is_many && could_be_folder);
    let jobs = if inputs.is_empty() {
        Vec::new()
    } else if is_folder {
        check_outside(output, &named)?;
        jobs_in_folder(inputs, output, request.format, recipe)?
    } else if nodes > 1 {
        return Err(Error::input("several processes need -o FOLDER/, where each writes the outputs of its own inputs"));
    } else {
        check_writable(output)?;
        let format = request.format.or(RowFormat::of(output));
        vec![Job { number: 0, inputs, output: output.to_owned(), format, claim: None, earlier: None }]
    };
    check_inputs_are_safe(&jobs, request)?;
    Ok(jobs)
}

fn jobs_in_folder(inputs: Vec<PageFile>, folder: &Path, format: Option<RowFormat>, recipe: u64) -> Result<Vec<Job>> {
    let mut names: Vec<PathBuf> = inputs.iter().map(|input| renamed(short_name(input), format)).collect();
    if repeated(&names).is_some() {
        names = long_names(&inputs).into_iter().map(|name| renamed(name, format)).collect();
    }
    if repeated(&names).is_some() {
        names = inputs.iter().zip(&names).map(|(input, name)| with_query(input, name)).collect();
    }
    if let Some(name) = repeated(&names) {
        return Err(Error::input(format_args!("two inputs would both be written to {}", folder.join(name).display())));
    }
    let job = |(number, (input, name)): (usize, (PageFile, PathBuf))| Job {
        number,
        output: folder.join(&name),
        format: RowFormat::of(&name),
        claim: Some(Receipt::claim(&name, &input.source.path, recipe)),
        earlier: None,
        inputs: vec![input],
    };
    Ok(inputs.into_iter().zip(names).enumerate().map(job).collect())
}

/// The parts of an input's path or URL. None of them can lead out of a folder.
fn parts(input: &PageFile) -> Vec<PathBuf> {
    let path = &input.source.path;
    let text = path.to_string_lossy();
    let path = if is_remote(path) { Path::new(text.split('?').next().unwrap_or_default()) } else { path };
    let is_name = |part: &Component| matches!(part, Component::Normal(_));
    path.components().filter(is_name).map(|part| part.as_os_str().into()).collect()
}

/// A file's name, or its path within the folder that was named, which keeps a data set's partitions.
fn short_name(input: &PageFile) -> PathBuf {
    if is_stdin(&input.source.path) {
        return "standard-input".into();
    }
    let depth = input.source.path.strip_prefix(&*input.input).map_or(1, |within| within.components().count().max(1));
    let parts = parts(input);
    parts[parts.len().saturating_sub(depth)..].iter().collect()
}

/// Each input's path from where the paths part.
fn long_names(inputs: &[PageFile]) -> Vec<PathBuf> {
    let paths: Vec<Vec<PathBuf>> = inputs.iter().map(parts).collect();
    let is_shared = |&depth: &usize| paths.iter().all(|path| depth + 1 < path.len() && path[depth] == paths[0][depth]);
    let shared = (0..).take_while(is_shared).count();
    paths.iter().map(|path| path[shared..].iter().collect()).collect()
}

/// Tells apart URLs that differ only in their query, by its digest.
fn with_query(input: &PageFile, name: &Path) -> PathBuf {
    if !is_remote(&input.source.path) {
        return name.into();
    }
    let url = input.source.path.to_string_lossy();
    let Some((_, query)) = url.split_once('?') else { return name.into() };
    let digest = xxhash_rust::xxh3::xxh3_64(query.as_bytes());
    name.with_file_name(format!("{digest:016x}-{}", name.file_name().unwrap_or_default().display()))
}

/// The name of an input's output, which says its format.
fn renamed(name: PathBuf, wanted: Option<RowFormat>) -> PathBuf {
    let own = RowFormat::of(&name);
    if own.is_some() && wanted.is_none_or(|wanted| own == Some(wanted)) {
        return name;
    }
    let has_extension = |name: &Path, known: &[&str]| {
        name.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
    };
    let mut stem = name;
    if has_extension(&stem, &["gz", "zst", "zstd"]) {
        stem.set_extension("");
    }
    let is_archive = has_extension(&stem, &["arc", "wacz"]);
    let is_arrow = has_extension(&stem, &["arrow", "arrows"]);
    let usual =
        RowFormat::of(&stem).or(is_archive.then_some(RowFormat::Warc)).or(is_arrow.then_some(RowFormat::Parquet));
    if usual.is_some() {
        stem.set_extension("");
    }
    stem.with_added_extension(wanted.or(usual).unwrap_or(RowFormat::Jsonl).extension())
}

fn repeated(names: &[PathBuf]) -> Option<&PathBuf> {
    let mut seen = HashSet::new();
    names.iter().find(|&name| !seen.insert(name))
}

/// Standard input and pipes can be read only once.
fn is_stream(path: &Path) -> bool {
    is_stdin(path) || path.metadata().is_ok_and(|found| !found.is_file())
}

/// A later run would take outputs in a folder of inputs for more inputs.
fn check_outside(folder: &Path, named: &[PathBuf]) -> Result<()> {
    let absolute = std::path::absolute(folder).map_err(|cause| unreadable(folder, cause))?;
    let Some(nearest) = absolute.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()) else { return Ok(()) };
    let holds_outputs = |input: &&PathBuf| input.canonicalize().is_ok_and(|input| nearest.starts_with(input));
    match named.iter().find(holds_outputs) {
        Some(input) => Err(Error::input(format_args!(
            "{} lies within the input {}; write the outputs to another folder",
            folder.display(),
            input.display()
        ))),
        None => Ok(()),
    }
}

/// Refuses an output that is an input or the model, under any of their names.
fn check_inputs_are_safe(jobs: &[Job], request: &Apply) -> Result<()> {
    let identity = |path: &Path, dash: &str| {
        let found = if is_stdin(path) { Path::new(dash) } else { path }.metadata().ok()?;
        found.is_file().then(|| (found.dev(), found.ino()))
    };
    let (LabelSource::Store(source) | LabelSource::Model(source)) = &request.source;
    let inputs = jobs.iter().flat_map(|job| &job.inputs).map(|input| &input.source.path).chain([source]);
    let read: HashSet<(u64, u64)> = inputs.filter_map(|path| identity(path, "/dev/stdin")).collect();
    match jobs.iter().find(|job| identity(&job.output, "/dev/stdout").is_some_and(|output| read.contains(&output))) {
        Some(job) => Err(Error::input(format_args!(
            "the output {} is also an input, and an input is never overwritten",
            job.output.display()
        ))),
        None => Ok(()),
    }
}

/// This node's part of its jobs. The nodes that hold the same input take such inputs in turn. Collective.
fn deal(worker: Worker, jobs: Vec<Job>) -> Result<Vec<Job>> {
    let team = worker.team;
    if team.nodes() == 1 {
        return Ok(jobs);
    }
    let own = jobs.iter().map(|job| fingerprint(worker, job)).collect::<Result<Vec<u128>>>()?;
    let all = team.all_gather(&own)?;
    let mut holders: HashMap<u128, Vec<usize>> = HashMap::new();
    for (index, prints) in all.iter().enumerate() {
        for &print in prints {
            holders.entry(print).or_default().push(index / team.threads());
        }
    }
    let mut takers = HashMap::new();
    for &print in all.iter().flatten() {
        let turn = takers.len();
        takers.entry(print).or_insert_with(|| holders[&print][turn % holders[&print].len()]);
    }
    let is_mine = |(job, print): &(Job, u128)| match is_stream(&job.inputs[0].source.path) {
        true => !worker.local || team.node() == 0,
        false => takers[print] == team.node(),
    };
    Ok(jobs.into_iter().zip(own).filter(is_mine).map(|(job, _)| job).collect())
}

/// Covers a job's input: its URL or path, or on several machines its name, length and first bytes.
fn fingerprint(worker: Worker, job: &Job) -> Result<u128> {
    let path = &job.inputs[0].source.path;
    let mut bytes = path.as_os_str().as_encoded_bytes().to_vec();
    if !worker.local && !is_remote(path) && !is_stream(path) {
        bytes = short_name(&job.inputs[0]).into_os_string().into_encoded_bytes();
        let read = File::open(path).and_then(|file| {
            bytes.extend(file.metadata()?.len().to_le_bytes());
            file.take(64 << 10).read_to_end(&mut bytes)
        });
        read.map_err(|cause| unreadable(path, cause))?;
    }
    Ok(xxhash_rust::xxh3::xxh3_128(&bytes))
}
