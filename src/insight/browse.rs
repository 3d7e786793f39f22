//! Lists the points of one class, a part at a time.

use super::best::Best;
use super::corpus::{Corpus, PointSummary};
use crate::base::error::Result;
use crate::model::coding::Coding;
use crate::store::Status;
use crate::store::patch::Decided;
use serde::Deserialize;
use std::ops::Range;

/// Some rows of a longer list.
pub(crate) struct Listed {
    pub points: Vec<PointSummary>,
    pub total: u64,
}

/// Which of a class's points are listed, and in what order.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClassFilter {
    /// The surest first.
    #[default]
    All,
    Given,
    /// Those that are not given, the surest first.
    Surest,
    /// Those that are not given, the least sure first.
    Doubtful,
}

/// Only the first worker gets the points. Collective.
pub(crate) fn points_of_class(corpus: &Corpus, class: &str, which: ClassFilter, rows: Range<usize>) -> Result<Listed> {
    let number = corpus.class_sizes().iter().position(|(name, _)| name == class);
    let (Some(solution), Some(number)) = (&corpus.results, number) else {
        return Ok(Listed { points: Vec::new(), total: 0 });
    };
    let chance_of_member = |outcome: Decided| match &solution.decider.coding {
        Coding::Sets(sets) if outcome.verdict.class().is_some() => {
            sets.members(outcome.log_ratios).find(|&(own, _)| own == number).map(|(_, chance)| chance)
        }
        _ => outcome.verdict.class().filter(|own| own.index() == number).map(|_| outcome.verdict.confidence.into()),
    };
    let view = corpus.view();
    let mut best = Best::new(rows.end);
    let mut total = 0;
    for shard in view.placement.own_shards() {
        corpus.worker.team.check()?;
        view.walk_outcomes(shard, |point, outcome| {
            let is_given = outcome.verdict.status() == Status::Given;
            let is_wanted = match which {
                _ if !is_given && corpus.model().is_none() => false,
                ClassFilter::All => true,
                ClassFilter::Given => is_given,
                ClassFilter::Surest | ClassFilter::Doubtful => !is_given,
            };
            if is_wanted && let Some(chance) = chance_of_member(outcome) {
                total += 1;
                let score = if which == ClassFilter::Doubtful { -chance } else { chance };
                if best.wants(score) {
                    best.offer(score, (point.hash, point.key.to_vec()));
                }
            }
            Ok(())
        })?;
    }
    let keys = Vec::from_iter(best.items(corpus.worker)?.into_iter().skip(rows.start).map(|(_, key)| key));
    Ok(Listed { points: corpus.find_all(&keys)?.into_iter().flatten().collect(), total: corpus.worker.total(total)? })
}
