//! Finds the files that a node's journals hold whole, and that have not changed since.

use super::journal::{JournalName, JournalReader, PieceHead};
use crate::base::error::{OnPath, Result};
use crate::formats::pages::PageFile;
use crate::runtime::worker::Worker;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An attempt, and a file's index in it.
type EarlierFile = (u64, usize);

pub(super) struct Survey {
    /// The index that each finished file has now.
    pub finished: HashMap<EarlierFile, usize>,
    /// Those that may hold a piece of one.
    pub journals: Vec<JournalName>,
    /// How many whole pieces each has.
    pub pieces: BTreeMap<JournalName, u64>,
}

/// What the journals hold of one file.
#[derive(Default)]
struct Held {
    key: u128,
    pieces: u64,
    /// Known if the last piece is there.
    all_pieces: Option<u64>,
    stamp: Option<String>,
    must_be_read_again: bool,
}

/// What a process's threads find together.
#[derive(Default)]
struct SurveyedPieces {
    held: HashMap<EarlierFile, Held>,
    pieces: BTreeMap<JournalName, u64>,
    finished: HashMap<EarlierFile, usize>,
}

impl Survey {
    /// Also deletes the journals of attempts that have nothing left to give. Collective.
    pub fn take(worker: Worker, folder: &Path, files: &[PageFile], keys: &[u128]) -> Result<Arc<Self>> {
        let team = worker.team;
        let names = team.per_process(|| JournalName::all_in(folder, team.node()))?;
        let findings = team.per_process(|| Ok(Mutex::new(SurveyedPieces::default())))?;
        let lock = || -> MutexGuard<SurveyedPieces> { findings.lock().unwrap_or_else(PoisonError::into_inner) };
        for &name in names.iter().skip(team.thread()).step_by(team.threads()) {
            let mut reader = JournalReader::open(folder, name)?;
            let mut pieces = 0;
            while let Some(head) = reader.next()? {
                team.check()?;
                pieces += 1;
                lock().held.entry((name.attempt, head.file)).or_default().add(head, worker.memory.workspace());
            }
            lock().pieces.insert(name, pieces);
        }
        team.process_barrier()?;

        let whole = team.per_process(|| Ok(whole_by_key(std::mem::take(&mut lock().held))))?;
        // A list may name a file twice, so one thread takes all files of a key, and uses each earlier one once.
        let is_own = |key: u128| key % team.threads() as u128 == team.thread() as u128;
        for (index, key) in keys.iter().enumerate().filter(|(_, key)| is_own(**key)) {
            for (earlier, stamp) in whole.get(key).into_iter().flatten() {
                team.check()?;
                let is_taken = lock().finished.contains_key(earlier);
                if !is_taken && !files[index].has_changed_since(stamp)? {
                    lock().finished.insert(*earlier, index);
                    break;
                }
            }
        }
        team.process_barrier()?;

        team.per_process(|| {
            let SurveyedPieces { finished, pieces, .. } = std::mem::take(&mut *lock());
            let attempts: HashSet<u64> = finished.keys().map(|&(attempt, _)| attempt).collect();
            let (journals, useless): (Vec<_>, Vec<_>) = names.iter().partition(|name| attempts.contains(&name.attempt));
            for path in useless.into_iter().map(|name: JournalName| name.path(folder)) {
                std::fs::remove_file(&path).on(&path)?;
            }
            Ok(Self { finished, journals, pieces })
        })
    }
}

impl Held {
    fn add(&mut self, head: PieceHead, workspace: usize) {
        self.key = head.key;
        self.pieces += 1;
        if head.is_last {
            self.all_pieces = Some(head.number + 1);
        }
        if head.stamp.is_some() {
            self.stamp = head.stamp;
        }
        // The rest of a split record may be in an unfinished file, and what was too large may fit now.
        self.must_be_read_again |= head.has_segments || head.lost_with_workspace.is_some_and(|then| then < workspace);
    }
}

/// The files of which every piece is there, with their stamps.
fn whole_by_key(held: HashMap<EarlierFile, Held>) -> HashMap<u128, Vec<(EarlierFile, String)>> {
    let mut whole: HashMap<u128, Vec<_>> = HashMap::new();
    for (earlier, held) in held {
        if let Some(stamp) = held.stamp
            && held.all_pieces == Some(held.pieces)
            && !held.must_be_read_again
        {
            whole.entry(held.key).or_default().push((earlier, stamp));
        }
    }
    whole
}
