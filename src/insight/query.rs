//! What a query asks of a page's text as it was written, and the passage that shows why the page matched.
//!
//! The index knows a number only by its length, Chinese only by pairs of characters, and no order of words.

use icu_properties::CodePointMapData;
use icu_properties::props::LineBreak;
use memchr::memmem;

const PASSAGE_CHARACTERS: usize = 240;
/// So many characters come before the match.
const LEAD_CHARACTERS: usize = 60;

/// All in lower case.
pub(crate) struct TextQuery {
    /// The runs of words that a page must have: each phrase in quotes, each number and each lone Chinese character.
    pub(super) literals: Vec<Vec<String>>,
    words: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum CharacterKind {
    Gap,
    Digit,
    Letter,
    /// Of a script that is written without spaces.
    Unspaced,
}

impl CharacterKind {
    fn of(character: char) -> Self {
        if character.is_numeric() {
            return Self::Digit;
        }
        if !character.is_alphabetic() {
            return Self::Gap;
        }
        if character.is_ascii() {
            return Self::Letter;
        }
        match CodePointMapData::<LineBreak>::new().get(character) {
            LineBreak::Ideographic | LineBreak::ConditionalJapaneseStarter | LineBreak::ComplexContext => {
                Self::Unspaced
            }
            _ => Self::Letter,
        }
    }
}

impl TextQuery {
    pub fn parse(query: &str) -> Self {
        let mut parsed = Self { literals: Vec::new(), words: Vec::new() };
        for (position, part) in lower_case(query).split(['"', '“', '”']).enumerate() {
            let words = words_in(part);
            if position % 2 == 1 && !words.is_empty() {
                parsed.literals.push(words);
                continue;
            }
            for word in words {
                match word.chars().next().map(CharacterKind::of) {
                    Some(CharacterKind::Digit) => parsed.literals.push(vec![word]),
                    Some(CharacterKind::Unspaced) if word.chars().count() == 1 => parsed.literals.push(vec![word]),
                    _ => parsed.words.push(word),
                }
            }
        }
        parsed
    }

    /// The words that the index must have for a page with the literals. A lone character may be part of any pair.
    pub(super) fn indexed_words(&self) -> String {
        let is_lone = |word: &str| word.chars().map(CharacterKind::of).eq([CharacterKind::Unspaced]);
        Vec::from_iter(self.literals.iter().flatten().map(String::as_str).filter(|word| !is_lone(word))).join(" ")
    }

    /// None unless the page has every literal. One in the title is worth most.
    pub(super) fn score(&self, title: &str, id: &str, text: &str) -> Option<f32> {
        let fields = [(title, 6.0), (id, 2.0), (text, 1.0)].map(|(field, worth)| (lower_case(field), worth));
        let worth = |literal: &Vec<String>| {
            let holders = fields.iter().filter(|(field, _)| find(literal, field).is_some());
            holders.map(|(_, worth)| *worth).reduce(|sum: f32, worth| sum + worth)
        };
        self.literals.iter().map(worth).sum()
    }

    /// The part of `text` around its first literal, or else around the longest word of the query that it has.
    pub fn passage(&self, text: &str) -> Option<String> {
        let lower = lower_case(text);
        let mut words = Vec::from_iter(self.words.chunks(1));
        words.sort_by_key(|word| std::cmp::Reverse(word[0].len()));
        let found = self.literals.iter().map(Vec::as_slice).chain(words).find_map(|run| find(run, &lower))?;
        let mut start = text[..found].char_indices().rev().nth(LEAD_CHARACTERS).map_or(0, |(start, _)| start);
        if start > 0 {
            start += text[start..found].find([' ', '\n']).unwrap_or(0);
        }
        let passage: String = text[start..].chars().take(PASSAGE_CHARACTERS).collect();
        let before = if start > 0 { "…" } else { "" };
        let after = if start + passage.len() < text.len() { "…" } else { "" };
        Some(format!("{before}{}{after}", Vec::from_iter(passage.split_whitespace()).join(" ")))
    }
}

/// Each character keeps its length, so that a position in the result is one in `text` too.
fn lower_case(text: &str) -> String {
    let mut lower = text.to_ascii_lowercase();
    let mut at = 0;
    loop {
        at += encoding_rs::Encoding::ascii_valid_up_to(&text.as_bytes()[at..]);
        let Some(own) = text[at..].chars().next() else { return lower };
        let end = at + own.len_utf8();
        if let Some(small) = own.to_lowercase().next().filter(|&small| small != own && small.len_utf8() == end - at) {
            lower.replace_range(at..end, small.encode_utf8(&mut [0; 4]));
        }
        at = end;
    }
}

fn words_in(text: &str) -> Vec<String> {
    let characters = Vec::from_iter(text.chars());
    let runs = characters.chunk_by(|&a, &b| CharacterKind::of(a) == CharacterKind::of(b));
    runs.filter(|run| CharacterKind::of(run[0]) != CharacterKind::Gap).map(String::from_iter).collect()
}

/// Where these whole words first follow each other, with nothing but spaces and punctuation between them.
fn find(words: &[String], text: &str) -> Option<usize> {
    let starts_here = |&start: &usize| {
        let mut end = start;
        words.iter().all(|word| {
            let rest = text[end..].trim_start_matches(|character| CharacterKind::of(character) == CharacterKind::Gap);
            let word_start = text.len() - rest.len();
            end = word_start + word.len();
            rest.starts_with(word.as_str()) && is_boundary(text, word_start) && is_boundary(text, end)
        })
    };
    memmem::find_iter(text.as_bytes(), words.first()?).find(starts_here)
}

fn is_boundary(text: &str, position: usize) -> bool {
    let before = text[..position].chars().next_back().map(CharacterKind::of);
    before == Some(CharacterKind::Unspaced) || before != text[position..].chars().next().map(CharacterKind::of)
}

#[cfg(test)]
mod tests {
    #[test]
    fn capitals_of_any_script_are_lowered_where_that_keeps_their_length() {
        assert_eq!(super::lower_case("Été À İ 茶 ΩMEGA É"), "été à İ 茶 ωmega é");
    }
}
