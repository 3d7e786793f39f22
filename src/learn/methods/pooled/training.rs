//! The sample's labels, and the threads that fit the experts to them. Only the first worker has this.

use super::algebra::{Matrix, add_multiple};
use super::layout::Layout;
use super::sample::{Records, SampledPoint};
use crate::base::error::{Error, Result};
use crate::base::ids::ClassId;
use crate::config::Config;
use crate::learn::methods::{Evidence, Problem};
use crate::runtime::memory::Memory;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How many random points stand in for a background class, at most. A shortlist adds as many.
const STAND_INS: usize = 1000;
/// With fewer labels of their own, the given classes of a corpus are known by their examples.
const LEAST_OWN_LABELS: usize = 5;
/// No step has more tasks than this to do at once.
const MOST_THREADS: usize = 6;
/// With less heap than this for each thread, experts are fitted one at a time.
const ROOM_FOR_SEVERAL: usize = 32 << 20;

/// A point of the sample that the experts learn from.
#[derive(Clone, Copy)]
pub(super) struct Example {
    /// Its row in the sample.
    pub row: usize,
    /// The lane that holds it back, or 0.
    pub lane: usize,
    /// Whether it has no label, and stands for a class: a random point for the background, or one that fits a name.
    pub is_stand_in: bool,
}

impl Example {
    pub fn is_held_back_in(self, lane: usize) -> bool {
        lane > 0 && self.lane == lane
    }
}

pub(super) struct Training<'a> {
    pub memory: &'a Memory,
    pub config: &'a Config,
    pub layout: Layout,
    pub lanes: usize,
    pub points: Vec<SampledPoint>,
    pub votes: Vec<f32>,
    pub examples: Vec<Example>,
    /// For each example, the probabilities that its label stands for.
    pub targets: Matrix,
    /// The background class, if random points stand in for it.
    pub background: Option<ClassId>,
    /// Of the labels, from 0 to 1.
    pub suggested_share: f64,
    threads: Arc<rayon::ThreadPool>,
    has_converged: AtomicBool,
}

impl<'a> Training<'a> {
    /// `targets` has a row for each of `points`.
    pub fn new(
        problem: Problem<'a>,
        points: Vec<SampledPoint>,
        mut targets: Matrix,
        background: Option<ClassId>,
    ) -> Result<Self> {
        let Problem { graph, config, given } = problem;
        let memory = graph.worker.memory;
        let example = |row: usize| Example { row, lane: points[row].lane.into(), is_stand_in: false };
        let (labelled, others): (Vec<usize>, Vec<usize>) = (0..points.len()).partition(|&row| points[row].has_label());
        let mut examples: Vec<Example> = labelled.into_iter().map(example).collect();
        if let Some(class) = background {
            // The rows are in the order of their hashes, so the first are a random draw.
            let (top, rest): (Vec<usize>, _) = others.iter().partition(|&&row| points[row].is_shortlisted());
            let drawn = [&rest, &top].into_iter().flat_map(|rows| &rows[..STAND_INS.min(rows.len().div_ceil(2))]);
            for (index, &row) in drawn.enumerate() {
                let fold = index % config.validation.folds.max(1) + 1;
                examples.push(Example { row, lane: if fold < given.lanes { fold } else { 0 }, is_stand_in: true });
                targets.row_mut(row)[class] = 1.0;
            }
        }
        let rows: Vec<usize> = examples.iter().map(|example| example.row).collect();
        // The other workers of this process wait meanwhile, and lend their cores and workspaces.
        let threads = graph.worker.team.threads().min(MOST_THREADS);
        Ok(Self {
            memory,
            config,
            layout: Layout::of(given),
            lanes: given.lanes,
            votes: points.iter().map(|point| point.vote).collect(),
            points,
            examples,
            targets: targets.select(memory, &rows)?,
            background,
            suggested_share: given.suggested_share,
            threads: rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(Error::failure)?.into(),
            has_converged: true.into(),
        })
    }

    /// The same points in one lane, with other examples.
    pub fn with_examples<'b>(&'b self, config: &'b Config, examples: Vec<Example>, targets: Matrix) -> Training<'b> {
        Training {
            memory: self.memory,
            config,
            layout: self.layout,
            lanes: 1,
            points: self.points.clone(),
            votes: self.votes.clone(),
            examples,
            targets,
            background: None,
            suggested_share: 0.0,
            threads: Arc::clone(&self.threads),
            has_converged: true.into(),
        }
    }

