//! What the first pool says of a point's neighbours, and of theirs.

use super::operator::{Degrees, Links, column_blocks, inverse, keep_block};
use crate::base::error::Result;
use crate::runtime::memory::Array;

/// A point whose other links are under this share of its degree has none.
const ALONE: f32 = 1e-4;

pub(crate) struct Hops {
    /// For each own point, the mean over its neighbours, times the root of their number: many that agree say more.
    pub first: Array<f32>,
    /// The mean over its neighbours of their mean.
    pub second: Array<f32>,
    /// For each own region, the means that the two were gathered from.
    pub means: [Array<f32>; 2],
}

impl Degrees {
    fn others(self) -> f32 {
        if self.all - self.own > ALONE * self.all { self.all - self.own } else { 0.0 }
    }

    /// What turns the mean over a point's neighbours into its first hop's score.
    #[inline]
    pub fn first_hop_factor(self) -> f32 {
        (self.others() * inverse(self.unit)).sqrt()
    }

    /// Turns a point's sum of its regions' means into the mean over its neighbours, without its `own` values.
    #[inline]
    fn leave_out(self, sums: &mut [f32], own: &[f32]) {
        let factor = inverse(self.others());
        for (sum, own) in sums.iter_mut().zip(own) {
            *sum = (*sum - self.own * own) * factor;
        }
    }
}

/// `leanings` has each own point's probabilities less their mean over all points. The regions' means are given for the
/// first `kept` columns. Collective.
pub(crate) fn hops(links: &Links, mut leanings: Array<f32>, kept: usize) -> Result<Hops> {
    let columns = leanings.width();
    let blocks = column_blocks(columns);
    let mut steps = links.steps_for(&blocks)?;
    let width = steps.width;
    let mut first_means = steps.new_means()?;
    let mut second_means = steps.new_means()?;
    let mut first = links.graph.point_array(columns)?;
    let mut means = [links.graph.streamed_region_array(kept)?, links.graph.streamed_region_array(kept)?];
    for block in blocks {
        steps.write_means(&leanings, block.clone(), &mut first_means)?;
        // A point's row of `leanings` is needed only until its next one is known, so the one array serves for all three.
        steps.advance(&first_means, &mut second_means, &mut |shard, points, rows| {
            let own_rows = shard.rows_of(&points);
            let kept = leanings.write(own_rows.clone()).chunks_exact_mut(columns);
            let kept = kept.zip(first.write(own_rows.clone()).chunks_exact_mut(columns));
            let rows = rows.chunks_exact_mut(width).zip(links.degrees.read(own_rows));
            for ((row, degrees), (own, first)) in rows.zip(kept) {
                degrees.leave_out(row, &own[block.clone()]);
                let factor = degrees.first_hop_factor();
                for ((own, first), &mean) in own[block.clone()].iter_mut().zip(&mut first[block.clone()]).zip(&*row) {
                    *own = mean;
                    *first = factor * mean;
                }
            }
            Ok(())
        })?;
        steps.finish(&second_means, &mut |shard, points, rows| {
            let own_rows = shard.rows_of(&points);
            let kept = leanings.write(own_rows.clone()).chunks_exact_mut(columns);
            for ((row, degrees), own) in rows.chunks_exact_mut(width).zip(links.degrees.read(own_rows)).zip(kept) {
                degrees.leave_out(row, &own[block.clone()]);
                own[block.clone()].copy_from_slice(&row[..block.len()]);
            }
            Ok(())
        })?;
        keep_block(&first_means, &block, &mut means[0]);
        keep_block(&second_means, &block, &mut means[1]);
    }
    Ok(Hops { first, second: leanings, means })
}

/// For each own point, the mean of its neighbours' `values`. Also gives the regions' means of them. Collective.
pub(crate) fn neighbour_means(links: &Links, values: &Array<f32>) -> Result<(Array<f32>, Array<f32>)> {
    let columns = values.width();
    let mut steps = links.steps(columns)?;
    let width = steps.width;
    let of_regions = steps.means_of(values, columns)?;
    let mut means = links.graph.point_array(columns)?;
    steps.finish(&of_regions, &mut |shard, points, rows| {
        let own_rows = shard.rows_of(&points);
        let own = values.read(own_rows.clone()).chunks_exact(columns).zip(links.degrees.read(own_rows.clone()));
        let rows = rows.chunks_exact_mut(width).zip(means.write(own_rows).chunks_exact_mut(columns));
        for ((row, mean), (own, degrees)) in rows.zip(own) {
            degrees.leave_out(row, own);
            mean.copy_from_slice(&row[..columns]);
        }
        Ok(())
    })?;
    Ok((means, of_regions))
}
