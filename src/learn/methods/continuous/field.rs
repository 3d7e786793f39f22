//! The distribution at every place, from the labels and the density.

use super::grid::{FieldPosition, Grid};
use super::network::{Limits, Network, angle};
use crate::base::error::Result;
use crate::results::Fit;
use serde::{Deserialize, Serialize};

/// Labels on a line that are closer than this share of its resistance are at one place.
const SAME_PLACE: f64 = 1e-13;
/// A class with less probability than this gets this much, so that its score is finite.
const LEAST_PROBABILITY: f64 = 1e-30;

/// A label's place on the grid, and its distribution.
pub(super) type Pin<'a> = (FieldPosition, &'a [f64]);

#[derive(Serialize, Deserialize)]
pub(super) struct ProbabilityField {
    classes: usize,
    /// √P for each node of the grid, or for each knot of the line.
    roots: Vec<f64>,
    line: Option<ResistanceLine>,
}

/// In one dimension the roots turn at an even rate in the resistance ∫ 1/p, from one label to the next [4.23].
#[derive(Serialize, Deserialize)]
struct ResistanceLine {
    axis: usize,
    /// Up to each node.
    resistances: Vec<f64>,
    /// Up to each labelled place, rising.
    knots: Vec<f64>,
}

impl ResistanceLine {
    /// Beyond the grid, the outermost cell's density goes on.
    fn resistance(&self, place: FieldPosition) -> f64 {
        let cell = (place[self.axis] as usize).min(self.resistances.len() - 2);
        let low = self.resistances[cell];
        let high = self.resistances[cell + 1];
        low + (high - low) * (place[self.axis] - cell as f64)
    }
}

impl ProbabilityField {
    /// `masses` is each node's probability. Off a line, a label holds within `radius` cells.
    pub fn solve(
        grid: &Grid,
        masses: &[f64],
        pins: &[Pin],
        classes: usize,
        radius: f64,
        limits: Limits,
    ) -> Result<(Self, Fit)> {
        let resistance = |(a, b): (usize, usize)| grid.spacing.powi(2) * (0.5 / masses[a] + 0.5 / masses[b]);
        let mut network = Network { classes, edges: Vec::new(), labels: Vec::new() };
        let add = |labels: &mut [f64], share: f64, distribution: &[f64]| {
            for (count, given) in labels.iter_mut().zip(distribution) {
                *count += share * given;
            }
        };
        let line = if let [axis] = grid.axes().collect::<Vec<_>>()[..] {
            let mut line = ResistanceLine { axis, resistances: vec![0.0], knots: Vec::new() };
            let mut total = 0.0;
            for edge in grid.edges() {
                total += resistance(edge);
                line.resistances.push(total);
            }
            let mut sorted: Vec<_> = pins.iter().map(|&(place, given)| (line.resistance(place), given)).collect();
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (knot, distribution) in sorted {
                if line.knots.last().is_none_or(|last| knot - last > SAME_PLACE * total) {
                    line.knots.push(knot);
                    network.labels.resize(line.knots.len() * classes, 0.0);
                }
                add(&mut network.labels[(line.knots.len() - 1) * classes..], 1.0, distribution);
            }
            let gaps = line.knots.windows(2).enumerate();
            network.edges.extend(gaps.map(|(knot, ends)| (knot, knot + 1, 1.0 / (ends[1] - ends[0]))));
            network.labels.resize(line.knots.len().max(1) * classes, 0.0);
            Some(line)
        } else {
            network.edges.extend(grid.edges().map(|edge| (edge.0, edge.1, 1.0 / resistance(edge))));
            network.labels.resize(grid.nodes() * classes, 0.0);
            for &(place, distribution) in pins {
                let ball = grid.ball(place, radius);
                let share = 1.0 / ball.len() as f64;
                for node in ball {
                    add(&mut network.labels[node * classes..], share, distribution);
                }
            }
            None
        };
        let (roots, fit) = network.solve(limits)?;
        Ok((Self { classes, roots, line }, fit))
    }

    /// Sets `scores` to the log probabilities at a place, plus a constant.
    pub fn score(&self, grid: &Grid, place: FieldPosition, scores: &mut [f64]) {
        let row = |node: usize| &self.roots[node * self.classes..][..self.classes];
        scores.fill(0.0);
        let mut add = |(node, weight): (usize, f64)| {
            for (sum, root) in scores.iter_mut().zip(row(node)) {
                *sum += weight * root;
            }
        };
        match &self.line {
            None => grid.corners(place).for_each(add),
            Some(line) => {
                let at = line.resistance(place);
                let knots = &line.knots;
                let next = knots.partition_point(|&knot| knot <= at);
                if next == 0 || next == knots.len() {
                    add((next.saturating_sub(1), 1.0));
                } else {
                    let past = (at - knots[next - 1]) / (knots[next] - knots[next - 1]);
                    let turn = angle(row(next - 1), row(next)).max(1e-9);
                    add((next - 1, ((1.0 - past) * turn).sin() / turn.sin()));
                    add((next, (past * turn).sin() / turn.sin()));
                }
            }
        }
        for root in scores.iter_mut() {
            *root = (*root * *root).max(LEAST_PROBABILITY).ln();
        }
    }
}
