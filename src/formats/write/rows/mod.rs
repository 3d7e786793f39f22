//! Writes an input's rows again, with more columns, in its own format or in another.
//!
//! Any thread turns some rows into a [`Piece`] with a [`RowEncoder`], and one [`RowOutput`] stores the pieces in order.
//! JSON objects stay text where they can, and all other rows are Arrow batches. `shape` takes JSON to Arrow.

mod encoder;
mod objects;
mod output;
mod shape;
mod warc;

pub(crate) use encoder::{Piece, RowEncoder, RowFormat};
pub(crate) use objects::{first_member_named, stand_in};
pub(crate) use output::RowOutput;
pub(crate) use shape::Columns;
pub(crate) use warc::WarcRecord;
