//! Fits a model of rows in every lane, and makes an expert of the results.

use super::encoding::Encoding;
use super::examples::Examples;
use super::regions::AttributeRegions;
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::context::{Fit, FitContext};
use crate::learn::methods::pooled::ensemble::{Ensemble, SampleFit};
use crate::learn::methods::pooled::features::PointFeatures;
use crate::learn::methods::pooled::fitted::{FittedExpert, Reason, VisitReason};
use crate::learn::methods::pooled::section::{Section, Storable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

/// One lane's model.
pub(crate) trait RowModel: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {
    /// Turns `scores` from zeros into those of a row.
    fn score(&self, row: &[f32], scores: &mut [f32]);
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OnAttributes<M> {
    encoding: Arc<Encoding>,
    /// None for a lane without examples.
    lanes: Vec<Option<M>>,
}

/// Collective.
pub(crate) fn fit_attributes<M: RowModel>(context: &mut FitContext, fit: fn(&Examples) -> Result<M>) -> Result<Fit> {
    let regions = AttributeRegions::look_up(context.problem.graph.worker, context.bulk.store)?;
    let of_sample = context.on_root(|ensemble| fit_lanes(ensemble, &regions, fit))?.flatten();
    Ok(Fit::unswept(of_sample))
}

/// None if no example has an attribute that varies.
fn fit_lanes<M: RowModel>(
    ensemble: &Ensemble,
    regions: &AttributeRegions,
    fit: fn(&Examples) -> Result<M>,
) -> Result<Option<SampleFit>> {
    let Ensemble { training, records, .. } = ensemble;
    let encoding = Encoding::learn(training, records, regions)?;
    let example_at =
        BTreeMap::from_iter(training.examples.iter().zip(0..).map(|(example, number)| (example.row, number)));
    let mut rows = training.zeros(training.examples.len(), encoding.width().max(1))?;
    let mut with_attributes = Vec::new();
    records.each(&mut |row, point| {
        if let Some(&example) = example_at.get(&row)
            && let Some(values) = encoding.row(point)
        {
            rows.row_mut(example).copy_from_slice(&values);
            with_attributes.push(example);
        }
    })?;
    if with_attributes.is_empty() {
        return Ok(None);
    }
    let lanes = training.in_parallel(training.lanes, &|lane| {
        let mut chosen = with_attributes.clone();
        chosen.retain(|&example| !training.examples[example].is_held_back_in(lane));
        let examples =
            Examples { training, lane, rows: &rows, chosen, numbers: encoding.numbers, columns: encoding.columns };
        (!examples.chosen.is_empty()).then(|| fit(&examples)).transpose()
    })?;
    let expert = OnAttributes { encoding: Arc::new(encoding), lanes };
    let columns = training.layout.columns();
    let scores = training.score_records(records, &|point, scores| expert.score_point(point, columns, scores))?;
    Ok(Some(SampleFit::new(expert, scores)))
}

impl<M: RowModel> OnAttributes<M> {
    fn score_point(&self, point: &Evidence, columns: usize, scores: &mut [f32]) {
        let Some(row) = self.encoding.row(point) else { return };
        for (scores, lane) in scores.chunks_exact_mut(columns).zip(&self.lanes) {
            if let Some(model) = lane {
                model.score(&row, scores);
            }
        }
    }
}

impl<M: RowModel> Storable for OnAttributes<M> {}

impl<M: RowModel> FittedExpert for OnAttributes<M> {
    fn score(&self, point: &PointFeatures, scores: &mut [f32]) {
        self.score_point(point.evidence, point.columns, scores);
    }

    /// By occlusion: an attribute's part is what the scores would lose if it had its mean value.
    fn explain(&self, point: &PointFeatures, visit: VisitReason) {
        let (Some(model), Some(row)) = (&self.lanes[0], self.encoding.row(point.evidence)) else { return };
        let memberships = point.evidence.memberships;
        // A number is in two regions, and the nearer one names it.
        let mut nearest = BTreeMap::new();
        for (place, membership) in memberships.iter().enumerate() {
            if let Some(position) = self.encoding.position(membership.region) {
                let known: &mut usize = nearest.entry(position).or_insert(place);
                if membership.weight > memberships[*known].weight {
                    *known = place;
                }
            }
        }
        let mut whole = vec![0.0; point.columns];
        model.score(&row, &mut whole);
        for (position, place) in nearest {
            let mut part = vec![0.0; point.columns];
            model.score(&self.encoding.occluded(&row, position), &mut part);
            for (part, whole) in part.iter_mut().zip(&whole) {
                *part = whole - *part;
            }
            visit(Reason::Membership(place), &part);
        }
    }

    fn save(&self, lanes: usize) -> Result<Section> {
        Section::of(Self { encoding: Arc::clone(&self.encoding), lanes: self.lanes[..lanes].to_vec() })
    }

    fn reads(&self, region: RegionId) -> bool {
        self.encoding.position(region).is_some()
    }
}
