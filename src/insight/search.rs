//! Finds points by their words, from the lists of members that the store keeps for sweeps.
//!
//! The ranking is BM25F on presence: a word is worth its rarity, and more where it stands in a title or in a short text.
//! A query with literals, which the index cannot tell apart, is checked against the texts of the index's candidates.

use super::best::Best;
use super::browse::Listed;
use super::corpus::Corpus;
use super::query::TextQuery;
use super::search_by_meaning;
use super::sheet::Sheet;
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, PerFamily, PointId, RegionId, ShardId};
use crate::ingest::crawl;
use crate::runtime::worker::Worker;
use crate::store::adjacency::{PostingList, Postings};
use crate::store::codec::{hash, text};
use crate::store::patch::StoredPoint;
use crate::store::points::Points;
use crate::store::texts::{scan_texts, text_of};
use crate::store::{ExampleRows, Family, FamilySource, Relation, Store, is_example};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::PathBuf;

const MOST_WORDS: usize = 32;
/// BM25's k1 and b.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.4;
/// The score of a point that lacks a literal.
const EXCLUDED: f32 = f32::NEG_INFINITY;
/// The score of the point whose id the query is.
const SAME_ID: f32 = f32::MAX;

/// What `search` is given.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub words: Vec<String>,
    pub count: usize,
    pub output: Option<PathBuf>,
}

/// One word of a query.
#[derive(Serialize, Deserialize)]
struct Term {
    /// In each family that has the word.
    regions: Vec<RegionId>,
    rarity: f32,
    /// Whether it is a word of a literal, which a page must have.
    is_required: bool,
    /// For each own shard, and within it each region.
    #[serde(skip)]
    lists: Vec<PostingList>,
}

/// A query, as it is put to each shard.
struct Query {
    terms: Vec<Term>,
    /// None unless it has literals, and the store has pages.
    of_text: Option<TextQuery>,
    /// The key that it is, if it is an id.
    key: Vec<u8>,
}

/// Collective.
pub(crate) fn search(worker: Worker, store: Store, job: &Search) -> Result<()> {
    let count = worker.team.from_root(|| Ok(job.count))?;
    let corpus = Corpus::of(worker, store)?;
    let mut sheet = Sheet::to_label(&corpus, job.output.as_deref())?;
    let query = job.words.join(" ");
    let found = matches(&corpus, &query, 0..count)?.points;
    let has_no_word = corpus.has_pages() && corpus.store.metadata.reading_rules.words_of(&query).is_empty();
    if worker.team.is_root() && found.is_empty() && has_no_word {
        return Err(Error::input("there is no word to search for"));
    }
    for point in found {
        sheet.add_to_label(&point)?;
    }
    sheet.finish()
}

/// Some `rows` of the matches of the first worker's query, the best first. Only that worker gets them. Collective.
pub(crate) fn matches(corpus: &Corpus, words: &str, rows: Range<usize>) -> Result<Listed> {
    let worker = corpus.worker;
    let words: String = worker.team.from_root(|| Ok(words.trim().to_owned()))?;
    let of_text = TextQuery::parse(&words);
    let query = Query {
        terms: terms_of(corpus, &words, &of_text.indexed_words())?,
        of_text: (corpus.has_pages() && !of_text.literals.is_empty()).then_some(of_text),
        key: corpus.key(&words),
    };
    let mut best = Best::new(rows.end);
    let mut total = 0;
    for shard in corpus.view().placement.own_shards().enumerate() {
        worker.team.check()?;
        total += score_shard(corpus, &query, shard, rows.end, &mut best)?;
    }
    let keys: Vec<Vec<u8>> = best.items(worker)?.into_iter().map(|(_, key)| key).collect();
    // An id, a number or a phrase is asked for as it is written.
    let is_literal = query.of_text.is_some() || keys.first() == Some(&query.key);
    let keys = if is_literal { keys } else { search_by_meaning::fuse(corpus, &words, keys, rows.end)? };
    let points = corpus.find_all(keys.get(rows.start..).unwrap_or_default())?.into_iter().flatten().collect();
    Ok(Listed { points, total: worker.total(total)?.max(keys.len() as u64) })
}

