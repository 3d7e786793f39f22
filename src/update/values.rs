//! New distributions for the points that an update reaches.
//!
//! A changed point sends its regions the difference that it makes to their sums. With free regions alone, a region that
//! has moved far enough from what its members last read wakes them, and so on until all is still.

use super::working_set::{HeldPoint, WorkingSet, distinct};
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::config::Config;
use crate::ingest::crawl::lead_of;
use crate::learn::decide::{Decider, log_ratios};
use crate::learn::labels::PointLabel;
use crate::learn::methods::{Evidence, Scored, Scorer};
use crate::model::point::to_log_ratios;
use crate::model::score_formula::{FamilyRule, Membership, RegionState, ScoreFormula};
use crate::model::soft_label;
use crate::store::UNREACHED;
use crate::store::patch::{Link, Outcome, Region};
use crate::store::texts::text_of;
use hashbrown::HashMap;

/// What is left of a region's total when all its members have gone is rounding.
const EMPTY: f64 = 1e-6;
/// A move is measured against the typical margin plus this share of the mover's own size.
const OWN_SHARE: f64 = 0.1;
/// Moves under this share of a value are lost in an f32.
const RESOLUTION: f64 = 1e-6;
const MOST_ROUNDS: usize = 300;
/// The share of a point's words that may be those of labelled points and still unknown to the model.
const MOST_UNLEARNT: f64 = 0.2;
/// So many may always be: a short text has that share by chance.
const FEW_WORDS: usize = 3;

/// How far a deviation may move without telling anyone.
#[derive(Clone, Copy)]
pub(super) struct Threshold {
    pub fixed: f64,
    pub relative: f64,
    pub margin: f64,
    /// A region's move reaches its members divided by about this much.
    pub dilution: f64,
}

impl Threshold {
    fn is_passed(self, before: &[f32], after: &[f32], dilution: f64) -> bool {
        let size = f64::from(after.iter().fold(0.0f32, |size, value| size.max(value.abs())));
        let limit = (self.fixed + self.relative * dilution * (self.margin + OWN_SHARE * size)).max(RESOLUTION * size);
        before.iter().zip(after).any(|(before, after)| f64::from((before - after).abs()) > limit)
    }
}

pub(super) struct Values<'a> {
    pub config: &'a Config,
    pub decider: &'a Decider,
    pub scorer: &'a dyn Scorer,
    /// If the method is propagation.
    pub formula: Option<&'a ScoreFormula>,
    /// If the method's regions have totals and depths, which are then kept current.
    pub rules: Option<&'a [FamilyRule]>,
}

pub(super) fn memberships<'a>(links: &[Link], regions: &'a HashMap<RegionId, Region>) -> Vec<Membership<'a>> {
    links.iter().map(|link| link.with_state(&regions[&link.region])).collect()
}

pub(super) fn deviations(log_ratios: &[f32]) -> Vec<f32> {
    log_ratios.iter().map(|ratio| ratio.exp_m1()).collect()
}

/// The outcome of a reached point without a label.
pub(super) fn inferred(Scored { mut scores, novelty }: Scored, depth: u32, decider: &Decider) -> Outcome {
    let classes = scores.len();
    to_log_ratios(&mut scores, classes);
    let log_ratios: Vec<f32> = scores.into_iter().map(|ratio| ratio as f32).collect();
    Outcome {
        verdict: decider.with_novelty(decider.decide(&log_ratios), novelty.unwrap_or(0.0), classes),
        depth,
        log_ratios,
    }
}

/// The outcome of a point with a label, which its regions may sway.
pub(super) fn given(
    label: &PointLabel,
    memberships: &[Membership],
    depth: u32,
    formula: Option<&ScoreFormula>,
    decider: &Decider,
) -> Outcome {
    let distribution = formula.map_or(label.distribution.clone(), |formula| {
        let (mut scores, free_weight) = formula.score(memberships, &mut |_, _| {});
        soft_label::settle(&mut scores, &label.distribution, formula.pull_on(free_weight));
        scores
    });
    let log_ratios: Vec<f32> = log_ratios(&distribution).collect();
    Outcome { verdict: decider.decide_given(&log_ratios, label.class, label.is_from_regions), depth, log_ratios }
}

