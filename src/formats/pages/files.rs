//! A file of a crawl, and how it is opened.

use super::address::is_web;
use super::archives::{ArcCutter, PageListCutter, WaczCutter, WarcCutter};
use super::batch::{Cut, Cutter, Format};
use super::detect::{FileKind, detect, extension};
use super::documents::TableCutter;
use super::read_options::ReadOptions;
use super::refusal::{NOT_A_PAGE, Refusal};
use super::unpack::Unpacked;
use crate::base::error::{Error, Result};
use crate::base::progress::BytesRead;
use crate::formats::json::JsonCutter;
use crate::formats::stream::{self, is_stdin, unreadable};
use crate::formats::{Source, remote};
use std::io::{self, BufRead, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

const TABLE_FLAGS: &str = "give any other table with --attributes, --edges, --memberships, --features or --vectors";

/// An archive, a file of documents, or one page.
#[derive(Clone, Debug)]
pub(crate) struct PageFile {
    pub source: Source,
    /// The file or folder that the user named.
    pub input: Arc<Path>,
    /// The id of the folder in which the file was found, with its last slash. `None` if the user named the file.
    pub(super) site: Option<Arc<str>>,
    /// Why it is not to be opened, if its folder shows that.
    pub(super) left_out: Option<LeftOut>,
    /// Where documents are known by their number, how many the earlier files had.
    pub(super) rows_before: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LeftOut {
    /// It only describes the data set beside it, as a README does.
    Description,
    /// It stands for input that is missing, for this cause.
    Missing(&'static str),
}

pub(crate) enum Opened {
    Records {
        format: Format,
        cutter: Box<dyn Cutter>,
    },
    /// A file that gives no pages.
    PassedOver(Refusal),
}

impl PageFile {
    /// The last part of its path or URL.
    pub fn name(&self) -> String {
        remote::file_name(&self.source.path)
    }

    /// The id of the page that the file is, if it is one.
    pub fn id(&self) -> String {
        path_id(&self.source.path)
    }

    /// Whether the page with this id is the file itself, and not one of its records.
    pub fn is_page(&self, id: &str) -> bool {
        !is_web(id) && self.id() == id
    }

    /// Whether the file is one page, which is known by its path. Only a local file on disk is looked into.
    pub fn is_one_page(&self, options: &ReadOptions) -> Result<bool> {
        if is_stdin(&self.source.path) || !self.source.path.is_file() {
            return Ok(false);
        }
        let (_, head) = self.unpack(options, &BytesRead::default())?;
        Ok(matches!(self.kind(&head, options), FileKind::Html | FileKind::Text))
    }

    /// A number that is the same on all nodes, in whichever folder they hold the file. It spreads small files over them.
    pub(super) fn first_piece(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.name().as_bytes()) >> 32
    }

    pub fn open(&self, options: &ReadOptions, bytes_read: &BytesRead) -> Result<Opened> {
        match self.left_out {
            Some(LeftOut::Description) => return Ok(Opened::PassedOver(Refusal::Skipped(NOT_A_PAGE))),
            Some(LeftOut::Missing(cause)) => return Ok(Opened::PassedOver(Refusal::Unread(cause.to_owned()))),
            None => {}
        }
        let path = &self.source.path;
        // These are read from their ends, so a request for the start would be wasted.
        if remote::is_remote(path) {
            match extension(&self.name()).as_str() {
                "parquet" => return self.open_parquet(options, bytes_read),
                "wacz" => return self.open_wacz(options, bytes_read),
                _ => {}
            }
        }
        let (input, head) = self.unpack(options, bytes_read)?;
        let most = options.page_bytes;
        Ok(match self.kind(&head, options) {
            FileKind::Warc => records(Format::Warc, WarcCutter::new(input, most)),
            FileKind::Arc => records(Format::Warc, ArcCutter::new(input, most)),
            FileKind::PageList => records(Format::Warc, PageListCutter::new(input, most)),
            FileKind::Json => {
                records(Format::Json, JsonCutter::new(input, &head, options.tables.table_encoding, options.row_bytes()))
            }
            FileKind::Html => records(Format::Html, WholeFile { input: Some(input), most }),
            FileKind::Text => records(Format::Text, WholeFile { input: Some(input), most }),
            FileKind::Wacz => self.open_wacz(options, bytes_read)?,
            FileKind::Parquet => self.open_parquet(options, bytes_read)?,
            FileKind::Arrow => match TableCutter::arrow(path, Box::new(input), options)? {
                Ok(cutter) => records(Format::Arrow, cutter),
                Err(cause) => self.refuse(cause)?,
            },
            FileKind::Delimited => match TableCutter::delimited(path, Box::new(input), options)? {
                Ok(cutter) => records(Format::Delimited, cutter),
                // Labels and edges often lie beside the pages. Their rows hold no sentences.
                Err(_) if self.site.is_some() && !has_sentences(&head) => {
                    Opened::PassedOver(Refusal::Skipped(NOT_A_PAGE))
                }
                Err(cause) => self.refuse(format!("{cause}; {TABLE_FLAGS}"))?,
            },
            FileKind::Damaged(cause) => Opened::PassedOver(Refusal::damaged(cause)),
            FileKind::Unreadable(cause) => self.refuse(cause.to_owned())?,
            FileKind::Other if self.site.is_some() => Opened::PassedOver(Refusal::Skipped(NOT_A_PAGE)),
            FileKind::Other => {
                self.refuse(format!("this is no web archive, page or file of documents; {TABLE_FLAGS}"))?
            }
        })
    }

    /// The decompressed bytes, and a copy of the first of them.
    fn unpack(&self, options: &ReadOptions, bytes_read: &BytesRead) -> Result<(Unpacked, Vec<u8>)> {
        let path = &self.source.path;
        let fail = |cause| unreadable(path, cause);
        let mut input = Unpacked::new(stream::open_raw(path, bytes_read)?, options.decoder_bytes).map_err(fail)?;
        let head = input.head().map_err(fail)?.to_vec();
        Ok((input, head))
    }

    fn kind(&self, head: &[u8], options: &ReadOptions) -> FileKind {
        detect(&self.name(), head, self.site.is_none(), &options.fields)
    }

    fn open_wacz(&self, options: &ReadOptions, bytes_read: &BytesRead) -> Result<Opened> {
        match WaczCutter::open(&self.source.path, options.page_bytes, bytes_read)? {
            Ok(cutter) => Ok(records(Format::Warc, cutter)),
            Err(cause) => self.refuse(cause),
        }
    }

    fn open_parquet(&self, options: &ReadOptions, bytes_read: &BytesRead) -> Result<Opened> {
        let is_mine = |group: usize| self.source.share.takes(self.first_piece() + group as u64);
        match TableCutter::parquet(&self.source.path, &is_mine, options, bytes_read)? {
            Ok(cutter) => Ok(records(Format::Parquet, cutter)),
            Err(cause) => self.refuse(format!("{cause}; {TABLE_FLAGS}")),
        }
    }

    /// An error for a file that the user named, and a warning for one in a folder.
    fn refuse(&self, cause: String) -> Result<Opened> {
        match self.site {
            Some(_) => Ok(Opened::PassedOver(Refusal::Unread(cause))),
            None => Err(Error::at(&self.source.path, 1, cause)),
        }
    }
}

fn records(format: Format, cutter: impl Cutter + 'static) -> Opened {
    Opened::Records { format, cutter: Box::new(cutter) }
}

fn has_sentences(table: &[u8]) -> bool {
    table.split(|byte| b"\n\t,;|".contains(byte)).any(|cell| cell.trim_ascii().contains(&b' ') || !cell.is_ascii())
}

/// A path as it was given, without `./` and doubled slashes.
pub(super) fn path_id(path: &Path) -> String {
    if remote::is_remote(path) {
        return path.to_string_lossy().into_owned();
    }
    let plain: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    plain.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A file that is one page.
struct WholeFile {
    input: Option<Unpacked>,
    most: usize,
}

impl WholeFile {
    fn read(&self, input: Unpacked, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        let mut input = input.take(self.most as u64);
        input.read_to_end(bytes)?;
        let is_too_large = !input.get_mut().fill_buf()?.is_empty();
        Ok(Cut::Record { header: 0, is_too_large })
    }
}

impl Cutter for WholeFile {
    fn cut(&mut self, bytes: &mut Vec<u8>) -> io::Result<Cut> {
        match self.input.take() {
            Some(input) => self.read(input, bytes).or_else(Cut::from_fault),
            None => Ok(Cut::End),
        }
    }

    fn position(&self) -> u64 {
        1
    }
}
