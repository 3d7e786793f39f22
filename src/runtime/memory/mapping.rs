//! Mapped files whose resident pages count towards the budget.

use super::budget::Memory;
use super::residency::{HUGE_PAGE, Pages, Residency};
use memmap2::MmapOptions;
use std::fs::File;
use std::io;
use std::sync::Arc;

/// For fewer bytes, a call to the system costs more than it saves.
#[cfg(target_os = "linux")]
const LEAST_POPULATED: usize = 8 << 10;

/// A mapped file. Each access names its range, so that the pages can be counted.
pub(crate) struct Mapping {
    pages: Arc<Pages>,
    residency: Arc<Residency>,
    writable: bool,
}

impl Mapping {
    /// Maps a file that nobody else changes while the mapping lives.
    pub fn new(file: &File, writable: bool, memory: &Memory) -> io::Result<Self> {
        let options = MmapOptions::new();
        let raw = if writable { options.map_raw(file)? } else { options.map_raw_read_only(file)? };
        if writable && memory.mapped_share() < 2 * HUGE_PAGE {
            // Reading ahead would cache the file in huge pages, and two of those would be over the budget.
            let _ = raw.advise(memmap2::Advice::Random);
        }
        Ok(Self { pages: memory.residency.watch(raw), residency: Arc::clone(&memory.residency), writable })
    }

    /// For a file that is walked again and again in long ranges. Huge pages are mapped and dropped far faster, but a small
    /// budget has no room for them.
    pub fn prefer_huge_pages(&self, memory: &Memory) {
        if memory.mapped_share() >= 8 * HUGE_PAGE {
            #[cfg(target_os = "linux")]
            let _ = self.pages.raw.advise(memmap2::Advice::HugePage);
        }
    }

    pub fn len(&self) -> usize {
        self.pages.raw.len()
    }

    /// The whole file, uncounted: for small indexes that are read again and again.
    pub fn uncounted(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`; segments are immutable and scratch files have no name.
        unsafe { std::slice::from_raw_parts(self.pages.raw.as_ptr(), self.pages.raw.len()) }
    }

    pub fn read(&self, range: std::ops::Range<usize>) -> &[u8] {
        self.residency.touch(&self.pages, &range);
        &self.uncounted()[range]
    }

    pub fn write(&mut self, range: std::ops::Range<usize>) -> &mut [u8] {
        assert!(self.writable, "the mapping is read-only");
        self.residency.touch(&self.pages, &range);
        // A page that is first read and then written would take two faults, and the second is slow.
        #[cfg(target_os = "linux")]
        if range.len() >= LEAST_POPULATED {
            let _ = self.pages.raw.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
        }
        // SAFETY: as in `uncounted`; the mapping is writable and `&mut self` makes this the only view.
        let whole = unsafe { std::slice::from_raw_parts_mut(self.pages.raw.as_mut_ptr(), self.pages.raw.len()) };
        &mut whole[range]
    }
}
