//! A dense matrix that is on the heap while it is small, and otherwise where the memory budget allows.

use crate::base::error::Result;
use crate::learn::fitting::Columns;
use crate::model::point::{add_multiple, scale_rows};
use crate::runtime::memory::{Array, Memory};
use bytemuck::Pod;
use multiversion::multiversion;
use nalgebra::{DMatrix, DMatrixView};
use std::borrow::Borrow;
use std::ops::Range;

/// A thread may hold this many small matrices in its workspace.
const SMALL_MATRICES: usize = 64;
const CHUNK_VALUES: usize = 32 << 10;

/// Rows of equal width. Take a row or a [chunk](Self::chunks) at a time, never all.
pub(crate) struct Matrix<T = f32> {
    storage: Storage<T>,
    rows: usize,
    width: usize,
}

enum Storage<T> {
    Heap(Vec<T>),
    Budgeted(Array<T>),
}

impl<T: Pod> Matrix<T> {
    pub fn zeros(memory: &Memory, rows: usize, width: usize) -> Result<Self> {
        if rows * width * size_of::<T>() <= memory.workspace() / SMALL_MATRICES {
            return Ok(Self::on_heap(rows, width));
        }
        Ok(Self { storage: Storage::Budgeted(Array::new(memory, rows, width)?), rows, width })
    }

    /// Zeros, outside any budget.
    pub fn on_heap(rows: usize, width: usize) -> Self {
        Self { storage: Storage::Heap(bytemuck::zeroed_vec(rows * width)), rows, width }
    }

