//! The state of the store and of the server.

use super::request::Shared;
use crate::base::error::{Error, Result};
use crate::formats::tables::LabelForm;
use crate::insight::{Corpus, Interval, Notes};
use crate::learn::labels::PendingLabels;
use crate::serve::answer::{Answer, Refusal, ok};
use crate::serve::metrics::Figure;
use crate::serve::readers::Snapshot;
use crate::store::{FamilySource, Status};
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_64;

pub(super) async fn health(State(service): Shared) -> Answer {
    // The cause names paths, and this route needs no token.
    let unready = |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be read");
    service.lookups.read(|_| Ok(())).await.map_err(unready)?;
    ok(json!({ "status": "ok" }))
}

pub(super) async fn status(State(service): Shared) -> Answer {
    // Taken first, so that an empty inbox means that the store has its labels.
    let inbox = service.inbox.state().clone();
    let waiting = inbox.classes.clone();
    let mut status = service.lookups.read(move |snapshot| describe(snapshot, &waiting)).await?;
    status["solving"] = (inbox.is_solving || inbox.batches > 0).into();
    status["pending_classes"] = json!(inbox.classes);
    status["problem"] = json!(inbox.problem);
    ok(status)
}

fn describe(snapshot: &Snapshot, waiting_classes: &BTreeSet<String>) -> Result<Value> {
    let Snapshot { corpus, folder, stamp } = snapshot;
    let mut notes = Notes::read(folder)?;
    let noted = notes.classes.clone();
    notes.place_classes(corpus, waiting_classes);
    if notes.classes != noted {
        // A store that cannot be written to can still be browsed, and its slots come out the same each time.
        let _ = Notes::edit(folder, |notes| Ok(notes.place_classes(corpus, waiting_classes)));
    }
    let sizes = BTreeMap::from_iter(corpus.class_sizes());
    let mut choices = Vec::new();
    for name in notes.place_classes(corpus, waiting_classes) {
        let note = &notes.classes[&name];
        let points = sizes.get(&name).copied().flatten();
        choices.push(json!({ "name": name, "slot": note.slot, "description": note.description, "points": points }));
    }
    let model = corpus.model();
    let validation = model.and_then(|model| model.validation.as_ref()).filter(|held| held.labels > 0);
    let held_back =
        validation.map(|held| json!({ "labels": held.labels, "error": Interval::wilson(held.errors, held.labels) }));
    let kind = match corpus.config.label_form() {
        LabelForm::Numbers => "numbers",
        LabelForm::Parts => "parts",
        _ if corpus.config.pool.multi_label => "sets",
        _ => "classes",
    };
    let state = json!([format!("{stamp:?}"), PendingLabels::names(folder)?, notes]);
    let path = folder.canonicalize().unwrap_or_default();
    let word_families = corpus.store.metadata.families.iter().filter(|it| it.source == FamilySource::PageWords);
    let class = |(name, points)| json!({ "name": name, "points": points });
    Ok(json!({
        "store": format!("{:016x}", xxh3_64(path.as_os_str().as_encoded_bytes())),
        "name": path.file_name().unwrap_or_default().to_string_lossy(),
        "generation": corpus.store.generation(),
        "revision": format!("{:016x}", xxh3_64(state.to_string().as_bytes())),
        "points": corpus.store.metadata.corpus_points(),
        "noun": corpus.noun(),
        "label_kind": kind,
        "has_model": model.is_some(),
        "has_encoder": corpus.config.encoder.model().is_some(),
        "classes": Vec::from_iter(corpus.class_sizes().into_iter().map(class)),
        "choices": choices,
        "background": corpus.config.background.class(),
        "word_families": Vec::from_iter(word_families.map(|family| &family.name)),
        "given": given(corpus),
        "held_back": held_back,
        "least_labels": (corpus.config.validation.folds > 0).then_some(corpus.config.validation.least_labels),
        "warnings": model.map_or(&[][..], |model| &model.fit.warnings),
    }))
}

fn given(corpus: &Corpus) -> u64 {
    corpus.results.as_ref().map_or(0, |solution| solution.census.with_status(Status::Given))
}

pub(super) async fn metrics(State(service): Shared) -> Answer {
    let counts = service.lookups.read(|Snapshot { corpus, .. }| {
        Ok([corpus.store.generation(), corpus.store.metadata.corpus_points(), given(corpus)])
    });
    let [generation, points, given] = counts.await?.map(|count| count as f64);
    let inbox = service.inbox.state().clone();
    let figure = |name, help, value| Figure { name, help, value };
    let figures = [
        figure("generation", "The store's last commit.", generation),
        figure("points", "Points in the store.", points),
        figure("given", "Points with a given label.", given),
        figure("pending_batches", "Batches of labels that wait.", inbox.batches as f64),
        figure("solves_total", "Solves finished.", inbox.solves as f64),
        figure("solve_failures_total", "Solves that failed or met a lock.", inbox.failures as f64),
        figure("last_solve_seconds", "How long the last solve took.", inbox.last_seconds),
    ];
    Ok(service.gate.metrics.answer(&figures).map_err(Error::failure)?)
}
