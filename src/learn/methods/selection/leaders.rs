//! The best few regions of all workers, in an order that does not depend on the workers.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, RegionId};
use crate::runtime::worker::Worker;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// A region's place in a ranking. The least comes first: the highest score, and among equals the lowest mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Rank {
    score: Reverse<u32>,
    family: FamilyId,
    /// Follows from the region's members. Its id would not do, as that depends on the number of workers.
    mark: u32,
    pub region: RegionId,
}

impl Rank {
    /// The score, which must not be negative, is rounded to f32: sums that differ only by their order then tie.
    pub fn new(score: f64, region: RegionId, mark: u32) -> Self {
        Self { score: Reverse(0), family: region.family(), mark, region }.with_score(score)
    }

    pub fn with_score(self, score: f64) -> Self {
        Self { score: Reverse((score as f32).to_bits()), ..self }
    }
}

/// Keeps the first `most` of the ranks that it is offered.
pub(super) struct Leaders {
    most: usize,
    ranks: Vec<Rank>,
}

impl Leaders {
    pub fn new(most: usize) -> Self {
        Self { most, ranks: Vec::new() }
    }

    /// The most memory that [`Self::of_all`] takes for one ranking.
    pub fn bytes(worker: Worker, most: usize) -> usize {
        (2 + 3 * worker.team.size()) * most.max(1) * size_of::<Rank>()
    }

    pub fn offer(&mut self, rank: Rank) {
        self.ranks.push(rank);
        if self.ranks.len() >= 2 * self.most {
            self.trim();
        }
    }

    /// Each ranking over all workers, in order. Collective.
    pub fn of_all(worker: Worker, mut rankings: Vec<Self>) -> Result<Vec<Vec<Rank>>> {
        let own: Vec<Vec<Rank>> = rankings.iter_mut().map(Self::take).collect();
        for part in worker.team.all_gather(&own)? {
            for (ranking, ranks) in rankings.iter_mut().zip(part) {
                for rank in ranks {
                    ranking.offer(rank);
                }
            }
        }
        Ok(rankings.iter_mut().map(Self::take).collect())
    }

    fn take(&mut self) -> Vec<Rank> {
        self.trim();
        self.ranks.sort_unstable();
        std::mem::take(&mut self.ranks)
    }

    fn trim(&mut self) {
        if self.ranks.len() > self.most {
            self.ranks.select_nth_unstable(self.most);
            self.ranks.truncate(self.most);
        }
    }
}
