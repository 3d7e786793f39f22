//! What the experts take from a store's families: words, vectors, links, and what the labels reach through them.

use super::layout::Layout;
use super::points::Parts;
use super::words::vocabulary::WordWeight;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily};
use crate::config::{Config, RegionModel};
use crate::engine::{Graph, Reach};
use crate::learn::labels::{Folds, GivenLabels};
use crate::learn::methods::Problem;
use crate::model::score_formula::FamilyRule;
use crate::store::{Family, FamilySource, Relation, Store, UNREACHED};

/// Pages with more distinct words than this, on average, are no short texts, and their leads are not read.
const LONG_PAGE: u64 = 150;
/// A lane over the sample's words costs this share of one over as many links, which are swept more often.
const WORD_COST: f64 = 0.25;
/// From this many labels on, one fold is enough to weigh the experts.
const MANY_LABELS: u64 = 10_000;
/// With at least this many classes, and this many points times classes, the lanes are most of a solve's work.
const MANY_CLASSES: usize = 32;
const MANY_SCORES: u64 = 500_000;
/// The depth of a point that is scored although no path leads to it from a label.
pub(super) const BEYOND_LINKS: u32 = UNREACHED - 1;

/// What each family is to the experts.
pub(super) fn rules(config: &Config, families: &[Family]) -> Vec<FamilyRule> {
    let rule = |family: &Family| match config.model_of(family) {
        _ if config.family(family).weight == 0.0 => FamilyRule::Unused,
        RegionModel::Free => FamilyRule::Free,
        RegionModel::NaiveBayes => FamilyRule::Words { median: 0.0, scale: 0.0 },
    };
    families.iter().map(rule).collect()
}

/// The families that have memberships and a rule of which `is_wanted` holds.
pub(super) fn families_where(
    graph: &Graph,
    rules: &[FamilyRule],
    is_wanted: impl Fn(FamilyRule) -> bool,
) -> Vec<FamilyId> {
    rules.family_ids().filter(|&family| graph.families[family].memberships > 0 && is_wanted(rules[family])).collect()
}

fn is_words(rule: FamilyRule) -> bool {
    matches!(rule, FamilyRule::Words { .. })
}

pub(super) fn parts(graph: &Graph, rules: &[FamilyRule]) -> Parts {
    let is_attributes = |family: &FamilyId| graph.families[*family].source == FamilySource::Attributes;
    let (attribute_families, mut word_families): (Vec<_>, Vec<_>) =
        families_where(graph, rules, is_words).into_iter().partition(is_attributes);
    let has_vectors = |family: &FamilyId| graph.families[*family].dimension > 0 && rules[*family] != FamilyRule::Unused;
    let is_short_body = |family: &FamilyId| {
        let Family { name, source, memberships, .. } = &graph.families[*family];
        *source == FamilySource::PageWords && name == "body" && *memberships <= LONG_PAGE * graph.all_points
    };
    let leads = word_families.iter().any(is_short_body);
    let vector_families = Vec::from_iter(rules.family_ids().filter(has_vectors));
    // As words, attributes give the embedding that links smooth, and a point's novelty. Beside text they would dilute it.
    if word_families.is_empty() && vector_families.is_empty() {
        word_families.clone_from(&attribute_families);
    }
    Parts { word_families, vector_families, attribute_families, leads, ..Parts::default() }
}

/// How labels are held back. The weights need some however few there are, and a lane costs only the sample's words.
pub(in crate::learn::methods) fn folds(graph: &Graph, config: &Config, given: &GivenLabels) -> Folds {
    let rules = rules(config, &graph.families);
    let memberships =
        |families: Vec<FamilyId>| families.iter().map(|&family| graph.families[family].memberships).sum::<u64>();
    let words = memberships(families_where(graph, &rules, is_words)).min(config.pool.sample_entries as u64);
    let links = memberships(families_where(graph, &rules, |rule| rule == FamilyRule::Free));
    let cost = (links + (WORD_COST * words as f64) as u64) * Layout::of(given).columns() as u64;
    let all = config.validation.folds;
    let classes = given.classes.len();
    // With several classes to a point, each class has a threshold of its own to test.
    let is_wide =
        !config.pool.multi_label && classes >= MANY_CLASSES && graph.all_points * classes as u64 >= MANY_SCORES;
    let held_back = if cost > config.validation.large_graph || given.points > MANY_LABELS {
        1
    } else if is_wide && config.pool.enough_held_back > 0 {
        (config.pool.enough_held_back * all).div_ceil(given.points.max(1) as usize)
    } else {
        all
    };
    // Labels of only a few of the classes that have names would favour whatever expert always names those.
    let unlabelled = given.counts[0].iter().filter(|count| **count == 0.0).count();
    let is_one_sided = config.encoder.has_descriptions() && given.background.is_none() && 3 * unlabelled > classes;
    let least_labels = if is_one_sided { u64::MAX } else { 0 };
    Folds {
        all,
        held_back: held_back.min(all),
        least_labels,
        with_examples: given.points < config.validation.least_labels || given.background.is_some(),
    }
}

/// How far each point and region is from a label. Collective.
pub(super) fn reach(Problem { graph, given, config }: Problem, store: &Store, rules: &[FamilyRule]) -> Result<Reach> {
    graph.worker.progress.say("finding what the labels reach");
    let used = families_where(graph, rules, |rule| rule != FamilyRule::Unused);
    let mut reach = Reach::search(graph, &used, |shard| given.of(shard).map(|label| label.point()).collect())?;
    // The ridges speak of every vector, also of one whose neighbours lead to no label.
    for family in parts(graph, rules).vector_families {
        for shard in &graph.shards {
            let depths = reach.points.write(shard.rows.clone());
            for &point in store.section(Relation::VECTOR_POINTS.of(family), shard.number).all::<u32>()? {
                depths[point as usize] = depths[point as usize].min(BEYOND_LINKS);
            }
        }
    }
    if config.encoder.model().is_some() {
        reach_all_words(graph, &parts(graph, rules).word_families, &mut reach)?;
    }
    Ok(reach)
}

/// The student of an encoder knows words that lead to no label.
fn reach_all_words(graph: &Graph, families: &[FamilyId], reach: &mut Reach) -> Result<()> {
    for stripe in graph.stripes.iter().filter(|stripe| families.contains(&stripe.family)) {
        for depth in reach.regions.write(stripe.rows.clone()) {
            *depth = (BEYOND_LINKS - 1).min(*depth);
        }
    }
    for shard in &graph.shards {
        for (point, depth) in reach.points.write(shard.rows.clone()).iter_mut().enumerate() {
            for &family in families {
                if *depth == UNREACHED && shard.adjacency[family].rows(point..point + 1)?.row(0).next().is_some() {
                    *depth = BEYOND_LINKS;
                }
            }
        }
    }
    Ok(())
}

/// The weights that the user gave to words, over all workers. Collective.
pub(super) fn word_weights(graph: &Graph, parts: &Parts) -> Result<Vec<WordWeight>> {
    let mut own = Vec::new();
    for stripe in graph.stripes.iter().filter(|stripe| parts.word_families.contains(&stripe.family)) {
        for (region, weight) in stripe.regions().zip(graph.region_weights(stripe)).filter(|(_, weight)| *weight != 1.0)
        {
            own.push(WordWeight::new(region, weight as f32));
        }
    }
    graph.worker.concatenate(own)
}
