//! From "more like the labels than like a random point" to "of a given class".
//!
//! The experts are trained against random points, some of which are of a given class too, so their lead t has no
//! threshold of its own. Let a point be of a given class with the chance σ(a t + b). The held-back labels are then a
//! draw from all points in proportion to that chance, which gives a likelihood for a and for the classes' share.
//! Examples from another source are no such draw. With those, two Gaussians are fitted to the corpus's own leads.

use crate::model::{logistic, softmax};

/// The leads of all points are thinned to about this many quantiles. Near the top, none holds more than the second
/// number times the points above it.
const QUANTILES: f64 = 400.0;
const GROWTH: f64 = 0.1;
/// The logs of the slopes that are tried, and the log odds of the shares, run from minus this to this.
const WIDEST_SLOPE: f64 = 2.0;
const WIDEST_SHARE: f64 = 6.0;
const GRID: usize = 25;
/// Fewer held-back labels than this do not show where a class ends.
const LEAST_TO_WIDEN: usize = 5;
/// The mean and the standard deviation of the priors on the two.
const SLOPE_PRIOR: [f64; 2] = [0.7, 0.5];
const SHARE_PRIOR: [f64; 2] = [-1.0, 1.5];
/// A rare class's share is expected to be this far, in log odds, from that of the points ahead of its median label.
const RARE_SHARE_PRIOR: [f64; 2] = [-0.5, 1.0];
/// Those count as at least this many.
const LEAST_AHEAD: usize = 10;
/// The upper Gaussian starts with this share of the points.
const FIRST_SHARE: f64 = 0.07;
const MIXTURE_STEPS: usize = 60;

/// The log odds that a point is of a given class are `slope` times its lead, plus `level`.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub slope: f64,
    pub level: f64,
    /// The share of all points that are of no given class.
    pub background_share: f64,
}

/// The leads of the points without a label, falling, each with the share of those points that it stands for.
pub(super) struct Leads(Vec<(f64, f64)>);

impl Leads {
    /// From the leads and weights of a sample.
    pub fn of(points: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut points = Vec::from_iter(points);
        points.sort_by(|a, b| b.0.total_cmp(&a.0));
        let total: f64 = points.iter().map(|(_, weight)| weight).sum();
        let mut quantiles = Vec::new();
        let [mut above, mut sum, mut share] = [0.0; 3];
        for (index, &(lead, weight)) in points.iter().enumerate() {
            sum += lead * weight / total;
            share += weight / total;
            if share >= (GROWTH * above).min(1.0 / QUANTILES) || index + 1 == points.len() {
                quantiles.push((sum / share, share));
                [above, sum, share] = [above + share, 0.0, 0.0];
            }
        }
        Self(quantiles)
    }

    fn mean(&self, value: impl Fn(f64) -> f64) -> f64 {
        self.0.iter().map(|&(lead, share)| share * value(lead)).sum()
    }

    fn share_above(&self, cut: f64) -> f64 {
        self.mean(|lead| f64::from(lead > cut))
    }
}

impl Threshold {
    /// From the leads of `all` points without a label, and of the `held_back` labels of given classes. `is_rare` says
    /// that a first ranking has found those classes to be so.
    pub fn fit(all: &Leads, held_back: &[f64], background_share: Option<f64>, is_rare: bool) -> Self {
        let mut share_prior = SHARE_PRIOR;
        let mut middle = 0.0;
        if is_rare && !held_back.is_empty() {
            let mut ranks = Vec::from_iter(held_back.iter().map(|&lead| all.share_above(lead)));
            ranks.sort_unstable_by(f64::total_cmp);
            // The rank of a label that leads nearly all points says little.
            let least_rank = all.0.iter().take(LEAST_AHEAD).map(|(_, share)| share).sum();
            middle = ranks[ranks.len() / 2].max(least_rank).ln() + RARE_SHARE_PRIOR[0];
            share_prior = [middle, RARE_SHARE_PRIOR[1]];
        }
        let grid = |widest: f64| (0..GRID).map(move |step| widest * (2.0 * step as f64 / (GRID - 1) as f64 - 1.0));
        let known_odds = background_share.map(|share| ((1.0 - share) / share).ln());
        let all_odds =
            known_odds.map_or_else(|| grid(WIDEST_SHARE).map(|it| it + middle).collect(), |known| vec![known]);
        let mut candidates = Vec::new();
        let mut chances = Vec::new();
        for log_slope in grid(WIDEST_SLOPE).map(|step| step + SLOPE_PRIOR[0]) {
            for &log_odds in &all_odds {
                let Self { slope, level, .. } = Self::with_share(all, log_slope, log_odds);
                let of_labels =
                    held_back.iter().map(|lead| (logistic(slope * lead + level) / logistic(log_odds)).max(1e-9).ln());
                let distance = |value: f64, [mean, deviation]: [f64; 2]| ((value - mean) / deviation).powi(2) / 2.0;
                chances
                    .push(of_labels.sum::<f64>() - distance(log_slope, SLOPE_PRIOR) - distance(log_odds, share_prior));
                candidates.push([log_slope, log_odds]);
            }
        }
        // The posterior mean. For a rare class the likelihood is nearly flat in the share, and its peak says little.
        softmax(&mut chances);
        let mean =
            |part: usize| candidates.iter().zip(&chances).map(|(candidate, chance)| candidate[part] * chance).sum();
        Self::with_share(all, mean(0), mean(1)).widened(all, held_back, known_odds.is_none())
    }

