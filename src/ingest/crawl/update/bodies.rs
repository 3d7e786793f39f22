//! Feeds the dataflow the changed counts of blocks, and finds the pages whose `body` must be listed anew.

use super::context::Context;
use super::flow::{Consequence, FACT_BYTES, Fact, Flow};
use super::keys::Change;
use super::near_copies;
use super::outbox::Outbox;
use crate::base::error::Result;
use crate::base::ids::ShardId;
use crate::ingest::crawl::families::Copies;
use crate::ingest::crawl::page::Body;
use crate::ingest::crawl::stored::scan_stored;
use crate::ingest::crawl::visit::Visit;
use crate::ingest::crawl::votes::{self, COPIES, VoteRow, Votes, named_shard, shard_name};
use crate::ingest::records::{PointShuffle, RecordKind};
use crate::store::codec::Take;
use crate::store::{Relation, SegmentWriter};
use hashbrown::{HashMap, HashSet};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Bodies {
    /// This worker's pages that stay as they are but have a block that crosses the threshold, as encoded visits.
    bystanders: BTreeMap<u64, Vec<u8>>,
    /// The templates among their blocks and those of the new pages.
    templates: HashSet<u64>,
}

impl Bodies {
    /// Writes the changed counts of versions and blocks. Collective.
    pub fn derive(context: &Context, flow: &mut Flow, changes: &[Change], sources: &mut SegmentWriter) -> Result<Self> {
        let mut blocks = Outbox::new(context);
        let mut exact_copies = HashMap::new();
        if context.families.copies == Copies::Near {
            for (block, surplus) in near_copies::surplus_votes(context, changes, sources)? {
                blocks.cast(block, COPIES, Votes::times(-surplus));
            }
        } else {
            exact_copies = count_copies(context, flow, changes, sources)?;
        }
        cast_votes(context, changes, exact_copies, &mut blocks);
        let blocks = blocks.deliver()?;
        let blocks = votes::summed(blocks.iter());
        let crossings = count_pages(context, flow, Relation::BLOCKS, &blocks, sources)?;
        let bystanders = find_bystanders(context, &crossings, &blocks, changes)?;
        let mut bodies = Self { bystanders, templates: HashSet::new() };
        let templates = find_templates(context, flow, &blocks, &mut bodies.pages(changes))?;
        bodies.templates = templates;
        Ok(bodies)
    }

    fn pages<'p>(&'p self, changes: &'p [Change<'p>]) -> impl Iterator<Item = Visit<'p>> {
        let new = changes.iter().filter(|change| change.replaces_page()).filter_map(|change| change.after.live());
        new.chain(self.bystanders.values().map(|page| Visit::decode(page)))
    }

    pub fn push(&self, context: &Context, changes: &[Change], points: &mut PointShuffle) -> Result<()> {
        let families = &context.families;
        let mut seen = HashSet::new();
        for page in self.pages(changes) {
            let mut body = Body::new(families);
            seen.clear();
            for (block, text) in page.blocks(families) {
                // A block that could be a template counts once on a page, as in a build.
                if block.is_none_or(|block| !self.templates.contains(&block) && seen.insert(block)) {
                    body.add(text);
                }
            }
            points.push(page.key, RecordKind::Derived, families.body, &body.entries())?;
        }
        Ok(())
    }
}

/// Feeds the stored and the changed pages of versions or of blocks, writes their sums, and returns what follows.
fn count_pages(
    context: &Context,
    flow: &mut Flow,
    relation: Relation,
    changes: &[VoteRow],
    sources: &mut SegmentWriter,
) -> Result<Vec<Consequence>> {
    let input = if relation == Relation::BLOCKS { &mut flow.blocks } else { &mut flow.versions };
    // A common block has a row for every shard, and only their sum matters.
    let mut stored: HashMap<u64, i64> = HashMap::new();
    context.add_to_table(relation, changes, sources, &mut |row| {
        *stored.entry(row.subject).or_default() += row.votes.count;
    })?;
    for rows in changes.chunk_by(VoteRow::same_subject).take_while(|_| !context.is_over()) {
        let subject = rows[0].subject;
        if let Some(&pages) = stored.get(&subject) {
            input.stored(subject, Fact::OnPages, Votes::times(pages));
        }
        input.change(subject, Fact::OnPages, Votes::times(votes::total(rows)));
        context.spend(FACT_BYTES);
    }
    Ok(if context.is_over() { Vec::new() } else { flow.settle() })
}

/// How many exact copies each version gains. Of the workers whose pages of it change, just one is told. Collective.
fn count_copies(
    context: &Context,
    flow: &mut Flow,
    changes: &[Change],
    sources: &mut SegmentWriter,
) -> Result<HashMap<u64, i64>> {
    let versions = near_copies::version_votes(context, changes)?;
    let versions = votes::summed(versions.iter());
    let mut answers = Outbox::new(context);
    for Consequence { subject, votes, .. } in count_pages(context, flow, Relation::VERSIONS, &versions, sources)? {
        let shard = named_shard(votes::about(&versions, subject)[0].name);
        answers.push_to(shard, bytemuck::bytes_of(&[subject, votes.count.cast_unsigned()]));
    }
    let mut copies = HashMap::new();
    for mut answer in answers.deliver()?.iter() {
        let [version, count]: [u64; 2] = answer.take_value();
        *copies.entry(version).or_default() += count.cast_signed();
    }
    Ok(copies)
}

