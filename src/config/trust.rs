//! The sections on near duplicates and on points of no given class. `configs/default.toml` explains each key.

use super::between;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DuplicateSettings {
    pub find: bool,
    pub similarity: f64,
    pub least_words: usize,
    pub growth: f64,
}

impl DuplicateSettings {
    pub(super) fn check_values(&self) -> Result<(), String> {
        between(self.similarity, 0.5, 1.0)?;
        between(self.least_words as f64, 1.0, 1e6)?;
        between(self.growth, 0.0, 1e6)
    }
}
