//! Where sums are not exact, keeps those of each family's largest regions in f64. An f32 sum of a million terms loses
//! half its digits.

use crate::model::Real;
use std::ops::Range;

/// A family's largest regions have its first ids. This many of their values are kept.
const LARGE_REGION_VALUES: usize = 16 << 10;
/// An f32 sum runs over at least this many points before it moves to f64.
const POINTS_PER_RUN: usize = 4096;

struct FamilySums {
    /// Counted from the start of the window.
    first_row: usize,
    sums: Vec<f64>,
}

pub(super) struct LargeSums {
    families: Vec<FamilySums>,
    width: usize,
    points: usize,
}

impl LargeSums {
    /// Takes the slots of each family, and the window of slots that the caller has sums for.
    pub fn new(families: impl Iterator<Item = Range<usize>>, window: &Range<usize>, width: usize) -> Self {
        let in_window = |slots: Range<usize>| {
            let first = slots.start.max(window.start);
            let end = slots.end.min(slots.start + LARGE_REGION_VALUES.div_ceil(width)).min(window.end);
            (first < end)
                .then(|| FamilySums { first_row: first - window.start, sums: vec![0.0; (end - first) * width] })
        };
        Self { families: families.filter_map(in_window).collect(), width, points: 0 }
    }

    /// Empties those regions' `sums`, which lie `stride` values apart, if enough points have added to them.
    pub fn take_after<T: Real>(&mut self, points: usize, sums: &mut [T], stride: usize) {
        self.points += points;
        if self.points < POINTS_PER_RUN {
            return;
        }
        self.points = 0;
        for family in &mut self.families {
            let rows = sums[family.first_row * stride..].chunks_exact_mut(stride);
            for (wide_row, row) in family.sums.chunks_exact_mut(self.width).zip(rows) {
                for (wide, sum) in wide_row.iter_mut().zip(row) {
                    *wide += std::mem::take(sum).wide();
                }
            }
        }
    }

    pub fn give_back<T: Real>(self, sums: &mut [T]) {
        for family in self.families {
            for (wide, sum) in family.sums.iter().zip(&mut sums[family.first_row * self.width..]) {
                *sum = T::of(wide + sum.wide());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_that_starts_inside_a_window_keeps_its_digits() {
        let window = 8192..16_384;
        let mut large = LargeSums::new([0..14_000, 14_080..14_082].into_iter(), &window, 4);
        let mut sums = vec![0f32; window.len() * 4];
        let value = (14_081 - window.start) * 4;
        for _ in 0..1000 {
            for _ in 0..POINTS_PER_RUN {
                sums[value] += 0.1;
            }
            large.take_after(POINTS_PER_RUN, &mut sums, 4);
        }
        large.give_back(&mut sums);
        assert!((sums[value] / 409_600.0 - 1.0).abs() < 1e-4, "{}", sums[value]);
    }
}
