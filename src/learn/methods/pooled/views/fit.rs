//! Fits a ridge to a view's terms and to their truncated SVD.
//!
//! The embedding is not scaled point by point, so it is linear in the terms, and its coefficients fold into theirs.
//! Scoring a point then costs one short row for each term, and the model needs no table of directions.

use super::ridge::ViewRidge;
use super::space::{Draw, TermSpace};
use super::view::View;
use crate::base::error::Result;
use crate::learn::methods::pooled::algebra::{Entry, Matrix, Sparse, Values, add_multiple};
use crate::learn::methods::pooled::context::Fit;
use crate::learn::methods::pooled::ensemble::{Ensemble, SampleFit};
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::training::Training;
use crate::learn::methods::pooled::words::embedding::{DIRECTIONS, Svd, WIDTHS};
use crate::learn::methods::pooled::words::ridge::{Coefficients, Ridge};
use std::sync::Arc;

/// Fits a ridge with this `penalty` to the view that `learn` makes of the sample.
pub(crate) fn fit_view<V: View>(penalty: f64, learn: impl Fn(&Records) -> Result<V> + Send + Sync + 'static) -> Fit {
    Fit::independent(move |Ensemble { training, records, .. }| {
        fit_to_records(training, records, learn(records)?, penalty)
    })
}

/// None if no example has a term that other points have too.
fn fit_to_records(training: &Training, records: &Records, view: impl View, penalty: f64) -> Result<Option<SampleFit>> {
    let (space, draw) = TermSpace::count(training, records, &view)?;
    let (drawn, examples) = matrices(training, records, &view, &space, &draw)?;
    if (0..examples.rows()).all(|row| examples.row(row).is_empty()) {
        return Ok(None);
    }
    let (directions, centre) = embed(training, &drawn)?;
    drop(drawn);
    let mut features = examples.times(training.memory, &directions, Values::Plain)?;
    features.each_row_mut(|row, features| {
        if !examples.row(row).is_empty() {
            add_multiple(features, -1.0, &centre);
        }
    });
    let ridge = Ridge::on_examples(training, Some(&examples), Some(features), penalty)?;
    let lanes = training.in_parallel(training.lanes, &|lane| {
        let mut fitted = ridge.solve(lane)?;
        let by_term = fitted.by_term.as_mut().expect("the ridge has terms");
        directions.add_product(&fitted.by_feature, by_term);
        for (centre, by_feature) in centre.iter().zip(fitted.by_feature.chunks_exact(fitted.constant.len())) {
            add_multiple(&mut fitted.constant, -centre, by_feature);
        }
        Coefficients::new(training, fitted.constant, Vec::new(), fitted.by_term)
    })?;
    drop((ridge, directions));
    let space = Arc::new(space);
    // A term's rows in all lanes are fetched faster from one table.
    let joined = vec![Coefficients::side_by_side(training, &lanes)?];
    let joined = ViewRidge { view: view.clone(), space: Arc::clone(&space), lanes: joined };
    let scores = training.score_records(records, &|point, scores| joined.score_point(point, scores.len(), scores))?;
    Ok(Some(SampleFit::new(ViewRidge { view, space, lanes }, scores)))
}

/// The rows of the drawn points, and those of the examples in their order.
fn matrices(
    training: &Training,
    records: &Records,
    view: &impl View,
    space: &TermSpace,
    draw: &Draw,
) -> Result<(Sparse, Sparse)> {
    let mut drawn = Sparse::with_room(training.memory, draw.entries, space.rows())?;
    let mut by_row = Sparse::with_room(training.memory, draw.example_entries, space.rows())?;
    let mut example_rows = Vec::new();
    let mut values = Vec::new();
    let mut entries = Vec::new();
    records.each_wanted(&|row| row < draw.rows || draw.is_example[row], &mut |row, point| {
        space.weigh(view, point, &mut values);
        entries.clear();
        entries.extend(values.iter().map(|&(column, value)| Entry { column, value }));
        if row < draw.rows {
            drawn.push_row(&entries);
        }
        if draw.is_example[row] {
            example_rows.push(row);
            by_row.push_row(&entries);
        }
    })?;
    let mut examples = Sparse::with_room(training.memory, draw.example_entries, space.rows())?;
    for example in &training.examples {
        examples.push_row(by_row.row(example_rows.partition_point(|&row| row < example.row)));
    }
    Ok((drawn, examples))
}

/// Each term's directions, and the mean point's embedding.
///
/// A direction counts once for each of the [`WIDTHS`] that has it, so that the first ones count most.
fn embed(training: &Training, drawn: &Sparse) -> Result<(Matrix, Vec<f32>)> {
    let mut degrees = vec![0.0; drawn.columns()];
    for (row, vote) in training.votes[..drawn.rows()].iter().enumerate() {
        for entry in drawn.row(row) {
            degrees[entry.column as usize] += vote * entry.value;
        }
    }
    let mean_degree = (degrees.iter().copied().map(f64::from).sum::<f64>() / degrees.len() as f64) as f32;
    let term_factors = Vec::from_iter(degrees.iter().map(|degree| (degree + mean_degree).max(1e-30).sqrt().recip()));
    let point_factors = Vec::from_iter((0..drawn.rows()).map(|row| f32::from(!drawn.row(row).is_empty())));
    let Svd { mut directions, centre, embeddings } = Svd::of(training, drawn, &term_factors, &point_factors)?;
    let variances = embeddings.mean_squares(&training.votes[..drawn.rows()]);
    let mut factors = [0.0f32; DIRECTIONS];
    for width in WIDTHS {
        let total: f32 = variances[..width].iter().sum();
        for factor in &mut factors[..width] {
            // Together the features have twice the squared length of a row of terms.
            *factor += if total > 1e-20 { 2.0 / WIDTHS.len() as f32 / total } else { 0.0 };
        }
    }
    let factors = factors.map(f32::sqrt);
    directions.scale_columns(&factors);
    let centre = centre.iter().zip(factors).map(|(value, factor)| value * factor).collect();
    Ok((directions, centre))
}
