//! The points that `suggest` has offered, by the hashes of their keys.
//!
//! Their labels are no draw from their classes, which the labels alone cannot show. The list lies beside the first
//! node's segments and no commit names it, so `suggest` needs no lock, and a new build finds it.

use super::Store;
use crate::base::error::{OnPath, Result};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

/// A line for each hash, so that a write which was cut short spoils no later one.
const FILE: &str = "inforeg.suggested";

fn read(folder: &Path) -> Result<BTreeSet<u64>> {
    let path = folder.join(FILE);
    let bytes = match fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes.on(&path)?,
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(|line| u64::from_str_radix(line, 16).ok()).collect())
}

fn add(folder: &Path, hashes: BTreeSet<u64>) -> Result<()> {
    let lines: String = hashes.difference(&read(folder)?).map(|hash| format!("\n{hash:016x}")).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let path = folder.join(FILE);
    File::options()
        .append(true)
        .create(true)
        .open(&path)
        .and_then(|mut file| file.write_all(lines.as_bytes()))
        .on(&path)
}

/// Gives a copy of a store the list of the original.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    add(to, read(from)?)
}

impl Store {
    pub fn suggested(&self) -> Result<BTreeSet<u64>> {
        self.home().map_or(Ok(BTreeSet::new()), read)
    }

    pub fn note_suggested(&self, hashes: BTreeSet<u64>) {
        if let Some(folder) = self.home() {
            // A folder that takes no list takes no labels either, and its suggestions are still of use.
            let _ = add(folder, hashes);
        }
    }
}
