//! One file of results, which is replaced in one step.

use super::batches::BatchBuilder;
use super::destination::{self, Destination};
use super::parquet::ParquetWriter;
use super::{Column, Encoder, Format};
use crate::base::error::{Error, OnPath, Result};
use crate::runtime::host::KeptTable;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Keeps each batch of a table in memory far below the 2 GiB that Arrow allows a column of texts.
const BATCH_BYTES: usize = 16 << 20;
/// The rows of a Parquet file are encoded a few at a time, and stored in groups that take so much memory.
const PARQUET_BATCH_BYTES: usize = 256 << 10;
const GROUP_BYTES: usize = 4 << 20;

/// A table being written. Dropped without [`Output::finish`], it leaves an earlier file as it was.
pub(crate) struct Output {
    path: PathBuf,
    body: Body,
}

enum Body {
    /// The header waits for the first rows, so that a run that fails before them prints nothing.
    Text {
        destination: Box<Destination>,
        header: Vec<u8>,
    },
    Parquet {
        builder: BatchBuilder,
        writer: Box<ParquetWriter>,
    },
    Memory {
        builder: BatchBuilder,
        table: KeptTable,
    },
}

impl Output {
    /// Writes to standard output if `path` is absent or `-`. A name ending in `.gz` or `.zst` is compressed.
    pub fn create(path: Option<&Path>, format: Format, columns: &[Column]) -> Result<Self> {
        let path = path.unwrap_or(Path::new("-"));
        check_ending(path)?;
        let destination = Destination::open(path)?;
        let path = destination::name(path).to_owned();
        let body = match format {
            Format::Parquet => Body::Parquet {
                builder: BatchBuilder::new(columns),
                writer: Box::new(ParquetWriter::new(destination, GROUP_BYTES)),
            },
            _ => Body::Text { destination: Box::new(destination), header: Encoder::new(format, columns).header() },
        };
        Ok(Self { path, body })
    }

    /// Adds its rows to `table`, as Arrow batches. They must come from an [`Encoder`] for Parquet.
    pub(super) fn in_memory(table: KeptTable, columns: &[Column]) -> Self {
        Self { path: "the table".into(), body: Body::Memory { builder: BatchBuilder::new(columns), table } }
    }

    /// Adds whole rows from an [`Encoder`] of the same format and columns.
    pub fn append(&mut self, rows: &[u8]) -> Result<()> {
        match &mut self.body {
            Body::Text { destination, header } => {
                destination.write_all(&std::mem::take(header)).and_then(|()| destination.write_all(rows))
            }
            Body::Parquet { builder, writer } => {
                builder.append(rows, PARQUET_BATCH_BYTES, |batch| writer.append(&batch, None))
            }
            Body::Memory { builder, table } => builder.append(rows, BATCH_BYTES, |batch| {
                table.push(batch);
                Ok(())
            }),
        }
        .on(&self.path)
    }

    pub fn finish(self) -> Result<()> {
        Self::finish_with(Some(self), || Ok(()))
    }

    /// Runs `commit` when the last byte is on disk and before the file is replaced, so that a full disk stops both.
    pub fn finish_with(output: Option<Self>, commit: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(mut output) = output else { return commit() };
        output.append(&[])?;
        let sealed = match output.body {
            Body::Text { destination, .. } => destination.seal(),
            Body::Parquet { mut builder, mut writer } => {
                builder.take().and_then(|batch| writer.append(&batch, None)).on(&output.path)?;
                writer.finish().and_then(Destination::seal)
            }
            Body::Memory { mut builder, table } => {
                table.push(builder.take().on(&output.path)?);
                return commit();
            }
        };
        let sealed = sealed.on(&output.path)?;
        commit()?;
        sealed.put_in_place().on(&output.path)
    }
}

/// Gives `path` this content, or leaves it as it was.
pub(crate) fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    let mut destination = Destination::open(path)?;
    destination.write_all(content).and_then(|()| destination.commit()).on(destination::name(path))
}

/// Writes to standard output. A closed pipe is success.
pub(crate) fn print(text: &str) -> Result<()> {
    replace_file(Path::new("-"), text.as_bytes())
}

/// Refuses a name that promises a format which is not written, since the file would hold text all the same.
fn check_ending(path: &Path) -> Result<()> {
    const UNWRITTEN: &str = "npy npz mtx xlsx xls ods feather arrow ipc orc avro h5 hdf5 pkl pickle rds rdata mat \
                             sqlite sqlite3 db duckdb zip xz bz2 lz4";
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.trim_end_matches(".gz").trim_end_matches(".zst").rsplit_once('.') {
        Some((_, ending)) if UNWRITTEN.split(' ').any(|unwritten| unwritten == ending) => {
            Err(Error::input(format_args!(
                "{}: .{ending} files are not written; end the name in .tsv, .csv, .jsonl or .parquet",
                path.display()
            )))
        }
        _ => Ok(()),
    }
}

/// Fails if `path` is an ordinary file, present or not, that could not be replaced.
pub(crate) fn check_writable(path: &Path) -> Result<()> {
    check_ending(path)?;
    // Opening a pipe twice would end its reader.
    let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    if is_special { Ok(()) } else { Destination::open(path).map(drop) }
}
