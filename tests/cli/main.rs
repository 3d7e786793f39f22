//! Drives the real program in scratch folders.

mod duplicates;
mod harness;

mod parametric;
mod selection;
mod solver;
mod tune;
mod updates;
mod vectors;
mod watch;
mod wget;
