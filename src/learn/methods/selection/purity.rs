//! Selects the regions whose labelled members are many and agree, after Collins and Singer's decision lists.
//!
//! The families take turns, and a family is judged only by the labels that the others give, so that no region vouches
//! for itself. Every class gets as many regions, which keeps a large class from flooding the rest.

use super::leaders::Leaders;
use super::passes::{Passes, SweptPoint};
use super::state::{LaneProgress, Regions};
use crate::base::error::Result;
use crate::base::ids::{FamilyId, RegionId};
use crate::config::Selection;
use crate::engine::Stripe;
use crate::learn::methods::Problem;
use crate::model::point::first_largest;

/// Mean log probabilities that are closer than this are equal but for rounding.
const TIE: f64 = 1e-9;

/// Gives each family a turn. Collective.
pub(super) fn round(passes: &mut Passes, regions: &mut Regions, progress: &mut LaneProgress) -> Result<()> {
    let settings = &passes.problem.config.selection;
    let quota = quota(settings, progress.rounds);
    let mut selected = 0;
    for family in turns(passes) {
        passes.sweep(regions, (passes.families.len() > 1).then_some(family), vote)?;
        selected += admit(passes, regions, family, quota)?;
    }
    progress.selected = passes.problem.graph.worker.total(selected)?;
    progress.is_done = quota == settings.most_regions;
    Ok(())
}

/// After the last round, gives every region with a labelled member the mean of their labels, however mixed. Collective.
pub(super) fn spread(passes: &mut Passes, regions: &mut Regions) -> Result<()> {
    passes.sweep(regions, None, vote)?;
    for stripe in passes.problem.graph.stripes.iter().filter(|stripe| passes.families.contains(&stripe.family)) {
        set_regions(passes, regions, stripe, |_, votes| votes.iter().any(|&votes| votes > 0.0));
    }
    Ok(())
}

/// How many regions each family may have for each class in a round, counted from 0.
fn quota(settings: &Selection, round: u64) -> usize {
    let next = |quota: usize| quota + settings.per_round.max((quota as f64 * settings.growth) as usize);
    (0..=round).fold(0, |quota, _| next(quota).min(settings.most_regions))
}

/// By name, since the order of the flags must not matter.
fn turns(passes: &Passes) -> Vec<FamilyId> {
    let mut families = passes.families.clone();
    families.sort_by_key(|&family| &passes.problem.graph.families[family].name);
    families
}

/// A point votes for its label, or else for the one class that its regions favour.
fn vote(point: SweptPoint, votes: &mut [f64]) {
    let weight = point.sums[0];
    let scores = &point.sums[1..];
    if let Some(label) = point.label {
        for (class, probability) in label.classes() {
            votes[class] = probability;
        }
    } else if weight > 0.0 {
        let best = first_largest(scores);
        if scores.iter().filter(|&&score| score >= scores[best] - TIE * weight).count() == 1 {
            votes[best] = 1.0;
        }
    }
}

/// Replaces the family's selection. Returns how many of this worker's regions are in it. Collective.
fn admit(passes: &Passes, regions: &mut Regions, family: FamilyId, quota: usize) -> Result<u64> {
    let Problem { graph, config, given } = passes.problem;
    let classes = given.classes.len();
    let memory = graph.worker.memory;
    let stripes = || graph.stripes.iter().filter(|stripe| stripe.family == family);
    let candidate = |region: RegionId, votes: &[f64]| {
        let class = first_largest(votes);
        let support = votes.iter().sum::<f64>();
        (votes[class] > (config.selection.purity + TIE) * support).then(|| (class, passes.rank(support, region)))
    };
    let bytes = Leaders::bytes(graph.worker, quota.min(graph.families[family].regions as usize));
    memory.require(bytes, "this many selected regions")?;
    let at_once = graph.worker.least((memory.workspace() / 2 / bytes).clamp(1, classes))?;
    let mut last_admitted = Vec::new();
    for first in (0..classes).step_by(at_once) {
        let group = first..classes.min(first + at_once);
        let mut rankings: Vec<Leaders> = group.clone().map(|_| Leaders::new(quota)).collect();
        for stripe in stripes() {
            let found = votes_of(passes, stripe).filter_map(|(region, votes)| candidate(region, votes));
            for (class, rank) in found.filter(|found| group.contains(&found.0)) {
                rankings[class - first].offer(rank);
            }
        }
        last_admitted.extend(Leaders::of_all(graph.worker, rankings)?.iter().map(|ranks| ranks.last().copied()));
    }
    let is_admitted = |region, votes: &[f64]| {
        candidate(region, votes).is_some_and(|(class, rank)| last_admitted[class].is_some_and(|last| rank <= last))
    };
    Ok(stripes().map(|stripe| set_regions(passes, regions, stripe, is_admitted)).sum())
}

fn votes_of<'a>(passes: &'a Passes, stripe: &Stripe) -> impl Iterator<Item = (RegionId, &'a [f64])> + use<'a> {
    let classes = passes.problem.given.classes.len();
    let rows = passes.sums.read(stripe.rows.clone()).chunks_exact(passes.sums.width());
    stripe.regions().zip(rows.map(move |row| &row[..classes]))
}

/// Gives the chosen regions the smoothed mean of their votes, and the others no weight. Returns how many were chosen.
fn set_regions(
    passes: &Passes,
    regions: &mut Regions,
    stripe: &Stripe,
    is_chosen: impl Fn(RegionId, &[f64]) -> bool,
) -> u64 {
    let smoothing = passes.problem.config.selection.smoothing;
    let weight = passes.family_weight(stripe.family);
    let width = regions.width();
    let mut chosen = 0;
    for (state, (region, votes)) in
        regions.write(stripe.rows.clone()).chunks_exact_mut(width).zip(votes_of(passes, stripe))
    {
        state.fill(0.0);
        if is_chosen(region, votes) {
            let total = votes.iter().sum::<f64>() + smoothing * votes.len() as f64;
            state[0] = weight;
            for (log_q, votes) in state[1..].iter_mut().zip(votes) {
                *log_q = ((votes + smoothing) / total).ln();
            }
            chosen += 1;
        }
    }
    chosen
}
