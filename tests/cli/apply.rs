//! `model` and `apply`: a corpus comes out as it went in, with labels.

use crate::harness::{Folder, Results, parse_results};
use crate::running::{Hosts, Running, files};
use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{
    ArrayRef, Decimal128Array, Int16Array, LargeStringArray, RecordBatch, StringArray, TimestampMillisecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TEA: &str = "oolong sencha kettle";
const COFFEE: &str = "espresso arabica grinder";

/// A folder with the store `s` and the model `m`, which have learnt tea and coffee from the documents `d0` to `d11`.
pub fn learnt() -> Folder {
    let folder = Folder::new();
    folder.write("seen.jsonl", documents("d", 12));
    folder.write("l.tsv", "id\tlabel\nd0\ttea\nd1\tcoffee\nd2\ttea\nd3\tcoffee\n");
    folder.run("run seen.jsonl --labels l.tsv --store s --workers 1");
    folder.run("model --store s -o m --workers 1");
    folder
}

/// The even ones are about tea.
pub fn documents(prefix: &str, count: usize) -> String {
    let text = |n: usize| format!("{} {}", [TEA, COFFEE][n % 2], "q".repeat(1 + n % 40));
    (0..count).map(|n| format!("{}\n", json!({ "id": format!("{prefix}{n}"), "text": text(n) }))).collect()
}

pub fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn gunzip(folder: &Folder, name: &str) -> String {
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(File::open(folder.path(name)).unwrap()).read_to_string(&mut text).unwrap();
    text
}

pub fn read_parquet(folder: &Folder, name: &str) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(folder.path(name)).unwrap()).unwrap();
    let schema = builder.schema().clone();
    let batches: Vec<RecordBatch> = builder.build().unwrap().map(Result::unwrap).collect();
    arrow_select::concat::concat_batches(&schema, &batches).unwrap()
}

fn texts<'a>(table: &'a RecordBatch, name: &str) -> Vec<Option<&'a str>> {
    table[name].as_string::<i32>().iter().collect()
}

