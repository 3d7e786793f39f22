//! Sorted tables of keys and values, in layers where the newest entry for a key wins.
//!
//! Entries are ordered by hash, then key. The caller gives the hash: hashing only a key's first part keeps the
//! keys that share it side by side.

use super::codec::{Put, Take};
use super::relation::{Compression, Relation};
use super::segment::{Section, SegmentWriter};
use crate::base::error::{Error, Result};
use crate::base::ids::ShardId;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;

thread_local! {
    /// Making one costs a third as much as reading a block.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

/// The fastest level that also codes single bytes by their frequency, which text needs.
const ZSTD_LEVEL: i32 = 1;

/// Collects one shard's entries, which must come in order.
pub(crate) struct TableWriter {
    relation: Relation,
    block: Vec<u8>,
    finished: Vec<u8>,
    /// For each block, its last hash and where it ends.
    index: Vec<[u64; 2]>,
    last_hash: u64,
    /// Made for the first block that needs it.
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl TableWriter {
    pub fn new(relation: Relation) -> Self {
        Self { relation, block: Vec::new(), finished: Vec::new(), index: Vec::new(), last_hash: 0, zstd: None }
    }

    /// Adds an entry. A value of `None` hides the key in older layers.
    pub fn push(&mut self, hash: u64, key: &[u8], value: Option<&[u8]>) {
        assert!(hash >= self.last_hash, "entries must come in order");
        self.last_hash = hash;
        self.block.put(hash);
        self.block.put_bytes(key);
        self.block.put_number(value.map_or(0, |value| value.len() as u64 + 1));
        self.block.extend_from_slice(value.unwrap_or_default());
        // A larger block compresses better, and makes a lookup slower.
        let block_bytes = match self.relation.compression() {
            Compression::None => 1 << 10,
            Compression::Lz4 => 16 << 10,
            Compression::Zstd => 64 << 10,
        };
        if self.block.len() >= block_bytes {
            self.end_block();
        }
    }

    fn end_block(&mut self) {
        match self.relation.compression() {
            Compression::None => self.finished.extend_from_slice(&self.block),
            Compression::Lz4 => self.finished.extend_from_slice(&lz4_flex::compress_prepend_size(&self.block)),
            Compression::Zstd => {
                let zstd =
                    self.zstd.get_or_insert_with(|| zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("a valid level"));
                self.finished.put(self.block.len() as u32);
                self.finished.extend_from_slice(&zstd.compress(&self.block).expect("any bytes can be compressed"));
            }
        }
        self.index.push([self.last_hash, self.finished.len() as u64]);
        self.block.clear();
    }

    /// Writes what was pushed as `shard`'s section, and is then ready for another shard.
    pub fn finish(&mut self, shard: ShardId, segment: &mut SegmentWriter) -> Result<()> {
        if !self.block.is_empty() {
            self.end_block();
        }
        if !self.index.is_empty() {
            self.finished.resize(self.finished.len().next_multiple_of(8), 0);
            self.finished.extend_from_slice(bytemuck::cast_slice(&self.index));
            self.finished.put(self.index.len() as u64);
            segment.add(self.relation, shard, &self.finished)?;
        }
        self.finished.clear();
        self.index.clear();
        self.last_hash = 0;
        Ok(())
    }
}

/// One shard of a table.
pub(crate) struct Table {
    /// The newest first.
    pub(super) layers: Vec<Section>,
    pub(super) compression: Compression,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub hash: u64,
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl Table {
    pub fn get(&self, hash: u64, key: &[u8]) -> Result<Option<Vec<u8>>> {
        for layer in &self.layers {
            let mut reader = LayerReader::new(layer, self.compression)?;
            if reader.find(hash, key)? {
                return Ok(reader.value().map(<[u8]>::to_vec));
            }
        }
        Ok(None)
    }

    /// For many keys in the table's order. It reads a block at most once, and only if a key may be in it.
    pub fn lookups(&self) -> Result<Lookups<'_>> {
        let readers = self.layers.iter().map(|layer| LayerReader::new(layer, self.compression));
        Ok(Lookups { readers: readers.collect::<Result<_>>()? })
    }

    /// Visits the entries with this hash, in order.
    pub fn group(&self, hash: u64, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut cursor = self.cursor(hash)?;
        while let Some(entry) = cursor.next()?.filter(|entry| entry.hash == hash) {
            visit(entry)?;
        }
        Ok(())
    }

    pub fn scan(&self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut cursor = self.cursor(0)?;
        while let Some(entry) = cursor.next()? {
            visit(entry)?;
        }
        Ok(())
    }

    /// Reads on from the first entry whose hash is at least `hash`.
    pub fn cursor(&self, hash: u64) -> Result<Cursor<'_>> {
        let mut readers = self.lookups()?.readers;
        for reader in &mut readers {
            reader.seek(hash)?;
        }
        Ok(Cursor { readers, last: None })
    }

    /// Copies all layers into one. Deletions are kept if older layers remain for them to hide.
    pub(super) fn merge_into(&self, writer: &mut TableWriter, keep_deletions: bool) -> Result<()> {
        let mut cursor = self.cursor(0)?;
        while let Some(newest) = cursor.step()? {
            let reader = &cursor.readers[newest];
            if let Some((hash, key)) = reader.position()
                && (keep_deletions || reader.value().is_some())
            {
                writer.push(hash, key, reader.value());
            }
        }
        Ok(())
    }
}

pub(crate) struct Lookups<'a> {
    readers: Vec<LayerReader<'a>>,
}

