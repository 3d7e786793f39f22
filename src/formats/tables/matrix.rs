//! Matrix Market, svmlight and hMETIS files, whose points and regions are numbers.

use super::blocks::{Block, Blocks, TextBlocks};
use super::columns::Schema;
use super::layout::LONGEST_NAME;
use super::numbers::Numbers;
use super::options::{TableFormat, TableOptions};
use super::parts::Part;
use super::rows::{RowKind, RowSink};
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::formats::{Share, Tally};
use std::path::{Path, PathBuf};

/// A header of a few bytes must not make billions of points.
const MOST_POINTS_WITHOUT_DATA: u64 = if cfg!(test) { 10_000 } else { 100_000_000 };

#[derive(Clone, Copy, PartialEq)]
enum MatrixFormat {
    Coordinate { has_values: bool, symmetric: bool },
    Dense { symmetric: bool },
    Svmlight,
    Hmetis { has_weights: bool },
}

#[derive(Clone)]
pub(super) struct Matrix {
    path: PathBuf,
    shape: MatrixFormat,
    is_graph: bool,
    points: u64,
    regions: u64,
    /// How many lines of data the header promises.
    entries: Option<u64>,
    first_point: u64,
    first_region: u64,
}

fn is_entry(line: &str) -> bool {
    !matches!(line.trim_ascii_start().as_bytes(), [] | [b'%' | b'#', ..])
}

fn integers(line: &str) -> Option<Vec<u64>> {
    line.split_ascii_whitespace().map(|word| word.parse().ok()).collect()
}

/// The matrix that `head` starts, and the line of its first entry.
pub(super) fn detect(
    part: &Part,
    head: &str,
    schema: Schema,
    options: &TableOptions,
    tally: &mut Tally,
) -> Result<Option<(Matrix, u64)>> {
    let path = &part.path;
    let lines = || (1..).zip(head.lines()).filter(|(_, line)| is_entry(line));
    let (line, sizes) = lines().next().map_or((1, None), |(number, line)| (number, integers(line)));
    let banner = head
        .trim_start()
        .lines()
        .next()
        .and_then(|line| line.get(..line.len().min(200)))
        .unwrap_or("")
        .to_ascii_lowercase();
    let is_rows = matches!(schema, Schema::Rows(_));
    let format = if is_rows { options.table_format.or_else(|| guess(path, head)) } else { None };
    let is_graph = schema == Schema::Rows(RowKind::Edges);
    let mut matrix = Matrix::new(path, MatrixFormat::Svmlight, is_graph);
    if let Some(banner) =
        banner.strip_prefix('%').and_then(|rest| rest.trim_start_matches('%').strip_prefix("matrixmarket"))
    {
        matrix.shape = market_shape(banner).map_err(|why| Error::at(path, 1, why))?;
        matrix.set_market_sizes(&sizes.unwrap_or_default()).map_err(|why| Error::at(path, line, why))?;
    } else if format == Some(TableFormat::Hmetis) {
        matrix.set_hmetis_sizes(&sizes.unwrap_or_default()).map_err(|why| Error::at(path, line, why))?;
    } else if format != Some(TableFormat::Svmlight) {
        let count = sizes.filter(|sizes| (2..=3).contains(&sizes.len())).map(|sizes| sizes[0]);
        let widths = || lines().map(|(_, line)| integers(line).map(|numbers| numbers.len()));
        if is_rows
            && format.is_none()
            && count == Some(lines().count().saturating_sub(1) as u64)
            && widths().all(|width| width.is_some())
            && widths().min() != widths().max()
            && !head.contains('\t')
            && !is_graph
        {
            return Err(Error::at(
                path,
                line,
                "this may be a table or an hMETIS hypergraph; give --table-format delimited or hmetis",
            ));
        }
        return Ok(None);
    }
    if is_graph && matches!(matrix.shape, MatrixFormat::Svmlight | MatrixFormat::Hmetis { .. }) {
        return Err(Error::at(
            path,
            line,
            "an svmlight or hMETIS file holds no edges; give it as --features or --memberships",
        ));
    }
    let has_sizes = u64::from(matrix.shape != MatrixFormat::Svmlight);
    matrix.number(part, has_sizes, options, tally);
    if has_sizes == 1 && part.index > 0 && !is_graph && options.number_from.is_none() {
        return Err(Error::input(format_args!(
            "{}: each matrix numbers its points from the start; if they follow each other, stack them in one file, \
             and if their first rows are one point, give --number-from 1",
            part.input.display()
        )));
    }
    if options.number_from.is_none() {
        tally.warn(format!(
            "{}: its points are numbered from {has_sizes}; if your labels count from {}, give --number-from {1}",
            part.input.display(),
            1 - has_sizes
        ));
    }
    Ok(Some((matrix, line + has_sizes)))
}

