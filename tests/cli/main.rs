//! Drives the real program in scratch folders.

mod duplicates;
mod harness;

mod configs;
mod grouping;
mod harmonic;
mod parametric;
mod selection;
mod solver;
mod trees;
mod tune;
mod updates;
mod vectors;
mod watch;
mod wget;
