//! The default method: the pool on data of each kind.

use crate::harness::*;
use rand::RngExt;
use std::collections::BTreeSet;

/// A word of letters, as digits would only count as a number.
pub fn word(kind: &str, number: usize) -> String {
    kind.chars().chain(number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a'))).collect()
}

/// Words of a topic among words of none, the first of each the commonest.
pub fn text(seed: usize, topic: usize, own_words: usize) -> String {
    let mut random = seeded(seed as u64);
    let mut draw = |kind: &str, size: f64| word(kind, (size * random.random::<f64>().powi(2)) as usize);
    let topic = word("", topic).repeat(3);
    Vec::from_iter((0..own_words + 14).map(|n| if n < own_words { draw(&topic, 60.0) } else { draw("zz", 300.0) }))
        .join(" ")
}

pub fn documents(prefix: &str, texts: impl Iterator<Item = String>) -> String {
    texts.enumerate().map(|(n, text)| format!("{{\"id\": \"{prefix}{n}\", \"text\": \"{text}\"}}\n")).collect()
}

/// Each point links to `degree` others, of the class `shift` places on with the chance `purity`, and else of any.
pub fn edges(points: usize, classes: usize, degree: usize, shift: usize, purity: f64) -> Vec<(usize, usize)> {
    let mut random = seeded(7);
    let mut pairs = BTreeSet::new();
    for point in (0..points).flat_map(|point| std::iter::repeat_n(point, degree)) {
        let class = if random.random_bool(purity) { point + shift } else { random.random_range(0..classes) };
        let other = random.random_range(0..points / classes) * classes + class % classes;
        pairs.extend((other != point).then_some((point.min(other), point.max(other))));
    }
    pairs.into_iter().collect()
}

pub fn edges_table(edges: &[(usize, usize)]) -> String {
    edges.iter().fold("source\ttarget\n".to_owned(), |table, (a, b)| table + &format!("p{a}\tp{b}\n"))
}

/// Point i has the class i mod `classes`, in `truth` too, and the first `labels` are given.
fn corpus(points: usize, classes: usize, labels: usize, own_words: usize) -> Folder {
    let folder = Folder::new();
    folder.write("d.jsonl", documents("p", (0..points).map(|point| text(point, point % classes, own_words))));
    folder.write("l.tsv", labels_table(labels, classes));
    folder.write("truth", labels_table(points, classes));
    folder
}

fn share_of(summary: &serde_json::Value, expert: &str) -> f64 {
    let experts = summary["experts"].as_array().unwrap();
    experts.iter().find(|trust| trust["expert"] == expert).unwrap()["share"].as_f64().unwrap()
}

/// The flags that leave only these experts in a table of `[pool]`, each with a weight of 1, and hold no label back.
pub fn only(table: &str, experts: &[&str]) -> String {
    let defaults: toml::Table = include_str!("../../configs/default.toml").parse().unwrap();
    let flag = |name: &String| format!(" --set pool.{table}.{name}={}", u8::from(experts.contains(&name.as_str())));
    let flags: String = defaults["pool"][table].as_table().unwrap().keys().map(flag).collect();
    format!("--probabilities --tolerance 1e-6 --set validation.folds=0 --set duplicates.find=false{flags}")
}

#[test]
fn a_rare_class_with_as_many_labels_leaves_the_common_one_alone() {
    let folder = Folder::new();
    let class = |point: usize| usize::from(point % 20 == 1);
    folder.write("d.jsonl", documents("p", (0..400).map(|point| text(point, class(point), 8))));
    let row = |point: usize| format!("p{point}\tc{}\n", class(point));
    folder.write("l.tsv", (0..5).flat_map(|n| [20 * n, 20 * n + 1]).map(row).collect::<String>());
    folder.write("truth", "id\tlabel\n".to_owned() + &(0..400).map(row).collect::<String>());
    let error = folder.error(&folder.results("run d.jsonl --labels l.tsv"), "truth");
    assert!(error < 0.2, "{error}");
}

#[test]
fn links_count_for_against_or_not_at_all_as_the_labels_show() {
    let folder = corpus(600, 2, 150, 1);
    let run = |shift: usize, purity: f64| {
        folder.write("e.tsv", edges_table(&edges(600, 2, 4, shift, purity)));
        let error = folder.error(&folder.results("run d.jsonl --edges e.tsv --labels l.tsv --summary s"), "truth");
        (error, share_of(&folder.json("s"), "hop1"))
    };
    let words_alone = folder.error(&folder.results("run d.jsonl --labels l.tsv"), "truth");
    let [(alike, _), (unlike, hop), (random, _)] = [run(0, 0.8), run(1, 0.8), run(0, 0.0)];
    assert!(alike < 0.02 && unlike <= words_alone / 2.0 && hop < 0.0, "{alike} {unlike} {hop} {words_alone}");
    assert!(random < words_alone + 0.04, "{random} {words_alone}");
    assert!(folder.says(0, "run d.jsonl --labels l.tsv").contains("pooled, trusting "));
}

#[test]
fn a_mix_of_all_inputs_is_labelled_alike_by_any_workers_and_budget() {
    let folder = corpus(450, 3, 30, 2);
    let mut random = seeded(2);
    let vector = |point: usize| {
        format!("p{point}\t{}\t{}\n", random.random::<f64>() + 0.4 * (point % 3) as f64, random.random::<f64>())
    };
    folder.write("v.tsv", (0..450).map(vector).collect::<String>());
    folder.write("e.tsv", edges_table(&edges(450, 3, 2, 0, 0.5)));
    folder.write("m.tsv", members_table(&planted(3, 450, 3)));
    let inputs = "d.jsonl --vectors v.tsv --edges e.tsv --memberships m.tsv --labels l.tsv --probabilities";
    let job = format!("run {inputs} --set pool.sample_points=150");
    let wanted = folder.run(&format!("{job} --workers 1"));
    let words_alone = folder.error(&folder.results("run d.jsonl --labels l.tsv --set pool.sample_points=150"), "truth");
    let error = folder.error(&parse_results(&wanted), "truth");
    assert!(error < 0.6 * words_alone, "{error} {words_alone}");
    for options in ["--workers 3", "--workers 1 --memory 32M", "--workers 2 --processes 2"] {
        assert_eq!(folder.run(&format!("{job} {options}")), wanted, "{options}");
    }
}

#[test]
fn the_summary_counts_each_nodes_memberships_with_and_without_links() {
    let folder = corpus(200, 3, 30, 2);
    folder.write("e.tsv", edges_table(&edges(200, 3, 2, 0, 0.5)));
    for inputs in ["d.jsonl", "d.jsonl --edges e.tsv"] {
        let summary = folder.summary(&format!("run {inputs} --labels l.tsv --workers 1 --processes 2"));
        let per_node: Vec<u64> = serde_json::from_value(summary["memberships_per_node"].clone()).unwrap();
        assert_eq!(per_node.len(), 2);
        assert_eq!(summary["memberships"], per_node.iter().sum::<u64>());
        assert!(summary["seconds_per_sweep"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_point_outside_the_sample_is_scored_as_a_new_one_is() {
    let folder = corpus(500, 3, 30, 4);
    let solved = folder.results("run d.jsonl --labels l.tsv --store s --probabilities --set pool.sample_points=150");
    assert!(folder.error(&solved, "truth") < 0.05);
    folder.write("new.jsonl", documents("n", (0..500).map(|point| text(point, point % 3, 4))));
    let predicted = folder.results("predict --store s new.jsonl --probabilities");
    let is_same =
        |(id, row): &(&String, &Row)| (row.p["c00"].ln() - solved[&id.replace('n', "p")].p["c00"].ln()).abs() < 1e-3;
    // The others are in the sample, where a point's own words do not speak for it.
    assert!((270..400).contains(&predicted.iter().filter(is_same).count()));

    let explained: serde_json::Value = serde_json::from_str(&folder.run("explain --store s p77 --json")).unwrap();
    let total = |part: &str| {
        explained[part].as_array().unwrap().iter().map(|it| it["contribution"].as_f64().unwrap()).sum::<f64>()
    };
    let lead = (solved["p77"].p["c02"] / solved["p77"].p[explained["rival"].as_str().unwrap()]).ln();
    assert!((total("regions") + explained["baseline"].as_f64().unwrap() - lead).abs() < 1e-2, "{explained}");
    assert!((total("experts") / lead - 1.0).abs() < 0.3 && total("regions") > 0.5 * lead, "{explained}");
    assert!(explained["regions"][0]["region"].as_str().unwrap().starts_with("ccc"), "{explained}");
}

#[test]
fn new_points_take_their_neighbours_class_without_a_full_solve() {
    let folder = Folder::new();
    folder.write("e.tsv", edges_table(&edges(600, 2, 4, 0, 0.9)));
    folder.write("l.tsv", labels_table(40, 2));
    folder.run("run --edges e.tsv --labels l.tsv --store s --set update.most_drift=0.05");
    folder.write("new.tsv", "source\ttarget\na\tp101\na\tp103\na\tp105\nb\ta\nc\tb\nx\ty\n");
    assert_eq!(folder.results("predict --store s --edges new.tsv")["a"].label, "c01");
    assert!(folder.says(0, "update --store s --edges new.tsv").contains("local repair"));
    let updated = folder.results("export --store s");
    assert_eq!(["a", "b", "c", "x"].map(|id| updated[id].label.as_str()), ["c01", "c01", "c01", ""]);
    folder.write("gone.tsv", "id\nb\n");
    assert!(folder.says(0, "update --store s --remove gone.tsv").contains("local repair"));
    assert_eq!(folder.results("export --store s")["c"].status, "unreached");
}

#[test]
fn an_update_learns_the_words_of_a_class_that_had_one_page() {
    for config in ["default", "propagation"] {
        let folder = corpus(400, 2, 20, 6);
        folder.run(&format!("run d.jsonl --labels l.tsv --store s --config {config} --set update.most_drift=0.5"));
        let novel = |page: usize| Vec::from_iter((0..20).map(|n| word("qx", (page + n) % 25))).join(" ");
        folder.write("first.jsonl", documents("first", [novel(0)].into_iter()));
        folder.write("added.tsv", "id\tlabel\nfirst0\tnovel\n");
        folder.run("update --store s first.jsonl --add-labels added.tsv");
        folder.write("more.jsonl", documents("more", (1..9).map(novel)));
        folder.run("update --store s more.jsonl");
        let results = folder.results("export --store s");
        assert!((0..8).all(|page| results[&format!("more{page}")].label == "novel"), "{config}");
    }
}

#[test]
fn one_class_is_found_from_its_own_labels() {
    let folder = corpus(600, 6, 0, 6);
    folder.write("e.tsv", edges_table(&edges(600, 6, 5, 0, 0.9)));
    folder.write("l.tsv", (0..15).map(|n| format!("p{}\tc00\n", 6 * n)).collect::<String>());
    for input in ["d.jsonl", "--edges e.tsv"] {
        let results = folder.results(&format!("run {input} --labels l.tsv --background rest"));
        let is_wrong =
            |(id, row): &(&String, &Row)| (row.label == "c00") != (id[1..].parse::<usize>().unwrap() % 6 == 0);
        let wrong = results.iter().filter(is_wrong).count();
        // Finding nothing would get 85 wrong.
        assert!(wrong < 30, "{input}: {wrong}");
    }
}

#[test]
fn a_rare_class_is_told_from_its_near_misses() {
    let folder = Folder::new();
    let mut random = seeded(1);
    let mut rows = "point\tfeature\n".to_owned();
    for point in 0..24_000 {
        // One in 400 is wanted, and has words of two kinds. One in 40 has those of only one.
        let kinds = match point % 400 {
            0 => ["wide", "wide", "narrow"],
            1..=10 => ["wide"; 3],
            _ => ["any"; 3],
        };
        for kind in kinds.into_iter().chain(kinds) {
            rows += &format!("p{point}\t{kind}{}\n", random.random_range(0..if kind == "any" { 300 } else { 20 }));
        }
    }
    folder.write("f.tsv", rows);
    folder.write("l.tsv", String::from_iter((0..20).map(|n| format!("p{}\twanted\n", 400 * n))));
    let job = "run --features f.tsv --labels l.tsv --background other --set pool.sample_points=3000";
    folder.run(&format!("{job} --workers 1 --summary s.json -o one.tsv"));
    let results = parse_results(&folder.read("one.tsv"));
    assert!(folder.json("s.json")["details"]["shortlist"].as_u64() > Some(100));
    let kept = results.iter().filter(|(_, row)| row.status == "inferred" && row.label == "wanted");
    let kept = Vec::from_iter(kept.map(|(id, _)| id[1..].parse::<usize>().unwrap()));
    let right = kept.iter().filter(|point| point.is_multiple_of(400)).count();
    assert!(right >= 24 && kept.len() <= right + 4, "{right} of {} kept, of 40", kept.len());
    assert!(folder.run(&format!("{job} --workers 3")) == folder.read("one.tsv"));
}

#[test]
fn labels_from_a_keyword_rule_get_a_warning_and_random_ones_none() {
    let folder = corpus(900, 3, 90, 3);
    assert!(!folder.says(0, "run d.jsonl --labels l.tsv").contains("warning"));
    let keyword = |class: usize| word(&word("", class).repeat(3), 2);
    let has_keyword = |point: &usize| text(*point, point % 3, 3).split(' ').any(|word| word == keyword(point % 3));
    folder.write(
        "l.tsv",
        (0..900).filter(has_keyword).map(|point| format!("p{point}\tc{}\n", point % 3)).collect::<String>(),
    );
    let said = folder.says(0, "run d.jsonl --labels l.tsv");
    assert!(
        said.contains("unlike the rest") && (0..3).any(|class| said.contains(&format!("`{}`", keyword(class)))),
        "{said}"
    );
}

#[test]
fn soft_labels_and_labelled_regions_teach_the_pool() {
    let folder = corpus(300, 2, 0, 5);
    let row = |point: usize| format!("p{point}\tc0{}\t0.8\np{point}\tc0{}\t0.2\n", point % 2, 1 - point % 2);
    folder.write("l.tsv", "id\tlabel\tprobability\n".to_owned() + &(0..10).map(row).collect::<String>());
    folder.write("r.tsv", "region\tlabel\naaad\tc00\nbbbd\tc01\n");
    for labels in ["--labels l.tsv", "--region-labels r.tsv"] {
        let error = folder.error(&folder.results(&format!("run d.jsonl {labels}")), "truth");
        assert!(error < 0.03, "{labels}: {error}");
    }
}

#[test]
fn labels_that_cannot_predict_each_other_still_label_their_topics() {
    // Each of twelve topics has one label. A topic shares a few words with the next, which is of another class.
    let folder = Folder::new();
    let texts = (0..360).map(|point| text(point, point % 12, 20) + " " + &text(point + 1000, (point + 1) % 12, 3));
    folder.write("d.jsonl", documents("p", texts));
    folder.write("l.tsv", labels_table(12, 3));
    folder.write("truth", labels_table(360, 3));
    let error = folder.error(&folder.results("run d.jsonl --labels l.tsv"), "truth");
    assert!(error < 0.2, "{error}");
}

#[test]
fn many_classes_hold_back_only_enough_folds_and_are_labelled_as_well() {
    let (points, classes) = (12_600, 40);
    let folder = Folder::new();
    folder.write("e.tsv", edges_table(&edges(points, classes, 3, 0, 0.8)));
    folder.write("l.tsv", labels_table(800, classes));
    folder.write("truth", labels_table(points, classes));
    let errors = [("", 320), ("--set pool.enough_held_back=0", 800)].map(|(flags, held_back)| {
        let summary = folder.summary(&format!("run --edges e.tsv --labels l.tsv -o {held_back}.tsv {flags}"));
        assert_eq!(summary["held_back"], held_back);
        folder.error(&parse_results(&folder.read(&format!("{held_back}.tsv"))), "truth")
    });
    assert!(errors[0] < errors[1] + 0.01, "{errors:?}");
}
