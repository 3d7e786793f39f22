//! Memberships and edges: tables of pairs that mostly stay within a class.

use super::random::{Purpose, Random};
use super::world::{Generator, Ids, Pools, Targets, World};

/// How often a point's region is chosen for its class, and not from all.
const MEMBERSHIP_LOYALTY: f64 = 0.73;
const EDGE_LOYALTY: f64 = 0.8;
/// After this many repeats for one point, its popular partners are used up and any will do.
const MOST_REPEATS: u64 = 64;

enum Partners {
    Regions(Pools),
    Points(Targets),
}

/// Gives every point exactly `per_point` different partners.
pub(super) struct Graph {
    world: World,
    partners: Partners,
    point_ids: Ids,
    partner_ids: Ids,
    chosen: Vec<u64>,
}

impl Graph {
    pub(super) fn memberships(world: World) -> Self {
        Self::new(world, Partners::Regions(Pools::new(world.regions, world.classes, 10.0)), Ids::of_regions(&world))
    }

    pub(super) fn edges(world: World) -> Self {
        Self::new(world, Partners::Points(Targets::new(world)), Ids::of_points(&world))
    }

    fn new(world: World, partners: Partners, partner_ids: Ids) -> Self {
        Self { world, partners, point_ids: Ids::of_points(&world), partner_ids, chosen: Vec::new() }
    }

    fn choose(&mut self, point: u64) {
        let class = self.world.class(point);
        let mut random = self.world.random(Purpose::Content, point);
        self.chosen.clear();
        let mut repeats = 0;
        while (self.chosen.len() as u64) < self.world.per_point {
            let partner = self.draw(class, repeats > MOST_REPEATS + self.world.per_point, &mut random);
            let is_loop = matches!(self.partners, Partners::Points(_)) && partner == point;
            if is_loop || self.chosen.contains(&partner) {
                repeats += 1;
            } else {
                self.chosen.push(partner);
            }
        }
    }

    #[inline]
    fn draw(&self, class: u64, any: bool, random: &mut Random) -> u64 {
        match &self.partners {
            Partners::Regions(_) if any => random.below(self.world.regions),
            Partners::Points(_) if any => random.below(self.world.points),
            Partners::Regions(pools) => pools.draw(self.world.lean(class, MEMBERSHIP_LOYALTY, random), random),
            Partners::Points(targets) => targets.draw(self.world.lean(class, EDGE_LOYALTY, random), random),
        }
    }
}

impl Generator for Graph {
    fn write_header(&self, text: &mut Vec<u8>) {
        text.extend_from_slice(match self.partners {
            Partners::Regions(_) => b"point\tregion\n",
            Partners::Points(_) => b"source\ttarget\n",
        });
    }

    fn write_id(&self, point: u64, text: &mut Vec<u8>) {
        self.point_ids.write(point, text);
    }

    fn write_point(&mut self, point: u64, text: &mut Vec<u8>) {
        self.choose(point);
        let id = self.point_ids.id(point);
        for &partner in &self.chosen {
            id.write(text);
            text.push(b'\t');
            self.partner_ids.write(partner, text);
            text.push(b'\n');
        }
    }
}
