//! The non-parametric conditional of thesis 4.1.2, for points in one to three dimensions.
//!
//! The workers stream their points from `space` onto a `grid`, and sum them to a `density`. Each lane's `field` is then
//! small enough for one worker, which solves its `network`.

mod density;
mod field;
mod grid;
mod network;
mod space;
#[cfg(test)]
mod tests;

use super::{Evidence, Fitted, Problem, Scorer, stored_model};
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::learn::decide::Beliefs;
use crate::model::point::first_largest;
use crate::results::Fit;
use crate::store::{Role, Store, UNREACHED};
use field::{Pin, ProbabilityField};
use grid::Grid;
use network::Limits;
use serde::{Deserialize, Serialize};
use space::{Labelled, Space, coordinates};

/// The values that a solve holds for each node and class, and beside those for each node or label.
const PER_CLASS: usize = 8;
const PER_NODE: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct FieldModel {
    family: FamilyId,
    classes: usize,
    grid: Grid,
    field: ProbabilityField,
}

impl Scorer for FieldModel {
    fn score(&self, point: &Evidence, _: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let (_, vector) = point.vectors.iter().find(|(family, _)| *family == self.family)?;
        let mut scores = vec![0.0; self.classes];
        self.field.score(&self.grid, self.grid.place(coordinates(vector)), &mut scores);
        Some(scores)
    }
}

pub(super) fn fit<'a>(problem: Problem<'a>, store: &mut Store) -> Result<Fitted<'a>> {
    let Problem { graph, config, given } = problem;
    let space = Space::open(problem, store)?;
    let classes = given.classes.len();
    let mut segment = store.writer(graph.worker, Role::Solution)?;
    let mut depths = graph.point_array(1)?;
    depths.fill(UNREACHED);
    for shard in &graph.shards {
        let own = depths.write(shard.rows.clone());
        for chunk in space.vectors(shard).chunks() {
            for &point in chunk?.points.iter() {
                own[point as usize] = 0;
            }
        }
    }
    let mut beliefs = Beliefs::new(graph, given, Some(depths))?;
    graph.worker.progress.say("estimating the density");
    let grid = space.grid()?;
    let settings = &config.continuous;
    require_memory(problem, &grid)?;
    let (density, bandwidth) = match space.tally(&grid)? {
        (counts, Some(sums)) => (density::given(&grid, &counts, &sums), None),
        (counts, None) => {
            let (density, bandwidth) = density::estimate(&grid, &counts, settings);
            (density, Some(bandwidth * grid.spacing))
        }
    };
    let (mut fields, mut fit) =
        solve_lanes(problem, &grid, &density::masses(&density, settings.floor), &space.labelled()?)?;
    fit.details.insert("nodes".into(), grid.nodes().into());
    fit.details.extend(bandwidth.map(|bandwidth| ("bandwidth".into(), bandwidth.into())));
    fit.warn_unless_converged(&config.solver);
    record(problem, &space, &grid, &fields, &mut beliefs)?;
    if store.is_durable() {
        let model = FieldModel { family: space.family, classes, grid, field: fields.swap_remove(0) };
        stored_model::write(graph.worker, &model, &mut segment)?;
    }
    Ok(Fitted { beliefs, fit, segment, region_values: 0, model: serde_json::Value::Null, prefers_centring: false })
}

fn require_memory(Problem { graph, given, .. }: Problem, grid: &Grid) -> Result<()> {
    let labels = given.points as usize;
    let unknowns = if grid.axes().count() == 1 { labels } else { grid.nodes() };
    let of_classes = given.classes.len() * (unknowns * (PER_CLASS + 2 * given.lanes) + labels);
    let values = of_classes + PER_NODE * (grid.nodes() + labels);
    graph.worker.memory.require(values * size_of::<f64>(), "a grid of this size (see continuous.cells)")
}

