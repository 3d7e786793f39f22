//! Splits text into records of cells, passing over blank rows and comments.

use super::marks::Marks;
use super::options::{Escape, TableOptions};
use memchr::{memchr, memchr_iter, memchr2, memmem, memrchr};

pub(super) const MOST_COLUMNS: usize = 100_000;
const LONGEST_QUOTE: usize = 1 << 20;

/// What is wrong at a line.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: u64,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quotes {
    /// Quotes are text.
    Never,
    /// A quote that encloses no whole cell is text, because most programs write tabs without quoting.
    IfWellFormed,
    Always,
}

/// How text is cut into rows and cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    pub row_end: u8,
    pub quotes: Quotes,
    pub escape: Escape,
    /// Whether a line that starts with `#` or `%` and a space is passed over.
    pub has_comments: bool,
    /// How far a closing quote is looked for.
    pub longest_quote: usize,
}

impl Dialect {
    /// For rows that were rendered from a typed format: no quotes, comments or padding.
    pub const RENDERED: Self = Self { separator: 0x1f, row_end: 0x1e, has_comments: false, ..Self::LINES };
    pub const LINES: Self = Self {
        separator: b'\t',
        row_end: b'\n',
        quotes: Quotes::Never,
        escape: Escape::Doubled,
        has_comments: true,
        longest_quote: LONGEST_QUOTE,
    };

    /// With the escape that the flag gives, or else the one under which fewer quotes in `head` are out of place.
    pub fn settle_escape(self, head: &str, options: &TableOptions) -> Self {
        let with = |escape| Self { escape, ..self };
        let stray_quotes = |escape| {
            let mut records = Records::new(head, 1, with(escape));
            while !matches!(records.advance(), Ok(false)) {}
            records.stray_quotes
        };
        let has_escapes = self.quotes != Quotes::Never && memmem::find(head.as_bytes(), br#"\""#).is_some();
        match options.escape {
            Some(escape) => with(escape),
            None if has_escapes && stray_quotes(Escape::Backslash) < stray_quotes(Escape::Doubled) => {
                with(Escape::Backslash)
            }
            None => with(Escape::Doubled),
        }
    }

    /// The byte that takes the meaning from a quote after it.
    fn escape_byte(self) -> u8 {
        if self.escape == Escape::Backslash { b'\\' } else { b'"' }
    }

    fn is_rendered(self) -> bool {
        self.row_end != b'\n'
    }

    fn separates(self, byte: u8) -> bool {
        byte == self.separator || (self.separator == b' ' && byte == b'\t')
    }

    /// Looks for the end of the cell that the quote at `open` starts.
    fn closing(self, bytes: &[u8], open: usize) -> Closing {
        let window = &bytes[..bytes.len().min(open + self.longest_quote)];
        let escape = self.escape_byte();
        let mut at = open + 1;
        while let Some(found) = window.get(at..).and_then(|rest| memchr2(b'"', escape, rest)) {
            at += found + 1;
            if bytes[at - 1] == escape && bytes.get(at).is_some_and(|&next| next == b'"' || next == escape) {
                at += 1;
                continue;
            } else if bytes[at - 1] != b'"' {
                continue;
            }
            let padding = |&&byte: &&u8| byte == b'\r' || (byte == b' ' && self.separator != b' ');
            let end = at + bytes[at..].iter().take_while(padding).count();
            let ends_cell = bytes.get(end).is_none_or(|&byte| byte == b'\n' || self.separates(byte));
            return if ends_cell { Closing::At { quote: at - 1, end } } else { Closing::Stray };
        }
        if window.len() < bytes.len() { Closing::Stray } else { Closing::NotYet }
    }

    /// The length of the whole records at the start of `bytes`, which more text follows.
    pub fn whole_records(self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..memrchr(b'\n', bytes).map_or(0, |last| last + 1)];
        let mut record = 0;
        let mut at = 0;
        while self.quotes != Quotes::Never
            && let Some(found) = memchr(b'"', &bytes[at..])
        {
            let open = at + found;
            record = memrchr(b'\n', &bytes[at..open]).map_or(record, |last| at + last + 1);
            let before = bytes[record..open].iter().rfind(|&&byte| byte != b' ' || self.separator == b' ');
            at = open + 1;
            if before.is_none_or(|&byte| self.separates(byte)) && !(self.has_comments && is_comment(&bytes[record..])) {
                match self.closing(bytes, open) {
                    Closing::At { end, .. } => at = end,
                    Closing::Stray => {}
                    Closing::NotYet => return record,
                }
            }
        }
        bytes.len()
    }
}

