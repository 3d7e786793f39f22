//! Updates against rebuilds, and predictions against updates.

use crate::harness::*;
use rand::RngExt;
use rand::seq::IteratorRandom;
use std::collections::{BTreeMap, BTreeSet};

/// Makes even a tiny store take patches and local repairs.
const LOCAL: &str = "--set update.local_share=1e6 --set update.most_drift=1e9 --set update.rebuild_share=1e6";

/// What a rebuild would be given.
#[derive(Default)]
struct World {
    points: BTreeSet<usize>,
    memberships: BTreeMap<(usize, usize), f64>,
    edges: BTreeMap<(usize, usize), f64>,
    labels: BTreeMap<usize, usize>,
}

fn rows(prefix: char, pairs: &BTreeMap<(usize, usize), f64>) -> String {
    pairs.iter().map(|((a, b), weight)| format!("p{a}\t{prefix}{b}\t{weight}\n")).collect()
}

impl World {
    fn write_labels(&self, folder: &Folder) {
        folder.write(
            "l.tsv",
            self.labels.iter().map(|(point, class)| format!("p{point}\tc{class}\n")).collect::<String>(),
        );
    }

    fn rebuilt(&self, folder: &Folder, options: &str) -> Results {
        let lonely: String = self.points.iter().map(|point| format!("p{point}\tnone\t0\n")).collect();
        folder.write("all-m.tsv", rows('r', &self.memberships) + &lonely);
        folder.write("all-e.tsv", rows('p', &self.edges));
        self.write_labels(folder);
        folder.results(&format!(
            "run --memberships all-m.tsv --edges all-e.tsv --labels l.tsv --summary rebuilt.json {options}"
        ))
    }

    /// Makes a random change, and returns the arguments of an update that makes it too. The first three points keep
    /// their labels.
    fn change(&mut self, folder: &Folder, seed: u64, size: usize) -> String {
        let mut random = seeded(seed);
        let mut arguments = String::new();
        if random.random_bool(0.5) {
            let gone = (3..70).sample(&mut random, 3);
            self.points.retain(|point| !gone.contains(point));
            self.memberships.retain(|(point, _), _| !gone.contains(point));
            self.edges.retain(|(a, b), _| !gone.contains(a) && !gone.contains(b));
            folder.write("gone.tsv", gone.iter().map(|point| format!("p{point}\n")).collect::<String>());
            arguments += " --remove gone.tsv";
        }
        for (stored, flag, prefix) in [(&mut self.memberships, "memberships", 'r'), (&mut self.edges, "edges", 'p')] {
            let mut new: BTreeMap<_, _> = stored
                .keys()
                .sample(&mut random, 4)
                .into_iter()
                .map(|&pair| (pair, [0.0, 0.0, 3.0][random.random_range(0..3)]))
                .collect();
            new.extend((0..size).map(|_| ((random.random_range(0..35) * 2, random.random_range(0..35) * 2 + 1), 1.5)));
            self.points.extend(new.keys().flat_map(|&(a, b)| if prefix == 'p' { [a, b] } else { [a, a] }));
            stored.extend(&new);
            stored.retain(|_, weight| *weight > 0.0);
            folder.write(&format!("{flag}.tsv"), rows(prefix, &new));
            arguments += &format!(" --{flag} {flag}.tsv");
        }
        if random.random_bool(0.4) {
            self.labels.retain(|&point, _| point < 3 || random.random_bool(0.5));
            self.labels.insert(random.random_range(3..70), random.random_range(0..3));
            self.write_labels(folder);
            arguments += " --labels l.tsv";
        }
        arguments
    }
}

fn assert_changes(folder: &Folder, before: &Results, after: &Results) {
    let label = |results: &Results, id| results.get(id).map_or(String::new(), |row| row.label.clone());
    let all = before.keys().chain(after.keys()).map(|id| [id.clone(), label(before, id), label(after, id)]);
    let wanted: BTreeSet<String> = all.filter(|row| row[1] != row[2]).map(|row| row.join("\t")).collect();
    let listed = folder.read("changes.tsv");
    assert_eq!(
        listed.lines().skip(1).map(|line| line.rsplit_once('\t').unwrap().0.to_owned()).collect::<BTreeSet<_>>(),
        wanted
    );
}

