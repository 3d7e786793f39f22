//! Vectors on their way to their shards, from the inputs and from an earlier store.

use crate::error::Result;
use crate::read::pages::normalise;
use crate::regions::records::{PointShuffle, Says};
use crate::shuffle::{Delivery, Records, Shuffle};
use crate::store::codec::{Put, Take, hash, text};
use crate::store::{FamilySource, Outline, Relation, Store};
use crate::worker::Worker;
use hashbrown::HashSet;

/// What a record holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// A vector from an input, which replaces a stored one.
    Read,
    Stored,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival<'a> {
    pub family: usize,
    pub hash: u64,
    pub key: &'a [u8],
    pub kind: Kind,
    pub content: &'a [u8],
}

/// A shard's records by family, and then in the order of the store's points.
pub(super) fn sorted(records: &Records) -> Vec<Arrival<'_>> {
    let decode = |mut content| {
        let (key, [family, kind]) = (Take::take_bytes(&mut content), Take::take_value::<[u8; 2]>(&mut content));
        let kind = [Kind::Read, Kind::Stored][usize::from(kind)];
        Arrival { family: family.into(), hash: hash(key), key, kind, content }
    };
    let mut sorted: Vec<Arrival> = records.iter().map(decode).collect();
    sorted.sort_unstable();
    sorted
}

pub(crate) struct Arrivals<'a> {
    shuffle: Shuffle<'a>,
    record: Vec<u8>,
}

impl<'a> Arrivals<'a> {
    pub fn new(worker: Worker<'a>) -> Self {
        Self { shuffle: Shuffle::new(worker), record: Vec::new() }
    }

    /// The bytes that this worker has pushed.
    pub fn bytes(&self) -> u64 {
        self.shuffle.bytes()
    }

    /// Adds a vector from an input.
    pub fn push(&mut self, family: usize, key: &[u8], vector: &[f32]) -> Result<()> {
        self.push_record(family, key, Kind::Read, bytemuck::cast_slice(vector))
    }

    /// Adds the vectors that `old` holds in `shard`, less those of `removed`, for a store with this `outline`.
    pub fn add_stored(
        &mut self,
        (old, shard): (&Store, usize),
        removed: &HashSet<&[u8]>,
        outline: &Outline,
        points: &mut PointShuffle,
    ) -> Result<()> {
        let keys_change = outline.normalised != old.outline.normalised;
        let families = old.outline.families.iter().enumerate();
        for (family, _) in families.filter(|(_, family)| family.source == FamilySource::Vectors) {
            old.table(Relation::VECTORS.of(family), shard).scan(|entry| {
                if removed.contains(entry.key) {
                    return Ok(());
                }
                let key = if keys_change { normalise(text(entry.key)) } else { text(entry.key).into() };
                if key.as_bytes() != entry.key {
                    points.push(key.as_bytes(), Says::TableId, 0, entry.key)?;
                }
                self.push_record(family, key.as_bytes(), Kind::Stored, entry.value)
            })?;
        }
        Ok(())
    }

    fn push_record(&mut self, family: usize, key: &[u8], kind: Kind, content: &[u8]) -> Result<()> {
        self.record.clear();
        self.record.put_bytes(key);
        self.record.put([family as u8, kind as u8]);
        self.record.extend_from_slice(content);
        self.shuffle.push(hash(key), &self.record)
    }

    pub(super) fn finish(self) -> Result<Delivery<'a>> {
        self.shuffle.finish()
    }
}
