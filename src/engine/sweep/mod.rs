//! One pass over a worker's points, on whichever of two schedules the memory allows: [`fused`] when all regions' rows
//! fit, and [`tiled`] otherwise. In a fused pass the threads each have all the sums, or [`divided`] ones.
//! The narrowest rows go [`in_pairs`].

mod batch;
mod divided;
mod division;
mod fused;
mod in_pairs;
mod plan;
mod replies;
mod sweeper;
mod tiled;
mod windows;

pub(crate) use batch::PointBatch;
pub(crate) use plan::{Weighting, fused_bytes, padded_width};
pub(crate) use sweeper::Sweeper;
