//! Writes a store's labelled documents, in the form that `--examples` reads.

use super::corpus::Corpus;
use crate::base::document::KeptText;
use crate::base::error::{Error, Result};
use crate::base::ids::ShardId;
use crate::formats::write::{Cell, Column, Format, TableOutput};
use crate::ingest::crawl;
use crate::learn::labels::StoredLabel;
use crate::results::write_in_order;
use crate::runtime::worker::Worker;
use crate::store::texts::text_of;
use crate::store::{Relation, Store, is_example};
use std::path::Path;

const COLUMNS: [&str; 5] = ["id", "label", "url", "title", "text"];

/// The store's own examples are among them, without an id. Collective.
pub(crate) fn list_examples(worker: Worker, store: Store, output: Option<&Path>) -> Result<()> {
    let corpus = Corpus::of(worker, store)?;
    if !corpus.has_pages() {
        return Err(Error::input(
            "examples are documents, and the store has none; `inforeg labels list` writes its labels",
        ));
    }
    let is_stream = output.is_none_or(|path| path.as_os_str() == "-");
    let columns = COLUMNS.map(|name| Column { name: name.into(), numeric: false });
    let mut table = TableOutput::create(worker, output, is_stream.then_some(Format::Jsonl), &columns)?;
    let view = corpus.view();
    write_in_order(worker, view.placement, &mut table, |shard, sink| {
        corpus.store.table(Relation::LABELS, shard).scan(|entry| {
            let Some(point) = view.point(entry.key)? else { return Ok(()) };
            let Some(document) = document(&corpus, shard, entry.key)? else { return Ok(()) };
            let id = if is_example(entry.key) { "" } else { &point.id };
            for class in classes(StoredLabel::decode(entry.value), corpus.config.pool.multi_label) {
                let texts = [id, class, &document.url, &document.title, &document.text];
                sink(&texts.map(|text| if text.is_empty() { Cell::Empty } else { Cell::Text(text) }))?;
            }
            Ok(())
        })
    })?;
    table.finish()
}

/// An example has no probabilities. So these are a soft label's likeliest classes, or those that a point more likely
/// has than lacks.
fn classes(label: StoredLabel<'_>, is_multi_label: bool) -> impl Iterator<Item = &str> {
    let least = if is_multi_label { 0.5 } else { label.rows().map(|(_, probability)| probability).fold(0.0, f32::max) };
    label.rows().filter(move |&(_, probability)| probability >= least).map(|(class, _)| class)
}

/// A store without texts still has a page's words. None if the point is no page.
fn document(corpus: &Corpus, shard: ShardId, key: &[u8]) -> Result<Option<KeptText>> {
    if let Some(kept) = text_of(corpus.worker, &corpus.store, key)? {
        return Ok(Some(kept));
    }
    let title = crawl::title_words(&corpus.store, shard, key)?;
    let text = crawl::body_words(&corpus.store, shard, key)?;
    Ok((!title.is_empty() || !text.is_empty()).then(|| KeptText { title, text, ..KeptText::default() }))
}
