//! A sparse matrix by rows, and its products with thin dense ones.
//!
//! A product reads or writes the dense rows at random. So it takes a panel of their columns at a time, which fits the
//! workspace, and streams the sparse matrix past it.

use super::matrix::Matrix;
use crate::base::error::Result;
use crate::model::point::scale_rows;
use crate::runtime::cluster::check_interrupt;
use crate::runtime::memory::{Memory, prefetch};
use bytemuck::{Pod, Zeroable};
use multiversion::multiversion;
use std::ops::Range;

/// The widths of panel that have a kernel.
const PANELS: [usize; 7] = [4, 8, 16, 24, 32, 48, 80];
const RUN_ENTRIES: usize = 32 << 10;
const RUN_VALUES: usize = 32 << 10;
/// How many entries ahead a dense row is fetched.
const AHEAD: usize = 12;
const LINE_VALUES: usize = 16;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Entry {
    pub column: u32,
    pub value: f32,
}

/// What a product takes for the matrix's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Values {
    Plain,
    Squared,
    /// 1 for each entry.
    Present,
}

impl Values {
    #[inline(always)]
    fn of(self, value: f32) -> f32 {
        match self {
            Self::Plain => value,
            Self::Squared => value * value,
            Self::Present => 1.0,
        }
    }
}

pub(crate) struct Sparse {
    /// One more than there are rows.
    starts: Vec<usize>,
    entries: Matrix<Entry>,
    columns: usize,
}

/// Some consecutive rows, and the columns of the dense side that a kernel works on.
struct Run<'a> {
    starts: &'a [usize],
    entries: &'a [Entry],
    panel: Range<usize>,
    width: usize,
}

/// What a dense matrix is multiplied by.
#[derive(Clone, Copy)]
enum Product<'a> {
    Plain,
    Transposed,
    /// The matrix times its transpose, perhaps with a factor for each column between the two.
    Gram(Option<&'a [f32]>),
}

/// Rows of zeros in `buffer`. They start at a cache line, so that none lies in more lines than it must.
fn zero_rows<const WIDTH: usize>(buffer: &mut Vec<f32>, rows: usize) -> &mut [[f32; WIDTH]] {
    buffer.clear();
    buffer.resize(rows * WIDTH + LINE_VALUES, 0.0);
    let start = buffer.as_ptr().align_offset(LINE_VALUES * size_of::<f32>());
    &mut buffer[start..].as_chunks_mut().0[..rows]
}

impl Sparse {
    /// A matrix with no rows yet, and room for this many `entries`.
    pub fn with_room(memory: &Memory, entries: usize, columns: usize) -> Result<Self> {
        Ok(Self { starts: vec![0], entries: Matrix::zeros(memory, entries, 1)?, columns })
    }

