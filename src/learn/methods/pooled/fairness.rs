//! Whether the labelled points are a fair sample of their classes.
//!
//! Labels that come from keyword rules or a narrow search are easier than the other points. The held-back labels are then
//! too easy a test, and the confidence that rests on them is too high.

use super::algebra::{Matrix, Values};
use super::ensemble::Ensemble;
use super::words::vocabulary::Source;
use crate::base::error::Result;
use crate::base::ids::{ClassId, RegionId};
use crate::learn::methods::Problem;
use crate::model::point::first_largest;
use crate::model::ranks::Ranks;
use crate::store::codec::{Take, text};
use crate::store::{Relation, Store};
use serde::{Deserialize, Serialize};

/// A fair label's margin has a rank of a half, on average, among the points that get the same class.
const UNFAIR_RANK: f64 = 0.7;
/// That mean must also lie this many standard errors above a half.
const CLEAR_DISTANCE: f64 = 4.0;
/// A telltale word stands on this share of a class's labelled points, and this many times as often as on its others.
const LEAST_COVER: f64 = 0.3;
const LEAST_RATIO: f64 = 3.0;
/// The log of the odds against that by chance, after allowing for all the words and classes that are tried.
const LEAST_SURPRISE: f64 = 5.0;
/// With fewer points without a label, there is nothing to compare the labels with.
const LEAST_OTHERS: usize = 100;

#[derive(Serialize, Deserialize)]
pub(super) enum Unfairness {
    /// One word marks a class's labelled points.
    Word { class: ClassId, region: RegionId, of_labels: f64, of_others: f64 },
    /// The held-back labels' margins have this mean rank.
    Ease { rank: f64 },
}

/// `lanes` has the sample's pooled scores.
pub(super) fn find(ensemble: &Ensemble, lanes: &[Matrix]) -> Result<Option<Unfairness>> {
    let training = &ensemble.training;
    if training.open_rows().count() < LEAST_OTHERS {
        return Ok(None);
    }
    Ok(telltale_word(ensemble, &lanes[0])?.or_else(|| ease(ensemble, lanes)))
}

fn telltale_word(ensemble: &Ensemble, pooled: &Matrix) -> Result<Option<Unfairness>> {
    let Ensemble { training, corpus: Some(corpus), .. } = ensemble else { return Ok(None) };
    let layout = training.layout;
    let classes = layout.classes;
    // A class's labelled points in the first half of a row, and those that are given it in the second.
    let mut members = pooled.map_rows(training.memory, 2 * classes, |row, members: &mut [f32], scores| {
        if !training.points[row].has_label() && training.points[row].is_reached() {
            for (task, first) in scores.chunks_exact(layout.alternatives()).zip((0..).step_by(layout.alternatives())) {
                if let Some(class) = layout.class_at(first + first_largest(task)) {
                    members[classes + class] = 1.0;
                }
            }
        }
    })?;
    training.targets.each_row(|index, target| {
        let row = training.examples[index].row;
        for (class, member) in members.row_mut(row)[..classes].iter_mut().enumerate() {
            *member = f32::from(training.points[row].has_own_label() && target[layout.column_of(class)] > 0.5);
        }
    });
    members.scale_rows(&training.votes);
    let sizes = Vec::from_iter(
        members.mean(&vec![1.0; members.rows()]).iter().map(|&mean| f64::from(mean) * members.rows() as f64),
    );
    let counts = corpus.shares.transposed_times(training.memory, &members, Values::Present)?;
    let mut best = None;
    let mut most_surprise = LEAST_SURPRISE + ((counts.rows() * classes).max(1) as f64).ln();
    counts.each_row(|word, counts| {
        for class in (0..classes).filter(|&class| counts[class] > 0.0 && sizes[classes + class] >= sizes[class]) {
            let of_labels = f64::from(counts[class]) / sizes[class].max(1.0);
            let of_others = (f64::from(counts[classes + class]) + 1.0) / (sizes[classes + class] + 2.0);
            if of_labels < LEAST_COVER.max(LEAST_RATIO * of_others) {
                continue;
            }
            let surprise = sizes[class] * divergence(of_labels, of_others);
            if surprise > most_surprise {
                most_surprise = surprise;
                best = Some((word, class, of_labels, of_others));
            }
        }
    });
    Ok(best.and_then(|(word, class, of_labels, of_others)| {
        let (Source::Words { family }, number) = corpus.vocabulary.term_at(word)? else { return None };
        let region = RegionId::new(family, number);
        Some(Unfairness::Word { class: ClassId::new(class), region, of_labels, of_others })
    }))
}

/// The Kullback-Leibler divergence between two coins.
fn divergence(seen: f64, expected: f64) -> f64 {
    let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    term(seen, expected) + term(1.0 - seen, 1.0 - expected)
}

fn ease(ensemble: &Ensemble, lanes: &[Matrix]) -> Option<Unfairness> {
    let training = &ensemble.training;
    if training.layout.is_multi_label || training.background.is_some() {
        return None;
    }
    let margin = |scores: &[f32]| {
        let best = first_largest(scores);
        let others = scores.iter().enumerate().filter(|(class, _)| *class != best);
        (best, f64::from(scores[best] - others.map(|(_, &score)| score).fold(f32::MIN, f32::max)))
    };
    let mut held_back = Vec::new();
    for (lane, pooled) in lanes.iter().enumerate().skip(1) {
        let mut margins = vec![Vec::new(); training.layout.classes];
        pooled.each_row(|row, scores| {
            if !training.points[row].has_label() && training.points[row].is_reached() {
                let (class, margin) = margin(scores);
                margins[class].push(margin);
            }
        });
        let ranks: Vec<Ranks> = margins.into_iter().map(Ranks::of).collect();
        for example in training.examples.iter().filter(|example| example.lane == lane) {
            let (class, margin) = margin(pooled.row(example.row));
            held_back.push(ranks[class].rank(margin));
        }
    }
    let count = held_back.len() as f64;
    let rank = held_back.iter().sum::<f64>() / count;
    // A rank that is uniform from 0 to 1 has a variance of a twelfth.
    (rank >= UNFAIR_RANK && (rank - 0.5) * (12.0 * count).sqrt() >= CLEAR_DISTANCE).then_some(Unfairness::Ease { rank })
}

impl Unfairness {
    /// Collective.
    pub fn warning(&self, problem: Problem, store: &Store) -> Result<String> {
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let sign = match *self {
            Self::Word { class, region, of_labels, of_others } => format!(
                "`{}` stands on {} of the points labelled `{}`, and on {} of the others that got this class",
                name_of(problem, store, region)?,
                percent(of_labels),
                problem.given.coding.outcomes(&problem.given.classes)[class],
                percent(of_others)
            ),
            Self::Ease { rank } => {
                format!("a labelled point is clearer than {} of the others in its class", percent(rank))
            }
        };
        Ok(format!(
            "the labelled points are unlike the rest: {sign}. If they came from keyword rules or a search, the held-back \
             error and the confidence are too good; label a random sample to test them"
        ))
    }
}

/// A temporary store can only go from a name to its id, so this reads them all. Collective.
fn name_of(Problem { graph, .. }: Problem, store: &Store, region: RegionId) -> Result<String> {
    let mut found = Vec::new();
    for shard in &graph.shards {
        store.table(Relation::REGION_IDS.of(region.family()), shard.number).scan(|mut entry| {
            if entry.value.take_value::<u32>() == region.number() {
                found.push(text(entry.key).to_owned());
            }
            Ok(())
        })?;
    }
    Ok(graph.worker.concatenate(found)?.concat())
}
