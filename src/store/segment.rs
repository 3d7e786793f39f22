//! A segment: one immutable, mapped file of sections, with a checksum for every block.

use super::manifest::{FORMAT, FileEntry, damaged};
use super::relation::Relation;
use crate::base::error::{Error, OnPath, Result};
use crate::base::ids::ShardId;
use crate::runtime::memory::{Mapping, Memory};
use bytemuck::{Pod, Zeroable};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

const MAGIC: [u8; 8] = *b"inforeg\n";
const BLOCK: usize = 4096;
const BUFFER: usize = 64 * BLOCK;
const WRITE_BACK_EVERY: u64 = 128 * BUFFER as u64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DirectoryEntry {
    key: u64,
    offset: u64,
    bytes: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trailer {
    directory: u64,
    /// Where the directory ends and the blocks' checksums start.
    checksums: u64,
    format: u64,
    magic: [u8; 8],
}

/// A file in a store's folder that is deleted unless a manifest comes to name it.
struct Uncommitted {
    path: PathBuf,
    kept: AtomicBool,
}

impl Drop for Uncommitted {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub(crate) struct SegmentWriter {
    file: File,
    path: PathBuf,
    uncommitted: Option<Uncommitted>,
    buffer: Vec<u8>,
    written: u64,
    checksums: Vec<u32>,
    directory: Vec<DirectoryEntry>,
}

impl SegmentWriter {
    /// Writes to `path`, or to a temporary file.
    pub(super) fn new(path: Option<PathBuf>, memory: &Memory) -> Result<Self> {
        let file = match &path {
            Some(path) => File::options().read(true).write(true).create_new(true).open(path).on(path)?,
            None => memory.scratch_file()?,
        };
        Ok(Self {
            file,
            uncommitted: path.clone().map(|path| Uncommitted { path, kept: AtomicBool::new(false) }),
            path: path.unwrap_or_else(|| memory.scratch().to_owned()),
            buffer: MAGIC.to_vec(),
            written: 0,
            checksums: Vec::new(),
            directory: Vec::new(),
        })
    }

    /// Adds a section, or extends it if it was the last one added. An empty section is the same as none.
    pub fn add<T: Pod>(&mut self, relation: Relation, shard: ShardId, values: &[T]) -> Result<()> {
        let key: u64 = relation.key(shard);
        let bytes: &[u8] = bytemuck::cast_slice(values);
        if bytes.is_empty() {
            return Ok(());
        }
        match self.directory.last_mut() {
            Some(last) if last.key == key => last.bytes += bytes.len() as u64,
            _ => {
                let offset = self.align()?;
                self.directory.push(DirectoryEntry { key, offset, bytes: bytes.len() as u64 });
            }
        }
        self.append(bytes)
    }

    fn align(&mut self) -> Result<u64> {
        self.append(&[0; 8][..self.buffer.len().wrapping_neg() % 8])?;
        Ok(self.written + self.buffer.len() as u64)
    }

    fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(BUFFER - self.buffer.len()));
            self.buffer.extend_from_slice(now);
            if self.buffer.len() == BUFFER {
                self.flush()?;
            }
            bytes = later;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.checksums.extend(self.buffer.chunks(BLOCK).map(crc32fast::hash));
        self.file.write_all(&self.buffer).on(&self.path)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        if self.uncommitted.is_some() && self.written.is_multiple_of(WRITE_BACK_EVERY) {
            start_writing_back(&self.file);
        }
        Ok(())
    }

    /// The finished segment, or none if nothing was added.
    pub(super) fn finish(mut self, memory: &Memory) -> Result<Option<Segment>> {
        if self.directory.is_empty() {
            return Ok(None);
        }
        let mut listings = std::mem::take(&mut self.directory);
        listings.sort_unstable_by_key(|listing| listing.key);
        let directory = self.align()?;
        self.append(bytemuck::cast_slice(&listings))?;
        self.flush()?;
        let trailer = Trailer { directory, checksums: self.written, format: FORMAT.into(), magic: MAGIC };
        self.file.write_all(bytemuck::cast_slice(&self.checksums)).on(&self.path)?;
        self.file.write_all(bytemuck::bytes_of(&trailer)).on(&self.path)?;
        let mut segment = Segment::map(&self.file, &self.path, None, memory)?;
        for word in segment.verified.iter_mut() {
            *word.get_mut() = u64::MAX;
        }
        segment.uncommitted = self.uncommitted;
        Ok(Some(segment))
    }
}

/// Lets the disk work while the job goes on, so that the commit waits less. Errors show there.
fn start_writing_back(file: &File) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = file.try_clone() {
        // SAFETY: the descriptor is open for as long as `file` lives.
        let start = move || unsafe {
            libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(&file), 0, 0, libc::SYNC_FILE_RANGE_WRITE)
        };
        // Even starting waits while the disk's queue is full.
        drop(std::thread::Builder::new().spawn(start));
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

pub(crate) struct Segment {
    path: PathBuf,
    mapping: Mapping,
    trailer: Trailer,
    checksum: u64,
    /// One bit for each block whose checksum has been compared.
    verified: Vec<AtomicU64>,
    uncommitted: Option<Uncommitted>,
}

