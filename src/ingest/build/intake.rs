//! Reads the inputs, or an earlier store's sources, into shuffles. Builds and updates both start here.

use super::inputs::Inputs;
use super::resume::Resumption;
use super::sharing::{InputFile, share_out};
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::base::progress::BytesRead;
use crate::config::{Config, Grouping};
use crate::formats::pages::{self, Capture, Content, OnLoss, PageFeed, PageFile, ReadOptions};
use crate::formats::tables::{RowFeed, RowFile, RowKind, RowSink, TableOptions};
use crate::formats::{Source, Tally, remote};
use crate::ingest::cells::cell_name;
use crate::ingest::crawl::{self, Captures};
use crate::ingest::records::{PointShuffle, RecordKind, StoredRows, put_entry};
use crate::ingest::vectors::Arrivals;
use crate::runtime::worker::Worker;
use crate::store::codec::text;
use crate::store::patch::{View, Widths};
use crate::store::shuffle::Delivery;
use crate::store::{FamilySource, Relation, Store, StoreMetadata, is_example};
use hashbrown::HashSet;
use std::borrow::Cow;
use std::cell::RefCell;
use std::path::Path;

/// The reason under which a removal that finds no point is counted.
pub(crate) const ABSENT_REMOVAL: &str = "absent id to remove";
/// A run of rows of one point travels as one record, up to this size.
const LONGEST_RUN: usize = 32 << 10;

pub(crate) struct Intake<'a> {
    /// The metadata that the store will have, with the inputs' families added.
    pub metadata: StoreMetadata,
    pub points: PointShuffle<'a>,
    pub captures: Captures<'a>,
    pub vectors: Arrivals<'a>,
    /// Pages last captured before this date, in microseconds since 1970, are left out.
    pub expire_before: Option<i64>,
    /// Whether the stored examples are left out, since others take their place.
    pub replaces_examples: bool,
    /// This worker's.
    pub tally: Tally,
    /// Whether each page that is read gets a [`RecordKind::Asked`] record.
    asks: bool,
}

/// The key that finds the point with this id.
pub(crate) fn key_of<'a>(metadata: &StoreMetadata, id: &'a str) -> Cow<'a, str> {
    if metadata.normalised { metadata.reading_rules.key(id) } else { Cow::Borrowed(id) }
}

/// This node's shares of the files. Each table comes with its family.
#[derive(Default)]
struct Reading {
    pages: Vec<PageFile>,
    /// Where each of those stands among all the files, which does not depend on the number of nodes.
    page_places: Vec<u64>,
    /// How many of all the files of pages are remote.
    remote_files: usize,
    tables: Vec<(FamilyId, Source)>,
    bytes_read: BytesRead,
}

impl<'a> Intake<'a> {
    pub fn empty(worker: Worker<'a>, metadata: StoreMetadata) -> Self {
        Self {
            metadata,
            points: PointShuffle::new(worker),
            captures: Captures::new(worker),
            vectors: Arrivals::new(worker),
            expire_before: None,
            replaces_examples: false,
            tally: Tally::default(),
            asks: false,
        }
    }

    /// Reads `inputs`, which can differ between nodes, as additions to a store with this `metadata`. Collective.
    pub fn read(worker: Worker<'a>, inputs: &Inputs, config: &Config, metadata: StoreMetadata) -> Result<Self> {
        Self::empty(worker, metadata).read_all(worker, inputs, config, None)
    }

    /// The same for a new store, which starts with some `examples`. If it has a `folder`, a build from many files can
    /// be resumed. Collective.
    pub fn read_to_build(
        worker: Worker<'a>,
        inputs: &Inputs,
        examples: Captures<'a>,
        config: &Config,
        folder: Option<&Path>,
    ) -> Result<Self> {
        Self { captures: examples, ..Self::empty(worker, StoreMetadata::default()) }
            .read_all(worker, inputs, config, folder)
    }

    /// The same, with a record for each page, since one that the store holds already would otherwise leave no trace.
    pub fn read_to_predict(
        worker: Worker<'a>,
        inputs: &Inputs,
        config: &Config,
        metadata: StoreMetadata,
    ) -> Result<Self> {
        Self { asks: true, ..Self::empty(worker, metadata) }.read_all(worker, inputs, config, None)
    }

    /// About how much this worker has read.
    pub fn bytes(&self) -> u64 {
        self.points.bytes() + self.captures.pushed() + self.vectors.pushed()
    }

