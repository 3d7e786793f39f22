//! How a point's regions add up to its score. A solve stores this, and updates and explanations score with it.

use super::geometry::Geometry;
use super::novelty::Novelty;
use super::point::RowShape;
use super::split_class::SplitClass;
use crate::base::ids::{FamilyId, RegionId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FamilyRule {
    Unused,
    /// Each region holds a distribution. A region's state is its deviation.
    Free,
    /// One naive Bayes region, whose state for a word is ln θ(word | class) plus a constant.
    Words {
        /// The median number of words of a page.
        median: f64,
        /// What the mean of ln θ over a page's words is multiplied by.
        scale: f64,
    },
}

/// The part of a stored model that tells updates which regions' totals and depths to keep current.
#[derive(Serialize, Deserialize)]
pub(crate) struct FamilyRules {
    pub families: Vec<FamilyRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScoreFormula {
    pub families: Vec<FamilyRule>,
    #[serde(default)]
    pub geometry: Geometry,
    pub damping: f64,
    /// The words' part of the score of a point that is in free regions too.
    pub word_share: f64,
    /// Whether the solve stopped at its first sweep, in which only words count.
    pub words_only: bool,
    /// The log of the classes' shares, which is part of the words' score.
    pub log_prior: Vec<f64>,
    /// A given point's pull is the first, plus the second times its weight in free regions.
    pub pull: (f64, f64),
    /// With one, a region's values go on after the classes with its further components.
    pub split: Option<SplitClass>,
    /// Word families have one. A word's likenesses are the last of its values.
    pub novelty: Option<Novelty>,
}

/// What is stored for a region: the total weight of its members, its own weight, and a value for each class.
#[derive(Clone, Copy)]
pub(crate) struct RegionState<'a>(pub &'a [f32]);

impl<'a> RegionState<'a> {
    pub const HEAD: usize = 2;

    pub fn total(self) -> f64 {
        self.0[0].into()
    }

    pub fn weight(self) -> f64 {
        self.0[1].into()
    }

    pub fn values(self) -> &'a [f32] {
        &self.0[Self::HEAD..]
    }
}

/// One of a point's memberships, with what the solution stores for its region.
#[derive(Clone, Copy)]
pub(crate) struct Membership<'a> {
    /// Its number may be [`Self::UNSTORED`].
    pub region: RegionId,
    pub weight: f32,
    pub state: RegionState<'a>,
}

impl Membership<'_> {
    /// The number of a region that a new point brings with it.
    pub const UNSTORED: u32 = u32::MAX;

    pub fn family(&self) -> FamilyId {
        self.region.family()
    }
}

impl ScoreFormula {
    pub fn has_words(&self) -> bool {
        self.families.iter().any(|rule| matches!(rule, FamilyRule::Words { .. }))
    }

    /// The factors of the words' score and of the free regions' mean log Q.
    #[inline]
    pub fn shares(&self, has_words: bool, in_free_regions: bool) -> (f64, f64) {
        match (has_words, in_free_regions && !self.words_only) {
            (false, _) => (0.0, self.damping),
            (true, false) => (1.0, 0.0),
            (true, true) => (self.word_share, (1.0 - self.word_share) * self.damping),
        }
    }

    /// What a word family's mean of ln θ is multiplied by.
    pub fn scale_of(&self, family: FamilyId) -> f64 {
        if let FamilyRule::Words { scale, .. } = self.families[family] { scale } else { 0.0 }
    }

    pub fn pull_on(&self, free_weight: f64) -> f64 {
        self.pull.0 + self.pull.1 * free_weight
    }

