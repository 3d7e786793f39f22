//! Runs one job on every timely worker of every node, and ends them all when one fails.
//!
//! [`Cluster::join`] finds the nodes and connects them. [`Cluster::run`] gives each worker a [`Team`], whose
//! collective operations are supersteps: through shared memory within a process, and through one dataflow between
//! processes. A single worker is the smallest cluster.

mod block;
mod channel;
mod children;
mod connect;
mod data_connection;
mod failure;
mod handshake;
mod heartbeat;
mod hosts;
mod network;
mod operation;
mod options;
mod packet;
mod panics;
#[cfg(test)]
mod process_tests;
mod rendezvous;
mod slurm;
mod team;
#[cfg(test)]
mod tests;
mod workers;

pub(crate) use block::Block;
pub(crate) use children::is_child;
pub(crate) use failure::{check_interrupt, check_run, interrupt};
pub(crate) use options::ClusterOptions;
pub(crate) use team::Team;

use crate::base::error::{Error, Result};
use children::{Children, NodeSetup, SECRET};
use connect::Connector;
use data_connection::DataConnection;
use failure::FailureState;
use handshake::{Hello, Key};
use heartbeat::{Heartbeat, SILENCE};
use options::{NodeList, Topology};
use std::net::Shutdown;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a failed node waits to hear of the others' faults, so that all report the same one.
const WAIT_FOR_FAULTS: Duration = Duration::from_secs(1);
/// Whoever records a handshake can test guesses of the secret offline.
const LEAST_SECRET_BYTES: usize = 16;

/// This process, connected to all the others.
pub(crate) struct Cluster {
    node: usize,
    names: Vec<String>,
    threads: usize,
    is_local: bool,
    failure: Arc<FailureState>,
    /// One for each node but this.
    connections: Vec<Option<DataConnection>>,
    heartbeats: Vec<Arc<Heartbeat>>,
    children: Children,
}

impl Cluster {
    /// With `--processes`, this starts the program again, so a program can join only once, and the calling thread
    /// must last until the run ends.
    pub(crate) fn join(options: &ClusterOptions, topology: Topology) -> Result<Self> {
        let threads = options.threads()?;
        let timeout = options.timeout()?;
        let mut cluster = Self::alone(threads);
        let setup = match options.local_processes()? {
            1 => setup_among_hosts(options, topology)?.inspect(|_| cluster.is_local = false),
            processes => {
                let setup = if is_child() { children::inherited_setup() } else { cluster.children.start(processes) };
                Some(setup.map_err(|cause| Error::failure(format_args!("cannot start the processes: {cause}")))?)
            }
        };
        if let Some(setup) = setup {
            let hello = Hello::new(setup.node, setup.names.len(), threads);
            cluster.connect(setup, hello, timeout, SILENCE)?;
        }
        Ok(cluster)
    }

    pub(crate) fn node(&self) -> usize {
        self.node
    }

    pub(crate) fn nodes(&self) -> usize {
        self.names.len()
    }

    /// The workers on each node.
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Whether all nodes are on this machine with the same arguments, and so share their files.
    pub(crate) fn is_local(&self) -> bool {
        self.is_local
    }

    /// A function that makes the run fail as Ctrl-C would, and leaves other runs in this process alone.
    pub(crate) fn stopper(&self) -> impl Fn() + Send + use<> {
        let failure = Arc::clone(&self.failure);
        move || failure.fail(Error::failure("interrupted"))
    }

