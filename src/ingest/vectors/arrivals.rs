//! Vectors on their way to their shards, from the inputs and from an earlier store.

use super::searched::{Choice, Searched, families};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, ShardId};
use crate::config::{VectorRegions, VectorSettings};
use crate::ingest::records::{PointShuffle, RecordKind};
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash, text};
use crate::store::shuffle::{Delivery, Records, Shuffle};
use crate::store::{Relation, Store, StoreMetadata};
use hashbrown::HashSet;
use std::collections::BTreeMap;

/// What a record holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ArrivalKind {
    /// A vector from an input, which replaces a stored one.
    Read,
    Stored,
    /// The stored vector's neighbours.
    List,
    /// Nothing: the point had a vector, and was removed.
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Arrival<'a> {
    pub family: FamilyId,
    pub hash: u64,
    pub key: &'a [u8],
    pub kind: ArrivalKind,
    pub content: &'a [u8],
}

/// A shard's records by family, and then in the order of the store's points.
pub(super) fn sorted(records: &Records) -> Vec<Arrival<'_>> {
    let decode = |mut content| {
        let key = Take::take_bytes(&mut content);
        let [family, kind] = Take::take_value::<[u8; 2]>(&mut content);
        let kind = [ArrivalKind::Read, ArrivalKind::Stored, ArrivalKind::List, ArrivalKind::Removed][usize::from(kind)];
        Arrival { family: family.into(), hash: hash(key), key, kind, content }
    };
    let mut sorted: Vec<Arrival> = records.iter().map(decode).collect();
    sorted.sort_unstable();
    sorted
}

pub(crate) struct Arrivals<'a> {
    shuffle: Shuffle<'a>,
    record: Vec<u8>,
    vectors: u64,
    key_bytes: u64,
    /// What each family's stored lists answer.
    searched: BTreeMap<FamilyId, Searched>,
}

impl<'a> Arrivals<'a> {
    pub fn new(worker: Worker<'a>) -> Self {
        Self { shuffle: Shuffle::new(worker), record: Vec::new(), vectors: 0, key_bytes: 0, searched: BTreeMap::new() }
    }

    /// About how many bytes this worker's vectors, their lists and their memberships come to. Collective.
    pub fn bytes(&self, worker: Worker, metadata: &StoreMetadata, settings: &VectorSettings) -> Result<u64> {
        let families = families(metadata).count() as u64;
        if families == 0 || settings.regions == VectorRegions::None {
            return Ok(self.shuffle.bytes());
        }
        let each = worker.total(self.vectors)? / families;
        let neighbours = Choice::of(metadata)?.neighbours(settings, each);
        let (listed, members) = match settings.regions {
            // Shards have room for four times their planned size.
            VectorRegions::Radius => (settings.most_in_radius, settings.most_in_radius.div_ceil(4)),
            _ => (settings.candidates_for(each).into_iter().fold(neighbours, usize::max), neighbours),
        };
        // A list's entry has one key, and a membership has two.
        let keys = (listed as u64).min(each).max(2 * (members as u64).min(each) + 3);
        Ok(self.shuffle.bytes() + keys * (self.key_bytes + 5 * self.vectors))
    }

    /// The bytes that this worker has pushed.
    pub fn pushed(&self) -> u64 {
        self.shuffle.bytes()
    }

    /// Adds a vector from an input.
    pub fn push(&mut self, family: FamilyId, key: &[u8], vector: &[f32]) -> Result<()> {
        self.push_record(family, key, ArrivalKind::Read, bytemuck::cast_slice(vector))
    }

    /// Prepares for [`Self::add_stored`]. Stored lists are of no use once the keys in them change.
    pub fn inherit(&mut self, old: &StoreMetadata, new: &StoreMetadata) -> Result<()> {
        if old.normalised == new.normalised {
            self.searched.extend(Searched::all(old)?);
        }
        Ok(())
    }

    /// Adds the vectors that `old` holds in `shard`, less those of `removed`, for a store with this `metadata`.
    pub fn add_stored(
        &mut self,
        (old, shard): (&Store, ShardId),
        removed: &HashSet<&[u8]>,
        metadata: &StoreMetadata,
        points: &mut PointShuffle,
    ) -> Result<()> {
        let keys_change = metadata.normalised != old.metadata.normalised;
        for family in families(&old.metadata) {
            old.table(Relation::VECTORS.of(family), shard).scan(|entry| {
                if removed.contains(entry.key) {
                    return self.push_record(family, entry.key, ArrivalKind::Removed, &[]);
                }
                let key =
                    if keys_change { metadata.reading_rules.key(text(entry.key)) } else { text(entry.key).into() };
                if key.as_bytes() != entry.key {
                    points.push_of_point(key.as_bytes(), RecordKind::TableId, entry.key)?;
                }
                self.push_record(family, key.as_bytes(), ArrivalKind::Stored, entry.value)
            })?;
            if self.searched.contains_key(&family) {
                old.table(Relation::NEIGHBOURS.of(family), shard).scan(|entry| {
                    if removed.contains(entry.key) {
                        Ok(())
                    } else {
                        self.push_record(family, entry.key, ArrivalKind::List, entry.value)
                    }
                })?;
            }
        }
        Ok(())
    }

    fn push_record(&mut self, family: FamilyId, key: &[u8], kind: ArrivalKind, content: &[u8]) -> Result<()> {
        if matches!(kind, ArrivalKind::Read | ArrivalKind::Stored) {
            self.vectors += 1;
            self.key_bytes += key.len() as u64;
        }
        self.record.clear();
        self.record.put_bytes(key);
        self.record.put([family.index() as u8, kind as u8]);
        self.record.extend_from_slice(content);
        self.shuffle.push(hash(key), &self.record)
    }

    /// What was pushed so far. More can follow.
    pub(super) fn delivery(&mut self) -> Result<Delivery<'a>> {
        self.shuffle.delivery()
    }

    pub(super) fn finish(self) -> Result<(Delivery<'a>, BTreeMap<FamilyId, Searched>)> {
        Ok((self.shuffle.finish()?, self.searched))
    }
}
