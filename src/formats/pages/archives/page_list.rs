//! The list of pages in a WACZ file or a Browsertrix collection, `pages.jsonl`, as records of rendered text.
//!
//! It is JSON Lines with ids of its own. Read as documents, it would make a second point of every page.

use super::header::MadeHeader;
use crate::formats::json::JsonCutter;
use crate::formats::pages::batch::{Cut, Cutter};
use crate::formats::pages::date::parse_date;
use crate::formats::pages::refusal::NOT_A_CAPTURE;
use crate::formats::pages::unpack::Unpacked;
use serde::Deserialize;
use std::io;

pub(crate) fn is_page_list(head: &str) -> bool {
    head.lines().next().is_some_and(|line| line.contains("\"format\"") && line.contains("\"json-pages-"))
}

/// A line without these, such as the first, holds no text.
#[derive(Deserialize)]
struct ListedPage {
    url: String,
    ts: serde_json::Value,
    text: String,
}

impl ListedPage {
    /// Browsertrix writes a date, and ArchiveWeb.page has written milliseconds.
    fn date(&self) -> Option<i64> {
        self.ts.as_str().map_or_else(|| self.ts.as_i64()?.checked_mul(1000), parse_date)
    }
}

pub(crate) struct PageListCutter {
    lines: JsonCutter,
}

impl PageListCutter {
    pub fn new(input: Unpacked, most: usize) -> Self {
        Self { lines: JsonCutter::new(input, b"", None, most) }
    }
}

impl Cutter for PageListCutter {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        let start = bytes.len();
        let cut = self.lines.cut(bytes)?;
        if !matches!(cut, Cut::Record { .. }) {
            return Ok(cut);
        }
        let page = serde_json::from_slice::<ListedPage>(&bytes[start..]).ok().filter(|page| !page.text.is_empty());
        let Some((date, page)) = page.and_then(|page| Some((page.date()?, page))) else {
            return Ok(Cut::Skipped(NOT_A_CAPTURE));
        };
        bytes.truncate(start);
        let target = &format!("urn:text:{}", page.url);
        let content_type = "text/plain; charset=utf-8";
        let length = page.text.len() as u64;
        let header = MadeHeader { kind: "resource", target, date, content_type, length }.write(bytes);
        bytes.extend_from_slice(page.text.as_bytes());
        Ok(Cut::Record { header, is_too_large: false })
    }

    fn position(&self) -> u64 {
        self.lines.position()
    }
}
