//! The keys that an update touches, and their histories before and after it.

use super::context::Context;
use super::outbox::Outbox;
use crate::base::error::Result;
use crate::config::Config;
use crate::formats::Tally;
use crate::ingest::crawl::captures::Captures;
use crate::ingest::crawl::history::{History, Payloads};
use crate::ingest::crawl::stored::StoredPayload;
use crate::ingest::crawl::visit::{Payload, Visit};
use crate::ingest::crawl::votes::Votes;
use crate::store::codec::{Take, hash};
use crate::store::shuffle::{Delivery, Records, shards_for};
use crate::store::{Placement, Relation};
use std::collections::BTreeMap;

/// One key whose history changes.
pub(super) struct Change<'a> {
    pub hash: u64,
    pub key: &'a [u8],
    pub before: History<'a>,
    pub after: History<'a>,
}

impl<'a> Change<'a> {
    /// Whether a point comes, goes, or differs in more than its date.
    pub fn replaces_page(&self) -> bool {
        let [before, after] = [self.before, self.after]
            .map(|history| history.live().map(|page| (page.id, page.address, page.is_file, page.payload())));
        before != after
    }

    /// The old page with its vote taken back, and the new one with its vote, unless they are the same.
    pub fn votes(&self) -> impl Iterator<Item = (Visit<'a>, Votes)> + use<'a> {
        let vote = Votes::of(self.hash);
        let before = self.before.live().map(|page| (page, vote.negated()));
        let after = self.after.live().map(|page| (page, vote));
        let sides = if self.replaces_page() { [before, after] } else { [None; 2] };
        sides.into_iter().flatten()
    }
}

#[derive(Default)]
struct StoredCapture {
    head: Vec<u8>,
    page: StoredPayload,
    is_removed: bool,
}

impl StoredCapture {
    fn history<'a>(&'a self, hash: u64, key: &'a [u8]) -> History<'a> {
        let mut history = History::decode(hash, key, &self.head, &[]);
        history.page = history.page.map(|page| page.with(self.page.payload()));
        history
    }
}

/// This worker's part of the new captures, and what the store holds for each touched key.
pub(super) struct Touched {
    captures: Records,
    keys: BTreeMap<(u64, Vec<u8>), StoredCapture>,
}

impl Touched {
    /// What a key takes beside its bytes, here and as visits and a change.
    const KEY_BYTES: usize = 2 * size_of::<Change>();

    /// Collective.
    pub fn gather(
        context: &Context,
        input: &mut Captures,
        removed: Option<&Delivery>,
        expire_before: Option<i64>,
        config: &Config,
    ) -> Result<Self> {
        let worker = context.worker;
        let delivery = input.delivery()?;
        // A small change takes far fewer rounds than the store has.
        let bytes = input.bytes(config) + removed.map_or(0, Delivery::bytes);
        let shards = input.enough_shards(shards_for(worker, bytes)?)?;
        let mut captures = Outbox::new(context);
        let mut removals = Outbox::new(context);
        for round in Placement::new(worker.team, shards).rounds() {
            if worker.team.any(context.is_over())? {
                break;
            }
            for record in delivery.take(&round)?.iter() {
                captures.push(Visit::decode(record).hash, record);
            }
            let keys = removed.map(|keys| keys.take(&round)).transpose()?.unwrap_or_default();
            for key in keys.iter() {
                removals.push(hash(key), key);
            }
        }
        let captures = captures.deliver()?;
        let mut keys = BTreeMap::new();
        let mut touch = |key: &[u8], is_removed: bool| {
            context.spend(key.len() + Self::KEY_BYTES);
            if !context.is_over() {
                let stored: &mut StoredCapture = keys.entry((hash(key), key.to_vec())).or_default();
                stored.is_removed |= is_removed;
            }
        };
        for key in removals.deliver()?.iter() {
            touch(key, true);
        }
        for record in captures.iter() {
            touch(Visit::decode(record).key, false);
        }
        if let Some(limit) = expire_before {
            for shard in context.placement.own_shards().take_while(|_| !context.is_over()) {
                worker.team.check()?;
                context.store.table(Relation::HISTORIES, shard).scan(|entry| {
                    let page = History::decode(entry.hash, entry.key, entry.value, &[]).page;
                    if page.is_some_and(|page| page.date < limit) {
                        touch(entry.key, false);
                    }
                    Ok(())
                })?;
            }
        }
        for ((hash, key), stored) in keys.iter_mut().take_while(|_| !context.is_over()) {
            if let Some(head) = context.table(Relation::HISTORIES, *hash).get(*hash, key)? {
                stored.page = StoredPayload::read(context.store, context.placement.shard_of(*hash), key)?;
                stored.head = head;
                let Payload { content, text } = stored.page.payload();
                context.spend(stored.head.len() + content.len() + text.len());
            }
        }
        Ok(if context.is_over() {
            Self { captures: Records::default(), keys: [].into() }
        } else {
            Self { captures, keys }
        })
    }

    /// The new captures and the stored ones that stay, sorted.
    pub fn visits(&self) -> Vec<Visit<'_>> {
        let kept = self.keys.iter().filter(|(_, stored)| !stored.is_removed);
        let kept = kept.flat_map(|((hash, key), stored)| stored.history(*hash, key).visits());
        let mut visits: Vec<Visit> = self.captures.iter().map(Visit::decode).chain(kept).collect();
        visits.sort_unstable();
        visits
    }

    /// The keys whose histories change, in the store's order.
    pub fn settle<'a>(
        &'a self,
        visits: &[Visit<'a>],
        fetched: &'a Records,
        arena: &'a bumpalo::Bump,
        expire_before: Option<i64>,
        tally: &mut Tally,
    ) -> Vec<Change<'a>> {
        let payloads: Payloads = fetched.iter().map(|mut rest| (rest.take_value(), Payload::decode(rest))).collect();
        let mut groups = visits.chunk_by(Visit::same_key).peekable();
        let mut changes = Vec::new();
        let mut head = Vec::new();
        for ((hash, key), stored) in &self.keys {
            let visits = groups.next_if(|visits| visits[0].key == key).unwrap_or_default();
            let after = History::settle(visits, &payloads, arena, expire_before, tally);
            after.encode(&mut head);
            if head != stored.head || after.page.is_some_and(|page| page.payload() != stored.page.payload()) {
                let before = stored.history(*hash, key);
                changes.push(Change { hash: *hash, key, before, after });
            }
        }
        changes
    }
}
