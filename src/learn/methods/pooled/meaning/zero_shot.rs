//! Zero-shot classification: scores from the classes' names or descriptions, which no label has any part in.
//!
//! The cosine to a name is faint and has a bias of its own. So each name's cosines are standardised over the sample, and
//! rounds of self-training then add the classes' centroids and words. Taking the classes to be of like size rescues a
//! weak name where that is true, and fills the small classes with the large ones' members where it is not. So a
//! [`mixture`] first estimates the sizes, and guides the rounds if they come out far apart.

use super::mixture;
use super::space::MeaningSpace;
use crate::base::error::Result;
use crate::encoder::normalise;
use crate::learn::methods::pooled::algebra::{Matrix, add_multiple};
use crate::learn::methods::pooled::training::Training;
use crate::learn::methods::pooled::words::bayes::sweep;
use crate::learn::methods::pooled::words::corpus::{Corpus, unit_factor};

const ROUNDS: usize = 8;
/// What the names' scores are multiplied by to become the first log probabilities.
const START_SHARPNESS: f32 = 3.0;
/// The divergence of the mixture's shares from equal ones, in nats, over which it comes to be believed. Biased names
/// alone give up to the first.
const UNEQUAL: [f32; 2] = [0.32, 0.48];
/// The weight of each standardised score in a round's log probabilities, with like and with unequal sizes.
const SHARPNESS: [f32; 2] = [1.5, 1.0];
/// The weight of the mixture's scores there.
const MIXTURE: f32 = 0.5;
/// No class's share is taken to be under this part of an equal one.
const LEAST_SHARE: f32 = 0.01;
/// How much of the way to equal sizes a round goes.
const EVENING: f32 = 0.6;
const EVENING_STEPS: usize = 8;
/// How far the members of a large class count less in means and deviations.
const BALANCE: f32 = 3.0;
/// Beside a background, a class has the points whose cosine is this many robust deviations above the median.
const OUTLIER: f32 = 2.5;

struct ZeroShot<'a> {
    training: &'a Training<'a>,
    space: &'a MeaningSpace,
    corpus: Option<&'a Corpus>,
    /// The cosines between the centred vectors, own and smoothed, and the centred names.
    likenesses: Matrix,
}

/// Each point's scores. `background` is a class that has no name of its own to go by.
pub(crate) fn scores(
    training: &Training,
    space: &MeaningSpace,
    corpus: Option<&Corpus>,
    background: Option<usize>,
) -> Result<Matrix> {
    let dimension = space.own.width();
    let likenesses = |names: &[f32]| -> Result<Matrix> {
        let names = transposed(names, dimension);
        let mut likenesses = space.own.times(training.memory, &names)?;
        space.smoothed.add_product(&names, &mut likenesses);
        Ok(likenesses)
    };
    let mut names = space.raw.descriptions.clone();
    if let Some(background) = background {
        return Ok(against_background(likenesses(&names)?, &space.votes, background));
    }
    let mut mean = vec![0.0; dimension];
    for name in names.chunks_exact(dimension) {
        add_multiple(&mut mean, dimension as f32 / names.len() as f32, name);
    }
    for name in names.chunks_exact_mut(dimension) {
        add_multiple(name, -1.0, &mean);
        normalise(name);
    }
    let model = ZeroShot { training, space, corpus, likenesses: likenesses(&names)? };
    model.self_train(&mixture::scores(training, space, &names)?)
}

fn transposed(rows: &[f32], width: usize) -> Vec<f32> {
    (0..width).flat_map(|at| rows.chunks_exact(width).map(move |row| row[at])).collect()
}

fn against_background(mut likenesses: Matrix, votes: &[f32], background: usize) -> Matrix {
    for class in 0..likenesses.width() {
        let rows = (0..votes.len()).filter(|&row| votes[row] > 0.0);
        let mut values = Vec::from_iter(rows.map(|row| likenesses.row(row)[class]));
        values.sort_by(f32::total_cmp);
        let [lower, median, upper] = [1, 2, 3].map(|quarters| values[quarters * values.len() / 4]);
        let deviation = ((upper - lower) / 1.349).max(1e-6);
        likenesses.each_row_mut(|_, row| {
            row[class] = if class == background { OUTLIER } else { (row[class] - median) / deviation };
        });
    }
    likenesses
}

