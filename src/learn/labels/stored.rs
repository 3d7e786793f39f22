//! Label files into the store. Labels are kept by key, so one whose point is absent waits for it.

use super::history;
use super::record::REGION_LABELS_NOTE;
pub(crate) use super::record::{RegionLabel, StoredLabel, region_labels};
use super::redirects::Moves;
use super::region_weights::{self, RegionWeight, region_weights};
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::formats::Tally;
use crate::formats::tables::{ClassCounts, LabelForm, TableOptions, check_classes, read_labels, read_region_labels};
use crate::formats::write::printable;
use crate::ingest::build::key_of;
use crate::results::{Solution, counted};
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash, text};
use crate::store::shuffle::{Delivery, Shuffle};
use crate::store::{Relation, Role, Store, StoreMetadata, TableWriter, is_example};
use hashbrown::HashSet;
use std::path::PathBuf;

const MOST_REGION_LABELS: usize = 100_000;
/// Stored labels may be numbers, each different.
const MOST_COMPARED_CLASSES: usize = 10_000;

/// The files that label points and regions, that hold examples, and that weigh regions.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelFiles {
    pub labels: Vec<PathBuf>,
    pub examples: Vec<PathBuf>,
    pub region_labels: Vec<PathBuf>,
    pub region_weights: Vec<PathBuf>,
}

impl LabelFiles {
    pub fn paths(&self) -> impl Iterator<Item = &std::path::Path> {
        [&self.labels, &self.examples, &self.region_labels, &self.region_weights]
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
    }
}

/// Label files that have been read, and wait for the store to have its shards.
pub(crate) struct NewLabels<'a> {
    pub(super) worker: Worker<'a>,
    /// Records of key, id, class and probability.
    points: Shuffle<'a>,
    replace_points: bool,
    /// Whether the stored examples lose their labels, as they are no longer in the store.
    pub replaces_examples: bool,
    /// Whether they otherwise keep them, even if all other points' labels are replaced.
    spares_examples: bool,
    /// Keys that lose their stored label, even if they get no new one.
    dropped: HashSet<Vec<u8>>,
    /// Whether it is a fault that one id has several classes, each for certain.
    takes_one_class: bool,
    regions: Option<Vec<RegionLabel>>,
    weights: Option<Vec<RegionWeight>>,
    /// The classes of each file of points' labels.
    classes: Vec<ClassCounts>,
    /// How those were read.
    options: TableOptions,
    tally: Tally,
    /// Whether these are the labels from before the last change.
    pub(super) undoes: bool,
}

/// Reads the files on the first worker. Collective.
pub(crate) fn read_label_files<'a>(
    worker: Worker<'a>,
    files: &LabelFiles,
    config: &Config,
    options: &TableOptions,
    metadata: &StoreMetadata,
) -> Result<NewLabels<'a>> {
    let mut new = NewLabels::replacing(worker, None);
    new.spares_examples = true;
    new.takes_one_class = config.label_form() == LabelForm::Classes && !config.pool.multi_label;
    let options = &config.label_options(options).within(worker.memory, worker.team.threads());
    (new.replace_points, new.regions) = worker.team.from_root(|| {
        new.add_files(&files.labels, options, metadata)?;
        let mut regions = Vec::new();
        for path in &files.region_labels {
            new.tally.merge_beside(read_region_labels(path, options, &mut |line, region, label, family| {
                if regions.len() == MOST_REGION_LABELS {
                    return Err(Error::at(
                        path,
                        line,
                        format_args!("at most {MOST_REGION_LABELS} regions can have labels"),
                    ));
                }
                regions.push(RegionLabel {
                    region: region.into(),
                    label: label.into(),
                    family: family.map(Into::into),
                });
                Ok(())
            })?);
        }
        Ok((!files.labels.is_empty(), (!files.region_labels.is_empty()).then_some(regions)))
    })?;
    new.weights = worker.team.from_root(|| {
        let paths = &files.region_weights;
        (!paths.is_empty()).then(|| region_weights::read_files(paths, options, &mut new.tally)).transpose()
    })?;
    Ok(new)
}

impl<'a> NewLabels<'a> {
    /// None yet, in place of all points' labels. The regions keep theirs, unless there are new ones.
    pub(super) fn replacing(worker: Worker<'a>, regions: Option<Vec<RegionLabel>>) -> Self {
        Self {
            worker,
            points: Shuffle::new(worker),
            replace_points: true,
            replaces_examples: false,
            spares_examples: false,
            dropped: HashSet::new(),
            takes_one_class: false,
            regions,
            weights: None,
            classes: Vec::new(),
            options: TableOptions::default(),
            tally: Tally::default(),
            undoes: false,
        }
    }

