//! Input that is lost shows in the exit status, after the results of the rest are written.

use crate::harness::*;

fn record(page: &str, words: &str) -> String {
    format!(
        "WARC/1.0\r\nWARC-Type: resource\r\nWARC-Target-URI: http://s.example/{page}\r\nContent-Type: text/plain\r\n\
         Content-Length: {}\r\n\r\n{words}\r\n\r\n",
        words.len()
    )
}

fn document(id: &str, text: &str) -> String {
    format!("{{\"id\":\"{id}\",\"text\":\"{text}\"}}\n")
}

fn seeded_folder() -> Folder {
    let folder = Folder::new();
    folder.write("d.jsonl", document("t", "oolong sencha") + &document("c", "espresso roast"));
    folder.write("l.tsv", "t\ttea\nc\tcoffee\n");
    folder.write("cut.warc", record("whole", "sencha") + &record("half", "roast crema")[..118]);
    folder
}

#[test]
fn each_kind_of_loss_gives_status_3_unless_a_flag_says_otherwise() {
    let folder = seeded_folder();
    folder.write("sign-in.warc.gz", "<!doctype html><title>Sign in</title>");
    folder.write("denied.csv", "<?xml version=\"1.0\"?><Error>AccessDenied</Error>");
    folder.write("empty.warc.gz", "");
    folder.write("long.jsonl", document("long", &"a ".repeat(3 << 20)));
    folder.write("bare.jsonl", "{\"id\":\"x\"}\n");
    folder.write("site/a.pdf", "%PDF-1.4");
    folder.write("job/_temporary/0/part-00000.json", document("x", "roast"));
    std::fs::create_dir(folder.path("nothing")).unwrap();
    std::fs::create_dir(folder.path("links")).unwrap();
    std::os::unix::fs::symlink("gone", folder.path("links/a.jsonl")).unwrap();
    let inputs = "cut.warc sign-in.warc.gz denied.csv empty.warc.gz long.jsonl bare.jsonl site job nothing links";
    for input in inputs.split(' ') {
        let run = format!("run d.jsonl {input} --labels l.tsv --config plain --memory 48M --workers 1 -o out.tsv");
        let _ = std::fs::remove_file(folder.path("out.tsv"));
        assert!(folder.says(2, &format!("{run} --strict")).contains(input) && !folder.path("out.tsv").exists());
        let said = folder.says(3, &format!("{run} --quiet"));
        assert!(said.contains(input) && said.contains("--allow-loss"), "{said}");
        assert_eq!(parse_results(&folder.read("out.tsv"))["t"].label, "tea");
        assert_eq!(folder.summary(&format!("{run} --allow-loss"))["lost"], 1, "{input}");
    }
}

#[test]
fn what_is_left_out_by_design_is_no_loss() {
    let folder = seeded_folder();
    folder.write("site/logo.png", b"\x89PNG");
    folder.write("job/_SUCCESS", "");
    folder.write("job/_temporary/0/part-00000.json", document("x", "roast"));
    folder.write("none.jsonl", "");
    assert_eq!(folder.summary("run d.jsonl site job none.jsonl --labels l.tsv --config plain --strict")["lost"], 0);
}

#[test]
fn every_command_that_reads_pages_commits_and_then_tells_of_loss() {
    let folder = seeded_folder();
    folder.says(3, "build d.jsonl cut.warc --store built --processes 2 --workers 1");
    assert_eq!(folder.results("solve --store built --labels l.tsv")["http://s.example/whole"].label, "tea");
    folder.run("run d.jsonl --labels l.tsv --store s");
    folder.write("in/cut.warc", folder.read("cut.warc"));
    for command in ["predict cut.warc", "apply cut.warc -o out.tsv", "watch in --once --settle 0", "update cut.warc"] {
        folder.says(3, &format!("{command} --store s"));
        assert_eq!(folder.results("export --store s").len(), if command == "update cut.warc" { 3 } else { 2 });
        folder.run(&format!("{command} --store s --allow-loss"));
    }
    folder.run("generate crawl --points 60 -o made");
    folder.says(3, "tune made/crawl.warc cut.warc --labels made/truth.tsv --search crawl.template_pages=5");
}

#[test]
fn only_the_present_version_of_a_table_is_read() {
    let folder = seeded_folder();
    let actions = |kinds: &[(&str, &str)]| {
        String::from_iter(kinds.iter().map(|(kind, path)| format!("{{\"{kind}\":{{\"path\":\"{path}\"}}}}\n")))
    };
    for (table, old, new) in
        [("pages", document("old", "roast"), document("new", "roast")), ("edges", "old,c".into(), "new,c".into())]
    {
        let ending = if table == "pages" { "jsonl" } else { "csv" };
        let [first, second] = ["a", "day%3D1/b"].map(|name| format!("{name}.{ending}"));
        folder.write(&format!("{table}/a.{ending}"), old);
        folder.write(&format!("{table}/day=1/b.{ending}"), new);
        let log = |number: u32| format!("{table}/_delta_log/{number:020}.json");
        folder.write(&log(0), actions(&[("add", &first)]));
        folder.write(&log(1), actions(&[("remove", &first), ("add", &second)]));
        let flag = if table == "pages" { "" } else { "--edges" };
        let run = format!("run d.jsonl {flag} {table} --labels l.tsv --config plain");
        assert_eq!(Vec::from_iter(folder.results(&run).into_keys()), ["c", "new", "t"]);
        std::fs::remove_file(folder.path(&log(0))).unwrap();
        assert!(folder.says(2, &run).contains("Delta Lake"));
        std::fs::remove_dir_all(folder.path(&format!("{table}/_delta_log"))).unwrap();
        folder.write(&format!("{table}/metadata/v1.metadata.json"), "{}");
        assert!(folder.says(2, &run).contains("Iceberg"));
        folder.write(&format!("{table}/.hoodie/hoodie.properties"), "");
        assert!(folder.says(2, &run).contains("Hudi"));
    }
}
