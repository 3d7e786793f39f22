//! `update` and `predict`.

mod relabel;

use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::formats::tables::read_ids;
use crate::formats::write::{Output, check_writable};
use crate::ingest::build::{Inputs, Intake, check_one_stdin, key_of};
use crate::ingest::crawl::Dataflow;
use crate::learn::labels::{LabelFiles, read_label_files};
use crate::results::{OutputOptions, ResultTable, Solution, Summary, counted};
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::shuffle::{Delivery, Shuffle};
use crate::store::{Access, ConfigOptions, Settings, Status, Store};
use crate::update::{self, Applied, Request, Scope};
use std::path::{Path, PathBuf};

pub(crate) use relabel::{listing, open_current, relabel, solve_pending_labels, take_pending_labels};

/// What an update changes, and what it reports.
#[derive(Clone, Debug, Default)]
pub(crate) struct Update {
    pub remove: Vec<PathBuf>,
    pub add_labels: Vec<PathBuf>,
    pub expire_before: Option<i64>,
    pub changes: Option<PathBuf>,
    pub dry_run: bool,
    pub max_flips: Option<f64>,
    pub labels: LabelFiles,
    pub config: ConfigOptions,
    pub inputs: Inputs,
}

pub(crate) fn update(worker: Worker, folder: &Path, job: &Update) -> Result<Summary> {
    let is_dry = worker.team.any(job.dry_run)?;
    let mut store =
        if is_dry { open_current(worker, folder)?.fork() } else { Store::open(worker, folder, Access::Write)? };
    if !is_dry {
        take_pending_labels(worker, folder, &mut store)?;
    }
    let job = Update { changes: job.changes.clone().or(is_dry.then(|| "-".into())), dry_run: is_dry, ..job.clone() };
    let (mut summary, changes) = apply(worker, &mut store, &job, &mut Dataflow::for_one_update())?;
    Output::finish_with(changes, || store.commit(worker))?;
    summary.lines.extend(is_dry.then(|| "dry run    the store is as it was".to_owned()));
    Ok(summary)
}

/// Changes `store`. The caller commits it, and then finishes the list of changes. Collective.
pub(super) fn apply(
    worker: Worker,
    store: &mut Store,
    job: &Update,
    dataflow: &mut Dataflow,
) -> Result<(Summary, Option<Output>)> {
    let lists = job.remove.iter().chain(&job.add_labels).map(PathBuf::as_path);
    check_one_stdin(job.inputs.paths().chain(job.labels.paths()).chain(lists))?;
    if worker.team.is_root()
        && let Some(path) = &job.changes
    {
        check_writable(path)?;
    }
    let mut settings = Settings::choose(worker, &job.config, Some(store))?;
    let stored = Settings::stored(store)?;
    // How an update proceeds has no bearing on the solution that it starts from.
    let is_same_config = settings.config == Config { update: settings.config.update.clone(), ..stored.config };
    settings.save(store)?;
    // A checkpoint would let `solve --resume` finish an update that was refused.
    settings.config.solver.checkpoint_seconds = f64::MAX;

    let mut intake = Intake::read(worker, &job.inputs, &settings.config, store.metadata.clone())?;
    intake.expire_before = worker.team.from_root(|| Ok(job.expire_before))?;
    if intake.expire_before.is_some() && !intake.metadata.normalised {
        return Err(Error::input("--expire-before needs a store of pages: only those have dates"));
    }
    refuse_renumbering(worker, job, store, &intake)?;
    let label_options = settings.config.label_options(&job.inputs.table_options);
    let mut labels =
        read_label_files(worker, &job.labels, &settings.config, &job.inputs.table_options, &intake.metadata)?;
    worker.team.from_root(|| labels.add_files(&job.add_labels, &label_options, &intake.metadata))?;
    let Intake { metadata, captures, .. } = &mut intake;
    labels.read_examples(&job.labels.examples, &settings.config, &job.inputs.table_options, metadata, captures)?;
    intake.replaces_examples = labels.replaces_examples;
    let removed = read_removals(worker, job, store, &mut intake)?;
    let labelled = Solution::of(store)?
        .map_or(0, |before| store.metadata.corpus_points() - before.census.with_status(Status::Unreached));

    let request = Request { intake, removed, labels, config: &settings.config, is_same_config, dataflow };
    let Applied { scope, tally, changes, solution } = update::apply(worker, store, request)?;
    worker.team.from_root(|| tally.check_columns())?;
    let limit = worker.team.from_root(|| Ok(job.max_flips))?;
    let harmed = (changes.flipped + changes.removed) as f64;
    let refusal = limit.filter(|limit| harmed > limit * labelled as f64).map(|limit| {
        let flips = counted(changes.flipped, "label");
        let removals = counted(changes.removed, "labelled point");
        let share = 100.0 * harmed / labelled as f64;
        format!("the update would flip {flips} and remove {removals} ({share:.2}%), over --max-flips {limit}")
    });
    if !job.dry_run
        && let Some(refusal) = &refusal
    {
        return Err(Error::input(format_args!("{refusal}; the store is as it was, and --dry-run lists them")));
    }
    let mut summary = Summary::new(&store.metadata, tally, solution);
    summary.tally.warnings.extend(refusal);
    let tells = summary.solution.as_ref().is_some_and(|solution| solution.fit.tells_unfamiliar);
    summary.add_unfamiliar(&changes.unfamiliar, tells);
    let how = match scope {
        Scope::Local => "a local repair",
        Scope::FullSolve => "a full solve",
        Scope::Rebuild => "a rebuild from the store",
    };
    summary.lines.push(format!("update     {} changed, by {how}", counted(changes.changed, "label")));
    let extra = [
        ("scope", serde_json::json!(scope)),
        ("changed", changes.changed.into()),
        ("flipped", changes.flipped.into()),
        ("removed", changes.removed.into()),
    ];
    summary.extra.extend(extra.map(|(key, value)| (key.to_owned(), value)));
    Ok((summary, changes.write(job.changes.as_deref())?))
}

