//! One family's memberships in one shard, by point and by region.
//!
//! By point, each row lists its regions' ids in 2, 3 or 4 bytes, ready for the kernel. By region, members are gaps in
//! as few bytes as they need, with an index to start anywhere. Weights are kept only if one differs from 1.

use super::codec::{Put, Take};
use super::transpose::{ByPoint, by_region};
use super::{Relation, Section, SegmentWriter, Store};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, ShardId};
use std::ops::Range;

/// Ids are read four bytes at a time, so the last needs some behind it.
const PADDING: usize = 4;
const INDEX_EVERY_BYTES: usize = 512;

/// A family's rows as they are collected, before they are encoded.
#[derive(Default)]
pub(crate) struct RowsDraft {
    /// Where each point's row ends.
    pub ends: Vec<u32>,
    pub regions: Vec<u32>,
    /// Empty while every weight is 1.
    pub weights: Vec<f32>,
}

impl RowsDraft {
    /// With room for these rows and a few more.
    pub fn with_room_for(rows: &Rows) -> Self {
        let entries = rows.ids.len() / rows.id_bytes.max(1);
        Self { regions: Vec::with_capacity(entries + entries / 8), ..Self::default() }
    }

    /// Pushes the memberships of a stored point.
    #[inline]
    pub fn copy_row(&mut self, rows: &Rows, point: usize) {
        if rows.weights.is_empty() && self.weights.is_empty() {
            self.regions.extend(rows.entries(point).map(|entry| rows.region(entry)));
        } else {
            for (region, weight) in rows.row(point) {
                self.push(region, weight);
            }
        }
    }

    #[inline]
    pub fn push(&mut self, region: u32, weight: f32) {
        self.regions.push(region);
        if weight != 1.0 || !self.weights.is_empty() {
            self.set_weight(self.regions.len() - 1, weight);
        }
    }

    pub fn weight(&self, entry: usize) -> f32 {
        self.weights.get(entry).copied().unwrap_or(1.0)
    }

    pub fn set_weight(&mut self, entry: usize, weight: f32) {
        self.weights.resize(self.regions.len(), 1.0);
        self.weights[entry] = weight;
    }

    pub fn end_row(&mut self) {
        self.ends.push(self.regions.len() as u32);
    }

    /// Writes both views. No row may name a region twice.
    ///
    /// Each row is stored in the order of its regions' ids, so that no sum depends on the order in which they came.
    pub fn write(&self, family: FamilyId, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
        let Some(&largest) = self.regions.iter().max() else { return Ok(()) };
        let starts: Vec<u32> = std::iter::once(0).chain(self.ends.iter().copied()).collect();
        let mut members = MemberEncoder::new(self.regions.len(), self.ends.len());
        // The regions come by in order, so dealing each to its members sorts the rows.
        let mut next_entries = starts.clone();
        let mut sorted = vec![0; self.regions.len()];
        let mut entries_of_weights = Vec::with_capacity(self.weights.len());
        let rows = ByPoint { ends: &self.ends, regions: &self.regions, weights: &self.weights };
        let member_weights = by_region(&rows, largest, |region, points| {
            members.push(region, points);
            for &point in points {
                let entry = &mut next_entries[point as usize];
                sorted[*entry as usize] = region;
                if !self.weights.is_empty() {
                    entries_of_weights.push(*entry);
                }
                *entry += 1;
            }
        });
        let mut row_weights = vec![0.0f32; self.weights.len()];
        for (&entry, &weight) in entries_of_weights.iter().zip(&member_weights) {
            row_weights[entry as usize] = weight;
        }
        let id_bytes = (largest.max(1 << 8).ilog2() as usize) / 8 + 1;
        let mut ids = vec![0; sorted.len() * id_bytes + PADDING];
        for (entry, region) in sorted.into_iter().enumerate() {
            ids[entry * id_bytes..][..4].copy_from_slice(&region.to_le_bytes());
        }
        let (index, members) = members.finish();
        segment.add(Relation::ROW_STARTS.of(family), shard, &starts)?;
        segment.add(Relation::ROW_REGIONS.of(family), shard, &ids)?;
        segment.add(Relation::ROW_WEIGHTS.of(family), shard, &row_weights)?;
        segment.add(Relation::MEMBER_INDEX.of(family), shard, &index)?;
        segment.add(Relation::MEMBERS.of(family), shard, &members)?;
        segment.add(Relation::MEMBER_WEIGHTS.of(family), shard, &member_weights)
    }
}

struct MemberEncoder {
    /// The region, byte and membership at which each run starts. It ends with the totals.
    index: Vec<[u32; 3]>,
    bytes: Vec<u8>,
    previous: u32,
    entries: u32,
    /// Most regions have one member in a shard. It takes two bytes, with no count, if the shard is small enough.
    has_short_points: bool,
}

