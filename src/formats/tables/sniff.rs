//! Finds the layout of a delimited table in its first lines: comments, title, header and columns.

use super::columns::{self, Content, Schema, fold};
use super::graph_files::{is_bipartite, separator_before_attributes, starts_with_counts};
use super::layout::Layout;
use super::numbers::{Numbers, is_number};
use super::options::{Answer, TableOptions};
use super::parts::Part;
use super::records::{Quotes, is_comment};
use super::roles::Assigner;
use super::rows::RowKind;
use super::separator::{self, SEPARATORS, SampleRow, TableHead, choose};
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use std::collections::HashSet;

const LONGEST_TITLE: usize = 30;

/// The layout, and the line at which the rows start.
pub(super) fn sniff(
    part: &Part,
    head: &str,
    schema: Schema,
    options: &TableOptions,
    tally: &mut Tally,
) -> Result<(Layout, u64)> {
    Sniffer { part, schema, options, tally }.layout(head)
}

struct Sniffer<'a> {
    part: &'a Part,
    schema: Schema,
    options: &'a TableOptions,
    tally: &'a mut Tally,
}

/// Excel's way to declare a separator.
fn declared_separator(line: &str) -> Option<u8> {
    match line.trim_end_matches(['\r', '\n']).trim_matches('"').as_bytes() {
        [b's', b'e', b'p', b'=', separator] if SEPARATORS.contains(separator) => Some(*separator),
        _ => None,
    }
}

fn counts_from(first: u64, rows: &[SampleRow]) -> bool {
    rows.iter().zip(first..).all(|(row, number)| row.cells[0].parse() == Ok(number))
}

/// Whether rows of three cells may be an index and two ids. The weights of a chain would vary less.
fn has_row_numbers(rows: &[SampleRow]) -> bool {
    let thirds: Option<HashSet<u64>> = rows.iter().map(|row| row.cells.get(2)?.parse().ok()).collect();
    let vary = thirds.is_some_and(|thirds| thirds.len() > 5);
    vary && (counts_from(0, rows) || counts_from(1, rows))
}

