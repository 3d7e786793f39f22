//! `bandwidth THREADS` prints the bytes a second at which the threads together read memory far larger than any cache.

use std::hint::black_box;
use std::time::Instant;

const BYTES: usize = 1 << 30;
const TRIES: usize = 5;

fn main() {
    let threads: usize = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("a number of threads");
    let words: Vec<u64> = (0..BYTES as u64 / 8).collect();
    let seconds = [0.0; TRIES].map(|_| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for part in words.chunks(words.len().div_ceil(threads)) {
                scope.spawn(move || black_box(black_box(part).iter().fold(0, |all, word| all ^ word)));
            }
        });
        start.elapsed().as_secs_f64()
    });
    println!("{}", BYTES as f64 / seconds.into_iter().fold(f64::MAX, f64::min));
}
