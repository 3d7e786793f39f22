//! The points most worth labelling next.
//!
//! A pool of a few thousand doubtful points stands for all, and `cover` picks those that are most like the doubt that no
//! label is near yet. `components` finds what no label reaches. Before there are two classes, all points are in equal
//! doubt, and the pool's clusters take the place of the classes.

mod components;
mod cover;
mod traits;

use super::compare::clusters::Clusters;
use super::compare::pool::{Draw, Pool};
use super::compare::similarity::Similarities;
use super::corpus::{Corpus, PointSummary, Position};
use super::sheet::Sheet;
use crate::base::error::Result;
use crate::engine::Graph;
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::{Status, Store};
use components::Component;
use std::path::Path;
use traits::Traits;

/// The work grows with the square of the count, and a long list goes stale before it is labelled.
pub(crate) const MOST_SUGGESTIONS: u64 = 5000;

pub(crate) struct Suggestion {
    pub point: PointSummary,
    /// The size of its unreached component, or 0 if it was picked for another reason.
    pub reaches: u64,
}

/// Writes a label file whose labels are empty. Collective.
pub(crate) fn suggest(worker: Worker, store: Store, count: usize, output: Option<&Path>) -> Result<()> {
    let count = worker.team.from_root(|| Ok(count))?;
    let corpus = Corpus::of(worker, store)?;
    let mut sheet = Sheet::to_label(&corpus, output)?;
    for suggestion in offer(&corpus, count)? {
        sheet.add_to_label(&suggestion.point)?;
    }
    sheet.finish()
}

/// The [`suggestions`] for a person who will label them. The store notes which they are. Collective.
pub(crate) fn offer(corpus: &Corpus, count: usize) -> Result<Vec<Suggestion>> {
    let offered = suggestions(&corpus.folded()?, count)?;
    if corpus.worker.team.is_root() {
        corpus.store.note_suggested(offered.iter().map(|one| hash(&corpus.key(&one.point.id))).collect());
    }
    Ok(offered)
}

/// Up to `count` points of a folded store, the most useful first. Only the first worker gets them. Collective.
fn suggestions(corpus: &Corpus, count: usize) -> Result<Vec<Suggestion>> {
    let graph = &Graph::open(corpus.worker, &corpus.store);
    let settings = &corpus.config.suggestions;
    corpus.worker.progress.say("choosing points to label");
    let draw = if corpus.model().is_some() { Draw::Doubtful } else { Draw::Unlabelled };
    let pool = Pool::draw(corpus, graph, draw, settings.pool.max(2 * count))?;
    let mut traits = Traits::of(corpus, &pool.positions)?;
    let given = corpus.results.as_ref().map_or(0, |solution| solution.census.with_status(Status::Given));
    let labels = given + count as u64;
    let mut picks = Vec::new();
    if let Some(similarities) = Similarities::find(corpus, graph, &pool, labels)? {
        if draw == Draw::Unlabelled {
            take_clusters_for_classes(&similarities, &mut traits);
        }
        picks = cover::pick(&similarities, &pool, &traits, settings, count);
    }
    let components = components::largest(corpus, graph, count)?;
    let least_size = pool.expected_errors / labels as f64 / settings.unreached_worth;
    let chosen = merge(picks, &components, least_size, count);
    let positions: Vec<Position> = chosen.iter().map(|choice| choice.hub).collect();
    let points = corpus.ask_at(&positions, |key| corpus.summary_of(key))?;
    Ok(points.into_iter().zip(chosen).map(|(point, choice)| Suggestion { point, reaches: choice.points }).collect())
}

/// A given point counts for the cluster of the candidate that is most like it.
fn take_clusters_for_classes(similarities: &Similarities, traits: &mut [Traits]) {
    let table = &similarities.table;
    let candidates = table.width();
    let clusters = Clusters::find(table, Clusters::usual_count(candidates)).by_candidate(candidates);
    for (position, traits) in traits.iter_mut().enumerate() {
        let row = table.row(position);
        let nearest = || (0..candidates).max_by_key(|&candidate| row[candidate]).unwrap_or(0);
        traits.class = clusters[if position < candidates { position } else { nearest() }];
    }
}

/// Components of `least_size` points come first, in up to half of the list. If there is none, the largest ends the list,
/// so that a class that only it holds is found. The others take what room is left.
fn merge(picks: Vec<Position>, components: &[Component], least_size: f64, count: usize) -> Vec<Component> {
    let is_large = |component: &&Component| component.points as f64 >= least_size.max(2.0);
    let large = components.iter().take(count.div_ceil(2)).filter(is_large).count();
    let last = usize::from(large == 0 && count > 1 && components.first().is_some_and(|largest| largest.points > 1));
    let picks = picks.into_iter().take(count - large - last).map(|hub| Component { points: 0, hub });
    let (first, others) = components.split_at(large);
    first.iter().copied().chain(picks).chain(others.iter().copied()).take(count).collect()
}