impl MemberEncoder {
    fn new(entries: usize, points: usize) -> Self {
        let bytes = Vec::with_capacity(entries * 3);
        Self { index: Vec::new(), bytes, previous: 0, entries: 0, has_short_points: points <= 1 << 16 }
    }

    #[inline]
    fn push(&mut self, region: u32, points: &[u32]) {
        let bytes = &mut self.bytes;
        let is_long = points.len() >= INDEX_EVERY_BYTES / 2;
        if is_long || self.index.last().is_none_or(|last| bytes.len() >= last[1] as usize + INDEX_EVERY_BYTES) {
            self.index.push([region, bytes.len() as u32, self.entries]);
            self.previous = region;
        }
        let is_short = points.len() == 1 && self.has_short_points;
        bytes.put_number(u64::from(region - self.previous) << 1 | u64::from(is_short));
        if is_short {
            bytes.put(points[0] as u16);
        } else {
            bytes.put_number(points.len() as u64);
            let mut last = 0;
            for &point in points {
                bytes.put_number(u64::from(point - last));
                last = point;
            }
        }
        self.previous = region;
        self.entries += points.len() as u32;
    }

    fn finish(mut self) -> (Vec<[u32; 3]>, Vec<u8>) {
        self.index.push([u32::MAX, self.bytes.len() as u32, self.entries]);
        (self.index, self.bytes)
    }
}

#[derive(Clone)]
pub(crate) struct Adjacency {
    starts: Section,
    regions: Section,
    weights: Section,
    index: Section,
    members: Section,
    member_weights: Section,
}

/// Consecutive points' rows. All is empty if no point of the shard is in the family.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rows<'a> {
    /// One more than there are points.
    pub starts: &'a [u32],
    /// The entry that `ids` and `weights` begin with.
    pub first_entry: usize,
    pub ids: &'a [u8],
    pub id_bytes: usize,
    /// Empty if all are 1.
    pub weights: &'a [f32],
}

impl<'a> Rows<'a> {
    #[inline]
    pub fn entries(&self, point: usize) -> Range<usize> {
        match self.starts.get(point..point + 2) {
            Some(bounds) => bounds[0] as usize - self.first_entry..bounds[1] as usize - self.first_entry,
            None => 0..0,
        }
    }

    #[inline]
    pub fn region(&self, entry: usize) -> u32 {
        let bytes: u32 = bytemuck::pod_read_unaligned(&self.ids[entry * self.id_bytes..][..4]);
        bytes & (u32::MAX >> (32 - 8 * self.id_bytes))
    }

    /// A point's regions and weights.
    #[inline]
    pub fn row(self, point: usize) -> impl Iterator<Item = (u32, f32)> + 'a {
        self.entries(point).map(move |entry| (self.region(entry), self.weights.get(entry).copied().unwrap_or(1.0)))
    }
}

impl Adjacency {
    pub fn open(store: &Store, family: FamilyId, shard: ShardId) -> Self {
        let section = |relation: Relation| store.section(relation.of(family), shard);
        Self {
            starts: section(Relation::ROW_STARTS),
            regions: section(Relation::ROW_REGIONS),
            weights: section(Relation::ROW_WEIGHTS),
            index: section(Relation::MEMBER_INDEX),
            members: section(Relation::MEMBERS),
            member_weights: section(Relation::MEMBER_WEIGHTS),
        }
    }

    /// The size of both views on disk.
    pub fn bytes(&self) -> usize {
        let all = [&self.starts, &self.regions, &self.weights, &self.index, &self.members, &self.member_weights];
        all.iter().map(|section| section.count::<u8>()).sum()
    }

    pub fn memberships(&self) -> Result<usize> {
        self.starts.count::<u32>().checked_sub(1).map_or(Ok(0), |last| Ok(self.starts.get::<u32>(last)? as usize))
    }

    /// About how many memberships the regions before this one have.
    pub fn memberships_before(&self, region: u32) -> Result<usize> {
        let index: &[[u32; 3]] = self.index.all()?;
        Ok(index.get(index.partition_point(|run| run[0] < region)).map_or(0, |run| run[2] as usize))
    }

