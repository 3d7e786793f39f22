//! Vectors that lie around one winding closed curve per class.
//!
//! A point's neighbours share its class, but the nearest of a few labels often does not.

use super::random::Purpose;
use super::world::{Generator, Ids, World};
use std::f64::consts::TAU;
use std::io::Write;

/// How many waves make up a curve.
const WAVES: usize = 5;
/// The spread around a curve, where the curve's own is 1.
const NOISE: f64 = 0.6;

pub(super) struct Vectors {
    world: World,
    ids: Ids,
}

impl Vectors {
    pub(super) fn new(world: World) -> Self {
        Self { world, ids: Ids::of_points(&world) }
    }
}

impl Generator for Vectors {
    fn write_header(&self, text: &mut Vec<u8>) {
        text.extend_from_slice(b"id");
        for dimension in 1..=self.world.dimensions {
            text.extend(format!("\tx{dimension}").bytes());
        }
        text.push(b'\n');
    }

    fn write_id(&self, point: u64, text: &mut Vec<u8>) {
        self.ids.write(point, text);
    }

    fn write_point(&mut self, point: u64, text: &mut Vec<u8>) {
        let mut random = self.world.random(Purpose::Content, point);
        let angle = TAU * random.unit();
        let waves: [_; WAVES] = std::array::from_fn(|wave| (angle * (wave + 1) as f64).sin_cos());
        let mut curve = self.world.random(Purpose::Curve, self.world.class(point));
        self.ids.write(point, text);
        for _ in 0..self.world.dimensions {
            let centre: f64 = waves.iter().map(|(sine, cosine)| sine * curve.bell() + cosine * curve.bell()).sum();
            let value = centre / (WAVES as f64).sqrt() + NOISE * random.bell();
            let thousandths = (value.abs() * 1000.0).round() as u32;
            let sign = if value < 0.0 { "-" } else { "" };
            // Writing to memory cannot fail.
            let _ = write!(text, "\t{sign}{}.{:03}", thousandths / 1000, thousandths % 1000);
        }
        text.push(b'\n');
    }
}
