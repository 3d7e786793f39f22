//! What reading a crawl gives.

use super::preview::Preview;
use crate::base::document::KeptText;

/// A capture without a date has this one plus its `order`, which is later than any real date.
pub(crate) const UNDATED: i64 = 1 << 62;

/// What one address held at one time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Capture {
    /// The normalised form of `id`, by which links and labels find the page.
    pub key: String,
    /// The URL, path or id, as the crawl gives it.
    pub id: String,
    /// The same as `key`, but for a document with both an id and a URL, where it is the normalised URL.
    pub address: String,
    /// Microseconds since 1970, or at least [`UNDATED`].
    pub date: i64,
    /// Grows with the position in the input, to settle equal dates.
    pub order: u64,
    /// A hash of the WARC payload digest, or 0 if there is none.
    pub digest: u64,
    pub content: Content,
}

impl Capture {
    /// A capture with no date and no digest, whose address is its key.
    pub(super) fn undated(id: &str, key: String, order: u64, content: Content) -> Self {
        let date = UNDATED + order as i64;
        Self { address: key.clone(), key, id: id.to_owned(), date, order, digest: 0, content }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Page(Page),
    Redirect {
        to: String,
    },
    /// Status 404 or 410.
    Gone,
    /// The same payload as an earlier capture with this digest. `of` is the key referred to, or the capture's own.
    Revisit {
        of: String,
    },
}

/// The words of a page, each followed by one space.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Page {
    /// The words of the title and of the `h1` headings.
    pub title: String,
    /// One line for each block of text.
    pub body: String,
    /// One line, `key\twords\n`, for each other page that this one links to.
    pub links: String,
    pub preview: Preview,
    /// Only from a reader that keeps texts.
    pub text: Option<Box<KeptText>>,
    /// Only from a reader of attributes, and only if the document has any: a canonical cell for each column.
    pub attributes: Vec<String>,
    /// Only from a reader of examples, and only if the document has the field. The items of a list are lines.
    pub label: Option<String>,
    pub fidelity: Fidelity,
}

/// How well a capture stands for its page, which decides whether it replaces another. Stores keep the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fidelity {
    #[default]
    Whole = 0,
    /// Empty, broken off, or likely a stand-in such as a bot challenge. It counts only if there is nothing better.
    Doubtful = 1,
    /// Text that was extracted from a capture, as in a WET file.
    Extracted = 2,
    /// The text that a browser showed after running the page's scripts.
    Rendered = 3,
}
