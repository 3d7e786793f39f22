//! How a process's budget is divided, and what it refuses.

use super::residency::Residency;
use super::size::Size;
use crate::base::error::{Error, OnPath, Result};
use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

const MEGABYTE: usize = 1 << 20;
/// The program's code, its stacks and the allocator's slack.
const FIXED: usize = 16 * MEGABYTE;
const LEAST_PER_THREAD: usize = 16 * MEGABYTE;
const PER_PEER: usize = 4 * MEGABYTE;

/// Copies share the pool and the allowance for mapped pages.
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    budget: usize,
    usable: usize,
    threads: usize,
    /// How many threads the same command would run under a larger budget.
    threads_if_larger: usize,
    /// Negative while a claim waits for others to give their part back.
    free_in_pool: Arc<AtomicIsize>,
    pub(super) residency: Arc<Residency>,
    scratch: PathBuf,
}

/// Bytes taken from the pool until this is dropped.
pub(crate) struct Reservation {
    bytes: usize,
    free_in_pool: Arc<AtomicIsize>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.free_in_pool.fetch_add(self.bytes as isize, Ordering::Relaxed);
    }
}

impl Memory {
    pub fn new(budget: usize, threads: usize, nodes: usize, scratch: PathBuf) -> Result<Self> {
        let least = Self::least(threads, nodes);
        if budget < least {
            return Err(Error::input(format_args!(
                "--memory {} is too small for {threads} workers: the least that would do is --memory {}",
                Size(budget),
                Size(least)
            )));
        }
        let usable = budget - FIXED - PER_PEER * (nodes - 1);
        let memory = Self {
            budget,
            usable,
            threads,
            threads_if_larger: threads,
            free_in_pool: Arc::new(AtomicIsize::new((usable / 2) as isize)),
            residency: Arc::new(Residency::new(usable / 5)),
            scratch,
        };
        memory.scratch_file().map_err(|error| Error::input(format_args!("no temporary file can be made: {error}")))?;
        Ok(memory)
    }

    /// Says that the budget chose the number of threads, and that a larger one would be shared by up to `cores`.
    pub fn with_threads_up_to(self, cores: usize) -> Self {
        Self { threads_if_larger: cores.max(self.threads), ..self }
    }

    /// For a job that runs beside others. Each of its threads gets one of `parts` workspaces.
    pub fn divided(&self, parts: usize) -> Self {
        Self { threads: parts, threads_if_larger: parts, ..self.clone() }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn least(threads: usize, nodes: usize) -> usize {
        FIXED + PER_PEER * (nodes - 1) + LEAST_PER_THREAD * threads
    }

    /// How many threads `budget` can feed.
    pub fn most_threads(budget: usize, nodes: usize) -> usize {
        (budget.saturating_sub(Self::least(0, nodes)) / LEAST_PER_THREAD).max(1)
    }

    /// What one thread may hold on the heap while it works on a shard.
    pub fn workspace(&self) -> usize {
        self.usable / 10 * 3 / self.threads
    }

    /// One thread's part of the pool.
    pub fn pool_share(&self) -> usize {
        self.usable / 2 / self.threads
    }

    /// How many mapped bytes one thread can keep returning to.
    pub fn mapped_share(&self) -> usize {
        self.usable / 5 / self.threads
    }

    pub fn free_in_pool(&self) -> usize {
        self.free_in_pool.load(Ordering::Relaxed).max(0) as usize
    }

    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        let take = |free: isize| if bytes <= free.max(0) as usize { Some(free - bytes as isize) } else { None };
        self.free_in_pool.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Reservation { bytes, free_in_pool: Arc::clone(&self.free_in_pool) })
    }

    /// Takes `bytes`, or at most the whole pool, even if others hold them still. They then get no more.
    pub fn claim(&self, bytes: usize) -> Reservation {
        let bytes = bytes.min(self.usable / 2);
        self.free_in_pool.fetch_sub(bytes as isize, Ordering::Relaxed);
        Reservation { bytes, free_in_pool: Arc::clone(&self.free_in_pool) }
    }

    /// Whether a claim must still wait.
    pub fn is_overdrawn(&self) -> bool {
        self.free_in_pool.load(Ordering::Relaxed) < 0
    }

    /// Refuses a step that cannot be cut smaller and needs more than a thread's workspace.
    pub fn require(&self, bytes: usize, what: &str) -> Result<()> {
        if bytes <= self.workspace() {
            return Ok(());
        }
        let budget_for = |threads: usize| self.budget_with(bytes.div_ceil(3) * 10 * threads);
        let mut advice = budget_for(self.threads_if_larger).to_string();
        if self.threads_if_larger > self.threads {
            advice += &format!(", or --memory {} with --workers {}", budget_for(self.threads), self.threads);
        }
        Err(self.too_small(what, advice))
    }

    /// Refuses something that a process must hold whole, in the pool, while one shuffle fills.
    pub fn require_whole(&self, bytes: usize, what: &str) -> Result<()> {
        let usable = bytes.div_ceil(2) * 5;
        if usable <= self.usable { Ok(()) } else { Err(self.too_small(what, self.budget_with(usable))) }
    }

    /// The budget of which `usable` bytes would be left to divide.
    fn budget_with(&self, usable: usize) -> Size {
        Size((self.budget - self.usable + usable + MEGABYTE).next_multiple_of(MEGABYTE))
    }

    fn too_small(&self, what: &str, least: impl Display) -> Error {
        let budget = Size(self.budget);
        Error::input(format_args!(
            "--memory {budget} is too small for {what}: the least that would do is --memory {least}"
        ))
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    /// A file with no name, which the system reclaims however the process ends.
    pub fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.scratch).on(&self.scratch)
    }

    /// Tells glibc how much freed memory to keep: enough to spare page faults, and little beside the budget.
    pub fn tune_allocator(&self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        {
            let kept = (self.workspace() / 4).min(32 * MEGABYTE) as libc::c_int;
            // SAFETY: mallopt only sets thresholds, and takes the allocator's lock to do so.
            unsafe {
                libc::mallopt(libc::M_MMAP_THRESHOLD, kept / 2);
                libc::mallopt(libc::M_TRIM_THRESHOLD, kept);
            }
        }
    }

    /// Returns the heap's free pages to the system, between stages that use memory differently.
    pub fn trim(&self) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: malloc_trim has no preconditions.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_that_a_refusal_names_is_enough_for_the_workers_that_it_brings() {
        let memory_of = |budget: usize, cores: usize, nodes: usize| {
            let threads = cores.min(Memory::most_threads(budget, nodes));
            Memory::new(budget, threads, nodes, std::env::temp_dir()).unwrap().with_threads_up_to(cores)
        };
        for (cores, nodes, megabytes) in [(1, 1, 12), (8, 1, 7), (64, 3, 9), (64, 1, 900)] {
            let refusal = memory_of(48 * MEGABYTE, cores, nodes).require(megabytes * MEGABYTE, "this").unwrap_err();
            let refusal = refusal.to_string();
            let advice = refusal.split_once("would do is --memory ").unwrap().1;
            let least: Size = advice.split(',').next().unwrap().parse().unwrap();
            assert_eq!(memory_of(least.0, cores, nodes).require(megabytes * MEGABYTE, "this"), Ok(()), "{refusal}");
        }
    }
}
