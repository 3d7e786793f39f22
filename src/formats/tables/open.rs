//! Tells a file's format from its content, and opens it as blocks.

use super::blocks::{Block, Blocks, TextBlocks};
use super::columns::{self, Column, Schema, fold};
use super::layout::{Layout, Row};
use super::matrix::{self, Matrix};
use super::opener::Opener;
use super::options::TableOptions;
use super::parts::{Part, parts};
use super::separator::SEPARATORS;
use super::sniff::sniff;
use super::{attributes, json, npy, npz, parquet};
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::stream::Stream;
use std::path::Path;

/// How a file's blocks are parsed.
pub(super) enum Parser {
    Table(Box<Layout>),
    Matrix(Matrix),
}

const FOREIGN: [(&[u8], &str); 19] = [
    (npz::MAGIC, npz::OTHER_ARCHIVE),
    (b"ARROW1\0\0", "an Arrow or Feather file; save the table as Parquet"),
    (b"\xff\xff\xff\xff", "an Arrow stream; save the table as Parquet"),
    (b"Obj\x01", "an Avro file; save the table as Parquet"),
    (b"PARE\x15", "an encrypted Parquet file"),
    (b"\x89HDF\r\n", "an HDF5 file; save the table as Parquet, or the array as .npy"),
    (b"SQLite format 3\0", "an SQLite database; export the table as CSV"),
    (b"X\n\0\0\0", "an R data file; save the table with write.csv"),
    (b"*Vertices ", "a Pajek network; save it as an edge list"),
    (b"*vertices ", "a Pajek network; save it as an edge list"),
    (b"graph [", "a GML graph; save it as an edge list"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; pipe it through `lz4 -dc` and name the table -"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the table as CSV"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it through `xz -dc` and name the table -"),
    (b"BZh91AY&SY", "compressed with bzip2; pipe it through `bzip2 -dc` and name the table -"),
    (b"\xff\xfe\0\0", "UTF-32 text; save it as UTF-8"),
    (b"WARC/1.", "a web archive, which goes on the command line without a flag"),
    (b"<?xml ", "XML, not a table"),
    (b"<!DOCTYPE ", "a web page, not a table"),
];

impl Opener {
    pub fn open(&self, part: &Part, schema: Schema, tally: &mut Tally) -> Result<(Parser, Box<dyn Blocks>)> {
        let (magic, stream) = self.stream(&part.path)?;
        self.open_stream(part, &magic, stream, schema, tally)
    }

    pub fn open_stream(
        &self,
        part: &Part,
        magic: &[u8],
        stream: Stream,
        schema: Schema,
        tally: &mut Tally,
    ) -> Result<(Parser, Box<dyn Blocks>)> {
        let path = &part.path;
        let empty_weight = self.options.empty_weight;
        let table = |(layout, blocks)| (Parser::Table(Box::new(Layout { empty_weight, ..layout })), blocks);
        if let (Schema::Rows(kind), true) = (schema, magic.starts_with(npz::MAGIC)) {
            let (matrix, blocks) = npz::open(part, stream, kind, self, tally)?;
            return Ok((Parser::Matrix(matrix), blocks));
        } else if let Some((_, what)) = FOREIGN.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::at(path, 1, format_args!("this is {what}")));
        } else if parquet::is_parquet(magic) {
            return parquet::open(part, stream, schema, self, tally).map(table);
        } else if magic.starts_with(npy::MAGIC) {
            let blocks = npy::open_table(part, stream, schema, self, tally)?;
            return Ok(table((Layout::rendered(path, schema), blocks)));
        }
        let mut blocks = TextBlocks::new(path, stream, &self.options, self.longest_row)?;
        let head = blocks.head()?;
        if json::is_json(&head) {
            return json::open(part, blocks, &head, schema, &self.options, tally).map(table);
        }
        if let Some((matrix, start)) = matrix::detect(part, &head, schema, &self.options, tally)? {
            blocks.skip_to(start);
            let blocks = matrix.count(blocks);
            return Ok((Parser::Matrix(matrix), blocks));
        }
        let (layout, start) = match schema {
            Schema::Attributes => attributes::sniff(part, &head, &self.options, tally)?,
            _ => sniff(part, &head, schema, &self.options, tally)?,
        };
        blocks.skip_to(start);
        blocks.dialect = layout.dialect;
        Ok(table((layout, Box::new(blocks))))
    }

    /// Reads a table, or the parts in a folder, on this thread.
    pub fn each_row(&self, path: &Path, schema: Schema, take: &mut dyn FnMut(&Row) -> Result<()>) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut met = Tally::default();
        let mut rows_before = 0;
        for part in parts(path, &mut tally)? {
            let part = Part { rows_before, ..part };
            let (parser, blocks) = self.open(&part, schema, &mut met)?;
            rows_before += read_all(&part, &parser, blocks, &mut met, take)?;
        }
        tally.merge_from(path, met);
        Ok(tally)
    }

    fn column_names(&self, path: &Path) -> Result<Vec<String>> {
        let names = |columns: Vec<Column>| Vec::from_iter(columns.iter().map(|column| fold(&column.name)));
        let (magic, stream) = self.stream(path)?;
        if parquet::is_parquet(&magic) {
            return parquet::columns(path, stream, self).map(names);
        }
        let head = TextBlocks::new(path, stream, &self.options, self.longest_row)?.head()?;
        if json::is_json(&head) {
            return json::columns(path, &head).map(names);
        }
        let separates = |letter: char| letter != ' ' && SEPARATORS.map(char::from).contains(&letter);
        Ok(head.lines().next().unwrap_or_default().split(separates).map(fold).collect())
    }
}

/// The folded names of a table's columns. A file that is no table has none, or some that mean nothing.
pub(crate) fn column_names(path: &Path, options: &TableOptions) -> Vec<String> {
    Opener::new(options, Default::default()).column_names(path).unwrap_or_default()
}

/// Whether a file has documents, and no column that its name or a flag shows to be their labels.
pub(crate) fn holds_documents(path: &Path, options: &TableOptions) -> bool {
    let names = column_names(path, options);
    let has = |wanted: &str| names.iter().any(|name| *name == fold(wanted));
    let flagged = |role: &'static str| options.column.iter().filter(move |(own, _)| own == role);
    let has_content = has("text") || has("html") || flagged("text").chain(flagged("html")).any(|(_, name)| has(name));
    let has_labels = ["label", "labels", "accept", "annotation_id"].into_iter().any(has)
        || options.columns_for(columns::LABEL).any(has);
    names.len() > 1 && has_content && !has_labels
}

/// Returns how many rows were known by their number.
pub(super) fn read_all(
    part: &Part,
    parser: &Parser,
    mut blocks: Box<dyn Blocks>,
    tally: &mut Tally,
    take: &mut dyn FnMut(&Row) -> Result<()>,
) -> Result<u64> {
    let layout = match parser {
        Parser::Table(layout) => layout,
        Parser::Matrix(matrix) => return Err(matrix.misplaced()),
    };
    let mut block = Block::default();
    let mut is_first = true;
    while blocks.next(&mut block, tally)? {
        if std::mem::take(&mut is_first) && layout.schema != Schema::Vectors {
            note_first_id(part, layout, &block, tally);
        }
        layout.each_row(&block.text, block.first_line, tally, take)?;
    }
    Ok(blocks.numbered_rows())
}

pub(super) fn note_first_id(part: &Part, layout: &Layout, block: &Block, tally: &mut Tally) {
    layout.first_row(&block.text, |row| tally.input(&part.input).offer_id(part.index as u64, row.text(0)));
}
