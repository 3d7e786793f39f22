//! The store's labels, matched to this worker's points.

use super::coded;
use super::ids::{absent_warning, mangled_ids};
use super::naming::{MOST_NAMED, listing, regions_named};
use super::stored::{RegionLabel, StoredLabel, region_labels};
use crate::base::error::{Error, Result};
use crate::base::ids::{ClassId, FamilyId, PointId, RegionId};
use crate::config::Config;
use crate::engine::{Graph, Shard};
use crate::learn::draw::Screening;
use crate::learn::duplicates::Duplicates;
use crate::model::coding::Coding;
use crate::runtime::memory::{Array, Spool};
use crate::runtime::worker::Worker;
use crate::store::{Relation, Store, is_example};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const MOST_CLASSES: usize = 4096;
/// A background class is a class like any other once it has this share of the labels.
const ENOUGH_BACKGROUND: f64 = 0.2;

/// One class of one point's label.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Row {
    pub point: PointId,
    pub probability: f32,
    pub class: ClassId,
    /// The lane that holds the label back, or 0.
    pub lane: u8,
    /// One of the three constants below.
    pub origin: u8,
}

impl Row {
    pub const OWN: u8 = 0;
    pub const FROM_REGION: u8 = 1;
    pub const OF_EXAMPLE: u8 = 2;

    pub fn of_region(point: PointId, class: ClassId) -> Self {
        Self { point, probability: 1.0, class, lane: 0, origin: Self::FROM_REGION }
    }
}

/// One point's label.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a>(pub(super) &'a [Row]);

impl Label<'_> {
    pub fn point(self) -> PointId {
        self.0[0].point
    }

    /// Whether it comes from labelled regions, and not from a label of the point's own.
    pub fn is_from_regions(self) -> bool {
        self.0[0].origin == Row::FROM_REGION
    }

    /// Whether its point comes from `--examples`. It then says nothing of how the corpus's own points fare.
    pub fn is_of_example(self) -> bool {
        self.0[0].origin == Row::OF_EXAMPLE
    }

    /// Whether `lane` must treat the point as unlabelled. Lane 0 never does.
    pub fn is_held_back_in(self, lane: usize) -> bool {
        lane > 0 && usize::from(self.0[0].lane) == lane
    }

    /// The first of its most probable classes.
    pub fn class(self) -> ClassId {
        self.0.iter().fold(self.0[0], |best, &row| if row.probability > best.probability { row } else { best }).class
    }

    /// Its classes, with probabilities that sum to 1.
    pub fn classes(self) -> impl Iterator<Item = (ClassId, f64)> {
        let total: f64 = self.0.iter().map(|row| f64::from(row.probability)).sum();
        self.0.iter().map(move |row| (row.class, f64::from(row.probability) / total))
    }

    pub fn distribution(self, classes: usize) -> Vec<f64> {
        let mut distribution = vec![0.0; classes];
        for (class, probability) in self.classes() {
            distribution[class] = probability;
        }
        distribution
    }
}

/// Whether a class without a point, or a lack of classes, is an error or a warning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strictness {
    Refuse,
    Warn,
}

pub(crate) struct GivenLabels {
    /// In the order of their names.
    pub classes: Vec<String>,
    /// If the labels are not classes, `classes` names the coding's columns, in its order.
    pub coding: Coding,
    /// Lane 0 has all labels, and each other lane holds back one fold.
    pub lanes: usize,
    /// For each lane, the labels' total probability of each class, over all workers.
    pub counts: Vec<Vec<f64>>,
    /// How many points have a label of their own, and how many of those are held back, over all workers.
    pub points: u64,
    pub held_back: u64,
    /// How many examples have a label, over all workers. They are not among the `points`.
    pub examples: u64,
    /// From 0 to 1, how many of the `points` owe their labels to `suggest`.
    pub suggested_share: f64,
    pub warnings: Vec<String>,
    /// The class of all that is of no other. It needs no labels.
    pub background: Option<ClassId>,
    /// Empty, unless the method makes one.
    pub screening: Screening,
    /// None, until [`Self::group_duplicates`] looks for them.
    pub duplicates: Duplicates,
    /// Over all workers.
    pub regions: Vec<FoundRegion>,
    pub(super) rows: Array<Row>,
    pub(super) shards: Vec<Range<usize>>,
}

