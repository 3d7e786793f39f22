//! Bytes set aside in a temporary file, to be read back later.

use super::budget::Memory;
use crate::base::error::{OnPath, Result};
use crate::base::ids::ShardId;
use bytemuck::Pod;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub(crate) struct Spool {
    file: File,
    folder: PathBuf,
    end: u64,
}

/// Where something was put.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spooled {
    pub offset: u64,
    pub bytes: usize,
}

impl Spool {
    pub fn new(memory: &Memory) -> Result<Self> {
        Ok(Self { file: memory.scratch_file()?, folder: memory.scratch().to_owned(), end: 0 })
    }

    /// A second handle, for reading only.
    pub fn reader(&self) -> Result<Self> {
        Ok(Self { file: self.file.try_clone().on(&self.folder)?, folder: self.folder.clone(), end: self.end })
    }

    pub fn put<T: Pod>(&mut self, values: &[T]) -> Result<Spooled> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.file.write_all_at(bytes, self.end).on(&self.folder)?;
        let place = Spooled { offset: self.end, bytes: bytes.len() };
        self.end += bytes.len() as u64;
        Ok(place)
    }

    pub fn get<T: Pod>(&self, place: Spooled) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); place.bytes / size_of::<T>()];
        self.read_at(place.offset, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Gives back the disk and the cache of bytes that will not be read again, where the system can.
    pub fn discard(&self, bytes: Range<u64>) {
        #[cfg(target_os = "linux")]
        if !bytes.is_empty() {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&self.file);
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: the descriptor is open for as long as `self` lives.
            unsafe {
                libc::fallocate(descriptor, mode, bytes.start as libc::off_t, (bytes.end - bytes.start) as libc::off_t)
            };
        }
        #[cfg(not(target_os = "linux"))]
        let _ = bytes;
    }

    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(into, offset).on(&self.folder)
    }
}

/// One run of bytes for each shard. A shard that was given none has an empty one.
pub(crate) struct ShardSpool {
    spool: Spool,
    places: BTreeMap<ShardId, Spooled>,
}

impl ShardSpool {
    pub fn new(memory: &Memory) -> Result<Self> {
        Ok(Self { spool: Spool::new(memory)?, places: BTreeMap::new() })
    }

    pub fn put(&mut self, shard: ShardId, bytes: &[u8]) -> Result<()> {
        self.places.insert(shard, self.spool.put(bytes)?);
        Ok(())
    }

    pub fn get(&self, shard: ShardId) -> Result<Vec<u8>> {
        self.spool.get(self.places.get(&shard).copied().unwrap_or_default())
    }
}
