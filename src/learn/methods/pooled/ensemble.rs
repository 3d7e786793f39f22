//! The sample, the experts that have been fitted so far, and their scores for it. Only the first worker has this.

use super::algebra::{Matrix, Values};
use super::class_skill::turn_down_unknown_classes;
use super::features::TermModel;
use super::fitted::{FittedExpert, SharedExpert};
use super::meaning::space::MeaningSpace;
use super::model::{ExpertWeight, Lane, Model, PoolParameters};
use super::sample::Records;
use super::strangeness::Strangeness;
use super::training::Training;
use super::words::bayes;
use super::words::corpus::Corpus;
use super::words::embedding::Embedding;
use super::words::table::TermTable;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::config::{ExpertKind, UsualWeights};
use crate::model::ranks::Ranks;
use std::sync::{Arc, Mutex};

/// How the pool treats an expert.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// Scores that vary by less than this say nothing, and are not scaled up to seem as if they did.
    pub noise: f32,
    /// Its usual weight among the experts that hold `bayes` near them.
    pub anchor_weight: f64,
    /// Whether its weight may be negative.
    pub may_count_against: bool,
    /// Whether a small weight becomes 0, which spares the cost of scoring.
    pub is_optional: bool,
    /// Whether it takes so long to score a point that it is left out unless the held-back labels gain by it.
    pub is_costly: bool,
    /// Whether its scores are added as they are, with its usual weight, whatever the held-back labels show.
    pub is_veto: bool,
}

impl Standing {
    pub const PLAIN: Self = Self {
        noise: 1e-4,
        anchor_weight: 0.0,
        may_count_against: false,
        is_optional: false,
        is_costly: false,
        is_veto: false,
    };
    pub const OPTIONAL: Self = Self { is_optional: true, ..Self::PLAIN };
    pub const OF_WALKS: Self = Self { noise: 0.02, ..Self::PLAIN };
}

/// An expert, and its scores for the sample in each lane.
pub(super) struct SampleFit {
    pub expert: SharedExpert,
    pub scores: Vec<Matrix>,
}

impl SampleFit {
    pub fn new(expert: impl FittedExpert + 'static, scores: Vec<Matrix>) -> Self {
        Self { expert: Arc::new(expert), scores }
    }
}

/// Fits an expert. It gives none if the expert finds nothing to go by.
pub(super) type SampleJob = Box<dyn Fn(&Ensemble) -> Result<Option<SampleFit>> + Send + Sync>;

pub(super) struct Ensemble<'a> {
    pub training: Training<'a>,
    /// Each point's evidence.
    pub records: Records,
    /// Whether the points have attributes and nothing else.
    pub is_table: bool,
    pub has_attributes_and_more: bool,
    /// None if the sample has no term.
    pub corpus: Option<Corpus>,
    /// The sample's, if it has a corpus.
    pub embeddings: Option<Matrix>,
    /// With an encoder.
    pub meaning: Option<MeaningSpace>,
    /// The experts that take part, with the weights that they start from.
    pub usual: UsualWeights,
    pub model: Model,
    /// For each expert of the model.
    pub standings: Vec<Standing>,
    /// For each lane and expert, the standardised scores.
    pub scores: Vec<Vec<Matrix>>,
    /// Independent experts that are still to be fitted.
    pub waiting: Vec<(ExpertKind, Standing, SampleJob)>,
    /// Each with its weight. They join the model once the other experts are weighed.
    vetoes: Vec<(ExpertKind, f32, SampleFit)>,
    /// For each lane, the first pool's probabilities, while the experts that start from those are fitted.
    pub first_pool: Vec<Matrix>,
    /// The most sweeps over the sample that an expert made.
    pub sweeps: u64,
}

impl<'a> Ensemble<'a> {
    /// Learns the embedding.
    pub fn new(
        training: Training<'a>,
        records: Records,
        corpus: Option<Corpus>,
        link_families: Vec<FamilyId>,
    ) -> Result<Self> {
        let corpus = corpus.filter(|corpus| corpus.vocabulary.rows() > 0);
        let mut terms = None;
        let mut embeddings = None;
        if let Some(corpus) = &corpus {
            let (embedding, of_sample) = training.among_threads(|| Embedding::fit(&training, corpus))?;
            embeddings = Some(of_sample);
            terms = Some(TermModel { vocabulary: Arc::clone(&corpus.vocabulary), embedding, likenesses: None });
        }
        let pool = PoolParameters {
            layout: training.layout,
            lanes: vec![Lane::default(); training.lanes],
            link_families,
            damping: training.config.pool.damping as f32,
            mean_probabilities: Vec::new(),
            leanings: 0..0,
            background: training.background,
            familiarities: Ranks::default(),
            strangeness: None,
        };
        Ok(Self {
            scores: (0..training.lanes).map(|_| Vec::new()).collect(),
            training,
            records,
            is_table: false,
            has_attributes_and_more: false,
            corpus,
            embeddings,
            meaning: None,
            usual: UsualWeights::new(),
            model: Model { pool, terms, experts: Vec::new() },
            standings: Vec::new(),
            waiting: Vec::new(),
            vetoes: Vec::new(),
            first_pool: Vec::new(),
            sweeps: 1,
        })
    }

    /// For an expert that applies only where there are terms.
    pub fn corpus(&self) -> &Corpus {
        self.corpus.as_ref().expect("the sample has terms")
    }

