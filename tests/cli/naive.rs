//! The pool's building blocks, in dense f64 matrices and straight from their formulas. There are two classes, point i has
//! the class i mod 2, and the first [`GIVEN`] points are labelled.

use nalgebra::{DMatrix, DVector, SymmetricEigen};
use std::collections::BTreeMap;

pub type Matrix = DMatrix<f64>;
/// For each point, its score for the first class less that for the second.
pub type Scores = DVector<f64>;

pub const GIVEN: usize = 9;
pub const COUNTS: [f64; 2] = [5.0, 4.0];
const WIDTHS: [usize; 5] = [4, 8, 16, 32, 64];

/// Each point's total of each term that at least two points have.
pub fn counts<T: Ord>(points: impl Iterator<Item = Vec<(T, f64)>>) -> Matrix {
    let mut columns: BTreeMap<T, BTreeMap<usize, f64>> = BTreeMap::new();
    let mut rows = 0;
    for terms in points {
        for (term, count) in terms {
            *columns.entry(term).or_default().entry(rows).or_default() += count;
        }
        rows += 1;
    }
    let columns = Vec::from_iter(columns.into_values().filter(|column| column.len() >= 2));
    Matrix::from_fn(rows, columns.len(), |row, column| columns[column].get(&row).copied().unwrap_or(0.0))
}

pub fn each_cell(matrix: &Matrix, map: impl Fn(usize, usize, f64) -> f64) -> Matrix {
    Matrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| map(row, column, matrix[(row, column)]))
}

pub fn unit_rows(matrix: &Matrix) -> Matrix {
    let lengths = Vec::from_iter(matrix.row_iter().map(|row| row.norm().max(1e-300)));
    each_cell(matrix, |row, _, value| value / lengths[row])
}

pub fn centred(matrix: &Matrix) -> Matrix {
    let means = matrix.row_mean();
    each_cell(matrix, |_, column, value| value - means[column])
}

/// Centred, with this root of its total variance.
pub fn with_spread(matrix: &Matrix, spread: f64) -> Matrix {
    centred(matrix).normalize() * (spread * (matrix.nrows() as f64).sqrt())
}

pub fn side_by_side(parts: &[Matrix]) -> Matrix {
    Matrix::from_columns(&Vec::from_iter(parts.iter().flat_map(|part| part.column_iter())))
}

pub fn rarities(counts: &Matrix) -> Vec<f64> {
    let points = |column: usize| counts.column(column).iter().filter(|&&count| count > 0.0).count() as f64;
    (0..counts.ncols()).map(|column| ((counts.nrows() + 1) as f64 / points(column)).ln()).collect()
}

pub fn tf_idf(counts: &Matrix) -> Matrix {
    let rarities = rarities(counts);
    unit_rows(&each_cell(counts, |_, column, count| rarities[column] * count.min(1.0 + count.max(1.0).ln())))
}

fn damped_by_degree(rows: &Matrix) -> Matrix {
    let degrees = rows.row_sum();
    let mean = degrees.mean();
    each_cell(rows, |_, column, value| value / (degrees[column] + mean).sqrt())
}

/// The points' coordinates along the 64 leading principal axes.
pub fn principal(matrix: &Matrix) -> Matrix {
    along_singular_vectors(&centred(matrix))
}

/// The same without centring.
pub fn along_singular_vectors(matrix: &Matrix) -> Matrix {
    let eigen = SymmetricEigen::new(matrix * matrix.transpose());
    let mut order = Vec::from_iter(0..matrix.nrows());
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let coordinate = |row, axis: usize| eigen.eigenvectors[(row, axis)] * eigen.eigenvalues[axis].max(0.0).sqrt();
    Matrix::from_fn(matrix.nrows(), 64, |row, rank| order.get(rank).map_or(0.0, |&axis| coordinate(row, axis)))
}

/// The embedding of the words' tf-idf `rows`.
pub fn embedding(rows: &Matrix) -> Matrix {
    principal(&unit_rows(&damped_by_degree(rows)))
}

pub fn at_all_widths(embedding: &Matrix) -> Matrix {
    side_by_side(&WIDTHS.map(|width| unit_rows(&embedding.columns(0, width).into()))) * 0.4f64.sqrt()
}

/// Ridge regression with an intercept, in which both classes count alike.
pub fn ridge(features: &Matrix, penalty: f64) -> Scores {
    kernel_ridge(&(features * features.transpose()), penalty)
}

