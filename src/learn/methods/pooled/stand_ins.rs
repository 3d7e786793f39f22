//! Mends the points that stand in for the classes, after a first ridge has ranked the sample.
//!
//! Some of the background's random points are of a given class, and so are most at the very top of the ranking. The
//! first are dropped, and some of the second stand in for their class (self-training). That matters where the labels
//! are examples from another source, and where half of the stand-ins come from a shortlist.

use super::algebra::Matrix;
use super::background::{Lead, median_held_back, ridge_leads};
use super::training::Training;
use super::words::corpus::Corpus;
use super::words::embedding::at_all_widths;
use crate::base::error::Result;

/// Each given class gets at most this many stand-ins, and from examples all together get at least the second number.
const MOST_LENT: usize = 40;
const LEAST_LENT: usize = 10;
/// A point this many robust deviations above the median is taken to be of the examples' class.
const OUTLIER: f64 = 2.5;
/// In a shortlist, a given class's stand-in counts as this much of a label.
const LENT_VOTE: f32 = 0.25;
/// A label of the background counts as this many of its stand-ins, which are only likely to be of it.
const BACKGROUND_VOTE: f32 = 10.0;

pub(super) fn mend(training: &mut Training, corpus: &Corpus, embeddings: &Matrix) -> Result<()> {
    let Some(background) = training.background else { return Ok(()) };
    for (index, example) in training.examples.iter().enumerate().filter(|(_, example)| !example.is_stand_in) {
        training.votes[example.row] *= 1.0 + (BACKGROUND_VOTE - 1.0) * training.targets.row(index)[background];
    }
    let has_shortlist = training.points.iter().any(|point| point.is_shortlisted());
    let has_examples = training.points.iter().any(|point| point.is_example());
    if !has_shortlist && !has_examples {
        return Ok(());
    }
    let (_, leads) = ridge_leads(training, corpus, Some(&at_all_widths(training, embeddings)?), background)?;
    // A point must lead in every lane, so that no held-back label has chosen it.
    let agreed = |row: usize| leads.iter().map(|lane| lane[row]).min_by(|a, b| a.lead.total_cmp(&b.lead));
    let mut ranked: Vec<(usize, Lead)> = training.open_rows().filter_map(|row| Some((row, agreed(row)?))).collect();
    ranked.sort_by(|(_, a), (_, b)| b.lead.total_cmp(&a.lead));
    if ranked.len() < 10 * LEAST_LENT {
        return Ok(());
    }
    let above = |bar: f64| ranked.partition_point(|(_, point)| point.lead > bar);
    let (dropped, mut lent) = if has_shortlist {
        let members = median_held_back(training, &leads, background).map_or(0, above);
        let members = members.clamp(MOST_LENT.min(ranked.len() / 100), ranked.len() / 10);
        (&ranked[..members], ranked[..members / 2].to_vec())
    } else {
        let [high, median, low] = [1, 2, 3].map(|quarter| ranked[quarter * ranked.len() / 4].1.lead);
        let members = &ranked[..above(median + OUTLIER * (high - low) / 1.349).max(LEAST_LENT)];
        // The very first are the most like the examples, and would teach the least. The rows are in a random order.
        let mut lent = members.to_vec();
        lent.sort_by_key(|&(row, _)| row);
        (members, lent)
    };
    let mut counts = vec![0; training.layout.columns()];
    lent.retain(|(_, point)| {
        counts[point.class] += 1;
        counts[point.class] <= MOST_LENT
    });
    let mut is_dropped = vec![false; training.points.len()];
    for &(row, _) in dropped {
        is_dropped[row] = true;
    }
    training.drop_stand_ins(|row| is_dropped[row])?;
    for &(row, _) in lent.iter().filter(|_| has_shortlist) {
        training.votes[row] *= LENT_VOTE;
    }
    training.add_stand_ins(&Vec::from_iter(lent.iter().map(|&(row, point)| (row, point.class))))?;
    if has_examples {
        // The examples would give all weight to the expert that best knows their source.
        training.hold_back_last(lent.len());
    }
    Ok(())
}
