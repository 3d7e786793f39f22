//! `watch`: an update for each file that arrives in a folder.
//!
//! The store's ledger lists the files applied, and is committed with each of them, so none is applied twice or lost.
//! A bad file ends the workers' run on every node, as any error does. They then start again without it.

mod ledger;

use super::inbox::{Arrival, Inbox, interpret};
use super::update::{Update, apply, take_pending_labels};
use super::{Guard, Resources};
use crate::base::error::{Error, ErrorKind, Result};
use crate::formats::Tally;
use crate::formats::pages::OnLoss;
use crate::formats::tables::{TableOptions, holds_documents};
use crate::formats::write::{Output, printable};
use crate::ingest::crawl::Dataflow;
use crate::runtime::cluster::{check_interrupt, is_child};
use crate::runtime::worker::Worker;
use crate::store::{Access, Store};
use ledger::{Contents, LedgerEntry, Novelty};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(100);

/// What `watch` is given.
#[derive(Clone, Debug)]
pub(crate) struct Watch {
    pub store: PathBuf,
    pub folder: PathBuf,
    pub settle: Duration,
    pub once: bool,
    pub allow_loss: bool,
    pub changes: Option<PathBuf>,
    pub max_flips: Option<f64>,
    pub table_options: TableOptions,
}

/// What outlives one run of the workers.
#[derive(Default)]
struct Memo {
    applying: Option<Arrival>,
    bad: BTreeSet<Arrival>,
    /// The input that was lost: bad files, and records of the others.
    losses: Tally,
}

/// Returns when it is interrupted. `tell` gets the reports of bad files.
pub(crate) fn watch(resources: &Resources, job: &Watch, tell: impl Fn(String)) -> Result<()> {
    let inside = |inner: &PathBuf| {
        inner.canonicalize().is_ok_and(|inner| job.folder.canonicalize().is_ok_and(|outer| inner.starts_with(outer)))
    };
    if !job.folder.is_dir() {
        return Err(Error::input(format_args!("{} is not a folder", job.folder.display())));
    }
    Guard::default().output("--changes", job.changes.as_deref()).check(&job.table_options)?;
    for folder in job.changes.iter() {
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder, cause))?;
    }
    if inside(&job.store) || job.changes.iter().any(inside) {
        return Err(Error::input("the store and the changes must lie outside the watched folder"));
    }
    let memo = Arc::new(Mutex::new(Memo::default()));
    loop {
        let shared = Arc::clone(&memo);
        let own = job.clone();
        let error = match resources.run(Some("watch"), move |worker| run(worker, &own, &shared)) {
            Err(error) if check_interrupt().is_ok() => error,
            // Only `--once` ends by itself, and so has a status that can tell of lost input.
            Ok(Some(())) if job.once && !job.allow_loss => {
                return memo.lock().unwrap_or_else(PoisonError::into_inner).losses.check_loss();
            }
            _ => return Ok(()),
        };
        let mut memo = memo.lock().unwrap_or_else(PoisonError::into_inner);
        match memo.applying.take() {
            Some(file) if error.kind() == ErrorKind::Input && !is_child() => {
                tell(format!("warning: {} is passed over until it changes: {error}\n", shown(&file)));
                memo.bad.insert(file);
                memo.losses.lose("file passed over");
            }
            _ => return Err(error),
        }
    }
}

fn shown(file: &Arrival) -> String {
    printable(&String::from_utf8_lossy(&file.name))
}