/// Collective.
fn terms_of(corpus: &Corpus, query: &str, required: &str) -> Result<Vec<Term>> {
    let view = corpus.view();
    let families = &corpus.store.metadata.families;
    // A page's words are split and folded. The regions of other families are found by their names as they stand.
    let folded = corpus.store.metadata.reading_rules.words_of(query);
    let required = corpus.store.metadata.reading_rules.words_of(required);
    let mut names: Vec<(String, FamilyId)> = Vec::new();
    for (number, family) in families.with_ids() {
        let words = if family.source == FamilySource::PageWords { &folded } else { query };
        names.extend(words.split_whitespace().take(MOST_WORDS).map(|word| (word.to_owned(), number)));
    }
    names.sort();
    names.dedup();
    let ids = corpus.ask(
        &names,
        |(word, _)| view.owner_of(word.as_bytes()),
        |(word, family)| view.region_id(*family, word.as_bytes()),
    )?;
    let mut terms: Vec<Term> = corpus.worker.team.from_root(|| {
        if query.is_empty() {
            return Err(Error::input("there is no word to search for"));
        }
        let known: Vec<(&str, RegionId)> =
            names.iter().zip(&ids).filter_map(|((word, _), id)| Some((word.as_str(), (*id)?))).collect();
        let term = |same: &[(&str, RegionId)]| Term {
            regions: same.iter().map(|&(_, id)| id).collect(),
            rarity: 0.0,
            lists: Vec::new(),
            is_required: required.split(' ').any(|word| word == same[0].0),
        };
        Ok(known.chunk_by(|(a, _), (b, _)| a == b).map(term).collect())
    })?;

    for term in &mut terms {
        let mut members = vec![0u64; term.regions.len()];
        for shard in view.placement.own_shards() {
            for (id, members) in term.regions.iter().zip(&mut members) {
                let list = Postings::open(&corpus.store, id.family(), shard).find(id.number())?;
                *members += u64::from(list.count);
                term.lists.push(list);
            }
        }
        corpus.worker.team.sum_counts(&mut members)?;
        let all = corpus.store.metadata.points as f32;
        let with_word = (members.into_iter().max().unwrap_or(0) as f32).min(all);
        term.rarity = (1.0 + (all - with_word + 0.5) / (with_word + 0.5)).ln();
    }
    Ok(terms)
}

/// Offers a shard's best points by hash and key, so that ties fall alike for any number of shards.
///
/// The shard comes with its position among the own ones. Returns how many points match.
fn score_shard(
    corpus: &Corpus,
    query: &Query,
    (position, shard): (usize, ShardId),
    count: usize,
    best: &mut Best<(u64, Vec<u8>)>,
) -> Result<u64> {
    let store = &corpus.store;
    let points = Points::open(store, shard);
    let mut scores = vec![0.0f32; points.len()];
    let mut presence = vec![0.0f32; points.len()];
    for term in &query.terms {
        let lists = term.regions.iter().zip(&term.lists[position * term.regions.len()..]);
        for (id, &list) in lists.filter(|(_, list)| list.count > 0) {
            let field = WeightedField::of(corpus, id.family());
            let starts = store.section(Relation::ROW_STARTS.of(id.family()), shard);
            let starts: &[u32] = starts.all()?;
            Postings::open(store, id.family(), shard).read(list, |row| {
                presence[row] += field.presence((starts[row + 1] - starts[row]) as usize);
            })?;
        }
        for (score, presence) in scores.iter_mut().zip(&mut presence) {
            *score += term.worth(std::mem::take(presence));
        }
    }

    if let Some(of_text) = &query.of_text {
        check_literals(corpus, of_text, shard, &mut scores)?;
    }
    let id_hash = hash(&query.key);
    if corpus.view().placement.shard_of(id_hash) == shard
        && let Some(row) = points.find(id_hash, &query.key)?
    {
        scores[row] = SAME_ID;
    }

    for row in ExampleRows::find(store, shard)?.iter() {
        scores[row] = 0.0;
    }

    // The arrays are out of date for the points that updates have changed.
    let mut total = 0;
    store.table(Relation::POINT_PATCHES, shard).scan(|patch| {
        if let Some(row) = points.find(patch.hash, patch.key)? {
            scores[row] = 0.0;
        }
        let Some(point) = corpus.view().point(patch.key)? else { return Ok(()) };
        let mut score = score_point(corpus, &query.terms, &point);
        if patch.key == query.key {
            score = SAME_ID;
        } else if let Some(of_text) = &query.of_text
            && score > EXCLUDED
        {
            score += score_text(corpus, of_text, shard, patch.key)?;
        }
        if score > 0.0 && !is_example(patch.key) {
            total += 1;
            best.offer(score.into(), (patch.hash, patch.key.to_vec()));
        }
        Ok(())
    })?;

    let mut rows = Best::new(count);
    for (row, &score) in scores.iter().enumerate() {
        if best.wants(score.into()) && score > 0.0 {
            rows.offer(score.into(), PointId::new(row));
        }
    }
    for row in rows.own() {
        let key = points.name(row.item)?.key;
        best.offer(row.score, (hash(key), key.to_vec()));
    }
    Ok(total + scores.iter().filter(|&&score| score > 0.0).count() as u64)
}

