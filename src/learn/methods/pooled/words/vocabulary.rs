//! The terms that the model knows, and what each weighs in a point.
//!
//! A *term* is a word, a coordinate of a vector, a word piece or a word pair.

use super::pieces::{hash_pairs, hash_pieces};
use super::rows::{RowIndex, least_count, rarity};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, RegionId};
use crate::config::Metric;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::algebra::Matrix;
use crate::learn::methods::pooled::points::Parts;
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::training::Training;
use crate::store::{Family, FamilySource};
use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A family's ids start with its commonest words, and those past this are too rare to learn from a sample.
const MOST_SLOTS: usize = 1 << 21;
/// Pieces and pairs are hashed into this many slots for each word of the sample, so that few share one.
const SLOTS_PER_WORD: usize = 16;
/// Texts count as short if most have fewer words than this, which is all that a lead holds.
const SHORT_TEXT: usize = 100;
/// What a page's title, URL and anchors weigh beside its body.
const MINOR_FAMILY_WEIGHT: f32 = 0.5;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Source {
    Words {
        family: FamilyId,
    },
    /// `spread` is the root of the vectors' mean squared distance from their mean.
    Vector {
        family: FamilyId,
        is_cosine: bool,
        spread: f32,
    },
    Pieces,
    Pairs,
}

/// The terms from one source.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub source: Source,
    slots: Range<usize>,
    pub rows: Range<usize>,
    /// The length of its part of a point's tf-idf row.
    pub length: f32,
    /// The weight that the config gives its family.
    pub weight: f32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    /// Words come first, and pairs last.
    pub groups: Vec<Group>,
    group_of_family: Vec<Option<u8>>,
    index: RowIndex,
    /// For each row, the log of how many points there are for each that has the term. For a coordinate it is the mean.
    rarities: Vec<f32>,
}

/// A point's terms, in buffers that serve the next point too.
#[derive(Default)]
pub(crate) struct Terms {
    /// Each term's row and tf-idf value. The point's words come first.
    pub values: Vec<(u32, f32)>,
    /// For each word, its row and its share of its family's words.
    pub shares: Vec<(u32, f32)>,
    /// For each word, its position among the point's memberships.
    pub positions: Vec<u32>,
    /// The squared length of `values`, and of its part that is no pair.
    pub squared_length: f32,
    pub squared_length_without_pairs: f32,
    /// The part of `values` that is coordinates, and the squared length that such a part has on average.
    pub coordinates: Range<usize>,
    pub usual_squared_coordinates: f32,
    slots: Vec<u32>,
    /// For each word, its group. For each group, its squared values' sum and its shares' sum.
    groups: Vec<u8>,
    totals: Vec<[f32; 2]>,
}

/// A weight that the user gives to a word.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct WordWeight {
    family: FamilyId,
    #[serde(rename = "region")]
    number: u32,
    weight: f32,
}

impl WordWeight {
    pub fn new(region: RegionId, weight: f32) -> Self {
        Self { family: region.family(), number: region.number(), weight }
    }

    fn region(self) -> RegionId {
        RegionId::new(self.family, self.number)
    }
}

impl Vocabulary {
    /// Also returns how many entries the sample's rows can have.
    pub fn count(
        training: &Training,
        records: &Records,
        families: &[Family],
        parts: &Parts,
        weights: &[WordWeight],
    ) -> Result<(Self, usize)> {
        let mut vocabulary = Self::with_slots(training, families, parts, short_text_words(training, records, parts)?);
        let slots = vocabulary.groups.last().map_or(0, |last| last.slots.end);
        // For each slot, the votes of the points that have the term.
        let mut sums: Matrix = Matrix::zeros(training.memory, slots, 1)?;
        let mut entries = 0;
        training.each_block(records, &|block| vocabulary.votes_in(training, records, block), &mut |votes| {
            entries += votes.len();
            for (slot, vote) in votes {
                sums.row_mut(slot as usize)[0] += vote;
            }
        })?;
        let mut moments = vec![VectorMoments::default(); vocabulary.groups.len()];
        records.each_wanted(&|_| !parts.vector_families.is_empty(), &mut |row, point| {
            for (group, moments) in vocabulary.groups.iter().zip(&mut moments) {
                if let Some((vector, factor)) = group.vector_of(point) {
                    moments.add(vector, factor, training.votes[row]);
                }
            }
        })?;
        entries += moments.iter().map(|moments| moments.sums.len() * training.points.len()).sum::<usize>();
        for word in weights.iter().filter(|word| word.weight == 0.0) {
            if let Some((_, slot)) = vocabulary.slot_of_word(word.region()) {
                sums.row_mut(slot)[0] = 0.0;
            }
        }
        vocabulary.give_rows(training, &sums, &moments);
        for word in weights {
            if let Some(row) = vocabulary.row_of_word(word.region()) {
                vocabulary.rarities[row as usize] *= word.weight;
            }
        }
        Ok((vocabulary, entries))
    }

