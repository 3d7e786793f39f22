//! Labels a chunk's documents, and encodes those that are chosen.

use super::request::Apply;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::folder::partition_of;
use crate::formats::pages::{Capture, Chunk, DocumentReader, Holding, PageFile, ReadOptions, Table};
use crate::formats::write::rows::{Columns, Piece, RowEncoder, RowFormat, WarcRecord, first_member_named, stand_in};
use crate::model::coding::Coding;
use crate::results::{Cut, Unfamiliar};
use crate::store::codec::hash;
use crate::store::patch::Outcome;
use crate::update::{Answer, Labeller, Rereader, StoredResults};
use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray, UInt64Array};
use arrow_select::take::take_record_batch;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The status of a row that could not be read as a document, and is kept all the same.
const SKIPPED: &str = "skipped";

/// What a worker has done.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Counts {
    pub tally: Tally,
    pub labels: BTreeMap<String, u64>,
    pub statuses: BTreeMap<String, u64>,
    /// How many documents the store held.
    pub stored: u64,
    /// How many the encoder read.
    pub encoded: u64,
    pub written: u64,
    pub outputs: u64,
    pub done_before: u64,
    pub unfamiliar: Unfamiliar,
    /// Why inputs got no output, by the numbers of their jobs.
    pub faults: BTreeMap<usize, Error>,
}

impl Counts {
    pub fn lost(&self) -> u64 {
        self.tally.lost.values().sum()
    }

    pub fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        for (label, count) in other.labels {
            add(&mut self.labels, &label, count);
        }
        for (status, count) in other.statuses {
            add(&mut self.statuses, &status, count);
        }
        self.stored += other.stored;
        self.unfamiliar = std::mem::take(&mut self.unfamiliar).merge(other.unfamiliar);
        self.faults.extend(other.faults);
        self.encoded += other.encoded;
        self.written += other.written;
        self.outputs += other.outputs;
        self.done_before += other.done_before;
    }
}

fn add(counts: &mut BTreeMap<String, u64>, name: &str, more: u64) {
    if let Some(count) = counts.get_mut(name) {
        *count += more;
    } else {
        counts.insert(name.to_owned(), more);
    }
}

pub(super) struct Labelling<'a> {
    request: &'a Apply,
    labeller: &'a Labeller,
    stored: Option<&'a StoredResults>,
    rereader: Option<Arc<Rereader>>,
    pub read_options: ReadOptions,
    /// The columns of the label, the confidence, the status and the probabilities, and what finds each name in JSON.
    names: Vec<String>,
    finders: Vec<Finder<'static>>,
    /// The classes whose probabilities are written.
    scored: Vec<usize>,
    pub cut: Option<Cut>,
}

/// Where an output keeps the values of folders such as `year=2024`, in which its input lies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Partition {
    InPath,
    InRows,
}

/// A row that goes to the output.
struct Chosen {
    row: usize,
    /// Only of a page, which has no columns of its own.
    id: String,
    /// What is written in place of a JSON object that is broken or too large.
    stand_in: Option<Vec<u8>>,
    answer: Answer,
    /// Of all classes, if any is written. Empty for a row that is no document.
    probabilities: Vec<f64>,
}

/// Orders a cut's documents whose chances are equal.
pub(super) fn lot(page: &Capture, chunk: &Chunk, row: usize) -> u64 {
    if page.id.is_empty() { hash(&chunk.position(row).to_le_bytes()) } else { hash(page.id.as_bytes()) }
}

impl<'a> Labelling<'a> {
    pub fn new(
        request: &'a Apply,
        labeller: &'a Labeller,
        stored: Option<&'a StoredResults>,
        memory_per_thread: usize,
    ) -> Result<Self> {
        let solution = &labeller.description.solution;
        let coding = &solution.decider.coding;
        if matches!(coding, Coding::Numbers(_)) && (request.min_confidence.is_some() || !request.wanted.only.is_empty())
        {
            return Err(Error::input("--only and --min-confidence are for classes, and these labels are numbers"));
        }
        let cut = request.wanted.cut(solution)?;
        let classes = coding.outcomes(&solution.classes);
        let is_scored = |&class: &usize| request.probabilities || cut.as_ref().is_some_and(|cut| cut.class == class);
        let scored = Vec::from_iter((0..classes.len()).filter(is_scored));
        let names = ["label", "confidence", "status"].map(str::to_owned).into_iter();
        let names = names.chain(scored.iter().map(|&class| format!("p:{}", classes[class])));
        let names = Vec::from_iter(names.map(|name| format!("{}{name}", request.column_prefix)));
        let finder = |name: &String| Finder::new(&serde_json::Value::from(name.as_str()).to_string()).into_owned();
        let read_options = labeller.description.read_options(
            &request.inputs.table_options,
            request.inputs.on_loss,
            memory_per_thread,
        )?;
        Ok(Self {
            request,
            labeller,
            stored,
            rereader: None,
            read_options,
            finders: names.iter().map(finder).collect(),
            scored,
            cut,
            names,
        })
    }

