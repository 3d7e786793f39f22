//! Cuts a file into blocks of whole records. The cuts depend on the content alone, so all nodes make the same.

use super::encoding::{Charset, normalise};
use super::options::TableOptions;
use super::records::Dialect;
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::json::JsonCutter;
use crate::formats::stream::{Stream, unreadable};
use memchr::{memchr, memchr_iter};
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::mem::take;
use std::path::{Path, PathBuf};

/// Small enough to stay in a core's cache between reading and parsing.
pub(super) const BLOCK: usize = 1 << 16;
pub(super) const LONGEST_ROW: usize = 32 << 20;
/// Stands between the items of a list that is rendered as one cell.
pub(super) const LIST_MARK: char = '\u{1d}';

#[derive(Default)]
pub(super) struct Block {
    pub text: String,
    pub first_line: u64,
    /// How many entries precede the block, in formats where an entry's place gives its meaning.
    pub first_entry: u64,
}

impl Block {
    /// Adds a cell in [`Dialect::RENDERED`].
    pub fn push_cell(&mut self, text: &str) -> Result<(), String> {
        if memchr::memchr2(Dialect::RENDERED.separator, Dialect::RENDERED.row_end, text.as_bytes()).is_some() {
            return Err(format!("{} holds a control character", shown(text)));
        }
        self.text.push_str(text);
        self.end_cell();
        Ok(())
    }

    /// The text of the cell that `render` adds.
    pub fn one_cell(render: impl FnOnce(&mut Self) -> Result<(), String>) -> Result<String, String> {
        let mut block = Self::default();
        render(&mut block)?;
        block.text.pop();
        Ok(block.text)
    }

    pub fn end_cell(&mut self) {
        self.text.push(char::from(Dialect::RENDERED.separator));
    }

    /// Makes the next cell an item of the same list as the last.
    pub fn continue_list(&mut self) {
        self.text.pop();
        self.text.push(LIST_MARK);
    }

    pub fn end_row(&mut self) {
        if self.text.ends_with(char::from(Dialect::RENDERED.separator)) {
            self.text.pop();
        }
        self.text.push(char::from(Dialect::RENDERED.row_end));
    }
}

pub(super) trait Blocks: Send {
    /// Replaces the content of `block`, or returns false at the end.
    fn next(&mut self, block: &mut Block, tally: &mut Tally) -> Result<bool>;

    /// At the end, how many rows were known by their number. The next part of a folder counts on from there.
    fn numbered_rows(&self) -> u64 {
        0
    }
}

pub(super) struct TextBlocks {
    pub path: PathBuf,
    pub dialect: Dialect,
    /// The number of the first pending line.
    pub line: u64,
    /// Whether a stray zero byte is text, as in a document that was scraped.
    pub allows_nul: bool,
    stream: Stream,
    charset: Charset,
    pending: Vec<u8>,
    ended: bool,
    longest_row: usize,
}

impl TextBlocks {
    pub fn new(path: &Path, stream: Stream, options: &TableOptions, longest_row: usize) -> Result<Self> {
        let (stream, charset) = normalise(stream, options.table_encoding).map_err(|cause| unreadable(path, cause))?;
        let path = path.to_owned();
        let pending = Vec::new();
        Ok(Self {
            path,
            dialect: Dialect::LINES,
            line: 1,
            allows_nul: false,
            stream,
            charset,
            pending,
            ended: false,
            longest_row,
        })
    }

    /// The first lines, enough to tell the format by. They are still to be read.
    pub fn head(&mut self) -> Result<String> {
        let is_row = |line: &&[u8]| !matches!(line.trim_ascii(), [] | [b'#' | b'%', ..]);
        self.fill(BLOCK)?;
        while !self.ended {
            let whole = &self.pending[..Dialect::LINES.whole_records(&self.pending)];
            let rows = whole.split(|&byte| byte == b'\n').filter(is_row).count();
            if rows > 8 || (rows > 0 && self.pending.len() >= 16 * BLOCK) {
                break;
            }
            self.grow()?;
        }
        let end = if self.ended { self.pending.len() } else { Dialect::LINES.whole_records(&self.pending) };
        let mut charset = self.charset;
        charset.decode(self.pending[..end].to_vec(), self.allows_nul).map_err(|lines| self.not_text(lines))
    }