impl GivenLabels {
    /// With one lane, until [`Self::hold_back`] adds more. Collective.
    pub fn load(graph: &Graph, store: &Store, config: &Config, strictness: Strictness) -> Result<Self> {
        let mut given = Self::load_without(graph, store, config, &[])?;
        given.warnings.extend(unlisted_warning(&given.classes, config));
        let Some(fault) = given.fault(config) else { return Ok(given) };
        if strictness == Strictness::Refuse {
            return Err(Error::input(given.warnings.iter().fold(fault, |all, warning| format!("{all}\n{warning}"))));
        }
        // A class that no point teaches would be given to points by chance, so it waits with its labels.
        let unmatched = given.unmatched_classes(config);
        if !unmatched.is_empty() {
            given = Self::load_without(graph, store, config, &unmatched)?;
        }
        given.warnings.push(fault);
        Ok(given)
    }

    /// Collective.
    fn load_without(graph: &Graph, store: &Store, config: &Config, left_out: &[String]) -> Result<Self> {
        let worker = graph.worker;
        let region_labels = region_labels(&store.metadata)?;
        let (coding, mut classes) = match coded::find(graph, store, config)? {
            None => (Coding::Classes, find_classes(worker, store, &region_labels, &config.declared_classes())?),
            Some(_) if config.background.class().is_some() => {
                return Err(Error::input("--background is for classes, not for numbers or labels with parts"));
            }
            Some(coded) if region_labels.is_empty() || config.pool.multi_label => coded,
            Some(_) => {
                return Err(Error::input("--region-labels are for classes, not for numbers or labels with parts"));
            }
        };
        classes.retain(|class| left_out.binary_search(class).is_err());
        let background = classes.iter().position(|class| Some(class.as_str()) == config.background.class());
        let background = background.map(ClassId::new);
        let (regions, mut warnings) = find_regions(worker, store, &region_labels, &classes)?;
        let mut spool = Spool::new(worker.memory)?;
        let mut spooled = Vec::new();
        let mut absent = Vec::new();
        let mut conflicting = Vec::new();
        let [mut points, mut absent_count, mut conflicting_count, mut examples, mut suggested_points] = [0; 5];
        let suggested = worker.team.from_root(|| store.suggested())?;
        for shard in &graph.shards {
            let mut rows = Vec::new();
            store.table(Relation::LABELS, shard.number).scan(|entry| {
                let label = StoredLabel::decode(entry.value);
                let point = shard.points.find(entry.hash, entry.key)?;
                let is_of_example = is_example(entry.key);
                match point {
                    _ if is_of_example => examples += 1,
                    Some(_) => points += 1,
                    None => absent_count += 1,
                }
                suggested_points += u64::from(point.is_some() && suggested.contains(&entry.hash));
                let first_row = rows.len();
                if coding == Coding::Classes && label.rows().filter(|&(_, probability)| probability == 1.0).count() > 1
                {
                    conflicting_count += 1;
                    conflicting.extend((conflicting.len() < MOST_NAMED).then(|| (entry.hash, label.id.to_owned())));
                }
                match point {
                    Some(point) => match coded::distribution(&coding, label)? {
                        Some(distribution) => push_columns(&mut rows, point, &distribution),
                        None => push_rows(&mut rows, point, label, &classes),
                    },
                    None if absent.len() < MOST_NAMED => absent.push((entry.hash, label.id.to_owned())),
                    None => {}
                }
                if is_of_example {
                    rows[first_row..].iter_mut().for_each(|row| row.origin = Row::OF_EXAMPLE);
                }
                Ok(())
            })?;
            add_region_members(&mut rows, shard, &regions)?;
            spooled.push(spool.put(&rows)?);
        }
        let mut rows = Array::new(worker.memory, spooled.iter().map(|place| place.bytes / size_of::<Row>()).sum(), 1)?;
        let mut shards: Vec<Range<usize>> = Vec::new();
        for place in spooled {
            let first = shards.last().map_or(0, |last| last.end);
            let own = spool.get::<Row>(place)?;
            rows.write(first..first + own.len()).copy_from_slice(&own);
            shards.push(first..first + own.len());
        }
        let mut totals = [points, absent_count, conflicting_count, examples, suggested_points];
        worker.team.sum_counts(&mut totals)?;
        let [points, absent_count, conflicting_count, examples, suggested_points] = totals;
        // In a small store, a long list has many labelled points by chance.
        let by_chance = points as f64 * (suggested.len() as f64 / graph.all_points.max(1) as f64).min(1.0);
        let suggested_share = (suggested_points as f64 - by_chance).max(0.0) / (points as f64 - by_chance).max(1.0);
        warnings.extend(absent_warning(worker, store, &gather_ids(worker, absent)?, absent_count as usize)?);
        warnings.extend(conflict_warning(gather_ids(worker, conflicting)?, conflicting_count as usize));
        warnings.extend(mangled_ids(worker, store)?);
        let mut given = Self {
            classes,
            coding,
            lanes: 1,
            counts: Vec::new(),
            points,
            held_back: 0,
            examples,
            suggested_share,
            warnings,
            background,
            screening: Screening::default(),
            duplicates: Duplicates::default(),
            regions,
            rows,
            shards,
        };
        given.count(graph)?;
        Ok(given)
    }

