//! One shard on its way from records to adjacency. Its regions have local numbers until all shards are named.

use super::naming::Naming;
use crate::error::Result;
use crate::memory::{Spool, Spooled};
use crate::regions::records::{Entries, Says, StoredRows, same_point, sorted};
use crate::regions::rows::RowRegions;
use crate::shuffle::Records;
use crate::store::adjacency::RowsDraft;
use crate::store::codec::hash;
use crate::store::points::PointsWriter;
use crate::store::{Family, FamilySource, Relation, SegmentWriter, TableWriter};
use hashbrown::HashTable;

/// Collects one shard after another, in the same buffers.
pub(super) struct Collector {
    families: Vec<FamilyCollector>,
    row_regions: RowRegions,
    points: u64,
    /// Each repeated row counts two: an edge is seen from both its ends.
    pub half_repeats: u64,
}

#[derive(Default)]
struct FamilyCollector {
    half_repeats_each: u64,
    numbers: HashTable<u32>,
    regions: Vec<LocalRegion>,
    names: Vec<u8>,
    rows: RowsDraft,
    row_start: u32,
    /// In a family of vectors, the points that have one: those with a derived record, even an empty one.
    with_vector: Option<Vec<u32>>,
}

struct LocalRegion {
    hash: u64,
    name_start: u32,
    name_bytes: u32,
    members: u32,
    /// The entry that last named it, which shows a repeat within a row.
    last_entry: u32,
}

impl FamilyCollector {
    /// Returns whether the point was in the region already.
    #[inline]
    fn add(&mut self, name: &[u8], weight: f32) -> bool {
        let (hash, entry) = (hash(name), self.rows.regions.len() as u32);
        let is_it = |&number: &u32| {
            let region = &self.regions[number as usize];
            region.hash == hash && self.names[region.name_start as usize..][..region.name_bytes as usize] == *name
        };
        let Some(&number) = self.numbers.find(hash, is_it) else {
            let (number, name_start) = (self.regions.len() as u32, self.names.len() as u32);
            self.regions.push(LocalRegion {
                hash,
                name_start,
                name_bytes: name.len() as u32,
                members: 1,
                last_entry: entry,
            });
            self.names.extend_from_slice(name);
            self.numbers.insert_unique(hash, number, |&number| self.regions[number as usize].hash);
            self.rows.push(number, weight);
            return false;
        };
        let region = &mut self.regions[number as usize];
        if region.last_entry >= self.row_start {
            if weight > self.rows.weight(region.last_entry as usize) {
                self.rows.set_weight(region.last_entry as usize, weight);
            }
            return true;
        }
        region.members += 1;
        region.last_entry = entry;
        self.rows.push(number, weight);
        false
    }
}

impl Collector {
    pub fn new(families: &[Family], row_regions: RowRegions) -> Self {
        let collector = |family: &Family| {
            let half_repeats_each = if family.source == FamilySource::Edges { 1 } else { 2 };
            let with_vector = (family.source == FamilySource::Vectors).then(Vec::new);
            FamilyCollector { half_repeats_each, with_vector, ..Default::default() }
        };
        Self { families: families.iter().map(collector).collect(), row_regions, points: 0, half_repeats: 0 }
    }

    /// Writes the shard's points and stored rows, and collects its memberships.
    pub fn collect(
        &mut self,
        shard: usize,
        records: &Records,
        graph: &mut SegmentWriter,
        sources: Option<&mut SegmentWriter>,
    ) -> Result<()> {
        let (mut points, mut table, mut merged) =
            (PointsWriter::default(), TableWriter::new(Relation::ROWS), Vec::new());
        for records in sorted(records).chunk_by(same_point) {
            if records.iter().all(|record| record.says() == Says::Unlinked) {
                continue;
            }
            let (first, is_in_tables) = (records[0], StoredRows::merge(records, &mut merged));
            let rows = StoredRows::decode(&merged);
            points.push(first.hash, first.key, if first.says() == Says::PageId { first.content() } else { rows.id });
            if is_in_tables && sources.is_some() {
                table.push(first.hash, first.key, Some(&merged));
            }
            self.row_regions.check(first.key, rows)?;
            self.row_regions.derive(first.key, rows, |family, name, weight| {
                let family = &mut self.families[family];
                if family.add(name, weight) && (family.half_repeats_each == 2 || name != first.key) {
                    self.half_repeats += family.half_repeats_each;
                }
            });
            for record in records.iter().filter(|record| record.says() == Says::Derived) {
                if let Some(with_vector) = &mut self.families[record.family()].with_vector {
                    let point = points.len() as u32 - 1;
                    with_vector.extend((with_vector.last() != Some(&point)).then_some(point));
                }
                for (name, weight) in Entries(record.content()) {
                    self.families[record.family()].add(name, weight);
                }
            }
            for family in &mut self.families {
                family.rows.end_row();
                family.row_start = family.rows.regions.len() as u32;
            }
        }
        self.points = points.len() as u64;
        points.finish(shard, graph)?;
        for (family, collector) in self.families.iter_mut().enumerate() {
            let with_vector = collector.with_vector.as_mut().map(std::mem::take).unwrap_or_default();
            graph.add(Relation::VECTOR_POINTS.of(family), shard, &with_vector)?;
        }
        sources.map_or(Ok(()), |sources| table.finish(shard, sources))
    }

    /// Asks for the collected regions' ids, and spools the rows until those come.
    pub fn set_aside(&mut self, shard: usize, naming: &mut Naming, spool: &mut Spool) -> Result<DraftShard> {
        let mut families = Vec::new();
        for (family, collector) in self.families.iter_mut().enumerate() {
            let FamilyCollector { numbers, regions, names, rows, row_start, .. } = collector;
            for (number, region) in regions.iter().enumerate() {
                let name = &names[region.name_start as usize..][..region.name_bytes as usize];
                naming.ask(region.hash, family, name, shard, number, region.members)?;
            }
            families.push(DraftRows {
                distinct_regions: regions.len(),
                ends: spool.put(&rows.ends)?,
                regions: spool.put(&rows.regions)?,
                weights: spool.put(&rows.weights)?,
            });
            numbers.clear();
            regions.clear();
            names.clear();
            rows.ends.clear();
            rows.regions.clear();
            rows.weights.clear();
            *row_start = 0;
        }
        Ok(DraftShard { shard, points: self.points, families })
    }
}

pub(super) struct DraftShard {
    shard: usize,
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
        for (family, (draft, ids)) in self.families.iter().zip(ids).enumerate() {
            let (ends, weights) = (spool.get(draft.ends)?, spool.get(draft.weights)?);
            let mut rows = RowsDraft { ends, regions: spool.get(draft.regions)?, weights };
            rows.regions.iter_mut().for_each(|region| *region = ids[*region as usize]);
            rows.write(family, self.shard, graph)?;
        }
        Ok(())
    }
}
