//! The `[pool]` section. `configs/default.toml` explains each key.

use super::ranges::{above_zero, at_least, between};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The names of the pooled method's experts. Models of format 1 hold the first eight by their positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ExpertKind {
    Ridge,
    Pairs,
    Bayes,
    Spread,
    Smooth,
    Hop1,
    Hop2,
    Again,
    Style,
    Pieces,
    Markup,
    Roles,
    Ties,
    Around,
    Overlap,
    Meaning,
    Alike,
    Names,
    Student,
    Trees,
    Focus,
    Kernel,
    Columns,
    Propagation,
}

impl ExpertKind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The evidence that it goes by, in a few words for people.
    pub fn evidence(self) -> &'static str {
        match self {
            Self::Meaning => "meaning",
            Self::Alike => "texts of like meaning",
            Self::Names => "the classes' names",
            Self::Student => "words as the encoder taught them",
            Self::Ridge => "topics",
            Self::Pairs => "labelled examples",
            Self::Bayes => "shared words",
            Self::Spread => "walks from labels",
            Self::Smooth => "neighbours' topics",
            Self::Hop1 => "neighbours' classes",
            Self::Hop2 => "classes two steps away",
            Self::Again => "words after links",
            Self::Propagation => "propagated labels",
            Self::Style => "style",
            Self::Pieces => "pieces of words",
            Self::Markup => "markup and URL",
            Self::Roles => "place in the graph",
            Self::Ties => "shared neighbours",
            Self::Around => "surroundings",
            Self::Overlap => "lack of shared words",
            Self::Trees => "rules on attributes",
            Self::Focus => "telling attributes",
            Self::Kernel => "similar rows",
            Self::Columns => "single attributes",
        }
    }
}

pub(crate) type UsualWeights = BTreeMap<ExpertKind, f64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PoolSettings {
    pub multi_label: bool,
    pub least_chance: f64,
    pub words: UsualWeights,
    pub links: UsualWeights,
    pub both: UsualWeights,
    pub vectors: UsualWeights,
    pub attributes: UsualWeights,
    pub attributes_beside_others: f64,
    pub pull: f64,
    pub bias_pull: f64,
    pub balance: f64,
    pub share_steps: usize,
    pub penalty: f64,
    pub pairs_penalty: f64,
    pub background_penalty: f64,
    pub sweeps: u64,
    pub damping: f64,
    pub tolerance: f64,
    pub sample_points: usize,
    pub sample_entries: usize,
    pub view_entries: usize,
    pub most_to_resize: u64,
    pub enough_held_back: usize,
    pub most_labels: usize,
    pub most_terms: usize,
    pub most_term_values: usize,
}

impl PoolSettings {
    pub(super) fn check_values(&self) -> Result<(), String> {
        between(self.least_chance, 0.001, 0.999)?;
        for &weight in [&self.words, &self.links, &self.both, &self.vectors, &self.attributes]
            .into_iter()
            .flat_map(BTreeMap::values)
        {
            between(weight, 0.0, 100.0)?;
        }
        for value in [self.pull, self.bias_pull, self.penalty, self.pairs_penalty, self.background_penalty] {
            between(value, 1e-4, 1e6)?;
        }
        between(self.attributes_beside_others, 0.0, 100.0)?;
        between(self.balance, 0.0, 1.0)?;
        between(self.share_steps as f64, 0.0, 100.0)?;
        at_least(self.sweeps as f64, 1.0)?;
        between(self.damping, 0.01, 0.999)?;
        above_zero(self.tolerance)?;
        for count in [self.sample_points, self.most_labels, self.most_terms] {
            between(count as f64, 10.0, 1e9)?;
        }
        at_least(self.sample_entries.min(self.view_entries).min(self.most_term_values) as f64, 1.0)
    }
}
