//! The given labels: how a store keeps them, and how they are matched to its points for a solve.

mod folds;
mod given;
mod stored;

pub(crate) use given::{Given, Label, Strictness};
pub(crate) use stored::{LabelFiles, RegionLabel, StoredLabel, read_label_files, region_labels};