fn guess(path: &Path, head: &str) -> Option<TableFormat> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let is_pair = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<u64>().is_ok()) && Numbers::PLAIN.parse(value).is_ok()
        })
    };
    let lines = || head.lines().filter(|line| is_entry(line)).take(100).map(svmlight_words);
    let is_target = |word: &str| word.split(',').all(|part| part.parse::<f64>().is_ok());
    let fits = |(index, word): (usize, &str)| is_pair(word) || (index == 0 && is_target(word));
    match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
        "hgr" | "hmetis" => Some(TableFormat::Hmetis),
        "svm" | "svmlight" | "libsvm" => Some(TableFormat::Svmlight),
        // With one pair a line it could be a table whose regions are named like 12:30.
        _ => (lines().all(|words| words.enumerate().all(fits))
            && lines().any(|words| words.filter(|word| is_pair(word)).count() > 1))
        .then_some(TableFormat::Svmlight),
    }
}

fn svmlight_words(line: &str) -> impl Iterator<Item = &str> {
    line.split_once('#').map_or(line, |(data, _)| data).split_ascii_whitespace()
}

fn market_shape(banner: &str) -> Result<MatrixFormat, String> {
    let refused = || format!("{} is not a real, integer or pattern matrix, general or symmetric", shown(banner.trim()));
    let words: Vec<&str> = banner.split_ascii_whitespace().collect();
    let ["matrix", storage, field, symmetry @ ("general" | "symmetric")] = words[..] else { return Err(refused()) };
    let has_values = matches!(field, "real" | "double" | "integer" | "unsigned-integer");
    let symmetric = symmetry == "symmetric";
    match storage {
        "coordinate" if has_values || field == "pattern" => Ok(MatrixFormat::Coordinate { has_values, symmetric }),
        "array" if has_values => Ok(MatrixFormat::Dense { symmetric }),
        _ => Err(refused()),
    }
}

impl Matrix {
    fn new(path: &Path, shape: MatrixFormat, is_graph: bool) -> Self {
        Self {
            path: path.to_owned(),
            shape,
            is_graph,
            points: 0,
            regions: 0,
            entries: None,
            first_point: 0,
            first_region: 0,
        }
    }

    /// One of SciPy's, with these numbers of rows, columns and entries.
    pub fn sparse(
        part: &Part,
        kind: RowKind,
        sizes: [u64; 3],
        options: &TableOptions,
        tally: &mut Tally,
    ) -> Result<Self, String> {
        let shape = MatrixFormat::Coordinate { has_values: true, symmetric: false };
        let mut matrix = Self::new(&part.path, shape, kind == RowKind::Edges);
        matrix.set_market_sizes(&sizes)?;
        if matrix.points > MOST_POINTS_WITHOUT_DATA + sizes[2] || matrix.regions >= 1 << 60 {
            return Err(format!("{} by {} is too large a shape for {} entries", sizes[0], sizes[1], sizes[2]));
        }
        matrix.number(part, 0, options, tally);
        Ok(matrix)
    }

    /// Settles the ids. `usual` is the format's own first number.
    fn number(&mut self, part: &Part, usual: u64, options: &TableOptions, tally: &mut Tally) {
        let first = options.number_from.unwrap_or(usual);
        let counts_on = usual == 0 && !self.is_graph;
        self.first_point = first + if counts_on { part.rows_before } else { 0 };
        // A start above 1 adds rows to an earlier matrix, whose columns they share.
        self.first_region = if self.is_graph || first <= 1 { first } else { usual };
        tally.note_first_number(usual, &part.input, options.number_from);
        let input = tally.input(&part.input);
        input.is_numbered |= !self.is_graph;
        input.offer_id(part.index as u64, &self.first_point.to_string());
    }

