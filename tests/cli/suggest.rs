//! `suggest`.

use crate::harness::{Folder, labels_table, members_table, planted, seeded};
use rand::RngExt;
use std::collections::BTreeSet;

fn suggested(folder: &Folder, count: usize) -> Vec<String> {
    let table = folder.run(&format!("suggest --store s -n {count}"));
    assert!(table.starts_with("id\tlabel\tguess\tconfidence\tstatus"), "{table}");
    table.lines().skip(1).map(|line| line.split('\t').next().unwrap().to_owned()).collect()
}

#[test]
fn each_cluster_without_a_label_gets_one_suggestion() {
    // A ring of tight clusters with one link between neighbours, of which two have a label.
    let folder = Folder::new();
    let mut random = seeded(1);
    let mut edges = "source\ttarget\n".to_owned();
    for cluster in 0..10 {
        edges += &format!("{cluster}-0\t{}-1\n", (cluster + 1) % 10);
        for point in (0..40).flat_map(|point| [point; 5]) {
            edges += &format!("{cluster}-{point}\t{cluster}-{}\n", random.random_range(0..40));
        }
    }
    folder.write("e.tsv", edges);
    folder.write("l.tsv", "id\tlabel\n0-5\ta\n5-5\tb\n");
    folder.run("run --edges e.tsv --labels l.tsv --store s");
    let clusters: BTreeSet<char> = suggested(&folder, 8).iter().filter_map(|id| id.chars().next()).collect();
    assert_eq!(String::from_iter(clusters), "12346789");
}

#[test]
fn unreached_components_come_by_size_and_once_each() {
    let folder = Folder::new();
    let mut table = members_table(&planted(2, 60, 2));
    // Chains, of which the longest is more than the workers send at once. Each has one point in a third region.
    for (name, size) in [("small", 30), ("huge", 9000), ("pair", 2), ("middling", 200)] {
        for n in 0..size {
            table += &format!("{name}{n}\t{name}-{n}\t1\n{name}{n}\t{name}-{}\t1\n", n + 1);
        }
        table += &format!("{name}1\t{name}-extra\t1\n");
    }
    folder.write("m.tsv", table);
    folder.write("l.tsv", labels_table(2, 2));
    folder.run("run --memberships m.tsv --labels l.tsv --store s");
    let ids = suggested(&folder, 6);
    assert!(
        ids[..3] == ["huge1", "middling1", "small1"] && ids[3..].iter().all(|id| !id.starts_with("pair")),
        "{ids:?}"
    );
    assert_eq!(suggested(&folder, 500).iter().filter(|id| id.len() > 3).count(), 4);
    assert!(folder.run("report --store s").contains("in a group of 9,000 points"));
}

#[test]
fn near_duplicates_do_not_fill_the_list() {
    let folder = Folder::new();
    let mut random = seeded(4);
    let word = |topic: &str, n: u8| format!("{topic}{}{} ", char::from(b'a' + n / 10), char::from(b'a' + n % 10));
    let mut words =
        |topic: &str, count| String::from_iter((0..count).map(|_| word(topic, random.random_range(0..200))));
    let mut pages = String::new();
    let torn = words("tea", 30) + &words("coffee", 30);
    for n in 0..60 {
        let topic = ["tea", "coffee"][n % 2];
        pages += &format!("{{\"id\": \"{topic}{n}\", \"text\": \"{}\"}}\n", words(topic, 50));
    }
    for n in 0..300 {
        pages += &format!("{{\"id\": \"copy{n}\", \"text\": \"{torn}{}\"}}\n", words("tea", 1));
    }
    folder.write("p.jsonl", pages);
    folder.write("l.tsv", "id\tlabel\ntea0\ttea\ncoffee1\tcoffee\n");
    for config in ["default", "plain"] {
        folder.run(&format!("run p.jsonl --labels l.tsv --store s --config {config}"));
        let ids = suggested(&folder, 20);
        assert!(ids.len() == 20 && ids.iter().filter(|id| id.starts_with("copy")).count() == 1, "{config}: {ids:?}");
    }
}

