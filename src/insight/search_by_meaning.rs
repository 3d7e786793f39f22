//! Hybrid search: the encoded sample is ranked by its cosine to the query, and that ranking is fused with the words'.

use super::best::Best;
use super::corpus::Corpus;
use crate::base::error::Result;
use crate::learn::encoding::{TextVectors, encoded_sample};
use crate::store::is_example;
use crate::store::points::Points;
use std::collections::BTreeMap;

/// A point that has none of the words is a match if its cosine is this many deviations above the mean.
const LEAST_DEVIATIONS: f64 = 2.0;
/// In reciprocal rank fusion, a rank is worth 1 ÷ (this + the rank).
const RANK_OFFSET: f64 = 20.0;
/// Cosines are summed as multiples of this, which add up the same in any order.
const UNIT: f64 = 1.0 / 65536.0;

/// The `count` best keys, given those that the words find. Without an encoder they stay as they are. Collective.
pub(super) fn fuse(corpus: &Corpus, query: &str, by_words: Vec<Vec<u8>>, count: usize) -> Result<Vec<Vec<u8>>> {
    let Some(texts) = TextVectors::open(corpus.worker, &corpus.store)? else { return Ok(by_words) };
    let by_meaning = nearest(corpus, &texts, query, count)?;
    let mut worths: BTreeMap<&[u8], f64> = BTreeMap::new();
    // Of equal ranks, the point that has the words comes first.
    for (ranking, first_rank) in [(&by_words, 0.0), (&by_meaning, 0.5)] {
        for (rank, key) in ranking.iter().enumerate() {
            *worths.entry(key).or_default() += 1.0 / (RANK_OFFSET + first_rank + rank as f64);
        }
    }
    let mut best = Best::new(count);
    for (key, worth) in worths {
        best.offer(worth, key.to_vec());
    }
    Ok(best.own().into_iter().map(|best| best.item).collect())
}

/// Collective.
fn nearest(corpus: &Corpus, texts: &TextVectors, query: &str, count: usize) -> Result<Vec<Vec<u8>>> {
    let Corpus { worker, store, config, .. } = corpus;
    let query = worker.team.from_root(|| texts.encode_once(query))?;
    let sample = encoded_sample(*worker, store, config)?;
    let mut best = Best::new(count);
    let mut moments = [0u64; 3];
    for (&(shard, point), key) in sample.iter().zip(texts.of_points(store, &sample)?) {
        let Some(key) = key else { continue };
        let cosine = f64::from(texts.vector(key)?.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>());
        let units = ((cosine + 1.0) / UNIT) as u64;
        moments = [moments[0] + 1, moments[1] + units, moments[2] + units * units];
        if best.wants(cosine) {
            let key = Points::open(store, shard).name(point)?.key.to_vec();
            if !is_example(&key) {
                best.offer(cosine, key);
            }
        }
    }
    worker.team.sum_counts(&mut moments)?;
    let [points, sum, squares] = moments.map(|moment| moment as f64);
    let deviation = (squares / points - (sum / points).powi(2)).max(0.0).sqrt();
    let least = (sum / points + LEAST_DEVIATIONS * deviation) * UNIT - 1.0;
    Ok(best.overall(*worker)?.into_iter().filter(|best| best.score > least).map(|best| best.item).collect())
}