    pub fn is_on_heap(&self) -> bool {
        matches!(self.storage, Storage::Heap(_))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn chunks(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        self.chunks_beside(0)
    }

    /// Ranges of rows that are small here, and in a matrix of this `width` too.
    fn chunks_beside(&self, width: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let rows = self.rows;
        let step = (CHUNK_VALUES / self.width.max(width).max(1)).max(1);
        (0..rows).step_by(step).map(move |start| start..rows.min(start + step))
    }

    #[inline(always)]
    pub fn read(&self, rows: Range<usize>) -> &[T] {
        match &self.storage {
            Storage::Heap(values) => &values[rows.start * self.width..rows.end * self.width],
            Storage::Budgeted(array) => array.read(rows),
        }
    }

    #[inline]
    pub fn write(&mut self, rows: Range<usize>) -> &mut [T] {
        match &mut self.storage {
            Storage::Heap(values) => &mut values[rows.start * self.width..rows.end * self.width],
            Storage::Budgeted(array) => array.write(rows),
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        self.read(row..row + 1)
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.write(row..row + 1)
    }

    /// Visits each row with its number.
    #[inline]
    pub fn each_row(&self, mut visit: impl FnMut(usize, &[T])) {
        for rows in self.chunks() {
            for (values, row) in self.read(rows.clone()).chunks_exact(self.width.max(1)).zip(rows) {
                visit(row, values);
            }
        }
    }

    #[inline]
    pub fn each_row_mut(&mut self, mut change: impl FnMut(usize, &mut [T])) {
        let width = self.width.max(1);
        for rows in self.chunks() {
            for (values, row) in self.write(rows.clone()).chunks_exact_mut(width).zip(rows) {
                change(row, values);
            }
        }
    }

    /// Changes each row, given the same row of `other`.
    #[inline]
    pub fn zip_rows<U: Pod>(&mut self, other: &Matrix<U>, mut change: impl FnMut(usize, &mut [T], &[U])) {
        let width = self.width.max(1);
        for rows in self.chunks_beside(other.width) {
            let own = self.write(rows.clone()).chunks_exact_mut(width);
            for ((own, other), row) in own.zip(other.read(rows.clone()).chunks_exact(other.width.max(1))).zip(rows) {
                change(row, own, other);
            }
        }
    }

    /// A matrix of this `width`, each of whose rows `fill` makes from the same row of this one.
    #[inline]
    pub fn map_rows<U: Pod>(
        &self,
        memory: &Memory,
        width: usize,
        fill: impl FnMut(usize, &mut [U], &[T]),
    ) -> Result<Matrix<U>> {
        let mut mapped = Matrix::zeros(memory, self.rows, width)?;
        mapped.zip_rows(self, fill);
        Ok(mapped)
    }

    pub fn columns(&self, memory: &Memory, columns: Range<usize>) -> Result<Self> {
        self.map_rows(memory, columns.len(), |_, part, row| part.copy_from_slice(&row[columns.clone()]))
    }

    pub fn copy(&self, memory: &Memory) -> Result<Self> {
        let mut copy = Self::zeros(memory, self.rows, self.width)?;
        for rows in self.chunks() {
            copy.write(rows.clone()).copy_from_slice(self.read(rows));
        }
        Ok(copy)
    }

    pub fn select(&self, memory: &Memory, rows: &[usize]) -> Result<Self> {
        let mut selected = Self::zeros(memory, rows.len(), self.width)?;
        selected.each_row_mut(|index, values| values.copy_from_slice(self.row(rows[index])));
        Ok(selected)
    }

    /// Puts `parts`, which have the same rows, side by side.
    pub fn join(memory: &Memory, parts: Vec<impl Borrow<Self>>) -> Result<Self> {
        let parts = Vec::from_iter(parts.iter().map(Borrow::borrow));
        let width = parts.iter().map(|part| part.width).sum();
        let mut joined = Self::zeros(memory, parts[0].rows, width)?;
        for rows in joined.chunks() {
            let values = joined.write(rows.clone());
            let mut first = 0;
            for part in parts.iter().filter(|part| part.width > 0) {
                for (row, own) in values.chunks_exact_mut(width).zip(part.read(rows.clone()).chunks_exact(part.width)) {
                    row[first..][..own.len()].copy_from_slice(own);
                }
                first += part.width;
            }
        }
        Ok(joined)
    }
}

impl Matrix {
    /// `other` has the same shape.
    pub fn add_multiple(&mut self, factor: f32, other: &Self) {
        for rows in self.chunks() {
            add_multiple(self.write(rows.clone()), factor, other.read(rows));
        }
    }

    pub fn scale_rows(&mut self, factors: &[f32]) {
        let width = self.width.max(1);
        for rows in self.chunks() {
            scale_rows(self.write(rows.clone()), &factors[rows], width);
        }
    }

    pub fn scale_columns(&mut self, factors: &[f32]) {
        self.each_row_mut(|_, values| {
            for (value, factor) in values.iter_mut().zip(factors) {
                *value *= factor;
            }
        });
    }

    /// The mean row, where each has its weight.
    pub fn mean(&self, weights: &[f32]) -> Vec<f32> {
        self.mean_of(weights, |value| value)
    }

    /// The same, of the squares of the values.
    pub fn mean_squares(&self, weights: &[f32]) -> Vec<f32> {
        self.mean_of(weights, |value| value * value)
    }

    fn mean_of(&self, weights: &[f32], map: impl Fn(f32) -> f32) -> Vec<f32> {
        let mut sums = vec![0.0; self.width];
        self.each_row(|row, values| {
            for (sum, &value) in sums.iter_mut().zip(values) {
                *sum += f64::from(weights[row] * map(value));
            }
        });
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        sums.into_iter().map(|sum| (sum / total.max(f64::MIN_POSITIVE)) as f32).collect()
    }

    /// Adds this matrix times `right`, which has a row for each of its columns, to `sum`.
    pub fn add_product(&self, right: &[f32], sum: &mut Self) {
        let width = sum.width;
        for rows in self.chunks_beside(width) {
            let left = Operand::row_major(self.read(rows.clone()), self.width);
            multiply_add(left, Operand::row_major(right, width), sum.write(rows));
        }
    }

    pub fn times(&self, memory: &Memory, right: &[f32]) -> Result<Self> {
        let mut product = Self::zeros(memory, self.rows, right.len() / self.width)?;
        self.add_product(right, &mut product);
        Ok(product)
    }

    /// The transpose of this matrix times `right`, which has the same rows.
    pub fn transposed_times(&self, right: &Self) -> Vec<f32> {
        let mut product = vec![0.0; self.width * right.width];
        for rows in self.chunks_beside(right.width) {
            let left = Operand::row_major(self.read(rows.clone()), self.width).transposed();
            multiply_add(left, Operand::row_major(right.read(rows), right.width), &mut product);
        }
        product
    }

    /// The products of all pairs of columns, over these `chunks`. They are in f64, as squares span twice the digits.
    pub fn gram(&self, chunks: impl Iterator<Item = Range<usize>>) -> DMatrix<f64> {
        let mut gram = DMatrix::zeros(self.width, self.width);
        let mut wide = Vec::new();
        for rows in chunks {
            wide.clear();
            wide.extend(self.read(rows.clone()).iter().copied().map(f64::from));
            let transposed = DMatrixView::from_slice(&wide, self.width, rows.len());
            let upright = DMatrixView::from_slice_with_strides(&wide, rows.len(), self.width, self.width, 1);
            gram.gemm(1.0, &transposed, &upright, 1.0);
        }
        gram
    }
}

impl Columns for Matrix {
    fn dots(&self, other: &Self) -> Vec<f64> {
        let mut dots = vec![0.0; self.width];
        for rows in self.chunks() {
            add_column_products(self.read(rows.clone()), other.read(rows), &mut dots);
        }
        dots
    }

    fn add_multiples(&mut self, factors: &[f64], other: &Self) {
        let factors = Vec::from_iter(factors.iter().map(|&factor| factor as f32));
        for rows in self.chunks() {
            add_by_column(self.write(rows.clone()), &factors, other.read(rows));
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_column_products(left: &[f32], right: &[f32], dots: &mut [f64]) {
    for (left, right) in left.chunks_exact(dots.len()).zip(right.chunks_exact(dots.len())) {
        for ((dot, left), right) in dots.iter_mut().zip(left).zip(right) {
            *dot += f64::from(left * right);
        }
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_by_column(sums: &mut [f32], factors: &[f32], values: &[f32]) {
    for (sums, values) in sums.chunks_exact_mut(factors.len()).zip(values.chunks_exact(factors.len())) {
        for ((sum, factor), value) in sums.iter_mut().zip(factors).zip(values) {
            *sum += factor * value;
        }
    }
}

#[derive(Clone, Copy)]
struct Operand<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    row_stride: isize,
    column_stride: isize,
}

impl<'a> Operand<'a> {
    fn row_major(values: &'a [f32], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, row_stride: columns as isize, column_stride: 1 }
    }

    fn transposed(self) -> Self {
        let Self { values, rows, columns, row_stride, column_stride } = self;
        Self { values, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }
}

fn multiply_add(left: Operand, right: Operand, sum: &mut [f32]) {
    assert!(left.columns == right.rows && sum.len() == left.rows * right.columns);
    // SAFETY: an operand's sizes and strides come from the length of its slice, and that of `sum` is checked above.
    unsafe {
        matrixmultiply::sgemm(
            left.rows,
            left.columns,
            right.columns,
            1.0,
            left.values.as_ptr(),
            left.row_stride,
            left.column_stride,
            right.values.as_ptr(),
            right.row_stride,
            right.column_stride,
            1.0,
            sum.as_mut_ptr(),
            right.columns as isize,
            1,
        );
    }
}
