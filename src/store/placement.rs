//! Which shard holds a key or a region, and which worker owns a shard.

use crate::base::ids::{FamilyId, RegionId, ShardId};
use crate::runtime::cluster::Team;

pub(crate) const MOST_SHARDS: usize = 1 << 14;
/// Regions are dealt to shards in stripes of this many ids, so that large and small ones spread evenly.
pub(crate) const STRIPE: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Placement {
    /// A power of two.
    pub shards: usize,
    nodes: usize,
    threads: usize,
    me: usize,
}

impl Placement {
    pub fn new(team: &Team, shards: usize) -> Self {
        Self { shards, nodes: team.nodes(), threads: team.threads(), me: team.index() }
    }

    /// The same shards, on only the first `nodes` nodes of the team.
    pub fn on_nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// The top bits choose, so shard after shard lists keys in the order of their hashes.
    pub fn shard_of(&self, hash: u64) -> ShardId {
        ShardId::new(((u128::from(hash) * self.shards as u128) >> 64) as usize)
    }

    /// The least hash that falls in `shard`.
    pub fn first_hash(&self, shard: ShardId) -> u64 {
        (((shard.index() as u128) << 64) / self.shards as u128) as u64
    }

    /// The shard that holds a region's state, and the region's row there.
    pub fn region_place(&self, region: RegionId) -> (ShardId, usize) {
        let number = region.number() as usize;
        let stripe = number / STRIPE;
        let shard = ShardId::new((stripe + region.family().index()) % self.shards);
        (shard, stripe / self.shards * STRIPE + number % STRIPE)
    }

    pub fn shard_of_region(&self, region: RegionId) -> ShardId {
        self.region_place(region).0
    }

    pub fn owner_of_region(&self, region: RegionId) -> usize {
        self.owner(self.shard_of_region(region))
    }

    /// The first id of each stripe of a family's `regions` that `shard` holds.
    pub fn stripes_of(&self, family: FamilyId, shard: ShardId, regions: u32) -> impl Iterator<Item = u32> + use<> {
        let first = (shard.index() + self.shards - family.index() % self.shards) % self.shards;
        ((first * STRIPE) as u32..regions).step_by(self.shards * STRIPE)
    }

    /// The worker that owns `shard`.
    pub fn owner(&self, shard: ShardId) -> usize {
        shard.index() % self.nodes * self.threads + shard.index() / self.nodes % self.threads
    }

    pub fn owns(&self, shard: ShardId) -> bool {
        self.owner(shard) == self.me
    }

    pub fn all_shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        (0..self.shards).map(ShardId::new)
    }

    pub fn own_shards(&self) -> impl Iterator<Item = ShardId> + use<> {
        let placement = *self;
        self.all_shards().filter(move |&shard| placement.owns(shard))
    }

    /// Runs of consecutive shards, in each of which a worker owns at most one.
    pub fn rounds(&self) -> impl Iterator<Item = Round> + use<> {
        let placement = *self;
        let workers = self.nodes * self.threads;
        (0..self.shards).step_by(workers).map(move |first| {
            let shards = first..placement.shards.min(first + workers);
            Round { own: shards.clone().map(ShardId::new).find(|&shard| placement.owns(shard)), shards, placement }
        })
    }
}

/// One step of a walk over all shards, which the workers take together.
pub(crate) struct Round {
    pub shards: std::ops::Range<usize>,
    /// This worker's shard. The last round may have none.
    pub own: Option<ShardId>,
    pub placement: Placement,
}

impl Round {
    pub fn shard_ids(&self) -> impl Iterator<Item = ShardId> + use<> {
        self.shards.clone().map(ShardId::new)
    }
}
