//! Examples from outside teach a corpus, and are no part of it.

use crate::harness::*;
use rand::RngExt;
use serde_json::{Value, json};
use std::process::Command;

/// Six words on the `subject`, and fourteen that any text may have.
fn text(subject: &str, seed: usize) -> String {
    let mut random = seeded(seed as u64);
    let stems = [subject; 6].into_iter().chain(["any"; 14]);
    let letters = |index: u8| String::from_iter([index / 10, index % 10].map(|digit| char::from(b'a' + digit)));
    let word = |stem| format!("{stem}{}", letters(random.random_range(0..if stem == "any" { 200 } else { 30 })));
    Vec::from_iter(stems.map(word)).join(" ")
}

fn lines(documents: impl Iterator<Item = Value>) -> String {
    documents.map(|document| format!("{document}\n")).collect()
}

fn subject(page: usize) -> &'static str {
    ["cat", "dog"][page % 2]
}

fn corpus(pages: std::ops::Range<usize>) -> String {
    lines(pages.map(|page| json!({ "id": format!("p{page}"), "text": text(subject(page), page) })))
}

/// Their ids are those of pages of the other class.
fn examples(count: usize, classes: [&str; 2]) -> String {
    let example =
        |n: usize| json!({ "id": format!("p{}", n + 1), "text": text(subject(n), 9000 + n), "label": classes[n % 2] });
    lines((0..count).map(example))
}

fn taught() -> Folder {
    let folder = Folder::new();
    folder.write("d.jsonl", corpus(0..200));
    folder.write("e.jsonl", examples(30, ["cat", "dog"]));
    folder.run("run d.jsonl --examples e.jsonl --store s -o r.tsv");
    folder
}

#[track_caller]
fn assert_taught(results: &Results, pages: usize, classes: [&str; 2]) {
    assert_eq!(results.len(), pages);
    let wrong = results.iter().filter(|(id, row)| row.label != classes[id[1..].parse::<usize>().unwrap() % 2]);
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn examples_teach_and_are_in_no_result_count_or_figure() {
    let folder = taught();
    let results = folder.results("export --store s");
    assert_taught(&results, 200, ["cat", "dog"]);
    assert!(results.values().all(|row| row.status == "inferred" && row.confidence < Some(0.8)));
    let summary = folder.summary("solve --store s");
    for (key, wanted) in [("points", 200), ("examples", 30), ("given", 0), ("held_back", 0), ("calibrated_on", 0)] {
        assert_eq!(summary[key], wanted, "{key}");
    }
    assert_eq!(summary["class_sizes"], json!({ "cat": 100, "dog": 100 }));
    assert!(folder.says(2, "export --store s --only cat --recall 0.5").contains("the store's own points"));
    assert_eq!(folder.results("export --store s --only cat --top 50%").len(), 100);
    for command in ["suggest -n 300", "sample -n 300", "search cataa -n 300", "explore", "labels list", "report"] {
        assert!(!folder.run(&format!("{command} --store s")).contains("e.jsonl"), "{command}");
    }
    assert_eq!(folder.run("labels list --store s").lines().count(), 1);
}

#[test]
fn figures_rest_on_the_corpus_s_own_labels_beside_examples() {
    let folder = taught();
    folder.write("l.tsv", String::from_iter((0..24).map(|page| format!("p{page}\t{}\n", subject(page)))));
    let summary = folder.summary("solve --store s --labels l.tsv");
    for (key, wanted) in [("examples", 30), ("given", 24), ("held_back", 24), ("calibrated_on", 24)] {
        assert_eq!(summary[key], wanted, "{key}");
    }
    assert_eq!(summary["warnings"], json!([]));
}

#[test]
fn a_store_keeps_its_examples_until_others_replace_them() {
    let folder = taught();
    folder.write("new.jsonl", corpus(200..202));
    folder.write("l.tsv", "p0\tcat\n");
    let keeping = [
        "update --store s new.jsonl",
        "update --store s --labels l.tsv",
        "labels undo --store s",
        "compact --store s",
        "run d.jsonl new.jsonl --store s --workers 3",
        "build d.jsonl new.jsonl --store s",
        "solve --store s",
    ];
    for command in keeping {
        let summary = folder.summary(command);
        assert_eq!((&summary["points"], &summary["examples"]), (&json!(202), &json!(30)), "{command}");
    }
    folder.run("move --store s --to t");
    assert_taught(&folder.results("solve --store t"), 202, ["cat", "dog"]);
    folder.run("labels rename --store t cat lion");
    assert_taught(&folder.results("export --store t"), 202, ["lion", "dog"]);

    folder.write("other.jsonl", examples(20, ["puss", "hound"]));
    let summary = folder.summary("update --store s --examples other.jsonl");
    assert_eq!((&summary["examples"], &summary["changed"]), (&json!(20), &json!(202)));
    assert_taught(&folder.results("export --store s"), 202, ["puss", "hound"]);
    assert_taught(&folder.results("solve --store s --examples e.jsonl"), 202, ["cat", "dog"]);
    folder.write("none.jsonl", "");
    folder.write("l.tsv", "p0\tcat\np1\tdog\n");
    assert_eq!(folder.summary("solve --store s --labels l.tsv --examples none.jsonl")["examples"], 0);
}

#[test]
fn a_model_and_other_methods_learn_from_examples_alike_on_any_workers() {
    let folder = taught();
    folder.write("new.jsonl", corpus(200..220));
    folder.run("model --store s -o m");
    for (page, line) in folder.run("apply --model m new.jsonl").lines().enumerate() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["label"], subject(page));
    }
    let run = |options: &str| folder.results(&format!("run d.jsonl --examples e.jsonl --probabilities {options}"));
    assert_eq!(run("--workers 1"), run("--workers 3"));
    assert_taught(&run("--config propagation"), 200, ["cat", "dog"]);
}

