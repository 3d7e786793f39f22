//! From a store's graph and labels to its solution, by the method that the config names.
//!
//! A method is a function from a [`Problem`] to [`Fitted`], and a [`Scorer`] for points that come later. All else is
//! shared: matching labels, holding some back, deciding, storing and reporting.

mod checkpoint;
mod coded;
mod continuous;
mod fisher;
mod logistic;
mod parametric;
mod pooled;
mod problem;
mod propagation;
mod scoring;
mod selection;
mod stored_model;
mod trivial;
mod views;

pub(crate) use checkpoint::Checkpoints;
pub(crate) use problem::{Fitted, Problem};
pub(crate) use scoring::{Evidence, FeatureScores, Scored, Scorer, SharedScorer, body_family};

use crate::base::error::{Error, Result};
use crate::config::{Config, Method};
use crate::engine::Graph;
use crate::learn::decide::StudentScores;
use crate::learn::encoding::settle_encoder;
use crate::learn::labels::{Folds, GivenLabels, Strictness, first_classes, weigh_regions};
use crate::model::coding::Coding;
use crate::model::score_formula::ScoreFormula;
use crate::results::{Decider, Solution, Validation};
use crate::runtime::worker::Worker;
use crate::store::{Role, Store};
use std::sync::Arc;

/// Collective.
pub(crate) fn scorer(worker: Worker, store: &Store, solution: &Solution) -> Result<SharedScorer> {
    require_fitted(store, solution)?;
    if solution.method == Method::Pooled && solution.classes.len() > 1 {
        // Its model can be large, so a process holds it once, and within the budget.
        return Ok(Box::new(pooled::from_store(worker, store)?));
    }
    scorer_from(solution, &stored_model::bytes(worker, store)?)
}

/// The scorer of a solution whose store has `model` as its `MODEL` section.
pub(crate) fn scorer_from(solution: &Solution, model: &[u8]) -> Result<SharedScorer> {
    if solution.classes.len() < 2 {
        return Err(Error::input("the store's labels name fewer than two classes"));
    }
    match solution.method {
        Method::Pooled => Ok(Box::new(Arc::new(pooled::from_bytes(model)?))),
        Method::Propagation | Method::Harmonic | Method::LabelTree => Ok(Box::new(solution.model::<ScoreFormula>()?)),
        Method::CoTraining | Method::CoEm | Method::BayesianCoTraining => views::scorer(model),
        Method::FisherKernel => fisher::scorer(model),
        Method::Logistic => Ok(Box::new(stored_model::decode::<logistic::Model>(model)?)),
        Method::Continuous => Ok(Box::new(stored_model::decode::<continuous::FieldModel>(model)?)),
        Method::NaiveBayes | Method::GaussianMixture | Method::ViewRegions => parametric::scorer(solution, model),
        Method::Selection => Ok(Box::new(selection::SelectedRegions)),
    }
}

/// Refuses a solution that has no model, since no point is left.
pub(crate) fn require_fitted(store: &Store, solution: &Solution) -> Result<()> {
    if has_nothing_to_fit(store, solution.method) {
        return Err(Error::input("the store has no points left to learn from"));
    }
    Ok(())
}

/// Whether an update has removed every point. Propagation's rules need none.
fn has_nothing_to_fit(store: &Store, method: Method) -> bool {
    store.metadata.points == 0 && !method.abilities().stores_formula
}

/// Replaces the store's solution. A checkpoint of the same problem in the store is resumed. Collective.
pub(crate) fn solve(worker: Worker, store: &mut Store, config: &Config, strictness: Strictness) -> Result<Solution> {
    solve_from(worker, store, config, strictness, None)
}

