//! The labels that the stored solution lacks.

use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::engine::Shard;
use crate::learn::labels::{GivenLabels, Label};
use crate::learn::methods::Problem;
use crate::results::decision::Dispute;
use crate::store::{Relation, Status, Store, Verdict};

/// A class may grow this many times as much as all labels may.
const CLASS_GROWTH: f64 = 5.0;
/// A label against a guess with this confidence shows that the model is wrong, and not only unsure.
const SURE: f32 = 0.9;

pub(super) struct NewLabel<'a> {
    pub shard: &'a Shard,
    pub label: Label<'a>,
    /// The class that its point had without it.
    guess: ClassId,
}

impl NewLabel<'_> {
    /// Its point's row in an array over this worker's points.
    pub fn row(&self) -> usize {
        self.shard.row_of(self.label.point())
    }
}

pub(super) struct NewLabels<'a> {
    /// This worker's, in the order of their rows.
    pub own: Vec<NewLabel<'a>>,
    /// For each class, how many name it, over all workers.
    counts: Vec<u64>,
}

impl<'a> NewLabels<'a> {
    /// None unless all of the `changed` labels are new, and none is a surprise. Collective.
    pub fn find(Problem { graph, given, .. }: Problem<'a>, store: &Store, changed: u64) -> Result<Option<Self>> {
        let mut new = Self { own: Vec::new(), counts: vec![0; given.classes.len()] };
        for shard in &graph.shards {
            let verdicts = store.section(Relation::VERDICTS, shard.number);
            for label in given.of(shard) {
                let verdict: Verdict = verdicts.get(label.point().index())?;
                let is_new = verdict.status() != Status::Given;
                let is_surprise =
                    verdict.is_unfamiliar() || (verdict.confidence >= SURE && verdict.class() != Some(label.class()));
                if let Some(guess) = verdict.class().filter(|_| is_new && !is_surprise) {
                    new.own.push(NewLabel { shard, label, guess });
                    for (class, _) in label.classes() {
                        new.counts[class] += 1;
                    }
                }
            }
        }
        graph.worker.team.sum_counts(&mut new.counts)?;
        Ok((graph.worker.total(new.own.len() as u64)? == changed).then_some(new))
    }

    /// Adds them to each class's count of labels `since` the last full solve, and says whether those are still few.
    pub fn are_few(&self, Problem { config, given, .. }: Problem, since: &mut Vec<u64>) -> bool {
        since.resize(self.counts.len(), 0);
        for (total, count) in since.iter_mut().zip(&self.counts) {
            *total += count;
        }
        let is_within = |share: f64, added: u64, all: f64| added as f64 <= share * (all - added as f64).max(0.0);
        let share = config.update.new_labels;
        is_within(share, since.iter().sum(), given.points as f64)
            && since.iter().zip(&given.counts[0]).all(|(&added, &all)| is_within(CLASS_GROWTH * share, added, all))
    }

    /// For each class, how much they raise ln(1 + its number of labels).
    pub fn log_growths(&self, given: &GivenLabels) -> Vec<f32> {
        let growth = |(&all, &added): (&f64, &u64)| (all.ln_1p() - (all - added as f64).max(0.0).ln_1p()) as f32;
        given.counts[0].iter().zip(&self.counts).map(growth).collect()
    }

    /// The classes that any of them names.
    pub fn classes(&self) -> Vec<usize> {
        (0..self.counts.len()).filter(|&class| self.counts[class] > 0).collect()
    }

    /// The one of the point in this `row`.
    pub fn at(&self, row: usize) -> Option<&NewLabel<'a>> {
        self.own.binary_search_by_key(&row, NewLabel::row).ok().map(|index| &self.own[index])
    }

    /// Those that the other labels had spoken against. Collective.
    pub fn disputes(&self, Problem { graph, given, .. }: Problem) -> Result<Vec<Dispute>> {
        let mut own = Vec::new();
        for NewLabel { shard, label, guess } in self.own.iter().filter(|new| new.guess != new.label.class()) {
            own.push(Dispute {
                id: shard.points.name(label.point())?.id().to_owned(),
                given: given.classes[label.class()].clone(),
                suggested: given.classes[*guess].clone(),
            });
        }
        let mut all = graph.worker.concatenate(own)?;
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(all)
    }
}
