//! A table's format, columns and cells.

use super::rows::RowFormat;
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Format {
    Tsv,
    Csv,
    Jsonl,
    Parquet,
}

impl Format {
    /// The format that a file's name asks for, or else TSV.
    pub fn of(path: Option<&Path>) -> Self {
        match path.and_then(RowFormat::of) {
            Some(RowFormat::CSV) => Self::Csv,
            Some(RowFormat::Jsonl) => Self::Jsonl,
            Some(RowFormat::Parquet) => Self::Parquet,
            _ => Self::Tsv,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    /// Written with four decimals.
    Number(f64),
    /// Written with all the digits that tell it from its neighbours.
    Precise(f64),
    Empty,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    pub numeric: bool,
}