/// The same, starting from the solution of an `earlier` state of the store if that leads to the same result.
pub(crate) fn solve_from(
    worker: Worker,
    store: &mut Store,
    config: &Config,
    strictness: Strictness,
    earlier: Option<&Store>,
) -> Result<Solution> {
    config.check_families(&store.metadata.families)?;
    let config = &config.suited_to(&store.metadata.families);
    config.check_background(&store.metadata.families)?;
    Solution::clear(store);
    settle_encoder(worker, store, config)?;
    let mut graph = Graph::open(worker, store);
    let unweighed = weigh_regions(&mut graph, store, config.method)?;
    let graph = &graph;
    let mut given = GivenLabels::load(graph, store, config, strictness)?;
    given.group_duplicates(graph, store, config)?;
    let has_few_labels = given.points < config.validation.least_labels;
    if config.method == Method::Pooled {
        given.hold_back(graph, pooled::folds(graph, config, &given))?;
        given.screening = pooled::screen(Problem { graph, config, given: &given }, store)?;
    } else {
        given.hold_back(graph, Folds::of(graph, &config.validation, &given))?;
    }
    let problem = Problem { graph, config, given: &given };
    let Fitted { mut beliefs, mut fit, mut segment, region_values, model, prefers_centring } = match config.method {
        _ if given.classes.len() < 2 || has_nothing_to_fit(store, config.method) => trivial::fit(problem, store)?,
        Method::Pooled => pooled::fit(problem, store)?,
        Method::Propagation | Method::Harmonic => propagation::fit(problem, store, earlier)?,
        // Another start could lead to another optimum.
        Method::LabelTree => propagation::fit(problem, store, None)?,
        Method::CoTraining => views::co_training::fit(problem, store)?,
        Method::CoEm => views::co_em::fit(problem, store)?,
        Method::BayesianCoTraining => views::bayesian::fit(problem, store)?,
        Method::FisherKernel => fisher::fit(problem, store)?,
        Method::Logistic => logistic::fit(problem, store)?,
        Method::Continuous => continuous::fit(problem, store)?,
        Method::NaiveBayes | Method::GaussianMixture | Method::ViewRegions => parametric::fit(problem, store)?,
        Method::Selection => selection::fit(problem, store)?,
    };
    worker.progress.say("deciding labels");
    let mut evidence = beliefs.evidence()?;
    if config.method == Method::Pooled && given.coding == Coding::Classes {
        let is_held_back = |hash| evidence.held_back.binary_search_by_key(&hash, |opinion| opinion.hash).is_ok();
        let first = first_classes(worker, store, &given.classes, is_held_back)?;
        evidence.test_as_first_given(&first);
    }
    if has_few_labels {
        // So few labels can nudge a pool's weights, but give no error worth showing.
        evidence.too_few = std::mem::take(&mut evidence.held_back);
        beliefs.student.iter_mut().for_each(|student| student.evidence.held_back.clear());
        fit.labels_alone_error = None;
    }
    let mut decider = Decider::choose(config, &given, &evidence, prefers_centring)?;
    let (mut validation, disputes) = match given.coding {
        Coding::Classes => (decider.validate(&given, &evidence), decider.disputes(&given.classes, &evidence)),
        _ => (coded::validate(problem, &evidence.held_back, &mut fit)?, Vec::new()),
    };
    let choose = |student: &StudentScores| Decider::choose(config, &given, &student.evidence, prefers_centring);
    let of_student = beliefs.student.as_ref().map(choose).transpose()?;
    let census = beliefs.write(store, &decider, of_student.as_ref(), &mut segment)?;
    if let (Some(of_student), Some(student), Some(encoding)) = (of_student, &beliefs.student, &mut fit.encoding) {
        if given.coding == Coding::Classes {
            validation = encoding.choose_validation(
                validation,
                of_student.validate(&given, &student.evidence),
                graph.all_points,
            );
        }
        // Every point that comes later is the student's.
        decider = of_student;
    }
    given.duplicates.write(graph, &mut segment)?;
    store.clear(Role::Checkpoint);
    store.metadata.remove_note(checkpoint::NOTE);
    store.push(worker, Role::Solution, segment)?;
    fit.warnings.splice(0..0, given.warnings.iter().cloned().chain(unweighed));
    // The labels alone are judged without the user's own shares or thresholds.
    if config.decision.shares.is_empty() && config.decision.thresholds.is_empty() {
        fit.warnings.extend(validation.as_ref().and_then(|held| harm(config.method, held, fit.labels_alone_error?)));
    }
    let solution = Solution {
        method: config.method,
        classes: given.classes.clone(),
        validation,
        disputes,
        census,
        duplicates: given.duplicates.points,
        decider,
        fit,
        drift: 0.0,
        added_labels: Vec::new(),
        region_values,
        model,
    };
    solution.save(store)?;
    Ok(solution)
}

/// Adds to the stored results what `count` new labels change, where nothing else has changed since the last full solve
/// but such labels. None if it takes a full solve. Collective.
pub(crate) fn add_labels(
    worker: Worker,
    store: &mut Store,
    config: &Config,
    before: &Solution,
    count: u64,
) -> Result<Option<Solution>> {
    let is_plain = before.method == Method::Pooled
        && before.decider.coding == Coding::Classes
        && config.background.class().is_none()
        && config.encoder.model().is_none();
    let has_moved = before.drift > 0.0 || store.patch_bytes(Role::Graph) + store.patch_bytes(Role::Solution) > 0;
    if !is_plain || has_moved {
        return Ok(None);
    }
    let mut config = config.suited_to(&store.metadata.families);
    // A checkpoint would hold the walks of a few classes.
    config.solver.checkpoint_seconds = f64::MAX;
    let graph = &Graph::open(worker, store);
    let mut given = GivenLabels::load(graph, store, &config, Strictness::Warn)?;
    let has_new_warning = given.warnings.iter().any(|warning| !before.fit.warnings.contains(warning));
    if given.classes != before.classes || !given.regions.is_empty() || has_new_warning {
        return Ok(None);
    }
    // Near duplicates share a vote in the walks.
    if before.duplicates > 0 && before.region_values > 0 {
        given.group_duplicates(graph, store, &config)?;
    }
    let mut solution = before.clone();
    let problem = Problem { graph, config: &config, given: &given };
    if !pooled::add_labels(problem, store, &mut solution, count)? {
        return Ok(None);
    }
    solution.save(store)?;
    Ok(Some(solution))
}

/// A warning, if more held-back labels are wrong with the unlabelled points than without (Seeger 3.1).
fn harm(method: Method, validation: &Validation, labels_alone_error: f64) -> Option<String> {
    let labels = validation.labels;
    let errors = validation.errors - validation.revised.min(validation.errors);
    let alone = (labels_alone_error * labels as f64).round() as u64;
    // The labels alone are one of a pool's experts, and it often trails one of them by chance.
    let by_chance = if method == Method::Pooled { 2 * (errors + alone).isqrt() } else { 0 };
    (errors > alone + by_chance).then(|| {
        format!(
            "the unlabelled points may have done harm: {errors} of {labels} held-back labels are wrong with them, and \
             {alone} with the labels alone; compare another --config"
        )
    })
}
