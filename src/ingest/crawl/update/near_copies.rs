//! Keeps the count of each block within a version, for the versions that have several pages.

use super::context::Context;
use super::keys::Change;
use super::outbox::Outbox;
use crate::base::error::Result;
use crate::ingest::crawl::visit::Visit;
use crate::ingest::crawl::votes::{self, VoteRow, Votes, copied_block, named_block, named_shard, shard_name};
use crate::store::codec::Take;
use crate::store::shuffle::Records;
use crate::store::{Relation, SegmentWriter};
use hashbrown::{HashMap, HashSet};

/// What a version's owner tells a shard.
const HAS_COPIES: u64 = 0;
const WAS_ALONE: u64 = 1;
const IS_ALONE: u64 = 2;

/// Writes the changed counts, and returns blocks with the number of surplus votes that each gains. Collective.
pub(super) fn surplus_votes(
    context: &Context,
    changes: &[Change],
    sources: &mut SegmentWriter,
) -> Result<Vec<(u64, i64)>> {
    let mut counts = Outbox::new(context);
    let mut cast = |page: Visit, count: i64| {
        let Some(version) = page.version(&context.families) else { return };
        for block in page.distinct_blocks(&context.families) {
            counts.cast(copied_block(version, block), &block.to_le_bytes(), Votes::times(count));
        }
    };
    let replaced: HashMap<u64, &Change> =
        changes.iter().filter(|change| change.replaces_page()).map(|change| (change.hash, change)).collect();
    let mut copied = HashSet::new();
    for mut news in count_versions(context, changes, sources)?.deliver()?.iter() {
        match news.take_value::<[u64; 2]>() {
            [HAS_COPIES, version] => _ = copied.insert(version),
            // A page that is alone in its version has no counts, so it gets them late or loses them early.
            [WAS_ALONE, page] => context.stored_page(page, &mut |page| cast(page, 1))?,
            [_, page] => match replaced.get(&page).and_then(|change| change.after.live()) {
                Some(page) => cast(page, -1),
                None => context.stored_page(page, &mut |page| cast(page, -1))?,
            },
        }
    }
    for (page, votes) in changes.iter().flat_map(Change::votes) {
        if page.version(&context.families).is_some_and(|version| copied.contains(&version)) {
            cast(page, votes.count);
        }
    }

    let counts = counts.deliver()?;
    let counts = votes::summed(counts.iter());
    let mut stored = HashMap::new();
    context.add_to_table(Relation::COPIED_BLOCKS, &counts, sources, &mut |row| {
        stored.insert(row.subject, row.votes.count);
    })?;
    let surplus = |pages: i64| (pages - 1).max(0);
    let gain = |row: &VoteRow| {
        let before = stored.get(&row.subject).copied().unwrap_or(0);
        (named_block(row.name), surplus(before + row.votes.count) - surplus(before))
    };
    Ok(counts.iter().map(gain).filter(|&(_, gain)| gain != 0).collect())
}

/// Delivers each changed page's vote, in the name of its shard, to the owner of its version. Collective.
pub(super) fn version_votes(context: &Context, changes: &[Change]) -> Result<Records> {
    let mut versions = Outbox::new(context);
    for (page, votes) in changes.iter().flat_map(Change::votes) {
        if let Some(version) = page.version(&context.families) {
            versions.cast(version, &shard_name(context.placement.shard_of(page.hash)), votes);
        }
    }
    versions.deliver()
}

/// Writes the changed pages of versions, and returns the news for the shards that hold them. Collective.
fn count_versions<'a>(context: &'a Context, changes: &[Change], sources: &mut SegmentWriter) -> Result<Outbox<'a>> {
    let records = version_votes(context, changes)?;
    let mut stored: HashMap<u64, Votes> = HashMap::new();
    // A page that changes and stays in its version sends votes that cancel, and yet its blocks may differ.
    let touched = votes::summed_with_zeros(records.iter());
    context.add_to_table(Relation::VERSIONS, &touched, sources, &mut |row| {
        stored.entry(row.subject).or_default().add(row.votes);
    })?;
    let mut news = Outbox::new(context);
    for rows in touched.chunk_by(VoteRow::same_subject) {
        let before = stored.get(&rows[0].subject).copied().unwrap_or_default();
        let mut after = before;
        for row in rows {
            after.add(row.votes);
        }
        if before.count.max(after.count) < 2 {
            continue;
        }
        for row in rows {
            news.push_to(named_shard(row.name), bytemuck::bytes_of(&[HAS_COPIES, row.subject]));
        }
        for (kind, votes) in [(WAS_ALONE, before), (IS_ALONE, after)] {
            if votes.count == 1 {
                news.push(votes.sum, bytemuck::bytes_of(&[kind, votes.sum]));
            }
        }
    }
    Ok(news)
}
