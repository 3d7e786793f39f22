//! The stored mixture and classifier, for points that come later.

use super::classifier::{Classifier, ShareScores};
use crate::learn::fitting::{Parameters, add};
use crate::learn::methods::views::{Layer, Scaling};
use crate::learn::methods::{Evidence, Scorer};
use crate::model::point::first_largest;
use crate::model::softmax;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    mixture: Layer,
    classifier: Layer,
    share_scores: ShareScores,
    /// For each component, the mean of the classifier's scores from the features.
    means: Vec<Vec<f64>>,
    log_shares: Vec<f64>,
}

impl Saved {
    pub fn new(classifier: &Classifier, mixture: &Parameters, parameters: &Parameters, means: &[f64]) -> Self {
        let features = &classifier.features;
        let shape = classifier.features.shape;
        Self {
            mixture: Layer::new(features, mixture, Scaling::Counts, 0),
            classifier: Layer::new(features, parameters, Scaling::Unit, 1),
            share_scores: classifier.share_scores[0].clone(),
            means: means.chunks_exact(shape.width).map(|row| row[shape.lane(0)].to_vec()).collect(),
            log_shares: features.shares.logs(0).to_vec(),
        }
    }
}

impl Scorer for Saved {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let classes = self.log_shares.len();
        let mut likelihoods = Vec::new();
        let whole = self.mixture.scores(point, &mut |_, part| likelihoods.push(part.to_vec())).pop()??;
        let mut components = self.log_shares.clone();
        add(&mut components, &whole, 1.0);
        softmax(&mut components);
        let mut from_mixture = vec![0.0; classes];
        for (slopes, score) in self.classifier.own_rows().chunks_exact(classes).zip(self.share_scores.of(&components)) {
            add(&mut from_mixture, slopes, score);
        }
        for (means, part) in self.means.iter().zip(&components) {
            add(&mut from_mixture, means, -part);
        }

        // The mixture's part is no sum over memberships. Each is credited by how much it speaks for the best component.
        let lead = |scores: &[f64]| scores[first_largest(&whole)] - scores.iter().sum::<f64>() / classes as f64;
        let mut credits = likelihoods.iter().map(|part| lead(part) / lead(&whole).max(1e-9));
        let mut explain = |membership: usize, part: &[f64]| {
            let mut part = part.to_vec();
            add(&mut part, &from_mixture, credits.next().unwrap_or(0.0));
            visit(membership, &part);
        };
        let mut total = self.classifier.scores(point, &mut explain).pop()??;
        add(&mut total, &from_mixture, 1.0);
        add(&mut total, &self.log_shares, 1.0);
        Some(total)
    }
}
