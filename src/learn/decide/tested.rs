//! Puts the held-back labels' scores on the footing of lane 0, and fits to them what holds for all other points.
//!
//! Lane 0 has more labels than the others, and it alone is moved towards the points' class shares. The sample has scores
//! in every lane, and so shows how the lanes differ.

use super::evidence::{HeldBackScore, ScoreSummary};
use crate::learn::labels::GivenLabels;
use crate::model::point::first_largest;
use crate::model::ranks::Ranks;
use crate::model::selection_bias::ranks_favour_doubt;
use crate::results::decision::{Chances, Curve, Ranked, Tested, all_log_odds};

/// The curves compare the lanes on at most this many points.
const MOST_COMPARED: usize = 2000;
/// With fewer of those in a class, nothing shows whether its labels are doubtful ones.
const LEAST_COMPARED: usize = 10;
/// A score further than this below the best says no more than one that far.
const WIDEST_GAP: f64 = 50.0;
/// Labels count as picked for their doubt if most of them were suggested, or the test for it is as sure as that.
const DOUBTFUL: f64 = 0.5;

/// The sample's rows in a lane and in lane 0. A point that was only scored in lane 0 is left out.
fn pairs(evidence: &ScoreSummary, lane: usize, classes: usize) -> impl Iterator<Item = (&[f32], &[f32])> {
    evidence.sample_in(lane, classes).zip(evidence.sample_in(0, classes)).filter(|(own, first)| own != first)
}

fn widened(log_ratios: &[f32]) -> impl Iterator<Item = f64> {
    log_ratios.iter().map(|&ratio| f64::from(ratio).max(-WIDEST_GAP))
}

/// How much higher each class's score is in lane 0 than in each other lane, for a method whose scores are log odds.
pub(super) struct Leads {
    by_lane: Vec<Vec<f64>>,
    mean: Vec<f64>,
}

impl Leads {
    pub fn find(evidence: &ScoreSummary, lanes: usize, classes: usize) -> Self {
        let lead_over = |lane: usize| {
            let mut sums = vec![0.0; classes];
            let mut count = 0.0_f64;
            for (own, first) in pairs(evidence, lane, classes) {
                count += 1.0;
                for (sum, (own, first)) in sums.iter_mut().zip(widened(own).zip(widened(first))) {
                    *sum += first - own;
                }
            }
            Vec::from_iter(sums.iter().map(|sum| sum / count.max(1.0)))
        };
        let by_lane = Vec::from_iter((0..lanes).map(lead_over));
        let mean_of = |class: usize| by_lane.iter().map(|leads| leads[class]).sum::<f64>() / (lanes - 1).max(1) as f64;
        Self { mean: (0..classes).map(mean_of).collect(), by_lane }
    }

    /// What lane 0 would say of the point, if it lacked its label.
    pub fn in_first_lane(&self, opinion: &HeldBackScore) -> impl Iterator<Item = f64> {
        widened(&opinion.log_ratios).zip(&self.by_lane[opinion.lane]).map(|(ratio, lead)| ratio + lead)
    }

    /// The same scores in the mean lane, which follows the labels' class shares.
    fn in_mean_lane(&self, scores: impl Iterator<Item = f64>) -> Vec<f64> {
        scores.zip(&self.mean).map(|(score, lead)| score - lead).collect()
    }

    pub fn chances(&self, evidence: &ScoreSummary, held_back: &[HeldBackScore], given: &GivenLabels) -> Chances {
        let shares = given.shares(0);
        let test = |opinion: &HeldBackScore| (opinion.class, self.in_mean_lane(self.in_first_lane(opinion)));
        let tested: Vec<Tested> = held_back.iter().map(test).collect();
        let points = Vec::from_iter(evidence.sample_in(0, shares.len()).map(|row| self.in_mean_lane(widened(row))));
        Chances::fit(&tested, &shares, &points, &self.mean, given.suggested_share)
    }
}

pub(super) fn untested_chances(evidence: &ScoreSummary, classes: usize) -> Chances {
    Chances::untested(&Vec::from_iter(evidence.sample_in(0, classes).map(|row| widened(row).collect())), classes)
}

/// The mean of some scores, and their mean distance from it.
fn middle_and_spread(scores: &[f64]) -> [f64; 2] {
    let count = scores.len().max(1) as f64;
    let mean = scores.iter().sum::<f64>() / count;
    [mean, scores.iter().map(|score| (score - mean).abs()).sum::<f64>() / count]
}

/// Each class's curve. `weights` say how many points a label of each class stands for.
pub(super) fn curves(evidence: &ScoreSummary, given: &GivenLabels, weights: &[f64]) -> Vec<Curve> {
    let (classes, lanes) = (weights.len(), given.lanes);
    let tests_others = given.sparse_background().is_none();
    if evidence.held_back.is_empty() {
        return Vec::new();
    }
    let odds = |row: &[f32]| Vec::from_iter(all_log_odds(row).iter().map(|odds| odds.clamp(-WIDEST_GAP, WIDEST_GAP)));
    let compared =
        |lane: usize| pairs(evidence, lane, classes).take(MOST_COMPARED).map(|(own, first)| [own, first].map(odds));
    let by_lane = Vec::from_iter((0..lanes).map(|lane| Vec::from_iter(compared(lane))));
    let held_back = Vec::from_iter(evidence.held_back.iter().map(|opinion| (opinion, odds(&opinion.log_ratios))));
    // Among the points that get a class, a fair label that gets it too is no less sure than the others.
    let mut ranks = Vec::new();
    let curve = |class: usize| {
        if evidence.held_back.iter().all(|opinion| opinion.class.index() != class) {
            return Curve::new(Vec::new(), false);
        }
        // A line that gives a lane's scores the mean and the spread that they have in lane 0.
        let line = |pairs: &Vec<[Vec<f64>; 2]>| {
            let (own, first): (Vec<f64>, Vec<f64>) =
                pairs.iter().map(|[own, first]| (own[class], first[class])).unzip();
            let [[own_middle, own_spread], [middle, spread]] = [middle_and_spread(&own), middle_and_spread(&first)];
            let slope = if own_spread > 0.0 && spread > 0.0 { spread / own_spread } else { 1.0 };
            [slope, middle - slope * own_middle]
        };
        let lines = Vec::from_iter(by_lane.iter().map(line));
        let ranked = |(opinion, odds): &(&HeldBackScore, Vec<f64>)| Ranked {
            score: lines[opinion.lane][0] * odds[class] + lines[opinion.lane][1],
            is_member: opinion.class.index() == class,
            weight: weights[opinion.class] / weights[class],
        };
        let points = by_lane[lanes - 1].iter().map(|[_, first]| first).filter(|odds| first_largest(odds) == class);
        let points = Vec::from_iter(points.map(|odds| odds[class]));
        if points.len() >= LEAST_COMPARED {
            let points = Ranks::of(points);
            let found =
                held_back.iter().filter(|(label, odds)| [label.class.index(), first_largest(odds)] == [class; 2]);
            ranks.extend(found.map(|label| (points.rank(ranked(label).score), 1.0)));
        }
        Curve::new(held_back.iter().map(ranked).collect(), tests_others)
    };
    let mut curves = Vec::from_iter((0..classes).map(curve));
    let are_doubtful = ranks_favour_doubt(&ranks, given.suggested_share) >= DOUBTFUL;
    for curve in &mut curves {
        curve.is_of_doubtful = are_doubtful;
    }
    curves
}
