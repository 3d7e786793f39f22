//! From "more like the labels than like a random point" to "of a given class".
//!
//! The experts are trained against random points, some of which are of a given class too, so their lead t has no
//! threshold of its own. Let a point be of a given class with the chance σ(a t + b). The held-back labels are then a
//! draw from all points in proportion to that chance, which gives a likelihood for a and for the classes' share.

use crate::base::ids::ClassId;
use crate::model::softmax;

/// The leads of all points are thinned to this many quantiles.
const QUANTILES: usize = 400;
/// The logs of the slopes that are tried, and the log odds of the shares, run from minus this to this.
const WIDEST_SLOPE: f64 = 2.0;
const WIDEST_SHARE: f64 = 6.0;
const GRID: usize = 25;
/// Fewer held-back labels than this do not show where a class ends.
const LEAST_TO_WIDEN: usize = 5;
/// The mean and the standard deviation of the priors on the two.
const SLOPE_PRIOR: [f64; 2] = [0.7, 0.5];
const SHARE_PRIOR: [f64; 2] = [-1.0, 1.5];

/// The log odds that a point is of a given class are `slope` times its lead, plus `level`.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub slope: f64,
    pub level: f64,
    /// The share of all points that are of no given class.
    pub background_share: f64,
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// How far the best given class is ahead of the background.
pub(super) fn lead(scores: &[f64], background: ClassId) -> f64 {
    let given = scores.iter().enumerate().filter(|(class, _)| *class != background.index());
    given.map(|(_, &score)| score).fold(f64::MIN, f64::max) - scores[background]
}

impl Threshold {
    /// From the leads of `all` points without a label, and of the `held_back` labels of given classes.
    pub fn fit(mut all: Vec<f64>, held_back: &[f64], background_share: Option<f64>) -> Self {
        all.sort_unstable_by(f64::total_cmp);
        let count = QUANTILES.min(all.len());
        let all: Vec<f64> = (0..count).map(|part| all[(2 * part + 1) * all.len() / (2 * count)]).collect();
        let grid = |widest: f64| (0..GRID).map(move |step| widest * (2.0 * step as f64 / (GRID - 1) as f64 - 1.0));
        let known_odds = background_share.map(|share| ((1.0 - share) / share).ln());
        let mut candidates = Vec::new();
        let mut chances = Vec::new();
        for log_slope in grid(WIDEST_SLOPE).map(|step| step + SLOPE_PRIOR[0]) {
            for log_odds in known_odds.map_or_else(|| grid(WIDEST_SHARE).collect(), |known| vec![known]) {
                let Self { slope, level, .. } = Self::with_share(&all, log_slope, log_odds);
                let of_labels =
                    held_back.iter().map(|lead| (logistic(slope * lead + level) / logistic(log_odds)).max(1e-9).ln());
                let distance = |value: f64, [mean, deviation]: [f64; 2]| ((value - mean) / deviation).powi(2) / 2.0;
                chances
                    .push(of_labels.sum::<f64>() - distance(log_slope, SLOPE_PRIOR) - distance(log_odds, SHARE_PRIOR));
                candidates.push([log_slope, log_odds]);
            }
        }
        // The posterior mean. For a rare class the likelihood is nearly flat in the share, and its peak says little.
        softmax(&mut chances);
        let mean =
            |part: usize| candidates.iter().zip(&chances).map(|(candidate, chance)| candidate[part] * chance).sum();
        Self::with_share(&all, mean(0), mean(1)).widened(&all, held_back, known_odds.is_none())
    }

    /// Where the given classes stand apart, any share up to theirs fits, and the mean of those would cut through them.
    /// So this takes in all held-back labels if that gains by recall² ÷ share, which rises and falls with F1 and needs
    /// no label of the background.
    fn widened(self, all: &[f64], held_back: &[f64], may_move: bool) -> Self {
        let share_above =
            |leads: &[f64], cut: f64| leads.iter().filter(|&&lead| lead > cut).count() as f64 / leads.len() as f64;
        let worth = |cut: f64| share_above(held_back, cut).powi(2) / share_above(all, cut);
        let cut = -self.level / self.slope;
        let wide_cut = held_back.iter().copied().fold(f64::MAX, f64::min) - 0.5 / self.slope;
        if may_move && held_back.len() >= LEAST_TO_WIDEN && wide_cut < cut && worth(wide_cut) >= worth(cut) {
            return Self { level: -self.slope * wide_cut, background_share: 1.0 - share_above(all, wide_cut), ..self };
        }
        self
    }

    /// The threshold under which the given classes' share of `all` has these log odds, by bisection.
    fn with_share(all: &[f64], log_slope: f64, log_odds: f64) -> Self {
        let slope = log_slope.exp();
        let wanted = logistic(log_odds) * all.len() as f64;
        let mut low = log_odds - slope * all.last().unwrap_or(&0.0);
        let mut high = log_odds - slope * all.first().unwrap_or(&0.0);
        while high - low > 0.01 {
            let level = (low + high) / 2.0;
            let share: f64 = all.iter().map(|lead| logistic(slope * lead + level)).sum();
            *if share < wanted { &mut low } else { &mut high } = level;
        }
        Self { slope, level: (low + high) / 2.0, background_share: logistic(-log_odds) }
    }
}

#[cfg(test)]
mod tests {
    use super::Threshold;

    #[test]
    fn a_class_that_stands_apart_is_cut_off_at_its_share() {
        let spread = |count: usize, middle: f64| (0..count).map(move |n| middle + n as f64 / count as f64);
        let fitted =
            Threshold::fit(spread(900, -3.0).chain(spread(100, 2.0)).collect(), &Vec::from_iter(spread(30, 2.0)), None);
        let cut = -fitted.level / fitted.slope;
        assert!(
            (-2.0..2.0).contains(&cut) && (fitted.background_share - 0.9).abs() < 0.04,
            "{cut} {}",
            fitted.background_share
        );
    }
}
