//! Parquet as a table. Only the columns in use are decoded, a batch at a time.

use super::blocks::{BLOCK, Block, Blocks};
use super::columns::{Column, Content, Schema};
use super::layout::Layout;
use super::opener::{Opener, ranged};
use super::parquet_values::{Form, Render, content_of, places_of_leaves, renderer};
use super::parts::Part;
use super::roles::Assigner;
use super::typed::{SPARSE, select};
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::arrow::{ParquetFile, ParquetRows, Rows};
use crate::formats::stream::Stream;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescPtr;
use serde_json::Value;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The second test keeps an id such as PAR1 from passing for the format's mark.
pub(super) fn is_parquet(magic: &[u8]) -> bool {
    magic.starts_with(b"PAR1")
        && magic.get(4).is_some_and(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

/// What the last column is called if it is only the number of the row.
const ROW_NUMBER: &str = "row number";

pub(super) fn columns(path: &Path, stream: Stream, opener: &Opener) -> Result<Vec<Column>> {
    Ok(stored_columns(ParquetFile::open(path, ranged(path, stream, b"PAR1", opener)?)?.footer()))
}

/// What pandas recorded of a data frame's index: the name of a column, or an object that describes a range.
fn pandas_index(metadata: &FileMetaData) -> Vec<Value> {
    let note = metadata.key_value_metadata().into_iter().flatten().find(|entry| entry.key == "pandas");
    let note: Option<Value> = note.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
    note.and_then(|note| note["index_columns"].as_array().cloned()).unwrap_or_default()
}

/// If `leaf` belongs to one of Spark's vectors, the position of the leaf that tells a dense one from a sparse one.
fn spark_vector_type(leaves: &[ColumnDescPtr], leaf: usize) -> Option<usize> {
    let root = leaves[leaf].path().parts().first()?;
    let field = |name: &str| {
        leaves.iter().position(|other| matches!(other.path().parts(), [own, field, ..] if own == root && field == name))
    };
    // Most leaves are not nested, and a table can have thousands.
    leaves[leaf].path().parts().get(1)?;
    field("indices").and(field("values")).and(field("type"))
}

/// A column for each leaf. The fields of a struct are called as in `meta.url`.
fn stored_columns(metadata: &FileMetaData) -> Vec<Column> {
    let schema = metadata.schema_descr();
    let leaves = schema.columns();
    let index = pandas_index(metadata);
    let column = |(position, leaf): (usize, &ColumnDescPtr)| {
        let root = schema.get_column_root_idx(position);
        let neighbours = [position.wrapping_sub(1), position + 1].into_iter().filter(|&other| other < leaves.len());
        let has_siblings = neighbours.map(|other| schema.get_column_root_idx(other)).any(|other| other == root);
        let path = leaf.path().parts();
        let is_vector = has_siblings && spark_vector_type(leaves, position).is_some();
        let is_values = is_vector && path[1] == "values";
        let name = path[..path.len().min(if has_siblings && !is_values { 2 } else { 1 })].join(".");
        let mut column = Column::new(name, if is_vector && !is_values { Content::Other } else { content_of(leaf) });
        column.is_index |= index.iter().any(|entry| entry.as_str() == Some(&column.name));
        column
    };
    leaves.iter().enumerate().map(column).collect()
}

/// The column that is not stored: a data frame's range index, or else the numbers of the rows.
fn counted_column(metadata: &FileMetaData, first_row: u64) -> (Column, Counter) {
    let range = pandas_index(metadata).into_iter().find(|entry| entry["kind"] == "range").unwrap_or_default();
    let start = range["start"].as_i64().unwrap_or(0);
    let name = range["name"].as_str();
    // Each frame of a folder starts its own plain index at 0.
    let next = if name.is_none() && start == 0 { first_row.into() } else { start.into() };
    let column = Column { is_index: true, ..Column::new(name.unwrap_or(ROW_NUMBER).to_owned(), Content::Integer) };
    (column, Counter { first: next, step: range["step"].as_i64().unwrap_or(1).into() })
}

pub(super) fn open(
    part: &Part,
    stream: Stream,
    schema: Schema,
    opener: &Opener,
    tally: &mut Tally,
) -> Result<(Layout, Box<dyn Blocks>)> {
    let path = &part.path;
    let options = &opener.options;
    let file = ParquetFile::open(path, ranged(path, stream, b"PAR1", opener)?)?;
    let metadata = file.footer();
    let leaves = metadata.schema_descr().columns();
    let mut columns = stored_columns(metadata);
    let (counted, counter) = counted_column(metadata, options.number_from.unwrap_or(0) + part.rows_before);
    let is_row_number = counted.name == ROW_NUMBER;
    if !is_row_number
        || (matches!(schema, Schema::Vectors | Schema::Labels | Schema::Attributes)
            && !columns.iter().any(|own| own.is_index))
    {
        columns.push(counted);
    }
    let (selected, layout) = select(Assigner { part, line: 1, columns: &columns, schema, options, tally })?;

    let has_labels = matches!(schema, Schema::Labels | Schema::RegionLabels);
    let mut fields = Vec::new();
    for (position, &leaf) in selected.iter().enumerate() {
        let is_label = has_labels && layout.positions[1] == Some(position);
        let is_coordinate = schema == Schema::Vectors && position > 0;
        let is_attribute = schema == Schema::Attributes && position > 0;
        if leaf == leaves.len() {
            tally.input(&part.input).is_numbered |= is_row_number;
            fields.push(ParquetField::Counted(counter));
        } else if leaves[leaf].max_rep_level() > i16::from(is_label || is_coordinate || is_attribute) {
            let message = format!("the column {:?} holds lists, not single values", columns[leaf].name);
            return Err(Error::at(path, 1, message));
        } else {
            if leaves[leaf].max_rep_level() > 0 {
                fields.extend(spark_vector_type(leaves, leaf).map(|leaf| ParquetField::VectorType { leaf }));
            }
            fields.push(ParquetField::Stored {
                leaf,
                form: Form { joins_lists: is_label || is_attribute, spells_dates: is_attribute },
            });
        }
    }
    let mut stored = Vec::from_iter(fields.iter().filter_map(|field| match *field {
        ParquetField::Stored { leaf, .. } | ParquetField::VectorType { leaf } => Some(leaf),
        ParquetField::Counted(_) => None,
    }));
    stored.sort_unstable();
    stored.dedup();
    let batches = file.rows(&stored, &|_| true, opener.memory)?;
    let places = stored.into_iter().zip(places_of_leaves(batches.schema.fields())).collect();
    Ok((layout, Box::new(ParquetBlocks { path: path.clone(), batches, fields, places, rows: 0 })))
}

enum ParquetField {
    Stored {
        leaf: usize,
        form: Form,
    },
    /// Adds no cell. One of Spark's vectors is sparse if its type is 0.
    VectorType {
        leaf: usize,
    },
    Counted(Counter),
}

/// A column that is not stored: pandas' range index, or the numbers of the rows.
#[derive(Clone, Copy)]
struct Counter {
    first: i128,
    step: i128,
}

struct ParquetBlocks {
    path: PathBuf,
    batches: ParquetRows,
    fields: Vec<ParquetField>,
    /// Where the batches have each leaf that is read.
    places: HashMap<usize, Vec<usize>>,
    /// How many were read.
    rows: u64,
}

impl ParquetBlocks {
    fn renderer<'a>(&self, field: &ParquetField, rows: &'a Rows) -> Render<'a> {
        let of_leaf = |leaf: usize, form: Form| {
            let place = &self.places[&leaf];
            renderer(rows.batch.column(place[0]), &place[1..], form)
        };
        match *field {
            ParquetField::Stored { leaf, form } => of_leaf(leaf, form),
            ParquetField::VectorType { leaf } => {
                let render = of_leaf(leaf, Form { joins_lists: true, spells_dates: false });
                Box::new(move |row, block| {
                    let start = block.text.len();
                    render(row, block)?;
                    let is_sparse = block.text[start..].starts_with('0');
                    block.text.truncate(start);
                    if is_sparse { Err(SPARSE.to_owned()) } else { Ok(()) }
                })
            }
            ParquetField::Counted(Counter { first, step }) => Box::new(move |row, block| {
                block.push_cell(itoa::Buffer::new().format(first + step * i128::from(rows.positions[row] - 1)))
            }),
        }
    }
}

impl Blocks for ParquetBlocks {
    fn next(&mut self, block: &mut Block, _: &mut Tally) -> Result<bool> {
        block.text.clear();
        block.first_line = self.rows + 1;
        while block.text.len() < BLOCK
            && let Some(rows) = self.batches.next().transpose()?
        {
            let renderers = Vec::from_iter(self.fields.iter().map(|field| self.renderer(field, &rows)));
            for (row, &position) in rows.positions.iter().enumerate() {
                for render in &renderers {
                    render(row, block).map_err(|why| Error::at(&self.path, position, why))?;
                }
                block.end_row();
            }
            self.rows += rows.positions.len() as u64;
        }
        Ok(!block.text.is_empty())
    }

    fn numbered_rows(&self) -> u64 {
        self.rows
    }
}
