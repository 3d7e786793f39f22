//! The points that the experts are fitted on: the labelled ones, and some of the rest.
//!
//! A point's hash decides whether it is taken, so any cluster takes the same. The first worker holds the sample's rows,
//! in the order of the hashes.

use super::algebra::Matrix;
use super::layout::Layout;
use super::points::{Parts, PointBuffer, ShardReader, TextTables};
use crate::base::error::Result;
use crate::base::ids::PointId;
use crate::engine::{Graph, Shard};
use crate::learn::draw::{LEAST_POINTS, is_drawn};
use crate::learn::encoding;
use crate::learn::labels::Label;
use crate::learn::methods::{Evidence, Problem};
use crate::runtime::cluster::{Block, check_interrupt};
use crate::runtime::memory::{Array, Spool, Spooled};
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take};
use crate::store::{Store, UNREACHED};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// The sample's scores hold at most about this many values for each lane and expert.
const MOST_SCORES: usize = 16 << 20;
/// When the labels are thinned, each class keeps about this many.
const LEAST_LABELS_OF_CLASS: f64 = 200.0;
/// Records are kept in blocks of at most about this many bytes, which threads take one at a time.
const BLOCK_BYTES: usize = 512 << 10;
/// A vector's number costs this share of a word, which needs a lookup too.
const COORDINATE_COST: f64 = 0.5;

/// What the first worker knows of a point in the sample.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SampledPoint {
    pub hash: u64,
    /// Under 1 for a near duplicate.
    pub vote: f32,
    /// How many times rarer its stratum is in the sample than the shortlist. 1 without a shortlist.
    pub weight: f32,
    /// The lane that holds its label back, or 0.
    pub lane: u8,
    has_label: u8,
    is_reached: u8,
    is_from_regions: u8,
    is_example: u16,
    is_shortlisted: u16,
}

impl SampledPoint {
    pub fn has_label(&self) -> bool {
        self.has_label == 1
    }

    pub fn is_reached(&self) -> bool {
        self.is_reached == 1
    }

    pub fn is_example(&self) -> bool {
        self.is_example == 1
    }

    pub fn is_shortlisted(&self) -> bool {
        self.is_shortlisted == 1
    }

    /// Whether it has a label of its own, and not only labelled regions.
    pub fn has_own_label(&self) -> bool {
        self.has_label() && self.is_from_regions == 0
    }
}

/// One of this worker's points in the sample.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub shard: &'a Shard,
    pub point: PointId,
}

impl Member<'_> {
    /// Its row in an array over this worker's points.
    pub fn row(self) -> usize {
        self.shard.row_of(self.point)
    }
}

pub(super) struct Sample<'a> {
    worker: Worker<'a>,
    /// In the order of their rows.
    members: Vec<Member<'a>>,
    /// On the first worker, the rows of each worker's members in the sample.
    rows_by_worker: Vec<Vec<u32>>,
    /// The most members that any worker has.
    most_members: usize,
    /// Over all workers.
    pub size: usize,
}

/// The sample's evidence, set aside on the first worker in blocks of points.
pub(super) struct Records {
    spool: Spool,
    /// In the order of the sample, each with its rows there.
    blocks: Vec<(Spooled, Range<usize>)>,
}

impl Records {
    pub fn each(&self, visit: &mut dyn FnMut(usize, &Evidence)) -> Result<()> {
        self.each_wanted(&|_| true, visit)
    }

    /// Visits the rows of which `is_wanted` holds when their turn comes. The others cost next to nothing.
    pub fn each_wanted(
        &self,
        is_wanted: &dyn Fn(usize) -> bool,
        visit: &mut dyn FnMut(usize, &Evidence),
    ) -> Result<()> {
        (0..self.blocks()).try_for_each(|block| self.read(block, is_wanted, visit))
    }

    pub fn blocks(&self) -> usize {
        self.blocks.len()
    }

    pub fn rows_of(&self, block: usize) -> Range<usize> {
        self.blocks[block].1.clone()
    }

    pub fn each_in(&self, block: usize, visit: &mut dyn FnMut(usize, &Evidence)) -> Result<()> {
        self.read(block, &|_| true, visit)
    }

    fn read(
        &self,
        block: usize,
        is_wanted: &dyn Fn(usize) -> bool,
        visit: &mut dyn FnMut(usize, &Evidence),
    ) -> Result<()> {
        check_interrupt()?;
        if !self.rows_of(block).any(is_wanted) {
            return Ok(());
        }
        let bytes = self.spool.get::<u8>(self.blocks[block].0)?;
        let mut rest = &bytes[..];
        let mut buffer = PointBuffer::default();
        for row in self.rows_of(block) {
            let record = rest.take_bytes();
            if is_wanted(row) {
                buffer.decode(record);
                visit(row, &buffer.evidence());
            }
        }
        Ok(())
    }
}

impl<'a> Sample<'a> {
    /// Collective.
    pub fn draw(problem: Problem<'a>, parts: &Parts) -> Result<Self> {
        Self::with_share(problem, unlabelled_points(problem, parts) as f64 / problem.graph.all_points.max(1) as f64)
    }

