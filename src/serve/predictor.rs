//! Labels posted documents, with a store's current model or with a model file.

use super::bodies::{ListWriter, Posted};
use super::gate::Gate;
use super::inbox::Inbox;
use crate::base::error::{Error, Result};
use crate::formats::pages::{OnLoss, PostedReader, ReadOptions};
use crate::insight::Corpus;
use crate::model::coding::Coding;
use crate::results::{Solution, Unfamiliar};
use crate::runtime::memory::{Memory, Reservation};
use crate::update::{Labeller, Model};
use axum::response::Response;
use serde::{Serialize, Serializer};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) struct Predictor {
    labeller: Arc<Labeller>,
    options: ReadOptions,
    /// Tells this model file, or this state of a store, from any other.
    pub digest: String,
    pub scratch: PathBuf,
    _reservation: Reservation,
}

#[derive(Serialize)]
struct Prediction<'a> {
    confidence: Option<f64>,
    id: Option<&'a str>,
    label: Option<String>,
    model: &'a str,
    probabilities: Probabilities<'a>,
    status: &'a str,
}

struct Probabilities<'a> {
    classes: &'a [String],
    values: Vec<f64>,
}

impl Serialize for Probabilities<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.classes.iter().zip(self.values.iter().map(|value| (value * 1e6).round() / 1e6)))
    }
}

impl Predictor {
    pub fn of_file(path: &Path, memory: &Memory) -> Result<Self> {
        let bytes = Model::read_file(path)?;
        let digest = xxh3_64(&bytes);
        let model = Model::decode(&bytes, Some(memory));
        drop(bytes);
        let labeller = model.and_then(Labeller::new).map_err(|error| error.within(path.display()))?;
        Self::new(Arc::new(labeller), digest, memory)
    }

    /// If a solve holds the memory that the model may need, it waits for that solve.
    pub fn of_store(corpus: &Corpus, solution: &Solution, inbox: &Inbox) -> Result<Self> {
        let Corpus { worker, store, config, .. } = corpus;
        let _room = worker.memory.claim(Model::most_bytes_to_load(store, solution));
        inbox.wait_for_solve(|| worker.memory.is_overdrawn());
        let state = serde_json::to_vec(&(store.generation(), &store.metadata)).map_err(Error::failure)?;
        let labeller = Labeller::of_store(*worker, store, solution, config)?;
        worker.memory.require_whole(labeller.description.held_bytes(), "this model beside a solve")?;
        worker.memory.trim();
        Self::new(labeller, xxh3_64(&state), worker.memory)
    }

    fn new(labeller: Arc<Labeller>, digest: u64, memory: &Memory) -> Result<Self> {
        let options = labeller.description.read_options(&Default::default(), OnLoss::Stop, memory.workspace())?;
        let _reservation = memory.claim(labeller.description.held_bytes());
        Ok(Self {
            _reservation,
            labeller,
            options,
            digest: format!("{digest:016x}"),
            scratch: memory.scratch().to_owned(),
        })
    }

    /// A result for each document, in their order. The `gate` hears how many were unfamiliar.
    pub fn answer(&self, documents: Posted, gate: &Gate) -> Result<Response> {
        let Solution { decider, classes, fit, .. } = &self.labeller.description.solution;
        let coding = &decider.coding;
        let classes = if matches!(coding, Coding::Numbers(_)) { Vec::new() } else { coding.outcomes(classes) };
        let mut reader = PostedReader::new(&self.options);
        let mut results = ListWriter::new(&self.scratch);
        let mut unfamiliar = Unfamiliar::default();
        documents.for_each_item("documents", |json| {
            let (capture, is_named) = reader.read(json)?;
            let outcome = self.labeller.page(&capture, false);
            unfamiliar.add(outcome.verdict);
            if fit.tells_unfamiliar && outcome.verdict.is_unfamiliar() {
                unfamiliar.offer(xxh3_64(json.as_ref()), || self.labeller.unseen_words(&capture, false));
            }
            let answer = self.labeller.answer(&outcome, None)?;
            results.push(&Prediction {
                confidence: answer.confidence.map(|confidence| (confidence * 1e4).round() / 1e4),
                id: is_named.then_some(&capture.id),
                label: (!answer.labels.is_empty()).then(|| answer.labels.join(";")),
                model: &self.digest,
                probabilities: Probabilities { classes: &classes, values: coding.probabilities(&outcome.log_ratios) },
                status: &answer.status,
            })
        })?;
        if fit.tells_unfamiliar
            && let Some(warning) = gate.metrics.count_documents(unfamiliar)
        {
            gate.log.event("warning", &warning, serde_json::json!({}));
        }
        results.finish()
    }
}
