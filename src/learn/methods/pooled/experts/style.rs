//! How a text is written, whatever it is about: its commonest words, its marks, and the shapes of all other words.

use super::prelude::*;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::views::*;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::hint::select_unpredictable;

/// So many of the sample's commonest words stand for themselves.
const COMMON_WORDS: usize = 500;
/// They are counted in the first texts of the sample, until those have had this many words.
const COUNTED_WORDS: usize = 400_000;
const PENALTY: f64 = 1.0;
const SINGLES: usize = 0;
const PAIRS: usize = 1;

pub(super) struct Style;

impl Expert for Style {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Style
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_texts
    }

    fn standing(&self) -> Standing {
        Standing { anchor_weight: 0.3, is_costly: true, ..Standing::OPTIONAL }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(fit_view(PENALTY, StyleView::learn))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<ViewRidge<StyleView>>(section)
    }
}

/// The keys of the commonest words, as a set that is searched without a branch.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
struct StyleView {
    /// In the order of their buckets, and then `fullest` zeros.
    keys: Vec<u64>,
    /// Where each bucket starts.
    starts: Vec<u16>,
    /// The most keys in a bucket.
    fullest: usize,
}

const BUCKET_BITS: u32 = 12;

#[inline]
fn bucket_of(key: u64) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize
}

impl From<Vec<u64>> for StyleView {
    fn from(mut keys: Vec<u64>) -> Self {
        keys.sort_unstable_by_key(|&key| bucket_of(key));
        let starts = (0..1 << BUCKET_BITS).map(|bucket| keys.partition_point(|&key| bucket_of(key) < bucket) as u16);
        let starts = starts.collect();
        let fullest = keys.chunk_by(|&a, &b| bucket_of(a) == bucket_of(b)).map(<[u64]>::len).max().unwrap_or(0);
        keys.resize(keys.len() + fullest, 0);
        Self { keys, starts, fullest }
    }
}

impl From<StyleView> for Vec<u64> {
    fn from(StyleView { mut keys, fullest, .. }: StyleView) -> Self {
        keys.truncate(keys.len() - fullest);
        keys.sort_unstable();
        keys
    }
}

/// The keys of the tokens that count only by their shape.
const START: u64 = 0;
const LINE_BREAK: u64 = 1;
const NUMBER: u64 = 2;
const WORD: u64 = 3;
const CAPITALS: u64 = 4;
const CAPITALISED: u64 = 5;

fn in_words(key: u64, text: &str) -> String {
    match key {
        START => "the start",
        LINE_BREAK => "a line break",
        NUMBER => "a number",
        WORD => "a rarer word",
        CAPITALS => "a word in capitals",
        CAPITALISED => "a capitalised word",
        _ => return format!("“{}”", text.to_lowercase()),
    }
    .to_owned()
}

/// The token in lower case: packed if it has up to eight ASCII characters, and else its FNV-1a hash.
#[inline(always)]
fn key_of(token: Token) -> u64 {
    if token.packed != 0 {
        return token.packed | select_unpredictable(token.kind == TokenKind::Letters, capitals_of(token.packed), 0);
    }
    let characters = token.folded().map(u64::from);
    if token.text.len() <= 8 && token.text.is_ascii() {
        return characters.enumerate().map(|(place, character)| character << (8 * place)).sum();
    }
    characters.fold(0xcbf2_9ce4_8422_2325, |key, character| (key ^ character).wrapping_mul(0x100_0000_01b3))
}

/// For packed ASCII letters, the bit that would turn each capital into lower case.
#[inline(always)]
fn capitals_of(letters: u64) -> u64 {
    letters >> 1 & !letters & 0x2020_2020_2020_2020
}

