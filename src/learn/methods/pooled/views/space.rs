//! The terms of a view that the sample has often enough, and what each weighs in a point.

use super::view::{Term, View, Weighting};
use crate::base::error::Result;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::training::Training;
use crate::learn::methods::pooled::words::corpus::unit_factor;
use crate::learn::methods::pooled::words::rows::{RowIndex, least_count, rarity};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

const WAITING_VOTES: usize = 30_000;

#[derive(Serialize, Deserialize)]
pub(super) struct TermSpace {
    groups: Vec<PlacedGroup>,
    index: RowIndex,
    /// For each row, what the term's count is multiplied by.
    rarities: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
struct PlacedGroup {
    first_slot: usize,
    slots: usize,
    /// Its rows end here, and start where those of the group before end.
    end_row: u32,
    weighting: Weighting,
    length: f32,
}

/// Which points a view learns from: the examples, and the first `rows` of the sample, which are a random draw.
pub(super) struct Draw {
    pub rows: usize,
    /// At most how many terms the rows of the two have.
    pub entries: usize,
    pub example_entries: usize,
    /// For each row of the sample.
    pub is_example: Vec<bool>,
}

thread_local! {
    static TALLY: RefCell<Tally> = const { RefCell::new(Tally { keys: Vec::new(), counts: Vec::new() }) };
}

impl TermSpace {
    pub fn count(training: &Training, records: &Records, view: &impl View) -> Result<(Self, Draw)> {
        let mut space = Self { groups: Vec::new(), index: RowIndex::default(), rarities: Vec::new() };
        let mut all_slots = 0;
        for group in view.groups() {
            let (slots, weighting, length) = (group.slots, group.weighting, group.length);
            space.groups.push(PlacedGroup { first_slot: all_slots, slots, end_row: 0, weighting, length });
            all_slots += slots;
        }
        let mut draw = Draw { rows: 0, entries: 0, example_entries: 0, is_example: vec![false; training.points.len()] };
        for example in &training.examples {
            draw.is_example[example.row] = true;
        }
        // For each slot, the votes of the points that have the term.
        let mut votes: Matrix = training.zeros(all_slots, 1)?;
        let mut waiting = Vec::new();
        let is_tight = all_slots * size_of::<f32>() > training.memory.mapped_share();
        let mut add_votes = |waiting: &mut Vec<(u32, f32)>| {
            // In the order of the slots, the votes need not all be in memory at once.
            if is_tight {
                waiting.sort_by_key(|&(slot, _)| slot);
            }
            for (slot, vote) in waiting.drain(..) {
                votes.row_mut(slot as usize)[0] += vote;
            }
        };
        let mut points = 0.0;
        let mut slots = Vec::new();
        let mut is_seen = vec![0u64; all_slots.div_ceil(64)];
        let has_room = Cell::new(true);
        records.each_wanted(&|row| has_room.get() || draw.is_example[row], &mut |row, point| {
            let is_drawn = has_room.get();
            slots.clear();
            view.terms(point, |term, _| slots.push(space.slot_of(term) as u32));
            slots.retain(|&slot| {
                let (bits, bit) = (&mut is_seen[slot as usize / 64], 1 << (slot % 64));
                std::mem::replace(bits, *bits | bit) & bit == 0
            });
            for &slot in &slots {
                is_seen[slot as usize / 64] = 0;
                waiting.push((slot, training.votes[row]));
            }
            if waiting.len() >= WAITING_VOTES {
                add_votes(&mut waiting);
            }
            points += training.votes[row];
            draw.rows += usize::from(is_drawn);
            draw.entries += usize::from(is_drawn) * slots.len();
            draw.example_entries += usize::from(draw.is_example[row]) * slots.len();
            has_room.set(draw.entries < training.config.pool.view_entries);
        })?;
        add_votes(&mut waiting);
        let least = least_count(training, &votes);
        space.index = RowIndex::with_slots(all_slots);
        for group in &mut space.groups {
            let slots = group.first_slot..group.first_slot + group.slots;
            space.index.keep_common(&votes, slots, least, |count| {
                space.rarities.push(if group.weighting == Weighting::TfIdf { rarity(points, count) } else { 1.0 });
            });
            group.end_row = space.rarities.len() as u32;
        }
        space.index.finish();
        Ok((space, draw))
    }

