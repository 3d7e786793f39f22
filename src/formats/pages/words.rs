//! Text to words: case-folded, in Unicode's compatibility form, each followed by one space.
//!
//! A run of digits becomes `#` and its length. Scripts written without spaces become overlapping pairs of characters.

use super::limits::WORD_BYTES;
use super::spelling::{is_apostrophe, is_optional_mark, plain_letter};
use crate::base::byte_runs::{BLOCK, Runs, bits_where, padded};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A word up to this length is copied with what follows it, since a copy of a fixed length needs no branch.
const SHORT_WORD: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Splitter {
    /// Whether the variants that `spelling` lists are one word.
    pub folds_spellings: bool,
    /// Whether an emoji is a word, and a name such as `C++` or `C#` keeps its signs.
    pub keeps_symbols: bool,
    /// Splitting gives up soon after the words have grown past this.
    pub most_bytes: usize,
}

impl Splitter {
    /// Appends plain text, in which each line is a block.
    pub fn split_lines(self, text: &str, body: &mut String) {
        self.split_text::<true>(text, body);
        end_block(body);
    }

    /// Appends the words of `text`.
    pub fn split(self, text: &str, words: &mut String) {
        self.split_text::<false>(text, words);
    }

    /// With `LINES`, a line break ends a block.
    fn split_text<const LINES: bool>(self, text: &str, words: &mut String) {
        let mut rest = text;
        while !rest.is_empty() && words.len() <= self.most_bytes {
            // In other scripts a block would be read for every space.
            let starts_ascii = rest.as_bytes().first_chunk::<2>().is_some_and(|start| start.is_ascii());
            let mut taken = if starts_ascii { self.split_ascii::<LINES>(rest.as_bytes(), words) } else { 0 };
            if taken == 0 {
                if LINES && rest.starts_with(['\n', '\r']) {
                    end_block(words);
                }
                taken = self.split_one(rest, words);
            }
            rest = &rest[taken..];
        }
    }

    /// Appends the words that end within one block of bytes, before any that is not ASCII. Returns the bytes taken.
    #[inline]
    fn split_ascii<const LINES: bool>(self, bytes: &[u8], words: &mut String) -> usize {
        let block = padded(bytes);
        let letters = bits_where(&block, |byte| byte.is_ascii_alphabetic());
        let digits = bits_where(&block, |byte| byte.is_ascii_digit());
        let breaks = if LINES { bits_where(&block, |byte| (byte == b'\n') | (byte == b'\r')) } else { 0 };
        let ascii_bytes = bits_where(&block, |byte| !byte.is_ascii()).trailing_zeros() as usize;
        let mut lower = [0; BLOCK + SHORT_WORD];
        lower[..BLOCK].copy_from_slice(&block);
        lower.make_ascii_lowercase();
        // A byte becomes at most three, as a single digit does.
        let mut found = [0; 3 * BLOCK + SHORT_WORD];
        let mut length = 0;
        let mut taken = ascii_bytes.min(bytes.len());
        let mut is_in_block = words.ends_with(' ');
        // A word that ends at one of these bytes is left to `split_one`, and all after it to the next block.
        let signs = bits_where(&block, |byte| (byte == b'+') | (byte == b'#')) & (letters | digits) << 1;
        let end = ascii_bytes.min(signs.trailing_zeros() as usize);
        let room = self.most_bytes - words.len();
        for run in Runs::of([letters, digits, breaks]) {
            if run.end >= end || length > room {
                taken = taken.min(run.start);
                break;
            }
            if LINES && breaks >> run.start & 1 != 0 {
                found[length] = b'\n';
                length += usize::from(std::mem::take(&mut is_in_block));
                continue;
            }
            is_in_block = true;
            if block[run.start].is_ascii_digit() {
                let number = NumberWord::of_length(run.len());
                found[length..][..3].copy_from_slice(&number.bytes);
                length += number.length;
            } else if run.len() <= SHORT_WORD {
                found[length..][..SHORT_WORD].copy_from_slice(&lower[run.start..][..SHORT_WORD]);
                length += run.len();
            } else {
                found[length..][..run.len()].copy_from_slice(&lower[run.clone()]);
                length += run.len();
            }
            found[length] = b' ';
            length += 1;
        }
        // SAFETY: the first `length` bytes are `#`, spaces, line breaks, and ASCII letters and digits.
        words.push_str(unsafe { str::from_utf8_unchecked(&found[..length]) });
        taken
    }

