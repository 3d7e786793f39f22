//! `apply`: streams documents through a model or a store, and writes them again with their labels.
//!
//! `plan` pairs inputs with outputs and deals them to the nodes, `receipt` remembers which outputs are done, and
//! `folder` keeps them one data set. In
//! `pipeline`, a node's threads cut chunks from the inputs, have `labelling` turn each into a piece of its output, and
//! write the pieces in order. The workers meet only before and after that.

mod folder;
mod job;
mod labelling;
mod pipeline;
mod plan;
mod receipt;
mod request;
mod top;

pub(crate) use request::{Apply, LabelSource};

use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::pages::OnLoss;
use crate::formats::stream::{self, unreadable};
use crate::formats::write::printable;
use crate::ingest::build::check_one_stdin;
use crate::results::{Solution, Summary, counted, grouped};
use crate::runtime::worker::Worker;
use crate::store::{Access, Settings, Store, StoreMetadata};
use crate::update::{Labeller, Model, Rereader, StoredResults};
use folder::{Conditions, shared_columns};
use labelling::{Counts, Labelling};
use pipeline::Pipeline;
use plan::Plan;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

const MOST_LABELS_SHOWN: usize = 12;

struct Loaded {
    labeller: Arc<Labeller>,
    stored: Option<Arc<StoredResults>>,
    /// Tells this model, or this state of a store, from any other.
    fingerprint: u64,
}

pub(crate) fn apply(worker: Worker, request: &Apply) -> Result<Summary> {
    let (LabelSource::Store(source) | LabelSource::Model(source)) = &request.source;
    check_one_stdin(request.inputs.paths().chain([source.as_path()]))?;
    let loaded = match &request.source {
        LabelSource::Store(folder) => load_store(worker, folder)?,
        LabelSource::Model(path) => load_model(worker, path)?,
    };
    worker.memory.trim();
    let mut labelling = Labelling::new(request, &loaded.labeller, loaded.stored.as_deref(), worker.memory.workspace())?;
    let rereading = request.encoder.as_ref().map(|_| request.encode_share);
    worker.team.agree("whether there is an --encoder", &format!("{rereading:?}"))?;
    if let Some(name) = &request.encoder {
        let load = || Rereader::load(worker, &loaded.labeller.description, name, request.encode_share);
        labelling = labelling.rereading(worker.team.per_process(load)?);
    }
    let Apply { wanted, probabilities, min_confidence, column_prefix, format, inputs, .. } = request;
    let tables = &inputs.table_options;
    let recipe = format!(
        "{:x}\n{wanted:?} {probabilities}\n{min_confidence:?}\n{column_prefix:?}\n{format:?}\n{tables:?}\n{rereading:?}",
        loaded.fingerprint
    );
    worker.team.agree("their model or options", &recipe)?;

    let plan = Plan::new(worker, request, &recipe)?;
    if let Some(mut cut) = labelling.cut.clone().filter(|cut| cut.needs_ranking()) {
        worker.progress.say("ranking the documents");
        let ranking = top::rank(worker, &plan.jobs, &labelling, &cut)?;
        cut.settle(worker, &loaded.labeller.description.solution, &ranking)?;
        labelling.cut = Some(cut);
    }
    let columns = shared_columns(worker, &plan.jobs, &labelling.read_options)?;
    let conditions = Conditions::new(&columns, worker.memory.workspace(), inputs.on_loss);
    let bytes_read = BytesRead::default();
    if worker.team.thread() == 0 {
        let inputs = plan.jobs.iter().flat_map(|job| &job.inputs);
        let sizes = inputs.filter_map(|input| input.source.path.metadata().ok()).map(|found| found.len());
        worker.progress.reading(bytes_read.clone(), sizes.sum());
    }
    let pipeline = worker.team.per_process(|| Ok(Pipeline::new(plan, columns, conditions, bytes_read)))?;
    let own = pipeline.work(worker, &labelling)?;
    let mut counts = Counts::default();
    for part in worker.team.all_gather(&own)? {
        counts.merge(part);
    }
    if let Some(first) = counts.faults.values().next() {
        let faulty = counted(counts.faults.len() as u64, "input");
        let done = grouped(counts.outputs + counts.done_before);
        return Err(first.clone().followed_by(format_args!("\n{faulty} got no output, and {done} did")));
    }
    let written = counts.written;
    let documents = counts.statuses.values().sum();
    let unfamiliar = std::mem::take(&mut counts.unfamiliar);
    let mut summary = summarise(request, &loaded, counts);
    summary.add_unfamiliar(&unfamiliar, loaded.labeller.description.solution.fit.tells_unfamiliar);
    if let Some(cut) = &labelling.cut {
        summary.add_cut(cut, written, documents);
    }
    Ok(summary)
}

