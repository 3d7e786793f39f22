//! Chooses the rule and calibrates its confidence, and judges the held-back labels by it.

use super::evidence::{HeldBackScore, ScoreSummary};
use super::tested::{Leads, curves, untested_chances};
use crate::base::error::{Error, Result};
use crate::base::ids::ClassId;
use crate::config::{Config, Method, RuleChoice};
use crate::learn::labels::GivenLabels;
use crate::model::coding::Coding;
use crate::model::ranks::Ranks;
use crate::results::decision::{
    Calibration, ClassFigures, Confusion, Decider, Dispute, NoveltySource, Pick, Rule, Validation,
};
use std::collections::BTreeMap;

/// Another rule must win by this many standard deviations of a sign test.
const CLEAR_WIN: f64 = 2.0;
const MOST_DISPUTES: usize = 200;

impl Decider {
    /// `prefers_centring` says that the method leaves distant points nearly uniform.
    pub fn choose(
        config: &Config,
        given: &GivenLabels,
        evidence: &ScoreSummary,
        prefers_centring: bool,
    ) -> Result<Self> {
        let decision = &config.decision;
        let classes = given.classes.len();
        let coding = given.coding.clone();
        let has_classes = given.coding == Coding::Classes;
        let thresholds = by_class(&decision.thresholds, &given.classes, "thresholds")?;
        let shares = wanted_shares(&decision.shares, &given.classes)?;
        let rules = |choice| -> Vec<Rule> {
            let rule = |lane| match choice {
                RuleChoice::Centred => centred_rule(evidence, lane, classes),
                RuleChoice::Shares => {
                    let sample: Vec<&[f32]> = evidence.sample_in(lane, classes).collect();
                    Rule::matching(shares.as_ref().unwrap_or(&given.shares(lane)), &sample)
                }
                _ => Rule::Shifted(thresholds.clone()),
            };
            (0..given.lanes).map(rule).collect()
        };
        let choice = match (decision.rule, shares.is_some(), !decision.thresholds.is_empty()) {
            (RuleChoice::Auto | RuleChoice::Shares, true, false) => RuleChoice::Shares,
            (RuleChoice::Auto | RuleChoice::Largest, false, true) => RuleChoice::Largest,
            (RuleChoice::Auto, false, false) if prefers_centring && has_classes => RuleChoice::Centred,
            (RuleChoice::Auto, false, false) => RuleChoice::Largest,
            (rule, false, false) => rule,
            (RuleChoice::Largest, true, false) => RuleChoice::Shares,
            _ => {
                return Err(Error::input(
                    "decision.shares, decision.thresholds and the rule \"centred\" exclude each other",
                ));
            }
        };
        let (mut choice, mut lanes) = (choice, rules(choice));
        let has_few_labels = given.points < decision.least_labels_to_switch;
        if decision.rule == RuleChoice::Auto
            && choice == RuleChoice::Centred
            && (!has_few_labels || decision.switches_on_few_labels)
        {
            let first = outcomes(&lanes, evidence);
            let mut best = 0.0;
            if !first.is_empty() {
                for other in [RuleChoice::Largest, RuleChoice::Shares] {
                    let rules = rules(other);
                    let pairs = outcomes(&rules, evidence).into_iter().zip(&first);
                    let changes: Vec<f64> = pairs.map(|(new, &old)| f64::from(new) - f64::from(old)).collect();
                    let gain = changes.iter().sum::<f64>();
                    let changed = changes.iter().map(|change| change.abs()).sum::<f64>();
                    if gain > best && (has_few_labels || gain >= CLEAR_WIN * changed.sqrt()) {
                        (choice, lanes, best) = (other, rules, gain);
                    }
                }
            }
        }
        let mut margins: Vec<f64> = evidence.sample_in(0, classes).map(|row| lanes[0].pick(row).margin).collect();
        margins.sort_unstable_by(f64::total_cmp);
        let typical_margin = margins.get(margins.len() / 2).copied().unwrap_or(1.0);
        let is_calibrated = config.validation.folds > 0 && has_classes;
        let has_log_odds = config.method == Method::Pooled && classes > 1;
        let calibration = (is_calibrated && !has_log_odds).then(|| calibrate(&lanes, evidence, given));
        let chances = (is_calibrated && has_log_odds).then(|| {
            if given.sparse_background().is_some() {
                return untested_chances(evidence, classes);
            }
            let held_back = if evidence.held_back.is_empty() { &evidence.too_few } else { &evidence.held_back };
            Leads::find(evidence, given.lanes, classes).chances(evidence, held_back, given)
        });
        let gauge = choose_gauge(evidence, classes, given.background, prefers_centring)
            .filter(|gauge| has_classes || matches!(gauge, NoveltySource::Stored));
        let faded_limit = evidence.faded_limit;
        let mut decider = Self {
            coding,
            choice,
            rule: lanes[0].clone(),
            typical_margin,
            calibration,
            chances,
            curves: Vec::new(),
            gauge,
            faded_limit,
            lanes,
        };
        if has_classes {
            decider.curves = curves(evidence, given, &decider.weights(given));
        }
        Ok(decider)
    }