impl Segment {
    pub(super) fn open(folder: &Path, entry: &FileEntry, memory: &Memory) -> Result<Self> {
        let path = folder.join(&entry.name);
        let segment = Self::map(&File::open(&path).on(&path)?, &path, Some(entry), memory)?;
        segment.read(segment.trailer.directory as usize..segment.trailer.checksums as usize)?;
        Ok(segment)
    }

    fn map(file: &File, path: &Path, expected: Option<&FileEntry>, memory: &Memory) -> Result<Self> {
        let bytes = file.metadata().on(path)?.len();
        if expected.is_some_and(|entry| entry.bytes != bytes) || bytes < size_of::<Trailer>() as u64 {
            return Err(damaged(path, "its length has changed"));
        }
        let mapping = Mapping::new(file, false, memory).on(path)?;
        let whole = mapping.uncounted();
        let trailer: Trailer = bytemuck::pod_read_unaligned(&whole[whole.len() - size_of::<Trailer>()..]);
        let checksum = whole.get(trailer.checksums as usize..).map(xxhash_rust::xxh3::xxh3_64);
        let Some(checksum) = checksum.filter(|&sum| expected.is_none_or(|entry| entry.checksum == sum)) else {
            return Err(damaged(path, "its list of checksums has changed"));
        };
        let verified = (0..(trailer.checksums as usize).div_ceil(64 * BLOCK)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self { path: path.to_owned(), mapping, trailer, checksum, verified, uncommitted: None })
    }

    pub(super) fn entry(&self) -> FileEntry {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        FileEntry { name, bytes: self.mapping.len() as u64, checksum: self.checksum }
    }

    /// Puts a new segment safely on disk, for a manifest to name.
    pub(super) fn make_durable(&self) -> Result<()> {
        match &self.uncommitted {
            Some(file) if !file.kept.load(Ordering::Relaxed) => {
                File::open(&self.path).and_then(|file| file.sync_all()).on(&self.path)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn keep(&self) {
        if let Some(file) = &self.uncommitted {
            file.kept.store(true, Ordering::Relaxed);
        }
    }

    fn directory(&self) -> &[DirectoryEntry] {
        bytemuck::cast_slice(
            &self.mapping.uncounted()[self.trailer.directory as usize..self.trailer.checksums as usize],
        )
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = u64> {
        self.directory().iter().map(|listing| listing.key)
    }

    pub(super) fn section(self: &Arc<Self>, key: u64) -> Option<Section> {
        let directory = self.directory();
        let listing = directory[directory.binary_search_by_key(&key, |listing| listing.key).ok()?];
        Some(Section {
            segment: Some(Arc::clone(self)),
            offset: listing.offset as usize,
            bytes: listing.bytes as usize,
        })
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        let bytes = self.mapping.read(range.clone());
        let (covered, checksums) = self.mapping.uncounted().split_at(self.trailer.checksums as usize);
        for block in range.start / BLOCK..range.end.div_ceil(BLOCK) {
            let word = &self.verified[block / 64];
            let bit = 1 << (block % 64);
            if word.load(Ordering::Relaxed) & bit == 0 {
                let found = crc32fast::hash(&covered[block * BLOCK..covered.len().min((block + 1) * BLOCK)]);
                if found.to_le_bytes() != checksums[4 * block..4 * block + 4] {
                    return Err(damaged(&self.path, &format!("the block at byte {} has changed", block * BLOCK)));
                }
                word.fetch_or(bit, Ordering::Relaxed);
            }
        }
        Ok(bytes)
    }

    /// Compares the checksums of the `part`th of `parts` of the file.
    pub(super) fn verify(&self, part: usize, parts: usize) -> Result<()> {
        let end = self.trailer.checksums as usize;
        let starts = (0..end).step_by(BUFFER).skip(part).step_by(parts);
        for start in starts {
            self.read(start..end.min(start + BUFFER))?;
        }
        Ok(())
    }
}

/// A run of bytes in a segment. The default is empty.
#[derive(Clone, Default)]
pub(crate) struct Section {
    segment: Option<Arc<Segment>>,
    offset: usize,
    bytes: usize,
}

impl Section {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// How many values of type `T` it holds.
    pub fn count<T>(&self) -> usize {
        self.bytes / size_of::<T>()
    }

    pub fn all<T: Pod>(&self) -> Result<&[T]> {
        self.read(0..self.count::<T>())
    }

    /// Only the blocks under `range` are touched and checked.
    pub fn read<T: Pod>(&self, range: Range<usize>) -> Result<&[T]> {
        let start = range.start * size_of::<T>();
        let end = range.end * size_of::<T>();
        match &self.segment {
            _ if start == end => Ok(&[]),
            Some(segment) if start < end && end <= self.bytes => {
                Ok(bytemuck::cast_slice(segment.read(self.offset + start..self.offset + end)?))
            }
            _ => Err(Error::failure("the store is damaged: a section is missing or too short")),
        }
    }

    pub fn get<T: Pod>(&self, index: usize) -> Result<T> {
        Ok(self.read(index..index + 1)?[0])
    }
}
