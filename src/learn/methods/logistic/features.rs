//! Which families are the model's features, and which points have any.

use super::dense::Dense;
use super::words::Words;
use crate::base::error::{Error, Result};
use crate::base::ids::{FamilyId, PerFamily, PointId};
use crate::config::{Penalty, RegionModel};
use crate::engine::Shard;
use crate::learn::methods::Problem;
use crate::runtime::memory::Array;
use crate::store::{FamilySource, Store, UNREACHED};

pub(super) struct Features {
    pub dense: Dense,
    pub words: Option<Words>,
    /// Each family's weight if it holds words, and else 0.
    pub word_weights: Vec<f64>,
    /// The families of free regions.
    pub regions: Vec<FamilyId>,
    /// [`UNREACHED`] for each own point that has no feature. Such a point takes no part. None if there is none.
    pub depths: Option<Array<u32>>,
    /// How many points have a feature, over all workers.
    pub points: u64,
    /// How many features there are, and how many numbers a pass reads.
    pub count: u64,
    pub values: u64,
}

impl Features {
    /// Collective.
    pub fn find(problem: Problem, store: &Store) -> Result<Self> {
        let Problem { graph, config, .. } = problem;
        let mut vectors = Vec::new();
        let mut words = Vec::new();
        let mut regions = Vec::new();
        let mut word_weights = vec![0.0; graph.families.len()];
        let mut count = 0;
        let mut values = 0;
        for (number, family) in graph.families.with_ids().filter(|(_, own)| config.family(own).weight > 0.0) {
            if family.dimension > 0 {
                vectors.push(number);
                count += family.dimension as u64;
                values += family.dimension as u64 * graph.all_points;
            }
            if family.memberships == 0 {
                continue;
            } else if config.model_of(family) == RegionModel::NaiveBayes {
                words.push(number);
                word_weights[number] = config.family(family).weight;
                count += family.live_regions();
                values += family.memberships;
            } else if config.logistic.penalty == Penalty::Regions {
                regions.push(number);
            } else {
                let remedy = match family.source {
                    FamilySource::Vectors => "vectors.regions=none".to_owned(),
                    _ => format!("families.{}.weight=0 to leave it out", family.name),
                };
                return Err(Error::input(format_args!(
                    "the family `{}` holds free regions, which `logistic` uses only with \
                     --set logistic.penalty=regions; or set {remedy}",
                    family.name
                )));
            }
        }
        if count == 0 {
            return Err(Error::input("`logistic` needs features: give a crawl, --features or --vectors"));
        } else if config.logistic.penalty == Penalty::Regions && regions.is_empty() {
            return Err(Error::input(
                "the penalty \"regions\" needs free regions: give --edges or --memberships, or set \
                 vectors.regions=nearest or crawl.hyperlinks=true",
            ));
        }
        let dense = Dense::measure(problem, store, &vectors)?;
        let words = (!words.is_empty()).then(|| Words::measure(problem, &words)).transpose()?;
        let mut features = Self { dense, words, word_weights, regions, depths: None, points: 0, count, values };
        let mut own = 0;
        for shard in &graph.shards {
            own += features.depths_in(shard)?.iter().filter(|&&depth| depth != UNREACHED).count();
        }
        features.points = graph.worker.total(own as u64)?;
        if features.points < graph.all_points {
            let mut depths = graph.point_array(1)?;
            for shard in &graph.shards {
                depths.write(shard.rows.clone()).copy_from_slice(&features.depths_in(shard)?);
            }
            features.depths = Some(depths);
        }
        Ok(features)
    }

    fn depths_in(&self, shard: &Shard) -> Result<Vec<u32>> {
        if self.dense.of(shard).iter().any(|vectors| vectors.len() == shard.len()) {
            return Ok(vec![0; shard.len()]);
        }
        let mut depths = vec![UNREACHED; shard.len()];
        for chunk in self.dense.of(shard).iter().flat_map(|vectors| vectors.chunks()) {
            for &point in chunk?.points.iter() {
                depths[point as usize] = 0;
            }
        }
        if let Some(Words { factors, .. }) = &self.words {
            let pages = depths.iter_mut().zip(factors.read(shard.rows.clone()).chunks_exact(factors.width()));
            for (depth, _) in pages.filter(|(_, factors)| factors.iter().any(|&factor| factor > 0.0)) {
                *depth = 0;
            }
        }
        Ok(depths)
    }

    pub fn has(&self, shard: &Shard, point: PointId) -> bool {
        self.depths.as_ref().is_none_or(|depths| depths.row(shard.row_of(point))[0] != UNREACHED)
    }

    /// About the mean variance of a feature.
    pub fn mean_variance(&self) -> f64 {
        let of_words: f64 = self.word_weights.iter().map(|weight| weight * weight).sum();
        (self.dense.layout.variance + of_words) / self.count as f64
    }
}
