//! The given labels, and those that the model disputes.

use super::corpus::{Corpus, PointSummary};
use super::notes::Notes;
use super::sheet::Sheet;
use super::solved::Solved;
use crate::base::error::{Error, Result};
use crate::formats::tables::{TableOptions, column_names, read_labels};
use crate::formats::write::Cell;
use crate::learn::labels::{PendingLabels, StoredLabel, settle};
use crate::results::counted;
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::{Access, Relation, Store, is_example};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What `labels list` and `labels disputed` are given.
#[derive(Clone, Debug)]
pub(crate) struct ListLabels {
    pub store: PathBuf,
    pub output: Option<PathBuf>,
    pub force: bool,
}

#[derive(Serialize, Deserialize)]
struct GivenLabel {
    id: String,
    /// Each class with its probability.
    rows: Vec<(String, f32)>,
    point: Option<PointSummary>,
}

/// A given label that the rest of the data speak against.
pub(crate) struct Disputed {
    pub point: PointSummary,
    pub given: String,
    pub suggested: String,
}

/// Writes a label file, with the labels that still wait for a solve. Collective.
pub(crate) fn list_labels(worker: Worker, job: &ListLabels) -> Result<()> {
    let (store, pending) = PendingLabels::open_store(worker, &job.store, Access::Read)?;
    let corpus = Corpus::of(worker, store)?;
    let mut pending = settle(&corpus.store, &pending.batches);
    let mut sheet = Sheet::create(&corpus, job.output.as_deref(), &["id", "label", "probability"])?;
    let mut replaced = match &job.output {
        Some(path) if worker.team.is_root() && !job.force => labelled_in(&corpus, path)?,
        _ => HashSet::new(),
    };
    let mut write = |label: GivenLabel| -> Result<()> {
        if !label.rows.is_empty() {
            replaced.remove(&hash(&corpus.key(&label.id)));
        }
        for (class, probability) in &label.rows {
            // By way of its shortest decimal, 0.7 stays 0.7.
            let probability = Cell::Precise(probability.to_string().parse().unwrap_or(1.0));
            sheet.add(&[Cell::Text(&label.id), Cell::Text(class), probability], label.point.as_ref())?;
        }
        Ok(())
    };
    let placement = corpus.view().placement;
    for shard in placement.all_shards() {
        let mut labels = Vec::new();
        if placement.owns(shard) {
            corpus.store.table(Relation::LABELS, shard).scan(|entry| {
                if !pending.contains_key(entry.key) && !is_example(entry.key) {
                    let label = StoredLabel::decode(entry.value);
                    let rows = label.rows().map(|(class, probability)| (class.to_owned(), probability)).collect();
                    labels.push((0, GivenLabel { id: label.id.to_owned(), rows, point: corpus.find(entry.key)? }));
                }
                Ok(())
            })?;
        }
        for label in worker.route(labels)? {
            write(label)?;
        }
    }
    let points = corpus.find_all(&Vec::from_iter(pending.keys().cloned()))?;
    for ((id, classes), point) in std::mem::take(&mut pending).into_values().zip(points) {
        write(GivenLabel { id, rows: classes.into_iter().map(|class| (class, 1.0)).collect(), point })?;
    }
    if let Some(path) = &job.output
        && !replaced.is_empty()
    {
        return Err(Error::input(format_args!(
            "-o {} labels {} that the store has no label for; name another output, or give --force",
            path.display(),
            counted(replaced.len() as u64, "id")
        )));
    }
    sheet.finish()
}

/// The hashes of the keys that the label file at `path` labels. There are none for any other file.
fn labelled_in(corpus: &Corpus, path: &Path) -> Result<HashSet<u64>> {
    let options = TableOptions { literal_labels: true, ..Default::default() }.within(corpus.worker.memory, 1);
    let columns = if path.is_file() { column_names(path, &options) } else { Vec::new() };
    let mut hashes = HashSet::new();
    if columns.iter().any(|name| name == "label") && !columns.iter().any(|name| name.contains("confidence")) {
        let read = read_labels(path, &options, &mut |_, id, _, _| {
            hashes.insert(hash(&corpus.key(id)));
            Ok(())
        });
        read.map_err(|error| Error::input(format_args!("{error}; to replace that file, give --force")))?;
    }
    Ok(hashes)
}

/// Writes up to `count` disputed labels as a label file to fill in. Collective.
pub(crate) fn list_disputed(worker: Worker, store: Store, job: &ListLabels, count: usize) -> Result<()> {
    let solved = Solved::of(Corpus::of(worker, store)?)?;
    if !solved.has_classes() {
        return Err(Error::input("labels are disputed only where each point has one class"));
    }
    let mut sheet = Sheet::create(&solved, job.output.as_deref(), &["id", "label", "given", "guess"])?;
    let notes = worker.team.from_root(|| Notes::read(&job.store))?;
    for Disputed { point, given, suggested } in &disputed(&solved, &notes, count)? {
        sheet.add(&[Cell::Text(&point.id), Cell::Empty, Cell::Text(given), Cell::Text(suggested)], Some(point))?;
    }
    sheet.finish()
}

/// The strongest cases of the last full solve first, without those mended or confirmed since. Only the first worker
/// gets them. Collective.
pub(crate) fn disputed(corpus: &Corpus, notes: &Notes, count: usize) -> Result<Vec<Disputed>> {
    let disputes = corpus.model().map_or(&[][..], |solution| &solution.disputes);
    let keys = Vec::from_iter(disputes.iter().map(|dispute| corpus.key(&dispute.id)));
    let points = corpus.find_all(&keys)?;
    let standing = disputes.iter().zip(points).filter_map(|(dispute, point)| {
        let point = point.filter(|point| point.given.contains(&dispute.given))?;
        if notes.confirmed.get(&point.id) == Some(&dispute.given) {
            return None;
        }
        Some(Disputed { point, given: dispute.given.clone(), suggested: dispute.suggested.clone() })
    });
    Ok(standing.take(count).collect())
}
