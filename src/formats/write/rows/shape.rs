//! Finds the types that JSON values have, and makes Arrow columns of them.

use crate::base::error::{Error, Result};
use crate::formats::json::{Member, describe, items, members, standard_json};
use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Fields};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Deeper values stay JSON text.
const DEEPEST: usize = 16;
/// An object with more names than this is a map, and no row.
const MOST_COLUMNS: usize = 2000;
/// Larger whole numbers do not survive as floats.
const EXACT_IN_A_FLOAT: u64 = 1 << 53;

/// The narrowest type that holds all values seen so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    #[default]
    Null,
    Boolean,
    Integer,
    LargeInteger,
    Float,
    /// Strings, and the JSON of values that share no other type.
    Text,
    List(Box<Shape>),
    Object(Columns),
}

/// The members that objects have, in the order in which they were first seen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    named: Vec<(String, Shape)>,
    positions: BTreeMap<String, usize>,
}

impl Shape {
    fn of(json: &str, depth: usize) -> Result<Self> {
        Ok(match json.as_bytes().first() {
            None | Some(b'n') => Self::Null,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'[') if depth < DEEPEST => {
                let mut shape = Self::Null;
                for item in items(json).map_err(bad_json)? {
                    shape.widen(Self::of(item, depth + 1)?);
                }
                Self::List(Box::new(shape))
            }
            Some(b'{') if depth < DEEPEST => {
                let mut columns = Columns::default();
                for Member { name, value } in members(json).map_err(bad_json)? {
                    columns.widen_one(&name, Self::of(value, depth + 1)?);
                }
                Self::object(columns)
            }
            Some(b'"' | b'[' | b'{') => Self::Text,
            Some(_) => match json.parse::<i64>() {
                Ok(number) if number.unsigned_abs() <= EXACT_IN_A_FLOAT => Self::Integer,
                Ok(_) => Self::LargeInteger,
                Err(_) if json.contains(['.', 'e', 'E']) => Self::Float,
                Err(_) => Self::Text,
            },
        })
    }

    fn object(columns: Columns) -> Self {
        if columns.named.len() > MOST_COLUMNS { Self::Text } else { Self::Object(columns) }
    }

    fn widen(&mut self, other: Self) {
        use Shape::*;
        *self = match (std::mem::take(self), other) {
            (Null, shape) | (shape, Null) => shape,
            (Boolean, Boolean) => Boolean,
            (Integer, Integer) => Integer,
            (Integer | LargeInteger, Integer | LargeInteger) => LargeInteger,
            (Integer | Float, Integer | Float) => Float,
            (List(mut item), List(other)) => {
                item.widen(*other);
                List(item)
            }
            (Object(mut columns), Object(others)) => {
                for (name, shape) in others.named {
                    columns.widen_one(&name, shape);
                }
                Self::object(columns)
            }
            _ => Text,
        };
    }

    /// A column of values that have this shape. None stands for null.
    fn array(&self, values: &[Option<&str>]) -> Result<ArrayRef> {
        let nulls = || Some(NullBuffer::from_iter(values.iter().map(Option::is_some)));
        Ok(match self {
            Self::Boolean => Arc::new(BooleanArray::from_iter(values.iter().map(|value| parsed::<bool>(*value)))),
            Self::Integer | Self::LargeInteger => {
                Arc::new(Int64Array::from_iter(values.iter().map(|value| parsed::<i64>(*value))))
            }
            Self::Float => Arc::new(Float64Array::from_iter(values.iter().map(|value| parsed::<f64>(*value)))),
            Self::List(shape) => {
                let lists = values
                    .iter()
                    .map(|value| items(value.unwrap_or("[]")).map_err(bad_json))
                    .collect::<Result<Vec<_>>>()?;
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
                let all = shape.array(&Vec::from_iter(lists.into_iter().flatten().map(unless_null)))?;
                let field = Field::new_list_field(all.data_type().clone(), true);
                Arc::new(ListArray::try_new(field.into(), offsets, all, nulls()).map_err(Error::failure)?)
            }
            // Parquet has no group without columns.
            Self::Object(columns) if !columns.named.is_empty() => {
                let (fields, arrays) = columns.arrays(values)?;
                Arc::new(StructArray::try_new(fields, arrays, nulls()).map_err(Error::failure)?)
            }
            Self::Null | Self::Text | Self::Object(_) => {
                Arc::new(values.iter().map(|value| value.map(text).transpose()).collect::<Result<StringArray>>()?)
            }
        })
    }
}

impl Columns {
    /// Takes in one row. Unless `is_typed`, every column is text, which keeps the spelling of numbers.
    pub fn add_row(&mut self, object: &[u8], is_typed: bool) -> Result<()> {
        for Member { name, value } in members(&standard_json(object)).map_err(bad_json)? {
            self.widen_one(&name, if is_typed { Shape::of(value, 0)? } else { Shape::Text });
        }
        self.check_count()
    }

    /// Takes in the columns of later rows.
    pub fn widen(&mut self, others: Self) -> Result<()> {
        for (name, shape) in others.named {
            self.widen_one(&name, shape);
        }
        self.check_count()
    }

    pub(super) fn widen_one(&mut self, name: &str, shape: Shape) {
        if let Some(&position) = self.positions.get(name) {
            self.named[position].1.widen(shape);
        } else {
            self.positions.insert(name.to_owned(), self.named.len());
            self.named.push((name.to_owned(), shape));
        }
    }

    fn check_count(&self) -> Result<()> {
        if self.named.len() > MOST_COLUMNS {
            return Err(Error::input(format_args!("the documents have over {MOST_COLUMNS} fields; write JSON Lines")));
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.named.len()
    }

    /// The columns of objects that were all taken in.
    pub(super) fn arrays(&self, objects: &[Option<&str>]) -> Result<(Fields, Vec<ArrayRef>)> {
        let mut cells = vec![vec![None; objects.len()]; self.named.len()];
        for (row, object) in objects.iter().enumerate() {
            for Member { name, value } in members(object.unwrap_or("{}")).map_err(bad_json)? {
                if let Some(&position) = self.positions.get(&*name) {
                    cells[position][row] = unless_null(value);
                }
            }
        }
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        for ((name, shape), cells) in self.named.iter().zip(cells) {
            let array = shape.array(&cells)?;
            fields.push(Field::new(name, array.data_type().clone(), true));
            arrays.push(array);
        }
        Ok((fields.into(), arrays))
    }
}

fn bad_json(fault: serde_json::Error) -> Error {
    Error::input(describe(&fault))
}

fn unless_null(json: &str) -> Option<&str> {
    (json != "null").then_some(json)
}

fn parsed<T: std::str::FromStr>(json: Option<&str>) -> Option<T> {
    json?.parse().ok()
}

fn text(json: &str) -> Result<String> {
    match json {
        // That is how `standard_json` spells them.
        "1e999" | "-1e999" => Ok(json.replace("1e999", "Infinity")),
        _ if json.starts_with('"') => serde_json::from_str(json).map_err(bad_json),
        _ => Ok(json.to_owned()),
    }
}
