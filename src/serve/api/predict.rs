//! The routes that label posted documents.

use super::request::{Shared, blocking};
use crate::base::error::Error;
use crate::serve::answer::{Answer, Refusal, ok};
use crate::serve::bodies::Posted;
use crate::serve::gate::Gate;
use crate::serve::predictor::Predictor;
use crate::serve::routes::Routes;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use serde_json::json;
use std::sync::{Arc, PoisonError};
use tokio::sync::Semaphore;

pub(super) async fn with_store(State(service): Shared, body: Body) -> Answer {
    let body = Posted::receive(body, &service.scratch).await?;
    let shared = Arc::clone(&service);
    let results = service.scoring.read(move |snapshot| {
        let corpus = &snapshot.corpus;
        if !corpus.has_pages() {
            return Err(Error::input("documents can be labelled only by a store of pages"));
        }
        let Some(model) = corpus.model() else { return body.for_each_item("documents", |_| Ok(())).map(|()| None) };
        let mut kept = shared.predictor.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|(stamp, _)| *stamp != snapshot.stamp);
        let predictor = match &*kept {
            Some((_, predictor)) => Arc::clone(predictor),
            None => Arc::new(Predictor::of_store(corpus, model, &shared.inbox)?),
        };
        *kept = Some((snapshot.stamp, Arc::clone(&predictor)));
        drop(kept);
        predictor.answer(body, &shared.gate).map(Some)
    });
    results.await?.ok_or_else(|| Refusal::new(StatusCode::CONFLICT, "the store needs labels of two classes first"))
}

/// What the requests of `serve --model` share.
pub(crate) struct ModelService {
    pub predictor: Predictor,
    pub gate: Arc<Gate>,
    /// One for each worker, so that the budget holds.
    pub turns: Arc<Semaphore>,
}

impl ModelService {
    pub fn routes() -> Routes<Self> {
        type Shared = State<Arc<ModelService>>;
        let health = async |State(service): Shared| ok(json!({ "status": "ok", "model": service.predictor.digest }));
        let metrics =
            async |State(service): Shared| -> Answer { Ok(service.gate.metrics.answer(&[]).map_err(Error::failure)?) };
        vec![("/healthz", get(health)), ("/metrics", get(metrics)), ("/api/predict", post(with_model))]
    }
}

async fn with_model(State(service): State<Arc<ModelService>>, body: Body) -> Answer {
    let body = Posted::receive(body, &service.predictor.scratch).await?;
    let turn = Arc::clone(&service.turns).acquire_owned().await.map_err(Error::failure)?;
    let answer = blocking(move || {
        let _turn = turn;
        service.predictor.answer(body, &service.gate)
    });
    Ok(answer.await?)
}
