//! All that is needed to score a point that the sample does not hold.

use super::algebra::add_multiple;
use super::layout::Layout;
use super::words::corpus::unit_factor;
use super::words::embedding::{self, DIRECTIONS, Embedding, FEATURES};
use super::words::ridge::Intercepts;
use super::words::table::TermTable;
use super::words::vocabulary::{Terms, Vocabulary};
use crate::base::ids::{ClassId, FamilyId};
use crate::config::ExpertKind;
use crate::learn::methods::Evidence;
use crate::model::novelty::Novelty;
use crate::model::ranks::Ranks;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Its fields are stored in this order, and so are part of the formats of stores and model files.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Model {
    pub(super) layout: Layout,
    pub(super) terms: Option<TermModel>,
    /// A stored model has only lane 0.
    pub(super) lanes: Vec<Lane>,
    pub(super) link_families: Vec<FamilyId>,
    pub(super) damping: f32,
    /// Of the first pool, over the sample. A point's *leanings* are its probabilities less these.
    pub(super) mean_probabilities: Vec<f32>,
    /// The background class, if random points stood in for it.
    pub(super) background: Option<ClassId>,
    /// Of the sample's familiarities: how like the labelled points each is.
    pub(super) familiarities: Ranks,
}

/// The part of the word experts that no lane changes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TermModel {
    pub vocabulary: Arc<Vocabulary>,
    pub embedding: Embedding,
    /// For each word, how like each class's labelled points it is.
    pub likenesses: Option<TermTable>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Lane {
    pub experts: Vec<Expert>,
    pub biases: Vec<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Expert {
    pub kind: ExpertKind,
    pub weight: f32,
    /// For each column, what standardises its scores.
    pub factors: Vec<f32>,
    pub intercepts: Intercepts,
    /// None for an expert on links.
    pub by_term: Option<TermTable>,
}

/// What the word experts read of one point, in buffers that serve the next point too.
pub(super) struct Reading {
    pub terms: Terms,
    pub embedding: [f32; DIRECTIONS],
    /// What its terms' rows of the embedding are multiplied by.
    pub embedding_factor: f32,
    features: [f32; FEATURES],
    /// One expert's scores.
    pub scores: Vec<f32>,
}

impl Expert {
    /// The point's terms as this expert takes them, and what their sum is multiplied by.
    pub fn terms_of<'t>(&self, terms: &'t Terms) -> (&'t [(u32, f32)], f32) {
        match self.kind {
            ExpertKind::Ridge => (&terms.values, unit_factor(terms.squared_length_without_pairs)),
            ExpertKind::Pairs => (&terms.values, unit_factor(terms.squared_length)),
            _ => (&terms.shares, 1.0),
        }
    }

    /// Sets `reading.scores`, for an expert on words.
    pub fn score_terms(&self, table: &TermTable, reading: &mut Reading) {
        let (terms, factor) = self.terms_of(&reading.terms);
        reading.scores.fill(0.0);
        table.add_rows(terms, &mut reading.scores);
        for score in &mut reading.scores {
            *score *= factor;
        }
        self.intercepts.add_to(&mut reading.scores, &reading.features);
    }

    /// Adds its part of the pool, from its `scores`.
    #[inline]
    pub fn add_weighted(&self, pooled: &mut [f32], scores: &[f32]) {
        for ((sum, factor), score) in pooled.iter_mut().zip(&self.factors).zip(scores) {
            *sum += self.weight * factor * score;
        }
    }
}

impl Model {
    pub(super) fn new_reading(&self) -> Reading {
        let scores = vec![0.0; self.layout.columns()];
        Reading {
            terms: Terms::default(),
            embedding: [0.0; DIRECTIONS],
            embedding_factor: 0.0,
            features: [0.0; FEATURES],
            scores,
        }
    }

    pub(super) fn read(&self, point: &Evidence, reading: &mut Reading) {
        if let Some(model) = &self.terms {
            model.vocabulary.weigh(point, &mut reading.terms);
            reading.embedding_factor = model.embedding.point_factor(&reading.terms);
            reading.embedding = model.embedding.embed(&reading.terms, reading.embedding_factor);
            embedding::write_features(&reading.embedding, &mut reading.features);
        }
    }

    /// Adds the biases and the word experts' part to `pooled`.
    pub(super) fn add_words(&self, lane: usize, reading: &mut Reading, pooled: &mut [f32]) {
        add_multiple(pooled, 1.0, &self.lanes[lane].biases);
        for expert in self.lanes[lane].experts.iter().filter(|expert| expert.weight != 0.0) {
            if let Some(table) = &expert.by_term {
                expert.score_terms(table, reading);
                expert.add_weighted(pooled, &reading.scores);
            }
        }
    }

    /// Whether a point far from all labels takes the nearest one's class, for want of anything else that speaks of it.
    pub(super) fn can_fade(&self) -> bool {
        self.terms.is_none() && self.background.is_none() && !self.layout.is_multi_label
    }

    pub(super) fn likenesses(&self) -> Option<&TermTable> {
        self.terms.as_ref()?.likenesses.as_ref()
    }

    /// How like the labelled points of any class a point's words are. NaN if it has none.
    pub(super) fn familiarity_of_words(&self, likenesses: &TermTable, reading: &mut Reading) -> f32 {
        let sums = &mut reading.scores[..self.layout.classes];
        sums.fill(0.0);
        likenesses.add_rows(&reading.terms.shares, sums);
        if reading.terms.shares.is_empty() { f32::NAN } else { self.best_of_classes(sums.iter().copied()) }
    }

    /// Without words, a point is familiar if the walks of some class often visit it.
    pub(super) fn familiarity_of_links(&self, spread: &[f32]) -> f32 {
        self.best_of_classes((0..self.layout.classes).map(|class| spread[self.layout.column_of(class)]))
    }

    pub(super) fn best_of_classes(&self, by_class: impl Iterator<Item = f32>) -> f32 {
        Novelty::best(by_class.map(f64::from), self.background) as f32
    }

    /// The share of the points that are more familiar.
    pub(super) fn novelty_at(&self, familiarity: f32) -> f64 {
        if familiarity.is_nan() { Novelty::WORDLESS } else { 1.0 - self.familiarities.rank(familiarity.into()) }
    }

    /// In the order in which they travel and are stored.
    pub(super) fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        let mut tables = Vec::new();
        if let Some(model) = &mut self.terms {
            tables.push(&mut model.embedding.directions);
            tables.extend(&mut model.likenesses);
        }
        tables.extend(self.lanes.iter_mut().flat_map(|lane| &mut lane.experts).flat_map(|expert| &mut expert.by_term));
        tables
    }
}
