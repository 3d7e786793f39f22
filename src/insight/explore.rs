//! What a corpus holds, before any label: the clusters of a random sample, with their words and typical points.

use super::best::Best;
use super::compare::clusters::Clusters;
use super::compare::pool::{Draw, Pool};
use super::compare::similarity::{RegionCounts, Similarities, regions_at};
use super::contrast::Contrast;
use super::corpus::{Corpus, Place, Sighting};
use crate::base::error::{Error, Result};
use crate::base::ids::RegionId;
use crate::engine::Graph;
use crate::formats::write::printable;
use crate::results::{counted, grouped};
use crate::runtime::worker::Worker;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

const WORDS: usize = 10;
const EXAMPLES: usize = 5;

/// What `explore` is given.
#[derive(Clone, Debug)]
pub(crate) struct Explore {
    pub store: PathBuf,
    pub clusters: Option<usize>,
    pub json: bool,
}

impl Explore {
    pub const MOST_CLUSTERS: u64 = 100;
}

pub(crate) struct Cluster {
    /// Estimated from its share of the sample.
    pub points: u64,
    /// The regions that set it apart, the most telling first.
    pub words: Vec<String>,
    /// The most typical first.
    pub examples: Vec<Sighting>,
}

/// Returns the text to print, on the first worker. Collective.
pub(crate) fn explore(worker: Worker, job: &Explore) -> Result<String> {
    let corpus = Corpus::open(worker, &job.store)?.folded()?;
    let wanted = worker.team.from_root(|| Ok(job.clusters))?;
    let clusters = clusters(&corpus, wanted)?;
    if job.json { as_json(&corpus, &clusters) } else { Ok(as_text(&corpus, &clusters)) }
}

/// The clusters of a folded store, the largest first. They do not depend on its labels. Only the first worker gets their
/// words and examples. Collective.
pub(crate) fn clusters(corpus: &Corpus, wanted: Option<usize>) -> Result<Vec<Cluster>> {
    let graph = &Graph::open(corpus.worker, &corpus.store);
    corpus.worker.progress.say("finding clusters");
    let size = corpus.config.suggestions.pool.max(30 * wanted.unwrap_or(0));
    let pool = Pool::draw(corpus, graph, Draw::Everything, size)?;
    let count = wanted.unwrap_or_else(|| Clusters::usual_count(pool.candidates()));
    let similarities = Similarities::find(corpus, graph, &pool, count as u64)?;
    let members: Vec<Vec<usize>> = corpus
        .worker
        .team
        .from_root(|| Ok(similarities.map(|found| Clusters::find(&found.table, count).members).unwrap_or_default()))?;
    let everywhere = RegionCounts::at(corpus, &pool.places)?;
    let mut clusters = Vec::new();
    for members in members {
        let places: Vec<Place> = members.iter().map(|&member| pool.places[member]).collect();
        let share = places.len() as f64 / pool.candidates() as f64;
        clusters.push(Cluster {
            points: (share * corpus.store.metadata.points as f64).round() as u64,
            words: telling_words(corpus, &places, &everywhere, pool.candidates())?,
            examples: corpus.ask_at(&places[..places.len().min(EXAMPLES)], |key| corpus.sight(key))?,
        });
    }
    Ok(clusters)
}

/// `everywhere` counts the regions of all `sampled` points. Collective.
fn telling_words(corpus: &Corpus, places: &[Place], everywhere: &RegionCounts, sampled: usize) -> Result<Vec<String>> {
    let mut inside: BTreeMap<RegionId, u32> = BTreeMap::new();
    regions_at(corpus, places, |links| {
        for link in links {
            *inside.entry(link.region).or_default() += 1;
        }
        Ok(())
    })?;
    // Some are dropped below, and a word can come from several families.
    let mut best = Best::new(4 * WORDS);
    for (region, members) in inside {
        let contrast = Contrast {
            members_inside: members.into(),
            members_outside: everywhere.of(region).saturating_sub(members).into(),
            points_inside: places.len() as f64,
            points_outside: (sampled - places.len()) as f64,
        };
        if let Some(score) = contrast.score() {
            best.offer(score, region);
        }
    }
    let view = corpus.view();
    let regions: Vec<RegionId> = best.own().into_iter().map(|best| best.item).collect();
    let names = corpus.ask(&regions, |&id| view.placement.owner_of_region(id), |&id| view.region_name(id))?;
    let mut words = Vec::new();
    for (id, name) in regions.iter().zip(names) {
        let is_dull = corpus.is_lone_letter(id.family(), &name) || corpus.is_number(id.family(), &name);
        if !is_dull && !words.contains(&name) && words.len() < WORDS {
            words.push(name);
        }
    }
    Ok(words)
}

fn as_json(corpus: &Corpus, clusters: &[Cluster]) -> Result<String> {
    let describe = |cluster: &Cluster| {
        let ids: Vec<&str> = cluster.examples.iter().map(|point| point.id.as_str()).collect();
        let titles: Vec<&str> = cluster.examples.iter().map(|point| point.title.as_str()).collect();
        serde_json::json!({ "points": cluster.points, "words": cluster.words, "examples": ids, "titles": titles })
    };
    let clusters: Vec<_> = clusters.iter().map(describe).collect();
    let all = serde_json::json!({ "points": corpus.store.metadata.points, "clusters": clusters });
    serde_json::to_string_pretty(&all).map(|text| text + "\n").map_err(Error::failure)
}

fn as_text(corpus: &Corpus, clusters: &[Cluster]) -> String {
    let noun = corpus.noun();
    let all = counted(corpus.store.metadata.points, noun);
    let mut text = format!("{all} in {}\n", counted(clusters.len() as u64, "cluster"));
    for (number, cluster) in (1..).zip(clusters) {
        let words = printable(&cluster.words.join(", "));
        let _ = writeln!(text, "\n{number}. About {} {noun}s: {words}", grouped(cluster.points));
        for point in &cluster.examples {
            let line = format!("   {}  {}", point.id, point.title);
            let _ = writeln!(text, "{}", printable(line.trim_end()));
        }
    }
    text
}
