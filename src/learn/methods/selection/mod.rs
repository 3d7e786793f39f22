//! Region selection (thesis 6.4.3): for graphs in which most regions say nothing of the class.
//!
//! All regions start with no weight. Round after round, a criterion gives weight to a few more: `entropy` is the
//! thesis's, and `purity` works far better. A point takes the geometric mean of the regions that have weight [5.6].
//! Each lane selects for itself, so a held-back label has no say in its own regions.

mod entropy;
mod leaders;
mod passes;
mod purity;
mod state;
mod trials;

use super::{Checkpoints, Evidence, Fitted, Problem, Scorer};
use crate::base::error::{Error, Result};
use crate::config::{Criterion, RegionModel};
use crate::engine::{Reach, Stripe};
use crate::learn::decide::Beliefs;
use crate::results::{Fit, Pace};
use crate::runtime::memory::Array;
use crate::store::{Relation, Role, Store, UNREACHED};
use passes::Passes;
use state::{LaneProgress, Regions};

/// Beside this, every other weight is rounding.
const INFINITE_WEIGHT: f64 = 1e30;

pub(super) fn fit<'a>(problem: Problem<'a>, store: &mut Store) -> Result<Fitted<'a>> {
    let Problem { graph, config, given } = problem;
    refuse_what_has_no_meaning(problem)?;
    let classes = given.classes.len();
    let mut passes = Passes::new(problem)?;
    let mut pace = Pace::start(graph, passes.is_tiled());
    let (mut lanes, progress) = select(&mut passes, &mut pace, store)?;

    let pace = pace.stop(graph)?;
    let mut fit =
        Fit { iterations: progress.sweeps, converged: progress.is_done, is_scheduled: true, pace, ..Fit::default() };
    fit.details.extend([("rounds".into(), progress.rounds.into()), ("selected".into(), progress.selected.into())]);
    if !progress.is_done {
        fit.warnings.push(format!("selection was cut short at {} sweeps; raise --max-iterations", progress.sweeps));
    }
    if config.solver.tolerance.value().is_some() {
        fit.warnings.push("selection runs for a number of rounds, so the tolerance has no effect".to_owned());
    }

    let reach = Reach::search(graph, &passes.families, |shard| given.of(shard).map(|label| label.point()).collect())?;
    let beliefs = record(&mut passes, &lanes, reach.points)?;
    let mut segment = store.writer(graph.worker, Role::Solution)?;
    if store.is_durable() {
        trust_labelled_regions(problem, &mut lanes[0]);
        let stored = |stripe: &Stripe| {
            let rows = lanes[0].read(stripe.rows.clone()).chunks_exact(1 + classes);
            let rows = passes.totals.read(stripe.rows.clone()).iter().zip(rows);
            rows.flat_map(|(total, row)| std::iter::once(total).chain(row)).map(|&value| value as f32).collect()
        };
        graph.write_regions(Relation::REGION_STATES, &mut segment, stored)?;
        let depths = |stripe: &Stripe| reach.regions.read(stripe.rows.clone()).to_vec();
        graph.write_regions(Relation::REGION_DEPTHS, &mut segment, depths)?;
    }
    let model = serde_json::Value::Null;
    Ok(Fitted { beliefs, fit, segment, region_values: classes, model, prefers_centring: false })
}

fn refuse_what_has_no_meaning(Problem { config, .. }: Problem) -> Result<()> {
    if config.labels.lambda > 0.0 || config.labels.doubt > 0.0 {
        return Err(Error::input("selection trusts the given labels, so lambda and doubt must be 0"));
    }
    match config.families.iter().find(|(_, family)| family.model.is_some_and(|model| model != RegionModel::Free)) {
        Some((name, _)) => Err(Error::input(format_args!(
            "selection chooses among free regions, so the family `{name}` cannot have another model"
        ))),
        None => Ok(()),
    }
}

