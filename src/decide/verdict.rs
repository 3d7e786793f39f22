//! What is decided for one point, as the store keeps it, and the counts over all points.

use crate::error::Result;
use crate::worker::Worker;
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The numbers are part of the store's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Unreached = 0,
    Given = 1,
    Inferred = 2,
    Tie = 3,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Given, Self::Inferred, Self::Tie, Self::Unreached];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unreached => "unreached",
            Self::Given => "given",
            Self::Inferred => "inferred",
            Self::Tie => "tie",
        }
    }
}

/// The default is an unreached point's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Verdict {
    pub confidence: f32,
    class: u16,
    /// The status in the lowest two bits, and above them the novelty in steps of 1 ÷ 16,383.
    marks: u16,
}

const STATUS_BITS: u16 = 2;
const NOVELTY_STEPS: f64 = (u16::MAX >> STATUS_BITS) as f64;

impl Verdict {
    pub fn new(status: Status, class: usize, confidence: f64) -> Self {
        Self { confidence: confidence as f32, class: class as u16, marks: status as u16 }
    }

    pub fn with_novelty(self, novelty: f64) -> Self {
        let steps = (novelty.clamp(0.0, 1.0) * NOVELTY_STEPS).round() as u16;
        Self { marks: steps << STATUS_BITS | self.status() as u16, ..self }
    }

    /// What the method measured, or 0. [`Gauge`](super::Gauge) has the last word.
    pub(super) fn novelty(self) -> f64 {
        f64::from(self.marks >> STATUS_BITS) / NOVELTY_STEPS
    }

    pub fn without_confidence(status: Status) -> Self {
        Self::new(status, 0, -1.0)
    }

    /// An unreached point has none, and nor has a number.
    pub fn shown_confidence(self) -> Option<f64> {
        self.class().and(Some(self.confidence.into())).filter(|&confidence| confidence >= 0.0)
    }

    pub fn status(self) -> Status {
        match self.marks % (1 << STATUS_BITS) {
            1 => Status::Given,
            2 => Status::Inferred,
            3 => Status::Tie,
            _ => Status::Unreached,
        }
    }

    pub fn class(self) -> Option<usize> {
        (self.status() != Status::Unreached).then_some(self.class.into())
    }
}

/// How many points have each label and each status.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    pub classes: Vec<u64>,
    statuses: Vec<u64>,
}

impl Census {
    pub fn new(classes: usize) -> Self {
        Self { classes: vec![0; classes], statuses: vec![0; 4] }
    }

    /// A negative `count` takes points out. One worker's counts can then wrap, and the total does not.
    #[inline]
    pub fn add(&mut self, verdict: Verdict, count: i64) {
        let class = verdict.class().map(|class| &mut self.classes[class]);
        for total in class.into_iter().chain([&mut self.statuses[verdict.status() as usize]]) {
            *total = total.wrapping_add_signed(count);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        let pairs = self.classes.iter_mut().zip(&other.classes).chain(self.statuses.iter_mut().zip(&other.statuses));
        pairs.for_each(|(total, count)| *total = total.wrapping_add(*count));
    }

    pub fn with_status(&self, status: Status) -> u64 {
        self.statuses[status as usize]
    }

    /// Adds up all workers' counts. Collective.
    pub fn total(mut self, worker: Worker) -> Result<Self> {
        worker.team.sum_counts(&mut self.classes)?;
        worker.team.sum_counts(&mut self.statuses)?;
        Ok(self)
    }
}