    /// The slot of each word, piece and pair in a block of the records, with its point's vote.
    fn votes_in(&self, training: &Training, records: &Records, block: usize) -> Result<Vec<(u32, f32)>> {
        let mut votes = Vec::new();
        let mut hashed = Vec::new();
        records.each_in(block, &mut |row, point| {
            let words = point.memberships.iter().filter_map(|word| self.slot_of_word(word.region));
            votes.extend(words.map(|(_, slot)| (slot as u32, training.votes[row])));
            for group in &self.groups {
                group.hash_lead(point.lead, &mut hashed);
                votes.extend(hashed.iter().map(|&slot| (slot, training.votes[row])));
            }
        })?;
        Ok(votes)
    }

    /// Pieces and pairs get slots if `short_words` is above 0.
    fn with_slots(training: &Training, families: &[Family], parts: &Parts, short_words: usize) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        let mut add = |source, slots: usize, length: f32, weight: f32| {
            let first = groups.last().map_or(0, |last| last.slots.end);
            groups.push(Group { source, slots: first..first + slots, rows: 0..0, length: length * weight, weight });
        };
        let weight_of = |family: &Family| training.config.family(family).weight as f32;
        let mut group_of_family = vec![None; families.len()];
        let mut text_weight = 1.0;
        for (group, &number) in parts.word_families.iter().enumerate() {
            let family = &families[number];
            let is_page = family.source == FamilySource::PageWords;
            let length = if is_page && family.name != "body" { MINOR_FAMILY_WEIGHT } else { 1.0 };
            if is_page && family.name == "body" {
                text_weight = weight_of(family);
            }
            add(Source::Words { family: number }, MOST_SLOTS.min(family.regions as usize), length, weight_of(family));
            group_of_family[number] = Some(group as u8);
        }
        let is_cosine = training.config.vectors.metric == Metric::Cosine;
        for &family in &parts.vector_families {
            let source = Source::Vector { family, is_cosine, spread: 1.0 };
            add(source, families[family].dimension, 1.0, weight_of(&families[family]));
        }
        if short_words > 0 {
            let slots = (SLOTS_PER_WORD * short_words).next_power_of_two().min(MOST_SLOTS);
            add(Source::Pieces, slots.min(MOST_SLOTS / 2), 1.0, text_weight);
            add(Source::Pairs, slots, 1.0, text_weight);
        }
        Self { groups, group_of_family, index: RowIndex::default(), rarities: Vec::new() }
    }

    fn give_rows(&mut self, training: &Training, counts: &Matrix, moments: &[VectorMoments]) {
        let least = least_count(training, counts);
        let points: f32 = training.votes.iter().sum();
        self.index = RowIndex::with_slots(counts.rows());
        for (group, moments) in self.groups.iter_mut().zip(moments) {
            let first_row = self.rarities.len();
            if let Source::Vector { spread, .. } = &mut group.source {
                *spread = moments.spread();
                if *spread > 0.0 {
                    group.slots.clone().for_each(|slot| self.index.keep(slot));
                    self.rarities.extend(moments.means().map(|mean| mean as f32));
                }
            }
            self.index
                .keep_common(counts, group.slots.clone(), least, |count| self.rarities.push(rarity(points, count)));
            group.rows = first_row..self.rarities.len();
        }
        self.index.finish();
    }

    /// The share of the rarities of a point's words that its `terms` hold. Each other word is on one of the `points`.
    pub fn known_share(&self, point: &Evidence, terms: &Terms, points: usize) -> f32 {
        let is_word = |family: FamilyId| self.group_of_family.get(family.index()).is_some_and(Option::is_some);
        let unknown = point.memberships.iter().filter(|word| is_word(word.family())).count() - terms.shares.len();
        let known: f32 = terms.shares.iter().map(|&(row, _)| self.rarities[row as usize]).sum();
        known / (known + unknown as f32 * rarity(points as f32, 1.0)).max(f32::MIN_POSITIVE)
    }

    pub fn rows(&self) -> usize {
        self.rarities.len()
    }

    pub fn word_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.iter().filter(|group| matches!(group.source, Source::Words { .. }))
    }

    /// Words have the rows up to this.
    pub fn word_rows(&self) -> usize {
        self.word_groups().last().map_or(0, |group| group.rows.end)
    }

    /// Pairs have the rows from this on.
    pub fn rows_before_pairs(&self) -> usize {
        self.groups.last().filter(|last| last.source == Source::Pairs).map_or(self.rows(), |pairs| pairs.rows.start)
    }

    pub fn reads_leads(&self) -> bool {
        self.groups.iter().any(|group| group.source == Source::Pairs)
    }

    #[inline]
    fn slot_of_word(&self, region: RegionId) -> Option<(u8, usize)> {
        let group = (*self.group_of_family.get(region.family().index())?)?;
        let slots = &self.groups[usize::from(group)].slots;
        let number = region.number() as usize;
        (number < slots.len()).then(|| (group, slots.start + number))
    }

    pub fn row_of_word(&self, region: RegionId) -> Option<u32> {
        self.index.row_of(self.slot_of_word(region)?.1)
    }

    /// The source of the term in this row, and its id there.
    pub fn term_at(&self, row: usize) -> Option<(Source, u32)> {
        let group = self.groups.iter().find(|group| group.rows.contains(&row))?;
        let id = group.slots.clone().position(|slot| self.index.row_of(slot) == Some(row as u32))?;
        Some((group.source, id as u32))
    }

    /// Replaces `terms` with the point's.
    pub fn weigh(&self, point: &Evidence, terms: &mut Terms) {
        weigh_words(self, point, terms);
        terms.coordinates = terms.values.len()..terms.values.len();
        terms.usual_squared_coordinates = 0.0;
        terms.squared_length_without_pairs = terms.squared_length;
        for group in self.groups.iter().filter(|group| !group.rows.is_empty()) {
            let first = terms.values.len();
            match group.source {
                Source::Words { .. } => continue,
                Source::Vector { spread, .. } => {
                    let Some((vector, factor)) = group.vector_of(point) else { continue };
                    let centred = |(row, value): (usize, &f32)| {
                        (row as u32, (factor * value - self.rarities[row]) * (group.length / spread))
                    };
                    terms.values.extend(group.rows.clone().zip(vector).map(centred));
                    terms.coordinates.end = terms.values.len();
                    terms.usual_squared_coordinates += group.length.powi(2);
                }
                Source::Pieces | Source::Pairs => {
                    group.hash_lead(point.lead, &mut terms.slots);
                    let rows = terms.slots.iter().filter_map(|&slot| self.index.row_of(slot as usize));
                    terms.values.extend(rows.map(|row| (row, self.rarities[row as usize])));
                    let length = terms.values[first..].iter().map(|(_, value)| value * value).sum::<f32>().sqrt();
                    for (_, value) in &mut terms.values[first..] {
                        *value *= group.length / length;
                    }
                }
            }
            if terms.values.len() > first {
                terms.squared_length += group.length.powi(2);
                if group.source != Source::Pairs {
                    terms.squared_length_without_pairs = terms.squared_length;
                }
            }
        }
    }

    #[inline(always)]
    fn weigh_words(&self, point: &Evidence, terms: &mut Terms) {
        let Terms { values, shares, positions, groups, totals, .. } = terms;
        values.clear();
        shares.clear();
        positions.clear();
        groups.clear();
        let most = point.memberships.len();
        values.reserve(most);
        shares.reserve(most);
        positions.reserve(most);
        groups.reserve(most);
        totals.clear();
        totals.resize(self.groups.len(), [0.0; 2]);
        for (position, word) in point.memberships.iter().enumerate() {
            let Some((group, slot)) = self.slot_of_word(word.region) else { continue };
            let Some(row) = self.index.row_of(slot) else { continue };
            let rarity = self.rarities[row as usize];
            // A count is damped. A weight under 1 is no count, and stays as it is.
            let value = rarity * if word.weight <= 1.0 { word.weight } else { 1.0 + word.weight.ln() };
            let share = rarity.sqrt();
            values.push((row, value));
            shares.push((row, share));
            positions.push(position as u32);
            groups.push(group);
            let [squares, sum] = &mut totals[usize::from(group)];
            *squares += value * value;
            *sum += share;
        }
        terms.squared_length = 0.0;
        for ([squares, sum], group) in totals.iter_mut().zip(&self.groups).filter(|([_, sum], _)| *sum > 0.0) {
            terms.squared_length += group.length.powi(2);
            *squares = group.length / squares.max(f32::MIN_POSITIVE).sqrt();
            *sum = sum.recip();
        }
        for (((_, value), (_, share)), &group) in values.iter_mut().zip(shares).zip(&*groups) {
            let [value_factor, share_factor] = totals[usize::from(group)];
            *value *= value_factor;
            *share *= share_factor;
        }
    }
}

