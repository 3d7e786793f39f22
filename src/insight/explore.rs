//! What a corpus holds, before any label: the clusters of a random sample, with their words and typical points.

use super::best::Best;
use super::compare::clusters::Clusters;
use super::compare::pool::{Draw, Pool};
use super::compare::similarity::{RegionCounts, Similarities, regions_at};
use super::contrast::Contrast;
use super::corpus::{Corpus, PointSummary, Position};
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::engine::Graph;
use crate::formats::write::printable;
use crate::results::{counted, grouped};
use crate::runtime::worker::Worker;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

const WORDS: usize = 10;
const EXAMPLES: usize = 5;

/// What `explore` is given.
#[derive(Clone, Debug)]
pub(crate) struct Explore {
    pub store: PathBuf,
    pub clusters: Option<usize>,
}

impl Explore {
    pub const MOST_CLUSTERS: u64 = 100;
}

#[derive(Serialize)]
pub(crate) struct Exploration {
    clusters: Vec<Cluster>,
    points: u64,
    #[serde(skip)]
    noun: &'static str,
}

pub(crate) struct Cluster {
    /// Estimated from its share of the sample.
    pub points: u64,
    /// The regions that set it apart, the most telling first.
    pub words: Vec<String>,
    /// The most typical first.
    pub examples: Vec<PointSummary>,
    /// The keys of all its points in the sample, in the same order.
    pub sampled: Vec<Vec<u8>>,
}

/// Only the first worker's result is whole. Collective.
pub(crate) fn explore(worker: Worker, job: &Explore) -> Result<Exploration> {
    let corpus = Corpus::open(worker, &job.store)?.folded()?;
    let wanted = worker.team.from_root(|| Ok(job.clusters))?;
    Ok(Exploration {
        clusters: clusters(&corpus, wanted)?,
        points: corpus.store.metadata.corpus_points(),
        noun: corpus.noun(),
    })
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
    let everywhere = RegionCounts::at(corpus, &pool.positions)?;
    let mut clusters = Vec::new();
    for members in members {
        let positions: Vec<Position> = members.iter().map(|&member| pool.positions[member]).collect();
        let share = positions.len() as f64 / pool.candidates() as f64;
        clusters.push(Cluster {
            points: (share * corpus.store.metadata.corpus_points() as f64).round() as u64,
            words: telling_words(corpus, &positions, &everywhere, pool.candidates())?,
            examples: corpus.ask_at(&positions[..positions.len().min(EXAMPLES)], |key| corpus.summary_of(key))?,
            sampled: corpus.ask_at(&positions, |key| Ok(key.to_vec()))?,
        });
    }
    Ok(clusters)
}

/// `everywhere` counts the regions of all `sampled` points. Collective.
fn telling_words(
    corpus: &Corpus,
    positions: &[Position],
    everywhere: &RegionCounts,
    sampled: usize,
) -> Result<Vec<String>> {
    let mut inside: BTreeMap<RegionId, u32> = BTreeMap::new();
    regions_at(corpus, positions, |links| {
        for link in links {
            *inside.entry(link.region).or_default() += 1;
        }
        Ok(())
    })?;
    // Some are dropped below, and a word can come from several families.
    let mut best = Best::new(8 * WORDS);
    for (region, members) in inside {
        let contrast = Contrast {
            members_inside: members.into(),
            members_outside: everywhere.of(region).saturating_sub(members).into(),
            points_inside: positions.len() as f64,
            points_outside: (sampled - positions.len()) as f64,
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
        let is_dull = corpus.is_stop_word(id.family(), &name) || corpus.is_number(id.family(), &name);
        if !is_dull && !words.contains(&name) && words.len() < WORDS {
            words.push(name);
        }
    }
    Ok(words)
}

impl Serialize for Cluster {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let examples = || self.examples.iter();
        let cluster = serde_json::json!({
            "points": self.points,
            "words": self.words,
            "examples": Vec::from_iter(examples().map(|point| &point.id)),
            "titles": Vec::from_iter(examples().map(|point| &point.title)),
            "example_points": Vec::from_iter(examples().map(PointSummary::to_json)),
        });
        cluster.serialize(serializer)
    }
}

impl Display for Exploration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { clusters, points, noun } = self;
        writeln!(out, "{} in {}", counted(*points, noun), counted(clusters.len() as u64, "cluster"))?;
        for (number, cluster) in (1..).zip(clusters) {
            let words = printable(&cluster.words.join(", "));
            writeln!(out, "\n{number}. About {} {noun}s: {words}", grouped(cluster.points))?;
            for point in &cluster.examples {
                let line = format!("   {}  {}", point.id, point.title);
                writeln!(out, "{}", printable(line.trim_end()))?;
            }
        }
        Ok(())
    }
}
