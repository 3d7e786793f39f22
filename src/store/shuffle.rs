//! Sends records to the shards that their hashes name, in bounded memory.
//!
//! Each worker first sorts what it is given into runs on its own disk. The records then travel a round of shards at a
//! time, so the number of shards can be chosen after all is read, and no receiver is ever flooded.

use crate::base::error::Result;
use crate::runtime::cluster::Block;
use crate::runtime::memory::Spool;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take};
use crate::store::{MOST_SHARDS, Round};

const LARGEST_RUN: usize = 24 << 20;
const LARGEST_SHARD: usize = 5 << 20;
/// More workers get more shards only while each has this much, since a round of shards costs the workers' square.
const SMALLEST_SHARD: usize = 1 << 20;
/// How many shuffles may fill at once within a thread's part of the pool.
const AT_ONCE: usize = 5;
/// Working on a shard takes up to this many times the bytes of its records.
const WORK_PER_BYTE: usize = 4;
const STAGING: usize = 128 << 10;
/// A shuffle of this many bytes on a worker frees its disk as it is read, in so many steps.
const LEAST_DISCARDED: u64 = 512 << 20;
const DISCARDS: usize = 8;

pub(crate) struct Shuffle<'a> {
    worker: Worker<'a>,
    capacity: usize,
    /// Records not yet in a run, and the bucket and end of each.
    buffer: Vec<u8>,
    buffered: Vec<(u16, u32)>,
    spool: Option<Spool>,
    runs: Vec<SpilledRun>,
    bytes: u64,
}

/// Where a run's records start in the spool, and where its buckets' offsets do.
#[derive(Clone)]
struct SpilledRun {
    records: u64,
    offsets: u64,
}

/// The shard of `hash` among the most shards that there can be.
#[inline]
fn bucket_of(hash: u64) -> u16 {
    (hash >> (64 - MOST_SHARDS.ilog2())) as u16
}

impl<'a> Shuffle<'a> {
    pub fn new(worker: Worker<'a>) -> Self {
        let capacity = (worker.memory.pool_share() / AT_ONCE).min(LARGEST_RUN);
        Self { worker, capacity, buffer: Vec::new(), buffered: Vec::new(), spool: None, runs: Vec::new(), bytes: 0 }
    }

    /// The bytes that this worker has pushed.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn push(&mut self, hash: u64, record: &[u8]) -> Result<()> {
        if self.buffer.len() + record.len() + 12 * self.buffered.len() > self.capacity {
            self.spill()?;
        }
        self.buffer.put_bytes(record);
        self.buffered.push((bucket_of(hash), self.buffer.len() as u32));
        self.bytes += record.len() as u64 + 1;
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.worker.team.check()?;
        if self.buffered.is_empty() {
            return Ok(());
        }
        let spool = match &mut self.spool {
            Some(spool) => spool,
            empty => empty.insert(Spool::new(self.worker.memory)?),
        };
        let bounds =
            |index: usize| index.checked_sub(1).map_or(0, |last| self.buffered[last].1)..self.buffered[index].1;
        let mut places = vec![0u32; MOST_SHARDS];
        let mut offsets = vec![0u32; MOST_SHARDS + 1];
        for (index, &(bucket, _)) in self.buffered.iter().enumerate() {
            places[usize::from(bucket)] += 1;
            offsets[usize::from(bucket)] += bounds(index).len() as u32;
        }
        for counts in [&mut places, &mut offsets] {
            counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        }
        let mut order = vec![[0u32; 2]; self.buffered.len()];
        for (index, &(bucket, _)) in self.buffered.iter().enumerate() {
            let place = &mut places[usize::from(bucket)];
            order[*place as usize] = [bounds(index).start, bounds(index).end];
            *place += 1;
        }
        let offsets = spool.put(&offsets)?;
        let mut staging = Vec::with_capacity(STAGING);
        for [start, end] in order {
            if staging.len() + (end - start) as usize > STAGING {
                spool.put(&staging)?;
                staging.clear();
            }
            staging.extend_from_slice(&self.buffer[start as usize..end as usize]);
        }
        spool.put(&staging)?;
        self.runs.push(SpilledRun { offsets: offsets.offset, records: offsets.offset + offsets.bytes as u64 });
        self.buffer.clear();
        self.buffered.clear();
        Ok(())
    }

    /// What was pushed so far. More can follow.
    pub fn delivery(&mut self) -> Result<Delivery<'a>> {
        self.spill()?;
        self.buffer = Vec::new();
        self.buffered = Vec::new();
        let spool = self.spool.as_ref().map(Spool::reader).transpose()?;
        Ok(Delivery { worker: self.worker, spool, runs: self.runs.clone(), bytes: self.bytes })
    }

    pub fn finish(mut self) -> Result<Delivery<'a>> {
        self.delivery()
    }
}

