//! The memberships of a page on its own, as an update that added only this page would derive them.
//!
//! Nothing is known of the links that lead to it, so it has no anchor words and no neighbours.

use super::families::{Copies, Families};
use super::leads::write_lead;
use super::visit::{Kind, Visit};
use super::votes::Votes;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, ShardId};
use crate::config::Config;
use crate::formats::pages::Page;
use crate::store::codec::Put;
use crate::store::{Relation, Store, StoreMetadata};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Which family each part of a page goes to. Model files hold it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PageRules {
    body: FamilyId,
    title: FamilyId,
    url: FamilyId,
    hosts: Option<FamilyId>,
    folders: Option<FamilyId>,
    template_pages: i64,
    body_counts: bool,
    reads_leads: bool,
}

/// A page, and where it was found.
#[derive(Clone, Copy)]
pub(crate) struct LonePage<'a> {
    pub page: &'a Page,
    /// Its normalised URL, or else its path or id.
    pub address: &'a str,
    /// Whether it is a saved file.
    pub is_file: bool,
}

/// What a page on its own has besides its own regions.
pub(crate) struct LoneWords<'a> {
    /// The family of the `body`'s words.
    pub family: FamilyId,
    /// The words of the blocks that are no templates, repeats included, between spaces and line breaks.
    pub body: Cow<'a, [u8]>,
    /// Empty unless it is read.
    pub lead: String,
}

impl PageRules {
    /// None if the store has no pages.
    pub fn of(metadata: &StoreMetadata, config: &Config) -> Result<Option<Self>> {
        let Some(families) = Families::of(&mut metadata.clone(), config)? else { return Ok(None) };
        let Families { body, title, url, hosts, folders, template_pages, body_counts, .. } = families;
        Ok(Some(Self {
            body,
            title,
            url,
            hosts,
            folders,
            template_pages,
            body_counts,
            reads_leads: config.reads_leads(),
        }))
    }

    /// Whether a page on its own can be in regions of this family.
    pub fn reaches(&self, family: FamilyId) -> bool {
        [Some(self.body), Some(self.title), Some(self.url), self.hosts, self.folders].contains(&Some(family))
    }

    /// Whether a region of this family weighs as often as the page names it, in place of 1.
    pub fn counts_repeats(&self, family: FamilyId) -> bool {
        self.body_counts && family == self.body
    }

    /// Visits the blocks of one of this worker's shards that are templates once one more page has them.
    pub fn scan_templates(&self, store: &Store, shard: ShardId, visit: &mut dyn FnMut(u64)) -> Result<()> {
        let least = self.template_pages - 1;
        let mut block = 0;
        let mut pages = 0;
        // A block's first row may take off the copies of pages, and the others add each shard's pages.
        store.table(Relation::BLOCKS, shard).scan(|mut entry| {
            if entry.hash != block {
                block = entry.hash;
                pages = 0;
            }
            let before = pages;
            pages += Votes::take(&mut entry.value).count;
            if before < least && pages >= least {
                visit(block);
            }
            Ok(())
        })
    }

    /// The same rules, for a scorer that `reads_leads` or not.
    pub fn with_leads(self, reads_leads: bool) -> Self {
        Self { reads_leads: self.reads_leads && reads_leads, ..self }
    }

    /// Emits the family and region of each membership outside the body, repeats included.
    pub fn derive<'a>(
        &self,
        lone: LonePage<'a>,
        templates: &HashSet<u64>,
        emit: &mut dyn FnMut(FamilyId, &[u8]),
    ) -> LoneWords<'a> {
        let Self { body, title, url, hosts, folders, template_pages, body_counts, reads_leads } = *self;
        let families = Families {
            body,
            title,
            url,
            anchor: FamilyId::new(usize::MAX),
            hosts,
            folders,
            hyperlinks: None,
            copies: Copies::None,
            template_pages,
            body_counts,
        };
        let mut content = Vec::with_capacity(lone.page.title.len() + lone.page.body.len() + 16);
        content.put_bytes(lone.page.title.as_bytes());
        content.put_bytes(lone.page.body.as_bytes());
        let address = lone.address.as_bytes();
        let visit = Visit {
            hash: 0,
            key: address,
            date: 0,
            order: 0,
            kind: Kind::Page,
            digest: 0,
            is_file: lone.is_file,
            fidelity: lone.page.fidelity,
            id: address,
            address,
            content: &content,
            text: &[],
        };
        visit.own_regions(&families, emit);
        let mut kept = Cow::Borrowed(lone.page.body.as_bytes());
        if visit.site(&families).is_some() {
            let mut blocks = Vec::with_capacity(kept.len());
            let mut seen = HashSet::new();
            for (block, text) in visit.blocks(&families) {
                // A block that could be a template counts once, however often the page has it.
                if block.is_none_or(|block| !templates.contains(&block) && (!body_counts || seen.insert(block))) {
                    blocks.extend_from_slice(text);
                }
            }
            kept = blocks.into();
        }
        let mut lead = Vec::new();
        if reads_leads {
            write_lead(&visit, &mut lead);
        }
        LoneWords { family: body, body: kept, lead: String::from_utf8(lead).unwrap_or_default() }
    }
}