    /// How many points a label of each class stands for, up to a factor.
    fn weights(&self, given: &GivenLabels) -> Vec<f64> {
        match self.chances.as_ref().filter(|chances| chances.labels > 0) {
            Some(chances) => chances.shares.iter().zip(given.shares(0)).map(|(all, labels)| all / labels).collect(),
            None => vec![1.0; given.classes.len()],
        }
    }

    pub fn validate(&self, given: &GivenLabels, evidence: &ScoreSummary) -> Option<Validation> {
        if evidence.held_back.is_empty() {
            return None;
        }
        let classes = given.classes.len();
        let confusion = confusion_under(evidence, |opinion| decided(&self.lanes, opinion));
        let mut of_results = confusion.clone();
        if self.chances.is_some() {
            let leads = Leads::find(evidence, given.lanes, classes);
            of_results = confusion_under(evidence, |opinion| {
                let scores = Vec::from_iter(leads.in_first_lane(opinion).map(|score| score as f32));
                decided(&self.lanes, opinion).map(|_| self.rule.pick(&scores))
            });
        }
        let mut by_class = ClassFigures::all(&of_results, &self.weights(given));
        let lacks_background = given.sparse_background().is_some();
        for figures in by_class.iter_mut().filter(|_| lacks_background) {
            figures.precision = None;
        }
        let doubt: f64 = evidence.sample_in(0, classes).map(|row| 1.0 - f64::from(self.decide(row).confidence)).sum();
        Some(Validation {
            labels: evidence.held_back.len() as u64,
            errors: confusion.iter().filter(|cell| cell.1 != Some(cell.0)).map(|cell| cell.2).sum(),
            confusion,
            by_class,
            expected_error: (!lacks_background && !evidence.sample.is_empty())
                .then(|| doubt / evidence.sample.len() as f64),
            revised: evidence.revised,
            lacks_background,
        })
    }

    pub fn disputes(&self, classes: &[String], evidence: &ScoreSummary) -> Vec<Dispute> {
        let dispute = |(opinion, id): &(HeldBackScore, String)| {
            let other = decided(&self.lanes, opinion).filter(|pick| pick.class != opinion.class)?;
            Some(Dispute {
                id: id.clone(),
                given: classes[opinion.class].clone(),
                suggested: classes[other.class].clone(),
            })
        };
        evidence.disputed.iter().filter_map(dispute).take(MOST_DISPUTES).collect()
    }
}

/// The mean is over the inferred points and one imaginary uniform point, so that a lone point is not its own mean.
fn centred_rule(evidence: &ScoreSummary, lane: usize, classes: usize) -> Rule {
    let sums = evidence.deviations[lane * classes..][..classes].iter();
    Rule::Centred(sums.map(|sum| sum / (evidence.inferred + 1) as f64).collect())
}