#[test]
fn labelled_documents_teach_the_next_corpus_in_any_format() {
    let folder = Folder::new();
    folder.write("old.jsonl", corpus(500..600));
    folder.write("l.tsv", String::from_iter((500..530).map(|page| format!("p{page}\t{}\n", subject(page)))));
    folder.write("d.jsonl", corpus(0..200));
    folder.run("run old.jsonl --labels l.tsv --store old");
    let written = folder.run("labels examples --store old");
    let wanted = json!({ "id": "p501", "label": "dog", "url": null, "title": null, "text": text("dog", 501) });
    assert!(written.lines().any(|line| serde_json::from_str::<Value>(line).unwrap() == wanted), "{written}");
    assert_eq!(written.lines().count(), 30);
    for file in ["e.jsonl.gz", "e.csv", "e.tsv", "e.parquet"] {
        folder.run(&format!("labels examples --store old -o {file}"));
        assert_taught(&folder.results(&format!("run d.jsonl --examples {file} --store s")), 200, ["cat", "dog"]);
    }
    assert_eq!(folder.run("labels examples --store s").lines().count(), 30);
}

#[test]
fn labels_of_examples_may_be_numbers_booleans_and_lists() {
    let folder = Folder::new();
    folder.write("d.jsonl", corpus(0..200));
    let cases = [
        ([json!(0), json!(1)], ["0", "1"], ""),
        ([json!(true), json!(false)], ["true", "false"], ""),
        ([json!(["cat"]), json!(["dog"])], ["cat", "dog"], "--multi-label --set pool.least_chance=0.5"),
    ];
    for (labels, classes, options) in cases {
        folder.write(
            "e.jsonl",
            lines((0..30).map(|n| json!({ "text": text(subject(n), 9000 + n), "kind": labels[n % 2] }))),
        );
        let results = folder.results(&format!("run d.jsonl --examples e.jsonl --column label=kind {options}"));
        assert_taught(&results, 200, classes);
    }
}