/// Deals the lanes to the workers. Each fold is also solved under a uniform density, to tell what the labels alone
/// would do. Collective.
fn solve_lanes(
    problem: Problem,
    grid: &Grid,
    masses: &[f64],
    labels: &[Labelled],
) -> Result<(Vec<ProbabilityField>, Fit)> {
    let Problem { graph, config, given } = problem;
    let team = graph.worker.team;
    let classes = given.classes.len();
    let limits = Limits {
        lambda: config.labels.lambda,
        tolerance: config.solver.tolerance.value().unwrap_or(config.continuous.tolerance),
        iterations: config.solver.max_iterations,
        check: &|| team.check(),
    };
    let radius = config.continuous.label_radius * (grid.counts.into_iter().max().unwrap_or(1) - 1) as f64;
    let uniform = vec![1.0 / masses.len() as f64; masses.len()];
    let tasks = (0..given.lanes).map(|lane| (lane, false)).chain((1..given.lanes).map(|lane| (lane, true)));
    let mut fields = Vec::new();
    let mut fit = Fit::default();
    let mut right_alone = 0;
    for (lane, is_alone) in tasks.skip(team.index()).step_by(team.size()) {
        graph.worker.progress.say(format_args!("solving the grid for lane {} of {}", lane + 1, given.lanes));
        let (held_back, kept): (Vec<_>, Vec<_>) = labels.iter().partition(|label| label.held_back_in == Some(lane));
        let pins: Vec<Pin> =
            kept.iter().map(|label| (grid.place(label.coordinates), &label.distribution[..])).collect();
        let (field, own) =
            ProbabilityField::solve(grid, if is_alone { &uniform } else { masses }, &pins, classes, radius, limits)?;
        if lane == 0 {
            fit = own;
        }
        if !is_alone {
            fields.push((lane, field));
            continue;
        }
        let mut scores = vec![0.0; classes];
        for label in held_back {
            field.score(grid, grid.place(label.coordinates), &mut scores);
            right_alone += u64::from(first_largest(&scores) == first_largest(&label.distribution));
        }
    }
    // A fit holds JSON values, which only JSON can carry.
    let said = team.from_root(|| serde_json::to_string(&fit).map_err(Error::failure))?;
    let mut fit: Fit = serde_json::from_str(&said).map_err(Error::failure)?;
    let right_alone = graph.worker.total(right_alone)? as f64;
    fit.labels_alone_error = (given.held_back > 0).then(|| 1.0 - right_alone / given.held_back as f64);
    let mut fields = graph.worker.concatenate(fields)?;
    fields.sort_by_key(|(lane, _)| *lane);
    Ok((fields.into_iter().map(|(_, field)| field).collect(), fit))
}

fn record(
    problem: Problem,
    space: &Space,
    grid: &Grid,
    fields: &[ProbabilityField],
    beliefs: &mut Beliefs,
) -> Result<()> {
    let Problem { graph, config, given } = problem;
    let classes = given.classes.len();
    let width = classes * fields.len();
    for shard in &graph.shards {
        graph.worker.team.check()?;
        let vectors = space.vectors(shard);
        for points in shard.runs(width) {
            let mut scores = vec![0.0; points.len() * width];
            for (point, vector) in vectors.among(points.clone())?.iter() {
                let lanes = scores[(point - points.start) * width..].chunks_exact_mut(classes).zip(fields);
                for (scores, field) in lanes {
                    field.score(grid, grid.place(coordinates(vector)), scores);
                }
            }
            beliefs.record(shard, points.clone(), &scores, width)?;
            if config.labels.lambda > 0.0 {
                for label in given.among(shard, points.clone()) {
                    if vectors.get(label.point())?.is_some() {
                        let own = scores[(label.point().index() - points.start) * width..][..classes]
                            .iter()
                            .map(|score| score.exp());
                        let total: f64 = own.clone().sum();
                        beliefs.settle(shard.row_of(label.point()), &own.map(|p| p / total).collect::<Vec<_>>());
                    }
                }
            }
        }
    }
    Ok(())
}