    pub fn rereading(self, rereader: Arc<Rereader>) -> Self {
        let read_options = self.read_options.keeping_texts(self.labeller.description.pages.text_characters);
        Self { rereader: Some(rereader), read_options, ..self }
    }

    pub fn piece(
        &self,
        file: &PageFile,
        chunk: &Chunk,
        encoder: RowEncoder,
        partition: Partition,
        documents: &mut DocumentReader,
        counts: &mut Counts,
    ) -> Result<Piece> {
        let has_rows = !matches!(chunk.holding(), Holding::Archive | Holding::OnePage);
        let is_archive = encoder.format == RowFormat::Warc;
        if is_archive && self.request.wanted.only.is_empty() && self.request.min_confidence.is_none() {
            counts.tally.warn("a WARC holds no labels: choose pages with --only, or a table with --format".to_owned());
        }
        let within_file = |error: Error| error.within(file.source.path.display());
        let is_json = chunk.holding() == Holding::Objects;
        let mut columns = Columns::default();
        let mut chosen = Vec::with_capacity(chunk.len());
        for row in 0..chunk.len() {
            let page = documents.read(file, chunk, row, &mut counts.tally)?;
            if is_json && let Some(name) = first_member_named(chunk.block(row), &self.names, &self.finders) {
                return Err(Error::at(&file.source.path, chunk.position(row), name_is_taken(&name)));
            }
            let is_doubtful = is_json && page.is_none();
            let stand_in = if is_doubtful { stand_in(chunk.block(row), chunk.is_cut_short(row)) } else { None };
            if is_json && encoder.format != RowFormat::Jsonl {
                let object = stand_in.as_deref().unwrap_or(chunk.block(row));
                columns.add_row(object, encoder.format == RowFormat::Parquet).map_err(within_file)?;
            }
            let mut is_above_cut = self.cut.as_ref().map(|_| false);
            let mut probabilities = Vec::new();
            let answer = match page {
                Some(page) => {
                    let outcome = self.outcome(page, file, counts)?;
                    counts.unfamiliar.add(outcome.verdict);
                    if outcome.verdict.is_unfamiliar() {
                        let words = || self.labeller.unseen_words(page, file.is_page(&page.id));
                        counts.unfamiliar.offer(lot(page, chunk, row), words);
                    }
                    is_above_cut = self.cut.as_ref().map(|cut| cut.keeps((&outcome).into(), lot(page, chunk, row)));
                    if !self.scored.is_empty() {
                        probabilities = self.coding().probabilities(&outcome.log_ratios);
                    }
                    self.labeller.answer(&outcome, self.request.min_confidence)?
                }
                None if has_rows => Answer { status: SKIPPED.to_owned(), ..Answer::default() },
                None => continue,
            };
            self.count(&answer, counts);
            // In a WARC, a page without a label could not be told from the others.
            let is_unsure = is_archive && self.request.min_confidence.is_some() && answer.labels.is_empty();
            if is_above_cut.unwrap_or_else(|| self.is_wanted(&answer)) && !is_unsure {
                let id = page.filter(|_| !has_rows).map(|page| page.id.clone()).unwrap_or_default();
                chosen.push(Chosen { row, id, stand_in, answer, probabilities });
            }
        }
        counts.written += chosen.len() as u64;
        let mut constants = self.partition_values(file, chunk).map_err(within_file)?;
        if partition == Partition::InPath {
            constants.clear();
        }
        let added = self.added_columns(&chosen, !has_rows, &constants)?;
        self.encode(chunk, &chosen, columns, &added, encoder).map_err(within_file)
    }

    /// The columns and values that the file's folders give to its rows, and that the rows do not have themselves.
    fn partition_values(&self, file: &PageFile, chunk: &Chunk) -> Result<Vec<(String, String)>> {
        let folders = file.source.path.strip_prefix(&*file.input).ok().and_then(std::path::Path::parent);
        let names = folders.into_iter().flatten().filter(|_| chunk.holding() != Holding::OnePage);
        let mut values = Vec::from_iter(names.filter_map(|name| partition_of(&name.to_string_lossy())));
        if let Some((name, _)) = values.iter().find(|(name, _)| self.names.contains(name)) {
            return Err(Error::input(name_is_taken(name)));
        }
        values.retain(|(name, _)| match chunk.table() {
            Some(table) => table.rows.batch.column_by_name(name).is_none(),
            None if chunk.holding() == Holding::Objects && chunk.len() > 0 => {
                first_member_named(chunk.block(0), std::slice::from_ref(name), &[Finder::new(name)]).is_none()
            }
            None => true,
        });
        Ok(values)
    }

