//! Anderson acceleration: the next state is the mix of the last few whose steps, mixed alike, would be shortest.
//!
//! It keeps two copies of the regions' state for each past step, on disk if need be, so the result does not depend on
//! the memory budget.

use super::exact::ExactSum;
use super::graph::Graph;
use crate::base::error::Result;
use crate::model::Real;
use crate::model::point::{dot, scale_rows};
use crate::runtime::memory::Array;
use multiversion::multiversion;
use nalgebra::{DMatrix, DVector};

/// A step this much longer than the shortest so far means that the mixing has gone wrong.
const SETBACK: f64 = 3.0;
/// No probability falls below this share of what the bare step gives it.
const LEAST_SHARE: f64 = 0.5;

pub(crate) struct Anderson<T> {
    capacity: usize,
    /// Past results, and the steps that led to them times the root of each region's weight.
    results: Vec<Array<T>>,
    steps: Vec<Array<T>>,
    /// The positions in use, the oldest first.
    order: Vec<usize>,
    products: Vec<Vec<f64>>,
    shortest: f64,
}

impl<T: Real> Anderson<T> {
    pub fn new(past_steps: usize) -> Self {
        let capacity = past_steps + 1;
        let products = vec![vec![0.0; capacity]; capacity];
        Self { capacity, results: Vec::new(), steps: Vec::new(), order: Vec::new(), products, shortest: f64::MAX }
    }

    /// Forgets the past steps, and keeps their memory for another problem of the same size.
    pub fn start_again(&mut self) {
        self.order.clear();
        self.shortest = f64::MAX;
    }

    /// Moves `state`, which holds deviations and led to `result`, to the next state. The first column of `weights` is
    /// each region's weight. Returns how many times as far as the bare step that was. It keeps `result`, and leaves
    /// another array of that size in its place. Collective.
    pub fn advance(
        &mut self,
        graph: &Graph,
        state: &mut Array<T>,
        result: &mut Array<T>,
        weights: &Array<T>,
    ) -> Result<f64> {
        let width = state.width();
        let free = (0..self.capacity).find(|position| !self.order.contains(position));
        let newest = free.unwrap_or_else(|| self.order.remove(0));
        if newest == self.results.len() {
            self.results.push(graph.region_array(width)?);
            self.steps.push(graph.region_array(width)?);
        }
        self.order.push(newest);
        std::mem::swap(result, &mut self.results[newest]);
        let result = &self.results[newest];
        let mut roots = Vec::new();
        let mut products = vec![ExactSum::default(); self.order.len()];
        for stripes in graph.stripe_runs(width) {
            let rows = stripes[0].rows.start..stripes[stripes.len() - 1].rows.end;
            let before = state.read(rows.clone());
            let after = result.read(rows.clone());
            let step = self.steps[newest].write(rows.clone());
            for ((step, &before), &after) in step.iter_mut().zip(before).zip(after) {
                *step = after - before;
            }
            roots.clear();
            roots.extend(weights.read(rows.clone()).iter().step_by(weights.width()));
            take_square_roots(&mut roots);
            scale_rows(step, &roots, width);
            let step = self.steps[newest].read(rows.clone());
            for (product, &past) in products.iter_mut().zip(&self.order) {
                let past = self.steps[past].read(rows.clone());
                // The mix magnifies the products' last digits. A stripe's part is the same whichever worker has it.
                for stripe in stripes {
                    let values = (stripe.rows.start - rows.start) * width..(stripe.rows.end - rows.start) * width;
                    product.merge(ExactSum::of(dot(&step[values.clone()], &past[values])));
                }
            }
        }
        for (product, &past) in totals(graph, &products)?.into_iter().zip(&self.order) {
            self.products[newest][past] = product;
            self.products[past][newest] = product;
        }
        let length = self.products[newest][newest].sqrt();
        if length > SETBACK * self.shortest {
            self.order = vec![newest];
            self.shortest = length;
        }
        self.shortest = self.shortest.min(length);

        let mix = self.mix(newest);
        let mut lengths = [0.0; 2];
        let mut change = Vec::new();
        for rows in state.chunks() {
            let bare = result.read(rows.clone());
            change.clear();
            change.resize(bare.len(), T::ZERO);
            for (&share, &past) in mix.iter().zip(&self.order) {
                add_difference(&mut change, self.results[past].read(rows.clone()), bare, T::of(share));
            }
            keep_positive(&mut change, bare, width);
            let next = state.write(rows);
            for (step, &bare) in next.iter_mut().zip(bare) {
                *step = bare - *step;
            }
            lengths[0] += dot(next, next);
            lengths[1] += dot(&change, &change);
            for ((next, &bare), &change) in next.iter_mut().zip(bare).zip(&change) {
                *next = bare + change;
            }
        }
        graph.worker.team.sum(&mut lengths)?;
        Ok(1.0 + (lengths[1] / lengths[0].max(f64::MIN_POSITIVE)).sqrt())
    }

