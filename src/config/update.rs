//! The `[update]` section. `configs/default.toml` explains each key.

use super::ranges::at_least;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UpdateSettings {
    pub tolerance: f64,
    pub label_tolerance: f64,
    pub local_share: f64,
    pub most_drift: f64,
    pub new_labels: f64,
    pub rebuild_share: f64,
}

impl UpdateSettings {
    pub(super) fn check_values(&self) -> Result<(), String> {
        let all = [
            self.tolerance,
            self.label_tolerance,
            self.local_share,
            self.most_drift,
            self.new_labels,
            self.rebuild_share,
        ];
        for value in all {
            at_least(value, 0.0)?;
        }
        Ok(())
    }
}
