//! Cuts an ARC file, the forerunner of WARC, into records with WARC headers.
//!
//! Each record is a line and a block. The line holds a URL, an IP address, a date, a content type, in version 2 some
//! more fields, and last the block's length.

use super::header::MadeHeader;
use crate::formats::pages::batch::{Cut, Cutter};
use crate::formats::pages::date::parse_date;
use crate::formats::pages::limits::HEADER_BYTES;
use crate::formats::pages::refusal::NOT_A_CAPTURE;
use crate::formats::pages::short_text::utf8_or_western;
use crate::formats::pages::unpack::Unpacked;
use crate::formats::stream::read_line;
use std::io::{self, BufRead, Read};

/// Whether a line is that of the record which describes the file.
pub(crate) fn starts_arc(line: &[u8]) -> bool {
    line.starts_with(b"filedesc://")
}

struct RecordLine {
    url: String,
    date: i64,
    length: u64,
}

impl RecordLine {
    fn parse(line: &[u8]) -> Option<Self> {
        let line = utf8_or_western(line);
        let fields: Vec<&str> = line.split_ascii_whitespace().collect();
        let (length, fields) = fields.split_last()?;
        // Old crawlers left spaces in URLs and content types, so the fields are counted from the date.
        let is_date = |field: &str| matches!(field.len(), 12 | 14) && field.bytes().all(|byte| byte.is_ascii_digit());
        let date = (2..fields.len()).find(|&index| is_date(fields[index]))?;
        let url = fields[..date - 1].join(" ");
        let scheme = url.split_once(':')?.0;
        let is_url = !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_url.then_some(Self { date: parse_date(fields[date])?, length: length.parse().ok()?, url })
    }
}

pub(crate) struct ArcCutter {
    input: Unpacked,
    most: usize,
    line: Vec<u8>,
    offset: u64,
    /// Whether lines are passed over without a word until the next record: after damage, and in the file's description.
    is_searching: bool,
}

impl ArcCutter {
    pub fn new(input: Unpacked, most: usize) -> Self {
        Self { input, most, line: Vec::new(), offset: 0, is_searching: false }
    }

    fn next(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        loop {
            self.line.clear();
            self.input.fill_buf()?;
            self.offset = self.input.offset();
            if read_line(&mut self.input, &mut self.line, HEADER_BYTES)? == 0 {
                return Ok(Cut::End);
            }
            // Writers disagree on the length of the description, so it is not relied on.
            if starts_arc(&self.line) {
                self.is_searching = true;
                return Ok(Cut::Skipped(NOT_A_CAPTURE));
            }
            match RecordLine::parse(&self.line) {
                Some(line) => return self.record(&line, bytes),
                None if self.is_searching || self.line.trim_ascii().is_empty() => {}
                None if !self.line.ends_with(b"\n") => return Ok(Cut::Truncated),
                None => return Ok(Cut::Damaged("no record starts here")),
            }
        }
    }

    fn record(&mut self, line: &RecordLine, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        self.is_searching = false;
        let RecordLine { date, length, .. } = *line;
        let is_http = line.url.starts_with("http");
        let content_type = if is_http { "application/http; msgtype=response" } else { "application/octet-stream" };
        let header = MadeHeader { kind: "response", target: &line.url, date, content_type, length }.write(bytes);
        let kept = (&mut self.input).take(length.min(self.most as u64)).read_to_end(bytes)? as u64;
        let dropped = io::copy(&mut (&mut self.input).take(length - kept), &mut io::sink())?;
        if kept + dropped < length {
            return Ok(Cut::Truncated);
        }
        Ok(Cut::Record { header, is_too_large: dropped > 0 })
    }
}

impl Cutter for ArcCutter {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        let cut = self.next(bytes).or_else(Cut::from_fault)?;
        self.is_searching |= matches!(cut, Cut::Damaged(_) | Cut::Truncated);
        Ok(cut)
    }

    fn position(&self) -> u64 {
        self.offset
    }
}
