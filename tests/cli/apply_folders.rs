//! A folder of `apply`'s outputs is one data set, and a rerun skips only what is whole and current.

use crate::apply::{column, documents, learnt, objects, read_parquet};
use crate::harness::Folder;
use crate::remote::{Server, run};
use serde_json::json;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const APPLY: &str = "apply --model m in -o out/ --workers 2";

/// How many outputs were written, and how many were left as they were.
fn outputs(folder: &Folder, options: &str) -> [u64; 2] {
    let summary = folder.summary(&format!("{APPLY} {options}"));
    ["outputs", "outputs_done_before"].map(|key| summary[key].as_u64().unwrap())
}

#[test]
fn all_tables_have_the_columns_and_types_of_all_inputs() {
    let folder = learnt();
    folder.write("in/a.jsonl", r#"{"text":"espresso","n":1}"#);
    folder.write("in/b.jsonl", r#"{"text":"oolong","n":0.5,"tags":["x"]}"#);
    let options = "--format parquet --only tea";
    assert_eq!(outputs(&folder, options), [2, 0]);
    assert_eq!(read_parquet(&folder, "out/a.parquet").schema(), read_parquet(&folder, "out/b.parquet").schema());
    folder.write("in/c.jsonl", r#"{"text":"sencha"}"#);
    assert_eq!(outputs(&folder, options), [1, 2]);
    folder.write("in/d.jsonl", r#"{"text":"sencha","year":2020}"#);
    assert_eq!(outputs(&folder, options), [4, 0]);
    assert!(read_parquet(&folder, "out/a.parquet").column_by_name("year").is_some());
}

#[test]
fn a_rerun_makes_a_damaged_output_again_and_still_tells_of_lost_input() {
    let folder = learnt();
    folder.write("in/a.jsonl", documents("a", 3));
    folder.write("in/b.jsonl", documents("b", 3) + "{broken\n");
    folder.says(3, APPLY);
    let whole = folder.read("out/a.jsonl");
    folder.write("out/a.jsonl", &whole);
    assert!(folder.says(3, APPLY).contains("in/b.jsonl: some of it was lost"));
    assert_eq!(outputs(&folder, "--allow-loss"), [0, 2]);
    assert_eq!(outputs(&folder, "--allow-loss --memory 64M"), [1, 1]);
    folder.write("out/a.jsonl", whole.replace("a1", "A1"));
    assert_eq!(outputs(&folder, "--allow-loss --memory 64M"), [1, 1]);
    assert_eq!(folder.read("out/a.jsonl"), whole);
    assert!(folder.says(2, &format!("{APPLY} --strict --memory 64M")).contains("in/b.jsonl:4:"));
    let receipts = folder.path("out/.inforeg-done").read_dir().unwrap();
    assert!(receipts.map(|entry| entry.unwrap().metadata().unwrap().len()).all(|bytes| bytes == 0));
}

#[test]
fn a_folder_gets_no_row_twice_no_second_model_and_loses_nothing() {
    let folder = learnt();
    folder.write("in/a.jsonl", documents("a", 2));
    folder.write("other/a.jsonl", documents("b", 2));
    folder.write("out/a.jsonl", "mine");
    assert!(folder.says(2, APPLY).contains("another input or program") && folder.read("out/a.jsonl") == "mine");
    assert_eq!(outputs(&folder, "--force"), [1, 0]);
    assert!(folder.says(2, "apply --model m other -o out/").contains("--force"));
    assert!(folder.says(2, "apply --model m seen.jsonl --only tea -o out/").contains("other options"));
    std::fs::rename(folder.path("in/a.jsonl"), folder.path("in/b.jsonl")).unwrap();
    assert!(folder.says(2, APPLY).contains("out/a.jsonl has the rows of one of these inputs"));
    assert_eq!(column(&objects(&folder.read("out/a.jsonl")), "id"), json!(["a0", "a1"]));
    folder.run("apply --model m seen.jsonl -o out/");
}

#[test]
fn partitions_stay_folders_or_become_columns() {
    let folder = learnt();
    folder.write("in/year=2024/a.jsonl", documents("a", 1));
    folder.write("in/year=2025/a.jsonl", documents("b", 1));
    assert_eq!(column(&objects(&folder.run("apply --model m in")), "year"), json!(["2024", "2025"]));
    folder.run(APPLY);
    assert!(folder.json("out/year=2024/a.jsonl").get("year").is_none());
    folder.write("split/label=x/a.jsonl", documents("a", 1));
    assert!(folder.says(2, "apply --model m split -o more/").contains("--column-prefix"));
}

#[test]
fn an_input_that_cannot_be_read_to_its_end_does_not_hold_up_the_others() {
    let folder = learnt();
    let rows = "oolong,1\n".repeat(50_000);
    folder.write("in/a.csv", "text,n\n\"roast,2\n");
    folder.write("in/b.csv", format!("text,n\n{rows}\"roast,2\n"));
    folder.write("in/c.csv", "text,n\nsencha,3\n");
    let said = folder.says(2, APPLY);
    assert!(said.contains("in/a.csv:2:") && said.contains("2 inputs got no output, and 1 did"), "{said}");
    assert!(!folder.path("out/b.csv").exists() && folder.read("out/c.csv").contains("sencha,3,tea,"));
    folder.write("in/a.csv", "text,n\nroast,2\n");
    folder.write("in/b.csv", format!("text,n\n{rows}"));
    assert_eq!(outputs(&folder, ""), [2, 1]);
}

#[test]
fn an_output_is_compressed_as_its_input_under_either_name_of_zstd() {
    let folder = learnt();
    for name in ["a.jsonl.zst", "b.jsonl.zstd"] {
        folder.write(&format!("in/{name}"), zstd::encode_all(documents("a", 2).as_bytes(), 1).unwrap());
        folder.run(APPLY);
        let lines = zstd::decode_all(File::open(folder.path("out").join(name)).unwrap()).unwrap();
        assert_eq!(column(&objects(str::from_utf8(&lines).unwrap()), "label"), json!(["tea", "coffee"]));
    }
}

#[test]
fn urls_that_differ_in_their_query_get_an_output_each_which_follows_their_content() {
    let folder = learnt();
    let version = Arc::new(AtomicUsize::new(1));
    let served = Arc::clone(&version);
    let server = Server::start(move |request, _| {
        let id = request.target.strip_prefix("/dl?id=").unwrap();
        let version = if id == "b" { served.load(Ordering::Relaxed) } else { 1 };
        request.serve(documents(&format!("{id}{version}-"), 1).as_bytes(), &format!("ETag: \"{version}\""))
    });
    let apply = || {
        let url = format!("http://{}/dl?id=", server.address);
        run(&folder, 0, &[], &format!("apply --model m {url}a {url}b -o out/ --summary summary.json"));
        let paths = folder.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let tables = paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        let mut lines = Vec::from_iter(tables.map(|path| std::fs::read_to_string(path).unwrap()));
        lines.sort();
        json!([column(&objects(&lines.concat()), "id"), folder.json("summary.json")["outputs_done_before"]])
    };
    assert_eq!(apply(), json!([["a1-0", "b1-0"], 0]));
    assert_eq!(apply(), json!([["a1-0", "b1-0"], 2]));
    version.store(2, Ordering::Relaxed);
    assert_eq!(apply(), json!([["a1-0", "b2-0"], 1]));
}
