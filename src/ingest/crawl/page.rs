//! What one page contributes, whatever the other pages are.

use super::families::{Copies, Families};
use super::visit::{Parts, Visit};
use crate::base::byte_runs::SpacedWords;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::formats::pages::{folder, host, url_words};
use crate::ingest::records::{PointShuffle, RecordKind, put_entry};
use crate::store::codec::{hash, text};

/// Starts a link's name that is the linking page's key. No word starts with it.
pub(super) const NEIGHBOUR: u8 = 0;

/// The pieces of `text` that each end with `end`.
#[inline]
fn pieces(text: &[u8], end: u8) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(end, text).map(move |found| &text[std::mem::replace(&mut start, found + 1)..found])
}

#[inline]
pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    SpacedWords::of(text)
}

/// Collects a page's regions in `body` from the blocks that it keeps.
pub(super) struct Body<'a> {
    entries: Vec<u8>,
    /// The words so far, if each is to weigh as often as it comes.
    counted: Option<Vec<&'a [u8]>>,
}

impl<'a> Body<'a> {
    pub fn new(families: &Families) -> Self {
        Self { entries: Vec::with_capacity(4096), counted: families.body_counts.then(Vec::new) }
    }

    #[inline]
    pub fn add(&mut self, block: &'a [u8]) {
        for word in words(block) {
            match &mut self.counted {
                Some(counted) => counted.push(word),
                None => put_entry(&mut self.entries, word, 1.0),
            }
        }
    }

    pub fn entries(mut self) -> Vec<u8> {
        let mut counted = self.counted.unwrap_or_default();
        counted.sort_unstable();
        for repeats in counted.chunk_by(|a, b| a == b) {
            put_entry(&mut self.entries, repeats[0], repeats.len() as f32);
        }
        self.entries
    }
}

impl<'a> Visit<'a> {
    /// Emits the family and region of each membership that no other page can change, family by family.
    pub fn own_regions(&self, families: &Families, emit: &mut dyn FnMut(FamilyId, &[u8])) {
        for word in words(self.parts().title) {
            emit(families.title, word);
        }
        let address = text(self.address);
        // A path or an id often gives the class away, so only a URL has words.
        if !host(address).is_empty() {
            let mut path = String::new();
            url_words(address, &mut path);
            for word in words(path.as_bytes()) {
                emit(families.url, word);
            }
        }
        for (family, region) in [(families.hosts, host(address)), (families.folders, folder(address))] {
            if !region.is_empty()
                && let Some(family) = family
            {
                emit(family, region.as_bytes());
            }
        }
    }

    /// Pushes the page's id and its own regions. `entries` is only a buffer.
    pub fn push_own(&self, families: &Families, points: &mut PointShuffle, entries: &mut Vec<u8>) -> Result<()> {
        points.push_of_point(self.key, RecordKind::PageId, self.id)?;
        let mut starts: Vec<(FamilyId, usize)> = Vec::new();
        entries.clear();
        self.own_regions(families, &mut |family, region| {
            if starts.last().is_none_or(|&(last_family, _)| last_family != family) {
                starts.push((family, entries.len()));
            }
            put_entry(entries, region, 1.0);
        });
        for (family, start) in starts.into_iter().rev() {
            points.push(self.key, RecordKind::Derived, family, &entries[start..])?;
            entries.truncate(start);
        }
        Ok(())
    }

    /// What sets the hashes of this page's host apart, unless it can have no templates. Saved files count as one host.
    pub fn site(&self, families: &Families) -> Option<u64> {
        let host = host(text(self.address));
        let has_templates = families.template_pages > 0 && (self.is_file || !host.is_empty());
        has_templates.then(|| hash(host.as_bytes()).rotate_left(17))
    }

    /// The hash that this page shares with its copies, which are on its host and have its title.
    ///
    /// Near copies differ in a few lines, such as a link to reply to one comment. They are known by addresses that
    /// differ only in the query, or else by their longest block. Without a title, that block could be a footer.
    pub fn version(&self, families: &Families) -> Option<u64> {
        if families.copies == Copies::None {
            return None;
        }
        let site = self.site(families)?;
        let Parts { title, body, .. } = self.parts();
        let shared = match memchr::memchr(b'?', self.address) {
            _ if families.copies == Copies::Exact => body,
            Some(query) => &self.address[..query],
            None if title.is_empty() => body,
            None => pieces(body, b'\n').max_by_key(|block| (block.len(), *block)).unwrap_or_default(),
        };
        Some(hash(shared) ^ hash(title).rotate_left(34) ^ site)
    }

    /// Each block of the body, with the hash under which its host counts it, unless it cannot be a template.
    pub fn blocks(&self, families: &Families) -> impl Iterator<Item = (Option<u64>, &'a [u8])> + use<'a> {
        let site = self.site(families);
        let blocks = pieces(self.parts().body, b'\n').filter(|block| !block.is_empty());
        blocks.map(move |block| (site.map(|site| hash(block) ^ site), block))
    }

    /// The hashes of the blocks that count towards templates, each once.
    pub fn distinct_blocks(&self, families: &Families) -> Vec<u64> {
        let mut blocks: Vec<u64> = self.blocks(families).filter_map(|(block, _)| block).collect();
        blocks.sort_unstable();
        blocks.dedup();
        blocks
    }

    /// Emits the hash of each link's target with each of the link's words, and with this page as a neighbour.
    #[inline]
    pub fn link_names(&self, families: &Families, mut emit: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let neighbour = families.hyperlinks.map(|_| [&[NEIGHBOUR], self.key].concat());
        for line in pieces(self.parts().links, b'\n') {
            let (target, caption) = line.split_at(memchr::memchr(b'\t', line).unwrap_or(line.len()));
            let target = hash(target);
            for name in words(caption).chain(neighbour.as_deref()) {
                emit(target, name)?;
            }
        }
        Ok(())
    }

    /// The hash of a document's URL, if that is not its key.
    pub fn alias(&self) -> Option<u64> {
        (self.address != self.key).then(|| hash(self.address))
    }
}
