//! Drives the real program in scratch folders.

mod duplicates;
mod harness;

mod parametric;
mod selection;
mod solver;
mod vectors;
mod updates;
mod watch;
mod wget;