#[test]
fn bad_examples_are_refused_with_their_place() {
    let folder = taught();
    folder.write("m.tsv", "a\tr\nb\tr\n");
    let good = r#"{"text": "cataa", "label": "cat"}"#;
    let cases = [
        (r#"{"text": "cataa"}"#.to_owned(), "no document has the field `label`"),
        (format!("{good}\n{{\"text\": \n{good}"), "bad.jsonl:"),
        (
            format!("{good}\n{}", r#"{"text": "dogaa", "label": ["dog", "cat"]}"#),
            "bad.jsonl:2: the example has several",
        ),
        (format!("{good}\n{}", r#"{"text": "dogaa", "label": "NA"}"#), "--missing-label"),
    ];
    for (content, complaint) in cases {
        folder.write("bad.jsonl", content + "\n");
        let said = folder.says(2, "solve --store s --examples bad.jsonl");
        assert!(said.contains(complaint), "{said}");
    }
    assert!(folder.says(2, "run --memberships m.tsv --examples e.jsonl").contains("pages or documents"));
    assert!(folder.says(2, "run d.jsonl --examples e.jsonl -o e.jsonl").contains("would replace the input"));
    assert_taught(&folder.results("export --store s"), 200, ["cat", "dog"]);
}

#[test]
fn examples_in_a_style_of_their_own_find_the_whole_of_their_class() {
    let folder = Folder::new();
    let subject = |page: usize| if page.is_multiple_of(10) { "cat" } else { ["dog", "hen", "cow"][page % 3] };
    let page = |page: usize| json!({ "id": format!("p{page}"), "text": text(subject(page), page) });
    folder.write("d.jsonl", lines((0..1500).map(page)));
    let example = |n: usize| json!({ "text": format!("REPORT (Wire) -- {} -- ALL RIGHTS RESERVED!", text("cat", 9000 + n)), "label": "cat" });
    folder.write("e.jsonl", lines((0..20).map(example)));
    let results = folder.results("run d.jsonl --examples e.jsonl --background other");
    let kept = Vec::from_iter(results.iter().filter(|(_, row)| row.label == "cat").map(|(id, _)| id));
    let right = kept.iter().filter(|id| id.ends_with('0')).count();
    assert!(right >= 140 && kept.len() <= 160, "{right} of {} kept, of 150", kept.len());
}

#[test]
fn the_guide_goes_from_twenty_examples_to_a_certified_corpus() {
    let folder = Folder::new();
    let blocks = include_str!("../../docs/guide/corpus.md").split("```sh\n").skip(1);
    let script: String = blocks.map(|rest| rest.split_once("```").unwrap().0).collect();
    let path = format!("{}:{}", program().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let output =
        Command::new("sh").args(["-ec", &script]).current_dir(folder.path("")).env("PATH", path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(folder.read("wanted.jsonl").lines().count(), 20);
    let audit = folder.run("audit --store sample.store sheet.tsv --precision 0.9 --json");
    assert_eq!(serde_json::from_str::<Value>(&audit).unwrap()["certified"], true, "{audit}");

    // These 90 pages are most of the class, and few of the suggested labels are among them.
    let said = folder.says(0, "export --store sample.store --only wanted --top 9% --summary cut.json");
    assert!(said.contains("recall at least") && folder.json("cut.json")["cut"]["recall"]["high"] == 1.0, "{said}");

    // The certificate holds for all three files, of which the store saw one.
    let truth = folder.read("truth.tsv");
    let wanted = Vec::from_iter(truth.lines().take(3000).filter_map(|line| line.strip_suffix("\twanted")));
    let kept = folder.read("filtered.warc");
    let kept = Vec::from_iter(kept.lines().filter_map(|line| line.strip_prefix("WARC-Target-URI: ")));
    let right = kept.iter().filter(|url| wanted.contains(url)).count();
    assert!(10 * right >= 9 * kept.len() && 2 * right > wanted.len(), "{right} of {}, of {}", kept.len(), wanted.len());
}
