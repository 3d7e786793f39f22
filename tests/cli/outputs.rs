//! No output destroys an input, a store, another output, or labels that a person has written.

use crate::harness::*;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;

const RUN: &str = "run d.jsonl --labels l.tsv --workers 1";

fn solved() -> Folder {
    let folder = Folder::new();
    let texts = ["oolong sencha", "espresso roast", "sencha matcha", "roast crema"];
    let document = |(n, text)| format!("{{\"id\":\"p{n}\",\"text\":\"{text}\"}}\n");
    folder.write("d.jsonl", String::from_iter(texts.iter().enumerate().map(document)));
    folder.write("l.tsv", "id\tlabel\np0\ttea\np1\tcoffee\n");
    folder.run(&format!("{RUN} --store s"));
    folder
}

#[track_caller]
fn assert_keeps(folder: &Folder, file: &str, arguments: &str, cause: &str) {
    let before = folder.read(file);
    let said = folder.says(2, arguments);
    assert!(said.contains(cause), "{arguments}: {said}");
    assert_eq!(folder.read(file), before, "{arguments}");
}

#[test]
fn an_input_is_known_by_any_name_and_force_does_not_replace_it() {
    let folder = solved();
    symlink("d.jsonl", folder.path("link.tsv")).unwrap();
    symlink(".", folder.path("here")).unwrap();
    std::fs::hard_link(folder.path("d.jsonl"), folder.path("hard.tsv")).unwrap();
    folder.write("list.txt", "d.jsonl\n");
    for output in ["./d.jsonl", "link.tsv", "hard.tsv", "here/here/d.jsonl", "s/../d.jsonl"] {
        assert_keeps(&folder, "d.jsonl", &format!("{RUN} -o {output} --force"), "would replace the input");
    }
    folder.write("my.toml", "");
    let cases = [
        ("l.tsv", "run d.jsonl --labels l.tsv --summary l.tsv"),
        ("l.tsv", "solve --store s --labels l.tsv -o l.tsv --processes 2"),
        ("l.tsv", "update --store s --add-labels l.tsv --changes l.tsv"),
        ("l.tsv", "update --store s --remove l.tsv --summary l.tsv"),
        ("d.jsonl", "build d.jsonl --store t --summary d.jsonl"),
        ("d.jsonl", "predict --store s d.jsonl -o d.jsonl"),
        ("d.jsonl", "apply --store s d.jsonl -o d.jsonl"),
        ("d.jsonl", "run --input-list list.txt --labels l.tsv -o d.jsonl"),
        ("my.toml", "tune --store s --config my.toml -o my.toml"),
    ];
    for (file, arguments) in cases {
        assert_keeps(&folder, file, arguments, "would replace the input");
    }
    let mut piped = folder.command("run - --labels l.tsv -o d.jsonl");
    let ended = piped.stdin(std::fs::File::open(folder.path("d.jsonl")).unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&ended.stderr).contains("would replace the input"));
}

#[test]
fn a_folder_of_pages_may_hold_results_and_a_folder_of_parts_may_not() {
    let folder = solved();
    for name in ["pages", "parts"] {
        std::fs::create_dir(folder.path(name)).unwrap();
    }
    folder.write("pages/d.jsonl", folder.read("d.jsonl"));
    assert_keeps(&folder, "pages/d.jsonl", "run pages --labels l.tsv -o pages/d.jsonl", "would replace the input");
    for _ in 0..2 {
        folder.run("run pages --labels l.tsv -o pages/out.tsv --workers 1");
    }
    folder.write("parts/0.tsv", "p0\tp2\np1\tp3\n");
    assert!(folder.says(2, "run --edges parts --labels l.tsv -o parts/1.tsv").contains("a part of the table"));
}

#[test]
fn no_output_lies_in_a_store_or_is_another_output() {
    let folder = solved();
    symlink("s/new.tsv", folder.path("dangling.tsv")).unwrap();
    std::fs::create_dir(folder.path("in")).unwrap();
    for command in ["model", "export", "report", "suggest", "sample", "search tea", "labels list", "neighbours", "tune"]
    {
        let arguments = format!("{command} --store s -o s/inforeg.manifest --force");
        assert_keeps(&folder, "s/inforeg.manifest", &arguments, "lies in the store");
    }
    let others = [
        "export --store s -o dangling.tsv",
        "compact --store s --summary s/summary.json",
        "watch --store s in --once --changes s/changes",
        "move --store s --to s/inner",
        "generate edges -o s",
        "run d.jsonl --labels l.tsv --store new -o new/out.tsv",
    ];
    for arguments in others {
        assert!(folder.says(2, arguments).contains("lies in the store"), "{arguments}");
    }
    assert!(!folder.path("new").exists());
    assert!(folder.says(2, "export --store s -o a.tsv --summary ./a.tsv").contains("also the output of -o"));
    folder.run("export --store s -o /dev/null --summary /dev/null");
}

