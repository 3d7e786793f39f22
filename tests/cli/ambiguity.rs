//! An input that can be read in two ways is refused with the flag that settles it. One that cannot is read.

use crate::harness::*;

const RUN: &str = "run --config plain --workers 1 --edges e.tsv --labels l";

fn pairs() -> Folder {
    let folder = Folder::new();
    folder.write("e.tsv", "a\tb\nc\td\n");
    folder.write("l", "a\tred\nc\tblue\n");
    folder
}

/// The given labels, as `id=class`.
fn given(folder: &Folder, flags: &str) -> String {
    folder.run(&format!("{} --store s {flags}", RUN.replace("--config plain", "")));
    let list = folder.run("labels list --store s");
    std::fs::remove_dir_all(folder.path("s")).unwrap();
    let mut rows = Vec::from_iter(list.lines().skip(1).map(|line| Vec::from_iter(line.split('\t').take(2)).join("=")));
    rows.sort();
    rows.join(" ")
}

#[test]
fn doubtful_labels_are_refused_until_a_flag_settles_them() {
    let folder = pairs();
    for (labels, flags, wanted) in [
        ("a,red\nb,NA\nc,blue\n", "--missing-label NA", "a=red c=blue"),
        ("a,EU\nc,NA\n", "--literal-labels", "a=EU c=NA"),
        ("\"id\",\"label\"\na,EU\nc,NA\n", "--literal-labels", "a=EU c=NA"),
        ("a,0\nb,-1\nc,1\n", "--missing-label -1", "a=0 c=1"),
        ("a,1\nb,1.0\nc,2\n", "--literal-labels", "a=1 b=1.0 c=2"),
        ("a,red\nb,red.\nc,blue\n", "--literal-labels", "a=red b=red. c=blue"),
        ("a,green\nb,green\nc,grene\n", "--literal-labels", "a=green b=green c=grene"),
        ("a,red\nb,red#blue\nc,blue\n", "--label-separator # --multi-label", "a=red b=blue b=red c=blue"),
        ("id,label,status\na,red,ok\nb,red,rejected\nc,blue,ok\n", "--column answer=none", "a=red b=red c=blue"),
        ("id,label,confidence,status\na,red,0.6,inferred\nc,blue,1,given\n", "--column answer=none", "a=red c=blue"),
        ("id,shade,size\na,red,S\nc,blue,L\n", "--column label=size", "a=S c=L"),
        ("id,class,category\na,red,S\nc,blue,L\n", "--column label=category", "a=S c=L"),
        ("a,x,1,red\nc,y,1,blue\n", "--column label=4", "a=red c=blue"),
    ] {
        folder.write("l", labels);
        let said = folder.says(2, RUN);
        assert!(said.contains(flags.split(' ').next().unwrap()), "{labels}: {said}");
        assert_eq!(given(&folder, flags), wanted);
    }
    folder.write("l", "id,label\na,\"[0, 1]\"\nc,\"[1, 0]\"\n");
    assert!(folder.says(2, RUN).contains("indicators"));
}

#[test]
fn labels_whose_file_settles_them_are_read() {
    let folder = pairs();
    for (labels, flags, wanted) in [
        ("\"\",\"id\",\"label\"\n\"1\",\"a\",\"red\"\n\"2\",\"b\",NA\n\"3\",\"c\",\"blue\"\n", "", "a=red c=blue"),
        ("a,-2\nb,-1\nc,0\n", "", "a=-2 b=-1 c=0"),
        ("a,+\nc,-\n", "", "a=+ c=-"),
        ("a,red\nb,red \nc,blue\n", "", "a=red b=red c=blue"),
        ("id,label\na,['red']\nb,[]\nc,\"['blue', \"\"it's\"\"]\"\n", "--multi-label", "a=red c=blue c=it's"),
        ("id,label\na,[0 2]\nc,\"[1]\"\n", "--multi-label", "a=0 a=2 c=1"),
        ("id,label\na,red;dark\nc,blue\n", "--multi-label", "a=dark a=red c=blue"),
        ("{\"id\":\"a\",\"label\":[1,0,1]}\n{\"id\":\"c\",\"label\":[0,1,0]}\n", "--multi-label", "a=0 a=2 c=1"),
    ] {
        folder.write("l", labels);
        assert_eq!(given(&folder, flags), wanted);
    }
}

#[test]
fn a_class_that_the_store_has_is_beyond_doubt() {
    let folder = pairs();
    folder.write("l", "a\tnone\nc\tblue\n");
    folder.run(&format!("{RUN} --literal-labels --store s"));
    folder.write("more", "b\tnone\n");
    folder.run("update --store s --add-labels more");
    folder.write("more", "d\tBlue\n");
    assert!(folder.says(2, "update --store s --add-labels more").contains("\"Blue\" and \"blue\""));
    assert_eq!(folder.results("export --store s")["d"].status, "inferred");
}

