//! `--encoder` and `--classes`, with a made-up model that knows which words are synonyms.

use crate::harness::*;
use crate::remote::Server;
use crate::wget::response;
use rand::RngExt;
use serde_json::{Value, json};
use std::path::PathBuf;

const TOPICS: [&str; 3] = ["food", "music", "sport"];
/// Each topic has this many words in each of two dialects, which share none.
const WORDS: usize = 12;
const WIDTH: usize = 64;

fn word(topic: usize, dialect: usize, number: usize) -> String {
    format!("{}{}{}", TOPICS[topic], ["a", "b"][dialect], char::from(b'a' + number as u8))
}

/// A model whose words lie near the others of their topic.
fn write_model(folder: &Folder, seed: u64) {
    let mut random = seeded(seed);
    let (mut tokens, mut embeddings) = (Vec::new(), Vec::new());
    for (topic, name) in TOPICS.iter().enumerate() {
        let words = (0..2 * WORDS).map(|number| word(topic, number / WORDS, number % WORDS));
        for token in words.chain([name.to_string()]) {
            tokens.push(token);
            embeddings.extend((0..WIDTH).map(|at| f32::from(at % 4 == topic) + random.random_range(-0.7..0.7)));
        }
    }
    write_mean_of_words(folder, &tokens, &embeddings);
}

