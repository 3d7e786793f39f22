//! All that an expert may use while it is fitted. Every worker has one.

use super::bulk::BulkScorer;
use super::ensemble::{Ensemble, SampleFit, SampleJob};
use super::features::RegionPart;
use super::fitted::FittedExpert;
use super::layout::Layout;
use super::links::operator::Links;
use super::regions::KeptMeans;
use super::section::send_to_processes;
use super::words::embedding::DIRECTIONS;
use crate::base::error::{Error, Result};
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What a problem has for the experts to go by.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Inputs {
    /// Words or vectors.
    pub has_terms: bool,
    pub has_words: bool,
    pub has_texts: bool,
    pub has_attributes: bool,
    pub has_links: bool,
    /// Links that are more than the neighbours of vectors.
    pub has_given_links: bool,
    pub is_multi_label: bool,
    /// Whether random points stand in for a background class.
    pub has_stand_ins: bool,
    pub has_encoder: bool,
}

/// Each own point's scores, lane after lane, from sweeps over the whole graph.
pub(super) type SweptScores = Arc<Array<f32>>;

/// What fitting an expert gives.
pub(super) enum Fit {
    Done {
        /// Only on the first worker, and only if the expert found anything to go by.
        of_sample: Option<SampleFit>,
        /// Without these, the fitted expert scores the points outside the sample one by one.
        swept: Option<SweptScores>,
    },
    /// The expert needs only the sample and no other expert, so it can be fitted at the same time as others.
    Independent(SampleJob),
}

impl Fit {
    pub fn unswept(of_sample: Option<SampleFit>) -> Self {
        Self::Done { of_sample, swept: None }
    }

    pub fn independent(fit: impl Fn(&Ensemble) -> Result<Option<SampleFit>> + Send + Sync + 'static) -> Self {
        Self::Independent(Box::new(fit))
    }
}

/// The scores of a sweep, and where the link regions keep the means that they were gathered from.
#[derive(Clone)]
pub(super) struct Sweep {
    pub scores: SweptScores,
    pub part: RegionPart,
}

pub(super) struct FitContext<'a> {
    pub problem: Problem<'a>,
    pub layout: Layout,
    pub bulk: BulkScorer<'a>,
    /// Only the first worker has it.
    pub ensemble: Option<Ensemble<'a>>,
    pub links: Option<&'a Links<'a>>,
    pub means: KeptMeans,
    /// Each own point's, if an expert has left them for the next.
    pub embeddings: Option<Array<f32>>,
    /// With links, the walks from the labels. After the first pool, also its means one and two steps away.
    pub walks: Option<Sweep>,
    pub hops: Option<[Sweep; 2]>,
}

impl<'a> FitContext<'a> {
    /// For an expert that applies only where there are links.
    pub fn links(&self) -> &'a Links<'a> {
        self.links.expect("the graph has links")
    }

    /// What `step` gives on the first worker, once all experts so far are in the ensemble. The other workers go on to
    /// the next collective step, and wait there.
    pub fn on_root<T>(&mut self, step: impl FnOnce(&mut Ensemble<'a>) -> Result<T>) -> Result<Option<T>> {
        self.ensemble.as_mut().map(|ensemble| ensemble.fit_waiting().and_then(|()| step(ensemble))).transpose()
    }

    /// Gives all workers what the first one has. Collective.
    pub fn share<T: Serialize + DeserializeOwned>(&self, value: Option<T>) -> Result<T> {
        let missing = || Error::failure("internal error: the first worker has nothing to share");
        self.problem.graph.worker.team.from_root(|| value.ok_or_else(missing))
    }

    /// The fit of an expert that needs only the sample, and the experts before it.
    pub fn fit_to_sample(&mut self, fit: impl FnOnce(&mut Ensemble<'a>) -> Result<SampleFit>) -> Result<Fit> {
        Ok(Fit::unswept(self.on_root(fit)?))
    }

    /// The fit of an expert that has scored all points. `expert` scores those that come later. Collective.
    pub fn fit_from_sweep(&mut self, scores: SweptScores, expert: impl FittedExpert + 'static) -> Result<Fit> {
        let columns = self.layout.columns();
        let lane = |lane: usize| self.bulk.sample.collect_columns(&scores, lane * columns..(lane + 1) * columns);
        let lanes = (0..self.problem.given.lanes).map(lane).collect::<Result<_>>()?;
        Ok(Fit::Done { of_sample: self.on_root(|_| Ok(SampleFit::new(expert, lanes)))?, swept: Some(scores) })
    }

    /// Each own point's embedding, where there are terms. Collective.
    pub fn take_embeddings(&mut self) -> Result<Array<f32>> {
        if let Some(embeddings) = self.embeddings.take() {
            return Ok(embeddings);
        }
        let worker = self.problem.graph.worker;
        let ensemble = self.ensemble.as_ref();
        let of_members = self.bulk.sample.deliver(ensemble.and_then(|it| it.embeddings.as_ref()), DIRECTIONS)?;
        let terms = send_to_processes(worker, ensemble.and_then(|ensemble| ensemble.model.terms.clone()))?;
        let terms = worker.team.per_process(|| Ok(terms.expect("the sample has terms")))?;
        self.bulk.embed(&terms, &of_members)
    }
}