    /// No change. Storing it carries the labels over to a new build.
    pub fn none(worker: Worker<'a>) -> Self {
        Self::in_place_of(worker, HashSet::new())
    }

    /// None yet, in place of the labels of these keys.
    pub(super) fn in_place_of(worker: Worker<'a>, keys: HashSet<Vec<u8>>) -> Self {
        Self { replace_points: false, dropped: keys, ..Self::replacing(worker, None) }
    }

    pub(super) fn add_stored(&mut self, metadata: &StoreMetadata, label: StoredLabel) -> Result<()> {
        for (class, probability) in label.rows() {
            self.add(metadata, label.id, class, probability)?;
        }
        Ok(())
    }

    /// Adds the labels in `paths`, on this worker alone.
    pub fn add_files(&mut self, paths: &[PathBuf], options: &TableOptions, metadata: &StoreMetadata) -> Result<()> {
        let known_classes = Solution::classes_in(metadata)?;
        let options = &TableOptions { known_classes, ..options.within(self.worker.memory, self.worker.team.threads()) };
        self.options = options.clone();
        let mut numbered = None;
        for path in paths {
            let mut classes = ClassCounts::new();
            let mut add = |_, id: &str, class: &str, probability: Option<f64>| {
                if options.label_form == LabelForm::Classes {
                    count_class(&mut classes, class);
                }
                self.add(metadata, id, class, probability.unwrap_or(1.0) as f32)
            };
            let tally = read_labels(path, options, &mut add)?;
            if tally.is_numbered(path)
                && options.number_from.is_none()
                && let Some(earlier) = numbered.replace(path)
            {
                return Err(Tally::numbered_alike(earlier, path));
            }
            self.tally.merge_beside(tally);
            self.classes.push(classes);
        }
        Ok(())
    }

    /// Notes what a file that was read with these `options` held.
    pub(super) fn note_file(&mut self, classes: ClassCounts, options: TableOptions, tally: Tally) {
        self.tally.merge_beside(tally);
        self.classes.push(classes);
        self.options = TableOptions { known_classes: std::mem::take(&mut self.options.known_classes), ..options };
    }

    pub(super) fn add(&mut self, metadata: &StoreMetadata, id: &str, class: &str, probability: f32) -> Result<()> {
        let key = key_of(metadata, id);
        let mut record = Vec::new();
        for part in [&key, id, class] {
            record.put_bytes(part.as_bytes());
        }
        record.put(probability);
        self.points.push(hash(key.as_bytes()), &record)
    }

    /// Whether storing these could change the store's labels. Collective.
    pub fn any(&self) -> Result<bool> {
        Ok(self.replace_points
            || self.replaces_examples
            || !self.dropped.is_empty()
            || self.regions.is_some()
            || self.weights.is_some()
            || self.worker.team.any(self.points.bytes() > 0)?)
    }

    /// Writes them to `store`. What they do not replace comes from `old`, which may have other shards. Collective.
    pub fn store(mut self, store: &mut Store, old: Option<&Store>) -> Result<Tally> {
        let worker = self.worker;
        let regions = match (self.regions.take(), old) {
            (None, Some(old)) => region_labels(&old.metadata)?,
            (regions, _) => regions.unwrap_or_default(),
        };
        store.metadata.set_note(REGION_LABELS_NOTE, &regions)?;
        let weights = match (self.weights.take(), old) {
            (None, Some(old)) => region_weights(&old.metadata)?,
            (weights, _) => weights.unwrap_or_default(),
        };
        store.metadata.set_note(region_weights::NOTE, &weights)?;
        let new = std::mem::replace(&mut self.points, Shuffle::new(worker)).finish()?;
        let mut kept_classes = ClassCounts::new();
        let compares = worker.team.any(self.classes.iter().any(|classes| !classes.is_empty()))?;
        if let Some(old) = old
            && (!self.replace_points || (self.spares_examples && old.metadata.examples > 0))
        {
            for shard in old.placement(worker).own_shards() {
                old.table(Relation::LABELS, shard).scan(|entry| {
                    let is_replaced = if is_example(entry.key) { self.replaces_examples } else { self.replace_points };
                    if is_replaced || self.dropped.contains(entry.key) {
                        return Ok(());
                    }
                    let label = StoredLabel::decode(entry.value);
                    for (class, probability) in label.rows() {
                        if compares && kept_classes.len() < MOST_COMPARED_CLASSES {
                            count_class(&mut kept_classes, class);
                        }
                        self.add(&store.metadata, label.id, class, probability)?;
                    }
                    Ok(())
                })?;
            }
        }
        let kept_classes = worker.team.all_gather(&kept_classes)?;
        check_together(&self.classes, &kept_classes, &self.options)?;
        let mut corrections = HashSet::new();
        let may_correct = !self.replace_points && store.metadata.normalised;
        write_table(worker, store, &new, &self.points.finish()?, &mut |hash, label| {
            if may_correct {
                corrections.insert(hash);
            }
            if self.takes_one_class { require_one_class(label) } else { Ok(()) }
        })?;
        Moves::find(worker, store, &corrections)?.write(worker, store)?;
        if let Some(old) = old {
            let lost = history::carry_over(worker, old, store, self.undoes, self.replaces_examples)?;
            if lost > 0 && self.replace_points && !self.classes.is_empty() {
                self.tally.warn(format!(
                    "--labels took the place of all labels, and {} had one that it lacks; `inforeg labels undo` \
                     brings them back, and `inforeg update --add-labels` keeps them",
                    counted(lost, "id")
                ));
            }
        }
        Ok(self.tally)
    }
}

