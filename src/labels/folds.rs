//! Chooses the labels that each lane holds back. The choice depends only on the points' keys and classes.

use super::given::Given;
use crate::config::Validation;
use crate::engine::Graph;
use crate::error::Result;
use std::collections::BTreeMap;

/// More held-back labels than this would tell little more, and all workers keep their results.
const MOST_DEALT: usize = 5000;
const MOST_VALUES: usize = 500_000;

impl Given {
    /// Deals the labels into folds, class by class, and gives some or all of the folds a lane. Collective.
    pub fn hold_back(&mut self, graph: &Graph, validation: &Validation) -> Result<()> {
        if validation.folds == 0 || self.points < validation.least_labels {
            return Ok(());
        }
        let most = MOST_DEALT.min(MOST_VALUES / self.classes.len().max(1));
        let mut candidates = Vec::new();
        for shard in &graph.shards {
            // A class's only label is never held back, as its lane could not be right.
            for label in self.of(shard).filter(|label| !label.is_from_regions() && self.counts[0][label.class()] > 1.0)
            {
                candidates.push((draw(shard.points.hash(label.point())?), label.class()));
            }
            if candidates.len() > 2 * most {
                keep_first(&mut candidates, most);
            }
        }
        keep_first(&mut candidates, most);
        let mut dealt = graph.worker.concatenate(candidates)?;
        keep_first(&mut dealt, most);
        dealt.sort_by_key(|&(draw, class)| (class, draw));

        let memberships: u64 = graph.families.iter().map(|family| family.memberships).sum();
        let folds = validation.folds_for(memberships * self.classes.len() as u64);
        let folds_of = dealt.iter().zip((0..validation.folds).cycle());
        let lanes: BTreeMap<u64, u8> =
            folds_of.filter(|&(_, fold)| fold < folds).map(|(label, fold)| (label.0, fold as u8 + 1)).collect();
        for shard in &graph.shards {
            for row in self.rows.write(self.shards[shard.index].clone()).iter_mut().filter(|row| row.from_region == 0) {
                row.lane = lanes.get(&draw(shard.points.hash(row.point as usize)?)).copied().unwrap_or(0);
            }
        }
        self.held_back = lanes.len() as u64;
        self.lanes = 1 + folds.min(lanes.len());
        self.count(graph)
    }
}

/// An order of the points that owes nothing to their shards.
fn draw(hash: u64) -> u64 {
    hash.reverse_bits()
}

fn keep_first(candidates: &mut Vec<(u64, usize)>, count: usize) {
    candidates.sort_unstable();
    candidates.truncate(count);
}
