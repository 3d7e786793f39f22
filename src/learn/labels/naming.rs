//! Finds regions by the names that users give, and lists names in a warning.

use crate::base::error::Result;
use crate::base::ids::{PerFamily, RegionId};
use crate::ingest::build::key_of;
use crate::runtime::worker::Worker;
use crate::store::codec::{Take, hash};
use crate::store::{FamilySource, Relation, Store};

pub(super) const MOST_NAMED: usize = 5;

pub(super) fn listing(names: impl Iterator<Item = String>, count: usize) -> String {
    let named: Vec<String> = names.take(MOST_NAMED).map(|name| format!("`{name}`")).collect();
    let more = if count > named.len() { format!(" or {} more", count - named.len()) } else { String::new() };
    named.join(", ") + &more
}

/// Each region with this name, in `family` or in any. Only the name's owner finds them.
pub(super) fn regions_named(
    worker: Worker,
    store: &Store,
    region: &str,
    family: Option<&str>,
) -> Result<Vec<RegionId>> {
    let families = store.metadata.families.with_ids();
    let mut found = Vec::new();
    for (number, family) in families.filter(|(_, own)| family.is_none_or(|name| name == own.name)) {
        let name = match family.source {
            FamilySource::PageWords => region.to_lowercase().into(),
            FamilySource::Edges | FamilySource::Vectors => key_of(&store.metadata, region),
            _ => region.into(),
        };
        let hash = hash(name.as_bytes());
        let placement = store.placement(worker);
        if placement.owns(placement.shard_of(hash)) {
            let ids = store.table(Relation::REGION_IDS.of(number), placement.shard_of(hash));
            found.extend(ids.get(hash, name.as_bytes())?.map(|id| RegionId::new(number, id.as_slice().take_value())));
        }
    }
    Ok(found)
}
