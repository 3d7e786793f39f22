//! Counts the unfamiliar pages among those that come after a solve, and finds their words that no labelled page has.

use crate::base::error::Result;
use crate::ingest::build::key_of;
use crate::ingest::crawl::body_words;
use crate::results::Unfamiliar;
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::{Relation, Store, Verdict};
use std::collections::BTreeSet;

/// About this many labelled pages show which words are not new.
const MOST_LABELLED: usize = 1000;

#[derive(Default)]
pub(super) struct NewPoints {
    counts: Unfamiliar,
    /// The unfamiliar ones with the least hashes, and their ids.
    sample: BTreeSet<(u64, String)>,
}

impl NewPoints {
    pub fn add(&mut self, id: &str, verdict: Verdict) {
        self.counts.add(verdict);
        if verdict.is_unfamiliar() {
            self.sample.insert((hash(id.as_bytes()), id.to_owned()));
            if self.sample.len() > Unfamiliar::MOST_SAMPLED {
                self.sample.pop_last();
            }
        }
    }

    /// Over all workers. The sources of `store` must hold the new pages. Collective.
    pub fn total(self, worker: Worker, store: &Store) -> Result<Unfamiliar> {
        let mut total =
            worker.team.all_gather(&self.counts)?.into_iter().fold(Unfamiliar::default(), Unfamiliar::merge);
        if !total.is_notable() || !store.metadata.normalised {
            return Ok(total);
        }
        let mut sample = worker.concatenate(Vec::from_iter(self.sample))?;
        sample.sort_unstable();
        sample.truncate(Unfamiliar::MOST_SAMPLED);
        let placement = store.placement(worker);
        let mut pages = Vec::new();
        for (lot, id) in &sample {
            let key = key_of(&store.metadata, id);
            let shard = placement.shard_of(hash(key.as_bytes()));
            if placement.owner(shard) == worker.team.index() {
                let body = body_words(store, shard, key.as_bytes())?;
                let words = BTreeSet::from_iter(body.split_ascii_whitespace().take(Unfamiliar::MOST_WORDS_KEPT));
                pages.push((*lot, Vec::from_iter(words.into_iter().map(str::to_owned))));
            }
        }
        let pages = worker.concatenate(pages)?;
        let known = on_labelled_pages(worker, store, pages.iter().flat_map(|(_, words)| words).map(String::as_str))?;
        for (lot, mut words) in pages {
            words.retain(|word| !known.contains(word));
            total.offer(lot, || words);
        }
        Ok(total)
    }
}

/// Those of the `words` that the first labelled pages of some shard have. Collective.
fn on_labelled_pages<'a>(
    worker: Worker,
    store: &Store,
    words: impl Iterator<Item = &'a str>,
) -> Result<BTreeSet<String>> {
    let mut unmet = BTreeSet::from_iter(words);
    let mut met = Vec::new();
    let placement = store.placement(worker);
    for shard in placement.own_shards() {
        let labels = store.table(Relation::LABELS, shard);
        let mut cursor = labels.cursor(0)?;
        for _ in 0..MOST_LABELLED.div_ceil(placement.shards) {
            let Some(entry) = cursor.next()? else { break };
            let body = body_words(store, shard, entry.key)?;
            met.extend(body.split_ascii_whitespace().filter(|word| unmet.remove(*word)).map(str::to_owned));
        }
    }
    Ok(worker.concatenate(met)?.into_iter().collect())
}