fn follow_a_rebuild(seed: u64, options: &str, within: f64, wanted_scope: &str) {
    let folder = Folder::new();
    let mut world = World { points: (0..3).collect(), labels: (0..3).zip(0..).collect(), ..World::default() };
    world.change(&folder, seed, 30);
    let options = format!("{options} --probabilities");
    let mut before = world.rebuilt(&folder, &format!("{options} --store s"));
    let mut scopes = Vec::new();
    for step in 1..10 {
        let update = format!(
            "update --store s --changes changes.tsv --workers {}{}",
            1 + step % 3,
            world.change(&folder, 100 * seed + step, 3)
        );
        let summary = folder.summary(&update);
        scopes.push(summary["scope"].clone());
        let after = folder.results("export --store s --probabilities");
        assert_changes(&folder, &before, &after);
        // A local repair keeps the rule and the calibration of the last full solve.
        let compare = if summary["scope"] == "local" { assert_close_probabilities } else { assert_close };
        compare(&after, &world.rebuilt(&folder, &options), within);
        for key in ["points", "regions", "memberships", "given", "unreached"] {
            assert_eq!(summary[key], folder.json("rebuilt.json")[key], "{key} at step {step}");
        }
        if step % 4 == 0 {
            folder.run("compact --store s");
            assert_eq!(folder.results("export --store s --probabilities"), after);
        }
        before = after;
    }
    assert!(scopes.iter().filter(|scope| *scope == wanted_scope).count() >= 6, "{scopes:?}");
    folder.run("verify --store s");
}

#[test]
fn local_repairs_follow_a_rebuild() {
    let near =
        format!("--config propagation {LOCAL} --tolerance 2e-6 --set solver.precision=f32 --set regions.damping=0.9");
    follow_a_rebuild(1, &near, 5e-4, "local");
    follow_a_rebuild(
        2,
        &format!("{near} --set regions.edges=pairs --set regions.equal_weight=true --set labels.doubt=0.5"),
        5e-4,
        "local",
    );
}

#[test]
fn under_plain_updates_give_a_rebuilds_probabilities() {
    let exact = EXACT.replace("--probabilities", "");
    follow_a_rebuild(3, &format!("{exact} --set update.rebuild_share=1e6"), 1e-5, "full_solve");
    follow_a_rebuild(4, &format!("{exact} --set update.rebuild_share=0"), 1e-5, "rebuild");
}

/// Writes points `first..first + count` of one generated world to the folder `name`.
fn part(folder: &Folder, kind: &str, name: &str, first: usize, count: usize) {
    folder.run(&format!("generate {kind} --points 1500 --labels 40 --first {first} --count {count} -o {name} --force"));
}

#[test]
fn pages_that_come_and_go_leave_the_memberships_of_a_rebuild() {
    let folder = Folder::new();
    part(&folder, "crawl", "all", 0, 1500);
    part(&folder, "crawl", "old", 0, 1470);
    folder.run(&format!("run --config propagation old/crawl.warc --labels all/labels.tsv --store s {LOCAL}"));
    let first = folder.results("export --store s --summary first.json");
    let first_summary = folder.json("first.json");
    for (step, start) in [1470, 1480, 1490].into_iter().enumerate() {
        part(&folder, "crawl", "new", start, 10);
        let predicted = folder.results("predict --store s new/crawl.warc");
        assert_eq!(
            folder.summary(&format!("update --store s new/crawl.warc --workers {}", step + 1))["scope"],
            "local"
        );
        let updated = folder.results("export --store s");
        assert!(
            predicted.len() == 10
                && predicted.iter().all(|(id, row)| updated[id].status == "given" || *row == updated[id])
        );
        assert_eq!(folder.results("predict --store s new/crawl.warc"), predicted);
    }
    assert_eq!(folder.summary("update --store s new/crawl.warc")["changed"], 0);
    let updated = folder.results("export --store s");
    let families = folder.json("summary.json")["families"].clone();
    let rebuilt = folder.results(
        "run --config propagation all/crawl.warc --labels all/labels.tsv --probabilities --summary rebuilt.json",
    );
    assert_eq!(families, folder.json("rebuilt.json")["families"]);
    assert!(agreement(&updated, &rebuilt) > 0.9);
    // The same memberships give the same solution.
    let copy =
        std::process::Command::new("cp").args(["-r", "s", "copy"]).current_dir(folder.path("")).status().unwrap();
    assert!(copy.success());
    assert_close(&folder.results("solve --store copy --probabilities"), &rebuilt, 1e-3);

    folder.write(
        "gone.tsv",
        updated.keys().filter(|id| !first.contains_key(*id)).map(|id| format!("{id}\n")).collect::<String>()
            + "ghost\n",
    );
    let summary = folder.summary("update --store s --remove gone.tsv");
    assert_eq!(
        (&summary["families"], &summary["skipped"]["absent id to remove"]),
        (&first_summary["families"], &1.into())
    );
    assert_eq!(folder.summary("update --store s --expire-before 2999-01-01")["points"], 0);
}