/// None if the method is as sure of strange points as of familiar ones.
fn choose_gauge(
    evidence: &ScoreSummary,
    classes: usize,
    background: Option<ClassId>,
    fades: bool,
) -> Option<NoveltySource> {
    let ranks =
        || Ranks::of(evidence.sample_in(0, classes).map(|row| NoveltySource::strangeness(row, background)).collect());
    match background {
        Some(class) => Some(NoveltySource::Background(class, ranks())),
        None if evidence.has_novelties => Some(NoveltySource::Stored),
        None => fades.then(|| NoveltySource::Faintness(ranks())),
    }
}

/// None where the lane's labels say nothing of the point.
fn decided(lanes: &[Rule], opinion: &HeldBackScore) -> Option<Pick> {
    opinion.log_ratios.iter().any(|&ratio| ratio > 0.0).then(|| lanes[opinion.lane].pick(&opinion.log_ratios))
}

fn confusion_under(evidence: &ScoreSummary, decide: impl Fn(&HeldBackScore) -> Option<Pick>) -> Confusion {
    let mut counts = BTreeMap::new();
    for opinion in &evidence.held_back {
        *counts.entry((opinion.class, decide(opinion).map(|pick| pick.class))).or_insert(0) += 1;
    }
    counts.into_iter().map(|((given, decided), count)| (given, decided, count)).collect()
}

fn outcomes(lanes: &[Rule], evidence: &ScoreSummary) -> Vec<bool> {
    evidence
        .held_back
        .iter()
        .map(|opinion| decided(lanes, opinion).is_some_and(|pick| pick.class == opinion.class))
        .collect()
}

fn calibrate(lanes: &[Rule], evidence: &ScoreSummary, given: &GivenLabels) -> Calibration {
    let classes = given.classes.len();
    let ranks_in = |(lane, rule): (usize, &Rule)| {
        Ranks::of(evidence.sample_in(lane, classes).map(|row| rule.pick(row).margin).collect())
    };
    let ranks: Vec<Ranks> = lanes.iter().enumerate().map(ranks_in).collect();
    let outcome = |opinion: &HeldBackScore| {
        decided(lanes, opinion)
            .map(|pick| (pick.class, ranks[opinion.lane].rank(pick.margin), pick.class == opinion.class))
    };
    let held_back = if given.unlabelled_background().is_none() { &evidence.held_back[..] } else { &[] };
    let outcomes = Vec::from_iter(held_back.iter().filter_map(outcome));
    let of_any_class = Vec::from_iter(outcomes.iter().map(|&(_, rank, is_right)| (rank, is_right)));
    Calibration::fit(ranks[0].clone(), &of_any_class, classes).with_shifts(&outcomes, classes)
}

/// A value for each class, and 0 for those not named.
fn by_class(named: &BTreeMap<String, f64>, classes: &[String], key: &str) -> Result<Vec<f64>> {
    match named.keys().find(|name| !classes.contains(name)) {
        Some(name) => Err(Error::input(format_args!("decision.{key} names the class `{name}`, which no label has"))),
        None => Ok(classes.iter().map(|class| named.get(class).copied().unwrap_or(0.0)).collect()),
    }
}

/// Classes that are not named split what is left of 1.
fn wanted_shares(named: &BTreeMap<String, f64>, classes: &[String]) -> Result<Option<Vec<f64>>> {
    if named.is_empty() {
        return Ok(None);
    }
    let mut shares = by_class(named, classes, "shares")?;
    let total = shares.iter().sum::<f64>();
    let unnamed = classes.len() - named.len();
    if unnamed > 0 && total >= 1.0 {
        return Err(Error::input("decision.shares must name every class, or add up to less than 1"));
    }
    for share in &mut shares {
        *share = if unnamed == 0 {
            *share / total
        } else if *share == 0.0 {
            (1.0 - total) / unnamed as f64
        } else {
            *share
        };
    }
    Ok(Some(shares))
}
