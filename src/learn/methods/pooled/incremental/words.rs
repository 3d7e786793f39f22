//! What new labels do to the experts on terms.
//!
//! A ridge is linear in its targets. So its fit with the new labels is the old fit, plus a ridge on the residuals: what
//! was missed at each new label, and 0 at the others (recursive least squares). Here the residual is the label less the
//! pool's probabilities, so that one correction stands in for all experts on terms. The model keeps it in `ridge`.

use super::new_labels::NewLabels;
use crate::base::error::Result;
use crate::base::ids::PointId;
use crate::config::ExpertKind;
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::algebra::{Entry, Matrix, Sparse, add_multiple};
use crate::learn::methods::pooled::features::{TermFeatures, TermModel};
use crate::learn::methods::pooled::inputs::{parts, rules};
use crate::learn::methods::pooled::model::{ExpertWeight, Model};
use crate::learn::methods::pooled::points::{Parts, ShardReader, TextTables};
use crate::learn::methods::pooled::sample::{Member, Records, Sample};
use crate::learn::methods::pooled::section::send_to_processes;
use crate::learn::methods::pooled::training::Training;
use crate::learn::methods::pooled::words::corpus::unit_factor;
use crate::learn::methods::pooled::words::embedding::FEATURES;
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::{Coefficients, Ridge, Solved};
use crate::runtime::memory::{Array, Memory};
use crate::store::Store;
use std::sync::Arc;

/// The experts that the correction stands in for.
pub(super) const FOLLOWS: &[ExpertKind] = {
    use ExpertKind::*;
    &[Ridge, Pairs, Bayes, Again, Style, Pieces, Smooth, Around]
};
/// The share of a ridge's full step that is taken. The pool's experts do not all move as one, so a full step overshoots.
const STEP: f32 = 0.4;

/// Adds the correction to each own point's `pooled` scores, and to the first worker's `model`. A ridge's scores are
/// standardised by this `scale`. Collective.
pub(super) fn add(
    problem: Problem,
    store: &Store,
    new: &NewLabels,
    scale: f32,
    model: &mut Model,
    pooled: &mut Array<f32>,
) -> Result<()> {
    let graph = problem.graph;
    let terms = model.terms.clone().expect("the model has a ridge's scale");
    let parts = parts_for(problem, &terms);
    let sample = Sample::of_labels(problem)?;
    let layout = model.pool.layout;
    let step = STEP * scale * followed_weight(model);
    let residuals = sample.collect(layout.columns(), &mut |member: Member, residuals| {
        if let Some(new) = new.at(member.row()) {
            let mut probabilities = pooled.row(member.row()).to_vec();
            layout.to_probabilities(&mut probabilities);
            layout.write_target(new.label, residuals);
            for (residual, probability) in residuals.iter_mut().zip(probabilities) {
                *residual = step * (*residual - probability);
            }
        }
        Ok(())
    })?;
    let points = sample.collect_points(problem, None)?;
    let targets = sample.collect_targets(problem, layout)?;
    let records = sample.collect_records(graph, store, &parts)?;
    let mut correction = None;
    if graph.worker.team.is_root() {
        let training = Training::new(problem, points, targets, None)?;
        let fitted = fit(&training, &records, &terms, residuals)?;
        keep_in_ridge(training.memory, model, &fitted)?;
        correction = Some(LinearInTerms { input: TermInput::TfIdfWithoutPairs, lanes: vec![fitted] });
    }
    let correction = send_to_processes(graph.worker, correction)?;
    let correction = graph.worker.team.per_process(|| Ok(correction.expect("each process has been sent it")))?;

    let texts = TextTables::open(graph, store);
    let mut features = TermFeatures::default();
    let mut change = vec![0.0; layout.columns()];
    for shard in &graph.shards {
        let mut reader = ShardReader::open(graph, store, shard, &parts, &texts)?;
        for points in shard.runs(change.len()) {
            graph.worker.team.check()?;
            let rows = pooled.write(shard.rows_of(&points)).chunks_exact_mut(change.len());
            for (scores, point) in rows.zip(points.map(PointId::new)) {
                terms.extract(&reader.read(point)?.evidence(), &mut features);
                change.fill(0.0);
                correction.score_terms(&features, layout.columns(), &mut change);
                add_multiple(scores, 1.0, &change);
            }
        }
    }
    Ok(())
}

