//! The fitted form of a ridge on a view. A point's score is a constant, plus its terms' rows times their values.

use super::space::TermSpace;
use super::view::View;
use crate::base::error::Result;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::features::PointFeatures;
use crate::learn::methods::pooled::fitted::{FittedExpert, Needs, VisitReason};
use crate::learn::methods::pooled::section::{Section, Storable};
use crate::learn::methods::pooled::words::ridge::Coefficients;
use crate::learn::methods::pooled::words::table::TermTable;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub(crate) struct ViewRidge<V> {
    pub(super) view: V,
    pub(super) space: Arc<TermSpace>,
    pub(super) lanes: Vec<Coefficients>,
}

impl<V: View> Storable for ViewRidge<V> {
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        self.lanes.iter_mut().flat_map(|lane| &mut lane.by_term).collect()
    }
}

impl<V: View> ViewRidge<V> {
    /// A point without a known term has no scores, since the constants alone would favour one class.
    pub(super) fn score_point(&self, point: &Evidence, columns: usize, scores: &mut [f32]) {
        let mut values = Vec::new();
        self.space.weigh(&self.view, point, &mut values);
        if values.is_empty() {
            return;
        }
        for (scores, lane) in scores.chunks_exact_mut(columns).zip(&self.lanes) {
            lane.score(&values, 1.0, &[], scores);
        }
    }
}

impl<V: View> FittedExpert for ViewRidge<V> {
    fn needs(&self) -> Needs {
        V::NEEDS
    }

    fn score(&self, point: &PointFeatures, scores: &mut [f32]) {
        self.score_point(point.evidence, point.columns, scores);
    }

    /// A term's part is shared among the places where the point has it.
    fn explain(&self, point: &PointFeatures, visit: VisitReason) {
        let Some(table) = &self.lanes[0].by_term else { return };
        let mut values = Vec::new();
        self.space.weigh(&self.view, point.evidence, &mut values);
        let values: HashMap<u32, f32> = values.into_iter().collect();
        let mut places = Vec::new();
        let mut counts: HashMap<u32, f32> = HashMap::new();
        self.view.terms(point.evidence, |term, reason| {
            if let Some(row) = self.space.row_of(term)
                && term.count > 0.0
            {
                *counts.entry(row).or_default() += term.count;
                places.push((row, term.count, reason()));
            }
        });
        for (row, count, reason) in places {
            let mut scores = vec![0.0; point.columns];
            table.add_rows(&[(row, values[&row] * count / counts[&row])], &mut scores);
            visit(reason, &scores);
        }
    }

    fn save(&self, lanes: usize) -> Result<Section> {
        let (view, space) = (self.view.clone(), Arc::clone(&self.space));
        Section::of(Self { view, space, lanes: self.lanes[..lanes].to_vec() })
    }
}
