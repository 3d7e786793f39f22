//! The given labels: how a store keeps them, and how they are matched to its points for a solve.

mod coded;
mod edit;
mod examples;
mod folds;
mod form;
mod given;
mod history;
mod ids;
mod links;
mod lookup;
mod naming;
mod pending;
mod record;
mod redirects;
mod region_weights;
mod stored;

pub(crate) use edit::{Assignment, LabelEdit, check_batch, check_label, settle};
pub(crate) use folds::Folds;
pub(crate) use given::{FoundRegion, GivenLabels, Label, Strictness, find_classes};
pub(crate) use history::first_classes;
pub(crate) use ids::{absent_warning, mangled_ids, mangled_new_ids};
pub(crate) use lookup::{LabelLookup, PointLabel, compare_labels, names_other_class};
pub(crate) use pending::PendingLabels;
pub(crate) use record::StoredLabel;
pub(crate) use redirects::has_redirected_labels;
pub(crate) use region_weights::{region_weights, weigh_regions};
pub(crate) use stored::{LabelFiles, NewLabels, has_labels, read_label_files, region_labels};
