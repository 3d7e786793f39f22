//! The files that `export`, `labels list`, `model` and `report` write.

use super::request::{Shared, query};
use crate::base::error::{Error, OnPath, Result};
use crate::commands;
use crate::insight::{self, ListLabels};
use crate::results::{OutputOptions, Target, Wanted};
use crate::serve::answer::Answer;
use crate::serve::bodies::file_answer;
use crate::serve::readers::Snapshot;
use axum::extract::State;
use axum::http::Uri;
use serde::Deserialize;
use std::fs::File;

#[derive(Deserialize)]
struct Download {
    what: Content,
    #[serde(default)]
    format: TableFormat,
    #[serde(default)]
    probabilities: bool,
    /// As the flags of `export`.
    only: Option<String>,
    recall: Option<f64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    Results,
    Labels,
    Model,
    Report,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TableFormat {
    #[default]
    Tsv,
    Csv,
    Jsonl,
    Parquet,
}

pub(super) async fn download(State(service): Shared, uri: Uri) -> Answer {
    let download: Download = query(&uri)?;
    if download.recall.is_some_and(|recall| !(recall > 0.0 && recall <= 1.0)) {
        return Err(Error::input("recall must be above 0 and at most 1").into());
    }
    let file = service.exports.read(move |snapshot| download.write(snapshot)).await?;
    // Never as HTML, so that the report is not shown with this server's origin.
    Ok(file_answer(file, "application/octet-stream").on(&service.scratch)?)
}

impl Download {
    /// The file is open, and already deleted.
    fn write(self, Snapshot { corpus, folder, .. }: &Snapshot) -> Result<File> {
        let worker = corpus.worker;
        let scratch = tempfile::tempdir_in(worker.memory.scratch()).on(worker.memory.scratch())?;
        let path = scratch.path().join(match (self.what, self.format) {
            (Content::Model | Content::Report, _) => "file",
            (_, TableFormat::Tsv) => "table.tsv",
            (_, TableFormat::Csv) => "table.csv",
            (_, TableFormat::Jsonl) => "table.jsonl",
            (_, TableFormat::Parquet) => "table.parquet",
        });
        let output = Some(path.clone());
        match self.what {
            Content::Results => {
                let options = OutputOptions { output, probabilities: self.probabilities, ..Default::default() };
                let wanted = Wanted { only: Vec::from_iter(self.only), target: self.recall.map(Target::Recall) };
                commands::export(worker, folder, &options, &wanted)?;
            }
            Content::Labels => {
                insight::list_labels(worker, &ListLabels { store: folder.clone(), output, force: false })?
            }
            Content::Model => _ = commands::model(worker, folder, &path)?,
            Content::Report => {
                let report = insight::report(worker, commands::open_current(worker, folder)?, folder)?;
                std::fs::write(&path, report).on(&path)?;
            }
        }
        worker.memory.trim();
        File::open(&path).on(&path)
    }
}
