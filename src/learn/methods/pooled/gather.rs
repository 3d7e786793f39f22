//! Brings a sample to the first worker, which learns its vocabulary.

use super::inputs::word_weights;
use super::layout::Layout;
use super::points::Parts;
use super::sample::{Records, Sample};
use super::training::Training;
use super::words::corpus::Corpus;
use super::words::vocabulary::Vocabulary;
use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use crate::store::Store;

pub(super) struct Gathered<'a> {
    pub training: Training<'a>,
    pub records: Records,
    /// None if the points have no terms.
    pub corpus: Option<Corpus>,
}

/// Only the first worker gets it. Random points stand in for the `background`, and without `depths` all count as
/// reached. Takes the leads out of `parts` if the vocabulary has no use for them. Collective.
pub(super) fn gather<'a>(
    problem: Problem<'a>,
    store: &Store,
    sample: &Sample,
    parts: &mut Parts,
    depths: Option<&Array<u32>>,
    background: Option<ClassId>,
) -> Result<Option<Gathered<'a>>> {
    let graph = problem.graph;
    let points = sample.collect_points(problem, depths)?;
    let targets = sample.collect_targets(problem, Layout::of(problem.given))?;
    let records = sample.collect_records(graph, store, parts)?;
    let word_weights = word_weights(graph, parts)?;
    let mut gathered = None;
    if graph.worker.team.is_root() {
        let training = Training::new(problem, points, targets, background)?;
        let mut corpus = None;
        if parts.has_terms() {
            let (vocabulary, entries) = Vocabulary::count(&training, &records, &graph.families, parts, &word_weights)?;
            corpus = Some(Corpus::new(&training, &records, vocabulary, entries)?);
        }
        gathered = Some(Gathered { training, records, corpus });
    }
    let corpus = gathered.as_ref().and_then(|gathered| gathered.corpus.as_ref());
    parts.leads = graph.worker.team.any(corpus.is_some_and(|corpus| corpus.vocabulary.reads_leads()))?;
    Ok(gathered)
}
