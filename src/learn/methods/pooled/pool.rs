//! Weighs the fitted experts on the held-back labels, and pools their scores for the sample.

use super::algebra::Matrix;
use super::background;
use super::ensemble::Ensemble;
use super::shares;
use super::threshold::{Leads, Threshold};
use super::training::{Example, Training};
use super::weights::{HeldBack, Prior, Weights};
use crate::base::error::Result;
use crate::config::{ExpertKind, UsualWeights};
use crate::model::point::first_largest;
use crate::results::Trust;

/// An optional expert with under this share of the weights is not worth its cost.
const LEAST_SHARE: f64 = 0.04;

pub(super) struct Pool {
    prior: Prior,
    /// The held-back labels, and the examples that they are.
    labels: Vec<HeldBack>,
    examples: Vec<Example>,
    weights: Weights,
    threshold: Option<Threshold>,
    /// What lane 0 adds to the biases.
    shifts: Vec<f64>,
}

impl Pool {
    /// Weighs the experts that have been fitted so far.
    pub fn weigh(ensemble: &Ensemble) -> Self {
        let kinds = ensemble.model.experts.iter().map(|(kind, _)| *kind);
        let mut usual: Vec<(ExpertKind, f64)> = kinds.map(|kind| (kind, ensemble.usual[&kind])).collect();
        // Until all experts are there, those that are share the whole weight.
        let gain = ensemble.usual.values().sum::<f64>() / usual.iter().map(|(_, weight)| weight).sum::<f64>();
        for (_, weight) in &mut usual {
            *weight *= gain;
        }
        // The later experts are tried first.
        let on_trial = (0..usual.len()).rev().filter(|&expert| ensemble.standings[expert].is_costly).collect();
        Self::weigh_from(ensemble, &usual, on_trial)
    }

    /// The ridges that the sweeps over words are held near, with their weights. Links that say nothing must not lead them.
    pub fn anchors(ensemble: &Ensemble) -> UsualWeights {
        let experts = ensemble.model.experts.iter().zip(&ensemble.standings);
        let mut usual = Vec::from_iter(experts.map(|((kind, _), standing)| (*kind, standing.anchor_weight)));
        usual.retain(|(_, weight)| *weight > 0.0);
        usual.sort_by_key(|(kind, _)| *kind);
        if usual.len() < 2 {
            return usual.into_iter().collect();
        }
        let weights = Self::weigh_from(ensemble, &usual, Vec::new()).weights.experts;
        // If neither is of any use, they stay equal.
        usual.iter().zip(weights).map(|(&(kind, _), weight)| (kind, weight + 1e-3)).collect()
    }

    /// Weighs these experts, starting from the weights beside them.
    fn weigh_from(ensemble: &Ensemble, usual: &[(ExpertKind, f64)], on_trial: Vec<usize>) -> Self {
        let training = &ensemble.training;
        let prior = Prior { on_trial, ..prior(ensemble, usual) };
        let scores_in = |lane: usize| usual.iter().filter_map(move |&(kind, _)| ensemble.scores_of(kind, lane));
        let is_held_back = |&(_, example): &(usize, &Example)| example.lane > 0;
        let held_back: Vec<(usize, &Example)> = training.examples.iter().enumerate().filter(is_held_back).collect();
        // The stand-ins for a background count as much together as the others do.
        let is_random = |&(index, example): &(usize, &Example)| {
            example.is_stand_in && training.background.is_some_and(|class| training.targets.row(index)[class] > 0.5)
        };
        // Examples beside stand-ins of their class would favour the expert that best knows their source.
        let has_lent = held_back.iter().any(|held| held.1.is_stand_in && !is_random(held));
        let weight = |held: &(usize, &Example)| match training.points[held.1.row] {
            point if has_lent && point.is_example() => 0.0,
            point => f64::from(point.vote),
        };
        let random = held_back.iter().filter(|held| is_random(held)).count();
        let others = held_back.iter().filter(|held| !is_random(held) && weight(held) > 0.0).count();
        let label = |held @ &(index, example): &(usize, &Example)| HeldBack {
            scores: scores_in(example.lane).flat_map(|scores| scores.row(example.row)).copied().collect(),
            target: training.targets.row(index).to_vec(),
            weight: if is_random(held) { others as f64 / random as f64 } else { weight(held) },
        };
        let mut labels: Vec<HeldBack> = held_back.iter().map(label).collect();
        if prior.bias_pull.is_none() {
            favour_rare_classes(training, &mut labels);
        }
        let weights = prior.fit(&Vec::from_iter(&labels), &prior.usual);
        let examples = held_back.into_iter().map(|(_, example)| *example).collect();
        Self { shifts: Vec::new(), prior, labels, examples, weights, threshold: None }
    }