    fn read_all(mut self, worker: Worker<'a>, inputs: &Inputs, config: &Config, folder: Option<&Path>) -> Result<Self> {
        let metadata = &mut self.metadata;
        let families = inputs.tables().map(|(name, source, _)| (name.to_owned(), source)).collect();
        for (name, source) in worker.concatenate(families)? {
            metadata.family(&name, source)?;
        }
        if worker.team.any(inputs.has_pages())? {
            if !metadata.normalised {
                metadata.columns = worker.team.from_root(|| Ok(inputs.table_options.column.clone()))?;
                metadata.columns.retain(|(role, _)| pages::is_document_role(role));
            }
            metadata.normalised = true;
            crawl::Families::add_to(metadata, config)?;
        }
        let reading = Reading::plan(worker, inputs, config, metadata)?;
        self.tally.allows_loss = inputs.on_loss == OnLoss::Allow;
        self.tally.keeps_last = inputs.table_options.keep_last;
        // Others are soon read again, and would only be slowed by a journal.
        let is_long = worker.team.any(!inputs.input_lists.is_empty() || reading.remote_files > 1)?;
        match folder {
            Some(folder) if is_long => self.read_pages_resumably(worker, inputs, config, &reading, folder)?,
            _ => self.read_pages(worker, inputs, config, &reading)?,
        }
        self.read_rows(worker, inputs, config, &reading)?;
        self.read_vectors(worker, inputs, &reading.tables, &reading.bytes_read)?;
        Ok(self)
    }

    fn read_pages(&mut self, worker: Worker, inputs: &Inputs, config: &Config, reading: &Reading) -> Result<()> {
        let feed = worker.team.per_process(|| {
            let options = read_options(worker, inputs, config, &self.metadata)?;
            Ok(PageFeed::new(reading.pages.clone(), options, reading.bytes_read.clone()))
        })?;
        let tally = feed.drain(&mut |capture| {
            worker.team.check()?;
            let (order, is_file) = reading.place_of(capture);
            if self.asks && matches!(capture.content, Content::Page(_) | Content::Revisit { .. }) {
                self.points.push_of_point(capture.key.as_bytes(), RecordKind::Asked, &[])?;
            }
            self.captures.push(capture, order, is_file)
        })?;
        self.tally.merge(tally);
        Ok(())
    }

    fn read_pages_resumably(
        &mut self,
        worker: Worker,
        inputs: &Inputs,
        config: &Config,
        reading: &Reading,
        folder: &Path,
    ) -> Result<()> {
        let metadata = serde_json::to_string(&self.metadata).map_err(Error::failure)?;
        let is_strict = inputs.on_loss == OnLoss::Stop;
        // A build asks for --keep-last only when all is read, and it changes no capture.
        let tables = TableOptions { keep_last: false, ..inputs.table_options.clone() };
        let recipe = format!("{:?} {tables:?} {metadata} {is_strict}", config.pages);
        let resumption = Resumption::start(worker, folder, &reading.pages, &recipe)?;
        let feed = worker.team.per_process(|| {
            let options = read_options(worker, inputs, config, &self.metadata)?;
            let feed = PageFeed::new(reading.pages.clone(), options, reading.bytes_read.clone());
            Ok(feed.without_finished(resumption.finished_files()))
        })?;
        self.tally.merge(resumption.replay(&reading.page_places, &mut self.captures)?);
        let resumption = RefCell::new(resumption);
        let mut push = |capture: &Capture| {
            worker.team.check()?;
            let (order, is_file) = reading.place_of(capture);
            self.captures.push_and_show(capture, order, is_file, |record| resumption.borrow_mut().add(record))
        };
        let tally = feed.drain_in_pieces(&mut push, &mut |piece| resumption.borrow_mut().end_piece(piece));
        self.tally.merge(tally.map_err(|error| resumption.borrow().advise(error))?);
        Ok(())
    }

    fn read_rows(&mut self, worker: Worker, inputs: &Inputs, config: &Config, reading: &Reading) -> Result<()> {
        let kind = |family: FamilyId| match self.metadata.families[family].source {
            FamilySource::Memberships => Some(RowKind::Memberships),
            FamilySource::Features => Some(RowKind::Features),
            FamilySource::Edges => Some(RowKind::Edges),
            FamilySource::Attributes => Some(RowKind::Attributes),
            _ => None,
        };
        let row_file = |(family, source): &(FamilyId, Source)| {
            kind(*family)
                .map(|kind| ((*family, matches!(kind, RowKind::Edges)), RowFile { source: source.clone(), kind }))
        };
        let (families, files): (Vec<_>, Vec<_>) = reading.tables.iter().filter_map(row_file).unzip();
        let paths = Vec::from_iter(files.iter().map(|file| file.source.path.clone()));
        let feed = worker.team.per_process(|| {
            let memory = worker.memory.workspace() * worker.team.threads();
            RowFeed::new(files, &inputs.table_options, memory, worker.memory.scratch(), reading.bytes_read.clone())
        })?;
        let grouping = |&(family, _): &(FamilyId, bool)| config.family(&self.metadata.families[family]).grouping();
        let groupings = families.iter().map(grouping).collect();
        let mut sink = RowRuns {
            intake: self,
            families,
            groupings,
            skipped: vec![Tally::default(); paths.len()],
            id: String::new(),
            file: None,
            entries: Vec::new(),
            reverse: Vec::new(),
            cell: Vec::new(),
        };
        let tally = feed.drain(&mut sink)?;
        sink.end_run()?;
        for (path, skipped) in paths.iter().zip(sink.skipped) {
            self.tally.merge_from(path, skipped);
        }
        self.tally.merge(tally);
        Ok(())
    }

