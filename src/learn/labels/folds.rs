//! Stratified cross-validation: chooses the fold of labels that each lane holds back. The choice depends only on the
//! points' keys, classes and words.
//!
//! Near duplicates are held back together: a lane that kept one's label would know the other's.

use super::given::{GivenLabels, Label, Row};
use crate::base::error::Result;
use crate::base::ids::{ClassId, PointId};
use crate::config::{Config, Validation};
use crate::engine::{Graph, Shard};
use crate::learn::duplicates::Duplicates;
use crate::store::Store;
use std::collections::BTreeMap;

/// More held-back labels than this would tell little more, and all workers keep their results.
const MOST_DEALT: usize = 5000;
const MOST_VALUES: usize = 500_000;

impl Label<'_> {
    /// The lane that holds it back, or 0.
    pub fn lane(self) -> usize {
        self.0[0].lane.into()
    }

    /// For a label of several classes, the number and the chance of each that it names.
    pub fn chances(self) -> impl Iterator<Item = (usize, f32)> {
        // A label from regions has no row for the reference, and is sure of its classes.
        let reference = if self.0[0].class == ClassId::FIRST { self.0[0].probability } else { 0.0 };
        let rows = self.0.iter().filter(|row| row.class > ClassId::FIRST);
        rows.map(move |row| (row.class.index() - 1, row.probability / (row.probability + reference)))
    }
}

/// How labels are dealt.
pub(crate) struct Folds {
    pub all: usize,
    /// How many of them get a lane.
    pub held_back: usize,
    /// With fewer labels than this, none is dealt.
    pub least_labels: u64,
    /// Whether examples are dealt too, for a method that tunes itself on the folds.
    pub with_examples: bool,
}

impl Folds {
    /// For a method whose lanes each sweep the whole graph.
    pub fn of(graph: &Graph, validation: &Validation, given: &GivenLabels) -> Self {
        let memberships: u64 = graph.families.iter().map(|family| family.memberships).sum();
        let held_back = validation.folds_for(memberships * given.classes.len() as u64);
        Self { all: validation.folds, held_back, least_labels: validation.least_labels, with_examples: false }
    }
}

impl GivenLabels {
    /// Comes before [`Self::hold_back`]. Collective.
    pub fn group_duplicates(&mut self, graph: &Graph, store: &Store, config: &Config) -> Result<()> {
        let labelled = |shard: &Shard| self.of(shard).map(|label| label.point()).collect();
        self.duplicates = Duplicates::find(graph, store, config, labelled)?;
        Ok(())
    }

    /// Deals the labels into folds, class by class, and gives some or all of the folds a lane. Collective.
    pub fn hold_back(&mut self, graph: &Graph, folds: Folds) -> Result<()> {
        let is_dealt = |row: &Row| row.origin == Row::OWN || (folds.with_examples && row.origin == Row::OF_EXAMPLE);
        if folds.all == 0 || self.points < folds.least_labels || self.classes.len() < 2 {
            return Ok(());
        }
        let most = MOST_DEALT.min(MOST_VALUES / self.classes.len().max(1));
        let mut candidates = Vec::new();
        for shard in &graph.shards {
            // A class's only label is never held back, as its lane could not be right.
            for label in self.of(shard).filter(|label| is_dealt(&label.0[0]) && self.counts[0][label.class()] > 1.0) {
                let is_copy = self.duplicates.group(shard.row_of(label.point())).is_some();
                candidates.push((draw(&self.duplicates, shard, label.point())?, label.class(), is_copy));
            }
            if candidates.len() > 2 * most {
                keep_first(&mut candidates, most);
            }
        }
        keep_first(&mut candidates, most);
        let mut dealt = graph.worker.concatenate(candidates)?;
        keep_first(&mut dealt, most);
        // Nor is a class's only group.
        let mut per_class = vec![0; self.classes.len()];
        for &(_, class, _) in dealt.iter() {
            per_class[class] += 1;
        }
        dealt.retain(|&(_, class, is_copy)| !is_copy || per_class[class] > 1);
        dealt.sort_by_key(|&(draw, class, _)| (class, draw));

        let with_lanes = dealt.iter().zip((0..folds.all).cycle()).filter(|&(_, fold)| fold < folds.held_back);
        let lanes: BTreeMap<u64, u8> = with_lanes.map(|(label, fold)| (label.0, fold as u8 + 1)).collect();
        let mut held_back = 0;
        for shard in &graph.shards {
            for row in self.rows.write(self.shards[shard.index].clone()).iter_mut().filter(|row| is_dealt(row)) {
                row.lane = lanes.get(&draw(&self.duplicates, shard, row.point)?).copied().unwrap_or(0);
            }
            held_back += self.of(shard).filter(|label| label.0[0].lane > 0).count() as u64;
        }
        self.held_back = graph.worker.total(held_back)?;
        self.lanes = 1 + folds.held_back.min(lanes.len());
        self.count(graph)
    }
}

/// An order of the points that owes nothing to their shards. Near duplicates have the same place in it.
fn draw(duplicates: &Duplicates, shard: &Shard, point: PointId) -> Result<u64> {
    Ok(duplicates.group(shard.row_of(point)).unwrap_or(shard.points.hash(point)?).reverse_bits())
}

fn keep_first(candidates: &mut Vec<(u64, ClassId, bool)>, count: usize) {
    candidates.sort_unstable();
    candidates.dedup_by_key(|candidate| candidate.0);
    candidates.truncate(count);
}
