//! Tells the separator of a table from its first rows.

use super::columns::{Column, Content, Schema};
use super::numbers::is_number;
use super::options::{Answer, TableOptions};
use super::records::{Dialect, Quotes, Records};

/// In order of precedence, since names hold spaces more often than commas, and commas more often than tabs.
pub(super) const SEPARATORS: [u8; 5] = *b"\t;,| ";
const SAMPLE_ROWS: usize = 200;
const SAMPLE_CELLS: usize = 10_000;

pub(super) struct SampleRow {
    pub line: u64,
    pub next_line: u64,
    /// Without the empty cells at the end.
    pub cells: Vec<String>,
    /// With them.
    pub width: usize,
    /// Whether a space follows a separator, as after a comma in a sentence.
    pub is_padded: bool,
}

/// The columns of these names, with what `rows` show of them.
pub(super) fn columns(names: impl Iterator<Item = String>, rows: &[SampleRow]) -> Vec<Column> {
    let column = |(position, name): (usize, String)| {
        let cells = || rows.iter().filter_map(|row| row.cells.get(position)).filter(|cell| !cell.is_empty());
        // A few cells such as NA do not make a column of numbers one of text.
        let numbers = Vec::from_iter(cells().map(|cell| Content::of_cell(cell)).filter(|&kind| kind != Content::Text));
        let content = match numbers.iter().copied().reduce(Content::with) {
            _ if 2 * numbers.len() < cells().count() => Content::Text,
            content => content.unwrap_or(Content::Other),
        };
        Column { has_negatives: cells().any(|cell| cell.starts_with('-')), ..Column::new(name, content) }
    };
    names.enumerate().map(column).collect()
}

/// The first rows of a table, as one separator splits them.
pub(super) struct TableHead {
    pub dialect: Dialect,
    pub rows: Vec<SampleRow>,
}

impl TableHead {
    pub fn new(text: &str, first_line: u64, separator: u8, options: &TableOptions) -> Self {
        let quotes = match options.quotes {
            Some(Answer::No) => Quotes::Never,
            None if matches!(separator, b'\t' | b' ') => Quotes::IfWellFormed,
            _ => Quotes::Always,
        };
        let has_comments = options.comments != Some(Answer::No);
        let dialect = Dialect { separator, quotes, has_comments, ..Dialect::LINES }.settle_escape(text, options);
        let mut records = Records::new(text, first_line, dialect);
        let mut rows = Vec::new();
        let mut total = 0;
        while rows.len() < SAMPLE_ROWS && (total < SAMPLE_CELLS || rows.len() < 4) {
            // A faulty row is refused later, if this separator is the one.
            if let Ok(false) = records.advance() {
                break;
            }
            let filled = (0..records.len()).rfind(|&column| !records.cell(column).is_empty());
            let cells = (0..=filled.unwrap_or(0)).map(|column| records.cell(column).to_owned()).collect();
            total += records.len();
            let is_padded = (1..records.len()).any(|column| records.padded_cell(column).starts_with(' '));
            rows.push(SampleRow {
                line: records.line,
                next_line: records.next_line,
                cells,
                width: records.len(),
                is_padded,
            });
        }
        Self { dialect, rows }
    }

    /// The share of the rows that the separator splits.
    fn reach(&self) -> f64 {
        self.rows.iter().filter(|row| row.width > 1).count() as f64 / self.rows.len().max(1) as f64
    }

    fn is_even(&self) -> bool {
        self.rows.windows(2).all(|pair| pair[0].width == pair[1].width)
    }

    /// Whether every comma in the cells can be a decimal mark.
    fn has_commas_only_in_numbers(&self, from: usize) -> bool {
        let mut cells = self.rows.iter().flat_map(|row| row.cells.iter().enumerate());
        cells.all(|(column, cell)| !cell.contains(',') || (column >= from && is_number(cell)))
    }
}

/// Picks among one sample per [`SEPARATORS`], for a table that has no header to go by.
pub(super) fn choose(samples: &[TableHead], schema: Schema) -> Result<usize, String> {
    let [tab, semicolon, comma, _, space] = samples else { return Ok(0) };
    let ambiguous = |one: &str, other: &str| {
        Err(format!("cells may be separated by {one}s or by {other}s; give --separator {one} or --separator {other}"))
    };
    let first_number = schema.required();
    if schema == Schema::Ids || tab.reach() >= 0.5 {
        let mixes_in_spaces =
            !matches!(schema, Schema::Ids | Schema::Classes) && tab.reach() < 1.0 && tab.reach() > 0.0;
        let padded = mixes_in_spaces && space.reach() == 1.0 && space.is_even();
        return Ok(if padded { 4 } else { 0 });
    }
    if semicolon.reach() >= 0.5 && semicolon.reach() >= comma.reach() {
        let clear = semicolon.reach() > comma.reach() || semicolon.has_commas_only_in_numbers(first_number);
        return match (clear, semicolon.is_even(), comma.is_even()) {
            (true, ..) | (_, true, false) => Ok(1),
            (_, false, true) => Ok(2),
            _ => ambiguous("semicolon", "comma"),
        };
    }
    let spaces_fit = space.reach() == 1.0 && space.is_even();
    if comma.reach() >= 0.5 {
        return match spaces_fit && space.has_commas_only_in_numbers(first_number) {
            true if comma.reach() < 1.0 || schema == Schema::Vectors => Ok(4),
            true => ambiguous("comma", "space"),
            false => Ok(2),
        };
    }
    // The name of a class may have spaces in it.
    if schema == Schema::Classes {
        return Ok(0);
    }
    let best = [3, 4].into_iter().find(|&index| samples[index].reach() > 0.5);
    Ok(best.or_else(|| samples.iter().position(|sample| sample.reach() > 0.0)).unwrap_or(0))
}
