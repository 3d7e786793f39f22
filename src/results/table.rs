//! The table of results: a row for each point.

use super::Solution;
use super::ordered::{RowSink, write_in_order};
use crate::error::Result;
use crate::model::point::probabilities;
use crate::patch::{Decided, View};
use crate::store::Store;
use crate::worker::Worker;
use crate::write::{Cell, Column, Encoder, Format, Output};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Results")]
pub(crate) struct OutputOptions {
    /// Where the results go; replaced only on success [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The results' format [default: by the file's extension, or tsv]
    #[arg(long)]
    pub format: Option<Format>,
    /// Add a column p:CLASS for each class, with the solver's distribution
    #[arg(long)]
    pub probabilities: bool,
}

impl OutputOptions {
    /// Fails now, not after the work, if the file cannot be written.
    pub fn check(&self, worker: Worker) -> Result<()> {
        self.output.iter().filter(|_| worker.team.is_root()).try_for_each(|path| crate::write::check_writable(path))
    }
}

pub(crate) struct ResultTable<'a> {
    worker: Worker<'a>,
    solution: &'a Solution,
    probabilities: bool,
    encoder: Encoder,
    /// Only the first worker has one.
    output: Option<Output>,
}

impl<'a> ResultTable<'a> {
    /// The first worker's options count. Collective.
    pub fn create(worker: Worker<'a>, solution: &'a Solution, options: &OutputOptions) -> Result<Self> {
        let path = options.output.as_deref();
        let (format, probabilities) =
            worker.team.from_root(|| Ok((options.format.unwrap_or(Format::of(path)), options.probabilities)))?;
        let first = ["id", "label", "confidence", "status"]
            .map(|name| Column { name: name.into(), numeric: name == "confidence" });
        let classes = solution.classes.iter().filter(|_| probabilities);
        let columns: Vec<Column> = first
            .into_iter()
            .chain(classes.map(|class| Column { name: format!("p:{class}"), numeric: true }))
            .collect();
        let output = worker.team.is_root().then(|| Output::create(path, format, &columns)).transpose()?;
        Ok(Self { worker, solution, probabilities, encoder: Encoder::new(format, &columns), output })
    }

    /// Writes all of the store's points. Collective.
    pub fn write(&mut self, store: &Store) -> Result<()> {
        let view = View::new(self.worker, store, self.solution.widths());
        self.write_rows(store, |shard, row| view.walk_outcomes(shard, |point, decided| row(point.id, decided)))
    }

    /// Writes the ids and outcomes that `rows` gives for each of this worker's shards. Collective.
    pub fn write_rows(
        &mut self,
        store: &Store,
        mut rows: impl FnMut(usize, &mut dyn FnMut(&str, Decided) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let Self { worker, solution, probabilities, encoder, output } = self;
        worker.progress.say("writing results");
        write_in_order(*worker, store.placement(*worker), encoder, output.as_mut(), |shard, sink| {
            rows(shard, &mut |id, decided| write_row(id, decided, &solution.classes, *probabilities, sink))
        })
    }

    /// Puts the file in place. Until then, an earlier one is as it was.
    pub fn finish(self) -> Result<()> {
        self.output.map_or(Ok(()), Output::finish)
    }
}

fn write_row(id: &str, decided: Decided, classes: &[String], with_probabilities: bool, sink: RowSink) -> Result<()> {
    let (verdict, class) = (decided.verdict, decided.verdict.class());
    let cells = [
        Cell::Text(id),
        class.map_or(Cell::Empty, |class| Cell::Text(&classes[class])),
        class.map_or(Cell::Empty, |_| Cell::Number(verdict.confidence.into())),
        Cell::Text(verdict.status().name()),
    ];
    match with_probabilities {
        true => {
            sink(&cells.into_iter().chain(probabilities(decided.log_ratios).map(Cell::Precise)).collect::<Vec<_>>())
        }
        false => sink(&cells),
    }
}
