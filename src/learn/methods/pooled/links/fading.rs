//! Far from all labels the walks fade, and the pool's biases would decide. A point there takes the nearest label's class.

use super::walks::FLOOR;
use crate::base::error::Result;
use crate::base::ids::{ClassId, FamilyId};
use crate::engine::{NearestLabel, Seed, Shard, nearest_labels};
use crate::learn::methods::Problem;
use crate::learn::methods::pooled::layout::Layout;
use crate::runtime::memory::Array;
use crate::store::UNREACHED;

/// Where no class has this share of its mean number of visits, the walks have faded.
const FADED_VISITS: f32 = 0.1;
/// There the nearest label's class leads by this much, which is less than almost any other point's lead.
const FADED_LEAD: f32 = 0.02;

/// Whether one lane's scores of the walks are too faint to outweigh the pool's biases.
pub(crate) fn has_faded(walk_scores: &[f32]) -> bool {
    let least = (FADED_VISITS / FLOOR).ln_1p();
    walk_scores.iter().all(|&score| score < least)
}

/// Makes `class` win narrowly. Without one, all classes tie.
pub(crate) fn assign_nearest_class(scores: &mut [f32], class: Option<ClassId>) {
    scores.fill(0.0);
    if let Some(class) = class {
        scores[class] = FADED_LEAD;
    }
}

/// Replaces a point's `scores` with a narrow win for its `nearest` label, if its walks have faded.
pub(crate) fn settle_if_faded(scores: &mut [f32], walk_scores: &[f32], nearest: NearestLabel) {
    if has_faded(walk_scores) {
        // Among more than two classes, a tie of all could name one that is not near.
        let class = if nearest.is_tie() && scores.len() <= 2 { None } else { nearest.class() };
        assign_nearest_class(scores, class);
    }
}

/// Each own point's nearest label, if the walks have faded anywhere. Collective.
pub(crate) fn nearest_labels_if_faded(
    Problem { graph, given, .. }: Problem,
    families: &[FamilyId],
    walk_scores: &Array<f32>,
    depths: &Array<u32>,
) -> Result<Option<Array<NearestLabel>>> {
    let columns = Layout::of(given).columns();
    let has_faded_points = walk_scores.chunks().any(|rows| {
        let mut points = walk_scores.read(rows.clone()).chunks_exact(walk_scores.width()).zip(depths.read(rows));
        points.any(|(scores, &depth)| depth != UNREACHED && has_faded(&scores[..columns]))
    });
    if !graph.worker.team.any(has_faded_points)? {
        return Ok(None);
    }
    let seeds =
        |shard: &Shard| given.of(shard).map(|label| Seed { point: label.point(), class: label.class() }).collect();
    nearest_labels(graph, families, seeds).map(Some)
}