    /// The labelled points alone. Collective.
    pub fn of_labels(problem: Problem<'a>) -> Result<Self> {
        Self::with_share(problem, 0.0)
    }

    /// With this `share` of the points that have no label. Collective.
    fn with_share(Problem { graph, config, given }: Problem<'a>, share: f64) -> Result<Self> {
        let worker = graph.worker;
        let label_share = config.pool.most_labels as f64 / given.counts[0].iter().sum::<f64>();
        let is_kept = |label: Label, hash: u64| {
            let share = label_share.max(LEAST_LABELS_OF_CLASS / given.counts[0][label.class()]);
            label.lane() > 0 || is_drawn(hash, share)
        };
        let mut members = Vec::new();
        let mut sizes = vec![0; graph.placement.shards];
        for shard in &graph.shards {
            let mut labels = given.of(shard).peekable();
            for (point, &hash) in shard.points.hashes_of(0..shard.len())?.iter().enumerate() {
                let label = labels.next_if(|label| label.point().index() == point);
                let share =
                    given.screening.shortlist.as_ref().map_or(share, |list| list.share_at(shard.rows.start + point));
                if label.map_or_else(|| is_drawn(hash, share), |label| is_kept(label, hash)) {
                    members.push(Member { shard, point: PointId::new(point) });
                    sizes[shard.number.index()] += 1;
                }
            }
        }
        worker.team.sum_counts(&mut sizes)?;
        let mut rows_by_worker = vec![Vec::new(); worker.team.size()];
        let mut size = 0;
        for (shard, &count) in graph.placement.all_shards().zip(&sizes) {
            if worker.team.is_root() {
                rows_by_worker[graph.placement.owner(shard)].extend(size..size + count as u32);
            }
            size += count as u32;
        }
        let most_members = worker.team.max(members.len() as f64)? as usize;
        Ok(Self { worker, members, rows_by_worker, most_members, size: size as usize })
    }

    /// This worker's members among these rows of its points, each with its number among all of its members.
    pub fn members_among(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Member<'a>)> {
        let first = self.members.partition_point(|member| member.row() < rows.start);
        (first..).zip(self.members[first..].iter().copied()).take_while(move |(_, member)| member.row() < rows.end)
    }

