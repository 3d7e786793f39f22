//! A shard's points: their keys and ids, in the order of their hashes.

use super::codec::{Put, Take, text};
use super::{Relation, Section, SegmentWriter, Store};
use crate::base::error::Result;
use crate::base::ids::{PointId, ShardId};

#[derive(Default)]
pub(crate) struct PointsWriter {
    hashes: Vec<u64>,
    starts: Vec<u32>,
    names: Vec<u8>,
}

impl PointsWriter {
    /// Points must come in the order of hash, then key. An empty `id` means the key itself.
    pub fn push(&mut self, hash: u64, key: &[u8], id: &[u8]) {
        self.hashes.push(hash);
        self.starts.push(self.names.len() as u32);
        self.names.put_bytes(key);
        if id != key {
            self.names.extend_from_slice(id);
        }
    }

    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    pub fn finish(mut self, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
        self.starts.push(self.names.len() as u32);
        segment.add(Relation::POINT_HASHES, shard, &self.hashes)?;
        segment.add(Relation::NAME_STARTS, shard, &self.starts)?;
        segment.add(Relation::POINT_NAMES, shard, &self.names)
    }
}

#[derive(Clone)]
pub(crate) struct Points {
    hashes: Section,
    starts: Section,
    names: Section,
}

/// What a point is called.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    /// The form that it is found by.
    pub key: &'a [u8],
    id: &'a [u8],
}

impl<'a> Name<'a> {
    fn decode(mut bytes: &'a [u8]) -> Self {
        Self { key: bytes.take_bytes(), id: bytes }
    }

    /// The form that results show.
    pub fn id(&self) -> &'a str {
        text(self.id_bytes())
    }

    pub fn id_bytes(&self) -> &'a [u8] {
        if self.id.is_empty() { self.key } else { self.id }
    }
}

impl Points {
    pub fn open(store: &Store, shard: ShardId) -> Self {
        let section = |relation| store.section(relation, shard);
        let hashes = section(Relation::POINT_HASHES);
        let starts = section(Relation::NAME_STARTS);
        Self { hashes, starts, names: section(Relation::POINT_NAMES) }
    }

    pub fn len(&self) -> usize {
        self.hashes.count::<u64>()
    }

    pub fn hashes_of(&self, points: std::ops::Range<usize>) -> Result<&[u64]> {
        self.hashes.read(points)
    }

    pub fn hash(&self, point: PointId) -> Result<u64> {
        self.hashes.get(point.index())
    }

    pub fn name(&self, point: PointId) -> Result<Name<'_>> {
        let bounds: &[u32] = self.starts.read(point.index()..point.index() + 2)?;
        Ok(Name::decode(self.names.read(bounds[0] as usize..bounds[1] as usize)?))
    }

    pub fn names(&self) -> Result<impl Iterator<Item = Name<'_>>> {
        let starts: &[u32] = self.starts.all()?;
        let names: &[u8] = self.names.all()?;
        Ok(starts.windows(2).map(|bounds| Name::decode(&names[bounds[0] as usize..bounds[1] as usize])))
    }

    pub fn find(&self, hash: u64, key: &[u8]) -> Result<Option<PointId>> {
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = (low + high) / 2;
            if self.hash(PointId::new(middle))? < hash { low = middle + 1 } else { high = middle }
        }
        for point in (low..self.len()).map(PointId::new) {
            if self.hash(point)? != hash {
                break;
            } else if self.name(point)?.key == key {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }
}