    /// Fits two Gaussians of one variance by EM, and takes the upper one for the given classes. None if the leads do
    /// not vary.
    pub fn of_mixture(all: &Leads) -> Option<Self> {
        let mut left = FIRST_SHARE;
        let &(start, _) = all.0.iter().find(|(_, share)| {
            left -= share;
            left <= 0.0
        })?;
        let [mean, square] = [1, 2].map(|power| all.mean(|lead| lead.powi(power)));
        let steep = 10.0 / (square - mean * mean).sqrt();
        let mut fitted = Self { slope: steep, level: -steep * start, background_share: 1.0 - FIRST_SHARE };
        for _ in 0..MIXTURE_STEPS {
            let chance = |lead: f64| logistic(fitted.slope * lead + fitted.level);
            let share = all.mean(chance);
            let high = all.mean(|lead| lead * chance(lead)) / share;
            let low = (mean - share * high) / (1.0 - share);
            let slope = (high - low) / (square - share * high * high - (1.0 - share) * low * low).max(1e-6);
            let level = (share / (1.0 - share)).ln() - slope * (high + low) / 2.0;
            fitted = Self { slope, level, background_share: 1.0 - share };
        }
        (fitted.slope > 0.0 && fitted.level.is_finite()).then_some(fitted)
    }

    /// Where the given classes stand apart, any share up to theirs fits, and the mean of those would cut through them.
    /// So this takes in all held-back labels if that gains by recall² ÷ share, which rises and falls with F1 and needs
    /// no label of the background.
    fn widened(self, all: &Leads, held_back: &[f64], may_move: bool) -> Self {
        let recall = |cut: f64| held_back.iter().filter(|&&lead| lead > cut).count() as f64 / held_back.len() as f64;
        let worth = |cut: f64| recall(cut).powi(2) / all.share_above(cut);
        let cut = -self.level / self.slope;
        let wide_cut = held_back.iter().copied().fold(f64::MAX, f64::min) - 0.5 / self.slope;
        if may_move && held_back.len() >= LEAST_TO_WIDEN && wide_cut < cut && worth(wide_cut) >= worth(cut) {
            return Self { level: -self.slope * wide_cut, background_share: 1.0 - all.share_above(wide_cut), ..self };
        }
        self
    }

    /// The threshold under which the given classes' share of `all` has these log odds, by bisection.
    fn with_share(all: &Leads, log_slope: f64, log_odds: f64) -> Self {
        let slope = log_slope.exp();
        let [mut low, mut high] =
            [all.0.first(), all.0.last()].map(|end| log_odds - slope * end.map_or(0.0, |it| it.0));
        while high - low > 0.01 {
            let level = (low + high) / 2.0;
            let share = all.mean(|lead| logistic(slope * lead + level));
            *if share < logistic(log_odds) { &mut low } else { &mut high } = level;
        }
        Self { slope, level: (low + high) / 2.0, background_share: logistic(-log_odds) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Leads, Threshold};

    #[test]
    fn a_class_that_stands_apart_is_cut_off_at_its_share() {
        let spread = |count: usize, middle: f64| (0..count).map(move |n| middle + n as f64 / count as f64);
        let all = Leads::of(spread(90, -3.0).map(|lead| (lead, 10.0)).chain(spread(100, 2.0).map(|lead| (lead, 1.0))));
        let by_labels = Threshold::fit(&all, &Vec::from_iter(spread(30, 2.0)), None, false);
        for fitted in [by_labels, Threshold::of_mixture(&all).unwrap()] {
            let cut = -fitted.level / fitted.slope;
            assert!(
                (-2.0..2.0).contains(&cut) && (fitted.background_share - 0.9).abs() < 0.04,
                "{cut} {}",
                fitted.background_share
            );
        }
        assert!(Threshold::of_mixture(&Leads::of([(0.5, 1.0); 20].into_iter())).is_none());
    }
}
