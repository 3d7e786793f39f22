//! Every point's [`Novelty`], from one scatter and one gather before the first sweep.
//!
//! Only the labels count. EM spreads each class over the points that belong to none, and then finds them familiar.

use super::weights::Weights;
use crate::base::error::Result;
use crate::engine::{Sweeper, Weighting, padded_width};
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::model::novelty::Novelty;
use crate::model::point::{RowShape, add_scaled, scale_rows};
use crate::model::ranks::Ranks;
use crate::runtime::memory::Array;

const SAMPLE_POINTS: u64 = 20_000;

pub(super) struct Likeness {
    /// For each own region, its likeness to each class in lane 0.
    pub words: Array<f32>,
    /// For each own point, its novelty in each lane.
    pub novelties: Array<f32>,
    /// Of the points' best likenesses in lane 0.
    pub ranks: Ranks,
}

impl Likeness {
    /// Only a background class needs the lanes that hold labels back. Collective.
    pub fn find<T: Real>(problem: Problem, weights: &Weights<T>) -> Result<Self> {
        let graph = problem.graph;
        let given = problem.given;
        let classes = given.classes.len();
        let lanes = if given.background.is_some() { given.lanes } else { 1 };
        // One more column counts all points.
        let shape = RowShape { classes, lanes, width: padded_width(classes * lanes + 1) };
        let weighting = |words: &Option<_>| if words.is_some() { Weighting::Presence } else { Weighting::Skipped };
        let mut sweeper = Sweeper::new(graph, shape.width, weights.word_inverses.iter().map(weighting).collect())?;
        let words = publish_words(problem, weights, shape, &mut sweeper)?;
        let (mut novelties, sample) = gather_points(problem, weights, shape, &mut sweeper)?;
        let in_lane = |lane| sample.iter().skip(lane).step_by(lanes).map(|&best| best.into()).collect();
        let mut ranks: Vec<Ranks> = (0..lanes).map(|lane| Ranks::of(in_lane(lane))).collect();
        for rows in novelties.chunks() {
            for (value, ranks) in novelties.write(rows).iter_mut().zip(ranks.iter().cycle()) {
                *value = if value.is_nan() { Novelty::WORDLESS } else { 1.0 - ranks.rank((*value).into()) } as f32;
            }
        }
        Ok(Self { words, novelties, ranks: ranks.swap_remove(0) })
    }
}

