//! Learns the columns' kinds and quantiles from the cells of the points with the least hashes.
//!
//! Those are a random sample that does not depend on the workers, the shards or the order of the input.

use super::schema::{AttributeSchema, AttributeSchemas, CATEGORY_BYTES, ColumnEncoding, cells_of};
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, PerFamily};
use crate::formats::Tally;
use crate::ingest::records::{StoredRows, same_point, sorted};
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash};
use crate::store::shuffle::Delivery;
use crate::store::{FamilySource, Placement, StoreMetadata};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const SAMPLE_CELLS: usize = 1024;
const MOST_COLUMNS: usize = 2048;

/// A column's first cells that are not empty, each after its point's hash.
#[derive(Default, Serialize, Deserialize)]
struct Cells {
    count: usize,
    bytes: Vec<u8>,
}

/// Notes the schemas of the store's attributes in `metadata`. `points` has the records of all points. Collective.
pub(crate) fn learn_schemas(
    worker: Worker,
    metadata: &mut StoreMetadata,
    points: &Delivery,
    tally: &mut Tally,
) -> Result<()> {
    let has_attributes = |&family: &FamilyId| metadata.families[family].source == FamilySource::Attributes;
    let families = Vec::from_iter(metadata.families.family_ids().filter(has_attributes));
    if families.is_empty() {
        return Ok(());
    }
    worker.progress.say("sampling the attributes");
    let own = sample(Placement::new(worker.team, metadata.shards), &families, points)?;
    let mut outgoing = Vec::new();
    for (position, columns) in own.into_iter().enumerate() {
        for (name, cells) in columns {
            let owner = hash(name.as_bytes()) as usize % worker.team.size();
            outgoing.push((owner, (position, name, cells)));
        }
    }
    let mut received = BTreeMap::<(usize, String), Vec<u8>>::new();
    for (position, name, cells) in worker.route(outgoing)? {
        received.entry((position, name)).or_default().extend(cells.bytes);
    }
    let mut inferred = Vec::new();
    for ((position, name), bytes) in received {
        let column = ColumnEncoding::infer(&name, &least_hashed(&bytes))?;
        inferred.push((position, name, column));
    }
    let mut schemas =
        Vec::from_iter(families.iter().map(|&family| AttributeSchema { family, columns: BTreeMap::new() }));
    for (position, name, column) in worker.concatenate(inferred)? {
        schemas[position].columns.insert(name, column);
    }
    for (name, _) in
        schemas.iter().flat_map(|schema| &schema.columns).filter(|(_, column)| matches!(column, ColumnEncoding::Unique))
    {
        tally.warn(format!(
            "the attribute {name:?} was left out, since hardly two rows share a value; if it is text, give the table as \
             documents too, with --column text=NAME"
        ));
    }
    AttributeSchemas(schemas).save(metadata)
}

/// This worker's first cells of each column of each family. Collective.
fn sample(placement: Placement, families: &[FamilyId], points: &Delivery) -> Result<Vec<BTreeMap<String, Cells>>> {
    let mut own = Vec::from_iter(families.iter().map(|_| BTreeMap::<String, Cells>::new()));
    let mut merged = Vec::new();
    for round in placement.rounds() {
        for records in sorted(&points.take(&round)?).chunk_by(same_point) {
            StoredRows::merge(records, &mut merged);
            for (&family, columns) in families.iter().zip(&mut own) {
                for (name, value) in cells_of(StoredRows::decode(&merged), family) {
                    let cells = match columns.get_mut(name) {
                        Some(cells) => cells,
                        None => columns.entry(name.to_owned()).or_default(),
                    };
                    if cells.count < SAMPLE_CELLS && !value.is_empty() {
                        cells.count += 1;
                        cells.bytes.put(records[0].hash);
                        cells.bytes.put_bytes(&value.as_bytes()[..value.floor_char_boundary(CATEGORY_BYTES)]);
                    }
                }
                if columns.len() > MOST_COLUMNS {
                    return Err(Error::input(format_args!(
                        "a table of attributes has at most {MOST_COLUMNS} columns; give more numbers as --vectors or --features"
                    )));
                }
            }
        }
    }
    Ok(own)
}

fn least_hashed(mut bytes: &[u8]) -> Vec<&str> {
    let mut cells: Vec<(u64, &str)> = Vec::new();
    while !bytes.is_empty() {
        cells.push((bytes.take_value(), bytes.take_text()));
    }
    cells.sort_unstable();
    cells.into_iter().take(SAMPLE_CELLS).map(|(_, cell)| cell).collect()
}
