//! Hosts that share no folder give one worker's answer, and fail together.

use crate::harness::*;
use crate::running::*;

/// Few sweeps, which every cluster must repeat to the last digits.
const SWEEPS: &str = "--config plain --tolerance 0 --max-iterations 4 --probabilities";

fn graph() -> (Folder, Vec<Member>) {
    let folder = Folder::new();
    let members = planted(1, 3000, 3);
    folder.write("m.tsv", members_table(&members));
    folder.write("l.tsv", labels_table(90, 3));
    (folder, members)
}

fn alone(folder: &Folder) -> Results {
    folder.results(&format!("run --memberships m.tsv --labels l.tsv --workers 1 {SWEEPS}"))
}

/// Leaves a solved store `s` on the hosts, and returns its table.
fn solved(hosts: &Hosts) -> String {
    hosts.table(&format!("run --memberships ../m.tsv --store s | --labels ../l.tsv {SWEEPS}"))
}

#[test]
fn no_row_counts_twice_whether_nodes_have_the_same_files_or_their_own() {
    let (folder, members) = graph();
    let hosts = Hosts::new(&folder, 3);
    let wanted = alone(&folder);
    let (first, rest) = members.split_at(members.len() / 3);
    let (second, third) = rest.split_at(first.len() + 1);
    for parts in [[&members[..]; 3], [first, second, third], [rest, first, rest], [&[], &members, &[]]] {
        for (node, part) in (0..).zip(parts) {
            folder.write(&format!("{node}/m.tsv"), members_table(part));
        }
        let table = hosts.table(&format!("run --memberships m.tsv | --labels ../l.tsv --summary s.json {SWEEPS}"));
        assert_close(&parse_results(&table), &wanted, 1e-5);
        assert_eq!(folder.json("0/s.json")["rows_read"], members.len());
    }
}

#[test]
fn pages_on_one_node_give_their_anchor_words_to_pages_on_another() {
    let folder = Folder::new();
    let hosts = Hosts::new(&folder, 2);
    folder.run("generate crawl --points 300 --labels 12 --count 150 -o 0");
    folder.run("generate crawl --points 300 --labels 12 --first 150 -o 1");
    let options = "--labels 0/labels.tsv --max-iterations 3 --probabilities";
    let wanted = folder.results(&format!("run 0/crawl.warc 1/crawl.warc {options} --workers 1 --summary s.json"));
    let table = hosts.table(&format!("run crawl.warc --workers 2 | {} --summary s.json", options.replace("0/", "")));
    assert_close(&parse_results(&table), &wanted, 1e-3);
    assert_eq!(folder.json("0/s.json")["families"], folder.json("s.json")["families"]);
}

#[test]
fn labels_and_config_need_only_be_on_the_first_node_and_another_config_is_refused() {
    let (folder, _) = graph();
    let hosts = Hosts::new(&folder, 2);
    folder.write("0/mine.toml", "method = 'propagation'\n[regions]\ndamping = 0.5\n");
    folder.write("0/l.tsv", folder.read("l.tsv"));
    let job = "run --memberships ../m.tsv --labels l.tsv --config mine.toml --max-iterations 3 --probabilities";
    let wanted = folder.results(&job.replace("../", "").replace("mine", "0/mine"));
    assert_close(&parse_results(&hosts.table(job)), &wanted, 1e-5);

    folder.write("1/mine.toml", "method = 'propagation'\n[regions]\ndamping = 0.75\n");
    assert_all(&hosts.run_changed(job, |_| ()), 1, "damping = 0.75");
}

