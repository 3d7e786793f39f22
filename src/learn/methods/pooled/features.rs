//! What several experts read of a point, extracted once: its terms, and the mean of its link regions' values.

use super::algebra::add_multiple;
use super::links::operator::Degrees;
use super::section::Storable;
use super::words::embedding::{self, DIRECTIONS, Embedding, FEATURES};
use super::words::table::TermTable;
use super::words::vocabulary::{Terms, Vocabulary};
use crate::base::ids::FamilyId;
use crate::learn::methods::Evidence;
use crate::model::score_formula::Membership;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

pub(super) struct PointFeatures<'a> {
    pub evidence: &'a Evidence<'a>,
    /// How many scores a lane has.
    pub columns: usize,
    pub term_model: Option<&'a TermModel>,
    /// All zeros without a `term_model`.
    pub terms: &'a TermFeatures,
    /// Only for a point that comes after the solve, and has links. The solve sweeps the graph instead.
    pub neighbourhood: Option<&'a Neighbourhood>,
}

/// The vocabulary and the embedding, which no label changes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TermModel {
    pub vocabulary: Arc<Vocabulary>,
    pub embedding: Embedding,
    /// For each word, how like each class's labelled points it is.
    pub likenesses: Option<TermTable>,
}

impl Storable for TermModel {
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        [&mut self.embedding.directions].into_iter().chain(&mut self.likenesses).collect()
    }
}

/// One point's tf-idf row and embedding, in buffers that serve the next point too.
pub(super) struct TermFeatures {
    pub row: Terms,
    pub embedding: [f32; DIRECTIONS],
    /// What its terms' rows of the embedding are multiplied by.
    pub embedding_factor: f32,
    /// The embedding at several widths.
    pub scales: [f32; FEATURES],
}

impl Default for TermFeatures {
    fn default() -> Self {
        Self { row: Terms::default(), embedding: [0.0; DIRECTIONS], embedding_factor: 0.0, scales: [0.0; FEATURES] }
    }
}

impl TermModel {
    pub fn extract(&self, point: &Evidence, features: &mut TermFeatures) {
        self.vocabulary.weigh(point, &mut features.row);
        features.embedding_factor = self.embedding.point_factor(&features.row);
        features.embedding = self.embedding.embed(&features.row, features.embedding_factor);
        embedding::write_features(&features.embedding, &mut features.scales);
    }
}

/// Where an expert's values lie among those of a link region.
pub(super) type RegionPart = Range<usize>;

/// What a point's link regions hold.
pub(super) struct Neighbourhood {
    /// The weighted mean of their values.
    means: Vec<f32>,
    pub degrees: Degrees,
    /// Each one's position among the point's memberships, and its weight.
    links: Vec<(usize, f32)>,
}

impl Neighbourhood {
    /// None if the point has no region in these `families` that has anything to say.
    pub fn of(point: &Evidence, families: &[FamilyId]) -> Option<Self> {
        if families.is_empty() {
            return None;
        }
        let mut found =
            Self { means: Vec::new(), degrees: Degrees { all: 0.0, own: 0.0, unit: 0.0 }, links: Vec::new() };
        for (position, membership) in point.memberships.iter().enumerate() {
            if !families.contains(&membership.family()) || membership.region.number() == Membership::UNSTORED {
                continue;
            }
            let weight = membership.weight * membership.state.weight() as f32;
            if weight > 0.0 {
                found.means.resize(membership.state.values().len(), 0.0);
                add_multiple(&mut found.means, weight, membership.state.values());
                found.degrees.all += weight;
                found.degrees.unit = found.degrees.unit.max(weight);
                found.links.push((position, weight));
            }
        }
        for mean in &mut found.means {
            *mean /= found.degrees.all;
        }
        (!found.links.is_empty()).then_some(found)
    }

    pub fn mean(&self, part: &RegionPart) -> &[f32] {
        self.means.get(part.clone()).unwrap_or_default()
    }

    /// Visits each region's position among the point's memberships, and its term of the [mean](Self::mean).
    pub fn share_out(&self, point: &Evidence, part: &RegionPart, mut visit: impl FnMut(usize, &mut [f32])) {
        for &(position, weight) in &self.links {
            let values = point.memberships[position].state.values().get(part.clone()).unwrap_or_default();
            visit(position, &mut Vec::from_iter(values.iter().map(|value| value * weight / self.degrees.all)));
        }
    }
}