    /// Takes a gap, a run of ASCII letters or digits, or all up to the next gap if it has other characters.
    fn split_one(self, text: &str, words: &mut String) -> usize {
        let bytes = text.as_bytes();
        let length = match bytes[0] {
            b'0'..=b'9' => bytes.iter().take_while(|byte| byte.is_ascii_digit()).count(),
            b'a'..=b'z' | b'A'..=b'Z' => bytes.iter().take_while(|byte| byte.is_ascii_alphabetic()).count(),
            0..0x80 => return 1,
            _ => 0,
        };
        if bytes.get(length).is_some_and(|next| !next.is_ascii()) {
            let length = bytes.iter().take_while(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric()).count();
            self.split_unicode(&text[..length], words);
            // In a script without spaces, such a name follows other characters directly.
            let letters = bytes[..length].iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
            let is_word =
                text[..length - letters].ends_with(|before: char| !before.is_alphabetic() || is_unspaced(before));
            if !self.keeps_symbols || !is_word || !(1..=WORD_BYTES).contains(&letters) || !words.ends_with(' ') {
                return length;
            }
            let signs = signs_of_name(letters, &text[length..]);
            words.insert_str(words.len() - 1, signs);
            return length + signs.len();
        }
        if bytes[0].is_ascii_digit() {
            push_number(length, words);
        } else if length <= WORD_BYTES {
            words.extend(text[..length].chars().map(|letter| letter.to_ascii_lowercase()));
            let signs = if self.keeps_symbols { signs_of_name(length, &text[length..]) } else { "" };
            words.push_str(signs);
            words.push(' ');
            return length + signs.len();
        }
        length
    }

    fn split_unicode(self, text: &str, words: &mut String) {
        let Self { folds_spellings, keeps_symbols, most_bytes } = self;
        let mut run =
            Run { start: words.len(), words, folds_spellings, keeps_symbols, kind: Kind::Gap, length: 0, last: 0 };
        if text.chars().all(is_composed) {
            run.push_all(text.chars(), most_bytes);
        } else {
            // Symbols go first, or the normal form of "Acme™" would be one word.
            let visible = text.chars().filter(|&character| !is_invisible(character));
            let is_kept = |c: char| c.is_alphanumeric() || is_combining_mark(c) || (keeps_symbols && is_emoji(c));
            let letters = visible.map(|c| if is_kept(c) { c } else { ' ' });
            run.push_all(letters.stream_safe().nfkc(), most_bytes);
        }
        run.end();
    }
}

/// The signs at the start of `rest` that belong to a word of this many `letters` before it, as in `g++` and `F#`.
fn signs_of_name(letters: usize, rest: &str) -> &'static str {
    match rest.as_bytes() {
        [b'+', b'+', after @ ..] if after.first().is_none_or(|&next| next != b'+' && !next.is_ascii_alphabetic()) => {
            "++"
        }
        [b'#', after @ ..]
            if letters == 1 && after.first().is_none_or(|&next| next != b'#' && !next.is_ascii_alphanumeric()) =>
        {
            "#"
        }
        _ => "",
    }
}

