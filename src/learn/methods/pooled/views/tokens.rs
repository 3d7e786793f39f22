//! Cuts text as it was written into runs of letters, runs of digits, line breaks and single marks.

use crate::base::byte_runs::{BLOCK, Runs, bits_where, padded};
use unicode_normalization::char::is_combining_mark;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TokenKind {
    Letters,
    /// One character of Chinese or Japanese, which are written without spaces.
    Ideograph,
    Digits,
    LineBreak,
    /// Punctuation, a symbol or an emoji.
    Mark,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    /// Its bytes, the first in the lowest place, or 0. Most tokens of up to eight ASCII characters have them here.
    pub packed: u64,
}

/// None for a space, and for what only modifies the character before it.
#[inline]
fn kind_of(character: char) -> Option<TokenKind> {
    Some(match character {
        'a'..='z' | 'A'..='Z' => TokenKind::Letters,
        '0'..='9' => TokenKind::Digits,
        '\n' => TokenKind::LineBreak,
        '!'..='~' => TokenKind::Mark,
        '\0'..='\u{a0}' | '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => return None,
        '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => TokenKind::Ideograph,
        _ if character.is_alphabetic() || is_combining_mark(character) => TokenKind::Letters,
        _ if character.is_numeric() => TokenKind::Digits,
        _ if character.is_whitespace() => return None,
        _ => TokenKind::Mark,
    })
}

/// Visits the tokens until `visit` says that it wants no more, and then returns false.
#[inline(always)]
pub(crate) fn each_token<'a>(mut text: &'a str, visit: &mut impl FnMut(Token<'a>) -> bool) -> bool {
    while !text.is_empty() {
        let mut taken = 0;
        // In other scripts a block would be read for every space.
        if text.as_bytes().first_chunk::<2>().is_some_and(|start| start.is_ascii()) {
            let Some(bytes) = each_ascii_token(text, visit) else { return false };
            taken = bytes;
        }
        if taken == 0 {
            let token;
            (token, taken) = first_token(text);
            if token.is_some_and(|token| !visit(token)) {
                return false;
            }
        }
        text = &text[taken..];
    }
    true
}

/// The token that a text starts with, unless it starts with a gap, and the length of either.
#[inline]
fn first_token(text: &str) -> (Option<Token<'_>>, usize) {
    let first = text.chars().next().unwrap_or_default();
    let mut end = first.len_utf8();
    let Some(kind) = kind_of(first) else { return (None, end) };
    if !matches!(kind, TokenKind::Mark | TokenKind::Ideograph) {
        end = text.len() - text[end..].trim_start_matches(|next| kind_of(next) == Some(kind)).len();
    }
    (Some(Token { kind, text: &text[..end], packed: 0 }), end)
}

/// Visits the tokens that end within one block of bytes, before any that is not ASCII. Returns the bytes taken, or none
/// if `visit` wants no more.
#[inline(always)]
fn each_ascii_token<'a>(text: &'a str, visit: &mut impl FnMut(Token<'a>) -> bool) -> Option<usize> {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    const KINDS: [TokenKind; 4] = [TokenKind::Mark, TokenKind::Letters, TokenKind::Digits, TokenKind::LineBreak];
    let block = padded(text.as_bytes());
    let letters = bits_where(&block, |byte| byte.is_ascii_alphabetic());
    let digits = bits_where(&block, |byte| byte.is_ascii_digit());
    let breaks = bits_where(&block, |byte| byte == b'\n');
    let marks = bits_where(&block, |byte| byte.is_ascii_graphic()) & !(letters | digits);
    let ascii_bytes = bits_where(&block, |byte| !byte.is_ascii()).trailing_zeros() as usize;
    let mut bytes = [0; BLOCK + 8];
    bytes[..BLOCK].copy_from_slice(&block);
    // Marks at even and at odd places make no runs.
    for run in Runs::of([letters, digits, breaks, marks & EVEN, marks & !EVEN]) {
        if run.end >= ascii_bytes {
            return Some(run.start.min(ascii_bytes));
        }
        let kind = KINDS[((letters | breaks) >> run.start & 1 | ((digits | breaks) >> run.start & 1) << 1) as usize];
        let eight = u64::from_le_bytes(*bytes[run.start..].first_chunk().expect("the block is padded"));
        let packed = if run.len() <= 8 { eight & u64::MAX >> (64 - 8 * run.len()) } else { 0 };
        if !visit(Token { kind, text: &text[run], packed }) {
            return None;
        }
    }
    Some(ascii_bytes.min(text.len()))
}

impl Token<'_> {
    /// Its characters in lower case, one for each.
    #[inline]
    pub fn folded(&self) -> impl Iterator<Item = char> {
        self.text.chars().map(|character| match character {
            '\0'..='\x7f' => character.to_ascii_lowercase(),
            _ => character.to_lowercase().next().unwrap_or(character),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_stay_whole_and_marks_stand_alone() {
        let mut found = Vec::new();
        each_token("Thé vert,  42x?!\n\n绿茶 ❤\u{fe0f} ", &mut |token| {
            found.push(token.text);
            true
        });
        assert_eq!(found, ["Thé", "vert", ",", "42", "x", "?", "!", "\n\n", "绿", "茶", "❤"]);
    }

    proptest::proptest! {
        #[test]
        fn blocks_give_the_tokens_that_single_steps_give(text in "([aZ]{1,12}|[07]{1,3}|[ \n!~\x7f\t]{1,3}|[ab]{70}|[é٣茶]){0,60}") {
            let mut wanted = Vec::new();
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let (token, length) = first_token(rest);
                wanted.extend(token);
                rest = &rest[length..];
            }
            let mut found = Vec::new();
            each_token(&text, &mut |token| {
                let bytes = token.packed.to_le_bytes();
                assert!(token.packed == 0 || bytes.split(|&byte| byte == 0).next() == Some(token.text.as_bytes()));
                found.push(Token { packed: 0, ..token });
                true
            });
            assert_eq!(found, wanted);
        }
    }
}
