//! Damped walks from each class's labels, which is personalised PageRank. A point's score is the log of its visits, over
//! their mean at all points.
//!
//! The visits are the fixed point of v = damping · W (v + u) / degree, where u is a label over the root of its point's
//! degree. Only the regions keep a state, and Anderson acceleration shortens the way.

use super::operator::{Degrees, Links, Steps, column_blocks, inverse, keep_block};
use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::engine::{Anderson, Shard};
use crate::learn::labels::Label;
use crate::learn::methods::pooled::algebra::add_multiple;
use crate::learn::methods::pooled::layout::Layout;
use crate::learn::methods::{Checkpoints, Problem};
use crate::model::Real;
use crate::model::point::scale_rows;
use crate::results::{Fit, Pace};
use crate::runtime::memory::Array;
use crate::store::{Store, UNREACHED};
use multiversion::multiversion;
use std::ops::Range;

/// Added to the visits before their log is taken, so that one class's absence cannot outweigh all else.
pub(crate) const FLOOR: f32 = 0.3;

pub(crate) struct Walks {
    /// For each own point and lane, ln(1 + visits / [`FLOOR`]).
    pub scores: Array<f32>,
    /// For each own region, lane 0's mean of v + u over the points that reply to it.
    pub means: Array<f32>,
    pub fit: Fit,
}

/// The labels as sources of walks.
struct Sources<'a> {
    problem: Problem<'a>,
    links: &'a Links<'a>,
    layout: Layout,
    /// For each lane and column, what makes its mean number of visits 1. 0 if it has no label with a link.
    factors: Vec<f32>,
    /// The positions among those of the ones that are walked. A block is a part of this list.
    walked: &'a [usize],
}

impl<'a> Sources<'a> {
    /// Collective.
    fn new(problem: Problem<'a>, links: &'a Links<'a>, depths: &Array<u32>, walked: &'a [usize]) -> Result<Self> {
        let Problem { graph, config, given } = problem;
        let layout = Layout::of(given);
        let columns = given.lanes * layout.columns();
        let mut sources = Self { problem, links, layout, factors: vec![1.0; columns], walked };
        // The walks keep the sum of degree times value, so that of the visits is known beforehand.
        let mut masses = vec![0.0; columns + 1];
        let mut source = vec![0.0; columns];
        for shard in &graph.shards {
            let degrees = links.degrees.read(shard.rows.clone());
            for label in given.of(shard) {
                source.fill(0.0);
                sources.add(shard, label, &mut source);
                for (mass, value) in masses.iter_mut().zip(&source) {
                    *mass += f64::from(degrees[label.point()].all * value);
                }
            }
            let reached = degrees.iter().zip(depths.read(shard.rows.clone())).filter(|(_, depth)| **depth != UNREACHED);
            masses[columns] += reached.map(|(degrees, _)| f64::from(degrees.all)).sum::<f64>();
        }
        graph.worker.team.sum(&mut masses)?;
        let walk_length = config.pool.damping / (1.0 - config.pool.damping);
        for (factor, &mass) in sources.factors.iter_mut().zip(&masses) {
            *factor = if mass > 0.0 { (masses[columns] / (walk_length * mass)) as f32 } else { 0.0 };
        }
        Ok(sources)
    }

    /// Adds a label's u to the lanes of its point's `row`.
    fn add(&self, shard: &Shard, label: Label, row: &mut [f32]) {
        let point = shard.row_of(label.point());
        let weight = self.problem.given.duplicates.vote(point) * inverse(self.links.degrees.row(point)[0].all).sqrt();
        let mut target = vec![0.0; self.layout.columns()];
        self.layout.write_target(label, &mut target);
        let lanes = row.chunks_exact_mut(target.len()).zip(self.factors.chunks_exact(target.len()));
        for (_, (values, factors)) in lanes.enumerate().filter(|(lane, _)| !label.is_held_back_in(*lane)) {
            for ((value, factor), probability) in values.iter_mut().zip(factors).zip(&target) {
                *value += weight * factor * probability;
            }
        }
    }

    /// Adds the labels' u to `rows`, which hold this `block` of the columns.
    fn add_all(&self, shard: &Shard, points: Range<usize>, block: &Range<usize>, rows: &mut [f32]) {
        let width = rows.len() / points.len();
        let mut source = Vec::new();
        for label in self.problem.given.among(shard, points.clone()) {
            source.clear();
            source.resize(self.factors.len(), 0.0);
            self.add(shard, label, &mut source);
            let row = &mut rows[(label.point().index() - points.start) * width..];
            for (value, &column) in row.iter_mut().zip(&self.walked[block.clone()]) {
                *value += source[column];
            }
        }
    }
}

