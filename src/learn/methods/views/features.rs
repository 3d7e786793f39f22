//! The points' features as a linear map from parameters to scores, and its transpose.
//!
//! Every family of regions is read as a word family: a membership counts once, and rare regions weigh more.

use super::coordinates::{Coordinates, VectorFamily};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, PointId};
use crate::config::{FamilySettings, RegionModel};
use crate::engine::{Reach, Shard, Sweeper, padded_width};
use crate::learn::fitting::{Parameters, add};
use crate::learn::labels::Label;
use crate::learn::methods::Problem;
use crate::learn::methods::propagation::Weights;
use crate::model::point::{RowShape, scale_rows};
use crate::runtime::memory::Array;
use crate::store::{FamilySource, Store};
use serde::{Deserialize, Serialize};

/// A method holds at most this many sets of parameters, with the optimizer's history.
const COPIES: usize = 24;

/// How a point's features in one family are scaled.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::learn::methods) enum Scaling {
    /// As naive Bayes counts them.
    Counts,
    /// To a length of 1, or for vectors to a mean square length of 1.
    Unit,
}

pub(in crate::learn::methods) struct Features<'a> {
    pub problem: Problem<'a>,
    pub shape: RowShape,
    pub shares: Shares,
    pub(super) views: Vec<Vec<FamilyId>>,
    /// Each family's view, if it has one.
    pub(super) view_of: Vec<Option<usize>>,
    pub(super) words: Option<WordView<'a>>,
    pub(super) vectors: Vec<VectorFamily>,
    /// For each own point, a bit for each view that it has.
    present: Array<u8>,
}

/// The classes' shares of each lane's labels.
#[derive(Clone)]
pub(in crate::learn::methods) struct Shares {
    shape: RowShape,
    logs: Vec<f64>,
}

impl Shares {
    pub fn logs(&self, lane: usize) -> &[f64] {
        &self.logs[self.shape.lane(lane)]
    }

    /// Sets `total` to a lane's scores under the product of the views in `row`, with the shares counted once.
    #[inline]
    pub fn multiply(&self, row: &[f64], lane: usize, total: &mut [f64]) {
        total.copy_from_slice(self.logs(lane));
        for view in row.chunks_exact(self.shape.width) {
            add(total, &view[self.shape.lane(lane)], 1.0);
        }
    }

    /// The same for one of the views.
    #[inline]
    pub fn alone(&self, row: &[f64], view: usize, lane: usize, total: &mut [f64]) {
        self.multiply(&row[view * self.shape.width..][..self.shape.width], lane, total);
    }
}

pub(super) struct WordView<'a> {
    pub weights: Weights<f64>,
    pub sweeper: Sweeper<'a, f64>,
    /// For each own point and family, 1 ÷ the length of its vector of word weights, or 0.
    inverse_lengths: Array<f64>,
}

#[derive(Clone, Copy)]
pub(in crate::learn::methods) struct PointFeatures<'p> {
    /// In the arrays over this worker's points.
    pub row: usize,
    pub hash: u64,
    pub label: Option<Label<'p>>,
    /// Under 1 if it has near duplicates.
    pub vote: f64,
    present: u8,
}

impl<'p> PointFeatures<'p> {
    pub fn has(self, view: usize) -> bool {
        self.present >> view & 1 == 1
    }

    pub fn has_any(self) -> bool {
        self.present != 0
    }

    /// Its label, if the lane may see it.
    pub fn label_in(self, lane: usize) -> Option<Label<'p>> {
        self.label.filter(|label| !label.is_held_back_in(lane))
    }
}

