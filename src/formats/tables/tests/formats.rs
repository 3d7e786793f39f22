use super::*;
use RowKind::{Edges, Features, Memberships};

#[test]
fn matrix_market_in_every_storage() {
    let rows = |kind, flags, rest: &str| read("m", format!("%%MatrixMarket matrix {rest}"), kind, flags);
    let found = rows(Features, "", "coordinate real general\n%note\n3 2 2\n1 2 0.5\n2 1 3\n").unwrap();
    assert_eq!((found.rows.join(" "), found.points.join(" ")), ("1|2|0.5 2|1|3".into(), "1 2 3".into()));
    let lower = "coordinate pattern symmetric\n2 2 1\n2 1\n";
    assert_eq!(rows(Edges, "--number-from 0", lower).unwrap().rows, ["1|0|1"]);
    assert_eq!(rows(Memberships, "", lower).unwrap().rows, ["1|2|1", "2|1|1"]);
    assert_eq!(rows(Features, "", "array real general\n2 2\n1\n2\n0\n4\n").unwrap().rows, ["1|1|1", "2|1|2", "2|2|4"]);
    let triangle = rows(Edges, "", "array integer symmetric\n3 3\n1\n2\n3\n4\n5\n6\n").unwrap();
    assert_eq!(triangle.rows.join(" "), "1|1|1 2|1|2 3|1|3 2|2|4 3|2|5 3|3|6");
    for (rest, words) in [
        ("coordinate complex general\n1 1 0\n", ["m:1:", "complex"]),
        ("coordinate pattern general\n2 3 0\n", ["m:2:", "square"]),
        ("coordinate pattern general\n2 2 1\n0 1\n", ["m:3:", "from 1 to 2"]),
        ("coordinate pattern general\n2 2 1\n1 1\n1 2\n", ["m:4:", "only 1"]),
        ("coordinate pattern general\n2 2 2\n1 1\n", ["m:4:", "ends after 1"]),
        ("coordinate pattern general\n999999999999 999999999999 0\n", ["m:1:", "declared"]),
    ] {
        assert_refused(rows(Edges, "", rest), &words);
    }
}

#[test]
fn svmlight_rows_are_numbered_across_blocks() {
    let found = read("s", "# head\n+1 qid:4 3:0.5 7:2 # note\n-1\n1,2 3:1\n", Features, "").unwrap();
    assert_eq!((found.rows.join(" "), found.points.join(" ")), ("0|3|0.5 0|7|2 2|3|1".into(), "1".into()));
    let long: String = (0..20_000).map(|row| format!("0 {row}:1\n")).collect();
    assert_eq!(read("s.svm", long, Features, "").unwrap().rows[19_999], "19999|19999|1");
    assert_refused(read("s.svm", "1 2:1\n1 3\n", Features, ""), &["s.svm:2:"]);
}

#[test]
fn hmetis_with_and_without_weights() {
    let plain = "% note\n2 4\n1 2 3\n3 4\n";
    assert_eq!(read("h.hgr", plain, Memberships, "").unwrap().rows.join(" "), "1|1|1 2|1|1 3|1|1 3|2|1 4|2|1");
    assert_refused(read("h.txt", plain, Memberships, ""), &["--table-format"]);
    let weighted = read("h", "1 2 11\n5 1 2\n7\n8\n", Memberships, "--table-format hmetis").unwrap();
    assert_eq!(weighted.rows, ["1|1|5", "2|1|5"]);
    assert_refused(read("h.hgr", "1 2\n1 3\n", Memberships, ""), &["h.hgr:2:"]);
}

#[test]
fn the_host_graph_gets_its_names_from_memory_or_disk() {
    for count in [3, 100_000] {
        let names: String = (0..count).map(|host| format!("{host}\torg.example.host{host}\n")).collect();
        let (_first, vertices) = saved("host-vertices.txt", names);
        let (_second, links) = saved("host-edges.txt", format!("0\t1\n0\t{}\n", count - 1));
        let flagged = TableOptions { vertices: vec![vertices.clone()], ..options("") };
        for (paths, options) in [(&[&*links, &*vertices][..], options("")), (&[&*links], flagged)] {
            let found = drain(&feed(paths, Edges, &options, Share::WHOLE).unwrap()).unwrap();
            assert_eq!(found.rows[1], format!("host0.example.org|host{}.example.org|1", count - 1));
            assert!(found.points.into_iter().eq((0..count).map(|host| format!("host{host}.example.org"))));
        }
        std::fs::write(&links, "0\t1\n0\t100000\n").unwrap();
        assert_refused(
            drain(&feed(&[&links, &vertices], Edges, &options(""), Share::WHOLE).unwrap()),
            &["edges.txt:2:"],
        );
    }
}

