//! JSON Lines as a table: the keys of the first objects are the columns.

use super::blocks::{Block, Blocks, TextBlocks};
use super::columns::{Column, Content, Schema};
use super::layout::Layout;
use super::options::TableOptions;
use super::parts::Part;
use super::roles::Assigner;
use super::typed::SPARSE;
use super::typed::select;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

type Entries<'a> = Vec<(String, &'a RawValue)>;

/// An object's entries in their order. Values stay as written, so that a long numeric id keeps its digits.
fn entries(line: &str) -> serde_json::Result<Entries<'_>> {
    struct InOrder;
    impl<'de> Visitor<'de> for InOrder {
        type Value = Entries<'de>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    let mut parser = serde_json::Deserializer::from_str(line.trim_start_matches('\u{feff}'));
    let entries = parser.deserialize_map(InOrder)?;
    parser.end().map(|()| entries)
}

/// Adds the entries of the objects one level down, under keys such as `meta.url`.
fn add_nested(own: &mut Entries) -> serde_json::Result<()> {
    let mut nested = Vec::new();
    for (outer, value) in own.iter().filter(|(_, value)| value.get().starts_with('{')) {
        let value: &RawValue = value;
        nested.extend(entries(value.get())?.into_iter().map(|(inner, value)| (format!("{outer}.{inner}"), value)));
    }
    own.extend(nested);
    Ok(())
}

fn is_data(line: &str) -> bool {
    !line.trim().is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("//")
}

fn invalid(cause: serde_json::Error) -> String {
    format!("the line is not one whole JSON object ({cause})").replace(" line 1", "")
}

/// Whether the text is JSON of any kind, which must not be split at its commas.
pub(super) fn is_json(head: &str) -> bool {
    let mut signs =
        head.lines().filter(|line| is_data(line)).flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace());
    matches!([(); 3].map(|()| signs.next().unwrap_or(0)), [b'{', b'"', _] | [b'[', b'{', b'"'])
}

/// None for a value that does not show what its column holds.
fn content(value: &str) -> Option<Content> {
    let is_whole = !value.contains(['.', 'e', 'E']);
    Some(match value.as_bytes() {
        b"null" | b"[]" => return None,
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'-' | b'0'..=b'9', ..]) => {
            if is_whole {
                Content::IntegerList
            } else {
                Content::NumberList
            }
        }
        [b'-' | b'0'..=b'9', ..] => Content::of_cell(value),
        [b'"', ..] => Content::Text,
        _ => Content::Other,
    })
}

/// The keys in the first lines, and what they hold.
pub(super) fn columns(path: &Path, head: &str) -> Result<Vec<Column>> {
    let mut seen: Vec<(Column, Option<Content>)> = Vec::new();
    let mut places = HashMap::new();
    for (number, line) in (1..).zip(head.lines()).filter(|(_, line)| is_data(line)) {
        let is_array = line.trim_start().starts_with('[');
        let advice = if is_array { "; `jq -c '.[]'` turns an array into JSON Lines" } else { "" };
        let refuse = |cause| Error::at(path, number, invalid(cause) + advice);
        let mut object = entries(line).map_err(refuse)?;
        add_nested(&mut object).map_err(refuse)?;
        for (key, value) in object {
            let place = *places.entry(key.clone()).or_insert(seen.len());
            if place == seen.len() {
                seen.push((Column::new(key, Content::Number), None));
            }
            let (column, known) = &mut seen[place];
            column.has_negatives |= value.get().starts_with('-');
            if let Some(content) = content(value.get()) {
                column.content = known.map_or(content, |known| known.with(content));
                *known = Some(column.content);
            }
        }
    }
    // Spark writes a vector as an object, whose `indices` are there only if it is sparse.
    seen.retain(|(column, _)| !column.name.ends_with(".indices"));
    Ok(seen.into_iter().map(|(column, _)| column).collect())
}

pub(super) fn open(
    part: &Part,
    text: TextBlocks,
    head: &str,
    schema: Schema,
    options: &TableOptions,
    tally: &mut Tally,
) -> Result<(Layout, Box<dyn Blocks>)> {
    let columns = columns(&part.path, head)?;
    let (selected, layout) = select(Assigner { part, line: 1, columns: &columns, schema, options, tally })?;
    let keys = Vec::from_iter(selected.into_iter().map(|column| columns[column].name.clone()));
    let mut late_keys = Vec::new();
    if schema.third_is_number() && layout.positions[2].is_none() {
        late_keys.push(schema.roles()[2]);
    }
    if schema == Schema::Labels && layout.review.is_none() {
        late_keys.push(super::columns::ANSWER);
    }
    late_keys.retain(|role| options.columns_for(*role).next().is_none() && !keys.iter().any(|key| key == role.name));
    let objects = Objects {
        text,
        lines: Block::default(),
        is_nested: keys.iter().any(|key| key.contains('.')),
        sparse_key: keys.iter().find_map(|key| Some(format!("{}.indices", key.strip_suffix(".values")?))),
        label_key: if matches!(schema, Schema::Labels | Schema::RegionLabels) { layout.positions[1] } else { None },
        has_vectors: schema == Schema::Vectors,
        late_keys: late_keys.into_iter().map(|role| role.name).collect(),
        attribute_keys: (schema == Schema::Attributes).then(|| columns.into_iter().map(|column| column.name).collect()),
        keys,
    };
    Ok((layout, Box::new(objects)))
}

