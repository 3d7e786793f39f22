//! A delimited table as a header and batches of text cells, with no meaning given to them.

use super::attributes::CellForm;
use super::blocks::{Block, Blocks, TextBlocks};
use super::options::{Answer, TableOptions};
use super::records::{Dialect, Records};
use super::separator::{SEPARATORS, SampleRow, TableHead};
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::arrow::Rows;
use crate::formats::stream::Stream;
use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use std::path::Path;
use std::sync::Arc;

/// How many lines of a title may stand above the header.
const MOST_TITLE_ROWS: usize = 29;

pub(crate) struct CellReader {
    pub schema: SchemaRef,
    pub form: CellForm,
    header: Vec<String>,
    /// Whether the rows are to be written again, so that neither a row nor the spaces around a cell may be dropped.
    is_exact: bool,
    blocks: TextBlocks,
    block: Block,
}

impl CellReader {
    /// The header is the first row that `is_header` under some separator, and that settles the separator. If there is
    /// none, `header` is the first row. With `--header no`, the columns are named by their numbers from 1.
    pub fn open(
        path: &Path,
        stream: Stream,
        options: &TableOptions,
        longest_row: usize,
        is_exact: bool,
        is_header: &dyn Fn(&[String]) -> bool,
    ) -> Result<Self> {
        let mut blocks = TextBlocks::new(path, stream, options, longest_row)?;
        blocks.allows_nul = true;
        let head = blocks.head()?;
        // Text is full of spaces, so they separate its columns only if the user says so.
        let usual = || SEPARATORS.into_iter().filter(|&separator| separator != b' ').collect();
        let separators: Vec<u8> = options.separator.map_or_else(usual, |separator| vec![separator.byte()]);
        let samples: Vec<TableHead> =
            separators.iter().map(|&separator| TableHead::new(&head, 1, separator, options)).collect();
        let widest = |index: usize, fits: &dyn Fn(&[String]) -> bool| {
            let rows = samples.iter().filter_map(|sample| Some((sample, sample.rows.get(index)?)));
            rows.filter(|(_, row)| fits(&row.cells)).rev().max_by_key(|(_, row)| row.cells.len())
        };
        // A title has fewer cells than a header, which keeps a row of data with the word "text" from passing for one.
        let is_below_title = |&(sample, row): &(&TableHead, &SampleRow)| {
            sample
                .rows
                .iter()
                .take_while(|above| above.line < row.line)
                .all(|above| above.cells.len() < row.cells.len())
        };
        let found = (0..=MOST_TITLE_ROWS).find_map(|index| widest(index, is_header).filter(is_below_title));
        let is_numbered = options.header == Some(Answer::No);
        let mut header = Vec::new();
        let mut form = CellForm::typed(options);
        let named = if is_numbered { None } else { found };
        if let Some((sample, row)) = named.or_else(|| widest(0, &|_| true)) {
            form = CellForm::of_sample(sample, options);
            let width = row.width.max(row.cells.len());
            if is_numbered {
                header = (1..=width).map(|number| number.to_string()).collect();
            } else {
                header = row.cells.clone();
                header.resize(width, String::new());
                blocks.skip_to(row.next_line);
            }
            // A document may start as a comment does, and be far longer than a name.
            blocks.dialect = Dialect { has_comments: false, longest_quote: longest_row, ..sample.dialect };
        }
        let schema = Schema::new(Vec::from_iter(header.iter().map(|name| Field::new(name, DataType::Utf8, true))));
        Ok(Self { schema: schema.into(), form, header, is_exact, blocks, block: Block::default() })
    }

    /// An empty cell is null, unless it is in quotes.
    fn split_block(&self) -> Result<Rows> {
        let width = self.header.len();
        let named = self.header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let mut columns = Vec::from_iter((0..width).map(|_| StringBuilder::with_capacity(0, 0)));
        let mut positions = Vec::new();
        let mut faults = Vec::new();
        let mut text = self.block.text.as_str();
        if self.blocks.is_used_up() {
            // A spreadsheet may end its table with rows of bare separators.
            let filled = text.trim_end_matches([char::from(self.blocks.dialect.separator), ' ', '\r', '\n']).len();
            text = &text[..text[filled..].find('\n').map_or(text.len(), |end| filled + end + 1)];
        }
        let mut records = Records::new(text, self.block.first_line, self.blocks.dialect);
        records.keeps_empty_cells = self.is_exact;
        while records.advance().map_err(|fault| Error::at(&self.blocks.path, fault.line, fault.message))? {
            // Files that were joined repeat their header.
            let is_header = self.header.iter().enumerate().all(|(column, name)| records.cell(column) == name);
            let is_blank_line = records.len() == 1 && width > 1 && records.cell(0).is_empty();
            if is_header || is_blank_line {
                continue;
            }
            let has_more = (width..records.len()).any(|column| !records.cell(column).is_empty());
            if records.len() < named || has_more {
                let count = records.len();
                let advice = "a cell that holds a separator or a line break must be in double quotes";
                faults.push((
                    positions.len(),
                    format!("the header has {named} cells, and this row has {count}; {advice}"),
                ));
            }
            let cell = |column| if self.is_exact { records.exact_cell(column) } else { records.cell(column) };
            for (column, cells) in columns.iter_mut().enumerate() {
                if has_more && column + 1 == width {
                    let separator = char::from(self.blocks.dialect.separator).to_string();
                    cells.append_value(Vec::from_iter((column..records.len()).map(cell)).join(&separator));
                } else {
                    cells
                        .append_option(Some(cell(column)).filter(|text| !text.is_empty() || records.is_quoted(column)));
                }
            }
            positions.push(records.line);
        }
        let columns = columns.iter_mut().map(|cells| Arc::new(cells.finish()) as ArrayRef).collect();
        let batch = RecordBatch::try_new(self.schema.clone(), columns).map_err(Error::failure)?;
        Ok(Rows { faults, ..Rows::new(batch, positions) })
    }
}

impl Iterator for CellReader {
    type Item = Result<Rows>;

    fn next(&mut self) -> Option<Result<Rows>> {
        let mut tally = Tally::default();
        match self.blocks.next(&mut self.block, &mut tally) {
            Ok(true) => Some(self.split_block().map(|rows| Rows { warnings: tally.warnings, ..rows })),
            Ok(false) => None,
            Err(error) => Some(Err(error)),
        }
    }
}