/// The shape of a word that does not stand for itself.
#[inline(always)]
fn shape_of(word: Token) -> u64 {
    let (starts_with_capital, is_all_capitals) = match word.packed {
        0 => (word.text.starts_with(char::is_uppercase), word.text.chars().all(char::is_uppercase)),
        packed => (capitals_of(packed) & 0xff != 0, packed & 0x2020_2020_2020_2020 == 0),
    };
    let is_one_letter = if word.packed == 0 { word.text.chars().nth(1).is_none() } else { word.packed < 0x100 };
    let capitalised = select_unpredictable(is_all_capitals & !is_one_letter, CAPITALS, CAPITALISED);
    select_unpredictable(starts_with_capital, capitalised, WORD)
}

#[inline(always)]
fn each_token_of<'a>(point: &Evidence<'a>, mut visit: impl FnMut(Token<'a>)) {
    let Some(kept) = point.text else { return };
    for part in [kept.title.as_str(), if kept.title.is_empty() { "" } else { "\n" }, &kept.text] {
        each_token(part, &mut |token| {
            visit(token);
            true
        });
    }
}

impl StyleView {
    fn learn(records: &Records) -> Result<Self> {
        // For each word, the last text that had it and the number of texts.
        let mut words: HashMap<u64, (u32, u32)> = HashMap::new();
        let counted = Cell::new(0);
        records.each_wanted(&|_| counted.get() < COUNTED_WORDS, &mut |row, point| {
            each_token_of(point, |token| {
                if matches!(token.kind, TokenKind::Letters | TokenKind::Ideograph) {
                    let (last, texts) = words.entry(key_of(token)).or_insert((u32::MAX, 0));
                    *texts += u32::from(std::mem::replace(last, row as u32) != row as u32);
                    counted.update(|counted| counted + 1);
                }
            });
        })?;
        let mut words = Vec::from_iter(words.into_iter().map(|(key, (_, texts))| (std::cmp::Reverse(texts), key)));
        words.sort_unstable();
        Ok(Vec::from_iter(words.into_iter().take(COMMON_WORDS).map(|(_, key)| key)).into())
    }

    #[inline(always)]
    fn is_common(&self, key: u64) -> bool {
        let near = &self.keys[self.starts[bucket_of(key)].into()..][..self.fullest];
        near.iter().fold(false, |is_found, &own| is_found | (own == key))
    }

    /// The key of the token itself, or of its shape.
    #[inline(always)]
    fn counts_as(&self, token: Token) -> u64 {
        let own = key_of(token);
        let word = select_unpredictable(self.is_common(own), own, shape_of(token));
        // In the order of `TokenKind`.
        [word, word, NUMBER, LINE_BREAK, own][token.kind as usize]
    }
}

impl View for StyleView {
    const NEEDS: Needs = Needs::TEXT;

    fn groups(&self) -> Vec<Group> {
        vec![
            Group { slots: 1 << 18, weighting: Weighting::RootOfCount, length: 1.0 },
            Group { slots: HASHED_SLOTS / 2, weighting: Weighting::TfIdf, length: 1.0 },
        ]
    }

    #[inline]
    fn terms(&self, point: &Evidence, mut emit: impl FnMut(Term, &dyn Fn() -> Reason)) {
        let mut key_before = START;
        let mut text_before = "";
        each_token_of(point, |token| {
            let key = self.counts_as(token);
            let name = || in_words(key, token.text);
            emit(Term::once(SINGLES, mix(key, 0)), &|| Reason::Feature(name()));
            let pair = || Reason::Feature(format!("{}, then {}", in_words(key_before, text_before), name()));
            emit(Term::once(PAIRS, mix(key_before, key)), &pair);
            key_before = key;
            text_before = token.text;
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_packed_token_counts_as_its_text_does(text in "([aAzZ]{1,9}|[ \n7@\\[`{]){0,40}") {
            let key = |text| key_of(Token { kind: TokenKind::Letters, text, packed: 0 });
            let view = StyleView::from(vec![key("a"), key("az"), key("zz")]);
            assert!(view.is_common(key("AZ")) && !view.is_common(key("za")));
            each_token(&text, &mut |token| {
                assert_eq!(view.counts_as(token), view.counts_as(Token { packed: 0, ..token }), "{token:?}");
                true
            });
        }
    }
}
