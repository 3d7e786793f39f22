//! A remote file of which any part can be read, in few requests.

use super::download::{Download, Version};
use super::environment::lock;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

/// A reader of Parquet follows one transfer for each large column.
const MOST_TRANSFERS: usize = 64;
/// Parts that lie no further apart share a request.
const WIDEST_GAP: u64 = 4 << 10;

pub(crate) struct RemoteFile {
    name: PathBuf,
    version: Version,
    length: u64,
    /// Open transfers, the longest unused first. A read that starts where one has stopped needs no new request.
    transfers: Mutex<Vec<Download>>,
    /// Sorted offsets past which no transfer runs.
    boundaries: OnceLock<Vec<u64>>,
    /// Sorted.
    runs: OnceLock<Vec<MergedRange>>,
}

/// Neighbouring parts that are fetched in one request, and held until each has been read to its end.
struct MergedRange {
    range: Range<u64>,
    part_ends: Vec<u64>,
    held: Mutex<Option<HeldRun>>,
}

struct HeldRun {
    bytes: Vec<u8>,
    unread_ends: Vec<u64>,
}

/// Which parts of a file will be read side by side.
#[derive(Default)]
pub(crate) struct PartPlan {
    runs: Vec<MergedRange>,
}

impl PartPlan {
    /// Adds one group of parts, such as the needed columns of a row group. The smallest are fetched together, up to
    /// `most_held` bytes. Each of the others is a transfer of its own.
    pub fn add_group(&mut self, mut parts: Vec<Range<u64>>, most_held: u64) {
        parts.retain(|part| !part.is_empty());
        parts.sort_by_key(|part| part.end - part.start);
        let mut held = 0_u64;
        parts.retain(|part| {
            held = held.saturating_add(part.end - part.start).saturating_add(WIDEST_GAP);
            held <= most_held
        });
        parts.sort_by_key(|part| part.start);
        for run in parts.chunk_by(|a, b| b.start.checked_sub(a.end).is_some_and(|gap| gap <= WIDEST_GAP)) {
            if let [first, .., last] = run {
                let part_ends = run.iter().map(|part| part.end).collect();
                self.runs.push(MergedRange { range: first.start..last.end, part_ends, held: Mutex::default() });
            }
        }
    }
}

impl RemoteFile {
    pub fn new(name: &Path, version: Version, length: u64) -> Self {
        let (transfers, boundaries, runs) = Default::default();
        Self { name: name.to_owned(), version, length, transfers, boundaries, runs }
    }

    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Says where the parts of the file end, so that reading one does not fetch the next.
    pub fn set_boundaries(&self, mut ends: Vec<u64>) {
        ends.sort_unstable();
        self.boundaries.get_or_init(|| ends);
    }

    pub fn set_plan(&self, mut plan: PartPlan) {
        plan.runs.retain(|run| run.range.end <= self.length);
        plan.runs.sort_by_key(|run| run.range.start);
        self.runs.get_or_init(|| plan.runs);
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let runs = self.runs.get().map_or(&[][..], Vec::as_slice);
        match runs[..runs.partition_point(|run| run.range.start <= offset)].last() {
            Some(run) if offset < run.range.end => self.read_held(run, offset, buffer),
            _ => self.read_streamed(offset, buffer),
        }
    }

    fn read_held(&self, run: &MergedRange, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut slot = lock(&run.held);
        let held = match &mut *slot {
            Some(held) => held,
            None => {
                let mut bytes = vec![0; (run.range.end - run.range.start) as usize];
                self.transfer(run.range.clone())?.read_exact(&mut bytes)?;
                slot.insert(HeldRun { bytes, unread_ends: run.part_ends.clone() })
            }
        };
        let count = (&held.bytes[(offset - run.range.start) as usize..]).read(buffer)?;
        if let Ok(index) = held.unread_ends.binary_search(&(offset + count as u64)) {
            held.unread_ends.remove(index);
        }
        if held.unread_ends.is_empty() {
            *slot = None;
        }
        Ok(count)
    }

    fn read_streamed(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut transfer = match self.take_transfer_at(offset) {
            Some(transfer) => transfer,
            None => {
                let ends = self.boundaries.get().map_or(&[][..], Vec::as_slice);
                let end = ends
                    .get(ends.partition_point(|&end| end <= offset))
                    .map_or(self.length, |&end| end.min(self.length));
                self.transfer(offset..end)?
            }
        };
        let count = transfer.read(buffer)?;
        if !transfer.remaining().is_empty() {
            let mut transfers = lock(&self.transfers);
            if transfers.len() == MOST_TRANSFERS {
                transfers.remove(0);
            }
            transfers.push(transfer);
        }
        Ok(count)
    }

    fn transfer(&self, range: Range<u64>) -> io::Result<Download> {
        Download::range(&self.name, range, &self.version).map_err(io::Error::other)
    }

    fn take_transfer_at(&self, offset: u64) -> Option<Download> {
        let mut transfers = lock(&self.transfers);
        let index = transfers.iter().position(|transfer| transfer.remaining().start == offset)?;
        Some(transfers.remove(index))
    }
}
