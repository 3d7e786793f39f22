//! Scores all of a worker's points: those of the sample as the first worker found, and the rest by the model.

use super::algebra::Matrix;
use super::links::spread::FLOOR;
use super::model::{Model, Reading};
use super::points::{Parts, ShardReader};
use super::sample::Sample;
use super::words::embedding::DIRECTIONS;
use crate::base::error::Result;
use crate::base::ids::{ClassId, FamilyId, PointId};
use crate::config::ExpertKind;
use crate::engine::{NearestLabel, Seed, Shard, nearest_labels};
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use crate::store::{Store, UNREACHED};
use std::collections::BTreeMap;
use std::ops::Range;

/// Where no class has this share of its mean number of visits, the walks have faded.
const FADED_VISITS: f32 = 0.1;
/// There the nearest label's class leads by this much, which is less than almost any other point's lead.
const FADED_LEAD: f32 = 0.02;

/// Whether these scores of `spread` are too faint to outweigh the pool's biases.
pub(super) fn has_faded(spread: &[f32]) -> bool {
    let least = (FADED_VISITS / FLOOR).ln_1p();
    spread.iter().all(|&score| score < least)
}

/// Makes `class` win narrowly. Without one, all classes tie.
pub(super) fn lean_faintly(scores: &mut [f32], class: Option<ClassId>) {
    scores.fill(0.0);
    if let Some(class) = class {
        scores[class] = FADED_LEAD;
    }
}

/// Gets consecutive points of a shard, with a row for each: its scores, lane after lane, and then its familiarity.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&Shard, Range<usize>, &mut [f32]) -> Result<()>;

pub(super) struct Everyone<'a> {
    pub problem: Problem<'a>,
    pub store: &'a Store,
    pub sample: &'a Sample<'a>,
    pub parts: Parts,
    /// For each expert on links, its scores for each own point, lane after lane.
    pub link_scores: BTreeMap<ExpertKind, Array<f32>>,
    /// Only if some point is so far from all labels that nothing else speaks of it.
    pub nearest: Option<Array<NearestLabel>>,
}

