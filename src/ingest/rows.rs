//! The memberships that a point's rows from tables stand for.

use super::attributes::AttributeSchemas;
use super::records::StoredRows;
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::config::{Config, EdgeRegions, Grouping};
use crate::store::codec::text;
use crate::store::{Family, FamilySource, StoreMetadata};

/// How one family's entries become regions.
enum RegionForm {
    /// Each entry names a region.
    Named,
    Neighbourhoods,
    Pairs,
    Grouped(Grouping),
    /// Each entry is a cell, which the family's schema reads.
    Cells,
}

pub(crate) struct RowRegions {
    shapes: Vec<RegionForm>,
    pub attributes: AttributeSchemas,
}

impl RowRegions {
    pub fn new(config: &Config, metadata: &StoreMetadata) -> Result<Self> {
        let shape = |family: &Family| match (family.source, config.regions.edges) {
            (FamilySource::Edges, EdgeRegions::Neighbourhoods) => RegionForm::Neighbourhoods,
            (FamilySource::Edges, EdgeRegions::Pairs) => RegionForm::Pairs,
            (FamilySource::Attributes, _) => RegionForm::Cells,
            _ => config.family(family).grouping().map_or(RegionForm::Named, RegionForm::Grouped),
        };
        Ok(Self { shapes: metadata.families.iter().map(shape).collect(), attributes: AttributeSchemas::of(metadata)? })
    }

    /// About how many bytes of region names a byte of rows turns into, at most.
    pub fn growth(&self) -> u64 {
        let growth = |shape: &RegionForm| match shape {
            RegionForm::Named | RegionForm::Neighbourhoods => 1,
            RegionForm::Pairs | RegionForm::Cells => 2,
            RegionForm::Grouped(grouping) => grouping.growth(),
        };
        self.shapes.iter().map(growth).max().unwrap_or(1)
    }

    /// Refuses rows that the reader could not check, such as those stored under another config.
    #[inline]
    pub fn check(&self, key: &[u8], rows: StoredRows) -> Result<()> {
        for (family, mut entries) in rows.runs() {
            if let RegionForm::Grouped(grouping) = &self.shapes[family]
                && let Some(fault) = entries.find_map(|(cell, _)| grouping.fault(text(cell)))
            {
                return Err(Error::input(format_args!("the point {:?}: {fault}", text(key))));
            }
        }
        self.attributes.check(key, rows)
    }

    /// Emits family, region name and weight. A region can come more than once, and its largest weight then counts.
    #[inline]
    pub fn derive(&self, key: &[u8], rows: StoredRows, mut emit: impl FnMut(FamilyId, &[u8], f32)) {
        self.attributes.derive(rows, &mut emit);
        for (family, entries) in rows.runs() {
            let entries = entries.filter(|&(_, weight)| weight > 0.0);
            match &self.shapes[family] {
                RegionForm::Grouped(grouping) => {
                    let mut regions = Vec::new();
                    for (cell, weight) in entries {
                        grouping.regions(text(cell), weight, &mut regions);
                    }
                    // Rows that share a region are no repeated rows.
                    regions.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
                    regions.dedup_by(|a, b| a.0 == b.0);
                    for (name, weight) in regions.iter() {
                        emit(family, name.as_bytes(), *weight);
                    }
                }
                RegionForm::Cells => {}
                RegionForm::Named => entries.for_each(|(name, weight)| emit(family, name, weight)),
                RegionForm::Neighbourhoods => {
                    // A point is as much a member of its own neighbourhood as its closest neighbour is.
                    let mut closest = 0.0f32;
                    for (neighbour, weight) in entries {
                        closest = closest.max(weight);
                        emit(family, neighbour, weight);
                    }
                    if closest > 0.0 {
                        emit(family, key, closest);
                    }
                }
                RegionForm::Pairs => {
                    let mut name = Vec::new();
                    for (neighbour, weight) in entries {
                        name.clear();
                        for part in [key.min(neighbour), " ↔ ".as_bytes(), key.max(neighbour)] {
                            name.extend_from_slice(part);
                        }
                        emit(family, &name, weight);
                    }
                }
            }
        }
    }
}
