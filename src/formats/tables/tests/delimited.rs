use super::*;
use std::io::Write;

const WANTED: [&str; 3] = ["007|NA|1.5", "NA|#top|1", "Zoë|7|0.25"];
const CLEAN: &str = "source\ttarget\tweight\n007\tNA\t1.5\nNA\t#top\t1\nZoë\t7\t0.25\n";

#[test]
fn every_spelling_reads_alike() {
    let body = CLEAN.split_once('\n').unwrap().1;
    let commas = CLEAN.replace('\t', ",");
    let rows = body.replace('\t', ",");
    let texts = [
        CLEAN.to_owned(),
        body.to_owned(),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\t', " | "),
        CLEAN.replace('\t', "   ").replace('\n', " \r\n"),
        CLEAN.replace('.', ","),
        CLEAN.replace('\t', ";").replace('.', ","),
        body.replace('\t', ";").replace('.', ","),
        commas.replace(',', ", "),
        format!("# Graph\n# FromNodeId ToNodeId\n{}", body.replace('\t', " ")),
        format!("\u{feff}{},,\r\n\r\n", commas.to_uppercase().lines().next().unwrap().to_owned() + "\r\n" + &rows),
        format!("\"{}\"\n", commas.trim_end().replace(',', "\",\"").replace('\n', "\"\n\"")),
        format!("Link export, March\n\n{commas}"),
        format!("Source and target list,,\n{commas}"),
        format!("sep=,\n{commas}"),
        format!("gene1,gene2,weight\n{rows}"),
        commas.replace("\nNA", "\n% it's 5\" long, \"or so\n\n\u{feff}source,target,weight\nNA"),
        "Weight,note,To,From\n1.5,\"two\nlines\",NA,007\n1,,#top,NA\n25%,x,7,Zoë\n".to_owned(),
        "# target source weight\nNA 007 1.5\n#top NA 1\n7 Zoë .25\n".to_owned(),
        "\"from\" \"to\" \"weight\"\n\"1\" \"007\" \"NA\" 1.5\n\"2\" \"NA\" \"#top\" 1\n\"3\" \"Zoë\" \"7\" 0.25\n"
            .to_owned(),
    ];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let binary = [
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned(),
        gzip.finish().unwrap(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain(binary) {
        let found = edges(&content, "").map(|found| found.rows);
        assert_eq!(found, Ok(WANTED.map(String::from).to_vec()), "{:?}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    for row in [
        "a\tb\t-1",
        "a\tb\tnan",
        "a\tb\tinf",
        "a\tb\t1e60",
        "a\tb\theavy",
        "lonely",
        "a\tb",
        "\tb\t1",
        "a\tb\t1\t5",
        "a\0\tb\t1",
    ] {
        assert_refused(edges(format!("{CLEAN}{row}\n"), ""), &["e:5:"]);
    }
    assert_refused(edges("from,to\n\"a\nb\",c\n\"open,d\n", ""), &["e:4:", "--quotes"]);
    assert_refused(edges([CLEAN.as_bytes(), b"Zo\xeb\tb\t1\n"].concat(), ""), &["e:5:", "--table-encoding"]);
    let unmarked = Vec::from_iter(CLEAN.encode_utf16().flat_map(u16::to_be_bytes));
    assert_refused(edges(&unmarked, ""), &["e:1:", "--table-encoding"]);
    assert_eq!(edges(&unmarked, "--table-encoding utf-16be").unwrap().rows, WANTED);
    assert_refused(edges("from,to,to\na,b,c\n", ""), &["e:1:", "two columns"]);
    assert_refused(edges(b"PK\x03\x04", ""), &["xlsx"]);
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let cases = [
        ("a;b,c\nd;e,f\n", "--separator comma", "a;b|c|1"),
        ("a b 1,5\nc d 2,5\n", "--separator space", "a|b|1.5"),
        ("a;b;1.234\n", "--decimal comma", "a|b|1234"),
        ("a\tb\t1,234\n", "--decimal comma", "a|b|1.234"),
        ("a\t\"\nb\tc\nd\t\"\n", "--quotes no", "a|\"|1"),
        ("#rust\tgo\na\tb\n#c\td\n", "--comments no", "#rust|go|1"),
        ("left,right,size\na,b,2\n", "--header yes", "a|b|2"),
    ];
    for (content, flag, first) in cases {
        assert_refused(edges(content, ""), &["e:1:", flag]);
        assert_eq!(edges(content, flag).unwrap().rows[0], first);
    }
}

#[test]
fn a_guess_comes_with_a_warning() {
    let cases = [
        ("from,to,port\na,b,2\n", "--column weight=", "a|b|1"),
        ("left right\n1 2\n2 3\n", "--header no", "1|2|1 2|3|1"),
    ];
    for (content, word, rows) in cases {
        let found = edges(content, "").unwrap();
        assert_eq!(found.rows.join(" "), rows);
        assert!(found.tally.warnings.concat().contains(word), "{found:?}");
    }
    assert_eq!(edges("from,to,score\na,b,2\n", "--column weight=Score").unwrap().rows, ["a|b|2"]);
}

#[test]
fn data_that_resembles_syntax_is_data() {
    let first = |content, flags| edges(content, flags).unwrap().rows.remove(0);
    assert_eq!(first("from,to\n", "--header no"), "from|to|1");
    assert_eq!(first("Links, March\nfrom,to\na,b\n", ""), "a|b|1");
    assert_eq!(first("from to 3\n", ""), "from|to|3");
    assert_eq!(first("u v\nv w\n", ""), "u|v|1");
    assert_eq!(first("\"Weird Al\" Y\t5\" disk\n", ""), "\"Weird Al\" Y|5\" disk|1");
    assert_eq!(first("New York,Los Angeles\n", ""), "New York|Los Angeles|1");
    assert_eq!(first("a\t\"b\nc\"\t2\n", ""), "a|b\nc|2");
    assert_eq!(first("PAR1\tPAR2\n", ""), "PAR1|PAR2|1");
    assert_eq!(first("a,b,\"1,234.5\"\n", ""), "a|b|1234.5");
    assert_eq!(read("f", "doc1\tword\ndoc2\tother\n", RowKind::Features, "").unwrap().rows.len(), 2);
}

#[test]
fn labels_skip_empty_cells_and_refuse_near_twins() {
    let found = labels("url,margin,label\na,0.1,tea\nb,0.2,\nd,0.4,tea \n").unwrap();
    assert_eq!(found.rows, ["2|a|tea|1", "4|d|tea|1"]);
    assert_refused(labels("a,tea\nb,Tea\n"), &[r#""Tea" and "tea""#]);
    assert_refused(labels("1,caf\u{e9}\n2,cafe\u{301}\n"), &["--literal-labels"]);
    assert_eq!(labels("a;-1;0,25\n").unwrap().rows, ["1|a|-1|0.25"]);
    assert_eq!(labels("name,species\nx1,cat\n").unwrap().rows, ["2|x1|cat|1"]);
    assert_refused(labels("a,x,1.5\n"), &["l:1:", "between 0 and 1"]);
    assert_refused(labels((0..20_000).map(|id| format!("{id},c{id}\n")).collect::<String>()), &["l:10001:"]);
}

#[test]
fn an_id_is_a_whole_line_unless_a_header_says_otherwise() {
    for (content, wanted) in [
        ("New York\na,b\n", "New York/a,b"),
        ("why,URL\nold,x\n", "x"),
        ("id\n7\n", "7"),
        ("id,\n7,\n", "7"),
        ("a\tx\n", "a"),
    ] {
        let mut ids = Vec::new();
        let mut take = |id: &str| {
            ids.push(id.to_owned());
            Ok(())
        };
        read_ids(&saved("i", content).1, &options(""), &mut take).unwrap();
        assert_eq!(ids.join("/"), wanted);
    }
}

/// Rows over many blocks, with line breaks inside quotes.
fn long_table() -> (String, Vec<String>) {
    let text = (0..40_000).map(|row| format!("\"p\n\"\"{row}\",r{row}\n")).collect();
    let mut rows: Vec<String> = (0..40_000).map(|row| format!("p\n\"{row}|r{row}|1")).collect();
    rows.sort();
    (text, rows)
}

fn in_threads(path: &Path, share: Share) -> Vec<Result<Found>> {
    let feed = feed(&[path], RowKind::Edges, &options(""), share).unwrap();
    std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| drain(&feed))).map(|thread| thread.join().unwrap()).into()
    })
}

#[test]
fn threads_and_nodes_read_each_row_once() {
    let (text, wanted) = long_table();
    let (_folder, path) = saved("e", text);
    let shares = (0..3).flat_map(|index| in_threads(&path, Share { index, count: 3 }));
    let mut rows: Vec<String> = shares.flat_map(|found| found.unwrap().rows).collect();
    rows.sort();
    assert!(rows == wanted);
}

#[test]
fn threads_report_the_earliest_fault() {
    let (_folder, path) = saved("e", long_table().0 + &"lonely\n".repeat(50_000));
    for outcome in in_threads(&path, Share::WHOLE) {
        assert_refused(outcome, &["e:80001:"]);
    }
}

#[test]
fn rows_past_a_limit_are_refused() {
    assert_refused(edges(format!("{CLEAN}{}", "x".repeat(5 << 20)), ""), &["e:5:", "longer than 2 MiB"]);
    assert_refused(edges(format!("{CLEAN}{}\tb\t1", "x".repeat(70_000)), ""), &["e:5:", "65535 bytes"]);
    assert_refused(edges(format!("{CLEAN}a{}", "\t".repeat(200_000)), ""), &["e:5:", "100000 cells"]);
    let packed = zstd::encode_all(long_table().0.as_bytes(), 1).unwrap();
    assert_refused(edges(&packed[..packed.len() / 2], ""), &["cut short"]);
}
