//! Workers, nodes and the memory budget have no say in a result.

use crate::harness::*;
use rand::RngExt;
use std::collections::VecDeque;
use std::fmt::Write;

type Edge = (usize, usize);

fn chain(first: usize, points: usize) -> Vec<Edge> {
    (first + 1..first + points).map(|point| (point - 1, point)).collect()
}

fn grid(first: usize, rows: usize, columns: usize) -> Vec<Edge> {
    let across = (0..rows).flat_map(|row| chain(first + row * columns, columns));
    across.chain((first + columns..first + rows * columns).map(|point| (point - columns, point))).collect()
}

fn hub(first: usize, points: usize) -> Vec<Edge> {
    (first + 1..first + points).map(|point| (first, point)).collect()
}

fn write_graph(folder: &Folder, edges: &[Edge], labels: &[(usize, usize)]) {
    let edges: String = edges.iter().map(|(source, target)| format!("p{source}\tp{target}\n")).collect();
    let labels: String = labels.iter().map(|(point, class)| format!("p{point}\tc{class}\n")).collect();
    folder.write("e.tsv", format!("source\ttarget\n{edges}"));
    folder.write("l.tsv", format!("id\tlabel\n{labels}"));
}

/// How many edges each point is from the nearest of `sources`.
fn distances(edges: &[Edge], points: usize, sources: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut neighbours = vec![Vec::new(); points];
    for &(a, b) in edges {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let mut distances = vec![usize::MAX; points];
    let mut queue: VecDeque<_> = sources.map(|point| (point, 0)).collect();
    while let Some((point, distance)) = queue.pop_front() {
        if distance < distances[point] {
            distances[point] = distance;
            queue.extend(neighbours[point].iter().map(|&next| (next, distance + 1)));
        }
    }
    distances
}

#[track_caller]
fn assert_same_bytes(got: &str, wanted: &str, what: &str) {
    let difference = got.lines().zip(wanted.lines()).find(|(got, wanted)| got != wanted);
    assert!(got == wanted, "{what}: {difference:?}");
}

#[test]
fn chains_grids_and_hubs_give_the_same_bytes_on_any_workers() {
    let configs =
        ["propagation", "plain --max-iterations 40", "plain --max-iterations 25 --set solver.precision=f64", "default"];
    for (seed, config) in (0..).zip(configs) {
        let mut random = seeded(seed);
        let mut edges = Vec::new();
        let mut points = 0;
        for shape in 0..4 {
            let size = random.random_range(20..40) * 6;
            edges.extend(match shape {
                1 => grid(points, 6, size / 6),
                2 => hub(points, size),
                _ => chain(points, size),
            });
            // One edge ties each part to those before it.
            edges.extend((points > 0).then(|| (random.random_range(0..points), points)));
            points += size;
        }
        let labels = Vec::from_iter((0..6).map(|n| (n * points / 6 + random.random_range(0..points / 6), n % 3)));
        let folder = Folder::new();
        write_graph(&folder, &edges, &labels);
        let job = format!("run --edges e.tsv --labels l.tsv --probabilities --config {config}");
        let wanted = folder.run(&format!("{job} --workers 1"));
        for resources in ["--workers 3", "--processes 2 --workers 2"] {
            assert_same_bytes(&folder.run(&format!("{job} {resources}")), &wanted, &format!("{config} {resources}"));
        }
    }
}

#[test]
fn tiles_give_the_same_bytes_as_the_fused_schedule() {
    let folder = Folder::new();
    let edges = [grid(0, 100, 100), hub(9999, 2000)].concat();
    write_graph(&folder, &edges, &Vec::from_iter((0..96).map(|class| (class * 120, class))));
    let job = "run --edges e.tsv --labels l.tsv --config propagation --set validation.folds=0 --max-iterations 3";
    assert_eq!(folder.summary(&format!("{job} --workers 1 --memory 1G -o fused.tsv"))["tiled"], false);
    assert_eq!(folder.summary(&format!("{job} --workers 1 --memory 32M -o tiled.tsv"))["tiled"], true);
    assert_same_bytes(&folder.read("tiled.tsv"), &folder.read("fused.tsv"), "tiled");
}

#[test]
fn the_default_gives_the_same_bytes_under_any_budget_and_workers() {
    let folder = Folder::new();
    let edges = [grid(0, 160, 160), hub(25_599, 2000)].concat();
    write_graph(&folder, &edges, &Vec::from_iter((0..96).map(|point| (point * 280, point / 4))));
    folder.write("m.tsv", members_table(&planted(1, 3000, 24)));
    let job = "run --edges e.tsv --memberships m.tsv --labels l.tsv --max-iterations 3 --set pool.sample_points=500";
    assert_eq!(folder.summary(&format!("{job} --workers 1 --memory 1G -o fused.tsv"))["tiled"], false);
    for (resources, is_tiled) in [("--workers 1 --memory 32M", true), ("--workers 3 --processes 2", false)] {
        assert_eq!(folder.summary(&format!("{job} {resources} -o other.tsv"))["tiled"], is_tiled);
        assert_same_bytes(&folder.read("other.tsv"), &folder.read("fused.tsv"), resources);
    }
}

/// One worker has enough memberships for each region to keep its sums beside its message, and seven have not.
#[test]
fn narrow_rows_give_the_same_bytes_whether_or_not_they_are_paired() {
    let mut random = seeded(1);
    for weights in [1, 5] {
        let folder = Folder::new();
        let mut rows = String::from("id\tregion\tweight\n");
        for point in 0..2000 {
            // One point has very many memberships.
            for _ in 0..if point == 9 { 900 } else { random.random_range(1..12) } {
                let weight = random.random_range(1..=weights);
                writeln!(rows, "p{point}\tr{}\t{weight}", random.random_range(0..1000)).unwrap();
            }
        }
        folder.write("m.tsv", rows);
        folder.write("n.tsv", (0..300).map(|point| format!("p{point}\tq{}\n", point % 7)).collect::<String>());
        folder.write("l.tsv", labels_table(8, 4));
        let job = "run --memberships m.tsv --memberships other=n.tsv --labels l.tsv --config plain --probabilities";
        let wanted = folder.run(&format!("{job} --workers 7"));
        assert_same_bytes(&folder.run(&format!("{job} --workers 1")), &wanted, "paired");
    }
}

/// Rows of this width go in blocks of columns, and these workers share their walks over the replies.
#[test]
fn wide_rows_in_two_families_give_the_same_bytes_in_tiles_on_several_workers() {
    let folder = Folder::new();
    write_graph(&folder, &grid(0, 100, 120), &Vec::from_iter((0..100).map(|class| (class * 119, class))));
    let rows: String = (0..12_000).map(|point| format!("p{point}\tr{}\t{}\n", point % 3000, 1 + point % 3)).collect();
    folder.write("m.tsv", format!("id\tregion\tweight\n{rows}"));
    let inputs = "--edges e.tsv --memberships m.tsv --labels l.tsv";
    let job = format!("run {inputs} --config propagation --set validation.folds=0 --max-iterations 3");
    assert_eq!(folder.summary(&format!("{job} --workers 1 --memory 1G -o fused.tsv"))["tiled"], false);
    for resources in ["--workers 2 --memory 48M", "--workers 2 --processes 2 --memory 52M"] {
        assert_eq!(folder.summary(&format!("{job} {resources} -o tiled.tsv"))["tiled"], true);
        assert_same_bytes(&folder.read("tiled.tsv"), &folder.read("fused.tsv"), resources);
    }
}

/// A copy of the sums for each of 8 workers would not fit this budget.
#[test]
fn many_workers_share_one_copy_of_the_sums_and_give_the_same_bytes() {
    let folder = Folder::new();
    let edges = [grid(0, 100, 100), hub(9999, 2000)].concat();
    write_graph(&folder, &edges, &Vec::from_iter((0..96).map(|class| (class * 120, class))));
    let job = "run --edges e.tsv --labels l.tsv --config propagation --set validation.folds=0 --max-iterations 3";
    let wanted = folder.run(&format!("{job} --workers 1"));
    for resources in ["--workers 8 --memory 144M", "--workers 3 --processes 2"] {
        assert_eq!(folder.summary(&format!("{job} {resources} -o out.tsv"))["tiled"], false);
        assert_same_bytes(&folder.read("out.tsv"), &wanted, resources);
    }
}

#[test]
fn a_point_that_no_signal_reaches_takes_the_class_of_the_nearest_label() {
    let folder = Folder::new();
    let edges = [chain(0, 201), grid(200, 30, 30)].concat();
    let labels = [(0, 0), (100, 1), (260, 2), (1099, 0), (229, 1)];
    write_graph(&folder, &edges, &labels);
    let from_class = |class| distances(&edges, 1100, labels.iter().filter(|it| it.1 == class).map(|it| it.0));
    let from_classes = [0, 1, 2].map(from_class);
    let job = "run --edges e.tsv --labels l.tsv --config propagation --set regions.edges=pairs --max-iterations 2";
    let results = folder.results(&format!("{job} --workers 1"));
    for point in 0..1100 {
        let own = from_classes.each_ref().map(|distances| distances[point]);
        let least = own.into_iter().min().unwrap();
        if least > 3 {
            let nearest = Vec::from_iter((0..3).filter(|&class| own[class] == least).map(|class| format!("c{class}")));
            let row = &results[&format!("p{point}")];
            assert!(nearest.contains(&row.label) && row.confidence.unwrap() < 0.34, "p{point}: {row:?}");
            assert!(row.status == "inferred" || nearest.len() > 1, "p{point}: {row:?}");
        }
    }
    assert_eq!(results["p50"].status, "tie");
    for resources in ["--workers 3", "--processes 3 --workers 2"] {
        assert!(folder.results(&format!("{job} {resources}")) == results, "{resources}");
    }
}

#[test]
fn new_points_that_no_signal_reaches_take_the_class_of_the_nearest_label() {
    // Point n of the chain is in the regions n and n + 1.
    let rows = |id: &str, regions: [usize; 2]| regions.map(|region| format!("{id}\tr{region}\n")).concat();
    let chain: String = (0..3000).map(|point| rows(&format!("p{point}"), [point, point + 1])).collect();
    // Each new point hangs on the chain, and the last on a new one.
    let new = [("n0", [700, 9000]), ("n1", [1400, 9001]), ("n2", [2900, 9002]), ("m", [9001, 9003])];
    let new: String = new.iter().map(|&(id, regions)| rows(id, regions)).collect();
    for workers in [1, 3] {
        let folder = Folder::new();
        folder.write("m.tsv", format!("id\tregion\n{chain}"));
        folder.write("new.tsv", format!("id\tregion\n{new}"));
        folder.write("l.tsv", "id\tlabel\np0\tc2\np1700\tc1\np2500\tc2\np2400\tc0\n");
        folder.run("run --memberships m.tsv --labels l.tsv --config propagation --store s");
        let before = folder.results("export --store s");
        let predicted = folder.results(&format!("predict --store s --memberships new.tsv --workers {workers}"));
        let update = format!("update --store s --set update.most_drift=1 --workers {workers}");
        assert_eq!(folder.summary(&format!("{update} --memberships new.tsv"))["scope"], "local");
        let updated = folder.results("export --store s");
        for (id, class) in [("n0", "c2"), ("n1", "c1"), ("n2", "c2")] {
            for row in [&predicted[id], &updated[id]] {
                assert!(row.label == class && row.status == "inferred" && row.confidence.unwrap() < 0.34, "{row:?}");
            }
        }
        assert_eq!(updated["m"].label, "c1");
        assert!(before.iter().all(|(id, row)| updated[id].label == row.label && updated[id].status == row.status));

        folder.write("more.tsv", "id\tlabel\np700\tc0\n");
        assert_eq!(folder.summary(&format!("{update} --add-labels more.tsv"))["scope"], "full_solve");
        assert_eq!(folder.results("export --store s")["p1100"].label, "c0");
    }
}

#[test]
fn a_converged_chain_changes_class_midway_between_its_labels() {
    let folder = Folder::new();
    write_graph(&folder, &chain(0, 700), &[(0, 0), (699, 1)]);
    let results = folder.results("run --edges e.tsv --labels l.tsv --config propagation --workers 2");
    for point in 0..700 {
        assert_eq!(results[&format!("p{point}")].label, format!("c{}", point / 350), "p{point}");
    }
}

/// The graph is too large for exact sums, so this also compares the paired loops with the tiled ones and with divided sums.
#[test]
fn a_huge_region_of_a_later_family_keeps_its_digits_under_any_budget() {
    const POINTS: usize = 150_000;
    let folder = Folder::new();
    let mut small = String::new();
    let mut huge = String::new();
    for point in 0..POINTS {
        for step in 0..7 {
            writeln!(small, "{point}\t{}", (point * 13 + step * 20_011) % 280_000).unwrap();
        }
        writeln!(huge, "{point}\tall\t0.7").unwrap();
    }
    folder.write("small.tsv", format!("point\tregion\n{small}"));
    folder.write("huge.tsv", format!("point\tregion\tweight\n{huge}"));
    let class_of = |point: usize| if point < 8 { point } else { 0 };
    let labels: String = (0..POINTS / 3).map(|point| format!("{point}\tc{}\n", class_of(point))).collect();
    folder.write("l.tsv", format!("id\tlabel\n{labels}"));
    folder.run("build --memberships a=small.tsv --memberships b=huge.tsv --store s --workers 1 --memory 32M");
    let solved = |resources: &str, is_tiled: bool| {
        let job = "solve --store s --labels l.tsv --config plain --max-iterations 2 -o out.tsv";
        assert_eq!(folder.summary(&format!("{job} {resources}"))["tiled"], is_tiled);
        folder.read("out.tsv")
    };
    let fused = solved("--workers 1 --memory 1G", false);
    for other in [solved("--workers 1 --memory 32M", true), solved("--workers 3 --memory 1G", false)] {
        assert_eq!(other.lines().count(), POINTS + 1);
        for (fused, other) in fused.lines().zip(other.lines()).filter(|(fused, other)| fused != other) {
            let [a, b] = [fused, other].map(|line| Vec::from_iter(line.split('\t')));
            let gap = a[2].parse::<f64>().unwrap() - b[2].parse::<f64>().unwrap();
            assert!(a[..2] == b[..2] && a[3] == b[3] && gap.abs() < 2e-5, "{fused}\n{other}");
        }
    }
}