/// Refuses an input that numbers its rows from the start, in a family that the store has already. Collective.
fn refuse_renumbering(worker: Worker, job: &Update, store: &Store, intake: &Intake) -> Result<()> {
    let is_stored = |name: &str| store.metadata.families.iter().any(|family| family.name == name);
    let has_offset = job.inputs.table_options.number_from.is_some();
    let own = job
        .inputs
        .tables()
        .find(|&(family, _, path)| !has_offset && is_stored(family) && intake.tally.is_numbered(path));
    let paths = worker.concatenate(Vec::from_iter(own.map(|(.., path)| path.display().to_string())))?;
    let Some(path) = paths.first() else { return Ok(()) };
    Err(Error::input(format_args!(
        "{path}: its rows are numbered from the start, so they would change the store's points of those numbers; \
         give --number-from N, the id of its first row"
    )))
}

/// The keys that the first worker's lists name, if it has any. Collective.
fn read_removals<'a>(
    worker: Worker<'a>,
    job: &Update,
    store: &Store,
    intake: &mut Intake,
) -> Result<Option<Delivery<'a>>> {
    let mut keys = Shuffle::new(worker);
    let any = worker.team.from_root(|| {
        for path in &job.remove {
            let mut add = |id: &str| {
                let key = key_of(&store.metadata, id);
                keys.push(hash(key.as_bytes()), key.as_bytes())
            };
            let options = job.inputs.table_options.within(worker.memory, worker.team.threads());
            intake.tally.merge_beside(read_ids(path, &options, &mut add)?);
        }
        Ok(!job.remove.is_empty())
    })?;
    any.then(|| keys.finish()).transpose()
}

pub(crate) fn predict(worker: Worker, folder: &Path, inputs: &Inputs, output: &OutputOptions) -> Result<Summary> {
    check_one_stdin(inputs.paths())?;
    super::require_input(worker, inputs)?;
    let store = open_current(worker, folder)?;
    let solution = Solution::required(&store)?;
    let settings = Settings::stored(&store)?;
    let mut table = ResultTable::create(worker, &solution, output)?;
    let intake = Intake::read_to_predict(worker, inputs, &settings.config, store.metadata.clone())?;
    let (count, unfamiliar, tally) =
        update::predict(worker, (&store, &solution, &settings.config), intake, &mut table)?;
    tally.check_columns()?;
    let abstentions = table.abstentions()?;
    table.finish()?;
    let mut summary = Summary::new(&store.metadata, tally, None);
    summary.add_abstentions(abstentions);
    summary.add_unfamiliar(&unfamiliar, solution.fit.tells_unfamiliar);
    summary.lines.push(format!("predicted  {}", counted(count, "point")));
    summary.extra.extend([("predicted".to_owned(), count.into()), ("classes".to_owned(), solution.classes.into())]);
    Ok(summary)
}
