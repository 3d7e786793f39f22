//! Where a point's novelty comes from. It is the share of all points that seem likelier to be of a given class.

use crate::base::ids::ClassId;
use crate::model::novelty::Novelty;
use crate::model::ranks::Ranks;
use crate::store::{Status, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoveltySource {
    /// The method measures it, and the verdict holds it.
    Stored,
    /// How little of any label reaches the point through free regions.
    Faintness(Ranks),
    /// The odds of the background class.
    Background(ClassId, Ranks),
}

impl NoveltySource {
    /// From 0 to 1.
    pub fn novelty(&self, verdict: Verdict, log_ratios: &[f32]) -> f64 {
        match (verdict.status(), self) {
            (Status::Unreached, _) => 1.0,
            (Status::Given, Self::Background(class, _)) => f64::from(verdict.class() == Some(*class)),
            (Status::Given, _) => 0.0,
            (_, Self::Stored) => verdict.novelty(),
            (_, Self::Faintness(ranks)) => ranks.rank(Self::strangeness(log_ratios, None)),
            (_, Self::Background(class, ranks)) => ranks.rank(Self::strangeness(log_ratios, Some(*class))),
        }
    }

    /// How far the best given class is behind the background, or else behind the uniform distribution.
    pub fn strangeness(log_ratios: &[f32], background: Option<ClassId>) -> f64 {
        let best = Novelty::best(log_ratios.iter().map(|&ratio| ratio.into()), background);
        background.map_or(0.0, |class| f64::from(log_ratios[class])) - best
    }
}