impl ZeroShot<'_> {
    fn self_train(&self, of_mixture: &Matrix) -> Result<Matrix> {
        let (memory, votes, classes) = (self.training.memory, &self.space.votes, of_mixture.width());
        let shares = self.shares(&self.probabilities(of_mixture)?);
        let divergence: f32 = shares.iter().map(|share| share * (share * classes as f32).ln()).sum();
        let unequal = ((divergence - UNEQUAL[0]) / (UNEQUAL[1] - UNEQUAL[0])).clamp(0.0, 1.0);
        let log_shares = Vec::from_iter(shares.iter().map(|share| (share + LEAST_SHARE / classes as f32).ln()));
        let sharpness = SHARPNESS[0] + unequal * (SHARPNESS[1] - SHARPNESS[0]);

        let mut scores = self.near_names(votes)?;
        scores.scale_columns(&vec![(1.0 - unequal) * START_SHARPNESS; classes]);
        scores.zip_rows(of_mixture, |_, scores, of_mixture| add_multiple(scores, unequal, of_mixture));
        for _ in 0..ROUNDS {
            let members = self.probabilities(&scores)?;
            let weights = self.balanced_votes(&members);
            scores = of_mixture.map_rows(memory, classes, |row, scores, of_mixture| {
                add_multiple(scores, unequal, &log_shares);
                add_multiple(scores, if votes[row] > 0.0 { unequal * MIXTURE } else { 0.0 }, of_mixture);
            })?;
            let mut add = |part: Matrix| scores.zip_rows(&part, |_, sums, part| add_multiple(sums, sharpness, part));
            add(self.near_names(&weights)?);
            add(self.standardised(self.near_centroids(&members, &weights)?, &weights));
            if let Some(corpus) = self.corpus {
                add(self.standardised(sweep(self.training, corpus, members)?.scores, &weights));
            }
            if unequal < 1.0 {
                let shifts = self.shifts_to_equal_sizes(&scores)?;
                scores.each_row_mut(|_, row| add_multiple(row, (1.0 - unequal) * EVENING, &shifts));
            }
        }
        Ok(scores)
    }

    fn probabilities(&self, scores: &Matrix) -> Result<Matrix> {
        let mut probabilities = scores.copy(self.training.memory)?;
        probabilities.each_row_mut(|_, row| self.training.layout.to_probabilities(row));
        Ok(probabilities)
    }

    /// Half a point keeps each above 0.
    fn shares(&self, members: &Matrix) -> Vec<f32> {
        let (all, classes) = (self.space.votes.iter().sum::<f32>(), members.width() as f32);
        members.mean(&self.space.votes).into_iter().map(|share| (share * all + 0.5) / (all + 0.5 * classes)).collect()
    }

    /// Votes under which the classes count more alike.
    fn balanced_votes(&self, members: &Matrix) -> Vec<f32> {
        let (shares, mut votes) = (self.shares(members), self.space.votes.clone());
        let weight = |(chance, share): (&f32, &f32)| chance / (1.0 + BALANCE * share * shares.len() as f32);
        members.each_row(|row, chances| votes[row] *= chances.iter().zip(&shares).map(weight).sum::<f32>());
        votes
    }

    /// What to add to each class's scores, by Sinkhorn's scaling.
    fn shifts_to_equal_sizes(&self, scores: &Matrix) -> Result<Vec<f32>> {
        let mut members = self.probabilities(scores)?;
        let mut shifts = vec![0.0; scores.width()];
        for _ in 0..EVENING_STEPS {
            let factors =
                Vec::from_iter(self.shares(&members).iter().map(|share| (share * shifts.len() as f32).recip()));
            shifts.iter_mut().zip(&factors).for_each(|(shift, factor)| *shift += factor.ln());
            members.scale_columns(&factors);
            members.each_row_mut(|_, row| {
                let total: f32 = row.iter().sum();
                row.iter_mut().for_each(|chance| *chance /= total);
            });
        }
        Ok(shifts)
    }

    /// Centred over the classes, with a root mean square of 1.
    fn standardised(&self, mut scores: Matrix, weights: &[f32]) -> Matrix {
        scores.each_row_mut(|_, row| self.training.layout.centre(row));
        let factor = unit_factor(scores.mean_squares(weights).iter().sum::<f32>() / scores.width() as f32);
        scores.scale_columns(&vec![factor; scores.width()]);
        scores
    }

    /// The standard scores of each name's likenesses.
    fn near_names(&self, weights: &[f32]) -> Result<Matrix> {
        let means = self.likenesses.mean(weights);
        let mut scores = self.likenesses.copy(self.training.memory)?;
        scores.each_row_mut(|row, scores| add_multiple(scores, -f32::from(self.space.votes[row] > 0.0), &means));
        scores.scale_columns(&Vec::from_iter(scores.mean_squares(weights).into_iter().map(unit_factor)));
        Ok(self.standardised(scores, weights))
    }

    /// Each point's product with the direction from the mean to each class's centroid, without its own part in that.
    fn near_centroids(&self, members: &Matrix, weights: &[f32]) -> Result<Matrix> {
        let MeaningSpace { own: vectors, votes, .. } = self.space;
        let (classes, all) = (members.width(), votes.iter().sum::<f32>());
        let sizes = Vec::from_iter(members.mean(votes).into_iter().map(|share| share * all));
        let mut members = members.copy(self.training.memory)?;
        members.scale_rows(votes);
        let mut centroids = vectors.transposed_times(&members);
        let (mut squared_lengths, mut of_mean) = (vec![0.0; classes], vec![0.0; classes]);
        for (values, mean) in centroids.chunks_exact_mut(classes).zip(vectors.mean(weights)) {
            add_multiple(values, -mean, &sizes);
            add_multiple(&mut of_mean, mean, values);
            squared_lengths.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.powi(2));
        }
        let factors = Vec::from_iter(squared_lengths.into_iter().map(unit_factor));
        let mut products = vectors.times(self.training.memory, &centroids)?;
        products.zip_rows(&members, |row, products, own| {
            for class in 0..classes {
                let product = (products[class] - of_mean[class] - own[class]) * factors[class];
                products[class] = if votes[row] > 0.0 { product } else { 0.0 };
            }
        });
        Ok(products)
    }
}
