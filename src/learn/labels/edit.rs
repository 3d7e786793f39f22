//! Changes to a store's labels that come from no file.

use super::given::find_classes;
use super::history;
use super::record::{StoredLabel, region_labels};
use super::stored::NewLabels;
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::formats::tables::{LONGEST_NAME, LabelForm, lookalikes, number_label, parts_of};
use crate::formats::write::printable;
use crate::ingest::build::key_of;
use crate::runtime::worker::Worker;
use crate::store::patch::View;
use crate::store::{Relation, Store};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One row of a label file. Without a label, it takes the point's label away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub id: String,
    pub label: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum LabelEdit {
    Remove(Vec<String>),
    /// Renaming to a class that exists merges the two.
    Rename {
        old: String,
        new: String,
    },
    /// Takes the class out of all labels.
    RemoveClass(String),
    Undo,
}

/// Refuses text that a cell of a label file could not hold. `what` says what it is.
fn check_cell(what: &str, text: &str) -> Result<()> {
    if text.len() > LONGEST_NAME {
        return Err(Error::input(format_args!("{what} must have at most {LONGEST_NAME} bytes")));
    }
    if text.is_empty() || text.trim() != text || text.contains(char::is_control) {
        let shown = printable(text);
        return Err(Error::input(format_args!("{what} `{shown}` is empty, padded, or holds a control character")));
    }
    Ok(())
}

/// Refuses text that is no label of this form.
pub(super) fn check_cell_as(form: LabelForm, label: &str) -> Result<()> {
    check_cell("the label", label)?;
    match form {
        LabelForm::Numbers => number_label(label).map(drop).map_err(Error::input),
        LabelForm::Parts => parts_of(label, 1.0).map(drop).map_err(Error::input),
        LabelForm::Classes => Ok(()),
    }
}

/// Refuses a label that no solve could take, or that `labels list` could not write as a label file.
///
/// `classes` are those that the store has.
pub(crate) fn check_label(form: LabelForm, label: &str, classes: &BTreeSet<String>) -> Result<()> {
    check_cell_as(form, label)?;
    match form {
        LabelForm::Numbers | LabelForm::Parts => Ok(()),
        LabelForm::Classes if classes.contains(label) => Ok(()),
        LabelForm::Classes if label.contains(';') => {
            let shown = printable(label);
            Err(Error::input(format_args!("`{shown}` cannot be one class, since `;` joins a point's classes")))
        }
        LabelForm::Classes => {
            let label = label.to_owned();
            match lookalikes(classes.iter().chain([&label])).into_iter().find(|group| group.contains(&&label)) {
                Some(group) => {
                    let [new, old] = [&label, group[0]].map(|class| printable(class));
                    Err(Error::input(format_args!(
                        "the new class `{new}` looks like `{old}`; use that, or another name"
                    )))
                }
                None => Ok(()),
            }
        }
    }
}

/// Refuses a batch that would spoil the store's labels, and returns the ids in it that no point has.
///
/// `classes` are those that the store has, and gain the batch's. Only for a team of one worker.
pub(crate) fn check_batch(
    view: View,
    config: &Config,
    batch: &[Assignment],
    classes: &mut BTreeSet<String>,
) -> Result<Vec<String>> {
    let form = config.label_form();
    let mut first_labels = HashMap::new();
    let mut absent = Vec::new();
    classes.extend(config.background.class().map(str::to_owned));
    for Assignment { id, label } in batch {
        let Some(label) = label else { continue };
        check_cell("the id", id)?;
        check_label(form, label, classes)?;
        let key = key_of(&view.store.metadata, id);
        let is_second = *first_labels.entry(key.clone()).or_insert(label) != label;
        if is_second && form == LabelForm::Classes && !config.pool.multi_label {
            let id = printable(id);
            return Err(Error::input(format_args!("`{id}` has several labels, and the store has no --multi-label")));
        }
        if view.point(key.as_bytes())?.is_none() {
            absent.push((id, label));
        } else if form == LabelForm::Classes {
            classes.insert(label.clone());
        }
    }
    if form == LabelForm::Classes
        && let Some((id, label)) = absent.iter().find(|(_, label)| !classes.contains(*label))
    {
        let [id, label] = [id, label].map(|text| printable(text));
        return Err(Error::input(format_args!(
            "no point has the id `{id}`, so it cannot start the class `{label}`; label a point of the store first"
        )));
    }
    Ok(absent.into_iter().map(|(id, _)| id.clone()).collect())
}

impl LabelEdit {
    /// The change that the edit makes to the labels of `store`. Collective.
    pub fn apply<'a>(&self, worker: Worker<'a>, store: &Store, config: &Config) -> Result<NewLabels<'a>> {
        match self {
            Self::Remove(ids) => {
                require_labels(worker, store, ids)?;
                assign(worker, store, &[ids.iter().map(|id| Assignment { id: id.clone(), label: None }).collect()])
            }
            Self::Rename { old, new } => rename(worker, store, config, old, new),
            Self::RemoveClass(class) => remove_class(worker, store, config, class),
            Self::Undo => undo(worker, store),
        }
    }
}

