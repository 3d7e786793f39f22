//! Rows to bytes.

use super::{Cell, Column, Format, batches};
use crate::formats::formula::{name_needs_guard, needs_guard};
use std::io::Write;

type Guard = fn(&str) -> bool;

#[derive(Clone, Debug)]
pub(crate) struct Encoder {
    format: Format,
    columns: Vec<Column>,
    /// Each column's name as a JSON key, with its colon.
    keys: Vec<Vec<u8>>,
    /// For each column, whether a text gets an apostrophe to keep it from running as a formula.
    guards: Vec<Guard>,
}

impl Encoder {
    pub fn new(format: Format, columns: &[Column]) -> Self {
        let key = |column: &Column| format!("{}:", serde_json::Value::from(column.name.as_str())).into_bytes();
        let guard: Guard = if format == Format::Csv { needs_guard } else { |_| false };
        let guards = vec![guard; columns.len()];
        Self { format, columns: columns.to_vec(), keys: columns.iter().map(key).collect(), guards }
    }

    /// For a table that people open in a spreadsheet, even if it is TSV.
    pub fn for_sheet(self) -> Self {
        let guard = |column: &Column| -> Guard {
            let is_name = matches!(column.name.as_str(), "id" | "label" | "given" | "guess");
            if is_name && self.format == Format::Tsv { name_needs_guard } else { needs_guard }
        };
        Self { guards: self.columns.iter().map(guard).collect(), ..self }
    }

    /// Appends a row with one cell per column.
    pub fn row(&self, cells: &[Cell], out: &mut Vec<u8>) {
        assert_eq!(cells.len(), self.columns.len());
        match self.format {
            Format::Tsv => delimited(cells, &self.guards, b'\t', out),
            Format::Csv => delimited(cells, &self.guards, b',', out),
            Format::Jsonl => self.object(cells, out),
            Format::Parquet => {
                for (cell, column) in cells.iter().zip(&self.columns) {
                    batches::encode(*cell, column, out);
                }
            }
        }
    }

    pub(super) fn header(&self) -> Vec<u8> {
        let mut out = Vec::new();
        if matches!(self.format, Format::Tsv | Format::Csv) {
            self.row(&self.columns.iter().map(|column| Cell::Text(&column.name)).collect::<Vec<_>>(), &mut out);
        }
        out
    }

    fn object(&self, cells: &[Cell], out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, ((cell, key), column)) in cells.iter().zip(&self.keys).zip(&self.columns).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.extend_from_slice(key);
            match *cell {
                Cell::Text(text) if column.numeric && text.parse::<serde_json::Number>().is_ok() => {
                    out.extend_from_slice(text.as_bytes())
                }
                Cell::Text(text) => serde_json::to_writer(&mut *out, text).expect("memory takes any text"),
                Cell::Number(value) if value.is_finite() => four_decimals(value, out),
                Cell::Precise(value) if value.is_finite() => precise(value, out),
                _ => out.extend_from_slice(b"null"),
            }
        }
        out.extend_from_slice(b"}\n");
    }
}

fn delimited(cells: &[Cell], guards: &[Guard], separator: u8, out: &mut Vec<u8>) {
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            out.push(separator);
        }
        match *cell {
            Cell::Text(text) => text_cell(text, separator, index == 0, guards[index](text), out),
            Cell::Number(value) => four_decimals(value, out),
            Cell::Precise(value) => precise(value, out),
            Cell::Empty => {}
        }
    }
    out.push(b'\n');
}

/// Quotes only what a reader would otherwise split, trim or take for a comment.
fn text_cell(text: &str, separator: u8, starts_row: bool, guarded: bool, out: &mut Vec<u8>) {
    let is_csv = separator == b',';
    // Spreadsheets in many countries also split CSV at semicolons.
    let splits = |byte: u8| (byte < b' ') | (is_csv & matches!(byte, b',' | b';' | b'"'));
    let is_padding = |letter: char| letter.is_whitespace() || letter == '\u{feff}';
    let quoted = text.bytes().fold(false, |found, byte| found | splits(byte))
        || text.starts_with(|letter| letter == '"' || is_padding(letter))
        || text.ends_with(is_padding)
        || (starts_row && matches!(text.as_bytes(), [b'#' | b'%', b' ', ..]));
    if !(quoted || guarded && is_csv) {
        out.extend(guarded.then_some(b'\''));
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(if guarded { b"\"'" } else { b"\"" });
    out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}

fn four_decimals(value: f64, out: &mut Vec<u8>) {
    if !(0.0..9.9999).contains(&value) {
        return write!(out, "{value:.4}").expect("memory takes any text");
    }
    let scaled = (value * 1e4 + 0.5) as u32;
    let digit = |unit: u32| b'0' + (scaled / unit % 10) as u8;
    out.extend_from_slice(&[digit(10_000), b'.', digit(1000), digit(100), digit(10), digit(1)]);
}

fn precise(value: f64, out: &mut Vec<u8>) {
    out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
}
