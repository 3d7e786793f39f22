//! What the pool does with a pretrained encoder, which is too slow to read more than the sample.
//!
//! The experts `meaning`, `alike` and `names` speak only of the sample. For all other points the `student` takes their
//! place: a row for each term, fitted to the pool's answers for the sample.

pub(super) mod handover;
mod head;
pub(super) mod kernel;
mod mixture;
mod neighbours;
pub(super) mod space;
mod student;
pub(super) mod usual;
pub(super) mod zero_shot;