/// Finding a word's row counts bits, which takes one instruction only on later processors.
#[multiversion(targets("x86_64+avx2+popcnt+bmi1+bmi2"))]
fn weigh_words(vocabulary: &Vocabulary, point: &Evidence, terms: &mut Terms) {
    vocabulary.weigh_words(point, terms);
}

impl Group {
    /// The point's vector in this group, and what it must be multiplied by.
    fn vector_of<'p>(&self, point: &Evidence<'p>) -> Option<(&'p [f32], f32)> {
        let Source::Vector { family, is_cosine, .. } = self.source else { return None };
        let (_, vector) = point.vectors.iter().find(|(own, _)| *own == family)?;
        let length = || vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        Some((vector, if is_cosine { (1.0 / length().max(1e-30)) as f32 } else { 1.0 }))
    }

    /// Replaces `slots` with those of the lead's distinct pieces or pairs.
    fn hash_lead(&self, lead: &str, slots: &mut Vec<u32>) {
        slots.clear();
        let mut add = |hash: u64| slots.push((self.slots.start + (hash as usize & (self.slots.len() - 1))) as u32);
        match self.source {
            Source::Pieces => hash_pieces(lead, &mut add),
            Source::Pairs => hash_pairs(lead, &mut add),
            Source::Words { .. } | Source::Vector { .. } => {}
        }
        slots.sort_unstable();
        slots.dedup();
    }
}