    pub fn push_row(&mut self, entries: &[Entry]) {
        let start = self.starts[self.rows()];
        self.entries.write(start..start + entries.len()).copy_from_slice(entries);
        self.starts.push(start + entries.len());
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn row(&self, row: usize) -> &[Entry] {
        self.entries.read(self.starts[row]..self.starts[row + 1])
    }

    /// This matrix times `dense`, which has a row for each of its columns.
    pub fn times(&self, memory: &Memory, dense: &Matrix, values: Values) -> Result<Matrix> {
        self.product(memory, dense, values, Product::Plain)
    }

    /// The transpose of this matrix times `dense`, which has the same rows.
    pub fn transposed_times(&self, memory: &Memory, dense: &Matrix, values: Values) -> Result<Matrix> {
        self.product(memory, dense, values, Product::Transposed)
    }

    /// This matrix times its transpose times `dense`, which has the same rows.
    pub fn gram_times(&self, memory: &Memory, dense: &Matrix) -> Result<Matrix> {
        self.product(memory, dense, Values::Plain, Product::Gram(None))
    }

    /// The same, with each column of this matrix weighted by its factor.
    pub fn weighted_gram_times(&self, memory: &Memory, factors: &[f32], dense: &Matrix) -> Result<Matrix> {
        self.product(memory, dense, Values::Plain, Product::Gram(Some(factors)))
    }

    fn product(&self, memory: &Memory, dense: &Matrix, values: Values, kind: Product) -> Result<Matrix> {
        let rows = if matches!(kind, Product::Transposed) { self.columns } else { self.rows() };
        let mut product = Matrix::zeros(memory, rows, dense.width())?;
        // One buffer serves all panels, as fresh pages cost more than the arithmetic does.
        let mut buffer = Vec::new();
        for panel in self.panels(memory, dense.width()) {
            let multiply = match panel.len() {
                ..=4 => Self::multiply_panel::<4>,
                5..=8 => Self::multiply_panel::<8>,
                9..=16 => Self::multiply_panel::<16>,
                17..=24 => Self::multiply_panel::<24>,
                25..=32 => Self::multiply_panel::<32>,
                33..=48 => Self::multiply_panel::<48>,
                _ => Self::multiply_panel::<80>,
            };
            multiply(self, dense, panel, values, kind, &mut buffer, &mut product)?;
        }
        Ok(product)
    }

    fn panels(&self, memory: &Memory, width: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let fits = |panel: &usize| panel * self.columns * size_of::<f32>() <= memory.workspace() / 2;
        let step = PANELS.into_iter().rfind(fits).unwrap_or(PANELS[0]);
        (0..width).step_by(step).map(move |first| first..width.min(first + step))
    }

    /// Ranges of rows that have few entries, and few values in a dense matrix of this `width`.
    fn runs(&self, width: usize) -> impl Iterator<Item = Range<usize>> {
        let mut first = 0;
        std::iter::from_fn(move || {
            let within = self.starts[first..].partition_point(|&start| start <= self.starts[first] + RUN_ENTRIES) - 1;
            let rows = first..self.rows().min(first + within.min(RUN_VALUES / width).max(1));
            first = rows.end;
            (!rows.is_empty()).then_some(rows)
        })
    }

    fn run(&self, rows: &Range<usize>, panel: &Range<usize>, width: usize) -> Run<'_> {
        let entries = self.entries.read(self.starts[rows.start]..self.starts[rows.end]);
        Run { starts: &self.starts[rows.start..=rows.end], entries, panel: panel.clone(), width }
    }

    fn multiply_panel<const WIDTH: usize>(
        &self,
        dense: &Matrix,
        panel: Range<usize>,
        values: Values,
        kind: Product,
        buffer: &mut Vec<f32>,
        product: &mut Matrix,
    ) -> Result<()> {
        let width = dense.width();
        let packed = zero_rows::<WIDTH>(buffer, self.columns);
        if matches!(kind, Product::Plain) {
            dense.each_row(|row, values| packed[row][..panel.len()].copy_from_slice(&values[panel.clone()]));
        } else {
            for rows in self.runs(width) {
                check_interrupt()?;
                scatter_run(&self.run(&rows, &panel, width), dense.read(rows), values, packed);
            }
        }
        if matches!(kind, Product::Transposed) {
            product.each_row_mut(|row, values| values[panel.clone()].copy_from_slice(&packed[row][..panel.len()]));
            return Ok(());
        }
        if let Product::Gram(Some(factors)) = kind {
            scale_rows(packed.as_flattened_mut(), factors, WIDTH);
        }
        for rows in self.runs(width) {
            check_interrupt()?;
            gather_run(&self.run(&rows, &panel, width), packed, values, product.write(rows));
        }
        Ok(())
    }
}

impl Run<'_> {
    #[inline(always)]
    fn entries_of(&self, row: usize) -> Range<usize> {
        self.starts[row] - self.starts[0]..self.starts[row + 1] - self.starts[0]
    }

    /// The entry at this position, after starting to fetch the row of `packed` that a later one needs.
    #[inline(always)]
    fn entry<const WIDTH: usize>(&self, position: usize, packed: &[[f32; WIDTH]]) -> Entry {
        if WIDTH > 8
            && let Some(later) = self.entries.get(position + AHEAD)
        {
            let values = packed.as_ptr().cast::<f32>();
            for line in 0..WIDTH.div_ceil(LINE_VALUES) {
                prefetch(values, later.column as usize * WIDTH + line * LINE_VALUES);
            }
        }
        self.entries[position]
    }
}