    /// Lets each of these rows stand in for a class, in every lane.
    pub fn add_stand_ins(&mut self, stand_ins: &[(usize, usize)]) -> Result<()> {
        let before = self.examples.len();
        let mut targets = self.zeros(before + stand_ins.len(), self.targets.width())?;
        self.targets.each_row(|index, target| targets.row_mut(index).copy_from_slice(target));
        for (index, &(row, class)) in (before..).zip(stand_ins) {
            targets.row_mut(index)[class] = 1.0;
            self.examples.push(Example { row, lane: 0, is_stand_in: true });
        }
        self.targets = targets;
        Ok(())
    }

    pub fn drop_stand_ins(&mut self, is_dropped: impl Fn(usize) -> bool) -> Result<()> {
        let is_kept = |&index: &usize| !(self.examples[index].is_stand_in && is_dropped(self.examples[index].row));
        let kept = Vec::from_iter((0..self.examples.len()).filter(is_kept));
        self.targets = self.targets.select(self.memory, &kept)?;
        self.examples = kept.iter().map(|&index| self.examples[index]).collect();
        Ok(())
    }

    /// Deals this many of the last examples into the folds.
    pub fn hold_back_last(&mut self, count: usize) {
        let folds = (1..=self.config.validation.folds).cycle();
        for (example, fold) in self.examples.iter_mut().rev().take(count).zip(folds) {
            example.lane = if fold < self.lanes { fold } else { 0 };
        }
    }

    /// The labels and examples of the classes beside the `background`.
    fn of_given_classes(&self, background: ClassId) -> impl Iterator<Item = Example> {
        let is_given = move |&(index, example): &(usize, &Example)| {
            !example.is_stand_in && self.targets.row(index)[background] < 0.5
        };
        self.examples.iter().enumerate().filter(is_given).map(|(_, example)| *example)
    }

    /// Those that are held back: the corpus's own labels, or the examples if it has too few.
    pub fn tested(&self, background: ClassId) -> impl Iterator<Item = Example> {
        let by_examples = self.relies_on_examples();
        self.of_given_classes(background)
            .filter(move |it| it.lane > 0 && self.points[it.row].is_example() == by_examples)
    }

    /// Whether the classes beside a background are taught by `--examples`, and hardly by the corpus's own labels.
    pub fn relies_on_examples(&self) -> bool {
        let given = self.background.into_iter().flat_map(|class| self.of_given_classes(class));
        let (examples, own): (Vec<_>, Vec<_>) = given.partition(|given| self.points[given.row].is_example());
        !examples.is_empty() && own.len() < LEAST_OWN_LABELS
    }

    pub fn note_convergence(&self, has_converged: bool) {
        self.has_converged.fetch_and(has_converged, Ordering::Relaxed);
    }

    /// False if `--max-iterations` cut any expert short.
    pub fn has_converged(&self) -> bool {
        self.has_converged.load(Ordering::Relaxed)
    }

    /// What `fit` gives in each lane: its parameters, and its scores for the sample.
    pub fn each_lane<T: Send>(
        &self,
        fit: &(dyn Fn(usize) -> Result<(T, Matrix)> + Sync),
    ) -> Result<(Vec<T>, Vec<Matrix>)> {
        Ok(self.in_parallel(self.lanes, fit)?.into_iter().unzip())
    }

    /// The results of this many independent tasks, in order.
    pub fn in_parallel<T: Send>(&self, tasks: usize, run: &(dyn Fn(usize) -> Result<T> + Sync)) -> Result<Vec<T>> {
        self.threads.install(|| (0..tasks).into_par_iter().with_max_len(1).map(run).collect())
    }

    /// The results of two independent tasks, which run at once if the budget has room for both.
    pub fn side_by_side<A: Send, B: Send>(&self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        if self.has_room_for_several() { self.threads.join(a, b) } else { (a(), b()) }
    }

    pub fn has_room_for_several(&self) -> bool {
        self.memory.workspace() >= ROOM_FOR_SEVERAL
    }

    /// Each lane's scores for the sample. `score` gets a point, and a row of zeros for each lane.
    pub fn score_records(
        &self,
        records: &Records,
        score: &(dyn Fn(&Evidence, &mut [f32]) + Sync),
    ) -> Result<Vec<Matrix>> {
        let columns = self.layout.columns();
        let mut lanes: Vec<Matrix> =
            (0..self.lanes).map(|_| self.zeros(self.points.len(), columns)).collect::<Result<_>>()?;
        let score_block = |block: usize| {
            let rows = records.rows_of(block);
            let mut scores = self.zeros(rows.len(), self.lanes * columns)?;
            records.each_in(block, &mut |row, point| score(point, scores.row_mut(row - rows.start)))?;
            Ok((rows.start, scores))
        };
        self.each_block(records, &score_block, &mut |(first_row, scores)| {
            scores.each_row(|row, scores| {
                for (lane, scores) in lanes.iter_mut().zip(scores.chunks_exact(columns)) {
                    lane.row_mut(first_row + row).copy_from_slice(scores);
                }
            });
        })?;
        Ok(lanes)
    }

