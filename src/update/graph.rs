//! Changed sources to changed memberships, laid over the store as patches.

use super::drafts::{Draft, Names, RegionName, shown_id};
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, RegionId, ShardId};
use crate::config::Config;
use crate::ingest::build::{ABSENT_REMOVAL, Intake};
use crate::ingest::crawl::{self, Updated};
use crate::ingest::records::{Record, RecordKind, StoredRows, same_point, sorted};
use crate::ingest::rows::RowRegions;
use crate::ingest::vectors::Additions;
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::patch::{Link, PatchBatch, StoredPoint, View, Widths};
use crate::store::shuffle::{Delivery, Records};
use crate::store::{Relation, Role, Store, StoreMetadata};
use hashbrown::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};

/// An update holds about this many bytes for each that it reads.
pub(super) const MEMORY_PER_BYTE: usize = 20;
const MEMORY_PER_LINK: usize = 120;

/// A point that came, went, or has other memberships or another id.
pub(super) struct Moved {
    pub key: Vec<u8>,
    pub before: Option<StoredPoint>,
    pub after: Option<StoredPoint>,
}

impl Moved {
    /// How many memberships it has gained or lost. A changed weight counts as both.
    pub fn differing_links(&self) -> u64 {
        let before = links_of(&self.before);
        let after = links_of(&self.after);
        (Link::missing(before, after).count() + Link::missing(after, before).count()) as u64
    }
}

fn links_of(point: &Option<StoredPoint>) -> &[Link] {
    point.as_ref().map_or(&[], |point| &point.links)
}

/// Returns this worker's moved points. If the change takes a rebuild it returns none, and leaves the store as it
/// was and the intake fit for a rebuild. Collective.
pub(super) fn patch<'a>(
    worker: Worker<'a>,
    store: &mut Store,
    intake: &mut Intake<'a>,
    removed: Option<&Delivery>,
    config: &Config,
    dataflow: &mut crawl::Dataflow,
) -> Result<Option<Vec<Moved>>> {
    worker.progress.say("finding what changes");
    let Some(keys) = own_keys(worker, store, removed)? else { return Ok(None) };
    // What the change implies is kept apart from what was read, which a rebuild may still need.
    let mut implied = Intake::empty(worker, intake.metadata.clone());
    let view = View::new(worker, store, Widths::default());
    let mut metadata = intake.metadata.clone();
    let mut batch = PatchBatch::new(view.placement);
    let additions =
        Additions { worker, view, settings: &config.vectors, batch: &mut batch, points: &mut implied.points };
    if !additions.add(&mut intake.vectors, &keys, &mut metadata)? {
        return Ok(None);
    }
    let mut crawl_sources = store.writer(worker, Role::Sources)?;
    std::mem::swap(&mut intake.points, &mut implied.points);
    let tally_before = intake.tally.clone();
    let updated = crawl::update(worker, store, intake, removed, config, &mut crawl_sources, dataflow)?;
    std::mem::swap(&mut intake.points, &mut implied.points);
    if updated == Updated::TooLarge {
        return Ok(None);
    }
    let mut absent = 0;
    for key in &keys {
        absent += u64::from(view.point(key)?.is_none());
        implied.points.push_of_point(key, RecordKind::Withdrawn, &[])?;
        if let Some(rows) = view.get(Relation::ROWS, key)? {
            implied.unlink(key, StoredRows::decode(&rows))?;
        }
    }

    let mut changed = store.fork();
    changed.push(worker, Role::Sources, crawl_sources)?;
    let mut drafts = Drafts::new(View::new(worker, &changed, Widths::default()), config, &keys, batch)?;
    let deliveries = [intake.points.delivery()?, implied.points.delivery()?];
    // Rounds are worked on many at a time, or each worker would wait for the slowest in every one.
    let mut waiting = Vec::new();
    let mut bytes = 0;
    for round in view.placement.rounds() {
        let records = Records::joined([deliveries[0].take(&round)?, deliveries[1].take(&round)?]);
        bytes += records.bytes();
        waiting.push(records);
        if !worker.team.any(bytes > worker.memory.workspace() / 32)? && round.shards.end < view.placement.shards {
            continue;
        }
        for records in waiting.drain(..) {
            for records in sorted(&records).chunk_by(same_point) {
                if drafts.links * MEMORY_PER_LINK <= worker.memory.workspace() {
                    drafts.add(records)?;
                }
            }
        }
        bytes = 0;
    }
    if worker.team.any(drafts.has_new_columns || drafts.links * MEMORY_PER_LINK > worker.memory.workspace())? {
        intake.tally = tally_before;
        return Ok(None);
    }
    intake.tally.skip(ABSENT_REMOVAL, absent);

    let Drafts { names, points, mut batch, .. } = drafts;
    let ids = name_regions(worker, view, &names, &mut metadata, &mut batch)?;
    let finish = |Drafted { key, before, after }| {
        let after = after.map(|(id, draft): (String, Draft)| StoredPoint { id, links: draft.links(&ids) });
        (before != after).then_some(Moved { key, before, after })
    };
    let moved: Vec<Moved> = points.into_iter().filter_map(finish).collect();
    record(worker, &moved, &mut metadata, &mut batch)?;
    store.adopt(changed);
    store.metadata = metadata;
    batch.push(worker, store)?;
    Ok(Some(moved))
}

