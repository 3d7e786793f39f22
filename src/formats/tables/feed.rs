//! Shares the parsing of tables between threads: they take turns to cut a block, and parse at the same time.

use super::attributes;
use super::blocks::{Block, Blocks, LONGEST_ROW};
use super::columns::Schema;
use super::hosts::{Hosts, LastHost, is_vertex_file};
use super::layout::Layout;
use super::open::{Parser, note_first_id};
use super::opener::Opener;
use super::options::TableOptions;
use super::pairs;
use super::parts::{Part, parts};
use super::rows::{RowFile, RowKind, RowSink};
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::stream::is_stdin;
use crate::formats::{Share, Tally};
use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a failed worker waits for an earlier fault. The others' sinks may in turn be waiting for it.
const PATIENCE: Duration = Duration::from_secs(1);
const HOSTS_PER_JOB: u64 = 4096;

/// The rows of some files, for any number of threads to take.
pub(crate) struct RowFeed {
    opener: Opener,
    /// The files as the user named them.
    inputs: Vec<PathBuf>,
    hosts: Option<Hosts>,
    cutter: Mutex<Cutter>,
    progress: Mutex<FeedState>,
    job_done: Condvar,
}

/// A part of one of the files, and how to read it.
#[derive(Clone)]
struct TablePiece {
    file: usize,
    part: Part,
    kind: RowKind,
    share: Share,
}

struct OpenPart {
    piece: TablePiece,
    parser: Arc<Parser>,
    blocks: Box<dyn Blocks>,
    blocks_cut: u64,
    /// Whether its cells are numbers of hosts, once the first block has shown it.
    names_hosts: Option<bool>,
}

#[derive(Default)]
struct Cutter {
    waiting: VecDeque<TablePiece>,
    open: Option<OpenPart>,
    /// The hosts that are still to be named as points, and the file that they count under.
    hosts: Option<(Range<u64>, TablePiece)>,
    jobs: u64,
    /// Of the file being read, how many of its parts' rows were known by their number, and how many blocks they had.
    rows_before: u64,
    blocks_before: u64,
    tally: Tally,
}

#[derive(Default)]
struct FeedState {
    running: BTreeSet<u64>,
    /// The fault of the earliest job, so that the message does not depend on which thread was quicker.
    fault: Option<(u64, Error)>,
}

enum BlockTask {
    Parse { parser: Arc<Parser>, file: usize, names_hosts: bool },
    DeclarePoints { parser: Arc<Parser>, piece: TablePiece },
    DeclareHosts { numbers: Range<u64>, file: usize },
}