impl Sniffer<'_> {
    fn layout(&mut self, head: &str) -> Result<(Layout, u64)> {
        let has_comments = self.options.comments != Some(Answer::No);
        let is_preamble = |line: &&str| {
            line.trim().is_empty()
                || (has_comments && line.trim_start().starts_with(['#', '%']))
                || declared_separator(line).is_some()
        };
        let preamble: Vec<&str> = head.split_inclusive('\n').take_while(is_preamble).collect();
        let body = &head[preamble.iter().map(|line| line.len()).sum()..];
        let first_line = preamble.len() as u64 + 1;
        if self.schema == Schema::Rows(RowKind::Edges) && is_bipartite(head) {
            let message = "this is a bipartite graph, and as edges the equal numbers of its two sides would be one \
                           point; give it as --memberships, with --column region=1 to label the second side";
            return Err(Error::at(&self.part.path, 1, message));
        }
        let before_attributes =
            if matches!(self.schema, Schema::Rows(_)) { separator_before_attributes(body) } else { None };
        let given = self.options.separator.map(|separator| separator.byte());
        let given = given.or_else(|| preamble.iter().find_map(|line| declared_separator(line))).or(before_attributes);
        let separators = given.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
        let samples: Vec<TableHead> =
            separators.iter().map(|&separator| TableHead::new(body, first_line, separator, self.options)).collect();

        let named = samples.iter().find_map(|sample| self.known_header(sample).map(|row| (sample, Some(row))));
        let (sample, mut header) = match named {
            _ if before_attributes.is_some() => (&samples[0], None),
            Some(named) => named,
            None => {
                let index = choose(&samples, self.schema).map_err(|why| Error::at(&self.part.path, first_line, why))?;
                (&samples[index], self.other_header(&samples[index], body.starts_with('"'))?)
            }
        };
        let title = &sample.rows[..header.unwrap_or(0)];
        let rows = &sample.rows[header.map_or(0, |row| row + 1)..];
        let start = header.map_or(first_line, |row| sample.rows[row].next_line);
        if self.schema == Schema::Rows(RowKind::Edges) && starts_with_counts(&sample.rows) {
            if self.options.header.is_none() {
                let cells = shown(&sample.rows[0].cells.join(" "));
                let remedy = "if it counts the points and edges, put a # before it, and if not, give --header no";
                return Err(self.refusal(sample.rows[0].line, format!("{cells} may be no edge; {remedy}")));
            }
            // Counts name no columns.
            header = None;
        }
        let header = header.map(|row| &sample.rows[row]);
        let commented = if header.is_none() { self.commented_header(&preamble, sample) } else { None };

        let mut layout = Layout { dialect: sample.dialect, ..Layout::rendered(&self.part.path, self.schema) };
        match header.or(commented.as_ref()) {
            Some(header) => {
                let quoted = head.lines().nth(header.line as usize - 1).is_some_and(|line| line.starts_with('"'));
                self.name_columns(&mut layout, header, quoted, rows)?;
            }
            None if before_attributes.is_some() => layout.has_attributes = true,
            None => self.number_columns(&mut layout, first_line, rows)?,
        }
        let numeric = match self.schema {
            Schema::Vectors => 1..usize::MAX,
            _ => layout.positions[2].map_or(0..0, |column| column..column + 1),
        };
        let numbers = rows.iter().flat_map(|row| row.cells.iter().take(numeric.end).skip(numeric.start));
        layout.numbers = Numbers::detect(self.options.decimal, sample.dialect.separator, numbers.map(String::as_str));

        if self.schema == Schema::Vectors && layout.header.is_empty() && layout.dialect.separator == b' ' {
            // In the files of GloVe and word2vec, `#`, `%` and `"` are words like any other.
            layout.dialect.has_comments = false;
            if self.options.quotes.is_none() && body.lines().any(|line| line.starts_with("\" ")) {
                layout.dialect.quotes = Quotes::Never;
            }
            let is_vector = |line: &&&str| {
                let numbers = Vec::from_iter(line.split_whitespace().skip(1));
                let is_as_long = rows.last().is_some_and(|row| row.cells.len() == numbers.len() + 1);
                is_as_long && numbers.len() > 1 && numbers.into_iter().all(is_number)
            };
            return Ok((layout, start - preamble.iter().rev().take_while(is_vector).count() as u64));
        }
        if header.is_none() && commented.is_none() && self.options.comments.is_none() {
            self.check_comments(&preamble, sample)?;
        }
        if self.options.header.is_none()
            && let Some(header) = header
        {
            self.check_title(title, header, rows)?;
        }
        Ok((layout, start))
    }

    /// Fails if a line such as `#rust go`, above the first row, may be a row itself.
    fn check_comments(&self, preamble: &[&str], sample: &TableHead) -> Result<()> {
        let rows = &sample.rows;
        let has_numbered_ids = rows.iter().all(|row| is_number(&row.cells[0]));
        for (line, text) in (1..).zip(preamble) {
            let split = TableHead::new(text, line, sample.dialect.separator, self.options);
            let fits = |own: &SampleRow| self.parses(own) && rows.iter().any(|row| row.cells.len() == own.cells.len());
            let is_marked = text.starts_with(['#', '%']) && !is_comment(text.as_bytes());
            if is_marked && !has_numbered_ids && split.rows.first().is_some_and(fits) {
                let doubt = "may be a comment or a row; give --comments yes or --comments no";
                return Err(self.refusal(line, format!("{} {doubt}", shown(text.trim()))));
            }
        }
        Ok(())
    }

    /// Fails if a line above the header may be a row, and so the header too. A title has words unlike those of rows.
    fn check_title(&self, title: &[SampleRow], header: &SampleRow, rows: &[SampleRow]) -> Result<()> {
        let recurs = |cell: &String| !cell.is_empty() && rows.iter().any(|row| row.cells.contains(cell));
        let ids_are_numbers = rows.iter().all(|row| is_number(&row.cells[0]));
        let is_prose = |row: &SampleRow| row.cells.iter().any(|cell| cell.contains([' ', ':'])) || row.is_padded;
        let is_title = |row: &SampleRow| {
            !row.cells.iter().take(2).any(recurs) && (is_prose(row) || (ids_are_numbers && !is_number(&row.cells[0])))
        };
        match self.rows_above(title, header).find(|row| !is_title(row)) {
            Some(row) => Err(self.refusal(
                row.line,
                "this line may be a title above the header, or a row; give --header yes or --header no".to_owned(),
            )),
            None => Ok(()),
        }
    }

    fn refusal(&self, line: u64, message: String) -> Error {
        Error::at(&self.part.path, line, message)
    }

    fn warn(&mut self, line: u64, message: String) {
        self.tally.warn(format!("{}:{line}: {message}", self.part.path.display()));
    }

    /// Whether `row` would pass for data in a table without a header.
    fn parses(&self, row: &SampleRow) -> bool {
        let cells = &row.cells;
        match self.schema {
            Schema::Vectors => cells.len() > 1 && cells[1..].iter().all(|cell| is_number(cell)),
            schema => {
                cells.len() >= schema.required()
                    && (!schema.third_is_number() || cells.get(2).is_none_or(|cell| is_number(cell)))
            }
        }
    }

    /// The lines of a title that could as well be rows. A gap above the header shows that they are not.
    fn rows_above<'a>(&self, title: &'a [SampleRow], header: &SampleRow) -> impl Iterator<Item = &'a SampleRow> {
        let touches = title.last().is_some_and(|last| last.next_line == header.line);
        let like_row = move |row: &&SampleRow| self.parses(row) && row.cells.len() == header.cells.len();
        let like_rows: Vec<_> = title.iter().filter(like_row).collect();
        let many = like_rows.len() > 3;
        like_rows.into_iter().filter(move |_| touches || many)
    }

    /// Whether the cells have a number where a header would have a name.
    fn has_numbers(&self, cells: &[String]) -> bool {
        if self.schema != Schema::Vectors {
            return cells.iter().take(3).any(|cell| is_number(cell));
        }
        let numbers = || cells.iter().filter(|cell| is_number(cell));
        ![0, 1].into_iter().any(|first| numbers().zip(first..).all(|(cell, count)| *cell == count.to_string()))
    }

    fn names_all(&self, row: &SampleRow) -> bool {
        let mut names = row.cells.clone();
        names.extend(self.part.partition.iter().map(|(name, _)| name.clone()));
        let has_own = self.schema.find(&row.cells, &self.options.column)[..2].iter().any(Option::is_some);
        has_own
            && self.schema.is_complete(self.schema.find(&names, &self.options.column))
            && !self.has_numbers(&row.cells)
    }

    /// The row that has a known name for every required column.
    fn known_header(&self, sample: &TableHead) -> Option<usize> {
        let is_prose = matches!(self.schema, Schema::Ids | Schema::Classes) && sample.dialect.separator == b' ';
        if self.options.header == Some(Answer::No) || is_prose {
            return None;
        }
        let rows = &sample.rows;
        (0..rows.len().min(LONGEST_TITLE)).find(|&index| {
            let row = &rows[index];
            let below = &rows[index + 1..];
            let is_split = match row.width {
                1 => !row.cells[0].contains([',', ';']),
                _ => below.is_empty() || below.iter().any(|row| row.width > 1),
            };
            let most_above = usize::from(!matches!(self.schema, Schema::Ids | Schema::Classes));
            let is_top = self.options.header.is_some() || self.rows_above(&rows[..index], row).count() <= most_above;
            // In a small graph of letters, `u v` is an edge.
            let is_letter =
                |row: &SampleRow| matches!(row.cells[0].as_bytes(), [letter] if letter.is_ascii_alphabetic());
            let among_letters =
                self.options.header.is_none() && is_letter(row) && rows.iter().filter(|row| is_letter(row)).count() > 1;
            self.names_all(row) && is_split && is_top && (!among_letters || !self.parses(row))
        })
    }

    /// The row that is a header although not all of its names are known.
    fn other_header(&mut self, sample: &TableHead, is_quoted: bool) -> Result<Option<usize>> {
        let rows = &sample.rows;
        if self.options.header != Some(Answer::No) && self.starts_with_a_programs_header(rows, is_quoted) {
            return Ok(Some(0));
        }
        let Some(last) = rows.last() else { return Ok(None) };
        let usual = last.cells.len().min(if self.schema == Schema::Vectors { usize::MAX } else { 2 });
        let after_gap = (1..rows.len().min(4)).find(|&index| rows[index - 1].next_line < rows[index].line);
        let start =
            after_gap.filter(|&index| !self.has_numbers(&rows[index].cells) && !self.has_numbers(&rows[0].cells));
        let wide = |from| (from..rows.len().min(LONGEST_TITLE)).find(|&index: &usize| rows[index].cells.len() >= usual);
        let first = wide(0).unwrap_or(0);
        match self.options.header {
            Some(Answer::No) => return Ok(None),
            Some(Answer::Yes) => return Ok(Some(start.filter(|&index| index + 1 < rows.len()).unwrap_or(first))),
            None => {}
        }
        if let Some(index) = [Some(first), start].into_iter().flatten().find(|&index| self.is_header(rows, index)) {
            return Ok(Some(index));
        }
        let numbered = |row: &SampleRow| row.cells.iter().take(2).filter(|cell| is_number(cell)).count();
        let stands_out = rows.len() > 2 && numbered(&rows[0]) == 0 && rows[1..].iter().all(|row| numbered(row) > 0);
        let recurs = |cell: &String| rows[1..].iter().any(|row| row.cells.contains(cell));
        if stands_out && !rows[0].cells.iter().any(recurs) {
            let names = shown(&rows[0].cells.join(" "));
            self.warn(rows[0].line, format!("{names} was read as a header; if it is a row, give --header no"));
            return Ok(Some(0));
        }
        // Far down, the names of columns are words like any other.
        let is_word = |row: &&SampleRow| row.cells.iter().all(|cell| cell.len() > 1);
        match rows.iter().take(LONGEST_TITLE).filter(is_word).find(|row| self.names_all(row)) {
            Some(row) => {
                let names = shown(&row.cells.join(" "));
                Err(self.refusal(row.line, format!("{names} may be a header or a row; give --header yes or no")))
            }
            None => Ok(None),
        }
    }

    /// Whether the first row is a header in a form that programs write, whatever its names are.
    fn starts_with_a_programs_header(&mut self, rows: &[SampleRow], is_quoted: bool) -> bool {
        let [first, below @ ..] = rows else { return false };
        let names = &first.cells;
        let names_ends =
            self.schema == Schema::Rows(RowKind::Edges) && columns::name_two_ends(names) && !self.has_numbers(names);
        if names_ends || below.is_empty() {
            return names_ends;
        }
        // R gives its row names no heading.
        let has_row_names = is_quoted
            && below.iter().all(|row| row.cells.len() == names.len() + 1)
            && (names.len() < self.schema.required() || counts_from(1, below));
        let has_index = names.len() > 1
            && (names[0].is_empty() || names[0] == "Unnamed: 0")
            && (!self.has_numbers(names) || names[1] == "0");
        if has_row_names || has_index {
            return true;
        }
        // An edge list of numbers can well start with `0 1`, so such names must be unlike the ids below.
        let ids = || below.iter().flat_map(|row| row.cells.iter().take(self.schema.required()));
        let is_unlike = |id: &String| !names.contains(id) && (names[0] != "0" || id.parse::<u64>().is_err());
        let is_default = columns::are_default_names(names) && ids().all(is_unlike);
        if is_default && self.options.header.is_none() {
            let names = shown(&names.join(" "));
            self.warn(first.line, format!("{names} was read as a header; if it is a row, give --header no"));
        }
        is_default
    }

    fn is_header(&mut self, rows: &[SampleRow], index: usize) -> bool {
        let row = &rows[index];
        let below = &rows[index + 1..];
        if self.has_numbers(&row.cells) {
            return false;
        }
        if self.schema == Schema::Vectors {
            return row.cells.len() > 1
                && (row.cells[0].is_empty() || !row.cells[1..].iter().any(|cell| is_number(cell)));
        }
        let found = self.schema.find(&row.cells, &self.options.column);
        let numbers_below =
            |column| below.first().and_then(|row| row.cells.get(column)).is_some_and(|cell: &String| is_number(cell));
        if found[2].is_some_and(|column| column >= 2 || numbers_below(column)) && row.cells.len() > 2 {
            return true;
        }
        let is_word = |cell: &String| !cell.contains(|letter: char| letter.is_ascii_digit() || "/.".contains(letter));
        let recurs =
            below.iter().any(|other| other.cells.iter().any(|cell| !cell.is_empty() && row.cells.contains(cell)));
        // One letter alone is as likely to be an id.
        let is_known = found.iter().flatten().any(|&column| row.cells[column].len() > 1);
        let likely = is_known && !recurs && row.cells.iter().take(10).all(is_word);
        if likely {
            self.warn(
                row.line,
                format!("{} was read as a header; if it is a row, give --header no", shown(&row.cells.join(" "))),
            );
        }
        likely
    }

    /// The last comment above the rows, if it names exactly their columns, as NumPy writes it.
    fn commented_header(&self, preamble: &[&str], sample: &TableHead) -> Option<SampleRow> {
        let index = preamble.iter().rposition(|line| !line.trim().is_empty())?;
        let text = preamble[index].trim_start_matches(['#', '%', ' ']);
        let row = TableHead::new(text, index as u64 + 1, sample.dialect.separator, self.options).rows.pop()?;
        let known = self.schema.find(&row.cells, &self.options.column).iter().flatten().count();
        let fits = row.cells.len() == sample.rows.first()?.cells.len() && known == row.cells.len();
        (fits && self.names_all(&row) && self.options.header != Some(Answer::No)).then_some(row)
    }

    fn name_columns(
        &mut self,
        layout: &mut Layout,
        header: &SampleRow,
        quoted: bool,
        rows: &[SampleRow],
    ) -> Result<()> {
        let mut names = header.cells.clone();
        // R gives the column of row names no heading.
        if quoted && !rows.is_empty() && rows.iter().all(|row| row.cells.len() == header.width + 1) {
            names.insert(0, String::new());
        }
        let found = self.schema.find(&names, &self.options.column);
        let folded: Vec<String> = names.iter().map(|name| fold(name)).collect();
        if let Some(&twice) = found.iter().flatten().find(|&&column| folded[column + 1..].contains(&folded[column])) {
            return Err(Error::at(
                &self.part.path,
                header.line,
                format!("two columns are named {}", shown(&names[twice])),
            ));
        }
        let mut columns = separator::columns(names.iter().cloned(), rows);
        let is_vectors = self.schema == Schema::Vectors;
        if is_vectors && found[0].is_none() && (columns[0].is_index || columns[0].content == Content::Text) {
            // Without a known name, the ids of vectors come first.
            columns[0].is_index = true;
            columns[0].content = Content::Text;
        }
        let mut assigner = self.assigner(header.line, &columns);
        let assignment = assigner.by_name()?;
        let positions = assignment.positions;
        layout.constants = assignment.constants;
        layout.review = assignment.review;
        for (position, column) in columns.iter().enumerate().filter(|&(at, _)| is_vectors && positions[0] != Some(at)) {
            let name = shown(&column.name);
            let is_other = columns::names_labels(&folded[position]) || columns::names_no_coordinate(&column.name);
            if matches!(column.content, Content::Text | Content::Time) || is_other {
                layout.skipped_columns.push(position);
                assigner.warn(&format!("the column {name} was skipped as no coordinate"));
            }
        }
        let needed = match self.schema {
            Schema::Rows(_) => 3,
            Schema::Classes => 1,
            _ => 2,
        };
        layout.least = positions[..needed].iter().flatten().max().map_or(1, |last| last + 1);
        layout.most = names.len().max(header.width);
        // Results and sheets are this program's own writing, so their quotes and apostrophes are no matter of doubt.
        let has = |name: &str| folded.iter().any(|cell| cell == name);
        let is_result = has("confidence") && has("status");
        let is_sheet = has("label") && (has("guess") || has("stratum") || has("excerpt"));
        let is_list_of_labels = folded == ["id", "label", "probability"];
        layout.guarded = is_sheet || is_list_of_labels || (is_result && layout.dialect.separator != b'\t');
        if (is_result || is_sheet) && layout.dialect.quotes == Quotes::IfWellFormed {
            layout.dialect.quotes = Quotes::Always;
        }
        layout.is_header_quoted = quoted;
        layout.positions = positions;
        layout.header = names;
        Ok(())
    }

    /// For a table without a header.
    fn number_columns(&mut self, layout: &mut Layout, line: u64, rows: &[SampleRow]) -> Result<()> {
        let Some(narrowest) = rows.iter().map(|row| row.cells.len()).min() else { return Ok(()) };
        let widest = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let required = self.schema.required();
        let count = if self.options.column.is_empty() { widest.min(narrowest.max(3)) } else { widest };
        let columns = separator::columns((1..=count).map(|number| format!("column {number}")), rows);
        let is_open = matches!(self.schema, Schema::Rows(_)) && self.options.column.is_empty();
        let [first, second] = [0, 1].map(|role| self.schema.roles().get(role).map_or("", |role| role.name));
        let mut assigner = self.assigner(line, &columns);
        let assignment = assigner.by_position()?;
        if is_open && count == 3 && has_row_numbers(rows) {
            return Err(assigner.refuse(format!(
                "the first column counts the rows; if it is an index, give --column {first}=2 --column {second}=3, \
                 and if it is the {first}, --column {first}=1"
            )));
        }
        layout.positions = assignment.positions;
        layout.constants = assignment.constants;
        layout.least = layout.positions[..required].iter().flatten().max().map_or(1, |last| last + 1);
        if required == 2 {
            layout.most = count.max(3);
        }
        Ok(())
    }

    fn assigner<'a>(&'a mut self, line: u64, columns: &'a [columns::Column]) -> Assigner<'a> {
        Assigner { part: self.part, line, columns, schema: self.schema, options: self.options, tally: self.tally }
    }
}