/// What the batches leave for each key that they name: its id, and its classes.
///
/// A point's rows in a batch replace all that it had before.
pub(crate) fn settle(store: &Store, batches: &[Vec<Assignment>]) -> BTreeMap<Vec<u8>, (String, Vec<String>)> {
    let mut settled = BTreeMap::new();
    for batch in batches {
        let mut rows: HashMap<Vec<u8>, (String, Vec<String>)> = HashMap::new();
        for Assignment { id, label } in batch {
            let key = key_of(&store.metadata, id).into_owned().into_bytes();
            let (_, classes) = rows.entry(key).or_insert_with(|| (id.clone(), Vec::new()));
            classes.extend(label.clone());
        }
        settled.extend(rows);
    }
    settled
}

pub(super) fn assign<'a>(worker: Worker<'a>, store: &Store, batches: &[Vec<Assignment>]) -> Result<NewLabels<'a>> {
    let settled = settle(store, batches);
    let mut labels = NewLabels::in_place_of(worker, settled.keys().cloned().collect());
    if worker.team.is_root() {
        for (id, classes) in settled.values() {
            for class in classes {
                labels.add(&store.metadata, id, class, 1.0)?;
            }
        }
    }
    Ok(labels)
}

/// Collective.
fn require_labels(worker: Worker, store: &Store, ids: &[String]) -> Result<()> {
    let view = View::new(worker, store, Default::default());
    for id in ids {
        let key = key_of(&store.metadata, id);
        if view.owner_of(key.as_bytes()) == worker.team.index() && view.get(Relation::LABELS, key.as_bytes())?.is_none()
        {
            return Err(Error::input(format_args!("`{}` has no given label; nothing was removed", printable(id))));
        }
    }
    Ok(())
}

fn rename<'a>(worker: Worker<'a>, store: &Store, config: &Config, old: &str, new: &str) -> Result<NewLabels<'a>> {
    let form = config.label_form();
    let mut others = BTreeSet::new();
    if form == LabelForm::Classes {
        others.extend(find_classes(worker, store, &region_labels(&store.metadata)?, &config.declared_classes())?);
        others.remove(old);
    }
    check_label(form, new, &others)?;
    if config.background.class() == Some(old) {
        return Err(Error::input("that is the background class, which `inforeg update --background CLASS` names"));
    }
    let mut is_found = config.encoder.lists(old);
    let mut renamed = |label: &str| {
        let parts: Vec<&str> = if form == LabelForm::Parts { label.split(';').collect() } else { vec![label] };
        is_found |= parts.iter().any(|part| part.trim() == old);
        Vec::from_iter(parts.into_iter().map(|part| if part.trim() == old { new } else { part })).join(";")
    };
    let mut regions = region_labels(&store.metadata)?;
    for region in &mut regions {
        region.label = renamed(&region.label);
    }
    let mut labels = NewLabels::replacing(worker, Some(regions));
    for shard in store.placement(worker).own_shards() {
        store.table(Relation::LABELS, shard).scan(|entry| {
            let label = StoredLabel::decode(entry.value);
            let mut merged: BTreeMap<String, f32> = BTreeMap::new();
            for (class, probability) in label.rows() {
                *merged.entry(renamed(class)).or_default() += probability;
            }
            for (class, probability) in merged {
                labels.add(&store.metadata, label.id, &class, probability.min(1.0))?;
            }
            Ok(())
        })?;
    }
    if !worker.team.any(is_found)? {
        return Err(Error::input(format_args!("no given label has the class `{}`", printable(old))));
    }
    Ok(labels)
}

fn remove_class<'a>(worker: Worker<'a>, store: &Store, config: &Config, class: &str) -> Result<NewLabels<'a>> {
    if config.background.class() == Some(class) {
        return Err(Error::input("that is the background class, which `inforeg update --background \"\"` removes"));
    }
    let mut regions = region_labels(&store.metadata)?;
    regions.retain(|region| region.label != class);
    let mut labels = NewLabels::replacing(worker, Some(regions));
    for shard in store.placement(worker).own_shards() {
        store.table(Relation::LABELS, shard).scan(|entry| {
            let label = StoredLabel::decode(entry.value);
            for (other, probability) in label.rows().filter(|&(own, _)| own != class) {
                labels.add(&store.metadata, label.id, other, probability)?;
            }
            Ok(())
        })?;
    }
    Ok(labels)
}

fn undo<'a>(worker: Worker<'a>, store: &Store) -> Result<NewLabels<'a>> {
    let last = history::steps(store)?.pop().ok_or_else(|| Error::input("there is no change of labels to undo"))?;
    let mut labels = NewLabels::replacing(worker, last.regions);
    labels.undoes = true;
    for shard in store.placement(worker).own_shards() {
        let history = store.table(Relation::LABEL_HISTORY, shard);
        history.scan(|entry| match history::records(entry.value).find(|&(step, _)| step == last.number) {
            Some((_, before)) => labels.add_stored(&store.metadata, StoredLabel::decode(before)),
            None => Ok(()),
        })?;
        store.table(Relation::LABELS, shard).scan(|entry| {
            let records = history.get(entry.hash, entry.key)?.unwrap_or_default();
            if history::records(&records).any(|(step, _)| step == last.number) {
                return Ok(());
            }
            labels.add_stored(&store.metadata, StoredLabel::decode(entry.value))
        })?;
    }
    Ok(labels)
}
