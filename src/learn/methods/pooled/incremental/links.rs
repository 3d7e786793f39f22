//! What new labels do to the experts on links.
//!
//! Each class has walks of its own, so only those of the new labels' classes are made again. The hops are linear, so
//! they need only pass on how much each point's probabilities have changed.

use super::new_labels::NewLabels;
use super::scores::{Scores, finite};
use crate::base::error::Result;
use crate::config::ExpertKind;
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::algebra::add_multiple;
use crate::learn::methods::pooled::links::fading::{nearest_labels_if_faded, settle_if_faded};
use crate::learn::methods::pooled::links::hops::hops;
use crate::learn::methods::pooled::links::operator::Links;
use crate::learn::methods::pooled::links::walks::{scores_from_means, walk_columns};
use crate::learn::methods::pooled::model::Model;
use crate::model::score_formula::RegionState;
use crate::runtime::memory::Array;
use crate::store::{Relation, SegmentWriter, Store};

pub(super) const FOLLOWS: &[ExpertKind] = &[ExpertKind::Spread, ExpertKind::Hop1, ExpertKind::Hop2];

/// How wide a region's stored state is, and where the new ones go.
pub(super) struct RegionStates<'a> {
    pub width: usize,
    pub segment: &'a mut SegmentWriter,
}

/// Changes the `scores`, and writes the link regions' states. Collective.
pub(super) fn add(
    problem: Problem,
    store: &mut Store,
    new: &NewLabels,
    model: &mut Model,
    depths: &Array<u32>,
    scores: &mut Scores,
    RegionStates { width, segment }: RegionStates,
) -> Result<()> {
    let links = Links::new(problem, store, model.pool.link_families.clone())?;
    let mut states = links.graph.streamed_region_array(width)?;
    links.graph.read_regions(store, Relation::REGION_STATES, width, |stripe, stored| {
        states.write(stripe.rows.clone()).copy_from_slice(stored);
    })?;

    walk_again(problem, &links, store, (new, model, depths), &mut states, &mut scores.pooled)?;
    // With links, the classes' biases follow the counts of their labels.
    let growths = new.log_growths(problem.given);
    add_multiple(&mut model.pool.lanes[0].biases, 1.0, &growths);
    for rows in scores.pooled.chunks() {
        for pooled in scores.pooled.write(rows).chunks_exact_mut(growths.len()) {
            add_multiple(pooled, 1.0, &growths);
        }
    }
    let moved = moved_probabilities(problem, store, model, &scores.pooled)?;
    pass_on(&links, model, moved, &mut states, &mut scores.pooled)?;
    if model.likenesses().is_none() {
        judge_by_walks(problem, &links, model, depths, &states, scores)?;
    }
    links.graph.write_regions(Relation::REGION_STATES, segment, |stripe| states.read(stripe.rows.clone()).to_vec())
}

/// Replaces the walks of the new labels' classes, in the regions' `states` and in the `pooled` scores. Collective.
fn walk_again(
    problem: Problem,
    links: &Links,
    store: &mut Store,
    (new, model, depths): (&NewLabels, &Model, &Array<u32>),
    states: &mut Array<f32>,
    pooled: &mut Array<f32>,
) -> Result<()> {
    let classes = new.classes();
    // A region's mean visits come first of all its values.
    let columns = Vec::from_iter(classes.iter().map(|class| RegionState::HEAD + class));
    let before = scores_from_means(problem, links, states, &columns)?;
    let walks = walk_columns(problem, links, depths, store, &classes)?;
    let gain = gain(model, ExpertKind::Spread);
    for (walk_scores, factor) in [(&walks.scores, gain), (&before, -gain)] {
        each_pair(pooled, walk_scores, |pooled, walk_scores| {
            classes.iter().zip(walk_scores).for_each(|(&class, score)| pooled[class] += factor * score);
        });
    }
    each_pair(states, &walks.means, |state, means| {
        columns.iter().zip(means).for_each(|(&column, &mean)| state[column] = mean);
    });
    Ok(())
}

