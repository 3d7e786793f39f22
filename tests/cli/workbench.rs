//! From no labels to an audit: `explore`, `search`, `labels`, `sample` and `audit`.

use crate::harness::{Folder, seeded};
use rand::RngExt;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const TOPICS: [&str; 3] = ["tea", "bike", "rose"];

/// The store `s`, without labels. The page `teaN` has words that start with `tea`, and so on.
pub fn build_notes(folder: &Folder, pages: usize) {
    let mut random = seeded(3);
    let mut lines = String::new();
    for n in 0..pages {
        let topic = TOPICS[n % 3];
        let words: Vec<String> = (0..8).map(|_| format!("{topic}{}", random.random_range('a'..='z'))).collect();
        let title = format!("<img src=x onerror=f()> Note {n}");
        lines += &format!("{}\n", json!({ "id": format!("{topic}{n}"), "title": title, "text": words.join(", ") }));
    }
    folder.write("notes.jsonl", lines);
    folder.run("build notes.jsonl --store s");
}

fn column(table: &str, name: &str) -> Vec<String> {
    let position = table.lines().next().unwrap().split('\t').position(|cell| cell == name).unwrap();
    table.lines().skip(1).map(|line| line.split('\t').nth(position).unwrap().to_owned()).collect()
}

fn topic_of(id: &str) -> &str {
    id.trim_end_matches(char::is_numeric)
}

/// Each row of `labels list` as `id=label`, in order.
pub fn listed(folder: &Folder) -> String {
    let table = folder.run("labels list --store s");
    let rows = column(&table, "id").into_iter().zip(column(&table, "label"));
    Vec::from_iter(rows.map(|(id, label)| format!("{id}={label}")).collect::<BTreeSet<_>>()).join(" ")
}

#[test]
fn clusters_and_first_suggestions_need_no_labels() {
    let folder = Folder::new();
    build_notes(&folder, 60);
    let explored = folder.run("explore --store s -n 3 --json --workers 1");
    assert_eq!(explored, folder.run("explore --store s -n 3 --json --workers 3"));
    let mut topics = BTreeSet::new();
    for cluster in serde_json::from_str::<Value>(&explored).unwrap()["clusters"].as_array().unwrap() {
        let topic = topic_of(cluster["examples"][0].as_str().unwrap());
        let names = ["examples", "words"].into_iter().flat_map(|part| cluster[part].as_array().unwrap());
        assert_eq!(names.filter(|name| name.as_str().unwrap().starts_with(topic)).count(), 15, "{cluster}");
        assert_eq!(cluster["points"], 20);
        topics.insert(topic.to_owned());
    }
    assert_eq!(topics.len(), 3);
    let first = column(&folder.run("suggest --store s -n 3"), "id");
    assert_eq!(BTreeSet::from_iter(first.iter().map(|id| topic_of(id))).len(), 3, "{first:?}");
    let report = folder.run("report --store s");
    assert!(report.contains("Cluster 2") && report.contains("Note ") && !report.contains("<img"));
}

#[test]
fn a_search_shows_pages_as_written_and_follows_updates() {
    let folder = Folder::new();
    let page = |id: &str, html: &str| format!("{}\n", json!({ "id": id, "html": html }));
    let mut pages = page("both", "<title>Caf&eacute; No. 42</title><a href=/>Home</a><p>Green <b>Tea</b>,\n hot.");
    pages += &page("one", "<h1>Leaves</h1><p>Black tea");
    pages.extend((0..60).map(|n| page(&format!("other{n}"), &"Coffee and milk. ".repeat(40))));
    folder.write("p.jsonl", pages);
    folder.write("l.tsv", "id\tlabel\none\ttea\nother0\tcoffee\n");
    folder.run("run p.jsonl --labels l.tsv --store s");
    let found = folder.run("search --store s GREEN tea");
    assert_eq!(column(&found, "id"), ["both", "one"]);
    assert_eq!(column(&found, "title"), ["Café No. 42", "Leaves"]);
    assert_eq!(column(&found, "excerpt")[0], "Green Tea, hot.");
    let long = &column(&folder.run("search --store s milk -n 1"), "excerpt")[0];
    assert!((279..=280).contains(&long.chars().count()) && long.ends_with('…'), "{long}");

    folder.write("new.jsonl", page("both", "Cocoa") + &page("late", "White tea"));
    folder.run("update --store s new.jsonl --set update.most_drift=1");
    let ids = BTreeSet::from_iter(column(&folder.run("search --store s green tea"), "id"));
    assert_eq!(Vec::from_iter(ids), ["late", "one"]);

    folder.run("build p.jsonl --store bare --set pages.excerpt_characters=0");
    let bare = folder.run("search --store bare green");
    assert_eq!([column(&bare, "title"), column(&bare, "excerpt")], [["café no ##"], [""]]);
    assert!(folder.says(2, "search --store s ?!").contains("no word"));
}

