//! What each column of attributes holds, and the regions that its cells stand for.

use super::dates::{PART_NAMES, choose_format, date_parts, read_date};
use super::scale::Scale;
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::ingest::cells::split_cell;
use crate::ingest::records::StoredRows;
use crate::store::StoreMetadata;
use crate::store::codec::text;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const NOTE: &str = "attributes";
/// A column of text is left out if nearly all of at least this many cells differ.
const LEAST_CELLS_TO_SKIP: usize = 100;
/// Longer categories are told apart by their start.
pub(super) const CATEGORY_BYTES: usize = 200;

/// The schema of each family of attributes. Stores and model files hold it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AttributeSchemas(pub Vec<AttributeSchema>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AttributeSchema {
    pub family: FamilyId,
    pub(super) columns: BTreeMap<String, ColumnEncoding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ColumnEncoding {
    /// A cell that is no number, such as `unknown`, is a category.
    Number(Scale),
    /// A scale for each part of a date. Those with one knot say nothing, and are left out.
    Date {
        format: String,
        parts: Vec<Scale>,
    },
    Category,
    /// Names or free text, which no two rows share.
    Unique,
    /// No row has a value.
    Empty,
}

impl ColumnEncoding {
    /// From a sample of its cells that are not empty.
    pub fn infer(name: &str, cells: &[&str]) -> Result<Self> {
        if cells.is_empty() {
            return Ok(Self::Empty);
        }
        let numbers = Vec::from_iter(cells.iter().filter_map(|cell| read_number(cell)));
        let has_codes =
            cells.iter().any(|cell| matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]) && read_number(cell).is_some());
        if 2 * numbers.len() > cells.len() && !has_codes {
            return Ok(Self::Number(Scale::of(name.to_owned(), numbers, false)));
        }
        let ambiguous = |_| {
            Error::input(format_args!(
                "the attribute {name:?} has dates such as {:?}, whose day and month cannot be told apart; write them as YYYY-MM-DD",
                cells[0]
            ))
        };
        if let Some(format) = choose_format(cells).map_err(ambiguous)? {
            let dates = Vec::from_iter(cells.iter().filter_map(|cell| read_date(cell, format)).map(date_parts));
            let scale = |(part, suffix): (usize, &&str)| {
                let values = dates.iter().map(|date| date[part]).collect();
                Scale::of(format!("{name}{suffix}"), values, part == 0)
            };
            return Ok(Self::Date {
                format: format.to_owned(),
                parts: PART_NAMES.iter().enumerate().map(scale).collect(),
            });
        }
        let distinct = HashSet::<_>::from_iter(cells).len();
        let is_unique = cells.len() >= LEAST_CELLS_TO_SKIP && 50 * distinct > 49 * cells.len();
        Ok(if is_unique { Self::Unique } else { Self::Category })
    }

    fn is_used(&self) -> bool {
        !matches!(self, Self::Unique | Self::Empty)
    }

    /// `region` is only a buffer.
    fn derive(&self, name: &str, cell: &str, region: &mut String, emit: &mut impl FnMut(&[u8], f32)) {
        if let Self::Number(scale) = self
            && let Some(value) = read_number(cell)
        {
            scale.derive(value, emit);
        } else if let Self::Date { format, parts } = self
            && let Some(time) = read_date(cell, format)
        {
            for (scale, value) in parts.iter().zip(date_parts(time)).filter(|(scale, _)| scale.knots.len() > 1) {
                scale.derive(value, emit);
            }
        } else {
            region.clear();
            match cell {
                "" => region.extend([name, " is empty"]),
                _ => region.extend([name, " = ", &cell[..cell.floor_char_boundary(CATEGORY_BYTES)]]),
            }
            emit(region.as_bytes(), 1.0);
        }
    }
}

fn read_number(cell: &str) -> Option<f64> {
    fast_float2::parse(cell).ok().filter(|value: &f64| value.is_finite())
}

