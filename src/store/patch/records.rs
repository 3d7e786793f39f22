//! One point or region, and how a patch encodes it.

use crate::base::ids::RegionId;
use crate::model::score_formula::{Membership, RegionState};
use crate::store::codec::{Put, Take};
use crate::store::{UNREACHED, Verdict};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// One of a point's memberships.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Link {
    pub region: RegionId,
    pub weight: f32,
}

impl Link {
    /// This membership, with its region's stored state.
    pub fn with_state(self, region: &Region) -> Membership<'_> {
        Membership { region: self.region, weight: self.weight, state: region.state() }
    }

    /// Those of `links` that `others` lack, or have with another weight. Both must be in order.
    pub fn missing<'a>(links: &'a [Self], mut others: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        links.iter().filter(move |&link| {
            others = &others[others.iter().take_while(|other| other.region < link.region).count()..];
            others.first() != Some(link)
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredPoint {
    pub id: String,
    /// In the order of their regions.
    pub links: Vec<Link>,
}

impl StoredPoint {
    pub fn is_in(&self, region: RegionId) -> bool {
        self.links.binary_search_by_key(&region, |link| link.region).is_ok()
    }

    /// A removed point's patch is empty.
    pub fn encode(point: Option<&Self>) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Some(point) = point {
            bytes.put_bytes(point.id.as_bytes());
            bytes.extend_from_slice(bytemuck::cast_slice(&point.links));
        }
        bytes
    }

    pub(super) fn decode(mut bytes: &[u8]) -> Option<Self> {
        (!bytes.is_empty())
            .then(|| Self { id: bytes.take_text().to_owned(), links: bytemuck::pod_collect_to_vec(bytes) })
    }
}

/// What the solution says of a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub verdict: Verdict,
    /// 0 for all points if the method keeps no depths.
    pub depth: u32,
    pub log_ratios: Vec<f32>,
}

impl Outcome {
    pub fn unreached(classes: usize) -> Self {
        Self { verdict: Verdict::default(), depth: UNREACHED, log_ratios: vec![0.0; classes] }
    }

    pub fn encode(&self) -> Vec<u8> {
        [bytemuck::bytes_of(&self.verdict), &self.depth.to_le_bytes(), bytemuck::cast_slice(&self.log_ratios)].concat()
    }

    pub fn decode(mut bytes: &[u8]) -> Self {
        Self { verdict: bytes.take_value(), depth: bytes.take_value(), log_ratios: bytemuck::pod_collect_to_vec(bytes) }
    }
}

/// What the solution says of a region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Region {
    pub depth: u32,
    /// A [`RegionState`]'s numbers.
    pub state: Vec<f32>,
    /// The values as its members last read them. Empty while those are the state's.
    pub published: Vec<f32>,
}

impl Region {
    pub fn state(&self) -> RegionState<'_> {
        RegionState(&self.state)
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.depth.to_le_bytes(), bytemuck::cast_slice(&self.state), bytemuck::cast_slice(&self.published)].concat()
    }

    pub(super) fn decode(mut bytes: &[u8], width: usize) -> Self {
        let depth = bytes.take_value();
        let state = bytemuck::pod_collect_to_vec(bytes.take_exactly(4 * width));
        Self { depth, state, published: bytemuck::pod_collect_to_vec(bytes) }
    }
}
