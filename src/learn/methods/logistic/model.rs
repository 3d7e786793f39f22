//! A fitted model as the store keeps it. Each word's weights are in its region's state.

use super::dense::FeatureLayout;
use super::kernel::add_scores;
use super::words::factor;
use crate::base::ids::FamilyId;
use crate::learn::methods::{Evidence, Scorer};
use crate::model::point::add_multiple;
use crate::model::score_formula::Membership;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(in crate::learn::methods) struct Model {
    pub(super) layout: FeatureLayout<f64>,
    pub(super) dense: Vec<f64>,
    /// With the words' centring taken off.
    pub(super) intercepts: Vec<f64>,
    /// Each family's weight if it holds words, and else 0.
    pub(super) word_weights: Vec<f64>,
}

impl Scorer for Model {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let mut scores = self.intercepts.clone();
        let row = self.layout.row_of(point.vectors);
        for row in row.iter() {
            add_scores(row, &self.dense, row.len(), &mut scores);
        }
        let is_word = |family: FamilyId| self.word_weights.get(family.index()).is_some_and(|&weight| weight > 0.0);
        let words = point.memberships.iter().enumerate();
        let words = words.filter(|(_, word)| is_word(word.family()) && word.state.weight() > 0.0);
        let mut squares = vec![0.0; self.word_weights.len()];
        for (_, word) in words.clone() {
            squares[word.family()] += word.state.weight().powi(2);
        }
        for (position, &Membership { region, state: word, .. }) in words {
            let family = region.family();
            let feature = factor(self.word_weights[family], squares[family]) * word.weight();
            let part: Vec<f64> = word.values().iter().map(|&weight| feature * f64::from(weight)).collect();
            add_multiple(&mut scores, 1.0, &part);
            visit(position, &part);
        }
        (row.is_some() || squares.iter().any(|&sum| sum > 0.0)).then_some(scores)
    }
}
