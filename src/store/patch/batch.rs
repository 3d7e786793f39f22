//! Changes to a store's tables, collected in any order and laid over it as new layers.

use crate::base::error::Result;
use crate::base::ids::{RegionId, ShardId};
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::{Placement, Relation, Role, Store, TableWriter};

struct Change {
    relation: Relation,
    shard: ShardId,
    hash: u64,
    key: Vec<u8>,
    value: Option<Vec<u8>>,
}

/// A worker sets only what it owns, and each key once.
pub(crate) struct PatchBatch {
    placement: Placement,
    changes: Vec<Change>,
}

impl PatchBatch {
    pub fn new(placement: Placement) -> Self {
        Self { placement, changes: Vec::new() }
    }

    /// In a table that is placed by its keys' hashes. No value deletes the key.
    pub fn set(&mut self, relation: Relation, key: &[u8], value: Option<Vec<u8>>) {
        let hash = hash(key);
        self.changes.push(Change { relation, shard: self.placement.shard_of(hash), hash, key: key.to_vec(), value });
    }

    /// In a table that is placed with the regions' states.
    pub fn set_of_region(&mut self, relation: Relation, id: RegionId, key: &[u8], value: Vec<u8>) {
        let shard = self.placement.shard_of_region(id);
        let hash = id.position();
        self.changes.push(Change { relation, shard, hash, key: key.to_vec(), value: Some(value) });
    }

    /// In a table that only shard 0 holds.
    pub fn set_in_first_shard(&mut self, relation: Relation, key: &[u8], value: Vec<u8>) {
        self.changes.push(Change {
            relation,
            shard: ShardId::FIRST,
            hash: hash(key),
            key: key.to_vec(),
            value: Some(value),
        });
    }

    /// Collective.
    pub fn push(mut self, worker: Worker, store: &mut Store) -> Result<()> {
        self.changes
            .sort_unstable_by(|a, b| (a.relation, a.shard, a.hash, &a.key).cmp(&(b.relation, b.shard, b.hash, &b.key)));
        for role in Role::ALL {
            let mut sections = self.changes.chunk_by(|a, b| (a.relation, a.shard) == (b.relation, b.shard));
            if !worker.team.any(self.changes.iter().any(|change| change.relation.role == role))? {
                continue;
            }
            let mut segment = store.writer(worker, role)?;
            while let Some(changes) = sections.find(|changes| changes[0].relation.role == role) {
                let mut table = TableWriter::new(changes[0].relation);
                for change in changes.iter() {
                    table.push(change.hash, &change.key, change.value.as_deref());
                }
                table.finish(changes[0].shard, &mut segment)?;
            }
            store.push(worker, role, segment)?;
        }
        Ok(())
    }
}
