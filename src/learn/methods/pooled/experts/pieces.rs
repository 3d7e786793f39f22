//! Character 4-grams of a text's first words, and its marks and emoji. They join a word's forms, and survive typos.

use super::prelude::*;
use crate::base::byte_runs::{BLOCK, bits_where};
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::views::*;
use serde::{Deserialize, Serialize};

const FIRST_TOKENS: usize = 400;
/// A shorter stretch of ASCII between other characters is read with them.
const LEAST_ASCII: usize = 32;
const PENALTY: f64 = 1.0;

pub(super) struct Pieces;

impl Expert for Pieces {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Pieces
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_texts
    }

    fn standing(&self) -> Standing {
        Standing { anchor_weight: 0.3, is_costly: true, ..Standing::OPTIONAL }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(fit_view(PENALTY, |_| Ok(PiecesView)))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<ViewRidge<PiecesView>>(section)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct PiecesView;

impl View for PiecesView {
    const NEEDS: Needs = Needs::TEXT;

    fn groups(&self) -> Vec<Group> {
        vec![Group { slots: HASHED_SLOTS, weighting: Weighting::TfIdf, length: 1.0 }]
    }

    /// Menus are left out, as they are the same on all pages of a site.
    #[inline]
    fn terms(&self, point: &Evidence, emit: impl FnMut(Term, &dyn Fn() -> Reason)) {
        let Some(kept) = point.text else { return };
        let mut cutter = Cutter { tokens_left: FIRST_TOKENS, emit };
        cutter.text(&kept.title);
        if kept.link_lines.is_empty() {
            cutter.text(&kept.text);
        } else {
            kept.prose().for_each(|block| cutter.text(block));
        }
    }
}

/// Emits pieces until it has read enough tokens. A piece is four characters of 32 bits each, with a word's ends marked.
struct Cutter<E> {
    tokens_left: usize,
    emit: E,
}

fn reason(token: &str) -> Reason {
    Reason::Feature(format!("“{}”", token.to_lowercase()))
}

impl<E: FnMut(Term, &dyn Fn() -> Reason)> Cutter<E> {
    fn text(&mut self, mut text: &str) {
        while self.tokens_left > 0 && !text.is_empty() {
            let mut other = encoding_rs::Encoding::ascii_valid_up_to(text.as_bytes());
            if other == text.len() {
                return self.ascii(text);
            } else if other >= LEAST_ASCII {
                let ascii = text[..other].trim_end_matches(|last: char| last.is_ascii_alphanumeric());
                self.ascii(ascii);
                text = &text[ascii.len()..];
                other -= ascii.len();
            }
            let end = other + text.bytes().skip(other).take_while(|byte| !byte.is_ascii_whitespace()).count();
            self.any_script(&text[..end]);
            text = &text[end..];
        }
    }

    fn any_script(&mut self, text: &str) {
        each_token(text, &mut |token| {
            if self.tokens_left == 0 {
                return false;
            }
            let mut emit = |window: u128| {
                (self.emit)(Term::once(0, mix((window >> 64) as u64, window as u64)), &|| reason(token.text));
            };
            match token.kind {
                TokenKind::LineBreak => return true,
                TokenKind::Digits => {}
                TokenKind::Mark | TokenKind::Ideograph => token.folded().map(u128::from).for_each(emit),
                TokenKind::Letters => {
                    let mut window = u128::from('<');
                    for (position, character) in token.folded().enumerate() {
                        window = window << 32 | u128::from(character);
                        if position >= 2 {
                            emit(window);
                        }
                    }
                    emit(window << 32 | u128::from('>'));
                }
            }
            self.tokens_left -= 1;
            true
        });
    }

    /// The same for ASCII, a block at a time and with no branch for each word.
    fn ascii(&mut self, text: &str) {
        for start in (0..text.len()).step_by(BLOCK) {
            let block = Block::at(text.as_bytes(), start);
            let mut pieces = block.pieces;
            let tokens = block.token_starts.count_ones() as usize;
            if tokens > self.tokens_left {
                let surplus = (0..self.tokens_left).fold(block.token_starts, |starts, _| starts & (starts - 1));
                pieces &= (1 << surplus.trailing_zeros()) - 1;
            }
            while pieces != 0 {
                let at = pieces.trailing_zeros() as usize % BLOCK;
                pieces &= pieces - 1;
                let pair = |first: usize| {
                    u64::from(block.characters[first][at]) << 32 | u64::from(block.characters[first + 1][at])
                };
                (self.emit)(Term::once(0, mix(pair(0), pair(2))), &|| reason(token_at(text, start + at)));
            }
            if tokens > self.tokens_left {
                self.tokens_left = 0;
                return;
            }
            self.tokens_left -= tokens;
        }
    }
}

/// The word or mark that has this byte of an ASCII text.
fn token_at(text: &str, at: usize) -> &str {
    let is_letter = |character: char| character.is_ascii_alphabetic();
    if !text[at..].starts_with(is_letter) {
        return &text[at..=at];
    }
    &text[text[..at].trim_end_matches(is_letter).len()..text.len() - text[at..].trim_start_matches(is_letter).len()]
}

/// A block of ASCII text, with a bit for each of its bytes.
struct Block {
    token_starts: u64,
    /// The marks, the words of one letter, and all letters of other words but the first.
    pieces: u64,
    /// The four characters of the piece at each byte.
    characters: [[u8; BLOCK]; 4],
}

impl Block {
    #[inline(always)]
    fn at(text: &[u8], start: usize) -> Self {
        // The block with two bytes before it and one after.
        let around: [u8; BLOCK + 3] =
            start.checked_sub(2).and_then(|first| text[first..].first_chunk().copied()).unwrap_or_else(|| {
                let mut around = [0; BLOCK + 3];
                let present = &text[start.saturating_sub(2)..text.len().min(start + BLOCK + 1)];
                around[2 - start.min(2)..][..present.len()].copy_from_slice(present);
                around
            });
        let shifted = |by: usize| -> &[u8; BLOCK] { around[by..].first_chunk().expect("the block is within them") };
        // With masks, since the compiler turns a choice into a branch here and then takes one byte at a time.
        let mask = |byte: u8| u8::from((byte | 0x20).wrapping_sub(b'a') < 26).wrapping_neg();
        let letter_or = |byte: u8, end: u8| (byte | 0x20) & mask(byte) | end & !mask(byte);
        let mut characters = [[0; BLOCK]; 4];
        for at in 0..BLOCK {
            let is_letter = mask(around[at + 2]);
            characters[0][at] = is_letter & mask(around[at + 1]) & letter_or(around[at], b'<');
            characters[1][at] = is_letter & letter_or(around[at + 1], b'<');
            characters[2][at] = letter_or(around[at + 2], 0);
            characters[3][at] = is_letter & letter_or(around[at + 3], b'>') | !is_letter & around[at + 2];
        }
        let letters = |by: usize| bits_where(shifted(by), |byte| byte.is_ascii_alphabetic());
        let digits = |by: usize| bits_where(shifted(by), |byte| byte.is_ascii_digit());
        let marks = bits_where(shifted(2), |byte| byte.is_ascii_graphic()) & !(letters(2) | digits(2));
        Self {
            token_starts: marks | letters(2) & !letters(1) | digits(2) & !digits(1),
            pieces: marks | letters(2) & (letters(1) | !letters(3)),
            characters,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn blocks_give_the_pieces_that_tokens_give(
            text in "(([aZq]{1,9}|[07]{1,3}|[ \n!~\x7f]{1,2}|[ab]{70}){0,40}[é٣茶]?){0,4}",
            tokens in 0..150usize,
        ) {
            let cut = |is_in_blocks: bool| {
                let mut found = Vec::new();
                let emit = |term: Term, reason: &dyn Fn() -> Reason| {
                    let Reason::Feature(name) = reason() else { panic!("a piece is no membership") };
                    found.push((term.key, name));
                };
                let mut cutter = Cutter { tokens_left: tokens, emit };
                if is_in_blocks { cutter.text(&text) } else { cutter.any_script(&text) }
                (cutter.tokens_left, found)
            };
            assert_eq!(cut(true), cut(false));
        }
    }
}