    /// The rows of `points`, which are then numbered from 0.
    pub fn rows(&self, points: Range<usize>) -> Result<Rows<'_>> {
        if self.starts.is_empty() {
            return Ok(Rows::default());
        }
        let id_bytes = (self.regions.count::<u8>() - PADDING) / self.memberships()?;
        let starts: &[u32] = self.starts.read(points.start..points.end + 1)?;
        let first = starts[0] as usize;
        let end = starts[starts.len() - 1] as usize;
        let ids = self.regions.read(first * id_bytes..end * id_bytes + PADDING)?;
        let weights = if self.weights.is_empty() { &[] } else { self.weights.read(first..end)? };
        Ok(Rows { starts, first_entry: first, ids, id_bytes, weights })
    }

    /// Visits each region in `regions` that has members here, with those points and, if any differ from 1, their weights.
    pub fn members(&self, regions: Range<u32>, mut visit: impl FnMut(u32, &[u32], &[f32])) -> Result<()> {
        let index: &[[u32; 3]] = self.index.all()?;
        let first = index.partition_point(|run| run[0] <= regions.start).saturating_sub(1);
        let runs =
            &index[first..index.len().min(first + 1 + index[first..].partition_point(|run| run[0] < regions.end))];
        let [start, .., end] = runs else { return Ok(()) };
        let bytes: &[u8] = self.members.read(start[1] as usize..end[1] as usize)?;
        let mut weights: &[f32] =
            if self.weights.is_empty() { &[] } else { self.member_weights.read(start[2] as usize..end[2] as usize)? };
        let mut points = Vec::new();
        for run in runs.windows(2) {
            let mut region = run[0][0];
            let mut rest = &bytes[(run[0][1] - start[1]) as usize..(run[1][1] - start[1]) as usize];
            while !rest.is_empty() {
                let head = take_head(&mut rest);
                region += (head >> 1) as u32;
                if region >= regions.end {
                    return Ok(());
                }
                if head & 1 == 1 {
                    let point = u32::from(rest.take_value::<u16>());
                    let own_weights = weights.split_off(..1).unwrap_or_default();
                    if region >= regions.start {
                        visit(region, &[point], own_weights);
                    }
                    continue;
                }
                let count = rest.take_number();
                let mut point = 0;
                points.clear();
                points.extend((0..count).map(|_| {
                    point += rest.take_number() as u32;
                    point
                }));
                let own_weights = weights.split_off(..points.len()).unwrap_or_default();
                if region >= regions.start {
                    visit(region, &points, own_weights);
                }
            }
        }
        Ok(())
    }
}

/// The members of single regions, as an inverted index. It opens less of the store than an [`Adjacency`].
pub(crate) struct Postings {
    index: Section,
    members: Section,
}

/// Where a region's members in one shard lie, and how many they are.
#[derive(Clone, Copy, Default)]
pub(crate) struct PostingList {
    pub count: u32,
    /// In bytes. Other lists may follow before the end.
    start: u32,
    end: u32,
    is_short: bool,
}

impl Postings {
    pub fn open(store: &Store, family: FamilyId, shard: ShardId) -> Self {
        let section = |relation: Relation| store.section(relation.of(family), shard);
        Self { index: section(Relation::MEMBER_INDEX), members: section(Relation::MEMBERS) }
    }

    /// The list is empty if the region has no member here.
    pub fn find(&self, region: u32) -> Result<PostingList> {
        let index: &[[u32; 3]] = self.index.all()?;
        let run = index.partition_point(|run| run[0] <= region).saturating_sub(1);
        let Some(&[[mut current, start, _], [_, end, _]]) = index.get(run..run + 2) else {
            return Ok(PostingList::default());
        };
        let mut rest: &[u8] = self.members.read(start as usize..end as usize)?;
        while !rest.is_empty() {
            let head = take_head(&mut rest);
            current += (head >> 1) as u32;
            if current > region {
                break;
            }
            let is_short = head & 1 == 1;
            let count = if is_short { 1 } else { rest.take_number() as u32 };
            let list = PostingList { count, start: end - rest.len() as u32, end, is_short };
            if current == region {
                return Ok(list);
            }
            list.decode(&mut rest, |_| {});
        }
        Ok(PostingList::default())
    }

    /// Visits the rows of a list's points, in order.
    #[inline]
    pub fn read(&self, list: PostingList, visit: impl FnMut(usize)) -> Result<()> {
        list.decode(&mut self.members.read(list.start as usize..list.end as usize)?, visit);
        Ok(())
    }
}

impl PostingList {
    #[inline]
    fn decode(self, bytes: &mut &[u8], mut visit: impl FnMut(usize)) {
        if self.is_short {
            return visit(bytes.take_value::<u16>().into());
        }
        let mut row = 0;
        for _ in 0..self.count {
            row += bytes.take_number() as usize;
            visit(row);
        }
    }
}

/// [`Take::take_number`], without a branch on whether it has one byte or two. Among sparse regions that is a coin toss.
#[inline(always)]
fn take_head(bytes: &mut &[u8]) -> u64 {
    match **bytes {
        [first, second, ..] if first & second < 0x80 => {
            let more = first >> 7;
            *bytes = &bytes[1 + usize::from(more)..];
            u64::from(first & 0x7f) | u64::from(second * more) << 7
        }
        _ => bytes.take_number(),
    }
}