/// Runs every lane to its end. Returns their regions, and how lane 0 went. Collective.
fn select(passes: &mut Passes, pace: &mut Pace, store: &mut Store) -> Result<(Vec<Regions>, LaneProgress)> {
    let Problem { graph, config, given } = passes.problem;
    let new_lane = |_| Array::streamed(graph.worker.memory, graph.own_regions(), 1 + given.classes.len());
    let mut lanes: Vec<Regions> = (0..given.lanes).map(new_lane).collect::<Result<_>>()?;
    let mut checkpoints = Checkpoints::new(passes.problem, store)?;
    let restored = checkpoints.restore(&mut Vec::from_iter(&mut lanes))?;
    let mut all: Vec<LaneProgress> = restored.unwrap_or_else(|| vec![LaneProgress::default(); given.lanes]);
    for lane in 0..given.lanes {
        passes.lane = lane;
        while !all[lane].is_done && all[lane].sweeps < config.solver.max_iterations {
            let progress = &mut all[lane];
            let regions = &mut lanes[lane];
            let before = passes.sweeps;
            match config.selection.criterion {
                Criterion::Entropy => entropy::round(passes, regions, progress)?,
                Criterion::Purity => purity::round(passes, regions, progress)?,
            }
            progress.rounds += 1;
            progress.sweeps += passes.sweeps - before;
            graph.worker.progress.say(format_args!("round {}, {} regions", progress.rounds, progress.selected));
            pace.lap();
            checkpoints.offer(&Vec::from_iter(&lanes), &all)?;
        }
    }
    if config.selection.criterion == Criterion::Purity {
        for (lane, regions) in lanes.iter_mut().enumerate() {
            passes.lane = lane;
            purity::spread(passes, regions)?;
        }
    }
    Ok((lanes, all[0]))
}

/// Scores every point in every lane. A point that no selected region covers is unreached. Collective.
fn record<'a>(passes: &mut Passes<'a>, lanes: &[Regions], mut depths: Array<u32>) -> Result<Beliefs<'a>> {
    let Problem { graph, given, .. } = passes.problem;
    let classes = given.classes.len();
    let width = given.classes.len() * lanes.len();
    let mut scores = graph.point_array::<f64>(width)?;
    for (lane, regions) in lanes.iter().enumerate() {
        passes.gather(regions, |row, sums| {
            if sums[0] > 0.0 {
                let own = &mut scores.row_mut(row)[lane * classes..][..classes];
                for (score, sum) in own.iter_mut().zip(&sums[1..]) {
                    *score = sum / sums[0];
                }
            } else if lane == 0 && depths.row(row)[0] > 0 {
                depths.row_mut(row)[0] = UNREACHED;
            }
        })?;
    }
    let mut beliefs = Beliefs::new(graph, given, Some(depths))?;
    for shard in &graph.shards {
        for points in shard.runs(2 * width) {
            beliefs.record(shard, points.clone(), scores.read(shard.rows_of(&points)), width)?;
        }
    }
    Ok(beliefs)
}

/// Gives labelled regions their labels and the thesis's infinite weight, for the points that come later.
fn trust_labelled_regions(Problem { graph, config, given }: Problem, regions: &mut Regions) {
    for found in &given.regions {
        let Some(row) = graph.own_row(found.region()) else { continue };
        let state = regions.row_mut(row);
        if std::mem::replace(&mut state[0], INFINITE_WEIGHT) != INFINITE_WEIGHT {
            state[1..].fill(config.selection.least_probability.ln());
        }
        state[1 + found.class().index()] = 0.0;
    }
}

/// The geometric mean of a point's selected regions.
pub(super) struct SelectedRegions;

impl Scorer for SelectedRegions {
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>> {
        let weights =
            point.memberships.iter().map(|membership| f64::from(membership.weight) * membership.state.weight());
        let total: f64 = weights.clone().sum();
        let mut scores = None;
        for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
            let log_q = point.memberships[index].state.values();
            let uniform = -(log_q.len() as f64).ln();
            let part: Vec<f64> = log_q.iter().map(|&value| (f64::from(value) - uniform) * weight / total).collect();
            let scores = scores.get_or_insert_with(|| vec![0.0; part.len()]);
            for (score, part) in scores.iter_mut().zip(&part) {
                *score += part;
            }
            visit(index, &part);
        }
        scores
    }
}
