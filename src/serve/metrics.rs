//! Counts of requests and of the documents that they had labelled, in Prometheus's text format.

use crate::results::Unfamiliar;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

const BUCKET_SECONDS: [f64; 9] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10.0];
/// The share of unfamiliar documents is that of about this many of the latest.
const RECENT_DOCUMENTS: u64 = 1000;

#[derive(Default)]
pub(super) struct Metrics {
    /// By the routes' patterns, so that no client can make it grow.
    routes: Mutex<BTreeMap<String, Route>>,
    documents: Mutex<Documents>,
}

/// Those that a model labelled which can tell the unfamiliar.
#[derive(Default)]
struct Documents {
    all: u64,
    unfamiliar: u64,
    recent: Unfamiliar,
    has_warned: bool,
}

#[derive(Default)]
struct Route {
    by_status: BTreeMap<u16, u64>,
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

/// One figure that is not about requests.
pub(super) struct Figure {
    /// A counter's ends in `_total`.
    pub name: &'static str,
    pub help: &'static str,
    pub value: f64,
}

impl Metrics {
    pub fn count(&self, route: &str, status: u16, seconds: f64) {
        let mut routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);
        let route = routes.entry(route.to_owned()).or_default();
        *route.by_status.entry(status).or_default() += 1;
        route.seconds += seconds;
        for (count, bound) in route.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
    }

    /// Gives a warning when the unfamiliar become notable, and no other while they stay so.
    pub fn count_documents(&self, new: Unfamiliar) -> Option<String> {
        let mut documents = self.documents.lock().unwrap_or_else(PoisonError::into_inner);
        if documents.recent.read > RECENT_DOCUMENTS {
            documents.has_warned &= documents.recent.is_notable();
            documents.recent.fade_to(RECENT_DOCUMENTS / 2);
        }
        documents.all += new.read;
        documents.unfamiliar += new.count;
        documents.recent = std::mem::take(&mut documents.recent).merge(new);
        let warning = if documents.has_warned { None } else { documents.recent.warning() };
        documents.has_warned |= warning.is_some();
        warning
    }

    /// None before the first document.
    fn of_documents(&self) -> Option<[Figure; 3]> {
        let documents = self.documents.lock().unwrap_or_else(PoisonError::into_inner);
        let figure = |name, help, value| Figure { name, help, value };
        Some([
            figure("documents_total", "Documents that were judged familiar or not.", documents.all as f64),
            figure("unfamiliar_total", "Documents unlike the labelled ones.", documents.unfamiliar as f64),
            figure("unfamiliar_share", "Their share of the latest documents.", documents.recent.share()?),
        ])
    }

    pub fn answer(&self, figures: &[Figure]) -> Result<Response, std::fmt::Error> {
        let mut out = String::new();
        for Figure { name, help, value } in figures.iter().chain(self.of_documents().iter().flatten()) {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(out, "# HELP inforeg_{name} {help}\n# TYPE inforeg_{name} {kind}\ninforeg_{name} {value}")?;
        }
        let routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);
        writeln!(out, "# HELP inforeg_requests_total Requests answered.\n# TYPE inforeg_requests_total counter")?;
        for (path, route) in routes.iter() {
            for (status, count) in &route.by_status {
                writeln!(out, "inforeg_requests_total{{route=\"{path}\",status=\"{status}\"}} {count}")?;
            }
        }
        writeln!(out, "# HELP inforeg_request_seconds Time to answer.\n# TYPE inforeg_request_seconds histogram")?;
        for (path, route) in routes.iter() {
            let all: u64 = route.by_status.values().sum();
            for (bound, count) in BUCKET_SECONDS.iter().zip(route.within) {
                writeln!(out, "inforeg_request_seconds_bucket{{route=\"{path}\",le=\"{bound}\"}} {count}")?;
            }
            writeln!(out, "inforeg_request_seconds_bucket{{route=\"{path}\",le=\"+Inf\"}} {all}")?;
            writeln!(out, "inforeg_request_seconds_sum{{route=\"{path}\"}} {}", route.seconds)?;
            writeln!(out, "inforeg_request_seconds_count{{route=\"{path}\"}} {all}")?;
        }
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], out).into_response())
    }
}
