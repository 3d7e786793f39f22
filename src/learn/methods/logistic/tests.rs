use super::objective::Task;
use super::*;
use crate::config::ConfigChoice;
use crate::ingest::build::{Inputs, Intake, NamedPath, build};
use crate::learn::labels::{Folds, GivenLabels, LabelFiles, Strictness, read_label_files};
use crate::runtime::worker::{Worker, on_workers};
use crate::store::StoreMetadata;

/// A number from −1 to 1 that looks random.
fn noise(seed: usize) -> f64 {
    ((seed * seed % 9973) as f64 * 12.9898).sin()
}

/// Three classes of points with vectors, words and edges, some of which lack one or two of those.
fn tables() -> [String; 4] {
    let mut tables =
        ["id\ta\tb\tc\n", "point\tfeature\n", "source\ttarget\tweight\n", "id\tlabel\tprobability\n"].map(String::from);
    for point in 0..90 {
        if point % 7 != 0 {
            tables[0] += &format!("p{point}\t{}\t{}\t5\n", noise(point) + (point % 3) as f64, noise(point + 100));
        }
        if point % 5 != 0 {
            for word in 0..4 {
                tables[1] += &format!("p{point}\tw{}\n", (point * (word + 1) + word) % 23);
            }
        }
        tables[2] += &format!("p{point}\tp{}\t{}\n", (point * 4 + 3) % 90, 1 + point % 2);
    }
    for point in 0..24 {
        tables[3] += &format!("p{point}\tc{}\t{}\n", point % 3, if point == 4 { 0.6 } else { 1.0 });
    }
    tables
}

fn with_problem(worker: Worker, has_words: bool, test: impl Fn(Problem, &Features) -> Result<()>) -> Result<()> {
    let text = format!(
        "[vectors]\nregions = 'none'\n[logistic]\npenalty = 'regions'\nsample = 40\n[families.features]\nweight = {}",
        if has_words { 1.5 } else { 0.0 }
    );
    let config = ConfigChoice { file: Some(("test".into(), text)), ..ConfigChoice::default() }.resolve()?;
    let folder = worker.team.per_process(|| {
        let folder = tempfile::tempdir().unwrap();
        for (n, text) in tables().iter().enumerate() {
            std::fs::write(folder.path().join(n.to_string()), text).unwrap();
        }
        Ok(folder)
    })?;
    let file = |number: &str| vec![NamedPath { name: None, path: folder.path().join(number) }];
    let inputs = Inputs { vectors: file("0"), features: file("1"), edges: file("2"), ..Default::default() };
    let mut store = Store::temporary();
    build(worker, &mut store, Intake::read(worker, &inputs, &config, StoreMetadata::default())?, &config, false)?;
    let files = LabelFiles { labels: vec![folder.path().join("3")], ..Default::default() };
    read_label_files(worker, &files, &config, &inputs.table_options, &store.metadata)?.store(&mut store, None)?;
    let graph = &Graph::open(worker, &store);
    let mut given = GivenLabels::load(graph, &store, &config, Strictness::Refuse)?;
    given.hold_back(graph, Folds::of(graph, &config.validation, &given))?;
    let problem = Problem { graph, config: &config, given: &given };
    test(problem, &Features::find(problem, &store)?)
}

/// Noise in the intercepts, the vectors' weights or the words' weights, as `parts` says.
fn noisy(objective: &Objective<f64>, seed: usize, parts: [bool; 3]) -> Result<Parameters> {
    let mut weights = objective.passes.zeros(3)?;
    let fill = |values: &mut [f64], first: usize, is_noisy: bool| {
        if is_noisy {
            for (at, value) in values.iter_mut().enumerate() {
                *value = noise(seed + first + at);
            }
        }
    };
    fill(&mut weights.intercepts, 0, parts[0]);
    fill(&mut weights.dense, 0, parts[1]);
    for rows in weights.runs() {
        fill(weights.regions.write(rows.clone()), 3 * rows.start, parts[2]);
    }
    Ok(weights)
}

#[test]
fn every_penalty_s_gradient_matches_finite_differences() {
    const STEP: f64 = 1e-6;
    let check = |problem: Problem, features: &Features| {
        let mut objective = Objective::<f64>::new(problem, features)?;
        let at = noisy(&objective, 1, [true; 3])?;
        let penalties = [Penalty::Empirical, Penalty::Kernel, Penalty::Regions, Penalty::Plain, Penalty::Transductive];
        for (penalty, scope) in
            penalties.into_iter().flat_map(|penalty| [(penalty, Scope::Sample), (penalty, Scope::All)])
        {
            let setting = Setting { penalty, lambda: 7.0, tau: 0.4, fits_intercepts: true };
            let task = Task { setting, lane: usize::from(scope == Scope::Sample), scope, trust: 0.5 };
            let mut gradient = objective.passes.zeros(3)?;
            let mut unused = objective.passes.zeros(3)?;
            let mut moved = objective.passes.zeros(3)?;
            objective.evaluate(&at, task, &mut gradient)?;
            for part in 0..2 + usize::from(features.words.is_some()) {
                let direction = noisy(&objective, 500, std::array::from_fn(|index| index == part))?;
                let mut value = |step: f64| {
                    moved.copy_from(&at);
                    moved.add(&direction, step);
                    objective.evaluate(&moved, task, &mut unused)
                };
                let slope = gradient.dot(&direction, problem.graph.worker)?;
                let wanted = (value(STEP)? - value(-STEP)?) / (2.0 * STEP);
                assert!(
                    wanted.abs() > 1e-5 && (slope - wanted).abs() < 1e-7,
                    "{penalty:?}, {part}: {slope}, not {wanted}"
                );
            }
        }
        Ok(())
    };
    for has_words in [false, true] {
        on_workers(2, move |worker| with_problem(worker, has_words, check));
    }
}