    /// Adds the sources of `old`, less the points whose keys `removed` delivers. Collective.
    pub fn add_stored(&mut self, worker: Worker, old: &Store, removed: Option<&Delivery>) -> Result<()> {
        worker.progress.say("reading the store");
        self.vectors.inherit(&old.metadata, &self.metadata)?;
        for round in old.placement(worker).rounds() {
            let removed = removed.map(|keys| keys.take(&round)).transpose()?;
            let removed: HashSet<&[u8]> = removed.iter().flat_map(|keys| keys.iter()).collect();
            let Some(shard) = round.own else { continue };
            for key in &removed {
                let is_absent = View::new(worker, old, Widths::default()).point(key)?.is_none();
                self.tally.skip(ABSENT_REMOVAL, is_absent.into());
            }
            let is_left_out = |key: &[u8]| removed.contains(key) || (self.replaces_examples && is_example(key));
            self.captures.add_stored(old, shard, |key| !is_left_out(key))?;
            self.vectors.add_stored((old, shard), &removed, &self.metadata, &mut self.points)?;
            old.table(Relation::ROWS, shard).scan(|entry| match removed.contains(entry.key) {
                true => self.unlink(entry.key, StoredRows::decode(entry.value)),
                false if self.metadata.normalised == old.metadata.normalised => {
                    self.points.push_of_point(entry.key, RecordKind::Stored, entry.value)
                }
                false => self.add_normalised(text(entry.key), StoredRows::decode(entry.value)),
            })?;
        }
        Ok(())
    }

    /// Takes a removed point out of its neighbours' rows.
    pub fn unlink(&mut self, key: &[u8], rows: StoredRows) -> Result<()> {
        let mut entry = Vec::new();
        put_entry(&mut entry, key, 0.0);
        for (family, neighbours) in
            rows.runs().filter(|(family, _)| self.metadata.families[*family].source == FamilySource::Edges)
        {
            for (neighbour, _) in neighbours {
                self.points.push(neighbour, RecordKind::Unlinked, family, &entry)?;
            }
        }
        Ok(())
    }

    /// A store's first pages change the keys of the URLs that its tables named.
    fn add_normalised(&mut self, id: &str, rows: StoredRows) -> Result<()> {
        use crate::store::codec::Put;
        let rules = self.metadata.reading_rules;
        let key = rules.key(id);
        let mut value = Vec::new();
        let mut run = Vec::new();
        value.put_bytes(if key == id { b"" } else { id.as_bytes() });
        for (family, entries) in rows.runs() {
            run.clear();
            for (name, weight) in entries {
                match self.metadata.families[family].source {
                    FamilySource::Edges if rules.key(text(name)) == key => {}
                    FamilySource::Edges => put_entry(&mut run, rules.key(text(name)).as_bytes(), weight),
                    _ => put_entry(&mut run, name, weight),
                }
            }
            value.push(family.index() as u8);
            value.put_bytes(&run);
        }
        self.points.push_of_point(key.as_bytes(), RecordKind::Stored, &value)
    }

    /// Pushes entries for the point with this id, and remembers the id if it is not the key.
    fn push_read(&mut self, id: &str, family: FamilyId, entries: &[u8]) -> Result<()> {
        let key = key_of(&self.metadata, id);
        if matches!(&key, Cow::Owned(key) if key != id) || key.len() != id.len() {
            self.points.push_of_point(key.as_bytes(), RecordKind::TableId, id.as_bytes())?;
        }
        self.points.push(key.as_bytes(), RecordKind::Read, family, entries)
    }
}

fn read_options(worker: Worker, inputs: &Inputs, config: &Config, metadata: &StoreMetadata) -> Result<ReadOptions> {
    let memory = worker.memory.workspace();
    let options = ReadOptions::new(
        &config.pages,
        &inputs.table_options.remembering(&metadata.columns),
        metadata.reading_rules,
        inputs.on_loss,
        memory,
    )?;
    Ok(options.keeping_texts(metadata.text_characters))
}

