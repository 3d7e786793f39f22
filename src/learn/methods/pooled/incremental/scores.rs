//! The stored results as scores that can be added to.

use crate::base::error::Result;
use crate::learn::decide::Beliefs;
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use crate::store::{Relation, Store, Verdict};

/// Each own point's results, while they are changed.
pub(super) struct Scores {
    pub pooled: Array<f32>,
    pub novelties: Array<f32>,
}

/// A given point's stored row holds logs of 0, on which no sums can be done.
pub(super) fn finite(log_ratio: &f32) -> f32 {
    log_ratio.max(-1e6)
}

impl Scores {
    pub fn read(Problem { graph, given, .. }: Problem, store: &Store) -> Result<Self> {
        let classes = given.classes.len();
        let mut scores = Self { pooled: graph.point_array(classes)?, novelties: graph.point_array(1)? };
        for shard in &graph.shards {
            let beliefs = store.section(Relation::BELIEFS, shard.number);
            let verdicts = store.section(Relation::VERDICTS, shard.number);
            for points in shard.runs(classes) {
                let rows = shard.rows_of(&points);
                let stored = beliefs.read::<f32>(points.start * classes..points.end * classes)?;
                for (score, stored) in scores.pooled.write(rows.clone()).iter_mut().zip(stored) {
                    *score = finite(stored);
                }
                for (novelty, verdict) in scores.novelties.write(rows).iter_mut().zip(verdicts.read::<Verdict>(points)?)
                {
                    *novelty = verdict.novelty() as f32;
                }
            }
        }
        Ok(scores)
    }

    pub fn into_beliefs(self, Problem { graph, given, .. }: Problem, depths: Array<u32>) -> Result<Beliefs> {
        let classes = given.classes.len();
        let mut beliefs = Beliefs::new(graph, given, Some(depths))?;
        for shard in &graph.shards {
            for points in shard.runs(classes) {
                beliefs.record(shard, points.clone(), self.pooled.read(shard.rows_of(&points)), classes)?;
            }
        }
        beliefs.novelties = Some(self.novelties);
        Ok(beliefs)
    }
}
