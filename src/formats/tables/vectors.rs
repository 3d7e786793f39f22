//! Vectors from an array, or from a table with ids.

use super::columns::{self, Schema};
use super::layout::Row;
use super::npy::{self, Array};
use super::numbers::is_number;
use super::open::read_all;
use super::opener::Opener;
use super::options::TableOptions;
use super::parts::{Part, parts};
use super::records::Dialect;
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::{Share, Source, Tally};
use std::path::Path;

type Take<'a> = &'a mut dyn FnMut(&str, &[f32]) -> Result<()>;

/// Gives `take` the id and coordinates of each vector in this node's share. All have the same length.
pub(crate) fn read_vectors(
    source: &Source,
    options: &TableOptions,
    bytes_read: &BytesRead,
    take: Take,
) -> Result<Tally> {
    let opener = Opener::new(options, bytes_read.clone());
    let mut reader = Reader {
        share: source.share,
        take,
        seen: 0,
        taken: 0,
        length: None,
        values: Vec::new(),
        input: &source.path,
        tally: Tally::default(),
    };
    let mut tally = Tally::default();
    let mut met = Tally::default();
    for part in parts(&source.path, &mut tally)? {
        let part = Part { rows_before: reader.seen, ..part };
        let (magic, stream) = opener.stream(&part.path)?;
        if magic.starts_with(npy::MAGIC) {
            met.input(&source.path).is_numbered = true;
            met.note_first_number(0, &source.path, options.number_from);
            reader.array(&part.path, Array::open(&part.path, stream, &opener)?)?;
        } else {
            let (parser, blocks) = opener.open_stream(&part, &magic, stream, Schema::Vectors, &mut met)?;
            let mut columns = None;
            read_all(&part, &parser, blocks, &mut met, &mut |row| reader.row(row, &mut columns))?;
        }
    }
    met.merge(reader.tally);
    met.rows = reader.taken;
    tally.merge_from(&source.path, met);
    Ok(tally)
}

struct Reader<'a> {
    share: Share,
    take: Take<'a>,
    seen: u64,
    taken: u64,
    input: &'a Path,
    length: Option<usize>,
    values: Vec<f32>,
    tally: Tally,
}

impl Reader<'_> {
    fn pass_on(&mut self, id: &str, path: &Path, line: u64) -> Result<()> {
        let count = self.values.len();
        let length = *self.length.get_or_insert(self.values.len());
        if count != length {
            return Err(Error::at(
                path,
                line,
                format_args!("the vector has {count} numbers, and the first has {length}"),
            ));
        } else if !self.values.iter().all(|value| value.is_finite()) {
            return Err(Error::at(
                path,
                line,
                format_args!("the vector of {} holds NaN or an infinite number", shown(id)),
            ));
        }
        if self.seen == 0 {
            self.tally.input(self.input).offer_id(0, id);
        }
        self.seen += 1;
        if self.share.takes(self.seen - 1) {
            self.taken += 1;
            (self.take)(id, &self.values)?;
        }
        Ok(())
    }

    fn array(&mut self, path: &Path, mut array: Array) -> Result<()> {
        while array.advance()? {
            self.values.clear();
            self.values.extend(array.floats());
            self.pass_on(itoa::Buffer::new().format(self.seen + array.first_id), path, array.row)?;
        }
        Ok(())
    }

    /// `columns` holds the places of the coordinates, once the file's first row has shown them.
    fn row(&mut self, row: &Row, columns: &mut Option<Vec<usize>>) -> Result<()> {
        let layout = row.layout;
        let records = row.records;
        let width = (0..records.len()).rfind(|&column| !records.cell(column).is_empty()).map_or(0, |last| last + 1);
        if !layout.dialect.has_comments && layout.dialect.separator == b' ' && self.is_comment(row, width) {
            return Ok(());
        }
        let columns = match columns {
            Some(columns) => columns,
            None if is_word2vec_header(row, width) => return Ok(()),
            None => columns.insert(self.coordinates(row, width)?),
        };
        let extra = if layout.header.is_empty() { columns.last().map_or(0, |last| last + 1)..width } else { 0..0 };

        self.values.clear();
        for column in columns.iter().copied().chain(extra.filter(|&column| layout.positions[0] != Some(column))) {
            let value = match records.cell(column) {
                "" => Err("is missing".to_owned()),
                text => layout.numbers.parse(text),
            };
            self.values.push(value.map_err(|why| row.error(format_args!("in column {}, the value {why}", column + 1)))? as f32);
        }
        self.pass_on(row.name(0)?, &layout.path, records.line)
    }

    /// Whether the row is a comment, and not the vector of the word `#` or `%`.
    fn is_comment(&self, row: &Row, width: usize) -> bool {
        let is_vector = || {
            self.length.is_none_or(|length| width == length + 1)
                && (1..width).all(|column| is_number(row.records.cell(column)))
        };
        matches!(row.records.cell(0), "#" | "%") && !is_vector()
    }

    fn coordinates(&mut self, row: &Row, width: usize) -> Result<Vec<usize>> {
        let layout = row.layout;
        let id = row.name(0)?;
        let is_named = Schema::Vectors.find(&layout.header, &[])[0].is_some();
        if !is_named && layout.dialect != Dialect::RENDERED && id.contains(['.', ',']) && is_number(id) {
            return Err(row.error(format_args!(
                "the id {} looks like a coordinate; add a column of ids, or a header that calls this one id",
                shown(id)
            )));
        }
        let is_coordinate = |column: &usize| {
            layout.positions[0] != Some(*column) && layout.skipped_columns.binary_search(column).is_err()
        };
        let columns = Vec::from_iter((0..width.max(layout.header.len())).filter(is_coordinate));
        if !layout.header.is_empty() {
            let names = Vec::from_iter(columns.iter().filter_map(|&at| Some(layout.header.get(at)?.as_str())));
            self.tally.input(self.input).use_column(columns::VECTOR.name, &columns::span(&names));
        }
        if columns.is_empty() { Err(row.error("the row has an id but no numbers")) } else { Ok(columns) }
    }
}

/// The counts of vectors and dimensions that word2vec and fastText put first.
fn is_word2vec_header(row: &Row, width: usize) -> bool {
    let counts = (0..width).all(|column| row.records.cell(column).parse::<u64>().is_ok());
    width == 2 && counts && row.records.line == 1 && row.layout.dialect.separator == b' ' && row.records.cell(1) != "1"
}