    /// A point's novelty, from 0 to 1. A sweep computes the same for whole batches.
    pub fn novelty_of(&self, novelty: &Novelty, memberships: &[Membership]) -> f64 {
        let mut likenesses = vec![0.0; self.log_prior.len()];
        let words = || memberships.iter().filter(|it| matches!(self.families[it.family()], FamilyRule::Words { .. }));
        let mut norms = vec![0.0; self.families.len()];
        for word in words() {
            norms[word.family()] += word.state.weight();
        }
        if norms.iter().all(|&norm| norm == 0.0) {
            return Novelty::WORDLESS;
        }
        for &Membership { region, state: word, .. } in words().filter(|it| it.state.weight() > 0.0) {
            let family = region.family();
            let factor = self.scale_of(family) * word.weight() / norms[family];
            let values = word.values();
            let pairs = likenesses.iter_mut().zip(&values[novelty.first_value..]);
            for (sum, &value) in pairs {
                *sum += factor * f64::from(value);
            }
        }
        1.0 - novelty.ranks.rank(Novelty::best(likenesses.into_iter(), novelty.background))
    }

    /// Visits each membership with its addition to the score of each class. Returns the score, and the point's weight
    /// in free regions. A sweep computes the same for whole batches.
    pub fn score(&self, memberships: &[Membership], visit: &mut dyn FnMut(usize, &[f64])) -> (Vec<f64>, f64) {
        let Some(split) = &self.split else { return self.add_up(&self.log_prior, memberships, visit) };
        let mut priors = split.log_priors(&Vec::from_iter(self.log_prior.iter().map(|prior| prior.exp())));
        if let Some((background, novelty)) = split.background.zip(self.novelty.as_ref()) {
            let tilt = background.tilt(self.novelty_of(novelty, memberships));
            for column in split.own_columns() {
                priors[column] += tilt;
            }
        }
        let (scores, free_weight) = self.add_up(&priors, memberships, &mut |_, _| {});
        // The component that fits the point best speaks for its class.
        let best = split.best_column(&scores);
        let mut merged = vec![0.0; split.classes];
        self.add_up(&priors, memberships, &mut |index, part| {
            merged.copy_from_slice(&part[..split.classes]);
            merged[split.class] = part[best];
            visit(index, &merged);
        });
        (split.merged(&scores).collect(), free_weight)
    }

    /// The same, with a score for each of `priors`.
    fn add_up(
        &self,
        priors: &[f64],
        memberships: &[Membership],
        visit: &mut dyn FnMut(usize, &[f64]),
    ) -> (Vec<f64>, f64) {
        let weight_of = |&Membership { region, weight, state }: &Membership| match self.families[region.family()] {
            FamilyRule::Unused => 0.0,
            FamilyRule::Free => f64::from(weight) * state.weight(),
            FamilyRule::Words { .. } => state.weight(),
        };
        let mut norms = vec![0.0; self.families.len()];
        for membership in memberships.iter() {
            norms[membership.family()] += weight_of(membership);
        }
        let free = norms.iter().zip(&self.families).filter(|(_, rule)| **rule == FamilyRule::Free);
        let free_weight: f64 = free.map(|(norm, _)| norm).sum();
        let (word_share, free_share) = self.shares(self.has_words(), free_weight > 0.0);
        let mut scores: Vec<f64> = priors.iter().map(|prior| word_share * prior).collect();
        let mut part = vec![0.0; scores.len()];
        let shape = RowShape::single(scores.len());
        for (index, membership) in memberships.iter().enumerate().filter(|(_, membership)| weight_of(membership) > 0.0)
        {
            let values = membership.state.values();
            // A region that was made from decided points knows the split class only as a whole.
            for split in self.split.iter() {
                part.fill(values[split.class].into());
            }
            for (part, &value) in part.iter_mut().zip(values) {
                *part = value.into();
            }
            let factor = match self.families[membership.family()] {
                FamilyRule::Words { scale, .. } => word_share * scale / norms[membership.family()],
                _ => {
                    self.geometry.send(&mut part, shape);
                    free_share / free_weight
                }
            };
            for part in part.iter_mut() {
                *part *= factor * weight_of(membership);
            }
            for (score, part) in scores.iter_mut().zip(&part) {
                *score += part;
            }
            visit(index, &part);
        }
        self.geometry.receive(&mut scores, shape);
        (scores, free_weight)
    }
}
