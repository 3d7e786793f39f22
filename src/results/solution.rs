//! The part of a solution that is the same on every worker. The manifest holds it.

use super::Fit;
use super::decision::{Census, Decider, Dispute, Validation};
use crate::base::error::{Error, Result};
use crate::config::Method;
use crate::model::coding::Coding;
use crate::model::score_formula::{FamilyRule, FamilyRules, RegionState, ScoreFormula};
use crate::store::patch::Widths;
use crate::store::{Role, Store, StoreMetadata};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const NOTE: &str = "solution";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Solution {
    pub method: Method,
    /// In the order of their names.
    pub classes: Vec<String>,
    pub census: Census,
    /// How many points had a near duplicate in the last full solve.
    pub duplicates: u64,
    pub decider: Decider,
    pub validation: Option<Validation>,
    pub disputes: Vec<Dispute>,
    pub fit: Fit,
    /// How much updates have changed since the last full solve, as a share of the graph.
    pub drift: f64,
    /// For each class, how many labels have been added since the last full solve. Empty if none has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_labels: Vec<u64>,
    /// How many values follow the head of each region's state.
    pub region_values: usize,
    /// The method's few global parameters.
    pub model: serde_json::Value,
}

impl Solution {
    pub fn of(store: &Store) -> Result<Option<Self>> {
        store.metadata.note(NOTE)
    }

    /// The classes of the last solve, if there was one.
    pub fn classes_in(metadata: &StoreMetadata) -> Result<Vec<String>> {
        Ok(metadata.note::<Self>(NOTE)?.map(|solution| solution.classes).unwrap_or_default())
    }

    pub fn required(store: &Store) -> Result<Self> {
        let flag = if store.layer_bytes(Role::Labels).is_empty() { " --labels FILE" } else { "" };
        let none = || Error::input(format_args!("the store has no results yet: run `inforeg solve{flag}` on it"));
        Self::of(store)?.ok_or_else(none)
    }

    pub fn save(&self, store: &mut Store) -> Result<()> {
        store.metadata.set_note(NOTE, self)
    }

    pub fn clear(store: &mut Store) {
        store.clear(Role::Solution);
        store.metadata.remove_note(NOTE);
    }

    pub fn model<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.model)
            .map_err(|cause| Error::failure(format_args!("the stored model cannot be read: {cause}")))
    }

    /// The update rules, if the method is one of propagation.
    pub fn formula(&self) -> Result<Option<ScoreFormula>> {
        self.method.abilities().stores_formula.then(|| self.model()).transpose()
    }

    /// What each family is to the method, if it keeps every region's total and depth.
    pub fn family_rules(&self) -> Result<Option<Vec<FamilyRule>>> {
        let has_rules = self.method.abilities().keeps_region_depths && self.classes.len() > 1;
        has_rules.then(|| Ok(self.model::<FamilyRules>()?.families)).transpose()
    }

    /// Each class with its number of points. Nothing for labels that are numbers or have parts.
    pub fn class_sizes(&self) -> impl Iterator<Item = (&String, u64)> {
        let first = match self.decider.coding {
            Coding::Classes => 0,
            Coding::Sets(_) => 1,
            Coding::Numbers(_) | Coding::Tree(_) => self.classes.len(),
        };
        self.classes.iter().zip(self.census.classes.iter().copied()).skip(first)
    }

    pub fn widths(&self) -> Widths {
        Widths { classes: self.classes.len(), region: RegionState::HEAD + self.region_values }
    }
}