/// Adds what the literals are worth to the scores of a shard's points, and excludes the points that lack one.
fn check_literals(corpus: &Corpus, query: &TextQuery, shard: ShardId, scores: &mut [f32]) -> Result<()> {
    let points = Points::open(&corpus.store, shard);
    let candidates = scores.to_vec();
    let is_candidate = |point: PointId| candidates[point] > EXCLUDED;
    scores.fill(EXCLUDED);
    if corpus.store.metadata.text_characters == 0 {
        for point in (0..points.len()).map(PointId::new).filter(|&point| is_candidate(point)) {
            scores[point] = candidates[point] + score_text(corpus, query, shard, points.name(point)?.key)?;
        }
        return Ok(());
    }
    scan_texts(&corpus.store, shard, is_candidate, |point, kept| {
        let worth = query.score(&kept.title, text(points.name(point)?.key), &kept.text);
        scores[point] = candidates[point] + worth.unwrap_or(EXCLUDED);
        Ok(())
    })
}

/// The same for one point. A store without texts has its excerpt.
fn score_text(corpus: &Corpus, query: &TextQuery, shard: ShardId, key: &[u8]) -> Result<f32> {
    let worth = match text_of(corpus.worker, &corpus.store, key)? {
        Some(kept) => query.score(&kept.title, text(key), &kept.text),
        None => {
            let preview = crawl::preview(&corpus.store, shard, key)?;
            query.score(&preview.title, text(key), &preview.excerpt)
        }
    };
    Ok(worth.unwrap_or(EXCLUDED))
}

fn score_point(corpus: &Corpus, terms: &[Term], point: &StoredPoint) -> f32 {
    let presence = |id: &RegionId| {
        let length = point.links.iter().filter(|link| link.region.family() == id.family()).count();
        WeightedField::of(corpus, id.family()).presence(length)
    };
    let worth = |term: &Term| term.worth(term.regions.iter().filter(|&&id| point.is_in(id)).map(presence).sum());
    terms.iter().map(worth).sum()
}

impl Term {
    #[inline]
    fn worth(&self, presence: f32) -> f32 {
        if self.is_required && presence == 0.0 {
            return EXCLUDED;
        }
        self.rarity * presence / (presence + SATURATION)
    }
}

/// How much a word counts in one family.
struct WeightedField {
    weight: f32,
    mean_length: f32,
}

impl WeightedField {
    fn of(corpus: &Corpus, family: FamilyId) -> Self {
        let Family { name, source, memberships, .. } = &corpus.store.metadata.families[family];
        let weight = if *source == FamilySource::PageWords && name == "title" { 2.0 } else { 1.0 };
        let mean_length = *memberships as f32 / corpus.store.metadata.points.max(1) as f32;
        Self { weight, mean_length: mean_length.max(1.0) }
    }

    /// For a point that has `length` regions of the family.
    #[inline]
    fn presence(&self, length: usize) -> f32 {
        self.weight / (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length as f32 / self.mean_length)
    }
}
