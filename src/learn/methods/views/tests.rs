//! Checks the gradients and the bound on a small problem with words, memberships, vectors and gaps in each.

use super::bayesian::Bound;
use super::choice::two_views;
use super::{NaiveBayes, Posterior, climb};
use crate::base::error::Result;
use crate::config::ConfigChoice;
use crate::engine::Graph;
use crate::ingest::build::{self, Inputs, Intake};
use crate::learn::fitting::Parameters;
use crate::learn::labels::{Folds, GivenLabels, LabelFiles, Strictness, read_label_files};
use crate::learn::methods::Problem;
use crate::runtime::worker::on_workers;
use crate::store::{Store, StoreMetadata};
use rand::{RngExt, SeedableRng};
use std::fmt::Write;

/// Runs `job` on two workers.
pub(in crate::learn::methods) fn with_problem(settings: &str, job: fn(Problem, &Store) -> Result<()>) {
    let folder = tempfile::tempdir().unwrap();
    let mut random = rand_pcg::Pcg64::seed_from_u64(1);
    let [mut words, mut members, mut vectors, mut labels] =
        ["point\tfeature\n", "point\tregion\n", "id\tx\ty\tz\n", "id\tlabel\tprobability\n"].map(str::to_owned);
    for point in 0..120 {
        let mut draw = |count: usize| {
            let class = if random.random_bool(0.6) { point % 3 } else { random.random_range(0..3) };
            random.random_range(0..count) * 3 + class
        };
        if point % 7 > 0 {
            for _ in 0..6 {
                writeln!(words, "p{point}\tw{}", draw(12)).unwrap();
            }
        }
        if point % 5 > 0 {
            for _ in 0..2 {
                writeln!(members, "p{point}\tr{}", draw(5)).unwrap();
            }
        }
        if point % 4 > 0 {
            writeln!(vectors, "p{point}\t{}\t{}\t0.1", draw(1), draw(2)).unwrap();
        }
        if (1..25).contains(&point) {
            writeln!(labels, "p{point}\tc{}\t{}", point % 3, if point < 6 { 0.7 } else { 1.0 }).unwrap();
        }
    }
    let write = |name: &str, text: String| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let input = |name, text| vec![write(name, text).into_os_string().into()];
    let inputs = Inputs {
        features: input("words", words),
        memberships: input("members", members),
        vectors: input("vectors", vectors),
        ..Inputs::default()
    };
    let labels = LabelFiles { labels: vec![write("labels", labels)], ..LabelFiles::default() };
    let text =
        format!("views.first = ['features']\nvectors.regions = 'none'\nfamilies.vectors.weight = 0.5\n{settings}");
    let config = ConfigChoice { file: Some(("test".to_owned(), text)), ..ConfigChoice::default() }.resolve().unwrap();
    on_workers(2, move |worker| {
        let mut store = Store::temporary();
        let labels = read_label_files(worker, &labels, &config, &inputs.table_options, &StoreMetadata::default())?;
        build::build(
            worker,
            &mut store,
            Intake::read(worker, &inputs, &config, StoreMetadata::default())?,
            &config,
            false,
        )?;
        labels.store(&mut store, None)?;
        let graph = &Graph::open(worker, &store);
        let mut given = GivenLabels::load(graph, &store, &config, Strictness::Refuse)?;
        given.hold_back(graph, Folds::of(graph, &config.validation, &given))?;
        job(Problem { graph, config: &config, given: &given }, &store)
    });
}

