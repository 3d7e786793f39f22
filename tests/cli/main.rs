//! Drives the real program in scratch folders.

mod harness;

mod parametric;
mod selection;
mod solver;
mod wget;
mod vectors;
