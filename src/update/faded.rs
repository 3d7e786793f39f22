//! The class of the nearest label, for new and changed points that no signal reaches.
//!
//! A full solve searches outwards from the labels. Here a point looks one step back: its nearest regions take the classes
//! of their nearest members, which a solve or an earlier step has settled.

use super::working_set::{WorkingSet, distinct};
use crate::base::error::Result;
use crate::base::ids::{ClassId, RegionId};
use crate::learn::decide::{Decider, has_faded, verdict_by_votes};
use crate::store::UNREACHED;
use hashbrown::HashMap;

/// The first and the last of the classes of each region's nearest members.
pub(super) type NearestClasses = HashMap<RegionId, [ClassId; 2]>;

/// Whether a label was given where the signal had faded. It is then the nearest for points that no repair reaches.
/// Collective.
pub(super) fn has_new_label(working: &WorkingSet, decider: &Decider) -> Result<bool> {
    let mut outcomes =
        working.points.iter().filter(|held| held.label.is_some()).filter_map(|held| held.before.as_ref());
    working.worker.team.any(outcomes.any(|(_, before)| has_faded(decider, before.depth, &before.log_ratios)))
}

/// Gives each held point that has faded its verdict. `changed` must be in order. Collective.
pub(super) fn settle(working: &mut WorkingSet, changed: &[usize], decider: &Decider) -> Result<()> {
    let mut waiting = Vec::new();
    for (point, held) in working.points.iter_mut().enumerate() {
        let outcome = &mut held.outcome;
        if held.label.is_some() || !has_faded(decider, outcome.depth, &outcome.log_ratios) {
            continue;
        }
        match &held.before {
            Some((_, before))
                if changed.binary_search(&point).is_err()
                    && before.depth == outcome.depth
                    && has_faded(decider, before.depth, &before.log_ratios) =>
            {
                outcome.verdict = before.verdict;
            }
            _ => waiting.push((outcome.depth, point)),
        }
    }
    waiting.sort_unstable();
    let mut waiting = &waiting[..];
    loop {
        let depth = working.worker.least(waiting.first().map_or(UNREACHED, |&(depth, _)| depth) as usize)? as u32;
        if depth == UNREACHED || working.is_over()? {
            return Ok(());
        }
        let level;
        (level, waiting) = waiting.split_at(waiting.partition_point(|&(own, _)| own == depth));
        let points = Vec::from_iter(level.iter().map(|&(_, point)| point));
        let mut regions = working.regions_of(&points, |region| region.depth)?;
        regions.retain(|_, own| *own < depth);
        let classes = nearest_classes(working, regions.into_iter().collect())?;
        for point in points {
            let held = &mut working.points[point];
            let votes = held.links().iter().filter_map(|link| classes.get(&link.region)).flatten().copied().collect();
            if let Some(verdict) = verdict_by_votes(votes, held.outcome.log_ratios.len()) {
                held.outcome.verdict = verdict;
            }
        }
    }
}

/// For the regions that any worker names, each with its depth. Collective.
pub(super) fn nearest_classes(working: &mut WorkingSet, regions: Vec<(RegionId, u32)>) -> Result<NearestClasses> {
    let worker = working.worker;
    let depths: HashMap<RegionId, u32> = worker.concatenate(regions.clone())?.into_iter().collect();
    let mut found = Vec::new();
    for (id, key) in working.members(regions.into_iter().map(|(id, _)| id).collect())? {
        let Some(point) = working.hold_member(id, &key)? else { continue };
        let outcome = &working.points[point].outcome;
        if outcome.depth <= depths[&id] {
            found.extend(outcome.verdict.class().map(|class| (id, class)));
        }
    }
    let mut classes = NearestClasses::new();
    for (id, class) in distinct(worker.concatenate(distinct(found))?) {
        classes.entry(id).or_insert([class; 2])[1] = class;
    }
    Ok(classes)
}