/// Takes back the old pages' votes on their blocks, casts the new ones', and makes up for exact `copies`.
fn cast_votes(context: &Context, changes: &[Change], mut copies: HashMap<u64, i64>, blocks: &mut Outbox) {
    for (page, votes) in changes.iter().flat_map(Change::votes).take_while(|_| !context.is_over()) {
        let shard = shard_name(context.placement.shard_of(page.hash));
        let new_copies = page.version(&context.families).and_then(|version| copies.remove(&version));
        for block in page.distinct_blocks(&context.families) {
            blocks.cast(block, &shard, votes);
            if let Some(count) = new_copies {
                blocks.cast(block, COPIES, Votes::times(-count));
            }
        }
    }
}

/// Collective.
fn find_bystanders(
    context: &Context,
    crossings: &[Consequence],
    blocks: &[VoteRow],
    changes: &[Change],
) -> Result<BTreeMap<u64, Vec<u8>>> {
    let mut holders = Outbox::new(context);
    for &Consequence { subject: block, votes: crossing, .. } in crossings {
        // These pages have the block at both times, so look at the time when it has few.
        let changed = if crossing.count < 0 { votes::about(blocks, block) } else { &[] };
        context.stored_rows(Relation::BLOCKS, block, &mut |VoteRow { name, mut votes, .. }| {
            if let Ok(found) = changed.binary_search_by(|row| row.name.cmp(name)) {
                votes.add(changed[found].votes);
            }
            if name != COPIES && votes.count > 0 {
                let shard = named_shard(name);
                holders
                    .push_to(shard, bytemuck::bytes_of(&[block, shard.index() as u64, votes.count as u64, votes.sum]));
            }
        })?;
    }
    // Votes name a shard's only page with a block. Where it has more, the shard is searched.
    let mut named = BTreeSet::new();
    let mut searches = BTreeMap::<ShardId, HashSet<u64>>::new();
    for mut record in holders.deliver()?.iter() {
        match record.take_value::<[u64; 4]>() {
            [_, _, 1, page] => named.insert(page),
            [block, shard, ..] => searches.entry(ShardId::new(shard as usize)).or_default().insert(block),
        };
    }
    let replaced: HashSet<u64> = changes.iter().filter(|it| it.replaces_page()).map(|change| change.hash).collect();
    let mut pages = BTreeMap::new();
    let mut keep = |page: Option<Visit>| {
        if let Some(page) = page.filter(|page| !replaced.contains(&page.hash) && !context.is_over()) {
            let mut record = Vec::new();
            page.encode(&mut record);
            context.spend(record.capacity());
            pages.insert(page.hash, record);
        }
    };
    for hash in named.into_iter().filter(|hash| !replaced.contains(hash)).take_while(|_| !context.is_over()) {
        context.stored_page(hash, &mut |page| keep(Some(page)))?;
    }
    for (shard, wanted) in searches.into_iter().take_while(|_| !context.is_over()) {
        context.worker.team.check()?;
        let is_wanted = |(block, _): (Option<u64>, &[u8])| block.is_some_and(|block| wanted.contains(&block));
        scan_stored(context.store, shard, &mut |history| {
            keep(history.live().filter(|page| page.blocks(&context.families).any(is_wanted)));
            Ok(())
        })?;
    }
    Ok(pages)
}

/// Those of the pages' blocks that are templates now. The dataflow has the counts of the `changed` ones. Collective.
fn find_templates(
    context: &Context,
    flow: &mut Flow,
    changed: &[VoteRow],
    pages: &mut dyn Iterator<Item = Visit<'_>>,
) -> Result<HashSet<u64>> {
    let mut uses = Outbox::new(context);
    let mut asked = HashSet::new();
    for page in pages.take_while(|_| !context.is_over()) {
        let shard = shard_name(context.placement.shard_of(page.hash));
        for block in page.blocks(&context.families).filter_map(|(block, _)| block) {
            if asked.insert(block) {
                uses.cast(block, &shard, Votes::times(1));
            }
        }
    }
    let uses = uses.deliver()?;
    for rows in votes::summed(uses.iter()).chunk_by(VoteRow::same_subject).take_while(|_| !context.is_over()) {
        let block = rows[0].subject;
        if votes::about(changed, block).is_empty() {
            flow.blocks.stored(block, Fact::OnPages, Votes::times(stored_pages(context, block)?));
            context.spend(FACT_BYTES / 2);
        }
        for row in rows {
            flow.uses.change(block, Fact::UsedIn(named_shard(row.name).index() as u16), Votes::times(1));
            context.spend(FACT_BYTES / 2);
        }
    }
    let mut answers = Outbox::new(context);
    for Consequence { subject, fact, .. } in if context.is_over() { Vec::new() } else { flow.settle() } {
        if let Fact::TemplateIn(shard) = fact {
            answers.push_to(shard.into(), &subject.to_ne_bytes());
        }
    }
    Ok(answers.deliver()?.iter().map(|mut block| block.take_value()).collect())
}

/// Counts no further than the threshold. The row that makes up for copies comes first, so the count only rises.
fn stored_pages(context: &Context, block: u64) -> Result<i64> {
    let table = context.table(Relation::BLOCKS, block);
    let mut cursor = table.cursor(block)?;
    let mut pages = 0;
    while pages < context.families.template_pages
        && let Some(mut entry) = cursor.next()?.filter(|entry| entry.hash == block)
    {
        pages += Votes::take(&mut entry.value).count;
    }
    Ok(pages)
}