    /// The classes none of whose labels finds a point, and that an encoder does not know by name, in order.
    fn unmatched_classes(&self, config: &Config) -> Vec<String> {
        if self.coding != Coding::Classes {
            return Vec::new();
        }
        let unmatched = ClassId::all(self.classes.len())
            .filter(|&class| Some(class) != self.background && self.counts[0][class] == 0.0);
        let is_described = |class: &String| config.encoder.has_descriptions() && config.encoder.lists(class);
        unmatched.map(|class| self.classes[class].clone()).filter(|class| !is_described(class)).collect()
    }

    fn fault(&self, config: &Config) -> Option<String> {
        let unmatched = self.unmatched_classes(config);
        match &self.classes[..] {
            _ if self.coding != Coding::Classes => {
                (self.points + self.examples == 0 && self.regions.is_empty()).then(|| "no label finds a point".to_owned())
            }
            [] => Some(
                "there are no labels: --labels, --examples or --region-labels must name a file with at least two classes"
                    .to_owned(),
            ),
            [only] if self.background.is_some() => {
                Some(format!("the labels name no class beside the background `{only}`"))
            }
            [only] => Some(format!(
                "the labels name only the class `{only}`, and at least two classes are needed; to find that class, add --background other"
            )),
            _ if unmatched.is_empty() => None,
            _ if unmatched.iter().all(|class| config.encoder.lists(class)) => Some(format!(
                "the class {} has no label that finds a point: give it one, or give --encoder english to go by its name",
                listing(unmatched.iter().cloned(), unmatched.len())
            )),
            _ => Some(format!(
                "no label of the class {} finds a point; label a point of that class, give other --labels, or take \
                 its labels away with `inforeg labels remove`",
                listing(unmatched.iter().cloned(), unmatched.len())
            )),
        }
    }

