//! Files of documents: JSON Lines, and tables in Parquet, Arrow, CSV or TSV.

mod cells;
mod json_fields;
mod table;
mod table_cutter;

pub(crate) use table::{Table, TableSource};
pub(super) use {json_fields::parse_json, table_cutter::TableCutter};
