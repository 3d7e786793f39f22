//! Randomized truncated SVD, by power steps on a random block (Halko, Martinsson and Tropp 2011).

use crate::base::error::Result;
use crate::learn::methods::pooled::algebra::{Matrix, Sparse, Values, add_multiple};
use crate::learn::methods::pooled::training::Training;
use crate::store::codec::hash;
use nalgebra::SymmetricEigen;

pub(crate) const DIRECTIONS: usize = 64;
/// The random block is this many panels of directions, a few more than are kept. Each panel is one thread's task.
const PANELS: usize = 5;
const PANEL: usize = 16;
const ROUGH_PANELS: usize = 3;
/// A Gram matrix is summed in this many parts on any number of threads, so that its rounding is the same.
const GRAM_PARTS: usize = 6;
const POWER_STEPS: usize = 4;
/// A direction with under this share of the first one's squared length is rounding.
const NEGLIGIBLE: f64 = 1e-10;

/// The leading singular vectors of a centred matrix of points and terms.
pub(crate) struct Svd {
    /// Each term's directions, times its factor.
    pub directions: Matrix,
    /// The embedding of the mean point, which is taken off.
    pub centre: Vec<f32>,
    pub embeddings: Matrix,
}

impl Svd {
    /// `values` has the first points of the sample. Its columns and rows are scaled by these factors.
    pub fn of(training: &Training, values: &Sparse, term_factors: &[f32], point_factors: &[f32]) -> Result<Self> {
        let memory = training.memory;
        // A point without terms has no embedding, and no part in the mean.
        let votes: Vec<f32> = training
            .votes
            .iter()
            .zip(point_factors)
            .map(|(&vote, &factor)| if factor > 0.0 { vote } else { 0.0 })
            .collect();
        let columns_of = |matrix: &Matrix, panel: usize| matrix.columns(memory, panel * PANEL..(panel + 1) * PANEL);
        let in_panels = |panel: &(dyn Fn(usize) -> Result<Matrix> + Sync)| {
            Matrix::join(memory, training.in_parallel(PANELS, panel)?)
        };
        let weighted = |mut embeddings: Matrix| {
            centre(&mut embeddings, &votes);
            embeddings.scale_rows(&votes);
            embeddings.scale_rows(point_factors);
            embeddings
        };
        // The steps keep the points' side orthonormal. That of the terms is larger, and is needed only at the end.
        let squared_factors = Vec::from_iter(term_factors.iter().map(|factor| factor * factor));
        let mut block = in_panels(&|panel| random_block(training, values.rows(), panel))?;
        for _ in 1..POWER_STEPS {
            block = in_panels(&|panel| {
                let mut next =
                    values.weighted_gram_times(memory, &squared_factors, &weighted(columns_of(&block, panel)?))?;
                next.scale_rows(point_factors);
                centre(&mut next, &votes);
                Ok(next)
            })?;
            block = block.times(memory, &Axes::of(training, &block)?.whitening())?;
        }
        let mut basis =
            in_panels(&|panel| values.transposed_times(memory, &weighted(columns_of(&block, panel)?), Values::Plain))?;
        drop(block);
        basis.scale_rows(term_factors);
        let whitening = Axes::of(training, &basis)?.whitening();
        basis.scale_rows(term_factors);
        let embeddings = in_panels(&|panel| values.times(memory, &columns_of(&basis, panel)?, Values::Plain))?;
        let mut embeddings = embeddings.times(memory, &whitening)?;
        embeddings.scale_rows(point_factors);
        let mean = centre(&mut embeddings, &votes);
        let rotation = principal_rotation(training, &embeddings, &votes)?;
        let both = Vec::from_iter(whitening.chunks_exact(PANELS * PANEL).flat_map(|row| rotated(row, &rotation)));
        let directions = basis.times(memory, &both)?;
        drop(basis);
        let centre = rotated(&mean, &rotation).to_vec();
        Ok(Self { directions, centre, embeddings: embeddings.times(memory, &rotation)? })
    }
}

