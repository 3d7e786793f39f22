//! A point's vectors as one row of features: centred, scaled, and side by side.

use super::kernel::{LANES, rescale};
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::config::{Metric, Scaling};
use crate::engine::Shard;
use crate::learn::methods::Problem;
use crate::model::Real;
use crate::store::Store;
use crate::store::vectors::Vectors;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Keeps a factor within f32.
const LARGEST_FACTOR: f64 = 1e30;

/// How one family's vectors become features.
#[derive(Clone, Serialize, Deserialize)]
struct FamilyScaling<T> {
    family: FamilyId,
    first_feature: usize,
    /// A feature is its factor times the coordinate, plus its offset.
    factors: Vec<T>,
    offsets: Vec<T>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FeatureLayout<T> {
    parts: Vec<FamilyScaling<T>>,
    /// Whether each vector is first brought to length 1.
    by_direction: bool,
    pub features: usize,
    /// The features' variances, added up.
    pub variance: f64,
}

impl<T: Real> FeatureLayout<T> {
    /// The length of a row, with its padding.
    pub fn stride(&self) -> usize {
        self.features.next_multiple_of(LANES)
    }

    pub fn cast<U: Real>(&self) -> FeatureLayout<U> {
        let cast = |values: &[T]| values.iter().map(|value| U::of(value.wide())).collect();
        let part = |part: &FamilyScaling<T>| FamilyScaling {
            family: part.family,
            first_feature: part.first_feature,
            factors: cast(&part.factors),
            offsets: cast(&part.offsets),
        };
        let Self { by_direction, features, variance, .. } = *self;
        FeatureLayout { parts: self.parts.iter().map(part).collect(), by_direction, features, variance }
    }

    /// The row of one point, if it has any vector.
    pub fn row_of(&self, vectors: &[(FamilyId, Vec<f32>)]) -> Option<Vec<T>> {
        let mut row = None;
        for part in &self.parts {
            for (_, vector) in vectors.iter().filter(|(family, _)| *family == part.family) {
                self.place(part, vector, row.get_or_insert_with(|| vec![T::ZERO; self.stride()]));
            }
        }
        row
    }

    /// Writes consecutive vectors into consecutive rows.
    fn place(&self, part: &FamilyScaling<T>, vectors: &[f32], rows: &mut [T]) {
        let directions;
        let vectors = if self.by_direction {
            directions = directions_of(vectors, part.factors.len());
            &directions
        } else {
            vectors
        };
        rescale(vectors, &part.factors, &part.offsets, &mut rows[part.first_feature..], self.stride());
    }
}

pub(super) struct Dense {
    pub layout: FeatureLayout<f64>,
    /// For each own shard, each part's vectors.
    vectors: Vec<Vec<Vectors>>,
}

impl Dense {
    /// Collective.
    pub fn measure(problem: Problem, store: &Store, families: &[FamilyId]) -> Result<Self> {
        let Problem { graph, config, .. } = problem;
        let open = |shard: &Shard| families.iter().map(|&family| Vectors::open(store, family, shard.number)).collect();
        let by_direction = config.vectors.metric == Metric::Cosine;
        let layout = FeatureLayout { parts: Vec::new(), by_direction, features: 0, variance: 0.0 };
        let mut dense = Self { layout, vectors: graph.shards.iter().map(open).collect() };
        for (part, &family) in families.iter().enumerate() {
            let dimension = graph.families[family].dimension;
            let means = dense.mean(problem, part, &vec![0.0; dimension], |gap| gap)?;
            let variances = dense.mean(problem, part, &means, |gap| gap * gap)?;
            let total: f64 = variances.iter().sum();
            let varying = variances.iter().filter(|&&variance| variance > 0.0).count() as f64;
            let weight = config.family(&graph.families[family]).weight;
            let factor = |&variance: &f64| match config.logistic.scaling {
                _ if variance == 0.0 => 0.0,
                Scaling::Family => (weight / total.sqrt()).min(LARGEST_FACTOR),
                Scaling::Columns => (weight / (variance * varying).sqrt()).min(LARGEST_FACTOR),
                Scaling::None => weight,
            };
            let factors: Vec<f64> = variances.iter().map(factor).collect();
            let offsets = means.iter().zip(&factors).map(|(mean, factor)| -mean * factor).collect();
            let layout = &mut dense.layout;
            layout.variance += factors.iter().zip(&variances).map(|(factor, v)| factor * factor * v).sum::<f64>();
            layout.parts.push(FamilyScaling { family, first_feature: layout.features, factors, offsets });
            layout.features += dimension;
        }
        Ok(dense)
    }

    /// For each coordinate, the mean of a function of its gap from `centre`.
    fn mean(&self, problem: Problem, part: usize, centre: &[f64], of: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
        let worker = problem.graph.worker;
        let mut sums = vec![0.0; centre.len()];
        let mut count = 0;
        for chunk in self.vectors.iter().flat_map(|shard| shard[part].chunks()) {
            worker.team.check()?;
            let chunk = chunk?;
            let directions = self.layout.by_direction.then(|| directions_of(chunk.values, centre.len()));
            for vector in directions.as_deref().unwrap_or(chunk.values).chunks_exact(centre.len()) {
                for ((sum, &value), centre) in sums.iter_mut().zip(vector).zip(centre) {
                    *sum += of(f64::from(value) - centre);
                }
            }
            count += chunk.points.len() as u64;
        }
        worker.team.sum(&mut sums)?;
        let count = worker.total(count)?.max(1) as f64;
        Ok(sums.into_iter().map(|sum| sum / count).collect())
    }

    /// A shard's vectors, family by family.
    pub fn of(&self, shard: &Shard) -> &[Vectors] {
        &self.vectors[shard.index]
    }

    /// Writes the rows of `points`, leaving their padding alone. A missing vector counts as its family's mean.
    pub fn fill<T: Real>(
        &self,
        layout: &FeatureLayout<T>,
        shard: &Shard,
        points: Range<usize>,
        rows: &mut [T],
    ) -> Result<()> {
        for (part, vectors) in layout.parts.iter().zip(self.of(shard)) {
            let found = vectors.among(points.clone())?;
            if found.points.len() == points.len() {
                layout.place(part, found.values, rows);
                continue;
            }
            for row in rows.chunks_exact_mut(layout.stride()) {
                row[part.first_feature..][..part.factors.len()].fill(T::ZERO);
            }
            for (point, vector) in found.iter() {
                layout.place(part, vector, &mut rows[(point - points.start) * layout.stride()..]);
            }
        }
        Ok(())
    }
}

fn directions_of(vectors: &[f32], dimension: usize) -> Vec<f32> {
    let mut directions = vectors.to_vec();
    for vector in directions.chunks_exact_mut(dimension) {
        let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        for value in vector.iter_mut() {
            *value = (f64::from(*value) / length) as f32;
        }
    }
    directions
}