#[test]
fn nodes_hold_their_shares_and_send_bytes_for_regions_not_for_memberships() {
    let folder = Folder::new();
    let hosts = Hosts::new(&folder, 2);
    let sent = [4000, 16_000].map(|points| {
        folder.run(&format!("generate memberships --points {points} --regions 600 --labels 12 -o g --force"));
        hosts.run(&format!(
            "run --memberships ../g/memberships.tsv --store s | --labels ../g/labels.tsv --summary s.json {SWEEPS}"
        ));
        let summary = folder.json("0/s.json");
        let swept = [0, 1].map(|node| summary["memberships_per_node"][node].as_f64().unwrap());
        let held = ["0/s", "1/s"].map(|store| files(&folder, store).values().map(Vec::len).sum::<usize>() as f64);
        assert_eq!(swept[0] + swept[1], f64::from(points * 10));
        assert!([swept, held].iter().all(|[a, b]| (a / (a + b) - 0.5).abs() < 0.05), "{swept:?} {held:?}");
        summary["bytes_sent_per_sweep"].as_f64().unwrap()
    });
    assert!(sent[0] >= 600.0 * 16.0 && sent[1] < 1.1 * sent[0], "{sent:?}");
}

#[test]
fn a_store_moves_to_more_nodes_and_onto_one_and_goes_on_working() {
    let (folder, _) = graph();
    let two = Hosts::new(&folder, 2);
    let three = Hosts::new(&folder, 3);
    solved(&two);
    folder.write("new.tsv", "late\tr1\n");
    two.run("update --store s --memberships ../new.tsv");
    let table = two.table("export --store s --probabilities");
    assert!(folder.says(2, "export --store 0/s").contains("inforeg move"));

    three.run("move --store s --to spread --nodes 3 --workers 2");
    three.run("verify --store spread");
    assert_eq!(three.table("export --store spread --probabilities"), table);
    three.run("move --store spread --to whole --nodes 1");
    assert!(!folder.path("1/whole").exists());
    assert_eq!(folder.run("export --store 0/whole --probabilities"), table);
    let again = folder.results("solve --store 0/whole --probabilities");
    assert_close(&parse_results(&three.table("solve --store spread --probabilities")), &again, 1e-5);
    assert_eq!(two.table("export --store s --probabilities"), table);
}

#[test]
fn a_part_that_is_old_or_on_the_wrong_node_is_refused() {
    let (folder, _) = graph();
    let hosts = Hosts::new(&folder, 2);
    solved(&hosts);
    let old = files(&folder, "1/s");
    hosts.run("solve --store s");
    std::fs::rename(folder.path("1/s"), folder.path("1/new")).unwrap();
    std::fs::create_dir(folder.path("1/s")).unwrap();
    for (name, bytes) in old.iter() {
        folder.write(&format!("1/s/{name}"), bytes);
    }
    assert_all(&hosts.run_changed("solve --store s", |_| ()), 1, "generation 1");

    let swapped = hosts.run_changed("export --store s", |nodes| {
        nodes[0].args(["--store", "../1/new"]);
        nodes[1].args(["--store", "../0/s"]);
    });
    assert_all(&swapped, 2, "of a store on 2 nodes");
}

#[test]
fn bad_input_or_a_full_disk_on_one_node_is_reported_on_all_and_changes_nothing() {
    let (folder, _) = graph();
    let hosts = Hosts::new(&folder, 2);
    let table = solved(&hosts);
    let stores = || ["0/s", "1/s"].map(|store| files(&folder, store));
    let before = stores();
    let job = "run --memberships own.tsv --store s | --labels ../l.tsv -o table.tsv";
    folder.write("0/own.tsv", folder.read("m.tsv"));
    folder.write("1/own.tsv", "a\tr1\t1\nb\tr1\t-1\n");
    assert_all(&hosts.run_changed(job, |_| ()), 2, "own.tsv:2");
    folder.write("1/own.tsv", "a\tr1\t1\n");
    assert_all(&hosts.run_changed(job, |nodes| _ = limit_files(&mut nodes[1], 10_000)), 1, &hosts.addresses[1]);
    assert!(stores() == before && folder.read("0/table.tsv") == table);
}

