//! Tells the documents of `--examples` from the corpus's own pages.
//!
//! An example is a labelled page like any other to the builder, the updates and the methods. Its key sets it apart, so
//! that results, counts and lists can leave it out.

use super::Store;
use super::points::Points;
use crate::base::error::Result;
use crate::base::ids::ShardId;

/// No id that a person or a crawler writes starts with a control character.
const PREFIX: &str = "\u{1}example ";

/// The key of the example whose content has this digest.
pub(crate) fn example_key(digest: u128) -> String {
    format!("{PREFIX}{digest:032x}")
}

#[inline]
pub(crate) fn is_example(key: &[u8]) -> bool {
    key.starts_with(PREFIX.as_bytes())
}

/// Where the examples are in a shard's arrays.
pub(crate) struct ExampleRows(Vec<usize>);

impl ExampleRows {
    pub fn find(store: &Store, shard: ShardId) -> Result<Self> {
        if store.metadata.examples == 0 {
            return Ok(Self(Vec::new()));
        }
        let points = Points::open(store, shard);
        Ok(Self(points.names()?.enumerate().filter(|(_, name)| is_example(name.key)).map(|(row, _)| row).collect()))
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0.binary_search(&row).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }
}