impl<'a> Features<'a> {
    /// Collective.
    pub fn new(problem: Problem<'a>, store: &Store, views: Vec<Vec<FamilyId>>) -> Result<Self> {
        let Problem { graph, given, .. } = problem;
        graph.worker.progress.say("weighing features");
        let classes = given.classes.len();
        let lanes = given.lanes;
        let shape = RowShape { classes, lanes, width: padded_width(classes * lanes) };
        let view_of: Vec<Option<usize>> =
            graph.families.family_ids().map(|family| views.iter().position(|view| view.contains(&family))).collect();
        let is_vectors = |family: &FamilyId| graph.families[*family].source == FamilySource::Vectors;
        let (of_vectors, of_words): (Vec<FamilyId>, Vec<FamilyId>) =
            views.iter().flatten().copied().partition(is_vectors);
        let words = (!of_words.is_empty()).then(|| WordView::weigh(problem, shape, &of_words)).transpose()?;
        let shares = Shares { shape, logs: (0..lanes).flat_map(|lane| given.shares(lane)).map(f64::ln).collect() };
        let present = graph.point_array(1)?;
        let mut features = Self { problem, shape, shares, views, view_of, words, vectors: Vec::new(), present };
        for family in of_vectors {
            let view = features.view_of[family].unwrap_or(0);
            let vectors = VectorFamily::measure(graph, store, family, view, features.dense_rows())?;
            vectors.visit(graph, |row, _| features.present.row_mut(row)[0] |= 1 << view)?;
            features.vectors.push(vectors);
        }
        if let Some(WordView { inverse_lengths, .. }) = &features.words {
            for rows in inverse_lengths.chunks() {
                let lengths = inverse_lengths.read(rows.clone()).chunks_exact(graph.families.len());
                for (present, lengths) in features.present.write(rows).iter_mut().zip(lengths) {
                    let has = lengths.iter().zip(&features.view_of).filter(|(inverse, _)| **inverse > 0.0);
                    for view in has.filter_map(|(_, view)| *view) {
                        *present |= 1 << view;
                    }
                }
            }
        }
        Ok(features)
    }

    pub(super) fn is_tiled(&self) -> bool {
        self.words.as_ref().is_some_and(|words| words.sweeper.is_tiled())
    }

    /// How many dense parameters' rows the vectors take.
    pub fn dense_rows(&self) -> usize {
        self.vectors.last().map_or(0, |last| last.coordinates.rows.end)
    }

    /// Zeros, with `own_rows` for the method after the vectors'.
    pub fn new_parameters(&self, own_rows: usize) -> Result<Parameters> {
        let graph = self.problem.graph;
        let dense = (self.dense_rows() + own_rows) * self.shape.width;
        graph.worker.memory.require(COPIES * dense * size_of::<f64>(), "this many coordinates and classes")?;
        Parameters::zeros(graph.worker, Some(graph.own_regions()), self.shape.width, dense)
    }

    /// For each own point, a row for each view.
    pub fn new_rows(&self) -> Result<Array<f64>> {
        self.problem.graph.point_array(self.views.len() * self.shape.width)
    }

    pub fn read_points(&self, mut visit: impl FnMut(PointFeatures)) -> Result<()> {
        let Problem { graph, given, .. } = self.problem;
        for shard in &graph.shards {
            graph.worker.team.check()?;
            let mut labels = given.of(shard).peekable();
            for points in shard.runs(self.shape.width) {
                let hashes = shard.points.hashes_of(points.clone())?;
                let rows = shard.rows_of(&points);
                for ((point, &hash), &present) in points.zip(hashes).zip(self.present.read(rows)) {
                    let label = labels.next_if(|label| label.point().index() == point);
                    let row = shard.rows.start + point;
                    visit(PointFeatures { row, hash, label, vote: given.duplicates.vote(row).into(), present });
                }
            }
        }
        Ok(())
    }

    /// Visits each own point with its row of `rows`.
    pub fn change_points(&self, rows: &mut Array<f64>, mut visit: impl FnMut(PointFeatures, &mut [f64])) -> Result<()> {
        self.read_points(|point| visit(point, rows.row_mut(point.row)))
    }

