//! Which terms have a row in a model's tables.
//!
//! Each possible term has a *slot*. Those that the sample has often enough also have a *row*.

use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::training::Training;
use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Terms are counted up to this when a vocabulary is cut to size.
const HIGHEST_COUNT: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RowIndex {
    /// A bit for each slot that has a row, and the number of rows before each 64 slots.
    has_row: Vec<u64>,
    rows_before: Vec<u32>,
}

impl RowIndex {
    pub fn with_slots(slots: usize) -> Self {
        Self { has_row: vec![0; slots.div_ceil(64)], rows_before: Vec::new() }
    }

    pub fn keep(&mut self, slot: usize) {
        self.has_row[slot / 64] |= 1 << (slot % 64);
    }

    /// Keeps those of these `slots` that have at least the `least` count, and visits their counts in order.
    pub fn keep_common(&mut self, counts: &Matrix, slots: Range<usize>, least: f32, mut visit: impl FnMut(f32)) {
        for chunk in counts.chunks() {
            let slots = chunk.start.max(slots.start)..chunk.end.min(slots.end);
            if !slots.is_empty() {
                for (&count, slot) in counts.read(slots.clone()).iter().zip(slots).filter(|(it, _)| **it >= least) {
                    self.keep(slot);
                    visit(count);
                }
            }
        }
    }

    /// Numbers the rows, once all slots are kept.
    pub fn finish(&mut self) {
        let mut rows = 0;
        for bits in &self.has_row {
            self.rows_before.push(rows);
            rows += bits.count_ones();
        }
    }

    /// Replaces the slot of each of these `terms` with its row, or with `unknown`.
    pub fn to_rows(&self, terms: &mut [(u32, f32)], unknown: u32) {
        to_rows(self, terms, unknown);
    }

    #[inline]
    pub fn row_of(&self, slot: usize) -> Option<u32> {
        let bits = self.has_row[slot / 64];
        let bit = 1 << (slot % 64);
        (bits & bit != 0).then(|| self.rows_before[slot / 64] + (bits & (bit - 1)).count_ones())
    }
}

#[multiversion(targets("x86_64+avx2+popcnt+bmi1+bmi2"))]
fn to_rows(index: &RowIndex, terms: &mut [(u32, f32)], unknown: u32) {
    for (slot, _) in terms {
        let word = *slot as usize / 64;
        let bit = 1 << (*slot % 64);
        let row = index.rows_before[word] + (index.has_row[word] & (bit - 1)).count_ones();
        *slot = std::hint::select_unpredictable(index.has_row[word] & bit != 0, row, unknown);
    }
}

/// The inverse document frequency of a term that `count` of these `points` have.
pub(crate) fn rarity(points: f32, count: f32) -> f32 {
    ((points + 1.0) / count).ln().max(f32::EPSILON)
}

/// The count that a term needs, so that no more have a row than the config and the number of classes allow.
pub(crate) fn least_count(training: &Training, counts: &Matrix) -> f32 {
    let settings = &training.config.pool;
    let most = settings.most_terms.min(settings.most_term_values / training.layout.columns());
    let mut terms_by_count = vec![0; HIGHEST_COUNT + 1];
    for rows in counts.chunks() {
        // Most slots are empty.
        for count in counts.read(rows).iter().filter(|&&count| count > 0.0) {
            terms_by_count[HIGHEST_COUNT.min((count + 0.5) as usize)] += 1;
        }
    }
    let mut least = (training.config.words.least_pages as usize).clamp(1, HIGHEST_COUNT);
    let mut kept: usize = terms_by_count[least..].iter().sum();
    while kept > most && least < HIGHEST_COUNT {
        kept -= terms_by_count[least];
        least += 1;
    }
    least as f32 - 0.5
}
