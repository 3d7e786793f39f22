//! Label every page of a crawl, or every point of a graph, from a handful of labels.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let [links, labels, results] = ["links.tsv", "labels.tsv", "results.tsv"].map(|name| folder.path().join(name));
//! std::fs::write(&links, "source\ttarget\nann\tbob\nbob\tcat\ncat\tdan\n")?;
//! std::fs::write(&labels, "id\tlabel\nann\ttea\ndan\tcoffee\n")?;
//!
//! let summary = inforeg::Job::new().edges(links).labels(labels).run(&results)?;
//!
//! assert_eq!(summary.points(), 4);
//! assert!(std::fs::read_to_string(results)?.contains("bob\ttea"));
//! # Ok(())
//! # }
//! ```
//!
//! [`Job`] does what `inforeg run` does, and returns a [`Summary`] or an [`Error`]. A store that it keeps works with
//! every command of the program.

mod api;
mod build;
mod cli;
mod cluster;
mod config;
mod decide;
mod duplicates;
mod engine;
mod error;
mod evaluate;
mod formula;
mod generate;
mod insight;
mod job;
mod labels;
mod memory;
mod model;
mod patch;
mod progress;
mod read;
mod regions;
mod results;
mod shuffle;
mod solve;
mod store;
mod update;
mod worker;
mod write;

pub use api::Job;
#[doc(hidden)]
pub use cli::main;
pub use error::{Error, ErrorKind, Result};
pub use results::Summary;