    /// What a family's scaled features are multiplied by in a score.
    pub(super) fn factor(&self, family: FamilyId, scaling: Scaling) -> f64 {
        let weight = self.problem.config.family(&self.problem.graph.families[family]).weight;
        match (self.vectors.iter().find(|vectors| vectors.coordinates.family == family), scaling) {
            (Some(_), Scaling::Counts) | (None, Scaling::Unit) => weight,
            (Some(vectors), Scaling::Unit) => weight / vectors.coordinates.varying().max(1.0).sqrt(),
            (None, Scaling::Counts) => self.words.as_ref().map_or(0.0, |words| words.weights.formula.scale_of(family)),
        }
    }

    pub(super) fn factors(&self, scaling: Scaling) -> Vec<f64> {
        self.view_of.family_ids().map(|family| self.factor(family, scaling)).collect()
    }

    /// Sets `scores` to each view's. A view that a point lacks scores 0. Collective.
    pub fn score(&mut self, parameters: &Parameters, scaling: Scaling, scores: &mut Array<f64>) -> Result<()> {
        let graph = self.problem.graph;
        let width = self.shape.width;
        let factors = self.factors(scaling);
        let stride = scores.width();
        scores.fill(0.0);
        if let Some(WordView { weights, sweeper, inverse_lengths }) = &mut self.words {
            sweeper.publish(|stripe, messages| {
                messages.copy_from_slice(parameters.regions.read(stripe.rows.clone()));
                let regions = weights.of_regions(stripe.rows.clone()).iter();
                scale_rows(messages, &Vec::from_iter(regions.map(|region| region[2] * factors[stripe.family])), width);
            })?;
            sweeper.gather(&mut |batch| {
                let rows = batch.rows();
                let scores = scores.write(batch.rows());
                for (family, sums) in batch.families() {
                    let view = self.view_of[family].unwrap_or(0);
                    let inverses = inverses(weights, inverse_lengths, family, scaling, rows.clone());
                    for ((row, sums), inverse) in
                        scores.chunks_exact_mut(stride).zip(sums.chunks_exact(width)).zip(inverses)
                    {
                        add(&mut row[view * width..], sums, inverse);
                    }
                }
                Ok(())
            })?;
        }
        for vectors in &self.vectors {
            let Coordinates { family, view, ref rows, .. } = vectors.coordinates;
            let slopes = &parameters.dense[rows.start * width..rows.end * width];
            vectors.visit(graph, |row, values| {
                let row = &mut scores.row_mut(row)[view * width..];
                for (slopes, value) in slopes.chunks_exact(width).zip(values) {
                    add(row, slopes, value * factors[family]);
                }
            })?;
        }
        Ok(())
    }

    /// Sums the replies to each view for each feature. With [`Scaling::Unit`] this is the transpose of
    /// [`Self::score`]. With counts, the weights of words and families are left out. Collective.
    pub fn sum(&mut self, replies: &Array<f64>, scaling: Scaling, sums: &mut Parameters) -> Result<()> {
        let graph = self.problem.graph;
        let width = self.shape.width;
        let factors = self.factors(scaling);
        if let Some(WordView { weights, sweeper, inverse_lengths }) = &mut self.words {
            sweeper.scatter(&mut sums.regions, &mut |batch| {
                let rows = batch.rows();
                let all = replies.read(batch.rows());
                batch.silent = all.iter().all(|&reply| reply == 0.0);
                for (family, scaled) in batch.families() {
                    let view = self.view_of[family].unwrap_or(0);
                    let inverses = inverses(weights, inverse_lengths, family, scaling, rows.clone());
                    let points = scaled.chunks_exact_mut(width).zip(all.chunks_exact(replies.width()));
                    for ((scaled, row), inverse) in points.zip(inverses) {
                        add(scaled, &row[view * width..], inverse);
                    }
                }
                Ok(())
            })?;
            if scaling == Scaling::Unit {
                for stripe in &graph.stripes {
                    let regions = weights.of_regions(stripe.rows.clone()).iter();
                    let regions = Vec::from_iter(regions.map(|region| region[2] * factors[stripe.family]));
                    scale_rows(sums.regions.write(stripe.rows.clone()), &regions, width);
                }
            }
        }
        sums.dense.fill(0.0);
        for vectors in &self.vectors {
            let Coordinates { family, view, ref rows, .. } = vectors.coordinates;
            let factor = if scaling == Scaling::Unit { factors[family] } else { 1.0 };
            let sums = &mut sums.dense[rows.start * width..rows.end * width];
            vectors.visit(graph, |row, values| {
                let reply = &replies.row(row)[view * width..];
                for (sums, value) in sums.chunks_exact_mut(width).zip(values) {
                    add(sums, reply, value * factor);
                }
            })?;
            graph.worker.team.sum(sums)?;
        }
        Ok(())
    }