/// Turns the sums of the regions' means into visits.
fn to_visits(problem: Problem, degrees: &[Degrees], rows: &mut [f32], factors: &mut Vec<f32>) {
    let damping = problem.config.pool.damping as f32;
    factors.clear();
    factors.extend(degrees.iter().map(|degrees| damping * inverse(degrees.all)));
    let width = rows.len() / degrees.len();
    scale_rows(rows, factors, width);
}

/// `depths` tells which points a label reaches. Collective.
pub(crate) fn walk(problem: Problem, links: &Links, depths: &Array<u32>, store: &mut Store) -> Result<Walks> {
    let all = Vec::from_iter(0..problem.given.lanes * Layout::of(problem.given).columns());
    walk_columns(problem, links, depths, store, &all)
}

/// The same with only the `walked` columns, in their order. With several lanes, they must be all. Collective.
pub(crate) fn walk_columns(
    problem: Problem,
    links: &Links,
    depths: &Array<u32>,
    store: &mut Store,
    walked: &[usize],
) -> Result<Walks> {
    let sources = Sources::new(problem, links, depths, walked)?;
    let blocks = column_blocks(walked.len());
    let mut steps = links.steps_for(&blocks)?;
    let (states, fit) = settle(&sources, &blocks, &mut steps, depths, store)?;
    let mut visits = problem.graph.point_array(walked.len())?;
    let mut means = links.graph.streamed_region_array(walked.len() / problem.given.lanes)?;
    for (block, state) in blocks.iter().zip(states) {
        write_visits(problem, links, &mut steps, &state, block, &mut visits)?;
        keep_block(&state, block, &mut means);
    }
    Ok(Walks { scores: into_scores(problem, visits), means, fit })
}

/// Each own point's scores in one lane, from the means that these `columns` of the regions' `states` hold. Collective.
pub(crate) fn scores_from_means(
    problem: Problem,
    links: &Links,
    states: &Array<f32>,
    columns: &[usize],
) -> Result<Array<f32>> {
    let blocks = column_blocks(columns.len());
    let mut steps = links.steps_for(&blocks)?;
    let mut means = steps.new_means()?;
    let mut visits = problem.graph.point_array(columns.len())?;
    for block in &blocks {
        for rows in states.chunks() {
            let states = states.read(rows.clone()).chunks_exact(states.width());
            for (means, state) in means.write(rows).chunks_exact_mut(steps.width).zip(states) {
                means.iter_mut().zip(&columns[block.clone()]).for_each(|(mean, &column)| *mean = state[column]);
            }
        }
        write_visits(problem, links, &mut steps, &means, block, &mut visits)?;
    }
    Ok(into_scores(problem, visits))
}

/// Fills one `block` of the points' `visits` from the regions' `means`. Collective.
fn write_visits(
    problem: Problem,
    links: &Links,
    steps: &mut Steps,
    means: &Array<f32>,
    block: &Range<usize>,
    visits: &mut Array<f32>,
) -> Result<()> {
    let (width, columns) = (steps.width, visits.width());
    let mut factors = Vec::new();
    steps.finish(means, &mut |shard, points, rows| {
        let own_rows = shard.rows_of(&points);
        to_visits(problem, links.degrees.read(own_rows.clone()), rows, &mut factors);
        for (visits, row) in visits.write(own_rows).chunks_exact_mut(columns).zip(rows.chunks_exact(width)) {
            visits[block.clone()].copy_from_slice(&row[..block.len()]);
        }
        Ok(())
    })
}

fn into_scores(Problem { given, .. }: Problem, mut visits: Array<f32>) -> Array<f32> {
    let background = given.sparse_background();
    let columns = visits.width() / given.lanes;
    for rows in visits.chunks() {
        let values = visits.write(rows);
        for lane in values.chunks_exact_mut(columns) {
            to_scores(lane, background);
        }
        f32::ln_1p_all(values);
    }
    visits
}

/// The scores of a new point, whose regions have these mean `visits`.
pub(crate) fn scores_from_regions(visits: &[f32], damping: f32, background: Option<ClassId>) -> Vec<f32> {
    let mut scores = Vec::from_iter(visits.iter().map(|visits| damping * visits));
    to_scores(&mut scores, background);
    scores.into_iter().map(f32::ln_1p).collect()
}

/// Turns one lane's visits into what ln(1 + x) makes scores of. Walks from everywhere visit every point alike.
#[inline]
fn to_scores(visits: &mut [f32], background: Option<ClassId>) {
    if let Some(class) = background {
        visits[class] = 1.0;
    }
    for value in visits {
        *value = value.max(0.0) / FLOOR;
    }
}

