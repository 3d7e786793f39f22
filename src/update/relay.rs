//! Gives values to the regions of links that a pool's last solve did not reach, such as a new point's neighbourhood.
//!
//! Such a region is *silent*: its weight is 0. It takes the mean of what its changed members hear from their other
//! regions, and so the values are handed on until every region that a label reaches has some.

use super::working_set::WorkingSet;
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::config::Config;
use crate::model::score_formula::{FamilyRule, RegionState};
use crate::store::UNREACHED;
use crate::store::patch::{Link, Region};
use hashbrown::HashMap;

/// A chain of new points that is longer than this is left to a full solve.
const MOST_ROUNDS: usize = 30;

/// Returns whether all came to rest. Collective.
pub(super) fn fill_silent_regions(
    working: &mut WorkingSet,
    changed: &[usize],
    rules: &[FamilyRule],
    config: &Config,
) -> Result<bool> {
    if working.view.widths.region == RegionState::HEAD {
        return Ok(true);
    }
    let worker = working.worker;
    let placement = working.view.placement;
    let mut waiting = changed.to_vec();
    for _ in 0..MOST_ROUNDS {
        let regions = working.regions_of(&waiting, Region::clone)?;
        let is_link = |link: &&Link| rules[link.region.family()] == FamilyRule::Free;
        let is_silent =
            |link: &&Link| regions[&link.region].state().weight() == 0.0 && regions[&link.region].depth != UNREACHED;
        let mut offers = Vec::new();
        waiting.retain(|&point| {
            let held = &working.points[point];
            let links = || held.links().iter().filter(is_link);
            let Some(heard) = mean_of(links(), &regions) else { return links().any(|link| is_silent(&link)) };
            for link in links().filter(is_silent) {
                offers.push((placement.owner_of_region(link.region), (link.region, held.key.clone(), heard.clone())));
            }
            false
        });
        if !worker.team.any(!offers.is_empty())? {
            return Ok(true);
        }
        let mut offers: Vec<(RegionId, Vec<u8>, Vec<f32>)> = worker.route(offers)?;
        // In the order of the members' keys, so that the sums do not depend on the workers.
        offers.sort_by(|(a, a_key, _), (b, b_key, _)| (a, a_key).cmp(&(b, b_key)));
        for offers in offers.chunk_by(|(a, ..), (b, ..)| a == b) {
            let (id, ..) = offers[0];
            let weight = config.family(&working.view.store.metadata.families[id.family()]).weight;
            let state = &mut working.region(id)?.now.state;
            state[1] = weight as f32;
            for (column, value) in state[RegionState::HEAD..].iter_mut().enumerate() {
                *value = offers.iter().map(|(.., heard)| heard[column]).sum::<f32>() / offers.len() as f32;
            }
        }
    }
    Ok(false)
}

/// The weighted mean of these regions' values, unless all are silent.
fn mean_of<'l>(links: impl Iterator<Item = &'l Link>, regions: &HashMap<RegionId, Region>) -> Option<Vec<f32>> {
    let mut sums = Vec::new();
    let mut total = 0.0;
    for link in links {
        let state = regions[&link.region].state();
        let weight = link.weight * state.weight() as f32;
        sums.resize(state.values().len(), 0.0);
        for (sum, value) in sums.iter_mut().zip(state.values()) {
            *sum += weight * value;
        }
        total += weight;
    }
    (total > 0.0).then(|| sums.into_iter().map(|sum| sum / total).collect())
}
