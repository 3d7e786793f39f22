//! Settles which vector each point has, stores it, and sets it aside for the search.

use super::arrivals::{Arrival, ArrivalKind, Arrivals, sorted};
use super::derive::Searches;
use super::metric::Unfit;
use super::plan::{Changes, MOST_GONE, Plan};
use super::searched::{Choice, Searched, families};
use super::set::{Rows, Set, VectorRow};
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, ShardId};
use crate::config::{Metric, VectorRegions, VectorSettings};
use crate::formats::Tally;
use crate::ingest::records::{PointShuffle, RecordKind};
use crate::runtime::worker::Worker;
use crate::store::codec::text;
use crate::store::{Family, Placement, Relation, SegmentWriter, StoreMetadata, TableWriter};
use std::collections::BTreeMap;

/// Writes each point's vector, tells `points` that it has one, and plans the searches. Collective.
pub(crate) fn gather(
    worker: Worker,
    (metadata, settings): (&mut StoreMetadata, &VectorSettings),
    arrivals: Arrivals,
    points: &mut PointShuffle,
    (graph, mut sources): (&mut SegmentWriter, Option<&mut SegmentWriter>),
    tally: &mut Tally,
) -> Result<Searches> {
    let families: Vec<FamilyId> = families(metadata).collect();
    if families.is_empty() {
        return Ok(Searches::default());
    }
    worker.progress.say("sorting vectors");
    let placement = Placement::new(worker.team, metadata.shards);
    let mut drafts = BTreeMap::new();
    for &family in &families {
        metadata.remove_note(&Searched::note_name(family));
        if settings.regions != VectorRegions::None {
            let set = Set::new(worker, placement, metadata.families[family].dimension)?;
            drafts.insert(family, Draft { set, metric: settings.metric, changes: Changes::default() });
        }
    }
    let (arrivals, mut searched) = arrivals.finish()?;
    for round in placement.rounds() {
        let records = arrivals.take(&round)?;
        let Some(shard) = round.own else { continue };
        for records in sorted(&records).chunk_by(|a, b| a.family == b.family) {
            let family = records[0].family;
            let mut table = TableWriter::new(Relation::VECTORS.of(family));
            for records in records.chunk_by(|a, b| a.key == b.key) {
                let Some(newest) = newest(records) else { continue };
                check_repeats(records, &metadata.families[family], tally)?;
                graph.add(Relation::VECTOR_VALUES.of(family), shard, newest.content)?;
                if sources.is_some() {
                    table.push(newest.hash, newest.key, Some(newest.content));
                }
                points.push(newest.key, RecordKind::Derived, family, &[])?;
            }
            sources.as_deref_mut().map_or(Ok(()), |sources| table.finish(shard, sources))?;
            if let Some(draft) = drafts.get_mut(&family) {
                draft.add(shard, records, &metadata.families[family], tally)?;
            }
        }
    }
    let choice = Choice::of(metadata)?;
    let mut searches = Searches::default();
    for (family, Draft { mut set, changes, .. }) in drafts {
        set.count(worker)?;
        let name = &metadata.families[family].name;
        let plan = Plan::new(worker, settings, choice, name, &set, searched.remove(&family), &changes)?;
        searches.0.push((family, set, plan));
    }
    Ok(searches)
}

/// The vector that one point's records leave it with.
fn newest<'a>(records: &[Arrival<'a>]) -> Option<Arrival<'a>> {
    Some(records[0]).filter(|record| matches!(record.kind, ArrivalKind::Read | ArrivalKind::Stored))
}

/// Choosing one of two vectors would depend on the order of the rows, or be arbitrary.
fn check_repeats(records: &[Arrival], family: &Family, tally: &mut Tally) -> Result<()> {
    for repeat in records[1..].iter().filter(|record| record.kind == records[0].kind) {
        if repeat.content != records[0].content {
            return Err(refusal(repeat, family, "has two different vectors; give each set of vectors its own NAME="));
        }
        tally.skip("repeated vector", 1);
    }
    Ok(())
}

fn refusal(record: &Arrival, family: &Family, why: &str) -> Error {
    Error::input(format_args!("in the family `{}`, the id `{}` {why}", family.name, text(record.key).escape_debug()))
}

/// A family that is to have regions.
struct Draft {
    set: Set,
    metric: Metric,
    changes: Changes,
}

impl Draft {
    fn add(&mut self, shard: ShardId, records: &[Arrival], family: &Family, tally: &mut Tally) -> Result<()> {
        let mut rows = Rows::default();
        let mut vector = vec![0.0f32; family.dimension];
        let changes = &mut self.changes;
        for records in records.chunk_by(|a, b| a.key == b.key) {
            let content = |kind| records.iter().find(|record| record.kind == kind).map(|record| record.content);
            let is_replaced = content(ArrivalKind::Stored).is_some_and(|stored| stored != records[0].content);
            if (is_replaced || content(ArrivalKind::Removed).is_some()) && changes.gone.len() <= MOST_GONE {
                changes.gone.push(records[0].hash);
            }
            let Some(newest) = newest(records) else { continue };
            bytemuck::cast_slice_mut(&mut vector).copy_from_slice(newest.content);
            match self.metric.prepare(&mut vector) {
                Err(Unfit::TooLong) => {
                    return Err(refusal(&newest, family, "has numbers too large to square; scale the vectors down"));
                }
                Err(Unfit::NoDirection) => tally.skip("vector of zeros, which has no cosine", 1),
                Ok(()) => {
                    let list = if is_replaced { None } else { content(ArrivalKind::List) };
                    changes.fresh += u64::from(list.is_none());
                    changes.key_bytes += newest.key.len() as u64;
                    rows.push(VectorRow { key: newest.key, vector: &vector, list });
                }
            }
        }
        self.set.push(shard, &rows)
    }
}