/// Returns the regions' means at the fixed point, for each block. The fit is that of the slowest block. Collective.
fn settle(
    sources: &Sources,
    blocks: &[Range<usize>],
    steps: &mut Steps,
    depths: &Array<u32>,
    store: &mut Store,
) -> Result<(Vec<Array<f32>>, Fit)> {
    let Sources { links, .. } = *sources;
    let Problem { config, given, .. } = sources.problem;
    let graph = &links.graph;
    let solver = &config.solver;
    let tolerance = solver.tolerance.value().unwrap_or(config.pool.tolerance);
    let mut checkpoints = Checkpoints::new(Problem { graph, config, given }, store)?;
    let mut result = steps.new_means()?;
    let mut states = blocks.iter().map(|_| steps.new_means()).collect::<Result<Vec<_>>>()?;
    // One for each block that has been started.
    let mut fits: Vec<Fit> = checkpoints.restore(&mut Vec::from_iter(&mut states))?.unwrap_or_default();
    let mut anderson = Anderson::new(solver.acceleration.min(PAST_STEPS));
    let mut pace = Pace::start(graph, steps.is_tiled());
    let mut factors = Vec::new();
    for (number, block) in blocks.iter().enumerate().skip(fits.len().saturating_sub(1)) {
        if number == fits.len() {
            start(sources, block, steps, depths, &mut states[number])?;
            fits.push(Fit::default());
            anderson.start_again();
        }
        loop {
            let (state, fit) = (&mut states[number], &mut fits[number]);
            fit.iterations += 1;
            steps.advance(state, &mut result, &mut |shard, points, rows| {
                to_visits(sources.problem, links.degrees.read(shard.rows_of(&points)), rows, &mut factors);
                sources.add_all(shard, points, block, rows);
                Ok(())
            })?;
            let changes = state.chunks().map(|rows| largest_change(state.read(rows.clone()), result.read(rows)));
            fit.note_residual(graph.worker.team.max(changes.fold(0.0, f32::max).into())?);
            graph.worker.progress.say(format_args!("sweep {}, largest change {:.1e}", fit.iterations, fit.residual));
            fit.converged = fit.residual < tolerance.max(if tolerance > 0.0 { RESOLUTION } else { 0.0 });
            let is_last = fit.converged || fit.iterations >= solver.max_iterations;
            if is_last || solver.acceleration == 0 {
                std::mem::swap(state, &mut result);
            } else {
                anderson.advance(graph, state, &mut result, &links.totals)?;
            }
            if is_last {
                break;
            }
            pace.lap();
            checkpoints.offer(&Vec::from_iter(&states), &fits)?;
        }
    }
    let mut fit = fits.into_iter().max_by_key(|fit| (!fit.converged, fit.iterations)).unwrap_or_default();
    fit.pace = pace.stop(graph)?;
    fit.pace.seconds_per_sweep *= blocks.len() as f64;
    fit.pace.bytes_sent_per_sweep *= blocks.len() as u64;
    Ok((states, fit))
}

/// A damped walk settles about as soon with this many past steps as with more, each of which takes two arrays.
const PAST_STEPS: usize = 2;

/// Changes under this are the rounding of an f32 sum.
const RESOLUTION: f64 = 1e-5;

/// Starts with one visit at every point that a label reaches. That is the right mean, which is slowest to come by itself.
fn start(
    sources: &Sources,
    block: &Range<usize>,
    steps: &mut Steps,
    depths: &Array<u32>,
    state: &mut Array<f32>,
) -> Result<()> {
    let has_labels = |&column: &usize| f32::from(sources.factors[column] > 0.0);
    let even = Vec::from_iter(sources.walked[block.clone()].iter().map(has_labels));
    let width = steps.width;
    steps.start(state, &mut |shard, points, rows| {
        for (row, &depth) in rows.chunks_exact_mut(width).zip(depths.read(shard.rows_of(&points))) {
            add_multiple(row, f32::from(depth != UNREACHED), &even);
        }
        sources.add_all(shard, points, block, rows);
        Ok(())
    })
}

/// The most that a log of visits has moved.
#[multiversion(targets("x86_64+avx2+fma"))]
fn largest_change(before: &[f32], after: &[f32]) -> f32 {
    // The bits of floats above zero have the same order, and their maximum vectorises.
    let changes = before.iter().zip(after).map(|(before, after)| (after - before).abs() / (after.abs() + FLOOR));
    f32::from_bits(changes.map(f32::to_bits).max().unwrap_or(0))
}
