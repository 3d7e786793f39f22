//! Picks the points that bring the most doubt close to a label.
//!
//! A candidate is covered as far as it is like its nearest labelled point. Each pick adds the most weighted cover. That
//! is the greedy answer to the facility location problem. The pages of a small class are few and unlike each other, so
//! cover alone would starve it: a pick counts less the more labels its guessed class has.

use super::traits::{Traits, UNFAMILIAR};
use crate::config::Suggestions;
use crate::insight::compare::pool::Pool;
use crate::insight::compare::similarity::{Basis, SAME, Similarities};
use crate::insight::corpus::Position;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

/// `traits` are for the pool's positions. It picks fewer than `count` if only near duplicates are left.
pub(super) fn pick(
    similarities: &Similarities,
    pool: &Pool,
    traits: &[Traits],
    settings: &Suggestions,
    count: usize,
) -> Vec<Position> {
    let mut cover = Cover::new(similarities, pool, traits, settings);
    // A gain can only shrink, so an old one is a bound. The bits of numbers that are not negative sort as they do.
    let open = (0..pool.candidates()).filter(|&candidate| !traits[candidate].has_label);
    let mut queue: BinaryHeap<_> = open.map(|candidate| (f64::INFINITY.to_bits(), Reverse(candidate))).collect();
    let mut picks = Vec::new();
    while picks.len() < count
        && let Some((_, Reverse(candidate))) = queue.pop()
    {
        if cover.is_copy(candidate) {
            continue;
        }
        // Unfamiliar pages may be junk, so beyond half of the list they come last.
        let is_surplus = traits[candidate].class == UNFAMILIAR && 2.0 * cover.labels_of(UNFAMILIAR) >= count as f64;
        let entry = (if is_surplus { 0 } else { cover.gain(candidate).to_bits() }, Reverse(candidate));
        if queue.peek().is_some_and(|next| entry < *next) {
            queue.push(entry);
        } else {
            cover.add_pick(candidate);
            picks.push(pool.positions[candidate]);
        }
    }
    picks
}

struct Cover<'a> {
    similarities: &'a Similarities,
    pool: &'a Pool,
    traits: &'a [Traits],
    settings: &'a Suggestions,
    /// For each stored similarity, how far it covers.
    worth: Vec<f64>,
    /// For each candidate, its similarity to the nearest label or pick, and to the nearest pick.
    to_labels: Vec<u16>,
    to_picks: Vec<u16>,
    /// The groups of near duplicates that have a label or a pick.
    groups: HashSet<u64>,
    labels_by_class: HashMap<usize, f64>,
}

impl<'a> Cover<'a> {
    fn new(similarities: &'a Similarities, pool: &'a Pool, traits: &'a [Traits], settings: &'a Suggestions) -> Self {
        let power = if similarities.basis == Basis::Words { settings.word_power } else { settings.place_power };
        let mut cover = Self {
            similarities,
            pool,
            traits,
            settings,
            worth: (0..=SAME).map(|cell| (f64::from(cell) / f64::from(SAME)).powf(power)).collect(),
            to_labels: vec![0; pool.candidates()],
            to_picks: vec![0; pool.candidates()],
            groups: HashSet::new(),
            labels_by_class: HashMap::new(),
        };
        for given in pool.candidates()..pool.positions.len() {
            cover.add_label(given);
        }
        cover
    }

    fn is_copy(&self, candidate: usize) -> bool {
        // Points that are close in a graph or in space are no copies, unless nothing tells them apart.
        let least = if self.similarities.basis == Basis::Words { self.settings.duplicate_similarity } else { 1.0 };
        self.to_picks[candidate] >= (least * f64::from(SAME)) as u16
            || self.traits[candidate].group.is_some_and(|group| self.groups.contains(&group))
    }

    fn gain(&self, candidate: usize) -> f64 {
        let row = self.similarities.table.row(candidate);
        let mut covered = 0.0;
        for ((&new, &old), weight) in row.iter().zip(&self.to_labels).zip(&self.pool.weights) {
            if new > old {
                covered += weight * (self.worth[usize::from(new)] - self.worth[usize::from(old)]);
            }
        }
        let traits = &self.traits[candidate];
        let hub_power = if self.similarities.basis == Basis::Walks { self.settings.hub_power } else { 0.0 };
        let labels = self.labels_of(traits.class);
        covered * (traits.regions as f64).powf(hub_power) / (1.0 + labels).powf(self.settings.class_power)
    }

    /// With the picks so far.
    fn labels_of(&self, class: usize) -> f64 {
        self.labels_by_class.get(&class).copied().unwrap_or(0.0)
    }

    fn add_label(&mut self, position: usize) {
        raise(&mut self.to_labels, self.similarities.table.row(position));
        self.groups.extend(self.traits[position].group);
        *self.labels_by_class.entry(self.traits[position].class).or_default() += 1.0;
    }

    fn add_pick(&mut self, candidate: usize) {
        self.add_label(candidate);
        raise(&mut self.to_picks, self.similarities.table.row(candidate));
        // Where copies are most of a store their words weigh little, and the table misses them.
        if self.similarities.basis != Basis::Words {
            return;
        }
        let Some(own) = self.traits[candidate].signature else { return };
        for (nearest, other) in self.to_picks.iter_mut().zip(self.traits) {
            if other.signature.is_some_and(|other| own.similarity(&other) >= self.settings.duplicate_similarity) {
                *nearest = SAME;
            }
        }
    }
}

fn raise(nearest: &mut [u16], row: &[u16]) {
    for (nearest, &cell) in nearest.iter_mut().zip(row) {
        *nearest = cell.max(*nearest);
    }
}
