//! JSON for documents, tables and outputs: a stream as objects, and an object as members that keep their spelling.

mod cutter;

pub(crate) use cutter::JsonCutter;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;

pub(crate) struct Member<'a> {
    pub name: Cow<'a, str>,
    /// Its JSON as written, so that a long number keeps its digits.
    pub value: &'a str,
}

/// In their order.
pub(crate) fn members(object: &str) -> serde_json::Result<Vec<Member<'_>>> {
    let mut parser = serde_json::Deserializer::from_str(object);
    let members = parser.deserialize_map(Members)?;
    parser.end().map(|()| members)
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<Member<'de>>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((Key(name), value)) = map.next_entry::<Key, &RawValue>()? {
            members.push(Member { name, value: value.get() });
        }
        Ok(members)
    }
}

/// The JSON of each item.
pub(crate) fn items(list: &str) -> serde_json::Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(list)?.into_iter().map(RawValue::get).collect())
}

/// Without the parser's position, which is within the object and not the file.
pub(crate) fn describe(fault: &serde_json::Error) -> String {
    let message = fault.to_string();
    format!("bad JSON: {}", message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message))
}

/// An object that our readers accept, as any parser would.
pub(crate) fn standard_json(bytes: &[u8]) -> Cow<'_, str> {
    let json = String::from_utf8_lossy(bytes.trim_ascii_end());
    let may_need_repair =
        json.ends_with(',') || ["NaN", "Infinity", "\\ud", "\\uD"].iter().any(|part| json.contains(part));
    if may_need_repair { repair(&json).into() } else { json }
}

/// Mends what Python writes and JSON forbids: `NaN`, `Infinity` and halves of surrogate pairs. Also a last comma.
pub(crate) fn repair(json: &str) -> String {
    let surrogate = |text: &str| {
        let code = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
        (0xd800..0xe000).contains(&code).then_some(code)
    };
    let mut rest = json.trim_end_matches(',');
    let mut mended = String::new();
    let mut in_string = false;
    while let Some(first) = rest.chars().next() {
        let constant = ["NaN", "Infinity", "-Infinity"].into_iter().find(|name| !in_string && rest.starts_with(name));
        let (length, replacement) = match (first, surrogate(rest), constant) {
            (_, _, Some(name)) => {
                // No float is as large as these, so they are read as infinite.
                (name.len(), Some(if name == "NaN" { "null" } else { &"-1e999"[usize::from(name == "Infinity")..] }))
            }
            (_, Some(..0xdc00), _) if surrogate(&rest[6..]) >= Some(0xdc00) => (12, None),
            (_, Some(_), _) => (6, Some("\u{fffd}")),
            ('\\', ..) => (1 + rest[1..].chars().next().map_or(0, char::len_utf8), None),
            _ => (first.len_utf8(), None),
        };
        in_string ^= first == '"';
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended
}

/// A key, which is copied only if it has escapes.
#[derive(serde::Deserialize)]
pub(crate) struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);