/// Whether any point or region has a given label.
pub(crate) fn has_labels(store: &Store) -> Result<bool> {
    Ok(!store.layer_bytes(Role::Labels).is_empty() || !region_labels(&store.metadata)?.is_empty())
}

fn require_one_class(label: StoredLabel) -> Result<()> {
    let mut certain = label.rows().filter(|&(_, probability)| probability == 1.0);
    let (Some((first, _)), Some((second, _))) = (certain.next(), certain.next()) else { return Ok(()) };
    let [id, first, second] = [label.id, first, second].map(printable);
    Err(Error::input(format_args!(
        "`{id}` is labelled both `{first}` and `{second}`; give --multi-label if a point can have several classes, or \
         else keep one row, or give probabilities that sum to 1. If the columns are swapped, name them with --column"
    )))
}

pub(super) fn count_class(counts: &mut ClassCounts, class: &str) {
    match counts.get_mut(class) {
        Some(count) => *count += 1,
        None => _ = counts.insert(class.to_owned(), 1),
    }
}

/// Compares the classes of the new `files` with each other and with those `kept`. Each file was checked by itself.
fn check_together(files: &[ClassCounts], kept: &[ClassCounts], options: &TableOptions) -> Result<()> {
    let mut new = ClassCounts::new();
    for (class, count) in files.iter().flatten() {
        *new.entry(class.clone()).or_default() += count;
    }
    let known = Vec::from_iter(kept.iter().flat_map(ClassCounts::keys).chain(&options.known_classes).cloned());
    check_classes(&new, &known, options).map_err(Error::input)
}

/// A point with rows in `new` loses those in `kept`. `visit_new` gets the hash and the label of each such point.
fn write_table(
    worker: Worker,
    store: &mut Store,
    new: &Delivery,
    kept: &Delivery,
    visit_new: &mut dyn FnMut(u64, StoredLabel) -> Result<()>,
) -> Result<()> {
    let mut segment = store.writer(worker, Role::Labels)?;
    let mut table = TableWriter::new(Relation::LABELS);
    for round in store.placement(worker).rounds() {
        let sources = [new.take(&round)?, kept.take(&round)?];
        let Some(shard) = round.own else { continue };
        let mut rows = Vec::new();
        for (age, mut record) in
            sources.iter().enumerate().flat_map(|(age, records)| records.iter().map(move |record| (age, record)))
        {
            let key = record.take_bytes();
            let id = record.take_bytes();
            let class = record.take_bytes();
            rows.push((hash(key), key, age, class, id, record.take_value::<f32>()));
        }
        rows.sort_unstable_by_key(|row| (row.0, row.1, row.2, row.3, row.4));
        for rows in rows.chunk_by(|a, b| a.1 == b.1) {
            let (hash, key, age, _, id, _) = rows[0];
            let rows = &rows[..rows.partition_point(|row| row.2 == age)];
            if rows.iter().all(|row| row.5 == 0.0) {
                return Err(Error::input(format_args!("every probability in the label of `{}` is 0", text(id))));
            }
            let mut value = Vec::new();
            value.put_bytes(id);
            for repeats in rows.chunk_by(|a, b| a.3 == b.3) {
                value.put_bytes(repeats[0].3);
                value.put(repeats.iter().map(|row| row.5).fold(0.0, f32::max));
            }
            if age == 0 {
                visit_new(hash, StoredLabel::decode(&value))?;
            }
            table.push(hash, key, Some(&value));
        }
        table.finish(shard, &mut segment)?;
    }
    store.replace(worker, Role::Labels, segment)
}
