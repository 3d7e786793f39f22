//! Turns a record of any format into a capture.

use super::archives;
use super::batch::{Format, PageBatch, RECORD_BITS, Record};
use super::capture::{Capture, Content};
use super::date::parse_date;
use super::documents::{Table, parse_json};
use super::fields::{CHATS, Document, NameSet};
use super::files::PageFile;
use super::links::Place;
use super::numbering::id_of_row;
use super::page_reader::{Markup, PageReader};
use super::read_options::ReadOptions;
use super::refusal::{NO_TEXT, NOT_A_PAGE, Refusal};
use crate::formats::tables::CellForm;
use std::borrow::Cow;

/// One thread's means of reading records.
pub(crate) struct Interpreter<'a> {
    options: &'a ReadOptions,
    reader: PageReader<'a>,
    found_names: NameSet,
}

impl<'a> Interpreter<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, reader: PageReader::new(options), found_names: 0 }
    }

    pub fn interpret(
        &mut self,
        file: &PageFile,
        format: Format,
        batch: &PageBatch,
        record: &Record,
    ) -> Result<Capture, Refusal> {
        let block = &batch.bytes[record.block.clone()];
        match format {
            Format::Warc => archives::capture(&mut self.reader, &batch.bytes[record.header.clone()], block, record),
            _ if record.is_too_large => Err(Refusal::TooLarge),
            Format::Json | Format::Parquet | Format::Arrow | Format::Delimited => {
                let mut document = match &batch.table {
                    Some(table) => table.document(Table::row_of(block)).map_err(Refusal::malformed)?,
                    None => parse_json(block, self.options, &mut self.found_names)?,
                };
                if document.bytes() > self.options.page_bytes {
                    return Err(Refusal::TooLarge);
                }
                if batch.is_numbered && document.id.is_none() && document.url.is_none() {
                    document.id = Some(id_of_row(file, record.order % (1 << RECORD_BITS), self.options).into());
                }
                self.document(&document, record.order)
            }
            Format::Html if file.name().ends_with(".xhtml") => self.file(file, Markup::Xhtml, block, record.order),
            Format::Html => self.file(file, Markup::Html, block, record.order),
            Format::Text => self.file(file, Markup::Plain, block, record.order),
        }
    }

    pub fn document(&mut self, document: &Document, order: u64) -> Result<Capture, Refusal> {
        let rules = self.options.rules;
        let url = filled(&document.url).map(str::trim);
        let Some(id) = filled(&document.id).or(url).or(self.options.is_for_labelling.then_some("")) else {
            let advice = "name the field that holds it with --column id=NAME, or with pages.id_field in the config";
            return Err(Refusal::malformed(format!("the document has no id or URL; {advice}")));
        };
        let read_date =
            |date| parse_date(date).ok_or_else(|| Refusal::malformed(format!("{date:.40} is no ISO 8601 date")));
        let date = filled(&document.date).map(read_date).transpose()?;
        if document.html.is_none() && document.text.is_none() && document.attributes.is_empty() {
            return Err(self.no_text());
        }
        let key = rules.key(id).into_owned();
        let address = url.map(|url| rules.key(url).into_owned());
        let place = Place::new(address.as_deref().unwrap_or(&key), "");
        // Beside a text, an `html` without any markup is a flag or a count.
        let html = filled(&document.html).filter(|html| filled(&document.text).is_none() || html.contains('<'));
        let mut page = match html {
            Some(html) => self.reader.text(html, Markup::Html, place)?,
            None => self.reader.text(filled(&document.text).unwrap_or(""), Markup::Plain, place)?,
        };
        if let Some(title) = filled(&document.title) {
            self.reader.add_title(title, &mut page)?;
        }
        page.label = document.label.as_deref().map(str::to_owned);
        let mut form = CellForm::typed(&self.options.tables);
        for (name, cell) in self.options.fields.attributes.iter().zip(&document.attributes) {
            page.attributes.push(form.canonical(name, cell).map_err(Refusal::malformed)?.to_owned());
        }
        let mut capture = Capture::undated(id, key, order, Content::Page(page));
        capture.date = date.unwrap_or(capture.date);
        if let Some(address) = address {
            capture.address = address;
        }
        Ok(capture)
    }

    /// Whether a page since the last call had no match for `keep`.
    pub fn missed_keep(&mut self) -> bool {
        self.reader.missed_keep()
    }

    /// Which of the field names the JSON documents since the last call had.
    pub(super) fn take_found_names(&mut self) -> NameSet {
        std::mem::take(&mut self.found_names)
    }

    /// Takes back the buffers of a capture.
    pub fn recycle(&mut self, capture: Capture) {
        if let Content::Page(page) = capture.content {
            self.reader.recycle(page);
        }
    }

    /// A file that is one page.
    fn file(&mut self, file: &PageFile, markup: Markup, bytes: &[u8], order: u64) -> Result<Capture, Refusal> {
        if file.site.is_some() && file.name() == "robots.txt" {
            return Err(Refusal::Skipped(NOT_A_PAGE));
        }
        let id = file.id();
        let key = self.options.rules.key(&id).into_owned();
        let page = self.reader.bytes(bytes, markup, "", Place::new(&key, file.site.as_deref().unwrap_or("")))?;
        Ok(Capture::undated(&id, key, order, Content::Page(page)))
    }

    fn no_text(&self) -> Refusal {
        if !self.options.fields.needs_text {
            let first = self.options.fields.attributes.first().map_or("", String::as_str);
            return Refusal::malformed(format!("the object has none of the model's attributes, such as {first:?}"));
        }
        let names: Vec<String> = self
            .options
            .fields
            .of_content()
            .filter(|name| !CHATS.contains(name))
            .map(|name| format!("`{name}`"))
            .collect();
        let advice = "name another with --column text=NAME, or with pages.text_field in the config";
        let message = format!("a document has no field {}; {advice}", names.join(" or "));
        Refusal::Faulty { reason: NO_TEXT, message }
    }
}

fn filled<'d>(field: &'d Option<Cow<str>>) -> Option<&'d str> {
    field.as_deref().filter(|text| !text.trim_ascii().is_empty())
}