#[derive(Clone, Default)]
struct VectorMoments {
    votes: f64,
    sums: Vec<f64>,
    squares: f64,
}

impl VectorMoments {
    fn add(&mut self, vector: &[f32], factor: f32, vote: f32) {
        self.sums.resize(vector.len(), 0.0);
        self.votes += f64::from(vote);
        for (sum, &value) in self.sums.iter_mut().zip(vector) {
            let value = f64::from(factor * value);
            *sum += f64::from(vote) * value;
            self.squares += f64::from(vote) * value * value;
        }
    }

    fn means(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sum| sum / self.votes)
    }

    /// 0 if the vectors differ by no more than rounding.
    fn spread(&self) -> f32 {
        let mean_square = self.squares / self.votes.max(f64::MIN_POSITIVE);
        let variance = mean_square - self.means().map(|mean| mean * mean).sum::<f64>();
        if variance > 1e-13 * mean_square { variance.sqrt() as f32 } else { 0.0 }
    }
}

/// How many words the sample's leads hold, if its texts are short. Otherwise 0.
fn short_text_words(training: &Training, records: &Records, parts: &Parts) -> Result<usize> {
    if !parts.leads {
        return Ok(0);
    }
    let mut lengths = training.map_records(records, &|_, point| point.lead.split_ascii_whitespace().count())?;
    lengths.retain(|&length| length > 0);
    let short = lengths.iter().filter(|&&length| length < SHORT_TEXT).count();
    Ok(if 2 * short > lengths.len() { lengths.iter().sum() } else { 0 })
}
