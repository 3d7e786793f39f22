//! What all kinds of data share: the points' classes and ids, and choices that lean towards a class.

use super::random::{Purpose, Random, Shuffle, Zipf};

/// The sizes and seed from which everything else follows.
#[derive(Clone, Copy)]
pub(super) struct World {
    pub(super) seed: u64,
    pub(super) points: u64,
    pub(super) regions: u64,
    pub(super) per_point: u64,
    pub(super) classes: u64,
    pub(super) dimensions: u64,
}

/// One kind of data.
pub(super) trait Generator {
    fn write_header(&self, text: &mut Vec<u8>);
    fn write_id(&self, point: u64, text: &mut Vec<u8>);
    /// Appends all the rows, or the record, of one point.
    fn write_point(&mut self, point: u64, text: &mut Vec<u8>);
}

impl World {
    pub(super) fn random(&self, purpose: Purpose, number: u64) -> Random {
        Random::new(self.seed, purpose, number)
    }

    /// The points come in groups that hold each class once. So the first points are a balanced sample, and a
    /// point of a wanted class can be found without a table.
    pub(super) fn class(&self, point: u64) -> u64 {
        (point + self.rotation(point / self.classes)) % self.classes
    }

    /// The point of a group that has a class. In the last group it may lie past the end.
    fn member(&self, group: u64, class: u64) -> u64 {
        group * self.classes + (class + self.classes - self.rotation(group)) % self.classes
    }

    fn rotation(&self, group: u64) -> u64 {
        self.random(Purpose::Class, group).below(self.classes)
    }

    /// The same class with the given probability, and otherwise any class.
    #[inline]
    pub(super) fn lean(&self, class: u64, loyalty: f64, random: &mut Random) -> u64 {
        let any = random.below(self.classes);
        std::hint::select_unpredictable(random.unit() < loyalty, class, any)
    }
}

/// Regions or words, of which each belongs to a class, drawn by Zipf's law.
pub(super) struct Pools {
    ranks: Zipf,
    classes: u64,
    size: u64,
}

impl Pools {
    pub(super) fn new(size: u64, classes: u64, offset: f64) -> Self {
        Self { ranks: Zipf::new(size.div_ceil(classes), offset), classes, size }
    }

    #[inline]
    pub(super) fn draw(&self, class: u64, random: &mut Random) -> u64 {
        let item = self.ranks.draw(random) * self.classes + class;
        if item < self.size { item } else { item - self.classes }
    }
}

/// The points that others link to, drawn by Zipf's law.
pub(super) struct Targets {
    world: World,
    ranks: Zipf,
    groups: Shuffle,
}

impl Targets {
    pub(super) fn new(world: World) -> Self {
        let groups = world.points / world.classes;
        Self { world, ranks: Zipf::new(groups, 10.0), groups: Shuffle::new(world.seed, Purpose::Popularity, groups) }
    }

    #[inline]
    pub(super) fn draw(&self, class: u64, random: &mut Random) -> u64 {
        self.world.member(self.groups.apply(self.ranks.draw(random)), class)
    }
}

/// Names that say nothing of a thing's number: a letter, then 8 hexadecimal digits, or 10 if those are too few.
pub(super) struct Ids {
    letter: u8,
    is_long: bool,
    shuffle: Shuffle,
}

impl Ids {
    /// The most things that can be named.
    pub(super) const MOST: u64 = 1 << 40;

    pub(super) fn of_points(world: &World) -> Self {
        Self::new(b'p', world.seed, Purpose::PointIds, world.points)
    }

    pub(super) fn of_regions(world: &World) -> Self {
        Self::new(b'r', world.seed, Purpose::RegionIds, world.regions)
    }

    fn new(letter: u8, seed: u64, purpose: Purpose, count: u64) -> Self {
        let is_long = count > 1 << 32;
        Self { letter, is_long, shuffle: Shuffle::new(seed, purpose, if is_long { Self::MOST } else { 1 << 32 }) }
    }

    #[inline]
    pub(super) fn write(&self, number: u64, text: &mut Vec<u8>) {
        self.id(number).write(text);
    }

    #[inline]
    pub(super) fn id(&self, number: u64) -> Id {
        let code = self.shuffle.apply(number);
        let high = self.is_long.then(|| hexadecimal((code >> 32) as u32));
        Id { letter: self.letter, high, low: hexadecimal(code as u32) }
    }
}

pub(super) struct Id {
    letter: u8,
    high: Option<[u8; 8]>,
    low: [u8; 8],
}

impl Id {
    #[inline]
    pub(super) fn write(&self, text: &mut Vec<u8>) {
        text.push(self.letter);
        if let Some(high) = &self.high {
            text.extend_from_slice(&high[6..]);
        }
        text.extend_from_slice(&self.low);
    }
}

/// Spreads the eight digits over eight bytes, then turns them all into characters at once.
#[inline]
fn hexadecimal(number: u32) -> [u8; 8] {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let mut digits = u64::from(number);
    digits = (digits | digits << 16) & 0x0000_ffff_0000_ffff;
    digits = (digits | digits << 8) & 0x00ff_00ff_00ff_00ff;
    digits = (digits | digits << 4) & (15 * ONES);
    let letters = ((digits + 6 * ONES) >> 4) & ONES;
    (digits + u64::from(b'0') * ONES + letters * u64::from(b'a' - b'9' - 1)).to_be_bytes()
}
