//! All that reading pages depends on, from the config, the flags, the store and the memory budget.

use super::fields::{Field, FieldName, FieldNames, Rank};
use super::html::Selectors;
use super::limits;
use super::rules::ReadingRules;
use crate::base::error::{Error, Result};
use crate::base::page_options::PageOptions;
use crate::formats::tables::TableOptions;

/// What a command does when input is truncated, damaged, unreadable or over a limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OnLoss {
    /// Reads the rest, commits, and then fails with status 3.
    #[default]
    Report,
    /// Reads the rest, and only warns.
    Allow,
    /// Fails at once.
    Stop,
    /// Fails at once for a file that is truncated or damaged, which may still be on its way. Reports any other loss.
    StopAtDamage,
}

pub(crate) struct ReadOptions {
    pub(super) fields: FieldNames,
    pub(super) selectors: Selectors,
    pub(super) tables: TableOptions,
    pub(super) rules: ReadingRules,
    pub(super) on_loss: OnLoss,
    /// The most bytes in a page as it comes.
    pub(super) page_bytes: usize,
    /// The most bytes in a page as words and links.
    pub(super) kept_bytes: usize,
    /// What the decoder of a zstd or Parquet file may hold.
    pub(super) decoder_bytes: usize,
    pub(super) excerpt_characters: usize,
    pub(super) text_characters: usize,
    pub(super) skips_markup: bool,
    pub(super) is_for_labelling: bool,
}

impl ReadOptions {
    pub fn new(
        pages: &PageOptions,
        tables: &TableOptions,
        rules: ReadingRules,
        on_loss: OnLoss,
        memory_per_thread: usize,
    ) -> Result<Self> {
        // A set of names has 64 bits, and the config gives nine names at most.
        if tables.column.len() + tables.remembered_columns.len() > 55 {
            return Err(Error::input("--column can name at most 55 columns"));
        }
        Ok(Self {
            fields: FieldNames::new(pages, &tables.column, &tables.remembered_columns),
            selectors: Selectors::new(&pages.keep, &pages.drop)?,
            tables: tables.clone(),
            rules,
            on_loss,
            page_bytes: limits::page_bytes(memory_per_thread),
            kept_bytes: limits::kept_bytes(memory_per_thread),
            decoder_bytes: memory_per_thread,
            excerpt_characters: pages.excerpt_characters.into(),
            text_characters: 0,
            skips_markup: false,
            is_for_labelling: false,
        })
    }

    /// Gives each page a kept text of up to this many characters. With 0 it has none, which costs nothing.
    pub fn keeping_texts(self, characters: u16) -> Self {
        Self { text_characters: characters.into(), ..self }
    }

    /// Leaves the tags, links and hints of a kept text's markup uncounted.
    pub fn skipping_markup(self, skips_markup: bool) -> Self {
        Self { skips_markup, ..self }
    }

    /// Gives each page the cells of these `columns`. Unless it `needs_text`, a row may have nothing else.
    pub fn with_attributes(mut self, columns: Vec<String>, needs_text: bool) -> Self {
        self.fields.attributes = columns;
        self.fields.needs_text = needs_text;
        self
    }

    /// The most bytes in a row. One that is to be written again is kept even if it is somewhat too large to label.
    pub(super) fn row_bytes(&self) -> usize {
        if self.is_for_labelling { 2 * self.page_bytes } else { self.page_bytes }
    }

    /// For documents that are labelled one by one and never stored. They need no id, nothing reads their links or
    /// previews, and a table's other columns are kept.
    pub fn for_labelling(mut self) -> Self {
        self.fields.names.retain(|name| name.field != Field::Date);
        Self { is_for_labelling: true, excerpt_characters: 0, ..self }
    }

    /// For documents that need no id, and that have their label under one of these `names`.
    pub fn for_examples(self, names: &[&str]) -> Self {
        let mut options = self.for_labelling();
        let named = |&name: &&str| FieldName { field: Field::Label, name: name.to_owned(), rank: Rank::Configured };
        options.fields.names.extend(names.iter().map(named));
        options
    }
}