    fn set_market_sizes(&mut self, sizes: &[u64]) -> Result<(), String> {
        let (rows, columns, entries, symmetric) = match (self.shape, sizes) {
            (MatrixFormat::Coordinate { symmetric, .. }, &[rows, columns, entries]) => {
                (rows, columns, entries, symmetric)
            }
            (MatrixFormat::Dense { symmetric }, &[rows, columns]) if rows.max(columns) < 1 << 31 => {
                (rows, columns, if symmetric { rows * (rows + 1) / 2 } else { rows * columns }, symmetric)
            }
            _ => {
                return Err(
                    "expected the numbers of rows and columns, and of entries if the matrix is sparse".to_owned()
                );
            }
        };
        if rows != columns && (symmetric || self.is_graph) {
            return Err(format!("the matrix is {rows} by {columns}, but edges and symmetric matrices must be square"));
        }
        (self.points, self.regions, self.entries) = (rows, columns, Some(entries));
        Ok(())
    }

    fn set_hmetis_sizes(&mut self, sizes: &[u64]) -> Result<(), String> {
        let (&[regions, points] | &[regions, points, 0 | 1 | 10 | 11]) = sizes else {
            return Err("expected the numbers of hyperedges and vertices, and optionally 1, 10 or 11".to_owned());
        };
        let weights = sizes.get(2).unwrap_or(&0);
        self.shape = MatrixFormat::Hmetis { has_weights: weights % 10 == 1 };
        (self.points, self.regions) = (points, regions);
        self.entries = Some(regions.saturating_add(weights / 10 * points));
        Ok(())
    }

    pub fn misplaced(&self) -> Error {
        Error::at(&self.path, 1, "a Matrix Market file can be given only as --edges, --memberships or --features")
    }

    /// Numbers the entries of `text`, and holds their count to the header's.
    pub fn count(&self, text: TextBlocks) -> Box<dyn Blocks> {
        Box::new(Counted { matrix: self.clone(), text, entries: 0, bytes: 0 })
    }

    /// Names the points that the header declares, since some may have no entry.
    pub fn declare_points(&self, file: usize, share: Share, sink: &mut dyn RowSink) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let mine = (share.index as u64..self.points).step_by(share.count);
        for point in mine {
            sink.point(file, digits.format(point + self.first_point))?;
        }
        Ok(())
    }

    pub fn parse(&self, block: &Block, file: usize, sink: &mut dyn RowSink, tally: &mut Tally) -> Result<()> {
        let lines = (block.first_line..).zip(block.text.lines()).filter(|(_, line)| is_entry(line));
        for (entry, (number, text)) in (block.first_entry..).zip(lines) {
            let mut line = MatrixEntry { matrix: self, number, file, sink, tally };
            if self.entries.is_some_and(|entries| entry >= entries) {
                return Err(line.error(format!("the header promises only {entry} entries")));
            }
            match self.shape {
                MatrixFormat::Coordinate { has_values, symmetric } => line.coordinate(text, has_values, symmetric)?,
                MatrixFormat::Dense { symmetric } => line.dense(text, entry, symmetric)?,
                MatrixFormat::Svmlight => line.svmlight(text, entry)?,
                MatrixFormat::Hmetis { has_weights } if entry < self.regions => {
                    line.hyperedge(text, entry, has_weights)?
                }
                MatrixFormat::Hmetis { .. } => tally.skip("vertex weight", 1),
            }
        }
        Ok(())
    }
}

/// One entry on its way to the sink.
struct MatrixEntry<'a> {
    matrix: &'a Matrix,
    number: u64,
    file: usize,
    sink: &'a mut dyn RowSink,
    tally: &'a mut Tally,
}