/// Compares each lane's slope with central differences, along random directions in the regions and in the dense rows.
pub(in crate::learn::methods) fn check_gradient<'a>(posterior: &mut impl Posterior<'a>, own_rows: usize) -> Result<()> {
    const STEP: f64 = 1e-5;
    let shape = posterior.features().shape;
    let team = posterior.features().problem.graph.worker.team;
    assert!(shape.lanes > 1);
    let [mut at, mut gradient, mut unused] = [(); 3].map(|()| posterior.features().new_parameters(own_rows).unwrap());
    let rows = 0..at.regions.rows();
    // Adds a multiple of the seed's direction, and returns each lane's slope along it.
    let shift = |values: &mut [f64], slopes: &[f64], seed: u64, times: f64| {
        let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
        let mut along = vec![0.0; shape.lanes];
        for index in (0..values.len()).filter(|index| index % shape.width < shape.lanes * shape.classes) {
            let direction = random.random_range(-1.0..1.0);
            values[index] += times * direction;
            along[index % shape.width / shape.classes] += direction * slopes[index];
        }
        along
    };
    let shift_part = |at: &mut Parameters, gradient: &Parameters, is_dense: bool, seed: u64, times: f64| {
        if is_dense {
            return Ok(shift(&mut at.dense, &gradient.dense, seed, times));
        }
        let mut along = shift(at.regions.write(rows.clone()), gradient.regions.read(rows.clone()), seed, times);
        team.sum(&mut along).map(|()| along)
    };
    for is_dense in [false, true] {
        shift_part(&mut at, &gradient, is_dense, 0, 1.0)?;
    }
    posterior.evaluate(&at, &mut gradient)?;
    for (is_dense, seed) in [(false, 1), (false, 2), (true, 3), (true, 4)] {
        let slopes = shift_part(&mut at, &gradient, is_dense, seed, STEP)?;
        let above = posterior.evaluate(&at, &mut unused)?;
        shift_part(&mut at, &gradient, is_dense, seed, -2.0 * STEP)?;
        let below = posterior.evaluate(&at, &mut unused)?;
        shift_part(&mut at, &gradient, is_dense, seed, STEP)?;
        for (lane, slope) in slopes.into_iter().enumerate() {
            let difference = (above[lane] - below[lane]) / (2.0 * STEP);
            assert!(
                slope != 0.0 && (slope - difference).abs() < 1e-6 * (1.0 + slope.abs()),
                "{slope}, not {difference}"
            );
        }
    }
    Ok(())
}

fn bound<'a>(problem: Problem<'a>, store: &Store) -> Result<Bound<'a>> {
    let mut features = two_views(problem, store)?;
    let start = NaiveBayes::supervised(&mut features)?;
    let mut bound = Bound::new(features, start.rows)?;
    bound.expect()?;
    Ok(bound)
}

const PRIORS: [&str; 2] = ["bayesian.label_noise = 0.0", "bayesian = { prior = 'information', label_noise = 0.2 }"];

#[test]
fn the_bound_has_the_gradient_of_its_finite_differences() {
    for prior in PRIORS {
        with_problem(prior, |problem, store| check_gradient(&mut bound(problem, store)?, 0));
    }
}

#[test]
fn neither_an_e_step_nor_an_m_step_lowers_the_bound() {
    for prior in PRIORS {
        with_problem(&format!("validation.folds = 0\n{prior}"), |problem, store| {
            let mut bound = bound(problem, store)?;
            let mut at = bound.features().new_parameters(0)?;
            let mut gradient = bound.features().new_parameters(0)?;
            let mut values = bound.evaluate(&at, &mut gradient)?;
            for _ in 0..6 {
                climb(&mut bound, &mut at, 3)?;
                values.extend(bound.evaluate(&at, &mut gradient)?);
                bound.score(&at)?;
                bound.expect()?;
                values.extend(bound.evaluate(&at, &mut gradient)?);
            }
            assert!(values.is_sorted_by(|a, b| a < b), "{values:?}");
            Ok(())
        });
    }
}

#[test]
fn without_a_signal_the_tight_bound_is_the_likelihood_of_the_labels_under_their_shares() {
    with_problem("validation.folds = 0\nbayesian.label_noise = 0.3", |problem, store| {
        let mut bound = bound(problem, store)?;
        let zeros = bound.features().new_parameters(0)?;
        let mut gradient = bound.features().new_parameters(0)?;
        bound.score(&zeros)?;
        bound.expect()?;
        let classes = problem.given.counts[0].iter().zip(problem.given.shares(0));
        let wanted: f64 = classes.map(|(count, share)| count * (0.1 + 0.7 * share).ln()).sum();
        assert!((bound.evaluate(&zeros, &mut gradient)?[0] - wanted).abs() < 1e-9);
        Ok(())
    });
}