/// Pictographs and dingbats, but not the tones of skin, which only modify them, nor the circled numbers.
fn is_emoji(character: char) -> bool {
    matches!(character,
        '⌚'..='⌛' | '⏩'..='⏺' | '\u{2600}'..='\u{2775}' | '\u{2795}'..='\u{2797}' | '⭐' | '⭕'
        | '\u{1f1e6}'..='\u{1f1ff}' | '\u{1f300}'..='\u{1f3fa}' | '\u{1f400}'..='\u{1f6ff}' | '\u{1f7e0}'..='\u{1f7f0}'
        | '\u{1f90c}'..='\u{1f9ff}' | '\u{1fa70}'..='\u{1faff}')
}

/// What a run of digits becomes.
struct NumberWord {
    bytes: [u8; 3],
    length: usize,
}

impl NumberWord {
    fn of_length(digits: usize) -> Self {
        match digits.min(99) as u8 {
            digits @ 0..10 => Self { bytes: [b'#', b'0' + digits, 0], length: 2 },
            digits => Self { bytes: [b'#', b'0' + digits / 10, b'0' + digits % 10], length: 3 },
        }
    }
}

fn push_number(digits: usize, words: &mut String) {
    let number = NumberWord::of_length(digits);
    words.extend(number.bytes[..number.length].iter().map(|&byte| char::from(byte)));
    words.push(' ');
}

/// Common characters that normalisation leaves alone or that are no part of a word, to spare its cost.
fn is_composed(character: char) -> bool {
    matches!(character,
        '\0'..='\u{a9}' | '«' | '·' | '»' | 'À'..='ı' | 'Ѐ'..='џ' | '\u{2010}'..='\u{2027}' | '←'..='↓'
        | '、' | '。' | 'ぁ'..='ゖ' | 'ァ'..='ー' | '一'..='\u{9fff}' | '가'..='힣' | '，')
}

/// Soft hyphens, joiners, direction marks and variation selectors, which stand inside words.
fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{ad}' | '\u{34f}' | '\u{640}' | '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0100}'..='\u{e01ef}')
}

/// Thai, Lao, Burmese, Khmer, kana and Han.
fn is_unspaced(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{3007}'
        | '\u{3040}'..='\u{312f}' | '\u{31f0}'..='\u{31ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{3ffff}')
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gap,
    Digits,
    Letters,
    Unspaced,
}

/// Characters of one kind in a row. The word that they are making is at the end of `words`.
struct Run<'a> {
    words: &'a mut String,
    folds_spellings: bool,
    keeps_symbols: bool,
    kind: Kind,
    length: usize,
    /// Where the word starts in `words`, and where its last character does, marks aside.
    start: usize,
    last: usize,
}

impl Run<'_> {
    fn push_all(&mut self, characters: impl Iterator<Item = char>, most_bytes: usize) {
        for character in characters {
            self.push(character);
            if self.words.len() > most_bytes {
                break;
            }
        }
    }

    fn push(&mut self, character: char) {
        let kind = match character {
            'a'..='z' | 'A'..='Z' | 'А'..='я' => Kind::Letters,
            '一'..='\u{9fff}' | '〇' => Kind::Unspaced,
            _ if self.keeps_symbols && is_emoji(character) => {
                self.end();
                self.kind = Kind::Gap;
                self.words.extend([character, ' ']);
                self.start = self.words.len();
                return;
            }
            _ if is_combining_mark(character) => {
                let is_optional = self.folds_spellings && is_optional_mark(character, self.words);
                if matches!(self.kind, Kind::Letters | Kind::Unspaced) && self.has_room() && !is_optional {
                    self.words.push(character);
                }
                return;
            }
            _ if self.folds_spellings && is_apostrophe(character) => Kind::Gap,
            _ if character.is_numeric() => Kind::Digits,
            _ if !character.is_alphabetic() => Kind::Gap,
            _ if is_unspaced(character) => Kind::Unspaced,
            _ => Kind::Letters,
        };
        if kind != self.kind {
            self.end();
            self.kind = kind;
        }
        self.length += 1;
        match kind {
            Kind::Letters if self.has_room() => self.push_folded(character),
            Kind::Unspaced => self.push_paired(character),
            _ => {}
        }
    }

    fn has_room(&self) -> bool {
        self.words.len() - self.start <= WORD_BYTES
    }

    fn push_folded(&mut self, character: char) {
        match character {
            'ß' | 'ẞ' => self.words.push_str("ss"),
            'ς' => self.words.push('σ'),
            // Turkish capitals cannot be told from others, so its four forms of i are one.
            'İ' | 'ı' => self.words.push('i'),
            'a'..='z' | 'а'..='я' => self.words.push(character),
            _ if self.folds_spellings => self.words.extend(character.to_lowercase().map(plain_letter)),
            _ => self.words.extend(character.to_lowercase()),
        }
    }

    fn push_paired(&mut self, character: char) {
        if self.length > 2 {
            let end = self.words.len();
            self.words.push(' ');
            self.start = self.words.len();
            self.words.extend_from_within(self.last..end);
        }
        self.last = self.words.len();
        self.words.push(character);
    }

    fn end(&mut self) {
        match self.kind {
            Kind::Gap => {}
            Kind::Digits => push_number(self.length, self.words),
            _ if self.has_room() => self.words.push(' '),
            _ => self.words.truncate(self.start),
        }
        self.length = 0;
        self.start = self.words.len();
    }
}

