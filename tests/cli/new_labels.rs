//! Under the default method, a few new labels are added to the stored results without a full solve.

use crate::harness::*;
use crate::pooled::{documents, edges, edges_table, only, text, word};

const POINTS: usize = 900;
const GIVEN: usize = 90;

/// Each six pages in a row share three words, which say nothing of their classes.
fn page(point: usize) -> String {
    let shared = Vec::from_iter(["qx", "qy", "qz"].map(|kind| word(kind, point / 6)));
    format!("{} {}", text(point, point % 3, 2), shared.join(" "))
}

/// Three classes, with words and with links. The store `s` is solved from these `inputs`.
fn solved(inputs: &str) -> Folder {
    let folder = Folder::new();
    folder.write("d.jsonl", documents("p", (0..POINTS).map(page)));
    folder.write("e.tsv", edges_table(&edges(POINTS, 3, 2, 0, 0.7)));
    folder.write("l.tsv", labels_table(GIVEN, 3));
    folder.run(&format!("run {inputs} --labels l.tsv --store s"));
    folder
}

/// The scope of an update of `store` with these rows.
fn add(folder: &Folder, store: &str, rows: &str) -> String {
    folder.write("new.tsv", format!("id\tlabel\n{rows}\n"));
    let summary = folder.summary(&format!("update --store {store} --add-labels new.tsv"));
    summary["scope"].as_str().unwrap().to_owned()
}

fn results(folder: &Folder) -> Results {
    folder.results("export --store s --probabilities")
}

/// The point whose class is least sure. Unfamiliar ones have a lower confidence still.
fn least_sure(results: &Results) -> String {
    let ids = (GIVEN..POINTS).map(|point| format!("p{point}")).filter(|id| results[id].confidence.unwrap() > 0.34);
    ids.min_by(|a, b| results[a].confidence.partial_cmp(&results[b].confidence).unwrap()).unwrap()
}

fn another_class(results: &Results, id: &str) -> &'static str {
    if results[id].label == "c00" { "c01" } else { "c00" }
}

#[test]
fn a_label_draws_the_pages_that_share_its_words_to_its_class() {
    let folder = solved("d.jsonl");
    let before = results(&folder);
    let id = least_sure(&before);
    let class = another_class(&before, &id);
    assert_eq!(add(&folder, "s", &format!("{id}\t{class}")), "local");
    let after = results(&folder);
    assert_eq!((after[&id].label.as_str(), after[&id].status.as_str()), (class, "given"));
    let lead = |row: &Row| (row.p[class] / row.p[&before[&id].label]).ln();
    let gain = |point: usize| lead(&after[&format!("p{point}")]) - lead(&before[&format!("p{point}")]);
    let labelled: usize = id[1..].parse().unwrap();
    let open = (GIVEN..POINTS).filter(|&point| point != labelled);
    let (near, far): (Vec<_>, Vec<_>) = open.partition(|point| point / 6 == labelled / 6);
    let typical = far.iter().map(|&point| gain(point).abs()).sum::<f64>() / far.len() as f64;
    let gains = Vec::from_iter(near.into_iter().map(gain));
    assert!(gains.iter().all(|&gain| gain > 3.0 * typical), "{gains:?} beside {typical}");
    assert!(folder.run("info --store s").contains("91 given"));
    folder.run("verify --store s");
}

#[test]
fn later_pages_are_scored_with_the_new_labels() {
    // Outside the small sample, a stored page is scored as a new one is. The model lacks `ridge` in the second store.
    for experts in ["", "--set pool.words.ridge=1e-9"] {
        let folder = solved(&format!("d.jsonl --set pool.sample_points=10 {experts}"));
        let before = results(&folder);
        for _ in 0..2 {
            let now = results(&folder);
            let id = least_sure(&now);
            assert_eq!(add(&folder, "s", &format!("{id}\t{}", another_class(&now, &id))), "local");
        }
        let after = results(&folder);
        let later = folder.results("predict --store s d.jsonl --probabilities");
        let differing = |stored: &Results| {
            let open = after.keys().filter(|id| after[*id].status == "inferred");
            open.filter(|id| (stored[*id].p["c00"] - later[*id].p["c00"]).abs() > 0.005).count()
        };
        let counts = [differing(&after), differing(&before)];
        assert!(counts[0] <= 15 && counts[1] > 100, "{experts}: {counts:?}");
    }
}

/// The root of the squared residuals of a least-squares line.
fn distance_from_line(pairs: &[[f64; 2]]) -> f64 {
    let means = [0, 1].map(|axis| pairs.iter().map(|pair| pair[axis]).sum::<f64>() / pairs.len() as f64);
    let moment = |a: usize, b: usize| pairs.iter().map(|it| (it[a] - means[a]) * (it[b] - means[b])).sum::<f64>();
    (moment(1, 1) - moment(0, 1).powi(2) / moment(0, 0)).max(0.0).sqrt()
}

