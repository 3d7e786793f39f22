//! Label every page of a crawl, or every point of a graph, from a handful of labels.
#![allow(dead_code)]

mod build;
mod cluster;
mod config;
mod error;
mod evaluate;
mod formula;
mod generate;
mod memory;
mod progress;
mod read;
mod regions;
mod shuffle;
mod store;
mod worker;
mod write;

pub use error::{Error, ErrorKind, Result};