impl Lookups<'_> {
    /// The key must not come before the last one that was asked for.
    pub fn get(&mut self, hash: u64, key: &[u8]) -> Result<Option<&[u8]>> {
        for reader in &mut self.readers {
            if reader.find(hash, key)? {
                return Ok(reader.value());
            }
        }
        Ok(None)
    }
}

pub(crate) struct Cursor<'a> {
    readers: Vec<LayerReader<'a>>,
    /// The reader whose entry was handed out last.
    last: Option<usize>,
}

impl Cursor<'_> {
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        while let Some(newest) = self.step()? {
            if self.readers[newest].value().is_some() {
                let reader = &self.readers[newest];
                return Ok(reader.position().zip(reader.value()).map(|((hash, key), value)| Entry {
                    hash,
                    key,
                    value,
                }));
            }
        }
        Ok(None)
    }

    /// Moves to the next key, deleted or not, and returns the newest reader that has it.
    fn step(&mut self) -> Result<Option<usize>> {
        if let Some(last) = self.last {
            for older in last + 1..self.readers.len() {
                if self.readers[older].position() == self.readers[last].position() {
                    self.readers[older].advance()?;
                }
            }
            self.readers[last].advance()?;
        }
        let positions = self.readers.iter().enumerate().filter_map(|(index, reader)| Some((reader.position()?, index)));
        self.last = positions.min().map(|(_, index)| index);
        Ok(self.last)
    }
}

struct LayerReader<'a> {
    section: &'a Section,
    compression: Compression,
    /// Where the index starts, in words, and how many blocks it lists.
    index: usize,
    blocks: usize,
    next_block: usize,
    block: Cow<'a, [u8]>,
    offset: usize,
    entry: Option<(u64, Range<usize>, Option<Range<usize>>)>,
}

impl<'a> LayerReader<'a> {
    /// It has no entry until it seeks one.
    fn new(section: &'a Section, compression: Compression) -> Result<Self> {
        let words = section.count::<u64>();
        let blocks = section.get::<u64>(words - 1)? as usize;
        let index = words - 1 - 2 * blocks;
        let block = Cow::Borrowed(&[][..]);
        Ok(Self { section, compression, index, blocks, next_block: 0, block, offset: 0, entry: None })
    }

    /// Moves on to the first entry whose hash is at least `hash`.
    fn seek(&mut self, hash: u64) -> Result<()> {
        let last_hash = |block: usize| self.section.get::<u64>(self.index + 2 * block);
        if self.entry.is_none() || last_hash(self.next_block - 1)? < hash {
            let mut low = self.next_block;
            let mut high = if hash == 0 { low } else { self.blocks };
            while low < high {
                let middle = (low + high) / 2;
                if last_hash(middle)? < hash { low = middle + 1 } else { high = middle }
            }
            self.next_block = low;
            self.offset = self.block.len();
            self.advance()?;
        }
        while self.entry.as_ref().is_some_and(|entry| entry.0 < hash) {
            self.advance()?;
        }
        Ok(())
    }

    /// Moves on to this key, or past it, and says whether the layer has it.
    fn find(&mut self, hash: u64, key: &[u8]) -> Result<bool> {
        self.seek(hash)?;
        while self.position().is_some_and(|position| position < (hash, key)) {
            self.advance()?;
        }
        Ok(self.position() == Some((hash, key)))
    }

    fn position(&self) -> Option<(u64, &[u8])> {
        self.entry.as_ref().map(|(hash, key, _)| (*hash, &self.block[key.clone()]))
    }

    fn value(&self) -> Option<&[u8]> {
        Some(&self.block[self.entry.as_ref()?.2.clone()?])
    }

    fn advance(&mut self) -> Result<()> {
        if self.offset == self.block.len() {
            if self.next_block == self.blocks {
                self.entry = None;
                return Ok(());
            }
            self.load_block()?;
        }
        let end = self.block.len();
        let mut rest = &self.block[self.offset..];
        let hash = rest.take_value();
        let key_bytes = rest.take_bytes().len();
        let key = end - rest.len() - key_bytes..end - rest.len();
        let value =
            (rest.take_number() as usize).checked_sub(1).map(|bytes| end - rest.len()..end - rest.len() + bytes);
        self.offset = value.as_ref().map_or(end - rest.len(), |value| value.end);
        self.entry = Some((hash, key, value));
        Ok(())
    }

    fn load_block(&mut self) -> Result<()> {
        let end_of = |block: usize| self.section.get::<u64>(self.index + 2 * block + 1).map(|end| end as usize);
        let start = if self.next_block == 0 { 0 } else { end_of(self.next_block - 1)? };
        let mut stored: &[u8] = self.section.read(start..end_of(self.next_block)?)?;
        self.block = match self.compression {
            Compression::None => Cow::Borrowed(stored),
            Compression::Lz4 => Cow::Owned(lz4_flex::decompress_size_prepended(stored).map_err(Error::failure)?),
            Compression::Zstd => {
                let bytes = stored.take_value::<u32>() as usize;
                Cow::Owned(ZSTD.with_borrow_mut(|zstd| zstd.decompress(stored, bytes)).map_err(Error::failure)?)
            }
        };
        self.next_block += 1;
        self.offset = 0;
        Ok(())
    }
}
