//! Where a table keeps each column, and the checks that every row must pass.

use super::columns::{Positions, Schema};
use super::graph_files::weight_in_attributes;
use super::numbers::Numbers;
use super::records::{Dialect, Records};
use super::review::ReviewColumn;
use super::shown::shown;
use crate::base::error::{Error, Result};
use crate::formats::Tally;
use std::fmt::Display;
use std::path::{Path, PathBuf};

pub(crate) const LONGEST_NAME: usize = 65_535;

pub(super) struct Layout {
    pub path: PathBuf,
    pub schema: Schema,
    pub dialect: Dialect,
    pub numbers: Numbers,
    pub positions: Positions,
    /// For a role without a column, the value that all rows have.
    pub constants: [String; 3],
    pub review: Option<ReviewColumn>,
    /// Whether the weight stands in a Python dictionary after the two ids.
    pub has_attributes: bool,
    /// What `--empty-weight` gives a row whose weight is empty.
    pub empty_weight: Option<f32>,
    /// The column names, if the file has them.
    pub header: Vec<String>,
    pub is_header_quoted: bool,
    /// Fewer cells are an error.
    pub least: usize,
    /// More cells are an error, as they point to a separator within a name.
    pub most: usize,
    /// Whether this is a sheet or a result in CSV, where an apostrophe keeps text from running as a formula.
    pub guarded: bool,
    /// The named columns that hold no coordinates of a vector, in their order.
    pub skipped_columns: Vec<usize>,
    pub attributes: AttributeColumns,
}

/// Where a table has its attributes.
#[derive(Default)]
pub(super) struct AttributeColumns {
    /// Each one's position in a row, and its name.
    pub named: Vec<(usize, String)>,
    /// The names and values that a part's folders give to all its rows.
    pub constants: Vec<(String, String)>,
}

impl Layout {
    /// For rows whose cells come in the schema's order.
    pub fn rendered(path: &Path, schema: Schema) -> Self {
        Self {
            path: path.to_owned(),
            schema,
            dialect: Dialect::RENDERED,
            numbers: Numbers::PLAIN,
            positions: schema.in_order(),
            constants: Default::default(),
            review: None,
            has_attributes: false,
            empty_weight: None,
            header: Vec::new(),
            is_header_quoted: false,
            least: schema.required(),
            most: usize::MAX,
            guarded: false,
            skipped_columns: Vec::new(),
            attributes: AttributeColumns::default(),
        }
    }

    /// What `look` makes of the first row of `text`. A faulty row is refused when all are read.
    pub fn first_row<T>(&self, text: &str, look: impl FnOnce(&Row) -> T) -> Option<T> {
        let mut records = Records::new(text, 1, self.dialect);
        records.advance().ok()?.then(|| look(&Row { layout: self, records: &records }))
    }

    pub fn each_row(
        &self,
        text: &str,
        first_line: u64,
        tally: &mut Tally,
        take: &mut dyn FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let mut records = Records::new(text, first_line, self.dialect);
        let first = self.positions[0].unwrap_or(0);
        let heading = self.header.get(first).map(String::as_str);
        while records.advance().map_err(|fault| Error::at(&self.path, fault.line, fault.message))? {
            let row = Row { layout: self, records: &records };
            if records.len() < self.least || records.len() > self.most {
                row.check_width()?;
            }
            if heading == Some(records.cell(first)) && row.repeats_header() {
                tally.skip("repeated header", 1);
                continue;
            }
            take(&row)?;
            tally.rows += 1;
        }
        Ok(())
    }
}

pub(super) struct Row<'a> {
    pub layout: &'a Layout,
    pub records: &'a Records<'a>,
}

impl Row<'_> {
    /// The cell of the schema's `role`th column, which may be empty.
    #[inline(always)]
    pub fn text(&self, role: usize) -> &str {
        let text =
            self.layout.positions[role].map_or(&*self.layout.constants[role], |column| self.records.cell(column));
        if self.layout.guarded { crate::formats::formula::unguard(text) } else { text }
    }

    /// The same, where it must be a usable name.
    #[inline(always)]
    pub fn name(&self, role: usize) -> Result<&str> {
        let text = self.text(role);
        if text.is_empty() || text.len() > LONGEST_NAME { Err(self.bad_name(role)) } else { Ok(text) }
    }

    #[inline]
    pub fn weight(&self) -> Result<f32> {
        match self.text(2) {
            "" => Ok(1.0),
            _ if self.layout.has_attributes => weight_in_attributes(self.records).map_err(|why| self.bad_number(why)),
            text => self.layout.numbers.weight(text).map_err(|why| self.bad_number(why)),
        }
    }

    #[cold]
    pub fn error(&self, message: impl Display) -> Error {
        Error::at(&self.layout.path, self.records.line, message)
    }

    #[cold]
    pub fn bad_number(&self, why: String) -> Error {
        let is_headless = self.layout.header.is_empty() && self.layout.dialect != Dialect::RENDERED;
        let may_be_header = is_headless && self.records.line < 5 && why.ends_with("not a number");
        let hint = if may_be_header {
            "; if this row is a header, give --header yes, or else --column ROLE=NUMBER picks columns"
        } else {
            ""
        };
        let is_signed = matches!(self.layout.schema, Schema::Rows(_)) && why.ends_with("is negative");
        let hint = if is_signed { "; a row can only draw points together, so leave such rows out" } else { hint };
        self.error(format_args!("the {} {why}{hint}", self.layout.schema.roles()[2].name))
    }

    #[cold]
    fn bad_name(&self, role: usize) -> Error {
        let name = self.layout.schema.roles()[role].name;
        match self.text(role) {
            "" => self.error(format_args!("the {name} is empty")),
            text => self.error(format_args!("the {name} {} is longer than {LONGEST_NAME} bytes", shown(text))),
        }
    }

    fn repeats_header(&self) -> bool {
        let header = &self.layout.header;
        header.len() > 1 && header.iter().enumerate().all(|(column, name)| self.records.cell(column) == name)
    }

    fn check_width(&self) -> Result<()> {
        let Layout { least, most, .. } = self.layout;
        let count = self.records.len();
        let separator = match self.layout.dialect.separator {
            b'\t' => "tabs",
            b',' => "commas",
            b';' => "semicolons",
            b'|' => "pipes",
            _ => "spaces",
        };
        if count < *least {
            return Err(self.error(format_args!(
                "the row that starts with {} has only {count} of {least} cells, split at {separator} (see --separator)",
                shown(self.records.cell(0))
            )));
        }
        match (*most..count).find(|&column| !self.records.cell(column).is_empty()) {
            // A remark may follow the cells.
            Some(column) if !matches!(self.records.cell(column).as_bytes(), [b'#'] | [b'#', b' ', ..]) => Err(self.error(format_args!(
                "the row has {count} cells where {most} are expected; put quotes around text that holds {separator}, \
                 or see --separator and --table-format"
            ))),
            _ => Ok(()),
        }
    }
}
