//! Decompresses an archive member by member, so that it can name offsets and carry on after damage.

use crate::formats::stream::{GZIP_MAGIC, Stream, ZSTD_MAGIC, ZstdWindow};
use flate2::{Decompress, FlushDecompress, Status};
use std::collections::VecDeque;
use std::io::{self, BufRead, ErrorKind, Read};
use zstd::stream::raw::{DParameter, Decoder as ZstdDecoder, Operation};

const BUFFER_BYTES: usize = 64 << 10;
/// How far back the search for the next member may start, since a damaged one can run on into it.
const REWIND_BYTES: usize = 512 << 10;
/// The skippable frame in which a `.warc.zst` holds its dictionary.
const DICTIONARY_MAGIC: &[u8] = &[0x5d, 0x2a, 0x4d, 0x18];
const DICTIONARY_BYTES: u64 = 16 << 20;

/// The stored bytes, with those of the current member kept while they are few.
struct PackedBytes {
    stream: Stream,
    bytes: Vec<u8>,
    at: usize,
    /// The offsets in the file of `bytes` and of the current member.
    offset: u64,
    member: u64,
}

impl PackedBytes {
    fn position(&self) -> u64 {
        self.offset + self.at as u64
    }

    /// The unread bytes: at least `count`, unless the file ends first.
    fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.bytes.len() - self.at < count {
            let member = self.member.checked_sub(self.offset).map(|member| member as usize);
            let done = member.filter(|member| self.at - member < REWIND_BYTES).unwrap_or(self.at);
            self.bytes.drain(..done);
            self.at -= done;
            self.offset += done as u64;
            self.bytes.reserve(BUFFER_BYTES);
            self.stream.by_ref().take(BUFFER_BYTES.max(count) as u64).read_to_end(&mut self.bytes)?;
        }
        Ok(&self.bytes[self.at..])
    }

    /// Moves to the next `magic`, or to the end.
    fn seek(&mut self, magic: &[u8]) -> io::Result<()> {
        loop {
            let rest = self.peek(magic.len())?;
            let found = memchr::memmem::find(rest, magic);
            let length = rest.len();
            if found.is_some() || length < magic.len() {
                self.at += found.unwrap_or(length);
                return Ok(());
            }
            self.at += length + 1 - magic.len();
        }
    }

    fn zstd_dictionary(&mut self) -> io::Result<Vec<u8>> {
        let head = self.peek(8)?.strip_prefix(DICTIONARY_MAGIC).and_then(<[u8]>::first_chunk);
        let Some(length) = head.map(|length| u32::from_le_bytes(*length)) else { return Ok(Vec::new()) };
        let end = 8 + u64::from(length).min(DICTIONARY_BYTES) as usize;
        let unreadable = || io::Error::other("the zstd dictionary is truncated or too large");
        let stored = self.peek(end)?.get(8..8 + length as usize).ok_or_else(unreadable)?;
        let mut dictionary = Vec::new();
        if stored.starts_with(ZSTD_MAGIC) {
            zstd::Decoder::with_buffer(stored)?.take(DICTIONARY_BYTES).read_to_end(&mut dictionary)?;
        } else {
            dictionary.extend_from_slice(stored);
        }
        self.at += 8 + length as usize;
        Ok(dictionary)
    }
}

enum Codec {
    Plain,
    Gzip(Decompress),
    Zstd(ZstdDecoder<'static>, ZstdWindow),
}

impl Codec {
    /// The bytes taken, the bytes made, and whether the member ended. `None` if it is damaged.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Option<(usize, usize, bool)> {
        match self {
            Self::Plain => Some((0, 0, false)),
            Self::Gzip(inflater) => {
                let taken = inflater.total_in();
                let made = inflater.total_out();
                let ended = inflater.decompress(input, output, FlushDecompress::None).ok()? == Status::StreamEnd;
                Some(((inflater.total_in() - taken) as usize, (inflater.total_out() - made) as usize, ended))
            }
            Self::Zstd(decoder, _) => {
                let status = decoder.run_on_buffers(input, output).ok()?;
                Some((status.bytes_read, status.bytes_written, status.remaining == 0))
            }
        }
    }
}

/// The decompressed bytes of a file.
///
/// Damage is an error of kind `InvalidData`, and truncation one of kind `UnexpectedEof`. Reading may go on after both.
pub(crate) struct Unpacked {
    stored: PackedBytes,
    codec: Codec,
    /// Holds bytes of one member only.
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    /// How many decompressed bytes were consumed, and how many came before the current member.
    position: u64,
    member_position: u64,
    in_member: bool,
    is_lost: bool,
    /// How many stored bytes, and how many decompressed ones, were gone over again after damage.
    rewound: u64,
    reread: u64,
    /// Damage that `head` met, for the next read.
    held_fault: Option<io::Error>,
    /// Bytes that were given back, to be read again.
    returned: VecDeque<u8>,
}

