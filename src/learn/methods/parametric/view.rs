//! One family of vectors in a sweep: each point's vector is read, scored, and counted towards the next mixtures.

use super::gaussians::{Form, Mixture};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PointId};
use crate::config::Parametric;
use crate::engine::{Graph, Shard};
use crate::learn::methods::Problem;
use crate::model::point::first_largest;
use crate::store::Store;
use crate::store::vectors::Vectors;
use serde::{Deserialize, Serialize};

/// The moments, the old and the new mixtures, and the blocks in which workers add up their moments.
const COPIES: usize = 6;
/// So that no component starts empty, even in a class with one label.
const KEPT_EVEN: f64 = 0.01;

/// What a family's vectors have been fitted with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mixtures {
    pub family: FamilyId,
    /// The mean of all vectors, which is taken off each so that sums of squares keep their digits.
    pub centre: Vec<f64>,
    pub lanes: Vec<Mixture>,
}

pub(super) struct View {
    pub family: FamilyId,
    pub shards: Vec<Vectors>,
    factor: f64,
    form: Form,
    centre: Vec<f64>,
    variances: Vec<f64>,
    /// Lane after lane.
    moments: Vec<f64>,
    /// The current point's vector, or nothing if it has none.
    vector: Vec<f64>,
    /// Each Gaussian's share of its class at the current point, lane after lane.
    shares: Vec<f64>,
    scratch: Vec<f64>,
}

impl View {
    /// Collective.
    pub fn open(
        Problem { graph, config, given }: Problem,
        store: &Store,
        family: FamilyId,
        factor: f64,
    ) -> Result<Self> {
        let form = Form::new(&config.parametric, given.classes.len(), graph.families[family].dimension);
        graph.worker.memory.require(COPIES * given.lanes * form.moments() * size_of::<f64>(), "these Gaussians")?;
        let shards: Vec<Vectors> =
            graph.shards.iter().map(|shard| Vectors::open(store, family, shard.number)).collect();
        let centre = mean_of(graph, &shards, form.dimension, |_, value| value)?;
        let mut variances = mean_of(graph, &shards, form.dimension, |at, value| (value - centre[at]).powi(2))?;
        // What is left in a constant coordinate is the rounding of its mean.
        for (variance, mean) in variances.iter_mut().zip(&centre) {
            *variance = if variance.sqrt() > 1e-10 * mean.abs() { *variance } else { 0.0 };
        }
        let moments = vec![0.0; given.lanes * form.moments()];
        let shares = vec![0.0; given.lanes * form.gaussians];
        let vector = Vec::new();
        let scratch = Vec::new();
        Ok(Self { family, shards, factor, form, centre, variances, moments, vector, shares, scratch })
    }

    /// Moves on to a point, and adds to its scores in every lane if there are `mixtures` yet.
    pub fn score(
        &mut self,
        shard: &Shard,
        point: PointId,
        mixtures: Option<&Mixtures>,
        scores: &mut [f64],
    ) -> Result<()> {
        self.vector.clear();
        let Some(vector) = self.shards[shard.index].get(point)? else { return Ok(()) };
        self.vector.extend(centred(vector, &self.centre));
        self.shares.fill(1.0 / self.form.components as f64);
        let scores = scores.chunks_exact_mut(self.form.gaussians / self.form.components);
        let lanes = mixtures.iter().flat_map(|mixtures| &mixtures.lanes).zip(scores);
        for ((mixture, scores), shares) in lanes.zip(self.shares.chunks_exact_mut(self.form.gaussians)) {
            mixture.score(&self.vector, self.factor, scores, shares, &mut self.scratch);
        }
        Ok(())
    }

    /// Gives nearly all of the current point to the likeliest component of each class.
    pub fn prefer_nearest(&mut self) {
        for shares in self.shares.chunks_exact_mut(self.form.components) {
            let nearest = first_largest(shares);
            shares.fill(KEPT_EVEN / self.form.components as f64);
            shares[nearest] += 1.0 - KEPT_EVEN;
        }
    }

    /// Counts the current point, with its distribution in every lane.
    pub fn count(&mut self, distributions: &[f64]) {
        if self.vector.is_empty() {
            return;
        }
        for (shares, probability) in self.shares.chunks_exact_mut(self.form.components).zip(distributions) {
            for share in shares.iter_mut() {
                *share *= probability;
            }
        }
        let lanes = self.moments.chunks_exact_mut(self.form.moments());
        for (moments, weights) in lanes.zip(self.shares.chunks_exact(self.form.gaussians)) {
            self.form.add(moments, &self.vector, weights);
        }
    }

    /// Fits mixtures to what all workers have counted, and starts a new count. Collective.
    pub fn fit(&mut self, graph: &Graph, settings: &Parametric) -> Result<Mixtures> {
        graph.worker.team.sum(&mut self.moments)?;
        let fit = |moments| Mixture::fit(self.form, moments, &self.variances, settings);
        let lanes = self.moments.chunks_exact(self.form.moments()).map(fit).collect();
        self.moments.fill(0.0);
        Ok(Mixtures { family: self.family, centre: self.centre.clone(), lanes })
    }
}

pub(super) fn centred<'a>(vector: &'a [f32], centre: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    vector.iter().zip(centre).map(|(&value, mean)| f64::from(value) - mean)
}

/// For each coordinate, the mean of `term` over all vectors. Collective.
fn mean_of(graph: &Graph, shards: &[Vectors], dimension: usize, term: impl Fn(usize, f64) -> f64) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; dimension];
    for chunk in shards.iter().flat_map(Vectors::chunks) {
        for (_, vector) in chunk?.iter() {
            for (at, (sum, &value)) in sums.iter_mut().zip(vector).enumerate() {
                *sum += term(at, value.into());
            }
        }
    }
    graph.worker.team.sum(&mut sums)?;
    let count = graph.worker.total(shards.iter().map(|shard| shard.len() as u64).sum())?;
    Ok(sums.into_iter().map(|sum| sum / count.max(1) as f64).collect())
}
