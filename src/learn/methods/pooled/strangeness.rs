//! Tells a page on a subject that no label covers, by how many of its words stand on no labelled page.
//!
//! The experts' scores cannot show that: they come from the few words that such a page shares with the others.

use super::features::TermModel;
use super::sample::Records;
use super::training::Training;
use super::words::vocabulary::Terms;
use crate::base::error::Result;
use crate::base::ids::FamilyId;
use crate::learn::methods::Evidence;
use serde::{Deserialize, Serialize};

/// Each page counts as if it had this many more known words, so that a short one is not strange by chance.
const ADDED_WORDS: usize = 5;
/// With fewer pages without a label, nothing shows what is usual.
const LEAST_PAGES: usize = 100;
/// From this many on, the labelled pages show it too.
const LEAST_LABELLED: usize = 40;
/// A strange page's share lies this many interquartile ranges above the median, and above this part of the labelled.
const RANGES: f32 = 3.0;
const OF_LABELLED: f32 = 0.97;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Strangeness {
    body: FamilyId,
    /// The largest share of unknown words that a familiar page has.
    limit: f32,
}

/// For each word of the page's body, its row in the vocabulary if it has one.
fn rows<'a>(terms: &'a TermModel, page: &'a Evidence, body: FamilyId) -> impl Iterator<Item = Option<u32>> {
    let words = page.memberships.iter().filter(move |word| word.family() == body);
    words.map(|word| terms.vocabulary.row_of_word(word.region))
}

fn unknown_share(terms: &TermModel, page: &Evidence, body: FamilyId, is_known: impl Fn(u32) -> bool) -> f32 {
    let mut all = page.unseen_words;
    let mut known = 0;
    for row in rows(terms, page, body) {
        all += 1;
        known += usize::from(row.is_some_and(&is_known));
    }
    share_of_unknown(all, known)
}

fn share_of_unknown(all: usize, known: usize) -> f32 {
    (all - known) as f32 / (all + ADDED_WORDS) as f32
}

impl Strangeness {
    /// Also returns the sample's strange rows. None if there are too few pages to tell.
    pub fn fit(
        training: &Training,
        records: &Records,
        terms: &TermModel,
        body: FamilyId,
    ) -> Result<Option<(Self, Vec<usize>)>> {
        if terms.likenesses.as_ref().is_none_or(|likenesses| likenesses.width < 2) {
            return Ok(None);
        }
        let mut is_example = vec![false; training.points.len()];
        for example in &training.examples {
            is_example[example.row] = true;
        }
        let mut counts = vec![0_u8; terms.vocabulary.word_rows()];
        records.each_wanted(&|row| is_example[row], &mut |_, page| {
            for row in rows(terms, page, body).flatten() {
                counts[row as usize] = counts[row as usize].saturating_add(1);
            }
        })?;
        // A labelled page is judged by the other labelled pages.
        let shares = training.map_records(records, &|row, page| {
            unknown_share(terms, page, body, |word| counts[word as usize] > u8::from(is_example[row]))
        })?;
        let sorted = |wanted: bool| {
            let has_words = |&row: &usize| is_example[row] == wanted && (wanted || training.points[row].is_reached());
            let mut own = Vec::from_iter((0..shares.len()).filter(has_words).map(|row| shares[row]));
            own.sort_unstable_by(f32::total_cmp);
            own
        };
        let [others, labelled] = [false, true].map(sorted);
        if others.len() < LEAST_PAGES || labelled.is_empty() {
            return Ok(None);
        }
        let at = |sorted: &[f32], part: f32| sorted[(part * sorted.len() as f32) as usize];
        // Where nearly all words are known, the range is 0, and a few new ones must not count.
        let fence =
            |sorted: &[f32], ranges: f32| at(sorted, 0.5) + ranges * (at(sorted, 0.75) - at(sorted, 0.25)).max(0.08);
        let mut limit = fence(&others, RANGES);
        // A new subject on over a quarter of the pages widens their range, and not that of the labelled ones.
        let are_own = training.examples.iter().all(|it| !it.is_stand_in && !training.points[it.row].is_example());
        if are_own && labelled.len() >= LEAST_LABELLED {
            limit = limit.min(fence(&labelled, RANGES + 0.5));
        }
        let limit = limit.max(at(&labelled, OF_LABELLED));
        let strange = (0..shares.len()).filter(|&row| !is_example[row] && shares[row] > limit);
        Ok(Some((Self { body, limit }, strange.collect())))
    }

    pub fn holds_for(self, terms: &TermModel, page: &Evidence, row: &Terms) -> bool {
        let Some(likenesses) = &terms.likenesses else { return false };
        // A word that no labelled page has is equally unlike every class.
        let is_known = |word: u32| {
            let row = likenesses.values.row(word as usize);
            row.iter().any(|&likeness| likeness != row[0]) || half::bf16::from_bits(row[0]).to_f32() > -0.01
        };
        let all = page.unseen_words + page.memberships.iter().filter(|word| word.family() == self.body).count();
        // The commonest words come first, and most pages are familiar long before their last.
        let mut known = 0;
        for (&(word, _), &position) in row.shares.iter().zip(&row.positions) {
            known += usize::from(page.memberships[position as usize].family() == self.body && is_known(word));
            if share_of_unknown(all, known) <= self.limit {
                return false;
            }
        }
        share_of_unknown(all, known) > self.limit
    }
}
