//! Opens a file, a URL or standard input, and undoes the compression that its first bytes show.

use super::remote::{Download, is_remote};
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::runtime::memory::Size;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::atomic::Ordering;

pub(crate) type Stream = Box<dyn Read + Send>;

pub(crate) const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
pub(crate) const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// Enough for what zstd up to level 19 and the usual Parquet writers make, so that no budget refuses those.
pub(crate) const LEAST_DECODER_MEMORY: usize = 16 << 20;

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// An input that cannot be read is the caller's mistake, unless the `cause` holds an [`Error`] that says otherwise.
pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| Error::input(format_args!("{}: {cause}", path.display())))
}

/// The bytes of `path` as they are stored.
pub(crate) fn open_raw(path: &Path, bytes_read: &BytesRead) -> Result<Stream> {
    let inner: Stream = if is_stdin(path) {
        Box::new(io::stdin())
    } else if is_remote(path) {
        Box::new(Download::whole(path)?)
    } else {
        Box::new(File::open(path).map_err(|cause| unreadable(path, cause))?)
    };
    Ok(Box::new(Counted { inner, bytes_read: bytes_read.clone() }))
}

/// The bytes of `path`, decompressed if it is gzip or zstd. The decoder may hold `memory` bytes.
pub(crate) fn open(path: &Path, bytes_read: &BytesRead, memory: usize) -> Result<Stream> {
    let fail = |cause| unreadable(path, cause);
    let (head, stream) = peek(open_raw(path, bytes_read)?, 64).map_err(fail)?;
    Ok(if head.starts_with(GZIP_MAGIC) {
        Box::new(flate2::bufread::MultiGzDecoder::new(BufReader::with_capacity(1 << 16, stream)))
    } else if head.starts_with(ZSTD_MAGIC) || after_skippable_frame(&head).is_some() {
        let window = ZstdWindow::of(&head, memory);
        let mut decoder = zstd::Decoder::new(stream).map_err(fail)?;
        decoder.window_log_max(window.log_max()).map_err(fail)?;
        Box::new(Windowed { decoder, window, made: 0 })
    } else {
        stream
    })
}

/// What `head` has after a zstd frame that holds no data, if it starts with one. pzstd writes those.
fn after_skippable_frame(head: &[u8]) -> Option<&[u8]> {
    let &[0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ref rest @ ..] = head else { return None };
    Some(rest.get(u32::from_le_bytes([a, b, c, d]) as usize..).unwrap_or_default())
}

/// Keeps a zstd decoder within its memory. It holds as much of its output as the file's window says.
#[derive(Clone, Copy)]
pub(crate) struct ZstdWindow {
    bytes: u64,
    memory: u64,
}

impl ZstdWindow {
    const LARGEST_LOG: u32 = 31;

    /// `head` is the file's first 64 bytes.
    pub fn of(head: &[u8], memory: usize) -> Self {
        let frame = after_skippable_frame(head).unwrap_or(head);
        let bytes = match frame.strip_prefix(ZSTD_MAGIC) {
            // RFC 8878, 3.1.1.1: a frame in one segment is its own window, and any other declares one.
            Some(&[flags, window, ..]) if flags & 0x20 == 0 => (128 << (window >> 3)) * u64::from(8 + (window & 7)),
            _ => zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().unwrap_or(0),
        };
        Self { bytes, memory: memory.max(LEAST_DECODER_MEMORY) as u64 }
    }

    /// The decoder's limit. A longer window is let in, since a small file touches little of it.
    pub fn log_max(self) -> u32 {
        let fitting = self.memory.ilog2() + u32::from(self.bytes > 1 << self.memory.ilog2());
        if self.bytes > self.memory { Self::LARGEST_LOG } else { fitting.min(Self::LARGEST_LOG) }
    }

    /// Fails once the decoder, having `made` so many bytes, would hold more than it may.
    pub fn check(self, made: u64) -> io::Result<()> {
        if self.bytes.min(made) <= self.memory {
            return Ok(());
        }
        let message = format!(
            "its zstd window is {}, and --memory leaves {} for that; raise --memory, or compress it without --long",
            Size(self.bytes as usize),
            Size(self.memory as usize)
        );
        Err(io::Error::new(io::ErrorKind::OutOfMemory, message))
    }
}

struct Windowed {
    decoder: zstd::Decoder<'static, BufReader<Stream>>,
    window: ZstdWindow,
    made: u64,
}

impl Read for Windowed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.made += count as u64;
        self.window.check(self.made)?;
        Ok(count)
    }
}

/// Up to `count` first bytes, and a stream that still starts with them.
pub(crate) fn peek(mut stream: Stream, count: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::with_capacity(count);
    stream.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

struct Counted {
    inner: Stream,
    bytes_read: BytesRead,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

/// Consumes a line and appends its first `most` bytes. Returns its whole length, which is 0 at the end.
pub(crate) fn read_line(input: &mut dyn BufRead, line: &mut Vec<u8>, most: usize) -> io::Result<usize> {
    let mut length = 0;
    loop {
        let bytes = input.fill_buf()?;
        let end = memchr::memchr(b'\n', bytes);
        let count = end.map_or(bytes.len(), |end| end + 1);
        line.extend_from_slice(&bytes[..count.min(most.saturating_sub(length))]);
        input.consume(count);
        length += count;
        if end.is_some() || count == 0 {
            return Ok(length);
        }
    }
}
