//! The points whose label an update changed.

use super::unfamiliar::NewPoints;
use crate::base::error::Result;
use crate::base::ids::ShardId;
use crate::formats::write::{Cell, Column, Output, TableOutput};
use crate::ingest::build::key_of;
use crate::model::coding::Coding;
use crate::results::{Solution, Unfamiliar, write_in_order};
use crate::runtime::memory::ShardSpool;
use crate::runtime::worker::Worker;
use crate::store::codec::{Put, Take, hash, text};
use crate::store::patch::{Decided, View, Widths};
use crate::store::shuffle::{Records, Shuffle};
use crate::store::{Placement, Store, Verdict};
use std::path::Path;

/// A point's id and verdict before or after, if it exists then, and its label if that is not a class.
type Side<'a> = Option<(&'a [u8], Verdict, &'a [u8])>;

pub(crate) struct Changes<'a> {
    worker: Worker<'a>,
    placement: Placement,
    /// Over all workers: the points whose label came, went or changed, and those that had one and stay with another.
    pub changed: u64,
    pub flipped: u64,
    /// The points that had a label, and are gone.
    pub removed: u64,
    /// Among the new points.
    pub unfamiliar: Unfamiliar,
    new_points: NewPoints,
    spool: ShardSpool,
    rows: Vec<u8>,
}

impl<'a> Changes<'a> {
    pub(super) fn none(worker: Worker<'a>, store: &Store) -> Result<Self> {
        let placement = store.placement(worker);
        let spool = ShardSpool::new(worker.memory)?;
        Ok(Self {
            worker,
            placement,
            changed: 0,
            flipped: 0,
            removed: 0,
            unfamiliar: Unfamiliar::default(),
            new_points: NewPoints::default(),
            spool,
            rows: Vec::new(),
        })
    }

    /// From this worker's keys, each with both its sides. Collective.
    pub(super) fn listed(
        worker: Worker<'a>,
        store: &Store,
        classes: &[String],
        mut points: Vec<(&[u8], [Side; 2])>,
    ) -> Result<Self> {
        let mut changes = Self::none(worker, store)?;
        let placement = store.placement(worker);
        points.sort_by_cached_key(|&(key, _)| (hash(key), key));
        for points in points.chunk_by(|a, b| placement.shard_of(hash(a.0)) == placement.shard_of(hash(b.0))) {
            for &(_, sides) in points.iter() {
                changes.compare(sides, [classes; 2]);
            }
            changes.end_shard(placement.shard_of(hash(points[0].0)))?;
        }
        changes.total(store)
    }

    /// By comparing every point of two stores, which may differ in their shards and keys. Collective.
    pub(super) fn between(worker: Worker<'a>, old: &Store, new: &Store) -> Result<Self> {
        worker.progress.say("comparing labels");
        let mut changes = Self::none(worker, new)?;
        let Some(after) = Solution::of(new)? else { return Ok(changes) };
        let before = Solution::of(old)?;
        let has_same_keys = old.metadata.normalised == new.metadata.normalised;
        let is_placed_alike = has_same_keys && old.metadata.shards == new.metadata.shards;
        let mut shuffle = Shuffle::new(worker);
        let mut record = Vec::new();
        // The old labels are either read in place, or sent to their new shards.
        let (in_place, to_move) = if is_placed_alike { (before.as_ref(), None) } else { (None, before.as_ref()) };
        for shard in old.placement(worker).own_shards() {
            walk_labels(worker, old, to_move, shard, |point| {
                let key = if has_same_keys { text(point.key).into() } else { key_of(&new.metadata, text(point.id)) };
                let point = Labelled { hash: hash(key.as_bytes()), key: key.as_bytes(), ..point };
                record.clear();
                point.put(&mut record);
                shuffle.push(point.hash, &record)
            })?;
        }
        let delivery = shuffle.finish()?;

        let classes = [before.as_ref().map_or(&[][..], |before| &before.classes), &after.classes];
        let mut encoded = Vec::new();
        for round in new.placement(worker).rounds() {
            let sent = if is_placed_alike { Records::default() } else { delivery.take(&round)? };
            let Some(shard) = round.own else { continue };
            worker.team.check()?;
            encoded.clear();
            let mut sent: Vec<Labelled> = sent.iter().map(|mut record| Labelled::take(&mut record)).collect();
            sent.sort_unstable_by_key(Labelled::position);
            for point in sent {
                point.put(&mut encoded);
            }
            walk_labels(worker, old, in_place, shard, |point| {
                point.put(&mut encoded);
                Ok(())
            })?;
            let mut rest = &encoded[..];
            let mut olds = std::iter::from_fn(|| (!rest.is_empty()).then(|| Labelled::take(&mut rest))).peekable();
            walk_labels(worker, new, Some(&after), shard, |point| {
                while let Some(gone) = olds.next_if(|old| old.position() < point.position()) {
                    changes.compare([gone.side(), None], classes);
                }
                let before = olds.next_if(|old| old.position() == point.position());
                changes.compare([before.and_then(Labelled::side), point.side()], classes);
                Ok(())
            })?;
            for gone in olds {
                changes.compare([gone.side(), None], classes);
            }
            changes.end_shard(shard)?;
        }
        changes.total(new)
    }

