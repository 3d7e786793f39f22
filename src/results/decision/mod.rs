//! The stored rule that turns a distribution into a label, a confidence and a status, and the counts of its verdicts.

mod calibration;
mod census;
mod chances;
mod curve;
mod decider;
mod gauge;
mod interval;
mod rule;
mod validation;

pub(crate) use calibration::Calibration;
pub(crate) use census::Census;
pub(crate) use chances::{Chances, Tested};
pub(crate) use curve::{Curve, CurvePoint, Ranked, all_log_odds, log_odds};
pub(crate) use decider::{Decider, Dispute};
pub(crate) use gauge::NoveltySource;
pub(crate) use interval::Interval;
pub(crate) use rule::{Pick, Rule};
pub(crate) use validation::{ClassFigures, Confusion, Validation};