impl Unpacked {
    /// A zstd decoder may hold `memory` bytes.
    pub fn new(stream: Stream, memory: usize) -> io::Result<Self> {
        let mut stored = PackedBytes { stream, bytes: Vec::new(), at: 0, offset: 0, member: 0 };
        let codec = match stored.peek(4)? {
            head if head.starts_with(GZIP_MAGIC) => Codec::Gzip(Decompress::new_gzip(15)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = ZstdDecoder::with_dictionary(&stored.zstd_dictionary()?)?;
                let window = ZstdWindow::of(stored.peek(64)?, memory);
                decoder.set_parameter(DParameter::WindowLogMax(window.log_max()))?;
                Codec::Zstd(decoder, window)
            }
            _ => Codec::Plain,
        };
        let buffer = if matches!(codec, Codec::Plain) { Vec::new() } else { vec![0; BUFFER_BYTES] };
        Ok(Self {
            stored,
            codec,
            buffer,
            at: 0,
            end: 0,
            position: 0,
            member_position: 0,
            in_member: false,
            is_lost: false,
            rewound: 0,
            reread: 0,
            held_fault: None,
            returned: VecDeque::new(),
        })
    }

    /// The first bytes, which stay unread. Empty if they are damaged.
    pub fn head(&mut self) -> io::Result<&[u8]> {
        match self.fill_buf().map(drop) {
            Ok(()) => self.fill_buf().map(|bytes| &bytes[..bytes.len().min(4096)]),
            Err(fault) if self.is_lost => {
                self.held_fault = Some(fault);
                Ok(&[])
            }
            Err(fault) => Err(fault),
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Gives back the bytes that were read last. Declines when that would make reading take more than linear time.
    pub fn unread(&mut self, bytes: &[u8]) -> bool {
        let is_affordable = self.reread <= 4 * self.position + (16 << 20);
        if is_affordable {
            self.reread += bytes.len() as u64;
            self.position -= bytes.len() as u64;
            for &byte in bytes.iter().rev() {
                self.returned.push_front(byte);
            }
        }
        is_affordable
    }

    /// Whether the byte that `fill_buf` last showed is the first of a compressed member.
    pub fn starts_member(&self) -> bool {
        self.position == self.member_position && !matches!(self.codec, Codec::Plain)
    }

    /// Whether the bytes before `position` are in members that ended well.
    pub fn is_verified(&self, position: u64) -> bool {
        position <= self.member_position
    }

    /// The offset of the byte that `fill_buf` last showed: in the file if it starts a member, as in a CDX index, and
    /// otherwise in the decompressed bytes.
    pub fn offset(&self) -> u64 {
        if self.starts_member() { self.stored.member } else { self.position }
    }

    /// Returns false at the end of the file.
    fn start_member(&mut self) -> io::Result<bool> {
        if std::mem::take(&mut self.is_lost) {
            // Each byte is gone over again a few times at most, however many false starts there are.
            let back = self.stored.position() - self.stored.member;
            if back <= self.stored.at as u64 && self.rewound <= 4 * self.stored.position() {
                self.rewound += back;
                self.stored.at -= back as usize;
            }
            self.stored.at += usize::from(self.stored.position() == self.stored.member);
            self.stored.member = self.stored.position();
            self.stored.seek(if matches!(self.codec, Codec::Gzip(_)) { &[0x1f, 0x8b, 8] } else { ZSTD_MAGIC })?;
        }
        while matches!(self.stored.peek(1)?.first(), Some(0 | b'\r' | b'\n')) {
            self.stored.at += 1;
        }
        self.stored.member = self.stored.position();
        self.member_position = self.position;
        match &mut self.codec {
            Codec::Gzip(inflater) => *inflater = Decompress::new_gzip(15),
            Codec::Zstd(decoder, _) => decoder.reinit()?,
            Codec::Plain => {}
        }
        self.in_member = !self.stored.peek(1)?.is_empty();
        Ok(self.in_member)
    }

    fn refill(&mut self) -> io::Result<()> {
        self.held_fault.take().map_or(Ok(()), Err)?;
        self.at = 0;
        self.end = 0;
        while self.end == 0 && (self.in_member || self.start_member()?) {
            let input = self.stored.peek(1)?;
            let fault = match self.codec.step(input, &mut self.buffer) {
                Some((0, 0, false)) if input.is_empty() => ErrorKind::UnexpectedEof,
                Some((0, 0, false)) | None => ErrorKind::InvalidData,
                Some((taken, made, ended)) => {
                    self.stored.at += taken;
                    self.end = made;
                    self.in_member = !ended;
                    if let Codec::Zstd(_, window) = &self.codec {
                        window.check(self.position.saturating_sub(self.member_position))?;
                    }
                    continue;
                }
            };
            self.in_member = false;
            self.is_lost = true;
            return Err(fault.into());
        }
        Ok(())
    }
}

impl BufRead for Unpacked {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !self.returned.is_empty() {
            return self.returned.fill_buf();
        }
        if matches!(self.codec, Codec::Plain) {
            return self.stored.peek(1);
        }
        if self.at == self.end {
            self.refill()?;
        }
        Ok(&self.buffer[self.at..self.end])
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
        match self.codec {
            _ if !self.returned.is_empty() => self.returned.consume(count),
            Codec::Plain => self.stored.at += count,
            _ => self.at += count,
        }
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