#[test]
fn a_warm_solve_takes_fewer_sweeps_and_gives_the_same_labels() {
    let folder = Folder::new();
    for (name, first, count) in [("all", 0, 1500), ("old", 0, 1485), ("new", 1485, 15)] {
        part(&folder, "edges", name, first, count);
    }
    folder.run("run --config propagation --edges old/edges.tsv --labels all/labels.tsv --store s");
    let warm = folder.summary("update --store s --edges new/edges.tsv");
    let cold =
        folder.results("run --config propagation --edges all/edges.tsv --labels all/labels.tsv --summary cold.json");
    assert!(
        warm["scope"] == "full_solve" && warm["iterations"].as_u64() < folder.json("cold.json")["iterations"].as_u64(),
        "{warm}"
    );
    assert!(agreement(&folder.results("export --store s"), &cold) > 0.995);
}

fn path_store() -> Folder {
    let folder = Folder::new();
    folder.write("e.tsv", (0..9).map(|point| format!("p{point}\tp{}\n", point + 1)).collect::<String>());
    folder.write("l.tsv", "p0\tA\np9\tB\n");
    folder.run(&format!("run --edges e.tsv --labels l.tsv --store s {EXACT}"));
    folder
}

#[test]
fn a_dry_run_and_a_refused_update_commit_nothing() {
    let folder = path_store();
    let before = folder.run("export --store s --probabilities");
    folder.write("more.tsv", "p1\tB\n");
    let shown = folder.run("update --store s --add-labels more.tsv --dry-run");
    assert!(
        shown.starts_with("id\tbefore\tafter") && shown.lines().count() == 5 && shown.contains("p4\tA\tB"),
        "{shown}"
    );
    assert!(folder.says(2, "update --store s --add-labels more.tsv --max-flips 39%").contains("would flip 4 labels"));
    assert_eq!(folder.run("export --store s --probabilities"), before);
    assert_eq!(folder.summary("update --store s --add-labels more.tsv --max-flips 0.4")["given"], 3);
}

#[test]
fn too_few_classes_only_warn_in_an_update() {
    let folder = path_store();
    folder.write("one.tsv", "p0\tA\n");
    assert!(folder.says(0, "update --store s --labels one.tsv").contains("at least two classes"));
    assert!(folder.says(2, "export --store s").contains("only `A`"));
    folder.write("none.tsv", "id\tlabel\n");
    assert_eq!(folder.summary("update --store s --labels none.tsv")["unreached"], 10);
    assert_eq!(folder.summary("update --store s --labels l.tsv")["class_sizes"]["B"], 5);
}

#[test]
fn enough_labels_to_hold_some_back_may_all_name_one_class() {
    let folder = Folder::new();
    folder.write("e.tsv", (0..59).map(|point| format!("p{point}\tp{}\n", point + 1)).collect::<String>());
    folder.write("one.tsv", (0..40).map(|point| format!("p{point}\tA\n")).collect::<String>());
    for config in ["default", "propagation"] {
        folder.run(&format!("build --edges e.tsv --store {config} --config {config}"));
        assert_eq!(folder.summary(&format!("update --store {config} --labels one.tsv"))["class_sizes"]["A"], 60);
    }
}

