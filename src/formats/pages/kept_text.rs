//! Collects the start of a page's text as it was written, while the page is read.

use super::limits::CAPTION_BYTES;
use crate::base::byte_runs::{BLOCK, Runs, bits_where, padded};
use crate::base::document::{KeptText, MarkupCounts, Measure};
use std::borrow::Cow;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

const TITLE_CHARACTERS: usize = 300;
/// A block of prose with this many characters is a long paragraph.
const LONG_BLOCK: usize = 200;

/// The text of an HTML page, block by block.
#[derive(Default)]
pub(super) struct TextWriter {
    kept: KeptText,
    lines: u32,
    /// How many more characters fit, and how many of them may be in blocks of links.
    room: usize,
    link_room: usize,
    block: Line,
    /// The whole block's length, and how much of that is in links.
    block_length: usize,
    block_link_length: usize,
    /// How much more text counts as part of the open link. One that was never closed must not take the whole page.
    caption_room: usize,
}

impl TextWriter {
    pub fn new(characters: usize) -> Self {
        let kept = KeptText { text: String::with_capacity(characters), ..KeptText::default() };
        let block = Line { bytes: Vec::with_capacity(8 * BLOCK), characters: 0 };
        Self { kept, block, room: characters, link_room: characters / 2, ..Self::default() }
    }

    pub fn set_title(&mut self, title: &str) {
        self.kept.title = tidy_title(title);
    }

    pub fn set_in_link(&mut self, is_in_link: bool) {
        self.caption_room = if is_in_link { CAPTION_BYTES } else { 0 };
    }

    /// `text` stands between two tags that no word runs across.
    pub fn add_text(&mut self, text: &str) {
        let text = &*composed(text);
        let length = length(text);
        let link_length = length.min(self.caption_room);
        self.caption_room -= link_length;
        self.block_length += length;
        self.block_link_length += link_length;
        if self.room > 0 {
            self.block.push(text, self.room);
        }
    }

    pub fn end_block(&mut self, counts: &mut MarkupCounts) {
        let length = std::mem::take(&mut self.block_length);
        let link_length = std::mem::take(&mut self.block_link_length);
        if length == 0 {
            return;
        }
        let is_links = 2 * link_length > length;
        self.kept.length += length as u32;
        counts.measures[Measure::Blocks as usize] += 1;
        counts.measures[Measure::LinkCharacters as usize] += link_length as u32;
        if is_links {
            counts.measures[Measure::LinkBlocks as usize] += 1;
        } else {
            counts.measures[Measure::LongBlocks as usize] += u32::from(length >= LONG_BLOCK);
            counts.measures[Measure::LongestBlock as usize] = counts.get(Measure::LongestBlock).max(length as u32);
        }

        let room = if is_links { self.room.min(self.link_room) } else { self.room };
        let line = self.block.first(room);
        if !line.is_empty() {
            if self.lines > 0 {
                self.kept.text.push('\n');
            }
            self.kept.text.push_str(line);
            if is_links {
                self.kept.link_lines.push(self.lines);
            }
            self.lines += 1;
            // With its line break. A block that was cut takes all of its room.
            let used = room.min(self.block.characters) + 1;
            self.room = self.room.saturating_sub(used);
            if is_links {
                self.link_room = self.link_room.saturating_sub(used);
            }
        }
        self.block.clear();
    }

    pub fn finish(self, markup: MarkupCounts) -> KeptText {
        KeptText { markup: Some(markup), ..self.kept }
    }
}

/// Plain text keeps its empty lines and its indentation. Only the ends of its lines are made alike.
pub(super) fn keep_plain_text(whole: &str, characters: usize) -> KeptText {
    let whole = &*composed(whole);
    // A character can take two with its carriage return.
    let start = first_characters(whole.trim_start(), 2 * characters);
    let text = if memchr::memchr(b'\r', start.as_bytes()).is_some() {
        first_characters(&start.replace("\r\n", "\n").replace('\r', "\n"), characters).trim_end().to_owned()
    } else {
        first_characters(start, characters).trim_end().to_owned()
    };
    KeptText { text, length: length(whole) as u32, ..KeptText::default() }
}

pub(super) fn tidy_title(title: &str) -> String {
    let mut line = Line::default();
    line.push(&composed(title), TITLE_CHARACTERS);
    line.first(TITLE_CHARACTERS).to_owned()
}

