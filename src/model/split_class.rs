//! A class with several distributions of words.
//!
//! With one, EM hands the topics of a large or mixed class to the small classes. The first component has the class's
//! own column in a row of scores, and the others follow the last class.

use super::Real;
use crate::base::ids::ClassId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SplitClass {
    pub class: ClassId,
    pub classes: usize,
    pub components: usize,
    /// If it is the class of all that is of no other.
    pub background: Option<Background>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Background {
    /// The share of all points that it is expected to have.
    pub share: f64,
    /// What its log odds gain from the least novel point to the most.
    pub pull: f64,
}

impl Background {
    /// Holds the components to the novel points. Without this they drift into the other classes.
    #[inline]
    pub fn tilt(self, novelty: f64) -> f64 {
        self.pull * (novelty - (1.0 - self.share))
    }
}

impl SplitClass {
    pub fn columns(&self) -> usize {
        self.classes + self.components - 1
    }

    pub fn own_columns(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(self.class.index()).chain(self.classes..self.columns())
    }

    /// The component that the point with this hash starts in.
    pub fn column_for(&self, hash: u64) -> usize {
        self.own_columns().nth(usize::from((hash >> 32) as u16) % self.components).unwrap_or(self.class.index())
    }

    /// The log share of every column, from the classes' shares of the labels.
    pub fn log_priors(&self, shares: &[f64]) -> Vec<f64> {
        let own = self.background.map_or(shares[self.class], |background| background.share);
        let scale = (1.0 - own) / (1.0 - shares[self.class]);
        let mut priors: Vec<f64> = shares.iter().map(|share| (share * scale).ln()).collect();
        priors.resize(self.columns(), 0.0);
        for column in self.own_columns() {
            priors[column] = (own / self.components as f64).ln();
        }
        priors
    }

    pub fn best_column<T: Real>(&self, scores: &[T]) -> usize {
        self.own_columns()
            .fold(self.class.index(), |best, column| if scores[column] > scores[best] { column } else { best })
    }

    fn total_score<T: Real>(&self, scores: &[T]) -> f64 {
        let best = scores[self.best_column(scores)].wide();
        best + self.own_columns().map(|column| (scores[column].wide() - best).exp()).sum::<f64>().ln()
    }

    /// The classes' scores, from those of all columns.
    pub fn merged<'s, T: Real>(&self, scores: &'s [T]) -> impl Iterator<Item = T> + use<'s, T> {
        let class = self.class.index();
        let total = T::of(self.total_score(scores));
        scores[..self.classes].iter().enumerate().map(move |(own, &score)| if own == class { total } else { score })
    }

    /// Turns a distribution over the classes into one over all columns, in which the components share the class's
    /// probability as their `scores` say.
    pub fn spread(&self, distribution: &mut Vec<f64>, scores: &[f64]) {
        let own = distribution[self.class];
        let total = self.total_score(scores);
        distribution.resize(self.columns(), 0.0);
        for column in self.own_columns() {
            distribution[column] = own * (scores[column] - total).exp();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_add_up_to_their_class() {
        let mut split = SplitClass { class: ClassId::new(1), classes: 3, components: 3, background: None };
        let is = |got: Vec<f64>, wanted: &[f64]| {
            assert!(got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-12), "{got:?}")
        };
        let shares = [0.1, 0.6, 0.3];
        is(split.merged(&split.log_priors(&shares)).map(f64::exp).collect(), &shares);
        split.background = Some(Background { share: 0.2, pull: 0.0 });
        is(split.merged(&split.log_priors(&shares)).map(f64::exp).collect(), &[0.2, 0.2, 0.6]);
        let mut label = vec![0.2, 0.8, 0.0];
        split.spread(&mut label, &[9.0, 1.0, 9.0, 2.0, 5.0].map(f64::ln));
        is(label, &[0.2, 0.1, 0.0, 0.2, 0.5]);
    }
}
