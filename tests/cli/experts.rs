//! Each expert of the pool against a naive version. There are so few points that the randomized SVD is exact.

use crate::encoder::write_mean_of_words;
use crate::harness::*;
use crate::naive::{self, *};
use crate::pooled::{edges, edges_table, only};
use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::json;

const POINTS: usize = 60;
/// Scores of sweeps over links are not scaled up past this.
const LINK_NOISE: f64 = 0.02;
/// A view keeps its rows as bfloat16.
const ROUNDED: f64 = 0.03;
const EXACT: f64 = 2e-3;

/// With links, the pool's biases start at the labels' shares.
fn prior() -> f64 {
    COUNTS[0].ln_1p() - COUNTS[1].ln_1p()
}

struct Case {
    folder: Folder,
    /// Of the words in `f.tsv`.
    counts: Matrix,
    /// Of `e.tsv`.
    graph: Graph,
}

impl Case {
    fn new() -> Self {
        let folder = Folder::new();
        let words = planted(5, POINTS, 2);
        let links = edges(POINTS, 2, 2, 0, 0.8);
        folder.write("f.tsv", members_table(&words));
        folder.write("e.tsv", edges_table(&links));
        folder.write("l.tsv", labels_table(GIVEN, 2));
        let of_point = |point: usize| words.iter().filter(|it| it.0 == point).map(|it| (it.1, it.2)).collect();
        Self { folder, counts: counts((0..POINTS).map(of_point)), graph: Graph::new(POINTS, &links) }
    }

    /// With these `experts` of this `table` of `[pool]`, the `inputs` must give these log odds.
    #[track_caller]
    fn assert(&self, inputs: &str, table: &str, experts: &[&str], wanted: &Scores, within: f64) {
        let results = self.folder.results(&format!("run {inputs} --labels l.tsv --workers 3 {}", only(table, experts)));
        assert!(wanted.max() - wanted.min() > 2.0);
        for point in GIVEN..wanted.len() {
            let row = &results[&format!("p{point}")];
            let log_odds = (row.p["c00"] / row.p["c01"]).ln();
            assert!((log_odds - wanted[point]).abs() < within, "p{point}: {log_odds}, not {}", wanted[point]);
        }
    }

    fn topics(&self) -> Scores {
        let rows = tf_idf(&self.counts);
        standardised(&ridge(&side_by_side(&[rows.clone(), at_all_widths(&embedding(&rows))]), 1.0), 0.0)
    }

    fn walks(&self) -> Scores {
        standardised(&walks(&self.graph.with_self), LINK_NOISE)
    }

    /// The first pool's chances, when the walks share the weights with one later expert.
    fn first_pool(&self) -> Scores {
        clamped(&(2.0 * self.walks()).add_scalar(prior()))
    }

    fn write_documents(&self, documents: impl Iterator<Item = serde_json::Value>) {
        let line = |(point, mut document): (usize, serde_json::Value)| {
            document["id"] = format!("p{point}").into();
            format!("{document}\n")
        };
        self.folder.write("d.jsonl", documents.enumerate().map(line).collect::<String>());
    }
}

#[test]
fn pairs_and_ridge_are_ridges_on_tf_idf_without_and_with_its_svd() {
    let case = Case::new();
    case.assert("--features f.tsv", "words", &["pairs"], &standardised(&ridge(&tf_idf(&case.counts), 0.3), 0.0), EXACT);
    case.assert("--features f.tsv", "words", &["ridge"], &case.topics(), EXACT);
}

#[test]
fn bayes_is_ten_sweeps_near_the_ridge() {
    let case = Case::new();
    let anchor = case.topics();
    let mut log_odds = 3.0 * &anchor;
    let mut scores = anchor.clone();
    for _ in 0..10 {
        scores = sweep(&case.counts, &clamped(&log_odds)).add_scalar(prior());
        log_odds = &scores + 1.5 * &anchor;
    }
    case.assert("--features f.tsv", "words", &["ridge", "bayes"], &(anchor + standardised(&scores, 0.0)), EXACT);
}

