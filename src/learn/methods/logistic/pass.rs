//! One pass over the points: weights to scores, and the scores' derivatives back to a gradient.

use super::dense::FeatureLayout;
use super::features::Features;
use super::kernel::{add_gradient, add_scores};
use super::words::Words;
use crate::base::error::Result;
use crate::base::ids::PointId;
use crate::engine::{PointBatch, Shard, Sweeper, padded_width};
use crate::learn::fitting::{Parameters, add};
use crate::learn::labels::Label;
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::point::dot;
use crate::runtime::memory::Array;
use crate::store::UNREACHED;
use std::ops::Range;

/// A block's features stay in the first-level cache, and no f32 sum runs long.
const BLOCK_VALUES: usize = 4096;
const BLOCK_POINTS: Range<usize> = 16..256;

/// The points that a pass must visit. Where there is no sample, it visits more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Labelled,
    Sample,
    All,
}

/// Some points, with their scores. What a step leaves in `scores` is the derivative of its objective by them.
pub(super) struct ScoredPoints<'b, T> {
    /// Which points they are, unless they come from the sample.
    pub place: Option<(&'b Shard, Range<usize>)>,
    /// Each label, with its point's position in the block.
    pub labels: &'b [(usize, Label<'b>)],
    /// 1 for each point that has a feature, and else 0.
    pub counts: &'b mut [T],
    /// A column of the points' scores for each column of the weights.
    pub scores: &'b mut [T],
}

pub(super) type BlockVisitor<'s, T> = &'s mut dyn FnMut(&mut ScoredPoints<T>) -> Result<()>;

/// The rows of this worker's labelled points, and then of some others.
struct SampledRows<'a, T> {
    rows: Array<T>,
    labels: Vec<Label<'a>>,
    /// Over all workers.
    points: u64,
}

pub(super) struct Passes<'a, T> {
    problem: Problem<'a>,
    features: &'a Features,
    layout: FeatureLayout<T>,
    /// With room for each word's sums.
    words: Option<(Sweeper<'a, T>, Array<T>)>,
    sample: Option<SampledRows<'a, T>>,
}

impl<'a, T: Real> Passes<'a, T> {
    /// For weights with this many columns. Collective.
    pub fn new(problem: Problem<'a>, features: &'a Features, columns: usize) -> Result<Self> {
        let graph = problem.graph;
        let width = padded_width(columns);
        let sweeper = |words: &Words| -> Result<_> {
            Ok((Sweeper::new(graph, width, words.weightings.clone())?, graph.region_array(width)?))
        };
        let words = features.words.as_ref().map(sweeper).transpose()?;
        Ok(Self { problem, features, layout: features.dense.layout.cast(), words, sample: None })
    }

    /// Sets aside the labelled points and about `size` others, chosen by their keys alone. Collective.
    pub fn draw_sample(&mut self, size: u64) -> Result<()> {
        let Problem { graph, given, .. } = self.problem;
        let features = self.features;
        let below = (size.min(u32::MAX.into()) << 32) / features.points.max(1);
        let mut chosen = Vec::new();
        let mut labels = Vec::new();
        for shard in &graph.shards {
            for label in given.of(shard).filter(|label| features.has(shard, label.point())) {
                chosen.push((shard, label.point()));
                labels.push(label);
            }
        }
        for shard in &graph.shards {
            for (point, hash) in (0..).map(PointId::new).zip(shard.points.hashes_of(0..shard.len())?) {
                let is_unlabelled = || given.among(shard, point.alone()).next().is_none();
                if hash & u64::from(u32::MAX) < below && features.has(shard, point) && is_unlabelled() {
                    chosen.push((shard, point));
                }
            }
        }
        let mut rows = Array::new(graph.worker.memory, chosen.len(), self.layout.stride())?;
        for (row, &(shard, point)) in chosen.iter().enumerate() {
            features.dense.fill(&self.layout, shard, point.alone(), rows.row_mut(row))?;
        }
        self.sample = Some(SampledRows { rows, labels, points: graph.worker.total(chosen.len() as u64)? });
        Ok(())
    }

    /// How many points with features a pass visits, over all workers.
    pub fn points_in(&self, scope: Scope) -> u64 {
        match &self.sample {
            Some(sample) if scope != Scope::All => sample.points,
            _ => self.features.points,
        }
    }

    pub fn is_tiled(&self) -> bool {
        self.words.as_ref().is_some_and(|(sweeper, _)| sweeper.is_tiled())
    }

    pub fn zeros(&self, columns: usize) -> Result<Parameters> {
        let graph = self.problem.graph;
        let regions = self.words.is_some().then(|| graph.own_regions());
        let mut zeros = Parameters::zeros(graph.worker, regions, columns, columns * self.layout.stride())?;
        zeros.intercepts = vec![0.0; columns];
        if let Some(words) = &self.features.words {
            zeros.use_only(&words.counted);
        }
        Ok(zeros)
    }

