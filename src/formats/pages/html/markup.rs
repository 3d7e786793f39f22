//! Counts a page's tags, links and fields, and collects what its markup calls it.

use super::elements::Name;
use super::tokens::Tokens;
use crate::base::document::{MarkupCounts, Measure, TAGS};
use hashbrown::HashMap;
use std::sync::LazyLock;

/// The most hints of the kind `class:`, of the kind `page:`, and of all other kinds.
const CLASS_HINTS: usize = 40;
const PAGE_HINTS: usize = 16;
const OTHER_HINTS: usize = 16;
const HINT_BYTES: usize = 32;
/// Later values of classes and ids are not counted, which bounds the memory for a page.
const DISTINCT_CLASSES: usize = 4096;
/// Depth counts only these, since their end tags cannot be left out.
#[rustfmt::skip]
const CONTAINERS: &[&str] = &[
    "div", "ul", "ol", "dl", "table", "form", "blockquote", "header", "footer", "nav", "main", "article", "section",
    "aside", "figure", "details", "fieldset",
];

#[derive(Clone, Copy)]
struct CountedTag {
    position: usize,
    is_container: bool,
}

static COUNTED_TAGS: LazyLock<HashMap<Name, CountedTag>> = LazyLock::new(|| {
    let entry = |(position, tag): (usize, &&str)| {
        (Name::new(tag), CountedTag { position, is_container: CONTAINERS.contains(tag) })
    };
    TAGS.iter().enumerate().map(entry).collect()
});

#[derive(Default)]
pub(super) struct MarkupCounter<'a> {
    pub counts: MarkupCounts,
    /// The page's own, or empty.
    host: &'a str,
    depth: u32,
    /// How often each value of `class` or `id` comes. Most come many times, and are split into words only once.
    classes: HashMap<&'a str, u32>,
    page_hints: Vec<String>,
    other_hints: Vec<String>,
}

impl<'a> MarkupCounter<'a> {
    pub fn new(host: &'a str) -> Self {
        Self { host, ..Self::default() }
    }

    pub fn start(&mut self, name: Name, tokens: &Tokens<'a>) {
        self.add(Measure::Elements, 1);
        if let Some(tag) = COUNTED_TAGS.get(&name) {
            self.counts.tags[tag.position] += 1;
            self.depth += u32::from(tag.is_container);
        }
        self.add(Measure::SummedDepth, self.depth);
        self.counts.measures[Measure::GreatestDepth as usize] = self.counts.get(Measure::GreatestDepth).max(self.depth);
        for &(attribute, value) in tokens.attributes() {
            if attribute.eq_ignore_ascii_case("class") || attribute.eq_ignore_ascii_case("id") {
                self.add_class(name, value);
            } else if attribute.eq_ignore_ascii_case("itemtype") {
                self.add_schema_type(value);
            }
        }
        match name.bytes() {
            b"a" => self.add_link(tokens.attribute("href")),
            b"input" => self.add(input_kind(tokens.attribute("type").unwrap_or("")), 1),
            b"meta" => self.add_meta(tokens),
            _ => {}
        }
    }

    pub fn end(&mut self, name: Name) {
        if COUNTED_TAGS.get(&name).is_some_and(|tag| tag.is_container) {
            self.depth = self.depth.saturating_sub(1);
        }
    }

    /// Takes the first type after each `"@type"` of a JSON-LD script.
    pub fn add_linked_data(&mut self, json: &str) {
        for after_key in json.split("\"@type\"").skip(1) {
            self.add_schema_type(after_key.split('"').nth(1).unwrap_or(""));
        }
    }

    pub fn finish(mut self) -> MarkupCounts {
        let mut words = HashMap::<Name, u32>::with_capacity(2 * self.classes.len());
        for (class, count) in self.classes {
            for word in class_words(class) {
                *words.entry(Name::new(word)).or_default() += count;
            }
        }
        let mut words = Vec::from_iter(words);
        words
            .sort_unstable_by(|(a, a_count), (b, b_count)| b_count.cmp(a_count).then_with(|| a.bytes().cmp(b.bytes())));
        let hints = &mut self.counts.hints;
        for hint in self.other_hints.iter().chain(&self.page_hints) {
            hints.extend([hint, " "]);
        }
        for (word, _) in words.iter().take(CLASS_HINTS) {
            hints.extend(["class:", &String::from_utf8_lossy(word.bytes()), " "]);
        }
        self.counts
    }

