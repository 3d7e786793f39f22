//! Gathers the links of one page, and resolves each distinct one once.

use super::address::Base;
use super::limits::{CAPTION_BYTES, LINK_BYTES, LINKS_PER_PAGE, TooLarge};
use super::words::first_words;
use encoding_rs::{Encoding, UTF_8};
use hashbrown::HashMap;
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64;

/// Where a page is, for resolving its links.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub address: &'a str,
    /// The folder that holds a saved site, with its last slash, or empty.
    pub site: &'a str,
    /// The character set that the page came in.
    pub encoding: &'static Encoding,
}

impl<'a> Place<'a> {
    pub fn new(address: &'a str, site: &'a str) -> Self {
        Self { address, site, encoding: UTF_8 }
    }
}

/// Strings in one buffer, numbered in the order of their first appearance.
#[derive(Default)]
struct Distinct {
    text: String,
    ends: Vec<u32>,
    numbers: HashMap<u64, u32>,
}

impl Distinct {
    fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.numbers.clear();
        // Clearing takes time in proportion to the capacity, which one huge page would leave high.
        self.numbers.shrink_to(4096);
    }

    fn number(&mut self, text: &str) -> u32 {
        *self.numbers.entry(xxh3_64(text.as_bytes())).or_insert_with(|| {
            self.text.push_str(text);
            self.ends.push(self.text.len() as u32);
            self.ends.len() as u32 - 1
        })
    }

    fn get(&self, number: usize) -> &str {
        let start = number.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start as usize..self.ends[number] as usize]
    }
}

struct Hyperlink {
    /// The number of the reference, and after resolution of the target.
    to: u32,
    words: Range<u32>,
}

#[derive(Default)]
pub(super) struct Links {
    /// The page's `<base>`, which also governs the links before it.
    pub base: Option<String>,
    references: Distinct,
    targets: Distinct,
    links: Vec<Hyperlink>,
    words: String,
    is_open: bool,
}

impl Links {
    const NOWHERE: u32 = u32::MAX;

    pub fn clear(&mut self) {
        self.base = None;
        self.references.clear();
        self.targets.clear();
        self.links.clear();
        self.words.clear();
        self.is_open = false;
    }

    /// Starts a link, which gets the words that are added until it is closed.
    pub fn open(&mut self, reference: &str) {
        let reference = &reference[..memchr::memchr(b'#', reference.as_bytes()).unwrap_or(reference.len())];
        self.is_open = (1..=LINK_BYTES).contains(&reference.len()) && self.links.len() <= LINKS_PER_PAGE;
        if self.is_open {
            let start = self.words.len() as u32;
            self.links.push(Hyperlink { to: self.references.number(reference), words: start..start });
        }
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn add_words(&mut self, words: &str) {
        if let (true, Some(link)) = (self.is_open, self.links.last_mut()) {
            self.words.push_str(first_words(words, CAPTION_BYTES - link.words.len()));
            link.words.end = self.words.len() as u32;
        }
    }

    /// Writes a line for each target, of at most about `most` bytes in all.
    pub fn write(&mut self, place: Place, lines: &mut String, most: usize) -> Result<(), TooLarge> {
        if self.links.len() > LINKS_PER_PAGE {
            return Err(TooLarge);
        }
        let targets = self.resolve(place, most)?;
        for link in self.links.iter_mut() {
            link.to = targets[link.to as usize];
        }
        self.links.sort_unstable_by_key(|link| (link.to, link.words.start));
        for links in self.links.chunk_by(|a, b| a.to == b.to).filter(|links| links[0].to != Self::NOWHERE) {
            lines.extend([self.targets.get(links[0].to as usize), "\t"]);
            let mut previous = "";
            for link in links {
                let words = &self.words[link.words.start as usize..link.words.end as usize];
                if words != std::mem::replace(&mut previous, words) {
                    lines.push_str(words);
                }
            }
            lines.push('\n');
        }
        Ok(())
    }

    /// The number of each reference's target.
    fn resolve(&mut self, place: Place, most: usize) -> Result<Vec<u32>, TooLarge> {
        let mut base = Base::new(place.address, place.site).with_query_encoding(place.encoding);
        let mut declared = String::new();
        let mut key = String::new();
        if self.base.as_ref().is_some_and(|reference| base.resolve(reference, &mut declared)) {
            base = Base::new(&declared, place.site).with_query_encoding(place.encoding);
        }
        let mut targets = Vec::with_capacity(self.references.ends.len());
        // Repeated targets count too, since a long base makes each of them slow.
        let mut work = 0;
        for number in 0..self.references.ends.len() {
            key.clear();
            let leads_away = base.resolve(self.references.get(number), &mut key) && key != place.address;
            let fits_a_line = key.len() <= LINK_BYTES && memchr::memchr2(b'\t', b'\n', key.as_bytes()).is_none();
            targets.push(if leads_away && fits_a_line { self.targets.number(&key) } else { Self::NOWHERE });
            work += key.len();
            if work > most {
                return Err(TooLarge);
            }
        }
        Ok(targets)
    }
}