    /// The intercepts, less the score of the mean page, which is how words are centred. Collective.
    pub fn intercepts(&self, weights: &Parameters) -> Result<Vec<f64>> {
        let mut means = vec![0.0; weights.intercepts.len()];
        if let Some(words) = &self.features.words {
            for rows in weights.runs() {
                let own_rows = weights.regions.read(rows.clone()).chunks_exact(means.len());
                for (word, row) in words.regions.read(rows).iter().zip(own_rows) {
                    add(&mut means, row, word.total / self.features.points.max(1) as f64);
                }
            }
            self.problem.graph.worker.team.sum(&mut means)?;
        }
        Ok(weights.intercepts.iter().zip(means).map(|(intercept, mean)| intercept - mean).collect())
    }

    /// Runs `step` on every block, and sets `gradient`. Collective.
    pub fn run(
        &mut self,
        weights: &Parameters,
        scope: Scope,
        mut gradient: Option<&mut Parameters>,
        step: BlockVisitor<T>,
    ) -> Result<()> {
        let problem = self.problem;
        let features = self.features;
        let stride = self.layout.stride();
        let columns = weights.intercepts.len();
        if let Some(gradient) = &mut gradient {
            gradient.intercepts.fill(0.0);
            gradient.dense.fill(0.0);
        }
        let size = (BLOCK_VALUES / stride.max(columns)).clamp(BLOCK_POINTS.start, BLOCK_POINTS.end);
        let mut pass = Pass {
            problem,
            features,
            layout: &self.layout,
            scope,
            size,
            weights: weights.dense.iter().copied().map(T::of).collect(),
            intercepts: self.intercepts(weights)?,
            gradient: gradient.as_deref_mut(),
            rows: vec![T::ZERO; size * stride],
            counts: Vec::new(),
            scores: Vec::new(),
            step,
        };
        match (&mut self.words, &features.words, &self.sample) {
            (Some((sweeper, sums)), Some(words), _) => {
                sweeper.publish(|stripe, messages| {
                    let rows = weights.regions.read(stripe.rows.clone()).chunks_exact(columns);
                    let words = words.regions.read(stripe.rows.clone()).iter().zip(rows);
                    messages.fill(T::ZERO);
                    let messages = messages.chunks_exact_mut(sums.width()).zip(words);
                    for (message, (word, row)) in messages.filter(|(_, (word, _))| word.rarity > 0.0) {
                        for (value, weight) in message.iter_mut().zip(row) {
                            *value = T::of(word.rarity * weight);
                        }
                    }
                })?;
                if pass.gradient.is_some() {
                    sweeper.sweep(sums, &mut |batch| pass.pages(words, batch))?
                } else {
                    sweeper.gather(&mut |batch| pass.pages(words, batch))?
                }
            }
            (.., Some(sample)) if scope != Scope::All => pass.sample(sample)?,
            _ => pass.vectors()?,
        }
        gradient.map_or(Ok(()), |gradient| self.finish(gradient))
    }

    /// Sums the gradient over the workers, and adds the words' part.
    fn finish(&self, gradient: &mut Parameters) -> Result<()> {
        let runs = gradient.runs();
        let Parameters { intercepts, dense, regions: own, .. } = gradient;
        let mut shared = [&intercepts[..], dense].concat();
        self.problem.graph.worker.team.sum(&mut shared)?;
        *dense = shared.split_off(intercepts.len());
        *intercepts = shared;
        let (Some((_, sums)), Some(words)) = (&self.words, &self.features.words) else { return Ok(()) };
        for rows in runs {
            let sums = sums.read(rows.clone()).chunks_exact(sums.width()).zip(words.regions.read(rows.clone()));
            for (row, (sums, word)) in own.write(rows).chunks_exact_mut(intercepts.len()).zip(sums) {
                let mean = word.total / self.features.points.max(1) as f64;
                for ((value, sum), all) in row.iter_mut().zip(sums).zip(&*intercepts) {
                    *value = word.rarity * sum.wide() - mean * all;
                }
            }
        }
        Ok(())
    }
}

/// Moves values between a page's row and its scores, times a factor.
type Transfer<'t, T> = &'t dyn Fn(&mut [T], &mut [T], T);

/// A pass under way.
struct Pass<'p, 's, T> {
    problem: Problem<'p>,
    features: &'p Features,
    layout: &'p FeatureLayout<T>,
    scope: Scope,
    /// The most points in a block.
    size: usize,
    weights: Vec<T>,
    intercepts: Vec<f64>,
    gradient: Option<&'p mut Parameters>,
    rows: Vec<T>,
    counts: Vec<T>,
    scores: Vec<T>,
    step: BlockVisitor<'s, T>,
}

