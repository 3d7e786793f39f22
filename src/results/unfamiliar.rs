//! Counts the new pages that are unlike all labelled ones, and warns when a model has gone stale.

use super::{Summary, counted, grouped};
use crate::store::Verdict;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A few pages of any corpus are unfamiliar. It takes this share, and this many, for a warning.
const NOTABLE_SHARE: f64 = 0.1;
const NOTABLE_PAGES: u64 = 5;
const MOST_WORDS_SHOWN: usize = 8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Unfamiliar {
    pub read: u64,
    pub count: u64,
    /// The new words of the unfamiliar pages with the least hashes, which any number of workers finds alike.
    sample: BTreeMap<u64, Vec<String>>,
}

impl Unfamiliar {
    pub const MOST_SAMPLED: usize = 100;
    pub const MOST_WORDS_KEPT: usize = 300;

    pub fn add(&mut self, verdict: Verdict) {
        self.read += 1;
        self.count += u64::from(verdict.is_unfamiliar());
    }

    /// Offers an unfamiliar page, by its hash, for the warning to name its distinct `words`.
    pub fn offer(&mut self, hash: u64, words: impl FnOnce() -> Vec<String>) {
        let has_room = self.sample.len() < Self::MOST_SAMPLED;
        if (has_room || self.sample.last_key_value().is_some_and(|(&last, _)| hash < last))
            && !self.sample.contains_key(&hash)
        {
            self.sample.insert(hash, words().into_iter().take(Self::MOST_WORDS_KEPT).collect());
            if self.sample.len() > Self::MOST_SAMPLED {
                self.sample.pop_last();
            }
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.read += other.read;
        self.count += other.count;
        for (hash, words) in other.sample {
            self.offer(hash, || words);
        }
        self
    }

    /// None before any page.
    pub fn share(&self) -> Option<f64> {
        (self.read > 0).then(|| self.count as f64 / self.read as f64)
    }

    pub fn is_notable(&self) -> bool {
        self.count >= NOTABLE_PAGES && self.share() >= Some(NOTABLE_SHARE)
    }

    /// Lets the pages so far count as about this many, so that later ones soon outweigh them.
    pub fn fade_to(&mut self, pages: u64) {
        self.count = (self.share().unwrap_or(0.0) * pages as f64).round() as u64;
        self.read = pages;
        self.sample.clear();
    }

    pub fn warning(&self) -> Option<String> {
        let share = self.share().filter(|_| self.is_notable())?;
        let words = self.commonest_words().join(", ");
        let words = if words.is_empty() { words } else { format!(", with words such as {words}") };
        Some(format!(
            "{:.0}% of the new pages are unlike the labelled ones{words}; their labels are guesses. Label some of \
             them: in a store that holds them, `inforeg suggest` offers them",
            100.0 * share
        ))
    }

    fn commonest_words(&self) -> Vec<&str> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for word in self.sample.values().flatten() {
            *counts.entry(word).or_default() += 1;
        }
        let mut words = Vec::from_iter(counts.keys().copied().filter(|word| word.chars().all(char::is_alphabetic)));
        words.sort_by_key(|word| Reverse(counts[word]));
        words.truncate(MOST_WORDS_SHOWN);
        words
    }
}

impl Summary {
    /// The share is null if no new point was read, or if the solution cannot tell.
    pub(crate) fn add_unfamiliar(&mut self, unfamiliar: &Unfamiliar, tells: bool) {
        let Unfamiliar { read, count, .. } = *unfamiliar;
        self.extra.insert("unfamiliar_share".to_owned(), unfamiliar.share().filter(|_| tells).into());
        if tells && count > 0 {
            self.lines.push(format!("unfamiliar {} of {}", grouped(count), counted(read, "new page")));
            self.tally.warnings.extend(unfamiliar.warning());
        }
    }
}
