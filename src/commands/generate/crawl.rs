//! A WARC archive of pages in a made-up language.
//!
//! Hosts have Zipf sizes and a template each, and say nothing of class. A page's words lean towards its class, and
//! so do its links, whose text leans towards the class of the page that they lead to.

use super::random::{Purpose, Random, Shuffle, Zipf};
use super::world::{Generator, Ids, Pools, Targets, World};

const PAGES_PER_HOST: u64 = 200;
const WORDS_PER_PARAGRAPH: u64 = 25;
/// How often a word is chosen for the page's class, on average. Pages range from half of this to 1.5 times.
const BODY_LOYALTY: f64 = 0.3;
/// The same for the words of titles, paths and links.
const NAME_LOYALTY: f64 = 0.35;
const LINK_LOYALTY: f64 = 0.6;

const CONSONANTS: &[u8; 16] = b"bdfghjklmnprstvz";
const VOWELS: &[u8; 4] = b"aeio";

pub(super) struct Crawl {
    world: World,
    ids: Ids,
    hosts: Zipf,
    targets: Targets,
    words: Pools,
    spelling: Shuffle,
    page: Vec<u8>,
}

impl Crawl {
    pub(super) fn new(world: World) -> Self {
        Self {
            world,
            ids: Ids::of_points(&world),
            hosts: Zipf::new(world.points.div_ceil(PAGES_PER_HOST), 2.0),
            targets: Targets::new(world),
            words: Pools::new(world.regions, world.classes, 10.0),
            spelling: Shuffle::new(world.seed, Purpose::RegionIds, world.regions),
            page: Vec::new(),
        }
    }

    fn write_words(&self, count: u64, class: u64, loyalty: f64, between: u8, random: &mut Random, text: &mut Vec<u8>) {
        for place in 0..count {
            if place > 0 {
                text.push(between);
            }
            let word = self.words.draw(self.world.lean(class, loyalty, random), random);
            spell(self.spelling.apply(word), text);
        }
    }

    /// The page's host, and the random numbers for the rest of its address.
    fn host(&self, point: u64) -> (u64, Random) {
        let mut random = self.world.random(Purpose::Address, point);
        (self.hosts.draw(&mut random), random)
    }

    /// Links within a host are relative, as they often are on the web.
    fn write_address(&self, point: u64, from_host: Option<u64>, text: &mut Vec<u8>) {
        let (host, mut random) = self.host(point);
        if from_host != Some(host) {
            text.extend_from_slice(b"https://");
            spell(self.world.random(Purpose::Template, host).bits() >> 34, text);
            text.extend_from_slice(b".example");
        }
        text.push(b'/');
        self.write_words(2, self.world.class(point), NAME_LOYALTY, b'/', &mut random, text);
        text.extend_from_slice(b"?id=");
        self.ids.write(point, text);
    }

    fn write_page(&self, point: u64, page: &mut Vec<u8>) {
        let class = self.world.class(point);
        let host = self.host(point).0;
        let mut random = self.world.random(Purpose::Content, point);
        let mut template = self.world.random(Purpose::Template, host);
        page.extend_from_slice(b"<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\"><title>");
        self.write_words(2 + random.below(4), class, NAME_LOYALTY, b' ', &mut random, page);
        page.extend_from_slice(b"</title></head>\n<body>\n<nav>");
        self.write_words(8, 0, 0.0, b' ', &mut template, page);
        page.extend_from_slice(b"</nav>\n");
        let loyalty = BODY_LOYALTY * (0.5 + random.unit());
        let mut words = self.world.per_point.div_ceil(2) + random.below(self.world.per_point + 1);
        while words > 0 {
            let count = words.min(WORDS_PER_PARAGRAPH);
            words -= count;
            page.extend_from_slice(b"<p>");
            self.write_words(count, class, loyalty, b' ', &mut random, page);
            page.extend_from_slice(b". ");
            self.write_link(class, host, &mut random, page);
            page.extend_from_slice(b"</p>\n");
        }
        page.extend_from_slice(b"<footer>");
        self.write_words(20, 0, 0.0, b' ', &mut template, page);
        page.extend_from_slice(b"</footer>\n</body></html>\n");
    }

    fn write_link(&self, class: u64, host: u64, random: &mut Random, page: &mut Vec<u8>) {
        let target_class = self.world.lean(class, LINK_LOYALTY, random);
        page.extend_from_slice(b"<a href=\"");
        self.write_address(self.targets.draw(target_class, random), Some(host), page);
        page.extend_from_slice(b"\">");
        self.write_words(1 + random.below(3), target_class, NAME_LOYALTY, b' ', random, page);
        page.extend_from_slice(b"</a>");
    }
}

impl Generator for Crawl {
    fn write_header(&self, _: &mut Vec<u8>) {}

    fn write_id(&self, point: u64, text: &mut Vec<u8>) {
        self.write_address(point, None, text);
    }

    fn write_point(&mut self, point: u64, text: &mut Vec<u8>) {
        let mut page = std::mem::take(&mut self.page);
        page.clear();
        self.write_page(point, &mut page);
        let response = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: {}\r\n\r\n",
            page.len()
        );
        text.extend_from_slice(b"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: ");
        self.write_id(point, text);
        let fields = format!(
            "\r\nWARC-Date: 2024-01-01T00:00:00Z\r\nWARC-Record-ID: <urn:uuid:{:08x}-0000-4000-8000-{point:012x}>\r\n\
             Content-Type: application/http; msgtype=response\r\nContent-Length: {}\r\n\r\n",
            self.world.seed as u32,
            response.len() + page.len()
        );
        for part in [fields.as_bytes(), response.as_bytes(), &page, b"\r\n\r\n"] {
            text.extend_from_slice(part);
        }
        self.page = page;
    }
}

/// A different word of two or more syllables for each number.
fn spell(number: u64, text: &mut Vec<u8>) {
    let mut rest = number + 64;
    while rest > 0 {
        text.extend_from_slice(&[CONSONANTS[rest as usize % 16], VOWELS[rest as usize / 16 % 4]]);
        rest /= 64;
    }
}
