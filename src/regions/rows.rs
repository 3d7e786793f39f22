//! The memberships that a point's rows from tables stand for.

use super::records::StoredRows;
use crate::config::{Config, EdgeRegions};
use crate::store::{Family, FamilySource};

/// How one family's entries become regions.
#[derive(Clone, Copy)]
enum Shape {
    /// Each entry names a region.
    Named,
    Neighbourhoods,
    Pairs,
}

pub(crate) struct RowRegions {
    shapes: Vec<Shape>,
}

impl RowRegions {
    pub fn new(config: &Config, families: &[Family]) -> Self {
        let shape = |family: &Family| match (family.source, config.regions.edges) {
            (FamilySource::Edges, EdgeRegions::Neighbourhoods) => Shape::Neighbourhoods,
            (FamilySource::Edges, EdgeRegions::Pairs) => Shape::Pairs,
            _ => Shape::Named,
        };
        Self { shapes: families.iter().map(shape).collect() }
    }

    /// About how many bytes of region names a byte of rows turns into, at most.
    pub fn growth(&self) -> u64 {
        if self.shapes.iter().any(|shape| matches!(shape, Shape::Pairs)) { 2 } else { 1 }
    }

    /// Emits family, region name and weight. A region can come more than once, and its largest weight then counts.
    #[inline]
    pub fn derive(&self, key: &[u8], rows: StoredRows, mut emit: impl FnMut(usize, &[u8], f32)) {
        for (family, entries) in rows.runs() {
            let entries = entries.filter(|&(_, weight)| weight > 0.0);
            match self.shapes[family] {
                Shape::Named => entries.for_each(|(name, weight)| emit(family, name, weight)),
                Shape::Neighbourhoods => {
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
                Shape::Pairs => {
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
