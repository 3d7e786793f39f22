//! Documents as the rows of Arrow batches, from Parquet, an Arrow stream, CSV or TSV.
//!
//! A record is only the index of its row. Any thread reads its fields from the batch, which is not copied.

use super::cells::{items_of, text_at};
use crate::base::error::Result;
use crate::formats::arrow::{ParquetTraits, Rows};
use crate::formats::pages::fields::{Column, Document, Field, FieldName, Rank, position_of};
use crate::formats::pages::read_options::ReadOptions;
use crate::formats::tables::{CellForm, attribute_cells};
use arrow_schema::{DataType, Fields};
use std::sync::{Arc, OnceLock};

/// The index of a column, and then those of the members of its structs.
pub(super) type Place = Vec<usize>;

type Cells = Vec<Result<String, String>>;

#[derive(Clone)]
pub(crate) enum TableSource {
    Parquet(Arc<ParquetTraits>),
    Arrow,
    Delimited(CellForm),
}

/// Where the batches of one file have a document's fields.
pub(super) struct Places {
    pub fields: Vec<Column<Place>>,
    pub attributes: Vec<(String, Place)>,
}

impl Places {
    pub fn find(columns: &Fields, options: &ReadOptions) -> Result<Self, String> {
        let header = Vec::from_iter(columns.iter().map(|column| column.name().clone()));
        let find = |name: &FieldName| {
            let (place, kind) = place_of(columns, &name.name)?;
            let fits = match name.field {
                _ if name.rank == Rank::Chat => items_of(kind).is_some(),
                Field::Id => !options.is_for_labelling || !kind.is_nested(),
                _ => name.must_fit() || !(matches!(kind, DataType::Struct(_) | DataType::Map(..) | DataType::Boolean)),
            };
            fits.then_some(place)
        };
        let attributes =
            options.fields.locate_attributes(|name| Some((name.to_owned(), place_of(columns, name)?.0)))?;
        Ok(Self { fields: options.fields.locate(&header, find)?, attributes })
    }
}

/// A dot in `name` leads into a struct or a list of them, unless a column has it in its own name.
fn place_of<'a>(columns: &'a Fields, name: &str) -> Option<(Place, &'a DataType)> {
    let names = columns.iter().map(|column| column.name().as_str());
    if let Some(index) = position_of(names.clone(), name) {
        return Some((vec![index], columns[index].data_type()));
    }
    let (outer, inner) = name.split_once('.')?;
    let index = position_of(names, outer)?;
    let (rest, kind) = place_of(members_in(columns[index].data_type())?, inner)?;
    Some(([vec![index], rest].concat(), kind))
}

fn members_in(kind: &DataType) -> Option<&Fields> {
    match kind {
        DataType::Struct(members) => Some(members),
        _ => members_in(items_of(kind)?),
    }
}

/// Whether the Parquet leaf with this path lies at `place`. The path also has the names of the levels of lists.
pub(super) fn lies_at(path: &[String], columns: &Fields, place: &[usize]) -> bool {
    let column = &columns[place[0]];
    let is_inside = |members| (1..path.len()).any(|start| lies_at(&path[start..], members, &place[1..]));
    path[0] == *column.name() && (place.len() == 1 || members_in(column.data_type()).is_some_and(is_inside))
}

/// A batch of rows, and how to find their documents.
#[derive(Clone)]
pub(crate) struct Table {
    pub rows: Arc<Rows>,
    pub source: TableSource,
    pub(super) places: Arc<Places>,
    /// The cells of each attribute, which the first thread to read a row makes.
    pub(super) attributes: Arc<OnceLock<Vec<Cells>>>,
}

impl Table {
    /// The row that a record's bytes stand for.
    pub fn row_of(record: &[u8]) -> usize {
        record.first_chunk().map_or(0, |&bytes| usize::from_ne_bytes(bytes))
    }

    pub(crate) fn document(&self, row: usize) -> Result<Document<'_>, String> {
        let Rows { batch, faults, .. } = &*self.rows;
        if let Ok(found) = faults.binary_search_by_key(&row, |(row, _)| *row) {
            return Err(faults[found].1.clone());
        }
        let fault =
            |place: &Place, cause| format!("the column {:?} {cause}", batch.schema_ref().field(place[0]).name());
        let mut document = Document::default();
        for Column { field, place, .. } in &self.places.fields {
            let text = text_at(batch.column(place[0]), row, &place[1..], *field);
            document.add(*field, text.map_err(|cause| fault(place, cause))?);
        }
        let cells_at = |(_, place): &(String, Place)| attribute_cells(batch.column(place[0]), &place[1..]);
        let attributes = self.attributes.get_or_init(|| self.places.attributes.iter().map(cells_at).collect());
        for ((name, _), cells) in self.places.attributes.iter().zip(attributes) {
            let text = cells[row].as_deref().map_err(|cause| format!("the column {name:?}: {cause}"))?;
            document.attributes.push(match &self.source {
                TableSource::Delimited(form) => form.clone().canonical(name, text)?.to_owned().into(),
                _ => text.into(),
            });
        }
        Ok(document)
    }
}