/// In Unicode's composed form, so that `é` counts the same however it was saved.
#[inline]
fn composed(text: &str) -> Cow<'_, str> {
    let mut rest = text;
    let beyond_ascii = std::iter::from_fn(|| {
        let mut characters = rest[encoding_rs::Encoding::ascii_valid_up_to(rest.as_bytes())..].chars();
        let next = characters.next();
        rest = characters.as_str();
        next
    });
    if text.is_ascii() || is_nfc_quick(beyond_ascii) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.stream_safe().nfc().collect())
    }
}

#[inline]
fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

/// The characters that are not ASCII white space or controls.
fn length(text: &str) -> usize {
    // Sums that fit a byte let the compiler count many bytes at once.
    let count = |piece: &[u8]| {
        piece.iter().fold(0u8, |sum, &byte| sum.wrapping_add(u8::from((byte > b' ') & starts_character(byte))))
    };
    text.as_bytes().chunks(128).map(|piece| usize::from(count(piece))).sum()
}

fn first_characters(text: &str, count: usize) -> &str {
    if text.len() <= count {
        return text;
    } else if text.as_bytes()[..count].is_ascii() {
        return &text[..count];
    }
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// Text with one space for each run of white space, and none at its start.
#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    characters: usize,
}

impl Line {
    /// Stops soon after the line has more than `room` characters.
    fn push(&mut self, mut text: &str, room: usize) {
        // Two links or buttons often have nothing between them but their tags.
        let ends_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b".,;:!?)".contains(byte);
        if self.characters <= room
            && self.bytes.last().is_some_and(ends_word)
            && text.starts_with(char::is_alphanumeric)
        {
            self.bytes.push(b' ');
            self.characters += 1;
        }
        while !text.is_empty() && self.characters <= room {
            let (piece, rest) = text.split_at(text.floor_char_boundary(BLOCK));
            if piece.is_ascii() {
                self.append(piece.as_bytes());
            } else {
                self.append(piece.replace('\u{a0}', " ").as_bytes());
            }
            text = rest;
        }
    }

    /// `piece` is one block at most.
    fn append(&mut self, piece: &[u8]) {
        let block = padded(piece);
        let spaces = bits_where(&block, |byte| byte <= b' ');
        let follows_space = self.bytes.last().is_none_or(|&byte| byte == b' ');
        let kept = !(spaces & (spaces << 1 | u64::from(follows_space))) & u64::MAX >> (BLOCK - piece.len());
        self.characters += (kept & bits_where(&block, starts_character)).count_ones() as usize;
        let mut plain = [0; 2 * BLOCK];
        for (plain, byte) in plain.iter_mut().zip(block) {
            *plain = byte.max(b' ');
        }
        for run in Runs::of([kept]) {
            // A copy of a fixed length needs no call.
            let end = self.bytes.len() + run.len();
            self.bytes.extend_from_slice(&plain[run.start..][..BLOCK]);
            self.bytes.truncate(end);
        }
    }

    fn first(&self, count: usize) -> &str {
        // SAFETY: whole characters are added, and only ASCII bytes are changed or left out.
        let text = unsafe { str::from_utf8_unchecked(&self.bytes) };
        first_characters(text, count).trim_ascii_end()
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.characters = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_line_is_the_start_of_its_words_with_one_space_between(text in "[aé語😀 \t\n\u{a0}]{0,400}", room in 0..400usize) {
            let mut line = Line::default();
            line.push(&text, room);
            let whole = text.split_whitespace().collect::<Vec<_>>().join(" ");
            let wanted: String = whole.chars().take(room).collect();
            prop_assert_eq!(line.first(room), wanted.trim_end());
        }

        #[test]
        fn plain_text_is_the_same_with_any_line_ends(text in "[aé \n]{0,60}", room in 1..40usize) {
            let kept = keep_plain_text(&text, room);
            let wanted: String = text.trim_start().chars().take(room).collect();
            prop_assert_eq!(&kept.text, wanted.trim_end());
            prop_assert_eq!(kept.length as usize, text.matches(['a', 'é']).count());
            prop_assert_eq!(keep_plain_text(&text.replace('\n', "\r\n"), room), kept);
        }
    }

    #[test]
    fn an_accent_is_kept_alike_in_both_of_its_forms() {
        let kept = |text: &str| {
            let mut writer = TextWriter::new(100);
            let mut counts = MarkupCounts::default();
            writer.set_title(text);
            writer.add_text(text);
            writer.end_block(&mut counts);
            (writer.finish(counts), keep_plain_text(text, 100))
        };
        assert_eq!(kept("a “cafe\u{301}” here"), kept("a “caf\u{e9}” here"));
        assert_eq!(kept("cafe\u{301}").1.text, "caf\u{e9}");
    }
}
