//! Labels one point at a time from memory, with no shuffle and no collective call.
//!
//! `extract` copies from a store the part that an unseen point can reach, which is a [`Model`]. `file` keeps it as one
//! file, and a [`Labeller`] scores with it, on any number of threads, after `lookup` has found a page's words. `answer`
//! words the outcome as the results table does, and `stored` finds the results of the points that a store holds.

mod answer;
mod extract;
mod file;
mod lookup;
mod model;
mod rereading;
mod scoring;
mod stored;

pub(crate) use answer::Answer;
pub(crate) use model::Model;
pub(crate) use rereading::Rereader;
pub(crate) use scoring::Labeller;
pub(crate) use stored::StoredResults;