/// This worker's keys, unless they are too many. Collective.
fn own_keys(worker: Worker, store: &Store, removed: Option<&Delivery>) -> Result<Option<HashSet<Vec<u8>>>> {
    let mut keys = HashSet::new();
    let most = worker.memory.workspace() / (16 * MEMORY_PER_LINK);
    let Some(removed) = removed else { return Ok(Some(keys)) };
    for round in store.placement(worker).rounds() {
        keys.extend(removed.take(&round)?.iter().take((most + 1).saturating_sub(keys.len())).map(<[u8]>::to_vec));
    }
    Ok((!worker.team.any(keys.len() > most)?).then_some(keys))
}

/// A point that may have moved.
struct Drafted {
    key: Vec<u8>,
    before: Option<StoredPoint>,
    /// Its id and memberships, if it exists now.
    after: Option<(String, Draft)>,
}

struct Drafts<'a> {
    /// With the crawl's new sources, and the old graph.
    view: View<'a>,
    row_regions: RowRegions,
    removed: &'a HashSet<Vec<u8>>,
    names: Names,
    points: Vec<Drafted>,
    batch: PatchBatch,
    links: usize,
    /// Only a build can learn what a new column of attributes holds.
    has_new_columns: bool,
}

impl<'a> Drafts<'a> {
    fn new(view: View<'a>, config: &Config, removed: &'a HashSet<Vec<u8>>, batch: PatchBatch) -> Result<Self> {
        let row_regions = RowRegions::new(config, &view.store.metadata)?;
        Ok(Self {
            view,
            row_regions,
            removed,
            names: Names::default(),
            points: Vec::new(),
            batch,
            links: 0,
            has_new_columns: false,
        })
    }

    fn add(&mut self, records: &[Record]) -> Result<()> {
        let view = self.view;
        let Record { hash, key, .. } = records[0];
        let before = view.point(key)?;
        let stored = view.get(Relation::ROWS, key)?;
        let kept = if self.removed.contains(key) { None } else { stored.as_deref().map(Record::encode_stored) };
        let with_stored =
            Vec::from_iter(records.iter().copied().chain(kept.as_ref().map(|rest| records[0].saying(rest))));
        let mut merged = Vec::new();
        let is_in_tables = StoredRows::merge(&with_stored, &mut merged);
        let rows_differ = stored.as_ref() != is_in_tables.then_some(&merged);
        if rows_differ {
            let attributes = &self.row_regions.attributes;
            attributes.check(key, StoredRows::decode(&merged))?;
            self.has_new_columns |= attributes.lack_a_column_of(StoredRows::decode(&merged));
            self.batch.set(Relation::ROWS, key, is_in_tables.then(|| merged.clone()));
        }
        let is_page = crawl::holds_page(view.store, view.placement.shard_of(hash), hash, key)?;
        let families = &view.store.metadata.families;
        let brings_vector =
            |record: &Record| record.kind() == RecordKind::Derived && families[record.family()].dimension > 0;
        let exists = is_page || is_in_tables || records.iter().any(brings_vector) || !view.vectors(key)?.is_empty();
        let after = exists.then(|| {
            let rows = StoredRows::decode(&merged);
            let links = before.as_ref().map_or(&[][..], |point| &point.links);
            let shapes = (&families[..], &self.row_regions);
            let draft = Draft::new((records, rows_differ.then_some(rows)), links, shapes, &mut self.names);
            let page_id = if is_page { before.as_ref().map(|point| point.id.as_str()) } else { None };
            (shown_id(records, page_id, rows), draft)
        });
        self.links +=
            2 + before.as_ref().map_or(0, |point| point.links.len()) + after.as_ref().map_or(0, |after| after.1.len());
        self.points.push(Drafted { key: key.to_vec(), before, after });
        Ok(())
    }
}