    pub fn outcome(&self, page: &Capture, file: &PageFile, counts: &mut Counts) -> Result<Outcome> {
        // A document without an id is no stored point.
        let stored = self.stored.filter(|_| !page.id.is_empty());
        let held = stored.map(|stored| stored.outcome_of_page(page)).transpose()?.flatten();
        counts.stored += u64::from(held.is_some());
        let rereader = self.rereader.as_ref().filter(|_| held.is_none());
        let mut outcome = held.unwrap_or_else(|| self.labeller.page(page, file.is_page(&page.id)));
        if let Some(rereader) = rereader
            && let Some(revised) = rereader.revise(page, &outcome)?
        {
            outcome = revised;
            counts.encoded += 1;
        }
        Ok(outcome)
    }

    fn coding(&self) -> &Coding {
        &self.labeller.description.solution.decider.coding
    }

    /// The classes in a label. A tree's label has one for each of its parts, and a number has none.
    fn classes<'b>(&self, answer: &'b Answer) -> impl Iterator<Item = &'b str> {
        let pieces = match self.coding() {
            Coding::Numbers(_) => 0,
            Coding::Tree(_) => usize::MAX,
            _ => 1,
        };
        answer.labels.iter().flat_map(move |label| label.splitn(pieces, ';'))
    }

    fn count(&self, answer: &Answer, counts: &mut Counts) {
        add(&mut counts.statuses, &answer.status, 1);
        for class in self.classes(answer) {
            add(&mut counts.labels, class, 1);
        }
    }

    fn is_wanted(&self, answer: &Answer) -> bool {
        let only = &self.request.wanted.only;
        only.is_empty() || self.classes(answer).any(|class| only.iter().any(|wanted| wanted == class))
    }

    fn encode(
        &self,
        chunk: &Chunk,
        chosen: &[Chosen],
        columns: Columns,
        added: &RecordBatch,
        encoder: RowEncoder,
    ) -> Result<Piece> {
        if encoder.format == RowFormat::Warc {
            let record = |one: &Chosen| WarcRecord { header: chunk.header(one.row), block: chunk.block(one.row) };
            return encoder.records(&Vec::from_iter(chosen.iter().map(record)));
        } else if chunk.holding() == Holding::Objects {
            let objects = chosen.iter().map(|one| one.stand_in.as_deref().unwrap_or(chunk.block(one.row)));
            return encoder.objects(&Vec::from_iter(objects), columns, added);
        }
        let Some(table) = chunk.table() else { return encoder.table(added, 0) };
        let all = &table.rows.batch;
        if let Some(name) = self.names.iter().find(|name| all.column_by_name(name).is_some()) {
            return Err(Error::input(name_is_taken(name)));
        }
        if chosen.len() == all.num_rows() {
            return encoder.columns(all, &table.source, added);
        }
        let rows = UInt64Array::from_iter_values(chosen.iter().map(|one| Table::row_of(chunk.block(one.row)) as u64));
        encoder.columns(&take_record_batch(all, &rows).map_err(Error::failure)?, &table.source, added)
    }

    fn added_columns(&self, chosen: &[Chosen], with_ids: bool, constants: &[(String, String)]) -> Result<RecordBatch> {
        let answers = || chosen.iter().map(|one| &one.answer);
        let labels = answers().map(|answer| (!answer.labels.is_empty()).then(|| answer.labels.join(";")));
        let labels: ArrayRef = match self.coding() {
            Coding::Numbers(_) => Arc::new(Float64Array::from_iter(labels.map(|label| label?.parse::<f64>().ok()))),
            _ => Arc::new(StringArray::from_iter(labels)),
        };
        // To four decimals, as in the results.
        let confidences = answers().map(|answer| answer.confidence.map(|confidence| (confidence * 1e4).round() / 1e4));
        let confidences: ArrayRef = Arc::new(Float64Array::from_iter(confidences));
        let statuses: ArrayRef = Arc::new(StringArray::from_iter_values(answers().map(|answer| &answer.status)));
        let mut columns: Vec<(&str, ArrayRef, bool)> = Vec::new();
        if with_ids {
            columns.push(("id", Arc::new(StringArray::from_iter_values(chosen.iter().map(|one| &one.id))), true));
        }
        for (name, value) in constants {
            let cells = std::iter::repeat_n(Some(value).filter(|value| !value.is_empty()), chosen.len());
            columns.push((name, Arc::new(StringArray::from_iter(cells)), true));
        }
        let probabilities = self.scored.iter().map(|&class| -> ArrayRef {
            Arc::new(Float64Array::from_iter(chosen.iter().map(|one| one.probabilities.get(class).copied())))
        });
        for (name, column) in self.names.iter().zip([labels, confidences, statuses].into_iter().chain(probabilities)) {
            columns.push((name, column, true));
        }
        RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::failure)
    }
}

fn name_is_taken(name: &str) -> String {
    format!("there is a column {name:?} already; give the new columns other names, as with --column-prefix inforeg_")
}