    pub(super) fn count(&mut self, graph: &Graph) -> Result<()> {
        let classes = self.classes.len();
        let mut counts = vec![0.0; self.lanes * classes];
        for label in graph.shards.iter().flat_map(|shard| self.of(shard)) {
            for lane in (0..self.lanes).filter(|&lane| !label.is_held_back_in(lane)) {
                for (class, probability) in label.classes() {
                    counts[lane * classes + class.index()] += probability;
                }
            }
        }
        graph.worker.team.sum(&mut counts)?;
        self.counts = (0..self.lanes).map(|lane| counts[lane * classes..][..classes].to_vec()).collect();
        Ok(())
    }

    /// The background class, if no label names it. Held-back labels then say nothing of how often it is right.
    pub fn unlabelled_background(&self) -> Option<ClassId> {
        self.background.filter(|&class| self.counts[0][class] < 1.0)
    }

    /// The background class, if it has too few labels to be a class like any other.
    pub fn sparse_background(&self) -> Option<ClassId> {
        let labels: f64 = self.counts[0].iter().sum();
        self.background
            .filter(|&class| self.screening.needs_stand_ins || self.counts[0][class] < ENOUGH_BACKGROUND * labels)
    }

    /// A shard's labels, in the order of their points.
    pub fn of(&self, shard: &Shard) -> impl Iterator<Item = Label<'_>> + use<'_> {
        self.among(shard, 0..shard.len())
    }

    pub fn among(&self, shard: &Shard, points: Range<usize>) -> impl Iterator<Item = Label<'_>> + use<'_> {
        let own = self.shards[shard.index].clone();
        let rows = if own.is_empty() { &[] } else { self.rows.read(own) };
        let position = |point: usize| rows.partition_point(|row| row.point.index() < point);
        rows[position(points.start)..position(points.end)].chunk_by(|a, b| a.point == b.point).map(Label)
    }

    /// The classes' shares of a lane's labels, with one added to each count.
    pub fn shares(&self, lane: usize) -> Vec<f64> {
        let total = self.counts[lane].iter().sum::<f64>() + self.classes.len() as f64;
        self.counts[lane].iter().map(|count| (count + 1.0) / total).collect()
    }
}

fn unlisted_warning(classes: &[String], config: &Config) -> Option<String> {
    let declared = config.declared_classes();
    let unlisted = Vec::from_iter(classes.iter().filter(|class| !declared.contains(&class.as_str())).cloned());
    if config.encoder.classes.is_empty() || unlisted.is_empty() {
        return None;
    }
    let named = listing(unlisted.iter().cloned(), unlisted.len());
    Some(format!("the labels name the class {named}, which --classes does not list, and which was added"))
}

/// All workers' ids, in the order of their hashes. Collective.
fn gather_ids(worker: Worker, own: Vec<(u64, String)>) -> Result<Vec<String>> {
    let mut all = worker.concatenate(own)?;
    all.sort();
    Ok(all.into_iter().map(|(_, id)| id).collect())
}

fn conflict_warning(ids: Vec<String>, count: usize) -> Option<String> {
    let remedy = "give --multi-label if a point can have several classes, or else probabilities that sum to 1";
    let named = listing(ids.into_iter(), count);
    (count > 0).then(|| format!("the label of {named} names several classes, and counts as their even mix; {remedy}"))
}

/// The names of all classes, in order. Collective.
pub(crate) fn find_classes(
    worker: Worker,
    store: &Store,
    region_labels: &[RegionLabel],
    declared: &[&str],
) -> Result<Vec<String>> {
    let too_many = || {
        Error::input(format_args!("the labels name over {MOST_CLASSES} classes, the limit; are their columns swapped?"))
    };
    let mut names: BTreeSet<String> = region_labels.iter().map(|label| label.label.clone()).collect();
    names.extend(declared.iter().map(|&class| class.to_owned()));
    for shard in store.placement(worker).own_shards() {
        store.table(Relation::LABELS, shard).scan(|entry| {
            for (class, _) in StoredLabel::decode(entry.value).rows() {
                if !names.contains(class) {
                    names.insert(class.to_owned());
                }
            }
            if names.len() > MOST_CLASSES { Err(too_many()) } else { Ok(()) }
        })?;
    }
    let names: BTreeSet<String> = worker.concatenate(names.into_iter().collect())?.into_iter().collect();
    if names.len() > MOST_CLASSES { Err(too_many()) } else { Ok(names.into_iter().collect()) }
}

