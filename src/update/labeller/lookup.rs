//! Finds the rows of a page's names in a model.
//!
//! A page has hundreds of words, and a processor cannot foresee their lengths, nor which are known or repeated. So each
//! step is done for all words before the next, with as few branches as can be.

use crate::base::byte_runs::SpacedWords;
use crate::base::ids::FamilyId;
use crate::runtime::memory::prefetch;
use crate::store::codec::hash;

/// Two of a million names have one key with a chance of 1 in 30 million, so names are not compared.
#[inline]
pub(super) fn key_of(family: FamilyId, name_hash: u64) -> u64 {
    name_hash ^ (family.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A hash table from keys to rows, with linear probing. Unlike hashbrown's, its slots can be prefetched.
pub(super) struct RowTable {
    /// Half of them are empty.
    slots: Vec<Slot>,
}

/// Packed, so that more of the table stays in the cache.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot {
    key: u64,
    row: u32,
}

const EMPTY: u32 = u32::MAX;

impl RowTable {
    pub fn with_capacity(rows: usize) -> Self {
        Self { slots: vec![Slot { key: 0, row: EMPTY }; 2 * rows + 1] }
    }

    /// Keys that come first are found soonest.
    pub fn insert(&mut self, key: u64, row: u32) {
        let place = self.place_of(key);
        self.slots[place] = Slot { key, row };
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<u32> {
        let row = self.slots[self.place_of(key)].row;
        (row != EMPTY).then_some(row)
    }

    #[inline]
    fn home_of(&self, key: u64) -> usize {
        ((u128::from(key) * self.slots.len() as u128) >> 64) as usize
    }

    /// The key's slot, or the empty one that it would get.
    #[inline]
    fn place_of(&self, key: u64) -> usize {
        let mut place = self.home_of(key);
        while let Slot { key: own, row } = self.slots[place]
            && own != key
            && row != EMPTY
        {
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
        place
    }

    /// Adds the row of each of these `words` that has one to `rows`, in no fixed order. Returns how many distinct words
    /// have none.
    pub fn find_words(&self, family: FamilyId, words: &[u8], rows: &mut Vec<u32>) -> usize {
        // XXH3 has one way for up to 3 bytes, one for up to 8 and others for more, so like lengths are hashed together.
        let mut by_length = [(); 3].map(|()| Vec::with_capacity(words.len() / 8));
        for word in SpacedWords::of(words) {
            by_length[usize::from(word.len() > 3) + usize::from(word.len() > 8)].push(word);
        }
        let mut keys = Vec::with_capacity(by_length.iter().map(Vec::len).sum());
        for words in &by_length {
            keys.extend(words.iter().map(|word| {
                let key = key_of(family, hash(word));
                prefetch(self.slots.as_ptr(), self.home_of(key));
                key
            }));
        }
        rows.reserve(keys.len());
        keys.retain(|&key| self.get(key).map(|row| rows.push(row)).is_none());
        keys.sort_unstable();
        keys.dedup();
        keys.len()
    }
}

/// Sorts rows and drops their repeats, with a bit for each row. All bits are 0 between calls.
#[derive(Default)]
pub(super) struct RowSorter {
    rows: Vec<u64>,
    /// A bit for each word of `rows` that is not 0.
    used_words: Vec<u64>,
}

impl RowSorter {
    /// Visits the distinct `rows` in order. All are below `end`.
    #[inline]
    pub fn each_distinct(&mut self, rows: &[u32], end: usize, mut visit: impl FnMut(u32)) {
        self.used_words.resize(end.div_ceil(64 * 64), 0);
        self.rows.resize(64 * self.used_words.len(), 0);
        for &row in rows {
            let word = row as usize / 64;
            self.rows[word] |= 1 << (row % 64);
            self.used_words[word / 64] |= 1 << (word % 64);
        }
        for (high, used) in self.used_words.iter_mut().enumerate() {
            for word in set_bits(std::mem::take(used)).map(|low| 64 * high + low) {
                for bit in set_bits(std::mem::take(&mut self.rows[word])) {
                    visit((64 * word + bit) as u32);
                }
            }
        }
    }
}

#[inline]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    proptest::proptest! {
        #[test]
        fn the_rows_are_those_of_the_known_words_in_order(
            known in proptest::collection::btree_set("[ab]{1,10}", 0..300),
            words in proptest::collection::vec("[ab]{1,10}", 0..300),
        ) {
            let family = FamilyId::new(1);
            let mut table = RowTable::with_capacity(known.len());
            let row_of = |word: &String| known.iter().position(|own| own == word).map(|place| 41 * place as u32);
            for word in &known {
                table.insert(key_of(family, hash(word.as_bytes())), row_of(word).unwrap());
            }
            let mut rows = Vec::new();
            let unknown = table.find_words(family, words.join(" ").as_bytes(), &mut rows);
            assert_eq!(unknown, BTreeSet::from_iter(words.iter().filter(|word| !known.contains(*word))).len());
            let mut sorter = RowSorter::default();
            for part in [&rows[..], &rows[..rows.len() / 2]] {
                let mut distinct = Vec::new();
                sorter.each_distinct(part, 41 * 300, |row| distinct.push(row));
                assert_eq!(distinct, Vec::from_iter(BTreeSet::from_iter(part.iter().copied())));
            }
            assert_eq!(BTreeSet::from_iter(rows), words.iter().filter_map(row_of).collect());
        }
    }
}