impl Reading {
    /// A capture's place in the whole input, and whether it is a saved file.
    fn place_of(&self, capture: &Capture) -> (u64, bool) {
        let file = (capture.order >> pages::RECORD_BITS) as usize;
        let order = capture.order + ((self.page_places[file] - file as u64) << pages::RECORD_BITS);
        (order, self.pages[file].is_page(&capture.id))
    }

    fn plan(
        worker: Worker,
        inputs: &Inputs,
        config: &Config,
        metadata: &mut StoreMetadata,
    ) -> Result<std::sync::Arc<Self>> {
        let leads = worker.team.thread() == 0;
        let mut pages = if leads { pages::list(&inputs.page_paths()?)? } else { Vec::new() };
        let tables = if leads { inputs.tables().collect() } else { Vec::new() };
        let mut files = Vec::new();
        for &(family, _, path) in &tables {
            files.push(InputFile { path: remote::resolve(path)?, scope: family.to_owned() });
        }
        let options = read_options(worker, inputs, config, metadata)?;
        pages::number_on(&mut pages, &options)?;
        for file in &pages {
            // A page's path is its id, so equal pages in different folders are different points.
            let scope = if !worker.local && file.is_one_page(&options)? { file.id() } else { String::new() };
            files.push(InputFile { path: file.source.path.clone(), scope });
        }
        let total = files.iter().filter_map(|file| file.path.metadata().ok()).map(|found| found.len()).sum();
        let mut shares = share_out(worker, &files)?.into_iter();
        let remote_files = pages.iter().filter(|file| remote::is_remote(&file.source.path)).count();
        let mut reading = Self { remote_files, ..Self::default() };
        for (&(name, source, _), share) in tables.iter().zip(shares.by_ref()) {
            let family = metadata.family(name, source)?;
            reading.tables.extend(share.map(|share| (family, share)));
        }
        for (place, (mut file, share)) in (0..).zip(pages.into_iter().zip(shares)) {
            let Some(source) = share else { continue };
            file.source = source;
            reading.pages.push(file);
            reading.page_places.push(place);
        }
        if leads {
            worker.progress.reading(reading.bytes_read.clone(), total);
        }
        worker.team.per_process(|| Ok(reading))
    }
}

/// Gathers consecutive rows of one point into one record.
struct RowRuns<'a, 'w> {
    intake: &'a mut Intake<'w>,
    /// Each file's family, and whether it holds edges.
    families: Vec<(FamilyId, bool)>,
    groupings: Vec<Option<Grouping>>,
    /// For each file.
    skipped: Vec<Tally>,
    id: String,
    file: Option<usize>,
    entries: Vec<u8>,
    reverse: Vec<u8>,
    cell: Vec<u8>,
}

impl RowRuns<'_, '_> {
    fn end_run(&mut self) -> Result<()> {
        if let Some(file) = self.file.take() {
            self.intake.push_read(&self.id, self.families[file].0, &self.entries)?;
        }
        self.entries.clear();
        Ok(())
    }
}

impl RowSink for RowRuns<'_, '_> {
    #[inline]
    fn row(&mut self, file: usize, first: &str, second: &str, weight: f32) -> Result<()> {
        self.point(file, first)?;
        if weight == 0.0 {
            self.skipped[file].skip("zero weight", 1);
        }
        let (family, is_edge) = self.families[file];
        if !is_edge {
            put_entry(&mut self.entries, second.as_bytes(), weight);
            return Ok(());
        }
        let source = key_of(&self.intake.metadata, first);
        let target = key_of(&self.intake.metadata, second);
        if source == target {
            self.skipped[file].skip("self-loop", 1);
            return Ok(());
        }
        put_entry(&mut self.entries, target.as_bytes(), weight);
        self.reverse.clear();
        put_entry(&mut self.reverse, source.as_bytes(), weight);
        self.intake.push_read(second, family, &self.reverse)
    }

    fn cell(&mut self, file: usize, id: &str, column: &str, value: &str) -> Result<()> {
        self.point(file, id)?;
        cell_name(column, value, &mut self.cell);
        put_entry(&mut self.entries, &self.cell, 1.0);
        Ok(())
    }

    #[inline]
    fn fault(&self, file: usize, second: &str) -> Option<String> {
        self.groupings[file].as_ref()?.fault(second)
    }

    #[inline]
    fn point(&mut self, file: usize, id: &str) -> Result<()> {
        if self.file != Some(file) || self.id != id || self.entries.len() > LONGEST_RUN {
            self.end_run()?;
            self.file = Some(file);
            self.id.clear();
            self.id.push_str(id);
        }
        Ok(())
    }
}
