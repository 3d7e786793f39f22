//! A cell of an Arrow batch as the text of a document's field.

use crate::formats::arrow::{Value, microseconds};
use crate::formats::pages::charset::encoding_of;
use crate::formats::pages::date::format_date;
use crate::formats::pages::fields::{Field, INNER_TEXTS, add_line};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, downcast_dictionary_array};
use arrow_schema::DataType;
use std::borrow::Cow;

/// The type of the items, if `kind` is a list.
pub(super) fn items_of(kind: &DataType) -> Option<&DataType> {
    match kind {
        DataType::List(item) | DataType::LargeList(item) => Some(item.data_type()),
        _ => None,
    }
}

/// The text that `members` lead to. A null is empty. The error completes a sentence that starts with the column's name.
pub(super) fn text_at<'a>(
    array: &'a dyn Array,
    row: usize,
    members: &[usize],
    field: Field,
) -> Result<Cow<'a, str>, String> {
    if array.is_null(row) {
        return Ok("".into());
    }
    let unusable = || format!("holds {}, which cannot be a document's {}", array.data_type(), field.role());
    let decoded = |bytes| encoding_of(bytes, "", field == Field::Html, "").decode(bytes).0;
    Ok(match array.data_type() {
        DataType::Binary => decoded(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => decoded(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => decoded(array.as_binary_view().value(row)),
        DataType::Float32 => {
            float(array.as_primitive::<Float32Type>().value(row).into(), f32::MANTISSA_DIGITS, field)?.into()
        }
        DataType::Float64 => float(array.as_primitive::<Float64Type>().value(row), f64::MANTISSA_DIGITS, field)?.into(),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => format_date(microseconds(array, row)).into(),
        DataType::List(_) if field != Field::Id => lines(&array.as_list::<i32>().value(row), members, field)?.into(),
        DataType::LargeList(_) if field != Field::Id => {
            lines(&array.as_list::<i64>().value(row), members, field)?.into()
        }
        DataType::Struct(_) if !members.is_empty() => {
            text_at(array.as_struct().column(members[0]), row, &members[1..], field)?
        }
        DataType::Struct(_) => {
            let mut text = None;
            for member in INNER_TEXTS.iter().filter_map(|name| array.as_struct().column_by_name(name)) {
                add_line(&mut text, text_at(member, row, &[], field)?);
            }
            text.ok_or_else(unusable)?
        }
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => text_at(array.values(), array.key(row).unwrap_or(0), members, field)?,
            _ => return Err(unusable())
        ),
        DataType::Boolean if field == Field::Label => array.as_boolean().value(row).to_string().into(),
        kind if kind.is_nested() || *kind == DataType::Boolean => return Err(unusable()),
        _ => Value::of(array, row).map_err(|_| unusable())?.into_text(),
    })
}

/// pandas turns a column of integers with a gap into floats, and writes the gap as NaN.
fn float(number: f64, exact_bits: u32, field: Field) -> Result<String, String> {
    if number.is_nan() {
        Ok(String::new())
    } else if field == Field::Id && (number.fract() != 0.0 || number.abs() >= f64::from(exact_bits).exp2()) {
        Err(format!("holds the float {number}, which may stand for several ids: save the ids as text or integers"))
    } else {
        Ok(number.to_string())
    }
}

/// A list, such as one of paragraphs or of a chat's turns, becomes lines.
fn lines(items: &dyn Array, members: &[usize], field: Field) -> Result<String, String> {
    let mut text = String::new();
    for item in 0..items.len() {
        text += &text_at(items, item, members, field)?;
        text.push('\n');
    }
    Ok(text)
}
