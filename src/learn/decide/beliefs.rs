//! Collects every point's distribution from a method, with what the choice of a rule needs from the other lanes.

use super::evidence::ScoreSummary;
use super::faded::FadedPoints;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::engine::{Graph, Shard};
use crate::learn::labels::GivenLabels;
use crate::model::Real;
use crate::model::point::to_log_ratios;
use crate::results::{Census, Decider};
use crate::runtime::memory::Array;
use crate::store::{ExampleRows, Relation, SegmentWriter, Store, UNREACHED, Verdict};
use std::ops::Range;

/// The sample of points holds about this many values, over all lanes and workers.
const SAMPLE_VALUES: usize = 400_000;
const SAMPLE_POINTS: Range<usize> = 100..20_000;

pub(crate) struct Beliefs<'a> {
    graph: &'a Graph<'a>,
    given: &'a GivenLabels,
    /// Lane 0's, for each own point.
    log_ratios: Array<f32>,
    depths: Option<Array<u32>>,
    /// Each own point's, if the method measures them.
    pub novelties: Option<Array<f32>>,
    /// If it is there, it gets each own point's log ratios in all lanes.
    pub all_lanes: Option<Array<f32>>,
    /// Points whose hash ends in less than this are in the sample.
    sample_below: u64,
    own: ScoreSummary,
    faded: Option<FadedPoints>,
    /// Set before any point is recorded.
    pub student: Option<StudentScores>,
}

/// Where a student scores all but a sample, each of the two needs a calibration of its own.
pub(crate) struct StudentScores {
    /// How the student does on points that are new to it.
    pub evidence: ScoreSummary,
    /// The rows of this worker's points that the teacher scored, rising.
    pub taught_rows: Vec<usize>,
}

impl StudentScores {
    fn has_scored(student: &Option<Self>, row: usize) -> bool {
        student.as_ref().is_some_and(|student| student.taught_rows.binary_search(&row).is_err())
    }
}

/// The log ratios of a distribution.
pub(crate) fn log_ratios(distribution: &[f64]) -> impl Iterator<Item = f32> + '_ {
    distribution.iter().map(|probability| (probability * distribution.len() as f64).ln() as f32)
}

impl<'a> Beliefs<'a> {
    /// Without `depths`, every point counts as reached.
    pub fn new(graph: &'a Graph<'a>, given: &'a GivenLabels, depths: Option<Array<u32>>) -> Result<Self> {
        let columns = (given.classes.len() * given.lanes).max(1);
        let sample = (SAMPLE_VALUES / columns).clamp(SAMPLE_POINTS.start, SAMPLE_POINTS.end) as u64;
        let log_ratios = graph.point_array(given.classes.len())?;
        let sample_below = (sample << 32) / graph.all_points.max(1);
        let mut beliefs = Self {
            graph,
            given,
            log_ratios,
            depths,
            novelties: None,
            all_lanes: None,
            sample_below,
            own: ScoreSummary::default(),
            faded: None,
            student: None,
        };
        beliefs.start_again();
        Ok(beliefs)
    }

    /// Forgets what was recorded, before all points are recorded anew.
    pub fn start_again(&mut self) {
        self.own = ScoreSummary {
            deviations: vec![0.0; self.given.classes.len() * self.given.lanes],
            ..ScoreSummary::default()
        };
    }

    /// Takes the scores of consecutive points: in each row of `width`, log probabilities plus any constant for one
    /// lane after another. A given point's scores are those that it would have without its label, which it then keeps.
    pub fn record<T: Real>(&mut self, shard: &Shard, points: Range<usize>, scores: &[T], width: usize) -> Result<()> {
        let classes = self.given.classes.len();
        let columns = self.own.deviations.len();
        let mut wide: Vec<T> = Vec::with_capacity(points.len() * columns);
        for row in scores.chunks_exact(width) {
            wide.extend_from_slice(&row[..columns]);
        }
        to_log_ratios(&mut wide, classes);
        let all: Vec<f32> = wide.iter().map(|ratio| ratio.wide() as f32).collect();
        T::exp_m1_all(&mut wide);

        let rows = shard.rows_of(&points);
        if let Some(all_lanes) = &mut self.all_lanes {
            all_lanes.write(rows.clone()).copy_from_slice(&all);
        }
        let hashes = shard.points.hashes_of(points.clone())?;
        let depths = self.depths.as_ref().map(|depths| depths.read(rows.clone()));
        let mut labels = self.given.among(shard, points.clone()).peekable();
        let kept = self.log_ratios.write(rows).chunks_exact_mut(classes);
        for (index, (kept, ratios)) in kept.zip(all.chunks_exact(columns)).enumerate() {
            if let Some(label) = labels.next_if(|label| label.point().index() == points.start + index) {
                for (kept, given) in kept.iter_mut().zip(log_ratios(&label.distribution(classes))) {
                    *kept = given;
                }
                self.own.add(shard, label, hashes[index], ratios, classes)?;
            } else if depths.is_some_and(|depths| depths[index] == UNREACHED) {
                kept.fill(0.0);
            } else {
                kept.copy_from_slice(&ratios[..classes]);
                self.own.inferred += 1;
                for (sum, value) in self.own.deviations.iter_mut().zip(&wide[index * columns..]) {
                    *sum += value.wide();
                }
                if hashes[index] & u64::from(u32::MAX) < self.sample_below
                    && !StudentScores::has_scored(&self.student, shard.rows.start + points.start + index)
                {
                    self.own.sample.push((hashes[index], ratios.to_vec()));
                }
            }
        }
        Ok(())
    }

