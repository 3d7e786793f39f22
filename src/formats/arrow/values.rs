//! Arrow's cells as text, for JSON and for delimited tables.

use crate::base::error::{Error, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array, downcast_temporal_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use std::borrow::Cow;

pub(crate) enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    /// A number, a truth value, a list or an object, as JSON spells it.
    Json(String),
    /// A number that JSON cannot spell, or a list or object that holds one, as Python's JSON spells it.
    NotFinite(String),
}

impl<'a> Value<'a> {
    pub fn of(array: &'a dyn Array, row: usize) -> Result<Self> {
        if array.is_null(row) {
            return Ok(Self::Null);
        }
        Ok(match array.data_type() {
            DataType::Null => Self::Null,
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(row).into()),
            DataType::LargeUtf8 => Self::Text(array.as_string::<i64>().value(row).into()),
            DataType::Utf8View => Self::Text(array.as_string_view().value(row).into()),
            DataType::Binary => Self::bytes(array.as_binary::<i32>().value(row)),
            DataType::LargeBinary => Self::bytes(array.as_binary::<i64>().value(row)),
            DataType::BinaryView => Self::bytes(array.as_binary_view().value(row)),
            DataType::FixedSizeBinary(16) => Self::Text(uuid(array.as_fixed_size_binary().value(row)).into()),
            DataType::FixedSizeBinary(_) => Self::Text(hexadecimal(array.as_fixed_size_binary().value(row)).into()),
            DataType::Boolean => Self::Json(array.as_boolean().value(row).to_string()),
            DataType::Float16 => Self::float(array.as_primitive::<Float16Type>().value(row).to_f32()),
            DataType::Float32 => Self::float(array.as_primitive::<Float32Type>().value(row)),
            DataType::Float64 => Self::float(array.as_primitive::<Float64Type>().value(row)),
            DataType::Decimal32(..) => Self::Json(array.as_primitive::<Decimal32Type>().value_as_string(row)),
            DataType::Decimal64(..) => Self::Json(array.as_primitive::<Decimal64Type>().value_as_string(row)),
            DataType::Decimal128(..) => Self::Json(array.as_primitive::<Decimal128Type>().value_as_string(row)),
            DataType::Decimal256(..) => Self::Json(array.as_primitive::<Decimal256Type>().value_as_string(row)),
            DataType::Duration(unit) => {
                Self::Text(duration(array, *unit, row).ok_or_else(|| unwritable(array.data_type()))?.into())
            }
            DataType::List(_) => Self::list(&array.as_list::<i32>().value(row))?,
            DataType::LargeList(_) => Self::list(&array.as_list::<i64>().value(row))?,
            DataType::FixedSizeList(..) => Self::list(&array.as_fixed_size_list().value(row))?,
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Self::nested("{}", members.map(|(field, column)| Ok((key(field.name()), Value::of(column, row)?))))?
            }
            DataType::Map(..) => {
                let entries = array.as_map().value(row);
                let (keys, values) = (entries.column(0), entries.column(1));
                let member = |entry| Ok((key(&Value::of(keys, entry)?.into_text()), Value::of(values, entry)?));
                Self::nested("{}", (0..entries.len()).map(member))?
            }
            DataType::Dictionary(..) => downcast_dictionary_array!(
                array => { Self::of(array.values(), array.key(row).unwrap_or(0))? }
                other => return Err(unwritable(other))
            ),
            kind if kind.is_integer() => downcast_integer_array!(
                array => { Self::Json(array.value(row).to_string()) }
                other => return Err(unwritable(other))
            ),
            _ => Self::Text(time(array, row).ok_or_else(|| unwritable(array.data_type()))?.into()),
        })
    }

    /// Some writers store text without saying so.
    fn bytes(bytes: &'a [u8]) -> Self {
        Self::Text(str::from_utf8(bytes).map_or_else(|_| hexadecimal(bytes).into(), Cow::Borrowed))
    }

    fn float(number: impl ryu::Float + Into<f64>) -> Self {
        let wide: f64 = number.into();
        if wide.is_finite() {
            Self::Json(ryu::Buffer::new().format(number).to_owned())
        } else {
            Self::NotFinite(wide.to_string().replace("inf", "Infinity"))
        }
    }

    fn list(items: &dyn Array) -> Result<Self> {
        Self::nested("[]", (0..items.len()).map(|item| Ok((String::new(), Value::of(items, item)?))))
    }

    /// Values between `brackets`, each after its key.
    fn nested<'b>(brackets: &str, items: impl Iterator<Item = Result<(String, Value<'b>)>>) -> Result<Self> {
        let mut is_finite = true;
        let mut texts = Vec::new();
        for item in items {
            let (key, value) = item?;
            is_finite &= !matches!(value, Value::NotFinite(_));
            texts.push(key + &value.into_json());
        }
        let json = format!("{}{}{}", &brackets[..1], texts.join(","), &brackets[1..]);
        Ok(if is_finite { Self::Json(json) } else { Self::NotFinite(json) })
    }

    pub fn write_json(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Text(text) => serde_json::to_writer(out, text).expect("memory takes any text"),
            Self::Json(json) => out.extend_from_slice(json.as_bytes()),
            Self::NotFinite(_) => {
                return Err(Error::input("JSON cannot hold NaN or an infinite number; write Parquet, CSV or TSV"));
            }
        }
        Ok(())
    }

    fn into_json(self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Text(text) => quoted(&text),
            Self::Json(json) | Self::NotFinite(json) => json,
        }
    }

    pub fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) => text,
            Self::Json(json) | Self::NotFinite(json) => json.into(),
        }
    }
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    quoted(name) + ":"
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Of 16 bytes.
pub(crate) fn uuid(bytes: &[u8]) -> String {
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hexadecimal).join("-")
}

