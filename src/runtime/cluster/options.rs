//! The options that shape a cluster, and the place that they give this process.

use super::hosts::read_hosts;
use super::slurm::{self, Environment};
use crate::base::error::{Error, Result};
use std::path::PathBuf;
use std::time::Duration;

const MOST_WORKERS: usize = 1024;
const MOST_LOCAL_PROCESSES: usize = 128;
const DEFAULT_CONNECT_SECONDS: f64 = 25.0;

/// How many workers run, and where.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterOptions {
    pub workers: Option<usize>,
    pub processes: Option<usize>,
    pub hosts: Option<PathBuf>,
    pub process: Option<usize>,
    pub connect_timeout: Option<f64>,
}

/// The nodes that `--hosts` or Slurm name, and which of them this process is.
#[derive(Debug)]
pub(super) struct NodeList {
    pub(super) hosts: Vec<String>,
    pub(super) node: usize,
}

impl NodeList {
    fn nodes_on_own_host(&self) -> usize {
        let host_of = |node: usize| self.hosts[node].rsplit_once(':').map(|(host, _)| host);
        (0..self.hosts.len()).filter(|&node| host_of(node) == host_of(self.node)).count()
    }
}

/// What is known of the cluster before its nodes connect, and the choice of a memory budget needs.
pub(crate) struct Topology {
    pub nodes: usize,
    /// They share the machine's memory, or one limit of Slurm's.
    pub processes_on_machine: usize,
    pub(super) place: Option<NodeList>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl ClusterOptions {
    /// This process's number, if `--process` or Slurm gives it one.
    pub(crate) fn node(&self) -> Result<Option<usize>> {
        self.node_in(&variable)
    }

    /// This reads the hosts file, which may be a pipe, so call it once.
    pub(crate) fn topology(&self) -> Result<Topology> {
        self.topology_in(&variable)
    }

    pub(super) fn topology_in(&self, environment: Environment) -> Result<Topology> {
        if self.processes.is_none() {
            let place = self.place(environment)?;
            let nodes = place.as_ref().map_or(1, |place| place.hosts.len());
            let processes_on_machine = place.as_ref().map_or(1, NodeList::nodes_on_own_host);
            return Ok(Topology { nodes, processes_on_machine, place });
        }
        // Slurm's tasks then run apart, so variables that cannot place them do no harm.
        let task = Self::default().place(environment).ok().flatten();
        let nodes = self.local_processes()?;
        let processes_on_machine = nodes * task.as_ref().map_or(1, NodeList::nodes_on_own_host);
        Ok(Topology { nodes, processes_on_machine, place: None })
    }

    fn place(&self, environment: Environment) -> Result<Option<NodeList>> {
        let hosts = match &self.hosts {
            Some(path) => Some(read_hosts(path)?),
            None => slurm::step(environment)?.map(|step| step.hosts),
        };
        let Some(hosts) = hosts else {
            return self.process.map_or(Ok(None), |_| Err(Error::input("--process needs --hosts")));
        };
        let node = self.node_in(environment)?.ok_or_else(|| Error::input("--hosts needs --process"))?;
        if node >= hosts.len() {
            let last = hosts.len() - 1;
            let complaint = format!("there is no process {node}: the hosts are numbered from 0 to {last}");
            return Err(Error::input(complaint));
        }
        Ok(Some(NodeList { hosts, node }))
    }

    fn node_in(&self, environment: Environment) -> Result<Option<usize>> {
        if self.process.is_some() {
            return Ok(self.process);
        }
        if self.hosts.is_none()
            && let Some(step) = slurm::step(environment)?
        {
            return Ok(step.own);
        }
        slurm::rank(environment)
    }

    pub(super) fn local_processes(&self) -> Result<usize> {
        within("--processes", self.processes.unwrap_or(1), MOST_LOCAL_PROCESSES)
    }

    /// Local processes share the machine's cores.
    pub(crate) fn threads(&self) -> Result<usize> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = (cores / self.local_processes()?).clamp(1, MOST_WORKERS);
        within("--workers", self.workers.unwrap_or(share), MOST_WORKERS)
    }

    pub(super) fn timeout(&self) -> Result<Duration> {
        match self.connect_timeout.unwrap_or(DEFAULT_CONNECT_SECONDS) {
            seconds if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(1e9))),
            seconds => Err(Error::input(format_args!("--connect-timeout must be above 0, not {seconds}"))),
        }
    }
}

fn within(flag: &str, value: usize, most: usize) -> Result<usize> {
    if (1..=most).contains(&value) {
        Ok(value)
    } else {
        Err(Error::input(format_args!("{flag} must be from 1 to {most}, not {value}")))
    }
}