    fn add(&mut self, measure: Measure, count: u32) {
        self.counts.measures[measure as usize] = self.counts.get(measure).saturating_add(count);
    }

    fn add_class(&mut self, element: Name, class: &'a str) {
        if self.classes.is_empty() {
            self.classes.reserve(128);
        }
        if self.classes.len() < DISTINCT_CLASSES {
            *self.classes.entry(class).or_default() += 1;
        }
        if matches!(element.bytes(), b"html" | b"body" | b"main" | b"article") {
            for word in class_words(class) {
                add_hint(&mut self.page_hints, PAGE_HINTS, "page", word);
            }
        }
    }

    /// Takes `Product`, `schema:Product` or `https://schema.org/Product`.
    fn add_schema_type(&mut self, name: &str) {
        let name = name.trim_end_matches('/').rsplit(['/', ':', '#']).next().unwrap_or("");
        add_hint(&mut self.other_hints, OTHER_HINTS, "schema", name);
    }

    fn add_meta(&mut self, tokens: &Tokens) {
        let key = tokens.attribute("property").or(tokens.attribute("name")).unwrap_or("");
        let content = tokens.attribute("content").unwrap_or("");
        if key.eq_ignore_ascii_case("og:type") {
            add_hint(&mut self.other_hints, OTHER_HINTS, "og", content);
        } else if key.eq_ignore_ascii_case("generator") {
            add_hint(&mut self.other_hints, OTHER_HINTS, "generator", content);
        }
    }

    fn add_link(&mut self, reference: Option<&str>) {
        let Some(reference) = reference.map(str::trim_ascii) else { return };
        let after = |prefix: &str| {
            let (start, rest) = reference.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix).then_some(rest)
        };
        self.add(Measure::Links, 1);
        if reference.starts_with('#') {
            self.add(Measure::FragmentLinks, 1);
        } else if after("mailto:").or(after("tel:")).is_some() {
            self.add(Measure::ContactLinks, 1);
        } else if after("javascript:").is_some() {
            self.add(Measure::ScriptLinks, 1);
        } else {
            self.add(Measure::QueryLinks, u32::from(reference.contains('?')));
            if let Some(rest) = after("https://").or(after("http://")).or(after("//")) {
                let host = rest.split(['/', '?', '#']).next().unwrap_or("");
                let is_own = host.trim_start_matches("www.").eq_ignore_ascii_case(self.host.trim_start_matches("www."));
                self.add(Measure::ExternalLinks, u32::from(!is_own));
            }
        }
    }
}

/// An input of no known type is a text field.
fn input_kind(kind: &str) -> Measure {
    match Name::new(kind).bytes() {
        b"search" => Measure::SearchInputs,
        b"email" | b"tel" => Measure::ContactInputs,
        b"password" => Measure::PasswordInputs,
        b"number" | b"range" => Measure::NumberInputs,
        b"checkbox" | b"radio" => Measure::ChoiceInputs,
        b"submit" | b"button" | b"image" | b"reset" => Measure::ButtonInputs,
        b"hidden" => Measure::HiddenInputs,
        _ => Measure::TextInputs,
    }
}

/// The runs of ASCII letters that are long enough to mean something, and short enough for a [`Name`].
fn class_words(class: &str) -> impl Iterator<Item = &str> {
    class.split(|character: char| !character.is_ascii_alphabetic()).filter(|word| (3..=16).contains(&word.len()))
}

/// Adds the first word of `value`, unless it is there already.
fn add_hint(hints: &mut Vec<String>, most: usize, prefix: &str, value: &str) {
    let word = value.trim_ascii().split(|character: char| !character.is_ascii_alphabetic()).next().unwrap_or("");
    if hints.len() < most && (1..=HINT_BYTES).contains(&word.len()) {
        let hint = format!("{prefix}:{}", word.to_ascii_lowercase());
        if !hints.contains(&hint) {
            hints.push(hint);
        }
    }
}
