//! Takes labels at once, and solves for them behind the requests.
//!
//! The store is locked only during a solve, so other commands can change it in between.

use super::log::Log;
use crate::base::error::{Error, Result};
use crate::commands::{self, Resources};
use crate::learn::labels::{Assignment, PendingLabels};
use crate::runtime::cluster::check_interrupt;
use serde_json::json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

const POLL: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// More classes than a solve takes would block every label behind them.
pub(super) const MOST_CLASSES: usize = 4096;
const MOST_BATCHES: usize = 10_000;

pub(super) struct Inbox {
    folder: PathBuf,
    state: Mutex<InboxState>,
    arrived: Condvar,
}

#[derive(Clone, Default)]
pub(super) struct InboxState {
    /// The batches that wait, and the classes that they name.
    pub batches: usize,
    pub classes: BTreeSet<String>,
    pub is_solving: bool,
    pub solves: u64,
    pub failures: u64,
    pub last_seconds: f64,
    /// Why the last solve failed, if it did.
    pub problem: Option<String>,
    last_number: u64,
}

impl Inbox {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), state: Mutex::default(), arrived: Condvar::new() }
    }

    pub fn state(&self) -> MutexGuard<'_, InboxState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_full(&self) -> bool {
        self.state().batches >= MOST_BATCHES
    }

    /// Blocks until the solve that runs now has ended, or until `is_needed` says otherwise.
    pub fn wait_for_solve(&self, is_needed: impl Fn() -> bool) {
        let ended = |state: &InboxState| state.solves + state.failures;
        let before = ended(&self.state());
        let is_running = |state: &InboxState| state.is_solving && ended(state) == before;
        while is_needed() && is_running(&self.state()) {
            std::thread::sleep(POLL);
        }
    }

    /// Blocks until the batch is on disk. `classes` are those that the store and the batch have, if labels are classes.
    pub fn add(&self, batch: &[Assignment], classes: BTreeSet<String>) -> Result<()> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let number = {
            let mut state = self.state();
            if state.classes.union(&classes).count() > MOST_CLASSES {
                return Err(Error::input(format_args!("the labels would name over {MOST_CLASSES} classes, the limit")));
            }
            let named = batch.iter().filter_map(|row| row.label.clone()).filter(|label| classes.contains(label));
            state.classes.extend(named);
            // The clock may step back.
            state.last_number = now.max(state.last_number + 1);
            state.last_number
        };
        PendingLabels::add(&self.folder, number, batch)?;
        self.state().batches += 1;
        self.arrived.notify_one();
        Ok(())
    }

    /// Returns when the process is interrupted. All labels that arrive during a solve go into the next.
    pub fn solve_behind(&self, resources: &Resources, log: Log) {
        let mut pause = POLL;
        let mut next_try = Instant::now();
        while check_interrupt().is_ok() {
            let mut state = self.state();
            state.batches = PendingLabels::names(&self.folder).map_or(0, |names| names.len());
            if state.batches == 0 {
                state.classes.clear();
                state.problem = None;
            }
            if state.batches == 0 || Instant::now() < next_try {
                drop(self.arrived.wait_timeout(state, POLL));
                continue;
            }
            state.is_solving = true;
            drop(state);
            if self.solve(resources, log) {
                pause = POLL;
            } else {
                next_try = Instant::now() + pause;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }

    /// Whether it succeeded.
    fn solve(&self, resources: &Resources, log: Log) -> bool {
        let start = Instant::now();
        let folder = self.folder.clone();
        let outcome = resources.run(None, move |worker| {
            commands::solve_pending_labels(worker, &folder)?;
            worker.memory.trim();
            Ok(())
        });
        let seconds = start.elapsed().as_secs_f64();
        let problem = outcome.err().map(|error| error.to_string());
        let mut state = self.state();
        state.is_solving = false;
        let is_news = state.problem != problem;
        state.problem = problem.clone();
        if problem.is_none() {
            state.solves += 1;
            state.last_seconds = seconds;
        } else {
            state.failures += 1;
        }
        drop(state);
        match &problem {
            None => log.event("solved", &format!("solved in {seconds:.2} s"), json!({ "seconds": seconds })),
            Some(problem) if is_news && check_interrupt().is_ok() => {
                log.event("warning", &format!("new labels wait on disk: {problem}"), json!({}))
            }
            Some(_) => {}
        }
        problem.is_none()
    }
}
