//! Turns rows and the columns that are added to them into pieces of an output, on any thread.

use super::objects::write_open;
use super::shape::Columns;
use super::warc::WarcRecord;
use crate::base::error::{Error, Result};
use crate::formats::arrow::{ParquetTraits, Value, quoted};
use crate::formats::formula::needs_guard;
use crate::formats::json::standard_json;
use crate::formats::pages::TableSource;
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Schema, SchemaRef};
use flate2::write::GzEncoder;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowFormat {
    Jsonl,
    /// With this separator.
    Delimited(u8),
    Parquet,
    Warc,
}

impl RowFormat {
    pub const CSV: Self = Self::Delimited(b',');
    pub const TSV: Self = Self::Delimited(b'\t');

    /// The format that a file's name asks for, if any.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        Some(
            match name.trim_end_matches(".gz").trim_end_matches(".zst").trim_end_matches(".zstd").rsplit_once('.')?.1 {
                "jsonl" | "ndjson" | "json" => Self::Jsonl,
                "csv" => Self::CSV,
                "tsv" | "tab" => Self::TSV,
                "parquet" | "pq" => Self::Parquet,
                "warc" | "wet" => Self::Warc,
                _ => return None,
            },
        )
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Jsonl => "jsonl",
            Self::TSV => "tsv",
            Self::Delimited(_) => "csv",
            Self::Parquet => "parquet",
            Self::Warc => "warc.gz",
        }
    }
}

/// Some consecutive rows of an output.
pub(crate) enum Piece {
    /// `header` is written once, before the first piece's `rows`. Both are compressed already if the encoder packs.
    Bytes { header: Vec<u8>, rows: Vec<u8> },
    /// With the traits of the Parquet file that it came from.
    Batch(RecordBatch, Option<Arc<ParquetTraits>>),
    /// JSON Lines on their way to a table, whose columns are known only after the last row.
    Untyped { lines: Vec<u8>, columns: Columns, added: SchemaRef },
}

/// How each piece is compressed, on its own. Readers take a run of such members for one stream.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    None,
    Gzip,
    Zstd,
}

#[derive(Clone, Copy)]
pub(crate) struct RowEncoder {
    pub format: RowFormat,
    pub(super) packing: Packing,
}

impl RowEncoder {
    pub fn new(format: RowFormat, path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let packing = match format {
            RowFormat::Parquet => Packing::None,
            _ if extension == "gz" => Packing::Gzip,
            // Some readers of text stop after the first frame, and zstd is fast enough on one thread.
            RowFormat::Warc if extension == "zst" || extension == "zstd" => Packing::Zstd,
            _ => Packing::None,
        };
        Self { format, packing }
    }

    /// JSON objects, each with its row of `added`. A table also gets the `columns` of the rows that were left out.
    pub fn objects(self, objects: &[&[u8]], columns: Columns, added: &RecordBatch) -> Result<Piece> {
        let mut lines = Vec::with_capacity(objects.iter().map(|object| object.len() + 80).sum());
        let names = json_names(added);
        for (row, object) in objects.iter().enumerate() {
            if self.format == RowFormat::Jsonl {
                write_open(object, &mut lines);
            } else {
                write_open(standard_json(object).as_bytes(), &mut lines);
            }
            write_members(added, &names, row, &mut lines)?;
        }
        match self.format {
            RowFormat::Jsonl => Ok(Piece::Bytes { header: Vec::new(), rows: self.pack(lines)? }),
            _ => Ok(Piece::Untyped { lines, columns, added: added.schema() }),
        }
    }

    /// The columns of `kept`, which come from `source`, and then those of `added`.
    pub fn columns(self, kept: &RecordBatch, source: &TableSource, added: &RecordBatch) -> Result<Piece> {
        let mut columns = kept.columns().to_vec();
        let mut unguarded = 0;
        match (source, self.format) {
            // Those cells were in a spreadsheet's reach already, and must come back unchanged.
            (TableSource::Delimited(_), RowFormat::Delimited(_)) => unguarded = columns.len(),
            (TableSource::Delimited(_), _) => columns = columns.iter().map(without_nulls).collect(),
            (TableSource::Parquet(traits), format) if format != RowFormat::Parquet => {
                if let Some(name) = &traits.intervals {
                    return Err(Error::input(format_args!("the column {name:?} holds intervals; write Parquet")));
                }
            }
            _ => {}
        }
        columns.extend_from_slice(added.columns());
        let fields = kept.schema_ref().fields().iter().chain(added.schema_ref().fields()).cloned();
        let table =
            RecordBatch::try_new(Schema::new(Vec::from_iter(fields)).into(), columns).map_err(Error::failure)?;
        match source {
            TableSource::Parquet(traits) if self.format == RowFormat::Parquet => {
                Ok(Piece::Batch(table, Some(traits.clone())))
            }
            _ => self.table(&table, unguarded),
        }
    }