#[test]
fn every_change_of_labels_can_be_undone_also_after_a_rebuild() {
    let folder = Folder::new();
    build_notes(&folder, 12);
    folder.write("first.tsv", "id\tlabel\tprobability\ntea0\ta\t1\nbike1\tb\t0.5\nbike1\tc\t0.5\nrose2\tc\t1\n");
    folder.write("second.tsv", "id\tlabel\ntea0\tb\ntea3\ta\n");
    let changes = [
        ("update --store s --add-labels first.tsv", "bike1=b bike1=c rose2=c tea0=a"),
        ("update --store s --add-labels second.tsv", "bike1=b bike1=c rose2=c tea0=b tea3=a"),
        ("labels rename --store s c b", "bike1=b rose2=b tea0=b tea3=a"),
        ("labels remove --store s rose2 tea0", "bike1=b tea3=a"),
    ];
    for (command, labels) in changes {
        folder.run(command);
        assert_eq!(listed(&folder), labels);
    }
    assert_eq!(column(&folder.run("labels list --store s"), "probability"), ["1.0", "1.0"]);
    assert!(folder.says(2, "labels remove --store s tea3 tea0").contains("`tea0` has no given label"));
    assert!(folder.says(2, "labels rename --store s c d").contains("`c`"));
    assert_eq!(folder.summary("update --store s notes.jsonl")["scope"], "rebuild");
    for labels in [changes[2].1, changes[1].1, changes[0].1, ""] {
        folder.run("labels undo --store s --workers 2");
        assert_eq!(listed(&folder), labels);
    }
    assert!(folder.says(2, "labels undo --store s").contains("no change of labels"));
}

#[test]
fn a_renamed_class_keeps_its_points_and_disputes_wherever_its_name_sorts() {
    let folder = Folder::new();
    build_notes(&folder, 120);
    let rows = (0..30).map(|n| format!("{}{n}\t{}\n", TOPICS[n % 3], TOPICS[n.max(1) % 3]));
    folder.write("l.tsv", "id\tlabel\n".to_owned() + &String::from_iter(rows));
    folder.run("solve --store s --labels l.tsv");
    let before = folder.run("export --store s --probabilities");
    let size = column(&before, "label").iter().filter(|label| **label == "bike").count();
    assert_eq!(folder.summary("labels rename --store s bike cycle --workers 2")["changed"], size);
    let renamed = before.replace("\tbike\t", "\tcycle\t").replace("p:bike", "p:cycle");
    assert_eq!(folder.run("export --store s --probabilities"), renamed);
    assert_eq!(column(&folder.run("labels disputed --store s -n 1"), "given"), ["cycle"]);

    assert_eq!(folder.summary("labels rename --store s cycle velo")["changed"], size);
    assert_eq!(column(&folder.run("export --store s"), "label"), column(&renamed.replace("cycle", "velo"), "label"));
    folder.run("labels undo --store s");
    folder.run("labels undo --store s");
    assert_eq!(column(&folder.run("export --store s"), "label"), column(&before, "label"));
}

#[test]
fn a_wrong_label_is_disputed_and_an_audit_counts_what_is_true() {
    let folder = Folder::new();
    build_notes(&folder, 120);
    let rows = (0..30).map(|n| format!("{}{n}\t{}\n", TOPICS[n % 3], TOPICS[n.max(1) % 3]));
    folder.write("l.tsv", "id\tlabel\n".to_owned() + &String::from_iter(rows));
    folder.run("solve --store s --labels l.tsv");
    let disputed = folder.run("labels disputed --store s -n 1");
    assert_eq!(["id", "given", "guess"].map(|name| column(&disputed, name)), [["tea0"], ["bike"], ["tea"]]);

    folder.run("labels remove --store s tea0");
    // By this truth, the pages on roses from 90 on are about tea.
    let truth = |id: &str| match id.strip_prefix("rose").map(|n| n.parse::<usize>().unwrap()) {
        Some(90..) => "tea".to_owned(),
        _ => topic_of(id).to_owned(),
    };
    let audit = |count: usize| {
        let sheet = folder.run(&format!("sample --store s -n {count}"));
        let fill =
            |line: &str| line.replacen("\t\t", &format!("\t{}\t", truth(line.split('\t').next().unwrap())), 1) + "\n";
        folder.write("sheet.tsv", String::from_iter(sheet.lines().map(fill)));
        let found: Value = serde_json::from_str(&folder.run("audit --store s sheet.tsv --json")).unwrap();
        (column(&sheet, "id"), found)
    };
    let (ids, all) = audit(500);
    assert_eq!(ids.len(), 91);
    let exact = BTreeMap::from([
        (("rose", "precision"), 20.0 / 30.0),
        (("tea", "recall"), 31.0 / 41.0),
        (("tea", "size"), 41.0),
    ]);
    let (ids, part) = audit(45);
    assert_eq!(ids.len(), 45);
    for ((class, measure), value) in exact {
        let ends = |found: &Value| ["low", "high"].map(|end| found["classes"][class][measure][end].as_f64().unwrap());
        assert!(ends(&all).iter().all(|end| (end - value).abs() < 1e-9), "{all}");
        let [low, high] = ends(&part);
        assert!(low < value && value < high, "{part}");
    }
    assert_eq!(all["classes"]["bike"]["threshold"], json!({ "confidence": 0.0, "kept": 1.0 }));
    assert!(part["classes"]["bike"]["size"]["high"].as_f64().unwrap() > 30.0, "{part}");
    assert!(part["classes"]["rose"]["threshold"].is_null());
    folder.write("leak.tsv", format!("id\tlabel\n{}\ttea\n", ids[0]));
    folder.run("update --store s --add-labels leak.tsv");
    assert!(folder.says(0, "audit --store s sheet.tsv").contains("1 row left out"));
    assert!(folder.says(2, "audit --store s l.tsv").contains("inforeg sample"));
}