    /// Ranges of each worker's members, whose rows of `bytes` the first worker can take from all at once. Collective.
    fn steps(&self, bytes: usize) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let step = (self.room()? / bytes.max(1)).max(1);
        Ok((0..self.most_members).step_by(step).map(move |first| first..first + step))
    }

    /// How many bytes a worker may send to the first in one superstep. Collective.
    fn room(&self) -> Result<usize> {
        let Worker { team, memory, .. } = self.worker;
        self.worker.least(memory.workspace() / 8 / team.nodes())
    }

    fn send_to_root(&self, block: Block) -> Result<Vec<Block>> {
        let mut blocks = vec![Block::default(); self.worker.team.size()];
        blocks[0] = block;
        self.worker.team.exchange(blocks)
    }

    /// The rows that `fill` writes for the members. Only the first worker's matrix has any. Collective.
    pub fn collect<T: Pod>(
        &self,
        width: usize,
        fill: &mut dyn FnMut(Member, &mut [T]) -> Result<()>,
    ) -> Result<Matrix<T>> {
        let rows = if self.worker.team.is_root() { self.size } else { 0 };
        let mut collected = Matrix::zeros(self.worker.memory, rows, width)?;
        for step in self.steps(width * size_of::<T>())? {
            let members = part(&self.members, &step);
            let mut block = Block::zeroed(members.len() * width * size_of::<T>());
            for (&member, values) in members.iter().zip(block.as_mut_slice().chunks_exact_mut(width)) {
                fill(member, values)?;
            }
            for (block, rows) in self.send_to_root(block)?.iter().zip(&self.rows_by_worker) {
                for (values, &row) in block.as_slice().chunks_exact(width).zip(part(rows, &step)) {
                    collected.row_mut(row as usize).copy_from_slice(values);
                }
            }
        }
        Ok(collected)
    }

    /// The same, from these `columns` of an array over this worker's points. Collective.
    pub fn collect_columns(&self, array: &Array<f32>, columns: Range<usize>) -> Result<Matrix> {
        self.collect(columns.len(), &mut |member, values| {
            values.copy_from_slice(&array.row(member.row())[columns.clone()]);
            Ok(())
        })
    }

    /// Brings each worker its members' rows of the first worker's `matrix`, which has this `width`. Collective.
    pub fn deliver(&self, matrix: Option<&Matrix>, width: usize) -> Result<Matrix> {
        let mut delivered = Matrix::zeros(self.worker.memory, self.members.len(), width)?;
        for step in self.steps(width * size_of::<f32>())? {
            let mut blocks = vec![Block::default(); self.worker.team.size()];
            if let Some(matrix) = matrix {
                for (block, rows) in blocks.iter_mut().zip(&self.rows_by_worker) {
                    for &row in part(rows, &step) {
                        block.extend(matrix.row(row as usize));
                    }
                }
            }
            let blocks = self.worker.team.exchange(blocks)?;
            let rows = step.start.min(self.members.len())..step.end.min(self.members.len());
            delivered.write(rows).copy_from_slice(blocks[0].as_slice());
        }
        Ok(delivered)
    }

    /// Each point's label, vote and hash, on the first worker. Collective.
    pub fn collect_points(&self, problem: Problem, depths: Option<&Array<u32>>) -> Result<Vec<SampledPoint>> {
        let given = problem.given;
        let collected = self.collect(1, &mut |member, row| {
            let label = given.among(member.shard, member.point.alone()).next();
            let shortlist = given.screening.shortlist.as_ref();
            row[0] = SampledPoint {
                hash: member.shard.points.hash(member.point)?,
                vote: given.duplicates.vote(member.row()),
                weight: shortlist.map_or(1.0, |list| list.top_share / list.share_at(member.row())) as f32,
                lane: label.map_or(0, |label| label.lane() as u8),
                has_label: label.is_some().into(),
                is_reached: depths.is_none_or(|depths| depths.row(member.row())[0] != UNREACHED).into(),
                is_from_regions: label.is_some_and(Label::is_from_regions).into(),
                is_example: label.is_some_and(Label::is_of_example).into(),
                is_shortlisted: shortlist.is_some_and(|list| list.contains(member.row())).into(),
            };
            Ok(())
        })?;
        Ok(collected.chunks().flat_map(|rows| collected.read(rows)).copied().collect())
    }

    /// The probabilities that each point's label stands for, or zeros, on the first worker. Collective.
    pub fn collect_targets(&self, problem: Problem, layout: Layout) -> Result<Matrix> {
        self.collect(layout.columns(), &mut |member, target| {
            if let Some(label) = problem.given.among(member.shard, member.point.alone()).next() {
                layout.write_target(label, target);
            }
            Ok(())
        })
    }

    /// Only the first worker's records hold anything. Collective.
    pub fn collect_records(&self, graph: &Graph, store: &Store, parts: &Parts) -> Result<Records> {
        let room = self.room()?.min(BLOCK_BYTES);
        let mut record = Vec::new();
        let mut spool = Spool::new(self.worker.memory)?;
        let mut places: Vec<(u64, Spooled, usize)> = Vec::new();
        let mut members = self.members.iter().peekable();
        let texts = TextTables::open(graph, store);
        let mut reader = None;
        while self.worker.team.any(members.peek().is_some())? {
            // A block holds points of one shard, whose number comes first.
            let mut bytes = Vec::new();
            if let Some(&&Member { shard, .. }) = members.peek() {
                let mut open = match reader.take() {
                    Some(open) => open,
                    None => ShardReader::open(graph, store, shard, parts, &texts)?,
                };
                bytes.extend((shard.number.index() as u64).to_le_bytes());
                while let Some(member) = members.next_if(|next| next.shard.index == shard.index) {
                    record.clear();
                    open.read(member.point)?.encode(&mut record);
                    bytes.put_bytes(&record);
                    if bytes.len() >= room {
                        break;
                    }
                }
                reader = members.peek().is_some_and(|next| next.shard.index == shard.index).then_some(open);
            }
            for block in self.send_to_root(Block::from_slice(&bytes))? {
                if let Some((shard, records)) = block.as_slice::<u8>().split_first_chunk() {
                    let mut rest = records;
                    let points = std::iter::from_fn(|| (!rest.is_empty()).then(|| rest.take_bytes())).count();
                    places.push((u64::from_le_bytes(*shard), spool.put(records)?, points));
                }
            }
        }
        places.sort_by_key(|&(shard, ..)| shard);
        let mut rows = 0;
        let with_rows = |(_, place, points)| {
            rows += points;
            (place, rows - points..rows)
        };
        Ok(Records { spool, blocks: places.into_iter().map(with_rows).collect() })
    }
}

/// Those of `items` at these positions.
fn part<'i, T>(items: &'i [T], positions: &Range<usize>) -> &'i [T] {
    &items[positions.start.min(items.len())..positions.end.min(items.len())]
}

/// How many points without a label the sample should have.
pub(super) fn unlabelled_points(Problem { graph, config, given }: Problem, parts: &Parts) -> usize {
    let words: u64 = parts.word_families.iter().map(|&family| graph.families[family].memberships).sum();
    let coordinates: usize = parts.vector_families.iter().map(|&family| graph.families[family].dimension).sum();
    let entries = words as f64 / graph.all_points.max(1) as f64 + COORDINATE_COST * coordinates as f64;
    let by_entries = (config.pool.sample_entries as f64 / entries.max(1.0)) as usize;
    let by_scores = MOST_SCORES / Layout::of(given).columns();
    let size = config.pool.sample_points.min(by_entries.min(by_scores).max(LEAST_POINTS));
    if config.encoder.model().is_none() {
        size
    } else {
        size.min(encoding::sample_size(&graph.families, graph.all_points, config))
    }
}
