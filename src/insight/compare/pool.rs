//! A random sample of the points, each weighted by the doubt that it stands for.

use crate::base::error::Result;
use crate::engine::Graph;
use crate::insight::best::Best;
use crate::insight::corpus::{Corpus, Position};
use crate::store::{ExampleRows, Relation, Status, Verdict};

/// Of more given points than this, a sample shows what is covered already.
const MOST_GIVEN: usize = 500;
/// Even a sure point can be suggested, if no other is left.
const LEAST_DOUBT: f64 = 1e-4;

/// Which points can be drawn, and how likely.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Draw {
    /// All alike, whatever their labels.
    Everything,
    /// All alike, but for the given points.
    Unlabelled,
    /// The inferred points, favouring the doubtful.
    Doubtful,
}

pub(crate) struct Pool {
    pub draw: Draw,
    /// The candidates in a random order, and then given points.
    pub positions: Vec<Position>,
    /// For each candidate.
    pub weights: Vec<f64>,
    /// How many of all inferred labels are wrong, by their confidence.
    pub expected_errors: f64,
}

impl Pool {
    /// Collective.
    pub fn draw(corpus: &Corpus, graph: &Graph, draw: Draw, size: usize) -> Result<Self> {
        let worker = corpus.worker;
        let mut candidates = Best::new(size + 1);
        let mut given = Best::new(MOST_GIVEN);
        // Millionths add up the same in any order.
        let mut millionths_wrong = 0;
        for shard in &graph.shards {
            worker.team.check()?;
            let verdicts = corpus.store.section(Relation::VERDICTS, shard.number);
            let verdicts = verdicts.all::<Verdict>()?;
            let examples = ExampleRows::find(&corpus.store, shard.number)?;
            for (row, &hash) in shard.points.hashes_of(0..shard.len())?.iter().enumerate() {
                if examples.contains(row) {
                    continue;
                }
                let verdict = verdicts.get(row).copied().unwrap_or_default();
                let doubt = match (draw, verdict.status()) {
                    (Draw::Unlabelled | Draw::Doubtful, Status::Given) => {
                        given.offer(chance(hash), Position::of(shard, row));
                        continue;
                    }
                    (Draw::Everything | Draw::Unlabelled, _) => 1.0,
                    (Draw::Doubtful, Status::Unreached) => continue,
                    (Draw::Doubtful, _) => {
                        // Numbers have no confidence, so all are in equal doubt.
                        let wrong = (1.0 - verdict.shown_confidence().unwrap_or(0.5)).max(LEAST_DOUBT);
                        millionths_wrong += (wrong * 1e6) as u64;
                        wrong.powf(corpus.config.suggestions.doubt_power)
                    }
                };
                candidates.offer(doubt / chance(hash), (Position::of(shard, row), doubt));
            }
        }
        let mut candidates = candidates.overall(worker)?;
        // Priority sampling: with this floor, the weights of any part of the sample add up to that part's doubt.
        let floor = candidates.get(size).map_or(0.0, |first_left| first_left.score);
        candidates.truncate(size);
        let mut positions = Vec::new();
        let mut weights = Vec::new();
        for (position, doubt) in candidates.into_iter().map(|candidate| candidate.item) {
            positions.push(position);
            weights.push(doubt.max(floor));
        }
        positions.extend(given.items(worker)?);
        Ok(Self { draw, positions, weights, expected_errors: worker.total(millionths_wrong)? as f64 / 1e6 })
    }

    pub fn candidates(&self) -> usize {
        self.weights.len()
    }
}

/// A number above 0 and up to 1, from the bits of a hash that do not choose the shard.
fn chance(hash: u64) -> f64 {
    (f64::from(hash as u32) + 1.0) / 2f64.powi(32)
}