    /// All that is still to be read, as JSON.
    pub fn into_json(self) -> JsonCutter {
        let rest: Stream = if self.ended { Box::new(io::empty()) } else { self.stream };
        JsonCutter::new(
            BufReader::with_capacity(BLOCK, Cursor::new(self.pending).chain(rest)),
            b"",
            None,
            self.longest_row,
        )
    }

    pub fn is_used_up(&self) -> bool {
        self.ended && self.pending.is_empty()
    }

    /// Passes over the lines of the head before `line`.
    pub fn skip_to(&mut self, line: u64) {
        let mut at = 0;
        for _ in self.line..line {
            at = memchr(b'\n', &self.pending[at..]).map_or(self.pending.len(), |end| at + end + 1);
        }
        self.pending.drain(..at);
        self.line = self.line.max(line);
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        let wanted = length.saturating_sub(self.pending.len());
        if wanted > 0 && !self.ended {
            self.pending.reserve_exact(wanted);
            let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut self.pending);
            self.ended = read.map_err(|cause| broken_off(&self.path, self.last_line(), cause))? < wanted;
        }
        Ok(())
    }

    fn grow(&mut self) -> Result<()> {
        if self.pending.len() >= self.longest_row {
            return Err(Error::at(&self.path, self.last_line(), too_long(self.longest_row)));
        }
        self.fill((self.pending.len() + 1).next_power_of_two())
    }

    fn last_line(&self) -> u64 {
        self.line + memchr_iter(b'\n', &self.pending).count() as u64
    }

    fn not_text(&self, lines: usize) -> Error {
        not_text(&self.path, self.line + lines as u64)
    }
}

pub(super) fn broken_off(path: &Path, line: u64, cause: io::Error) -> Error {
    // Neither a small budget nor a failed transfer is the file's fault.
    if cause.kind() == ErrorKind::OutOfMemory || cause.get_ref().is_some_and(|inner| inner.is::<Error>()) {
        return unreadable(path, cause);
    }
    Error::at(path, line, format!("the file is damaged or cut short ({cause})"))
}

pub(super) fn too_long(longest_row: usize) -> String {
    let more = if longest_row < LONGEST_ROW { ", the most that --memory allows" } else { "" };
    format!("the row is longer than {} MiB{more}", longest_row >> 20)
}

pub(super) fn not_text(path: &Path, line: u64) -> Error {
    let message = "this is binary data, or text that is not all UTF-8; --table-encoding names its character set, \
                   such as windows-1252, windows-1251, shift_jis or utf-16le";
    Error::at(path, line, message)
}

impl Blocks for TextBlocks {
    fn next(&mut self, block: &mut Block, tally: &mut Tally) -> Result<bool> {
        self.fill(BLOCK)?;
        let end = loop {
            match self.dialect.whole_records(&self.pending) {
                _ if self.ended => break self.pending.len(),
                0 => self.grow()?,
                end => break end,
            }
        };
        let mut rest = take(&mut block.text).into_bytes();
        rest.clear();
        rest.shrink_to(BLOCK);
        rest.extend_from_slice(&self.pending[end..]);
        let mut bytes = std::mem::replace(&mut self.pending, rest);
        bytes.truncate(end);
        let before = self.charset;
        block.text = self.charset.decode(bytes, self.allows_nul).map_err(|lines| self.not_text(lines))?;
        if self.charset == Charset::Windows1252 && before != self.charset {
            let path = self.path.display();
            tally.warn(format!("{path} is not UTF-8 and was read as Windows-1252; --table-encoding names another"));
        }
        block.first_line = self.line;
        self.line += memchr_iter(b'\n', block.text.as_bytes()).count() as u64;
        Ok(end > 0)
    }
}
