//! Scores a point that comes after the solve, and says what each of its memberships adds.

use super::algebra::add_multiple;
use super::everyone::{has_faded, lean_faintly};
use super::links::operator::Degrees;
use super::links::spread::to_scores;
use super::model::{Expert, Model, Reading};
use super::regions::Part;
use super::words::embedding::{self, DIRECTIONS, WIDTHS};
use crate::base::ids::{ClassId, RegionId};
use crate::config::ExpertKind;
use crate::learn::methods::scoring::Scored;
use crate::learn::methods::{Evidence, Scorer};
use crate::model::point::first_largest;
use crate::model::score_formula::Membership;
use std::sync::Arc;

/// What a point's link regions hold.
struct Neighbourhood {
    /// The weighted mean of their values.
    means: Vec<f32>,
    degrees: Degrees,
}

/// What the experts have to go by.
struct Heard {
    reading: Reading,
    neighbourhood: Option<Neighbourhood>,
}

impl Model {
    /// What a membership weighs among the point's links. 0 for any other, and for a region that has nothing to say.
    fn link_weight(&self, membership: &Membership) -> f32 {
        let is_link =
            self.link_families.contains(&membership.family()) && membership.region.number() != Membership::UNSTORED;
        if is_link { membership.weight * membership.state.weight() as f32 } else { 0.0 }
    }

    fn neighbourhood(&self, point: &Evidence) -> Option<Neighbourhood> {
        let mut means = Vec::new();
        let mut degrees = Degrees { all: 0.0, own: 0.0, unit: 0.0 };
        for membership in point.memberships.iter().filter(|membership| self.link_weight(membership) > 0.0) {
            let weight = self.link_weight(membership);
            means.resize(membership.state.values().len(), 0.0);
            add_multiple(&mut means, weight, membership.state.values());
            degrees.all += weight;
            degrees.unit = degrees.unit.max(weight);
        }
        for mean in &mut means {
            *mean /= degrees.all;
        }
        (degrees.all > 0.0).then_some(Neighbourhood { means, degrees })
    }

    /// None if nothing speaks of the point.
    fn hear(&self, point: &Evidence) -> Option<Heard> {
        let mut reading = self.new_reading();
        self.read(point, &mut reading);
        let neighbourhood = self.neighbourhood(point);
        (!reading.terms.values.is_empty() || neighbourhood.is_some()).then_some(Heard { reading, neighbourhood })
    }

    /// The part of the regions' values that an expert on links reads, and what it multiplies their mean by.
    fn link_input(&self, kind: ExpertKind, degrees: Degrees) -> (Part, f32) {
        match kind {
            ExpertKind::Spread => (Part::Visits, self.damping),
            ExpertKind::Hop1 => (Part::Leanings, degrees.first_hop_factor()),
            ExpertKind::Hop2 => (Part::NeighboursLeanings, 1.0),
            _ => (Part::SmoothScores, 1.0),
        }
    }

    fn link_scores(&self, kind: ExpertKind, neighbourhood: &Neighbourhood) -> Vec<f32> {
        let (part, factor) = self.link_input(kind, neighbourhood.degrees);
        let mut scores = vec![0.0; self.layout.columns()];
        add_multiple(&mut scores, factor, part.of(&neighbourhood.means, self.layout.columns()));
        if kind == ExpertKind::Spread {
            to_scores(&mut scores, self.background);
            for score in &mut scores {
                *score = score.ln_1p();
            }
        }
        scores
    }

    /// Adds one expert's part of the pool.
    fn add_expert(&self, expert: &Expert, heard: &mut Heard, pooled: &mut [f32]) {
        if let Some(table) = &expert.by_term {
            expert.score_terms(table, &mut heard.reading);
            expert.add_weighted(pooled, &heard.reading.scores);
        } else if let Some(neighbourhood) = &heard.neighbourhood {
            expert.add_weighted(pooled, &self.link_scores(expert.kind, neighbourhood));
        }
    }

    fn weighted_experts(&self) -> impl Iterator<Item = &Expert> {
        self.lanes[0].experts.iter().filter(|expert| expert.weight != 0.0)
    }

    fn pooled(&self, heard: &mut Heard) -> Vec<f64> {
        let mut pooled = self.lanes[0].biases.clone();
        for expert in self.weighted_experts() {
            self.add_expert(expert, heard, &mut pooled);
        }
        // Far from all labels, the neighbours lean towards the nearest one.
        if let Some(neighbourhood) = heard.neighbourhood.as_ref().filter(|_| self.can_fade())
            && has_faded(&self.link_scores(ExpertKind::Spread, neighbourhood))
        {
            let leanings = Part::Leanings.of(&neighbourhood.means, pooled.len());
            let mut probabilities = self.mean_probabilities.clone();
            add_multiple(&mut probabilities, 1.0, leanings);
            lean_faintly(&mut pooled, Some(ClassId::new(first_largest(&probabilities))));
        }
        self.by_class(&pooled)
    }