#[test]
fn labels_that_were_filled_in_are_replaced_only_by_force() {
    let folder = solved();
    for (command, sheet) in [("sample", "a.tsv"), ("suggest", "b.csv"), ("search roast", "c.tsv")] {
        let arguments = format!("{command} --store s -o {sheet}");
        folder.run(&arguments);
        folder.run(&arguments);
        let filled = folder.read(sheet).replace("p3\t\t", "p3\tcoffee\t").replace("p3,,", "p3,coffee,");
        folder.write(sheet, &filled);
        assert_keeps(&folder, sheet, &arguments, "--force");
        assert_keeps(&folder, sheet, &format!("labels list --store s -o {sheet}"), "--force");
        folder.run(&format!("{arguments} --force"));
        assert_ne!(folder.read(sheet), filled);
    }
    assert_keeps(&folder, "l.tsv", "export --store s -o l.tsv", "--force");
    for command in ["export", "export", "labels list", "labels list"] {
        folder.run(&format!("{command} --store s -o own.tsv"));
    }
    assert_keeps(&folder, "own.tsv", "export --store s -o own.tsv", "--force");
}

#[test]
fn the_list_of_labels_replaces_a_label_file_only_if_no_label_is_lost() {
    let folder = solved();
    folder.write("more.tsv", format!("{}p3\tcoffee\n", folder.read("l.tsv")));
    assert_keeps(&folder, "more.tsv", "labels list --store s -o more.tsv", "labels 1 id that the store has no label");
    folder.run("labels list --store s -o l.tsv --workers 2");
    folder.run("labels list --store s -o more.tsv --force");
    assert_eq!(folder.read("more.tsv"), folder.read("l.tsv"));
}

/// The status and the messages of a command that reads `input` from a pipe.
fn piped(folder: &Folder, arguments: &str, input: &str) -> (Option<i32>, String) {
    let mut child = folder.command(arguments).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses may not wait for its input.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let ended = child.wait_with_output().unwrap();
    (ended.status.code(), String::from_utf8(ended.stderr).unwrap())
}

#[test]
fn the_files_of_a_list_that_can_be_read_only_once_are_inputs_too() {
    let folder = solved();
    let documents = folder.read("d.jsonl");
    let url = crate::wget::serve_on_loopback(|_| {
        b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\nConnection: close\r\n\r\nd.jsonl\n".to_vec()
    }) + "/list";
    for list in ["-", "/dev/stdin", &url] {
        for command in [
            "run --labels l.tsv -o",
            "run --labels l.tsv --processes 2 -o",
            "build --store t --summary",
            "update --store s --changes",
            "predict --store s -o",
            "tune --labels l.tsv -o",
            "apply --store s -o",
            "apply --store s --processes 2 -o out/ --summary",
        ] {
            let (status, said) = piped(&folder, &format!("{command} d.jsonl --input-list {list} --force"), "d.jsonl\n");
            assert!(status == Some(2) && said.contains("would replace the input d.jsonl"), "{command} {list}: {said}");
            assert_eq!(folder.read("d.jsonl"), documents);
        }
    }
    let wanted = folder.run(RUN);
    for processes in [1, 2] {
        let arguments = format!("run --input-list - --labels l.tsv --workers 1 --processes {processes} -o out.tsv");
        let (status, said) = piped(&folder, &arguments, "d.jsonl\n");
        assert_eq!((status, folder.read("out.tsv")), (Some(0), wanted.clone()), "{said}");
    }
}

#[test]
fn data_that_is_not_named_as_an_input_is_replaced_only_by_force() {
    let folder = solved();
    folder.run("generate crawl --points 20 -o g");
    folder.write("other.jsonl", folder.read("d.jsonl"));
    for file in ["g/crawl.warc", "other.jsonl"] {
        assert_keeps(&folder, file, &format!("{RUN} -o {file}"), "holds pages or documents");
    }
    folder.run(&format!("{RUN} -o other.jsonl --force"));
    for output in ["a.warc", "a.warc.gz", "a.parquet"] {
        let input = if output.contains("warc") { "g/crawl.warc" } else { "d.jsonl" };
        for _ in 0..2 {
            folder.run(&format!("apply --store s {input} -o {output}"));
        }
    }

    let edges = "p0\tp2\np1\tp3\n";
    folder.write("e.tsv", edges);
    let (status, said) = piped(&folder, "run --edges - --labels l.tsv -o e.tsv", edges);
    assert!(status == Some(2) && said.contains("piped input") && folder.read("e.tsv") == edges, "{said}");
    for _ in 0..2 {
        assert_eq!(piped(&folder, "run --edges - --labels l.tsv -o out.tsv --summary s.json", edges).0, Some(0));
    }
    std::fs::create_dir(folder.path("parts")).unwrap();
    symlink("../e.tsv", folder.path("parts/0.tsv")).unwrap();
    assert_keeps(&folder, "e.tsv", "run --edges parts --labels l.tsv -o e.tsv", "would replace the input");
}

#[test]
fn generate_replaces_other_contents_only_by_force() {
    let folder = Folder::new();
    let generate = "generate edges --points 50 -o g";
    folder.run(generate);
    folder.run(generate);
    assert_keeps(&folder, "g/edges.tsv", &format!("{generate} --count 20"), "g/edges.tsv is there already");
    for file in ["g/edges.tsv", "g/labels.tsv", "g/truth.tsv"] {
        let made = folder.read(file);
        folder.write(file, made.clone() + "my\town\n");
        assert_keeps(&folder, file, generate, "--force");
        folder.run(&format!("{generate} --force"));
        assert_eq!(folder.read(file), made);
    }
}
