//! One family's vectors in one shard, side by side in the order of the shard's points.

use super::{Relation, Section, SegmentWriter, Store};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PointId, ShardId};
use std::ops::Range;

/// How many bytes of coordinates [`Vectors::chunks`] maps at a time.
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(crate) struct Vectors {
    points: Section,
    values: Section,
    dimension: usize,
}

/// The vectors of some of a shard's points.
#[derive(Clone, Copy)]
pub(crate) struct VectorRows<'a> {
    /// The places in the shard of the points that have a vector, rising.
    pub points: &'a [u32],
    /// `dimension` finite numbers for each of those points, as the input gave them.
    pub values: &'a [f32],
    pub dimension: usize,
}

impl<'a> VectorRows<'a> {
    /// Each point's place in the shard, and its vector.
    pub fn iter(self) -> impl Iterator<Item = (usize, &'a [f32])> {
        self.points.iter().map(|&point| point as usize).zip(self.values.chunks_exact(self.dimension.max(1)))
    }
}

impl Vectors {
    pub fn open(store: &Store, family: FamilyId, shard: ShardId) -> Self {
        let section = |relation: Relation| store.section(relation.of(family), shard);
        let dimension = store.metadata.families[family].dimension;
        Self { points: section(Relation::VECTOR_POINTS), values: section(Relation::VECTOR_VALUES), dimension }
    }

    /// How many of the shard's points have a vector.
    pub fn len(&self) -> usize {
        self.points.count::<u32>()
    }

    /// All the vectors, in pieces small enough for any memory budget.
    pub fn chunks(&self) -> impl Iterator<Item = Result<VectorRows<'_>>> {
        let count = self.len();
        let step = (CHUNK_BYTES / size_of::<f32>() / self.dimension.max(1)).max(1);
        (0..count).step_by(step).map(move |start| self.read(start..count.min(start + step)))
    }

    /// The vector of the point at this place in the shard, if it has one.
    pub fn get(&self, point: PointId) -> Result<Option<&[f32]>> {
        let row = self.points.all::<u32>()?.binary_search(&(point.index() as u32)).ok();
        row.map(|row| Ok(self.read(row..row + 1)?.values)).transpose()
    }

    /// Writes a shard's vectors again for points that have moved to the places in `moved`, or gone.
    ///
    /// `added` has more vectors, each with its point's place, in order.
    pub fn copy(
        store: &Store,
        family: FamilyId,
        shard: ShardId,
        moved: &[Option<u32>],
        added: &[(u32, Vec<f32>)],
        segment: &mut SegmentWriter,
    ) -> Result<()> {
        let mut points = Vec::new();
        let mut write = |point: u32, vector: &[f32]| {
            points.push(point);
            segment.add(Relation::VECTOR_VALUES.of(family), shard, vector)
        };
        let mut added = added.iter().peekable();
        for chunk in Self::open(store, family, shard).chunks() {
            for (point, vector) in chunk?.iter().filter_map(|(point, vector)| Some((moved[point]?, vector))) {
                while let Some((earlier, vector)) = added.next_if(|(place, _)| *place < point) {
                    write(*earlier, vector)?;
                }
                write(point, vector)?;
            }
        }
        for (point, vector) in added {
            write(*point, vector)?;
        }
        segment.add(Relation::VECTOR_POINTS.of(family), shard, &points)
    }

    /// The vectors of those of these points that have one.
    pub fn among(&self, points: Range<usize>) -> Result<VectorRows<'_>> {
        // Most often every point has a vector, and its row is its place.
        let last = points.end.checked_sub(1).filter(|&last| last < self.len());
        if last.map(|last| self.points.get::<u32>(last)).transpose()?.is_some_and(|at| at as usize + 1 == points.end) {
            return self.read(points);
        }
        let all = self.points.all::<u32>()?;
        let row = |point: usize| all.partition_point(|&own| (own as usize) < point);
        self.read(row(points.start)..row(points.end))
    }

    fn read(&self, rows: Range<usize>) -> Result<VectorRows<'_>> {
        let values = self.values.read(rows.start * self.dimension..rows.end * self.dimension)?;
        Ok(VectorRows { points: self.points.read(rows)?, values, dimension: self.dimension })
    }
}
