//! Gives each region a dense id, largest first, without any worker holding all names.
//!
//! A name goes to the shard of its hash, which adds up its members. The ids of one size class follow each other, so
//! the regions that a sweep touches most share the cache. Within a class they are in the order of the names' hashes, so
//! no id depends on the number of shards or workers.

use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, RegionId, ShardId};
use crate::runtime::memory::Spool;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash};
use crate::store::shuffle::{Delivery, Records, Shuffle};
use crate::store::{Family, Placement, Relation, Round, SegmentWriter, TableWriter};
use hashbrown::HashTable;

/// A region's size class is the number of leading zeros of its size.
const SIZE_CLASSES: usize = 64;

pub(super) struct Naming<'a> {
    worker: Worker<'a>,
    placement: Placement,
    questions: Shuffle<'a>,
    record: Vec<u8>,
}

/// The answers, and the first id of each family and size class.
pub(super) struct RegionIds<'a> {
    answers: Delivery<'a>,
    first_ids: Vec<u32>,
}

struct Region<'a> {
    hash: u64,
    family: u8,
    name: &'a [u8],
    members: u64,
    /// Among all regions of the same family and size class.
    rank: u32,
}

impl Region<'_> {
    fn group(&self) -> usize {
        usize::from(self.family) * SIZE_CLASSES + self.members.leading_zeros() as usize
    }
}

impl<'a> Naming<'a> {
    pub fn new(worker: Worker<'a>, placement: Placement) -> Self {
        Self { worker, placement, questions: Shuffle::new(worker), record: Vec::new() }
    }

    /// Says that `shard` has `members` points in a region, which it knows by `number`.
    #[inline]
    pub fn ask(
        &mut self,
        hash: u64,
        family: FamilyId,
        name: &[u8],
        shard: ShardId,
        number: usize,
        members: u32,
    ) -> Result<()> {
        self.record.clear();
        self.record.put(family.index() as u8);
        self.record.put(shard.index() as u16);
        self.record.put(number as u32);
        self.record.put_number(members.into());
        self.record.extend_from_slice(name);
        self.questions.push(hash, &self.record)
    }

    /// Names all regions, counts them into `families`, and writes the ids by name, and if asked the reverse. Collective.
    pub fn allocate(
        self,
        families: &mut [Family],
        names: &mut SegmentWriter,
        both_ways: bool,
    ) -> Result<RegionIds<'a>> {
        let Self { worker, placement, .. } = self;
        let questions = self.questions.finish()?;
        let mut answers = Shuffle::new(worker);
        let mut counts = vec![0u64; families.len() * SIZE_CLASSES];
        let mut memberships = vec![0u64; families.len()];
        let mut spool = Spool::new(worker.memory)?;
        let mut spooled = Vec::new();
        let mut batches: Vec<Vec<u8>> = vec![Vec::new(); placement.shards];
        for round in placement.rounds() {
            let records = questions.take(&round)?;
            let (mut regions, askers) = add_up(&records);
            let mut next_ranks = count_groups(worker, &round, &regions, &mut counts)?;
            let Some(shard) = round.own else { continue };
            let mut order: Vec<u32> = (0..regions.len() as u32).collect();
            order.sort_unstable_by_key(|&index| {
                let region = &regions[index as usize];
                (region.family, region.hash, region.name)
            });
            let mut listing = Vec::new();
            for index in order {
                let region = &mut regions[index as usize];
                region.rank = next_ranks[region.group()] as u32;
                next_ranks[region.group()] += 1;
                memberships[usize::from(region.family)] += region.members;
                listing.put([region.group() as u32, region.rank]);
                listing.put_bytes(region.name);
            }
            spooled.push((shard, spool.put(&listing)?));
            for (asker, number, index) in askers {
                let batch = &mut batches[usize::from(asker)];
                let region = &regions[index as usize];
                batch.put([number, region.rank]);
                batch.put(region.group() as u16);
            }
            for (asker, batch) in placement.all_shards().zip(&mut batches).filter(|(_, batch)| !batch.is_empty()) {
                answers.push(placement.first_hash(asker), batch)?;
                batch.clear();
            }
        }
        drop(questions);

        worker.team.sum_counts(&mut memberships)?;
        let mut first_ids = Vec::new();
        for (index, family) in families.iter_mut().enumerate() {
            let mut next = 0;
            for count in &counts[index * SIZE_CLASSES..][..SIZE_CLASSES] {
                first_ids.push(next as u32);
                next += count;
            }
            let too_many = || {
                Error::input(format_args!(
                    "the family `{}` has over 4 billion regions; split it with NAME=",
                    family.name
                ))
            };
            family.regions = u32::try_from(next).ok().filter(|&count| count < u32::MAX).ok_or_else(too_many)?;
            family.memberships = memberships[index];
            family.emptied = 0;
        }
        let mut by_id = NamesById::new(worker, placement);
        for (shard, listing) in spooled {
            let by_id = both_ways.then_some(&mut by_id);
            write_names(shard, &spool.get(listing)?, &first_ids, families.len(), names, by_id)?;
        }
        by_id.write(names)?;
        Ok(RegionIds { answers: answers.finish()?, first_ids })
    }
}

