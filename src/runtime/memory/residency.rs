//! Keeps the resident pages of mapped files within an allowance.

use super::code::release_code;
use memmap2::{MmapRaw, UncheckedAdvice};
use std::cell::Cell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

/// The kernel usually maps this much around each fault.
const FAULT_AROUND: usize = 64 << 10;
/// The page cache may hold a file in aligned pieces of up to this size, and a fault may then map a whole one.
pub(super) const HUGE_PAGE: usize = 2 << 20;
/// The program's own code counts as mapped, and is paid for elsewhere.
const CODE: usize = 11 << 20;
/// More code than that is released, but no more often than this, since what is in use must be mapped again.
const CODE_RELEASE: Duration = Duration::from_millis(50);
const MOST_UNREPORTED: usize = 2 << 20;

thread_local! {
    /// What this thread has touched since it last added to the process's count.
    static UNREPORTED: Cell<usize> = const { Cell::new(0) };
}

/// A mapped file.
pub(super) struct Pages {
    pub raw: MmapRaw,
    /// For each [`HUGE_PAGE`], whether it was accessed since the pages were last dropped.
    is_entered: Vec<AtomicBool>,
}

impl Pages {
    /// How many huge pages of `range` are accessed for the first time.
    fn enter(&self, range: &Range<usize>) -> usize {
        let mut count = 0;
        for is_entered in &self.is_entered[range.start / HUGE_PAGE..range.end.div_ceil(HUGE_PAGE)] {
            if !is_entered.load(Ordering::Relaxed) {
                is_entered.store(true, Ordering::Relaxed);
                count += 1;
            }
        }
        count
    }

    fn let_go(&self) {
        for is_entered in &self.is_entered {
            is_entered.store(false, Ordering::Relaxed);
        }
        // SAFETY: every mapping here is a shared one of a file, so a dropped page comes back with its contents.
        let _ = unsafe { self.raw.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

/// Watches all of a process's mappings, and lets go of their pages when they near the allowance.
#[derive(Debug)]
pub(super) struct Residency {
    allowance: usize,
    touched: AtomicUsize,
    /// When the code was last released, and how much of it has been found mapped since.
    code: Mutex<(Option<Instant>, usize)>,
    mappings: Mutex<Vec<Weak<Pages>>>,
    /// Kept open: under a small budget it is read every few accesses.
    statistics: Option<File>,
}

impl Residency {
    pub fn new(allowance: usize) -> Self {
        let statistics = File::open("/proc/self/statm").ok();
        Self {
            allowance,
            touched: AtomicUsize::new(0),
            code: Mutex::new((None, CODE)),
            mappings: Mutex::default(),
            statistics,
        }
    }

    pub fn watch(&self, raw: MmapRaw) -> Arc<Pages> {
        let is_entered = (0..raw.len().div_ceil(HUGE_PAGE)).map(|_| AtomicBool::new(false)).collect();
        let pages = Arc::new(Pages { raw, is_entered });
        let mut mappings = self.mappings.lock().unwrap_or_else(PoisonError::into_inner);
        mappings.retain(|mapping| mapping.strong_count() > 0);
        mappings.push(Arc::downgrade(&pages));
        pages
    }

    /// Call it before each access. When enough may have been mapped, it asks the system how much was.
    pub fn touch(&self, pages: &Pages, range: &Range<usize>) {
        let bytes = range.len();
        let step = self.allowance / 8;
        // Threads that all wrote to one counter at each lookup would wait for each other.
        let own = UNREPORTED.take() + bytes.max(pages.enter(range) * HUGE_PAGE) + FAULT_AROUND;
        if own < MOST_UNREPORTED.min(step / 64) {
            return UNREPORTED.set(own);
        } else if self.touched.fetch_add(own, Ordering::Relaxed) + own - FAULT_AROUND < step {
            return;
        }
        self.touched.store(0, Ordering::Relaxed);
        let resident = || self.statistics.as_ref().and_then(resident_file_bytes);
        let (released, code) = &mut *self.code.lock().unwrap_or_else(PoisonError::into_inner);
        let may_release_code = released.is_none_or(|then| then.elapsed() > CODE_RELEASE);
        let allowed = self.allowance + if may_release_code { CODE } else { *code };
        if resident().is_some_and(|resident| resident + bytes + step <= allowed) {
            return;
        }
        for mapping in self.mappings.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade) {
            mapping.let_go();
        }
        *code = resident().unwrap_or(0).max(CODE);
        if *code > CODE && may_release_code {
            release_code();
            *released = Some(Instant::now());
            *code = CODE;
        }
        pages.enter(range);
    }
}

fn resident_file_bytes(statistics: &File) -> Option<usize> {
    let mut line = [0; 160];
    let length = statistics.read_at(&mut line, 0).ok()?;
    let pages: usize = str::from_utf8(&line[..length]).ok()?.split(' ').nth(2)?.parse().ok()?;
    // SAFETY: sysconf has no preconditions.
    Some(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}
