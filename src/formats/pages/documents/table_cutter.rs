//! Cuts a table of documents into its rows, a batch at a time.

use super::table::{Places, Table, TableSource, lies_at};
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::arrow::{ParquetFile, Rows};
use crate::formats::pages::batch::{Cut, Cutter, PageBatch};
use crate::formats::pages::fields::NameSet;
use crate::formats::pages::read_options::ReadOptions;
use crate::formats::ranged::RangedFile;
use crate::formats::stream::Stream;
use crate::formats::tables::CellReader;
use crate::formats::tables::parquet_faults::guarded;
use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_schema::{DataType, SchemaRef};
use std::io;
use std::path::Path;

/// The inner error says why a file holds no documents.
type Opening = Result<Result<TableCutter, String>>;

pub(crate) struct TableCutter {
    batches: Box<dyn Iterator<Item = Result<Rows>> + Send>,
    table: Table,
    next_row: usize,
    warnings: Vec<String>,
}

impl TableCutter {
    /// Reads the row groups for which `is_mine`.
    pub fn parquet(path: &Path, is_mine: &dyn Fn(usize) -> bool, options: &ReadOptions, read: &BytesRead) -> Opening {
        let file = ParquetFile::open(path, RangedFile::open(path, read)?)?;
        let schema = file.schema();
        let places = match Places::find(schema.fields(), options) {
            Ok(places) => places,
            Err(cause) => return Ok(Err(cause)),
        };
        let is_needed = |&leaf: &usize| {
            let path = file.leaves()[leaf].path().parts();
            options.is_for_labelling || places.fields.iter().any(|own| lies_at(path, schema.fields(), &own.place))
        };
        let leaves = Vec::from_iter((0..file.leaves().len()).filter(is_needed));
        let source = TableSource::Parquet(file.traits.clone());
        let rows = file.rows(&leaves, is_mine, options.decoder_bytes)?;
        Ok(Self::new(rows.schema.clone(), rows, source, options))
    }

    /// An Arrow stream, as Hugging Face's `save_to_disk` writes it. `stream` is decompressed.
    pub fn arrow(path: &Path, stream: Stream, options: &ReadOptions) -> Opening {
        let path = path.to_owned();
        let damaged = |cause| format!("the Arrow stream is damaged or uses an unsupported feature ({cause})");
        let opened = guarded(|| StreamReader::try_new(stream, None).map_err(damaged));
        let mut reader = opened.map_err(|why| Error::at(&path, 1, why))?;
        let schema = reader.schema();
        let mut next_row = 1;
        let batches = std::iter::from_fn(move || {
            let first = next_row;
            let batch = guarded(|| reader.next().transpose().map_err(damaged)).transpose()?;
            Some(batch.map_err(|why| Error::at(&path, first, why)).map(|batch| {
                next_row += batch.num_rows() as u64;
                Rows::new(batch, (first..next_row).collect())
            }))
        });
        Ok(Self::new(schema, batches, TableSource::Arrow, options))
    }

    /// `stream` is decompressed.
    pub fn delimited(path: &Path, stream: Stream, options: &ReadOptions) -> Opening {
        let is_header = |row: &[String]| {
            let columns = row.iter().map(|name| arrow_schema::Field::new(name, DataType::Utf8, true)).collect();
            Places::find(&columns, options).is_ok()
        };
        // A row that is too large must be read whole to be passed over.
        let longest_row = 2 * options.page_bytes;
        let reader =
            CellReader::open(path, stream, &options.tables, longest_row, options.is_for_labelling, &is_header)?;
        let source = TableSource::Delimited(reader.form.clone());
        Ok(Self::new(reader.schema.clone(), reader, source, options))
    }

    fn new(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<Rows>> + Send + 'static,
        source: TableSource,
        options: &ReadOptions,
    ) -> Result<Self, String> {
        let places = Places::find(schema.fields(), options)?.into();
        let rows = Rows::new(RecordBatch::new_empty(schema), Vec::new()).into();
        let table = Table { rows, source, places, attributes: Default::default() };
        Ok(Self { batches: Box::new(batches), table, next_row: 0, warnings: Vec::new() })
    }

    fn is_used_up(&self) -> bool {
        self.next_row == self.table.rows.positions.len()
    }
}

impl Cutter for TableCutter {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        while self.is_used_up() {
            let Some(mut rows) = self.batches.next().transpose().map_err(io::Error::other)? else {
                return Ok(Cut::End);
            };
            self.warnings.append(&mut rows.warnings);
            self.table.rows = rows.into();
            self.table.attributes = Default::default();
            self.next_row = 0;
        }
        bytes.extend(self.next_row.to_ne_bytes());
        self.next_row += 1;
        Ok(Cut::Record { header: 0, is_too_large: false })
    }

    fn position(&self) -> u64 {
        self.next_row.checked_sub(1).map_or(0, |row| self.table.rows.positions[row])
    }

    fn found_names(&self) -> NameSet {
        self.table.places.fields.iter().map(|column| 1 << column.index).sum()
    }

    fn ends_chunk(&self, _: &PageBatch) -> bool {
        self.is_used_up()
    }

    fn table(&self) -> Option<Table> {
        Some(self.table.clone())
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