#[test]
fn a_node_killed_at_any_step_of_a_commit_leaves_all_at_one_generation() {
    let (folder, _) = graph();
    let hosts = Hosts::new(&folder, 2);
    solved(&hosts);
    let mut old = hosts.table("export --store s");
    for (step, victim) in ["written", "prepared", "agreed", "committed"].into_iter().flat_map(|at| [(at, 0), (at, 1)]) {
        let class = format!("{step}{victim}");
        folder.write("new.tsv", labels_table(90, 3).replace("c00", &class));
        let crash = |nodes: &mut [std::process::Command]| _ = nodes[victim].env("INFOREG_CRASH_AT", step);
        let ended = hosts.run_changed("solve --store s | --labels ../new.tsv -o out.tsv", crash);
        assert_eq!(ended[victim].status, None);
        // The first node succeeds exactly if it has committed, and then its table is there.
        let has_table = std::fs::remove_file(folder.path("0/out.tsv")).is_ok();
        assert_all(&ended[1 - victim..][..1], i32::from(!has_table), &hosts.addresses[victim]);
        let now = hosts.table("export --store s");
        let is_new = now.contains(&class) && !now.contains("c00");
        assert!(victim == 0 || has_table == is_new, "killed at {step}");
        let is_right = match step {
            "committed" => is_new,
            "agreed" => is_new || now == old,
            _ => now == old,
        };
        assert!(is_right && now.lines().count() == old.lines().count(), "killed at {step} on node {victim}");
        old = now;
    }
    hosts.run("verify --store s");
}

#[test]
fn the_nodes_resume_from_a_checkpoint_that_all_hold() {
    let (folder, _) = graph();
    let hosts = Hosts::new(&folder, 2);
    let job = format!("run --memberships ../m.tsv --store s | --labels ../l.tsv {SWEEPS} --set solver.acceleration=0");
    let crash = |nodes: &mut [std::process::Command]| _ = nodes[1].env("INFOREG_CRASH_AT", "committed");
    let ended = hosts.run_changed(&format!("{job} --set solver.checkpoint_seconds=0"), crash);
    assert!(ended.iter().all(|ended| ended.status != Some(0)));
    // The first checkpoint is committed on one node. On the other it is to be only prepared, whichever was faster.
    if folder.path("0/s/inforeg.manifest").exists() {
        std::fs::rename(folder.path("0/s/inforeg.manifest"), folder.path("0/s/inforeg.prepared")).unwrap();
    }
    let resumed = hosts.table("solve --store s --resume --probabilities");
    assert_eq!(resumed, hosts.table(&job));
}

#[test]
fn each_node_puts_its_number_into_its_arguments() {
    let (folder, _) = graph();
    Hosts::new(&folder, 2).run("build --memberships ../m.tsv --store ../part{process}");
    assert!(["part0", "part1"].iter().all(|store| folder.path(store).join("inforeg.manifest").exists()));
}

#[test]
fn many_workers_get_past_a_low_soft_limit_on_open_files() {
    let (folder, _) = graph();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -S -n 16 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_inforeg")]);
    shell.args("build --memberships m.tsv --store s --workers 16 --memory 1G".split(' ')).current_dir(folder.path(""));
    assert_all(&[Running::start(&mut shell).end()], 0, "");
}

#[test]
fn escape_sequences_in_a_name_are_spelt_out_on_standard_error() {
    let (folder, _) = graph();
    folder.write("l.tsv", labels_table(90, 3) + "absent\x1b[2J\tc00\n");
    let missing = folder.says(2, "run --memberships no\x1b]0;such\x07.tsv --labels l.tsv");
    let misplaced = folder.says(2, "info \x1b[2J");
    let warned = folder.says(0, &format!("run --memberships m.tsv --labels l.tsv --quiet {SWEEPS}"));
    assert!(missing.contains("no\\u{1b}]0;such") && warned.contains("absent\\u{1b}[2J"), "{missing}{warned}");
    assert!([missing, misplaced, warned].iter().all(|said| !said.contains(['\x1b', '\x07'])));
}