    /// The last adjustments, which need all points: the background's threshold, or a step towards the points' shares.
    pub fn adjust(&mut self, ensemble: &Ensemble, all_points: u64) -> Result<()> {
        let training = &ensemble.training;
        let mut pooled = vec![0.0; training.layout.columns()];
        if let Some(class) = training.background {
            // A stand-in's own row was trained on, and so seems more like the background than it is.
            let mut lanes = vec![0; training.points.len()];
            for example in &self.examples {
                lanes[example.row] = example.lane;
            }
            let mut lead_of = |row: usize| {
                self.weights.pool(ensemble.scores_at(lanes[row], row), &mut pooled);
                background::lead(&pooled, class)
            };
            let held_back = Vec::from_iter(training.tested(class).map(|example| lead_of(example.row)));
            let all = Leads::of(training.open_rows().map(|row| (lead_of(row), training.points[row].weight.into())));
            let share = training.config.background.share.value();
            let is_rare = training.points.iter().any(|point| point.is_shortlisted());
            let of_mixture =
                (training.relies_on_examples() && share.is_none() && !is_rare).then(|| Threshold::of_mixture(&all));
            self.threshold =
                Some(of_mixture.flatten().unwrap_or_else(|| Threshold::fit(&all, &held_back, share, is_rare)));
        } else if !training.layout.is_multi_label {
            let scores = pooled_scores(training, &self.weights, &ensemble.scores[0])?;
            let shifts = match self.prior.bias_pull {
                Some(_) => shares::from_label_counts(training, &scores, all_points),
                None => shares::from_held_back(training, &scores, &self.weights, &self.labels),
            };
            self.shifts = shifts.unwrap_or_default();
        }
        Ok(())
    }

    pub fn background_share(&self) -> Option<f64> {
        self.threshold.map(|threshold| threshold.background_share)
    }

    /// `weights` with the last adjustments, for a lane.
    fn adjusted(&self, training: &Training, weights: &Weights, lane: usize) -> Weights {
        let mut weights = weights.clone();
        if let Some((threshold, class)) = self.threshold.zip(training.background) {
            for value in weights.experts.iter_mut().chain(&mut weights.biases) {
                *value *= threshold.slope;
            }
            weights.biases[class] -= threshold.level;
        }
        // The held-back labels have the labels' shares, so their lanes keep those.
        for (bias, shift) in weights.biases.iter_mut().zip(&self.shifts).filter(|_| lane == 0) {
            *bias += shift;
        }
        weights
    }

    /// Gives the model these weights, and returns each lane's pooled scores for the sample.
    pub fn apply(&self, ensemble: &mut Ensemble) -> Result<Vec<Matrix>> {
        let Ensemble { training, model, scores, .. } = ensemble;
        let weights = Vec::from_iter((0..training.lanes).map(|lane| self.adjusted(training, &self.weights, lane)));
        for (lane, weights) in model.pool.lanes.iter_mut().zip(&weights) {
            lane.biases = weights.biases.iter().map(|&bias| bias as f32).collect();
            for (expert, &weight) in lane.weights.iter_mut().zip(&weights.experts) {
                expert.weight = weight as f32;
            }
        }
        training.in_parallel(training.lanes, &|lane| pooled_scores(training, &weights[lane], &scores[lane]))
    }

    /// Scores each held-back label with weights that were chosen without it, so that its verdict tests the weights too.
    pub fn score_held_back_apart(&self, ensemble: &Ensemble, lanes: &mut [Matrix]) -> Result<()> {
        let training = &ensemble.training;
        // With one fold, its labels are dealt into two groups.
        let groups = (training.lanes - 1).max(2);
        let group_of = |index: usize| if training.lanes > 2 { self.examples[index].lane - 1 } else { index % 2 };
        let by_group = training.in_parallel(groups, &|group| {
            let others = (0..self.labels.len()).filter(|&index| group_of(index) != group);
            let weights = self.prior.fit(&Vec::from_iter(others.map(|index| &self.labels[index])), &self.weights);
            Ok(self.adjusted(training, &weights, 1))
        })?;
        let mut pooled = vec![0.0; training.layout.columns()];
        for (index, (example, label)) in self.examples.iter().zip(&self.labels).enumerate() {
            by_group[group_of(index)].pool(label.scores.chunks_exact(pooled.len()), &mut pooled);
            for (score, &apart) in lanes[example.lane].row_mut(example.row).iter_mut().zip(&pooled) {
                *score = apart as f32;
            }
            // A stand-in has no label, so its result is that of the lane which did not learn from it.
            if example.is_stand_in {
                let apart = lanes[example.lane].row(example.row).to_vec();
                lanes[0].row_mut(example.row).copy_from_slice(&apart);
            }
        }
        Ok(())
    }

