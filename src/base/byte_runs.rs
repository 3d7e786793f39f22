//! Finds runs of like bytes, 64 bytes at a time.
//!
//! A loop over single bytes ends at a branch that the processor cannot foresee, once for every word. Here a word costs a
//! count of zero bits.

use std::ops::Range;
use wide::u8x16;

pub(crate) const BLOCK: usize = 64;

/// The first block of bytes, with zeros after the last.
#[inline(always)]
pub(crate) fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut block = [0; BLOCK];
        block[..bytes.len()].copy_from_slice(bytes);
        block
    })
}

/// A bit for each byte that passes the `test`, with the first byte in the lowest bit. `N` is 16, 32, 48 or 64.
///
/// The `test` should have no branch, so that the compiler applies it to many bytes at once.
#[inline(always)]
pub(crate) fn bits_where<const N: usize>(block: &[u8; N], test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; N];
    let mut index = 0;
    while index < N {
        flags[index] = if test(block[index]) { u8::MAX } else { 0 };
        index += 1;
    }
    let mut bits = 0;
    for (number, &sixteen) in flags.as_chunks().0.iter().enumerate() {
        bits |= u64::from(u8x16::from_array(sixteen).to_bitmask()) << (16 * number);
    }
    bits
}

/// The position of the first `byte`, for a caller that expects it soon: calling memchr costs more than a short search.
#[inline(always)]
pub(crate) fn find_near(byte: u8, bytes: &[u8]) -> Option<usize> {
    match bytes.first_chunk::<BLOCK>().map_or(0, |block| bits_where(block, |other| other == byte)) {
        0 => memchr::memchr(byte, bytes),
        bits => Some(bits.trailing_zeros() as usize),
    }
}

/// The runs of set bits in masks that share no bit, lowest first.
pub(crate) struct Runs {
    firsts: u64,
    lasts: u64,
}

impl Runs {
    #[inline(always)]
    pub fn of<const N: usize>(masks: [u64; N]) -> Self {
        let mut runs = Self { firsts: 0, lasts: 0 };
        for mask in masks {
            runs.firsts |= mask & !(mask << 1);
            runs.lasts |= mask & !(mask >> 1);
        }
        runs
    }
}

impl Iterator for Runs {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        if self.firsts == 0 {
            return None;
        }
        let run = self.firsts.trailing_zeros() as usize..self.lasts.trailing_zeros() as usize + 1;
        self.firsts &= self.firsts - 1;
        self.lasts &= self.lasts - 1;
        Some(run)
    }
}

/// The pieces of a text between its spaces and control bytes. None is empty.
pub(crate) struct SpacedWords<'a> {
    text: &'a [u8],
    /// Where the block of `runs` starts, and where the next one will.
    start: usize,
    next_start: usize,
    runs: Runs,
}

impl<'a> SpacedWords<'a> {
    #[inline]
    pub fn of(text: &'a [u8]) -> Self {
        Self { text, start: 0, next_start: 0, runs: Runs::of([]) }
    }
}

impl<'a> Iterator for SpacedWords<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            if let Some(run) = self.runs.next() {
                let rest = &self.text[self.start + run.start..];
                if run.end < BLOCK {
                    return Some(&rest[..run.len()]);
                }
                // The word may go on past its block, so the next one starts with it.
                if run.start > 0 {
                    self.next_start = self.start + run.start;
                    continue;
                }
                let length = run.len() + rest[run.len()..].iter().take_while(|&&byte| byte > b' ').count();
                self.next_start = self.start + run.start + length;
                return Some(&rest[..length]);
            }
            let rest = self.text.get(self.next_start..).filter(|rest| !rest.is_empty())?;
            self.runs = Runs::of([bits_where(&padded(rest), |byte| byte > b' ')]);
            self.start = self.next_start;
            self.next_start += BLOCK;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_words_are_those_of_a_plain_split() {
        let mut random = rand_pcg::Pcg32::seed_from_u64(1);
        for length in 0..400 {
            let gaps = [0.0, 0.01, 0.2, 0.9][length % 4];
            let mut byte =
                || if random.random_bool(gaps) { random.random_range(0..=32) } else { random.random_range(33..=255) };
            let text: Vec<u8> = (0..length).map(|_| byte()).collect();
            let wanted = text.split(|&byte| byte <= b' ').filter(|word| !word.is_empty());
            assert_eq!(Vec::from_iter(SpacedWords::of(&text)), Vec::from_iter(wanted));
        }
    }
}
