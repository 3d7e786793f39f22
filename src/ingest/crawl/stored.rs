//! Reads the pages that a store's sources hold. Only the owner of a shard can.

use super::history::History;
use super::visit::{Parts, Payload};
use crate::base::error::Result;
use crate::base::ids::ShardId;
use crate::formats::pages::Preview;
use crate::store::codec::{hash, text};
use crate::store::texts::encoded_in;
use crate::store::{Relation, Store};

fn content(store: &Store, shard: ShardId, key: &[u8]) -> Result<Vec<u8>> {
    Ok(store.table(Relation::CONTENTS, shard).get(hash(key), key)?.unwrap_or_default())
}

/// A stored page's content and encoded text.
#[derive(Default)]
pub(super) struct StoredPayload {
    content: Vec<u8>,
    text_entry: Option<Vec<u8>>,
}

impl StoredPayload {
    pub fn read(store: &Store, shard: ShardId, key: &[u8]) -> Result<Self> {
        let text_entry = store.table(Relation::TEXTS, shard).get(hash(key), key)?;
        Ok(Self { content: content(store, shard, key)?, text_entry })
    }

    pub fn payload(&self) -> Payload<'_> {
        Payload { content: &self.content, text: self.text_entry.as_deref().map(encoded_in).unwrap_or_default() }
    }
}

/// The words of a page's title and main heading. Empty for any other key.
pub(crate) fn title_words(store: &Store, shard: ShardId, key: &[u8]) -> Result<String> {
    Ok(text(Parts::of(&content(store, shard, key)?).title).to_owned())
}

/// The words of a page's body, with a line for each block. Empty for any other key.
pub(crate) fn body_words(store: &Store, shard: ShardId, key: &[u8]) -> Result<String> {
    Ok(text(Parts::of(&content(store, shard, key)?).body).to_owned())
}

/// A digest of a page's words, which [`digest_of_words`] gives too. 0 for any other key.
pub(crate) fn stored_digest(store: &Store, shard: ShardId, key: &[u8]) -> Result<u64> {
    let content = content(store, shard, key)?;
    let Parts { title, body, .. } = Parts::of(&content);
    Ok(digest_of_words(title, body))
}

/// 0 if there are none.
pub(crate) fn digest_of_words(title: &[u8], body: &[u8]) -> u64 {
    if title.is_empty() && body.is_empty() { 0 } else { hash(title).rotate_left(34) ^ hash(body) }
}

/// A page's title and first lines as they were written. Empty for any other key.
pub(crate) fn preview(store: &Store, shard: ShardId, key: &[u8]) -> Result<Preview> {
    Ok(Preview::decode(Parts::of(&content(store, shard, key)?).preview))
}

pub(crate) fn holds_page(store: &Store, shard: ShardId, hash: u64, key: &[u8]) -> Result<bool> {
    let stored = store.table(Relation::HISTORIES, shard).get(hash, key)?;
    Ok(stored.is_some_and(|stored| History::decode(hash, key, &stored, &[]).live().is_some()))
}

/// The key that the crawl redirects this one to, unless it is a page.
pub(crate) fn redirect_of(store: &Store, shard: ShardId, key: &[u8]) -> Result<Option<Vec<u8>>> {
    let stored = store.table(Relation::HISTORIES, shard).get(hash(key), key)?.unwrap_or_default();
    Ok(History::decode(hash(key), key, &stored, &[]).redirect().map(<[u8]>::to_vec))
}

/// Visits every history of a shard, with its content.
pub(super) fn scan_stored(store: &Store, shard: ShardId, visit: &mut dyn FnMut(History) -> Result<()>) -> Result<()> {
    let contents = store.table(Relation::CONTENTS, shard);
    let mut contents = contents.cursor(0)?;
    store.table(Relation::HISTORIES, shard).scan(|entry| {
        // The two tables list the pages in the same order.
        let has_page = History::decode(entry.hash, entry.key, entry.value, &[]).page.is_some();
        let content = if has_page { contents.next()?.map(|content| content.value) } else { None };
        visit(History::decode(entry.hash, entry.key, entry.value, content.unwrap_or_default()))
    })
}
