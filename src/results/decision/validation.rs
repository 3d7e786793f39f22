//! How the held-back labels fared, in all and for each class.

use crate::base::ids::ClassId;
use serde::{Deserialize, Serialize};

/// The given class, the decided class if there was one, and how often.
pub(crate) type Confusion = Vec<(ClassId, Option<ClassId>, u64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Validation {
    pub labels: u64,
    pub errors: u64,
    pub confusion: Confusion,
    /// Empty in older stores. [`Self::of_classes`] serves those too.
    pub by_class: Vec<ClassFigures>,
    /// The share of the inferred labels that are wrong, by their confidence.
    pub expected_error: Option<f64>,
    /// Labels that were changed to the class that the method gives them. They are tested as they were first given.
    pub revised: u64,
    /// Whether a background class has too few labels to show what else gets the other classes.
    pub lacks_background: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ClassFigures {
    /// None if no held-back label got the class, or if the other classes are not tested.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub labels: u64,
}

impl ClassFigures {
    /// `weights` say how many points a label of each class stands for.
    pub fn all(confusion: &Confusion, weights: &[f64]) -> Vec<Self> {
        let mut labels = vec![0; weights.len()];
        let mut hits = vec![0.0; weights.len()];
        let mut decided = vec![0.0; weights.len()];
        for &(given, got, count) in confusion {
            labels[given] += count;
            let Some(got) = got else { continue };
            decided[got] += weights[given] * count as f64;
            if got == given {
                hits[given] += count as f64;
            }
        }
        let figures = |class: usize| Self {
            precision: (decided[class] > 0.0).then(|| weights[class] * hits[class] / decided[class]),
            recall: (labels[class] > 0).then(|| hits[class] / labels[class] as f64),
            labels: labels[class],
        };
        (0..weights.len()).map(figures).collect()
    }
}

impl Validation {
    pub fn error(&self) -> f64 {
        self.errors as f64 / self.labels as f64
    }

    /// Empty unless the labels are classes.
    pub fn of_classes(&self, classes: usize) -> Vec<ClassFigures> {
        if self.by_class.is_empty() && !self.confusion.is_empty() {
            return ClassFigures::all(&self.confusion, &vec![1.0; classes]);
        }
        self.by_class.clone()
    }

    /// The commonest class among the held-back labels, and the share of them that always naming it gets wrong.
    pub fn majority(&self, classes: usize) -> Option<(usize, f64)> {
        if self.lacks_background {
            return None;
        }
        let figures = self.of_classes(classes).into_iter().enumerate().rev();
        let (class, commonest) = figures.max_by_key(|(_, figures)| figures.labels)?;
        Some((class, (self.labels - commonest.labels) as f64 / self.labels as f64))
    }
}
