//! The fitted experts with their weights. Every point outside the sample is scored here, in a solve or after it.

use super::algebra::add_multiple;
use super::features::{Neighbourhood, PointFeatures, RegionPart, TermFeatures, TermModel};
use super::fitted::{Needs, SharedExpert};
use super::layout::Layout;
use super::section::Storable;
use super::strangeness::Strangeness;
use super::words::table::TermTable;
use crate::base::ids::{ClassId, FamilyId};
use crate::config::ExpertKind;
use crate::learn::methods::Evidence;
use crate::model::novelty::Novelty;
use crate::model::ranks::Ranks;
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub(crate) struct Model {
    pub(super) pool: PoolParameters,
    pub(super) terms: Option<TermModel>,
    /// In the order of each lane's weights.
    pub(super) experts: Vec<(ExpertKind, SharedExpert)>,
}

/// All of a model that belongs to no expert.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PoolParameters {
    pub layout: Layout,
    /// A stored model has only lane 0.
    pub lanes: Vec<Lane>,
    pub link_families: Vec<FamilyId>,
    pub damping: f32,
    /// Of the first pool, over the sample. A point's *leanings* are its probabilities less these.
    pub mean_probabilities: Vec<f32>,
    /// Where a link region keeps its members' mean leanings. Their mean visits come first of all its values.
    pub leanings: RegionPart,
    /// The background class, if random points stood in for it.
    pub background: Option<ClassId>,
    /// Of the sample's familiarities: how like the labelled points each is.
    pub familiarities: Ranks,
    /// Only for pages, and not in format 1.
    pub strangeness: Option<Strangeness>,
}

impl Storable for PoolParameters {}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Lane {
    pub weights: Vec<ExpertWeight>,
    pub biases: Vec<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ExpertWeight {
    pub weight: f32,
    /// For each column, what standardises the expert's scores.
    pub factors: Vec<f32>,
}

impl ExpertWeight {
    /// Adds an expert's part of the pool, from its `scores`.
    #[inline]
    pub fn add(&self, pooled: &mut [f32], scores: &[f32]) {
        for ((sum, factor), score) in pooled.iter_mut().zip(&self.factors).zip(scores) {
            *sum += self.weight * factor * score;
        }
    }
}

impl Model {
    /// Extracts into `terms` what the experts share.
    pub(super) fn features<'a>(
        &'a self,
        evidence: &'a Evidence<'a>,
        neighbourhood: Option<&'a Neighbourhood>,
        terms: &'a mut TermFeatures,
    ) -> PointFeatures<'a> {
        if let Some(model) = &self.terms {
            model.extract(evidence, terms);
        }
        let columns = self.pool.layout.columns();
        PointFeatures { evidence, columns, term_model: self.terms.as_ref(), terms, neighbourhood }
    }

    /// Adds the biases and the experts' parts to the lanes of `pooled`. `scores` is only a buffer.
    #[inline]
    pub(super) fn add_experts(&self, point: &PointFeatures, scores: &mut Vec<f32>, pooled: &mut [f32]) {
        for (pooled, lane) in pooled.chunks_exact_mut(point.columns).zip(&self.pool.lanes) {
            add_multiple(pooled, 1.0, &lane.biases);
        }
        for number in 0..self.experts.len() {
            self.add_expert(number, point, scores, pooled);
        }
    }

    #[inline]
    pub(super) fn add_expert(&self, number: usize, point: &PointFeatures, scores: &mut Vec<f32>, pooled: &mut [f32]) {
        scores.clear();
        scores.resize(pooled.len(), 0.0);
        self.experts[number].1.score(point, scores);
        self.add_weighted(number, scores, pooled);
    }

    /// Adds an expert's part to the lanes of `pooled`, from its `scores` in those lanes.
    #[inline]
    pub(super) fn add_weighted(&self, number: usize, scores: &[f32], pooled: &mut [f32]) {
        let columns = self.pool.layout.columns();
        let rows = pooled.chunks_exact_mut(columns).zip(scores.chunks_exact(columns));
        for ((pooled, scores), lane) in rows.zip(&self.pool.lanes) {
            lane.weights[number].add(pooled, scores);
        }
    }

    /// This model with its first `lanes`, and the experts that have any weight and of which `is_kept` holds.
    pub(super) fn reduced(&self, lanes: usize, is_kept: impl Fn(ExpertKind) -> bool) -> Self {
        let mut model = self.clone();
        model.pool.lanes.truncate(lanes);
        for number in (0..model.experts.len()).rev() {
            if self.pool.lanes[0].weights[number].weight == 0.0 || !is_kept(model.experts[number].0) {
                model.experts.remove(number);
                for lane in &mut model.pool.lanes {
                    lane.weights.remove(number);
                }
            }
        }
        model
    }

    /// What any of its experts needs.
    pub(super) fn needs(&self) -> Needs {
        let any = |has: fn(Needs) -> bool| self.experts.iter().any(|(_, expert)| has(expert.needs()));
        Needs { text: any(|needs| needs.text), links: any(|needs| needs.links) }
    }

    pub(super) fn position_of(&self, kind: ExpertKind) -> Option<usize> {
        self.experts.iter().position(|(own, _)| *own == kind)
    }

    /// Whether a point far from all labels takes the nearest one's class, for want of anything else that speaks of it.
    pub(super) fn can_fade(&self) -> bool {
        self.terms.is_none() && self.pool.background.is_none() && !self.pool.layout.is_multi_label
    }

    pub(super) fn likenesses(&self) -> Option<&TermTable> {
        self.terms.as_ref()?.likenesses.as_ref()
    }

    /// How like the labelled points of any class a point's words are. NaN if it has none, minus infinity if
    /// they are strange, and none without words.
    pub(super) fn familiarity_of_words(&self, point: &PointFeatures, sums: &mut Vec<f32>) -> Option<f32> {
        let shares = &point.terms.row.shares;
        sums.clear();
        sums.resize(self.pool.layout.classes, 0.0);
        self.likenesses()?.add_rows(shares, sums);
        // This comes second, and so finds those rows in the cache.
        if let Some((strangeness, terms)) = self.pool.strangeness.zip(point.term_model)
            && strangeness.holds_for(terms, point.evidence, &point.terms.row)
        {
            return Some(f32::NEG_INFINITY);
        }
        Some(if shares.is_empty() { f32::NAN } else { self.best_of_classes(sums.iter().copied()) })
    }

    /// Without words, a point is familiar if the walks of some class often visit it.
    pub(super) fn familiarity_of_links(&self, walk_scores: &[f32]) -> f32 {
        let layout = self.pool.layout;
        self.best_of_classes((0..layout.classes).map(|class| walk_scores[layout.column_of(class)]))
    }

    pub(super) fn best_of_classes(&self, by_class: impl Iterator<Item = f32>) -> f32 {
        Novelty::best(by_class.map(f64::from), self.pool.background) as f32
    }

    /// The share of the points that are more familiar.
    pub(super) fn novelty_at(&self, familiarity: f32) -> f64 {
        if familiarity == f32::NEG_INFINITY {
            return Novelty::UNFAMILIAR;
        }
        if familiarity.is_nan() {
            return Novelty::WORDLESS;
        }
        // A novelty of 1 marks a strange page, and ranking below the whole sample does not make one so.
        let most = if self.pool.strangeness.is_some() { 0.999 } else { 1.0 };
        (1.0 - self.pool.familiarities.rank(familiarity.into())).min(most)
    }
}
