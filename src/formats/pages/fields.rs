//! The parts of a document, and the names under which a file has them.

use crate::base::page_options::PageOptions;
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field {
    Id,
    Url,
    Title,
    Html,
    Text,
    Date,
    /// Only examples have one.
    Label,
}

impl Field {
    pub const COUNT: usize = 7;
    /// Those that any document can have.
    pub const ALL: [Self; 6] = [Self::Id, Self::Url, Self::Title, Self::Html, Self::Text, Self::Date];

    /// Its name in `--column`.
    pub fn role(self) -> &'static str {
        ["id", "url", "title", "html", "text", "date", "label"][self as usize]
    }
}

pub(crate) fn is_document_role(role: &str) -> bool {
    Field::ALL.iter().any(|field| field.role() == role)
}

/// One JSON object or row of a table. A field that it lacks is `None`, and one that is null is empty.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Document<'a> {
    pub id: Option<Cow<'a, str>>,
    pub url: Option<Cow<'a, str>>,
    pub title: Option<Cow<'a, str>>,
    pub html: Option<Cow<'a, str>>,
    pub text: Option<Cow<'a, str>>,
    pub date: Option<Cow<'a, str>>,
    pub label: Option<Cow<'a, str>>,
    /// A cell for each of [`FieldNames::attributes`], or none if it has none of them.
    pub attributes: Vec<Cow<'a, str>>,
}

impl<'a> Document<'a> {
    /// Several values of a title or a text are its lines. Of any other field, the last counts.
    pub fn add(&mut self, field: Field, value: Cow<'a, str>) {
        let slot = match field {
            Field::Id => &mut self.id,
            Field::Url => &mut self.url,
            Field::Title => &mut self.title,
            Field::Html => &mut self.html,
            Field::Text => &mut self.text,
            Field::Date => &mut self.date,
            Field::Label => &mut self.label,
        };
        if !matches!(field, Field::Title | Field::Html | Field::Text) {
            *slot = None;
        }
        add_line(slot, value);
    }

    pub fn bytes(&self) -> usize {
        let values = [&self.id, &self.url, &self.title, &self.html, &self.text, &self.date];
        values.into_iter().flatten().chain(&self.attributes).map(|value| value.len()).sum()
    }
}

pub(super) fn add_line<'a>(lines: &mut Option<Cow<'a, str>>, line: Cow<'a, str>) {
    match lines {
        Some(lines) if !lines.is_empty() => lines.to_mut().extend(["\n", &line]),
        _ => *lines = Some(line),
    }
}

/// The members that hold the words of a chat's turn, as OpenAI, ShareGPT and Gemini write them, and the one in which
/// MongoDB wraps an id or a date.
pub(super) const INNER_TEXTS: [&str; 6] = ["content", "text", "value", "parts", "$oid", "$date"];

pub(super) const CHATS: [&str; 3] = ["messages", "conversations", "conversation"];

/// Where a name comes from. Of the names of one field that a document has, those of the highest rank count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A usual name for a list of chat turns.
    Chat,
    Configured,
    /// `--column` gave it when the store was built.
    Remembered,
    Flagged,
}

/// A bit for each of the [`FieldNames`].
pub(crate) type NameSet = u64;

/// The indices of the names in the set.
pub(super) fn members_of(mut set: NameSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(index)
    })
}

/// A name that is looked for.
#[derive(Clone, Debug)]
pub(crate) struct FieldName {
    pub field: Field,
    pub name: String,
    pub rank: Rank,
}

impl FieldName {
    /// Whether it is an error for all inputs to lack it. `--column id=` may be meant for the labels alone.
    pub fn is_required(&self) -> bool {
        self.rank == Rank::Flagged && self.field != Field::Id
    }

    /// Whether a value of the wrong type is a fault. Otherwise the field only shares its name with a role.
    pub fn must_fit(&self) -> bool {
        self.rank > Rank::Configured
            || (self.rank == Rank::Configured && matches!(self.field, Field::Text | Field::Date | Field::Label))
    }
}

/// The names of the config's `[pages]`, with those of `--column` in their place.
#[derive(Clone, Debug)]
pub(crate) struct FieldNames {
    pub names: Vec<FieldName>,
    /// The columns that a model reads as attributes.
    pub attributes: Vec<String>,
    /// False for a model that reads only those.
    pub needs_text: bool,
}