impl<T: Real> Pass<'_, '_, T> {
    fn blocks(&self, all: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<T> {
        let size = self.size;
        let end = all.end;
        all.step_by(size).map(move |first| first..end.min(first + size))
    }

    fn sample(&mut self, sample: &SampledRows<T>) -> Result<()> {
        let end = if self.scope == Scope::Labelled { sample.labels.len() } else { sample.rows.rows() };
        for rows in self.blocks(0..end) {
            let labels: Vec<_> = sample.labels.iter().skip(rows.start).take(rows.len()).copied().enumerate().collect();
            self.begin(rows.len());
            self.take_step(None, &labels, sample.rows.read(rows))?;
        }
        Ok(())
    }

    fn vectors(&mut self) -> Result<()> {
        for shard in &self.problem.graph.shards {
            self.problem.graph.worker.team.check()?;
            for points in self.blocks(0..shard.len()) {
                self.begin(points.len());
                self.points(shard, points)?;
            }
        }
        Ok(())
    }

    /// The batch holds the sums of the points' words, and takes their replies.
    fn pages(&mut self, words: &Words, batch: &mut PointBatch<T>) -> Result<()> {
        let shard = batch.shard;
        let all = batch.points.clone();
        let families = words.factors.width();
        batch.silent = self.scope == Scope::Labelled && self.problem.given.among(shard, all.clone()).next().is_none();
        if batch.silent {
            return Ok(());
        }
        let width = padded_width(self.intercepts.len());
        for points in self.blocks(all.clone()) {
            let factors = words.factors.read(shard.rows_of(&points));
            let first = (points.start - all.start) * width;
            self.begin(points.len());
            let mut exchange = |scores: &mut [T], each: Transfer<T>| {
                for (position, (_, rows)) in batch.families().enumerate() {
                    for (point, row) in rows[first..].chunks_exact_mut(width).take(points.len()).enumerate() {
                        each(row, &mut scores[point..], T::of(factors[point * families + position]));
                    }
                }
            };
            exchange(&mut self.scores, &|sums, scores, factor| {
                for (score, sum) in scores.iter_mut().step_by(points.len()).zip(sums) {
                    *score += factor * *sum;
                }
            });
            self.points(shard, points.clone())?;
            exchange(&mut self.scores, &|replies, scores, factor| {
                for (&score, reply) in scores.iter().step_by(points.len()).zip(replies) {
                    *reply = factor * score;
                }
            });
        }
        Ok(())
    }

    fn begin(&mut self, points: usize) {
        self.scores.clear();
        self.scores.extend(self.intercepts.iter().flat_map(|&intercept| std::iter::repeat_n(T::of(intercept), points)));
        self.counts.clear();
        self.counts.resize(points, T::ONE);
    }

    fn points(&mut self, shard: &Shard, points: Range<usize>) -> Result<()> {
        if let Some(depths) = &self.features.depths {
            let counts = self.counts.iter_mut().zip(depths.read(shard.rows_of(&points)));
            for (count, _) in counts.filter(|(_, depth)| **depth == UNREACHED) {
                *count = T::ZERO;
            }
        }
        let labels =
            self.problem.given.among(shard, points.clone()).map(|label| (label.point().index() - points.start, label));
        let labels: Vec<_> = labels.filter(|&(position, _)| self.counts[position] > T::ZERO).collect();
        let mut rows = std::mem::take(&mut self.rows);
        let values = points.len() * self.layout.stride();
        self.features.dense.fill(self.layout, shard, points.clone(), &mut rows[..values])?;
        self.take_step(Some((shard, points)), &labels, &rows[..values])?;
        self.rows = rows;
        Ok(())
    }

    fn take_step(
        &mut self,
        place: Option<(&Shard, Range<usize>)>,
        labels: &[(usize, Label)],
        rows: &[T],
    ) -> Result<()> {
        let stride = self.layout.stride();
        if stride > 0 {
            add_scores(rows, &self.weights, stride, &mut self.scores);
        }
        (self.step)(&mut ScoredPoints { place, labels, counts: &mut self.counts, scores: &mut self.scores })?;
        let Some(gradient) = &mut self.gradient else { return Ok(()) };
        if stride > 0 {
            add_gradient(rows, &self.scores, stride, &mut gradient.dense);
        }
        self.counts.fill(T::ONE);
        for (sum, replies) in gradient.intercepts.iter_mut().zip(self.scores.chunks_exact(self.counts.len())) {
            *sum += dot(replies, &self.counts);
        }
        Ok(())
    }
}