#[test]
fn spread_is_personalised_pagerank_over_edges_and_regions() {
    let case = Case::new();
    case.assert("--edges e.tsv", "links", &["spread"], &case.walks().add_scalar(prior()), EXACT);
    let sizes = case.counts.row_sum();
    let through_regions =
        &case.counts * each_cell(&case.counts, |_, region, weight| weight / sizes[region]).transpose();
    let wanted = standardised(&walks(&(through_regions + &case.graph.with_self)), LINK_NOISE).add_scalar(prior());
    case.assert("--edges e.tsv --memberships f.tsv", "links", &["spread"], &wanted, EXACT);
}

#[test]
fn the_hops_are_the_first_pools_means_one_and_two_steps_away() {
    let case = Case::new();
    let near = case.graph.neighbours_mean(&(2.0 * centred(&Matrix::from_columns(&[case.first_pool()]))));
    let first = near.column(0).component_mul(&case.graph.degrees().map(f64::sqrt));
    let second = case.graph.neighbours_mean(&near).column(0).into();
    for (name, scores) in [("hop1", first), ("hop2", second)] {
        let wanted = (case.walks() + standardised(&scores, LINK_NOISE)).add_scalar(prior());
        case.assert("--edges e.tsv", "links", &["spread", name], &wanted, EXACT);
    }
}

#[test]
fn again_is_one_sweep_from_the_first_pool() {
    let case = Case::new();
    let wanted = (case.walks() + standardised(&sweep(&case.counts, &case.first_pool()), 0.0)).add_scalar(prior());
    case.assert("--edges e.tsv --features f.tsv", "both", &["spread", "again"], &wanted, EXACT);
}

#[test]
fn smooth_is_a_ridge_on_the_embedding_after_six_steps_over_the_links() {
    let case = Case::new();
    let smoothed = case.graph.smoothed(&unit_rows(&embedding(&tf_idf(&case.counts))));
    let wanted = standardised(&ridge(&at_all_widths(&principal(&unit_rows(&smoothed))), 1.0), 0.0);
    case.assert("--edges e.tsv --features f.tsv", "both", &["smooth"], &wanted.add_scalar(prior()), EXACT);
}

#[test]
fn around_is_a_ridge_on_the_embeddings_of_a_point_and_of_its_surroundings() {
    let case = Case::new();
    let own = embedding(&tf_idf(&case.counts));
    let near = case.graph.neighbours_mean(&centred(&unit_rows(&own)));
    let degrees = case.graph.degrees();
    let features = side_by_side(&[
        with_spread(&at_all_widths(&own), 1.0),
        with_spread(&near, 1.0),
        with_spread(&each_cell(&near, |point, _, value| value * degrees[point].sqrt()), 0.7),
        with_spread(&case.graph.neighbours_mean(&near), 0.7),
    ]);
    let wanted = standardised(&ridge(&features, 2.0), 0.0).add_scalar(prior());
    case.assert("--edges e.tsv --features f.tsv", "both", &["around"], &wanted, EXACT);
}

#[test]
fn roles_is_a_ridge_on_soft_bins_of_degrees() {
    let case = Case::new();
    let bins = |values: &Matrix| {
        let levels = values.map(|value| (256.0 * value).round());
        let share = |holds: &dyn Fn(f64) -> bool| levels.iter().filter(|&&it| holds(it)).count() as f64 / POINTS as f64;
        let rank = |point: usize| (share(&|it| it < levels[point]) + share(&|it| it <= levels[point])) / 2.0;
        let bin = |point, bin: usize| (-0.5 * ((rank(point) - bin as f64 / 5.0) / 0.16).powi(2)).exp();
        unit_rows(&Matrix::from_fn(POINTS, 6, bin))
    };
    let logs = Matrix::from_columns(&[case.graph.degrees().map(|degree| (degree + 2.0).ln())]);
    let features = side_by_side(&[
        with_spread(&bins(&logs), 1.0),
        with_spread(&case.graph.neighbours_mean(&bins(&logs)), 0.7),
        with_spread(&bins(&case.graph.neighbours_mean(&logs)), 0.5),
    ]);
    let wanted = standardised(&ridge(&features, 3.0), 0.0).add_scalar(prior());
    case.assert("--edges e.tsv", "links", &["roles"], &wanted, EXACT);
}

