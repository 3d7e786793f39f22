//! Documents in JSON: each object is a record, and the configured fields are picked out of it.

use crate::formats::json::{JsonCutter, Key, describe, repair};
use crate::formats::pages::batch::{Cut, Cutter};
use crate::formats::pages::fields::{Document, Field, FieldName, INNER_TEXTS, NameSet, Rank, add_line, members_of};
use crate::formats::pages::read_options::ReadOptions;
use crate::formats::pages::refusal::Refusal;
use crate::formats::tables::attributes_of_object;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};
use std::borrow::Cow;
use std::fmt;

impl Cutter for JsonCutter {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> std::io::Result<Cut> {
        match self.next_object(bytes) {
            Ok(Some(length)) => Ok(Cut::Record { header: 0, is_too_large: length > self.most }),
            Ok(None) => Ok(Cut::End),
            Err(fault) => Cut::from_fault(fault),
        }
    }

    fn position(&self) -> u64 {
        self.line
    }
}

/// For each name, its text if the document has it.
type Values<'a> = Vec<Option<Cow<'a, str>>>;

/// Also adds the names that were read to `found`.
pub(crate) fn parse_json<'a>(
    bytes: &'a [u8],
    options: &ReadOptions,
    found: &mut NameSet,
) -> Result<Document<'a>, Refusal> {
    let json = encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(bytes.trim_ascii_end());
    let Some(Cow::Borrowed(json)) = json else {
        let advice = "--table-encoding names another character set, such as windows-1252";
        return Err(Refusal::malformed(format!("the document is not UTF-8, as JSON must be; {advice}")));
    };
    let mut values = match pick(json, options) {
        Ok(values) => values,
        Err(_) => {
            let owned = |value: Option<Cow<str>>| value.map(|text| Cow::Owned(text.into_owned()));
            pick(&repair(json), options).map_err(malformed)?.into_iter().map(owned).collect()
        }
    };
    let fields = &options.fields;
    let present = values.iter().enumerate().map(|(index, value)| NameSet::from(value.is_some()) << index).sum();
    let chosen = fields.choose(present);
    *found |= chosen;
    let mut document = Document::default();
    for index in members_of(chosen) {
        document.add(fields.names[index].field, values[index].take().unwrap_or_default());
    }
    if !fields.attributes.is_empty() {
        let cells = attributes_of_object(json, &fields.attributes).map_err(Refusal::malformed)?;
        document.attributes = cells.into_iter().map(Cow::Owned).collect();
    }
    Ok(document)
}

fn malformed(fault: serde_json::Error) -> Refusal {
    Refusal::Malformed { lines_down: fault.line().saturating_sub(1) as u64, message: describe(&fault) }
}

fn pick<'a>(json: &'a str, options: &ReadOptions) -> serde_json::Result<Values<'a>> {
    let count = options.fields.names.len();
    let mut values = vec![None; count];
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let wanted = (0..count).map(|index| 1 << index).sum();
    let object = Object { options, wanted, start: 0, is_in_list: false, values: &mut values };
    de::Deserializer::deserialize_map(&mut deserializer, object)?;
    deserializer.end()?;
    Ok(values)
}

/// An object or a list of them, in which the `wanted` names go on from their byte `start`.
struct Object<'a, 'de> {
    options: &'a ReadOptions,
    wanted: NameSet,
    start: usize,
    /// Whether a value is one more line of those before it.
    is_in_list: bool,
    values: &'a mut Values<'de>,
}

impl<'de> DeserializeSeed<'de> for Object<'_, 'de> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Object<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Object { is_in_list: true, values: self.values, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let names = &self.options.fields.names;
        let mut exact: NameSet = 0;
        while let Some(Key(key)) = map.next_key()? {
            let mut named: NameSet = 0;
            let mut inside: NameSet = 0;
            for index in members_of(self.wanted) {
                let rest = &names[index].name[self.start..];
                // Letter case matters only where a document has the name in two spellings.
                if rest.eq_ignore_ascii_case(&key) && (rest == key || exact & (1 << index) == 0) {
                    named |= 1 << index;
                    exact |= NameSet::from(rest == key) << index;
                } else if rest.strip_prefix(&*key).is_some_and(|rest| rest.starts_with('.')) {
                    inside |= 1 << index;
                }
            }
            // A name that leads inside a value ranks above one that takes it whole.
            if inside != 0 {
                let start = self.start + key.len() + 1;
                map.next_value_seed(Object { wanted: inside, start, values: self.values, ..self })?;
            } else if let Some(last) = members_of(named).last() {
                let name = &names[last];
                let must_fit = if name.field == Field::Id { !self.options.is_for_labelling } else { name.must_fit() };
                let Some(text) = map.next_value_seed(Text { name, must_fit, is_nested: false })? else { continue };
                for index in members_of(named & !(1 << last)) {
                    self.values[index] = Some(text.clone());
                }
                if !self.is_in_list {
                    self.values[last] = None;
                }
                add_line(&mut self.values[last], text);
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

/// A string, a number, a chat's turn, or a list of them, which become lines. None for any other value.
#[derive(Clone, Copy)]
struct Text<'a> {
    name: &'a FieldName,
    /// Whether any other value is an error.
    must_fit: bool,
    is_nested: bool,
}

impl Text<'_> {
    fn unfit<'de, E: de::Error>(self, value: Unexpected) -> Result<Option<Cow<'de, str>>, E> {
        if self.must_fit { Err(E::invalid_type(value, &self)) } else { Ok(None) }
    }

    fn single<'de, E>(self, text: impl Into<Cow<'de, str>>) -> Result<Option<Cow<'de, str>>, E> {
        Ok((self.is_nested || self.name.rank != Rank::Chat).then(|| text.into()))
    }

    /// A chat may also hold images and calls of tools.
    fn nested(self) -> Self {
        Self { must_fit: false, is_nested: true, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Text<'_> {
    type Value = Option<Cow<'de, str>>;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Text<'_> {
    type Value = Option<Cow<'de, str>>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a string in the field `{}`", self.name.name)
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        self.single("")
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        self.single(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        self.single(value.to_owned())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        if self.name.field == Field::Label {
            self.single(value.to_string())
        } else {
            self.unfit(Unexpected::Bool(value))
        }
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        self.single(value.to_string())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        self.single(value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self::Value, E> {
        // Any other number has lost its spelling, and two ids might become one.
        if self.name.field == Field::Id && (value.fract() != 0.0 || value.abs() >= 2_f64.powi(53)) {
            return self.unfit(Unexpected::Float(value));
        }
        self.single(value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut lines = None;
        let mut is_empty = true;
        while let Some(item) = list.next_element_seed(self.nested())? {
            is_empty = false;
            if let Some(line) = item {
                add_line(&mut lines, line);
            }
        }
        match lines {
            _ if self.name.field == Field::Id => self.unfit(Unexpected::Seq),
            None if !is_empty => self.unfit(Unexpected::Seq),
            lines => Ok(Some(lines.unwrap_or_default())),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut lines = None;
        while let Some(Key(key)) = map.next_key()? {
            if !INNER_TEXTS.contains(&&*key) {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(line) = map.next_value_seed(self.nested())? {
                add_line(&mut lines, line);
            }
        }
        if lines.is_none() { self.unfit(Unexpected::Map) } else { Ok(lines) }
    }
}
