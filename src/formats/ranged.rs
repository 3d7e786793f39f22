//! A local or remote file of which any part can be read, as Parquet and zip need.

use super::remote::{Download, Version, is_remote};
use super::stream::{is_stdin, unreadable};
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// A reader of Parquet follows one transfer for each column.
const MOST_TRANSFERS: usize = 64;

/// Clones share the file.
#[derive(Clone)]
pub(crate) struct RangedFile {
    place: Arc<Place>,
    length: u64,
    bytes_read: BytesRead,
}

enum Place {
    Local(File),
    Remote(RemoteFile),
}

struct RemoteFile {
    name: PathBuf,
    version: Version,
    /// Open transfers, the longest unused first. A read that starts where one has stopped needs no new request.
    transfers: Mutex<Vec<Download>>,
    /// Sorted offsets past which no transfer runs.
    boundaries: OnceLock<Vec<u64>>,
    failure: OnceLock<Error>,
}

impl RangedFile {
    pub fn open(path: &Path, bytes_read: &BytesRead) -> Result<Self> {
        let refusal = |why: &str| Error::input(format_args!("{}: this format is read in parts, {why}", path.display()));
        let bytes_read = bytes_read.clone();
        if is_remote(path) {
            let version = Download::version_of(path)?;
            let length = version.length.ok_or_else(|| refusal("but the server does not give the file's length"))?;
            let remote = RemoteFile {
                name: path.to_owned(),
                version,
                transfers: Mutex::default(),
                boundaries: OnceLock::new(),
                failure: OnceLock::new(),
            };
            return Ok(Self { place: Arc::new(Place::Remote(remote)), length, bytes_read });
        }
        let fail = |cause| unreadable(path, cause);
        if is_stdin(path) || !path.metadata().map_err(fail)?.is_file() {
            return Err(refusal("so it cannot come through a pipe"));
        }
        File::open(path).and_then(|file| Self::local(file, bytes_read)).map_err(fail)
    }

    pub fn local(file: File, bytes_read: BytesRead) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self { place: Arc::new(Place::Local(file)), length, bytes_read })
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    /// The bytes in `range`, as if they were a whole file.
    pub fn reader(&self, range: Range<u64>) -> RangeReader {
        RangeReader { file: self.clone(), position: range.start, range }
    }

    /// Says where the parts of the file end, so that reading one does not fetch the next.
    pub fn set_boundaries(&self, mut ends: Vec<u64>) {
        if let Place::Remote(remote) = &*self.place {
            ends.sort_unstable();
            remote.boundaries.get_or_init(|| ends);
        }
    }

    /// The same for the column chunks of a Parquet file.
    pub fn set_parquet_boundaries(&self, metadata: &ParquetMetaData) {
        let chunks = metadata.row_groups().iter().flat_map(RowGroupMetaData::columns);
        let ends = chunks.map(ColumnChunkMetaData::byte_range).map(|(start, length)| start.saturating_add(length));
        self.set_boundaries(ends.collect());
    }

    /// Why a transfer failed, if one did. Decoders turn errors into text, and would blame the file for it.
    pub fn transfer_failure(&self) -> Option<Error> {
        match &*self.place {
            Place::Local(_) => None,
            Place::Remote(remote) => remote.failure.get().cloned(),
        }
    }

    /// Up to `most` bytes, in a transfer that ends with them.
    pub fn peek(&self, offset: u64, most: u64) -> io::Result<Bytes> {
        let end = self.length.min(offset.saturating_add(most));
        let mut bytes = Vec::new();
        Self { length: end, ..self.clone() }.reader(offset..end).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.place {
            _ if offset >= self.length || buffer.is_empty() => 0,
            Place::Local(file) => file.read_at(buffer, offset)?,
            Place::Remote(remote) => remote.read_at(offset, buffer, self.length).map_err(|cause| {
                let error = unreadable(&remote.name, cause);
                io::Error::other(remote.failure.get_or_init(|| error).clone())
            })?,
        };
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl RemoteFile {
    fn transfers(&self) -> MutexGuard<'_, Vec<Download>> {
        self.transfers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_transfer_at(&self, offset: u64) -> Option<Download> {
        let mut transfers = self.transfers();
        let index = transfers.iter().position(|transfer| transfer.remaining().start == offset)?;
        Some(transfers.remove(index))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8], length: u64) -> io::Result<usize> {
        let mut transfer = match self.take_transfer_at(offset) {
            Some(transfer) => transfer,
            None => {
                let ends = self.boundaries.get().map_or(&[][..], Vec::as_slice);
                let end = ends.get(ends.partition_point(|&end| end <= offset)).map_or(length, |&end| end.min(length));
                Download::range(&self.name, offset..end, &self.version).map_err(io::Error::other)?
            }
        };
        let count = transfer.read(buffer)?;
        if !transfer.remaining().is_empty() {
            let mut transfers = self.transfers();
            if transfers.len() == MOST_TRANSFERS {
                transfers.remove(0);
            }
            transfers.push(transfer);
        }
        Ok(count)
    }
}

pub(crate) struct RangeReader {
    file: RangedFile,
    range: Range<u64>,
    /// An offset in the whole file.
    position: u64,
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = self.range.end.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(self.position, &mut buffer[..room])?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RangeReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => self.range.start.checked_add(offset),
            SeekFrom::End(offset) => self.range.end.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.filter(|position| *position >= self.range.start).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position - self.range.start)
    }
}

impl Length for RangedFile {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for RangedFile {
    type T = BufReader<RangeReader>;

    /// The decoder reads a page's header through this, a byte at a time.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Reading ahead in a transfer would carry it past the start of the page, which is asked for next.
        let buffer_bytes = if matches!(*self.place, Place::Local(_)) { 256 } else { 1 };
        Ok(BufReader::with_capacity(buffer_bytes, self.reader(start..self.length)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let end = start.checked_add(length as u64).filter(|end| *end <= self.length);
        let end = end.ok_or_else(|| ParquetError::EOF("a part reaches past the end of the file".into()))?;
        let mut bytes = vec![0; length];
        self.reader(start..end).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