#[test]
fn a_model_labels_an_unseen_page_as_predict_does() {
    let folder = Folder::new();
    let page = |n: usize| {
        let class = n % 2;
        // Each site's menu speaks of one class, so it sways a page unless it is known for a template.
        let site = n / 2 % 2;
        let menu = [TEA, COFFEE][site];
        let words: Vec<&str> = [TEA, COFFEE][class].split(' ').collect();
        let (word, other) = (words[n % 3], words[n / 3 % 3]);
        let html = format!("<title>{other}</title><p>{menu} menu</p><p>{word} {word} {}</p>", "q".repeat(1 + n));
        format!("{}\n", json!({ "url": format!("http://site{site}.example/{word}/{n}"), "html": html }))
    };
    folder.write("seen.jsonl", (0..24).map(page).collect::<String>());
    folder.write("new.jsonl", (24..30).map(page).collect::<String>() + r#"{"id": "strange", "text": "unheard"}"#);
    let ids = column(&objects(&folder.read("seen.jsonl")), "url");
    let label = |n: usize| format!("{}\t{}\n", ids[n].as_str().unwrap(), ["tea", "coffee"][n % 2]);
    folder.write("l.tsv", (0..6).map(label).collect::<String>());
    folder.write("regions.tsv", "region\tlabel\tfamily\ngrinder\tcoffee\ttitle\n");
    for method in [
        "",
        "--config propagation --set crawl.hosts=true --region-labels regions.tsv",
        "--config naive-bayes --set crawl.body_counts=true",
    ] {
        folder.run(&format!("run seen.jsonl --labels l.tsv --store s --workers 2 {method}"));
        folder.run("model --store s -o m --workers 2");
        let wanted = folder.results("predict --store s new.jsonl --workers 1");
        let rows = objects(&folder.run("apply --model m new.jsonl --workers 1"));
        assert_eq!(rows.len(), wanted.len());
        for row in &rows {
            let wanted = &wanted[row["url"].as_str().or(row["id"].as_str()).unwrap()];
            assert_eq!(row["label"].as_str().unwrap_or(""), wanted.label, "{method}: {row}");
            assert_eq!(
                (row["confidence"].as_f64(), &row["status"]),
                (wanted.confidence, &json!(wanted.status)),
                "{method}"
            );
        }
        if method.contains("--region-labels") {
            assert_eq!([&rows[1]["label"], &rows[1]["status"]], [&json!("coffee"), &json!("given")]);
        } else {
            assert_eq!(column(&rows[..2], "label"), json!(["tea", "coffee"]), "{method}");
        }
    }
}

#[test]
fn json_keeps_its_spelling_and_a_stored_point_gets_its_stored_result() {
    let folder = learnt();
    let lines = [
        r#"{"id":"d0", "text":"Oolong sencha kettle q",  "big":12345678901234567890123, "x":1.50, "meta":{"label":NaN}}"#,
        r#"{"text":"sencha \"label\""}"#,
        r#"{"id":"bare"}"#,
        r#"{"id":"d5","text":null}"#,
    ];
    folder.write("in.jsonl", lines.join("\r\n"));
    let labelled = folder.run("apply --store s in.jsonl --allow-loss --summary summary.json");
    let mut added = Vec::new();
    for (line, written) in lines.iter().zip(labelled.lines()) {
        let rest = written.strip_prefix(line.strip_suffix('}').unwrap()).unwrap();
        added.extend(objects(&rest.replacen(',', "{", 1)));
    }
    assert_eq!(column(&added, "label"), json!(["tea", "tea", null, "coffee"]));
    assert_eq!(column(&added, "status"), json!(["given", "inferred", "skipped", "inferred"]));
    assert_eq!(folder.json("summary.json")["stored"], 2);
    // Another text under a stored id is another document, and so is any after the point's removal.
    folder.write("other.jsonl", r#"{"id":"d0","text":"espresso"}"#);
    assert!(folder.run("apply --store s other.jsonl").contains(r#""label":"coffee""#));
    folder.write("gone.txt", "d0\n");
    folder.run("update --store s --remove gone.txt --workers 1");
    assert!(!folder.run("apply --store s in.jsonl --allow-loss").contains("given"));

    folder.write("array.json", "[\n  {\n    \"id\": 7,\n    \"text\": \"kettle\"\n  },\n  {}\n]\n");
    assert_eq!(column(&objects(&folder.run("apply --model m array.json --allow-loss")), "label"), json!(["tea", null]));
}

#[test]
fn rows_keep_their_order_on_many_threads_and_the_first_fault_is_named() {
    let folder = learnt();
    let count = 13_000;
    folder.write("in.jsonl", documents("n", count));
    folder.run("apply --model m in.jsonl --only tea --workers 3 -o out.jsonl.gz");
    let wanted: Value = (0..count).step_by(2).map(|n| json!(format!("n{n}"))).collect();
    assert_eq!(column(&objects(&gunzip(&folder, "out.jsonl.gz")), "id"), wanted);

    folder.write("bad.jsonl", [documents("n", 4000), documents("n", 100), String::new()].join("{\"id\": oops}\n"));
    assert!(
        folder.says(2, "apply --model m bad.jsonl --strict --workers 3 -o out.jsonl.gz").contains("bad.jsonl:4001:")
    );
    assert_eq!(gunzip(&folder, "out.jsonl.gz").lines().count(), count / 2);
}

#[test]
fn parquet_keeps_its_columns_and_their_types() {
    let folder = learnt();
    let mut tags = ListBuilder::new(StringBuilder::new());
    tags.extend([Some(vec![Some("green"), None]), None, Some(vec![])]);
    let columns: [(&str, ArrayRef); 6] = [
        ("id", Arc::new(StringArray::from(vec!["a", "b", "c"]))),
        ("text", Arc::new(LargeStringArray::from(vec![TEA, COFFEE, "sencha, \"hot\"\n"]))),
        ("rank", Arc::new(Int16Array::from(vec![Some(-3), Some(4), None]))),
        ("seen", Arc::new(TimestampMillisecondArray::from(vec![86_400_500, 0, 0]).with_timezone("UTC"))),
        ("price", Arc::new(Decimal128Array::from(vec![1250, 0, -5]).with_precision_and_scale(9, 2).unwrap())),
        ("tags", Arc::new(tags.finish())),
    ];
    let table = RecordBatch::try_from_iter(columns).unwrap();
    for (name, rows) in [("in.parquet", 3), ("empty.parquet", 0)] {
        let mut writer = ArrowWriter::try_new(File::create(folder.path(name)).unwrap(), table.schema(), None).unwrap();
        writer.write(&table.slice(0, rows)).unwrap();
        writer.close().unwrap();
    }
    folder.run("apply --model m in.parquet empty.parquet -o out");
    let labelled = read_parquet(&folder, "out/in.parquet");
    assert_eq!(labelled.project(&[0, 1, 2, 3, 4, 5]).unwrap(), table);
    assert_eq!(texts(&labelled, "label"), [Some("tea"), Some("coffee"), Some("tea")]);
    assert_eq!(read_parquet(&folder, "out/empty.parquet").schema(), labelled.schema());

    let lines = folder.run("apply --model m in.parquet --only tea");
    let start = r#"{"id":"a","text":"oolong sencha kettle","rank":-3,"seen":"1970-01-02T00:00:00.500Z","price":12.50,"#;
    assert!(lines.starts_with(&format!(r#"{start}"tags":["green",null],"label":"tea","confidence":"#)), "{lines}");
    assert_eq!(column(&objects(&lines), "id"), json!(["a", "c"]));
    let csv = folder.run("apply --model m in.parquet --format csv");
    assert!(csv.contains("\nc,\"sencha, \"\"hot\"\"\n\",,1970-01-01T00:00:00Z,-0.05,[],tea,"), "{csv}");
    assert!(folder.says(2, "apply --model m out/in.parquet").contains("\"label\" already"));
}

#[test]
fn parquet_keeps_the_marks_of_uuids_and_json() {
    let folder = learnt();
    let schema = "message m { required fixed_len_byte_array(16) id (UUID); required binary text (STRING); \
                  required binary meta (JSON); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let file = File::create(folder.path("in.parquet")).unwrap();
    parquet::file::writer::SerializedFileWriter::new(file, schema.clone(), Arc::default()).unwrap().close().unwrap();
    folder.run("apply --model m in.parquet -o out.parquet");
    let file = File::open(folder.path("out.parquet")).unwrap();
    let written = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    assert_eq!(written.file_metadata().schema().get_fields()[..3], *schema.get_fields());
}

#[test]
fn csv_keeps_its_cells_and_json_becomes_a_table_with_all_its_fields() {
    let folder = learnt();
    folder.write("in.csv", "code,body,note\n007,\"oolong,\n\"\"sencha\"\"\",=1+1\n1e3,espresso,\n");
    let csv = folder.run("apply --model m in.csv --column text=body");
    assert!(
        csv.starts_with("code,body,note,label,confidence,status\n007,\"oolong,\n\"\"sencha\"\"\",=1+1,tea,"),
        "{csv}"
    );
    assert!(csv.contains("\n1e3,espresso,,coffee,"), "{csv}");

    let late = r#"{"text":"oolong","n":2.5,"mixed":"x","meta":{"years":[1999,null]}}"#;
    folder.write("in.jsonl", format!("{}{late}\n", "{\"text\":\"espresso\",\"n\":1,\"mixed\":3}\n".repeat(4200)));
    folder.run("apply --model m in.jsonl -o out.parquet");
    let table = read_parquet(&folder, "out.parquet").slice(4199, 2);
    let names: Vec<&String> = table.schema_ref().fields().iter().map(|field| field.name()).collect();
    assert_eq!(names, ["text", "n", "mixed", "meta", "label", "confidence", "status"]);
    assert_eq!(table["n"].as_primitive::<Float64Type>().values(), &[1.0, 2.5]);
    assert_eq!(texts(&table, "mixed"), [Some("3"), Some("x")]);
    let years = table["meta"].as_struct()["years"].as_list::<i32>().value(1);
    assert_eq!(Vec::from_iter(years.as_primitive::<Int64Type>()), [Some(1999), None]);
    folder.write("few.jsonl", format!("{{\"text\":\"espresso\",\"n\":1}}\n{late}\n"));
    let tsv = folder.run("apply --model m few.jsonl --format tsv");
    assert!(tsv.starts_with("text\tn\tmixed\tmeta\tlabel\tconfidence\tstatus\nespresso\t1\t\t\tcoffee\t"), "{tsv}");
    assert!(folder.says(2, "apply --model m in.csv few.jsonl --column text=body -o both.csv").contains("columns"));
}

#[test]
fn the_chosen_pages_of_a_crawl_are_a_crawl() {
    let folder = learnt();
    let record = |kind: &str, path: &str, block: &str| {
        let fields = format!("WARC-Type: {kind}\r\nWARC-Target-URI: http://a.example/{path}\r\n");
        let date = "WARC-Date: 2024-01-01T00:00:00Z\r\nContent-Type: application/http";
        format!("WARC/1.0\r\n{fields}{date}\r\nContent-Length: {}\r\n\r\n{block}\r\n\r\n", block.len())
    };
    let page =
        |path, text| record("response", path, &format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>{text}"));
    let records = [
        record("request", "1", "GET /1 HTTP/1.1\r\n\r\n"),
        page("1", TEA),
        page("2", COFFEE),
        record("response", "3", "HTTP/1.1 404 Not Found\r\n\r\noolong"),
        page("4", "kettle"),
    ];
    folder.write("in.warc", records.concat());
    folder.run("apply --model m in.warc --only tea -o tea.warc.gz");
    assert!(gunzip(&folder, "tea.warc.gz").ends_with(&[&*records[1], &records[4]].concat()));
    let mut first_member = String::new();
    flate2::read::GzDecoder::new(File::open(folder.path("tea.warc.gz")).unwrap())
        .read_to_string(&mut first_member)
        .unwrap();
    assert!(first_member.starts_with("WARC/1.0\r\nWARC-Type: warcinfo\r\n"));
    assert_eq!(gunzip(&folder, "tea.warc.gz").len(), first_member.len() + records[1].len() + records[4].len());
    let table = folder.results("apply --model m in.warc");
    assert_eq!(Vec::from_iter(table.values().map(|row| &row.label)), ["tea", "coffee", "tea"]);

    folder.write("none.warc", &records[2]);
    assert!(folder.says(0, "apply --model m none.warc --only tea -o empty.warc").contains("no document has a class"));
    assert!(folder.read("empty.warc").starts_with("WARC/1.0\r\nWARC-Type: warcinfo\r\n"));
    assert!(folder.says(2, "apply --model m seen.jsonl -o posts.warc").contains("only a web archive"));
}

#[test]
fn standard_input_is_answered_line_by_line_until_nobody_listens() {
    let folder = learnt();
    let mut command = folder.command("apply --model m - --workers 2");
    let mut running =
        Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut questions = running.0.stdin.take().unwrap();
    let mut answers = BufReader::new(running.0.stdout.take().unwrap()).lines();
    for (text, label) in [(TEA, "tea"), (COFFEE, "coffee")] {
        questions.write_all(format!("{}\n", json!({ "text": text })).as_bytes()).unwrap();
        assert_eq!(objects(&answers.next().unwrap().unwrap())[0]["label"], label);
    }
    drop(answers);
    questions.write_all(b"{\"text\": \"kettle\"}\n").unwrap();
    assert_eq!(running.end().status, Some(0));
}

#[test]
fn a_rerun_after_a_kill_skips_what_is_done_and_redoes_what_has_changed() {
    let folder = learnt();
    std::fs::create_dir_all(folder.path("in/year=1")).unwrap();
    folder.write("in/year=1/part.jsonl", documents("a", 3));
    folder.write("b.jsonl", documents("b", 4));
    let apply = "apply --model m in b.jsonl - -o out/ --workers 1";
    // Standard input stays open, so the last output is half written when the kill comes.
    let mut running = Running::start(folder.command(apply).stdin(Stdio::piped()));
    let mut last_input = running.0.stdin.take().unwrap();
    last_input.write_all(documents("c", 2).as_bytes()).unwrap();
    let start = Instant::now();
    let receipts = || folder.path("out/.inforeg-done").read_dir().into_iter().flatten().flatten();
    let is_sealed = |name: &str| !name.starts_with("running") && !name.ends_with("-0");
    while receipts().filter(|entry| is_sealed(&entry.file_name().to_string_lossy())).count() < 2 {
        assert!(running.0.try_wait().unwrap().is_none() && start.elapsed() < Duration::from_secs(600));
        std::thread::sleep(Duration::from_millis(5));
    }
    running.signal(libc::SIGKILL);
    assert_eq!(Vec::from_iter(files(&folder, "out").keys().filter(|name| !name.starts_with('.'))), ["b.jsonl"]);
    assert_eq!(folder.read("out/year=1/part.jsonl").lines().count(), 3);

    let outputs = |options: &str| {
        let summary = folder.summary(&format!("{apply} {options}"));
        [summary["outputs"].as_u64().unwrap(), summary["outputs_done_before"].as_u64().unwrap()]
    };
    assert_eq!(outputs(""), [1, 2]);
    folder.write("b.jsonl", documents("b", 6));
    assert_eq!(outputs(""), [2, 1]);
    assert_eq!(outputs("--only tea"), [3, 0]);
    assert_eq!(folder.read("out/b.jsonl").lines().count(), 3);
}

#[test]
fn nothing_of_the_users_is_replaced() {
    let folder = learnt();
    std::fs::hard_link(folder.path("seen.jsonl"), folder.path("link.jsonl")).unwrap();
    for output in ["seen.jsonl", "link.jsonl", "./", "m"] {
        assert!(folder.says(2, &format!("apply --model m seen.jsonl -o {output}")).contains("input"));
    }
    assert_eq!(folder.read("seen.jsonl"), documents("d", 12));
    for name in ["x", "y"] {
        std::fs::create_dir(folder.path(name)).unwrap();
        folder.write(&format!("{name}/part.jsonl"), "\n{\"text\": \"oolong\", \"status\": 200}\n");
    }
    assert!(folder.says(2, "apply --model m x -o x/out/").contains("within the input"));
    assert!(folder.says(2, "apply --model m x/part.jsonl").contains("part.jsonl:2: there is a column \"status\""));
    folder.run("apply --model m x/part.jsonl y/part.jsonl --column-prefix new_ -o out/");
    let row = folder.json("out/y/part.jsonl");
    assert_eq!([&row["status"], &row["new_status"]], [&json!(200), &json!("inferred")]);
    assert!(folder.says(2, "apply --model m seen.jsonl --only milk").contains("\"coffee\", \"tea\""));
}

#[test]
fn nodes_share_the_inputs_and_a_store_that_lies_on_all_of_them() {
    let folder = learnt();
    let hosts = Hosts::new(&folder, 2);
    // Only a stored result can give these documents a label.
    let blank = documents("d", 12).replace(TEA, "").replace(COFFEE, "").replace('q', "");
    for node in 0..2 {
        folder.write(&format!("{node}/a.jsonl"), &blank);
        folder.write(&format!("{node}/b.jsonl"), &blank);
        folder.write(&format!("{node}/own.jsonl"), documents("own", 2 + node));
    }
    let stored = parse_results(&hosts.table("run ../seen.jsonl --store s | --labels ../l.tsv"));
    hosts.run("apply --store s a.jsonl b.jsonl own.jsonl -o out/");
    for (node, name) in ["a.jsonl", "b.jsonl"].into_iter().enumerate() {
        assert_eq!(Vec::from_iter(files(&folder, &format!("{node}/out")).keys()), [name, "own.jsonl"]);
        for row in objects(&folder.read(&format!("{node}/out/{name}"))) {
            let wanted = &stored[row["id"].as_str().unwrap()];
            assert_eq!((&row["label"], &row["status"]), (&json!(wanted.label), &json!(wanted.status)));
        }
        assert_eq!(
            column(&objects(&folder.read(&format!("{node}/out/own.jsonl")))[..2], "label"),
            json!(["tea", "coffee"])
        );
    }
    assert_eq!(folder.summary("apply --model m 0/a.jsonl 0/b.jsonl 0/own.jsonl -o all/ --processes 2")["outputs"], 3);
}

#[test]
fn a_model_of_format_2_labels_as_it_did() {
    let folder = Folder::new();
    folder.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/model-2"), "f");
    let labelled = folder.run("apply --model f/default.model f/unseen.jsonl");
    assert_eq!(objects(&labelled), objects(&folder.read("f/default.jsonl")));
}

#[test]
fn models_of_format_1_label_as_they_did_and_a_damaged_one_is_refused() {
    let folder = Folder::new();
    folder.copy_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/model-1"), "f");
    let models = files(&folder, "f");
    for name in models.keys().filter_map(|name| name.strip_suffix(".model")) {
        let labelled = folder.run(&format!("apply --model f/{name}.model f/unseen.jsonl"));
        assert_eq!(objects(&labelled), objects(&folder.read(&format!("f/{name}.jsonl"))), "{name}");
    }
    let whole = &models["propagation.model"];
    let mut changed = whole.clone();
    changed[whole.len() / 2] ^= 1;
    for damaged in [&changed[..], &whole[..whole.len() - 1]] {
        folder.write("damaged", damaged);
        assert!(folder.says(2, "apply --model damaged f/unseen.jsonl").contains("damaged: the model is damaged"));
    }
    let mut later = whole[..whole.len() - 8].to_vec();
    later["inforeg model, format ".len()] = b'9';
    later.extend(xxhash_rust::xxh3::xxh3_64(&later).to_le_bytes());
    folder.write("later", later);
    assert!(folder.says(1, "apply --model later f/unseen.jsonl").contains("newer inforeg"));
    assert!(folder.says(2, "apply --model f/unseen.jsonl f/unseen.jsonl").contains("no model file"));
}

#[test]
fn export_sums_by_host() {
    let folder = Folder::new();
    let pages =
        [("a", "A.example", TEA), ("b", "a.example", TEA), ("c", "a.example", COFFEE), ("d", "b.example", COFFEE)];
    let page = |(id, host, text)| format!("{}\n", json!({ "id": id, "url": format!("http://{host}/"), "text": text }));
    folder.write("in.jsonl", pages.map(page).concat() + &json!({ "id": "e", "text": TEA }).to_string());
    folder.write("l.tsv", "id\tlabel\na\ttea\nd\tcoffee\n");
    let points: Results = folder.results("run in.jsonl --labels l.tsv --store s --workers 2");
    let table = folder.run("export --store s --by-host --workers 2");
    assert_eq!(table, folder.run("export --store s --by-host --workers 1"));
    let mut rows: Vec<(&str, &str)> = table.lines().skip(1).map(|line| line.rsplit_once('\t').unwrap()).collect();
    rows.sort();
    let sums = [
        "\ttea\t1\t1.0000",
        "a.example\tcoffee\t1\t0.3333",
        "a.example\ttea\t2\t0.6667",
        "b.example\tcoffee\t1\t1.0000",
    ];
    assert_eq!(Vec::from_iter(rows.iter().map(|(sum, _)| *sum)), sums);
    let mean = (points["a"].confidence.unwrap() + points["b"].confidence.unwrap()) / 2.0;
    assert!((rows[2].1.parse::<f64>().unwrap() - mean).abs() < 2e-4);
}
