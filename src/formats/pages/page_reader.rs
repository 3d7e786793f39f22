//! The bytes or text of one page to its words and links.

use super::address::host;
use super::capture::{Fidelity, Page};
use super::html::HtmlReader;
use super::kept_text::{keep_plain_text, tidy_title};
use super::limits::{TooLarge, WORDS_PER_PAGE};
use super::links::Place;
use super::preview::PreviewWriter;
use super::read_options::ReadOptions;
use super::refusal::{NOT_A_PAGE, Refusal};
use super::{charset, sniff};

/// Buffers that have held a page of this many bytes are dropped, or they would stay that large.
const LARGE_PAGE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Markup {
    Html,
    Xhtml,
    Plain,
}

/// Reads pages one after another, with the same buffers.
pub(super) struct PageReader<'a> {
    pub options: &'a ReadOptions,
    html: HtmlReader,
    /// The buffers of an earlier page.
    spare: Page,
}

impl<'a> PageReader<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, html: HtmlReader::default(), spare: Page::default() }
    }

    /// Whether a page since the last call had no match for `keep`.
    pub fn missed_keep(&mut self) -> bool {
        std::mem::take(&mut self.html.missed_keep)
    }

    pub fn recycle(&mut self, page: Page) {
        if page.body.len() + page.links.len() > LARGE_PAGE_BYTES {
            self.html.drop_buffers();
        } else {
            self.spare = page;
        }
    }

    /// `content_type` is the HTTP header, or empty.
    pub fn bytes(&mut self, bytes: &[u8], markup: Markup, content_type: &str, place: Place) -> Result<Page, Refusal> {
        let is_wide = || charset::named_in(content_type, "charset").is_some_and(|given| !given.is_ascii_compatible());
        if sniff::is_binary(bytes) && !is_wide() {
            return Err(Refusal::Skipped(NOT_A_PAGE));
        }
        let encoding = charset::encoding_of(bytes, content_type, markup != Markup::Plain, host(place.address));
        let (text, ..) = encoding.decode(bytes);
        Ok(self.text(&text, markup, Place { encoding, ..place })?)
    }

    pub fn text(&mut self, text: &str, markup: Markup, place: Place) -> Result<Page, TooLarge> {
        let options = self.options;
        let splitter = options.rules.splitter(options.page_bytes);
        let mut page = std::mem::take(&mut self.spare);
        page.title.clear();
        page.body.clear();
        page.links.clear();
        page.attributes.clear();
        page.fidelity = Fidelity::Whole;
        self.html.preview = PreviewWriter::new(options.excerpt_characters);
        if markup == Markup::Plain {
            splitter.split_lines(text, &mut page.body);
            self.html.preview.add_text(text, false);
            page.text = (options.text_characters > 0).then(|| keep_plain_text(text, options.text_characters).into());
        } else {
            self.html.is_xhtml = markup == Markup::Xhtml;
            self.html.skips_links = options.is_for_labelling;
            self.html.skips_markup = options.skips_markup;
            self.html.text_characters = options.text_characters;
            self.html.read(text, place, &options.selectors, splitter, &mut page)?;
        }
        if let Some(kept) = &mut page.text
            && !host(place.address).is_empty()
        {
            kept.url = place.address.to_owned();
        }
        page.preview = std::mem::take(&mut self.html.preview).finish();
        self.check_limits(&page)?;
        Ok(page)
    }

    /// Puts a document's own title before any in its markup.
    pub fn add_title(&self, title: &str, page: &mut Page) -> Result<(), TooLarge> {
        let mut words = String::new();
        self.options.rules.splitter(self.options.page_bytes).split(title, &mut words);
        if !page.title.starts_with(&words) {
            page.title.insert_str(0, &words);
        }
        if self.options.excerpt_characters > 0 {
            page.preview.retitle(title);
        }
        if let Some(kept) = &mut page.text {
            kept.title = tidy_title(title);
        }
        self.check_limits(page)
    }

    fn check_limits(&self, page: &Page) -> Result<(), TooLarge> {
        let is_wordy = page.body.len() > WORDS_PER_PAGE && page.body.matches(' ').count() > WORDS_PER_PAGE;
        let bytes = page.title.len() + page.body.len() + page.links.len();
        if is_wordy || bytes > self.options.kept_bytes { Err(TooLarge) } else { Ok(()) }
    }
}
