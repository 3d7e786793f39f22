//! A store's points and regions as they are now: the arrays of the last full pass, under the patches of updates.
//!
//! A sweep needs plain arrays, so [`fold`] comes before one. Everything else reads through a [`View`].

mod batch;
mod fold;
mod records;
mod view;

pub(crate) use batch::PatchBatch;
pub(crate) use fold::fold;
pub(crate) use records::{Link, Outcome, Region, StoredPoint};
pub(crate) use view::{Decided, View, Widths};
