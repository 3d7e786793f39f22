//! Tables and matrices to rows.
//!
//! Every format becomes [`blocks`] of whole lines, which any thread can parse. `open` tells the format, `sniff` finds
//! a text table's [`layout`], `roles` gives the columns their meanings, `records` splits lines into cells,
//! and `feed` shares the blocks between the workers.

mod attributes;
mod blocks;
mod cells;
mod class_list;
mod classes;
mod columns;
mod encoding;
mod feed;
mod graph_files;
mod hosts;
mod json;
mod label_lists;
mod labels;
mod layout;
mod marks;
mod matrix;
mod npy;
mod npz;
mod numbers;
mod open;
mod opener;
mod options;
mod pairs;
mod parquet;
pub(crate) mod parquet_faults;
pub(crate) mod parquet_pages;
mod parquet_values;
mod parts;
mod records;
mod review;
mod roles;
mod rows;
mod separator;
mod shown;
mod sniff;
#[cfg(test)]
mod tests;
mod typed;
mod vectors;

pub(crate) use {
    attributes::CellForm,
    cells::CellReader,
    class_list::read_class_list,
    classes::{ClassCounts, check_classes, lookalikes},
    encoding::transcoded,
    feed::RowFeed,
    json::attributes_of_object,
    label_lists::labels_in_field,
    labels::{number_label, parts_of, read_ids, read_labels, read_region_labels, read_region_weights, read_results},
    layout::LONGEST_NAME,
    numbers::Decimal,
    open::{column_names, holds_documents},
    options::{Answer, Escape, LabelForm, Separator, TableFormat, TableOptions},
    parquet_values::attribute_cells,
    rows::{RowFile, RowKind, RowSink},
    vectors::read_vectors,
};
