//! A Parquet column's values as the text of cells.

use super::blocks::Block;
use super::columns::Content;
use crate::formats::arrow::{Value, microseconds};
use crate::formats::pages::format_date;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, downcast_integer_array};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_schema::{DataType, Fields};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::schema::types::ColumnDescriptor;
use std::ops::Range;

fn is_decimal(leaf: &ColumnDescriptor) -> bool {
    leaf.converted_type() == ConvertedType::DECIMAL || matches!(leaf.logical_type_ref(), Some(LogicalType::Decimal(_)))
}

pub(super) fn content_of(leaf: &ColumnDescriptor) -> Content {
    use ConvertedType::{DATE, INTERVAL, TIME_MICROS, TIME_MILLIS, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
    let is_time = matches!(
        leaf.converted_type(),
        DATE | INTERVAL | TIME_MICROS | TIME_MILLIS | TIMESTAMP_MICROS | TIMESTAMP_MILLIS
    );
    let single = match (leaf.physical_type(), leaf.logical_type_ref()) {
        _ if is_time => Content::Time,
        (Physical::INT96, _) | (_, Some(LogicalType::Time(_) | LogicalType::Timestamp(_))) => Content::Time,
        _ if is_decimal(leaf) && leaf.type_scale() == 0 => Content::Integer,
        _ if is_decimal(leaf) => Content::Number,
        (Physical::FLOAT | Physical::DOUBLE, _) | (_, Some(LogicalType::Float16)) => Content::Number,
        (Physical::BOOLEAN, _) | (_, Some(LogicalType::Unknown)) => Content::Other,
        (Physical::INT32 | Physical::INT64, _) => Content::Integer,
        (Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY, _) => Content::Text,
    };
    match single {
        _ if leaf.max_rep_level() == 0 => single,
        Content::Integer => Content::IntegerList,
        Content::Number => Content::NumberList,
        _ => Content::Other,
    }
}

/// For each leaf in its order, the index of its column and then those of the members that lead to it.
pub(super) fn places_of_leaves(columns: &Fields) -> Vec<Vec<usize>> {
    fn within(kind: &DataType) -> Vec<Vec<usize>> {
        use DataType::*;
        match kind {
            Struct(members) => places_of_leaves(members),
            List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => within(item.data_type()),
            _ => vec![Vec::new()],
        }
    }
    let mut places = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        places.extend(within(column.data_type()).into_iter().map(|rest| [vec![index], rest].concat()));
    }
    places
}

/// Adds the cell of a row, or its cells if it holds a list. The column's type is looked at once, when this is made.
pub(super) type Render<'a> = Box<dyn Fn(usize, &mut Block) -> Result<(), String> + 'a>;

#[derive(Clone, Copy)]
pub(super) struct Form {
    /// Whether the items of a list make one cell.
    pub joins_lists: bool,
    /// Whether a date is written as in ISO 8601, and not as the number that is stored.
    pub spells_dates: bool,
}

/// The cells of the leaf that `members` lead to, as a table of attributes gives them.
pub(crate) fn attribute_cells(array: &dyn Array, members: &[usize]) -> Vec<Result<String, String>> {
    let render = renderer(array, members, Form { joins_lists: true, spells_dates: true });
    (0..array.len()).map(|row| Block::one_cell(|block| render(row, block))).collect()
}

/// Renders the leaf of `array` that `members` lead to.
pub(super) fn renderer<'a>(array: &'a dyn Array, members: &[usize], form: Form) -> Render<'a> {
    let render = of_valid(array, members, form);
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return render };
    Box::new(move |row, block| if nulls.is_null(row) { block.push_cell("") } else { render(row, block) })
}

fn of_valid<'a>(array: &'a dyn Array, members: &[usize], form: Form) -> Render<'a> {
    use DataType::*;
    let list = |items: &'a dyn Array, range: Box<dyn Fn(usize) -> Range<usize> + 'a>| -> Render<'a> {
        let render = renderer(items, members, form);
        Box::new(move |row, block| {
            let items = range(row);
            for item in items.clone() {
                if form.joins_lists && item > items.start {
                    block.continue_list();
                }
                render(item, block)?;
            }
            if items.is_empty() { block.push_cell("") } else { Ok(()) }
        })
    };
    fn between<O: ArrowNativeType>(offsets: &[O]) -> Box<dyn Fn(usize) -> Range<usize> + '_> {
        Box::new(|row| offsets[row].as_usize()..offsets[row + 1].as_usize())
    }
    match array.data_type() {
        Struct(_) if !members.is_empty() => renderer(array.as_struct().column(members[0]), &members[1..], form),
        List(_) => list(array.as_list::<i32>().values(), between(array.as_list::<i32>().value_offsets())),
        LargeList(_) => list(array.as_list::<i64>().values(), between(array.as_list::<i64>().value_offsets())),
        Map(..) => list(array.as_map().entries(), between(array.as_map().value_offsets())),
        &FixedSizeList(_, length) => {
            let length = length as usize;
            list(array.as_fixed_size_list().values(), Box::new(move |row| row * length..(row + 1) * length))
        }
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            let render = renderer(dictionary.values(), members, form);
            Box::new(move |row, block| render(keys[row], block))
        }
        Utf8 => {
            let texts = array.as_string::<i32>();
            Box::new(|row, block| block.push_cell(texts.value(row)))
        }
        Float16 => floats(array.as_primitive::<Float16Type>().values(), half::f16::to_f32),
        Float32 => floats(array.as_primitive::<Float32Type>().values(), |value| value),
        Float64 => floats(array.as_primitive::<Float64Type>().values(), |value| value),
        Date32 | Date64 | Timestamp(..) if form.spells_dates => {
            Box::new(|row, block| block.push_cell(&format_date(microseconds(array, row))))
        }
        kind if kind.is_temporal() => {
            let steps = array.to_data().buffers()[0].clone();
            if kind.primitive_width() == Some(4) {
                integers::<i32>(steps.into())
            } else {
                integers::<i64>(steps.into())
            }
        }
        kind => downcast_integer_array!(
            array => integers(array.values().clone()),
            _ => Box::new(move |row, block| {
                let text = Value::of(array, row).map_err(|error| error.to_string())?.into_text();
                // A decimal has no zeros at the end of its fraction.
                let has_fraction = kind.is_numeric() && text.contains('.');
                block.push_cell(if has_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { &text })
            })
        ),
    }
}

fn integers<T: ArrowNativeType + itoa::Integer>(values: ScalarBuffer<T>) -> Render<'static> {
    Box::new(move |row, block| block.push_cell(itoa::Buffer::new().format(values[row])))
}

/// Without a last `.0`, since pandas turns a column of integer ids with a gap into floats.
fn floats<'a, T: Copy, F: ryu::Float>(values: &'a [T], widen: impl Fn(T) -> F + 'a) -> Render<'a> {
    Box::new(move |row, block| {
        let mut digits = ryu::Buffer::new();
        let text = digits.format(widen(values[row]));
        block.push_cell(text.strip_suffix(".0").unwrap_or(text))
    })
}
