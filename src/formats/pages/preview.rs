//! A page's title and first lines as they were written, for people to read. No method looks at them.

use serde::{Deserialize, Serialize};

const TITLE_CHARACTERS: usize = 120;

/// Neither part holds a control character or two spaces in a row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preview {
    pub title: String,
    pub excerpt: String,
}

impl Preview {
    /// Appends nothing for an empty preview, and never a line break.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        if *self != Self::default() {
            bytes.extend_from_slice(self.title.as_bytes());
            bytes.push(b'\t');
            bytes.extend_from_slice(self.excerpt.as_bytes());
        }
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let (title, excerpt) = text.split_once('\t').unwrap_or_default();
        Self { title: title.to_owned(), excerpt: excerpt.to_owned() }
    }

    /// Puts a document's own title in place of the one in its markup.
    pub(super) fn retitle(&mut self, title: &str) {
        let mut line = ClippedLine::with_room(TITLE_CHARACTERS);
        line.push(title);
        if !line.text.is_empty() {
            self.title = line.text;
        }
    }
}

/// Collects a preview while a page is read. The default collects nothing.
#[derive(Default)]
pub(super) struct PreviewWriter {
    title: ClippedLine,
    heading: ClippedLine,
    /// The blocks that are not mostly links. The others are menus, which are the same on every page.
    prose: ClippedLine,
    /// The menus before any prose, for a page that has nothing else.
    menus: ClippedLine,
    block: ClippedLine,
    block_bytes: usize,
    block_link_bytes: usize,
}

impl PreviewWriter {
    pub fn new(excerpt_characters: usize) -> Self {
        let title = ClippedLine::with_room(if excerpt_characters > 0 { TITLE_CHARACTERS } else { 0 });
        let excerpt = ClippedLine::with_room(excerpt_characters);
        let heading = title.clone();
        Self { title, heading, prose: excerpt.clone(), menus: excerpt.clone(), block: excerpt, ..Self::default() }
    }

    pub fn add_title(&mut self, text: &str) {
        if self.title.text.is_empty() {
            self.title.push(text);
        }
    }

    /// The main heading serves as the title of a page that has none.
    pub fn add_heading(&mut self, text: &str) {
        self.heading.push(text);
    }

    #[inline]
    pub fn add_text(&mut self, text: &str, is_link: bool) {
        if self.prose.room > 0 {
            let bytes = text.trim_ascii().len();
            self.block.push(text);
            self.block_bytes += bytes;
            self.block_link_bytes += if is_link { bytes } else { 0 };
        }
    }

    #[inline]
    pub fn end_block(&mut self) {
        if self.block_bytes == 0 {
            return;
        }
        let is_prose = 2 * self.block_link_bytes <= self.block_bytes;
        match (is_prose, self.prose.text.is_empty()) {
            (true, true) => std::mem::swap(&mut self.prose, &mut self.block),
            (true, false) => self.prose.push(&self.block.text),
            (false, true) => self.menus.push(&self.block.text),
            (false, false) => {}
        }
        self.block.text.clear();
        self.block.room = self.prose.room;
        self.block_bytes = 0;
        self.block_link_bytes = 0;
    }

    pub fn finish(mut self) -> Preview {
        self.end_block();
        let title = if self.title.text.is_empty() { self.heading } else { self.title };
        let excerpt = if self.prose.text.is_empty() { self.menus } else { self.prose };
        Preview { title: title.text, excerpt: excerpt.text }
    }
}

/// Text on one line, which ends in an ellipsis if more was pushed than it had room for.
#[derive(Clone, Default)]
struct ClippedLine {
    text: String,
    /// In characters.
    room: usize,
}

impl ClippedLine {
    fn with_room(room: usize) -> Self {
        Self { text: String::new(), room }
    }

    fn push(&mut self, text: &str) {
        // A tag often stands between a word and its comma.
        let mut wants_space = !text.starts_with([',', '.', ';', ':', '!', '?', ')']);
        let mut rest = text.chars();
        while let Some(character) = rest.next()
            && self.room > 0
        {
            if character.is_whitespace() || character.is_control() {
                wants_space = true;
                continue;
            }
            let space = std::mem::take(&mut wants_space) && !self.text.is_empty();
            let needed = 1 + usize::from(space);
            if needed >= self.room {
                self.text.push('…');
                self.room = 0;
                return;
            }
            if space {
                self.text.push(' ');
            }
            self.text.push(character);
            self.room -= needed;
            let (tidy, after) = rest.as_str().split_at(tidy_length(rest.as_str(), self.room - 1));
            self.text.push_str(tidy);
            self.room -= tidy.len();
            rest = after.chars();
        }
    }
}

/// How many bytes, up to `most`, can be copied as they are: ASCII words with one space before each.
fn tidy_length(text: &str, most: usize) -> usize {
    let bytes = &text.as_bytes()[..most.min(text.len())];
    // `&` and `|` spare a branch at every space, which a processor cannot foresee.
    let is_tidy = |pair: &[u8]| pair[0].is_ascii_graphic() | ((pair[0] == b' ') & pair[1].is_ascii_graphic());
    let length = bytes.windows(2).take_while(|pair| is_tidy(pair)).count();
    bytes[..length].trim_ascii_end().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_its_words_with_one_space_between_and_an_ellipsis_if_they_do_not_fit() {
        let text = " Green  tea,\tthé vert\u{7}or\u{a0}sencha is drunk hot \n";
        let whole = "Green tea, thé vert or sencha is drunk hot";
        for room in 1..50 {
            let mut line = ClippedLine::with_room(room);
            line.push(text);
            let start: String = whole.chars().take(room - 1).collect();
            let wanted = if start == whole { start } else { format!("{}…", start.trim_end()) };
            assert_eq!(line.text, wanted);
        }
    }
}
