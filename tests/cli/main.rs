//! Drives the real program in scratch folders.

mod harness;

mod parametric;
mod solver;
mod wget;
