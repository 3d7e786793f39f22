//! Arrow batches to Parquet. Rows that come from Parquet keep their input's compression, annotations and footer.

use super::destination::Destination;
use crate::formats::arrow::ParquetTraits;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Schema};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io;

/// Spark reads only the columns that this key lists.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
/// Schemas that would hide the new columns. Their readers do without them.
const OTHER_SCHEMAS: [&str; 3] = ["parquet.avro.schema", "avro.schema", "iceberg.schema"];
/// Each column's dictionary takes memory before its first value.
const MOST_DICTIONARIES: usize = 100;
/// Texts of more bytes seldom repeat, and nobody filters by their range.
const LONG_TEXT: usize = 200;

/// Takes its columns from the first batch.
pub(super) struct ParquetWriter {
    /// Until the first batch.
    destination: Option<Destination>,
    writer: Option<ArrowWriter<Destination>>,
    group_bytes: usize,
}

impl ParquetWriter {
    /// A row group ends when it holds `group_bytes` of memory.
    pub fn new(destination: Destination, group_bytes: usize) -> Self {
        Self { destination: Some(destination), writer: None, group_bytes }
    }

    pub fn append(&mut self, batch: &RecordBatch, traits: Option<&ParquetTraits>) -> io::Result<()> {
        if let Some(destination) = self.destination.take() {
            self.writer = Some(start(destination, batch, traits).map_err(to_io)?);
        }
        let writer = self.writer.as_mut().ok_or_else(never_started)?;
        writer.write(batch).map_err(to_io)?;
        if writer.memory_size() >= self.group_bytes {
            writer.flush().map_err(to_io)?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<Destination> {
        match self.writer {
            Some(writer) => writer.into_inner().map_err(to_io),
            None => self.destination.ok_or_else(never_started),
        }
    }
}

fn never_started() -> io::Error {
    io::Error::other("the Parquet file could not be started")
}

/// Keeps the kind of an I/O error, which tells a full disk.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

fn start(
    destination: Destination,
    first: &RecordBatch,
    traits: Option<&ParquetTraits>,
) -> Result<ArrowWriter<Destination>> {
    let converted = ArrowSchemaConverter::new().convert(first.schema_ref())?;
    let annotated = traits.map_or(&[][..], |traits| &traits.annotated);
    let as_read = |field: &TypePtr| annotated.iter().find(|own| own.name() == field.name()).unwrap_or(field).clone();
    let fields = converted.root_schema().get_fields().iter().map(as_read).collect();
    let schema = SchemaDescriptor::new(Type::group_type_builder("schema").with_fields(fields).build()?.into());

    let footer = footer(traits.map_or(&[], |traits| &traits.footer), first.schema_ref());
    // pyarrow finds the keys only in Arrow's own schema.
    let keys = footer.iter().filter_map(|entry| Some((entry.key.clone(), entry.value.clone()?)));
    let arrow_schema = Schema::new(first.schema_ref().fields().clone()).with_metadata(keys.collect::<HashMap<_, _>>());

    // An index of pages would stay in memory until the end.
    let mut properties = WriterProperties::builder()
        .set_compression(traits.map_or(Compression::SNAPPY, |traits| traits.compression))
        .set_key_value_metadata(Some(footer))
        .set_dictionary_enabled(schema.num_columns() <= MOST_DICTIONARIES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for (field, column) in first.schema_ref().fields().iter().zip(first.columns()) {
        let bytes = column.to_data().get_slice_memory_size().unwrap_or(0);
        if !field.data_type().is_nested() && bytes > LONG_TEXT * first.num_rows() {
            properties = properties
                .set_column_dictionary_enabled(field.name().as_str().into(), false)
                .set_column_statistics_enabled(field.name().as_str().into(), EnabledStatistics::None);
        }
    }
    // Arrow's own schema would call an interval twelve bytes.
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_parquet_schema(schema)
        .with_skip_arrow_metadata(traits.is_some_and(|traits| traits.intervals.is_some()));
    ArrowWriter::try_new_with_options(destination, arrow_schema.into(), options)
}

fn footer(input: &[KeyValue], schema: &Schema) -> Vec<KeyValue> {
    let mut footer = input.to_vec();
    footer.retain(|entry| !OTHER_SCHEMAS.contains(&entry.key.as_str()));
    if let Some(place) = footer.iter().position(|entry| entry.key == SPARK_SCHEMA) {
        let widened = footer.remove(place).value.and_then(|listed| with_new_columns(&listed, schema));
        footer.extend(widened.map(|value| KeyValue::new(SPARK_SCHEMA.to_owned(), value)));
    }
    footer
}

fn with_new_columns(sparks: &str, schema: &Schema) -> Option<String> {
    let mut sparks: Value = serde_json::from_str(sparks).ok()?;
    let listed = sparks.get_mut("fields")?.as_array_mut()?;
    for field in schema.fields().iter().skip(listed.len()) {
        let kind = if *field.data_type() == DataType::Float64 { "double" } else { "string" };
        listed.push(json!({ "name": field.name(), "type": kind, "nullable": true, "metadata": {} }));
    }
    Some(sparks.to_string())
}