/// The same from the `products` of all pairs of points.
pub fn kernel_ridge(products: &Matrix, penalty: f64) -> Scores {
    let kernel = products.columns(0, GIVEN).add_scalar(1.0);
    let penalties = Matrix::from_diagonal(&Scores::from_fn(GIVEN, |point, _| penalty * COUNTS[point % 2] / 4.5));
    let targets = Scores::from_fn(GIVEN, |point, _| [1.0, -1.0][point % 2]);
    &kernel * (kernel.rows(0, GIVEN) + penalties).lu().solve(&targets).unwrap()
}

/// The ridge on a view whose points have these `rows`.
pub fn view_ridge(rows: &Matrix) -> Scores {
    let embedding = principal(&damped_by_degree(rows));
    let widths = WIDTHS.map(|width| with_spread(&embedding.columns(0, width).into(), 0.4f64.sqrt()));
    ridge(&side_by_side(&[rows.clone(), side_by_side(&widths)]), 1.0)
}

/// What an expert adds to the log odds at a weight of 1.
pub fn standardised(scores: &Scores, noise: f64) -> Scores {
    scores / (scores.norm() / 2.0 / (scores.len() as f64).sqrt()).hypot(noise)
}

/// Each point's chance of the first class, from its log odds or its label.
pub fn clamped(log_odds: &Scores) -> Scores {
    let chance = |point: usize| 1.0 / (1.0 + (-log_odds[point]).exp());
    Scores::from_fn(log_odds.len(), |point, _| if point < GIVEN { f64::from(point % 2 == 0) } else { chance(point) })
}

/// Each word's share of its point's words.
pub fn shares(counts: &Matrix) -> Matrix {
    let rarities = rarities(counts);
    let roots = each_cell(counts, |_, column, count| f64::from(count > 0.0) * rarities[column].sqrt());
    let totals = roots.column_sum();
    each_cell(&roots, |row, _, value| value / totals[row])
}

/// One sweep of naive Bayes over the words, from each point's chance of the first class.
pub fn sweep(counts: &Matrix, chances: &Scores) -> Scores {
    let shares = shares(counts);
    let mut lengths = Vec::from_iter(counts.row_iter().map(|row| row.iter().filter(|&&count| count > 0.0).count()));
    lengths.sort_unstable();
    let median = lengths[(lengths.len() - 1) / 2] as f64;
    let score = |chances: &Scores| {
        let factor = median * chances.len() as f64 / 2.0 / chances.sum();
        let masses = shares.transpose() * chances * factor;
        let own = (shares.map(|share| share * share) * masses.map(|mass| factor / (1.0 + mass))).component_mul(chances);
        (&shares * masses.map(f64::ln_1p) - own) * (1.3 * median.sqrt())
    };
    score(chances) - score(&chances.map(|chance| 1.0 - chance))
}

/// A graph of unweighted edges.
pub struct Graph {
    /// The adjacency matrix, and the same with each point as its own neighbour.
    others: Matrix,
    pub with_self: Matrix,
}

impl Graph {
    pub fn new(points: usize, edges: &[(usize, usize)]) -> Self {
        let others = Matrix::from_fn(points, points, |a, b| f64::from(edges.contains(&(a.min(b), a.max(b)))));
        Self { with_self: &others + Matrix::identity(points, points), others }
    }

    pub fn degrees(&self) -> Scores {
        self.others.column_sum()
    }

    /// Six steps of personalised PageRank, which restarts at the points' `own` values.
    pub fn smoothed(&self, own: &Matrix) -> Matrix {
        let degrees = self.with_self.column_sum();
        let step = each_cell(&self.with_self, |a, b, weight| weight / (degrees[a] * degrees[b]).sqrt());
        (0..6).fold(own.clone(), |values, _| 0.8 * &step * values + 0.2 * own)
    }

    pub fn neighbours_mean(&self, values: &Matrix) -> Matrix {
        let degrees = self.degrees();
        each_cell(&(&self.others * values), |row, _, sum| sum / degrees[row])
    }
}

/// The scores of personalised PageRank, where `weights` includes each point's link to itself.
pub fn walks(weights: &Matrix) -> Scores {
    let degrees = weights.column_sum();
    let step = each_cell(weights, |row, _, weight| 0.98 * weight / degrees[row]);
    let solver = (Matrix::identity(degrees.len(), degrees.len()) - &step).lu();
    let of_class = |class: usize| {
        let is_source = |point: usize| f64::from(point < GIVEN && point % 2 == class);
        let sources = Scores::from_fn(degrees.len(), |point, _| is_source(point) / degrees[point].sqrt());
        let visits = solver.solve(&(&step * sources)).unwrap();
        let mean = visits.dot(&degrees) / degrees.sum();
        visits.map(|visits| (visits / mean + 0.3).ln())
    };
    of_class(0) - of_class(1)
}