/// The id of each name. Those that the store lacks get the next ones of their family. Collective.
fn name_regions(
    worker: Worker,
    view: View,
    names: &Names,
    metadata: &mut StoreMetadata,
    batch: &mut PatchBatch,
) -> Result<Vec<Option<RegionId>>> {
    let mut ids = names.look_up(worker, view)?;
    let unknown = names.listed().into_iter().zip(&ids).filter(|(_, id)| id.is_none());
    let unknown: Vec<RegionName> = unknown.map(|(name, _)| name).collect();
    let owner = |name: &RegionName| view.owner_of(&name[1..]);
    // Ids follow the order of the names' hashes, which does not depend on the workers.
    let own = worker.route(unknown.iter().map(|name| (owner(name), name.clone())))?;
    let own: BTreeSet<(u64, RegionName)> = own.into_iter().map(|name| (hash(&name[1..]), name)).collect();
    let mut counts: BTreeMap<(FamilyId, ShardId), u32> = BTreeMap::new();
    for (hash, name) in &own {
        *counts.entry((name[0].into(), view.placement.shard_of(*hash))).or_default() += 1;
    }
    let counts: BTreeMap<(FamilyId, ShardId), u32> =
        worker.concatenate(counts.into_iter().collect())?.into_iter().collect();
    let mut next_ids = HashMap::new();
    for ((family, shard), count) in counts {
        next_ids.insert((family, shard), metadata.families[family].regions);
        let family = &mut metadata.families[family];
        let too_many = || Error::input(format_args!("the family `{}` would have over 4 billion regions", family.name));
        family.regions = family.regions.checked_add(count).filter(|&total| total < u32::MAX).ok_or_else(too_many)?;
    }
    let mut own_ids = HashMap::new();
    for (hash, name) in own {
        let family = FamilyId::from(name[0]);
        let next = next_ids.entry((family, view.placement.shard_of(hash))).or_default();
        batch.set(Relation::REGION_IDS.of(family), &name[1..], Some(next.to_le_bytes().to_vec()));
        own_ids.insert(name, RegionId::new(family, *next));
        *next += 1;
    }
    let by_id = own_ids.iter().map(|(name, &id)| (view.placement.owner_of_region(id), (id, name[1..].to_vec())));
    for (id, name) in worker.route(by_id)? {
        batch.set_of_region(Relation::REGION_NAMES, id, &[], name);
    }
    let fresh = worker.ask(&unknown, owner, |name| Ok(own_ids[name]))?;
    for (id, fresh) in ids.iter_mut().filter(|id| id.is_none()).zip(fresh) {
        *id = Some(fresh);
    }
    Ok(ids)
}

/// Adds the moved points' patches, and counts them into the metadata. Collective.
fn record(worker: Worker, moved: &[Moved], metadata: &mut StoreMetadata, batch: &mut PatchBatch) -> Result<()> {
    let mut counts = vec![0u64; metadata.families.len() + 1];
    for Moved { key, before, after } in moved {
        batch.set(Relation::POINT_PATCHES, key, Some(StoredPoint::encode(after.as_ref())));
        for (point, change) in [(before, -1), (after, 1)] {
            let Some(point) = point else { continue };
            let counted = point.links.iter().map(|link| link.region.family().index()).chain([metadata.families.len()]);
            for index in counted {
                counts[index] = counts[index].wrapping_add_signed(change);
            }
        }
    }
    worker.team.sum_counts(&mut counts)?;
    let totals = metadata.families.iter_mut().map(|family| &mut family.memberships).chain([&mut metadata.points]);
    for (total, change) in totals.zip(counts) {
        *total = total.wrapping_add(change);
    }
    Ok(())
}

/// Lets the regions find the members that have joined them. Only patches that are not folded at once need it. Collective.
pub(super) fn list_joiners(worker: Worker, store: &mut Store, moved: &[Moved]) -> Result<()> {
    let placement = store.placement(worker);
    let mut joiners = Vec::new();
    for Moved { key, before, after } in moved {
        let joined = Link::missing(links_of(after), links_of(before)).map(|link| link.region);
        let joined = joined.filter(|&id| !before.as_ref().is_some_and(|point| point.is_in(id)));
        joiners.extend(joined.map(|id| (placement.owner_of_region(id), (id, key.clone()))));
    }
    let mut batch = PatchBatch::new(placement);
    for (id, key) in worker.route(joiners)? {
        batch.set_of_region(Relation::JOINERS, id, &key, Vec::new());
    }
    batch.push(worker, store)
}
