//! How a text is written, whatever it is about: its commonest words, its marks, and the shapes of all other words.

use super::prelude::*;
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::sample::Records;
use crate::learn::methods::pooled::views::*;
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use std::cell::Cell;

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

#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
struct StyleView {
    /// The keys of the commonest words.
    common: HashSet<u64>,
}

impl From<Vec<u64>> for StyleView {
    fn from(keys: Vec<u64>) -> Self {
        Self { common: keys.into_iter().collect() }
    }
}

impl From<StyleView> for Vec<u64> {
    fn from(view: StyleView) -> Self {
        let mut keys = Self::from_iter(view.common);
        keys.sort_unstable();
        keys
    }
}

/// What a token counts as.
#[derive(Clone, Copy)]
enum Shape<'a> {
    Itself(&'a str),
    Start,
    LineBreak,
    Number,
    Word,
    Capitalised,
    Capitals,
}

impl Shape<'_> {
    fn in_words(self) -> String {
        match self {
            Self::Itself(text) => return format!("“{}”", text.to_lowercase()),
            Self::Start => "the start",
            Self::LineBreak => "a line break",
            Self::Number => "a number",
            Self::Word => "a rarer word",
            Self::Capitalised => "a capitalised word",
            Self::Capitals => "a word in capitals",
        }
        .to_owned()
    }
}

/// FNV-1a, over the characters in lower case.
#[inline]
fn key_of(token: Token) -> u64 {
    token
        .folded()
        .fold(0xcbf2_9ce4_8422_2325, |key, character| (key ^ u64::from(character)).wrapping_mul(0x100_0000_01b3))
}

#[inline]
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
        Ok(Self { common: words.into_iter().take(COMMON_WORDS).map(|(_, key)| key).collect() })
    }

    #[inline]
    fn shape_of<'a>(&self, token: Token<'a>) -> (u64, Shape<'a>) {
        match token.kind {
            TokenKind::LineBreak => return (1, Shape::LineBreak),
            TokenKind::Digits => return (2, Shape::Number),
            _ => {}
        }
        let key = key_of(token);
        if token.kind == TokenKind::Mark || self.common.contains(&key) {
            return (key, Shape::Itself(token.text));
        }
        let mut capitals = token.text.chars().map(char::is_uppercase);
        if capitals.next() != Some(true) {
            (3, Shape::Word)
        } else if capitals.next() == Some(true) && capitals.all(|is_capital| is_capital) {
            (4, Shape::Capitals)
        } else {
            (5, Shape::Capitalised)
        }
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
        let mut before = (0, Shape::Start);
        each_token_of(point, |token| {
            let (key, shape) = self.shape_of(token);
            emit(Term::once(SINGLES, mix(key, 0)), &|| Reason::Feature(shape.in_words()));
            let pair = || Reason::Feature(format!("{}, then {}", before.1.in_words(), shape.in_words()));
            emit(Term::once(PAIRS, mix(before.0, key)), &pair);
            before = (key, shape);
        });
    }
}
