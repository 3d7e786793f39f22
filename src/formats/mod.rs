//! Bytes to pages, rows and vectors, with positions for errors. Knows nothing of classes or timely.

pub(crate) mod arrow;
pub(crate) mod folder;
mod formula;
mod json;
#[cfg(test)]
mod mutants;
pub(crate) mod pages;
pub(crate) mod ranged;
pub(crate) mod remote;
pub(crate) mod stream;
pub(crate) mod tables;
mod tally;
mod versioned;
pub(crate) mod write;

pub(crate) use tally::{InputTally, Tally, UsedColumn};

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The part of a file that this node reads, when `count` nodes hold the same file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub index: usize,
    pub count: usize,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Whether the `number`th piece of the file is this node's. Every node must cut the file alike.
    pub fn takes(self, number: u64) -> bool {
        number % self.count as u64 == self.index as u64
    }
}

/// A file to read, or `-` for standard input.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub share: Share,
}
