//! The sample's terms as matrices, with a row for each point.

use super::ridge::TermView;
use super::vocabulary::{Terms, Vocabulary};
use crate::base::error::Result;
use crate::learn::methods::pooled::algebra::{Entry, Sparse};
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::training::Training;
use std::sync::Arc;

pub(crate) struct Corpus {
    pub vocabulary: Arc<Vocabulary>,
    /// The tf-idf values of all terms.
    pub values: Sparse,
    /// Each word's share of its family's words.
    pub shares: Sparse,
    /// For each point, what gives its `values` a length of 1, with its pairs and without. 0 if it has no term.
    pub unit_factors: Vec<f32>,
    pub unit_factors_without_pairs: Vec<f32>,
    /// For each point, the squared length that its coordinates have on average.
    pub usual_squared_coordinates: Vec<f32>,
    /// For each point, how much of its words' weight is in the vocabulary.
    pub known_shares: Vec<f32>,
    /// For each group of words, the median number that a point with any has.
    pub medians: Vec<f32>,
}

/// What gives a row of this squared length a length of 1, or 0 for an empty row.
#[inline]
pub(crate) fn unit_factor(squared_length: f32) -> f32 {
    if squared_length > f32::MIN_POSITIVE { squared_length.sqrt().recip() } else { 0.0 }
}

pub(crate) fn to_unit_length(values: &mut [f32]) {
    let factor = unit_factor(values.iter().map(|value| value * value).sum());
    for value in values {
        *value *= factor;
    }
}

impl Corpus {
    /// The rows have at most this many `entries`.
    pub fn new(training: &Training, records: &Records, vocabulary: Vocabulary, entries: usize) -> Result<Self> {
        let word_entries = if vocabulary.word_rows() > 0 { entries } else { 0 };
        let mut corpus = Self {
            values: Sparse::with_room(training.memory, entries, vocabulary.rows())?,
            shares: Sparse::with_room(training.memory, word_entries, vocabulary.word_rows())?,
            vocabulary: Arc::new(vocabulary),
            unit_factors: Vec::new(),
            unit_factors_without_pairs: Vec::new(),
            usual_squared_coordinates: Vec::new(),
            known_shares: Vec::new(),
            medians: Vec::new(),
        };
        let vocabulary = Arc::clone(&corpus.vocabulary);
        let mut lengths = vec![Vec::new(); vocabulary.word_groups().count()];
        training.each_block(records, &|block| Weighed::of(training, records, block, &vocabulary), &mut |block| {
            let mut entries = &block.entries[..];
            for point in block.points {
                let [values, shares] =
                    point.entries.map(|count| entries.split_off(..count).expect("they were counted"));
                let vote = training.votes[corpus.values.rows()];
                corpus.values.push_row(values);
                corpus.shares.push_row(shares);
                corpus.unit_factors.push(point.unit_factor);
                corpus.unit_factors_without_pairs.push(point.unit_factor_without_pairs);
                corpus.usual_squared_coordinates.push(point.usual_squared_coordinates);
                corpus.known_shares.push(point.known_share);
                for (lengths, group) in lengths.iter_mut().zip(vocabulary.word_groups()) {
                    let rows = group.rows.start as u32..group.rows.end as u32;
                    let length = shares.iter().filter(|share| rows.contains(&share.column)).count();
                    if length > 0 {
                        lengths.push((length as u32, vote));
                    }
                }
            }
        })?;
        corpus.medians = lengths.into_iter().map(weighted_median).collect();
        Ok(corpus)
    }

    pub fn with_pairs(&self) -> TermView<'_> {
        TermView { values: &self.values, point_factors: &self.unit_factors, end: self.vocabulary.rows() }
    }

    pub fn without_pairs(&self) -> TermView<'_> {
        let end = self.vocabulary.rows_before_pairs();
        TermView { values: &self.values, point_factors: &self.unit_factors_without_pairs, end }
    }

    pub fn has_words(&self) -> bool {
        self.vocabulary.word_rows() > 0
    }
}

/// One block of the records, as a thread has weighed it.
#[derive(Default)]
struct Weighed {
    points: Vec<WeighedPoint>,
    /// Each point's values, and then its shares.
    entries: Vec<Entry>,
}

/// A point's part of each list of the [`Corpus`].
struct WeighedPoint {
    /// How many values and how many shares it has.
    entries: [usize; 2],
    unit_factor: f32,
    unit_factor_without_pairs: f32,
    usual_squared_coordinates: f32,
    known_share: f32,
}

impl Weighed {
    fn of(training: &Training, records: &Records, block: usize, vocabulary: &Vocabulary) -> Result<Self> {
        let mut weighed = Self::default();
        let mut terms = Terms::default();
        records.each_in(block, &mut |_, point| {
            vocabulary.weigh(point, &mut terms);
            let entries = terms.values.iter().chain(&terms.shares);
            weighed.entries.extend(entries.map(|&(column, value)| Entry { column, value }));
            weighed.points.push(WeighedPoint {
                entries: [terms.values.len(), terms.shares.len()],
                unit_factor: unit_factor(terms.squared_length),
                unit_factor_without_pairs: unit_factor(terms.squared_length_without_pairs),
                usual_squared_coordinates: terms.usual_squared_coordinates,
                known_share: vocabulary.known_share(point, &terms, training.points.len()),
            });
        })?;
        Ok(weighed)
    }
}

/// Of lengths that each have a vote. 1 if there are none.
fn weighted_median(mut lengths: Vec<(u32, f32)>) -> f32 {
    lengths.sort_by_key(|&(length, _)| length);
    let mut left: f32 = lengths.iter().map(|(_, vote)| vote).sum::<f32>() / 2.0;
    for (length, vote) in lengths {
        left -= vote;
        if left <= 0.0 {
            return length as f32;
        }
    }
    1.0
}
