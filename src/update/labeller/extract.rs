//! Copies from a store what an unseen point can reach.

use super::model::{Description, Model, Sizes};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, RegionId, ShardId};
use crate::config::Config;
use crate::ingest::attributes::AttributeSchemas;
use crate::ingest::crawl::PageRules;
use crate::learn::labels::LabelLookup;
use crate::learn::methods::{require_fitted, scorer_from};
use crate::results::Solution;
use crate::runtime::cluster::Block;
use crate::runtime::worker::Worker;
use crate::store::codec::Take;
use crate::store::patch::View;
use crate::store::{FamilySource, Relation, Store, UNREACHED};
use bytemuck::Pod;
use hashbrown::HashSet;

/// About how many numbers a worker sends at a time.
const BATCH_NUMBERS: usize = 1 << 17;

/// Decides which regions a model keeps.
struct Selection<'a> {
    view: View<'a>,
    families: Vec<FamilyId>,
    is_kept: &'a dyn Fn(RegionId) -> bool,
}

impl Model {
    /// The model of a solved store, on the first thread of each process. Collective.
    pub fn of_store(worker: Worker, store: &Store, solution: &Solution, config: &Config) -> Result<Option<Self>> {
        require_fitted(store, solution)?;
        let metadata = &store.metadata;
        let page_rules = PageRules::of(metadata, config)?;
        let labelled_regions = LabelLookup::new(worker, store, &solution.classes)?.labelled_regions();
        let section = store.section(Relation::MODEL, ShardId::FIRST);
        let method_bytes = worker.team.from_root(|| Ok(section.count::<u8>()))?;
        let mut sizes = Sizes { regions: vec![0; metadata.families.len()], method_bytes, ..Sizes::default() };
        sizes.check(worker.memory)?;
        let mut method = Vec::with_capacity(if worker.team.thread() == 0 { method_bytes } else { 0 });
        for start in (0..method_bytes).step_by(BATCH_NUMBERS) {
            let end = method_bytes.min(start + BATCH_NUMBERS);
            let own: &[u8] = if worker.team.is_root() { section.read(start..end)? } else { &[] };
            method.extend(to_first_threads(worker, own)?);
        }

        let scorer = worker.team.per_process(|| scorer_from(solution, &method))?;
        let labelled: HashSet<RegionId> = labelled_regions.iter().map(|found| found.region()).collect();
        let is_reachable = |&family: &FamilyId| match metadata.families[family].source {
            FamilySource::Features => config.family(&metadata.families[family]).grouping().is_none(),
            FamilySource::Attributes => true,
            _ => page_rules.is_some_and(|rules| rules.reaches(family)),
        };
        let view = View::new(worker, store, solution.widths());
        let selection = Selection {
            view,
            families: metadata.families.family_ids().filter(is_reachable).collect(),
            is_kept: &|region| scorer.reads(region) || labelled.contains(&region),
        };
        let mut count = 0;
        selection.scan(|_, _| count += 1)?;
        sizes.regions[0] = worker.total(count)?.min(u32::MAX.into()) as u32;
        sizes.check(worker.memory)?;
        let mut own_names = Vec::new();
        selection.scan(|id, name_hash| own_names.push([id.position(), name_hash]))?;
        let text_characters = if scorer.reads_texts() { metadata.text_characters } else { 0 };
        let skips_markup = !scorer.reads_markup();
        let page_rules = page_rules.map(|rules| rules.with_leads(scorer.reads_leads()));
        drop(scorer);
        let mut names = to_first_threads(worker, &own_names)?;
        drop(own_names);
        names.sort_unstable();
        let regions: Vec<RegionId> = names.iter().map(|&[place, _]| RegionId::at_position(place)).collect();
        for (family, count) in sizes.regions.with_ids_mut() {
            *count = regions.iter().filter(|id| id.family() == family).count() as u32;
        }

        let mut own_templates = Vec::new();
        if let Some(rules) = &page_rules {
            for shard in view.placement.own_shards() {
                rules.scan_templates(store, shard, &mut |block| own_templates.push(block))?;
            }
        }
        let mut templates = to_first_threads(worker, &own_templates)?;
        templates.sort_unstable();
        sizes.templates = templates.len();

        let description = Description {
            points: metadata.corpus_points(),
            families: metadata.families.clone(),
            // The disputes name points, which a model that is handed on should not give away.
            solution: Solution { disputes: Vec::new(), ..solution.clone() },
            pages: config.pages.clone(),
            reading_rules: metadata.reading_rules,
            text_characters,
            skips_markup,
            columns: metadata.columns.clone(),
            page_rules,
            attributes: AttributeSchemas::of(metadata)?,
            labelled_regions,
            sizes,
        };
        let name_hashes = names.into_iter().map(|[_, name_hash]| name_hash).collect();
        let ids = regions.iter().map(|id| id.number()).collect();
        let mut model =
            Self { description, name_hashes, ids, reached: Vec::new(), states: Vec::new(), templates, method };
        model.fetch_states(worker, view, &regions)?;
        Ok((worker.team.thread() == 0).then_some(model))
    }

    /// Asks the regions' owners. States take no room until one is found that is not all zeros. Collective.
    fn fetch_states(&mut self, worker: Worker, view: View, regions: &[RegionId]) -> Result<()> {
        let width = view.widths.region;
        let mut batches = regions.chunks(BATCH_NUMBERS / (width + 16) + 1);
        while worker.team.any(batches.len() > 0)? {
            let batch = batches.next().unwrap_or_default();
            for region in worker.ask(batch, |&id| view.placement.owner_of_region(id), |&id| view.region(id))? {
                if self.states.is_empty() && region.state.iter().any(|&value| value != 0.0) {
                    self.description.sizes.state_width = width;
                    self.description.sizes.check(worker.memory)?;
                    self.states = vec![0.0; regions.len() * width];
                }
                if !self.states.is_empty() {
                    self.states[self.reached.len() * width..][..width].copy_from_slice(&region.state);
                }
                self.reached.push(u8::from(region.depth != UNREACHED));
            }
        }
        Ok(())
    }
}

impl Selection<'_> {
    /// Visits the id and the name's hash of each kept region whose name this worker holds.
    fn scan(&self, mut visit: impl FnMut(RegionId, u64)) -> Result<()> {
        for shard in self.view.placement.own_shards() {
            for &family in &self.families {
                self.view.store.table(Relation::REGION_IDS.of(family), shard).scan(|mut entry| {
                    let region = RegionId::new(family, entry.value.take_value());
                    if (self.is_kept)(region) {
                        visit(region, entry.hash);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}

/// All workers' items on the first thread of each process, and none on the others. Collective.
pub(super) fn to_first_threads<T: Pod>(worker: Worker, own: &[T]) -> Result<Vec<T>> {
    let team = worker.team;
    let block = |to: usize| if to.is_multiple_of(team.threads()) { Block::from_slice(own) } else { Block::default() };
    let received = team.exchange((0..team.size()).map(block).collect())?;
    Ok(received.iter().map(|block| block.as_slice()).collect::<Vec<&[T]>>().concat())
}
