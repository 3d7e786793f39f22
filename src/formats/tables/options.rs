//! The options that settle what a table leaves open.

use super::columns::{ROLES, Role};
use super::numbers::Decimal;
use crate::runtime::memory::Memory;
use encoding_rs::Encoding;
use std::path::PathBuf;

/// How to read tables. Each setting is detected per file unless it is given.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableOptions {
    pub header: Option<Answer>,
    pub separator: Option<Separator>,
    pub decimal: Option<Decimal>,
    pub quotes: Option<Answer>,
    pub escape: Option<Escape>,
    pub comments: Option<Answer>,
    pub column: Vec<(String, String)>,
    /// The roles and names that `--column` gave to the documents of the store or model.
    pub remembered_columns: Vec<(String, String)>,
    pub table_encoding: Option<&'static Encoding>,
    pub table_format: Option<TableFormat>,
    pub number_from: Option<u64>,
    pub empty_weight: Option<f32>,
    /// Labels that mean no label.
    pub missing_labels: Vec<String>,
    /// What stands between several labels in one cell.
    pub label_separator: Option<String>,
    /// Whether every label is a class as it is written, even one that looks like a mistake.
    pub literal_labels: bool,
    /// Whether the last of several documents with one id is the one meant.
    pub keep_last: bool,
    pub vertices: Vec<PathBuf>,
    /// Follows from the config.
    pub label_form: LabelForm,
    pub is_multi_label: bool,
    /// Whether the labels will count as given, and are not only compared with results.
    pub are_labels_given: bool,
    /// The store's classes. They are beyond doubt, and new ones are compared with them.
    pub known_classes: Vec<String>,
    /// What a decoder may hold, and where its temporary files go. Both follow from the job's resources.
    pub memory: Option<usize>,
    pub scratch: Option<PathBuf>,
}

impl TableOptions {
    /// For a reader that may use the workspaces of this many `threads`.
    pub fn within(&self, memory: &Memory, threads: usize) -> Self {
        Self { memory: Some(memory.workspace() * threads), scratch: Some(memory.scratch().to_owned()), ..self.clone() }
    }

    pub fn remembering(&self, columns: &[(String, String)]) -> Self {
        Self { remembered_columns: columns.to_vec(), ..self.clone() }
    }

    /// The names that `--column` gives for `role`.
    pub(super) fn columns_for(&self, role: Role) -> impl Iterator<Item = &str> {
        self.column.iter().filter(move |(own, _)| own == role.name).map(|(_, name)| name.as_str())
    }

    /// Reads `ROLE=NAME`.
    pub fn parse_column(text: &str) -> Result<(String, String), String> {
        match text.split_once('=') {
            Some((role, name)) if ROLES.iter().any(|known| known.name == role) => {
                Ok((role.to_owned(), name.to_owned()))
            }
            _ => Err(format!("expected ROLE=NAME, where ROLE is one of {}", ROLES.map(|role| role.name).join(", "))),
        }
    }

    pub fn parse_encoding(name: &str) -> Result<&'static Encoding, String> {
        Encoding::for_label_no_replacement(name.as_bytes())
            .ok_or_else(|| "expected a name such as utf-8, utf-16le, windows-1251 or shift_jis".to_owned())
    }
}

/// What the label cells of a table hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LabelForm {
    #[default]
    Classes,
    Numbers,
    Parts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Yes,
    No,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Separator {
    Tab,
    Semicolon,
    Comma,
    Pipe,
    Space,
}

impl Separator {
    pub(super) fn byte(self) -> u8 {
        match self {
            Self::Tab => b'\t',
            Self::Semicolon => b';',
            Self::Comma => b',',
            Self::Pipe => b'|',
            Self::Space => b' ',
        }
    }
}

/// How a quote is written inside a quoted cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Escape {
    Doubled,
    /// As Spark and R's `write.table` do.
    Backslash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableFormat {
    Delimited,
    Svmlight,
    Hmetis,
}
