//! A row of numbers for each term of the vocabulary, as a model keeps it.

use crate::base::error::Result;
use crate::learn::methods::pooled::algebra::Matrix;
use crate::runtime::memory::{Memory, prefetch};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A table of up to this many numbers fits any budget whole.
const SMALL_TABLE: usize = 512 << 10;

/// A row is fetched into the cache this many rows before it is added.
const AHEAD: usize = 32;

/// The numbers are bfloat16: the top half of an f32. A point adds up many, so their rounding evens out.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TermTable {
    pub rows: usize,
    pub width: usize,
    /// They travel and are stored apart from the rest, a chunk at a time.
    #[serde(skip, default = "no_values")]
    pub values: Arc<Matrix<u16>>,
}

fn no_values() -> Arc<Matrix<u16>> {
    Arc::new(Matrix::on_heap(0, 0))
}

#[inline(always)]
fn widen(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
}

impl TermTable {
    pub fn new(memory: &Memory, matrix: &Matrix) -> Result<Self> {
        let values = matrix.map_rows(memory, matrix.width(), |_, halves, row| {
            for (half, &value) in halves.iter_mut().zip(row) {
                *half = half::bf16::from_f32(value).to_bits();
            }
        })?;
        Ok(Self { rows: matrix.rows(), width: matrix.width(), values: Arc::new(values) })
    }

    /// This table plus `factor` times another of its shape.
    pub fn plus_multiple(&self, memory: &Memory, factor: f32, other: &Self) -> Result<Self> {
        let mut values = self.values.copy(memory)?;
        values.zip_rows(&other.values, |_, halves, others| {
            for (half, &other) in halves.iter_mut().zip(others) {
                *half = half::bf16::from_f32(widen(*half) + factor * widen(other)).to_bits();
            }
        });
        Ok(Self { values: Arc::new(values), ..*self })
    }

    /// Adds each of these rows, times the factor beside it, to `sums`.
    #[inline]
    pub fn add_rows(&self, rows: &[(u32, f32)], sums: &mut [f32]) {
        match self.width {
            ..=2 => add_in_blocks::<1>(&self.values, rows, sums),
            3..=4 => add_in_blocks::<2>(&self.values, rows, sums),
            5..=8 => add_in_blocks::<4>(&self.values, rows, sums),
            9..=16 => add_in_blocks::<8>(&self.values, rows, sums),
            17..=32 => add_in_blocks::<16>(&self.values, rows, sums),
            _ => add_in_blocks::<32>(&self.values, rows, sums),
        }
    }
}

/// Two blocks of columns are summed in registers over all rows. The last block overlaps the one before it.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2+fma"))]
fn add_in_blocks<const BLOCK: usize>(table: &Matrix<u16>, rows: &[(u32, f32)], sums: &mut [f32]) {
    let width = table.width();
    // A table on disk counts each access against the budget, which costs more than a short row does.
    let whole = (table.rows() * width <= SMALL_TABLE || table.is_on_heap()).then(|| table.read(0..table.rows()));
    for next in (0..width).step_by(2 * BLOCK) {
        let starts = [next.min(width - BLOCK), (next + BLOCK).min(width - BLOCK)];
        let mut left = [0.0; BLOCK];
        let mut right = [0.0; BLOCK];
        if let Some(whole) = whole {
            let fetch = |row: u32| {
                prefetch(whole.as_ptr(), row as usize * width + starts[0]);
                if BLOCK == 32 {
                    prefetch(whole.as_ptr(), row as usize * width + starts[1]);
                }
                prefetch(whole.as_ptr(), row as usize * width + starts[1] + BLOCK - 1);
            };
            for &(row, _) in rows.iter().take(AHEAD) {
                fetch(row);
            }
            for (index, &(row, factor)) in rows.iter().enumerate() {
                if let Some(&(later, _)) = rows.get(index + AHEAD) {
                    fetch(later);
                }
                let row = &whole[row as usize * width..][..width];
                add_block(&mut left, factor, &row[starts[0]..]);
                add_block(&mut right, factor, &row[starts[1]..]);
            }
        } else {
            for &(row, factor) in rows {
                let row = table.row(row as usize);
                add_block(&mut left, factor, &row[starts[0]..]);
                add_block(&mut right, factor, &row[starts[1]..]);
            }
        }
        // A copy, so that the totals stay in registers although their slices have no fixed start.
        let totals = std::hint::black_box([left, right]);
        for (column, (total, start)) in [next, next + BLOCK].into_iter().zip(totals.iter().zip(starts)) {
            for (sum, total) in sums.iter_mut().skip(column).zip(total.iter().skip(column - start)) {
                *sum += total;
            }
        }
    }
}

#[inline(always)]
fn add_block<const BLOCK: usize>(total: &mut [f32; BLOCK], factor: f32, row: &[u16]) {
    let values: &[u16; BLOCK] = row.first_chunk().expect("the block is in the row");
    for column in 0..BLOCK {
        total[column] += factor * widen(values[column]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_width_add_up_as_in_a_plain_loop() {
        let rows = Vec::from_iter((0..50).map(|index| (index * 7 % 11, index as f32)));
        for width in 1..140 {
            let value = |row: usize, column: usize| ((row * 31 + column) % 100) as f32;
            let mut values = Matrix::on_heap(11, width);
            values.each_row_mut(|row, halves| {
                for (column, half) in halves.iter_mut().enumerate() {
                    *half = half::bf16::from_f32(value(row, column)).to_bits();
                }
            });
            let mut sums = vec![1.0; width];
            TermTable { rows: 11, width, values: values.into() }.add_rows(&rows, &mut sums);
            let total = |column| rows.iter().map(|&(row, factor)| factor * value(row as usize, column)).sum::<f32>();
            assert_eq!(sums, Vec::from_iter((0..width).map(|column| 1.0 + total(column))));
        }
    }
}
