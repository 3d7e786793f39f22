//! HTML to the words and links that a reader of the page sees, in one pass and without a tree.

mod elements;
mod entities;
mod markup;
mod scope;
mod selector;
mod tokens;

pub(super) use selector::Selectors;
pub(super) use tokens::{Token, Tokens};

use super::address::host;
use super::capture::Page;
use super::kept_text::TextWriter;
use super::limits::{CAPTION_BYTES, TooLarge};
use super::links::{Links, Place};
use super::preview::PreviewWriter;
use super::words::{self, Splitter};
use elements::{Name, Role, role};
use entities::Entities;
use markup::MarkupCounter;
use scope::Scope;

/// Reads pages one after another, with the same buffers.
#[derive(Default)]
pub(super) struct HtmlReader {
    entities: Entities,
    links: Links,
    /// Text that is not yet split, since its last word may go on after an inline tag.
    pending: String,
    buffer: String,
    /// Whether some page had no match for `keep`, and was read whole.
    pub missed_keep: bool,
    pub preview: PreviewWriter,
    /// Whether the next page is known to be XHTML. One that starts with an XML declaration is taken for it anyway.
    pub is_xhtml: bool,
    pub skips_links: bool,
    pub skips_markup: bool,
    /// The room in a page's kept text. With 0 it gets none.
    pub text_characters: usize,
}

impl HtmlReader {
    pub fn drop_buffers(&mut self) {
        *self = Self { missed_keep: self.missed_keep, ..Self::default() };
    }

    /// Fills an empty `page`.
    pub fn read(
        &mut self,
        html: &str,
        place: Place,
        selectors: &Selectors,
        splitter: Splitter,
        page: &mut Page,
    ) -> Result<(), TooLarge> {
        // Links are all that tells a page without words from an empty one.
        if self.skips_links {
            self.read_words(html, place, selectors, splitter, page, false);
            if !page.body.is_empty() {
                return Ok(());
            }
            page.title.clear();
        }
        self.read_words(html, place, selectors, splitter, page, true);
        self.links.write(place, &mut page.links, splitter.most_bytes)
    }

    fn read_words(
        &mut self,
        html: &str,
        place: Place,
        selectors: &Selectors,
        splitter: Splitter,
        page: &mut Page,
        opens_links: bool,
    ) {
        let keeps = selectors.keep != 0;
        let scope = selectors.are_given().then(|| Scope::new(selectors, keeps));
        if self.pass(html, place, scope, page, splitter, opens_links).is_some_and(|scope| keeps && !scope.kept_any) {
            self.missed_keep = true;
            page.title.clear();
            self.pass(html, place, Some(Scope::new(selectors, false)), page, splitter, opens_links);
        }
    }

    fn pass<'a>(
        &mut self,
        html: &str,
        place: Place,
        scope: Option<Scope<'a>>,
        page: &mut Page,
        splitter: Splitter,
        opens_links: bool,
    ) -> Option<Scope<'a>> {
        self.links.clear();
        let is_xhtml = self.is_xhtml || html.trim_ascii_start().starts_with("<?xml");
        let keeper = (self.text_characters > 0).then(|| Keeper {
            text: TextWriter::new(self.text_characters),
            markup: MarkupCounter::new(host(place.address)),
        });
        let mut pass = Pass {
            keeper,
            reader: self,
            page,
            splitter,
            opens_links,
            is_read: scope.as_ref().is_none_or(Scope::is_read),
            is_xhtml,
            heading_room: 0,
            has_title: false,
            lacks_title_end: false,
            templates: 0,
            drawings: 0,
        };
        let mut tokens = Tokens::new(html);
        tokens.has_cdata = is_xhtml;
        let scope = pass.run(tokens, scope);
        page.text = pass.keeper.map(|Keeper { text, markup }| text.finish(markup.finish()).into());
        scope
    }
}

/// Collects a page's kept text.
struct Keeper<'h> {
    text: TextWriter,
    markup: MarkupCounter<'h>,
}

/// The state of reading one page.
struct Pass<'a, 'h> {
    keeper: Option<Keeper<'h>>,
    reader: &'a mut HtmlReader,
    page: &'a mut Page,
    splitter: Splitter,
    opens_links: bool,
    /// Whether the selectors let the text here through.
    is_read: bool,
    is_xhtml: bool,
    /// How many more bytes the open `h1` may add to the title.
    heading_room: usize,
    has_title: bool,
    lacks_title_end: bool,
    /// How many `template` and `svg` elements are open.
    templates: usize,
    drawings: usize,
}

