//! The workers, memory and temporary space that a command runs on.

use super::guard::Guard;
use crate::base::error::{Error, Result};
use crate::base::progress::Progress;
use crate::runtime::cluster::{Cluster, ClusterOptions};
use crate::runtime::host::Host;
use crate::runtime::memory::{Memory, Size, allow_more_open_files, default_budget, default_scratch};
use crate::runtime::worker::Worker;
use std::path::PathBuf;
use std::sync::Arc;

/// What is absent is chosen to suit the machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Resources {
    pub cluster: ClusterOptions,
    pub memory: Option<Size>,
    pub temp_dir: Option<PathBuf>,
    /// A part of a budget that other jobs of this process use at the same time.
    pub shared: Option<Memory>,
}

impl Resources {
    /// For `workers` threads, each with one of `parts` workspaces of `memory`.
    pub fn sharing(memory: &Memory, workers: usize, parts: usize) -> Self {
        Self {
            cluster: ClusterOptions { workers: Some(workers), ..ClusterOptions::default() },
            memory: Some(Size(memory.budget())),
            temp_dir: Some(memory.scratch().to_owned()),
            shared: Some(memory.divided(parts)),
        }
    }

    /// Runs a `job` that has outputs, unless the `guard` finds that one would destroy something.
    pub fn run_guarded<T: Send + 'static>(
        &self,
        program: Option<&'static str>,
        guard: Guard,
        job: impl Fn(Worker) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        let guard = guard.reading(&self.cluster.hosts);
        self.run(program, move |worker| {
            guard.check_on(worker)?;
            job(worker)
        })
    }

    /// Runs `job` on every worker, and returns its value on the first node only. `program` is the command's name when
    /// this is the program, which shows progress and may tune the allocator, and not a library call.
    pub fn run<T: Send + 'static>(
        &self,
        program: Option<&'static str>,
        job: impl Fn(Worker) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Option<T>> {
        let host = Host::current();
        let owns_process = program.is_some() && host.is_none();
        let mut options = self.cluster.clone();
        if owns_process {
            allow_more_open_files();
        } else if options.processes.is_some_and(|count| count != 1) || options.hosts.is_some() {
            return Err(Error::input("--processes and --hosts are only for the command line"));
        } else {
            // One process, also under Slurm.
            options.processes = Some(1);
        }
        let topology = options.topology()?;
        let cores = options.threads()?;
        let scratch = self.temp_dir.clone().unwrap_or_else(default_scratch);
        let budget = match self.memory {
            Some(size) => size.0,
            None => default_budget(&scratch)? / topology.processes_on_machine,
        };
        if options.workers.is_none() {
            options.workers = Some(cores.min(Memory::most_threads(budget, topology.nodes)));
        }
        let cluster = Cluster::join(&options, topology)?;
        let node = cluster.node();
        let local = cluster.is_local();
        let least = Memory::least(cluster.threads(), cluster.nodes());
        let budget = if self.memory.is_none() { budget.max(least) } else { budget };
        // A fault here is returned by the workers, so that all nodes hear of it.
        let memory = match &self.shared {
            Some(shared) => Ok(shared.clone()),
            None => Memory::new(budget, cluster.threads(), cluster.nodes(), scratch)
                .map(|memory| memory.with_threads_up_to(cores)),
        };
        if let Ok(memory) = &memory
            && owns_process
        {
            memory.tune_allocator();
        }
        let progress = match &host {
            Some(host) => Arc::clone(&host.progress),
            None if owns_process && node == 0 => Arc::new(Progress::on_terminal()),
            None => Arc::new(Progress::hidden()),
        };
        if let Some(host) = &host {
            host.attach(cluster.stopper());
        }
        let kept_table = host.and_then(|host| host.state().kept_table.clone());
        let shown = Arc::clone(&progress);
        let outcome = cluster.run(move |team| {
            let memory = memory.as_ref().map_err(Clone::clone)?;
            team.agree("their command", program.unwrap_or_default())?;
            job(Worker { team, memory, progress: &shown, local, kept_table: kept_table.as_ref() })
        });
        progress.clear();
        outcome.map(|value| (node == 0).then_some(value))
    }
}
