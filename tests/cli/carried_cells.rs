//! `apply` changes no cell and drops no row, and refuses by name what a format cannot hold.

use crate::apply::{column, learnt, objects};
use crate::documents::parquet;
use arrow_array::{DurationSecondArray, Float64Array, StringArray};
use serde_json::json;
use std::sync::Arc;

#[test]
fn delimited_cells_keep_their_spaces_their_emptiness_and_their_rows() {
    let folder = learnt();
    folder.write("in.csv", "text,note\r\n  oolong ,\"\"\r\n,\r\n\r\nespresso\0,=1 \r\n,\r\n");
    let csv = folder.run("apply --model m in.csv");
    let starts = ["text,note,", "\"  oolong \",\"\",tea,", ",,,", "espresso\0,\"=1 \",coffee,"];
    assert!(csv.lines().count() == 4 && csv.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{csv}");
    let rows = objects(&folder.run("apply --model m in.csv --format jsonl"));
    assert_eq!(column(&rows, "note"), json!(["", "", "=1 "]));
}

#[test]
fn a_row_that_cannot_be_labelled_is_kept_and_counts_as_lost() {
    let folder = learnt();
    let long = json!({ "id": "long", "text": "oolong ".repeat(700_000) });
    folder.write(
        "in.jsonl",
        [format!("{long}\n{{\"text\": oops\n").as_bytes(), b"{\"text\":\"caf\xe9\"}\n{\"text\":\"sencha\"}"].concat(),
    );
    assert!(
        folder.says(3, "apply --model m in.jsonl --memory 48M --workers 1 -o out.jsonl").contains("--table-encoding")
    );
    let rows = objects(&folder.read("out.jsonl"));
    assert_eq!(column(&rows, "status"), json!(["skipped", "skipped", "skipped", "inferred"]));
    assert!(rows[0]["text"] == long["text"] && rows[1]["unread"] == "{\"text\": oops");

    folder.write("in.csv", "id,text\na,oolong, sencha\nb\nc,espresso\n");
    assert!(folder.says(3, "apply --model m in.csv -o out.jsonl").contains("in.csv:2:"));
    let rows = objects(&folder.read("out.jsonl"));
    assert_eq!(column(&rows, "text"), json!(["oolong, sencha", "", "espresso"]));
    assert_eq!(column(&rows, "label"), json!([null, null, "coffee"]));
}

#[test]
fn what_a_format_cannot_hold_is_refused_by_name() {
    let folder = learnt();
    folder.write("in.csv", "text,tag,tag\noolong,a,b\n");
    assert!(folder.run("apply --model m in.csv").contains("\noolong,a,b,tea,"));
    assert!(folder.says(2, "apply --model m in.csv -o out.parquet").contains("the same name, \"tag\""));
    let scores = Arc::new(Float64Array::from(vec![f64::NEG_INFINITY]));
    folder.write("in.parquet", parquet(vec![("text", Arc::new(StringArray::from(vec!["oolong"]))), ("score", scores)]));
    assert!(folder.says(2, "apply --model m in.parquet").contains("\"score\": JSON cannot hold"));
    assert!(folder.run("apply --model m in.parquet --format csv").contains("\noolong,-Infinity,tea,"));

    let spans = Arc::new(DurationSecondArray::from(vec![i64::MAX]));
    folder.write("in.parquet", parquet(vec![("text", Arc::new(StringArray::from(vec!["oolong"]))), ("span", spans)]));
    assert!(folder.says(2, "apply --model m in.parquet").contains("\"span\": a value of the type Duration"));
}

#[test]
fn text_that_becomes_csv_is_no_formula_and_numbers_stay_numbers() {
    let folder = learnt();
    folder.write("in.jsonl", r#"{"text":"@SUM(A1) oolong","=key":"=1+1","change":-5,"most":Infinity}"#);
    let csv = folder.run("apply --model m in.jsonl --format csv");
    assert!(
        csv.starts_with("text,'=key,change,most,") && csv.contains("\n'@SUM(A1) oolong,'=1+1,-5,Infinity,tea,"),
        "{csv}"
    );
}