    fn compare(&mut self, sides: [Side; 2], classes: [&[String]; 2]) {
        let [before, after] = [0, 1].map(|side| match sides[side].unwrap_or_default() {
            (_, verdict, []) => verdict.class().map_or(&[][..], |class| classes[side][class].as_bytes()),
            (.., spelt) => spelt,
        });
        if let [None, Some((id, verdict, _))] = sides {
            self.new_points.add(text(id), verdict);
        }
        if before != after
            && let Some((id, ..)) = sides[1].or(sides[0])
        {
            self.changed += 1;
            self.flipped += u64::from(!before.is_empty() && sides[1].is_some());
            self.removed += u64::from(sides[1].is_none());
            for cell in [id, before, after] {
                self.rows.put_bytes(cell);
            }
            self.rows.put(sides[1].unwrap_or_default().1);
        }
    }

    fn end_shard(&mut self, shard: ShardId) -> Result<()> {
        self.spool.put(shard, &self.rows)?;
        self.rows.clear();
        Ok(())
    }

    fn total(mut self, store: &Store) -> Result<Self> {
        self.changed = self.worker.total(self.changed)?;
        self.flipped = self.worker.total(self.flipped)?;
        self.removed = self.worker.total(self.removed)?;
        self.unfamiliar = std::mem::take(&mut self.new_points).total(self.worker, store)?;
        Ok(self)
    }

    /// Writes them to the first worker's `path`, if it has one. It must then finish the output. Collective.
    pub fn write(&self, path: Option<&Path>) -> Result<Option<Output>> {
        if !self.worker.team.from_root(|| Ok(path.is_some()))? {
            return Ok(None);
        }
        let columns = ["id", "before", "after", "confidence"]
            .map(|name| Column { name: name.into(), numeric: name == "confidence" });
        let mut table = TableOutput::create(self.worker, path, None, &columns)?;
        write_in_order(self.worker, self.placement, &mut table, |shard, sink| {
            let rows = self.spool.get(shard)?;
            let mut rest = &rows[..];
            while !rest.is_empty() {
                let [id, before, after] = [(); 3]
                    .map(|()| rest.take_text())
                    .map(|text| if text.is_empty() { Cell::Empty } else { Cell::Text(text) });
                let verdict: Verdict = rest.take_value();
                sink(&[id, before, after, verdict.shown_confidence().map_or(Cell::Empty, Cell::Number)])?;
            }
            Ok(())
        })?;
        Ok(table.output)
    }
}

/// A point of a solved store, with what its label is read from.
#[derive(Clone, Copy)]
struct Labelled<'a> {
    hash: u64,
    key: &'a [u8],
    id: &'a [u8],
    verdict: Verdict,
    /// Its label, if that is not a class.
    spelt: &'a [u8],
}

impl<'a> Labelled<'a> {
    fn position(&self) -> (u64, &'a [u8]) {
        (self.hash, self.key)
    }

    fn side(self) -> Side<'a> {
        Some((self.id, self.verdict, self.spelt))
    }

    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.put(self.hash);
        bytes.put(self.verdict);
        for part in [self.key, self.id, self.spelt] {
            bytes.put_bytes(part);
        }
    }

    fn take(bytes: &mut &'a [u8]) -> Self {
        let hash = bytes.take_value();
        let verdict = bytes.take_value();
        Self { hash, verdict, key: bytes.take_bytes(), id: bytes.take_bytes(), spelt: bytes.take_bytes() }
    }
}

/// Visits a shard's points in order, if the store has a solution.
fn walk_labels(
    worker: Worker,
    store: &Store,
    solution: Option<&Solution>,
    shard: ShardId,
    mut visit: impl FnMut(Labelled) -> Result<()>,
) -> Result<()> {
    let Some(solution) = solution else { return Ok(()) };
    let coding = &solution.decider.coding;
    // A verdict holds its class, so the distributions, which are most of a solution, can stay unread.
    let widths = if *coding == Coding::Classes { Widths::default() } else { solution.widths() };
    View::new(worker, store, widths).walk_outcomes(shard, |point, Decided { verdict, log_ratios, .. }| {
        let spelt = verdict.class().and_then(|_| coding.spell(log_ratios)).unwrap_or_default();
        visit(Labelled { hash: point.hash, key: point.key, id: point.id, verdict, spelt: spelt.as_bytes() })
    })
}
