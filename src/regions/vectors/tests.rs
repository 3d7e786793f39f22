use crate::build::{Inputs, Intake, NamedPath, build};
use crate::config::{Config, ConfigChoice};
use crate::error::Result;
use crate::shuffle::Shuffle;
use crate::store::codec::hash;
use crate::store::points::Points;
use crate::store::vectors::Vectors;
use crate::store::{Outline, Store};
use crate::worker::{Worker, on_workers};
use std::collections::BTreeMap;

fn config(text: &str) -> Config {
    ConfigChoice { file: Some(("test".into(), format!("[vectors]\n{text}"))), settings: Vec::new() }.resolve().unwrap()
}

/// Builds from tables of vectors and of memberships, on top of an `old` store less its `removed` points.
fn built(
    worker: Worker,
    config: &Config,
    (vectors, memberships): (&[&str], &[&str]),
    old: Option<(&Store, &[&str])>,
) -> Result<Store> {
    let folder = worker.team.per_process(|| Ok(tempfile::tempdir().unwrap()))?;
    let files = |kind: &str, texts: &[&str]| -> Vec<NamedPath> {
        let file = |(number, text)| {
            let path = folder.path().join(format!("{kind}{number}.tsv"));
            if worker.team.is_root() {
                std::fs::write(&path, text).unwrap();
            }
            NamedPath { name: None, path }
        };
        texts.iter().enumerate().map(file).collect()
    };
    let inputs = Inputs { vectors: files("v", vectors), memberships: files("m", memberships), ..Default::default() };
    worker.team.barrier()?;
    let outline = old.map_or_else(Outline::default, |(old, _)| old.outline.clone());
    let mut intake = Intake::read(worker, &inputs, config, outline)?;
    if let Some((old, removed)) = old {
        let mut keys = Shuffle::new(worker);
        for key in removed.iter().filter(|_| worker.team.is_root()) {
            keys.push(hash(key.as_bytes()), key.as_bytes())?;
        }
        intake.add_stored(worker, old, Some(&keys.finish()?))?;
    }
    let mut store = Store::temporary();
    build(worker, &mut store, intake, config, true)?;
    Ok(store)
}

fn family_of(store: &Store) -> usize {
    store.outline.families.iter().position(|family| family.name == "vectors").unwrap()
}

/// Every point, with its vector if it has one.
fn stored_vectors(worker: Worker, store: &Store) -> Result<BTreeMap<String, Vec<f32>>> {
    let mut all = Vec::new();
    for shard in store.placement(worker).own_shards() {
        let (points, vectors) = (Points::open(store, shard), Vectors::open(store, family_of(store), shard));
        for chunk in vectors.chunks() {
            for (point, vector) in chunk?.iter() {
                assert_eq!(vectors.get(point)?, Some(vector));
            }
        }
        for (point, name) in points.names()?.enumerate() {
            all.push((name.id().to_owned(), vectors.get(point)?.unwrap_or_default().to_vec()));
        }
    }
    Ok(worker.concatenate(all)?.into_iter().collect())
}

#[test]
fn vectors_follow_their_points_and_can_be_replaced_or_removed() {
    for workers in [1, 3] {
        on_workers(workers, |worker| {
            let config = config("regions = 'none'");
            let rows: String = (0..200).map(|number| format!("p{number}\t{number}\t0.5\n")).collect();
            let members: String = (190..300).map(|number| format!("p{number}\tregion\n")).collect();
            let store = built(worker, &config, (&[&rows, "p3\t3\t0.5\n"], &[&members]), None)?;
            let vector = |number: u16| if number < 200 { vec![number.into(), 0.5] } else { Vec::new() };
            let mut expected: BTreeMap<_, _> = (0..300).map(|number| (format!("p{number}"), vector(number))).collect();
            assert_eq!(stored_vectors(worker, &store)?, expected);
            let family = &store.outline.families[family_of(&store)];
            assert_eq!((family.dimension, family.regions), (2, 0));

            let store = built(worker, &config, (&["p1\t7\t7\np250\t8\t8\n"], &[]), Some((&store, &["p2", "p195"])))?;
            expected.extend([("p1".to_owned(), vec![7.0; 2]), ("p250".to_owned(), vec![8.0; 2])]);
            expected.retain(|id, _| id != "p2" && id != "p195");
            assert_eq!(stored_vectors(worker, &store)?, expected);
            Ok(())
        });
    }
}

#[test]
fn vectors_that_do_not_fit_together_are_refused() {
    on_workers(1, |worker| {
        let said = |tables: &[&str]| built(worker, &config(""), (tables, &[]), None).err().unwrap().to_string();
        assert!(said(&["a\t1\t2\n", "b\t1\t2\t3\n"]).contains("v1.tsv: the vectors have 3 numbers, and the others"));
        assert!(said(&["a\t1\t2\nb\t1\t2\t3\n"]).contains("v0.tsv:2: "));
        assert!(said(&["a\t1\t2\nb\t1\tNaN\n"]).contains("v0.tsv:2: "));
        assert!(said(&["a\t1\t2\na\t1\t3\n"]).contains("the id `a` has two different vectors"));
        Ok(())
    });
}
