//! `plain_loop FOLDER CLASSES` prints the median seconds of a sweep of the thesis's iteration, written plainly:
//! one thread, arrays in memory, the number of classes known at compile time.

use std::path::Path;
use std::time::Instant;

const SWEEPS: usize = 5;
const GIVEN: usize = 80;

fn read(path: &Path) -> Vec<u32> {
    let bytes = std::fs::read(path).expect("the graph can be read");
    bytes.chunks_exact(4).map(|word| u32::from_ne_bytes([word[0], word[1], word[2], word[3]])).collect()
}

fn sweep<const K: usize>(starts: &[u32], regions: &[u32], logs: &mut [[f32; K]], sums: &mut [[f32; K]]) {
    for (point, span) in starts.windows(2).enumerate() {
        let own = &regions[span[0] as usize..span[1] as usize];
        let mut row = [0.0f32; K];
        if point < GIVEN {
            row[point % K] = 1.0;
        } else {
            for &region in own {
                row.iter_mut().zip(&logs[region as usize]).for_each(|(score, log)| *score += log);
            }
            let largest = row.iter().copied().fold(f32::MIN, f32::max);
            row = row.map(|score| ((score - largest) / own.len() as f32).exp());
            let total: f32 = row.iter().sum();
            row = row.map(|weight| weight / total);
        }
        for &region in own {
            sums[region as usize].iter_mut().zip(&row).for_each(|(sum, share)| *sum += share);
        }
    }
    for (log, sum) in logs.iter_mut().zip(sums) {
        let total: f32 = sum.iter().sum();
        *log = std::mem::replace(sum, [0.0; K]).map(|share| (share / total).max(f32::MIN_POSITIVE).ln());
    }
}

fn median_sweep<const K: usize>(starts: &[u32], regions: &[u32]) -> f64 {
    let count = regions.iter().max().map_or(0, |&last| last as usize + 1);
    let (mut logs, mut sums) = (vec![[0.0; K]; count], vec![[0.0; K]; count]);
    let mut seconds = [0.0; SWEEPS].map(|_| {
        let start = Instant::now();
        sweep(starts, regions, std::hint::black_box(&mut logs), &mut sums);
        start.elapsed().as_secs_f64()
    });
    seconds.sort_by(f64::total_cmp);
    seconds[SWEEPS / 2]
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let [starts, regions] = ["starts", "regions"].map(|name| read(&Path::new(&arguments[1]).join(name)));
    match arguments[2].as_str() {
        "4" => println!("{}", median_sweep::<4>(&starts, &regions)),
        "16" => println!("{}", median_sweep::<16>(&starts, &regions)),
        other => panic!("no loop is compiled for {other} classes"),
    }
}
