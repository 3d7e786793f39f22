//! Label every page of a crawl, or every point of a graph, from a handful of labels.
#![allow(dead_code)]

mod cluster;
mod error;
mod evaluate;
mod formula;
mod generate;
mod read;
mod write;

pub use error::{Error, ErrorKind, Result};
