//! Weights that the user gives to single regions. The store keeps them by name, so one waits for its region.

use super::naming::{listing, regions_named};
use crate::base::error::{Error, Result};
use crate::config::Method;
use crate::engine::Graph;
use crate::formats::Tally;
use crate::formats::tables::{TableOptions, read_region_weights};
use crate::store::{Store, StoreMetadata};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub(super) const NOTE: &str = "region_weights";
const MOST_REGIONS: usize = 100_000;
const LARGEST_WEIGHT: f32 = 1e6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RegionWeight {
    pub region: String,
    pub family: Option<String>,
    pub weight: f32,
}

/// A row that names a family comes after one that does not, and so wins over it.
pub(crate) fn region_weights(metadata: &StoreMetadata) -> Result<Vec<RegionWeight>> {
    Ok(metadata.note(NOTE)?.unwrap_or_default())
}

pub(super) fn read_files(paths: &[PathBuf], options: &TableOptions, tally: &mut Tally) -> Result<Vec<RegionWeight>> {
    let mut weights = BTreeMap::new();
    for path in paths {
        let read = read_region_weights(path, options, &mut |line, region, weight, family| {
            let before = weights.insert((region.to_owned(), family.map(str::to_owned)), weight);
            let fault = match before {
                Some(before) if before != weight => "the region has another weight above".to_owned(),
                _ if weight > LARGEST_WEIGHT => format!("a region's weight must be from 0 to {LARGEST_WEIGHT}"),
                _ if weights.len() > MOST_REGIONS => {
                    format!("at most {MOST_REGIONS} regions can have weights; for more, weigh their memberships")
                }
                _ => return Ok(()),
            };
            Err(Error::at(path, line, fault))
        })?;
        tally.merge_beside(read);
    }
    Ok(weights.into_iter().map(|((region, family), weight)| RegionWeight { region, family, weight }).collect())
}

/// Gives `graph` the store's weights, and returns a warning of those that find no region. Collective.
pub(crate) fn weigh_regions(graph: &mut Graph, store: &Store, method: Method) -> Result<Option<String>> {
    let weights = region_weights(&store.metadata)?;
    let mut found = Vec::new();
    if !weights.is_empty() && !method.abilities().takes_region_weights {
        return Err(Error::input(
            "this method does not use --region-weights; a file with only a header clears a store's",
        ));
    }
    for (index, weight) in weights.iter().enumerate() {
        let regions = regions_named(graph.worker, store, &weight.region, weight.family.as_deref())?;
        found.extend(regions.into_iter().map(|region| (index, region)));
    }
    let mut found = graph.worker.concatenate(found)?;
    found.sort_unstable();
    graph.set_region_weights(found.iter().map(|&(index, region)| (region, weights[index].weight)));
    let matched: BTreeSet<usize> = found.iter().map(|&(index, _)| index).collect();
    let absent = weights.iter().enumerate().filter(|(index, _)| !matched.contains(index));
    let named = listing(absent.map(|(_, weight)| weight.region.clone()), weights.len() - matched.len());
    Ok((matched.len() < weights.len()).then(|| format!("there is no region {named} to weigh")))
}