#[test]
fn a_store_that_has_lost_every_point_takes_labels_and_points_again() {
    let folder = Folder::new();
    let page = |id: &str, text: &str| format!("{{\"id\": \"{id}\", \"text\": \"{text}\"}}\n");
    folder
        .write("d.jsonl", [("a", "tea"), ("b", "rum"), ("c", "tea"), ("d", "rum")].map(|it| page(it.0, it.1)).concat());
    folder.write("l.tsv", "id\tlabel\na\tsoft\nb\thard\n");
    folder.write("more.tsv", "id\tlabel\nc\tsoft\n");
    folder.write("all.tsv", "id\na\nb\nc\nd\n");
    folder.run("run d.jsonl --labels l.tsv --store s --set update.rebuild_share=100 --set update.local_share=100");
    folder.run("update --store s --remove all.tsv");
    assert!(folder.says(2, "model --store s -o m").contains("no points left"));
    assert!(folder.says(2, "apply --store s d.jsonl -o out.jsonl").contains("no points left"));
    folder.run("update --store s --add-labels more.tsv");
    folder.run("update --store s d.jsonl");
    assert_eq!(folder.results("export --store s")["d"].label, "hard");
}

#[test]
fn a_prediction_is_the_geometric_mean_of_the_stored_regions() {
    let folder = Folder::new();
    folder.write("m.tsv", "a\tr\nb\tr\nc\tr\nc\ts\nd\ts\nx\tisland\n");
    folder.write("l.tsv", "a\tA\nb\tA\nc\tB\nd\tA\n");
    folder.run(&format!("run --memberships m.tsv --labels l.tsv --store s {EXACT}"));
    let manifest = folder.read("s/inforeg.manifest");
    folder.write("new.tsv", "n\tr\nn\ts\nn\tunknown\nc\tr\nlost\tisland\n");
    let results = folder.results("predict --store s --memberships new.tsv --probabilities --processes 2");
    assert!((results["n"].p["A"] - 2f64.sqrt() / (1.0 + 2f64.sqrt())).abs() < 1e-6, "{results:?}");
    assert!(
        (results["c"].p["A"] - 2.0 / 3.0).abs() < 1e-6 && results["lost"].status == "unreached" && results.len() == 3
    );
    assert_eq!(folder.read("s/inforeg.manifest"), manifest);
    assert!(folder.says(2, "predict --store s --edges new.tsv").contains("no family `edges`"));
}

#[test]
fn a_new_member_of_a_labelled_region_is_predicted_to_have_its_label() {
    let folder = Folder::new();
    folder.write("m.tsv", "a\tmr\nb\tinc\nb\tsaid\nb\tthe\n");
    folder.write("rules.tsv", "region\tlabel\nmr\tperson\ninc\tfirm\n");
    folder.run("run --memberships m.tsv --region-labels rules.tsv --store s");
    folder.write("new.tsv", "n\tmr\t0.001\nn\tsaid\t9\nn\tthe\t9\nm\tsaid\t9\n");
    let results = folder.results("predict --store s --memberships new.tsv");
    assert_eq!((&*results["n"].label, &*results["n"].status, &*results["m"].label), ("person", "given", "firm"));
}

#[test]
fn new_edges_and_vectors_are_predicted_from_their_stored_neighbours() {
    let folder = path_store();
    folder.write("new.tsv", "n\tp2\n");
    let predicted = folder.results("predict --store s --edges new.tsv --probabilities");
    let stored = folder.results("export --store s --probabilities");
    assert!(predicted.len() == 1 && (predicted["n"].p["A"] - stored["p2"].p["A"]).abs() < 1e-5, "{predicted:?}");

    for (name, first, count) in [("old", 0, 1400), ("new", 1400, 100)] {
        part(&folder, "vectors", name, first, count);
    }
    folder.run("run --vectors old/vectors.tsv --labels old/labels.tsv --store v");
    let predicted = folder.results("predict --store v --vectors new/vectors.tsv --workers 3");
    folder.run("update --store v --vectors new/vectors.tsv");
    let mut updated = folder.results("export --store v");
    updated.retain(|id, _| predicted.contains_key(id));
    assert!(predicted.len() == 100 && agreement(&predicted, &updated) > 0.75, "{}", agreement(&predicted, &updated));
}

#[test]
fn the_settings_of_updates_can_change_without_a_full_solve() {
    let folder = Folder::new();
    folder.write("e.tsv", "a\tm\nb\tn\n");
    folder.write("l.tsv", "a\tA\nb\tB\n");
    folder.write("new.tsv", "m\tx\n");
    folder.run("run --edges e.tsv --labels l.tsv --store s");
    assert_eq!(folder.summary(&format!("update --store s --edges new.tsv {LOCAL}"))["scope"], "local");
    assert_eq!(folder.summary("update --store s --set validation.folds=2")["scope"], "full_solve");
}
