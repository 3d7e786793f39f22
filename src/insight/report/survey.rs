//! One walk over all verdicts: how confident they are, and samples of each class.

use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::engine::Graph;
use crate::insight::best::Best;
use crate::insight::corpus::{PointSummary, Position};
use crate::insight::solved::Solved;
use crate::store::{ExampleRows, Relation, Status, Verdict};

pub(super) const BINS: usize = 20;
const SAMPLES: usize = 5;

pub(super) struct Survey {
    /// How many inferred labels have each confidence, in equal steps from 0 to 1.
    pub histogram: Vec<u64>,
    /// For each class, its given points.
    pub given: Vec<u64>,
    /// For each class, the sum of its other points' confidence in millionths, which add up in any order.
    confidence: Vec<u64>,
    /// For each described class, random inferred points, the most confident first. Only the first worker has them.
    pub samples: Vec<Vec<PointSummary>>,
}

impl Survey {
    /// Collective.
    pub fn take(solved: &Solved, described: &[ClassId]) -> Result<Self> {
        let worker = solved.worker;
        let classes = solved.solution.classes.len();
        let mut histogram = vec![0; BINS];
        let mut given = vec![0; classes];
        let mut confidence = vec![0; classes];
        let mut drawn = Vec::from_iter(
            ClassId::all(classes).map(|class| Best::new(if described.contains(&class) { SAMPLES } else { 0 })),
        );
        for shard in &Graph::open(worker, &solved.store).shards {
            let verdicts = solved.store.section(Relation::VERDICTS, shard.number);
            let examples = ExampleRows::find(&solved.store, shard.number)?;
            let points = verdicts.all::<Verdict>()?.iter().zip(shard.points.hashes_of(0..shard.len())?);
            for (row, (verdict, &hash)) in points.enumerate().filter(|&(row, _)| !examples.contains(row)) {
                let Some(class) = verdict.class() else { continue };
                let class = if solved.has_classes() { class } else { ClassId::FIRST };
                if verdict.status() == Status::Given {
                    given[class] += 1;
                    continue;
                }
                histogram[((verdict.confidence * BINS as f32) as usize).min(BINS - 1)] += 1;
                confidence[class] += (f64::from(verdict.confidence) * 1e6) as u64;
                drawn[class].offer(f64::from(hash as u32), Position::of(shard, row));
            }
        }
        for counts in [&mut histogram, &mut given, &mut confidence] {
            worker.team.sum_counts(counts)?;
        }
        let mut samples = Vec::new();
        for &class in described {
            let best = std::mem::replace(&mut drawn[class], Best::new(0)).items(worker)?;
            let mut points = solved.ask_at(&best, |key| solved.summary_of(key))?;
            points.sort_by(|a, b| b.verdict.confidence.total_cmp(&a.verdict.confidence));
            samples.push(points);
        }
        Ok(Self { histogram, given, confidence, samples })
    }

    pub fn inferred(&self) -> u64 {
        self.histogram.iter().sum()
    }

    /// Over a class's inferred points, if any of its `size` is.
    pub fn mean_confidence(&self, class: ClassId, size: u64) -> Option<f64> {
        let inferred = size.saturating_sub(self.given[class]);
        (inferred > 0).then(|| self.confidence[class] as f64 / 1e6 / inferred as f64)
    }
}