/// Collective.
fn load_store(worker: Worker, folder: &Path) -> Result<Loaded> {
    let store = Store::open(worker, folder, Access::Read)?;
    let solution = Solution::required(&store)?;
    let config = Settings::stored(&store)?.config;
    worker.progress.say("collecting the model");
    let state = serde_json::to_vec(&(store.generation(), &store.metadata)).map_err(Error::failure)?;
    Ok(Loaded {
        labeller: Labeller::of_store(worker, &store, &solution, &config)?,
        stored: Some(StoredResults::open(worker, &store, &solution)?),
        fingerprint: xxh3_64(&state),
    })
}

/// Each node reads its own copy. Collective.
fn load_model(worker: Worker, path: &Path) -> Result<Loaded> {
    let mut fingerprint = 0;
    let labeller = worker.team.per_process(|| {
        let opened = stream::open_raw(path, &BytesRead::default())?;
        let (mut bytes, mut rest) = stream::peek(opened, 32).map_err(|cause| unreadable(path, cause))?;
        // A corpus that is named by mistake must not be read into memory.
        if Model::is_start_of_file(&bytes) {
            bytes.clear();
            rest.read_to_end(&mut bytes).map_err(|cause| unreadable(path, cause))?;
        }
        fingerprint = xxh3_64(&bytes);
        let model = Model::decode(&bytes, Some(worker.memory));
        drop(bytes);
        model.and_then(Labeller::new).map_err(|error| error.within(path.display()))
    })?;
    let fingerprint = *worker.team.per_process(|| Ok(fingerprint))?;
    Ok(Loaded { labeller, stored: None, fingerprint })
}

fn summarise(request: &Apply, loaded: &Loaded, counts: Counts) -> Summary {
    let Counts { mut tally, labels, statuses, stored, encoded, written, outputs, done_before, .. } = counts;
    tally.allows_loss = request.inputs.on_loss == OnLoss::Allow;
    let documents: u64 = statuses.values().sum();
    if documents > 0 && statuses.get("abstained") == Some(&documents) {
        tally.warn("--min-confidence left every document without a label".to_owned());
    } else if documents > 0 && written == 0 && !request.wanted.only.is_empty() {
        tally.warn("no document has a class that --only names".to_owned());
    }
    let mut metadata = StoreMetadata::default();
    metadata.points = loaded.labeller.description.points;
    metadata.families = loaded.labeller.description.families.clone();
    let mut summary = Summary::new(&metadata, tally, None);
    for (heading, sizes) in [("labels    ", &labels), ("status    ", &statuses)] {
        let mut sizes: Vec<(&String, &u64)> = sizes.iter().collect();
        sizes.sort_by_key(|(_, size)| std::cmp::Reverse(**size));
        let mut shown: Vec<String> = sizes
            .iter()
            .take(MOST_LABELS_SHOWN)
            .map(|(name, size)| format!("{} {}", printable(name), grouped(**size)))
            .collect();
        if sizes.len() > shown.len() {
            shown.push(format!("and {} more", sizes.len() - shown.len()));
        }
        if !shown.is_empty() {
            summary.lines.push(format!("{heading} {}", shown.join(", ")));
        }
    }
    if loaded.stored.is_some() {
        summary.lines.push(format!("stored     {} had a result in the store", counted(stored, "document")));
    }
    if request.encoder.is_some() {
        summary.lines.push(format!("encoder    read the least sure {}", counted(encoded, "document")));
    }
    summary.lines.push(format!("written    {} to {}", counted(written, "document"), counted(outputs, "output")));
    if done_before > 0 {
        summary
            .lines
            .push(format!("done       {} from an earlier run, left as they were", counted(done_before, "output")));
    }
    let numbers = [
        ("documents", documents),
        ("stored", stored),
        ("encoded", encoded),
        ("written", written),
        ("outputs", outputs),
        ("outputs_done_before", done_before),
    ];
    summary.extra.extend(numbers.map(|(name, number)| (name.to_owned(), number.into())));
    let solution = &loaded.labeller.description.solution;
    summary.extra.insert("classes".to_owned(), solution.decider.coding.outcomes(&solution.classes).into());
    summary.extra.insert("class_sizes".to_owned(), serde_json::json!(labels));
    summary.extra.insert("statuses".to_owned(), serde_json::json!(statuses));
    summary
}
