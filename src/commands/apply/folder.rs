//! Keeps a folder of outputs one data set: each input's rows once, from one model, with one set of columns.

use super::job::Job;
use super::receipt::{Receipt, digest_of_path, state_of_input};
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::folder::entries;
use crate::formats::pages::{Holding, OnLoss, OrderedReader, ReadOptions};
use crate::formats::remote::is_remote;
use crate::formats::write::rows::{Columns, RowFormat, stand_in};
use crate::runtime::worker::Worker;
use hashbrown::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

/// Refuses `jobs` that would replace or contradict what `folder` holds. `planned` has the outputs of all nodes.
pub(super) fn check_compatible(
    folder: &Path,
    jobs: &[Job],
    planned: &HashSet<u64>,
    receipts: &HashMap<u64, Receipt>,
) -> Result<()> {
    let refuse = |file: &Path, fault: &str| {
        Err(Error::input(format_args!("{} {fault}; name another folder, remove it, or give --force", file.display())))
    };
    let mut states = HashSet::new();
    let mut inputs = HashSet::new();
    for job in jobs {
        let Some(claim) = job.claim else { continue };
        if job.output.exists() && receipts.get(&claim.output).is_none_or(|earlier| earlier.input != claim.input) {
            return refuse(&job.output, "is there already, from another input or program");
        }
        let path = &job.inputs[0].source.path;
        if path.is_file() || is_remote(path) {
            inputs.insert(claim.input);
        }
        // A file keeps its length and its time when it is renamed.
        if !receipts.contains_key(&claim.output) && path.metadata().is_ok_and(|found| found.len() > 0) {
            states.insert(state_of_input(path)?);
        }
    }
    let recipe = jobs.iter().find_map(|job| job.claim).map(|claim| claim.recipe);
    for name in files_in(folder, Path::new(""))? {
        let output = digest_of_path(&name);
        let Some(other) = receipts.get(&output).filter(|_| !planned.contains(&output)) else { continue };
        if inputs.contains(&other.input) || (other.input_state != 0 && states.contains(&other.input_state)) {
            return refuse(&folder.join(name), "has the rows of one of these inputs, which would be there twice");
        } else if recipe.is_some_and(|recipe| recipe != other.recipe) {
            return refuse(&folder.join(name), "was made with another model or other options");
        }
    }
    Ok(())
}

/// The paths within `folder` of the files under its part `within`.
fn files_in(folder: &Path, within: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in entries(&folder.join(within))? {
        let name = within.join(&entry.name);
        if !entry.is_folder {
            files.push(name);
        } else if !entry.name.as_encoded_bytes().starts_with(b".") && !folder.join(&name).is_symlink() {
            files.extend(files_in(folder, &name)?);
        }
    }
    Ok(files)
}

/// The columns of all JSON inputs that become tables, which takes a first pass over them. Collective.
pub(super) fn shared_columns(worker: Worker, jobs: &[Job], options: &ReadOptions) -> Result<Columns> {
    let mut own = Columns::default();
    let mut steps = Vec::new();
    for job in jobs.iter().skip(worker.team.thread()).step_by(worker.team.threads()) {
        let before = own.clone();
        add_columns(worker, job, options, &mut own)?;
        if own != before {
            steps.push((job.number, own.clone()));
        }
    }
    // In the order of the inputs, so that the order of the columns does not depend on who read which.
    let mut steps = worker.concatenate(steps)?;
    steps.sort_by_key(|&(number, _)| number);
    let mut all = Columns::default();
    for (_, columns) in steps {
        all.widen(columns)?;
    }
    Ok(all)
}

fn add_columns(worker: Worker, job: &Job, options: &ReadOptions, columns: &mut Columns) -> Result<()> {
    let file = &job.inputs[0];
    let path = &file.source.path;
    let is_table = matches!(job.format, Some(RowFormat::Parquet | RowFormat::Delimited(_)));
    let may_be_json = RowFormat::of(Path::new(&file.name())).is_none_or(|format| format == RowFormat::Jsonl);
    if job.claim.is_none() || !is_table || !may_be_json || !(path.is_file() || is_remote(path)) {
        return Ok(());
    }
    // The second pass reports what is wrong with the input.
    let unheard = &mut Tally::default();
    let reader = OrderedReader::open(file, options, &Default::default(), unheard)?;
    let Some(mut reader) = reader.filter(|reader| reader.holding() == Holding::Objects) else { return Ok(()) };
    let is_typed = job.format == Some(RowFormat::Parquet);
    while let Some(chunk) = reader.next(file, options, unheard)? {
        worker.team.check()?;
        for row in 0..chunk.len() {
            if columns.add_row(chunk.block(row), is_typed).is_err() || str::from_utf8(chunk.block(row)).is_err() {
                let other = stand_in(chunk.block(row), chunk.is_cut_short(row));
                let added = columns.add_row(other.as_deref().unwrap_or(chunk.block(row)), is_typed);
                added.map_err(|error| error.within(path.display()))?;
            }
        }
    }
    Ok(())
}

/// What an output depends on, beside its input and the recipe.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    columns: u64,
    memory: u64,
    pub is_strict: bool,
}

impl Conditions {
    pub fn new(columns: &Columns, memory_per_thread: usize, on_loss: OnLoss) -> Self {
        let columns = xxh3_64(format!("{columns:?}").as_bytes());
        // Beyond this, the limits of a page no longer grow.
        Self { columns, memory: (memory_per_thread.min(512 << 20) >> 20) as u64, is_strict: on_loss == OnLoss::Stop }
    }

    /// More memory may save rows that were lost.
    pub fn digest(self, lost: u64) -> u64 {
        self.columns.wrapping_add(if lost > 0 { self.memory } else { 0 })
    }

    /// The receipt of the job's output, if that is whole and current.
    pub fn done_before(self, job: &Job) -> Result<Option<Receipt>> {
        let (Some(claim), Some(earlier)) = (job.claim, job.earlier) else { return Ok(None) };
        let is_current = (earlier.input, earlier.recipe) == (claim.input, claim.recipe)
            && earlier.conditions == self.digest(earlier.lost)
            && !(self.is_strict && earlier.lost > 0)
            && earlier.input_state != 0
            && earlier.is_whole(&job.output)?
            && earlier.input_state == state_of_input(&job.inputs[0].source.path)?;
        Ok(is_current.then_some(earlier))
    }
}
