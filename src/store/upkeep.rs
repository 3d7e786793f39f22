//! Work on a store that needs no knowledge of what its sections mean: checking, merging and moving.

use super::segment::Segment;
use super::{Access, Layer, Placement, Relation, Role, Store, TableWriter, table_in};
use crate::base::error::{Error, Result};
use crate::base::ids::ShardId;
use crate::runtime::cluster::Block;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take};
use std::collections::BTreeSet;
use std::path::Path;

const MOVE_CHUNK: usize = 1 << 20;

impl Store {
    /// Compares every checksum of every file, and returns how many bytes that covers. Collective.
    pub fn verify(worker: Worker, folder: &Path) -> Result<u64> {
        let store = Self::open(worker, folder, Access::Inspect)?;
        let team = worker.team;
        let (part, parts) = if worker.local { (team.index(), team.size()) } else { (team.thread(), team.threads()) };
        let mut segments: Vec<_> = store.layers.iter().flat_map(|layer| layer.segments.clone()).collect();
        let pending = store.manifest.iter().flat_map(|manifest| &manifest.pending).flat_map(|state| &state.layers);
        for file in pending.flat_map(|layer| &layer.files) {
            if segments.iter().all(|segment| segment.entry().name != file.name) {
                segments.push(Segment::open(folder, file, worker.memory)?.into());
            }
        }
        for segment in &segments {
            team.check()?;
            segment.verify(part, parts)?;
        }
        worker.total(if part == 0 { segments.iter().map(|segment| segment.entry().bytes).sum() } else { 0 })
    }

    /// Merges the newest layers of a role while together they rival the next, which keeps their number logarithmic.
    /// A layer that holds more than tables stays as it is. Collective.
    pub fn merge_small_layers(&mut self, worker: Worker, role: Role) -> Result<()> {
        let sizes = self.layer_bytes(role);
        let floor = usize::from(matches!(role, Role::Graph | Role::Solution));
        let mut first = sizes.len().saturating_sub(1);
        while first > floor && 2 * sizes[first..].iter().sum::<u64>() >= sizes[first - 1] {
            first -= 1;
        }
        self.merge_layers(worker, role, first)
    }

    /// Merges the layers of a role from the `first` on. They must hold only tables. Collective.
    pub fn merge_layers(&mut self, worker: Worker, role: Role, first: usize) -> Result<()> {
        let of_role = self.layers.iter().enumerate().filter(|(_, layer)| layer.entry.role == role);
        let (positions, merged): (Vec<usize>, Vec<Layer>) =
            of_role.skip(first).map(|(at, layer)| (at, layer.clone())).unzip();
        if merged.len() < 2 {
            return Ok(());
        }
        let mut segment = self.writer(worker, role)?;
        for (relation, shard) in own_sections(&merged, role, self.placement(worker)) {
            worker.team.check()?;
            assert!(relation.is_table());
            let mut writer = TableWriter::new(relation);
            table_in(&merged, relation, shard).merge_into(&mut writer, first > 0)?;
            writer.finish(shard, &mut segment)?;
        }
        for position in positions.into_iter().rev() {
            drop(self.layers.remove(position));
        }
        self.push(worker, role, segment)
    }

    /// Copies this store, which lies in `from`, to a `new` one on the team's first `nodes` nodes. Collective.
    pub fn relocate(&self, worker: Worker, from: &Path, new: &mut Self, nodes: usize) -> Result<()> {
        let team = worker.team;
        let seats = if worker.local { 1 } else { team.nodes() };
        if nodes == 0 || nodes > seats {
            return Err(Error::input(format_args!("--nodes must be from 1 to the {seats} that --hosts lists")));
        }
        let (old_nodes, state): (usize, String) = team.from_root(|| {
            let state = serde_json::to_string(&self.snapshot()).map_err(Error::failure)?;
            Ok((self.manifest.as_ref().map_or(1, |manifest| manifest.nodes), state))
        })?;
        let state: super::manifest::State = serde_json::from_str(&state).map_err(Error::failure)?;
        if team.node() < old_nodes && self.manifest.is_none() {
            return Err(Error::input(format_args!("{} holds no part of the store", from.display())));
        }
        new.metadata = state.metadata;
        let on = |nodes| if worker.local { new.placement(worker) } else { new.placement(worker).on_nodes(nodes) };
        let before = on(old_nodes);
        let after = on(nodes);
        for (index, entry) in state.layers.iter().enumerate() {
            let layer = self.layers.get(index..=index).unwrap_or_default();
            let mut writer = new.writer(worker, entry.role)?;
            let mut sections = own_sections(layer, entry.role, before).into_iter().peekable();
            while team.any(sections.peek().is_some())? {
                let mut outgoing = vec![Vec::new(); team.size()];
                let mut bytes = 0;
                while let Some((relation, shard)) = sections.next_if(|_| bytes < MOVE_CHUNK) {
                    let section = layer[0].section(relation, shard).unwrap_or_default();
                    let message: &mut Vec<u8> = &mut outgoing[after.owner(shard)];
                    message.put(relation.key(shard));
                    message.put_bytes(section.all()?);
                    bytes += section.count::<u8>();
                }
                for block in team.exchange(outgoing.iter().map(|bytes| Block::from_slice(bytes)).collect())? {
                    let mut rest: &[u8] = block.as_slice();
                    while !rest.is_empty() {
                        let (relation, shard) = Relation::from_key(entry.role, rest.take_value());
                        writer.add(relation, shard, rest.take_bytes())?;
                    }
                }
            }
            new.push(worker, entry.role, writer)?;
        }
        let node = if worker.local { 0 } else { team.node() };
        if new.locked.is_some()
            && node < nodes
            && let Some(to) = &new.folder
        {
            super::encoded::copy_files(from, to)?;
            super::suggested::copy(from, to)?;
        }
        new.write_manifest(worker, (node, nodes), Some(new.snapshot()), None)
    }
}

fn own_sections(layers: &[Layer], role: Role, placement: Placement) -> Vec<(Relation, ShardId)> {
    let keys: BTreeSet<u64> =
        layers.iter().flat_map(|layer| &layer.segments).flat_map(|segment| segment.keys()).collect();
    keys.into_iter().map(|key| Relation::from_key(role, key)).filter(|(_, shard)| placement.owns(*shard)).collect()
}