/// A label that leaves probability over, such as `a 0.7`, spreads the rest evenly over the classes it does not name.
pub(super) fn push_rows(rows: &mut Vec<Row>, point: PointId, label: StoredLabel, classes: &[String]) {
    let class_of = |name: &str| classes.binary_search_by(|class| class.as_str().cmp(name)).ok();
    let mut named: BTreeMap<usize, f32> =
        label.rows().filter_map(|(name, probability)| Some((class_of(name)?, probability))).collect();
    let rest = 1.0 - named.values().sum::<f32>();
    let others = classes.len() - named.len();
    if rest > 0.01 {
        for class in 0..classes.len() {
            named.entry(class).or_insert(rest / others as f32);
        }
    }
    let row = |(class, probability)| Row { point, probability, class: ClassId::new(class), lane: 0, origin: Row::OWN };
    rows.extend(named.into_iter().filter(|&(_, probability)| probability > 0.0).map(row));
}

fn push_columns(rows: &mut Vec<Row>, point: PointId, distribution: &[f64]) {
    for (column, &share) in distribution.iter().enumerate().filter(|(_, share)| **share as f32 > 0.0) {
        rows.push(Row { point, probability: share as f32, class: ClassId::new(column), lane: 0, origin: Row::OWN });
    }
}

/// A labelled region. Model files hold it as a list of three numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FoundRegion(FamilyId, u32, ClassId);

impl FoundRegion {
    pub fn region(self) -> RegionId {
        RegionId::new(self.0, self.1)
    }

    pub fn class(self) -> ClassId {
        self.2
    }
}

pub(super) fn find_regions(
    worker: Worker,
    store: &Store,
    labels: &[RegionLabel],
    classes: &[String],
) -> Result<(Vec<FoundRegion>, Vec<String>)> {
    let mut found = Vec::new();
    for (index, label) in labels.iter().enumerate() {
        let class = classes.iter().position(|class| *class == label.label).map(ClassId::new);
        let regions = regions_named(worker, store, &label.region, label.family.as_deref())?;
        found.extend(
            regions
                .into_iter()
                .map(|region| (index, class.map(|class| FoundRegion(region.family(), region.number(), class)))),
        );
    }
    let (matched, regions): (BTreeSet<usize>, Vec<Option<FoundRegion>>) =
        worker.concatenate(found)?.into_iter().unzip();
    let absent = labels.iter().enumerate().filter(|(index, _)| !matched.contains(index));
    let named = listing(absent.map(|(_, label)| label.region.clone()), labels.len() - matched.len());
    Ok((
        regions.into_iter().flatten().collect(),
        (matched.len() < labels.len()).then(|| format!("there is no region {named} to label")).into_iter().collect(),
    ))
}

/// A point without a label of its own gets the even mix of its labelled regions' classes.
fn add_region_members(rows: &mut Vec<Row>, shard: &Shard, regions: &[FoundRegion]) -> Result<()> {
    let own = rows.len();
    for &FoundRegion(family, number, class) in regions {
        shard.adjacency[family].members(number..number + 1, |_, points, _| {
            for point in points.iter().map(|&point| PointId::new(point as usize)) {
                if rows[..own].binary_search_by_key(&point, |row| row.point).is_err() {
                    rows.push(Row::of_region(point, class));
                }
            }
        })?;
    }
    rows.sort_by_key(|row| (row.point, row.class));
    rows.dedup_by_key(|row| (row.point, row.class));
    Ok(())
}