    /// What `map` makes of each row and its point.
    pub fn map_records<T: Send>(
        &self,
        records: &Records,
        map: &(dyn Fn(usize, &Evidence) -> T + Sync),
    ) -> Result<Vec<T>> {
        let map_block = |block: usize| {
            let mut values = Vec::new();
            records.each_in(block, &mut |row, point| values.push(map(row, point)))?;
            Ok(values)
        };
        let mut all = Vec::with_capacity(self.points.len());
        self.each_block(records, &map_block, &mut |values| all.extend(values))?;
        Ok(all)
    }

    /// Each thread `read`s one block of the records at a time, and `keep` gets the results in the sample's order.
    ///
    /// The budget decides where blocks end, so a sum over points belongs in `keep`.
    pub fn each_block<T: Send>(
        &self,
        records: &Records,
        read: &(dyn Fn(usize) -> Result<T> + Sync),
        keep: &mut (dyn FnMut(T) + Send),
    ) -> Result<()> {
        let threads = self.threads.current_num_threads();
        self.among_threads(|| {
            for first in (0..records.blocks()).step_by(threads) {
                for result in self.in_parallel(threads.min(records.blocks() - first), &|task| read(first + task))? {
                    keep(result);
                }
            }
            Ok(())
        })
    }

    /// Runs `steps` on one of the threads. From there, many short parallel tasks start sooner than from outside.
    pub fn among_threads<T: Send>(&self, steps: impl FnOnce() -> T + Send) -> T {
        self.threads.install(steps)
    }

    pub fn zeros(&self, rows: usize, width: usize) -> Result<Matrix> {
        Matrix::zeros(self.memory, rows, width)
    }

    /// The rows of the examples in the sample.
    pub fn example_rows(&self) -> Vec<usize> {
        self.examples.iter().map(|example| example.row).collect()
    }

    /// The rows of the points that have no label, and that a label reaches.
    pub fn open_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.points.len()).filter(|&row| self.is_open(row))
    }

    pub fn is_open(&self, row: usize) -> bool {
        !self.points[row].has_label() && self.points[row].is_reached()
    }

    /// For each column, the total probability that a lane's examples give it.
    pub fn counts(&self, lane: usize) -> Vec<f32> {
        let mut counts = vec![0.0; self.layout.columns()];
        self.targets.each_row(|index, target| {
            if !self.examples[index].is_held_back_in(lane) {
                add_multiple(&mut counts, self.votes[self.examples[index].row], target);
            }
        });
        counts
    }

    /// Sets the labelled points' rows of `probabilities` to their labels, but for those that `lane` holds back.
    pub fn clamp(&self, lane: usize, probabilities: &mut Matrix) {
        self.targets.each_row(|index, target| {
            let example = self.examples[index];
            if !example.is_held_back_in(lane) && !example.is_stand_in {
                probabilities.row_mut(example.row).copy_from_slice(target);
            }
        });
    }

    /// Centres `scores`, and scales each task to a root mean square of 1, unless it is as small as `noise`. Returns
    /// each column's factor.
    pub fn standardise(&self, scores: &mut Matrix, noise: f32) -> Vec<f32> {
        let alternatives = self.layout.alternatives();
        let mut squares = vec![0.0; self.layout.tasks()];
        let mut first = Vec::new();
        let mut varies = false;
        let (mut squared, mut totals) = (Vec::new(), Vec::new());
        for rows in scores.chunks() {
            let values = scores.write(rows.clone());
            self.layout.centre(values);
            if rows.start == 0 {
                first = values[..self.layout.columns()].to_vec();
            }
            let differs = |(score, first): (&f32, &f32)| (score - first).abs() > 1e-3 * first.abs();
            varies = varies || values.iter().zip(first.iter().cycle()).any(differs);
            squared.clear();
            squared.extend(values.iter().map(|score| score * score));
            self.layout.write_totals(&squared, &mut totals);
            for (totals, vote) in totals.chunks_exact(squares.len()).zip(&self.votes[rows]) {
                for (sum, total) in squares.iter_mut().zip(totals) {
                    *sum += f64::from(vote * total);
                }
            }
        }
        let values = alternatives as f64 * self.votes.iter().copied().map(f64::from).sum::<f64>();
        // Scores that are the same for every point tell nothing apart, and scaling would make their rounding a verdict.
        let factor = |sum: f64| if varies { (1.0 / (sum / values).sqrt().hypot(noise.into())) as f32 } else { 0.0 };
        let factors: Vec<f32> =
            squares.into_iter().flat_map(|sum| std::iter::repeat_n(factor(sum), alternatives)).collect();
        scores.scale_columns(&factors);
        factors
    }
}
