//! Pages on a subject that no label covers, and cuts of new documents.

use crate::harness::*;
use crate::serve::Server;
use rand::RngExt;
use serde_json::{Value, json};

/// Posts about cats and dogs in turn. Each has five words of its class, and twenty on the `subject`.
fn posts(name: &str, count: usize, subject: &str) -> String {
    let mut random = seeded(count as u64);
    let mut post = |number: usize| {
        let stems = [["cat", "dog"][number % 2]; 5].into_iter().chain([subject; 20]);
        let letters = |index: u8| String::from_iter([index / 10, index % 10].map(|digit| char::from(b'a' + digit)));
        let words = Vec::from_iter(stems.map(|stem| format!("{stem}{}", letters(random.random_range(0..50)))));
        format!("{}\n", json!({ "id": format!("{name}{number}"), "text": words.join(" ") }))
    };
    (0..count).map(&mut post).collect()
}

fn solved() -> Folder {
    let folder = Folder::new();
    folder.write("d.jsonl", posts("p", 200, "pet"));
    folder.write("l.tsv", String::from_iter((0..40).map(|post| format!("p{post}\t{}\n", ["cat", "dog"][post % 2]))));
    folder.write("usual.jsonl", posts("u", 20, "pet"));
    folder.write("strange.jsonl", posts("s", 21, "law"));
    folder.run("run d.jsonl --labels l.tsv --store s -o r.tsv");
    folder.run("model --store s -o m");
    folder
}

#[track_caller]
fn assert_names_the_new_words(said: &str) {
    let words = said.split_once("with words such as ").and_then(|(_, rest)| rest.split_once(';')).expect(said).0;
    assert!(words.split(", ").filter(|word| word.starts_with("law")).count() == 8, "{said}");
}

#[test]
fn a_new_subject_is_counted_doubted_and_offered() {
    let folder = solved();
    for command in ["apply --model m -o a.jsonl", "predict --store s -o p.tsv", "update --store s"] {
        assert_eq!(folder.summary(&format!("{command} usual.jsonl"))["unfamiliar_share"], 0.0, "{command}");
        let summary = folder.summary(&format!("{command} strange.jsonl"));
        assert_eq!(summary["unfamiliar_share"], 1.0, "{command}");
        assert_names_the_new_words(&summary["warnings"].to_string());
    }
    let results = folder.results("export --store s");
    assert!(results["u0"].confidence > Some(0.7) && results["s0"].confidence <= Some(0.5), "{:?}", results["u0"]);
    assert!(folder.run("suggest --store s -n 5").contains("\ns"));
}

#[test]
fn watch_names_the_new_words_also_when_the_store_has_them_already() {
    let folder = solved();
    folder.run("update --store s strange.jsonl");
    std::fs::create_dir(folder.path("in")).unwrap();
    folder.write("in/more.jsonl", posts("t", 12, "law"));
    let said = folder.says(0, "watch --store s in --once --settle 0 --workers 2");
    assert!(said.contains("unfamiliar: 12 of 12 new pages"), "{said}");
    assert_names_the_new_words(&said);
}

#[test]
fn a_new_subject_is_offered_though_its_guessed_class_has_many_labels() {
    let folder = Folder::new();
    folder.write("d.jsonl", posts("p", 1500, "pet"));
    // A third of these are wrong, so all posts are in some doubt.
    let label =
        |post: usize| format!("p{post}\t{}\n", ["cat", "dog"][(post + usize::from(post.is_multiple_of(3))) % 2]);
    folder.write("l.tsv", String::from_iter((0..400).map(label)));
    folder.write("strange.jsonl", posts("s", 21, "law"));
    folder.run("run d.jsonl --labels l.tsv --store s -o r.tsv");
    folder.run("update --store s strange.jsonl");
    let offered = folder.run("suggest --store s -n 10").matches("\ns").count();
    assert_eq!(offered, 5);
}

#[test]
fn the_server_counts_unfamiliar_documents_and_warns_once() {
    let folder = solved();
    let mut server = Server::start(&folder);
    let figures_after = |file: &str| {
        server.ask(200, "POST /api/predict", &format!("[{}]", folder.read(file).trim_end().replace('\n', ",")));
        let (_, metrics) = server.send("GET /metrics", &server.headers(), "");
        ["documents_total", "unfamiliar_total", "unfamiliar_share"].map(|name| {
            let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("inforeg_{name} ")));
            value.expect(&metrics).parse::<f64>().unwrap()
        })
    };
    assert_eq!(figures_after("usual.jsonl"), [20.0, 0.0, 0.0]);
    assert_eq!(figures_after("strange.jsonl"), [41.0, 21.0, 21.0 / 41.0]);
    assert_eq!(figures_after("strange.jsonl")[1], 42.0);
    // The share follows the latest documents.
    folder.write("many.jsonl", posts("m", 1000, "pet"));
    figures_after("many.jsonl");
    let [_, unfamiliar, share] = figures_after("many.jsonl");
    assert!(unfamiliar == 42.0 && share < 0.015, "{unfamiliar} {share}");
    let log = server.stop();
    assert_eq!(log.matches("unlike the labelled ones").count(), 1, "{log}");
    assert_names_the_new_words(&log);
}

#[test]
fn apply_cuts_new_documents_and_writes_their_scores() {
    let folder = solved();
    let scores = |options: &str| -> Vec<f64> {
        let written = folder.run(&format!("apply --model m usual.jsonl {options}"));
        let score = |line| serde_json::from_str::<Value>(line).unwrap()["p:cat"].as_f64().unwrap();
        let mut scores = Vec::from_iter(written.lines().map(score));
        scores.sort_by(|a, b| b.total_cmp(a));
        scores
    };
    let all = scores("--probabilities");
    assert_eq!(scores("--only cat --top 3"), all[..3]);
    assert_eq!(scores("--only cat --top 75% --workers 2"), all[..15]);
    let kept = scores("--only cat --recall 0.9");
    assert!((6..=11).contains(&kept.len()) && kept == all[..kept.len()], "{kept:?}");
    assert!(folder.says(2, "apply --model m usual.jsonl --only cat --top 3 -o out/").contains("one file"));
}