/// As ISO 8601 spells it.
fn duration(array: &dyn Array, unit: TimeUnit, row: usize) -> Option<String> {
    let duration = match unit {
        TimeUnit::Second => array.as_primitive::<DurationSecondType>().value_as_duration(row),
        TimeUnit::Millisecond => array.as_primitive::<DurationMillisecondType>().value_as_duration(row),
        TimeUnit::Microsecond => array.as_primitive::<DurationMicrosecondType>().value_as_duration(row),
        TimeUnit::Nanosecond => array.as_primitive::<DurationNanosecondType>().value_as_duration(row),
    };
    duration.map(|duration| duration.to_string())
}

/// A date or time as ISO 8601 spells it. One that has a time zone is given in UTC.
fn time(array: &dyn Array, row: usize) -> Option<String> {
    downcast_temporal_array!(
        array => {
            match array.data_type() {
                DataType::Date32 | DataType::Date64 => array.value_as_date(row).map(|date| date.to_string()),
                DataType::Timestamp(_, None) => array.value_as_datetime(row).map(|time| format!("{time:?}")),
                DataType::Timestamp(..) => array.value_as_datetime(row).map(|time| format!("{time:?}Z")),
                _ => array.value_as_time(row).map(|time| time.to_string()),
            }
        }
        _ => None
    )
}

/// A date or a timestamp, in microseconds since 1970.
pub(crate) fn microseconds(array: &dyn Array, row: usize) -> i64 {
    let steps = downcast_temporal_array!(array => array.value(row).to_i64().unwrap_or(0), _ => 0);
    match array.data_type() {
        DataType::Date32 => steps.saturating_mul(86_400_000_000),
        DataType::Timestamp(TimeUnit::Second, _) => steps.saturating_mul(1_000_000),
        DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => steps.saturating_mul(1000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => steps.div_euclid(1000),
        _ => steps,
    }
}

fn unwritable(kind: &DataType) -> Error {
    Error::input(format_args!("a value of the type {kind} cannot be written as text; write Parquet"))
}