#[test]
fn a_partly_filled_list_is_a_label_file() {
    let folder = Folder::new();
    let odd = ["# note", "\"quoted\" id", "=1+1", "a,b;c", "007", " padded"].map(serde_json::Value::from);
    let row = |(n, id)| {
        format!("{{\"point\": {id}, \"region\": \"r{}\"}}\n{{\"point\": {id}, \"region\": \"r{}\"}}\n", n, n + 1)
    };
    let ids = ["first".into()].into_iter().chain(odd).chain(["last".into()]);
    folder.write(
        "m.jsonl",
        ids.enumerate().map(row).collect::<String>() + "{\"point\": \"lost\", \"region\": \"isle\"}\n",
    );
    folder.write("l.tsv", "id\tlabel\nfirst\tA\nlast\tB\n");
    for (file, separator) in [("next.tsv", '\t'), ("next.csv", ',')] {
        folder.run("run --memberships m.jsonl --labels l.tsv --store s");
        folder.run(&format!("suggest --store s -o {file}"));
        let empty = folder.read(file);
        assert_eq!(empty.lines().count(), 8, "{empty}");
        assert_eq!(folder.summary(&format!("update --store s --add-labels {file}"))["given"], 2);
        for rows in [3, 7] {
            let gap = format!("{separator}{separator}");
            let fill = |(n, line): (usize, &str)| match (1..=rows).contains(&n) {
                true => line.replacen(&gap, &format!("{separator}B{separator}"), 1) + "\n",
                false => format!("{line}\n"),
            };
            folder.write(file, empty.lines().enumerate().map(fill).collect::<String>());
            let run = format!("run --memberships m.jsonl --labels l.tsv --labels {file}");
            for command in [run, format!("update --store s --add-labels {file}")] {
                assert_eq!(folder.summary(&command)["given"], 2 + rows, "{command}: {}", folder.read(file));
            }
        }
        assert!(suggested(&folder, 5).is_empty());
    }
}

#[test]
fn an_overturned_label_is_not_asked_for_again() {
    let folder = Folder::new();
    folder.write("m.tsv", "point\tregion\na\tr\nb\tr\nc\tr\nodd\tr\nq\tr\nq\ts\nz\ts\n");
    folder.write("l.tsv", "id\tlabel\na\tA\nb\tA\nc\tA\nodd\tB\n");
    let results = folder.results("run --memberships m.tsv --labels l.tsv --store s --config plain --lambda 1000");
    assert_eq!(results["odd"].status, "inferred");
    let ids = suggested(&folder, 9);
    assert!(!ids.is_empty() && ids.iter().all(|id| id == "q" || id == "z"), "{ids:?}");
    assert!(folder.says(2, "suggest --store s -n 0").contains("1..=5000"));
}

/// Suggestions favour the class that is seldom guessed. Taken for a draw by class, their labels would make that class
/// seem rarer in each round.
#[test]
fn rounds_of_suggestions_leave_two_equal_classes_their_shares() {
    // The first guesses must be lopsided for that, as they are with the second seed.
    for seed in [0, 18] {
        let folder = Folder::new();
        let mut random = seeded(seed);
        let class_of = |id: &str| ["tea", "coffee"][id.parse::<usize>().unwrap() % 2];
        let mut pages = String::new();
        for id in (0..1500).map(|id: u32| id.to_string()) {
            // Six words on a subject that says nothing of the class, and one that does.
            let subject = format!("subject{}", random.random_range('a'..='h'));
            let stems = [subject.as_str(); 6].into_iter().chain([class_of(&id)]);
            let word = |stem| format!("{stem}{}{} ", random.random_range('a'..='e'), random.random_range('a'..='h'));
            pages += &format!("{{\"id\": \"{id}\", \"text\": \"{}\"}}\n", String::from_iter(stems.map(word)));
        }
        folder.write("p.jsonl", pages);
        folder.run("build p.jsonl --store s");
        let mut labels = "id\tlabel\n".to_owned();
        for _ in 0..4 {
            labels.extend(suggested(&folder, 25).iter().map(|id| format!("{id}\t{}\n", class_of(id))));
            folder.write("l.tsv", &labels);
            folder.run("update --store s --labels l.tsv");
        }
        let results = folder.run("export --store s");
        let tea = results.matches("\ttea\t").count();
        assert!((600..900).contains(&tea), "seed {seed}: {tea} of 1,500");
        assert_eq!(folder.run("run p.jsonl --store s"), results);
        folder.run("move --store s --to moved");
        assert_eq!(folder.run("solve --store moved"), results);
    }
}