#[test]
fn ties_is_a_ridge_on_a_points_neighbours_as_words() {
    let case = Case::new();
    let wanted = standardised(&view_ridge(&tf_idf(&case.graph.with_self)), 0.0).add_scalar(prior());
    case.assert("--edges e.tsv", "links", &["ties"], &wanted, ROUNDED);
}

/// For each point, 30 of these tokens, half of them from the half that its class favours.
fn draw_texts(tokens: &[&'static str]) -> Vec<Vec<&'static str>> {
    let mut random = seeded(3);
    let mut draw = |point: usize| {
        let favoured = tokens.chunks(tokens.len() / 2).nth(point % 2).unwrap();
        *if random.random_bool(0.5) { favoured } else { tokens }.choose(&mut random).unwrap()
    };
    (0..POINTS).map(|point| (0..30).map(|_| draw(point)).collect()).collect()
}

#[test]
fn style_is_a_ridge_on_the_rates_and_pairs_of_common_words_marks_and_shapes() {
    let case = Case::new();
    // The last two texts have 495 further words, so that no word of a single text is among the 500 commonest.
    let filler = Vec::from_iter((0..495).map(|number| crate::pooled::word("f", number)));
    let drawn = draw_texts(&["the", "of", "You", ",", "7", "rare", "and", "you", "we", "!", "Rare", "RARE"]);
    let mut texts = Vec::from_iter(drawn.iter().map(|text| Vec::from_iter(text.iter().map(|&it| it.to_owned()))));
    for text in &mut texts[POINTS - 2..] {
        text.extend(filler.iter().cloned());
    }
    let mut rare_words = 0;
    let mut written = |token: &String| {
        rare_words += 1;
        match token.as_str() {
            "rare" | "Rare" => crate::pooled::word(token, rare_words),
            "RARE" => crate::pooled::word(token, rare_words).to_uppercase(),
            "7" => rare_words.to_string(),
            _ => token.clone(),
        }
    };
    case.write_documents(
        texts.iter().map(|text| json!({"text": Vec::from_iter(text.iter().map(&mut written)).join(" ")})),
    );
    let shapes = |text: &Vec<String>| Vec::from_iter(text.iter().map(|token| token.replace("You", "you")));
    let singles = counts(texts.iter().map(|text| shapes(text).into_iter().map(|shape| (shape, 1.0)).collect()));
    let pairs = counts(texts.iter().map(|text| {
        let before = ["^".to_owned()].into_iter().chain(shapes(text));
        before.zip(shapes(text)).map(|pair| (pair, 1.0)).collect()
    }));
    let rows = unit_rows(&side_by_side(&[unit_rows(&singles.map(f64::sqrt)), tf_idf(&pairs)]));
    case.assert("d.jsonl", "words", &["style"], &standardised(&view_ridge(&rows), 0.0), ROUNDED);
}

#[test]
fn pieces_is_a_ridge_on_character_4_grams_and_marks() {
    let case = Case::new();
    let texts =
        draw_texts(&["Brewing", "brewed", "thé", "a", "🍵", "?", "roasting", "roasted", "café", "of", "☕", "42"]);
    case.write_documents(texts.iter().map(|text| json!({"text": text.join(" ")})));
    let pieces = |token: &&str| {
        let marked = Vec::from_iter(format!("<{}>", token.to_lowercase()).chars());
        let pieces = Vec::from_iter(marked.windows(marked.len().min(4)).map(|piece| (piece.to_vec(), 1.0)));
        if *token == "42" { Vec::new() } else { pieces }
    };
    let rows = tf_idf(&counts(texts.iter().map(|text| text.iter().flat_map(pieces).collect())));
    case.assert("d.jsonl", "words", &["pieces"], &standardised(&view_ridge(&rows), 0.0), ROUNDED);
}

#[test]
fn markup_is_a_ridge_on_the_shape_of_a_url() {
    let case = Case::new();
    let parts = draw_texts(&["2024", "green-tea", "17", "tea", "x1y", "~ann"]);
    let paths = Vec::from_iter(parts.iter().enumerate().map(|(point, parts)| &parts[..1 + point % 3]));
    let document = |(point, path): (usize, &&[&str])| json!({"url": format!("https://site{point}.example/{}", path.join("/")), "text": "green tea"});
    case.write_documents(paths.iter().enumerate().map(document));
    // Each of those parts has a shape of its own.
    let traits = |path: &&[&str]| {
        let place = |depth: usize| if depth + 1 == path.len() { "last" } else { ["first", "middle"][depth] };
        let shapes = path.iter().enumerate().map(|(depth, part)| format!("{} {part}", place(depth)));
        shapes.chain([path.len().to_string()]).map(|name| (name, 1.0)).collect()
    };
    let rows = tf_idf(&counts(paths.iter().map(traits)));
    case.assert("d.jsonl", "words", &["markup"], &standardised(&view_ridge(&rows), 0.0), ROUNDED);
}

/// Gives each point a text with a word of its own, and the encoder `tiny` a vector for it. Returns those, centred.
///
/// They lie along a line, on which each class has one half. So no point has two others that are nearly tied for its
/// tenth nearest.
fn write_encoded_texts(case: &Case) -> Matrix {
    const WINDOW: usize = 14;
    let place = |point: usize| point % 2 * POINTS / 2 + point / 2 * 7 % (POINTS / 2);
    let value = |point, at: usize| f64::from((place(point)..place(point) + WINDOW).contains(&at)) * [1.0, -1.0][at % 2];
    let vectors = Matrix::from_fn(POINTS, POINTS + 20, value);
    let words = Vec::from_iter((0..POINTS).map(|point| crate::pooled::word("w", point)));
    write_mean_of_words(&case.folder, &words, &Vec::from_iter(vectors.transpose().iter().map(|value| *value as f32)));
    case.write_documents(words.iter().map(|word| json!({"text": format!("green tea {word}")})));
    unit_rows(&centred(&vectors))
}

/// Nyström's approximation from the labelled points, with a jitter of 1e-3.
fn exponential_kernel(vectors: &Matrix) -> Matrix {
    let to_given = (vectors * vectors.rows(0, GIVEN).transpose()).map(|cosine| (2.0 * (cosine - 1.0)).exp());
    let among = to_given.rows(0, GIVEN) + 1e-3 * Matrix::identity(GIVEN, GIVEN);
    &to_given * among.try_inverse().unwrap() * to_given.transpose()
}

#[test]
fn meaning_is_a_kernel_ridge_on_the_encoders_vectors_and_their_leading_components() {
    let case = Case::new();
    let vectors = write_encoded_texts(&case);
    let components = 0.3 * at_all_widths(&along_singular_vectors(&vectors));
    let products = exponential_kernel(&vectors) + &components * components.transpose();
    let inputs = "d.jsonl --encoder tiny --set encoder.meaning=1 --set encoder.alike=0";
    case.assert(inputs, "words", &[], &standardised(&kernel_ridge(&products, 0.15), 0.0), EXACT);
}

#[test]
fn alike_is_a_kernel_ridge_on_the_vectors_after_smoothing_over_ten_neighbours() {
    let case = Case::new();
    let vectors = write_encoded_texts(&case);
    let cosines = &vectors * vectors.transpose();
    let nearest = |point: usize| {
        let mut others = Vec::from_iter((0..POINTS).filter(|&other| other != point));
        others.sort_by(|&a, &b| cosines[(point, b)].total_cmp(&cosines[(point, a)]));
        assert!(cosines[(point, others[9])] - cosines[(point, others[10])] > 0.01);
        others.into_iter().take(10).map(move |other| (point.min(other), point.max(other)))
    };
    let graph = Graph::new(POINTS, &Vec::from_iter((0..POINTS).flat_map(nearest)));
    let smoothed = unit_rows(&centred(&unit_rows(&graph.smoothed(&vectors))));
    let inputs = "d.jsonl --encoder tiny --set encoder.meaning=0 --set encoder.alike=1";
    case.assert(inputs, "words", &[], &standardised(&kernel_ridge(&exponential_kernel(&smoothed), 0.3), 0.0), EXACT);
}

#[test]
fn overlap_holds_back_a_class_whose_walks_hardly_reach_a_point() {
    let case = Case::new();
    // The second class's labels have words of their own, and only one of them shares a word with any other point.
    let own = |point: usize| if point % 2 == 1 && point < GIVEN { 100 } else { 0 };
    let mut words = Vec::from_iter(planted(5, POINTS, 2).into_iter().map(|it| (it.0, it.1 + own(it.0), 1.0)));
    words.extend([(1, 200, 1.0), (20, 200, 1.0)]);
    words.extend((1..GIVEN).step_by(2).flat_map(|point| (300..320).map(move |word| (point, word, 1.0))));
    case.folder.write("f.tsv", members_table(&words));
    let of_point = |point: usize| Vec::from_iter(words.iter().filter(|it| it.0 == point).map(|it| (it.1, 1.0)));
    let counts = counts((0..POINTS).map(of_point));
    let shares = naive::shares(&counts);
    let totals = shares.row_sum();
    let step = &shares * each_cell(&shares, |_, word, share| share / totals[word]).transpose();
    let known = &counts * Scores::from_vec(rarities(&counts));
    let unknown = |point: usize| (of_point(point).len() as f64 - counts.row(point).sum()) * (POINTS as f64).ln_1p();
    let visits = [0, 1].map(|class| {
        let is_start = |point: usize| f64::from(point < GIVEN && point % 2 == class) / COUNTS[class];
        let start = |point: usize| is_start(point) * known[point] / (known[point] + unknown(point));
        &step * (&step * Scores::from_fn(POINTS, |point, _| start(point)))
    });
    let penalty = |own: f64, other: f64| (3.0 * (own / (0.03 * other)).ln()).clamp(-20.0, 0.0);
    let vetoes = visits[0].zip_map(&visits[1], |first, second| penalty(first, second) - penalty(second, first));
    assert!(vetoes.iter().filter(|&&veto| veto > 1.0).count() > 20);
    let wanted = standardised(&ridge(&tf_idf(&counts), 0.3), 0.0) + vetoes;
    case.assert("--features f.tsv", "words", &["pairs", "overlap"], &wanted, ROUNDED);
}

#[test]
fn propagation_is_the_method_of_that_name_with_its_log_odds_evened_out() {
    let case = Case::new();
    let alone =
        case.folder.results("run --edges e.tsv --labels l.tsv --config propagation --probabilities --tolerance 1e-6");
    let log_odds = |results: &Results| {
        let rows = (GIVEN..POINTS).map(|point| &results[&format!("p{point}")]);
        Vec::from_iter(rows.map(|row| (row.p["c00"] / row.p["c01"]).ln()))
    };
    let median = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() / 2]
    };
    let raw = log_odds(&alone);
    let centred = Vec::from_iter(raw.iter().map(|value| value - median(&raw)));
    let typical = median(&Vec::from_iter(centred.iter().map(|value| value.abs())));
    let flags = only("links", &[]) + " --set pool.links.propagation=1";
    let pooled = log_odds(&case.folder.results(&format!("run --edges e.tsv --labels l.tsv {flags}")));
    let found = Scores::from_vec(pooled).add_scalar(-prior());
    let wanted = Scores::from_vec(centred).map(|value| value / (value.abs() + typical));
    assert!(found.norm() > 5.0 && (found.normalize() - wanted.normalize()).amax() < EXACT);
}