    /// In CSV, text is kept from running as a formula, but for that in the first `unguarded` columns.
    pub fn table(self, table: &RecordBatch, unguarded: usize) -> Result<Piece> {
        let fields = table.schema_ref().fields();
        let mut names = hashbrown::HashSet::new();
        if !matches!(self.format, RowFormat::Delimited(_))
            && let Some(field) = fields.iter().find(|field| !names.insert(field.name()))
        {
            let name = field.name();
            return Err(Error::input(format_args!("two columns have the same name, {name:?}; write CSV or TSV")));
        }
        let mut rows = Vec::new();
        let mut header = Vec::new();
        match self.format {
            RowFormat::Parquet => return Ok(Piece::Batch(table.clone(), None)),
            RowFormat::Warc => return Err(Error::failure("a table was given to a WARC")),
            RowFormat::Jsonl => {
                let names = json_names(table);
                for row in 0..table.num_rows() {
                    rows.push(b'{');
                    write_members(table, &names, row, &mut rows)?;
                }
            }
            RowFormat::Delimited(separator) => {
                let write = |value: Value, column: usize, out: &mut Vec<u8>| {
                    write_cell(value, separator, column >= unguarded && separator == b',', out);
                    out.push(if column + 1 == fields.len() { b'\n' } else { separator });
                };
                for (column, field) in fields.iter().enumerate() {
                    let name = field.name();
                    write(if name.is_empty() { Value::Null } else { Value::Text(name.into()) }, column, &mut header);
                }
                for row in 0..table.num_rows() {
                    for (column, array) in table.columns().iter().enumerate() {
                        write(Value::of(array, row).map_err(in_column(table, column))?, column, &mut rows);
                    }
                }
            }
        }
        Ok(Piece::Bytes { header: self.pack(header)?, rows: self.pack(rows)? })
    }

    /// Each record is compressed on its own, so that an index can point at it.
    pub fn records(self, records: &[WarcRecord]) -> Result<Piece> {
        let mut rows = Vec::new();
        for record in records {
            let mut bytes = Vec::with_capacity(record.header.len() + record.block.len() + 64);
            record.write(&mut bytes);
            rows.extend(self.pack(bytes)?);
        }
        Ok(Piece::Bytes { header: Vec::new(), rows })
    }

    fn pack(self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if bytes.is_empty() { Ok(bytes) } else { self.pack_member(bytes) }
    }

    pub(super) fn pack_member(self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let packed = match self.packing {
            Packing::None => Ok(bytes),
            Packing::Zstd => zstd::bulk::compress(&bytes, 3),
            Packing::Gzip => {
                let mut member = GzEncoder::new(Vec::with_capacity(bytes.len() / 2), flate2::Compression::new(2));
                member.write_all(&bytes).and_then(|()| member.finish())
            }
        };
        packed.map_err(Error::failure)
    }
}

/// In a typed format, the empty cells of a text file are empty texts.
fn without_nulls(cells: &ArrayRef) -> ArrayRef {
    let (offsets, bytes, _) = cells.as_string::<i32>().clone().into_parts();
    Arc::new(StringArray::new(offsets, bytes, None))
}

fn in_column(table: &RecordBatch, column: usize) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("the column {:?}", table.schema_ref().field(column).name()))
}

/// Each column's name as a JSON key, with its colon.
fn json_names(table: &RecordBatch) -> Vec<String> {
    table.schema_ref().fields().iter().map(|field| quoted(field.name()) + ":").collect()
}

/// Appends one row's members to an open object, and ends its line.
fn write_members(table: &RecordBatch, names: &[String], row: usize, out: &mut Vec<u8>) -> Result<()> {
    for (column, (name, array)) in names.iter().zip(table.columns()).enumerate() {
        if column > 0 {
            out.push(b',');
        }
        out.extend_from_slice(name.as_bytes());
        Value::of(array, row).and_then(|value| value.write_json(out)).map_err(in_column(table, column))?;
    }
    out.extend_from_slice(b"}\n");
    Ok(())
}

/// Quotes what a reader would otherwise split, trim or take for a null.
fn write_cell(value: Value, separator: u8, is_guarded: bool, out: &mut Vec<u8>) {
    if matches!(value, Value::Null) {
        return;
    }
    let mut text = value.into_text();
    if is_guarded && needs_guard(&text) && text != "-Infinity" {
        text.to_mut().insert(0, '\'');
    }
    let bytes = text.as_bytes();
    let is_plain = memchr::memchr3(b'"', b'\n', b'\r', bytes).is_none()
        && !bytes.is_empty()
        && !bytes.contains(&separator)
        && bytes.trim_ascii().len() == bytes.len();
    if is_plain {
        out.extend_from_slice(bytes);
    } else {
        out.push(b'"');
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    }
}
