//! Supersteps over the bipartite graph. Knows nothing of file formats, or of which model it runs.
//!
//! A method keeps values for its own points and its own regions in [`Array`](crate::runtime::memory::Array)s, and drives a
//! [`Sweeper`]: regions publish messages, each point sums those of its regions, the method turns the sums into the
//! point's reply, and the replies are summed for each region.

mod anderson;
mod decoded;
mod exact;
mod graph;
mod kernel;
mod nearest;
mod paired;
mod reach;
mod sweep;
mod transfer;

pub(crate) use anderson::Anderson;
pub(crate) use graph::{Graph, Shard, Stripe};
pub(crate) use nearest::{NearestLabel, Seed, nearest_labels};
pub(crate) use reach::Reach;
pub(crate) use sweep::{PointBatch, Sweeper, Weighting, fused_bytes, padded_width};
