//! The flags that settle what a table leaves open.

use crate::formats::tables::{Answer, Decimal, Escape, Separator, TableFormat, TableOptions};
use clap::builder::NonEmptyStringValueParser;
use encoding_rs::Encoding;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Tables (detected per file unless given)")]
pub(crate) struct TableFlags {
    /// Whether tables start with a row of column names
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    header: Option<Answer>,
    /// What separates the cells of a row
    #[arg(long)]
    separator: Option<Separator>,
    /// The decimal mark of numbers
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
    /// Whether double quotes enclose cells, or are ordinary text
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    quotes: Option<Answer>,
    /// How a quote is written inside a quoted cell
    #[arg(long, value_name = "STYLE")]
    escape: Option<Escape>,
    /// Whether lines that start with # or % can be comments
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    comments: Option<Answer>,
    /// What stands between several labels in one cell, such as # or |
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    label_separator: Option<String>,
    /// Take every label as a class, even NA, `Tea` beside `tea`, or one that looks like several
    #[arg(long)]
    literal_labels: bool,
    /// Of different documents with one id, keep the last
    #[arg(long)]
    keep_last: bool,
    /// A label that means no label, such as NA; may be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    missing_label: Vec<String>,
    /// The name or number of a column to use, such as weight=similarity, label=3 or weight=none; may be repeated
    #[arg(long, value_name = "ROLE=NAME", value_parser = TableOptions::parse_column)]
    column: Vec<(String, String)>,
    /// The character set of tables without a byte-order mark, such as shift_jis
    #[arg(long, value_name = "NAME", value_parser = TableOptions::parse_encoding)]
    table_encoding: Option<&'static Encoding>,
    /// The format of the text files given as edges, memberships or features
    #[arg(long, value_name = "FORMAT")]
    table_format: Option<TableFormat>,
    /// The id of a matrix's first row [default: 1 for Matrix Market and hMETIS, 0 for the others]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(0..1 << 60))]
    number_from: Option<u64>,
    /// The weight of a row whose weight is empty; 0 leaves the row out
    #[arg(long, value_name = "X", value_parser = weight)]
    empty_weight: Option<f32>,
    /// Common Crawl's vertex file or folder, which turns the numbers in --edges into host names; may be repeated
    #[arg(long, value_name = "FILE")]
    vertices: Vec<PathBuf>,
}

impl From<TableFlags> for TableOptions {
    fn from(flags: TableFlags) -> Self {
        Self {
            header: flags.header,
            separator: flags.separator,
            decimal: flags.decimal,
            quotes: flags.quotes,
            escape: flags.escape,
            comments: flags.comments,
            label_separator: flags.label_separator,
            literal_labels: flags.literal_labels,
            keep_last: flags.keep_last,
            missing_labels: flags.missing_label,
            column: flags.column,
            table_encoding: flags.table_encoding,
            table_format: flags.table_format,
            number_from: flags.number_from,
            empty_weight: flags.empty_weight,
            vertices: flags.vertices,
            ..Self::default()
        }
    }
}

fn weight(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|weight| (0.0..=f32::MAX).contains(weight)).ok_or("expected a number, 0 or more")
}

flag_values!(Answer { Yes => "yes", No => "no" });
flag_values!(Escape { Doubled => "doubled", Backslash => "backslash" });
flag_values!(Separator {
    Tab => "tab".aliases(["\t", "\\t"]),
    Semicolon => "semicolon".alias(";"),
    Comma => "comma".alias(","),
    Pipe => "pipe".alias("|"),
    Space => "space".alias(" "),
});
flag_values!(Decimal { Point => "point", Comma => "comma" });
flag_values!(TableFormat { Delimited => "delimited", Svmlight => "svmlight", Hmetis => "hmetis" });