    /// After [`Self::record`], gives the given point in `row` another distribution than its label.
    pub fn settle(&mut self, row: usize, distribution: &[f64]) {
        for (kept, new) in self.log_ratios.row_mut(row).iter_mut().zip(log_ratios(distribution)) {
            *kept = new;
        }
    }

    /// After all points are recorded: those whose signal is under `resolution` times the mean point's will take the
    /// class of their nearest label, through the `families` that gave the depths. Collective.
    pub fn settle_faded(&mut self, families: &[FamilyId], resolution: f64) -> Result<()> {
        if let Some(depths) = &self.depths {
            self.faded =
                Some(FadedPoints::find(self.graph, self.given, families, &self.log_ratios, depths, resolution)?);
        }
        Ok(())
    }

    /// Collective.
    pub fn evidence(&self) -> Result<ScoreSummary> {
        let mut all = ScoreSummary { deviations: vec![0.0; self.own.deviations.len()], ..ScoreSummary::default() };
        for mut part in self.graph.worker.team.all_gather(&self.own)? {
            all.inferred += part.inferred;
            for (sum, part) in all.deviations.iter_mut().zip(part.deviations) {
                *sum += part;
            }
            all.sample.append(&mut part.sample);
            all.held_back.append(&mut part.held_back);
            all.disputed.append(&mut part.disputed);
        }
        all.faded_limit = self.faded.as_ref().map(|faded| faded.limit);
        all.has_novelties = self.novelties.is_some();
        all.sample.sort_unstable_by_key(|point| point.0);
        all.held_back.sort_unstable_by_key(|opinion| opinion.hash);
        all.keep_most_disputed();
        Ok(all)
    }

    /// Decides every point, and stores its verdict, distribution and depth. Collective.
    pub fn write(
        &self,
        store: &Store,
        decider: &Decider,
        of_student: Option<&Decider>,
        segment: &mut SegmentWriter,
    ) -> Result<Census> {
        let classes = self.given.classes.len();
        let mut census = Census::new(classes);
        let mut verdicts = Vec::new();
        for shard in &self.graph.shards {
            self.graph.worker.team.check()?;
            let mut labels = self.given.of(shard).peekable();
            let depths = self.depths.as_ref().map(|depths| depths.read(shard.rows.clone()));
            let novelties = self.novelties.as_ref().map(|novelties| novelties.read(shard.rows.clone()));
            let examples = ExampleRows::find(store, shard.number)?;
            verdicts.clear();
            for points in shard.runs(classes) {
                let rows = self.log_ratios.read(shard.rows_of(&points));
                segment.add(Relation::BELIEFS, shard.number, rows)?;
                for (point, row) in points.zip(rows.chunks_exact(classes.max(1))) {
                    let decider = match of_student {
                        Some(other) if StudentScores::has_scored(&self.student, shard.rows.start + point) => other,
                        _ => decider,
                    };
                    let verdict = match labels.next_if(|label| label.point().index() == point) {
                        Some(label) => decider.decide_given(row, label.class(), label.is_from_regions()),
                        None if depths.is_some_and(|depths| depths[point] == UNREACHED) => Verdict::default(),
                        None => {
                            let faded = self.faded.as_ref().zip(depths);
                            let verdict = faded
                                .and_then(|(faded, depths)| faded.decide(shard.rows.start + point, depths[point], row));
                            let novelty = novelties.map_or(0.0, |all| all[point].into());
                            decider.with_novelty(verdict.unwrap_or_else(|| decider.decide(row)), novelty, classes)
                        }
                    };
                    census.add_coded(&decider.coding, verdict, row, (!examples.contains(point)).into());
                    verdicts.push(verdict);
                }
            }
            // Without classes there are no rows.
            let undecided = (verdicts.len()..shard.len()).filter(|&point| !examples.contains(point));
            census.add(Verdict::default(), undecided.count() as i64);
            verdicts.resize(shard.len(), Verdict::default());
            segment.add(Relation::VERDICTS, shard.number, &verdicts)?;
            segment.add(Relation::POINT_DEPTHS, shard.number, depths.unwrap_or_default())?;
        }
        census.total(self.graph.worker)
    }
}
