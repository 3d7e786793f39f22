//! Free regions alone: accelerated sweeps until nothing moves.

use super::iteration::Iteration;
use super::point_step::{Extras, SweepStatistics};
use super::weights::Weights;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::engine::Anderson;
use crate::learn::methods::{Checkpoints, Problem};
use crate::model::Real;
use crate::model::coding::Coding;
use crate::model::geometry::Geometry;
use crate::model::point::{Movement, movement, normalise, take_roots};
use crate::results::Fit;
use crate::runtime::memory::Array;
use serde::{Deserialize, Serialize};

/// A region's movement is measured against its own deviation plus this share of the mean region's.
const FLOOR_SHARE: f64 = 0.1;
/// A slow error is many times the last step, so a signal under this many tolerances may be all error.
const TOLERANCES_OF_ERROR: f64 = 10.0;

#[derive(Default, Serialize, Deserialize)]
struct SearchState {
    fit: Fit,
    /// The mean region's largest deviation.
    mean_size: f64,
}

/// The regions show cheaply when to stop. A tolerance on probabilities is then confirmed on the points.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Moving,
    NotingPoints,
    Confirming,
}

/// Returns the regions' last state. `families` are those in use. `warm_start` may fill the first one, and says
/// whether it did. Collective.
pub(super) fn run<T: Real>(
    iteration: &mut Iteration<T>,
    checkpoints: &mut Checkpoints,
    families: &[FamilyId],
    warm_start: impl FnOnce(&Weights<T>, &mut Array<T>) -> Result<bool>,
) -> Result<(Array<T>, Fit)> {
    let Problem { graph, config, given } = iteration.problem;
    let solver = &config.solver;
    let tolerance = config.solver.tolerance.value();
    let mut state = iteration.new_state()?;
    let mut result = iteration.new_state()?;
    let is_warm = warm_start(&iteration.step.weights, &mut state)?;
    let SearchState { mut fit, mut mean_size } = match checkpoints.restore(&mut [&mut state])? {
        Some(progress) => progress,
        None if is_warm => SearchState::default(),
        None => iteration.start(&mut state).map(|()| SearchState::default())?,
    };
    let regions: u64 = graph.families.iter().map(|family| u64::from(family.regions)).sum();
    let past_steps = config.past_steps(regions * state.width() as u64);
    // Without damping, a class that is nearly absent is nearly a fixed point, and a long memory finds it. Mixing roots
    // of probabilities weighs such a class as the objective does.
    let mixes_roots =
        iteration.step.weights.formula.geometry == Geometry::Unrestricted && past_steps > solver.acceleration;
    let mut anderson = Anderson::new(past_steps);
    let mut stage = Stage::Moving;
    let mut strictness = 1.0;
    let mut pace = iteration.start_clock();
    let mut longest_leap = 1.0f64;
    loop {
        fit.iterations += 1;
        let is_last = fit.iterations >= solver.max_iterations;
        let watches = stage != Stage::Moving && tolerance.is_some();
        let extras = Extras { records: is_last || stage == Stage::Confirming, watches };
        let findings = iteration.sweep(&state, Some(&mut result), extras)?;
        if fit.iterations == 1 && !is_warm && given.held_back > 0 {
            fit.labels_alone_error = Some(findings.held_back_errors as f64 / given.held_back as f64);
        }
        let moved = measure(iteration, &state, &result, mean_size * FLOOR_SHARE)?;
        mean_size = moved.size / regions.max(1) as f64;
        let step = moved.largest / given.classes.len() as f64;
        let is_confirmed = stage == Stage::Confirming && watches;
        fit.note_residual(if is_confirmed { step.max(findings.change) } else { step });
        graph.worker.progress.say(format_args!("sweep {}, largest change {:.1e}", fit.iterations, fit.residual));
        let is_still = match tolerance {
            Some(tolerance) => fit.residual < tolerance * if is_confirmed { 1.0 } else { strictness },
            None => moved.relative < solver.relative_tolerance,
        };
        // The relative rule was met before this sweep, and one bare step can lengthen the largest change a little.
        fit.converged = extras.records && (is_still || (tolerance.is_none() && stage == Stage::Confirming));
        if fit.converged || is_last {
            fit.pace = pace.stop(graph)?;
            fit.estimate_error(longest_leap, config.regions.damping);
            fit.objective = Some(objective(iteration, &result, findings)?);
            fit.warn_unless_converged(solver);
            if given.coding == Coding::Classes {
                let tightest = tolerance.filter(|&it| it > 0.0).unwrap_or(f64::MAX).min(solver.relative_tolerance);
                iteration.step.beliefs.settle_faded(families, TOLERANCES_OF_ERROR * tightest)?;
            }
            return Ok((result, fit));
        }
        stage = match (stage, is_still) {
            (Stage::Moving, true) if tolerance.is_some() => Stage::NotingPoints,
            (Stage::Moving, true) | (Stage::NotingPoints, _) => Stage::Confirming,
            (Stage::Moving, false) => Stage::Moving,
            (Stage::Confirming, _) => {
                strictness = (strictness / 2.0f64).max(0.1);
                Stage::Moving
            }
        };
        if stage == Stage::Moving && solver.acceleration > 0 {
            let convert = |array: &mut Array<T>, back| {
                if mixes_roots {
                    for rows in array.chunks() {
                        take_roots(array.write(rows), back);
                    }
                }
            };
            for array in [&mut state, &mut result] {
                convert(array, false);
            }
            longest_leap =
                longest_leap.max(anderson.advance(graph, &mut state, &mut result, &iteration.step.weights.regions)?);
            convert(&mut state, true);
            if mixes_roots {
                for rows in state.chunks() {
                    normalise(state.write(rows), iteration.step.shape);
                }
            }
        } else {
            std::mem::swap(&mut state, &mut result);
        }
        pace.lap();
        let progress = SearchState { fit, mean_size };
        checkpoints.offer(&[&state], &progress)?;
        fit = progress.fit;
    }
}

fn measure<T: Real>(iteration: &Iteration<T>, before: &Array<T>, after: &Array<T>, floor: f64) -> Result<Movement> {
    let mut own = Movement::default();
    let mut all = Movement::default();
    let floor = T::of(floor.max(1e-30));
    for rows in before.chunks() {
        own.add(movement(before.read(rows.clone()), after.read(rows), before.width(), floor));
    }
    for moved in iteration.problem.graph.worker.team.all_gather(&own)? {
        all.add(moved);
    }
    Ok(all)
}

/// The regularizer [5.2], with the uniform region that damping adds. With λ above 0, the labels' loss plus λ times it.
fn objective<T: Real>(iteration: &Iteration<T>, regions: &Array<T>, points: SweepStatistics) -> Result<f64> {
    let Problem { graph, config, .. } = iteration.problem;
    let weights = &iteration.step.weights;
    let mut of_regions = [0.0];
    for rows in regions.chunks() {
        let masses = weights.of_regions(rows.clone()).iter().map(|region| region[0].wide());
        of_regions[0] += weights.formula.geometry.divergence(regions.read(rows), iteration.step.shape, masses);
    }
    graph.worker.team.sum(&mut of_regions)?;
    let damping = config.regions.damping;
    let regularizer = (points.divergence - damping * of_regions[0]) / weights.free_total.max(f64::MIN_POSITIVE);
    Ok(if config.labels.lambda > 0.0 { points.loss + config.labels.lambda * regularizer } else { regularizer })
}
