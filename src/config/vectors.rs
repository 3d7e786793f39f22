//! The `[vectors]` section. `configs/default.toml` explains each key.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct VectorSettings {
    pub regions: VectorRegions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VectorRegions {
    Nearest,
    Radius,
    None,
}
