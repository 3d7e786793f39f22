//! Figures and confidences that hold for each class, whatever labels they come from.

use crate::harness::*;
use crate::pooled::{edges, edges_table};
use rand::RngExt;

const JOB: &str = "run --features f.tsv --labels l.tsv";

fn class_of(point: usize) -> &'static str {
    if point.is_multiple_of(10) { "rare" } else { "common" }
}

/// Points with twelve words, each of which is one of their class's own with this chance.
fn rare_class(points: usize, telling: f64, labelled: impl Iterator<Item = usize>) -> Folder {
    let mut random = seeded(1);
    let mut rows = "point\tfeature\n".to_owned();
    for point in (0..points).flat_map(|point| [point; 12]) {
        let pool =
            if random.random_bool(telling) { class_of(point) } else { ["rare", "common"][random.random_range(0..2)] };
        rows += &format!("p{point}\t{pool}{}\n", random.random_range(0..20));
    }
    let folder = Folder::new();
    folder.write("f.tsv", rows);
    folder.write("l.tsv", String::from_iter(labelled.map(|point| format!("p{point}\t{}\n", class_of(point)))));
    folder
}

#[test]
fn labels_that_were_balanced_by_hand_give_the_precision_among_all_points() {
    let folder = rare_class(3000, 0.35, (0..100).flat_map(|pair| [10 * pair, 10 * pair + 1]));
    let results = folder.results(&format!("{JOB} --summary s.json"));
    let found = Vec::from_iter(results.iter().filter(|(_, row)| row.status == "inferred" && row.label == "rare"));
    let hits = found.iter().filter(|(id, _)| id.ends_with('0')).count() as f64;
    let precision = hits / found.len() as f64;
    let claimed = found.iter().map(|(_, row)| row.confidence.unwrap()).sum::<f64>() / found.len() as f64;
    assert!((claimed - precision).abs() < 0.15, "{claimed} for {precision}");
    let summary = folder.json("s.json");
    let figure = |name: &str| summary["held_back_by_class"]["rare"][name].as_f64().unwrap();
    assert!((figure("precision") - precision).abs() < 0.15, "{} for {precision}", figure("precision"));
    assert!((figure("recall") - hits / 200.0).abs() < 0.15, "{} for {}", figure("recall"), hits / 200.0);
    assert_eq!((figure("labels"), &summary["majority_error"]), (100.0, &0.5.into()));
}

#[test]
fn a_result_that_is_no_better_than_the_commonest_class_says_so() {
    let folder = rare_class(600, 0.0, 0..200);
    let said = folder.says(0, &format!("{JOB} -o r.tsv --store s"));
    assert!(said.contains("always naming common: 10.0%") && said.contains("no better"), "{said}");
    assert!(folder.run("report --store s").contains("no better"));
}

#[test]
fn accepting_disputes_does_not_improve_the_estimate() {
    let folder = rare_class(600, 0.3, 0..200);
    let before = folder.summary(&format!("{JOB} -o r.tsv --store s"));
    let accept =
        |dispute: &serde_json::Value| ["id", "suggested"].map(|key| dispute[key].as_str().unwrap()).join("\t") + "\n";
    folder.write("accepted.tsv", String::from_iter(before["disputed"].as_array().unwrap().iter().map(accept)));
    let after = folder.summary("update --store s --add-labels accepted.tsv");
    let [before_error, error] = [&before, &after].map(|summary| summary["held_back_error"].as_f64().unwrap());
    // Ten labels in 200 would take 0.05 off.
    assert!(after["revised_labels"].as_u64() >= Some(8) && error > before_error - 0.025, "{before_error}: {after}");
}

#[test]
fn equal_evidence_is_a_tie() {
    let folder = Folder::new();
    folder.write(
        "d.jsonl",
        String::from_iter((0..100).map(|n| format!("{{\"id\":\"p{n}\",\"text\":\"one and the same text\"}}\n"))),
    );
    folder.write("l.tsv", String::from_iter((0..80).map(|n| format!("p{n}\t{}\n", ["a", "b"][n % 2]))));
    let row = &folder.results("run d.jsonl --labels l.tsv")["p99"];
    assert_eq!((&row.status[..], row.confidence), ("tie", Some(0.5)));
}

#[test]
fn leaves_on_a_hub_between_two_classes_are_a_toss_up() {
    let folder = Folder::new();
    let leaves = (0..2000).map(|leaf| format!("hub\tleaf{leaf}\n"));
    let table = edges_table(&edges(400, 2, 4, 0, 1.0)) + "hub\tp0\nhub\tp1\n" + &String::from_iter(leaves);
    folder.write("e.tsv", table);
    folder.write("l.tsv", labels_table(100, 2));
    let results = folder.results("run --edges e.tsv --labels l.tsv");
    assert!(
        results["leaf7"].confidence < Some(0.6) && results["p399"].confidence > Some(0.9),
        "{:?}",
        results["leaf7"]
    );
}

#[test]
fn labels_on_equal_texts_decide_nothing_about_another_text() {
    let folder = Folder::new();
    let texts = ["the update", "the update", "the update", "the update", "an update"];
    let lines = texts.iter().enumerate().map(|(n, text)| format!("{{\"id\":\"p{n}\",\"text\":\"{text}\"}}\n"));
    folder.write("d.jsonl", String::from_iter(lines));
    folder.write("l.tsv", "p0\ta\np2\tb\n");
    let results = folder.results("run d.jsonl --labels l.tsv --probabilities");
    for id in ["p1", "p3", "p4"] {
        assert!((results[id].p["a"] - 0.5).abs() < 0.01, "{id}: {:?}", results[id]);
    }
}
