//! JSON objects as a table: the keys of the first objects are the columns.

use super::blocks::{BLOCK, Block, Blocks, TextBlocks, broken_off, not_text, too_long};
use super::columns::{Column, Content, Schema};
use super::layout::Layout;
use super::options::TableOptions;
use super::parts::Part;
use super::roles::Assigner;
use super::typed::{SPARSE, select};
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use crate::formats::json::{JsonCutter, Member, describe, items, members, repair};
use hashbrown::{HashMap, HashSet};
use std::io::Cursor;
use std::path::{Path, PathBuf};

/// What `read` makes of an object's members. If it `is_nested`, those one level down follow, named as in `meta.url`.
fn with_members<T>(
    object: &str,
    is_nested: bool,
    read: impl FnOnce(&[Member]) -> Result<T, String>,
) -> Result<T, String> {
    let repaired;
    let mut own = match members(object) {
        Ok(own) => own,
        Err(_) => {
            repaired = repair(object.trim_end());
            members(&repaired).map_err(invalid)?
        }
    };
    for outer in 0..if is_nested { own.len() } else { 0 } {
        if own[outer].value.starts_with('{') {
            for Member { name, value } in members(own[outer].value).map_err(invalid)? {
                own.push(Member { name: format!("{}.{name}", own[outer].name).into(), value });
            }
        }
    }
    read(&own)
}

/// Of two members with one name, the last counts.
fn by_name<'a>(object: &'a [Member]) -> HashMap<&'a str, &'a str> {
    object.iter().map(|member| (&*member.name, member.value)).collect()
}

fn is_data(line: &str) -> bool {
    !line.trim().is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("//")
}

fn invalid(fault: serde_json::Error) -> String {
    describe(&fault)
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
    let mut cutter = JsonCutter::new(Cursor::new(head.to_owned()), b"", None, head.len());
    let mut object = Vec::new();
    while let Ok(Some(_)) = cutter.next_object(&mut object) {
        let text = String::from_utf8_lossy(&object);
        let added = with_members(&text, true, |members| {
            for Member { name, value } in members {
                let place = *places.entry(name.to_string()).or_insert(seen.len());
                if place == seen.len() {
                    seen.push((Column::new(name.to_string(), Content::Number), None));
                }
                let (column, known) = &mut seen[place];
                column.has_negatives |= value.starts_with('-');
                if let Some(content) = content(value) {
                    column.content = known.map_or(content, |known| known.with(content));
                    *known = Some(column.content);
                }
            }
            Ok(())
        });
        // The head may end within an object. A later fault is named when its row is read.
        if seen.is_empty() && is_data(&text) {
            added.map_err(|why| Error::at(path, cutter.line, why))?;
        }
        object.clear();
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
        path: part.path.clone(),
        cutter: text.into_json(),
        object: Vec::new(),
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
    path: PathBuf,
    cutter: JsonCutter,
    /// The next one, if it has been cut already.
    object: Vec<u8>,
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
    fn render(&self, object: &[Member], block: &mut Block) -> Result<(), String> {
        if let Some(Member { name: key, .. }) = object.iter().find(|member| self.late_keys.contains(&&*member.name)) {
            return Err(format!(
                "the first objects have no {key:?}, and this one has; give it to all, or give --column {key}=none"
            ));
        }
        if let Some(known) = &self.attribute_keys
            && let Some(Member { name: key, .. }) =
                object.iter().find(|own| !known.contains(&*own.name) && own.value != "null")
        {
            return Err(format!("the first objects have no {key:?}, and this one has; give it to the first, as null"));
        }
        let object = by_name(object);
        if let Some(first) = self.keys.first().filter(|&key| !object.contains_key(key.as_str())) {
            return Err(format!("the object has no {first:?}"));
        } else if self.sparse_key.as_ref().is_some_and(|key| object.contains_key(key.as_str())) {
            return Err(SPARSE.to_owned());
        }
        for (position, key) in self.keys.iter().enumerate() {
            let value = object.get(key.as_str()).unwrap_or(&"null");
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
pub(crate) fn attributes_of_object(object: &str, columns: &[String]) -> Result<Vec<String>, String> {
    with_members(object, true, |members| {
        let object = by_name(members);
        if !columns.iter().any(|column| object.contains_key(column.as_str())) {
            return Ok(Vec::new());
        }
        let cell = |column: &String| {
            Block::one_cell(|block| render_attribute(column, object.get(column.as_str()).unwrap_or(&"null"), block))
        };
        columns.iter().map(cell).collect()
    })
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
    for item in items(list).map_err(invalid)? {
        render_value(key, item, block)?;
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
    /// A row stands on the line where its object starts, so objects that share a line go to several blocks.
    fn next(&mut self, block: &mut Block, _: &mut Tally) -> Result<bool> {
        block.text.clear();
        let mut line = 0;
        while block.text.len() < BLOCK {
            if self.object.is_empty() {
                let cut = self.cutter.next_object(&mut self.object);
                match cut.map_err(|cause| broken_off(&self.path, self.cutter.line, cause))? {
                    None => break,
                    Some(length) if length <= self.cutter.most => {}
                    Some(_) => return Err(Error::at(&self.path, self.cutter.line, too_long(self.cutter.most))),
                }
            }
            if block.text.is_empty() {
                block.first_line = self.cutter.line;
                line = self.cutter.line;
            } else if self.cutter.line < line {
                break;
            }
            for _ in line..self.cutter.line {
                block.end_row();
            }
            let object = str::from_utf8(&self.object).map_err(|_| not_text(&self.path, self.cutter.line))?;
            if is_data(object) {
                with_members(object, self.is_nested, |members| self.render(members, block))
                    .map_err(|why| Error::at(&self.path, self.cutter.line, why))?;
            }
            block.end_row();
            line = self.cutter.line + 1;
            self.object.clear();
        }
        Ok(!block.text.is_empty())
    }
}
