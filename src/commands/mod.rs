//! Each command's work, as every worker runs it.
//!
//! A command takes plain values. Each field means what the flag of the same name does: see `cli`.

mod apply;
pub(crate) mod generate;
mod guard;
mod inbox;
mod info;
mod model;
mod neighbours;
mod rebuild;
mod resources;
mod sizing;
mod tune;
mod update;
mod upkeep;
mod watch;

pub(crate) use apply::{Apply, LabelSource, apply};
pub(crate) use guard::Guard;
pub(crate) use info::info;
pub(crate) use model::model;
pub(crate) use neighbours::neighbours;
pub(crate) use resources::Resources;
pub(crate) use tune::{Axis, Tune, tune};
pub(crate) use update::{Update, listing, open_current, predict, relabel, solve_pending_labels, update};
pub(crate) use upkeep::{Move, compact, move_store, verify};
pub(crate) use watch::{Watch, watch};

use crate::base::error::{Error, ErrorKind, Result};
use crate::config::Config;
use crate::formats::Tally;
use crate::formats::tables::TableOptions;
use crate::formats::write::printable;
use crate::ingest::build::{self, Inputs, Intake, check_one_stdin};
use crate::ingest::crawl::Captures;
use crate::learn::encoding::{encode_sample, find_encoder, record_encoder};
use crate::learn::labels::{LabelFiles, NewLabels, Strictness, mangled_ids, read_label_files};
use crate::learn::methods;
use crate::results::{OutputOptions, ResultTable, Selection, Solution, Summary, Wanted, write_by_host};
use crate::runtime::worker::Worker;
use crate::store::patch;
use crate::store::{Access, ConfigOptions, Settings, Store, StoreMetadata};
use rebuild::KeptLabels;
use std::path::{Path, PathBuf};

/// What `run` is given.
#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    pub store: Option<PathBuf>,
    pub labels: LabelFiles,
    pub output: OutputOptions,
    pub config: ConfigOptions,
    pub inputs: Inputs,
    pub force: bool,
}

/// What `build` is given.
#[derive(Clone, Debug)]
pub(crate) struct Build {
    pub store: PathBuf,
    pub config: ConfigOptions,
    pub inputs: Inputs,
    pub force: bool,
}

/// What `solve` is given.
#[derive(Clone, Debug)]
pub(crate) struct Solve {
    pub store: PathBuf,
    pub resume: bool,
    pub labels: LabelFiles,
    pub output: OutputOptions,
    pub config: ConfigOptions,
    pub table_options: TableOptions,
}

impl Run {
    pub fn guard(&self) -> Guard {
        let reading = Guard::default().inputs(&self.inputs).labels(&self.labels).config(&self.config);
        reading.new_store(self.store.as_deref()).output("-o", self.output.output.as_deref()).force(self.force)
    }
}

pub(crate) fn run(worker: Worker, job: &Run) -> Result<Summary> {
    check_one_stdin(job.inputs.paths().chain(job.labels.paths()))?;
    job.output.check(worker)?;
    worker.team.agree("whether there is a --store", if job.store.is_some() { "one" } else { "none" })?;
    let mut store = Store::temporary();
    let mut kept = KeptLabels::default();
    if let Some(folder) = &job.store {
        store = Store::create(worker, folder)?;
        kept = KeptLabels::read(worker, folder, &store, job.force)?;
    }
    let mut config = job.config.clone();
    config.multi_label |= job.labels.labels.is_empty() && kept.are_sets()?;
    let settings = Settings::choose(worker, &config, None)?;
    if !worker.team.any(job.labels.paths().next().is_some())?
        && !kept.any()?
        && !settings.config.encoder.has_descriptions()
    {
        return Err(Error::input(
            "there are no labels: give --labels FILE, --examples FILE or --region-labels FILE, or --classes FILE with --encoder english",
        ));
    }
    let tally = build_labelled(worker, &mut store, (&job.inputs, &job.labels), &settings, &kept, false)?;
    kept.mark_taken(&mut store)?;
    let summary = solve_and_write(worker, &mut store, &settings, &job.output, tally)?;
    kept.delete_pending(worker)?;
    Ok(summary)
}