#[test]
fn the_walks_and_the_hops_move_as_in_a_full_solve() {
    // The walks are exact. The hops pass on a change of the last pool, where a full solve takes the first.
    for (experts, within) in [(&["spread"][..], 1e-3), (&["spread", "hop1", "hop2"], 0.5)] {
        let folder = solved(&format!("--edges e.tsv {}", only("links", experts)));
        let before = results(&folder);
        let id = least_sure(&before);
        assert_eq!(add(&folder, "s", &format!("{id}\t{}", another_class(&before, &id))), "local");
        let added = results(&folder);
        folder.write("later.tsv", format!("source\ttarget\nlater\t{id}\n"));
        let later = || folder.results("predict --store s --edges later.tsv --probabilities")["later"].p["c00"];
        let later_added = later();
        let full = folder.results("solve --store s --probabilities");
        // A full solve also moves the classes' biases and the experts' scales, which a line takes up.
        let distance = |results: &Results| {
            let open = full.keys().filter(|id| full[*id].status == "inferred");
            let lead = |row: &Row| (row.p["c00"] / row.p["c01"]).ln();
            distance_from_line(&Vec::from_iter(open.map(|id| [lead(&results[id]), lead(&full[id])])))
        };
        assert!(
            distance(&added) < within * distance(&before),
            "{experts:?}: {} of {}",
            distance(&added),
            distance(&before)
        );
        assert!((later_added - later()).abs() < 0.02, "{later_added} and {}", later());
    }
}

#[test]
fn far_from_all_labels_the_nearest_one_still_decides() {
    let folder = Folder::new();
    folder.write("e.tsv", edges_table(&Vec::from_iter((1..3000).map(|point| (point - 1, point)))));
    let label = |point: usize| format!("p{point}\tc0{}\n", point / 20);
    folder.write("l.tsv", format!("id\tlabel\n{}", String::from_iter((0..40).map(label))));
    folder.run(&format!("run --edges e.tsv --labels l.tsv --store s {}", only("links", &["spread"])));
    assert_eq!(add(&folder, "s", "p2039\tc00"), "local");
    let after = results(&folder);
    assert_eq!(["p1000", "p1080", "p2030", "p2999"].map(|id| after[id].label.as_str()), ["c01", "c00", "c00", "c00"]);
}

#[test]
fn any_workers_and_budget_add_a_label_alike() {
    let folder = solved("d.jsonl --edges e.tsv");
    let before = results(&folder);
    let id = least_sure(&before);
    let row = format!("{id}\t{}", another_class(&before, &id));
    let all = ["--workers 1", "--workers 3", "--workers 1 --memory 32M", "--processes 2 --workers 2"];
    let exported = Vec::from_iter(all.iter().enumerate().map(|(number, resources)| {
        folder.copy_in(&folder.path("s"), &format!("s{number}"));
        assert_eq!(add(&folder, &format!("s{number} {resources}"), &row), "local");
        folder.run(&format!("export --store s{number} --probabilities"))
    }));
    assert!(exported.iter().all(|text| *text == exported[0]));
}

#[test]
fn a_full_solve_follows_once_the_labels_have_grown_by_a_twentieth() {
    let folder = solved("d.jsonl");
    let first = results(&folder);
    let row = |point: usize| format!("p{point}\t{}", first[&format!("p{point}")].label);
    let scopes = Vec::from_iter((100..106).map(|point| add(&folder, "s", &row(point))));
    assert_eq!(scopes, ["local", "local", "local", "local", "full_solve", "local"]);
    assert_eq!(add(&folder, "s --set update.new_labels=0", &row(106)), "full_solve");
    let solved = folder.run("export --store s");
    assert_eq!(folder.run("solve --store s"), solved);
}

#[test]
fn a_class_with_few_labels_learns_from_each_by_a_full_solve() {
    let folder = solved("d.jsonl");
    assert_eq!(add(&folder, "s", "p860\tc03\np861\tc03\np862\tc03"), "full_solve");
    assert_eq!(add(&folder, "s", "p863\tc03"), "full_solve");
    assert_eq!(add(&folder, "s", "p859\tc03"), "local");
}

#[test]
fn a_correction_or_a_surprise_takes_a_full_solve() {
    let folder = solved("d.jsonl");
    let first = results(&folder);
    let sure = first.keys().find(|id| first[*id].status == "inferred" && first[*id].confidence.unwrap() > 0.9).unwrap();
    for row in ["p0\tc01".to_owned(), format!("{sure}\t{}", another_class(&first, sure))] {
        assert_eq!(add(&folder, "s", &row), "full_solve", "{row}");
        folder.run("labels undo --store s");
    }
    folder.write("later.jsonl", documents("later", [text(1, 1, 3)].into_iter()));
    assert_eq!(folder.summary("update --store s later.jsonl")["scope"], "local");
    assert_eq!(add(&folder, "s", &format!("{sure}\t{}", first[sure].label)), "full_solve");
}

#[test]
fn a_label_against_the_guess_is_disputed_and_can_be_undone() {
    let folder = solved("d.jsonl --edges e.tsv");
    let exported = folder.run("export --store s --probabilities");
    let before = results(&folder);
    let id = least_sure(&before);
    assert_eq!(add(&folder, "s", &format!("{id}\t{}", another_class(&before, &id))), "local");
    let disputed = folder.run("labels disputed --store s");
    assert!(disputed.lines().any(|line| line.starts_with(&format!("{id}\t"))), "{disputed}");
    folder.run("labels undo --store s");
    assert_eq!(folder.run("export --store s --probabilities"), exported);
}