    /// Runs the job on every worker, and returns the value of this process's first thread.
    ///
    /// It succeeds only if all workers of all nodes do. Otherwise all nodes return the same error.
    pub(crate) fn run<T: Send + 'static>(self, job: impl Fn(&Team) -> Result<T> + Send + Sync + 'static) -> Result<T> {
        let kept = Arc::new(Mutex::new(None));
        let keeper = Arc::clone(&kept);
        self.run_job(Arc::new(move |team| {
            let value = job(team)?;
            if team.thread() == 0 {
                *keeper.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
            }
            Ok(())
        }))?;
        let value = kept.lock().unwrap_or_else(PoisonError::into_inner).take();
        value.ok_or_else(|| Error::failure("internal error: the first worker left no result"))
    }

    fn alone(threads: usize) -> Self {
        Self {
            node: 0,
            names: vec!["this process".to_owned()],
            threads,
            is_local: true,
            failure: Arc::new(FailureState::new(0)),
            connections: vec![None],
            heartbeats: Vec::new(),
            children: Children::default(),
        }
    }

    fn connect(&mut self, setup: NodeSetup, hello: Hello, timeout: Duration, silence: Duration) -> Result<()> {
        let connector = Connector { names: setup.names.clone(), hello, key: setup.key, timeout };
        let links = connector.connect(setup.listener, &mut || self.children.check_alive())?;
        self.children.have_joined = true;
        self.node = setup.node;
        self.names = setup.names;
        self.failure = Arc::new(FailureState::new(setup.node));
        self.connections.clear();
        for (link, name) in links.into_iter().zip(&self.names) {
            let Some(mut link) = link else {
                self.connections.push(None);
                continue;
            };
            if self.is_local {
                link.data.stop_encrypting();
            }
            link.data.stream.set_read_timeout(None).map_err(|cause| heartbeat::lost(name, &cause))?;
            self.heartbeats.push(Heartbeat::start(link.control, name, &self.failure, silence)?);
            self.connections.push(Some(DataConnection {
                channel: Arc::new(link.data),
                peer: name.clone(),
                failure: Arc::clone(&self.failure),
            }));
        }
        Ok(())
    }

    fn run_job(self, job: workers::WorkerBody) -> Result<()> {
        let failure = Arc::clone(&self.failure);
        let names = self.names.clone();
        let process = Arc::new(team::Process::new(failure, names, self.threads));
        let send_outcome = || {
            for peer in &self.heartbeats {
                peer.send_outcome(self.failure.fault());
            }
        };
        workers::run(&process, self.connections.clone(), &job, &send_outcome);
        send_outcome();
        // After a success, a peer's outcome shows that it has all our data, and the sockets can close.
        let start = Instant::now();
        while !self.heartbeats.iter().all(|peer| peer.has_ended())
            && (self.failure.fault().is_none() || start.elapsed() < WAIT_FOR_FAULTS)
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        let faults = self.failure.fault().into_iter().chain(self.heartbeats.iter().filter_map(|peer| peer.fault()));
        let Some(fault) = faults.min_by_key(|fault| fault.rank()) else { return Ok(()) };
        let error = fault.error.clone();
        Err(if self.is_local { error } else { error.within(format_args!("on {}", self.names[fault.node])) })
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for peer in self.heartbeats.iter() {
            peer.hang_up();
        }
        for connection in self.connections.iter().flatten() {
            let _ = connection.channel.stream.shutdown(Shutdown::Both);
        }
    }
}

/// This node's place by `--hosts` or by Slurm, unless it is alone.
fn setup_among_hosts(options: &ClusterOptions, topology: Topology) -> Result<Option<NodeSetup>> {
    let place = topology.place.filter(|place| place.hosts.len() > 1);
    let Some(NodeList { hosts: names, node }) = place else { return Ok(None) };
    let secret = std::env::var_os(SECRET).filter(|secret| !secret.is_empty()).ok_or_else(|| {
        let alone = if options.hosts.is_none() { ", or give --processes 1 to run each Slurm task alone" } else { "" };
        Error::input(format_args!("set {SECRET} to the same random text on all nodes{alone}"))
    })?;
    if secret.len() < LEAST_SECRET_BYTES {
        return Err(Error::input(format_args!(
            "{SECRET} is short enough to guess: it needs {LEAST_SECRET_BYTES} random characters or more, \
             as from `openssl rand -hex 32`"
        )));
    }
    let listener = connect::listen(&names, node)?;
    Ok(Some(NodeSetup { node, names, key: Key::new(secret.as_encoded_bytes()), listener }))
}

/// Runs a job on the threads of one process, and returns the first worker's value.
#[cfg(test)]
pub(crate) fn on_workers<T: Send + 'static>(
    count: usize,
    job: impl Fn(&Team) -> Result<T> + Send + Sync + 'static,
) -> Result<T> {
    Cluster::alone(count).run(job)
}