fn run(worker: Worker, job: &Watch, memo: &Mutex<Memo>) -> Result<()> {
    let team = worker.team;
    let memo = || memo.lock().unwrap_or_else(PoisonError::into_inner);
    let mut store = Store::open(worker, &job.store, Access::Write)?;
    let bad = team.from_root(|| Ok(memo().bad.clone()))?;
    let looks = if worker.local { team.is_root() } else { team.thread() == 0 };
    let mut inbox = looks.then(|| Inbox::new(&job.folder, job.settle));
    let mut dataflow = Dataflow::for_many_updates();
    loop {
        worker.progress.say(format_args!("watching {}", job.folder.display()));
        take_pending_labels(worker, &job.store, &mut store)?;
        let ready = inbox.as_mut().map_or(Ok(Vec::new()), Inbox::poll)?;
        let mut ready = worker.concatenate(ready.into_iter().map(|file| (file, team.index())).collect())?;
        ready.sort();
        for (file, finder) in ready.iter().filter(|(file, _)| !bad.contains(file)) {
            // Every worker of a process gets here before any can fail on the file, or go on to the next.
            memo().applying = Some(file.clone());
            team.barrier()?;
            let lost = take(worker, job, &mut store, file, *finder, &mut dataflow)?.lost;
            if team.is_root() {
                memo().losses.merge(Tally { lost, ..Tally::default() });
            }
            // A large update leaves freed pages between those in use.
            worker.memory.trim();
            team.barrier()?;
        }
        memo().applying = None;
        if team.any(job.once)? && !team.any(inbox.as_ref().is_some_and(Inbox::is_waiting))? {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}

/// Applies a file that the worker `finder` has, unless the ledger lists it, and returns what reading met. Collective.
fn take(
    worker: Worker,
    job: &Watch,
    store: &mut Store,
    file: &Arrival,
    finder: usize,
    dataflow: &mut Dataflow,
) -> Result<Tally> {
    let team = worker.team;
    let path = file.path_in(&job.folder);
    let start = Instant::now();
    let entry = LedgerEntry { file, node: finder / team.threads() };
    if entry.is_untouched(worker, store)? {
        return Ok(Tally::default());
    }
    let look = || {
        let contents = Contents::of(&path, &job.folder).map_err(|cause| cause.to_string())?;
        Ok((contents, holds_documents(&path, &job.table_options.within(worker.memory, team.threads()))))
    };
    let seen: Option<Result<_, String>> = team.all_gather(&(team.index() == finder).then(look))?.swap_remove(finder);
    let (contents, has_documents) = seen.unwrap_or(Err("no worker has the file".to_owned())).map_err(Error::input)?;
    let novelty = entry.novelty(worker, store, &contents)?;

    let changes = job.changes.as_ref().map(|folder| folder.join(format!("{}.tsv", store.generation() + 1)));
    let mut update = Update { changes, max_flips: job.max_flips, ..Update::default() };
    // An archive that ends early is most likely still on its way.
    update.inputs.on_loss = OnLoss::StopAtDamage;
    update.inputs.table_options = job.table_options.clone();
    let reads = worker.local || team.node() == finder / team.threads();
    interpret(&String::from_utf8_lossy(&file.name), path, has_documents, &store.metadata, &mut update)?;
    // Removals and labels are orders, and to write one again is to give it again.
    let is_order = update.inputs.is_empty();
    if novelty != Novelty::New && !is_order {
        return Ok(Tally::default());
    } else if novelty == Novelty::Copied {
        // The ledger learns of the new folder, so that the order can be given again there.
        entry.record(worker, store, contents)?;
        store.commit(worker)?;
        return Ok(Tally::default());
    }
    if finder > 0 && is_order {
        return Err(Error::input("labels and removals must arrive on process 0"));
    } else if !reads {
        update.inputs = Default::default();
    }
    let (summary, changes) = apply(worker, store, &update, dataflow)?;
    entry.record(worker, store, contents)?;
    Output::finish_with(changes, || store.commit(worker))?;
    if team.is_root() {
        let line = |heading| summary.lines.iter().find_map(|line| line.strip_prefix(heading)).map(str::trim);
        let what = line("update").unwrap_or_default();
        let unfamiliar = line("unfamiliar").map(|counts| format!("; unfamiliar: {counts}")).unwrap_or_default();
        let seconds = start.elapsed().as_secs_f64();
        worker.progress.tell(format_args!("{}: {what}, in {seconds:.3} s{unfamiliar}", shown(file)));
        for warning in summary.warnings() {
            worker.progress.tell(format_args!("warning: {}", printable(warning)));
        }
    }
    Ok(summary.tally)
}