/// Whether `overlap` holds a new label's class back at its point. It would then keep the label from the very points that
/// it is meant for. Collective.
pub(super) fn is_any_vetoed(problem: Problem, store: &Store, new: &NewLabels, model: &Model) -> Result<bool> {
    let Some((veto, terms)) = model.position_of(ExpertKind::Overlap).zip(model.terms.as_ref()) else {
        return Ok(false);
    };
    let graph = problem.graph;
    let (parts, texts) = (parts_for(problem, terms), TextTables::open(graph, store));
    let mut features = TermFeatures::default();
    let mut is_vetoed = false;
    for of_shard in new.own.chunk_by(|a, b| a.shard.index == b.shard.index) {
        let mut reader = ShardReader::open(graph, store, of_shard[0].shard, &parts, &texts)?;
        for new in of_shard {
            let mut scores = vec![0.0; model.pool.layout.columns()];
            let point = reader.read(new.label.point())?.evidence();
            model.experts[veto].1.score(&model.features(&point, None, &mut features), &mut scores);
            is_vetoed |= scores[new.label.class()] < 0.0;
        }
    }
    graph.worker.team.any(is_vetoed)
}

/// What the `terms` need of a point.
fn parts_for(Problem { graph, config, .. }: Problem, terms: &TermModel) -> Parts {
    Parts { leads: terms.vocabulary.reads_leads(), ..parts(graph, &rules(config, &graph.families)) }
}

fn followed_weight(model: &Model) -> f32 {
    let experts = model.experts.iter().zip(&model.pool.lanes[0].weights);
    experts.filter(|((kind, _), _)| FOLLOWS.contains(kind)).map(|(_, expert)| expert.weight).sum()
}

/// A ridge on the labelled points' `residuals`, with the features and the penalty of the expert `ridge`.
fn fit(training: &Training, records: &Records, terms: &TermModel, residuals: Matrix) -> Result<Coefficients> {
    let vocabulary = &terms.vocabulary;
    let mut point = TermFeatures::default();
    let mut entries = 0;
    records.each(&mut |_, evidence| {
        vocabulary.weigh(evidence, &mut point.row);
        entries += point.row.values.len();
    })?;
    let mut values = Sparse::with_room(training.memory, entries, vocabulary.rows())?;
    let mut features = training.zeros(residuals.rows(), FEATURES)?;
    records.each(&mut |row, evidence| {
        terms.extract(evidence, &mut point);
        let factor = unit_factor(point.row.squared_length_without_pairs);
        let own = point.row.values.iter().filter(|(column, _)| (*column as usize) < vocabulary.rows_before_pairs());
        values.push_row(&Vec::from_iter(own.map(|&(column, value)| Entry { column, value: factor * value })));
        features.row_mut(row).copy_from_slice(&point.scales);
    })?;
    let ridge = Ridge::on_examples(training, Some(&values), Some(features), training.config.pool.penalty)?;
    let Solved { constant, by_feature, by_term } = ridge.solve_for(0, residuals)?;
    Coefficients::new(training, constant, by_feature, by_term)
}

/// Makes the expert `ridge` add the `correction` to the pool, beside what it adds already.
fn keep_in_ridge(memory: &Memory, model: &mut Model, correction: &Coefficients) -> Result<()> {
    let input = TermInput::TfIdfWithoutPairs;
    let weights = &mut model.pool.lanes[0].weights;
    let Some(position) = model.experts.iter().position(|(kind, _)| *kind == ExpertKind::Ridge) else {
        weights.push(ExpertWeight { weight: 1.0, factors: vec![1.0; correction.intercepts.constant.len()] });
        model.experts.push((ExpertKind::Ridge, Arc::new(LinearInTerms { input, lanes: vec![correction.clone()] })));
        return Ok(());
    };
    let expert = &mut model.experts[position].1;
    let mut ridge: LinearInTerms = expert.save(1)?.open()?;
    ridge.lanes[0].add_multiple(
        memory,
        (weights[position].weight * weights[position].factors[0]).recip(),
        correction,
    )?;
    *expert = Arc::new(ridge);
    Ok(())
}
