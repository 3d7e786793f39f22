//! Cuts JSON into objects: one a line, or else in an array or spread over lines.

use crate::formats::stream::read_line;
use crate::formats::tables::transcoded;
use encoding_rs::{Encoding, UTF_8};
use std::io::{self, BufRead, BufReader};

pub(crate) struct JsonCutter {
    input: Box<dyn BufRead + Send>,
    /// The bytes that are kept of an object.
    pub most: usize,
    /// Whether the file has one object a line. The first object decides.
    is_lines: Option<bool>,
    in_array: bool,
    lines_read: u64,
    /// Where the last object starts.
    pub line: u64,
    has_ended: bool,
}

impl JsonCutter {
    /// `head` is the start of `input`. JSON is UTF-8, unless a byte-order mark declares another set, or one is `given`.
    pub fn new(
        mut input: impl BufRead + Send + 'static,
        head: &[u8],
        given: Option<&'static Encoding>,
        most: usize,
    ) -> Self {
        let (encoding, mark) = Encoding::for_bom(head).unwrap_or((given.unwrap_or(UTF_8), 0));
        input.consume(mark);
        let input: Box<dyn BufRead + Send> = if encoding == UTF_8 {
            Box::new(input)
        } else {
            Box::new(BufReader::new(transcoded(Box::new(input), encoding)))
        };
        Self { input, most, is_lines: None, in_array: false, lines_read: 0, line: 1, has_ended: false }
    }

    /// Passes over what stands between objects, and returns the first byte of the next.
    fn skip_gap(&mut self) -> io::Result<Option<u8>> {
        while let Some(&byte) = self.input.fill_buf()?.first() {
            match byte {
                b'\n' => self.lines_read += 1,
                b'[' if self.is_lines != Some(true) && !self.in_array => {
                    self.in_array = true;
                    self.is_lines = Some(false);
                }
                b']' if self.in_array => self.in_array = false,
                // Also the byte-order marks of joined files, and the separators of JSON sequences and DOS.
                b' ' | b'\t' | b'\r' | b',' | 0xef | 0xbb | 0xbf | 0x1e | 0x1a => {}
                _ => return Ok(Some(byte)),
            }
            self.input.consume(1);
        }
        Ok(None)
    }

    /// Consumes an object and appends at most `most` bytes of it. Returns its length.
    fn read_object(&mut self, object: &mut Vec<u8>) -> io::Result<usize> {
        let mut length = 0;
        let mut depth = 0_u64;
        let mut in_string = false;
        let mut is_escaped = false;
        let mut has_ended = false;
        while !has_ended {
            let bytes = self.input.fill_buf()?;
            let end = bytes.iter().position(|&byte| {
                self.lines_read += u64::from(byte == b'\n');
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = in_string,
                    b'"' => in_string = !in_string,
                    b'\n' if in_string => return true,
                    b'{' if !in_string => depth += 1,
                    b'}' if !in_string => depth -= 1,
                    _ => {}
                }
                depth == 0
            });
            let count = end.map_or(bytes.len(), |end| end + 1);
            object.extend_from_slice(&bytes[..count.min(self.most.saturating_sub(length))]);
            self.input.consume(count);
            length += count;
            has_ended = end.is_some() || count == 0;
        }
        Ok(length)
    }

    /// Appends the next object, or else the line that stands in its place. Returns its whole length, or none at the end.
    /// After an error it is at the end.
    pub fn next_object(&mut self, bytes: &mut Vec<u8>) -> io::Result<Option<usize>> {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(None);
        }
        let first = self.skip_gap();
        self.line = self.lines_read + 1;
        let length = match first? {
            None if self.in_array => return Err(io::ErrorKind::UnexpectedEof.into()),
            None => return Ok(None),
            Some(b'{') if self.is_lines != Some(true) => {
                let length = self.read_object(bytes)?;
                let ends_line = matches!(self.input.fill_buf()?, [b'\n', ..] | [b'\r', b'\n', ..]);
                self.is_lines.get_or_insert(self.lines_read < self.line && ends_line);
                length
            }
            Some(_) => {
                self.lines_read += 1;
                read_line(&mut self.input, bytes, self.most)?
            }
        };
        self.has_ended = false;
        Ok(Some(length))
    }
}
