//! Labels for new points from the stored regions (thesis 5.1). The store is only read, and no new point sways another.
//!
//! A region that a new point would bring with it, such as its own neighbourhood, is made up from the stored points in it.

use super::drafts::{Draft, Names, shown_id};
use super::faded::nearest_classes;
use super::unfamiliar::NewPoints;
use super::values::{deviations, given, inferred, memberships};
use super::working_set::{WorkingSet, distinct};
use crate::base::document::KeptText;
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, PerFamily, RegionId, ShardId};
use crate::config::{Config, EdgeRegions};
use crate::formats::Tally;
use crate::ingest::build::{Intake, total_tally};
use crate::ingest::crawl::{self, Updated};
use crate::ingest::records::{Record, RecordKind, StoredRows, same_point, sorted};
use crate::ingest::rows::RowRegions;
use crate::ingest::vectors::{Queries, stored_neighbours};
use crate::learn::decide::{has_faded, verdict_by_votes};
use crate::learn::labels::LabelLookup;
use crate::learn::methods::{Evidence, Scorer, body_family, scorer};
use crate::model::score_formula::{FamilyRule, Membership, RegionState, ScoreFormula};
use crate::results::{ResultTable, Solution, Unfamiliar};
use crate::runtime::memory::ShardSpool;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash, text};
use crate::store::patch::{Link, Outcome, Region, View};
use crate::store::texts::text_of;
use crate::store::{FamilySource, Role, Status, Store, UNREACHED};
use hashbrown::HashMap;
use std::collections::{BTreeMap, BTreeSet};

const MEMORY_PER_ITEM: usize = 300;
/// A point and its own regions settle long before this.
const MOST_STEPS: usize = 40;

#[derive(Default)]
struct Asked {
    id: String,
    draft: Draft,
    unseen_words: usize,
    lead: String,
    text: Option<KeptText>,
    vectors: Vec<(FamilyId, Vec<f32>)>,
    own_regions: Vec<OwnRegion>,
    /// Its memberships in the stored regions of its vectors' neighbours.
    joined: Vec<Link>,
}

/// A region that is not in the store: the point's weight in it, and its other members with theirs.
struct OwnRegion {
    family: FamilyId,
    weight: f32,
    others: Vec<(Vec<u8>, f32)>,
}

struct Predictor<'a> {
    worker: Worker<'a>,
    view: View<'a>,
    /// The store with the new pages' sources laid over its own.
    with_new_pages: &'a Store,
    config: &'a Config,
    solution: &'a Solution,
    scorer: Box<dyn Scorer>,
    formula: Option<ScoreFormula>,
    labels: LabelLookup<'a>,
    row_regions: RowRegions,
    /// The points of some rounds, by hash and key.
    batch: BTreeMap<(u64, Vec<u8>), Asked>,
    names: Names,
    items: usize,
    /// Attributes that the store knows and the input lacks.
    missing_columns: BTreeSet<String>,
}

/// Writes a row for each point of `intake`, which [`Intake::read_to_predict`] filled. Returns how many, and
/// how many are unfamiliar. Collective.
pub(crate) fn predict(
    worker: Worker,
    (store, solution, config): (&Store, &Solution, &Config),
    mut intake: Intake,
    table: &mut ResultTable,
) -> Result<(u64, Unfamiliar, Tally)> {
    if let Some(unknown) = intake.metadata.families.get(store.metadata.families.len()) {
        let known: Vec<&str> = store.metadata.families.iter().map(|family| family.name.as_str()).collect();
        return Err(Error::input(format_args!(
            "the store has no family `{}`; it has {}",
            unknown.name,
            known.join(", ")
        )));
    }
    let mut with_new_pages = store.fork();
    let mut unkept = with_new_pages.writer(worker, Role::Sources)?;
    let mut dataflow = crawl::Dataflow::for_one_update();
    if crawl::update(worker, store, &mut intake, None, config, &mut unkept, &mut dataflow)? == Updated::TooLarge {
        return Err(Error::input(
            "these pages do not fit the memory at once: give fewer at a time, or a larger --memory",
        ));
    }
    with_new_pages.push(worker, Role::Sources, unkept)?;
    let mut predictor = Predictor {
        with_new_pages: &with_new_pages,
        worker,
        view: View::new(worker, store, solution.widths()),
        config,
        solution,
        scorer: scorer(worker, store, solution)?,
        formula: solution.formula()?,
        labels: LabelLookup::new(worker, store, &solution.classes)?,
        row_regions: RowRegions::new(config, &store.metadata)?,
        batch: BTreeMap::new(),
        names: Names::default(),
        items: 0,
        missing_columns: BTreeSet::new(),
    };
    let points = intake.points.finish()?;
    let vectors = Queries::new(intake.vectors)?;
    let placement = store.placement(worker);
    let mut spool = ShardSpool::new(worker.memory)?;
    let mut count = 0;
    for round in placement.rounds() {
        worker.progress.say(format_args!("predicting shard {} of {}", round.shards.start + 1, placement.shards));
        for records in sorted(&points.take(&round)?).chunk_by(same_point) {
            predictor.add(records)?;
        }
        for (key, family, vector) in vectors.take(&round)? {
            predictor.items += 1 + vector.len() / 32;
            let asked = predictor.batch.entry((hash(&key), key.clone()));
            asked
                .or_insert_with(|| Asked { id: text(&key).to_owned(), ..Asked::default() })
                .vectors
                .push((family, vector));
        }
        let is_full = predictor.items * MEMORY_PER_ITEM > worker.memory.workspace() / 4;
        if worker.team.any(is_full)? || round.shards.end == placement.shards {
            count += predictor.batch.len() as u64;
            for (shard, rows) in predictor.decide()? {
                spool.put(shard, &rows)?;
            }
        }
    }
    let mut new_points = NewPoints::default();
    table.write_rows(store, |shard, row| {
        let rows = spool.get(shard)?;
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let id = rest.take_text();
            let outcome = Outcome::decode(rest.take_bytes());
            new_points.add(id, outcome.verdict);
            row(id, (&outcome).into())?;
        }
        Ok(())
    })?;
    for column in &predictor.missing_columns {
        intake.tally.warn(format!("the attributes have no column {column:?}, which the store has; it counts as empty"));
    }
    let unfamiliar = new_points.total(worker, &with_new_pages)?;
    Ok((worker.total(count)?, unfamiliar, total_tally(worker, &intake.tally)?))
}

