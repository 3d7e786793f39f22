//! The points' replies between the two halves of a tiled pass, where all of a process's threads can read them.

use crate::runtime::memory::Array;
use crate::store::adjacency::Adjacency;
use std::ops::Range;

/// One thread's.
pub(super) struct Replies<T> {
    /// For each of its points, a row in each family that takes part. A piece's rows lie family after family.
    pub rows: Array<T>,
    /// Those that were not silent.
    pub pieces: Vec<RepliedPiece>,
}

/// Consecutive points of one shard.
pub(super) struct RepliedPiece {
    pub points: Range<usize>,
    /// Their place in [`Replies::rows`].
    pub rows: Range<usize>,
    /// For each family, what the replies travel along.
    pub adjacency: Vec<Adjacency>,
}