    /// For an expert that applies only with an encoder.
    pub fn meaning(&self) -> &MeaningSpace {
        self.meaning.as_ref().expect("the sample is encoded")
    }

    /// Takes an expert out, if it is there.
    pub fn remove(&mut self, kind: ExpertKind) {
        self.usual.remove(&kind);
        let Some(position) = self.model.position_of(kind) else { return };
        self.model.experts.remove(position);
        self.standings.remove(position);
        for (lane, scores) in self.model.pool.lanes.iter_mut().zip(&mut self.scores) {
            lane.weights.remove(position);
            scores.remove(position);
        }
    }

    /// An expert's standardised scores in a lane, once it is fitted.
    pub fn scores_of(&self, kind: ExpertKind, lane: usize) -> Option<&Matrix> {
        Some(&self.scores[lane][self.model.position_of(kind)?])
    }

    /// Each expert's standardised scores for one point of the sample.
    pub fn scores_at(&self, lane: usize, row: usize) -> impl Iterator<Item = &[f32]> {
        self.scores[lane].iter().map(move |scores| scores.row(row))
    }

    /// Fits the waiting experts and takes them in. Each has steps for one thread, during which the others use the rest.
    pub fn fit_waiting(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let at_once = if self.training.has_room_for_several() { usize::MAX } else { 1 };
        for experts in waiting.chunks(at_once) {
            let fits = self.training.in_parallel(experts.len(), &|number| experts[number].2(self))?;
            for (&(kind, standing, _), fit) in experts.iter().zip(fits) {
                self.add(kind, standing, fit)?;
            }
        }
        Ok(())
    }

    /// Takes in an expert, which has no weight yet, or leaves it out if it has no `fit`.
    pub fn add(&mut self, kind: ExpertKind, standing: Standing, fit: Option<SampleFit>) -> Result<()> {
        let Some(fit) = fit else {
            self.usual.remove(&kind);
            return Ok(());
        };
        if standing.is_veto {
            self.vetoes.push((kind, self.usual.remove(&kind).unwrap_or_default() as f32, fit));
            return Ok(());
        }
        let lanes: Vec<Mutex<Matrix>> = fit.scores.into_iter().map(Mutex::new).collect();
        let mut factors = self.training.in_parallel(lanes.len(), &|lane| {
            Ok(self.training.standardise(&mut lanes[lane].lock().expect("no other task has it"), standing.noise))
        })?;
        let mut lanes =
            Vec::from_iter(lanes.into_iter().map(|scores| scores.into_inner().expect("its task has ended")));
        if self.training.layout.is_multi_label && self.has_attributes_and_more {
            turn_down_unknown_classes(&self.training, &mut lanes, &mut factors);
        }
        for (lane, (scores, factors)) in lanes.into_iter().zip(factors).enumerate() {
            self.model.pool.lanes[lane].weights.push(ExpertWeight { weight: 0.0, factors });
            self.scores[lane].push(scores);
        }
        self.model.experts.push((kind, fit.expert));
        self.standings.push(standing);
        Ok(())
    }

    /// Adds the vetoes to the model, and to each lane's `pooled` scores.
    pub fn add_vetoes(&mut self, pooled: &mut [Matrix]) {
        for (kind, weight, SampleFit { expert, scores }) in self.vetoes.drain(..) {
            self.model.experts.push((kind, expert));
            for ((lane, pooled), scores) in self.model.pool.lanes.iter_mut().zip(&mut *pooled).zip(scores) {
                lane.weights.push(ExpertWeight { weight, factors: vec![1.0; scores.width()] });
                pooled.add_multiple(weight, &scores);
            }
        }
    }

    /// How like the labelled points each point of the sample is, by its words or else by these scores of the walks.
    /// Also gives the model that can tell this of other points.
    pub fn fit_familiarities(&self, walk_scores: Option<&Matrix>, body: Option<FamilyId>) -> Result<(Vec<f32>, Model)> {
        let Self { training, corpus, .. } = self;
        let mut model = self.model.clone();
        let mut familiarities = vec![f32::NAN; training.points.len()];
        if let Some(corpus) = corpus
            && corpus.has_words()
        {
            let likenesses = bayes::likenesses(training, corpus)?;
            corpus.shares.times(training.memory, &likenesses, Values::Plain)?.each_row(|point, by_class| {
                if !corpus.shares.row(point).is_empty() {
                    familiarities[point] = model.best_of_classes(by_class.iter().copied());
                }
            });
            if let Some(terms) = &mut model.terms {
                terms.likenesses = Some(TermTable::new(training.memory, &likenesses)?);
            }
        } else if let Some(walk_scores) = walk_scores {
            walk_scores.each_row(|point, scores| familiarities[point] = model.familiarity_of_links(scores));
        }
        let known =
            familiarities.iter().zip(&training.points).filter(|(value, point)| !value.is_nan() && point.is_reached());
        model.pool.familiarities = Ranks::of(known.map(|(&value, _)| value.into()).collect());
        if let Some(body) = body
            && let Some(terms) = &model.terms
            && let Some((strangeness, rows)) = Strangeness::fit(&self.training, &self.records, terms, body)?
        {
            model.pool.strangeness = Some(strangeness);
            for row in rows {
                familiarities[row] = f32::NEG_INFINITY;
            }
        }
        Ok((familiarities, model))
    }
}
