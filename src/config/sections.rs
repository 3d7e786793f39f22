//! The sections of a config. `configs/default.toml` explains each key.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A value, or the word `"auto"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a number or \"auto\"")]
pub(crate) enum AutoOr<T> {
    Value(T),
    Auto(Auto),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Auto {
    Auto,
}

impl<T> AutoOr<T> {
    pub fn value(self) -> Option<T> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Solver {
    pub tolerance: AutoOr<f64>,
    pub relative_tolerance: f64,
    pub max_iterations: u64,
    pub acceleration: usize,
    pub small_graph_acceleration: usize,
    pub precision: Precision,
    pub checkpoint_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Precision {
    Auto,
    F32,
    F64,
}

impl Solver {
    /// Acceleration needs the differences between steps, which f32 loses well before it loses the steps.
    pub fn needs_f64(&self) -> bool {
        let beyond_f32 = match self.tolerance.value() {
            Some(tolerance) => tolerance > 0.0 && tolerance < 1e-5,
            None => self.relative_tolerance < 1e-5,
        };
        self.precision == Precision::F64 || (self.precision == Precision::Auto && beyond_f32)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Labels {
    pub lambda: f64,
    pub doubt: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Regions {
    pub damping: f64,
    pub equal_weight: bool,
    pub edges: EdgeRegions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EdgeRegions {
    Neighbourhoods,
    Pairs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Crawl {
    pub template_pages: u32,
    pub body_counts: bool,
    pub hosts: bool,
    pub folders: bool,
    pub hyperlinks: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Words {
    pub model: RegionModel,
    pub least_pages: u32,
    pub rarity_power: f64,
    pub sharpness: f64,
    pub smoothing: f64,
    pub first_smoothing: f64,
    pub share_beside_regions: f64,
    pub sweeps: Vec<u64>,
    pub most_components: usize,
    pub labels_per_component: u64,
    pub least_lead: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RegionModel {
    Free,
    NaiveBayes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Validation {
    pub folds: usize,
    pub least_labels: u64,
    pub large_graph: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decision {
    pub rule: RuleChoice,
    pub least_labels_to_switch: u64,
    /// Whether, with fewer labels than that, the rule with the fewest held-back errors is taken.
    #[serde(skip)]
    pub switches_on_few_labels: bool,
    pub shares: BTreeMap<String, f64>,
    pub thresholds: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RuleChoice {
    Auto,
    Largest,
    Centred,
    Shares,
}

impl Regions {
    /// The weight of a free region whose members weigh `total` together.
    pub fn weight_of(&self, family_weight: f64, total: f64) -> f64 {
        if self.equal_weight && total > 0.0 { family_weight / total } else { family_weight }
    }
}

impl Words {
    /// The weight of a word that stands on `pages` of `all_pages`.
    pub fn weight_of(&self, pages: f64, all_pages: u64) -> f64 {
        self.weight_by_votes(pages, pages, all_pages as f64)
    }

    /// The same, where near duplicates leave those pages only `votes` of `all_votes`.
    pub fn weight_by_votes(&self, pages: f64, votes: f64, all_votes: f64) -> f64 {
        let is_kept = pages >= f64::from(self.least_pages.max(1));
        if is_kept { ((all_votes + 1.0) / votes).ln().max(0.0).powf(self.rarity_power) } else { 0.0 }
    }
}

impl Validation {
    /// How many folds get a lane, when a lane costs `work` memberships times classes.
    pub fn folds_for(&self, work: u64) -> usize {
        if work > self.large_graph { self.folds.min(1) } else { self.folds }
    }
}
