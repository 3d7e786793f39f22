//! Drives the real program in scratch folders.

mod duplicates;
mod explain;
mod harness;

mod configs;
mod grouping;
mod harmonic;
mod parametric;
mod report;
mod selection;
mod solver;
mod suggest;
mod trees;
mod tune;
mod tutorial;
mod updates;
mod vectors;
mod watch;
mod wget;
