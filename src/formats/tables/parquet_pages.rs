//! How much memory a Parquet file's pages need. A page is decoded whole, and DuckDB's can hold 100 MB.

use crate::formats::ranged::RangedFile;
use crate::formats::stream::LEAST_DECODER_MEMORY;
use crate::runtime::memory::Size;
use bytes::Bytes;
use parquet::column::page::PageReader;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use std::io::{Chain, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

/// A page's header is seldom longer, so a remote one takes one short request.
const USUAL_HEADER_BYTES: u64 = 16 << 10;

/// Refuses a file whose leaf `columns` cannot be decoded side by side in `memory` bytes.
pub(crate) fn check_memory(
    file: &RangedFile,
    metadata: &ParquetMetaData,
    columns: &[usize],
    memory: usize,
) -> Result<(), String> {
    let memory = memory.max(LEAST_DECODER_MEMORY) as u64;
    for group in metadata.row_groups() {
        let chunks = Vec::from_iter(columns.iter().map(|&column| group.column(column)));
        let whole = chunks.iter().map(|chunk| chunk.uncompressed_size() as u64).fold(0, u64::saturating_add);
        // Most groups are small enough as a whole, and their pages need no look.
        if whole <= memory / 3 {
            continue;
        }
        let mut held = 0;
        let mut passing = 0;
        for chunk in chunks {
            let need = need_of(file, chunk).map_err(super::parquet_faults::damaged)?;
            held += need.held;
            passing = passing.max(need.passing);
        }
        if held + passing > memory {
            return Err(format!(
                "its Parquet pages need {} to decode, and --memory leaves {} for that; \
                 raise --memory, or write the file in smaller row groups",
                Size((held + passing) as usize),
                Size(memory as usize)
            ));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Need {
    /// The dictionary and the current page.
    held: u64,
    /// The next page, stored and unpacked, which is decoded before the current one is dropped.
    passing: u64,
}

fn need_of(file: &RangedFile, chunk: &ColumnChunkMetaData) -> Result<Need> {
    let headers = Arc::new(Headers { file: file.clone(), last: Mutex::default() });
    let mut pages = SerializedPageReader::new(Arc::clone(&headers), chunk, 0, None)?;
    let mut need = Need::default();
    let mut dictionary = 0;
    let mut is_first = true;
    while let Some(page) = pages.peek_next_page()? {
        let (unpacked, stored) = headers.sizes_of_last();
        if page.is_dict {
            dictionary = unpacked;
        } else {
            need.held = need.held.max(unpacked);
        }
        need.passing = need.passing.max(if is_first { stored } else { stored + unpacked });
        is_first &= page.is_dict;
        pages.skip_next_page()?;
    }
    need.held += dictionary;
    Ok(need)
}

/// The crate walks the pages' headers but does not tell their sizes, so this keeps the start of the last one.
struct Headers {
    file: RangedFile,
    last: Mutex<Bytes>,
}

impl Headers {
    /// A header starts with the page's type and its two sizes, each a Thrift field mark and a zigzag varint.
    fn sizes_of_last(&self) -> (u64, u64) {
        let start = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pieces = start.split_inclusive(|byte| byte & 0x80 == 0);
        let mut field = || {
            let digits = pieces.nth(1).unwrap_or_default().iter().take(5).rev();
            digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)) / 2
        };
        let _page_type = field();
        (field(), field())
    }
}

impl Length for Headers {
    fn len(&self) -> u64 {
        Length::len(&self.file)
    }
}

impl ChunkReader for Headers {
    type T = Chain<Cursor<Bytes>, <RangedFile as ChunkReader>::T>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        let first = self.file.peek(start, USUAL_HEADER_BYTES)?;
        let rest = self.file.get_read(start + first.len() as u64)?;
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = first.clone();
        Ok(Cursor::new(first).chain(rest))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.file.get_bytes(start, length)
    }
}
