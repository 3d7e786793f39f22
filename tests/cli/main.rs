//! Drives the real program in scratch folders.

mod harness;

mod solver;
mod wget;
