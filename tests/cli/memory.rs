//! `--memory` bounds the peak of resident memory on every path that spills, and changes no result.
#![cfg(target_os = "linux")]

use crate::apply::learnt;
use crate::harness::*;
use parquet::file::metadata::ParquetMetaDataReader;
use std::fmt::Write;
use std::fs::File;
use std::process::{Command, Stdio};

/// The least for one worker.
const TINY: usize = 32;
/// The megabytes of every budget that are for the program itself.
const FIXED: f64 = 16.0;
const SWEEPS: &str = "--tolerance 0 --max-iterations 3 --probabilities";

/// Runs a command, and returns its status, its standard error and its peak of resident megabytes.
///
/// A child would start with this process's own peak. So a shell starts the command and ends, and this process adopts it.
fn measured(folder: &Folder, arguments: &str) -> (i32, String, f64) {
    const START: &str = r#"exec 3<&0; (read go <&3; exec "$@" >/dev/null 2>said.txt) >/dev/null & echo $!"#;
    // SAFETY: this only sets a flag of the process.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) }, 0);
    let mut shell = Command::new("sh");
    shell.args(["-c", START, "sh"]).arg(program()).args(arguments.split_whitespace());
    let mut shell = shell.current_dir(folder.path("")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let gate = shell.stdin.take();
    let id: i32 = String::from_utf8_lossy(&shell.wait_with_output().unwrap().stdout).trim().parse().unwrap();
    drop(gate);
    // SAFETY: zeros are a valid rusage.
    let (mut status, mut used) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values.
    assert!(unsafe { libc::wait4(id, &mut status, 0, &mut used) } == id && libc::WIFEXITED(status));
    (libc::WEXITSTATUS(status), folder.read("said.txt"), used.ru_maxrss as f64 / 1024.0)
}

/// A budget allows for the code of a release build, and that of a debug build is several times as large. This is the
/// difference, from a run on four pages. A program that `INFOREG_PROGRAM` names is given nothing.
fn code_beyond_budget(folder: &Folder) -> f64 {
    if std::env::var_os("INFOREG_PROGRAM").is_some() {
        return 0.0;
    }
    let page = |(id, text)| format!("{{\"id\": \"{id}\", \"html\": \"{text}\"}}\n");
    folder.write("tiny.jsonl", [("a", "tea"), ("b", "tea"), ("c", "milk"), ("d", "milk")].map(page).concat());
    folder.write("tiny-edges.tsv", "source\ttarget\na\tb\n");
    folder.write("tiny-labels.tsv", "id\tlabel\na\tA\nc\tC\n");
    let (status, said, peak) =
        measured(folder, "run tiny.jsonl --edges tiny-edges.tsv --labels tiny-labels.tsv --workers 1");
    assert_eq!(status, 0, "{said}");
    (peak - FIXED).max(0.0)
}

#[track_caller]
fn run_within(folder: &Folder, megabytes: usize, job: &str) {
    let (status, said, peak) = measured(folder, &format!("{job} --memory {megabytes}M"));
    let peak = peak - code_beyond_budget(folder);
    assert!(status == 0 && peak <= megabytes as f64, "{job}: {peak:.1} of {megabytes} MB\n{said}");
}

/// Compares a job under a budget with one worker's run without, and returns the summary of the first.
#[track_caller]
fn same_within(folder: &Folder, megabytes: usize, job: &str, workers: &str) -> serde_json::Value {
    run_free(folder, job);
    same_as_free(folder, megabytes, job, workers)
}

fn run_free(folder: &Folder, job: &str) {
    folder.run(&format!("{job} {SWEEPS} --workers 1 -o free.tsv"));
}

#[track_caller]
fn same_as_free(folder: &Folder, megabytes: usize, job: &str, workers: &str) -> serde_json::Value {
    run_within(folder, megabytes, &format!("{job} {SWEEPS} {workers} -o bound.tsv --summary bound.json"));
    let (bound, free) = (folder.read("bound.tsv"), folder.read("free.tsv"));
    assert_eq!(bound.lines().count(), free.lines().count());
    for (bound, free) in bound.lines().zip(free.lines()).filter(|(bound, free)| bound != free) {
        let is_close = |(a, b): (&str, &str)| (a.parse::<f64>().unwrap() - b.parse::<f64>().unwrap()).abs() < 1e-4;
        let is_same_point = bound.split('\t').next() == free.split('\t').next();
        assert!(is_same_point && bound.split('\t').zip(free.split('\t')).skip(4).all(is_close), "{bound}\n{free}");
    }
    folder.json("bound.json")
}

/// Expects a refusal, and returns the megabytes that it asks for.
#[track_caller]
fn least(folder: &Folder, megabytes: usize, job: &str) -> usize {
    let said = folder.says(2, &format!("{job} --memory {megabytes}M"));
    let asked = said.split_once("the least that would do is --memory ").unwrap_or_else(|| panic!("{said}")).1;
    asked.split_once('M').unwrap().0.parse().unwrap()
}

fn write_rows(folder: &Folder, count: usize, row: impl Fn(&mut String, usize) -> std::fmt::Result) {
    let mut table = String::new();
    (0..count).try_for_each(|number| row(&mut table, number)).unwrap();
    folder.write("m.tsv", table);
}

#[test]
fn regions_that_do_not_fit_are_swept_in_tiles() {
    let folder = Folder::new();
    folder.run("generate edges --points 132000 --per-point 2 --classes 16 --labels 16 -o .");
    let job = "run --config propagation --edges edges.tsv --labels labels.tsv";
    run_free(&folder, job);
    for (megabytes, workers) in [(TINY, "--workers 1"), (48, "--workers 2"), (36, "--workers 1 --processes 2")] {
        assert_eq!(same_as_free(&folder, megabytes, job, workers)["tiled"], true);
    }
    // These workers have room for one copy of the sums between them.
    assert_eq!(same_as_free(&folder, 76, job, "--workers 3")["tiled"], false);
}

#[test]
fn one_region_may_hold_every_point() {
    let folder = Folder::new();
    write_rows(&folder, 700_000, |table, point| writeln!(table, "p{point}\tall\np{point}\tr{}", point % 1000));
    folder.write("l.tsv", labels_table(8, 4));
    same_within(&folder, TINY, "run --memberships m.tsv --labels l.tsv --store s", "--workers 1");
    for command in ["export --probabilities", "verify", "compact", "info", "move --to t"] {
        run_within(&folder, TINY, &format!("{command} --store s --workers 1"));
    }
}

#[test]
fn the_names_may_be_larger_than_the_budget() {
    let folder = Folder::new();
    // Each point brings two names of 700 bytes.
    write_rows(&folder, (TINY << 20) / 1400 + 2000, |table, point| {
        writeln!(table, "p{point:0>700}\tr{point:0>700}\np{point:0>700}\tshared{}", point % 50)
    });
    folder.write("l.tsv", format!("p{:0>700}\tA\np{:0>700}\tB\n", 1, 2));
    same_within(&folder, TINY, "run --memberships m.tsv --labels l.tsv --store s", "--workers 1");
}

#[test]
fn a_crawl_may_be_larger_than_the_budget() {
    let folder = Folder::new();
    folder.run("generate crawl --points 15000 --labels 40 -o .");
    assert!(folder.path("crawl.warc").metadata().unwrap().len() > 24 << 20);
    same_within(&folder, TINY, "run crawl.warc --labels labels.tsv --store s", "--workers 1");
}

#[test]
fn a_budget_too_small_for_the_workers_is_refused_before_any_input_is_read() {
    let folder = Folder::new();
    let job = "run --memberships memberships.tsv --labels labels.tsv";
    let least = least(&folder, 8, &format!("{job} --workers 3"));
    folder.run("generate memberships --points 60000 -o .");
    same_within(&folder, least, job, "--workers 3");
}

#[test]
fn many_classes_work_in_the_smallest_budget() {
    let folder = Folder::new();
    folder.run("generate memberships --points 2000 --regions 2000 --classes 400 --labels 800 -o .");
    let job = "run --memberships memberships.tsv --labels labels.tsv";
    same_within(&folder, TINY, job, "--workers 1");
}

#[test]
fn a_point_linked_to_all_others_works_in_the_least_budget_that_is_asked_for() {
    let folder = Folder::new();
    write_rows(&folder, 250_000, |table, point| writeln!(table, "p{point}\thub"));
    folder.write("l.tsv", labels_table(8, 4));
    let job = "run --edges m.tsv --labels l.tsv";
    // Each worker holds only a part of the hub's rows until they meet in its shard.
    same_within(&folder, least(&folder, 48, &format!("{job} --workers 2")), job, "--workers 2");
}

#[test]
fn a_large_sample_keeps_the_budget_and_is_the_same_on_any_workers() {
    let folder = Folder::new();
    write_rows(&folder, 60_000, |table, point| writeln!(table, "p{point:0>300}\tr{}", point % 4));
    folder.write("l.tsv", format!("p{:0>300}\tA\np{:0>300}\tB\n", 1, 2));
    folder.run("run --memberships m.tsv --labels l.tsv --config propagation --store s -o out.tsv");
    run_within(&folder, TINY, "sample --store s -n 50000 --workers 1 -o sheet.tsv");
    let sheet = folder.read("sheet.tsv");
    assert_eq!(sheet.lines().count(), 50_001);
    assert!(folder.run("sample --store s -n 50000 --workers 3") == sheet);
}

#[test]
fn json_with_a_thousand_sparse_fields_becomes_parquet_within_the_budget() {
    let folder = learnt();
    let row = |row: usize| format!("{{\"text\":\"oolong\",\"f{}\":\"v{row}\",\"g{}\":{row}}}\n", row % 500, row % 499);
    folder.write("in.jsonl", String::from_iter((0..20_000).map(row)));
    run_within(&folder, 64, "apply --model m in.jsonl -o out.parquet --workers 2");
    let footer =
        ParquetMetaDataReader::new().parse_and_finish(&File::open(folder.path("out.parquet")).unwrap()).unwrap();
    assert_eq!(
        (footer.file_metadata().num_rows(), footer.file_metadata().schema_descr().num_columns()),
        (20_000, 1003)
    );
}
