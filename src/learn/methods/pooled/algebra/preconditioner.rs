//! The inverse of a diagonal matrix plus U Uᵀ, for a thin U, by Woodbury's identity.
//!
//! A ridge's kernel has a few eigenvalues that grow with the number of labels. With those in U, conjugate gradients
//! take a handful of steps in place of dozens.

use super::matrix::Matrix;
use crate::base::error::Result;
use crate::runtime::memory::Memory;
use nalgebra::DMatrix;

/// Leaving this much of the largest directions keeps the inverse positive definite in f32.
const MARGIN: f64 = 1e-4;

pub(crate) struct Preconditioner {
    inverse_diagonal: Vec<f32>,
    /// The inverse is that of the diagonal, less this matrix times its transpose.
    correction: Matrix,
}

impl Preconditioner {
    /// A row whose `inverse_diagonal` is 0 takes no part.
    pub fn new(memory: &Memory, inverse_diagonal: Vec<f32>, thin: &Matrix) -> Result<Self> {
        let width = thin.width();
        let roots = Vec::from_iter(inverse_diagonal.iter().map(|value| value.sqrt()));
        let mut scaled = thin.copy(memory)?;
        scaled.scale_rows(&roots);
        let inner = scaled.gram(scaled.chunks()) * (1.0 + MARGIN) + DMatrix::identity(width, width);
        let mut factor = DMatrix::identity(width, width);
        match inner.cholesky() {
            Some(cholesky) => cholesky.l_dirty().solve_lower_triangular_unchecked_mut(&mut factor),
            None => factor.fill(0.0),
        }
        // nalgebra keeps columns together, so read by rows this is the transpose.
        let transposed = Vec::from_iter(factor.iter().map(|&value| value as f32));
        scaled.scale_rows(&roots);
        Ok(Self { correction: scaled.times(memory, &transposed)?, inverse_diagonal })
    }

    pub fn times(&self, memory: &Memory, columns: &Matrix) -> Result<Matrix> {
        let mut along = self.correction.transposed_times(columns);
        for value in &mut along {
            *value = -*value;
        }
        let mut product = columns.copy(memory)?;
        product.scale_rows(&self.inverse_diagonal);
        self.correction.add_product(&along, &mut product);
        Ok(product)
    }
}
