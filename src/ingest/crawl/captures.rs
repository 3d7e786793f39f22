//! Captures on their way to their keys' shards.

use super::stored::scan_stored;
use super::visit::{Kind, Parts, Visit};
use crate::base::error::Result;
use crate::base::ids::ShardId;
use crate::config::Config;
use crate::formats::pages::{Capture, Content, Fidelity, Page, UNDATED};
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, hash};
use crate::store::shuffle::{Delivery, Records, Shuffle, Spread};
use crate::store::texts::{encode_text, encoded_in};
use crate::store::{Relation, Store};

/// About what a block or a link's word takes as a row of votes.
const ROW_BYTES: usize = 28;
/// What a revisit of another key is expected to grow to.
const PAYLOAD_BYTES: usize = 4 << 10;

pub(crate) struct Captures<'a> {
    worker: Worker<'a>,
    shuffle: Shuffle<'a>,
    record: Vec<u8>,
    text: Vec<u8>,
    grown_bytes: u64,
    hyperlink_bytes: u64,
    spread: Spread,
    pub(super) has_revisits: bool,
}

impl<'a> Captures<'a> {
    pub fn new(worker: Worker<'a>) -> Self {
        let shuffle = Shuffle::new(worker);
        let record = Vec::new();
        let spread = Spread::default();
        Self {
            worker,
            shuffle,
            record,
            text: Vec::new(),
            spread,
            grown_bytes: 0,
            hyperlink_bytes: 0,
            has_revisits: false,
        }
    }

    /// `order` is the capture's place in the whole input, and `is_file` says that it is a saved file.
    pub fn push(&mut self, capture: &Capture, order: u64, is_file: bool) -> Result<()> {
        self.push_and_show(capture, order, is_file, |_| ())
    }

    /// The same, and gives `show` what [`Self::push_encoded`] takes.
    pub fn push_and_show(
        &mut self,
        capture: &Capture,
        order: u64,
        is_file: bool,
        show: impl FnOnce(&[u8]),
    ) -> Result<()> {
        let (kind, address) = match &capture.content {
            Content::Page(_) => (Kind::Page, &capture.address),
            Content::Revisit { of } => (Kind::Revisit, of),
            Content::Redirect { to } => (Kind::Redirect, to),
            Content::Gone => (Kind::Gone, &capture.key),
        };
        let key = capture.key.as_bytes();
        let id = capture.id.as_bytes();
        let address = address.as_bytes();
        let date = capture.date.min(UNDATED);
        let digest = capture.digest;
        let fidelity = if let Content::Page(page) = &capture.content { page.fidelity } else { Fidelity::Whole };
        self.text.clear();
        if let Content::Page(Page { text: Some(kept), .. }) = &capture.content {
            encode_text(kept, &mut self.text);
        }
        let visit = Visit {
            hash: hash(key),
            key,
            date,
            order: order + 1,
            kind,
            digest,
            is_file,
            fidelity,
            id,
            address,
            content: &[],
            text: &self.text,
        };
        visit.encode(&mut self.record);
        if let Content::Page(page) = &capture.content {
            self.record.put_bytes(page.title.as_bytes());
            self.record.put_bytes(page.body.as_bytes());
            self.record.extend_from_slice(page.links.as_bytes());
            page.preview.encode(&mut self.record);
        }
        show(&self.record);
        self.send()
    }

    /// Pushes a capture that an earlier build has encoded. `reorder` gives its place now from its place then.
    pub fn push_encoded(&mut self, record: &[u8], reorder: impl FnOnce(u64) -> u64) -> Result<()> {
        let visit = Visit::decode(record);
        Visit { order: reorder(visit.order - 1) + 1, ..visit }.encode(&mut self.record);
        self.send()
    }

    /// Adds what one shard of `old` holds under the keys that are `wanted`.
    pub fn add_stored(&mut self, old: &Store, shard: ShardId, wanted: impl Fn(&[u8]) -> bool) -> Result<()> {
        let texts = old.table(Relation::TEXTS, shard);
        let mut texts = texts.lookups()?;
        scan_stored(old, shard, &mut |history| {
            for visit in history.visits().filter(|visit| wanted(visit.key)) {
                let entry = if visit.kind == Kind::Page { texts.get(visit.hash, visit.key)? } else { None };
                Visit { text: entry.map(encoded_in).unwrap_or_default(), ..visit }.encode(&mut self.record);
                self.send()?;
            }
            Ok(())
        })
    }

    fn send(&mut self) -> Result<()> {
        let visit = Visit::decode(&self.record);
        let Parts { body, links, .. } = visit.parts();
        let count = |byte, text| memchr::memchr_iter(byte, text).count();
        let rows = count(b'\n', body).max(count(b' ', links));
        let borrowed = if visit.kind == Kind::Revisit && visit.address != visit.key { PAYLOAD_BYTES } else { 0 };
        self.grown_bytes += ((self.record.len() + 4 * visit.key.len()).max(rows * ROW_BYTES) + borrowed) as u64;
        self.hyperlink_bytes += (count(b'\n', links) * (3 * visit.key.len() + ROW_BYTES)) as u64;
        self.has_revisits |= visit.kind == Kind::Revisit;
        self.spread.add(visit.hash, &self.record);
        self.shuffle.push(visit.hash, &self.record)?;
        self.record.clear();
        Ok(())
    }

    /// The bytes that this worker has pushed.
    pub fn pushed(&self) -> u64 {
        self.shuffle.bytes()
    }

    /// About the most bytes that this worker's captures become in any one shuffle.
    pub fn bytes(&self, config: &Config) -> u64 {
        self.grown_bytes + if config.crawl.hyperlinks { self.hyperlink_bytes } else { 0 }
    }

    /// At least `shards`, and more if some of the largest pages would overfill one. Collective.
    pub fn enough_shards(&self, shards: usize) -> Result<usize> {
        self.spread.refine(self.worker, shards)
    }

    /// What was pushed so far. An update that gives up leaves it here, for the build that follows.
    pub(super) fn delivery(&mut self) -> Result<Delivery<'a>> {
        self.shuffle.delivery()
    }
}

pub(super) fn sorted(records: &Records) -> Vec<Visit<'_>> {
    let mut visits: Vec<Visit> = records.iter().map(Visit::decode).collect();
    visits.sort_unstable();
    visits
}
