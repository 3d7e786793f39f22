//! Finds the records of a WARC file, and the next whole one after damage.

use super::header::{unbracket, values};
use crate::formats::pages::batch::{Cut, Segment};
use crate::formats::pages::limits::HEADER_BYTES;
use crate::formats::pages::unpack::Unpacked;
use crate::formats::stream::read_line;
use std::io::{self, BufRead, ErrorKind};
use xxhash_rust::xxh3::xxh3_64;

const WRONG_LENGTH: Cut = Cut::Damaged("a record does not end where its Content-Length says");

/// Whether a line is the first of a record, such as `WARC/1.1`.
pub(crate) fn starts_record(line: &[u8]) -> bool {
    matches!(line.strip_prefix(b"WARC/"), Some([b'0'..=b'9', b'.', b'0'..=b'9', ..]))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum RecordKind {
    Request,
    /// A `response` or a `revisit`.
    Response,
    /// A `resource`, a `conversion` or a `continuation`.
    Payload,
    #[default]
    Other,
}

/// The header of a record, and what cutting needs of it.
#[derive(Default)]
pub(super) struct Header {
    /// Without the first line, which gives the version.
    pub bytes: Vec<u8>,
    pub offset: u64,
    pub kind: RecordKind,
    pub length: u64,
    /// A hash of the target URI.
    pub target: u64,
    pub segment: Option<Segment>,
}

impl Header {
    /// Sets the fields from `bytes`. `None` if they give no length.
    fn parse(&mut self) -> Option<()> {
        let names = ["warc-type", "content-length", "warc-target-uri", "warc-segment-number"];
        let [kind, length, target, segment_number] = values(&self.bytes, names);
        let is = |name: &str| kind.eq_ignore_ascii_case(name.as_bytes());
        self.kind = match () {
            _ if is("response") || is("revisit") => RecordKind::Response,
            _ if is("request") => RecordKind::Request,
            _ if is("resource") || is("conversion") || is("continuation") => RecordKind::Payload,
            _ => RecordKind::Other,
        };
        self.length = number(length)?;
        self.target = xxh3_64(unbracket(target));
        self.segment = number(segment_number).map(|number| {
            let names = ["warc-record-id", "warc-segment-origin-id", "warc-segment-total-length"];
            let [own_id, origin_id, total_length] = values(&self.bytes, names);
            let origin = xxh3_64(unbracket(if number == 1 { own_id } else { origin_id }));
            Segment { origin, number, is_last: !total_length.is_empty() }
        });
        Some(())
    }
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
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

/// Reads a record in two steps, `read_header` and `read_block`. Each gives `None`, or the cut that takes the record's place.
pub(super) struct Frames {
    input: Unpacked,
    /// The most bytes of a block that are kept.
    pub most: usize,
    /// A record is known to be whole only once the line after it is read. This is that line, and its offset.
    next: Option<Next>,
    next_offset: u64,
    /// What was read after the last block: blank lines, and one more.
    gap: Vec<u8>,
    /// Whether damage was reported and no record has been found since.
    is_lost: bool,
}

impl Frames {
    pub fn new(input: Unpacked, most: usize) -> Self {
        Self { input, most, next: None, next_offset: 0, gap: Vec::new(), is_lost: false }
    }

    pub fn read_header(&mut self, header: &mut Header) -> io::Result<Option<Cut>> {
        loop {
            let next = self.next.take().unwrap_or_else(|| self.look_ahead().0);
            header.offset = self.next_offset;
            let fault = match next {
                Next::End => return Ok(Some(Cut::End)),
                Next::Record => {
                    let outcome = self.header_lines(header);
                    return self.note_fault(outcome);
                }
                Next::Stub => Cut::Truncated,
                Next::Garbage => Cut::Damaged("no record starts here"),
                Next::Fault(fault) => Cut::from_fault(fault)?,
            };
            // One stretch of damage is reported once.
            if !std::mem::replace(&mut self.is_lost, true) {
                return Ok(Some(fault));
            }
        }
    }

    /// Appends the block, or its start if it is too large.
    pub fn read_block(&mut self, header: &Header, bytes: &mut Vec<u8>) -> io::Result<Option<Cut>> {
        let outcome = self.checked_block(header.length, bytes);
        self.note_fault(outcome)
    }

    fn note_fault(&mut self, outcome: io::Result<Option<Cut>>) -> io::Result<Option<Cut>> {
        let fault = outcome.or_else(|fault| Cut::from_fault(fault).map(Some))?;
        self.is_lost = fault.is_some();
        Ok(fault)
    }

    /// Reads up to the end of the next line that is not blank, and counts the blank ones.
    fn look_ahead(&mut self) -> (Next, usize) {
        let mut blank_lines = 0;
        self.gap.clear();
        loop {
            self.gap.truncate(HEADER_BYTES);
            let line_start = self.gap.len();
            let filled = self.input.fill_buf().map(drop);
            self.next_offset = self.input.offset();
            let length = filled.and_then(|()| read_line(&mut self.input, &mut self.gap, HEADER_BYTES));
            let line = &self.gap[line_start..];
            // Also padding, and the byte-order mark of an editor.
            let start = line.iter().position(|byte| !matches!(byte, 0 | b'\t'..=b'\r' | b' ' | 0xef | 0xbb | 0xbf));
            let next = match (length, start.map(|start| &line[start..])) {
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

    /// Reads the header whose first line was just read.
    fn header_lines(&mut self, header: &mut Header) -> io::Result<Option<Cut>> {
        header.bytes.clear();
        loop {
            let line_start = header.bytes.len();
            let offset = self.input.offset();
            let length = read_line(&mut self.input, &mut header.bytes, HEADER_BYTES)?;
            let line = &header.bytes[line_start..];
            if line_start + length > HEADER_BYTES {
                return Ok(Some(Cut::Damaged("a record's header is over 256 KB long")));
            } else if !line.ends_with(b"\n") {
                return Ok(Some(Cut::Truncated));
            } else if starts_record(line) {
                self.next = Some(Next::Record);
                self.next_offset = offset;
                return Ok(Some(Cut::Damaged("a record ends inside its header")));
            } else if line.trim_ascii().is_empty() {
                return Ok(header.parse().is_none().then_some(Cut::Damaged("a record has no valid Content-Length")));
            }
        }
    }

    /// Appends a block, and checks that the record ends with it.
    fn checked_block(&mut self, length: u64, bytes: &mut Vec<u8>) -> io::Result<Option<Cut>> {
        let block_start = bytes.len();
        let block_position = self.input.position();
        let (next, blank_lines) = match self.block(length, bytes) {
            Ok(true) => self.look_ahead(),
            Ok(false) => return Ok(Some(WRONG_LENGTH)),
            Err(fault) if fault.kind() == ErrorKind::UnexpectedEof => {
                let has_more = self.give_back_swallowed(&bytes[block_start..], block_position);
                return Ok(Some(if has_more { WRONG_LENGTH } else { Cut::Truncated }));
            }
            Err(fault) => return Err(fault),
        };
        if matches!(next, Next::Garbage) {
            let block_end = bytes.len();
            bytes.extend_from_slice(&self.gap);
            if self.give_back_swallowed(&bytes[block_start..], block_position) || blank_lines < 2 {
                return Ok(Some(WRONG_LENGTH));
            }
            bytes.truncate(block_end);
        }
        let is_corrupt = matches!(&next, Next::Fault(fault) if fault.kind() == ErrorKind::InvalidData);
        if is_corrupt && !self.input.is_verified(block_position + length) {
            return Err(ErrorKind::InvalidData.into());
        }
        self.next = Some(next);
        Ok(None)
    }

    /// Consumes a block and appends as much as the limit allows. False if a member with another record cuts it short.
    fn block(&mut self, length: u64, bytes: &mut Vec<u8>) -> io::Result<bool> {
        let mut room = length.min(self.most as u64) as usize;
        bytes.reserve(room);
        let mut left = length;
        while left > 0 {
            if starts_record(self.input.fill_buf()?) && self.input.starts_member() {
                return Ok(false);
            }
            let available = self.input.fill_buf()?;
            let count = left.min(available.len() as u64) as usize;
            if count == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            bytes.extend_from_slice(&available[..count.min(room)]);
            self.input.consume(count);
            room = room.saturating_sub(count);
            left -= count as u64;
        }
        Ok(true)
    }

    /// A record that is shorter than it says runs on into the next ones. `read` is what was kept since `position`.
    fn give_back_swallowed(&mut self, read: &[u8], position: u64) -> bool {
        let is_first_line = |&start: &usize| starts_record(&read[start..]) && read[start + 8..].starts_with(b"\r\n");
        position + read.len() as u64 == self.input.position()
            && memchr::memmem::find_iter(read, b"WARC/")
                .find(is_first_line)
                .is_some_and(|start| self.input.unread(&read[start..]))
    }
}