/// Collective.
fn publish_words<T: Real>(
    Problem { graph, config, given }: Problem,
    weights: &Weights<T>,
    shape: RowShape,
    sweeper: &mut Sweeper<T>,
) -> Result<Array<f32>> {
    let width = shape.width;
    let all = shape.classes * shape.lanes;
    let mut sums = Array::<T>::streamed(graph.worker.memory, graph.own_regions(), width)?;
    let mut votes = Vec::new();
    sweeper.scatter(&mut sums, &mut |batch| {
        let rows = batch.rows();
        votes.clear();
        votes.resize(rows.len() * width, T::ZERO);
        for (vote, row) in votes.chunks_exact_mut(width).zip(rows.clone()) {
            vote[all] = given.duplicates.vote(row).into();
        }
        for label in given.among(batch.shard, batch.points.clone()) {
            let vote = &mut votes[(label.point().index() - batch.points.start) * width..];
            for lane in (0..shape.lanes).filter(|&lane| !label.is_held_back_in(lane)) {
                for (class, p) in label.classes() {
                    vote[shape.lane(lane).start + class.index()] = T::of(p) * vote[all];
                }
            }
        }
        for (family, replies) in batch.families() {
            let Some(inverses) = &weights.word_inverses[family] else { continue };
            replies.copy_from_slice(&votes);
            scale_rows(replies, inverses.read(rows.clone()), width);
        }
        Ok(())
    })?;
    let stripes = || graph.stripes.iter().filter(|stripe| weights.word_inverses[stripe.family].is_some());
    let mut totals = vec![0.0; graph.families.len() * width];
    for stripe in stripes() {
        let totals = &mut totals[stripe.family.index() * width..][..width];
        for (row, region) in
            sums.read(stripe.rows.clone()).chunks_exact(width).zip(weights.of_regions(stripe.rows.clone()))
        {
            for (total, &sum) in totals.iter_mut().zip(row) {
                *total += (sum * region[2]).wide();
            }
        }
    }
    graph.worker.team.sum(&mut totals)?;

    let own_share = config.novelty.own_share;
    let unseen = T::of((1.0 - own_share).ln());
    let odds = own_share / (1.0 - own_share);
    let mut words = Array::streamed(graph.worker.memory, graph.own_regions(), shape.classes)?;
    sweeper.publish(|stripe, messages| {
        let totals = &totals[stripe.family.index() * width..][..width];
        let factor = |&total: &f64| T::of(if total > 0.0 { odds * totals[all] / total } else { 0.0 });
        let factors: Vec<T> = totals.iter().map(factor).collect();
        for (message, sum) in messages.chunks_exact_mut(width).zip(sums.read(stripe.rows.clone()).chunks_exact(width)) {
            let inverse = if sum[all] > T::ZERO { T::ONE / sum[all] } else { T::ZERO };
            for ((out, &sum), &factor) in message.iter_mut().zip(sum).zip(&factors) {
                *out = sum * inverse * factor;
            }
        }
        T::ln_1p_all(messages);
        let kept = words.write(stripe.rows.clone()).chunks_exact_mut(shape.classes);
        for ((message, kept), region) in
            messages.chunks_exact_mut(width).zip(kept).zip(weights.of_regions(stripe.rows.clone()))
        {
            for (kept, &value) in kept.iter_mut().zip(&*message) {
                *kept = (value + unseen).wide() as f32;
            }
            for value in message.iter_mut() {
                *value = (*value + unseen) * region[2];
            }
            message[all] = region[2];
        }
    })?;
    Ok(words)
}

/// Each own point's best likeness in each lane, or NaN if it has no word, and those of a sample of all. Collective.
fn gather_points<T: Real>(
    Problem { graph, given, .. }: Problem,
    weights: &Weights<T>,
    shape: RowShape,
    sweeper: &mut Sweeper<T>,
) -> Result<(Array<f32>, Vec<f32>)> {
    let mut bests = graph.point_array::<f32>(shape.lanes)?;
    let mut sample = Vec::new();
    let sample_below = (SAMPLE_POINTS << 32) / graph.all_points.max(1) / shape.lanes as u64;
    let mut likenesses = Vec::new();
    let mut factors = Vec::new();
    sweeper.gather(&mut |batch| {
        let rows = batch.rows();
        let hashes = batch.shard.points.hashes_of(batch.points.clone())?;
        likenesses.clear();
        likenesses.resize(rows.len() * shape.width, T::ZERO);
        for (family, sums) in batch.families() {
            let Some(inverses) = &weights.word_inverses[family] else { continue };
            let scale = T::of(weights.formula.scale_of(family));
            factors.clear();
            factors.extend(inverses.read(rows.clone()).iter().map(|&inverse| inverse * scale));
            add_scaled(&mut likenesses, sums, &factors, shape.width);
        }
        let points = bests.write(rows).chunks_exact_mut(shape.lanes).zip(likenesses.chunks_exact(shape.width));
        for ((bests, likenesses), hash) in points.zip(hashes) {
            if likenesses[shape.classes * shape.lanes] == T::ZERO {
                bests.fill(f32::NAN);
                continue;
            }
            for (best, lane) in bests.iter_mut().zip(likenesses.chunks_exact(shape.classes)) {
                *best = Novelty::best(lane.iter().map(|value| value.wide()), given.background) as f32;
            }
            if hash & u64::from(u32::MAX) < sample_below {
                sample.extend_from_slice(bests);
            }
        }
        Ok(())
    })?;
    Ok((bests, graph.worker.concatenate(sample)?))
}