/// Adds the means of how the probabilities have `moved`, one and two steps away. Collective.
fn pass_on(
    links: &Links,
    model: &Model,
    moved: Array<f32>,
    states: &mut Array<f32>,
    pooled: &mut Array<f32>,
) -> Result<()> {
    let classes = moved.width();
    let hops = hops(links, moved, classes)?;
    // The second hop's means follow the first's.
    let columns = (RegionState::HEAD + model.pool.leanings.start..).step_by(classes);
    let steps = [(ExpertKind::Hop1, &hops.first), (ExpertKind::Hop2, &hops.second)];
    for (((kind, scores), means), first_column) in steps.into_iter().zip(&hops.means).zip(columns) {
        let gain = gain(model, kind);
        each_pair(pooled, scores, |pooled, scores| add_multiple(pooled, gain, scores));
        each_pair(states, means, |state, means| add_multiple(&mut state[first_column..], 1.0, means));
    }
    Ok(())
}

/// Without words, the walks tell how novel a point is, and whether it must take its nearest label. Collective.
fn judge_by_walks(
    problem: Problem,
    links: &Links,
    model: &Model,
    depths: &Array<u32>,
    states: &Array<f32>,
    scores: &mut Scores,
) -> Result<()> {
    let columns = Vec::from_iter((RegionState::HEAD..).take(scores.pooled.width()));
    let walk_scores = scores_from_means(problem, links, states, &columns)?;
    each_pair(&mut scores.novelties, &walk_scores, |novelty, walk_scores| {
        novelty[0] = model.novelty_at(model.familiarity_of_links(walk_scores)) as f32;
    });
    if model.can_fade()
        && let Some(nearest) = nearest_labels_if_faded(problem, &links.families, &walk_scores, depths)?
    {
        for rows in walk_scores.chunks() {
            let points = walk_scores.read(rows.clone()).chunks_exact(columns.len()).zip(nearest.read(rows.clone()));
            for (pooled, (walk_scores, &nearest)) in
                scores.pooled.write(rows).chunks_exact_mut(columns.len()).zip(points)
            {
                settle_if_faded(pooled, walk_scores, nearest);
            }
        }
    }
    Ok(())
}

/// What the pool multiplies an expert's scores by.
fn gain(model: &Model, kind: ExpertKind) -> f32 {
    let expert = model.position_of(kind).map(|position| &model.pool.lanes[0].weights[position]);
    expert.map_or(0.0, |expert| expert.weight * expert.factors[0])
}

/// For each own point, its probabilities under the `pooled` scores or its label, less the stored ones.
fn moved_probabilities(
    Problem { graph, given, .. }: Problem,
    store: &Store,
    model: &Model,
    pooled: &Array<f32>,
) -> Result<Array<f32>> {
    let layout = model.pool.layout;
    let classes = layout.columns();
    let mut moved = graph.point_array(classes)?;
    let mut before = Vec::new();
    for shard in &graph.shards {
        let beliefs = store.section(Relation::BELIEFS, shard.number);
        for points in shard.runs(classes) {
            let moved = moved.write(shard.rows_of(&points));
            moved.copy_from_slice(pooled.read(shard.rows_of(&points)));
            layout.to_probabilities(moved);
            before.clear();
            before.extend(beliefs.read::<f32>(points.start * classes..points.end * classes)?.iter().map(finite));
            layout.to_probabilities(&mut before);
            for label in given.among(shard, points.clone()) {
                layout.write_target(label, &mut moved[(label.point().index() - points.start) * classes..][..classes]);
            }
            add_multiple(moved, -1.0, &before);
        }
    }
    Ok(moved)
}

/// Visits each row of `changed` with the same row of `other`.
fn each_pair(changed: &mut Array<f32>, other: &Array<f32>, mut visit: impl FnMut(&mut [f32], &[f32])) {
    let width = changed.width();
    for rows in if width > other.width() { changed.chunks() } else { other.chunks() } {
        let others = other.read(rows.clone()).chunks_exact(other.width());
        for (changed, other) in changed.write(rows).chunks_exact_mut(width).zip(others) {
            visit(changed, other);
        }
    }
}
