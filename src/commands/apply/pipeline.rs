//! Shares a node's jobs between its threads, and keeps each output in the order of its inputs.
//!
//! A thread takes a job, cuts one chunk from it, and hands the job on before it labels the chunk. So one input is
//! labelled by all threads, and when cutting is the slow part, as with gzip or a network, more inputs are open at once.

use super::folder::Conditions;
use super::job::Job;
use super::labelling::{Counts, Labelling, Partition};
use super::plan::Plan;
use super::receipt::{Receipt, state_of_input};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::progress::BytesRead;
use crate::formats::Tally;
use crate::formats::pages::{Chunk, DocumentReader, Holding, OrderedReader, PageFile};
use crate::formats::remote::is_remote;
use crate::formats::write::rows::{Columns, Piece, RowEncoder, RowFormat, RowOutput};
use crate::runtime::worker::Worker;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A waiting thread looks this often whether the run has failed.
const NAP: Duration = Duration::from_millis(50);
const LARGEST_ROW_GROUP: usize = 64 << 20;

pub(super) struct Pipeline {
    plan: Arc<Plan>,
    /// Those of all JSON inputs, if they become a folder of tables.
    columns: Columns,
    conditions: Conditions,
    bytes_read: BytesRead,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    next_job: usize,
    waiting: Vec<Reading>,
    /// How many jobs are in the hands of a thread.
    taken: usize,
}

/// How far a job has been read.
#[derive(Default)]
struct Reading {
    job: usize,
    input: usize,
    reader: Option<OrderedReader>,
    chunks: u64,
    /// For an output in a folder, the state of its input before it was opened.
    input_state: u64,
    /// From the first input that holds documents on.
    writing: Option<Arc<Writing>>,
}

/// A job's output, and the steps that wait for their turn.
struct Writing {
    encoder: RowEncoder,
    turns: Mutex<Turns>,
    written: Condvar,
    is_closed: AtomicBool,
    /// How many rows or records of its inputs were lost.
    lost: AtomicU64,
    input_state: u64,
}

struct Turns {
    /// Absent while a thread writes to it.
    output: Option<RowOutput>,
    next: u64,
    /// An error waits too, so that the first one in the input is the one reported.
    early: BTreeMap<u64, Result<Step>>,
}

enum Step {
    Append {
        piece: Piece,
        input: usize,
    },
    Finish,
    /// Makes no output.
    Abandon,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wait<'a, T>(worker: Worker, change: &Condvar, guard: MutexGuard<'a, T>) -> Result<MutexGuard<'a, T>> {
    let (guard, _) = change.wait_timeout(guard, NAP).unwrap_or_else(PoisonError::into_inner);
    worker.team.check().map(|()| guard)
}

