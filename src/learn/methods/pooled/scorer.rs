//! A model as the rest of the program sees it: it scores a point that comes after the solve, and says why.

use super::algebra::add_multiple;
use super::features::{Neighbourhood, PointFeatures, TermFeatures};
use super::fitted::Reason;
use super::links::fading::{assign_nearest_class, has_faded};
use super::links::walks::scores_from_regions;
use super::model::Model;
use crate::base::ids::{ClassId, RegionId};
use crate::config::ExpertKind;
use crate::learn::methods::scoring::{FeatureScores, Scored};
use crate::learn::methods::{Evidence, Scorer};
use crate::model::point::first_largest;
use crate::model::score_formula::Membership;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

thread_local! {
    /// The buffers of the thread's last point.
    static SPARE: Cell<Option<Box<TermFeatures>>> = const { Cell::new(None) };
}

impl Model {
    /// What `ask` makes of the point's features. None if nothing speaks of the point.
    fn with_features<T>(&self, point: &Evidence, ask: impl FnOnce(&PointFeatures) -> T) -> Option<T> {
        let neighbourhood = Neighbourhood::of(point, &self.pool.link_families);
        // Without a term model, nothing would replace the last point's terms.
        let mut terms = SPARE.take().filter(|_| self.terms.is_some()).unwrap_or_default();
        let features = self.features(point, neighbourhood.as_ref(), &mut terms);
        let is_read = |membership: &Membership| self.experts.iter().any(|(_, expert)| expert.reads(membership.region));
        let is_known =
            !features.terms.row.values.is_empty() || neighbourhood.is_some() || point.memberships.iter().any(is_read);
        let answer = is_known.then(|| ask(&features));
        SPARE.set(Some(terms));
        answer
    }

    fn scored(&self, point: &PointFeatures) -> Scored {
        let mut buffer = Vec::new();
        let mut pooled = vec![0.0; point.columns];
        self.add_experts(point, &mut buffer, &mut pooled);
        let mut familiarity = self.familiarity_of_words(point, &mut buffer);
        if let Some(neighbourhood) = point.neighbourhood {
            let visits = neighbourhood.mean(&(0..point.columns));
            let walk_scores = scores_from_regions(visits, self.pool.damping, self.pool.background);
            familiarity = familiarity.or_else(|| Some(self.familiarity_of_links(&walk_scores)));
            // Far from all labels, the neighbours lean towards the nearest one.
            if self.can_fade() && has_faded(&walk_scores) {
                let mut probabilities = self.pool.mean_probabilities.clone();
                add_multiple(&mut probabilities, 1.0, neighbourhood.mean(&self.pool.leanings));
                assign_nearest_class(&mut pooled, Some(ClassId::new(first_largest(&probabilities))));
            }
        }
        Scored { scores: self.by_class(&pooled), novelty: Some(self.novelty_at(familiarity.unwrap_or(f32::NAN))) }
    }

    fn by_class(&self, scores: &[f32]) -> Vec<f64> {
        self.pool.layout.by_class(scores).map(f64::from).collect()
    }
}

impl Scorer for Arc<Model> {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        self.with_features(point, |point| {
            let mut parts = BTreeMap::new();
            for (number, (_, expert)) in self.experts.iter().enumerate() {
                expert.explain(point, &mut |reason, scores| {
                    let Reason::Membership(position) = reason else { return };
                    self.add_weighted(
                        number,
                        scores,
                        parts.entry(position).or_insert_with(|| vec![0.0; point.columns]),
                    );
                });
            }
            for (position, part) in parts {
                visit(position, &self.by_class(&part));
            }
            self.scored(point).scores
        })
    }

    fn novelty(&self, point: &Evidence) -> Option<f64> {
        self.judge(point)?.novelty
    }

    fn judge(&self, point: &Evidence) -> Option<Scored> {
        self.with_features(point, |point| self.scored(point))
    }

    fn experts(&self, point: &Evidence) -> Vec<(ExpertKind, Vec<f64>)> {
        let part_of = |point: &PointFeatures, number: usize| {
            let mut part = vec![0.0; point.columns];
            self.add_expert(number, point, &mut Vec::new(), &mut part);
            (self.experts[number].0, self.by_class(&part))
        };
        let parts = |point: &PointFeatures| (0..self.experts.len()).map(|number| part_of(point, number)).collect();
        self.with_features(point, parts).unwrap_or_default()
    }

    fn features(&self, point: &Evidence) -> Vec<FeatureScores> {
        let mut parts = BTreeMap::new();
        self.with_features(point, |point| {
            for (number, (kind, expert)) in self.experts.iter().enumerate() {
                expert.explain(point, &mut |reason, scores| {
                    let Reason::Feature(name) = reason else { return };
                    let part = parts.entry((*kind, name)).or_insert_with(|| vec![0.0; point.columns]);
                    self.add_weighted(number, scores, part);
                });
            }
        });
        parts
            .into_iter()
            .map(|((expert, name), part)| FeatureScores { expert, name, scores: self.by_class(&part) })
            .collect()
    }

    fn reads_texts(&self) -> bool {
        self.needs().text
    }

    fn reads_markup(&self) -> bool {
        self.position_of(ExpertKind::Markup).is_some()
    }

    fn reads_leads(&self) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.vocabulary.reads_leads())
    }

    fn reads(&self, region: RegionId) -> bool {
        self.terms.as_ref().is_some_and(|terms| terms.vocabulary.row_of_word(region).is_some())
            || self.pool.link_families.contains(&region.family())
            || self.experts.iter().any(|(_, expert)| expert.reads(region))
    }

    /// The ridges speak of every vector.
    fn needs_path(&self, point: &Evidence) -> bool {
        point.vectors.is_empty()
    }

    fn averages_regions(&self) -> bool {
        true
    }
}
