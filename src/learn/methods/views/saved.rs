//! Keeps lane 0 of a linear model in the store, and scores single points with it.

use super::coordinates::Coordinates;
use super::features::{Features, Scaling};
use super::rounds::Rounds;
use crate::base::error::Result;
use crate::engine::Stripe;
use crate::learn::fitting::{Parameters, add};
use crate::learn::methods::{Evidence, Fitted, stored_model};
use crate::store::{Relation, Role, Store, UNREACHED};
use serde::{Deserialize, Serialize};

/// What [`Features::score`] does with one set of parameters. Those of the regions are in the regions' states.
#[derive(Serialize, Deserialize)]
pub(in crate::learn::methods) struct Layer {
    classes: usize,
    views: usize,
    view_of: Vec<Option<usize>>,
    scaling: Scaling,
    factors: Vec<f64>,
    /// Its place among the sets of parameters that were saved together.
    position: usize,
    vectors: Vec<Coordinates>,
    dense: Vec<f64>,
}

impl Layer {
    pub fn new(features: &Features, parameters: &Parameters, scaling: Scaling, position: usize) -> Self {
        let shape = features.shape;
        Self {
            classes: shape.classes,
            views: features.views.len(),
            view_of: features.view_of.clone(),
            scaling,
            factors: features.factors(scaling),
            position,
            vectors: features.vectors.iter().map(|vectors| vectors.coordinates.clone()).collect(),
            dense: parameters.dense.chunks_exact(shape.width).flat_map(|row| &row[shape.lane(0)]).copied().collect(),
        }
    }

    /// The rows that follow the vectors'.
    pub fn own_rows(&self) -> &[f64] {
        &self.dense[self.vectors.last().map_or(0, |last| last.rows.end) * self.classes..]
    }

    /// The scores of each view that the point has. `visit` gets each membership's position and what it adds.
    pub fn scores(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Vec<Option<Vec<f64>>> {
        let classes = self.classes;
        let power = if self.scaling == Scaling::Unit { 2.0 } else { 1.0 };
        let counted = || {
            let all = point.memberships.iter().enumerate().filter(|(_, membership)| membership.state.weight() > 0.0);
            all.filter_map(|(index, membership)| {
                let family = membership.family();
                Some((index, family, (*self.view_of.get(family.index())?)?, membership.state))
            })
        };
        let mut norms = vec![0.0; self.view_of.len()];
        for (_, family, _, region) in counted() {
            norms[family] += region.weight().powf(power);
        }
        for norm in norms.iter_mut() {
            *norm = norm.powf(1.0 / power);
        }
        let mut views = vec![None; self.views];
        let mut part = Vec::new();
        for (index, family, view, region) in counted() {
            let factor = self.factors[family] * region.weight() / norms[family];
            part.clear();
            part.extend(
                region.values()[self.position * classes..][..classes].iter().map(|&value| factor * f64::from(value)),
            );
            add(views[view].get_or_insert_with(|| vec![0.0; classes]), &part, 1.0);
            visit(index, &part);
        }
        for coordinates in &self.vectors {
            let Some((family, vector)) = point.vectors.iter().find(|own| own.0 == coordinates.family) else { continue };
            let scores = views[coordinates.view].get_or_insert_with(|| vec![0.0; classes]);
            coordinates.standardise(vector, &mut part);
            let slopes = self.dense[coordinates.rows.start * classes..].chunks_exact(classes);
            for (slopes, value) in slopes.zip(&part) {
                add(scores, slopes, value * self.factors[*family]);
            }
        }
        views
    }
}

/// Writes the regions' rows of each of `layers`, and the scorer. Collective.
pub(in crate::learn::methods) fn save<'a>(
    features: &Features<'a>,
    mut rounds: Rounds<'a>,
    layers: &[&Parameters],
    scorer: &impl Serialize,
    store: &Store,
) -> Result<Fitted<'a>> {
    let graph = features.problem.graph;
    let shape = features.shape;
    let fit = rounds.stop(features)?;
    let mut segment = store.writer(graph.worker, Role::Solution)?;
    if store.is_durable() {
        let depths = |stripe: &Stripe| rounds.region_depths.read(stripe.rows.clone()).to_vec();
        let states = |stripe: &Stripe| {
            let mut values = Vec::new();
            for (row, depth) in stripe.rows.clone().zip(depths(stripe)) {
                let [_, total, weight] =
                    features.words.as_ref().map_or([0.0; 3], |words| words.weights.of_regions(row..row + 1)[0]);
                // A region that no label reaches has nothing to say of a new point.
                values.extend([total as f32, if depth == UNREACHED { 0.0 } else { weight as f32 }]);
                values.extend(
                    layers.iter().flat_map(|layer| &layer.regions.row(row)[shape.lane(0)]).map(|&value| value as f32),
                );
            }
            values
        };
        graph.write_regions(Relation::REGION_STATES, &mut segment, states)?;
        graph.write_regions(Relation::REGION_DEPTHS, &mut segment, depths)?;
        stored_model::write(graph.worker, scorer, &mut segment)?;
    }
    let region_values = layers.len() * shape.classes;
    let model = serde_json::Value::Null;
    Ok(Fitted { beliefs: rounds.beliefs, fit, segment, region_values, model, prefers_centring: false })
}