#[inline(always)]
fn add<const WIDTH: usize>(sum: &mut [f32; WIDTH], factor: f32, row: &[f32; WIDTH]) {
    let mut column = 0;
    // Iterators and `array::from_fn` are not inlined in an incremental build, which then takes ten times as long.
    while column < WIDTH {
        sum[column] += factor * row[column];
        column += 1;
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2+fma"))]
fn gather_run<const WIDTH: usize>(run: &Run<'_>, packed: &[[f32; WIDTH]], values: Values, product: &mut [f32]) {
    for (row, product) in product.chunks_exact_mut(run.width).enumerate() {
        let mut sum = [0.0; WIDTH];
        for position in run.entries_of(row) {
            let Entry { column, value } = run.entry(position, packed);
            add(&mut sum, values.of(value), &packed[column as usize]);
        }
        // A copy, so that the sum stays in registers although its slice has no fixed length.
        let sum = std::hint::black_box(sum);
        product[run.panel.clone()].copy_from_slice(&sum[..run.panel.len()]);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2+fma"))]
fn scatter_run<const WIDTH: usize>(run: &Run<'_>, dense: &[f32], values: Values, packed: &mut [[f32; WIDTH]]) {
    for (row, dense) in dense.chunks_exact(run.width).enumerate() {
        let mut padded = [0.0; WIDTH];
        padded[..run.panel.len()].copy_from_slice(&dense[run.panel.clone()]);
        // Often only the labelled points have anything to send.
        if padded.iter().all(|&value| value == 0.0) {
            continue;
        }
        let padded = std::hint::black_box(padded);
        for position in run.entries_of(row) {
            let Entry { column, value } = run.entry(position, packed);
            add(&mut packed[column as usize], values.of(value), &padded);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_match_the_naive_ones_at_every_width() {
        let memory = Memory::new(Memory::least(1, 1), 1, 1, std::env::temp_dir()).unwrap();
        let cell =
            |row: usize, column: usize| if (row * 7 + column * 3) % 5 < 2 { row as f32 - column as f32 } else { 0.0 };
        let mut sparse = Sparse::with_room(&memory, 81, 9).unwrap();
        for row in 0..9 {
            let entries = (0..9).map(|column| Entry { column: column as u32, value: cell(row, column) });
            sparse.push_row(&Vec::from_iter(entries.filter(|entry| entry.value != 0.0)));
        }
        for width in [1, 4, 5, 16, 17, 25, 40, 53, 90] {
            let mut dense = Matrix::on_heap(9, width);
            for (index, value) in dense.write(0..9).iter_mut().enumerate() {
                *value = (index % 11) as f32;
            }
            let check = |product: Matrix, factor: &dyn Fn(usize, usize) -> f32| {
                product.each_row(|row, values| {
                    let wanted =
                        |column: usize| (0..9).map(|other| factor(row, other) * dense.row(other)[column]).sum();
                    assert_eq!(values, Vec::<f32>::from_iter((0..width).map(wanted)));
                });
            };
            check(sparse.times(&memory, &dense, Values::Plain).unwrap(), &cell);
            check(sparse.times(&memory, &dense, Values::Squared).unwrap(), &|row, other| cell(row, other).powi(2));
            check(sparse.transposed_times(&memory, &dense, Values::Plain).unwrap(), &|row, other| cell(other, row));
            let factors = Vec::from_iter((0..9).map(|column| column as f32));
            let gram = |a: usize, b: usize| (0..9).map(|it| cell(a, it) * factors[it] * cell(b, it)).sum();
            check(sparse.weighted_gram_times(&memory, &factors, &dense).unwrap(), &gram);
        }
    }
}
