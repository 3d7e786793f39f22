//! One weight for each expert, and perhaps a bias for each class, with the least log loss on held-back labels.
//!
//! The weights are pulled towards the usual ones, so that a few labels cannot move them far. The loss is convex, and
//! Newton's method finds its minimum: in full for the weights, and one by one for the biases.

use super::layout::Layout;
pub(super) use super::log_loss::{HeldBack, Weights};
use super::log_loss::{Slopes, add_log_loss};
use crate::model::point::dot;
use nalgebra::{DMatrix, DVector};

/// How hard the weights' total is pulled towards the usual total.
const SIZE_PULL: f64 = 4.0;
/// In nats, over all held-back labels.
const EARNED: f64 = 0.5;
const MOST_STEPS: usize = 50;
/// The search ends when a step would gain less than this share of the loss.
const LEAST_GAIN: f64 = 1e-7;

/// What is believed before any label is tested.
#[derive(Clone)]
pub(super) struct Prior {
    pub layout: Layout,
    pub usual: Weights,
    pub may_be_negative: Vec<bool>,
    /// For each expert, the share of all weights under which its own becomes 0.
    pub least_shares: Vec<f64>,
    /// The experts that are left out unless they lower the log loss by [`EARNED`], in the order of their trials.
    pub on_trial: Vec<usize>,
    pub pull: f64,
    /// Without one, the biases stay the usual ones.
    pub bias_pull: Option<f64>,
}

impl Prior {
    pub fn fit(&self, labels: &[&HeldBack], start: &Weights) -> Weights {
        let mut weights = self.minimise(labels, start);
        if labels.is_empty() {
            return weights;
        }
        let log_loss = |weights: &Weights| self.slopes(labels, weights).loss - self.slopes_of_prior(weights).loss;
        let mut prior = self.clone();
        for &expert in &self.on_trial {
            let mut without = prior.clone();
            without.usual.experts[expert] = 0.0;
            if without.usual.experts.iter().all(|&usual| usual == 0.0) {
                continue;
            }
            let mut start = weights.clone();
            start.experts[expert] = 0.0;
            let fewer = without.minimise(labels, &start);
            if log_loss(&fewer) <= log_loss(&weights) + EARNED {
                prior = without;
                weights = fewer;
            }
        }
        weights
    }

    /// An expert whose usual weight is 0 must start at 0, and stays there.
    fn minimise(&self, labels: &[&HeldBack], start: &Weights) -> Weights {
        let mut weights = start.clone();
        if weights.experts.is_empty() {
            return weights;
        }
        let mut slopes = self.slopes(labels, &weights);
        for _ in 0..MOST_STEPS {
            let step = self.newton_step(&weights, &slopes);
            // Newton's decrement says what the step will gain, more exactly than two losses in f32 can.
            let slope = slopes.gradient.dot(&DVector::from_column_slice(&step.experts))
                + dot(&slopes.bias_gradient, &step.biases);
            if -slope / 2.0 < LEAST_GAIN * slopes.loss {
                break;
            }
            let lengths = std::iter::successors(Some(1.0), |length| Some(length / 2.0)).take(10);
            let mut tried = lengths
                .take_while(|length| -slope * length >= LEAST_GAIN * slopes.loss)
                .map(|length| self.moved(&weights, &step, length))
                .map(|moved| (self.slopes(labels, &moved), moved));
            let Some((next, moved)) = tried.find(|(next, _)| next.loss < slopes.loss) else { break };
            slopes = next;
            weights = moved;
        }
        self.keep_some_weight(&mut weights, labels.iter().map(|label| label.weight).sum());
        let total: f64 = weights.experts.iter().map(|weight| weight.abs()).sum();
        for (weight, least_share) in weights.experts.iter_mut().zip(&self.least_shares) {
            if weight.abs() < least_share * total {
                *weight = 0.0;
            }
        }
        weights
    }

    /// Leaves the weights at least the prior's share of their usual total.
    ///
    /// A few labels that were picked to be unlike each other are all wrong when held back, though they say much of the
    /// other points. Their least loss is at weights of 0, where every point would be a tie.
    fn keep_some_weight(&self, weights: &mut Weights, labels: f64) {
        let total = |weights: &Weights| weights.experts.iter().map(|weight| weight.abs()).sum::<f64>();
        let lacking = SIZE_PULL / (SIZE_PULL + labels) - total(weights) / total(&self.usual);
        for (weight, usual) in weights.experts.iter_mut().zip(&self.usual.experts) {
            *weight += lacking.max(0.0) * usual;
        }
    }

    fn moved(&self, weights: &Weights, step: &Weights, length: f64) -> Weights {
        let moved =
            |from: &[f64], step: &[f64]| Vec::from_iter(from.iter().zip(step).map(|(from, step)| from + length * step));
        let mut experts = moved(&weights.experts, &step.experts);
        for (weight, _) in experts.iter_mut().zip(&self.may_be_negative).filter(|(_, may)| !**may) {
            *weight = weight.max(0.0);
        }
        Weights { experts, biases: moved(&weights.biases, &step.biases) }
    }

