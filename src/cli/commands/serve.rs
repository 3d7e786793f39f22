//! `inforeg serve`.

use crate::base::error::{Error, Result};
use crate::cli::reply::Reply;
use crate::commands::{LabelSource, Resources};
use crate::runtime::cluster::ClusterOptions;
use crate::runtime::memory::Size;
use crate::serve;
use std::path::PathBuf;

/// Serve a web page for exploring and labelling, and JSON routes; INFOREG_TOKEN sets their token
#[derive(clap::Args)]
#[command(after_help = example!("serve --store crawl.store", "serve --model recipes.model"))]
pub(crate) struct Serve {
    /// The store
    #[arg(long, value_name = "DIR", required_unless_present = "model", conflicts_with = "model")]
    store: Option<PathBuf>,
    /// A file from `inforeg model`: answers /api/predict alone, without the page, and takes no labels
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Where to listen; port 0 takes any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8737")]
    listen: String,
    /// Another name by which clients reach the server, such as a proxy's; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Log as JSON Lines, with a line for each request; the token is never logged
    #[arg(long)]
    log_json: bool,
    /// Threads for a solve, or for a model's predictions [default: the cores available]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// The memory for a solve and for requests, such as 256M [default: half of what is available]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Where temporary files go; choose a real disk [default: $TMPDIR, or /tmp, or /var/tmp if /tmp is memory]
    #[arg(long, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl Serve {
    pub fn execute(self) -> Result<Reply> {
        let token = std::env::var_os("INFOREG_TOKEN").map(|token| token.to_string_lossy().into_owned());
        if token.as_ref().is_some_and(|token| token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Error::input("INFOREG_TOKEN must be ASCII without spaces, and not empty"));
        }
        let cluster = ClusterOptions { workers: self.workers, ..ClusterOptions::default() };
        let resources = Resources { cluster, memory: self.memory, temp_dir: self.temp_dir, shared: None };
        let Self { store, model, listen, allow_host, log_json, .. } = self;
        let source = model.map_or_else(|| LabelSource::Store(store.unwrap_or_default()), LabelSource::Model);
        serve::serve(serve::Options { source, listen, allowed_hosts: allow_host, token, log_json, resources })?;
        Ok(Reply::default())
    }
}
