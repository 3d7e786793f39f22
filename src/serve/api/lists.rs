//! Lists of points. The header `X-Total-Count` says how long the whole of one is.

use super::current::CurrentLabels;
use super::point;
use super::request::{Shared, query};
use crate::base::error::{Error, Result};
use crate::insight::{self, ClassFilter, Cluster, Notes, TextQuery};
use crate::serve::answer::{Answer, ok};
use crate::serve::readers::Snapshot;
use crate::serve::service::Service;
use crate::store::texts::text_of;
use axum::extract::State;
use axum::http::Uri;
use serde::Deserialize;
use serde_json::{Value, json};
use std::ops::Range;
use std::sync::{Arc, PoisonError};

const MOST_LISTED: usize = 500;
/// The keys of all rows before the offset are held in memory.
const MOST_OFFSET: usize = 20_000;

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    q: String,
    label: Option<String>,
    #[serde(default)]
    show: ClassFilter,
    /// From 1, in the order of `/api/explore`.
    cluster: Option<usize>,
    n: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Listing {
    fn rows(&self) -> Result<Range<usize>> {
        let count = self.n.unwrap_or(20);
        if !(1..=MOST_LISTED).contains(&count) {
            return Err(Error::input(format_args!("n must be from 1 to {MOST_LISTED}")));
        }
        if self.offset > MOST_OFFSET {
            return Err(Error::input(format_args!("offset must be at most {MOST_OFFSET}; the results have all rows")));
        }
        Ok(self.offset..self.offset + count)
    }
}

fn listed((points, total): (Vec<Value>, u64)) -> Answer {
    let mut answer = ok(json!(points))?;
    answer.headers_mut().insert("x-total-count", total.into());
    Ok(answer)
}

/// The points of a class or of a cluster, or else one point.
pub(super) async fn points(State(service): Shared, uri: Uri) -> Answer {
    let listing: Listing = query(&uri)?;
    let rows = listing.rows()?;
    if let Some(class) = listing.label {
        let found = service.searches.read(move |snapshot| {
            let found = insight::points_of_class(&snapshot.corpus, &class, listing.show, rows)?;
            Ok((CurrentLabels::read(snapshot)?.show_all(&found.points)?, found.total))
        });
        return listed(found.await?);
    }
    let Some(number) = listing.cluster else { return point::point(State(service), uri).await };
    let shared = Arc::clone(&service);
    let found = service.surveys.read(move |snapshot| {
        let clusters = clusters(&shared, snapshot)?;
        let unknown = || Error::input(format_args!("cluster must be from 1 to {}", clusters.len()));
        let keys = &clusters.get(number.wrapping_sub(1)).ok_or_else(unknown)?.sampled;
        let points = snapshot.corpus.find_all(&keys[rows.start.min(keys.len())..rows.end.min(keys.len())])?;
        Ok((CurrentLabels::read(snapshot)?.show_all(points.iter().flatten())?, keys.len() as u64))
    });
    listed(found.await?)
}

pub(super) async fn search(State(service): Shared, uri: Uri) -> Answer {
    let listing: Listing = query(&uri)?;
    let rows = listing.rows()?;
    let found = service.searches.read(move |snapshot| {
        let corpus = &snapshot.corpus;
        let found = insight::matches(corpus, &listing.q, rows)?;
        let mut shown = CurrentLabels::read(snapshot)?.show_all(&found.points)?;
        let query = TextQuery::parse(&listing.q);
        for (point, shown) in found.points.iter().zip(&mut shown) {
            let kept = text_of(corpus.worker, &corpus.store, &corpus.key(&point.id))?;
            shown["passage"] = query.passage(kept.as_ref().map_or(&point.excerpt, |kept| &kept.text)).into();
        }
        Ok((shown, found.total))
    });
    listed(found.await?)
}

/// Without the points whose labels still wait for a solve.
pub(super) async fn suggest(State(service): Shared, uri: Uri) -> Answer {
    let count = query::<Listing>(&uri)?.rows()?.len();
    let found = service.surveys.read(move |snapshot| {
        let waiting = CurrentLabels::read(snapshot)?.waiting().min(MOST_LISTED);
        let all = insight::offer(&snapshot.corpus, count + waiting)?;
        let mut shown = CurrentLabels::read(snapshot)?.show_all(all.iter().map(|found| &found.point))?;
        shown.retain(|point| point["given"] == json!([]));
        shown.truncate(count);
        Ok(shown)
    });
    ok(json!(found.await?))
}

pub(super) async fn explore(State(service): Shared) -> Answer {
    let shared = Arc::clone(&service);
    let found = service.surveys.read(move |snapshot| {
        let clusters = clusters(&shared, snapshot)?;
        let labels = CurrentLabels::read(snapshot)?;
        let mut all = Vec::new();
        for cluster in clusters.iter() {
            let examples = snapshot.corpus.find_all(&cluster.sampled[..cluster.examples.len()])?;
            let mut shown = json!(cluster);
            shown["example_points"] = labels.show_all(examples.iter().flatten())?.into();
            all.push(shown);
        }
        Ok(all)
    });
    ok(json!(found.await?))
}

/// They do not depend on the labels, so they are found again only when the points change.
fn clusters(service: &Service, snapshot: &Snapshot) -> Result<Arc<Vec<Cluster>>> {
    let metadata = &snapshot.corpus.store.metadata;
    let sizes = [metadata.corpus_points(), metadata.regions(), metadata.memberships()];
    let mut kept = service.clusters.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((their_sizes, clusters)) = &*kept
        && *their_sizes == sizes
    {
        return Ok(Arc::clone(clusters));
    }
    let clusters = Arc::new(insight::clusters(&snapshot.corpus.folded()?, None)?);
    *kept = Some((sizes, Arc::clone(&clusters)));
    Ok(clusters)
}

/// Without the labels that were confirmed, or whose change still waits for a solve.
pub(super) async fn disputed(State(service): Shared, uri: Uri) -> Answer {
    let rows = query::<Listing>(&uri)?.rows()?;
    let found = service.lookups.read(move |snapshot| {
        let labels = CurrentLabels::read(snapshot)?;
        let mut all = Vec::new();
        for dispute in insight::disputed(&snapshot.corpus, &Notes::read(&snapshot.folder)?, usize::MAX)? {
            if labels.of(&dispute.point.id)?.contains(&dispute.given) {
                let mut shown = labels.show(&dispute.point)?;
                shown["suggested"] = dispute.suggested.into();
                all.push(shown);
            }
        }
        let total = all.len() as u64;
        Ok((all.into_iter().take(rows.end).skip(rows.start).collect(), total))
    });
    listed(found.await?)
}
