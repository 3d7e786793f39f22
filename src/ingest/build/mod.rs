//! Inputs to a store's graph: read, shuffle by point, name the regions, and write the shards.

mod inputs;
mod intake;
mod naming;
mod resume;
mod shard;
mod sharing;
mod vectors;

pub(crate) use inputs::{Inputs, NamedPath, check_one_stdin};
pub(crate) use intake::{ABSENT_REMOVAL, Intake, key_of};

use crate::base::error::Result;
use crate::config::Config;
use crate::formats::Tally;
use crate::ingest::attributes::learn_schemas;
use crate::ingest::crawl;
use crate::ingest::rows::RowRegions;
use crate::ingest::vectors::gather;
use crate::runtime::memory::Spool;
use crate::runtime::worker::Worker;
use crate::store::shuffle::shards_for;
use crate::store::{Placement, Role, Store};
use naming::Naming;
use shard::DraftShard;

const DERIVATION_NOTE: &str = "derivation";
const SIZE_NOTE: &str = "built_size";

/// Replaces the store's sources and graph with those of `intake`, and drops its labels and solution.
///
/// Without `keep_sources` the graph cannot be updated or derived again. Returns what reading met. Collective.
pub(crate) fn build(
    worker: Worker,
    store: &mut Store,
    intake: Intake,
    config: &Config,
    keep_sources: bool,
) -> Result<Tally> {
    let Intake { mut metadata, mut points, captures, vectors, expire_before, mut tally, .. } = intake;
    worker.memory.trim();
    config.vectors.check_together()?;
    let crawl_families = crawl::Families::of(&mut metadata, config)?;
    let bytes = points.bytes() * RowRegions::new(config, &metadata)?.growth()
        + captures.bytes(config)
        + vectors.bytes(worker, &metadata, &config.vectors)?;
    metadata.shards = captures.enough_shards(shards_for(worker, bytes)?)?;
    let placement = Placement::new(worker.team, metadata.shards);
    let mut sources = keep_sources.then(|| store.writer(worker, Role::Sources)).transpose()?;
    let mut leads = (!keep_sources).then(|| store.writer(worker, Role::Sources)).transpose()?;
    let mut graph = store.writer(worker, Role::Graph)?;
    let mut names = store.writer(worker, Role::Names)?;
    let writers = (&mut graph, sources.as_mut());
    let searches = gather(worker, (&mut metadata, &config.vectors), vectors, &mut points, writers, &mut tally)?;
    if let Some(families) = crawl_families {
        let derivation =
            crawl::Derivation { worker, placement, families, expire_before, reads_leads: config.reads_leads() };
        derivation.run(captures, &mut points, sources.as_mut(), leads.as_mut(), &mut tally)?;
    }
    searches.run(worker, (&mut metadata, &config.vectors), &mut points, sources.as_mut(), &mut tally)?;

    let points = points.finish()?;
    let mut naming = Naming::new(worker, placement);
    let mut spool = Spool::new(worker.memory)?;
    points.require_room(placement.shards)?;
    learn_schemas(worker, &mut metadata, &points, &mut tally)?;
    let row_regions = RowRegions::new(config, &metadata)?;
    let mut drafts = Vec::new();
    let mut collector = shard::Collector::new(&metadata.families, row_regions);
    for round in placement.rounds() {
        worker.progress.say(format_args!("sorting shard {} of {}", round.shards.start + 1, placement.shards));
        let records = points.take(&round)?;
        points.discard_up_to(&round)?;
        if let Some(shard) = round.own {
            collector.collect(shard, &records, &mut graph, sources.as_mut())?;
            drafts.push(collector.set_aside(shard, &mut naming, &mut spool)?);
        }
    }
    let repeats = worker.total(collector.half_repeats())? / 2;
    metadata.examples = worker.total(collector.examples)?;
    drop((points, collector));

    worker.progress.say("naming regions");
    let ids = naming.allocate(&mut metadata.families, &mut names, keep_sources)?;
    metadata.points = worker.total(drafts.iter().map(DraftShard::points).sum())?;
    let mut drafts = drafts.into_iter();
    for round in placement.rounds() {
        worker.progress.say(format_args!("writing shard {} of {}", round.shards.start + 1, placement.shards));
        let replies = ids.take(&round)?;
        if let Some(draft) = round.own.and_then(|_| drafts.next()) {
            draft.write(&ids.resolve(&replies, &draft.distinct_regions()), &spool, &mut graph)?;
        }
    }

    for role in Role::ALL.into_iter().filter(|&role| role != Role::Ledger) {
        store.clear(role);
    }
    if let Some(sources) = sources.or(leads) {
        store.push(worker, Role::Sources, sources)?;
    }
    store.push(worker, Role::Names, names)?;
    store.push(worker, Role::Graph, graph)?;
    metadata.set_note(DERIVATION_NOTE, &config.derivation(&metadata.families))?;
    metadata.set_note(SIZE_NOTE, &(metadata.points + metadata.memberships()))?;
    store.metadata = metadata;
    worker.memory.trim();
    let mut tally = total_tally(worker, &tally)?;
    tally.skip("repeated pair", repeats);
    Ok(tally)
}

/// Whether the store's memberships are those that `config` would derive from its sources.
pub(crate) fn is_derived_for(store: &Store, config: &Config) -> Result<bool> {
    Ok(store.metadata.note(DERIVATION_NOTE)? == Some(config.derivation(&store.metadata.families)))
}

/// Whether updates have doubled the graph since its shards were sized.
pub(crate) fn has_outgrown_its_shards(store: &Store) -> Result<bool> {
    let built: u64 = store.metadata.note(SIZE_NOTE)?.unwrap_or(0);
    Ok(store.metadata.points + store.metadata.memberships() > 2 * built)
}

/// All workers' tallies as one. Collective.
pub(crate) fn total_tally(worker: Worker, own: &Tally) -> Result<Tally> {
    let mut total = Tally::default();
    for tally in worker.team.all_gather(own)? {
        total.merge(tally);
    }
    crawl::check_shared_ids(&total)?;
    Ok(total)
}
