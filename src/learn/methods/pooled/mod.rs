//! The default method: several cheap experts each score every point, and held-back labels weigh them.
//!
//! No one method suits all data. Sweeps over words drift when there are many classes, a supervised classifier wastes the
//! unlabelled points, and links may say much, nothing or the opposite. See `docs/reference/default-method.md`.
//!
//! | Step | Where | In |
//! |---|---|---|
//! | For a rare class, shortlist its near misses | all workers | `screening` |
//! | Draw the labelled points and some others | all workers | `sample` |
//! | Fit each expert, to the sample or by sweeps over the links | the first worker, or all | `experts` |
//! | Weigh the experts on held-back labels | the first worker | `pool`, `weights` |
//! | Score the points outside the sample | all workers | `bulk`, `model` |
//!
//! `incremental` adds a few later labels to the stored result, in place of these steps.
//!
//! The first worker holds about 16 bytes for each of the sample's words, and a row of 80 numbers for each term. Both go
//! to disk if the budget is small.

mod algebra;
mod attributes;
mod background;
mod bulk;
mod class_skill;
mod context;
mod ensemble;
mod experts;
mod fairness;
mod features;
mod fitted;
mod format_1;
mod gather;
mod incremental;
mod inputs;
mod layout;
mod links;
mod log_loss;
mod meaning;
mod model;
mod points;
mod pool;
mod regions;
mod sample;
mod saved;
mod scorer;
mod screening;
mod section;
mod shares;
mod solve;
mod stand_ins;
mod strangeness;
mod threshold;
mod training;
mod views;
mod weights;
mod words;

pub(super) use incremental::add_labels;
pub(super) use inputs::folds;
pub(super) use saved::{from_bytes, from_store};
pub(super) use screening::screen;
pub(super) use solve::fit;