    /// Each expert's share of the weights, the largest first.
    pub fn trust(&self, ensemble: &Ensemble) -> Vec<Trust> {
        let total: f64 = self.weights.experts.iter().map(|weight| weight.abs()).sum();
        let weights = ensemble.model.experts.iter().zip(&self.weights.experts);
        let mut trust: Vec<Trust> =
            weights.map(|(&(expert, _), weight)| Trust { expert, share: weight / total.max(1e-300) }).collect();
        trust.sort_by(|a, b| b.share.abs().total_cmp(&a.share.abs()));
        trust
    }

    /// The share of the held-back labels that the one expert without unlabelled points gets wrong.
    pub fn labels_alone_error(&self, ensemble: &Ensemble) -> Option<f64> {
        let training = &ensemble.training;
        let position = ensemble.model.position_of(ExpertKind::Pairs)?;
        let columns = training.layout.columns();
        let is_wrong = |label: &&HeldBack| {
            first_largest(&label.scores[position * columns..][..columns]) != first_largest(&label.target)
        };
        let is_comparable = !self.labels.is_empty() && training.background.is_none() && !training.layout.is_multi_label;
        is_comparable.then(|| self.labels.iter().filter(is_wrong).count() as f64 / self.labels.len() as f64)
    }
}

/// The sample's pooled scores, from each expert's `scores` in one lane.
fn pooled_scores(training: &Training, weights: &Weights, scores: &[Matrix]) -> Result<Matrix> {
    let biases = Vec::from_iter(weights.biases.iter().map(|&bias| bias as f32));
    let mut pooled = training.zeros(training.points.len(), biases.len())?;
    pooled.each_row_mut(|_, row| row.copy_from_slice(&biases));
    for (scores, &weight) in scores.iter().zip(&weights.experts).filter(|(_, weight)| **weight != 0.0) {
        pooled.add_multiple(weight as f32, scores);
    }
    Ok(pooled)
}

/// Without biases, an expert that merely favours the commonest class would gain weight for that, and ruin a rare one.
fn favour_rare_classes(training: &Training, labels: &mut [HeldBack]) {
    let counts = training.counts(0);
    let total = |labels: &[HeldBack]| labels.iter().map(|label| label.weight).sum::<f64>();
    let before = total(labels);
    for label in labels.iter_mut() {
        let count: f32 = label.target.iter().zip(&counts).map(|(share, count)| share * count).sum();
        label.weight *= f64::from(count).powf(-training.config.pool.balance);
    }
    let factor = before / total(labels);
    for label in labels {
        label.weight *= factor;
    }
}

fn prior(ensemble: &Ensemble, usual: &[(ExpertKind, f64)]) -> Prior {
    let Ensemble { training, model, .. } = ensemble;
    let settings = &training.config.pool;
    // On text alone, biases that follow the labels' counts would ruin a rare class.
    let is_biased = ensemble.is_table
        || !model.pool.link_families.is_empty()
        || training.layout.is_multi_label
        || training.background.is_some();
    let follows_counts = is_biased && training.background.is_none();
    let biases =
        training.counts(0).into_iter().map(|count| if follows_counts { f64::from(count).ln_1p() } else { 0.0 });
    let standings = || usual.iter().filter_map(|&(kind, _)| Some(ensemble.standings[model.position_of(kind)?]));
    Prior {
        layout: training.layout,
        usual: Weights { experts: usual.iter().map(|&(_, weight)| weight).collect(), biases: biases.collect() },
        may_be_negative: standings().map(|standing| standing.may_count_against).collect(),
        least_shares: standings().map(|standing| if standing.is_optional { LEAST_SHARE } else { 0.0 }).collect(),
        on_trial: Vec::new(),
        pull: settings.pull,
        bias_pull: is_biased.then_some(settings.bias_pull),
    }
}