/// Adds the regions of the round's shards to the `counts` of each family and size class.
///
/// Returns those counts as they stood before this worker's shard. Collective.
fn count_groups(worker: Worker, round: &Round, regions: &[Region], counts: &mut [u64]) -> Result<Vec<u64>> {
    let mut own = vec![0u64; counts.len()];
    for region in regions {
        own[region.group()] += 1;
    }
    let own = own.into_iter().enumerate().filter(|&(_, count)| count > 0);
    let own = own.map(|(group, count)| (round.own, group, count)).collect();
    let mut before = counts.to_vec();
    for (shard, group, count) in worker.concatenate(own)? {
        counts[group] += count;
        if shard < round.own {
            before[group] += count;
        }
    }
    Ok(before)
}

/// The distinct regions asked about, and for each question its shard, that shard's number, and the region.
fn add_up(questions: &Records) -> (Vec<Region<'_>>, Vec<(u16, u32, u32)>) {
    let mut regions = Vec::<Region>::new();
    let mut askers = Vec::new();
    let mut known = HashTable::<u32>::new();
    for mut name in questions.iter() {
        let family: u8 = name.take_value();
        let asker: u16 = name.take_value();
        let number: u32 = name.take_value();
        let members = name.take_number();
        let hash = hash(name);
        // The top bits are the same throughout a shard, and the table relies on them.
        let spread = |hash: u64| hash.rotate_left(32);
        let is_it = |&index: &u32| (regions[index as usize].family, regions[index as usize].name) == (family, name);
        let fresh = regions.len() as u32;
        let index =
            *known.entry(spread(hash), is_it, |&index| spread(regions[index as usize].hash)).or_insert(fresh).get();
        if index == fresh {
            regions.push(Region { hash, family, name, members: 0, rank: 0 });
        }
        regions[index as usize].members += members;
        askers.push((asker, number, index));
    }
    (regions, askers)
}

fn write_names(
    shard: ShardId,
    mut listing: &[u8],
    first_ids: &[u32],
    families: usize,
    names: &mut SegmentWriter,
    mut by_id: Option<&mut NamesById>,
) -> Result<()> {
    let mut tables: Vec<_> =
        (0..families).map(|family| TableWriter::new(Relation::REGION_IDS.of(FamilyId::new(family)))).collect();
    while !listing.is_empty() {
        let [group, rank] = listing.take_value::<[u32; 2]>();
        let name = listing.take_bytes();
        let id = first_ids[group as usize] + rank;
        tables[group as usize / SIZE_CLASSES].push(hash(name), name, Some(&id.to_le_bytes()));
        if let Some(by_id) = &mut by_id {
            by_id.push(FamilyId::new(group as usize / SIZE_CLASSES), id, name)?;
        }
    }
    for table in tables.iter_mut() {
        table.finish(shard, names)?;
    }
    Ok(())
}

/// Takes regions' names to the shards of their states.
struct NamesById<'a> {
    worker: Worker<'a>,
    placement: Placement,
    shuffle: Shuffle<'a>,
}

impl<'a> NamesById<'a> {
    pub fn new(worker: Worker<'a>, placement: Placement) -> Self {
        Self { worker, placement, shuffle: Shuffle::new(worker) }
    }

    pub fn push(&mut self, family: FamilyId, region: u32, name: &[u8]) -> Result<()> {
        let shard = self.placement.shard_of_region(RegionId::new(family, region));
        let position = (family.index() as u64) << 32 | u64::from(region);
        self.shuffle.push(self.placement.first_hash(shard), &[&position.to_le_bytes(), name].concat())
    }

    /// Collective.
    pub fn write(self, names: &mut SegmentWriter) -> Result<()> {
        if !self.worker.team.any(self.shuffle.bytes() > 0)? {
            return Ok(());
        }
        let delivery = self.shuffle.finish()?;
        let mut table = TableWriter::new(Relation::REGION_NAMES);
        for round in self.placement.rounds() {
            let records = delivery.take(&round)?;
            let mut sorted: Vec<(u64, &[u8])> = records.iter().map(|mut name| (name.take_value(), name)).collect();
            sorted.sort_unstable_by_key(|entry| entry.0);
            for (position, name) in sorted {
                table.push(position, &[], Some(name));
            }
            if let Some(shard) = round.own {
                table.finish(shard, names)?;
            }
        }
        Ok(())
    }
}

impl RegionIds<'_> {
    /// Collective.
    pub fn take(&self, round: &Round) -> Result<Records> {
        self.answers.take(round)
    }

    /// For each family, the id of each of a shard's local numbers.
    pub fn resolve(&self, answers: &Records, distinct_regions: &[usize]) -> Vec<Vec<u32>> {
        let mut ids: Vec<Vec<u32>> = distinct_regions.iter().map(|&count| vec![0; count]).collect();
        for mut batch in answers.iter() {
            while !batch.is_empty() {
                let [number, rank] = batch.take_value::<[u32; 2]>();
                let group = usize::from(batch.take_value::<u16>());
                ids[group / SIZE_CLASSES][number as usize] = self.first_ids[group] + rank;
            }
        }
        ids
    }
}
