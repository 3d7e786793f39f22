//! Keeps true which points have a path to a label.
//!
//! Every reached region has a member that is no deeper, and every reached point without a label has a region that is
//! less deep. So following them always ends at a label. What loses its last such support is first cut off, with all that
//! hung on it, and then joined again wherever it still touches something reached. Depths need not stay the shortest.

use super::working_set::{WorkingSet, distinct};
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::store::UNREACHED;
use crate::store::patch::Link;
use hashbrown::{HashMap, HashSet};

/// Repairs the depths around the `changed` points. `is_used` tells the families that carry labels. Collective.
pub(super) fn repair(working: &mut WorkingSet, changed: &[usize], is_used: &dyn Fn(RegionId) -> bool) -> Result<()> {
    let loose = cut_off(working, changed, is_used)?;
    join(working, loose, is_used)
}

fn used<'a>(links: &'a [Link], is_used: &'a dyn Fn(RegionId) -> bool) -> impl Iterator<Item = RegionId> + 'a {
    links.iter().map(|link| link.region).filter(move |&id| is_used(id))
}

/// Returns every point that was in doubt.
fn cut_off(working: &mut WorkingSet, changed: &[usize], is_used: &dyn Fn(RegionId) -> bool) -> Result<Vec<usize>> {
    let worker = working.worker;
    let placement = working.view.placement;
    // Each is a region, and the depth of a member that it can no longer count on.
    let mut losses = Vec::new();
    for held in changed.iter().map(|&point| &working.points[point]) {
        let left =
            used(&held.counted.0, is_used).filter(|&id| !held.point.as_ref().is_some_and(|point| point.is_in(id)));
        losses.extend(left.map(|id| (id, held.outcome.depth)));
    }
    let mut doubted = changed.to_vec();
    let mut all_doubted = Vec::new();
    while worker.team.any(!doubted.is_empty())? && !working.is_over()? {
        let depths = working.regions_of(&doubted, |region| region.depth)?;
        for &point in &doubted {
            let held = &mut working.points[point];
            let depth = held.outcome.depth;
            if held.label.is_some() {
                held.outcome.depth = 0;
            } else if depth != UNREACHED && !used(held.links(), is_used).any(|id| depths[&id] < depth) {
                losses.extend(used(held.links(), is_used).map(|id| (id, depth)));
                held.outcome.depth = UNREACHED;
            }
        }
        all_doubted.append(&mut doubted);

        let mut shaky = Vec::new();
        for (id, lost) in worker.route(losses.drain(..).map(|loss| (placement.owner_of_region(loss.0), loss)))? {
            let depth = working.region(id)?.now.depth;
            shaky.extend((depth != UNREACHED && lost <= depth).then_some((id, depth)));
        }
        let shaky = distinct(shaky);
        let depths: HashMap<RegionId, u32> = worker.concatenate(shaky.clone())?.into_iter().collect();
        let members = working.members(shaky.iter().map(|shaky| shaky.0).collect())?;
        let mut supported = HashSet::new();
        for (id, key) in &members {
            if !supported.contains(id)
                && working.hold_member(*id, key)?.is_some_and(|point| working.points[point].outcome.depth <= depths[id])
            {
                supported.insert(*id);
            }
        }
        let supported: HashSet<RegionId> = worker.concatenate(supported.into_iter().collect())?.into_iter().collect();
        for (id, _) in shaky.into_iter().filter(|(id, _)| !supported.contains(id)) {
            working.region(id)?.now.depth = UNREACHED;
        }
        for (id, key) in members.iter().filter(|(id, _)| !supported.contains(id)) {
            doubted.extend(working.hold_member(*id, key)?);
        }
        doubted = distinct(doubted);
    }
    Ok(distinct(all_doubted))
}

fn join(working: &mut WorkingSet, mut loose: Vec<usize>, is_used: &dyn Fn(RegionId) -> bool) -> Result<()> {
    let worker = working.worker;
    let placement = working.view.placement;
    let changed = loose.clone();
    while worker.team.any(!loose.is_empty())? && !working.is_over()? {
        let depths = working.regions_of(&loose, |region| region.depth)?;
        let mut offers = Vec::new();
        for &point in &loose {
            let held = &mut working.points[point];
            if held.outcome.depth == UNREACHED {
                let nearest = used(held.links(), is_used).map(|id| depths[&id]).min();
                held.outcome.depth = nearest.unwrap_or(UNREACHED).saturating_add(1);
            }
            let unreached =
                used(held.links(), is_used).filter(|id| held.outcome.depth != UNREACHED && depths[id] == UNREACHED);
            offers.extend(unreached.map(|id| (placement.owner_of_region(id), (id, held.outcome.depth))));
        }
        let mut reached = Vec::new();
        let mut any_reached = false;
        for (id, depth) in worker.route(offers)? {
            let region = working.region(id)?;
            region.now.depth = region.now.depth.min(depth);
            // A region that had no members has only changed ones now, and those need no search.
            reached.extend((region.before.state().total() > 0.0).then_some(id));
            any_reached = true;
        }
        loose = working.wake(distinct(reached))?;
        if worker.team.any(any_reached)? {
            loose.extend(&changed);
        }
        loose.retain(|&point| working.points[point].outcome.depth == UNREACHED);
        loose = distinct(loose);
    }
    Ok(())
}