enum Closing {
    At { quote: usize, end: usize },
    Stray,
    NotYet,
}

#[inline]
pub(super) fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'#' | b'%'] | [b'#' | b'%', b' ' | b'\r' | b'\n', ..])
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    /// Whether outer spaces belong to the text.
    exact: bool,
}

/// A cursor over the records of a text.
pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    at: usize,
    /// Absent if the text has quotes, which need the slower path.
    marks: Option<Marks<'a>>,
    unquoted: String,
    spans: Vec<Span>,
    pub line: u64,
    pub next_line: u64,
    /// Whether a row of empty cells is a record. A blank line never is.
    pub keeps_empty_cells: bool,
    /// How many cells so far had a quote that enclosed nothing.
    stray_quotes: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, first_line: u64, dialect: Dialect) -> Self {
        let plain = dialect.quotes == Quotes::Never || memchr(b'"', text.as_bytes()).is_none();
        let marks = plain.then(|| Marks::new(text.as_bytes(), dialect.separator, dialect.row_end));
        Self {
            text,
            dialect,
            at: 0,
            marks,
            unquoted: String::new(),
            spans: Vec::new(),
            line: first_line,
            next_line: first_line,
            keeps_empty_cells: false,
            stray_quotes: 0,
        }
    }

    /// Moves to the next record, if there is one. After a fault, reading can go on.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Fault> {
        while self.at < self.text.len() {
            let comment = is_comment(&self.text.as_bytes()[self.at..]) && self.dialect.has_comments;
            self.spans.clear();
            self.line = self.next_line;
            self.next_line += 1;
            if self.marks.is_some() {
                self.split_plain();
            } else if comment {
                self.skip_line();
            } else {
                self.split_quoted().inspect_err(|_| self.skip_line())?;
            }
            if self.spans.len() > MOST_COLUMNS {
                return Err(self.fault(format!("the row has more than {MOST_COLUMNS} cells")));
            }
            let is_kept =
                || self.keeps_empty_cells && (self.len() > 1 || self.is_quoted(0) || !self.exact_cell(0).is_empty());
            if !comment && ((0..self.len()).any(|column| !self.cell(column).is_empty()) || is_kept()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A cell without its padding. One that the row lacks is empty.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> &str {
        let text = self.padded_cell(column);
        let bare = |byte: Option<&u8>| byte.is_some_and(|byte| (b'!'..0x80).contains(byte));
        if bare(text.as_bytes().first()) && bare(text.as_bytes().last()) {
            text
        } else if self.spans.get(column).is_some_and(|span| !span.exact) {
            trim(text)
        } else {
            text
        }
    }

    #[inline(always)]
    pub fn padded_cell(&self, column: usize) -> &str {
        let text = if self.marks.is_some() { self.text } else { &self.unquoted };
        self.spans.get(column).map_or("", |span| &text[span.start..span.end])
    }

    /// A cell with its padding, but without the return that may end its line.
    pub fn exact_cell(&self, column: usize) -> &str {
        let text = self.padded_cell(column);
        if column + 1 == self.len() && !self.is_quoted(column) { text.trim_end_matches(['\r', '\u{1a}']) } else { text }
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.marks.is_none() && self.spans.get(column).is_some_and(|span| span.exact)
    }

    pub fn fault(&self, message: String) -> Fault {
        Fault { line: self.line, message }
    }

    fn skip_line(&mut self) {
        self.at = memchr(b'\n', &self.text.as_bytes()[self.at..]).map_or(self.text.len(), |end| self.at + end + 1);
    }

    #[inline]
    fn split_plain(&mut self) {
        let Some(marks) = &mut self.marks else { return };
        let bytes = self.text.as_bytes();
        let exact = self.dialect.is_rendered();
        loop {
            let end = marks.next();
            if (end > self.at || self.dialect.separator != b' ') && self.spans.len() <= MOST_COLUMNS {
                self.spans.push(Span { start: self.at, end, exact });
            }
            self.at = end + 1;
            if bytes.get(end).is_none_or(|&byte| byte == self.dialect.row_end) {
                return;
            }
        }
    }

    fn split_quoted(&mut self) -> Result<(), Fault> {
        let bytes = self.text.as_bytes();
        let dialect = self.dialect;
        let first = self.at;
        self.unquoted.clear();
        let mut at = first;
        while self.spans.len() <= MOST_COLUMNS {
            let padding = |&&byte: &&u8| byte == b' ' || (dialect.separator == b' ' && byte == b'\t');
            let open = at + bytes[at..].iter().take_while(padding).count();
            let start = self.unquoted.len();
            let closing = (bytes.get(open) == Some(&b'"')).then(|| dialect.closing(bytes, open));
            let exact = matches!(closing, Some(Closing::At { .. }));
            if let Some(Closing::At { quote, end }) = closing {
                let mut rest = &self.text[open + 1..quote];
                let escape = dialect.escape_byte();
                while let Some(found) = memchr(escape, rest.as_bytes()) {
                    let escapes = rest.as_bytes().get(found + 1).is_some_and(|&next| next == b'"' || next == escape);
                    let kept = found + usize::from(escapes);
                    self.unquoted.push_str(&rest[..found]);
                    self.unquoted.push_str(&rest[kept..=kept]);
                    rest = &rest[kept + 1..];
                }
                self.unquoted.push_str(rest);
                at = end;
            } else if closing.is_some() && dialect.quotes == Quotes::Always {
                self.stray_quotes += 1;
                let message = "a quote opens a cell but none closes it; if quotes are ordinary text, give --quotes no, \
                               and if a backslash marks those inside a cell, --escape backslash";
                return Err(self.fault(message.to_owned()));
            } else {
                let from = if dialect.separator == b' ' { open } else { at };
                at = open + bytes[open..].iter().take_while(|&&byte| byte != b'\n' && !dialect.separates(byte)).count();
                self.unquoted.push_str(&self.text[from..at]);
                self.stray_quotes += u64::from(closing.is_some() || self.text[from..at].ends_with('"'));
            }
            self.spans.push(Span { start, end: self.unquoted.len(), exact });
            if bytes.get(at).is_none_or(|&byte| byte == b'\n') {
                break;
            }
            at += 1;
        }
        let breaks = memchr_iter(b'\n', &bytes[first..at]).count() as u64;
        if breaks > 0 && dialect.quotes == Quotes::IfWellFormed {
            let width = |line: &[u8]| 1 + line.iter().filter(|&&byte| dialect.separates(byte)).count();
            let widths = || bytes[first..at].split(|&byte| byte == b'\n').filter(|line| line.len() > 1).map(width);
            if widths().all(|width| width > 1) && widths().any(|width| width >= self.spans.len()) {
                return Err(self.fault(format!(
                    "a quote here closes at line {}, so these lines may be one row or several; \
                     give --quotes yes for one, or --quotes no if quotes are ordinary text",
                    self.line + breaks
                )));
            }
        }
        self.next_line += breaks;
        self.at = at + 1;
        Ok(())
    }
}

/// A byte-order mark counts as padding, because joined files have one at each seam.
#[inline(never)]
fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\r', '\u{a0}', '\u{feff}', '\u{1a}'])
}
