//! All that labelling an unseen point takes, as plain data.

use crate::base::error::Result;
use crate::base::ids::ShardId;
use crate::formats::pages::{OnLoss, PageOptions, ReadOptions, ReadingRules};
use crate::formats::tables::TableOptions;
use crate::ingest::attributes::AttributeSchemas;
use crate::ingest::crawl::PageRules;
use crate::learn::labels::FoundRegion;
use crate::results::Solution;
use crate::runtime::memory::Memory;
use crate::store::{Family, Relation, Store};
use serde::{Deserialize, Serialize};

/// The small part of a model. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    /// How many points the store held.
    pub points: u64,
    pub families: Vec<Family>,
    pub solution: Solution,
    pub pages: PageOptions,
    pub reading_rules: ReadingRules,
    /// The roles and names that `--column` gave to the documents that it learnt from.
    #[serde(default)]
    pub(super) columns: Vec<(String, String)>,
    /// How much of a page's text its experts read.
    #[serde(default)]
    pub(super) text_characters: u16,
    /// Whether none of them reads the counts of its markup.
    #[serde(default)]
    pub(super) skips_markup: bool,
    /// None if the store had no pages.
    pub(super) page_rules: Option<PageRules>,
    #[serde(default)]
    pub(super) attributes: AttributeSchemas,
    /// The family, region and class of each label that was given to a region.
    pub(super) labelled_regions: Vec<FoundRegion>,
    pub(super) sizes: Sizes,
}

/// The lengths of a model's arrays.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sizes {
    /// How many regions of each family it keeps.
    pub regions: Vec<u32>,
    /// How many numbers a region's state has, or 0 if all of them are zeros.
    pub state_width: usize,
    pub templates: usize,
    pub method_bytes: usize,
}

/// The regions come family after family, in the order of their ids.
pub(crate) struct Model {
    pub description: Description,
    /// The store's hash of each region's name. The names themselves are not kept.
    pub(super) name_hashes: Vec<u64>,
    pub(super) ids: Vec<u32>,
    /// 1 for each region that a label reaches, and else 0.
    pub(super) reached: Vec<u8>,
    pub(super) states: Vec<f32>,
    /// The hashes of the blocks of text that are their host's templates, in order.
    pub(super) templates: Vec<u64>,
    /// The store's `MODEL` section, which only the method can read.
    pub(super) method: Vec<u8>,
}

impl Model {
    /// About what [`Self::of_store`] needs if the model keeps every region.
    pub fn most_bytes_to_load(store: &Store, solution: &Solution) -> usize {
        let sizes = Sizes {
            regions: vec![store.metadata.regions().min(u32::MAX.into()) as u32],
            state_width: solution.widths().region,
            templates: 0,
            method_bytes: store.section(Relation::MODEL, ShardId::FIRST).count::<u8>(),
        };
        sizes.held_bytes() as usize + sizes.method_bytes
    }
}

impl Description {
    /// Whether the store had pages, documents or attributes to learn from.
    pub fn knows_documents(&self) -> bool {
        self.page_rules.is_some() || !self.attributes.0.is_empty()
    }

    /// Reads documents as the store's were read.
    pub fn read_options(
        &self,
        tables: &TableOptions,
        on_loss: OnLoss,
        memory_per_thread: usize,
    ) -> Result<ReadOptions> {
        let tables = &tables.remembering(&self.columns);
        let options = ReadOptions::new(&self.pages, tables, self.reading_rules, on_loss, memory_per_thread)?;
        let columns = self.attributes.0.iter().flat_map(|schema| schema.used_columns()).map(str::to_owned).collect();
        let options = options.with_attributes(columns, self.page_rules.is_some() || self.attributes.0.is_empty());
        Ok(options.keeping_texts(self.text_characters).skipping_markup(self.skips_markup).for_labelling())
    }

    /// How many regions the model keeps.
    pub fn regions(&self) -> usize {
        self.sizes.all_regions()
    }

    /// About how much memory the model takes while it labels.
    pub fn held_bytes(&self) -> usize {
        self.sizes.held_bytes() as usize
    }
}

impl Sizes {
    pub fn all_regions(&self) -> usize {
        self.regions.iter().map(|&count| count as usize).sum()
    }

    pub fn held_bytes(&self) -> f64 {
        /// A region's hash, id and mark, and its slot in a table that may be half empty.
        const REGION_BYTES: f64 = 48.0;
        const TEMPLATE_BYTES: f64 = 32.0;
        let regions = self.all_regions() as f64 * (REGION_BYTES + 4.0 * self.state_width as f64);
        regions + self.templates as f64 * TEMPLATE_BYTES + self.method_bytes as f64
    }

    /// Refuses a model that would not fit in the budget.
    pub fn check(&self, memory: &Memory) -> Result<()> {
        let held = self.held_bytes();
        // The method's bytes are there twice while they are decoded. Later, the workspaces take their three tenths.
        let usable = (held + self.method_bytes as f64).max(held / 0.7);
        // That function leaves three fifths free for shuffles, and labelling has none.
        memory.require_whole((usable * 0.4).min(1e15) as usize, "this model")
    }
}
