//! Extremely randomized trees (Geurts, Ernst and Wehenkel 2006), each grown on a bootstrap sample.
//!
//! A node tries one random cut in each of some random positions, and takes the one that most lowers the Gini impurity.

use super::examples::Examples;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use serde::{Deserialize, Serialize};
use std::ops::Range;

const TREES_AT_ONCE: usize = 8;
const TREES: u64 = 16 * TREES_AT_ONCE as u64;
/// A tree's sample has at most this many rows, and wide rows at most this many values.
const MOST_ROWS: usize = 8192;
const MOST_VALUES: usize = 1 << 20;
/// A node tries half of the positions, up to this many.
const MOST_TRIES: usize = 48;
/// A node is not split if it has less than this share of its tree's sample, which bounds the model's size.
const LEAST_SHARE: f32 = 1e-3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Forest {
    roots: Vec<u32>,
    nodes: Vec<Node>,
    /// The leaves' classes, each with its share.
    shares: Vec<(u32, f32)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Node {
    /// A value up to the cut goes on to the node `low`, and any other to the node after that.
    Split {
        position: u32,
        cut: f32,
        low: u32,
    },
    Leaf {
        first_share: u32,
        end_share: u32,
    },
}

impl Forest {
    /// Also returns, for each position of a row, the impurity that its cuts took away.
    pub fn grow(examples: &Examples) -> (Self, Vec<f32>) {
        let mut forest = Self::default();
        let mut importances = vec![0.0; examples.width()];
        for seed in 0..TREES {
            Grower::new(examples, seed).grow(&mut forest, &mut importances);
        }
        (forest, importances)
    }

    /// Visits the classes of the row's leaves, with weights that add up to each class's probability.
    pub fn vote(&self, row: &[f32], mut visit: impl FnMut(usize, f32)) {
        let weight = 1.0 / self.roots.len() as f32;
        // Several trees step down together, so that their waits for memory overlap.
        for roots in self.roots.as_chunks::<TREES_AT_ONCE>().0 {
            let mut nodes = roots.map(|root| self.nodes[root as usize]);
            while nodes.iter().any(|node| matches!(node, Node::Split { .. })) {
                for node in &mut nodes {
                    if let Node::Split { position, cut, low } = *node {
                        *node = self.nodes[low as usize + usize::from(row[position as usize] > cut)];
                    }
                }
            }
            for node in nodes {
                if let Node::Leaf { first_share, end_share } = node {
                    for &(class, share) in &self.shares[first_share as usize..end_share as usize] {
                        visit(class as usize, weight * share);
                    }
                }
            }
        }
    }
}

/// An example in a tree's sample.
#[derive(Clone)]
struct Drawn {
    /// Its place among each position's `values`.
    number: usize,
    weight: f32,
    /// Its part of `classes`.
    classes: Range<usize>,
}

#[derive(Clone, Copy)]
struct SplitCandidate {
    position: usize,
    at: f32,
    gain: f64,
}

/// Grows one tree.
struct Grower {
    random: Pcg64,
    /// For each position, the value of each drawn example.
    values: Vec<Vec<f32>>,
    /// Each drawn example's classes, with its weight in them.
    classes: Vec<(usize, f64)>,
    drawn: Vec<Drawn>,
    /// All positions, in the order in which the last node tried them.
    positions: Vec<usize>,
    /// The node's classes, the weight that each has there, and the part of it below a cut. Other classes' are 0.
    present: Vec<usize>,
    totals: Vec<f64>,
    lows: Vec<f64>,
}

impl Grower {
    fn new(examples: &Examples, seed: u64) -> Self {
        let layout = examples.training.layout;
        let mut random = Pcg64::seed_from_u64(seed);
        let draws = examples.chosen.len().min(MOST_ROWS).min(MOST_VALUES / examples.width());
        let mut draws =
            Vec::from_iter((0..draws).map(|_| examples.chosen[random.random_range(0..examples.chosen.len())]));
        draws.sort_unstable();
        let mut values = vec![Vec::with_capacity(draws.len()); examples.width()];
        let mut classes = Vec::new();
        let mut drawn = Vec::new();
        for repeats in draws.chunk_by(|a, b| a == b) {
            let example = repeats[0];
            let weight = repeats.len() as f32 * examples.vote(example).max(1e-6);
            for (values, &value) in values.iter_mut().zip(examples.row(example)) {
                values.push(value);
            }
            let first = classes.len();
            let chances = (0..layout.classes).map(|class| (class, examples.target(example)[layout.column_of(class)]));
            classes.extend(
                chances.filter(|&(_, chance)| chance > 0.0).map(|(class, chance)| (class, f64::from(weight * chance))),
            );
            drawn.push(Drawn { number: drawn.len(), weight, classes: first..classes.len() });
        }
        let positions = (0..values.len()).collect();
        let totals = vec![0.0; layout.classes];
        Self { random, values, classes, drawn, positions, present: Vec::new(), lows: totals.clone(), totals }
    }

    fn grow(mut self, forest: &mut Forest, importances: &mut [f32]) {
        const UNGROWN: Node = Node::Leaf { first_share: 0, end_share: 0 };
        let least_rows = (LEAST_SHARE * self.drawn.len() as f32) as usize;
        forest.roots.push(forest.nodes.len() as u32);
        let mut waiting = vec![(forest.nodes.len(), 0..self.drawn.len(), 0)];
        forest.nodes.push(UNGROWN);
        while let Some((node, rows, mut constants)) = waiting.pop() {
            let weight = self.count_classes(&rows);
            let is_pure = self.present.iter().all(|&class| self.totals[class] > weight * (1.0 - 1e-6));
            let cut =
                if is_pure || rows.len() <= least_rows { None } else { self.best_cut(&rows, weight, &mut constants) };
            let Some(SplitCandidate { position, at, gain }) = cut else {
                let first_share = forest.shares.len() as u32;
                forest
                    .shares
                    .extend(self.present.iter().map(|&class| (class as u32, (self.totals[class] / weight) as f32)));
                forest.nodes[node] = Node::Leaf { first_share, end_share: forest.shares.len() as u32 };
                continue;
            };
            importances[position] += gain as f32;
            let mut middle = rows.start;
            for row in rows.clone() {
                if self.values[position][self.drawn[row].number] <= at {
                    self.drawn.swap(row, middle);
                    middle += 1;
                }
            }
            let low = forest.nodes.len();
            forest.nodes[node] = Node::Split { position: position as u32, cut: at, low: low as u32 };
            forest.nodes.extend([UNGROWN; 2]);
            waiting.extend([(low, rows.start..middle, constants), (low + 1, middle..rows.end, constants)]);
        }
    }

    /// Sets `present` and `totals` for a node, and returns its whole weight.
    fn count_classes(&mut self, rows: &Range<usize>) -> f64 {
        for class in self.present.drain(..) {
            self.totals[class] = 0.0;
        }
        for drawn in &self.drawn[rows.clone()] {
            for &(class, weight) in &self.classes[drawn.classes.clone()] {
                if self.totals[class] == 0.0 {
                    self.present.push(class);
                }
                self.totals[class] += weight;
            }
        }
        self.drawn[rows.clone()].iter().map(|drawn| f64::from(drawn.weight)).sum()
    }

    /// None if the node's rows are all the same.
    ///
    /// The first `constants` of `positions` are known not to vary in the node, and so in those below it. It adds more.
    fn best_cut(&mut self, rows: &Range<usize>, weight: f64, constants: &mut usize) -> Option<SplitCandidate> {
        let width = self.positions.len();
        let mut tries = width.div_ceil(2).min(MOST_TRIES);
        let mut best: Option<SplitCandidate> = None;
        for turn in *constants..width {
            self.positions.swap(turn, self.random.random_range(turn..width));
            let Some(cut) = self.random_cut(self.positions[turn], rows, weight) else {
                self.positions.swap(turn, *constants);
                *constants += 1;
                continue;
            };
            if best.is_none_or(|best| cut.gain > best.gain) {
                best = Some(cut);
            }
            tries -= 1;
            if tries == 0 {
                break;
            }
        }
        best
    }

    /// None if the node's rows have one value there.
    fn random_cut(&mut self, position: usize, rows: &Range<usize>, weight: f64) -> Option<SplitCandidate> {
        let values = &self.values[position];
        let drawn = &self.drawn[rows.clone()];
        let widen = |(least, most): (f32, f32), drawn: &Drawn| {
            (least.min(values[drawn.number]), most.max(values[drawn.number]))
        };
        let (least, most) = drawn.iter().fold((f32::INFINITY, f32::NEG_INFINITY), widen);
        if least >= most {
            return None;
        }
        let at = (least + self.random.random::<f32>() * (most - least)).min(most.next_down());
        let mut low_weight = 0.0;
        for drawn in drawn.iter().filter(|drawn| values[drawn.number] <= at) {
            low_weight += f64::from(drawn.weight);
            for &(class, weight) in &self.classes[drawn.classes.clone()] {
                self.lows[class] += weight;
            }
        }
        let mut gain = 0.0;
        for &class in &self.present {
            let total = self.totals[class];
            let low = std::mem::take(&mut self.lows[class]);
            gain += low * low / low_weight + (total - low).powi(2) / (weight - low_weight) - total * total / weight;
        }
        Some(SplitCandidate { position, at, gain })
    }
}
