//! A table of numbers that lives in memory while the pool has room, and in a temporary file when it has not.

use super::budget::{Memory, Reservation};
use super::mapping::Mapping;
use super::residency::HUGE_PAGE;
use crate::base::error::{OnPath, Result};
use bytemuck::Pod;
use memmap2::MmapMut;
use std::fs::File;
use std::marker::PhantomData;
use std::ops::Range;

pub(crate) const CACHE_LINE: usize = 64;
const CHUNK_BYTES: usize = 128 << 10;

/// Rows of `width` values, zero at first. Take a shard's rows or a [chunk](Self::chunks) at a time, never all.
pub(crate) struct Array<T> {
    backing: Backing,
    rows: usize,
    width: usize,
    values: PhantomData<T>,
}

enum Backing {
    Memory { pages: MmapMut, start: usize, _reservation: Option<Reservation> },
    File(Mapping),
}

impl<T: Pod> Array<T> {
    pub fn new(memory: &Memory, rows: usize, width: usize) -> Result<Self> {
        match memory.reserve(rows * width * size_of::<T>()) {
            Some(reservation) => Self::resident(memory, rows, width, Some(reservation)),
            None => Self::spilled(memory, rows, width),
        }
    }

    /// For values that are only ever walked in order, which leave the pool to those that are not.
    pub fn streamed(memory: &Memory, rows: usize, width: usize) -> Result<Self> {
        let is_small = rows * width * size_of::<T>() <= memory.pool_share() / 16;
        if is_small { Self::new(memory, rows, width) } else { Self::spilled(memory, rows, width) }
    }

    /// In memory, for a caller that has made room for it.
    pub fn resident(memory: &Memory, rows: usize, width: usize, reservation: Option<Reservation>) -> Result<Self> {
        let bytes = rows * width * size_of::<T>();
        let pages = MmapMut::map_anon(bytes + if bytes < HUGE_PAGE { 1 } else { HUGE_PAGE }).on(memory.scratch())?;
        // Random access to regions misses the TLB far less with huge pages, which start at a multiple of their size.
        let start = if bytes < HUGE_PAGE { 0 } else { pages.as_ptr().addr().wrapping_neg() % HUGE_PAGE };
        #[cfg(target_os = "linux")]
        if bytes >= HUGE_PAGE {
            let _ = pages.advise_range(memmap2::Advice::HugePage, start, bytes - bytes % HUGE_PAGE);
        }
        Ok(Self {
            backing: Backing::Memory { pages, start, _reservation: reservation },
            rows,
            width,
            values: PhantomData,
        })
    }

    pub fn spilled(memory: &Memory, rows: usize, width: usize) -> Result<Self> {
        let file = memory.scratch_file()?;
        allocate(&file, (rows * width * size_of::<T>()).max(1)).on(memory.scratch())?;
        let mapping = Mapping::new(&file, true, memory).on(memory.scratch())?;
        Ok(Self { backing: Backing::File(mapping), rows, width, values: PhantomData })
    }

    /// Says that it will be walked many times, in long ranges.
    pub fn for_walks(self, memory: &Memory) -> Self {
        if let Backing::File(mapping) = &self.backing {
            mapping.prefer_huge_pages(memory);
        }
        self
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Ranges of rows that cover the array, each small enough to take from many arrays at once.
    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        let rows = self.rows;
        let step = (CHUNK_BYTES / (self.width * size_of::<T>()).max(1)).max(1);
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    pub fn read(&self, rows: Range<usize>) -> &[T] {
        let bytes = self.bytes(rows);
        bytemuck::cast_slice(match &self.backing {
            Backing::Memory { pages, start, .. } => &pages[*start..][bytes],
            Backing::File(mapping) => mapping.read(bytes),
        })
    }

    pub fn write(&mut self, rows: Range<usize>) -> &mut [T] {
        let bytes = self.bytes(rows);
        bytemuck::cast_slice_mut(match &mut self.backing {
            Backing::Memory { pages, start, .. } => &mut pages[*start..][bytes],
            Backing::File(mapping) => mapping.write(bytes),
        })
    }

    pub fn row(&self, row: usize) -> &[T] {
        self.read(row..row + 1)
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.write(row..row + 1)
    }

    pub fn fill(&mut self, value: T) {
        for rows in self.chunks() {
            self.write(rows).fill(value);
        }
    }

    pub fn copy_from(&mut self, other: &Self) {
        for rows in self.chunks() {
            self.write(rows.clone()).copy_from_slice(other.read(rows));
        }
    }

    fn bytes(&self, rows: Range<usize>) -> Range<usize> {
        let row = self.width * size_of::<T>();
        rows.start * row..rows.end * row
    }
}

/// Takes the disk space now: a full disk under a mapping would be a signal instead of an error.
fn allocate(file: &File, bytes: usize) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open for writing for as long as `file` lives.
    match unsafe { libc::posix_fallocate(std::os::fd::AsRawFd::as_raw_fd(file), 0, bytes as libc::off_t) } {
        0 => {}
        code => return Err(std::io::Error::from_raw_os_error(code)),
    }
    file.set_len(bytes as u64)
}

/// Starts to bring a value into the cache. The index may be out of range.
#[inline(always)]
pub(crate) fn prefetch<T>(values: *const T, index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(values.wrapping_add(index).cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}

/// Starts to fetch as many values as these, from where they end. Beside random reads, a processor loses track of a stream.
#[inline(always)]
pub(crate) fn prefetch_following<T>(values: &[T]) {
    for index in (values.len()..=2 * values.len()).step_by(CACHE_LINE / size_of::<T>()) {
        prefetch(values.as_ptr(), index);
    }
}