#[test]
fn doubtful_edges_are_refused_until_a_flag_settles_them() {
    let folder = pairs();
    let chain = String::from_iter((0..7).map(|row| format!("{row} {} {}\n", ["a", "c"][row % 2], 10 + row)));
    for (edges, flags, points) in [
        ("#rust\ta\nc\td\n", "--comments no", "#rust a c d"),
        ("#rust\tgo\na\tb\nc\td\n", "--comments yes", "a b c d"),
        ("a,c\nfrom,to\na,b\n", "--header no", "a b c from to"),
        ("from,to,rating\na,b,2\nc,d,4\n", "--column weight=rating", "a b c d"),
        ("from,to,trust\na,b,2\nc,d,-4\n", "--column weight=none", "a b c d"),
        (&chain, "--column source=2 --column target=3", "10 11 12 13 14 15 16 a c"),
    ] {
        folder.write("e.tsv", edges);
        let said = folder.says(2, RUN);
        assert!(said.contains(flags.split(' ').next().unwrap()), "{edges}: {said}");
        assert_eq!(Vec::from_iter(folder.results(&format!("{RUN} {flags}")).into_keys()).join(" "), points);
    }
}

#[test]
fn a_table_in_another_character_set_is_not_read_as_western() {
    let folder = pairs();
    folder.write("l", encoding_rs::WINDOWS_1251.encode("a\tкрасный\nc\tсиний\n").0);
    assert!(folder.says(2, RUN).contains("--table-encoding"));
    assert_eq!(given(&folder, "--table-encoding windows-1251"), "a=красный c=синий");
}

#[test]
fn different_documents_with_one_id_are_refused_and_versions_of_a_page_are_not() {
    let folder = Folder::new();
    let post = |id: &str, text: &str| format!("{{\"id\":\"{id}\",\"text\":\"{text}\"}}\n");
    folder.write("l", "t\ttea\nc\tcoffee\n");
    let run = "run a.jsonl b.jsonl --labels l --config plain";
    for (id, flag) in [("7", "--keep-last"), ("http://s.example/", "")] {
        folder.write("a.jsonl", post("t", "oolong") + &post("c", "roast") + &post(id, "oolong"));
        folder.write("b.jsonl", post(id, "roast"));
        assert!(folder.says(if flag.is_empty() { 0 } else { 2 }, run).contains(flag));
        assert_eq!(folder.results(&format!("{run} {flag}"))[id].label, "coffee");
    }
    assert!(folder.says(2, &format!("{run} --column title=headline")).contains("headline"));
}

#[test]
fn an_empty_weight_beside_given_ones_is_refused_until_a_flag_settles_it() {
    let folder = pairs();
    let label_of_x = |flags: &str| {
        let table = folder.run(&format!("{RUN} {flags}"));
        table.lines().find_map(|line| line.strip_prefix("x\t")?.split('\t').next()).unwrap().to_owned()
    };
    folder.write("e.tsv", "source\ttarget\tweight\na\tx\t0.2\nc\tx\t\n");
    let said = folder.says(2, RUN);
    assert!(said.contains("e.tsv:3: the weight is empty") && said.contains("--empty-weight"), "{said}");
    for (weight, wanted) in [("1", "blue"), ("0.1", "red"), ("0", "red")] {
        assert_eq!(label_of_x(&format!("--empty-weight {weight}")), wanted);
    }
    for settled in ["source\ttarget\tweight\na\tx\t\nc\td\t\n", "a x 2\nc x\n"] {
        folder.write("e.tsv", settled);
        assert_eq!(label_of_x(""), "red");
        assert_eq!(folder.says(0, &format!("{RUN} --quiet")), "");
    }
}

#[test]
fn inputs_that_count_their_points_from_0_and_from_1_are_refused_together() {
    let folder = Folder::new();
    folder.write("g.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 3\n");
    folder.write("f.svm", "0 1:1\n0 1:1\n0 2:1\n0 2:1\n");
    folder.write("l", "1\tred\n3\tblue\n");
    let run = "run --edges g.mtx --labels l --workers 1";
    let wanted = "g.mtx counts its points from 1, but f.svm from 0; --number-from";
    assert!(folder.says(2, &format!("{run} --features f.svm")).contains(wanted));
    assert_eq!(folder.results(&format!("{run} --features f.svm --number-from 1")).len(), 4);
    folder.run(&format!("{run} --store s"));
    assert!(folder.says(2, "update --store s --features f.svm").contains(wanted));
}

#[test]
fn an_attribute_under_another_name_is_refused() {
    let folder = Folder::new();
    let rows = String::from_iter((0..20).map(|row| format!("p{row},{},{}\n", row % 2 * 50 + row, row % 3)));
    folder.write("a.csv", format!("id,age,size\n{rows}"));
    folder.write("l", "p0\tyoung\np1\told\n");
    folder.run("run --attributes a.csv --labels l --store s --workers 1");
    folder.write("new.csv", "id,years,size\nq,60,1\n");
    assert!(folder.says(2, "predict --store s --attributes new.csv").contains("rename that"));
    folder.write("new.csv", "id,size\nq,1\n");
    assert!(folder.says(0, "predict --store s --attributes new.csv").contains("counts as empty"));
}