/// A point's columns and values in one family, in order. A column comes twice only if it has two values.
pub(super) fn cells_of(rows: StoredRows<'_>, family: FamilyId) -> Vec<(&str, &str)> {
    let entries = rows.runs().filter(|(own, _)| *own == family).flat_map(|(_, entries)| entries);
    let mut cells =
        Vec::from_iter(entries.map(|(name, _)| split_cell(name)).map(|(column, value)| (text(column), text(value))));
    cells.sort_unstable_by(|a, b| a.0.cmp(b.0).then(b.1.cmp(a.1)));
    cells.dedup_by(|later, first| later.0 == first.0 && (later.1 == first.1 || later.1.is_empty()));
    cells
}

impl AttributeSchema {
    /// The names of the columns that become regions.
    pub fn used_columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|(_, column)| column.is_used()).map(|(name, _)| name.as_str())
    }

    /// The column that a region is a category or the gap of.
    pub fn column_of_category(&self, region: &str) -> Option<&str> {
        let names = region.rmatch_indices(" = ").map(|(end, _)| &region[..end]).chain(region.strip_suffix(" is empty"));
        names.filter_map(|name| self.columns.get_key_value(name)).map(|(name, _)| name.as_str()).next()
    }

    /// The numbers that vary, among them the parts of dates.
    pub fn scales(&self) -> impl Iterator<Item = &Scale> {
        let scales = self.columns.values().flat_map(|column| match column {
            ColumnEncoding::Number(scale) => std::slice::from_ref(scale),
            ColumnEncoding::Date { parts, .. } => parts,
            _ => &[],
        });
        scales.filter(|scale| scale.knots.len() > 1)
    }

    /// Emits the region and weight of each membership of a row. It has a canonical cell for each of the used columns.
    pub fn derive<'c>(&self, cells: impl IntoIterator<Item = &'c str>, mut emit: impl FnMut(&[u8], f32)) {
        let mut region = String::new();
        for ((name, column), cell) in self.columns.iter().filter(|(_, column)| column.is_used()).zip(cells) {
            column.derive(name, cell, &mut region, &mut emit);
        }
    }
}

impl AttributeSchemas {
    pub fn of(metadata: &StoreMetadata) -> Result<Self> {
        Ok(metadata.note(NOTE)?.unwrap_or_default())
    }

    pub(super) fn save(&self, metadata: &mut StoreMetadata) -> Result<()> {
        metadata.set_note(NOTE, self)
    }

    /// Refuses a point with two values in one column.
    pub fn check(&self, key: &[u8], rows: StoredRows) -> Result<()> {
        for schema in &self.0 {
            if let Some([(column, one), (_, other)]) =
                cells_of(rows, schema.family).windows(2).find(|pair| pair[0].0 == pair[1].0)
            {
                return Err(Error::input(format_args!(
                    "the id {:?} has two rows of attributes, whose {column:?} is {other:.40?} and {one:.40?}; keep one row \
                     for each id, or name the column of the ids with --column id=NAME",
                    text(key)
                )));
            }
        }
        Ok(())
    }

    /// Whether a point has a value in a column that had none at the last build.
    pub fn lack_a_column_of(&self, rows: StoredRows) -> bool {
        self.0.iter().any(|schema| {
            let is_new = |name| matches!(schema.columns.get(name), None | Some(ColumnEncoding::Empty));
            cells_of(rows, schema.family).into_iter().any(|(name, value)| !value.is_empty() && is_new(name))
        })
    }

    /// The first column in use that a point's row does not have, not even as a gap.
    pub fn column_missing_from(&self, rows: StoredRows) -> Option<&str> {
        self.0.iter().find_map(|schema| {
            let cells = cells_of(rows, schema.family);
            let is_missing = |name: &&str| cells.binary_search_by_key(name, |cell| cell.0).is_err();
            if cells.is_empty() { None } else { schema.used_columns().find(is_missing) }
        })
    }

    /// Emits the family, region and weight of each membership that a point's cells stand for.
    pub fn derive(&self, rows: StoredRows, mut emit: impl FnMut(FamilyId, &[u8], f32)) {
        for schema in &self.0 {
            let cells = cells_of(rows, schema.family);
            let value = |name| cells.binary_search_by_key(&name, |cell| cell.0).map_or("", |found| cells[found].1);
            if !cells.is_empty() {
                schema.derive(schema.used_columns().map(value), |region, weight| emit(schema.family, region, weight));
            }
        }
    }
}