/// The label files are one more change to the labels that are `kept`.
fn build_labelled(
    worker: Worker,
    store: &mut Store,
    (inputs, labels): (&Inputs, &LabelFiles),
    settings: &Settings,
    kept: &KeptLabels,
    keep_sources: bool,
) -> Result<Tally> {
    // Labels are read first, so that a fault in them does not wait for a long build.
    let mut metadata = StoreMetadata::default();
    metadata.normalised = worker.team.any(inputs.has_pages())?;
    metadata.text_characters = settings.config.pages.text_characters;
    let mut new = read_label_files(worker, labels, &settings.config, &inputs.table_options, &metadata)?;
    let mut examples = Captures::new(worker);
    new.read_examples(&labels.examples, &settings.config, &inputs.table_options, &metadata, &mut examples)?;
    if !new.replaces_examples {
        kept.add_examples(worker, inputs, &mut examples)?;
    }
    let mut tally = build_from(worker, store, inputs, examples, settings, keep_sources)?;
    tally.merge(new.store(store, kept.store.as_ref())?);
    Ok(tally)
}

pub(crate) fn build(worker: Worker, job: &Build) -> Result<Summary> {
    check_one_stdin(job.inputs.paths())?;
    let mut store = Store::create(worker, &job.store)?;
    let kept = KeptLabels::read(worker, &job.store, &store, job.force)?;
    let mut config = job.config.clone();
    config.multi_label |= kept.are_sets()?;
    let settings = Settings::choose(worker, &config, None)?;
    let mut examples = Captures::new(worker);
    kept.add_examples(worker, &job.inputs, &mut examples)?;
    let tally = build_from(worker, &mut store, &job.inputs, examples, &settings, true)?;
    worker.team.from_root(|| tally.check_columns())?;
    mangled_ids(worker, &store)?;
    let mut summary = Summary::new(&store.metadata, tally, None);
    if let Some(old) = &kept.store {
        NewLabels::none(worker).store(&mut store, Some(old))?;
        kept.mark_taken(&mut store)?;
    }
    if kept.any()? {
        summary.lines.push("labels     kept with their history; `inforeg solve` brings the results back".to_owned());
    }
    encode_sample(worker, &store, &settings.config)?;
    store.commit(worker)?;
    kept.delete_pending(worker)?;
    Ok(summary)
}

fn require_input(worker: Worker, inputs: &Inputs) -> Result<()> {
    if worker.team.any(!inputs.is_empty())? {
        return Ok(());
    }
    Err(Error::input(
        "there is no input: name a crawl, or give --memberships, --edges, --features, --vectors or --attributes",
    ))
}

fn build_from<'a>(
    worker: Worker<'a>,
    store: &mut Store,
    inputs: &Inputs,
    examples: Captures<'a>,
    settings: &Settings,
    keep_sources: bool,
) -> Result<Tally> {
    require_input(worker, inputs)?;
    // A fault of the encoder must not wait for a long build.
    let encoder = find_encoder(worker, &settings.config)?;
    let intake = Intake::read_to_build(worker, inputs, examples, &settings.config, store.folder())?;
    settings.config.check_families(&intake.metadata.families)?;
    let has_vectors = intake.metadata.families.iter().any(|family| family.dimension > 0);
    let keep_sources = keep_sources || store.is_durable() || (has_vectors && sizing::may_choose(&settings.config));
    let tally = build::build(worker, store, intake, &settings.config, keep_sources)?;
    if store.metadata.corpus_points() == 0 {
        let said = Summary::new(&store.metadata, tally, None).to_string();
        return Err(Error::input(format_args!("the inputs hold no point\n{}", said.trim_end())));
    }
    settings.save(store)?;
    record_encoder(encoder, store)?;
    Ok(tally)
}