impl MatrixEntry<'_> {
    fn error(&self, message: String) -> Error {
        Error::at(&self.matrix.path, self.number, message)
    }

    /// A number from 1 to `count`, less one.
    fn index(&self, word: Option<&str>, count: u64) -> Result<u64> {
        let word = word.ok_or_else(|| self.error("the entry is too short".to_owned()))?;
        let index = word.parse::<u64>().ok().filter(|index| (1..=count).contains(index));
        index
            .map(|index| index - 1)
            .ok_or_else(|| self.error(format!("{} is not an index from 1 to {count}", shown(word))))
    }

    fn weight(&self, word: Option<&str>) -> Result<f32> {
        Numbers::PLAIN.weight(word.unwrap_or("")).map_err(|why| self.error(format!("the weight {why}")))
    }

    fn emit(&mut self, point: u64, region: u64, weight: f32, symmetric: bool) -> Result<()> {
        self.tally.rows += 1;
        if symmetric && point != region && !self.matrix.is_graph {
            self.pass_on(region, point, weight)?;
        }
        self.pass_on(point, region, weight)
    }

    #[inline]
    fn pass_on(&mut self, point: u64, region: u64, weight: f32) -> Result<()> {
        let mut first = itoa::Buffer::new();
        let mut second = itoa::Buffer::new();
        let first = first.format(point + self.matrix.first_point);
        let second = second.format(region + self.matrix.first_region);
        self.sink.row(self.file, first, second, weight)
    }

    fn coordinate(&mut self, text: &str, has_values: bool, symmetric: bool) -> Result<()> {
        let mut words = text.split_ascii_whitespace();
        let point = self.index(words.next(), self.matrix.points)?;
        let region = self.index(words.next(), self.matrix.regions)?;
        let weight = if has_values { self.weight(words.next())? } else { 1.0 };
        match words.next() {
            Some(word) => Err(self.error(format!("{} is more than the header allows an entry", shown(word)))),
            None => self.emit(point, region, weight, symmetric),
        }
    }

    fn dense(&mut self, text: &str, entry: u64, symmetric: bool) -> Result<()> {
        let weight = self.weight(Some(text.trim()))?;
        let size = self.matrix.points;
        let (point, region) = if symmetric {
            // Counted from the end, the columns of the lower triangle have 1, 2, 3 and so on entries.
            let from_end = size * (size + 1) / 2 - 1 - entry;
            let column = ((8 * u128::from(from_end) + 1).isqrt() as u64 - 1) / 2;
            (size - 1 - (from_end - column * (column + 1) / 2), size - 1 - column)
        } else {
            (entry % size, entry / size)
        };
        if weight == 0.0 { Ok(()) } else { self.emit(point, region, weight, symmetric) }
    }

    fn svmlight(&mut self, text: &str, entry: u64) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let point = digits.format(entry + self.matrix.first_point);
        let before = self.tally.rows;
        for (index, word) in svmlight_words(text).enumerate() {
            match word.rsplit_once(':') {
                Some(("qid", _)) => {}
                Some((feature, value)) if (1..=LONGEST_NAME).contains(&feature.len()) => {
                    let weight = self.weight(Some(value))?;
                    self.sink.row(self.file, point, feature, weight)?;
                    self.tally.rows += 1;
                }
                // The target is no input: labels come from their own file.
                None if index == 0 => {}
                _ => return Err(self.error(format!("{} is not of the form feature:value", shown(word)))),
            }
        }
        if self.tally.rows == before { self.sink.point(self.file, point) } else { Ok(()) }
    }

    fn hyperedge(&mut self, text: &str, entry: u64, has_weights: bool) -> Result<()> {
        let mut words = text.split_ascii_whitespace();
        let weight = if has_weights { self.weight(words.next())? } else { 1.0 };
        for word in words {
            self.emit(self.index(Some(word), self.matrix.points)?, entry, weight, false)?;
        }
        Ok(())
    }
}

struct Counted {
    matrix: Matrix,
    text: TextBlocks,
    entries: u64,
    bytes: u64,
}

impl Blocks for Counted {
    fn next(&mut self, block: &mut Block, tally: &mut Tally) -> Result<bool> {
        let more = self.text.next(block, tally)?;
        block.first_entry = self.entries;
        self.entries += block.text.lines().filter(|line| is_entry(line)).count() as u64;
        self.bytes += block.text.len() as u64;
        let Matrix { path, points, entries, .. } = &self.matrix;
        if let Some(promised) = entries.filter(|&promised| !more && self.entries < promised) {
            let message = format!("the file ends after {} of the {promised} entries in its header", self.entries);
            return Err(Error::at(path, self.text.line, message));
        }
        if !more && *points > MOST_POINTS_WITHOUT_DATA + self.bytes {
            return Err(Error::at(
                path,
                1,
                format!("{points} points are declared, and over {MOST_POINTS_WITHOUT_DATA} have no entry"),
            ));
        }
        Ok(more)
    }

    fn numbered_rows(&self) -> u64 {
        if self.matrix.shape == MatrixFormat::Svmlight { self.entries } else { 0 }
    }
}