/// Ends the line of the block whose words were just appended, if it had any.
pub(super) fn end_block(body: &mut String) {
    if body.ends_with(' ') {
        body.push('\n');
    }
}

/// The whole words among the first `most` bytes of `words`.
pub(super) fn first_words(words: &str, most: usize) -> &str {
    match words.as_bytes().get(..most) {
        Some(head) => &words[..memchr::memrchr(b' ', head).map_or(0, |space| space + 1)],
        None => words,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn emoji_are_words_and_names_keep_their_signs_under_todays_rules_only() {
        let split = |keeps_symbols: bool| {
            let mut words = String::new();
            let text = "C++11, C# and C; a+b item#4 tea🍵🍵 ❤\u{fe0f} 👍🏽 用C++写 café++";
            Splitter { folds_spellings: true, keeps_symbols, most_bytes: 999 }.split(text, &mut words);
            words
        };
        assert_eq!(split(true), "c++ #2 c# and c a b item #1 tea 🍵 🍵 ❤ 👍 用 c++ 写 café ");
        assert_eq!(split(false), "c #2 c and c a b item #1 tea 用 c 写 café ");
    }

    #[test]
    fn blocks_give_the_words_that_single_steps_give() {
        let long = "Q".repeat(70);
        let parts = [
            "a",
            "Zebra",
            "7",
            "0123456789",
            " ",
            " ",
            ", ",
            "\0",
            "\n",
            "\r\n\n",
            "é",
            "Ж",
            "漢字",
            "™",
            "++",
            "#",
            "🍵",
            "Internationalisation",
            &long,
        ];
        let mut random = rand_pcg::Pcg32::seed_from_u64(1);
        for count in 0..2000 {
            let kinds = random.random_range(1..=parts.len());
            let text: String = (0..count % 150).map(|_| parts[random.random_range(0..kinds)]).collect();
            let splitter =
                Splitter { folds_spellings: true, keeps_symbols: true, most_bytes: random.random_range(0..1000) };
            let mut wanted = String::new();
            let mut at = 0;
            while at < text.len() && wanted.len() <= splitter.most_bytes {
                at += splitter.split_one(&text[at..], &mut wanted);
            }
            let mut words = String::new();
            splitter.split(&text, &mut words);
            assert_eq!(words, wanted, "{text}");

            let mut wanted = String::new();
            for line in text.split(['\n', '\r']) {
                splitter.split(line, &mut wanted);
                end_block(&mut wanted);
            }
            let mut blocks = String::new();
            splitter.split_lines(&text, &mut blocks);
            assert_eq!(blocks, wanted, "{text}");
        }
    }
}
