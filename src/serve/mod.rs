//! The workbench's web page and JSON routes. The async runtime stays in this folder.
//!
//! `connections` accepts clients, the `gate` checks each request, and `api` answers it. Reading is done by `readers`,
//! threads that hold the last committed state of the store. `inbox` puts new labels on disk, and solves behind them.

mod answer;
mod api;
mod bodies;
mod connections;
mod gate;
mod guard;
mod inbox;
mod log;
mod metrics;
mod page_files;
mod predictor;
mod readers;
mod routes;
mod service;

use crate::base::error::{Error, OnPath, Result};
use crate::commands::{LabelSource, Resources};
use api::predict::ModelService;
use gate::Gate;
use guard::Guard;
use log::Log;
use page_files::PAGE_FILES;
use predictor::Predictor;
use serde_json::json;
use service::Service;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;

pub(crate) struct Options {
    pub source: LabelSource,
    pub listen: String,
    pub allowed_hosts: Vec<String>,
    /// Without one, the server makes its own.
    pub token: Option<String>,
    pub log_json: bool,
    pub resources: Resources,
}

/// Returns when the process is interrupted.
pub(crate) fn serve(options: Options) -> Result<()> {
    let Options { source, listen, mut allowed_hosts, token, log_json, resources } = options;
    let log = Log { is_json: log_json };
    // A folder that is no store, a file that is no model, or too small a budget is refused before any client is let in.
    let (LabelSource::Store(path) | LabelSource::Model(path)) = source.clone();
    let opened = resources.run(None, move |worker| {
        worker.memory.tune_allocator();
        let mut predictor = None;
        match &source {
            LabelSource::Store(folder) => _ = crate::insight::Corpus::open(worker, folder)?,
            LabelSource::Model(_) if !worker.team.is_root() => {}
            LabelSource::Model(file) => predictor = Some(Predictor::of_file(file, worker.memory)?),
        }
        Ok((worker.memory.clone(), worker.team.size(), predictor))
    })?;
    let (memory, workers, predictor) = opened.ok_or_else(|| Error::failure("internal error: nothing was opened"))?;
    let refused = |cause| Error::input(format_args!("cannot listen on {listen}: {cause}"));
    let listener = TcpListener::bind(&listen).map_err(refused)?;
    let mut address = listener.local_addr().map_err(Error::failure)?;
    if !address.ip().is_loopback() {
        log.event("warning", "other machines can connect, and the traffic is not encrypted", json!({}));
    }
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let made = if token.is_none() { Some(new_token()?) } else { None };
    let url = format!("http://{address}/");
    // A JSON log is kept and read by others, so it only says where the token is.
    let token_file = match &made {
        Some(token) if log_json => Some(private_file(memory.scratch(), token)?),
        _ => None,
    };
    let advice = if predictor.is_some() { format!("post to {url}api/predict") } else { format!("open {url}") };
    let message = match (&token_file, &made) {
        (Some(file), _) => format!("{advice}; the token is in {}", file.path().display()),
        (None, Some(token)) if predictor.is_some() => format!("{advice}; the token is {token}"),
        // Browsers do not send the fragment, so the token reaches no proxy's log.
        (None, Some(token)) => format!("{advice}#token={token}"),
        (None, None) => advice,
    };
    let fields = json!({ "url": url, "token_file": token_file.as_ref().map(|file| file.path().to_string_lossy()) });
    allowed_hosts.push(listen.clone());

    let guard = Guard::new(&token.or(made).unwrap_or_default(), &allowed_hosts);
    let gate = Arc::new(Gate { guard, metrics: Default::default(), log });
    let mut solver = None;
    let router = if let Some(predictor) = predictor {
        let service = ModelService { predictor, gate: Arc::clone(&gate), turns: Arc::new(Semaphore::new(workers)) };
        routes::router(gate, Arc::new(service), ModelService::routes(), &[])
    } else {
        let service = Arc::new(Service::start(path, &memory, workers, Arc::clone(&gate))?);
        let shared = Arc::clone(&service);
        let solve = move || shared.inbox.solve_behind(&shared.solving, log);
        solver = Some(std::thread::Builder::new().spawn(solve).map_err(Error::failure)?);
        routes::router(gate, service, api::routes(), PAGE_FILES)
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    log.event("listening", &message, fields);
    runtime.map_err(Error::failure)?.block_on(connections::accept(listener, router))?;
    // An interrupted solve clears up its files. Its labels stay on disk for the next writer.
    if let Some(solver) = solver {
        let _ = solver.join();
    }
    log.event("stopped", "stopped", json!({}));
    Ok(())
}

/// A file that only this user can read, and that is deleted when it is dropped.
fn private_file(scratch: &Path, text: &str) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix_in("inforeg-token-", scratch).on(scratch)?;
    file.write_all(text.as_bytes()).on(scratch)?;
    Ok(file)
}

fn new_token() -> Result<String> {
    let half = || getrandom::u64().map_err(Error::failure);
    Ok(format!("{:016x}{:016x}", half()?, half()?))
}
