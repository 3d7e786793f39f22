//! Tables of attributes: an id, and any other columns.

use super::blocks::{Block, LIST_MARK};
use super::columns::{self, Schema, fold};
use super::layout::{AttributeColumns, Layout};
use super::numbers::{Numbers, is_number};
use super::options::{Answer, TableOptions};
use super::parts::Part;
use super::records::{Dialect, Quotes};
use super::roles::Assigner;
use super::rows::RowSink;
use super::separator::{self, SEPARATORS, SampleRow, TableHead};
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use std::collections::HashSet;

/// How programs and people write a gap, in lower case.
const GAPS: [&str; 10] = ["na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "?"];
const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// Folded names of a column that holds the answer. As an attribute it would be all that the experts learn.
const LABEL_NAMES: [&str; 6] = ["label", "labels", "classlabel", "class", "truth", "target"];
const LONGEST_TITLE: usize = 30;

/// Returns the column of the ids, and those of the attributes.
pub(super) fn choose_columns(assigner: &mut Assigner) -> Result<(usize, AttributeColumns)> {
    let Assigner { part, line, columns, options, .. } = *assigner;
    let id = id_column(assigner)?;
    let flagged_labels = Vec::from_iter(options.columns_for(columns::LABEL).map(fold));
    let is_label = |name: &str| match flagged_labels[..] {
        [] => LABEL_NAMES.contains(&fold(name).as_str()),
        _ => flagged_labels.contains(&fold(name)),
    };
    let mut found = AttributeColumns::default();
    let mut names = HashSet::new();
    for (position, column) in columns.iter().enumerate().filter(|&(position, _)| position != id) {
        let name = shown(&column.name);
        if column.name.is_empty() || (column.is_index && columns::names_an_index(&fold(&column.name))) {
            continue;
        } else if is_label(&column.name) {
            assigner.warn(&format!(
                "the column {name} was taken for the labels, and is no attribute; if it is one, \
                 give --column label=NAME for the column of the labels"
            ));
        } else if column.content.is_list() {
            assigner.warn(&format!("the column {name} holds lists of numbers, and was skipped; give it as --vectors"));
        } else if !names.insert(&column.name) {
            return Err(Error::at(&part.path, line, format_args!("two columns are named {name}")));
        } else {
            found.named.push((position, column.name.clone()));
        }
    }
    found.constants.extend(part.partition.iter().filter(|(name, _)| !is_label(name) && !names.contains(name)).cloned());
    if found.named.is_empty() && found.constants.is_empty() {
        return Err(Error::at(&part.path, line, "the table has no column beside its ids (see --separator)"));
    }
    let used = assigner.tally.input(&part.input);
    used.use_column(columns::ID.name, &columns[id].name);
    used.use_column("attributes", &columns::span(&Vec::from_iter(found.named.iter().map(|(_, name)| name.as_str()))));
    Ok((id, found))
}

/// Many usual names of ids, such as `host` or `user`, are as usual for attributes. So they count only in the first column.
fn id_column(assigner: &mut Assigner) -> Result<usize> {
    if let Some(flagged) = assigner.flagged(columns::ID)? {
        return Ok(flagged);
    }
    let columns = assigner.columns;
    let names = Vec::from_iter(columns.iter().map(|column| fold(&column.name)));
    let called = |wanted: &str| names.iter().position(|name| name == wanted);
    let index = columns.iter().position(|column| column.is_index);
    let first = columns.iter().position(|column| !column.is_index);
    let first = first.filter(|&at| columns::ID.knows(&names[at]) || columns::names_an_id(&columns[at].name));
    let is_meant = |&at: &usize| columns[at].content == columns::Content::Text || !columns::names_an_index(&names[at]);
    let found = called("id").or(index.filter(is_meant)).or(first).or(called("url")).or(index);
    found.ok_or_else(|| {
        let message = "no column holds the id; name it with --column id=NAME, or by its place from 1";
        Error::at(&assigner.part.path, assigner.line, message)
    })
}

/// The layout of a delimited table, and the line at which its rows start.
pub(super) fn sniff(part: &Part, head: &str, options: &TableOptions, tally: &mut Tally) -> Result<(Layout, u64)> {
    let separators = options.separator.map_or(SEPARATORS.to_vec(), |separator| vec![separator.byte()]);
    let samples = Vec::from_iter(separators.into_iter().map(|separator| TableHead::new(head, 1, separator, options)));
    let is_split = |sample: &&TableHead| header_in(sample).is_some_and(|header| sample.rows[header].width > 1);
    let sample = samples.iter().find(is_split).unwrap_or(&samples[0]);
    let mut layout = Layout { dialect: sample.dialect, ..Layout::rendered(&part.path, Schema::Attributes) };
    let Some(first) = header_in(sample) else { return Ok((layout, 1)) };
    let header = &sample.rows[first];
    let is_numbered = options.header == Some(Answer::No);
    let rows = &sample.rows[first + usize::from(!is_numbered)..];
    let mut names = header.cells.clone();
    names.resize(header.width, String::new());
    if is_numbered {
        names = (1..=header.width).map(|number| format!("column {number}")).collect();
    } else if options.header.is_none() && looks_like_data(&names) {
        let message =
            "the first row has numbers where names should be; give --header yes, or --header no --column id=1";
        return Err(Error::at(&part.path, header.line, message));
    } else if !rows.is_empty()
        && rows.iter().all(|row| row.width == header.width + 1 && row.cells.len() > 1)
        && has_quoted_header(head, sample)
    {
        // R gives the column of row names no heading.
        names.insert(0, String::new());
    }
    let columns = separator::columns(names.iter().cloned(), rows);
    let schema = Schema::Attributes;
    let mut assigner = Assigner { part, line: header.line, columns: &columns, schema, options, tally };
    let (id, attributes) = choose_columns(&mut assigner)?;
    let cells = rows.iter().flat_map(|row| attributes.named.iter().filter_map(|(at, _)| row.cells.get(*at)));
    layout.numbers =
        Numbers::detect(options.decimal, sample.dialect.separator, cells.map(|cell| without_currency(cell)));
    layout.positions = [Some(id), None, None];
    layout.least = attributes.named.last().map_or(id, |(last, _)| id.max(*last)) + 1;
    layout.most = names.len();
    layout.attributes = attributes;
    if is_numbered {
        return Ok((layout, header.line));
    }
    layout.header = names;
    Ok((layout, header.next_line))
}

/// The first row that has about as many cells as most. Those above it are a title.
fn header_in(sample: &TableHead) -> Option<usize> {
    let mut widths = Vec::from_iter(sample.rows.iter().map(|row| row.width));
    widths.sort_unstable();
    let usual = *widths.get(widths.len() / 2)?;
    let is_full = |row: &SampleRow| row.width + 1 >= usual && row.width <= usual + 1 && row.cells.len() >= usual.min(2);
    sample.rows.iter().take(LONGEST_TITLE).position(is_full)
}

fn has_quoted_header(head: &str, sample: &TableHead) -> bool {
    head.starts_with('"') && sample.dialect.quotes != Quotes::Never
}

/// Names that count up, as pandas gives them, or years are a header all the same.
fn looks_like_data(names: &[String]) -> bool {
    let is_id = |name: &String| columns::ID.knows(&fold(name)) || columns::names_an_id(name) || name.is_empty();
    !names.iter().any(is_id) && names.iter().any(|name| is_number(name))
}

/// Gives `sink` every cell of a block's rows, also the empty ones.
pub(super) fn parse(
    layout: &Layout,
    block: &Block,
    file: usize,
    sink: &mut dyn RowSink,
    tally: &mut Tally,
) -> Result<()> {
    let AttributeColumns { named, constants } = &layout.attributes;
    let mut cells =
        CellForm { numbers: layout.numbers, is_typed: layout.dialect == Dialect::RENDERED, digits: ryu::Buffer::new() };
    layout.each_row(&block.text, block.first_line, tally, &mut |row| {
        let id = row.name(0)?;
        let own = named.iter().map(|(position, name)| (name, row.records.cell(*position)));
        for (name, cell) in own.chain(constants.iter().map(|(name, cell)| (name, cell.as_str()))) {
            sink.cell(file, id, name, cells.canonical(name, cell).map_err(|why| row.error(why))?)?;
        }
        Ok(())
    })
}

/// How one file writes its cells.
#[derive(Clone)]
pub(crate) struct CellForm {
    numbers: Numbers,
    /// Whether the format has numbers of its own, which a flag about text cannot change.
    is_typed: bool,
    digits: ryu::Buffer,
}

impl CellForm {
    /// For JSON and Parquet.
    pub fn typed(options: &TableOptions) -> Self {
        let numbers = Numbers::detect(options.decimal, b',', std::iter::empty());
        Self { numbers, is_typed: true, digits: ryu::Buffer::new() }
    }

    /// For delimited text that starts with these rows.
    pub(super) fn of_sample(sample: &TableHead, options: &TableOptions) -> Self {
        let cells = sample.rows.iter().flat_map(|row| &row.cells).map(|cell| without_currency(cell));
        let numbers = Numbers::detect(options.decimal, sample.dialect.separator, cells);
        Self { numbers, is_typed: false, digits: ryu::Buffer::new() }
    }

    /// One spelling for each value: nothing for a gap, `true` or `false`, a number as Rust writes it, or else the text.
    ///
    /// Digits that start with a zero, as in a postcode, stay as they are.
    pub fn canonical<'c>(&'c mut self, column: &str, cell: &'c str) -> Result<&'c str, String> {
        let cell = cell.trim().trim_end_matches(LIST_MARK);
        if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
            let is_gap = GAPS.iter().any(|gap| cell.eq_ignore_ascii_case(gap));
            let boolean = ["true", "false", "yes", "no"].into_iter().find(|word| cell.eq_ignore_ascii_case(word));
            return Ok(if is_gap { "" } else { boolean.unwrap_or(cell) });
        }
        if matches!(cell.as_bytes(), [b'0', b'0'..=b'9', ..]) && cell.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(cell);
        }
        let number = without_currency(cell);
        let typed = if self.is_typed { fast_float2::parse::<f64, _>(number).ok() } else { None };
        match typed.filter(|value| value.is_finite()).map_or_else(|| self.numbers.parse(number), Ok) {
            Ok(value) => {
                let text = self.digits.format(value + 0.0);
                Ok(text.strip_suffix(".0").unwrap_or(text))
            }
            // A code such as 12e345 is no number that is too large.
            Err(why) if number.contains([',', '.']) && is_number(number) => {
                Err(format!("in the column {}, the value {why}", shown(column)))
            }
            Err(_) => Ok(cell),
        }
    }
}

fn without_currency(cell: &str) -> &str {
    cell.trim_matches(CURRENCIES).trim()
}
