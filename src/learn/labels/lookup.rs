//! Single points' labels, for updates, which must not read them all.

use super::coded::odds_of_set;
use super::given::{FoundRegion, Label, Row, find_regions, push_rows};
use super::stored::{StoredLabel, region_labels};
use crate::base::error::Result;
use crate::base::ids::{ClassId, PointId};
use crate::model::sets::Sets;
use crate::runtime::worker::Worker;
use crate::store::patch::{Link, View};
use crate::store::{Relation, Store};
use std::borrow::Cow;

/// A label is looked up by its key, so its rows need no place in a shard.
const ANY_POINT: PointId = PointId::new(0);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PointLabel {
    pub distribution: Vec<f64>,
    pub class: ClassId,
    pub is_from_regions: bool,
}

pub(crate) struct LabelLookup<'a> {
    classes: &'a [String],
    regions: Cow<'a, [FoundRegion]>,
}

impl<'a> LabelLookup<'a> {
    /// The store's labels must name no other `classes`. Collective.
    pub fn new(worker: Worker, store: &Store, classes: &'a [String]) -> Result<Self> {
        let (mut regions, _) = find_regions(worker, store, &region_labels(&store.metadata)?, classes)?;
        regions.sort_unstable();
        Ok(Self { classes, regions: regions.into() })
    }

    /// For [`Self::with_regions`], which needs no store.
    pub fn labelled_regions(self) -> Vec<FoundRegion> {
        self.regions.into_owned()
    }

    pub fn with_regions(classes: &'a [String], regions: &'a [FoundRegion]) -> Self {
        Self { classes, regions: regions.into() }
    }

    pub fn of(&self, view: View, key: &[u8], links: &[Link]) -> Result<Option<PointLabel>> {
        let Some(stored) = view.get(Relation::LABELS, key)? else { return Ok(self.of_regions(links)) };
        let label = StoredLabel::decode(&stored);
        let mut rows = Vec::new();
        match self.classes.split_first() {
            Some((first, classes)) if first == Sets::REFERENCE => {
                let odds = odds_of_set(classes, label)
                    .into_iter()
                    .zip(ClassId::all(self.classes.len()))
                    .filter(|(odds, _)| *odds > 0.0);
                rows.extend(odds.map(|(odds, class)| Row {
                    probability: odds as f32,
                    origin: Row::OWN,
                    ..Row::of_region(ANY_POINT, class)
                }));
            }
            _ => push_rows(&mut rows, ANY_POINT, label, self.classes),
        }
        Ok(self.label(&rows))
    }

    /// What the labelled regions among these say of a point.
    pub fn of_regions(&self, links: &[Link]) -> Option<PointLabel> {
        let mut rows = Vec::new();
        for id in links.iter().map(|link| link.region) {
            let found = &self.regions[self.regions.partition_point(|found| found.region() < id)..];
            rows.extend(
                found
                    .iter()
                    .take_while(|found| found.region() == id)
                    .map(|found| Row::of_region(ANY_POINT, found.class())),
            );
        }
        rows.sort_by_key(|row| row.class);
        rows.dedup_by_key(|row| row.class);
        self.label(&rows)
    }

    fn label(&self, rows: &[Row]) -> Option<PointLabel> {
        (!rows.is_empty()).then_some(Label(rows)).map(|label| PointLabel {
            distribution: label.distribution(self.classes.len()),
            class: label.class(),
            is_from_regions: label.is_from_regions(),
        })
    }
}

/// Whether a label of these keys, or of a region, names a class that was left out for want of points. Collective.
pub(crate) fn names_other_class<'k>(
    worker: Worker,
    store: &Store,
    keys: impl Iterator<Item = &'k [u8]>,
    classes: &[String],
) -> Result<bool> {
    let is_other = |name: &str| !classes.iter().any(|class| class == name);
    let view = View::new(worker, store, Default::default());
    let mut is_named = region_labels(&store.metadata)?.iter().any(|region| is_other(&region.label));
    for key in keys {
        let label = view.get(Relation::LABELS, key)?;
        is_named |= label.is_some_and(|label| StoredLabel::decode(&label).rows().any(|(class, _)| is_other(class)));
    }
    worker.team.any(is_named)
}

/// Visits each of this worker's keys whose label differs between two stores with the same shards, and its id if it
/// has a label now.
pub(crate) fn compare_labels(
    worker: Worker,
    old: &Store,
    new: &Store,
    mut visit: impl FnMut(&[u8], Option<&str>),
) -> Result<()> {
    for shard in new.placement(worker).own_shards() {
        let [old, new] = [old, new].map(|store| store.table(Relation::LABELS, shard));
        new.scan(|entry| {
            let label = StoredLabel::decode(entry.value);
            if !old.get(entry.hash, entry.key)?.is_some_and(|old| StoredLabel::decode(&old).rows().eq(label.rows())) {
                visit(entry.key, Some(label.id));
            }
            Ok(())
        })?;
        old.scan(|entry| {
            new.get(entry.hash, entry.key).map(|kept| {
                if kept.is_none() {
                    visit(entry.key, None)
                }
            })
        })?;
    }
    Ok(())
}
