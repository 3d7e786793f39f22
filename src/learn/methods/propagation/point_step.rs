//! What a batch of points does in a sweep: sums of messages in, replies out.

use super::components::Components;
use super::weights::Weights;
use crate::base::error::Result;
use crate::base::ids::{ClassId, FamilyId, PointId};
use crate::engine::{PointBatch, Shard};
use crate::learn::decide::Beliefs;
use crate::learn::labels::{GivenLabels, Label};
use crate::model::Real;
use crate::model::point::{RowShape, add_scaled, scale_rows, to_deviations};
use crate::runtime::memory::{Array, prefetch_following};
use std::ops::Range;

/// What a sweep does besides moving the regions.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    /// Keep the points' distributions as the result.
    pub records: bool,
    /// Compare the points with the last sweep that watched them.
    pub watches: bool,
}

/// What one worker's points showed in a sweep.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct SweepStatistics {
    /// The largest change of a probability, if the sweep watched.
    pub change: f64,
    pub held_back_errors: u64,
    /// If the sweep recorded: the points' weighted divergence from the uniform distribution, and the labels' log loss.
    pub divergence: f64,
    pub loss: f64,
}

pub(super) struct PointStep<'a, T> {
    pub given: &'a GivenLabels,
    /// Its classes include the further components of a split class.
    pub shape: RowShape,
    pub components: Option<Components>,
    pub weights: Weights<T>,
    pub beliefs: Beliefs<'a>,
    pub extras: Extras,
    pub findings: SweepStatistics,
    /// Lane 0's deviations in the last sweep that watched.
    pub watched: Option<Array<T>>,
    /// A row of each lane's log class shares.
    pub priors: Vec<T>,
    pub factors: Vec<T>,
}

