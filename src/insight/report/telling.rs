//! The words and regions that set each class apart. They are counted from the decided labels, whatever the method.

use crate::base::error::Result;
use crate::base::ids::{ClassId, FamilyId, PerFamily};
use crate::engine::{Graph, Sweeper, Weighting, padded_width};
use crate::insight::best::Best;
use crate::insight::contrast::Contrast;
use crate::insight::solved::Solved;
use crate::runtime::memory::Array;
use crate::store::{ExampleRows, Relation, Verdict};
use serde::{Deserialize, Serialize};

const MOST_FAMILIES: usize = 6;
const MOST_REGIONS: usize = 8;

pub(super) struct TellingFamily {
    pub family: FamilyId,
    /// The most telling first.
    pub regions: Vec<TellingRegion>,
}

#[derive(PartialEq, PartialOrd, Serialize, Deserialize)]
pub(super) struct TellingRegion {
    pub name: String,
    /// The share of the class's points that are in the region, and that of the other classes' points.
    pub inside: f64,
    pub outside: f64,
}

/// For each described class, the families that have telling regions. Collective.
pub(super) fn find(solved: &Solved, described: &[ClassId]) -> Result<Vec<Vec<TellingFamily>>> {
    let graph = &Graph::open(solved.worker, &solved.store);
    let families = Vec::from_iter(solved.families_in_use().into_iter().take(MOST_FAMILIES));
    let mut all: Vec<Vec<TellingFamily>> = described.iter().map(|_| Vec::new()).collect();
    if families.is_empty() || described.is_empty() {
        return Ok(all);
    }
    let counts = count_members(solved, graph, &families, described)?;
    for family in families {
        for (of_class, best) in all.iter_mut().zip(rank_regions(solved, graph, &counts, family, described)?) {
            let regions = best.items(solved.worker)?;
            if !regions.is_empty() {
                of_class.push(TellingFamily { family, regions });
            }
        }
    }
    Ok(all)
}

/// For each own region, its members of each described class, and then those of all classes. Collective.
fn count_members(solved: &Solved, graph: &Graph, families: &[FamilyId], described: &[ClassId]) -> Result<Array<f32>> {
    let width = padded_width(described.len() + 1);
    let classes = 0..solved.solution.classes.len();
    let columns = Vec::from_iter(classes.map(|class| described.iter().position(|shown| shown.index() == class)));
    let weighting = |family| if families.contains(&family) { Weighting::Presence } else { Weighting::Skipped };
    let mut sweeper = Sweeper::<f32>::new(graph, width, graph.families.family_ids().map(weighting).collect())?;
    let mut counts = graph.region_array(width)?;
    let examples = graph.shards.iter().map(|shard| ExampleRows::find(&solved.store, shard.number));
    let examples: Vec<ExampleRows> = examples.collect::<Result<_>>()?;
    sweeper.scatter(&mut counts, &mut |batch| {
        let verdicts = solved.store.section(Relation::VERDICTS, batch.shard.number);
        let verdicts: &[Verdict] = verdicts.read(batch.points.clone())?;
        let (points, examples) = (batch.points.clone(), &examples[batch.shard.index]);
        for (_, rows) in batch.families() {
            for ((row, verdict), point) in rows.chunks_exact_mut(width).zip(verdicts).zip(points.clone()) {
                let Some(class) = verdict.class() else { continue };
                if examples.contains(point) {
                    continue;
                }
                row[described.len()] = 1.0;
                if let Some(column) = columns[class] {
                    row[column] = 1.0;
                }
            }
        }
        Ok(())
    })?;
    Ok(counts)
}

/// For each described class, this worker's most telling regions of one family.
fn rank_regions(
    solved: &Solved,
    graph: &Graph,
    counts: &Array<f32>,
    family: FamilyId,
    described: &[ClassId],
) -> Result<Vec<Best<TellingRegion>>> {
    let sizes = &solved.solution.census.classes;
    let labelled: u64 = sizes.iter().sum();
    let mut best = Vec::from_iter(described.iter().map(|_| Best::new(MOST_REGIONS)));
    for stripe in graph.stripes.iter().filter(|stripe| stripe.family == family) {
        let rows = counts.read(stripe.rows.clone()).chunks_exact(counts.width());
        for (region, row) in stripe.regions().zip(rows) {
            for ((best, &class), &members) in best.iter_mut().zip(described).zip(row) {
                let contrast = Contrast {
                    members_inside: members.into(),
                    members_outside: (row[described.len()] - members).into(),
                    points_inside: sizes[class] as f64,
                    points_outside: (labelled - sizes[class]) as f64,
                };
                let Some(score) = contrast.score().filter(|&score| best.wants(score)) else { continue };
                let name = solved.view().region_name(region)?;
                if !solved.is_stop_word(family, &name) {
                    let inside = contrast.share_inside();
                    best.offer(score, TellingRegion { name, inside, outside: contrast.share_outside() });
                }
            }
        }
    }
    Ok(best)
}
