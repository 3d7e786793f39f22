//! Settles which vector each point has, and stores it.

use super::arrivals::{Arrivals, sorted};
use crate::error::{Error, Result};
use crate::read::Tally;
use crate::regions::records::{PointShuffle, Says};
use crate::store::codec::text;
use crate::store::{FamilySource, Outline, Placement, Relation, SegmentWriter, TableWriter};
use crate::worker::Worker;

/// Writes each point's vector, and tells `points` that it has one. Collective.
pub(crate) fn gather(
    worker: Worker,
    outline: &Outline,
    arrivals: Arrivals,
    points: &mut PointShuffle,
    (graph, mut sources): (&mut SegmentWriter, Option<&mut SegmentWriter>),
    tally: &mut Tally,
) -> Result<()> {
    if outline.families.iter().all(|family| family.source != FamilySource::Vectors) {
        return Ok(());
    }
    let arrivals = arrivals.finish()?;
    for round in Placement::new(worker.team, outline.shards).rounds() {
        let records = arrivals.take(&round)?;
        let Some(shard) = round.own else { continue };
        for records in sorted(&records).chunk_by(|a, b| a.family == b.family) {
            let family = records[0].family;
            let mut table = TableWriter::new(Relation::VECTORS.of(family));
            for records in records.chunk_by(|a, b| a.key == b.key) {
                let newest = records[0];
                for repeat in records[1..].iter().filter(|record| record.kind == newest.kind) {
                    if repeat.content != newest.content {
                        return Err(Error::input(format_args!(
                            "the id `{}` has two different vectors in the family `{}`; \
                             give each set of vectors its own NAME=",
                            text(newest.key).escape_debug(),
                            outline.families[family].name
                        )));
                    }
                    tally.skip("repeated vector", 1);
                }
                graph.add(Relation::VECTOR_VALUES.of(family), shard, newest.content)?;
                if sources.is_some() {
                    table.push(newest.hash, newest.key, Some(newest.content));
                }
                points.push(newest.key, Says::Derived, family, &[])?;
            }
            sources.as_deref_mut().map_or(Ok(()), |sources| table.finish(shard, sources))?;
        }
    }
    Ok(())
}