impl<T: Real> PointStep<'_, T> {
    /// Before the first sweep only given points speak, and those that start a component of the background.
    pub fn start(&mut self, batch: &mut PointBatch<T>) -> Result<()> {
        let shape = self.shape;
        let shard = batch.shard;
        let points = batch.points.clone();
        batch.silent = true;
        for label in self.given.among(shard, points.clone()) {
            let mut distribution = label.distribution(shape.classes);
            if let Some(Components { split, .. }) = &self.components {
                distribution.swap(split.class.index(), split.column_for(shard.points.hash(label.point())?));
            }
            let lanes = (0..shape.lanes).filter(|&lane| !label.is_held_back_in(lane));
            for lane in lanes {
                self.speak(batch, label.point(), lane, &distribution);
            }
        }
        let Some(components) = self.components.as_ref().filter(|it| it.split.background.is_some()) else {
            return Ok(());
        };
        let mut labels = self.given.among(shard, points.clone()).peekable();
        for (point, &hash) in points.clone().zip(shard.points.hashes_of(points)?) {
            let row = shard.rows.start + point;
            let label = labels.next_if(|label| label.point().index() == point);
            for lane in components.seeded_lanes(row, hash, self.given.duplicates.vote(row).into()) {
                if label.is_none_or(|label| label.is_held_back_in(lane)) {
                    let mut distribution = vec![0.0; shape.classes];
                    distribution[components.split.column_for(hash)] = 1.0;
                    self.speak(batch, PointId::new(point), lane, &distribution);
                }
            }
        }
        Ok(())
    }

    /// Makes a point reply with this distribution in one lane.
    fn speak(&self, batch: &mut PointBatch<T>, point: PointId, lane: usize, distribution: &[f64]) {
        let shape = self.shape;
        let row = batch.shard.row_of(point);
        let index = point.index() - batch.points.start;
        let vote = f64::from(self.given.duplicates.vote(row));
        batch.silent = false;
        for (family, replies) in batch.families() {
            let inverse = self.weights.word_inverses[family].as_ref().map(|all| all.row(row)[0]);
            let reply = |p: f64| inverse.map_or(deviation(p, shape), |inverse| T::of(p * vote) * inverse);
            let replies = &mut replies[index * shape.width..][shape.lane(lane)];
            for (value, &p) in replies.iter_mut().zip(distribution) {
                *value = reply(p);
            }
        }
    }

    pub fn run(&mut self, batch: &mut PointBatch<T>) -> Result<()> {
        let shard = batch.shard;
        let points = batch.points.clone();
        let rows = batch.rows();
        let mut families: Vec<(FamilyId, &mut [T])> = batch.families().collect();
        let Some(((first_family, scores), others)) = families.split_first_mut() else { return Ok(()) };
        self.add_up(&rows, *first_family, scores, others);
        self.weights.formula.geometry.receive(scores, self.shape);
        if self.extras.records {
            let merged = self.components.as_ref().map(|components| components.merged(scores, self.shape));
            let width = merged.as_ref().map_or(self.shape.width, |_| self.given.classes.len() * self.shape.lanes);
            self.beliefs.record(shard, points.clone(), merged.as_deref().unwrap_or(scores), width)?;
        }
        let labels = self.given.among(shard, points.clone());
        let settled: Vec<_> = labels.map(|label| (label, self.settle(shard, label, scores, points.start))).collect();
        to_deviations(scores, self.shape);
        for (label, lanes) in settled {
            let row = &mut scores[(label.point().index() - points.start) * self.shape.width..];
            for lane in (0..self.shape.lanes).filter(|&lane| !label.is_held_back_in(lane)) {
                for column in self.shape.lane(lane) {
                    row[column] = deviation(lanes[column], self.shape);
                }
            }
        }
        self.observe(&rows, scores);
        for (family, replies) in others {
            replies.copy_from_slice(scores);
            self.reply(*family, &rows, replies);
        }
        self.reply(*first_family, &rows, scores);
        Ok(())
    }

    /// Leaves the points' scores in the first family's rows.
    fn add_up(
        &mut self,
        rows: &Range<usize>,
        first_family: FamilyId,
        scores: &mut [T],
        others: &[(FamilyId, &mut [T])],
    ) {
        self.set_factors(first_family, rows);
        scale_rows(scores, &self.factors, self.shape.width);
        for (family, sums) in others {
            self.set_factors(*family, rows);
            add_scaled(scores, sums, &self.factors, self.shape.width);
        }
        if self.weights.formula.has_words() {
            let shares = [false, true].map(|is_in| T::of(self.weights.formula.shares(true, is_in).0));
            for (row, &free) in
                scores.chunks_exact_mut(self.shape.width).zip(self.weights.free_inverses.read(rows.clone()))
            {
                let share = shares[usize::from(free > T::ZERO)];
                for (score, &prior) in row.iter_mut().zip(&self.priors) {
                    *score += share * prior;
                }
            }
            if let Some(components) = &self.components {
                let free = self.weights.free_inverses.read(rows.clone()).iter();
                components.tilt(
                    rows.clone(),
                    scores,
                    self.shape,
                    free.map(|&free| shares[usize::from(free > T::ZERO)]),
                );
            }
        }
    }

    fn set_factors(&mut self, family: FamilyId, rows: &Range<usize>) {
        let Weights { formula, free_inverses, word_inverses, .. } = &self.weights;
        let free = free_inverses.read(rows.clone());
        prefetch_following(free);
        let free = free.iter();
        self.factors.clear();
        match &word_inverses[family] {
            Some(inverses) => {
                let shares = [false, true].map(|is_in| T::of(formula.shares(true, is_in).0 * formula.scale_of(family)));
                let factor = |(&inverse, &free): (&T, &T)| inverse * shares[usize::from(free > T::ZERO)];
                self.factors.extend(inverses.read(rows.clone()).iter().zip(free).map(factor));
            }
            None => {
                let share = T::of(formula.shares(formula.has_words(), true).1);
                self.factors.extend(free.map(|&inverse| inverse * share));
            }
        }
    }

    /// A given point's distribution in every lane, from the scores that its regions give it.
    fn settle(&mut self, shard: &Shard, label: Label, scores: &[T], first: usize) -> Vec<f64> {
        let shape = self.shape;
        let row = shard.row_of(label.point());
        let scores = &scores[(label.point().index() - first) * shape.width..][..shape.lanes * shape.classes];
        let mut lanes: Vec<f64> = scores.iter().map(|score| score.wide()).collect();
        let pull = self.weights.formula.pull_on(weight_from(self.weights.free_inverses.row(row)[0]));
        let classes = self.given.classes.len();
        let split = self.components.as_ref().map(|it| &it.split);
        let given = label.distribution(classes);
        let class = label.class();
        for (lane, scores) in lanes.chunks_exact_mut(shape.classes).enumerate() {
            if label.is_held_back_in(lane) {
                let scores = split.map_or_else(|| scores.to_vec(), |split| split.merged(scores).collect());
                // No label can show a background that has none to be right, so none may count against it.
                let rivals = ClassId::all(classes).filter(|&other| Some(other) != self.given.unlabelled_background());
                self.findings.held_back_errors +=
                    u64::from(rivals.filter(|&other| scores[other] >= scores[class]).count() > 1);
            } else if let Some(split) = split {
                let mut spread = given.clone();
                split.spread(&mut spread, scores);
                self.weights.formula.geometry.settle(scores, &spread, pull);
            } else {
                self.weights.formula.geometry.settle(scores, &given, pull);
            }
        }
        if self.extras.records {
            let mut settled = lanes[..classes].to_vec();
            for split in split.iter() {
                settled[split.class] = split.own_columns().map(|column| lanes[column]).sum();
            }
            self.beliefs.settle(row, &settled);
            self.findings.loss += self.weights.formula.geometry.loss(&settled, &given);
        }
        lanes
    }

    fn observe(&mut self, rows: &Range<usize>, deviations: &[T]) {
        let shape = self.shape;
        if self.extras.watches
            && let Some(watched) = self.watched.as_mut()
        {
            let mut largest = T::ZERO;
            let before = watched.write(rows.clone()).chunks_exact_mut(shape.classes);
            for (before, now) in before.zip(deviations.chunks_exact(shape.width)) {
                for (before, &now) in before.iter_mut().zip(now) {
                    largest = largest.larger((now - std::mem::replace(before, now)).magnitude());
                }
            }
            self.findings.change = self.findings.change.max(largest.wide() / shape.classes as f64);
        }
        if self.extras.records && !self.weights.formula.has_words() {
            let weights = self.weights.free_inverses.read(rows.clone()).iter().copied().map(weight_from);
            self.findings.divergence += self.weights.formula.geometry.divergence(deviations, shape, weights);
        }
    }

    /// A free region gets the deviations as they are, and a word the point's share of its probabilities.
    fn reply(&mut self, family: FamilyId, rows: &Range<usize>, deviations: &mut [T]) {
        let Some(inverses) = &self.weights.word_inverses[family] else { return };
        let uniform = T::of(1.0 / self.shape.classes as f64);
        for value in deviations.iter_mut() {
            *value = (T::ONE + *value).larger(T::ZERO) * uniform;
        }
        self.factors.clear();
        self.factors.extend_from_slice(inverses.read(rows.clone()));
        let votes = self.given.duplicates.votes(rows.clone()).unwrap_or_default();
        for (factor, &vote) in self.factors.iter_mut().zip(votes) {
            *factor *= vote.into();
        }
        scale_rows(deviations, &self.factors, self.shape.width);
    }
}

fn deviation<T: Real>(probability: f64, shape: RowShape) -> T {
    T::of(probability * shape.classes as f64 - 1.0)
}

fn weight_from<T: Real>(inverse: T) -> f64 {
    if inverse > T::ZERO { 1.0 / inverse.wide() } else { 0.0 }
}