impl Predictor<'_> {
    fn add(&mut self, records: &[Record]) -> Result<()> {
        let families = &self.view.store.metadata.families;
        let Record { hash, key, .. } = records[0];
        let is_page = records.iter().any(|record| record.kind() == RecordKind::Asked);
        let mut merged = Vec::new();
        let is_in_tables = StoredRows::merge(records, &mut merged);
        let mut read = records.iter().filter(|record| record.kind() == RecordKind::Read).peekable();
        let is_only_linked =
            read.peek().is_some() && read.all(|record| families[record.family()].source == FamilySource::Edges);
        let stored = if is_page || is_only_linked { self.view.point(key)? } else { None };
        // A stored point at one end of a new edge is not asked about.
        if !is_page && (!is_in_tables || stored.is_some()) {
            return Ok(());
        }
        let rows = StoredRows::decode(&merged);
        self.row_regions.attributes.check(key, rows)?;
        if let Some(column) = self.row_regions.attributes.column_missing_from(rows) {
            if self.row_regions.attributes.lack_a_column_of(rows) {
                return Err(Error::input(format_args!(
                    "the attributes have no column {column:?}, which the store has, and have one that it lacks; \
                     rename that, or add {column:?} with empty cells"
                )));
            }
            self.missing_columns.insert(column.to_owned());
        }
        let links = stored.as_ref().map_or(&[][..], |point| &point.links);
        let draft =
            Draft::new((records, is_in_tables.then_some(rows)), links, (families, &self.row_regions), &mut self.names);
        let mut own_regions = Vec::new();
        for family in families
            .family_ids()
            .filter(|&family| families[family].source == FamilySource::Edges && self.is_free(family))
        {
            let entries = rows.runs().filter(|run| run.0 == family).flat_map(|run| run.1).filter(|entry| entry.1 > 0.0);
            let mut others: Vec<(Vec<u8>, f32)> = entries.map(|(key, weight)| (key.to_vec(), weight)).collect();
            others.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
            others.dedup_by(|a, b| a.0 == b.0);
            let region = |others: Vec<(Vec<u8>, f32)>| OwnRegion {
                family,
                weight: others.iter().fold(0.0, |most, other| other.1.max(most)),
                others,
            };
            match self.config.regions.edges {
                EdgeRegions::Neighbourhoods => own_regions.push(region(others)),
                EdgeRegions::Pairs => own_regions.extend(others.into_iter().map(|other| region(vec![other]))),
            }
        }
        let lead = if self.config.reads_leads() {
            crawl::lead_of(self.worker, self.with_new_pages, key)?
        } else {
            String::new()
        };
        let text = if self.scorer.reads_texts() { text_of(self.worker, self.with_new_pages, key)? } else { None };
        let text_bytes = lead.len() + text.as_ref().map_or(0, |kept| kept.text.len());
        self.items += 1 + draft.len() * (1 + self.view.widths.region / 32) + text_bytes / MEMORY_PER_ITEM;
        let id = shown_id(records, stored.as_ref().map(|point| point.id.as_str()), rows);
        self.batch.insert((hash, key.to_vec()), Asked { id, draft, lead, text, own_regions, ..Asked::default() });
        Ok(())
    }

    fn is_free(&self, family: FamilyId) -> bool {
        self.formula.as_ref().is_some_and(|formula| formula.families[family] == FamilyRule::Free)
    }

    /// Empties the batch into each shard's ids and outcomes. Collective.
    fn decide(&mut self) -> Result<BTreeMap<ShardId, Vec<u8>>> {
        let worker = self.worker;
        let view = self.view;
        self.add_neighbourhoods()?;
        let names = std::mem::take(&mut self.names);
        let ids = names.look_up(worker, view)?;
        let body = body_family(&view.store.metadata.families);
        let names = names.listed().into_iter().zip(&ids);
        let is_unseen = Vec::from_iter(names.map(|(name, id)| id.is_none() && Some(FamilyId::from(name[0])) == body));
        for asked in self.batch.values_mut() {
            asked.unseen_words = asked.draft.count_among(&is_unseen);
        }
        let links_of = |asked: &mut Asked| {
            [std::mem::take(&mut asked.draft).links(&ids), std::mem::take(&mut asked.joined)].concat()
        };
        let links: Vec<Vec<Link>> = self.batch.values_mut().map(links_of).collect();
        let wanted = distinct(links.iter().flatten().map(|link| link.region).collect());
        let regions = worker.ask(&wanted, |&id| view.placement.owner_of_region(id), |&id| view.region(id))?;
        let regions: HashMap<RegionId, Region> = wanted.into_iter().zip(regions).collect();
        let own_regions = self.batch.values().flat_map(|asked| &asked.own_regions);
        let wanted = distinct(own_regions.flat_map(|region| &region.others).map(|other| other.0.clone()).collect());
        let others = worker.ask(&wanted, |key| view.owner_of(key), |key| view.outcome(key))?;
        let reached = wanted.into_iter().zip(others).filter(|(_, outcome)| outcome.depth != UNREACHED);
        let others: HashMap<Vec<u8>, Outcome> = reached.collect();
        let deviations = others.iter().map(|(key, outcome)| (&key[..], deviations(&outcome.log_ratios))).collect();
        let batch = self.batch.values().zip(&links);
        let mut outcomes =
            Vec::from_iter(batch.map(|(asked, links)| self.outcome(asked, links, &regions, &deviations)));
        self.settle_faded(&mut outcomes, &links, &regions, &others)?;
        let mut shards: BTreeMap<ShardId, Vec<u8>> = BTreeMap::new();
        for (((hash, _), asked), outcome) in std::mem::take(&mut self.batch).into_iter().zip(outcomes) {
            let rows = shards.entry(view.placement.shard_of(hash)).or_default();
            rows.put_bytes(asked.id.as_bytes());
            rows.put_bytes(&outcome.encode());
        }
        self.items = 0;
        Ok(shards)
    }

    /// Gives the class of the nearest label to those of the batch that no signal reaches. Collective.
    fn settle_faded(
        &self,
        outcomes: &mut [Outcome],
        links: &[Vec<Link>],
        regions: &HashMap<RegionId, Region>,
        others: &HashMap<Vec<u8>, Outcome>,
    ) -> Result<()> {
        let decider = &self.solution.decider;
        if decider.faded_limit.is_none() {
            return Ok(());
        }
        let mut faded = Vec::new();
        let mut wanted = Vec::new();
        for ((asked, links), outcome) in self.batch.values().zip(links).zip(outcomes) {
            let members = asked.own_regions.iter().flat_map(|region| &region.others);
            let members = Vec::from_iter(members.filter_map(|(key, _)| others.get(key)));
            let stored = links.iter().map(|link| (link.region, regions[&link.region].depth));
            let depths = members.iter().map(|member| member.depth).chain(stored.clone().map(|(_, depth)| depth));
            let least = depths.min().unwrap_or(UNREACHED);
            let is_inferred = outcome.verdict.status() != Status::Given;
            if is_inferred && has_faded(decider, least.saturating_add(1), &outcome.log_ratios) {
                let nearest = members.iter().filter(|member| member.depth == least);
                let votes = nearest.filter_map(|member| member.verdict.class()).flat_map(|class| [class; 2]);
                let stored = Vec::from_iter(stored.filter(|&(_, depth)| depth == least));
                wanted.extend(&stored);
                faded.push((outcome, Vec::from_iter(votes), stored));
            }
        }
        if !self.worker.team.any(!faded.is_empty())? {
            return Ok(());
        }
        let labels = LabelLookup::new(self.worker, self.view.store, &self.solution.classes)?;
        let mut working = WorkingSet::new(self.worker, self.view, labels, u64::MAX);
        let classes = nearest_classes(&mut working, distinct(wanted))?;
        for (outcome, mut votes, stored) in faded {
            votes.extend(stored.iter().filter_map(|(id, _)| classes.get(id)).flatten());
            outcome.verdict = verdict_by_votes(votes, outcome.log_ratios.len()).unwrap_or(outcome.verdict);
        }
        Ok(())
    }

    fn add_neighbourhoods(&mut self) -> Result<()> {
        let joins = self.scorer.averages_regions();
        let store = self.view.store;
        let families = store
            .metadata
            .families
            .family_ids()
            .filter(|&family| store.metadata.families[family].source == FamilySource::Vectors);
        for family in families.filter(|&family| joins || self.is_free(family)).collect::<Vec<_>>() {
            let position_in = |asked: &Asked| asked.vectors.iter().position(|(own, _)| *own == family);
            let vectors =
                Vec::from_iter(self.batch.values().filter_map(|asked| Some(&asked.vectors[position_in(asked)?].1[..])));
            let neighbours = stored_neighbours(self.worker, (store, family), &self.config.vectors, &vectors)?;
            let view = self.view;
            let names = if joins { neighbours.concat() } else { Vec::new() };
            let mut regions =
                self.worker.ask(&names, |key| view.owner_of(key), |key| view.region_id(family, key))?.into_iter();
            for (asked, keys) in self.batch.values_mut().filter(|asked| position_in(asked).is_some()).zip(neighbours) {
                if joins {
                    // The point joins its neighbours' regions, which hold what the experts on links need.
                    let regions = regions.by_ref().take(keys.len()).flatten();
                    asked.joined.extend(regions.map(|region| Link { region, weight: 1.0 }));
                } else {
                    let others = keys.into_iter().map(|key| (key, 1.0)).collect();
                    asked.own_regions.push(OwnRegion { family, weight: 1.0, others });
                }
            }
        }
        Ok(())
    }

    /// `others` has the deviations of the stored points that a label reaches.
    fn outcome(
        &self,
        asked: &Asked,
        links: &[Link],
        regions: &HashMap<RegionId, Region>,
        others: &HashMap<&[u8], Vec<f32>>,
    ) -> Outcome {
        if let Some(label) = self.labels.of_regions(links) {
            return given(&label, &memberships(links, regions), 0, self.formula.as_ref(), &self.solution.decider);
        }
        let classes = self.solution.classes.len();
        // Each with its other members' total weight and weighted deviations.
        let mut own = Vec::new();
        for region in &asked.own_regions {
            let mut total = 0.0;
            let mut sums = vec![0.0; classes];
            for (values, weight) in
                region.others.iter().filter_map(|(key, weight)| Some((others.get(&key[..])?, weight)))
            {
                total += weight;
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum += weight * value;
                }
            }
            own.extend((total > 0.0).then_some((region, total, sums)));
        }
        let is_reached = !own.is_empty() || links.iter().any(|link| regions[&link.region].depth != UNREACHED);
        let mut outcome = Outcome::unreached(classes);
        for step in 0..MOST_STEPS {
            let mine = deviations(&outcome.log_ratios);
            let state = |(region, others_total, sums): &(&OwnRegion, f32, Vec<f32>)| -> Vec<f32> {
                let total = others_total + region.weight;
                let counted = if step == 0 { 0.0 } else { region.weight };
                let family_weight = self.config.family(&self.view.store.metadata.families[region.family]).weight;
                let values =
                    sums.iter().zip(&mine).map(|(sum, mine)| (sum + counted * mine) / (others_total + counted));
                [total, self.config.regions.weight_of(family_weight, total.into()) as f32]
                    .into_iter()
                    .chain(values)
                    .collect()
            };
            let states = Vec::from_iter(own.iter().map(state));
            let mut memberships = memberships(links, regions);
            memberships.extend(own.iter().zip(&states).map(|((region, ..), state)| Membership {
                region: RegionId::new(region.family, Membership::UNSTORED),
                weight: region.weight,
                state: RegionState(state),
            }));
            let evidence = Evidence {
                memberships: &memberships,
                vectors: &asked.vectors,
                lead: &asked.lead,
                text: asked.text.as_ref(),
                is_stored: false,
                unseen_words: asked.unseen_words,
            };
            if !is_reached && self.scorer.needs_path(&evidence) {
                break;
            }
            let Some(scored) = self.scorer.judge(&evidence) else {
                break;
            };
            let before = std::mem::replace(&mut outcome, inferred(scored, 0, &self.solution.decider));
            let is_still =
                before.log_ratios.iter().zip(&outcome.log_ratios).all(|(a, b)| (a - b).abs() <= 1e-6 * b.abs());
            if own.is_empty() || is_still {
                break;
            }
        }
        outcome
    }
}