    /// Which points and regions a label can have taught. A vector always counts as one step away. Collective.
    pub(super) fn reach(&self) -> Result<Reach> {
        let Problem { graph, given, .. } = self.problem;
        let mut seeds = graph.point_array::<u8>(1)?;
        for vectors in self.vectors.iter() {
            vectors.visit(graph, |row, _| seeds.row_mut(row)[0] = 1)?;
        }
        let seeds_of = |shard: &Shard| {
            let with_vectors = seeds.read(shard.rows.clone()).iter().enumerate().filter(|(_, seed)| **seed == 1);
            with_vectors.map(|(point, _)| PointId::new(point)).chain(given.of(shard).map(Label::point)).collect()
        };
        let has_words =
            |family: &FamilyId| self.words.iter().any(|words| words.weights.word_inverses[*family].is_some());
        let mut reach = Reach::search(graph, &Vec::from_iter(graph.families.family_ids().filter(has_words)), seeds_of)?;
        self.read_points(|point| {
            let depth = &mut reach.points.row_mut(point.row)[0];
            *depth = (*depth).max(point.label.is_none().into());
        })?;
        Ok(reach)
    }
}

impl<'a> WordView<'a> {
    fn weigh(problem: Problem<'a>, shape: RowShape, families: &[FamilyId]) -> Result<Self> {
        let graph = problem.graph;
        let mut config = problem.config.clone();
        for (number, family) in graph.families.with_ids() {
            let weight = if families.contains(&number) { config.family(family).weight } else { 0.0 };
            let settings = FamilySettings { weight, model: Some(RegionModel::NaiveBayes), ..config.family(family) };
            config.families.insert(family.name.clone(), settings);
        }
        let weights = Weights::<f64>::find(Problem { config: &config, ..problem })?;
        let mut sweeper = Sweeper::new(graph, shape.width, weights.weightings())?;
        sweeper.publish(|stripe, messages| {
            let rows = messages.chunks_exact_mut(shape.width).zip(weights.of_regions(stripe.rows.clone()));
            for (message, region) in rows {
                message.fill(region[2] * region[2]);
            }
        })?;
        let mut inverse_lengths = graph.point_array(graph.families.len())?;
        sweeper.gather(&mut |batch| {
            let inverses = inverse_lengths.write(batch.rows());
            for (family, squares) in batch.families() {
                for (row, squares) in
                    inverses.chunks_exact_mut(graph.families.len()).zip(squares.chunks_exact(shape.width))
                {
                    row[family] = if squares[0] > 0.0 { squares[0].powf(-0.5) } else { 0.0 };
                }
            }
            Ok(())
        })?;
        Ok(Self { weights, sweeper, inverse_lengths })
    }
}

/// What these points' word weights in a family are multiplied by.
fn inverses<'w>(
    weights: &'w Weights<f64>,
    inverse_lengths: &'w Array<f64>,
    family: FamilyId,
    scaling: Scaling,
    rows: std::ops::Range<usize>,
) -> impl Iterator<Item = f64> + 'w {
    let (array, column) = match (&weights.word_inverses[family], scaling) {
        (Some(inverses), Scaling::Counts) => (inverses, 0),
        _ => (inverse_lengths, family.index()),
    };
    array.read(rows).iter().skip(column).step_by(array.width()).copied()
}
