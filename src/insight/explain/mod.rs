//! Why one point has its label: what each of its regions adds, and a path to a given label. Lookups only.

mod contest;
mod explanation;
mod path;
mod text;
mod weigh;

use super::corpus::{Corpus, PointSummary};
use super::solved::Solved;
use crate::base::error::{Error, Result};
use crate::config::ExpertKind;
use crate::formats::write::printable;
use crate::ingest::build::key_of;
use crate::learn::methods::{FeatureScores, scorer};
use crate::model::coding::Coding;
use crate::runtime::worker::Worker;
use crate::store::patch::Outcome;
use crate::store::{FamilySource, Relation, Status, Store};
use contest::{Contest, named_rival};
use explanation::{ExpertShare, Explanation, FeatureShare, Neighbour, Reason};
use weigh::Weighed;

/// So many features and neighbours are described on each side.
const MOST_DESCRIBED: usize = 100;

/// What `explain` is given.
#[derive(Clone, Debug)]
pub(crate) struct Explain {
    pub id: String,
    pub against: Option<String>,
    pub count: usize,
}

/// Only the first worker's result is whole. Collective.
pub(crate) fn explain(worker: Worker, store: Store, job: &Explain) -> Result<Explanation> {
    let solved = &Solved::of(Corpus::of(worker, store)?)?;
    let (id, against) = worker.team.from_root(|| Ok((job.id.clone(), job.against.clone())))?;
    let key = key_of(&solved.store.metadata, &id).into_owned().into_bytes();
    let (summary, outcome) = find(solved, &id, &key)?;
    let classes = &solved.solution.classes;
    let verdict = outcome.verdict;
    let against = against.map(|name| named_rival(solved, &name, verdict.class())).transpose()?;

    let scorer = scorer(worker, &solved.store, &solved.solution)?;
    let weighed = Weighed::ask(solved, &*scorer, &key)?;
    let contest = Contest::new(solved, &outcome, &weighed.scores, against);
    let names = weigh::names(solved, &Vec::from_iter(weighed.parts.iter().map(|part| part.link.region)))?;
    let path = path::follow(solved, &*scorer, &contest, key, &outcome)?;

    let mut regions: Vec<Reason> = Vec::new();
    for (part, region) in weighed.parts.iter().zip(names) {
        let family = part.link.region.family();
        let weight = part.link.weight;
        let readable = solved.readable(family, &region).into();
        let contribution = contest.lead(&part.scores);
        let family = solved.store.metadata.families[family].name.clone();
        regions.push(Reason { region, family, contribution, weight, neighbour: None, readable });
    }
    regions.sort_by(|a, b| {
        b.contribution.total_cmp(&a.contribution).then_with(|| (&a.family, &a.region).cmp(&(&b.family, &b.region)))
    });
    name_neighbours(solved, &summary.id, &mut regions)?;
    let feature = |found: &FeatureScores| FeatureShare {
        expert: found.expert,
        feature: found.name.clone(),
        contribution: contest.lead(&found.scores),
    };
    let mut features = Vec::from_iter(weighed.features.iter().map(feature).filter(|it| it.contribution != 0.0));
    features.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
    if features.len() > 2 * MOST_DESCRIBED {
        features.drain(MOST_DESCRIBED..features.len() - MOST_DESCRIBED);
    }
    let of_regions: f64 = regions.iter().map(|reason| reason.contribution).sum();
    let share =
        |(expert, scores): &(ExpertKind, Vec<f64>)| ExpertShare { expert: *expert, contribution: contest.lead(scores) };
    let mut experts: Vec<ExpertShare> = weighed.experts.iter().map(share).collect();
    experts.sort_by(|a, b| b.contribution.total_cmp(&a.contribution));
    // A pool's solve leaves a point's own votes out, which its stored rows cannot. The stored result has the last word.
    let is_stored_better = !experts.is_empty() && verdict.status() != Status::Given;
    let scores = if is_stored_better {
        outcome.log_ratios.iter().copied().map(f64::from).collect()
    } else {
        weighed.scores.clone()
    };
    let baseline = contest.middle.unwrap_or_else(|| contest.lead(&scores) - of_regions);
    let coding = &solved.solution.decider.coding;
    let outcomes = if matches!(coding, Coding::Numbers(_)) { Vec::new() } else { coding.outcomes(classes) };
    Ok(Explanation {
        id: summary.id,
        title: Some(summary.title).filter(|title| !title.is_empty()),
        label: summary.label,
        status: verdict.status().name(),
        confidence: verdict.shown_confidence().map(|_| verdict.confidence),
        probabilities: outcomes.into_iter().zip(coding.probabilities(&outcome.log_ratios)).collect(),
        class: contest.subject,
        rival: contest.rival,
        // Less than this is the rounding of the sum.
        baseline: if baseline.abs() > 1e-9 * of_regions.abs() { baseline } else { 0.0 },
        rule: contest.rule,
        experts,
        regions,
        features,
        depth: (!path.is_empty() || verdict.status() == Status::Given).then_some(outcome.depth),
        path,
        most_shown: job.count,
    })
}

/// Gives the strongest of these regions that are a point's neighbourhood that point's title and class. Collective.
fn name_neighbours(solved: &Solved, own_id: &str, regions: &mut [Reason]) -> Result<()> {
    let is_neighbourhood = |name: &str| {
        let mut families = solved.store.metadata.families.iter();
        families.any(|it| it.name == name && matches!(it.source, FamilySource::Edges | FamilySource::Vectors))
    };
    let mut named = Vec::from_iter(regions.iter_mut().filter(|reason| is_neighbourhood(&reason.family)));
    if named.len() > 2 * MOST_DESCRIBED {
        named.drain(MOST_DESCRIBED..named.len() - MOST_DESCRIBED);
    }
    let keys = Vec::from_iter(named.iter().map(|reason| reason.region.clone().into_bytes()));
    for (reason, found) in named.into_iter().zip(solved.find_all(&keys)?) {
        let Some(PointSummary { id, title, label, verdict, .. }) = found else { continue };
        let title = Some(title).filter(|title| !title.is_empty());
        let name = title.as_ref().map_or(id.clone(), |title| format!("{title}, {id}"));
        let status = verdict.status().name();
        reason.readable = if id == own_id {
            "its own neighbourhood".to_owned()
        } else {
            format!("{name} ({}, {status})", label.as_deref().unwrap_or("none"))
        };
        reason.neighbour = Some(Neighbour { title, label, status });
    }
    Ok(())
}

/// All workers get the answer. Collective.
fn find(solved: &Solved, id: &str, key: &[u8]) -> Result<(PointSummary, Outcome)> {
    let view = solved.view();
    let mut found = Vec::new();
    if view.owner_of(key) == solved.worker.team.index() {
        found.push(match view.point(key)? {
            Some(_) => Ok((solved.summary_of(key)?, view.outcome(key)?)),
            None => Err(view.get(Relation::LABELS, key)?.is_some()),
        });
    }
    solved.worker.concatenate(found)?.pop().unwrap_or(Err(false)).map_err(|has_label| {
        let waits = if has_label { "; its label waits until the point arrives" } else { "" };
        Error::input(format_args!("the store has no point with the id `{}`{waits}", printable(id)))
    })
}