#[test]
fn arrays_of_every_type_and_order() {
    let wanted = ["0[1.0, -2.0]", "1[3.0, 4.0]"];
    for content in [
        npy("<f4", false, "2, 2", [1f32, -2., 3., 4.].map(f32::to_le_bytes).as_flattened()),
        npy(">f8", true, "2, 2", [1f64, 3., -2., 4.].map(f64::to_be_bytes).as_flattened()),
        npy("<f2", false, "2, 2", [0x3c00, 0xc000, 0x4200, 0x4400].map(u16::to_le_bytes).as_flattened()),
        npy("|i1", true, "2, 2", &[1, 3, 254, 4]),
    ] {
        assert_eq!(vectors(&content).unwrap(), wanted);
        assert_eq!(vectors(zstd::encode_all(&content[..], 1).unwrap()).unwrap(), wanted);
        assert_refused(vectors(&content[..content.len() - 1]), &["ends before"]);
    }
    assert_refused(
        vectors(npy("<f4", false, "2, 1", [1., f32::NAN].map(f32::to_le_bytes).as_flattened())),
        &["v:2:", "NaN"],
    );
    assert_refused(vectors(npy("<f4", false, "1, 1, 1", &[0; 4])), &["shape"]);
    assert_refused(vectors(npy("<f4", false, "99999999999, 99999999999", &[0; 4])), &["shape"]);
    assert_eq!(edges(npy("|u1", false, "1, 2", &[7, 200]), "").unwrap().rows, ["7|200|1"]);
    assert_eq!(labels(npy("|i1", false, "2,", &[1, 255])).unwrap().rows, ["1|0|1|1", "2|1|-1|1"]);
}

#[test]
fn tables_of_vectors() {
    for content in [
        "a\t1.5\t-2\nb\t3\t4\n",
        "id,x,y\na,1.5,-2\nb,3,4\n",
        ",0,1\na,1.5,-2\nb,3,4\n",
        "Embeddings\n\nx;name;y;label;note\n1,5;a;-2;0;hm\n3;b;4;1;\n",
        "2 2\na 1.5 -2 \nb 3 4 \n",
        "{\"id\":\"a\",\"year\":2020,\"text\":\"hm\",\"v\":[1.5,-2]}\n{\"id\":\"b\",\"text\":\"5\",\"v\":[3, 4]}\n",
    ] {
        assert_eq!(vectors(content), Ok(vec!["a[1.5, -2.0]".into(), "b[3.0, 4.0]".into()]), "{content}");
    }
    for content in ["a,1,2\nb,3\n", "a,1,2\nb,3,4,5\n", "a,1,2\nb,nan,4\n", "a,1,2\nb,,4\n", "id,x,y\na,n/a,2\nb,3,4\n"]
    {
        assert_refused(vectors(content), &["v:2:"]);
    }
    assert_refused(vectors("0.5,1,2\n"), &["column of ids"]);
}

#[test]
fn json_lines_keep_long_ids_and_their_lines() {
    let rows = "{\"label\":\"a\\tb\",\"id\":123456789012345678901234}\n\n{\"id\":\"x\",\"label\":-2}\n";
    assert_eq!(labels(rows).unwrap().rows, ["1|123456789012345678901234|a\tb|1", "3|x|-2|1"]);
    assert_refused(labels(format!("{rows}{{\"id\":\n")), &["l:4:"]);
    assert_eq!(labels(format!("// export\n{rows}")).unwrap().rows[1], "4|x|-2|1");
}

#[test]
fn a_table_is_read_from_all_json_that_documents_are() {
    let objects = r#"{"id":1,"label":"a","note":NaN}, {"id":2,"label":"b"}"#;
    assert_eq!(labels(format!("[{objects}]")).unwrap().rows, ["1|1|a|1", "1|2|b|1"]);
    assert_refused(labels(format!("[\n{objects}")), &["l:2:", "cut short"]);
    let spread = (0..5000).map(|id| format!("{{\n  \"id\": {id},\n  \"label\": \"a\"\n}}\n")).collect::<String>();
    let rows = labels(&spread).unwrap().rows;
    assert_eq!((rows.len(), rows[4999].as_str()), (5000, "19997|4999|a|1"));
    assert_refused(labels([spread.as_bytes(), b"{\"id\":\"\xe9\"}"].concat()), &["l:20001:", "UTF-8"]);
}