impl<'h> Pass<'_, 'h> {
    fn run<'s>(&mut self, mut tokens: Tokens<'h>, mut scope: Option<Scope<'s>>) -> Option<Scope<'s>> {
        while let Some(token) = tokens.next() {
            if let Some(scope) = &mut scope {
                self.follow(&token, &tokens, scope);
            }
            if !self.reader.skips_markup
                && self.is_shown()
                && let Some(Keeper { markup, .. }) = &mut self.keeper
            {
                match token {
                    Token::Start(name) => markup.start(Name::new(name), &tokens),
                    Token::End(name) => markup.end(Name::new(name)),
                    Token::Text(_) => {}
                }
            }
            match token {
                Token::Text(text) => self.text(text),
                Token::Start(name) => self.start(name, &mut tokens),
                Token::End(name) => self.end(role(Name::new(name).bytes())),
            }
        }
        self.end_block();
        scope
    }

    fn follow(&mut self, token: &Token, tokens: &Tokens, scope: &mut Scope) {
        scope.advance();
        match token {
            Token::Start(name) => scope.start(Name::new(name), tokens, self.is_xml() || *name == "svg"),
            Token::End(name) => scope.end(Name::new(name)),
            Token::Text(_) => {}
        }
        if self.is_read != scope.is_read() {
            self.end_words();
            self.is_read = !self.is_read;
        }
    }

    /// Whether `/>` ends an element here.
    fn is_xml(&self) -> bool {
        self.is_xhtml || self.drawings > 0
    }

    fn is_shown(&self) -> bool {
        self.is_read && self.templates == 0
    }

    fn text(&mut self, text: &str) {
        if self.is_shown() {
            self.reader.entities.push_text(text, &mut self.reader.pending);
        }
    }

    fn start(&mut self, name: &str, tokens: &mut Tokens) {
        let role = role(Name::new(name).bytes());
        match role {
            Role::Inline => {}
            Role::Title | Role::Unseen | Role::Verbatim if tokens.self_closing && self.is_xml() => {}
            Role::Unseen => self.unseen(name, tokens),
            Role::Title => self.title(tokens),
            Role::Verbatim | Role::Plaintext => {
                self.end_block();
                let closed = if role == Role::Verbatim { tokens.raw_text(name) } else { None };
                self.text(closed.unwrap_or_else(|| tokens.rest()));
                self.end_block();
            }
            Role::Template => self.templates += usize::from(!(tokens.self_closing && self.is_xml())),
            _ if self.templates > 0 => {}
            Role::Gap => self.end_words(),
            Role::Block | Role::Cell | Role::Heading => self.end(role),
            Role::MainHeading => {
                self.end_block();
                self.heading_room = CAPTION_BYTES;
            }
            Role::Svg => {
                self.end_words();
                self.drawings += usize::from(!tokens.self_closing);
            }
            Role::Anchor => self.open_link(tokens.attribute("href")),
            Role::Image => self.describe_link(tokens.attribute("alt")),
            Role::Area => self.empty_link(tokens.attribute("href"), tokens.attribute("alt")),
            Role::Frame => self.empty_link(tokens.attribute("src"), tokens.attribute("title")),
            Role::Meta => {
                if tokens.attribute("http-equiv").is_some_and(|field| field.eq_ignore_ascii_case("refresh")) {
                    self.empty_link(tokens.attribute("content").and_then(refresh_target), None);
                }
            }
            Role::Base => {
                let HtmlReader { entities, links, buffer, .. } = self.reader;
                if let (None, Some(reference)) = (&links.base, tokens.attribute("href")) {
                    links.base = Some(entities.attribute(reference, buffer).to_owned());
                }
            }
        }
    }

    fn end(&mut self, role: Role) {
        match role {
            Role::Inline | Role::Unseen => {}
            Role::Template => self.templates = self.templates.saturating_sub(1),
            _ if self.templates > 0 => {}
            Role::Block => self.end_block(),
            Role::Anchor => self.open_link(None),
            Role::Cell => {
                self.end_block();
                self.close_link();
            }
            Role::MainHeading | Role::Heading => {
                self.end_block();
                self.heading_room = 0;
            }
            Role::Svg => {
                self.end_words();
                self.drawings = self.drawings.saturating_sub(1);
            }
            _ => self.end_words(),
        }
    }

    fn unseen(&mut self, name: &str, tokens: &mut Tokens) {
        let content = tokens.raw_text(name).unwrap_or_else(|| tokens.rest());
        if self.is_shown()
            && let Some(keeper) = &mut self.keeper
            && tokens.attribute("type").is_some_and(|kind| kind.eq_ignore_ascii_case("application/ld+json"))
        {
            keeper.markup.add_linked_data(content);
        }
    }

    fn title(&mut self, tokens: &mut Tokens) {
        // A browser would lose a page whose title never ends. Here such a title ends at the next tag.
        let closed = if self.lacks_title_end { None } else { tokens.raw_text("title") };
        self.lacks_title_end = closed.is_none();
        let text = closed.unwrap_or_else(|| tokens.text());
        if self.drawings == 0 && self.templates == 0 && !std::mem::replace(&mut self.has_title, true) {
            let HtmlReader { entities, buffer, preview, .. } = self.reader;
            buffer.clear();
            entities.push_text(text, buffer);
            preview.add_title(buffer);
            if let Some(keeper) = &mut self.keeper {
                keeper.text.set_title(buffer);
            }
            self.splitter.split(buffer, &mut self.page.title);
        }
    }

    /// Ends the open link, and starts another if there is a `reference`.
    fn open_link(&mut self, reference: Option<&str>) {
        self.end_words();
        if let Some(keeper) = &mut self.keeper {
            keeper.text.set_in_link(reference.is_some());
        }
        let HtmlReader { entities, links, buffer, .. } = self.reader;
        match reference {
            Some(reference) if self.is_read && self.opens_links => links.open(entities.attribute(reference, buffer)),
            _ => links.close(),
        }
    }

    /// Adds words to the open link that are not part of the page's text.
    fn describe_link(&mut self, description: Option<&str>) {
        self.end_words();
        let HtmlReader { entities, links, buffer, pending, .. } = self.reader;
        if self.is_read
            && links.is_open()
            && let Some(description) = description
        {
            let splitter = Splitter { most_bytes: CAPTION_BYTES, ..self.splitter };
            splitter.split(entities.attribute(description, buffer), pending);
            links.add_words(pending);
            pending.clear();
        }
    }

    fn empty_link(&mut self, reference: Option<&str>, description: Option<&str>) {
        self.open_link(reference);
        self.describe_link(description);
        self.close_link();
    }

    fn close_link(&mut self) {
        self.reader.links.close();
        if let Some(keeper) = &mut self.keeper {
            keeper.text.set_in_link(false);
        }
    }

    fn end_words(&mut self) {
        let HtmlReader { pending, links, preview, .. } = self.reader;
        if pending.is_empty() {
            return;
        }
        preview.add_text(pending, links.is_open());
        if let Some(keeper) = &mut self.keeper {
            keeper.text.add_text(pending);
        }
        if self.heading_room > 0 {
            preview.add_heading(pending);
        }
        let start = self.page.body.len();
        self.splitter.split(pending, &mut self.page.body);
        pending.clear();
        let new = &self.page.body[start..];
        links.add_words(new);
        if self.heading_room > 0 {
            self.page.title.push_str(words::first_words(new, self.heading_room));
            self.heading_room = self.heading_room.saturating_sub(new.len());
        }
    }

    fn end_block(&mut self) {
        self.end_words();
        words::end_block(&mut self.page.body);
        self.reader.preview.end_block();
        if let Some(Keeper { text, markup }) = &mut self.keeper {
            text.end_block(&mut markup.counts);
        }
    }
}

/// The address in `5; url=next.html`.
fn refresh_target(content: &str) -> Option<&str> {
    let target = content.split_once([';', ','])?.1.trim_ascii();
    let target = match target.split_once('=') {
        Some((key, value)) if key.trim_ascii().eq_ignore_ascii_case("url") => value.trim_ascii(),
        _ => target,
    };
    Some(target.trim_matches(['\'', '"']))
}