impl Pipeline {
    pub fn new(plan: Arc<Plan>, columns: Columns, conditions: Conditions, bytes_read: BytesRead) -> Self {
        Self { plan, columns, conditions, bytes_read, queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Does this thread's part of all jobs.
    pub fn work(&self, worker: Worker, labelling: &Labelling) -> Result<Counts> {
        let mut counts = Counts::default();
        let mut documents = DocumentReader::new(&labelling.read_options);
        while let Some(mut reading) = self.take(worker)? {
            let job = &self.plan.jobs[reading.job];
            if reading.chunks == 0
                && let Some(receipt) = self.conditions.done_before(job)?
            {
                self.hand_on(None);
                self.skip(job, receipt, &mut counts);
                continue;
            }
            let lost_before = counts.lost();
            let cut = self.cut(worker, labelling, &mut reading, &mut counts.tally);
            let input = reading.input;
            let number = reading.chunks;
            let writing = reading.writing.clone();
            reading.chunks += 1;
            self.hand_on(matches!(cut, Ok(Some(_))).then_some(reading));
            // A fault in one input of a folder must not keep all later ones from being labelled.
            if let Err(fault) = &cut
                && job.claim.is_some()
                && fault.kind() == ErrorKind::Input
                && !self.conditions.is_strict
                // A server that refuses one file would be asked for all in vain.
                && (writing.is_some() || !is_remote(&job.inputs[0].source.path))
            {
                counts.faults.insert(job.number, fault.clone());
                if let Some(writing) = writing {
                    writing.deliver(worker, job, number, Ok(Step::Abandon))?;
                }
                continue;
            }
            let Some(writing) = writing else {
                cut?;
                if job.claim.is_none() {
                    return Err(Error::input("the inputs hold no documents"));
                }
                continue;
            };
            let step = cut.and_then(|chunk| {
                let Some(chunk) = chunk else { return Ok(Step::Finish) };
                let file = &job.inputs[input];
                let partition = if job.claim.is_some() { Partition::InPath } else { Partition::InRows };
                let piece = labelling.piece(file, &chunk, writing.encoder, partition, &mut documents, &mut counts)?;
                Ok(Step::Append { piece, input })
            });
            writing.lost.fetch_add(counts.lost() - lost_before, Ordering::Relaxed);
            if writing.deliver(worker, job, number, step)? {
                counts.outputs += 1;
                self.write_receipt(job, &writing)?;
            }
        }
        Ok(counts)
    }

    /// Counts an output of an earlier run, and the input that it lacks.
    fn skip(&self, job: &Job, receipt: Receipt, counts: &mut Counts) {
        let input = &job.inputs[0].source.path;
        counts.done_before += 1;
        self.bytes_read.fetch_add(input.metadata().map_or(0, |found| found.len()), Ordering::Relaxed);
        if receipt.lost > 0 {
            *counts.tally.lost.entry("lost in an earlier run".to_owned()).or_default() += receipt.lost;
            let input = input.display();
            counts.tally.warn(format!("{input}: some of it was lost when its output was made; --strict shows why"));
        }
    }

    fn write_receipt(&self, job: &Job, writing: &Writing) -> Result<()> {
        let Some(claim) = job.claim else { return Ok(()) };
        let mut receipt = claim.sealed(&job.output)?;
        receipt.lost = writing.lost.load(Ordering::Relaxed);
        receipt.conditions = self.conditions.digest(receipt.lost);
        receipt.input_state = writing.input_state;
        receipt.write(&self.plan.folder, Some(&claim))
    }

    /// Waits for a job to cut from. None when all are read.
    fn take(&self, worker: Worker) -> Result<Option<Reading>> {
        worker.team.check()?;
        let mut queue = lock(&self.queue);
        let reading = loop {
            if let Some(reading) = queue.waiting.pop() {
                break reading;
            } else if queue.next_job < self.plan.jobs.len() {
                queue.next_job += 1;
                break Reading { job: queue.next_job - 1, ..Reading::default() };
            } else if queue.taken == 0 {
                return Ok(None);
            }
            queue = wait(worker, &self.changed, queue)?;
        };
        queue.taken += 1;
        Ok(Some(reading))
    }

    fn hand_on(&self, unfinished: Option<Reading>) {
        let mut queue = lock(&self.queue);
        queue.taken -= 1;
        if let Some(reading) = unfinished {
            queue.waiting.push(reading);
            self.changed.notify_one();
        } else {
            self.changed.notify_all();
        }
    }

    /// The job's next chunk, or none at its end.
    fn cut(
        &self,
        worker: Worker,
        labelling: &Labelling,
        reading: &mut Reading,
        tally: &mut Tally,
    ) -> Result<Option<Chunk>> {
        let job = &self.plan.jobs[reading.job];
        let options = &labelling.read_options;
        if reading.writing.as_ref().is_some_and(|writing| writing.is_closed.load(Ordering::Relaxed)) {
            return Ok(None);
        }
        while let Some(file) = job.inputs.get(reading.input) {
            if reading.reader.is_none() {
                if job.claim.is_some() {
                    reading.input_state = state_of_input(&file.source.path)?;
                }
                reading.reader = OrderedReader::open(file, options, &self.bytes_read, tally)?;
            }
            if let Some(reader) = &mut reading.reader {
                let format = match &reading.writing {
                    Some(writing) => writing.encoder.format,
                    None => job.format.unwrap_or(usual_format(file, reader.holding())),
                };
                if format == RowFormat::Warc && reader.holding() != Holding::Archive {
                    let path = file.source.path.display();
                    return Err(Error::input(format_args!("{path}: only a web archive can be written as a WARC")));
                }
                if reading.writing.is_none() {
                    reading.writing = Some(Arc::new(Writing::start(worker, self, job, format, reading.input_state)?));
                }
                if let Some(chunk) = reader.next(file, options, tally)? {
                    return Ok(Some(chunk));
                }
            }
            reading.reader = None;
            reading.input += 1;
        }
        Ok(None)
    }
}

/// The format of an output whose name does not say, as on standard output.
fn usual_format(file: &PageFile, holding: Holding) -> RowFormat {
    match holding {
        Holding::Objects | Holding::Parquet => RowFormat::Jsonl,
        Holding::Delimited if RowFormat::of(Path::new(&file.name())) == Some(RowFormat::TSV) => RowFormat::TSV,
        Holding::Delimited => RowFormat::CSV,
        Holding::Archive | Holding::OnePage => RowFormat::TSV,
    }
}

impl Writing {
    fn start(worker: Worker, pipeline: &Pipeline, job: &Job, format: RowFormat, input_state: u64) -> Result<Self> {
        if let Some(folder) = job.output.parent().filter(|_| job.claim.is_some()) {
            std::fs::create_dir_all(folder)
                .map_err(|cause| Error::input(format_args!("{}: cannot be written: {cause}", folder.display())))?;
        }
        // After a kill from here on, the output is known to be this input's, and not to be whole.
        if let Some(claim) = &job.claim {
            claim.write(&pipeline.plan.folder, job.earlier.as_ref())?;
        }
        let encoder = RowEncoder::new(format, &job.output);
        // Each thread may have an output open.
        let group_bytes = (worker.memory.workspace() / 2).min(LARGEST_ROW_GROUP);
        let output =
            RowOutput::create(&job.output, encoder, pipeline.columns.clone(), worker.memory.scratch(), group_bytes)?;
        let turns = Mutex::new(Turns { output: Some(output), next: 0, early: BTreeMap::new() });
        Ok(Self {
            encoder,
            turns,
            written: Condvar::new(),
            is_closed: AtomicBool::new(false),
            lost: AtomicU64::new(0),
            input_state,
        })
    }

    /// Leaves the step to the thread that is writing, or else takes all steps whose turn has come. Returns whether
    /// it has finished the output.
    fn deliver(&self, worker: Worker, job: &Job, number: u64, step: Result<Step>) -> Result<bool> {
        let mut turns = lock(&self.turns);
        turns.early.insert(number, step);
        if let Some(mut output) = turns.output.take() {
            while let Some(step) = turns.take_next() {
                drop(turns);
                self.written.notify_all();
                let (piece, input) = match step? {
                    Step::Append { piece, input } => (piece, input),
                    Step::Finish => return output.finish(&|| worker.team.check()).map(|()| true),
                    Step::Abandon => return Ok(false),
                };
                output.append(piece).map_err(|error| error.within(job.inputs[input].source.path.display()))?;
                self.is_closed.store(output.is_closed(), Ordering::Relaxed);
                turns = lock(&self.turns);
            }
            turns.output = Some(output);
        }
        // Without this, a slow reader of the output would let the pieces pile up.
        while turns.early.len() > worker.team.threads() {
            turns = wait(worker, &self.written, turns)?;
        }
        Ok(false)
    }
}

impl Turns {
    fn take_next(&mut self) -> Option<Result<Step>> {
        let step = self.early.remove(&self.next)?;
        self.next += 1;
        Some(step)
    }
}