struct Objects {
    text: TextBlocks,
    lines: Block,
    keys: Vec<String>,
    is_nested: bool,
    has_vectors: bool,
    /// The position of the key whose list of labels makes one cell.
    label_key: Option<usize>,
    /// The key that shows a Spark vector to be sparse.
    sparse_key: Option<String>,
    /// Keys that would matter, and that the first objects lack. Writers such as Spark leave out nulls.
    late_keys: Vec<&'static str>,
    /// In a table of attributes, where every key matters, all that the first objects have.
    attribute_keys: Option<HashSet<String>>,
}

impl Objects {
    fn render(&self, line: &str, block: &mut Block) -> Result<(), String> {
        let mut object = entries(line).map_err(invalid)?;
        if self.is_nested {
            add_nested(&mut object).map_err(invalid)?;
        }
        if let Some((key, _)) = object.iter().find(|(key, _)| self.late_keys.contains(&key.as_str())) {
            return Err(format!(
                "the first objects have no {key:?}, and this one has; give it to all, or give --column {key}=none"
            ));
        }
        if let Some(known) = &self.attribute_keys
            && let Some((key, _)) = object.iter().find(|(key, value)| !known.contains(key) && value.get() != "null")
        {
            return Err(format!("the first objects have no {key:?}, and this one has; give it to the first, as null"));
        }
        let object: HashMap<_, _> = object.into_iter().collect();
        if let Some(first) = self.keys.first().filter(|&key| !object.contains_key(key)) {
            return Err(format!("the object has no {first:?}"));
        } else if self.sparse_key.as_ref().is_some_and(|key| object.contains_key(key)) {
            return Err(SPARSE.to_owned());
        }
        for (position, key) in self.keys.iter().enumerate() {
            let value = object.get(key).map_or("null", |value| value.get());
            let is_attribute = self.attribute_keys.is_some() && position > 0;
            match value.as_bytes() {
                [b'[', .., b']'] if self.has_vectors && position > 0 => {
                    for number in value[1..value.len() - 1].split(',') {
                        block.push_cell(number.trim())?;
                    }
                }
                _ if is_attribute => render_attribute(key, value, block)?,
                [b'[', ..] if self.label_key == Some(position) => render_list(key, value, block)?,
                _ => render_value(key, value, block)?,
            }
        }
        Ok(())
    }
}

/// An object's value for each of the `columns`, or none if it has none of them.
pub(crate) fn attributes_of_object(line: &str, columns: &[String]) -> Result<Vec<String>, String> {
    let mut object = entries(line).map_err(invalid)?;
    add_nested(&mut object).map_err(invalid)?;
    let object: HashMap<_, _> = object.into_iter().collect();
    if !columns.iter().any(|column| object.contains_key(column)) {
        return Ok(Vec::new());
    }
    let cell = |column: &String| {
        let mut block = Block::default();
        render_attribute(column, object.get(column).map_or("null", |value| value.get()), &mut block)?;
        block.text.pop();
        Ok(block.text)
    };
    columns.iter().map(cell).collect()
}

fn render_attribute(key: &str, value: &str, block: &mut Block) -> Result<(), String> {
    match value.as_bytes() {
        // Its members are columns of their own.
        [b'{', ..] => block.push_cell(""),
        [b'[', ..] => render_list(key, value, block),
        _ => render_value(key, value, block),
    }
}

/// The items make one cell.
fn render_list(key: &str, list: &str, block: &mut Block) -> Result<(), String> {
    for item in serde_json::from_str::<Vec<&RawValue>>(list).map_err(invalid)? {
        render_value(key, item.get(), block)?;
        block.continue_list();
    }
    block.end_cell();
    Ok(())
}

fn render_value(key: &str, value: &str, block: &mut Block) -> Result<(), String> {
    match value.as_bytes() {
        b"null" => block.push_cell(""),
        [b'"', ..] => block.push_cell(&serde_json::from_str::<String>(value).map_err(invalid)?),
        [b'[' | b'{', ..] => Err(format!("{key:?} holds a list or an object, not one value")),
        _ => block.push_cell(value),
    }
}

impl Blocks for Objects {
    fn next(&mut self, block: &mut Block, tally: &mut Tally) -> Result<bool> {
        let more = self.text.next(&mut self.lines, tally)?;
        block.text.clear();
        block.first_line = self.lines.first_line;
        for (number, line) in (block.first_line..).zip(self.lines.text.lines()) {
            if is_data(line) {
                self.render(line, block).map_err(|why| Error::at(&self.text.path, number, why))?;
            }
            block.end_row();
        }
        Ok(more)
    }
}