impl Everyone<'_> {
    /// Looks for the nearest labels if the walks have faded anywhere. For links alone. Collective.
    pub fn find_nearest_labels(&mut self, families: &[FamilyId], depths: &Array<u32>, columns: usize) -> Result<()> {
        let Problem { graph, given, .. } = self.problem;
        let spread = &self.link_scores[&ExpertKind::Spread];
        let has_faded_points = spread.chunks().any(|rows| {
            let mut points = spread.read(rows.clone()).chunks_exact(spread.width()).zip(depths.read(rows));
            points.any(|(scores, &depth)| depth != UNREACHED && has_faded(&scores[..columns]))
        });
        if graph.worker.team.any(has_faded_points)? {
            let seeds = |shard: &Shard| {
                given.of(shard).map(|label| Seed { point: label.point(), class: label.class() }).collect()
            };
            self.nearest = Some(nearest_labels(graph, families, seeds)?);
        }
        Ok(())
    }

    /// A reader for the shard, unless the model reads nothing or the sample has all of its points.
    fn reader<'r>(&'r self, shard: &'r Shard, model: &Model) -> Result<Option<ShardReader<'r>>> {
        let is_needed = model.terms.is_some() && self.sample.members_among(shard.rows.clone()).count() < shard.len();
        is_needed.then(|| ShardReader::open(self.problem.graph, self.store, shard, &self.parts)).transpose()
    }

    /// Each own point's embedding. `of_members` has those of the sample.
    pub fn embed(&self, model: &Model, of_members: &Matrix) -> Result<Array<f32>> {
        let mut embeddings = self.problem.graph.point_array(DIRECTIONS)?;
        let mut reading = model.new_reading();
        for shard in &self.problem.graph.shards {
            let mut reader = self.reader(shard, model)?;
            for points in shard.runs(DIRECTIONS) {
                let mut members = self.sample.members_among(shard.rows_of(&points)).peekable();
                for (embedding, point) in
                    embeddings.write(shard.rows_of(&points)).chunks_exact_mut(DIRECTIONS).zip(points.map(PointId::new))
                {
                    if let Some((number, _)) = members.next_if(|(_, member)| member.point == point) {
                        embedding.copy_from_slice(of_members.row(number));
                    } else if let Some(reader) = &mut reader {
                        model.read(&reader.read(point)?.evidence(), &mut reading);
                        embedding.copy_from_slice(&reading.embedding);
                    }
                }
            }
        }
        Ok(embeddings)
    }

    /// `of_members` has the sample's rows. For other points, a lane that the model lacks is a copy of lane 0.
    pub fn score(&self, model: &Model, of_members: &Matrix, visit: Visit) -> Result<()> {
        let width = of_members.width();
        let columns = model.layout.columns();
        let mut reading = model.new_reading();
        let mut rows = Vec::new();
        for shard in &self.problem.graph.shards {
            let mut reader = self.reader(shard, model)?;
            for points in shard.runs(width) {
                self.problem.graph.worker.team.check()?;
                let own_rows = shard.rows_of(&points);
                rows.clear();
                rows.resize(points.len() * width, 0.0);
                self.add_links(model, &own_rows, &mut rows);
                let mut members = self.sample.members_among(own_rows.clone()).peekable();
                for (row, point) in rows.chunks_exact_mut(width).zip(points.clone().map(PointId::new)) {
                    if let Some((number, _)) = members.next_if(|(_, member)| member.point == point) {
                        row.copy_from_slice(of_members.row(number));
                        continue;
                    }
                    if let Some(reader) = &mut reader {
                        model.read(&reader.read(point)?.evidence(), &mut reading);
                    }
                    finish_row(model, &mut reading, row);
                }
                self.settle_faded(&own_rows, columns, &mut rows);
                visit(shard, points, &mut rows)?;
            }
        }
        Ok(())
    }

    /// Adds the link experts' part, and sets the familiarity that they give.
    fn add_links(&self, model: &Model, own_rows: &Range<usize>, rows: &mut [f32]) {
        let width = rows.len() / own_rows.len();
        let columns = model.layout.columns();
        for (&kind, scores) in &self.link_scores {
            let of_points = || scores.read(own_rows.clone()).chunks_exact(scores.width());
            for (number, lane) in model.lanes.iter().enumerate() {
                let Some(expert) = lane.experts.iter().find(|expert| expert.kind == kind) else { continue };
                for (row, scores) in rows.chunks_exact_mut(width).zip(of_points()) {
                    expert.add_weighted(&mut row[number * columns..], &scores[number * columns..]);
                }
            }
            if kind == ExpertKind::Spread {
                for (row, scores) in rows.chunks_exact_mut(width).zip(of_points()) {
                    row[width - 1] = model.familiarity_of_links(scores);
                }
            }
        }
    }

    fn settle_faded(&self, own_rows: &Range<usize>, columns: usize, rows: &mut [f32]) {
        let Some(nearest) = &self.nearest else { return };
        let width = rows.len() / own_rows.len();
        let spread = &self.link_scores[&ExpertKind::Spread];
        let points = spread.read(own_rows.clone()).chunks_exact(spread.width()).zip(nearest.read(own_rows.clone()));
        for (row, (spread, nearest)) in rows.chunks_exact_mut(width).zip(points) {
            if has_faded(&spread[..columns]) {
                // Among more than two classes, a tie of all could name one that is not near.
                lean_faintly(&mut row[..columns], nearest.class().filter(|_| !nearest.is_tie() || columns > 2));
            }
        }
    }
}

/// Adds the word experts' part to the row of a point outside the sample.
#[inline]
fn finish_row(model: &Model, reading: &mut Reading, row: &mut [f32]) {
    let columns = model.layout.columns();
    let Some((familiarity, lanes)) = row.split_last_mut() else { return };
    for lane in 0..lanes.len() / columns {
        if lane < model.lanes.len() {
            model.add_words(lane, reading, &mut lanes[lane * columns..][..columns]);
        } else {
            lanes.copy_within(..columns, lane * columns);
        }
    }
    if let Some(likenesses) = model.likenesses() {
        *familiarity = model.familiarity_of_words(likenesses, reading);
    }
}
