//! Writes the patches into the arrays. Regions keep their ids, and the solution stays exactly as it is.

use super::records::Region;
use super::view::{View, Widths};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, RegionId, ShardId};
use crate::runtime::worker::Worker;
use crate::store::adjacency::{Adjacency, Rows, RowsDraft};
use crate::store::points::PointsWriter;
use crate::store::vectors::Vectors;
use crate::store::{Relation, Role, STRIPE, SegmentWriter, Store, UNREACHED};

fn has_patches(store: &Store) -> bool {
    [Role::Graph, Role::Solution].into_iter().any(|role| store.patch_bytes(role) > 0)
}

/// `widths` are the solution's, if the store has one. Collective.
pub(crate) fn fold(worker: Worker, store: &mut Store, widths: Option<Widths>) -> Result<()> {
    if !has_patches(store) {
        return Ok(());
    }
    let view = View::new(worker, store, widths.unwrap_or_default());
    let folds_graph = store.patch_bytes(Role::Graph) > 0;
    let mut graph = store.writer(worker, Role::Graph)?;
    let mut solution = store.writer(worker, Role::Solution)?;
    for shard in view.placement.own_shards() {
        worker.team.check()?;
        worker.progress.say(format_args!("merging shard {} of {}", shard.index() + 1, view.placement.shards));
        if folds_graph {
            fold_graph(view, shard, &mut graph)?;
        }
        if widths.is_some() {
            fold_outcomes(view, shard, &mut solution)?;
            for family in store.metadata.families.family_ids() {
                fold_regions(view, family, shard, &mut solution)?;
            }
            for relation in Relation::UNPATCHED {
                for family in (0..store.metadata.families.len().max(1)).map(FamilyId::new) {
                    store.copy(relation.of(family), shard, &mut solution)?;
                }
            }
        }
    }
    if folds_graph {
        store.replace(worker, Role::Graph, graph)?;
    }
    store.replace(worker, Role::Solution, solution)
}

fn fold_graph(view: View, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
    let families = view.store.metadata.families.family_ids();
    let adjacency: Vec<Adjacency> = families.map(|family| Adjacency::open(view.store, family, shard)).collect();
    let count = crate::store::points::Points::open(view.store, shard).len();
    let old: Vec<Rows> = adjacency.iter().map(|family| family.rows(0..count)).collect::<Result<_>>()?;
    let mut points = PointsWriter::default();
    let mut drafts = Vec::from_iter(old.iter().map(RowsDraft::with_room_for));
    let mut new_rows = vec![None; count];
    let mut patched_vectors = vec![Vec::new(); drafts.len()];
    view.walk(shard, |point| {
        let place = points.len() as u32;
        // A patched point may have gained a vector, which only the sources have.
        if point.links.is_some() {
            for (family, vector) in view.vectors(point.key)? {
                patched_vectors[family].push((place, vector));
            }
        } else if let Some(row) = point.row {
            new_rows[row] = Some(place);
        }
        points.push(point.hash, point.key, point.id);
        for link in point.links.unwrap_or_default() {
            drafts[link.region.family()].push(link.region.number(), link.weight);
        }
        for (draft, old) in drafts.iter_mut().zip(&old) {
            if point.links.is_none()
                && let Some(row) = point.row
            {
                draft.copy_row(old, row);
            }
            draft.end_row();
        }
        Ok(())
    })?;
    points.finish(shard, segment)?;
    for (family, patched) in patched_vectors.with_ids() {
        Vectors::copy(view.store, family, shard, &new_rows, patched, segment)?;
    }
    for (family, draft) in drafts.with_ids() {
        draft.write(family, shard, segment)?;
    }
    Ok(())
}

fn fold_outcomes(view: View, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
    let mut verdicts = Vec::new();
    let mut depths = Vec::new();
    view.walk_all_outcomes(shard, |_, outcome| {
        verdicts.push(outcome.verdict);
        depths.push(outcome.depth);
        segment.add(Relation::BELIEFS, shard, outcome.log_ratios)
    })?;
    segment.add(Relation::VERDICTS, shard, &verdicts)?;
    segment.add(Relation::POINT_DEPTHS, shard, &depths)
}

fn fold_regions(view: View, family: FamilyId, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
    let store = view.store;
    let width = view.widths.region;
    let relations = [Relation::REGION_STATES, Relation::REGION_DEPTHS].map(|relation| relation.of(family));
    let [old_states, old_depths] = relations.map(|relation| store.section(relation, shard));
    let patches = store.table(Relation::REGION_PATCHES, shard);
    let position = |region| RegionId::new(family, region).position();
    let mut cursor = patches.cursor(position(0))?;
    let mut next = || Ok(cursor.next()?.map(|entry| (entry.hash, Region::decode(entry.value, width))));
    let mut patch = next()?;
    let mut depths = old_depths.all::<u32>()?.to_vec();
    let regions = store.metadata.families[family].regions;
    for (first, row) in view.placement.stripes_of(family, shard, regions).zip((0..).step_by(STRIPE)) {
        let rows = STRIPE.min((regions - first) as usize);
        let known = |row: usize| (row * width).min(old_states.count::<f32>());
        let mut states = old_states.read::<f32>(known(row)..known(row + rows))?.to_vec();
        states.resize(rows * width, 0.0);
        depths.resize(depths.len().max(row + rows), UNREACHED);
        while let Some((at, region)) = patch.take_if(|(at, _)| *at < position(first) + rows as u64) {
            let index = (at - position(first)) as usize;
            states[index * width..][..width].copy_from_slice(&region.state);
            depths[row + index] = region.depth;
            patch = next()?;
        }
        segment.add(relations[0], shard, &states)?;
    }
    segment.add(relations[1], shard, &depths)
}