/// A finished shuffle. Its rounds can be taken more than once, and with any number of shards.
pub(crate) struct Delivery<'a> {
    worker: Worker<'a>,
    spool: Option<Spool>,
    runs: Vec<SpilledRun>,
    bytes: u64,
}

impl Delivery<'_> {
    /// The bytes that this worker pushed.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Refuses, before the first round, a budget in which some shard would not fit. Collective.
    pub fn require_room(&self, shards: usize) -> Result<()> {
        let mut sizes = vec![0u64; shards];
        let mut offsets = vec![0u32; MOST_SHARDS + 1];
        for (spool, run) in self.spool.iter().flat_map(|spool| std::iter::repeat(spool).zip(&self.runs)) {
            spool.read_at(run.offsets, bytemuck::cast_slice_mut(&mut offsets))?;
            let start = |shard: usize| offsets[shard * (MOST_SHARDS / shards)];
            for (shard, size) in sizes.iter_mut().enumerate() {
                *size += u64::from(start(shard + 1) - start(shard));
            }
        }
        self.worker.team.sum_counts(&mut sizes)?;
        let largest = sizes.into_iter().fold(0, u64::max) as usize;
        let memory = self.worker.memory;
        if largest * WORK_PER_BYTE <= memory.workspace() {
            return Ok(());
        }
        // The budget that is asked for will make fewer shards, so this one will hold more.
        memory.require((largest + (largest / 2).min(LARGEST_SHARD)) * WORK_PER_BYTE, "the largest shard")
    }

    /// Frees the disk that this round and all before it take. They must not be taken again.
    pub fn discard_up_to(&self, round: &Round) -> Result<()> {
        let shards = round.placement.shards;
        let is_due = round.shards.start * DISCARDS / shards < round.shards.end * DISCARDS / shards;
        if is_due && self.bytes >= LEAST_DISCARDED { self.discard(round) } else { Ok(()) }
    }

    fn discard(&self, round: &Round) -> Result<()> {
        let Some(spool) = &self.spool else { return Ok(()) };
        for run in &self.runs {
            let mut end = [0u32];
            let bucket = round.shards.end * (MOST_SHARDS / round.placement.shards);
            spool.read_at(run.offsets + 4 * bucket as u64, bytemuck::cast_slice_mut(&mut end))?;
            spool.discard(run.records..run.records + u64::from(end[0]));
        }
        Ok(())
    }

    /// The records for this worker's shard of the round. Each sender's come in the order that it pushed them, if
    /// their hashes are equal. Collective.
    pub fn take(&self, round: &Round) -> Result<Records> {
        let buckets = MOST_SHARDS / round.placement.shards;
        let mut outgoing = vec![Block::default(); self.worker.team.size()];
        if let Some(spool) = &self.spool {
            let mut offsets = vec![0u32; round.shards.len() * buckets + 1];
            let mut pieces = vec![Vec::new(); round.shards.len()];
            for run in &self.runs {
                let start = run.offsets + (4 * round.shards.start * buckets) as u64;
                spool.read_at(start, bytemuck::cast_slice_mut(&mut offsets))?;
                for (index, pieces) in pieces.iter_mut().enumerate() {
                    let start = offsets[index * buckets];
                    let end = offsets[(index + 1) * buckets];
                    pieces.push((run.records + u64::from(start), (end - start) as usize));
                }
            }
            for (shard, pieces) in round.shard_ids().zip(pieces) {
                let bytes = pieces.iter().map(|piece| piece.1).sum();
                self.worker.memory.require(bytes * WORK_PER_BYTE, "the largest shard")?;
                let mut block = Block::zeroed(bytes);
                let mut rest = block.as_mut_slice::<u8>();
                for (offset, bytes) in pieces {
                    let into;
                    (into, rest) = rest.split_at_mut(bytes);
                    spool.read_at(offset, into)?;
                }
                outgoing[round.placement.owner(shard)] = block;
            }
        }
        let records = Records(self.worker.team.exchange(outgoing)?);
        self.worker.memory.require(records.bytes() * WORK_PER_BYTE, "the largest shard")?;
        Ok(records)
    }
}

