//! Reads a worker's stored points as the evidence that a scorer gets.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, PointId, RegionId};
use crate::engine::{Graph, Shard};
use crate::ingest::crawl::scan_leads;
use crate::learn::methods::Evidence;
use crate::model::score_formula::{Membership, RegionState};
use crate::store::Store;
use crate::store::codec::{Put, Take};
use crate::store::vectors::Vectors;
use std::ops::Range;

/// The parts of a point that the word experts read.
#[derive(Clone, Default)]
pub(super) struct Parts {
    pub word_families: Vec<FamilyId>,
    pub vector_families: Vec<FamilyId>,
    pub leads: bool,
}

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.word_families.is_empty() && self.vector_families.is_empty()
    }
}

/// One point's parts, in buffers that serve the next point too.
#[derive(Default)]
pub(super) struct PointBuffer {
    memberships: Vec<Membership<'static>>,
    vectors: Vec<(FamilyId, Vec<f32>)>,
    lead: String,
}

impl PointBuffer {
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence { memberships: &self.memberships, vectors: &self.vectors, lead: &self.lead }
    }

    fn clear(&mut self) {
        self.memberships.clear();
        self.vectors.clear();
        self.lead.clear();
    }

    fn push_word(&mut self, region: RegionId, weight: f32) {
        self.memberships.push(Membership { region, weight, state: RegionState(&[]) });
    }

    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.put_number(self.memberships.len() as u64);
        for word in &self.memberships {
            bytes.put(word.family().index() as u8);
            bytes.put([word.region.number(), word.weight.to_bits()]);
        }
        bytes.put_number(self.vectors.len() as u64);
        for (family, vector) in &self.vectors {
            bytes.put(family.index() as u8);
            bytes.put_bytes(bytemuck::cast_slice(vector));
        }
        bytes.put_bytes(self.lead.as_bytes());
    }

    pub fn decode(&mut self, bytes: &mut &[u8]) {
        self.clear();
        for _ in 0..bytes.take_number() {
            let family: u8 = bytes.take_value();
            let [region, weight]: [u32; 2] = bytes.take_value();
            self.push_word(RegionId::new(family.into(), region), f32::from_bits(weight));
        }
        for _ in 0..bytes.take_number() {
            let family: u8 = bytes.take_value();
            self.vectors.push((family.into(), bytemuck::pod_collect_to_vec(bytes.take_bytes())));
        }
        self.lead.push_str(bytes.take_text());
    }
}

pub(super) struct ShardReader<'a> {
    shard: &'a Shard,
    parts: &'a Parts,
    vectors: Vec<Vectors>,
    leads: String,
    /// Where each point's lead ends in `leads`. Empty if they are not read.
    lead_ends: Vec<usize>,
    buffer: PointBuffer,
}

impl<'a> ShardReader<'a> {
    pub fn open(graph: &Graph, store: &Store, shard: &'a Shard, parts: &'a Parts) -> Result<Self> {
        graph.worker.team.check()?;
        let vectors = parts.vector_families.iter().map(|&family| Vectors::open(store, family, shard.number)).collect();
        let mut leads = String::new();
        let mut lead_ends = Vec::new();
        if parts.leads {
            let hashes = shard.points.hashes_of(0..shard.len())?;
            scan_leads(store, shard.number, &mut |hash, _, lead| {
                while hashes.get(lead_ends.len()).is_some_and(|&next| next < hash) {
                    lead_ends.push(leads.len());
                }
                if hashes.get(lead_ends.len()) == Some(&hash) {
                    leads.push_str(lead);
                    lead_ends.push(leads.len());
                }
                Ok(())
            })?;
            lead_ends.resize(shard.len(), leads.len());
        }
        Ok(Self { shard, parts, vectors, leads, lead_ends, buffer: PointBuffer::default() })
    }

    pub fn read(&mut self, point: PointId) -> Result<&PointBuffer> {
        self.buffer.clear();
        for &family in &self.parts.word_families {
            for (region, weight) in self.shard.adjacency[family].rows(point.alone())?.row(0) {
                self.buffer.push_word(RegionId::new(family, region), weight);
            }
        }
        for (&family, vectors) in self.parts.vector_families.iter().zip(&self.vectors) {
            for (_, vector) in vectors.among(point.alone())?.iter() {
                self.buffer.vectors.push((family, vector.to_vec()));
            }
        }
        if self.parts.leads {
            self.buffer.lead.push_str(&self.leads[self.lead_range(point)]);
        }
        Ok(&self.buffer)
    }

    fn lead_range(&self, point: PointId) -> Range<usize> {
        point.index().checked_sub(1).map_or(0, |before| self.lead_ends[before])..self.lead_ends[point]
    }
}
