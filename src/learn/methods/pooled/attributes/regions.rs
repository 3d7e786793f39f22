//! Tells from the regions' names what each stands for: a knot of a number, or a category of a column.

use crate::base::error::Result;
use crate::base::ids::{FamilyId, RegionId};
use crate::ingest::attributes::{AttributeSchemas, Scale};
use crate::runtime::worker::Worker;
use crate::store::codec::{Take, text};
use crate::store::patch::{View, Widths};
use crate::store::{Relation, Store};
use std::collections::BTreeMap;

/// Only a family's largest regions have their column looked up. A smaller one counts as a column of its own.
const LARGEST_REGIONS: u32 = 1 << 15;

/// Only the first worker's has any regions.
pub(super) struct AttributeRegions {
    pub families: Vec<FamilyId>,
    /// How many columns of any kind there are.
    pub columns: usize,
    /// Each number, with the region of each knot that has members.
    pub scales: Vec<(Scale, Vec<Option<RegionId>>)>,
    pub column_of_category: BTreeMap<RegionId, (FamilyId, String)>,
}

impl AttributeRegions {
    /// Collective.
    pub fn look_up(worker: Worker, store: &Store) -> Result<Self> {
        let schemas = AttributeSchemas::of(&store.metadata)?.0;
        let scales = || schemas.iter().flat_map(|schema| schema.scales().map(|scale| (schema.family, scale)));
        let mut names: Vec<(FamilyId, String)> = Vec::new();
        if worker.team.is_root() {
            for (family, scale) in scales() {
                names.extend(scale.knots.iter().map(|knot| (family, knot.region.clone())));
            }
        }
        let view = View::new(worker, store, Widths::default());
        let owner = |(_, name): &(FamilyId, String)| view.owner_of(name.as_bytes());
        let mut ids = worker.ask(&names, owner, |(family, name)| view.region_id(*family, name.as_bytes()))?.into_iter();

        let mut categories = Vec::new();
        for schema in &schemas {
            for shard in view.placement.own_shards() {
                store.table(Relation::REGION_IDS.of(schema.family), shard).scan(|mut entry| {
                    let region = RegionId::new(schema.family, entry.value.take_value());
                    if region.number() < LARGEST_REGIONS
                        && let Some(column) = schema.column_of_category(text(entry.key))
                    {
                        categories.push((region, (schema.family, column.to_owned())));
                    }
                    Ok(())
                })?;
            }
        }
        Ok(Self {
            families: schemas.iter().map(|schema| schema.family).collect(),
            columns: schemas.iter().map(|schema| schema.used_columns().count()).sum(),
            scales: scales()
                .map(|(_, scale)| (scale.clone(), ids.by_ref().take(scale.knots.len()).collect()))
                .collect(),
            column_of_category: worker
                .route(categories.into_iter().map(|category| (0, category)))?
                .into_iter()
                .collect(),
        })
    }
}