pub(crate) fn solve(worker: Worker, job: &Solve) -> Result<Summary> {
    check_one_stdin(job.labels.paths())?;
    job.output.check(worker)?;
    let resumes = worker.team.any(job.resume)?;
    let mut store = Store::open(worker, &job.store, if resumes { Access::Resume } else { Access::Write })?;
    if !resumes || !store.has_checkpoint() {
        update::take_pending_labels(worker, &job.store, &mut store)?;
    }
    let settings = Settings::choose(worker, &job.config, Some(&store))?;
    settings.save(&mut store)?;
    if worker.team.any(job.config.encoder.is_some())? {
        record_encoder(find_encoder(worker, &settings.config)?, &mut store)?;
    }
    let tally = prepare(worker, &mut store, &settings.config, &job.labels, &job.table_options)?;
    solve_and_write(worker, &mut store, &settings, &job.output, tally)
}

/// Readies a store for a solve: no patches, the memberships that `config` derives, and these labels if there are any.
fn prepare(
    worker: Worker,
    store: &mut Store,
    config: &Config,
    files: &LabelFiles,
    table_options: &TableOptions,
) -> Result<Tally> {
    let mut labels = read_label_files(worker, files, config, table_options, &store.metadata)?;
    let mut intake = Intake::empty(worker, store.metadata.clone());
    labels.read_examples(&files.examples, config, table_options, &store.metadata, &mut intake.captures)?;
    intake.replaces_examples = labels.replaces_examples;
    let old = store.fork();
    let is_derived = build::is_derived_for(store, config)? && !intake.replaces_examples;
    Solution::clear(store);
    let mut tally = Tally::default();
    if is_derived {
        patch::fold(worker, store, None)?;
    } else {
        intake.add_stored(worker, &old, None)?;
        // What it skips was counted when the store was built.
        tally.warnings = build::build(worker, store, intake, config, true)?.warnings;
    }
    if labels.any()? || !is_derived {
        tally.merge(labels.store(store, Some(&old))?);
    }
    Ok(tally)
}

fn solve_and_write(
    worker: Worker,
    store: &mut Store,
    settings: &Settings,
    output: &OutputOptions,
    tally: Tally,
) -> Result<Summary> {
    worker.team.from_root(|| tally.check_columns())?;
    let trials = sizing::choose_neighbours(worker, store, &settings.config)?;
    let solved = methods::solve(worker, store, &settings.config, Strictness::Refuse);
    let solution = solved.map_err(|error| with_warnings(error, &tally))?;
    let mut table = ResultTable::create(worker, &solution, output)?;
    table.write(store)?;
    let abstentions = table.abstentions()?;
    table.commit(store)?;
    let mut summary = Summary::new(&store.metadata, tally, Some(solution));
    summary.add_abstentions(abstentions);
    summary.extra.extend((!trials.is_empty()).then(|| ("neighbours_tried".to_owned(), serde_json::json!(trials))));
    Ok(summary)
}

/// Labels that find no point are often the work of a misread column, which only the warnings of reading show.
fn with_warnings(error: Error, tally: &Tally) -> Error {
    if error.kind() != ErrorKind::Input {
        return error;
    }
    let warnings = tally.all_warnings().map(|warning| format!("\nwarning: {}", printable(warning)));
    Error::input(error.to_string() + &String::from_iter(warnings))
}

pub(crate) fn export(worker: Worker, folder: &Path, output: &OutputOptions, wanted: &Wanted) -> Result<Summary> {
    let store = open_current(worker, folder)?;
    let solution = Solution::required(&store)?;
    let selection = Selection::of_store(worker, &store, &solution, wanted)?;
    let mut table = ResultTable::with_score(worker, &solution, output, selection.cut.as_ref().map(|cut| cut.class))?;
    let kept = table.write_selected(&store, &selection)?;
    let abstentions = table.abstentions()?;
    worker.team.barrier()?;
    table.finish()?;
    let mut summary = Summary::new(&store.metadata, Tally::default(), Some(solution));
    summary.add_abstentions(abstentions);
    if let Some(cut) = &selection.cut {
        summary.add_cut(cut, kept, summary.points());
    }
    Ok(summary)
}

/// Writes a store's results, summed by host.
pub(crate) fn export_by_host(worker: Worker, folder: &Path, output: &OutputOptions) -> Result<Summary> {
    let store = open_current(worker, folder)?;
    let solution = Solution::required(&store)?;
    write_by_host(worker, &store, &solution, output)?;
    Ok(Summary::new(&store.metadata, Tally::default(), Some(solution)))
}
