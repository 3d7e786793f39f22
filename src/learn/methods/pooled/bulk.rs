//! Scores all of a worker's points: those of the sample as the first worker found, and the rest by the model.

use super::algebra::Matrix;
use super::features::{TermFeatures, TermModel};
use super::fitted::Needs;
use super::links::fading::settle_if_faded;
use super::links::operator::copy_columns;
use super::model::Model;
use super::points::{Parts, PointBuffer, ShardReader, TextTables};
use super::sample::Sample;
use super::words::embedding::DIRECTIONS;
use crate::base::error::Result;
use crate::base::ids::PointId;
use crate::config::ExpertKind;
use crate::engine::{NearestLabel, Shard};
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use crate::store::Store;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Gets consecutive points of a shard, with a row for each: its scores, lane after lane, and then its familiarity.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&Shard, Range<usize>, &mut [f32]) -> Result<()>;

pub(super) struct BulkScorer<'a> {
    pub problem: Problem<'a>,
    pub store: &'a Store,
    pub sample: &'a Sample<'a>,
    pub parts: Parts,
    pub texts: TextTables,
    /// For each expert that has swept the graph, its scores for each own point, lane after lane.
    pub swept: BTreeMap<ExpertKind, Arc<Array<f32>>>,
    /// The same of the walks, if there are links.
    pub walk_scores: Option<Arc<Array<f32>>>,
    /// Only if some point is so far from all labels that nothing else speaks of it.
    pub nearest: Option<Array<NearestLabel>>,
}

impl BulkScorer<'_> {
    /// A reader for the shard, unless the sample has all of its points.
    fn reader<'r>(&'r self, shard: &'r Shard, parts: &'r Parts) -> Result<Option<ShardReader<'r>>> {
        if self.sample.members_among(shard.rows.clone()).count() == shard.len() {
            return Ok(None);
        }
        ShardReader::open(self.problem.graph, self.store, shard, parts, &self.texts).map(Some)
    }

    /// Frees the other lanes of the swept scores, which only the first pool needs outside the sample.
    pub fn keep_only_first_lane(&mut self, columns: usize) -> Result<()> {
        for (&kind, scores) in &mut self.swept {
            let mut first_lane = self.problem.graph.point_array(columns)?;
            copy_columns(scores, 0..columns, &mut first_lane, 0);
            *scores = Arc::new(first_lane);
            if kind == ExpertKind::Spread {
                self.walk_scores = Some(Arc::clone(scores));
            }
        }
        Ok(())
    }

    /// Each own point's embedding. `of_members` has those of the sample.
    pub fn embed(&self, model: &TermModel, of_members: &Matrix) -> Result<Array<f32>> {
        let mut embeddings = self.problem.graph.point_array(DIRECTIONS)?;
        let mut terms = TermFeatures::default();
        let parts = self.parts.limited_to(Needs::default());
        for shard in &self.problem.graph.shards {
            let mut reader = self.reader(shard, &parts)?;
            for points in shard.runs(DIRECTIONS) {
                let mut members = self.sample.members_among(shard.rows_of(&points)).peekable();
                for (embedding, point) in
                    embeddings.write(shard.rows_of(&points)).chunks_exact_mut(DIRECTIONS).zip(points.map(PointId::new))
                {
                    if let Some((number, _)) = members.next_if(|(_, member)| member.point == point) {
                        embedding.copy_from_slice(of_members.row(number));
                    } else if let Some(reader) = &mut reader {
                        model.extract(&reader.read(point)?.evidence(), &mut terms);
                        embedding.copy_from_slice(&terms.embedding);
                    }
                }
            }
        }
        Ok(embeddings)
    }

    /// `of_members` has the sample's rows. For other points, a lane that the model lacks is a copy of lane 0.
    pub fn score(&self, model: &Model, of_members: &Matrix, visit: Visit) -> Result<()> {
        let width = of_members.width();
        let columns = model.pool.layout.columns();
        let scored = model.pool.lanes.len() * columns;
        let unswept = model.reduced(model.pool.lanes.len(), |kind| !self.swept.contains_key(&kind));
        let reads_points = unswept.terms.is_some() || !unswept.experts.is_empty();
        let parts = self.parts.limited_to(unswept.needs());
        let unread = PointBuffer::default();
        let mut terms = TermFeatures::default();
        let mut buffer = Vec::new();
        let mut rows = Vec::new();
        for shard in &self.problem.graph.shards {
            let mut reader = if reads_points { self.reader(shard, &parts)? } else { None };
            for points in shard.runs(width) {
                self.problem.graph.worker.team.check()?;
                let own_rows = shard.rows_of(&points);
                rows.clear();
                rows.resize(points.len() * width, 0.0);
                self.add_swept(model, &own_rows, &mut rows);
                let mut members = self.sample.members_among(own_rows.clone()).peekable();
                for (row, point) in rows.chunks_exact_mut(width).zip(points.clone().map(PointId::new)) {
                    if let Some((number, _)) = members.next_if(|(_, member)| member.point == point) {
                        row.copy_from_slice(of_members.row(number));
                        continue;
                    }
                    let evidence = reader.as_mut().map_or(Ok(&unread), |reader| reader.read(point))?.evidence();
                    let features = unswept.features(&evidence, None, &mut terms);
                    unswept.add_experts(&features, &mut buffer, &mut row[..scored]);
                    for first in (scored..width - 1).step_by(columns) {
                        row.copy_within(..columns, first);
                    }
                    if let Some(familiarity) = unswept.familiarity_of_words(&features, &mut buffer) {
                        row[width - 1] = familiarity;
                    }
                }
                self.settle_faded(&own_rows, columns, &mut rows);
                visit(shard, points, &mut rows)?;
            }
        }
        Ok(())
    }

    /// Adds the part of the experts that have swept the graph, and sets the familiarity that the walks give.
    fn add_swept(&self, model: &Model, own_rows: &Range<usize>, rows: &mut [f32]) {
        let width = rows.len() / own_rows.len();
        for (&kind, scores) in &self.swept {
            let Some(number) = model.position_of(kind) else { continue };
            for (row, scores) in rows.chunks_exact_mut(width).zip(rows_of(scores, own_rows)) {
                model.add_weighted(number, scores, row);
            }
        }
        if let Some(scores) = &self.walk_scores {
            for (row, scores) in rows.chunks_exact_mut(width).zip(rows_of(scores, own_rows)) {
                row[width - 1] = model.familiarity_of_links(scores);
            }
        }
    }

    fn settle_faded(&self, own_rows: &Range<usize>, columns: usize, rows: &mut [f32]) {
        let (Some(nearest), Some(walk_scores)) = (&self.nearest, &self.walk_scores) else { return };
        let width = rows.len() / own_rows.len();
        let points = rows_of(walk_scores, own_rows).zip(nearest.read(own_rows.clone()));
        for (row, (walk_scores, nearest)) in rows.chunks_exact_mut(width).zip(points) {
            settle_if_faded(&mut row[..columns], &walk_scores[..columns], *nearest);
        }
    }
}

fn rows_of<'a>(array: &'a Array<f32>, rows: &Range<usize>) -> impl Iterator<Item = &'a [f32]> + use<'a> {
    array.read(rows.clone()).chunks_exact(array.width())
}