    /// The share of each older step, by least squares on their differences from the newest.
    fn mix(&self, newest: usize) -> Vec<f64> {
        let older = &self.order[..self.order.len() - 1];
        let product = |a: usize, b: usize| self.products[a][b];
        let count = older.len();
        let gram =
            |a: usize, b: usize| product(a, b) - product(a, newest) - product(b, newest) + product(newest, newest);
        let mut system = DMatrix::from_fn(count, count, |row, column| gram(older[row], older[column]));
        // Steps that differ by no more than rounding must not be given huge shares.
        system.set_diagonal(&system.map_diagonal(|value| value + 1e-9 * value + 1e-12 * product(newest, newest)));
        let targets = DVector::from_fn(count, |row, _| product(newest, newest) - product(older[row], newest));
        system.cholesky().map_or(Vec::new(), |factors| factors.solve(&targets).data.into())
    }
}

/// Each sum over all workers. Collective.
fn totals(graph: &Graph, own: &[ExactSum]) -> Result<Vec<f64>> {
    let mut totals = vec![ExactSum::default(); own.len()];
    for sums in graph.worker.team.all_gather(&own.to_vec())? {
        for (total, sum) in totals.iter_mut().zip(sums) {
            total.merge(sum);
        }
    }
    Ok(totals.into_iter().map(ExactSum::value).collect())
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2+fma"))]
fn add_difference<T: Real>(total: &mut [T], past: &[T], newest: &[T], share: T) {
    for ((total, &past), &newest) in total.iter_mut().zip(past).zip(newest) {
        *total += share * (past - newest);
    }
}

#[multiversion(targets("x86_64+avx2+fma"))]
fn take_square_roots<T: Real>(values: &mut [T]) {
    for value in values {
        *value = T::of(value.wide().sqrt());
    }
}

/// Shrinks each row's change until it stays inside the simplex.
#[multiversion(targets("x86_64+avx2+fma"))]
fn keep_positive<T: Real>(changes: &mut [T], bare: &[T], width: usize) {
    let room = |bare: T| (T::ONE + bare).larger(T::ZERO) * T::of(1.0 - LEAST_SHARE);
    // Near zero a deviation is mostly rounding, which must not hold back the rest of its row.
    let leaves = |change: T, bare: T| change + room(bare) < T::ZERO - (T::ONE + T::FLOOR);
    if !changes.iter().zip(bare).fold(false, |any, (&change, &bare)| any | leaves(change, bare)) {
        return;
    }
    for (changes, bare) in changes.chunks_exact_mut(width).zip(bare.chunks_exact(width)) {
        let limits = changes.iter().zip(bare).filter(|&(&change, &bare)| leaves(change, bare));
        let factor = limits.map(|(&change, &bare)| room(bare).wide() / -change.wide()).fold(1.0, f64::min);
        for change in changes.iter_mut() {
            *change *= T::of(factor);
        }
    }
}
