//! What the columns of an expert's scores stand for.

use crate::learn::labels::{GivenLabels, Label};
use crate::model::Real;
use crate::model::coding::Coding;
use crate::model::point::{subtract_largest, total, unrolled};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};

/// A row of scores is one *task* after another, each with a column for each of its alternatives.
///
/// With one class to a point there is one task, among all classes. With several, each class is a task of its own,
/// between lacking the class and having it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Layout {
    pub classes: usize,
    pub is_multi_label: bool,
}

impl Layout {
    pub fn of(given: &GivenLabels) -> Self {
        match &given.coding {
            Coding::Sets(sets) => Self { classes: sets.classes.len(), is_multi_label: true },
            _ => Self { classes: given.classes.len(), is_multi_label: false },
        }
    }

    /// The columns of one task.
    #[inline]
    pub fn alternatives(self) -> usize {
        if self.is_multi_label { 2 } else { self.classes }
    }

    pub fn tasks(self) -> usize {
        if self.is_multi_label { self.classes } else { 1 }
    }

    #[inline]
    pub fn columns(self) -> usize {
        if self.is_multi_label { 2 * self.classes } else { self.classes }
    }

    /// The column that speaks for a class.
    #[inline]
    pub fn column_of(self, class: usize) -> usize {
        if self.is_multi_label { 2 * class + 1 } else { class }
    }

    /// The class that a column speaks for, unless it is one of lacking a class.
    pub fn class_at(self, column: usize) -> Option<usize> {
        if self.is_multi_label { (column % 2 == 1).then_some(column / 2) } else { Some(column) }
    }

    /// Sets `target` to the probabilities that a label stands for.
    pub fn write_target(self, label: Label, target: &mut [f32]) {
        target.fill(0.0);
        if !self.is_multi_label {
            for (class, probability) in label.classes() {
                target[class] = probability as f32;
            }
            return;
        }
        for (class, chance) in label.chances() {
            target[self.column_of(class)] = chance;
        }
        for [lacks, has] in target.as_chunks_mut().0 {
            *lacks = 1.0 - *has;
        }
    }

    /// Turns the scores of one or more rows into probabilities.
    pub fn to_probabilities(self, scores: &mut [f32]) {
        self.subtract_largest(scores);
        f32::exp_m1_all(scores);
        divide_by_totals(scores, self.alternatives());
    }

    /// Takes each task's largest score off its scores.
    pub fn subtract_largest(self, scores: &mut [f32]) {
        subtract_in_tasks(scores, self.alternatives());
    }

    /// Replaces `totals` with the sum of each task's `values`.
    pub fn write_totals(self, values: &[f32], totals: &mut Vec<f32>) {
        totals.resize(values.len() / self.alternatives(), 0.0);
        add_up_tasks(values, self.alternatives(), totals);
    }

    /// Takes each task's mean off its scores, which leaves its probabilities as they are.
    pub fn centre(self, scores: &mut [f32]) {
        centre_tasks(scores, self.alternatives());
    }

    /// Scores as the rest of the program takes them: each class's log probability plus a constant or, with several
    /// classes to a point, a reference of 0 and then each class's log odds.
    #[inline]
    pub fn by_class(self, scores: &[f32]) -> impl Iterator<Item = f32> {
        let score = move |column: usize| match column {
            _ if !self.is_multi_label => scores[column],
            0 => 0.0,
            _ => scores[2 * column - 1] - scores[2 * column - 2],
        };
        (0..self.classes + usize::from(self.is_multi_label)).map(score)
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn subtract_in_tasks(scores: &mut [f32], alternatives: usize) {
    unrolled!(alternatives in 2, 4 => {
        for task in scores.chunks_exact_mut(alternatives) {
            subtract_largest(task);
        }
    })
}

/// Turns values that are 1 less than a probability, up to a factor, into probabilities.
#[multiversion(targets("x86_64+avx2+fma"))]
fn divide_by_totals(values: &mut [f32], alternatives: usize) {
    for value in values.iter_mut() {
        *value += 1.0;
    }
    unrolled!(alternatives in 2, 4 => {
        for task in values.chunks_exact_mut(alternatives) {
            let factor = total(task).recip();
            for value in task {
                *value *= factor;
            }
        }
    })
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn add_up_tasks(values: &[f32], alternatives: usize, totals: &mut [f32]) {
    unrolled!(alternatives in 2, 4 => {
        for (sum, task) in totals.iter_mut().zip(values.chunks_exact(alternatives)) {
            *sum = total(task);
        }
    })
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn centre_tasks(scores: &mut [f32], alternatives: usize) {
    unrolled!(alternatives in 2, 4 => {
        for task in scores.chunks_exact_mut(alternatives) {
            let mean = total(task) / alternatives as f32;
            for score in task {
                *score -= mean;
            }
        }
    })
}