/// What one shard was sent.
#[derive(Default)]
pub(crate) struct Records(pub Vec<Block>);

impl Records {
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().flat_map(|block| Self::split(block.as_slice()))
    }

    /// The records in `bytes`, each of which follows its length.
    pub fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || (!bytes.is_empty()).then(|| bytes.take_bytes()))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(Block::len).sum()
    }
}

/// How many shards make records of `own_bytes` on each worker comfortable to work on. Collective.
pub(crate) fn shards_for(worker: Worker, own_bytes: u64) -> Result<usize> {
    let comfortable = worker.least((worker.memory.workspace() / (4 * WORK_PER_BYTE)).min(LARGEST_SHARD))?;
    let bytes = worker.total(own_bytes)? as usize;
    let for_balance = (8 * worker.team.size()).min(bytes / SMALLEST_SHARD);
    let wanted = bytes.div_ceil(comfortable).max(for_balance).max(16);
    Ok(wanted.next_power_of_two().min(MOST_SHARDS))
}

/// Where the bytes of records fall, for records so uneven that their mean says little of the largest shard.
#[derive(Default)]
pub(crate) struct Spread(Vec<u64>);

impl Spread {
    pub fn add(&mut self, hash: u64, record: &[u8]) {
        /// The most that a record's length takes.
        const LENGTH_BYTES: usize = 4;
        self.0.resize(MOST_SHARDS, 0);
        self.0[usize::from(bucket_of(hash))] += (record.len() + LENGTH_BYTES) as u64;
    }

    /// Doubles `shards` until every shard fits in a workspace. Collective.
    pub fn refine(&self, worker: Worker, mut shards: usize) -> Result<usize> {
        let room = worker.least(worker.memory.workspace() / WORK_PER_BYTE)? as u64;
        if worker.total(self.0.iter().sum())? <= room {
            return Ok(shards);
        }
        let mut buckets = self.0.clone();
        buckets.resize(MOST_SHARDS, 0);
        worker.team.sum_counts(&mut buckets)?;
        let largest = |shards| buckets.chunks(MOST_SHARDS / shards).map(|shard| shard.iter().sum()).fold(0, u64::max);
        worker.memory.require(largest(MOST_SHARDS) as usize * WORK_PER_BYTE, "the largest shard")?;
        while shards < MOST_SHARDS && largest(shards) > room {
            shards *= 2;
        }
        Ok(shards)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Placement, codec::hash};

    #[test]
    fn every_record_reaches_its_shard_once_through_many_runs() {
        crate::runtime::worker::on_workers(3, |worker| {
            let mut shuffle = Shuffle::new(worker);
            for number in (0..600_000u64).skip(worker.team.index()).step_by(3) {
                shuffle.push(hash(&number.to_le_bytes()), &number.to_le_bytes())?;
            }
            let placement = Placement::new(worker.team, 64);
            let delivery = shuffle.finish()?;
            assert!(delivery.runs.len() > 1);
            let mut sum = 0;
            for round in placement.rounds() {
                for mut record in delivery.take(&round)?.iter() {
                    assert_eq!(Some(placement.shard_of(hash(record))), round.own);
                    sum += record.take_value::<u64>() + 1;
                }
            }
            assert_eq!(worker.total(sum)?, 600_000 * 600_001 / 2);
            let mut again = 0;
            for round in placement.rounds() {
                again += delivery.take(&round)?.iter().map(|mut record| record.take_value::<u64>() + 1).sum::<u64>();
                delivery.discard(&round)?;
            }
            assert_eq!(again, sum, "a discard reached a later round");
            Ok(())
        });
    }
}