/// Roughly, the rows of `values` along its leading singular vectors. It has no more rows than the sample.
pub(crate) fn leading_components(training: &Training, values: &Sparse) -> Result<Matrix> {
    let memory = training.memory;
    let panels = (0..ROUGH_PANELS).map(|panel| random_block(training, values.rows(), panel));
    let mut components = Matrix::join(memory, panels.collect::<Result<_>>()?)?;
    for _ in 0..2 {
        let basis = values.transposed_times(memory, &components, Values::Plain)?;
        components =
            values.times(memory, &basis, Values::Plain)?.times(memory, &Axes::of(training, &basis)?.whitening())?;
    }
    Ok(components)
}

/// Numbers that depend only on the points' hashes, so that neither their order nor the words' ids matter.
fn random_block(training: &Training, points: usize, panel: usize) -> Result<Matrix> {
    let mut block = training.zeros(points, PANEL)?;
    block.each_row_mut(|point, values| {
        for (column, value) in values.iter_mut().enumerate() {
            let seed = [training.points[point].hash, (panel * PANEL + column) as u64];
            *value = hash(bytemuck::bytes_of(&seed)) as i32 as f32 / i32::MAX as f32;
        }
    });
    Ok(block)
}

/// Takes the mean off each row that has a vote, and returns it.
pub(crate) fn centre(matrix: &mut Matrix, votes: &[f32]) -> Vec<f32> {
    let mean = matrix.mean(votes);
    matrix.each_row_mut(|row, values| {
        if votes[row] > 0.0 {
            add_multiple(values, -1.0, &mean);
        }
    });
    mean
}

/// The matrix that turns centred `embeddings` to their leading principal axes.
pub(crate) fn principal_rotation(training: &Training, embeddings: &Matrix, votes: &[f32]) -> Result<Vec<f32>> {
    let mut weighted = embeddings.copy(training.memory)?;
    weighted.scale_rows(&Vec::from_iter(votes.iter().map(|vote| vote.sqrt())));
    Ok(Axes::of(training, &weighted)?.as_columns(DIRECTIONS, |_| 1.0))
}

pub(crate) fn rotated(embedding: &[f32], rotation: &[f32]) -> [f32; DIRECTIONS] {
    let mut turned = [0.0; DIRECTIONS];
    for (&value, axes) in embedding.iter().zip(rotation.chunks_exact(DIRECTIONS)) {
        add_multiple(&mut turned, value, axes);
    }
    turned
}

/// The principal axes of a matrix's rows.
struct Axes {
    eigen: SymmetricEigen<f64, nalgebra::Dyn>,
    /// The longest first.
    order: Vec<usize>,
}

impl Axes {
    fn of(training: &Training, matrix: &Matrix) -> Result<Self> {
        let part = |first: usize| Ok(matrix.gram(matrix.chunks().skip(first).step_by(GRAM_PARTS)));
        let eigen = SymmetricEigen::new(training.in_parallel(GRAM_PARTS, &part)?.into_iter().sum());
        let mut order: Vec<usize> = (0..matrix.width()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        Ok(Self { eigen, order })
    }

    /// The first `count` axes side by side, each times the `factor` of its squared length. Negligible ones are zero.
    fn as_columns(&self, count: usize, factor: impl Fn(f64) -> f64) -> Vec<f32> {
        let least = (NEGLIGIBLE * self.eigen.eigenvalues[self.order[0]]).max(1e-30);
        let mut columns = Vec::with_capacity(self.order.len() * count);
        for row in 0..self.order.len() {
            columns.extend(self.order[..count].iter().map(|&axis| match self.eigen.eigenvalues[axis] {
                squared if squared > least => (self.eigen.eigenvectors[(row, axis)] * factor(squared)) as f32,
                _ => 0.0,
            }));
        }
        columns
    }

    /// What makes the matrix's columns orthonormal.
    fn whitening(&self) -> Vec<f32> {
        self.as_columns(self.order.len(), |squared| squared.sqrt().recip())
    }
}
