//! Rows of results to Arrow batches, for Parquet or for a table in memory. They travel as length-prefixed cells.

use super::{Cell, Column};
use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::{ArrayRef, RecordBatch};
use std::io;
use std::sync::Arc;

/// In place of a length.
const NULL: u32 = u32::MAX;

pub(super) fn encode(cell: Cell, column: &Column, out: &mut Vec<u8>) {
    let mut put = |bytes: Option<&[u8]>| {
        out.extend_from_slice(&bytes.map_or(NULL, |bytes| bytes.len() as u32).to_le_bytes());
        out.extend_from_slice(bytes.unwrap_or_default());
    };
    let number = match cell {
        Cell::Text(text) if !column.numeric => return put(Some(text.as_bytes())),
        Cell::Text(text) => text.parse().ok(),
        Cell::Number(value) => Some((value * 1e4).round() / 1e4),
        Cell::Precise(value) => Some(value),
        Cell::Empty => None,
    };
    match number {
        Some(value) if column.numeric => put(Some(&value.to_le_bytes())),
        Some(value) => put(Some(value.to_string().as_bytes())),
        None => put(None),
    }
}

/// Takes the first cell off `bytes`.
fn decode<'a>(bytes: &mut &'a [u8]) -> io::Result<Option<&'a [u8]>> {
    let broken = || io::Error::other("an encoded row is cut short");
    let (length, rest) = bytes.split_first_chunk().ok_or_else(broken)?;
    *bytes = rest;
    match u32::from_le_bytes(*length) {
        NULL => Ok(None),
        length => bytes.split_off(..length as usize).ok_or_else(broken).map(Some),
    }
}

/// Collects rows, and turns them into columns.
pub(crate) struct BatchBuilder {
    columns: Vec<Column>,
    /// As [`encode`] writes them.
    rows: Vec<u8>,
}

enum ArrayBuilder {
    Texts(StringBuilder),
    Numbers(Float64Builder),
}

impl BatchBuilder {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), rows: Vec::new() }
    }

    pub fn add_row(&mut self, cells: &[Cell]) {
        for (cell, column) in cells.iter().zip(&self.columns) {
            encode(*cell, column, &mut self.rows);
        }
    }

    /// Adds whole rows from an encoder for Parquet, and gives `store` a batch once they fill `bytes`.
    pub(super) fn append(
        &mut self,
        rows: &[u8],
        bytes: usize,
        store: impl FnOnce(RecordBatch) -> io::Result<()>,
    ) -> io::Result<()> {
        self.rows.extend_from_slice(rows);
        if self.rows.len() < bytes { Ok(()) } else { store(self.take()?) }
    }

    /// The rows since the last batch.
    pub fn take(&mut self) -> io::Result<RecordBatch> {
        let mut builders = Vec::from_iter(self.columns.iter().map(ArrayBuilder::new));
        let mut rest = &self.rows[..];
        while !rest.is_empty() {
            for builder in &mut builders {
                builder.push(decode(&mut rest)?);
            }
        }
        self.rows.clear();
        let arrays = self.columns.iter().zip(builders).map(|(column, builder)| (&column.name, builder.finish(), true));
        RecordBatch::try_from_iter_with_nullable(arrays).map_err(io::Error::other)
    }
}

impl ArrayBuilder {
    fn new(column: &Column) -> Self {
        if column.numeric {
            Self::Numbers(Float64Builder::with_capacity(0))
        } else {
            Self::Texts(StringBuilder::with_capacity(0, 0))
        }
    }

    fn push(&mut self, cell: Option<&[u8]>) {
        match self {
            Self::Texts(texts) => texts.append_option(cell.map(String::from_utf8_lossy)),
            Self::Numbers(numbers) => {
                numbers.append_option(cell.and_then(<[u8]>::first_chunk).copied().map(f64::from_le_bytes));
            }
        }
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::Texts(mut texts) => Arc::new(texts.finish()),
            Self::Numbers(mut numbers) => Arc::new(numbers.finish()),
        }
    }
}
