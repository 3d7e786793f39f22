//! Reads the documents of `--examples`, each of which becomes a labelled page under a key of its own.

use super::edit::check_cell_as;
use super::stored::{NewLabels, count_class};
use crate::base::error::{Error, Result};
use crate::config::Config;
use crate::formats::Tally;
use crate::formats::pages::{
    self, Capture, Content, DocumentReader, OnLoss, OrderedReader, PageFile, ReadOptions, UNDATED, host,
};
use crate::formats::remote;
use crate::formats::tables::{ClassCounts, LabelForm, TableOptions, check_classes, labels_in_field};
use crate::ingest::crawl::Captures;
use crate::runtime::worker::Worker;
use crate::store::{StoreMetadata, example_key};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_128;

const LABEL: &str = "label";
/// About what an example's key and labels take, until all are read.
const BYTES_PER_EXAMPLE: usize = 400;

impl<'a> NewLabels<'a> {
    /// Takes the examples in the first worker's files in place of the store's, and gives their pages to `captures`.
    /// Without such files, it does nothing. Collective.
    pub fn read_examples(
        &mut self,
        paths: &[PathBuf],
        config: &Config,
        options: &TableOptions,
        metadata: &StoreMetadata,
        captures: &mut Captures<'a>,
    ) -> Result<()> {
        let worker = self.worker;
        self.replaces_examples = worker.team.from_root(|| {
            if paths.is_empty() {
                return Ok(false);
            }
            if !metadata.normalised {
                return Err(Error::input(
                    "--examples are documents, and can teach only a corpus of pages or documents",
                ));
            }
            let mut reader = ExampleReader::new(worker, config, options, metadata, captures)?;
            for path in paths {
                reader.read_input(path)?;
            }
            let ExampleReader { by_key, tally, tables, .. } = reader;
            let mut counts = ClassCounts::new();
            for (key, labels) in &by_key {
                // Public data sets hold copies that disagree, and no row of theirs is the one to mend.
                let is_mix = tables.label_form == LabelForm::Classes && !tables.is_multi_label;
                let probability = if is_mix { 1.0 / labels.len() as f32 } else { 1.0 };
                for label in labels {
                    self.add(metadata, key, label, probability)?;
                    if tables.label_form == LabelForm::Classes {
                        count_class(&mut counts, label);
                    }
                }
            }
            check_classes(&counts, &[], &tables).map_err(|why| Error::input(format_args!("--examples: {why}")))?;
            self.note_file(counts, tables, tally);
            Ok(true)
        })?;
        Ok(())
    }
}

struct ExampleReader<'a, 'w> {
    worker: Worker<'w>,
    options: ReadOptions,
    tables: TableOptions,
    captures: &'a mut Captures<'w>,
    /// Each example's labels. Copies of one document are one example.
    by_key: BTreeMap<String, BTreeSet<String>>,
    tally: Tally,
}

impl<'a, 'w> ExampleReader<'a, 'w> {
    fn new(
        worker: Worker<'w>,
        config: &Config,
        options: &TableOptions,
        metadata: &StoreMetadata,
        captures: &'a mut Captures<'w>,
    ) -> Result<Self> {
        let flagged = options.column.iter().filter(|(role, _)| role == LABEL).map(|(_, name)| name.as_str());
        // `--column` may be meant for the corpus or the labels alone, so the examples need not have those names.
        let label_names = Vec::from_iter(flagged.chain([LABEL]));
        let columns = [&metadata.columns[..], &options.column].concat();
        let lenient = TableOptions { column: Vec::new(), ..options.remembering(&columns) };
        let memory = worker.memory.workspace();
        let read = ReadOptions::new(&config.pages, &lenient, metadata.reading_rules, OnLoss::Stop, memory)?;
        let mut tally = Tally::default();
        tally.found_columns.extend(label_names.iter().map(|name| crate::formats::UsedColumn::new(LABEL, name)));
        Ok(Self {
            worker,
            options: read.keeping_texts(metadata.text_characters).for_examples(&label_names),
            tables: config.label_options(options),
            captures,
            by_key: BTreeMap::new(),
            tally,
        })
    }

    /// Reads a file, or a folder of them.
    fn read_input(&mut self, path: &Path) -> Result<()> {
        let mut tally = Tally::default();
        for file in pages::list(&[remote::resolve(path)?])? {
            self.read_file(&file, &mut tally)?;
        }
        self.tally.merge_from(path, tally);
        Ok(())
    }

    fn read_file(&mut self, file: &PageFile, tally: &mut Tally) -> Result<()> {
        let Self { worker, options, tables, captures, by_key, .. } = self;
        let path = &file.source.path;
        let Some(mut chunks) = OrderedReader::open(file, options, &Default::default(), tally)? else { return Ok(()) };
        let mut documents = DocumentReader::new(options);
        let mut rows = 0;
        let mut has_label_field = false;
        while let Some(chunk) = chunks.next(file, options, tally)? {
            worker.team.check()?;
            worker.memory.require(by_key.len() * BYTES_PER_EXAMPLE, "so many --examples")?;
            for row in 0..chunk.len() {
                rows += 1;
                let Some(capture) = documents.read(file, &chunk, row, tally)? else { continue };
                let Content::Page(page) = &capture.content else { continue };
                has_label_field |= page.label.is_some();
                let fault = |why: &dyn std::fmt::Display| Error::at(path, chunk.position(row), why);
                let labels = labels_in_field(page.label.as_deref().unwrap_or_default(), tables);
                if labels.len() > 1 && tables.label_form == LabelForm::Classes && !tables.is_multi_label {
                    return Err(fault(
                        &"the example has several labels; give --multi-label if a point can have several",
                    ));
                }
                if labels.is_empty() || (page.title.is_empty() && page.body.is_empty()) {
                    tally.pages -= 1;
                    tally.skip(if labels.is_empty() { "example without a label" } else { "example without words" }, 1);
                    continue;
                }
                let example = as_example(capture, format!("example {}:{rows}", file.id()));
                if !by_key.contains_key(&example.key) {
                    captures.push(&example, 0, false)?;
                }
                for label in labels {
                    check_cell_as(tables.label_form, label).map_err(|why| fault(&why))?;
                    by_key.entry(example.key.clone()).or_default().insert(label.to_owned());
                }
            }
        }
        if rows > 0 && !has_label_field {
            return Err(Error::input(format_args!(
                "{}: no document has the field `{LABEL}`, which examples need; --column label=NAME names another",
                path.display()
            )));
        }
        Ok(())
    }
}

/// The same page under a key that no page of the corpus has, so that it can replace none. It keeps its URL's words.
fn as_example(capture: &Capture, id: String) -> Capture {
    let url = if host(&capture.address).is_empty() { "" } else { &capture.address };
    let mut digested = url.to_owned();
    if let Content::Page(page) = &capture.content {
        digested.extend(["\n", &page.title, "\n", &page.body]);
    }
    let key = example_key(xxh3_128(digested.as_bytes()));
    let address = if url.is_empty() { key.clone() } else { url.to_owned() };
    Capture { key, id, address, date: UNDATED, order: 0, digest: 0, content: capture.content.clone() }
}
