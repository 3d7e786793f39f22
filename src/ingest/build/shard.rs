//! One shard on its way from records to adjacency. Its regions have local numbers until all shards are named.

use super::naming::Naming;
use crate::base::error::Result;
use crate::base::ids::{PerFamily, ShardId};
use crate::ingest::local_regions::LocalRegions;
use crate::ingest::records::{Entries, RecordKind, StoredRows, same_point, sorted};
use crate::ingest::rows::RowRegions;
use crate::runtime::memory::{Spool, Spooled};
use crate::store::adjacency::RowsDraft;
use crate::store::codec::hash;
use crate::store::points::PointsWriter;
use crate::store::shuffle::Records;
use crate::store::{Family, FamilySource, Relation, SegmentWriter, TableWriter, is_example};

/// Collects one shard after another, in the same buffers.
pub(super) struct Collector {
    families: Vec<LocalRegions>,
    sources: Vec<FamilySource>,
    row_regions: RowRegions,
    points: u64,
    /// In all shards so far.
    pub examples: u64,
}

impl Collector {
    pub fn new(families: &[Family], row_regions: RowRegions) -> Self {
        let sources = families.iter().map(|family| family.source).collect();
        Self {
            families: families.iter().map(|_| LocalRegions::default()).collect(),
            sources,
            row_regions,
            points: 0,
            examples: 0,
        }
    }

    /// Twice the repeated rows, since an edge is seen from both its ends.
    pub fn half_repeats(&self) -> u64 {
        self.families.iter().map(|family| family.repeats).sum()
    }

    /// Writes the shard's points and stored rows, and collects its memberships.
    pub fn collect(
        &mut self,
        shard: ShardId,
        records: &Records,
        graph: &mut SegmentWriter,
        sources: Option<&mut SegmentWriter>,
    ) -> Result<()> {
        let mut points = PointsWriter::default();
        let mut table = TableWriter::new(Relation::ROWS);
        let mut merged = Vec::new();
        let mut with_vectors = vec![Vec::new(); self.families.len()];
        for records in sorted(records).chunk_by(same_point) {
            if records.iter().all(|record| record.kind() == RecordKind::Unlinked) {
                continue;
            }
            let first = records[0];
            self.examples += u64::from(is_example(first.key));
            let is_in_tables = StoredRows::merge(records, &mut merged);
            let rows = StoredRows::decode(&merged);
            points.push(
                first.hash,
                first.key,
                if first.kind() == RecordKind::PageId { first.content() } else { rows.id },
            );
            if is_in_tables && sources.is_some() {
                table.push(first.hash, first.key, Some(&merged));
            }
            self.row_regions.check(first.key, rows)?;
            self.row_regions.derive(first.key, rows, |family, name, weight| {
                let repeat_cost =
                    if self.sources[family] == FamilySource::Edges { u8::from(name != first.key) } else { 2 };
                self.families[family].add(name, weight, repeat_cost);
            });
            for record in records.iter().filter(|record| record.kind() == RecordKind::Derived) {
                if self.sources[record.family()] == FamilySource::Vectors {
                    let with_vector = &mut with_vectors[record.family()];
                    let point = points.len() as u32 - 1;
                    with_vector.extend((with_vector.last() != Some(&point)).then_some(point));
                }
                for (name, weight) in Entries(record.content()) {
                    self.families[record.family()].add(name, weight, 0);
                }
            }
            for regions in &mut self.families {
                regions.end_row();
            }
        }
        self.points = points.len() as u64;
        points.finish(shard, graph)?;
        for (family, with_vector) in with_vectors.with_ids() {
            graph.add(Relation::VECTOR_POINTS.of(family), shard, with_vector)?;
        }
        sources.map_or(Ok(()), |sources| table.finish(shard, sources))
    }

    /// Asks for the collected regions' ids, and spools the rows until those come.
    pub fn set_aside(&mut self, shard: ShardId, naming: &mut Naming, spool: &mut Spool) -> Result<DraftShard> {
        let mut families = Vec::new();
        for (family, regions) in self.families.with_ids_mut() {
            for (number, members) in regions.sizes().into_iter().enumerate() {
                naming.ask(hash(regions.name(number)), family, regions.name(number), shard, number, members)?;
            }
            families.push(DraftRows {
                distinct_regions: regions.len(),
                ends: spool.put(&regions.rows.ends)?,
                regions: spool.put(&regions.rows.regions)?,
                weights: spool.put(&regions.rows.weights)?,
            });
            regions.clear();
        }
        Ok(DraftShard { shard, points: self.points, families })
    }
}

pub(super) struct DraftShard {
    shard: ShardId,
    points: u64,
    families: Vec<DraftRows>,
}

struct DraftRows {
    distinct_regions: usize,
    ends: Spooled,
    regions: Spooled,
    weights: Spooled,
}

impl DraftShard {
    pub fn points(&self) -> u64 {
        self.points
    }

    pub fn distinct_regions(&self) -> Vec<usize> {
        self.families.iter().map(|rows| rows.distinct_regions).collect()
    }

    /// `ids` gives, for each family, the id of each local number.
    pub fn write(&self, ids: &[Vec<u32>], spool: &Spool, graph: &mut SegmentWriter) -> Result<()> {
        for ((family, draft), ids) in self.families.with_ids().zip(ids) {
            let ends = spool.get(draft.ends)?;
            let weights = spool.get(draft.weights)?;
            let mut rows = RowsDraft { ends, regions: spool.get(draft.regions)?, weights };
            for region in rows.regions.iter_mut() {
                *region = ids[*region as usize];
            }
            rows.write(family, self.shard, graph)?;
        }
        Ok(())
    }
}
