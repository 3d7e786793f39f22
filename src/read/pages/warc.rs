//! Cuts a WARC file into records, and finds the next whole record after damage.

use super::batch::{Cut, Cutter};
use super::http;
use super::limits::HEADER_BYTES;
use super::unpack::{Unpacked, read_line};
use std::io::{self, BufRead, ErrorKind, Read};

/// Whether a line is the first of a record, such as `WARC/1.1`.
pub(super) fn starts_record(line: &[u8]) -> bool {
    matches!(line.strip_prefix(b"WARC/"), Some([b'0'..=b'9', b'.', b'0'..=b'9', ..]))
}

/// What follows a record.
enum Next {
    Record,
    /// The file ends inside the first line of a record.
    Stub,
    Garbage,
    End,
    Fault(io::Error),
}

pub(super) struct WarcCutter {
    input: Unpacked,
    most: usize,
    /// A record is known to be whole only once the line after it is read. This is that line, and its offset.
    next: Option<Next>,
    next_offset: u64,
    offset: u64,
    line: Vec<u8>,
    /// Whether damage was reported and no record has been found since.
    is_lost: bool,
}

impl WarcCutter {
    pub fn new(input: Unpacked, most: usize) -> Self {
        Self { input, most, next: None, next_offset: 0, offset: 0, line: Vec::new(), is_lost: false }
    }

    /// Reads up to the end of the next line that is not blank, and counts the blank ones.
    fn look_ahead(&mut self) -> (Next, usize) {
        let mut blank_lines = 0;
        loop {
            self.line.clear();
            let filled = self.input.fill_buf().map(drop);
            self.next_offset = self.input.offset();
            let length = filled.and_then(|()| read_line(&mut self.input, &mut self.line, 64));
            let start =
                self.line.iter().position(|byte| !matches!(byte, 0 | b'\t'..=b'\r' | b' ' | 0xef | 0xbb | 0xbf));
            let next = match (length, start.map(|start| &self.line[start..])) {
                (Err(fault), _) => Next::Fault(fault),
                (Ok(0), _) => Next::End,
                (_, None) => {
                    blank_lines += 1;
                    continue;
                }
                (_, Some(line)) if starts_record(line) => Next::Record,
                (_, Some(line)) if b"WARC/1.".starts_with(line) => Next::Stub,
                _ => Next::Garbage,
            };
            return (next, blank_lines);
        }
    }

    /// Reads the record whose first line was just read.
    fn record(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        let start = bytes.len();
        loop {
            let (line_start, offset) = (bytes.len(), self.input.offset());
            let length = read_line(&mut self.input, bytes, HEADER_BYTES)?;
            let line = &bytes[line_start..];
            if line_start - start + length > HEADER_BYTES {
                return Ok(Cut::Damaged("a record's header is over 256 KB long"));
            } else if !line.ends_with(b"\n") {
                return Ok(Cut::Truncated);
            } else if starts_record(line) {
                (self.next, self.next_offset) = (Some(Next::Record), offset);
                return Ok(Cut::Damaged("a record ends inside its header"));
            } else if line.trim_ascii().is_empty() {
                break;
            }
        }
        let header = bytes.len() - start;
        let [kind, length] = http::values(&bytes[start..], ["warc-type", "content-length"]);
        let Some(length) = str::from_utf8(length).ok().and_then(|length| length.parse::<u64>().ok()) else {
            return Ok(Cut::Damaged("a record has no valid Content-Length"));
        };
        let kinds = ["response", "resource", "conversion", "revisit"];
        let is_capture = kinds.iter().any(|wanted| kind.eq_ignore_ascii_case(wanted.as_bytes()));
        let is_too_large = length > self.most as u64;
        // The start of a large record tells a video, which is no loss, from a page.
        let kept = if is_too_large { HEADER_BYTES as u64 } else { length };
        let kept = if is_capture { kept.min(length) } else { 0 };
        bytes.reserve(kept as usize);
        self.copy(kept, Some(bytes))?;
        self.copy(length - kept, None)?;

        let end = self.input.position();
        let (next, blank_lines) = self.look_ahead();
        let cut = match &next {
            Next::Garbage if blank_lines < 2 => Cut::Damaged("a record does not end where its Content-Length says"),
            Next::Fault(fault) if fault.kind() == ErrorKind::InvalidData && !self.input.is_verified(end) => {
                Cut::Damaged("the compressed data is corrupt")
            }
            _ if is_capture => Cut::Record { header, is_too_large },
            _ => Cut::Skipped("request or metadata"),
        };
        self.next = Some(next);
        Ok(cut)
    }

    fn copy(&mut self, count: u64, mut into: Option<&mut Vec<u8>>) -> io::Result<()> {
        let mut block = self.input.by_ref().take(count);
        while block.limit() > 0 {
            let bytes = block.fill_buf()?;
            let length = bytes.len();
            if length == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            into.iter_mut().for_each(|into| into.extend_from_slice(bytes));
            block.consume(length);
        }
        Ok(())
    }
}

impl Cutter for WarcCutter {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        loop {
            let next = self.next.take().unwrap_or_else(|| self.look_ahead().0);
            self.offset = self.next_offset;
            let cut = match next {
                Next::End => return Ok(Cut::End),
                Next::Record => {
                    self.is_lost = false;
                    self.record(bytes).or_else(Cut::from_fault)?
                }
                Next::Stub => Cut::Truncated,
                Next::Garbage => Cut::Damaged("no record starts here"),
                Next::Fault(fault) => Cut::from_fault(fault)?,
            };
            if !std::mem::replace(&mut self.is_lost, matches!(cut, Cut::Damaged(_) | Cut::Truncated)) {
                return Ok(cut);
            }
        }
    }

    fn position(&self) -> u64 {
        self.offset
    }
}