impl BlockTask {
    fn file(&self) -> usize {
        match self {
            Self::Parse { file, .. } | Self::DeclareHosts { file, .. } => *file,
            Self::DeclarePoints { piece, .. } => piece.file,
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RowFeed {
    /// Checks that the files exist, and reads the vertex files. `memory` is for all threads together.
    pub fn new(
        files: Vec<RowFile>,
        options: &TableOptions,
        memory: usize,
        scratch: &Path,
        bytes_read: BytesRead,
    ) -> Result<Self> {
        if files.iter().filter(|file| is_stdin(&file.source.path)).count() > 1 {
            return Err(Error::input("only one table can come from standard input"));
        }
        let longest_row = (1 << (memory / 4).max(1).ilog2()).clamp(2 << 20, LONGEST_ROW);
        let opener = Opener { scratch: scratch.to_owned(), longest_row, memory, ..Opener::new(options, bytes_read) };
        let mut cutter = Cutter::default();
        let mut vertices = Vec::new();
        for path in &options.vertices {
            vertices.extend(parts(path, &mut cutter.tally)?.into_iter().map(|part| part.path));
        }
        let inputs = files.iter().map(|file| file.source.path.clone()).collect();
        for (file, RowFile { source, kind }) in files.into_iter().enumerate() {
            for part in parts(&source.path, &mut cutter.tally)? {
                if kind == RowKind::Edges && is_vertex_file(&part.path, &opener) {
                    vertices.push(part.path);
                } else {
                    cutter.waiting.push_back(TablePiece { file, part, kind, share: source.share });
                }
            }
        }
        let mut hosts = None;
        if let Some(first) = vertices.first() {
            let edges = cutter.waiting.iter().find(|piece| piece.kind == RowKind::Edges).cloned();
            let edges =
                edges.ok_or_else(|| Error::input(format_args!("{}: a vertex file needs --edges", first.display())))?;
            let loaded = hosts.insert(Hosts::load(&vertices, &opener, memory, &mut cutter.tally)?);
            cutter.hosts = Some((0..loaded.count, edges));
        }
        Ok(Self {
            opener,
            inputs,
            hosts,
            cutter: Mutex::new(cutter),
            progress: Mutex::default(),
            job_done: Condvar::new(),
        })
    }

    /// Gives `sink` rows until none are left. When one thread fails, those still here return the same error.
    pub fn drain(&self, sink: &mut impl RowSink) -> Result<Tally> {
        let mut block = Block::default();
        let mut tally = Tally::default();
        let mut by_file = vec![Tally::default(); self.inputs.len()];
        loop {
            let mut cutter = lock(&self.cutter);
            let mut progress = lock(&self.progress);
            if progress.fault.is_some() {
                break;
            }
            cutter.jobs += 1;
            let number = cutter.jobs;
            progress.running.insert(number);
            drop(progress);
            let job = cutter.next(&self.opener, self.hosts.is_some(), &mut block);
            tally.merge(std::mem::take(&mut cutter.tally));
            drop(cutter);
            let is_last = matches!(job, Ok(None));
            let run = |job: BlockTask| {
                let file = job.file();
                self.run(job, &block, sink, &mut by_file[file])
            };
            let outcome = job.and_then(|job| job.map_or(Ok(()), run));
            self.report(number, outcome);
            if is_last {
                break;
            }
        }
        for (input, met) in self.inputs.iter().zip(by_file) {
            tally.merge_from(input, met);
        }
        let is_open = |progress: &mut FeedState| {
            progress.fault.as_ref().is_some_and(|(job, _)| progress.running.first().is_some_and(|first| first < job))
        };
        let waited = self.job_done.wait_timeout_while(lock(&self.progress), PATIENCE, is_open);
        let (progress, _) = waited.unwrap_or_else(PoisonError::into_inner);
        progress.fault.as_ref().map_or(Ok(tally), |(_, error)| Err(error.clone()))
    }

    fn report(&self, job: u64, outcome: Result<()>) {
        let mut progress = lock(&self.progress);
        progress.running.remove(&job);
        if let Err(error) = outcome
            && progress.fault.as_ref().is_none_or(|(earliest, _)| job < *earliest)
        {
            progress.fault = Some((job, error));
        }
        if progress.fault.is_some() {
            self.job_done.notify_all();
        }
    }

    fn run(&self, job: BlockTask, block: &Block, sink: &mut impl RowSink, tally: &mut Tally) -> Result<()> {
        match job {
            BlockTask::Parse { parser, file, names_hosts } => match (&*parser, &self.hosts) {
                (Parser::Matrix(matrix), _) => matrix.parse(block, file, sink, tally),
                (Parser::Table(layout), _) if layout.schema == Schema::Attributes => {
                    attributes::parse(layout, block, file, sink, tally)
                }
                (Parser::Table(layout), Some(hosts)) if names_hosts => {
                    host_rows(layout, hosts, block, file, sink, tally)
                }
                (Parser::Table(layout), _) => pairs::parse(layout, block, file, sink, tally),
            },
            BlockTask::DeclarePoints { parser, piece } => match &*parser {
                Parser::Matrix(matrix) => matrix.declare_points(piece.file, piece.share, sink),
                Parser::Table(_) => Ok(()),
            },
            BlockTask::DeclareHosts { mut numbers, file } => {
                let (Some(hosts), mut last) = (&self.hosts, LastHost::default()) else { return Ok(()) };
                numbers.try_for_each(|number| sink.point(file, hosts.name(number, &mut last)?))
            }
        }
    }
}

fn host_rows(
    layout: &Layout,
    hosts: &Hosts,
    block: &Block,
    file: usize,
    sink: &mut dyn RowSink,
    tally: &mut Tally,
) -> Result<()> {
    let (mut source, mut target) = Default::default();
    layout.each_row(&block.text, block.first_line, tally, &mut |row| {
        sink.row(file, hosts.of_cell(row, 0, &mut source)?, hosts.of_cell(row, 1, &mut target)?, row.weight()?)
    })
}

/// Whether the first row joins two numbers. Other edges name their hosts themselves.
fn starts_with_numbers(parser: &Parser, block: &Block) -> bool {
    let Parser::Table(layout) = parser else { return false };
    layout.first_row(&block.text, |row| (0..2).all(|role| row.text(role).parse::<u64>().is_ok())) == Some(true)
}

impl Cutter {
    fn next(&mut self, opener: &Opener, has_hosts: bool, block: &mut Block) -> Result<Option<BlockTask>> {
        loop {
            // Taken out, so that a file is not read further after a fault.
            let Some(mut open) = self.open.take() else {
                let Some(mut piece) = self.waiting.pop_front() else { return Ok(self.next_hosts()) };
                piece.part.rows_before = self.rows_before;
                let (parser, blocks) = opener.open(&piece.part, Schema::of_rows(piece.kind), &mut self.tally)?;
                let names_hosts = (!has_hosts || piece.kind != RowKind::Edges).then_some(false);
                self.open = Some(OpenPart { piece, parser: Arc::new(parser), blocks, blocks_cut: 0, names_hosts });
                continue;
            };
            if !open.blocks.next(block, &mut self.tally)? {
                self.close(&open);
                return Ok(Some(BlockTask::DeclarePoints { parser: open.parser, piece: open.piece }));
            }
            let names_hosts = *open.names_hosts.get_or_insert_with(|| starts_with_numbers(&open.parser, block));
            if let (Parser::Table(layout), 0, false) = (&*open.parser, open.blocks_cut, names_hosts) {
                note_first_id(&open.piece.part, layout, block, &mut self.tally);
            }
            let job = BlockTask::Parse { parser: Arc::clone(&open.parser), file: open.piece.file, names_hosts };
            // Counted over all parts, so that a folder of small ones is shared too.
            let is_mine = open.piece.share.takes(self.blocks_before + open.blocks_cut);
            open.blocks_cut += 1;
            self.open = Some(open);
            if is_mine {
                return Ok(Some(job));
            }
        }
    }

    fn close(&mut self, open: &OpenPart) {
        self.rows_before += open.blocks.numbered_rows();
        self.blocks_before += open.blocks_cut;
        if self.waiting.front().is_some_and(|next| next.file == open.piece.file) {
            return;
        }
        // Spark writes empty parts, so only an input without any row is worth a word.
        if self.blocks_before == 0 && matches!(*open.parser, Parser::Table(_)) {
            self.tally.warn(format!("{}: the table has no rows", open.piece.part.input.display()));
        }
        self.rows_before = 0;
        self.blocks_before = 0;
    }

    fn next_hosts(&mut self) -> Option<BlockTask> {
        let (left, piece) = self.hosts.as_mut()?;
        while !left.is_empty() {
            let numbers = left.start..left.end.min(left.start + HOSTS_PER_JOB);
            left.start = numbers.end;
            if piece.share.takes(numbers.start / HOSTS_PER_JOB) {
                return Some(BlockTask::DeclareHosts { numbers, file: piece.file });
            }
        }
        None
    }
}
