//! A point's embedding beside the mean of its neighbours', and of theirs, as in a linear graph convolution.
//!
//! Each has its own coefficients, so neighbours need not agree: what surrounds a point may say the opposite of its words.

use super::prelude::*;
use crate::learn::methods::pooled::algebra::add_multiple;
use crate::learn::methods::pooled::features::PointFeatures;
use crate::learn::methods::pooled::fitted::{FittedExpert, VisitReason};
use crate::learn::methods::pooled::links::hops::{Hops, hops};
use crate::learn::methods::pooled::links::mean::RegionMean;
use crate::learn::methods::pooled::links::operator::{Links, inverse};
use crate::learn::methods::pooled::links::ridge::DenseRidge;
use crate::learn::methods::pooled::section::Storable;
use crate::learn::methods::pooled::words::corpus::to_unit_length;
use crate::learn::methods::pooled::words::embedding::{self, DIRECTIONS, FEATURES};
use crate::learn::methods::pooled::words::linear::{LinearInTerms, TermInput};
use crate::learn::methods::pooled::words::ridge::{Coefficients, Intercepts};
use crate::runtime::memory::Array;
use serde::{Deserialize, Serialize};

/// The features are the point's own embedding at all widths, its neighbours' mean, the same times the root of their
/// number, and the mean two steps away.
const BLOCKS: [(usize, f32); 4] = [(FEATURES, 1.0), (DIRECTIONS, 1.0), (DIRECTIONS, 0.7), (DIRECTIONS, 0.7)];
const PENALTY: f64 = 2.0;

pub(super) struct Around;

impl Expert for Around {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Around
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_terms && inputs.has_given_links
    }

    fn standing(&self) -> Standing {
        Standing::OPTIONAL
    }

    fn fit(&self, context: &mut FitContext) -> Result<Fit> {
        let links = context.links();
        let embeddings = context.take_embeddings()?;
        let Hops { first, second, means } = hops(links, centred_directions(context, &embeddings)?, DIRECTIONS)?;
        let features = |row: usize, features: &mut [f32]| {
            let (own, around) = features.split_at_mut(FEATURES);
            embedding::write_features(embeddings.row(row), own);
            let to_mean = inverse(links.degrees.row(row)[0].first_hop_factor());
            for (mean, scaled) in around.iter_mut().zip(first.row(row)) {
                *mean = to_mean * scaled;
            }
            around[DIRECTIONS..2 * DIRECTIONS].copy_from_slice(first.row(row));
            around[2 * DIRECTIONS..].copy_from_slice(second.row(row));
        };
        let of_sample = context.bulk.sample.collect(FEATURES + 3 * DIRECTIONS, &mut |member, row| {
            features(member.row(), row);
            Ok(())
        })?;
        let ridge = context.on_root(|it| DenseRidge::fit(&it.training, of_sample, &BLOCKS, PENALTY))?;
        let mut ridge: DenseRidge = context.share(ridge)?;
        let scores = ridge.score_all(links, features)?;
        context.embeddings = Some(embeddings);

        // A region keeps what its means add to a score, which is far shorter than they are.
        let columns = context.layout.columns();
        let Intercepts { constant, mut by_feature } = ridge.lanes.swap_remove(0);
        let around = by_feature.split_off(FEATURES * columns);
        let [near, scaled, far] =
            [0, 1, 2].map(|block| &around[block * DIRECTIONS * columns..][..DIRECTIONS * columns]);
        let mut keep = |terms: &[(&Array<f32>, &[f32])], grows_with_degree| {
            let part = context.means.keep(links, &project(links, terms, columns)?, columns)?;
            Result::Ok(RegionMean { part, grows_with_degree })
        };
        let around = [keep(&[(&means[0], near), (&means[1], far)], false)?, keep(&[(&means[0], scaled)], true)?];
        let lanes = vec![Coefficients { intercepts: Intercepts { constant, by_feature }, by_term: None }];
        let own = LinearInTerms { input: TermInput::TfIdfWithoutPairs, lanes };
        context.fit_from_sweep(scores.into(), FittedAround { own, around })
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<FittedAround>(section)
    }
}

/// Each own point's embedding at length 1, less the sample's mean of those. Collective.
fn centred_directions(context: &mut FitContext, embeddings: &Array<f32>) -> Result<Array<f32>> {
    let mut directions = context.problem.graph.point_array(DIRECTIONS)?;
    for rows in directions.chunks() {
        let rows_of_directions = directions.write(rows.clone());
        rows_of_directions.copy_from_slice(embeddings.read(rows));
        rows_of_directions.chunks_exact_mut(DIRECTIONS).for_each(to_unit_length);
    }
    let of_sample = context.bulk.sample.collect_columns(&directions, 0..DIRECTIONS)?;
    let mean = context.on_root(|ensemble| Ok(of_sample.mean(&ensemble.training.votes)))?;
    let mean: Vec<f32> = context.share(mean)?;
    for rows in directions.chunks() {
        for direction in directions.write(rows).chunks_exact_mut(DIRECTIONS) {
            add_multiple(direction, -1.0, &mean);
        }
    }
    Ok(directions)
}

/// For each own region, the sum of these means times their coefficients.
fn project(links: &Links, terms: &[(&Array<f32>, &[f32])], columns: usize) -> Result<Array<f32>> {
    let mut sums = links.graph.streamed_region_array(columns)?;
    for (means, coefficients) in terms {
        for rows in if columns > DIRECTIONS { sums.chunks() } else { means.chunks() } {
            let sums = sums.write(rows.clone()).chunks_exact_mut(columns);
            for (sum, means) in sums.zip(means.read(rows).chunks_exact(means.width())) {
                for (&mean, row) in means.iter().zip(coefficients.chunks_exact(columns)) {
                    add_multiple(sum, mean, row);
                }
            }
        }
    }
    Ok(sums)
}

#[derive(Serialize, Deserialize)]
struct FittedAround {
    own: LinearInTerms,
    around: [RegionMean; 2],
}

impl Storable for FittedAround {}

impl FittedAround {
    fn parts(&self) -> [&dyn FittedExpert; 3] {
        [&self.own, &self.around[0], &self.around[1]]
    }
}

impl FittedExpert for FittedAround {
    fn score(&self, point: &PointFeatures, scores: &mut [f32]) {
        for part in self.parts() {
            part.score(point, scores);
        }
    }

    fn explain(&self, point: &PointFeatures, visit: VisitReason) {
        for part in self.parts() {
            part.explain(point, visit);
        }
    }

    fn save(&self, _: usize) -> Result<Section> {
        Section::of(Self { own: self.own.first_lanes(1), around: self.around.clone() })
    }
}