    pub fn rows(&self) -> usize {
        self.rarities.len()
    }

    #[inline]
    fn slot_of(&self, term: Term) -> usize {
        let group = &self.groups[term.group];
        group.first_slot + (term.key as usize & (group.slots - 1))
    }

    #[inline]
    pub fn row_of(&self, term: Term) -> Option<u32> {
        self.index.row_of(self.slot_of(term))
    }

    /// Replaces `values` with the rows and values of the point's terms. Together they have a length of 1.
    pub fn weigh(&self, view: &impl View, point: &Evidence, values: &mut Vec<(u32, f32)>) {
        values.clear();
        TALLY.with_borrow_mut(|tally| {
            tally.keys.resize_with(tally.keys.len().max(self.groups.len()), Vec::new);
            // All slots are found before the first is looked up, so that the cache misses overlap.
            view.terms(point, |term, _| tally.keys[term.group].push((self.slot_of(term) as u32, term.count)));
            let mut squared_length = 0.0;
            for (number, group) in self.groups.iter().enumerate() {
                let first = values.len();
                tally.add_up(number, &self.index, self.rows(), values);
                let own = &mut values[first..];
                let squares = self.replace_counts(group.weighting, own);
                if squares > 0.0 {
                    squared_length += group.length.powi(2);
                }
                scale(own, group.length * unit_factor(squares));
            }
            scale(values, unit_factor(squared_length));
        });
    }

    /// Replaces the count beside each row with its value. Returns the sum of their squares.
    fn replace_counts(&self, weighting: Weighting, terms: &mut [(u32, f32)]) -> f32 {
        static DAMPED: LazyLock<[f32; 64]> = LazyLock::new(|| from_fn(|count| damped(count as f32)));
        let of_small_counts = &*DAMPED;
        let mut squares = 0.0;
        for (row, value) in terms {
            let whole = *value as u8;
            *value = match (weighting, of_small_counts.get(usize::from(whole))) {
                (Weighting::RootOfCount, _) => value.sqrt(),
                (Weighting::TfIdf, Some(damped)) if f32::from(whole) == *value => self.rarities[*row as usize] * damped,
                (Weighting::TfIdf, _) => self.rarities[*row as usize] * damped(*value),
            };
            squares += *value * *value;
        }
        squares
    }
}

fn scale(terms: &mut [(u32, f32)], factor: f32) {
    if factor != 1.0 {
        for (_, value) in terms {
            *value *= factor;
        }
    }
}

/// 1 + ln(count). A weight under 1 is no count, and stays as it is.
fn damped(count: f32) -> f32 {
    if count < 1.0 { count } else { 1.0 + count.ln() }
}

/// One point's terms, in buffers that serve the thread's next point too.
struct Tally {
    /// For each group, each term's slot and count. Empty between points.
    keys: Vec<Vec<(u32, f32)>>,
    /// For each row, and for one more that stands for all unknown terms. All zeros between points.
    counts: Vec<f32>,
}

impl Tally {
    /// Adds to `totals` each known row of a group and its total count, in the order of their first terms.
    ///
    /// No branch depends on a term, since a processor cannot foresee which are known or repeated.
    fn add_up(&mut self, group: usize, index: &RowIndex, rows: usize, totals: &mut Vec<(u32, f32)>) {
        if self.counts.len() <= rows {
            self.counts.resize(rows + 1, 0.0);
        }
        let keys = &mut self.keys[group];
        let counts = &mut self.counts[..];
        index.to_rows(keys, rows as u32);
        let first = totals.len();
        totals.resize(first + keys.len() + 1, (0, 0.0));
        let added = &mut totals[first..];
        let mut distinct = 0;
        for &(row, count) in &*keys {
            let total = &mut counts[row as usize];
            added[distinct].0 = row;
            distinct += usize::from((*total == 0.0) & (count > 0.0) & (row != rows as u32));
            *total += count;
        }
        keys.clear();
        counts[rows] = 0.0;
        for (row, total) in &mut added[..distinct] {
            *total = std::mem::take(&mut counts[*row as usize]);
        }
        totals.truncate(first + distinct);
    }
}
