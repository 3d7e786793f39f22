//! What is known of one point.

use super::current::CurrentLabels;
use super::request::{Shared, query};
use crate::base::error::{Error, Result};
use crate::formats::write::printable;
use crate::insight::{self, Corpus, PointSummary};
use crate::serve::answer::{Answer, Refusal, ok};
use crate::serve::bodies::Posted;
use crate::serve::readers::{Readers, Snapshot};
use crate::store::texts::text_of;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use serde::Deserialize;
use serde_json::json;

const MOST_LOOKED_UP: usize = 500;
const NEIGHBOURS: usize = 6;

#[derive(Deserialize)]
struct ById {
    id: String,
}

/// Answers with what `describe` says of the point that the query names, or with 404.
async fn about<T: ToString + Send + 'static>(
    readers: &Readers,
    uri: &Uri,
    describe: impl FnOnce(&Snapshot, PointSummary) -> Result<T> + Send + 'static,
) -> Answer {
    let ById { id } = query(uri)?;
    let absent = format!("the store has no point with the id `{}`", printable(&id));
    let found = readers.read(move |snapshot| {
        snapshot.corpus.find(&snapshot.corpus.key(&id))?.map(|point| describe(snapshot, point)).transpose()
    });
    ok(found.await?.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, absent))?)
}

pub(super) async fn point(State(service): Shared, uri: Uri) -> Answer {
    about(&service.lookups, &uri, |snapshot, point| CurrentLabels::read(snapshot)?.show(&point)).await
}

/// For a list of ids, each one's point, or null.
pub(super) async fn lookup(State(service): Shared, body: Body) -> Answer {
    let ids: Vec<String> = Posted::receive(body, &service.scratch).await?.parse()?;
    if ids.len() > MOST_LOOKED_UP {
        return Err(Error::input(format_args!("at most {MOST_LOOKED_UP} ids can be looked up at once")).into());
    }
    let points = service.lookups.read(move |snapshot| {
        let labels = CurrentLabels::read(snapshot)?;
        let corpus = &snapshot.corpus;
        let show = |id: &String| corpus.find(&corpus.key(id))?.map(|point| labels.show(&point)).transpose();
        ids.iter().map(show).collect::<Result<Vec<_>>>()
    });
    ok(json!(points.await?))
}

/// A store without texts has only the excerpt.
pub(super) async fn text(State(service): Shared, uri: Uri) -> Answer {
    about(&service.lookups, &uri, |Snapshot { corpus, .. }, PointSummary { id, title, excerpt, .. }| {
        let Some(kept) = text_of(corpus.worker, &corpus.store, &corpus.key(&id))? else {
            let is_whole = !excerpt.ends_with('…');
            return Ok(json!({ "id": id, "title": title, "text": excerpt, "link_lines": [], "is_whole": is_whole }));
        };
        let is_whole = kept.text.chars().filter(|it| !it.is_ascii_whitespace()).count() >= kept.length as usize;
        Ok(json!({ "id": id, "title": title, "text": kept.text, "link_lines": kept.link_lines, "is_whole": is_whole }))
    })
    .await
}

pub(super) async fn explain(State(service): Shared, uri: Uri) -> Answer {
    about(&service.scoring, &uri, |snapshot, point| {
        let Corpus { worker, store, .. } = &snapshot.corpus;
        let job = insight::Explain { id: point.id, against: None, count: 0 };
        serde_json::to_string(&insight::explain(*worker, store.fork(), &job)?).map_err(Error::failure)
    })
    .await
}

pub(super) async fn neighbours(State(service): Shared, uri: Uri) -> Answer {
    about(&service.scoring, &uri, |snapshot, point| {
        let labels = CurrentLabels::read(snapshot)?;
        let mut all = Vec::new();
        for neighbour in insight::neighbours_of(&snapshot.corpus, &snapshot.corpus.key(&point.id), NEIGHBOURS)? {
            let mut shown = labels.show(&neighbour.point)?;
            shown["is_linked"] = neighbour.is_linked.into();
            shown["shared"] = neighbour.shared.into();
            all.push(shown);
        }
        Ok(json!(all))
    })
    .await
}