    fn newton_step(&self, weights: &Weights, slopes: &Slopes) -> Weights {
        let mut gradient = slopes.gradient.clone();
        let mut curvature = slopes.curvature.clone();
        for (expert, &weight) in weights.experts.iter().enumerate() {
            // A weight that presses against 0 stays there.
            let presses = weight <= 0.0 && gradient[expert] > 0.0 && !self.may_be_negative[expert];
            if presses || self.usual.experts[expert] == 0.0 {
                gradient[expert] = 0.0;
                curvature.row_mut(expert).fill(0.0);
                curvature.column_mut(expert).fill(0.0);
                curvature[(expert, expert)] = 1.0;
            }
        }
        let step = curvature.cholesky().map_or_else(|| gradient.clone(), |factors| factors.solve(&gradient));
        // The biases of one task move against each other, so that whole steps would overshoot twofold with two.
        let alternatives = self.layout.alternatives() as f64;
        let share = if self.bias_pull.is_some() { 1.0 - 1.0 / alternatives } else { 0.0 };
        let biases = slopes.bias_gradient.iter().zip(&slopes.bias_curvature);
        Weights {
            experts: step.iter().map(|step| -step).collect(),
            biases: biases.map(|(gradient, curvature)| -share * gradient / curvature).collect(),
        }
    }

    fn slopes(&self, labels: &[&HeldBack], weights: &Weights) -> Slopes {
        let mut slopes = self.slopes_of_prior(weights);
        let experts = Vec::from_iter((0..weights.experts.len()).filter(|&expert| self.usual.experts[expert] != 0.0));
        add_log_loss(self.layout, labels, &experts, weights, &mut slopes);
        slopes
    }

    /// The weights' proportions and their total are pulled apart, so that sure experts can all gain together.
    fn slopes_of_prior(&self, weights: &Weights) -> Slopes {
        let usual = &self.usual.experts;
        let total: f64 = usual.iter().sum();
        let count = usual.len();
        let off_usual = DMatrix::from_fn(count, count, |row, column| f64::from(row == column) - usual[row] / total);
        let curvature = (off_usual.transpose() * &off_usual * self.pull).add_scalar(SIZE_PULL / (total * total));
        let moved = DVector::from_fn(count, |expert, _| weights.experts[expert] - usual[expert]);
        let gradient = &curvature * &moved;
        let pull = self.bias_pull.unwrap_or(1.0);
        let biases: Vec<f64> =
            weights.biases.iter().zip(&self.usual.biases).map(|(bias, usual)| bias - usual).collect();
        Slopes {
            loss: (moved.dot(&gradient) + pull * biases.iter().map(|bias| bias * bias).sum::<f64>()) / 2.0,
            gradient,
            curvature,
            bias_gradient: biases.iter().map(|bias| pull * bias).collect(),
            bias_curvature: vec![pull; biases.len()],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_truthful_expert_gets_the_log_odds_of_its_record_and_a_contrary_one_nothing() {
        let usual = Weights { experts: vec![1.0, 1.0], biases: vec![0.0; 2] };
        let layout = Layout { classes: 2, is_multi_label: false };
        let prior = Prior {
            layout,
            usual: usual.clone(),
            may_be_negative: vec![false; 2],
            least_shares: vec![0.0; 2],
            on_trial: Vec::new(),
            pull: 8.0,
            bias_pull: Some(4.0),
        };
        // The first expert is right 9 times in 10, and the second 3 times in 10 whatever the first says.
        let label = |number: usize| {
            let class = number / 100;
            let says = |is_right: bool| if is_right == (class == 0) { [0.5, -0.5] } else { [-0.5, 0.5] };
            let scores = [says(number % 10 < 9), says(number / 10 % 10 < 3)].concat();
            HeldBack { scores, target: vec![f32::from(class == 0), f32::from(class == 1)], weight: 1e4 }
        };
        let labels: Vec<HeldBack> = (0..200).map(label).collect();
        let fitted = prior.fit(&Vec::from_iter(&labels), &usual);
        assert!((fitted.experts[0] - 9f64.ln()).abs() < 1e-2 && fitted.experts[1] == 0.0, "{:?}", fitted.experts);
        assert_eq!(prior.fit(&[], &usual).experts, usual.experts);
    }

    #[test]
    fn an_expert_on_trial_stays_only_if_it_lowers_the_loss() {
        let usual = Weights { experts: vec![1.0, 1.0], biases: vec![0.0; 2] };
        let layout = Layout { classes: 2, is_multi_label: false };
        let (may_be_negative, least_shares) = (vec![false; 2], vec![0.0; 2]);
        let prior = Prior {
            layout,
            usual: usual.clone(),
            may_be_negative,
            least_shares,
            on_trial: vec![1],
            pull: 8.0,
            bias_pull: None,
        };
        // The first expert is wrong on the first 4 of 20 labels, and the second on these.
        let second_weight = |wrong: std::ops::Range<usize>| {
            let says = |is_wrong: bool| if is_wrong { [-0.5, 0.5] } else { [0.5, -0.5] };
            let scores = |number: usize| [says(number < 4), says(wrong.contains(&number))].concat();
            let labels =
                Vec::from_iter((0..20).map(|n| HeldBack { scores: scores(n), target: vec![1.0, 0.0], weight: 1.0 }));
            prior.fit(&Vec::from_iter(&labels), &usual).experts[1]
        };
        assert!(second_weight(0..4) == 0.0 && second_weight(4..8) > 1.0);
    }

    #[test]
    fn twelve_labels_that_every_expert_gets_wrong_leave_a_quarter_of_the_usual_weights() {
        let usual = Weights { experts: vec![0.5, 1.5], biases: vec![0.0; 2] };
        let layout = Layout { classes: 2, is_multi_label: false };
        let prior = Prior {
            layout,
            usual: usual.clone(),
            may_be_negative: vec![false; 2],
            least_shares: vec![0.0; 2],
            on_trial: Vec::new(),
            pull: 8.0,
            bias_pull: None,
        };
        let wrong = HeldBack { scores: vec![-1.0, 1.0, -1.0, 1.0], target: vec![1.0, 0.0], weight: 1.0 };
        assert_eq!(prior.fit(&[&wrong; 12], &usual).experts, [0.125, 0.375]);
    }
}
