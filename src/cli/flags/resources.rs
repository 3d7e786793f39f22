//! The flags that choose workers, nodes and memory.

use crate::commands::Resources;
use crate::runtime::cluster::ClusterOptions;
use crate::runtime::memory::Size;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct ResourceFlags {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Each process's peak resident memory, mapped pages included, such as 256M [default: half of what is available]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Where temporary files go; choose a real disk [default: $TMPDIR, or /tmp, or /var/tmp if /tmp is memory]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl From<ResourceFlags> for Resources {
    fn from(flags: ResourceFlags) -> Self {
        Self { cluster: flags.cluster.into(), memory: flags.memory, temp_dir: flags.temp_dir, shared: None }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Workers and nodes")]
struct ClusterFlags {
    /// Threads per process [default: the cores available]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// Start N processes on this machine
    #[arg(long, value_name = "N", conflicts_with_all = ["hosts", "process"])]
    processes: Option<usize>,
    /// Join the nodes in FILE, one host:port a line; all need the same build and INFOREG_SECRET
    #[arg(long, value_name = "FILE")]
    hosts: Option<PathBuf>,
    /// Which of the hosts this node is, from 0 [default: the Slurm task's rank]
    #[arg(long, value_name = "I")]
    process: Option<usize>,
    /// How long to wait for the other nodes [default: 25]
    #[arg(long, value_name = "SECONDS")]
    connect_timeout: Option<f64>,
}

impl From<ClusterFlags> for ClusterOptions {
    fn from(flags: ClusterFlags) -> Self {
        Self {
            workers: flags.workers,
            processes: flags.processes,
            hosts: flags.hosts,
            process: flags.process,
            connect_timeout: flags.connect_timeout,
        }
    }
}
