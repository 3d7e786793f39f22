//! Which class gets several components, and what a sweep does for them.

use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::engine::Shard;
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::coding::Coding;
use crate::model::point::{RowShape, first_largest};
use crate::model::split_class::{Background, SplitClass};
use crate::runtime::memory::Array;
use std::ops::Range;

/// An estimate of the background's share stays within these bounds.
const SHARES: Range<f64> = 0.02..0.98;

pub(super) struct Components {
    pub split: SplitClass,
    /// For each own point, its novelty in each lane. Only a background class needs them.
    novelties: Option<Array<f32>>,
    /// The chance that one of the most novel points starts a component.
    seed_chance: f64,
}

impl Components {
    /// Collective.
    pub fn of_background(problem: Problem, class: ClassId, novelties: Array<f32>) -> Result<Self> {
        let settings = &problem.config.background;
        let given = problem.given;
        let share = settings.share.value().map_or_else(|| estimate_share(problem, class, &novelties), Ok)?;
        let candidates = (problem.graph.all_points as f64 - given.duplicates.lost_votes) * share / 2.0;
        let components = (settings.components as f64 * share).min(candidates / settings.seeds as f64).ceil().max(1.0);
        let background = Some(Background { share, pull: settings.pull });
        let split = SplitClass { class, classes: given.classes.len(), components: components as usize, background };
        Ok(Self { split, novelties: Some(novelties), seed_chance: components * settings.seeds as f64 / candidates })
    }

    /// The class with the most labels, cut into parts of the others' mean size, if it is far ahead of them all.
    pub fn of_largest(Problem { config, given, .. }: Problem) -> Option<Self> {
        let counts = &given.counts[0];
        let words = &config.words;
        let class = ClassId::new(first_largest(counts));
        let classes = counts.len();
        let usual = (counts.iter().sum::<f64>() - counts[class]) / (classes - 1) as f64;
        let parts = counts[class] / usual.max(words.labels_per_component as f64);
        let mut others = counts.iter().enumerate().filter(|&(other, _)| other != class.index());
        if others.any(|(_, &count)| count * words.least_lead > counts[class]) {
            return None;
        }
        let components = ((parts + 1e-6) as usize).min(words.most_components);
        let split = SplitClass { class, classes, components, background: None };
        (components > 1 && given.coding == Coding::Classes).then_some(Self { split, novelties: None, seed_chance: 0.0 })
    }

    /// The lanes in which an unlabelled point starts a component. Such points are drawn from the more novel half of
    /// the background.
    pub fn seeded_lanes(&self, row: usize, hash: u64, vote: f64) -> Vec<usize> {
        let Some((novelties, background)) = self.novelties.as_ref().zip(self.split.background) else {
            return Vec::new();
        };
        if f64::from(hash as u32) >= self.seed_chance * vote * 2f64.powi(32) {
            return Vec::new();
        }
        let lanes = novelties.row(row).iter().enumerate();
        lanes.filter(|&(_, &novelty)| f64::from(novelty) > 1.0 - background.share / 2.0).map(|lane| lane.0).collect()
    }

    /// `word_shares` has the words' part of each point's score.
    pub fn tilt<T: Real>(
        &self,
        rows: Range<usize>,
        scores: &mut [T],
        shape: RowShape,
        word_shares: impl Iterator<Item = T>,
    ) {
        let Some((novelties, background)) = self.novelties.as_ref().zip(self.split.background) else { return };
        let points = scores.chunks_exact_mut(shape.width).zip(novelties.read(rows).chunks_exact(shape.lanes));
        for ((scores, novelties), word_share) in points.zip(word_shares) {
            for (lane, &novelty) in scores.chunks_exact_mut(shape.classes).zip(novelties) {
                let tilt = word_share * T::of(background.tilt(novelty.into()));
                for column in self.split.own_columns() {
                    lane[column] += tilt;
                }
            }
        }
    }

    /// Rows without padding, with one score for each class in each lane.
    pub fn merged<T: Real>(&self, scores: &[T], shape: RowShape) -> Vec<T> {
        let lanes = scores.chunks_exact(shape.width).flat_map(|row| row.chunks_exact(shape.classes).take(shape.lanes));
        lanes.flat_map(|lane| self.split.merged(lane)).collect()
    }
}

/// If the given classes had a share s of all points, and were the least novel, held-back labels would spread evenly
/// over the novelties from 0 to s. Their lower half, where the background is thinnest, then has the mean s ÷ 4.
/// Collective.
fn estimate_share(Problem { graph, given, .. }: Problem, background: ClassId, novelties: &Array<f32>) -> Result<f64> {
    let of_shard = |shard: &Shard| -> Vec<f32> {
        let labels = given.of(shard).filter(|label| label.class() != background);
        let held_back =
            labels.filter_map(|label| Some((label, (1..given.lanes).find(|&it| label.is_held_back_in(it))?)));
        held_back.map(|(label, lane)| novelties.row(shard.row_of(label.point()))[lane]).collect()
    };
    let mut held_back = graph.worker.concatenate(graph.shards.iter().flat_map(of_shard).collect())?;
    held_back.sort_unstable_by(f32::total_cmp);
    held_back.truncate(held_back.len() / 2);
    let total: f64 = held_back.iter().map(|&novelty| 4.0 * f64::from(novelty)).sum();
    // One imaginary label says a half.
    let given_share = (total + 0.5) / (held_back.len() + 1) as f64;
    // Rounded, so that the last digits of the sums cannot change the number of components.
    Ok(((1.0 - given_share).clamp(SHARES.start, SHARES.end) * 100.0).round() / 100.0)
}
