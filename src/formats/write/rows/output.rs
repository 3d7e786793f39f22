//! Stores the pieces of one output, which takes its name only when it is whole.

use super::encoder::{Packing, Piece, RowEncoder, RowFormat};
use super::shape::{Columns, Shape};
use super::warc::{INFO_BLOCK, WarcRecord, info_header};
use crate::base::error::{Error, OnPath, Result};
use crate::formats::write::destination::{self, Destination};
use crate::formats::write::parquet::ParquetWriter;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

/// About how much of the waiting JSON becomes one batch, in bytes and in cells.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_CELLS: usize = 16 << 10;

/// Dropped without [`Self::finish`], it leaves an earlier file as it was.
pub(crate) struct RowOutput {
    path: PathBuf,
    encoder: RowEncoder,
    body: Body,
    /// That of the batches, once there has been one.
    schema: Option<SchemaRef>,
    /// The header that was written, once there has been a piece of bytes.
    header: Option<Vec<u8>>,
    has_bytes: bool,
    waiting: Option<WaitingRows>,
    /// Those of the waiting rows.
    columns: Columns,
    scratch: PathBuf,
    is_closed: bool,
}

enum Body {
    Bytes(Box<Destination>),
    Parquet(Box<ParquetWriter>),
}

/// JSON Lines in a temporary file, until all of their columns are known.
struct WaitingRows {
    file: File,
    added: SchemaRef,
}

impl RowOutput {
    /// `path` may be `-`. A Parquet row group ends when it holds `group_bytes` of memory.
    /// A table that is made from JSON starts with the `known` columns.
    pub fn create(
        path: &Path,
        encoder: RowEncoder,
        known: Columns,
        scratch: &Path,
        group_bytes: usize,
    ) -> Result<Self> {
        let is_zstd = |end: &OsStr| end.eq_ignore_ascii_case("zst") || end.eq_ignore_ascii_case("zstd");
        let body = if encoder.format == RowFormat::Parquet {
            Body::Parquet(ParquetWriter::new(Destination::open(path)?, group_bytes).into())
        } else if encoder.packing == Packing::None && path.extension().is_some_and(is_zstd) {
            Body::Bytes(Destination::open(path)?.into())
        } else {
            Body::Bytes(Destination::open_direct(path)?.into())
        };
        let mut output = Self {
            path: destination::name(path).to_owned(),
            encoder,
            body,
            schema: None,
            header: None,
            has_bytes: false,
            waiting: None,
            columns: known,
            scratch: scratch.to_owned(),
            is_closed: false,
        };
        if encoder.format == RowFormat::Warc {
            let header = info_header()?;
            output
                .append(encoder.records(&[WarcRecord { header: header.as_bytes(), block: INFO_BLOCK.as_bytes() }])?)?;
        }
        Ok(output)
    }

    /// Whether it is a pipe whose reader has gone, so that no more rows are wanted.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn append(&mut self, piece: Piece) -> Result<()> {
        let has_table = self.header.is_some() || self.schema.is_some();
        match piece {
            Piece::Untyped { lines, columns, added } if !has_table => self.keep_waiting(&lines, columns, added),
            Piece::Batch(batch, traits) if self.waiting.is_none() => {
                let is_alike =
                    self.schema.get_or_insert_with(|| batch.schema()).fields() == batch.schema_ref().fields();
                match &mut self.body {
                    Body::Parquet(writer) if is_alike => writer.append(&batch, traits.as_deref()).on(&self.path),
                    _ => Err(other_columns()),
                }
            }
            Piece::Bytes { header, rows } if self.waiting.is_none() => {
                match &self.header {
                    Some(first) if *first != header => return Err(other_columns()),
                    Some(_) => {}
                    None => {
                        self.write(&header)?;
                        self.header = Some(header);
                    }
                }
                self.write(&rows)
            }
            _ => Err(other_columns()),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.has_bytes |= !bytes.is_empty();
        let Body::Bytes(destination) = &mut self.body else { return Err(other_columns()) };
        match destination.write_all(bytes) {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            written => written.on(&self.path)?,
        }
        Ok(())
    }

    fn keep_waiting(&mut self, lines: &[u8], columns: Columns, added: SchemaRef) -> Result<()> {
        let waiting = match &mut self.waiting {
            Some(waiting) => waiting,
            none => {
                let file = tempfile::tempfile_in(&self.scratch).on(&self.scratch)?;
                none.insert(WaitingRows { file, added })
            }
        };
        self.columns.widen(columns)?;
        waiting.file.write_all(lines).on(&self.scratch)
    }

    fn write_waiting(&mut self, waiting: WaitingRows, check: &dyn Fn() -> Result<()>) -> Result<()> {
        let WaitingRows { mut file, added } = waiting;
        let mut columns = std::mem::take(&mut self.columns);
        for field in added.fields() {
            let shape = if *field.data_type() == DataType::Float64 { Shape::Float } else { Shape::Text };
            columns.widen_one(field.name(), shape);
        }
        file.rewind().on(&self.scratch)?;
        let mut file = BufReader::with_capacity(BATCH_BYTES, file);
        let mut has_more = true;
        while has_more && !self.is_closed {
            check()?;
            let mut lines = String::new();
            let mut cells = 0;
            while has_more && lines.len() < BATCH_BYTES && cells < BATCH_CELLS {
                has_more = file.read_line(&mut lines).on(&self.scratch)? > 0;
                cells += columns.len();
            }
            let (fields, arrays) = columns.arrays(&Vec::from_iter(lines.lines().map(Some)))?;
            let table = RecordBatch::try_new(arrow_schema::Schema::new(fields).into(), arrays);
            self.append(self.encoder.table(&table.map_err(Error::failure)?, 0)?)?;
        }
        Ok(())
    }

    /// Puts the file in place. `check` is asked now and then whether to go on.
    pub fn finish(mut self, check: &dyn Fn() -> Result<()>) -> Result<()> {
        if let Some(waiting) = self.waiting.take() {
            self.write_waiting(waiting, check)?;
        }
        if !self.has_bytes && self.encoder.packing != Packing::None {
            // A file of no bytes is no gzip file.
            self.write(&self.encoder.pack_member(Vec::new())?)?;
        }
        match self.body {
            Body::Bytes(destination) => destination.commit(),
            Body::Parquet(writer) => writer.finish().and_then(Destination::commit),
        }
        .on(&self.path)
    }
}

fn other_columns() -> Error {
    Error::input("its columns are not those of the input before it; write JSON Lines, or name a folder with -o FOLDER/")
}
