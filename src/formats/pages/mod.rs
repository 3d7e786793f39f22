//! Crawls and documents to captures: what each address held at one time, as words and links.
//!
//! A page's way through this folder:
//!
//! 1. `listing` finds the files, `detect` tells what each holds, and `files` opens it as a cutter.
//! 2. The cutter, from `archives` or `documents`, cuts the file into a `batch` of records. One thread at a time does so.
//! 3. `interpret` turns each record into a `capture` or a `refusal`, on all threads at once.
//! 4. For a page, `page_reader` decodes its `charset`, walks its `html`, and collects its `words` and `links`.
//!
//! `feed` runs these steps for all the files and threads of a process, and `ordered` for one file in its order.

mod address;
mod archives;
mod batch;
mod capture;
mod charset;
mod date;
mod detect;
mod documents;
mod feed;
mod fields;
mod files;
mod html;
mod interpret;
mod kept_text;
mod limits;
mod links;
mod listing;
mod live;
mod numbering;
mod ordered;
mod page_reader;
mod posted;
mod preview;
mod read_options;
mod refusal;
mod rules;
mod short_text;
mod sniff;
mod spelling;
mod stamp;
#[cfg(test)]
mod tests;
mod turns;
mod unpack;
mod words;

pub(crate) use self::{
    address::{folder, host, normalise, url_words},
    batch::RECORD_BITS,
    capture::{Capture, Content, Fidelity, Page, UNDATED},
    date::{format_date, parse_date},
    documents::{Table, TableSource},
    feed::{PageFeed, Piece},
    fields::is_document_role,
    files::PageFile,
    listing::{list, read_input_list},
    numbering::number_on,
    ordered::{Chunk, DocumentReader, Holding, OrderedReader},
    posted::PostedReader,
    preview::Preview,
    read_options::{OnLoss, ReadOptions},
    rules::ReadingRules,
};
pub(crate) use crate::base::page_options::PageOptions;