impl FieldNames {
    /// `flagged` and `remembered` are roles and names, as `--column` gives them.
    pub fn new(options: &PageOptions, flagged: &[(String, String)], remembered: &[(String, String)]) -> Self {
        let mut names = Vec::new();
        for field in Field::ALL {
            let configured = match field {
                Field::Id => &options.id_field,
                Field::Url => &options.url_field,
                Field::Title => &options.title_field,
                Field::Html => &options.html_field,
                Field::Text => &options.text_field,
                Field::Date => &options.date_field,
                Field::Label => continue,
            };
            let own = |columns: &[(String, String)], field: Field| {
                Vec::from_iter(columns.iter().filter(|(role, _)| role == field.role()).map(|(_, name)| name.clone()))
            };
            let (chosen, rank) = match own(flagged, field) {
                none if none.is_empty() => (own(remembered, field), Rank::Remembered),
                chosen => (chosen, Rank::Flagged),
            };
            let is_off = chosen.iter().any(|name| name == "none");
            let is_replaced = field != Field::Id && (rank == Rank::Flagged || is_off);
            // HTML is read in place of text, which would ignore a column that the user chose as the text.
            let would_hide_text = field == Field::Html && !own(flagged, Field::Text).is_empty();
            if !configured.is_empty() && !is_replaced && !would_hide_text {
                names.push(FieldName { field, name: configured.clone(), rank: Rank::Configured });
                if field == Field::Text {
                    names.extend(CHATS.map(|name| FieldName { field, name: name.to_owned(), rank: Rank::Chat }));
                }
            }
            names.extend(chosen.into_iter().filter(|name| name != "none").map(|name| FieldName { field, name, rank }));
        }
        Self { names, attributes: Vec::new(), needs_text: true }
    }

    /// Those of the `present` names that count.
    pub fn choose(&self, present: NameSet) -> NameSet {
        let mut best = [Rank::Chat; Field::COUNT];
        for FieldName { field, rank, .. } in members_of(present).map(|index| &self.names[index]) {
            best[*field as usize] = best[*field as usize].max(*rank);
        }
        best[Field::Html as usize] = best[Field::Html as usize].max(best[Field::Text as usize]);
        let counts = |&index: &usize| self.names[index].rank == best[self.names[index].field as usize];
        members_of(present).filter(counts).map(|index| 1 << index).sum()
    }

    /// The names of the text and the HTML.
    pub fn of_content(&self) -> impl Iterator<Item = &str> {
        let content = self.names.iter().filter(|name| matches!(name.field, Field::Html | Field::Text));
        content.map(|name| name.name.as_str())
    }

    /// Finds the attributes among a table's columns. A table of text may lack all of them, but not some.
    pub fn locate_attributes<C>(&self, find: impl Fn(&str) -> Option<C>) -> Result<Vec<C>, String> {
        let found = Vec::from_iter(self.attributes.iter().filter_map(|name| find(name)));
        match self.attributes.iter().find(|name| find(name).is_none()) {
            Some(name) if !found.is_empty() || !self.needs_text => Err(format!(
                "there is no column {name:?}, which the model reads; add it, with empty cells if it is not known"
            )),
            _ => Ok(found),
        }
    }

    /// Finds a table's columns. `find` gives the column of a name, and `header` lists all of them for a message.
    pub fn locate<C>(
        &self,
        header: &[String],
        find: impl Fn(&FieldName) -> Option<C>,
    ) -> Result<Vec<Column<C>>, String> {
        let present = self.names.iter().enumerate().filter(|(_, name)| find(name).is_some());
        let chosen = self.choose(present.map(|(index, _)| 1 << index).sum());
        let column = |index| Some(Column { index, field: self.names[index].field, place: find(&self.names[index])? });
        let columns = Vec::from_iter(members_of(chosen).filter_map(column));
        let is_lacking = |name: &&FieldName| name.is_required() && columns.iter().all(|own| own.field != name.field);
        let mut lacks = self.names.iter().find(is_lacking).map(|FieldName { field, name, .. }| {
            format!("there is no column {name:?}, which --column {}= names", field.role())
        });
        if self.needs_text
            && lacks.is_none()
            && !columns.iter().any(|column| matches!(column.field, Field::Html | Field::Text))
        {
            lacks = Some("no column holds the text of documents: name one with --column text=NAME".to_owned());
        }
        let Some(lacks) = lacks else { return Ok(columns) };
        let shown: Vec<String> = header.iter().take(12).map(|name| format!("{:?}", format!("{name:.30}"))).collect();
        Err(format!(
            "{lacks} (the header has {}; if that is a row of data, --header no numbers the columns)",
            shown.join(", ")
        ))
    }
}

/// A table's column that holds a field.
#[derive(Clone, Debug)]
pub(crate) struct Column<C> {
    /// Its place among the [`FieldNames`].
    pub index: usize,
    pub field: Field,
    pub place: C,
}

/// Letter case matters only where a table has the name in two spellings.
pub(super) fn position_of<'a>(mut names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let exact = names.clone().position(|name| name == wanted);
    exact.or_else(|| names.position(|name| name.trim().eq_ignore_ascii_case(wanted)))
}