/// Writes `tiny`, a BERT whose one layer changes nothing. A text's vector is the mean of its known words' standardised
/// embeddings.
pub fn write_mean_of_words(folder: &Folder, words: &[String], embeddings: &[f32]) {
    let width = embeddings.len() / words.len();
    let tokens = [&["[UNK]", "[CLS]", "[SEP]"].map(String::from), words].concat();
    let embeddings = [&vec![0.0; 3 * width], embeddings].concat();
    let mut tensors = vec![("embeddings.word_embeddings.weight".to_owned(), vec![tokens.len(), width], embeddings)];
    let mut add = |name: String, shape: Vec<usize>, value: f32| {
        tensors.push((name, shape.clone(), vec![value; shape.iter().product()]));
    };
    add("embeddings.position_embeddings.weight".into(), vec![32, width], 0.0);
    add("embeddings.token_type_embeddings.weight".into(), vec![1, width], 0.0);
    let in_layer = |name: &str| format!("encoder.layer.0.{name}");
    for part in ["embeddings".into(), in_layer("attention.output"), in_layer("output")] {
        add(format!("{part}.LayerNorm.weight"), vec![width], 1.0);
        add(format!("{part}.LayerNorm.bias"), vec![width], 0.0);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|name| format!("attention.{name}"));
    for name in attention.into_iter().chain(["intermediate.dense".into(), "output.dense".into()]) {
        add(format!("{}.weight", in_layer(&name)), vec![width, width], 0.0);
        add(format!("{}.bias", in_layer(&name)), vec![width], 0.0);
    }
    let (mut header, mut data) = (json!({}), Vec::new());
    for (name, shape, values) in tensors {
        let offsets = [data.len(), data.len() + 4 * values.len()];
        header[name] = json!({"dtype": "F32", "shape": shape, "data_offsets": offsets});
        data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let header = header.to_string().into_bytes();
    let config = json!({
        "model_type": "bert", "hidden_size": width, "intermediate_size": width, "num_hidden_layers": 1,
        "num_attention_heads": 2, "max_position_embeddings": 32, "vocab_size": tokens.len(), "hidden_act": "gelu",
    });
    let vocab: serde_json::Map<_, _> = tokens.into_iter().zip((0..).map(Value::from)).collect();
    let tokenizer = json!({
        "normalizer": {"type": "BertNormalizer"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {"vocab": vocab, "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 99},
    });
    std::fs::create_dir_all(folder.path("tiny")).unwrap();
    folder.write("tiny/model.safetensors", [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat());
    folder.write("tiny/config.json", config.to_string());
    folder.write("tiny/tokenizer.json", tokenizer.to_string());
}

/// An id names its topic and dialect. A word's spelling in the text is the model's token.
fn documents(seed: u64, sizes: [usize; 3]) -> String {
    let mut random = seeded(seed);
    let mut lines = String::new();
    for (topic, number) in (0..3).flat_map(|topic| (0..sizes[topic]).map(move |number| (topic, number))) {
        let words = Vec::from_iter((0..5).map(|_| word(topic, number % 2, random.random_range(0..WORDS))));
        lines += &format!("{}\n", json!({"id": format!("{}-{seed}-{number}", TOPICS[topic]), "text": words.join(" ")}));
    }
    lines
}

/// Only the first dialect has labels.
fn folder_with(sizes: [usize; 3]) -> Folder {
    let folder = Folder::new();
    write_model(&folder, 1);
    folder.write("posts.jsonl", documents(1, sizes));
    folder.write("new.jsonl", documents(2, [10; 3]));
    let labels =
        TOPICS.iter().flat_map(|topic| (0..8).map(move |number| format!("{topic}-1-{}\t{topic}\n", 2 * number)));
    folder.write("labels.tsv", format!("id\tlabel\n{}", String::from_iter(labels)));
    folder.write("classes.tsv", "label\nfood\nmusic\nsport\n");
    folder
}

fn wrong(results: &Results) -> usize {
    results.iter().filter(|(id, row)| id.split('-').next() != Some(&row.label)).count()
}

#[test]
fn examples_in_one_dialect_teach_the_other_through_the_encoder() {
    let folder = folder_with([60; 3]);
    let all = documents(3, [12; 3]);
    let example = |line: &str| {
        let document: Value = serde_json::from_str(line).unwrap();
        let topic = document["id"].as_str().unwrap().split('-').next();
        format!("{}\n", json!({ "text": document["text"], "label": topic }))
    };
    folder.write("examples.jsonl", String::from_iter(all.lines().step_by(2).map(example)));
    let results = folder.results("run posts.jsonl --examples examples.jsonl --encoder tiny --store s");
    assert_eq!((results.len(), wrong(&results)), (180, 0));
    folder.run("update --store s new.jsonl");
    let results = folder.results("export --store s");
    assert_eq!((results.len(), wrong(&results)), (210, 0));
}

fn wrong_lines(lines: &str) -> usize {
    let rows = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    rows.filter(|row| row["id"].as_str().unwrap().split('-').next() != row["label"].as_str()).count()
}

fn vector_file(folder: &Folder) -> PathBuf {
    let mut paths = std::fs::read_dir(folder.path("s")).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|extension| extension == "encoded")).unwrap()
}

#[test]
fn the_encoder_reaches_another_dialect_and_its_student_needs_no_encoder() {
    let folder = folder_with([80; 3]);
    assert!(wrong(&folder.results("run posts.jsonl --labels labels.tsv")) >= 100);
    let run = "run posts.jsonl --labels labels.tsv --encoder tiny --set encoder.sample_words=600 --probabilities";
    let results = folder.results(&format!("{run} --store s --workers 1 --summary summary.json"));
    assert_eq!(wrong(&results), 0);
    let encoded = folder.json("summary.json")["encoder"]["points"].as_u64().unwrap();
    assert!((100..200).contains(&encoded), "{encoded}");
    assert_eq!(folder.results(&format!("{run} --workers 3")), results);

    folder.run("model --store s -o m");
    let reread = folder.run("apply --model m new.jsonl --encoder tiny --encode-share 1 --summary summary.json");
    assert_eq!((wrong_lines(&reread), folder.json("summary.json")["encoded"].as_u64()), (0, Some(30)));
    std::fs::remove_dir_all(folder.path("tiny")).unwrap();
    assert_eq!(wrong_lines(&folder.run("apply --model m new.jsonl")), 0);
    assert_eq!(wrong(&folder.results("predict --store s new.jsonl")), 0);
}

#[test]
fn a_text_is_encoded_once_and_a_failed_run_keeps_its_vectors() {
    let folder = folder_with([30; 3]);
    folder.says(2, "run posts.jsonl --labels labels.tsv --encoder tiny --store s --set decision.thresholds.tea=1");
    let whole = std::fs::read(vector_file(&folder)).unwrap();
    let record = 16 + 2 * WIDTH;
    assert_eq!(whole.len(), 90 * record);

    // As a kill in the middle of a write leaves it.
    std::fs::write(vector_file(&folder), &whole[..50 * record + 9]).unwrap();
    folder.run("build posts.jsonl --encoder tiny --store s");
    let mended = std::fs::read(vector_file(&folder)).unwrap();
    assert!(mended.len() == whole.len() && mended.starts_with(&whole[..50 * record]));

    std::fs::remove_dir_all(folder.path("tiny")).unwrap();
    assert_eq!(wrong(&folder.results("solve --store s --labels labels.tsv --workers 3")), 0);
    folder.run("move --store s --to moved");
    assert_eq!(wrong(&folder.results("solve --store moved")), 0);
}

#[test]
fn a_bad_encoder_is_named_and_leaves_the_store_as_it_was() {
    let folder = folder_with([20; 3]);
    let before = folder.results("run posts.jsonl --labels labels.tsv --encoder tiny --store s");
    let weights = std::fs::read(folder.path("tiny/model.safetensors")).unwrap();
    let config = folder.read("tiny/config.json");
    let faults: [(&str, Vec<u8>, &str); 5] = [
        (
            "model.safetensors",
            weights[..weights.len() - 1].to_vec(),
            "model.safetensors: the file is damaged: it is cut short",
        ),
        ("model.safetensors", b"version https://git-lfs".to_vec(), "Git LFS pointer"),
        ("config.json", config.replace("bert", "t5").into(), "the type `t5` are not supported"),
        ("config.json", config.replace("\"hidden_size\":64", "\"hidden_size\":32").into(), "config.json implies"),
        ("tokenizer.json", b"{".to_vec(), "tokenizer.json: the file is damaged"),
    ];
    for (file, content, expected) in faults {
        folder.write(&format!("tiny/{file}"), content);
        let said = folder.says(2, "run posts.jsonl --labels labels.tsv --encoder tiny --store s");
        assert!(said.contains(expected), "{said}");
        write_model(&folder, 1);
    }
    assert!(folder.says(2, "solve --store s --encoder ./absent").contains("this is no folder"));

    write_model(&folder, 2);
    std::fs::remove_file(vector_file(&folder)).unwrap();
    assert!(folder.says(2, "solve --store s").contains("does not have the weights"));
    assert!(folder.says(2, "apply --store s new.jsonl --encoder tiny").contains("does not have the weights"));
    assert_eq!(folder.results("export --store s"), before);
    assert_eq!(wrong(&folder.results("solve --store s --encoder tiny")), 0);

    folder.write("edges.tsv", "source\ttarget\nfood-1-0\tmusic-1-0\n");
    assert!(folder.says(2, "build --edges edges.tsv --encoder tiny --store t").contains("needs texts"));
}

#[test]
fn names_are_enough_also_when_one_class_is_a_hundred_times_larger() {
    for sizes in [[40; 3], [400, 4, 4]] {
        let folder = folder_with(sizes);
        let results = folder.results("run posts.jsonl --encoder tiny --classes classes.tsv --store s");
        assert!(wrong(&results) <= 2, "{sizes:?}: {}", wrong(&results));
        assert!(results.values().all(|row| row.confidence.unwrap() < 0.9));
        folder.run("update --store s new.jsonl");
        assert!(folder.results("export --store s").values().all(|row| row.status == "inferred"));
    }
}

#[test]
fn a_class_with_labels_does_not_swallow_those_with_only_a_description() {
    let folder = folder_with([40; 3]);
    folder.write("classes.csv", "label,description\r\nfood\r\nmusic,\"musicaa, musicbb\"\r\nsport,sportac sportbd\r\n");
    folder.write("few.tsv", String::from_iter((0..24).map(|number| format!("food-1-{number}\tfood\n"))));
    let run = "run posts.jsonl --classes classes.csv --labels few.tsv";
    assert_eq!(wrong(&folder.results(&format!("{run} --encoder tiny"))), 0);
    assert!(folder.says(2, run).contains("give --encoder english to go by its name"));
    folder.write("classes.csv", "label,description\nfood,a\nfood,b\n");
    assert!(folder.says(2, run).contains("classes.csv:3: the class"));
}

#[test]
fn one_description_finds_its_class_against_a_background() {
    let folder = folder_with([10, 90, 90]);
    folder.write("classes.tsv", "food\n");
    let results = folder.results("run posts.jsonl --encoder tiny --classes classes.tsv --background other");
    let found = Vec::from_iter(results.iter().filter(|(_, row)| row.label == "food").map(|(id, _)| id));
    assert_eq!(found.iter().filter(|id| id.starts_with("food")).count(), 10);
    assert!(found.len() <= 14, "{found:?}");
}

#[test]
fn search_and_explore_go_by_meaning() {
    let folder = folder_with([16, 80, 80]);
    folder.run("build posts.jsonl --encoder tiny --store s");
    let found = folder.run("search --store s food -n 10");
    assert_eq!(found.lines().filter(|line| line.starts_with("food-")).count(), 10, "{found}");
    let explored: Value = serde_json::from_str(&folder.run("explore --store s --clusters 3 --json")).unwrap();
    let sizes = explored["clusters"].as_array().unwrap().iter().map(|cluster| cluster["points"].as_u64().unwrap());
    assert_eq!(Vec::from_iter(sizes), [80, 80, 16]);
}

#[test]
fn a_model_is_downloaded_once_into_the_hubs_cache() {
    let folder = folder_with([20; 3]);
    let (files, commit) = (folder.path("tiny"), "c".repeat(40));
    let headers = format!("X-Repo-Commit: {commit}\r\nConnection: close");
    let server = Server::start(move |request, _| {
        let name = request.target.strip_prefix("/owner/tiny/resolve/").and_then(|rest| rest.split_once('/'));
        match name.and_then(|(_, name)| std::fs::read(files.join(name)).ok()) {
            Some(_) if request.headers.starts_with("head") => response("200 OK", &headers, b""),
            Some(file) => response("200 OK", "Connection: close", &file),
            None => response("404 Not Found", &headers, b""),
        }
    });
    let build = |name: &str, offline: &str| {
        let mut command = folder.command(&format!("build posts.jsonl --store s --encoder {name}"));
        command.env_clear().env("HF_ENDPOINT", format!("http://{}", server.address)).env("HF_HOME", folder.path("hf"));
        let output = command.env("HF_TOKEN", "made-up").env("HF_HUB_OFFLINE", offline).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert!(matches!(build("owner/tiny", "1"), (2, said) if said.contains("HF_HUB_OFFLINE")));
    assert!(server.take_requests().is_empty());
    assert!(matches!(build("owner/absent", "0"), (2, said) if said.contains("no such folder or model")));
    assert_eq!(build("owner/tiny", "0").0, 0);
    assert!(server.take_requests().iter().all(|request| request.headers.contains("authorization: bearer made-up")));
    assert_eq!(folder.read("hf/hub/models--owner--tiny/refs/main"), commit);
    assert_eq!(build("owner/tiny", "0").0, 0);
    assert!(server.take_requests().is_empty());

    let weights = format!("hf/hub/models--owner--tiny/snapshots/{commit}/model.safetensors");
    let mut bytes = std::fs::read(folder.path(&weights)).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    folder.write(&weights, bytes);
    assert!(matches!(build("owner/tiny", "0"), (2, said) if said.contains("has changed since it was downloaded")));
    std::fs::remove_file(folder.path(&weights).canonicalize().unwrap()).unwrap();
    assert_eq!(build("owner/tiny", "0").0, 0);
}

#[test]
fn texts_with_links_gain_too_and_alike_in_several_processes() {
    let folder = folder_with([40; 3]);
    let link = |number: usize| format!("food-1-{number}\t{}-1-{}\n", TOPICS[number % 3], number + 2);
    folder.write("edges.tsv", format!("source\ttarget\n{}", String::from_iter((0..12).map(link))));
    let run = "run posts.jsonl --edges edges.tsv --labels labels.tsv --encoder tiny --set encoder.sample_words=400";
    let results = folder.results(&format!("{run} --probabilities --workers 1"));
    assert!(wrong(&results) <= 3, "{}", wrong(&results));
    assert_close(&folder.results(&format!("{run} --probabilities --processes 2 --workers 1")), &results, 1e-4);
}