impl Values<'_> {
    /// Scores the `changed` points against the regions as the last full solve left them. Collective.
    pub fn score_once(&self, working: &mut WorkingSet, changed: &[usize]) -> Result<()> {
        self.evaluate(working, changed)?;
        self.send(working, changed).map(drop)
    }

    /// Whether a changed point is much like a labelled one in words that the model does not know. They were too rare at
    /// the last solve, as the words of a new topic are, and only another can learn them. Collective.
    pub fn lack_words_of_labels(&self, working: &mut WorkingSet, changed: &[usize]) -> Result<bool> {
        let Some(rules) = self.rules else { return Ok(false) };
        let regions = working.regions_of(changed, |region| (region.depth, region.state().weight()))?;
        let is_unlearnt = |link: &&Link| {
            let (depth, weight) = regions[&link.region];
            let is_read = self.scorer.reads(link.region);
            depth == 0 && (!is_read || (self.formula.is_some() && weight == 0.0))
        };
        let lacks_words = |&point: &usize| {
            let held = &working.points[point];
            let words =
                held.links().iter().filter(|link| matches!(rules[link.region.family()], FamilyRule::Words { .. }));
            let unlearnt = words.clone().filter(is_unlearnt).count();
            held.label.is_none() && unlearnt > FEW_WORDS && unlearnt as f64 > MOST_UNLEARNT * words.count() as f64
        };
        working.worker.team.any(changed.iter().any(lacks_words))
    }

    /// Returns whether all came to rest. Collective.
    pub fn spread(&self, working: &mut WorkingSet, changed: &[usize], threshold: Threshold) -> Result<bool> {
        // Old points first take their old distributions to their new regions, for the new points to read.
        let old: Vec<usize> = changed.iter().copied().filter(|&point| working.points[point].before.is_some()).collect();
        let mut touched = self.send(working, &old)?;
        let mut active = changed.to_vec();
        for round in 0..MOST_ROUNDS {
            self.evaluate(working, &active)?;
            let is_moving = |&point: &usize| {
                let held = &working.points[point];
                threshold.is_passed(&deviations(&held.counted.1), &deviations(&held.outcome.log_ratios), 1.0)
            };
            let mut moving: Vec<usize> = active.iter().copied().filter(is_moving).collect();
            touched.extend(self.send(working, &active)?);
            let mut loud = Vec::new();
            let mut is_fresh_moving = false;
            for id in distinct(std::mem::take(&mut touched)) {
                let held = working.region(id)?;
                let region = &mut held.now;
                if region.depth != UNREACHED
                    && threshold.is_passed(&region.published, region.state().values(), threshold.dilution)
                {
                    region.published.clear();
                    // A region that had no members has only changed ones now, and those need no search.
                    if held.before.state().total() > 0.0 { loud.push(id) } else { is_fresh_moving = true }
                }
            }
            moving.extend(working.wake(loud)?);
            if working.worker.team.any(is_fresh_moving)? || round == 0 {
                moving.extend(changed);
            }
            active = distinct(moving);
            if working.is_over()? {
                return Ok(false);
            } else if !working.worker.team.any(!active.is_empty())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn evaluate(&self, working: &mut WorkingSet, points: &[usize]) -> Result<()> {
        let regions = working.regions_of(points, Region::clone)?;
        for &point in points {
            let held = &mut working.points[point];
            let is_read = self.config.reads_leads() && held.label.is_none();
            let lead = if is_read { lead_of(working.worker, working.view.store, &held.key)? } else { String::new() };
            // Propagation knows a vector only by its neighbours.
            let vectors = if self.formula.is_none() { working.view.vectors(&held.key)? } else { Vec::new() };
            let memberships = memberships(held.links(), &regions);
            let reads_text = is_read && self.scorer.reads_texts();
            let text = if reads_text { text_of(working.worker, working.view.store, &held.key)? } else { None };
            let evidence = Evidence {
                memberships: &memberships,
                vectors: &vectors,
                lead: &lead,
                text: text.as_ref(),
                is_stored: true,
                unseen_words: 0,
            };
            held.outcome = self.outcome(held, evidence);
        }
        Ok(())
    }

    fn outcome(&self, held: &HeldPoint, evidence: Evidence) -> Outcome {
        let unreached = || Outcome::unreached(held.outcome.log_ratios.len());
        let depth = if self.rules.is_some() { held.outcome.depth } else { 0 };
        if held.point.is_none() || (depth == UNREACHED && evidence.vectors.is_empty()) {
            return unreached();
        }
        let Some(label) = &held.label else {
            // A point on a path from a label stays reached, even if none of its regions has anything to say yet.
            let undecided =
                || self.rules.map(|_| Scored { scores: vec![0.0; held.outcome.log_ratios.len()], novelty: None });
            let scored = self.scorer.judge(&evidence).or_else(undecided);
            return scored.map_or_else(unreached, |scored| inferred(scored, depth, self.decider));
        };
        given(label, evidence.memberships, depth, self.formula, self.decider)
    }

    /// Brings the regions' sums up to date with these points. Returns this worker's regions that moved. Collective.
    fn send(&self, working: &mut WorkingSet, points: &[usize]) -> Result<Vec<RegionId>> {
        let Some(rules) = self.rules else { return Ok(Vec::new()) };
        let classes = working.view.widths.classes;
        let is_convex = self.formula.is_some_and(|formula| !formula.has_words());
        // For each region, the change of its total and then of its sums.
        let mut differences: HashMap<RegionId, Vec<f64>> = HashMap::new();
        for &point in points {
            let held = &mut working.points[point];
            let now = (held.links().to_vec(), held.outcome.log_ratios.clone());
            if held.counted == now {
                continue;
            }
            let sides = [(-1.0, &held.counted, &now.0), (1.0, &now, &held.counted.0)];
            for (sign, (links, log_ratios), others) in sides {
                let deviations = if is_convex { deviations(log_ratios) } else { Vec::new() };
                // Where only totals are kept, a membership that stays changes nothing.
                for link in Link::missing(links, if is_convex { &[] } else { others }) {
                    let weight = match rules[link.region.family()] {
                        FamilyRule::Unused => continue,
                        FamilyRule::Free => sign * f64::from(link.weight),
                        FamilyRule::Words { .. } => sign,
                    };
                    let sums =
                        differences.entry(link.region).or_insert_with(|| vec![0.0; 1 + deviations.len().min(classes)]);
                    sums[0] += weight;
                    for (sum, &value) in sums[1..].iter_mut().zip(&deviations) {
                        *sum += weight * f64::from(value);
                    }
                }
            }
            held.counted = now;
        }
        let placement = working.view.placement;
        let mut received =
            working.worker.route(differences.into_iter().map(|sent| (placement.owner_of_region(sent.0), sent)))?;
        received.sort_by_key(|(id, _)| *id);
        let mut moved = Vec::new();
        for parts in received.chunk_by(|a, b| a.0 == b.0) {
            let id = parts[0].0;
            let columns = 0..parts[0].1.len();
            let sums: Vec<f64> = columns.map(|column| parts.iter().map(|part| part.1[column]).sum()).collect();
            let family_weight = self.config.family(&working.view.store.metadata.families[id.family()]).weight;
            let region = &mut working.region(id)?.now;
            let before = region.state().total();
            let weight = region.state().weight();
            let total = Some(before + sums[0]).filter(|&total| total > EMPTY * before).unwrap_or(0.0);
            region.state[0] = total as f32;
            if is_convex {
                if region.published.is_empty() {
                    region.published = region.state().values().to_vec();
                }
                if weight == 0.0 || self.config.regions.equal_weight {
                    region.state[1] = self.config.regions.weight_of(family_weight, total) as f32;
                }
                let is_silent = total == 0.0 || region.depth == UNREACHED;
                for (value, sum) in region.state[RegionState::HEAD..].iter_mut().zip(&sums[1..]) {
                    *value = if is_silent { 0.0 } else { ((f64::from(*value) * before + sum) / total) as f32 };
                }
                moved.push(id);
            }
        }
        Ok(moved)
    }
}