    fn by_class(&self, scores: &[f32]) -> Vec<f64> {
        self.layout.by_class(scores).map(f64::from).collect()
    }

    fn novelty_of(&self, heard: &mut Heard) -> f64 {
        self.novelty_at(match (self.likenesses(), &heard.neighbourhood) {
            (Some(likenesses), _) => self.familiarity_of_words(likenesses, &mut heard.reading),
            (None, Some(neighbourhood)) => {
                self.familiarity_of_links(&self.link_scores(ExpertKind::Spread, neighbourhood))
            }
            (None, None) => f32::NAN,
        })
    }

    /// Adds what the point's word with this `number` adds through an expert, by itself and by way of the embedding.
    fn add_word(&self, expert: &Expert, reading: &Reading, number: usize, pooled: &mut [f32]) {
        let Some((table, terms)) = expert.by_term.as_ref().zip(self.terms.as_ref()) else { return };
        let (values, factor) = expert.terms_of(&reading.terms);
        let (row, value) = values[number];
        let mut scores = vec![0.0; pooled.len()];
        table.add_rows(&[(row, factor * value)], &mut scores);
        if !expert.intercepts.by_feature.is_empty() {
            let mut own = [0.0; DIRECTIONS];
            terms.embedding.directions.add_rows(&[(row, reading.embedding_factor * value)], &mut own);
            let mut by_feature = expert.intercepts.by_feature.chunks_exact(scores.len());
            for width in WIDTHS {
                let factor = embedding::width_factor(&reading.embedding, width);
                for (value, by_feature) in own[..width].iter().zip(&mut by_feature) {
                    add_multiple(&mut scores, factor * value, by_feature);
                }
            }
        }
        expert.add_weighted(pooled, &scores);
    }

    /// Adds a region's share of an expert on links. The log of the visits is shared out as the visits are.
    fn add_region(&self, expert: &Expert, neighbourhood: &Neighbourhood, membership: &Membership, pooled: &mut [f32]) {
        let (part, factor) = self.link_input(expert.kind, neighbourhood.degrees);
        let share = self.link_weight(membership) / neighbourhood.degrees.all;
        let mut scores = vec![0.0; pooled.len()];
        add_multiple(&mut scores, share * factor, part.of(membership.state.values(), pooled.len()));
        if expert.kind == ExpertKind::Spread {
            let totals =
                part.of(&neighbourhood.means, pooled.len()).iter().zip(self.link_scores(expert.kind, neighbourhood));
            for (score, (&visits, total)) in scores.iter_mut().zip(totals) {
                *score *= if visits > 0.0 { total / (factor * visits) } else { 0.0 };
            }
        }
        expert.add_weighted(pooled, &scores);
    }
}

impl Scorer for Arc<Model> {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let mut heard = self.hear(point)?;
        let mut part = vec![0.0; self.layout.columns()];
        for (number, &position) in heard.reading.terms.positions.iter().enumerate() {
            part.fill(0.0);
            for expert in self.weighted_experts() {
                self.add_word(expert, &heard.reading, number, &mut part);
            }
            visit(position as usize, &self.by_class(&part));
        }
        if let Some(neighbourhood) = &heard.neighbourhood {
            for (position, membership) in
                point.memberships.iter().enumerate().filter(|(_, it)| self.link_weight(it) > 0.0)
            {
                part.fill(0.0);
                for expert in self.weighted_experts().filter(|expert| expert.by_term.is_none()) {
                    self.add_region(expert, neighbourhood, membership, &mut part);
                }
                visit(position, &self.by_class(&part));
            }
        }
        Some(self.pooled(&mut heard))
    }

    fn novelty(&self, point: &Evidence) -> Option<f64> {
        self.hear(point).map(|mut heard| self.novelty_of(&mut heard))
    }

    fn judge(&self, point: &Evidence) -> Option<Scored> {
        let mut heard = self.hear(point)?;
        Some(Scored { scores: self.pooled(&mut heard), novelty: Some(self.novelty_of(&mut heard)) })
    }

    fn experts(&self, point: &Evidence) -> Vec<(ExpertKind, Vec<f64>)> {
        let Some(mut heard) = self.hear(point) else { return Vec::new() };
        let part_of = |expert: &Expert| {
            let mut part = vec![0.0; self.layout.columns()];
            self.add_expert(expert, &mut heard, &mut part);
            (expert.kind, self.by_class(&part))
        };
        self.weighted_experts().map(part_of).collect()
    }

    fn reads(&self, region: RegionId) -> bool {
        let is_word = self.terms.as_ref().is_some_and(|terms| terms.vocabulary.row_of_word(region).is_some());
        is_word || self.link_families.contains(&region.family())
    }
}
