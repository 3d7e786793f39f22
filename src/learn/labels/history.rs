//! What the last changes of labels replaced, so that they can be undone.
//!
//! Each change is a numbered step. A point whose label it changed keeps a record of the label that it had before.

use super::record::{RegionLabel, StoredLabel, region_labels};
use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::ingest::build::key_of;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash};
use crate::store::shuffle::Shuffle;
use crate::store::{Relation, Role, Store, TableWriter, is_example};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const NOTE: &str = "label_steps";
const MOST_STEPS: usize = 50;

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub number: u64,
    /// The regions' labels before the step, if it changed them.
    pub regions: Option<Vec<RegionLabel>>,
}

/// The steps that can be undone, the oldest first.
pub(super) fn steps(store: &Store) -> Result<Vec<Step>> {
    Ok(store.metadata.note(NOTE)?.unwrap_or_default())
}

/// A point's records: each step that changed its label, with the label before. That has no rows if there was none.
pub(super) fn records(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| (bytes.take_number(), bytes.take_bytes())))
}

/// The oldest remembered class of each point whose label has changed and whose hash `is_wanted`, if that is still one of
/// the `classes`. Collective.
pub(crate) fn first_classes(
    worker: Worker,
    store: &Store,
    classes: &[String],
    is_wanted: impl Fn(u64) -> bool,
) -> Result<BTreeMap<u64, ClassId>> {
    let mut found = Vec::new();
    for shard in store.placement(worker).own_shards() {
        store.table(Relation::LABEL_HISTORY, shard).scan(|entry| {
            let likeliest = |(_, label)| StoredLabel::decode(label).rows().max_by(|a, b| a.1.total_cmp(&b.1));
            if is_wanted(entry.hash)
                && let Some((name, _)) = records(entry.value).find_map(likeliest)
                && let Some(class) = classes.iter().position(|class| class == name)
            {
                found.push((entry.hash, ClassId::new(class)));
            }
            Ok(())
        })?;
    }
    Ok(worker.concatenate(found)?.into_iter().collect())
}

/// Carries the history of `old` over to `store`, whose labels are written and whose shards may differ. If the labels
/// differ, that is a new step, unless it `undoes` the last. Returns how many keys have lost their label.
/// No undo could bring back examples that were replaced, so `has_new_examples` leaves them out. Collective.
pub(super) fn carry_over(
    worker: Worker,
    old: &Store,
    store: &mut Store,
    undoes: bool,
    has_new_examples: bool,
) -> Result<u64> {
    let mut steps = steps(old)?;
    let next = steps.last().map_or(1, |last| last.number + 1);
    if undoes {
        steps.pop();
    }
    // The old labels travel as records of the next step, and are dropped where nothing has changed.
    let mut shuffle = Shuffle::new(worker);
    let mut send = |step: u64, label: &[u8]| {
        let key = key_of(&store.metadata, StoredLabel::decode(label).id);
        if has_new_examples && is_example(key.as_bytes()) {
            return Ok(());
        }
        let mut record = Vec::new();
        record.put_bytes(key.as_bytes());
        record.put_number(step);
        record.extend_from_slice(label);
        shuffle.push(hash(key.as_bytes()), &record)
    };
    for shard in old.placement(worker).own_shards() {
        old.table(Relation::LABELS, shard).scan(|entry| send(next, entry.value))?;
        old.table(Relation::LABEL_HISTORY, shard).scan(|entry| {
            for (step, label) in records(entry.value) {
                if steps.iter().any(|kept| kept.number == step) {
                    send(step, label)?;
                }
            }
            Ok(())
        })?;
    }
    let delivery = shuffle.finish()?;

    let mut segment = store.writer(worker, Role::Labels)?;
    let mut table = TableWriter::new(Relation::LABEL_HISTORY);
    let mut has_changed = false;
    let mut lost = 0;
    for round in store.placement(worker).rounds() {
        let delivered = delivery.take(&round)?;
        let Some(shard) = round.own else { continue };
        let mut by_key: BTreeMap<(u64, Vec<u8>), BTreeMap<u64, Vec<u8>>> = BTreeMap::new();
        for mut record in delivered.iter() {
            let key = record.take_bytes();
            let step = record.take_number();
            by_key.entry((hash(key), key.to_vec())).or_default().insert(step, record.to_vec());
        }
        lost += by_key.values().filter(|by_step| by_step.contains_key(&next)).count() as u64;
        store.table(Relation::LABELS, shard).scan(|entry| {
            if has_new_examples && is_example(entry.key) {
                return Ok(());
            }
            let label = StoredLabel::decode(entry.value);
            let by_step = by_key.entry((entry.hash, entry.key.to_vec())).or_default();
            lost -= u64::from(by_step.contains_key(&next));
            let before = by_step.entry(next).or_insert_with(|| without_rows(label.id));
            if StoredLabel::decode(before).rows().eq(label.rows()) {
                by_step.remove(&next);
            }
            Ok(())
        })?;
        for ((hash, key), mut by_step) in by_key {
            if undoes {
                by_step.remove(&next);
            }
            has_changed |= by_step.contains_key(&next);
            let mut value = Vec::new();
            for (step, label) in by_step {
                value.put_number(step);
                value.put_bytes(&label);
            }
            if !value.is_empty() {
                table.push(hash, &key, Some(&value));
            }
        }
        table.finish(shard, &mut segment)?;
    }
    store.push(worker, Role::Labels, segment)?;

    let old_regions = region_labels(&old.metadata)?;
    let regions = (!undoes && old_regions != region_labels(&store.metadata)?).then_some(old_regions);
    if worker.team.any(has_changed)? || regions.is_some() {
        steps.push(Step { number: next, regions });
    }
    store.metadata.set_note(NOTE, &&steps[steps.len().saturating_sub(MOST_STEPS)..])?;
    worker.total(lost)
}

fn without_rows(id: &str) -> Vec<u8> {
    let mut label = Vec::new();
    label.put_bytes(id.as_bytes());
    label
}
