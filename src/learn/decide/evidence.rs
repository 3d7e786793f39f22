//! The summary of all points from which a rule is chosen.

use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::engine::Shard;
use crate::learn::labels::Label;
use crate::model::point::first_largest;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_DISPUTES: usize = 250;

/// A summary of all points that does not depend on the number of workers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ScoreSummary {
    /// Reached points without a label.
    pub inferred: u64,
    pub has_novelties: bool,
    pub faded_limit: Option<f32>,
    /// Their summed deviations, lane after lane.
    pub deviations: Vec<f64>,
    /// The hashes and log ratios of some of them, lane after lane.
    pub sample: Vec<(u64, Vec<f32>)>,
    pub held_back: Vec<HeldBackScore>,
    /// The held-back labels instead, if they are too few for any figure. They still temper a pool's confidence.
    pub too_few: Vec<HeldBackScore>,
    /// How many held-back labels are tested as they were first given.
    pub revised: u64,
    /// The labels that the graph most disagrees with, with their points' ids, the strongest first.
    pub disputed: Vec<(HeldBackScore, String)>,
}

/// What the graph says of a given point, in the lane that holds its label back or else in lane 0.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HeldBackScore {
    pub hash: u64,
    pub lane: usize,
    pub class: ClassId,
    pub log_ratios: Vec<f32>,
}

impl HeldBackScore {
    fn prefers_another_class(&self) -> bool {
        self.log_ratios[first_largest(&self.log_ratios)] > self.log_ratios[self.class]
    }

    /// The less probable a label is without itself, the more probably it is wrong.
    fn disagreement(&self) -> f32 {
        -self.log_ratios[self.class]
    }
}

impl ScoreSummary {
    pub(super) fn add(&mut self, shard: &Shard, label: Label, hash: u64, lanes: &[f32], classes: usize) -> Result<()> {
        // Examples from another source are far easier or harder than the corpus, so no figure may rest on them.
        if label.is_of_example() {
            return Ok(());
        }
        let lane = (1..lanes.len() / classes).find(|&lane| label.is_held_back_in(lane)).unwrap_or(0);
        let opinion =
            HeldBackScore { hash, lane, class: label.class(), log_ratios: lanes[lane * classes..][..classes].to_vec() };
        if opinion.prefers_another_class() && !label.is_from_regions() {
            self.disputed.push((opinion.clone(), shard.points.name(label.point())?.id().to_owned()));
            if self.disputed.len() > 2 * MOST_DISPUTES {
                self.keep_most_disputed();
            }
        }
        if lane > 0 {
            self.held_back.push(opinion);
        }
        Ok(())
    }

    pub(super) fn keep_most_disputed(&mut self) {
        self.disputed.sort_by(|(a, _), (b, _)| b.disagreement().total_cmp(&a.disagreement()).then(a.hash.cmp(&b.hash)));
        self.disputed.truncate(MOST_DISPUTES);
    }

    /// Only disputed labels get a second look, so a label that was changed to the method's guess would flatter it.
    /// Such a label is tested with its `first` class, which is listed by its point's hash.
    pub fn test_as_first_given(&mut self, first: &BTreeMap<u64, ClassId>) {
        for opinion in self.held_back.iter_mut().filter(|opinion| !opinion.prefers_another_class()) {
            if let Some(&class) = first.get(&opinion.hash).filter(|&&class| class != opinion.class) {
                opinion.class = class;
                self.revised += 1;
            }
        }
    }

    /// The sample's log ratios in one lane.
    pub fn sample_in(&self, lane: usize, classes: usize) -> impl Iterator<Item = &[f32]> {
        self.sample.iter().map(move |(_, lanes)| &lanes[lane * classes..][..classes])
    }
}
