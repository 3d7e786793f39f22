//! Repairs the solution around changed points and labels, unless a full solve is due or would be cheaper.

use super::changes::Changes;
use super::depths;
use super::faded;
use super::graph::{Moved, list_joiners};
use super::relay::fill_silent_regions;
use super::values::{Threshold, Values, deviations};
use super::working_set::{WorkingSet, distinct};
use crate::base::error::Result;
use crate::base::ids::RegionId;
use crate::config::{Config, RuleChoice};
use crate::learn::labels::{
    LabelLookup, absent_warning, compare_labels, find_classes, mangled_new_ids, names_other_class, region_labels,
    region_weights,
};
use crate::learn::methods::{add_labels, scorer};
use crate::model::coding::Coding;
use crate::model::score_formula::FamilyRule;
use crate::model::sets::Sets;
use crate::results::{Census, Solution};
use crate::runtime::worker::Worker;
use crate::store::patch::{Outcome, PatchBatch, View};
use crate::store::{Relation, Status, Store, UNREACHED, is_example};

/// `store` has the new graph and labels. If this returns none, it must be folded and solved in full. Collective.
pub(super) fn repair<'a>(
    worker: Worker<'a>,
    old: &Store,
    store: &mut Store,
    (before, config): (&Solution, &Config),
    (moved, relabels): (Vec<Moved>, bool),
) -> Result<Option<(Solution, Changes<'a>)>> {
    let mut solution = before.clone();
    solution.fit.warnings.clear();
    let Some(relabelled) = relabelled(worker, (old, store), config, relabels, &mut solution)? else { return Ok(None) };
    let new_keys = moved.iter().filter(|moved| moved.before.is_none()).map(|moved| moved.key.as_slice());
    if solution.decider.coding == Coding::Classes
        && names_other_class(worker, store, new_keys.clone(), &solution.classes)?
    {
        return Ok(None);
    }
    solution.fit.warnings.extend(mangled_new_ids(worker, store, new_keys)?);
    let has_label_files = relabels;
    let [moves, relabels] = [moved.len(), relabelled.len()].map(|count| worker.total(count as u64));
    let moves = moves?;
    let relabels = relabels?;
    if moves + relabels == 0 {
        if has_label_files {
            // Only labels without a point can have changed, and the stored warnings of those are out of date.
            solution.save(store)?;
        }
        return Ok(Some((solution, Changes::none(worker, store)?)));
    }
    // A repair does not know the weights of regions.
    let has_region_weights = !region_weights(&store.metadata)?.is_empty();
    if solution.classes.len() < 2 || solution.method.abilities().needs_full_solves || has_region_weights {
        return Ok(None);
    }
    if moves == 0
        && let Some(solution) = add_labels(worker, store, config, before, relabels)?
    {
        return Ok(Some((solution, Changes::between(worker, old, store)?)));
    }
    let formula = solution.formula()?;
    let is_convex = formula.as_ref().is_some_and(|formula| !formula.has_words());
    let changed_links = worker.total(moved.iter().map(Moved::differing_links).sum())?;
    solution.drift += changed_links as f64 / old.metadata.memberships().max(1) as f64;
    let is_too_fine = is_convex && config.solver.needs_f64();
    let most_visits = (config.update.local_share * store.metadata.points as f64) as u64;
    let is_too_large = solution.drift > config.update.most_drift || moves + relabels > most_visits;
    if is_too_large || is_too_fine || (relabels > 0 && !is_convex) {
        return Ok(None);
    }

    worker.progress.say("repairing the solution");
    list_joiners(worker, store, &moved)?;
    let view = View::new(worker, store, solution.widths());
    let mut working = WorkingSet::new(worker, view, LabelLookup::new(worker, store, &before.classes)?, most_visits);
    let (mut changed, label_moves) = hold_changed(&mut working, moved, &relabelled)?;
    if faded::has_new_label(&working, &before.decider)? {
        return Ok(None);
    }
    if !is_convex {
        solution.drift += label_moves / solution.census.with_status(Status::Given).max(1) as f64;
    }
    let rules = solution.family_rules()?;
    if let Some(rules) = &rules {
        depths::repair(&mut working, &changed, &|id: RegionId| rules[id.family()] != FamilyRule::Unused)?;
        let is_reached = |depth: u32| depth != UNREACHED;
        let turned = working.points.iter().enumerate().filter(|(_, held)| {
            held.before.as_ref().is_some_and(|(_, before)| is_reached(before.depth) != is_reached(held.outcome.depth))
        });
        changed = distinct(turned.map(|(point, _)| point).chain(changed).collect());
    }
    if working.is_over()? {
        return Ok(None);
    }
    let scorer = scorer(worker, store, before)?;
    let values = Values {
        config,
        decider: &before.decider,
        scorer: scorer.as_ref(),
        formula: formula.as_ref(),
        rules: rules.as_deref(),
    };
    if let Some(rules) = &rules
        && scorer.averages_regions()
        && !fill_silent_regions(&mut working, &changed, rules, config)?
    {
        return Ok(None);
    }
    if !is_convex {
        if values.lack_words_of_labels(&mut working, &changed)? {
            return Ok(None);
        }
        values.score_once(&mut working, &changed)?;
    } else if values.spread(
        &mut working,
        &changed,
        threshold(store, (before, config), relabels > 0 || label_moves > 0.0),
    )? {
        solution.drift += shift_of_centre(&working, before)?;
        faded::settle(&mut working, &changed, &before.decider)?;
    } else {
        return Ok(None);
    }
    if solution.drift > config.update.most_drift || (is_convex && working.is_over()?) {
        return Ok(None);
    }
    drop_settled_disputes(&working, &relabelled, &mut solution)?;
    let (batch, changes, emptied) = finish(worker, working, &mut solution)?;
    for (((family, old), change), rule) in
        store.metadata.families.iter_mut().zip(&old.metadata.families).zip(emptied).zip(rules.iter().flatten())
    {
        // A new region was empty before the repair.
        let new = if *rule == FamilyRule::Unused { 0 } else { family.regions - old.regions };
        family.emptied = (family.emptied + new).wrapping_add(change as u32);
    }
    batch.push(worker, store)?;
    solution.save(store)?;
    Ok(Some((solution, changes)))
}

/// This worker's keys of points whose label differs, unless more than single points' labels do. Collective.
fn relabelled(
    worker: Worker,
    (old, store): (&Store, &Store),
    config: &Config,
    relabels: bool,
    solution: &mut Solution,
) -> Result<Option<Vec<Vec<u8>>>> {
    if !relabels {
        return Ok(Some(Vec::new()));
    }
    let rules = region_labels(&store.metadata)?;
    let are_regions_alike =
        rules == region_labels(&old.metadata)? && region_weights(&store.metadata)? == region_weights(&old.metadata)?;
    let (has_classes, declared) = match solution.decider.coding {
        Coding::Classes => (true, config.declared_classes()),
        Coding::Sets(_) => (true, vec![Sets::REFERENCE]),
        Coding::Numbers(_) | Coding::Tree(_) => (false, Vec::new()),
    };
    if !are_regions_alike || (has_classes && find_classes(worker, store, &rules, &declared)? != solution.classes) {
        return Ok(None);
    }
    let mut labels = Vec::new();
    let most = worker.memory.workspace() / 2000;
    compare_labels(worker, old, store, |key, id| {
        labels.extend((labels.len() <= most).then(|| (key.to_vec(), id.map(str::to_owned))))
    })?;
    if worker.team.any(labels.len() > most)? {
        return Ok(None);
    }
    let view = View::new(worker, store, solution.widths());
    let mut keys = Vec::new();
    let mut absent = Vec::new();
    for (key, id) in labels {
        if view.point(&key)?.is_some() { keys.push(key) } else { absent.extend(id) }
    }
    let absent = distinct(worker.concatenate(absent)?);
    solution.fit.warnings.extend(absent_warning(worker, store, &absent, absent.len())?);
    Ok(Some(keys))
}

/// Forgets the doubts about labels that were changed, or whose points are gone. Collective.
fn drop_settled_disputes(working: &WorkingSet, relabelled: &[Vec<u8>], solution: &mut Solution) -> Result<()> {
    let mut settled = Vec::new();
    for held in &working.points {
        let Some((id, _)) = &held.before else { continue };
        let is_disputed = solution.disputes.iter().any(|dispute| dispute.id == *id);
        if is_disputed && (held.point.is_none() || relabelled.iter().any(|key| key[..] == held.key[..])) {
            settled.push(id.clone());
        }
    }
    let settled = working.worker.concatenate(settled)?;
    solution.disputes.retain(|dispute| !settled.contains(&dispute.id));
    Ok(())
}

/// Returns the changed points, and how many given points' worth of memberships changed. Collective.
fn hold_changed(working: &mut WorkingSet, moved: Vec<Moved>, relabelled: &[Vec<u8>]) -> Result<(Vec<usize>, f64)> {
    let mut changed = Vec::new();
    let mut label_moves = [0.0];
    for moved in moved {
        let point = working.hold(&moved.key)?;
        let held = &mut working.points[point];
        if held.label.is_some() || held.outcome.verdict.status() == Status::Given {
            let links = moved.before.iter().chain(&moved.after).map(|point| point.links.len()).max().unwrap_or(0);
            label_moves[0] += moved.differing_links() as f64 / links.max(1) as f64;
        }
        held.before = moved.before.as_ref().map(|point| (point.id.clone(), held.outcome.clone()));
        held.counted.0 = moved.before.map(|point| point.links).unwrap_or_default();
        changed.push(point);
    }
    for key in relabelled.iter() {
        working.hold(key).map(|point| changed.push(point))?;
    }
    working.worker.team.sum(&mut label_moves)?;
    Ok((distinct(changed), label_moves[0]))
}

fn threshold(store: &Store, (solution, config): (&Solution, &Config), touches_labels: bool) -> Threshold {
    let tolerance = config.solver.tolerance.value().filter(|&tolerance| tolerance > 0.0);
    let update = &config.update;
    let relative = if touches_labels { update.label_tolerance } else { update.tolerance };
    Threshold {
        fixed: tolerance.unwrap_or(0.0) * solution.classes.len() as f64,
        relative: if tolerance.is_some() { 0.0 } else { relative },
        margin: solution.decider.typical_margin.min(1.0),
        dilution: (store.metadata.memberships() as f64 / store.metadata.points.max(1) as f64).max(1.0),
    }
}

/// How far the repair moved the inferred points' mean, which the rule holds fixed, in typical margins. Collective.
fn shift_of_centre(working: &WorkingSet, solution: &Solution) -> Result<f64> {
    let mut shifts = vec![0.0; solution.classes.len()];
    for held in working.points.iter().filter(|held| held.point.is_some() && held.label.is_none()) {
        for (_, before) in held.before.iter().filter(|(_, before)| before.verdict.status() != Status::Given) {
            let pairs = deviations(&held.outcome.log_ratios).into_iter().zip(deviations(&before.log_ratios));
            for (shift, (after, before)) in shifts.iter_mut().zip(pairs) {
                *shift += f64::from(after - before);
            }
        }
    }
    working.worker.team.sum(&mut shifts)?;
    let largest = shifts.into_iter().map(f64::abs).fold(0.0, f64::max);
    let scale = solution.decider.typical_margin * solution.census.with_status(Status::Inferred).max(1) as f64;
    Ok(if solution.decider.choice == RuleChoice::Largest { 0.0 } else { (largest / scale.max(1e-300)).min(1e9) })
}

/// The patches, the changed labels, and the change in each family's count of empty regions. Collective.
fn finish<'a>(
    worker: Worker<'a>,
    working: WorkingSet,
    solution: &mut Solution,
) -> Result<(PatchBatch, Changes<'a>, Vec<u64>)> {
    let store = working.view.store;
    let mut batch = PatchBatch::new(working.view.placement);
    let mut census = Census::new(solution.classes.len());
    let coding = &solution.decider.coding;
    let mut differing = Vec::new();
    for held in &working.points {
        let before = held.before.as_ref().map(|(id, outcome)| (id, outcome));
        let after = held.point.as_ref().map(|point| (&point.id, &held.outcome));
        if before.map(|side| side.1) != after.map(|side| side.1) {
            batch.set(Relation::OUTCOME_PATCHES, &held.key, Some(held.outcome.encode()));
            if is_example(&held.key) {
                continue;
            }
            if let Some((_, outcome)) = before {
                census.add_coded(coding, outcome.verdict, &outcome.log_ratios, -1);
            }
            if let Some((_, outcome)) = after {
                census.add_coded(coding, outcome.verdict, &outcome.log_ratios, 1);
            }
            let spelt = |outcome: &Outcome| {
                outcome.verdict.class().and_then(|_| coding.spell(&outcome.log_ratios)).unwrap_or_default()
            };
            differing.push((
                &held.key[..],
                [before, after].map(|side| side.map(|(id, outcome)| (id, outcome.verdict, spelt(outcome)))),
            ));
        }
    }
    let mut changes = Vec::new();
    for (key, sides) in &differing {
        changes.push((
            *key,
            sides
                .each_ref()
                .map(|side| side.as_ref().map(|(id, verdict, spelt)| (id.as_bytes(), *verdict, spelt.as_bytes()))),
        ));
    }
    let mut emptied = vec![0u64; store.metadata.families.len()];
    for (&id, held) in working.regions.iter().filter(|(_, held)| held.now != held.before) {
        batch.set_of_region(Relation::REGION_PATCHES, id, &[], held.now.encode());
        let [before, now] = [&held.before, &held.now].map(|region| i64::from(region.state().total() == 0.0));
        emptied[id.family()] = emptied[id.family()].wrapping_add_signed(now - before);
    }
    worker.team.sum_counts(&mut emptied)?;
    solution.census.absorb(&census.total(worker)?);
    Ok((batch, Changes::listed(worker, store, &solution.classes, changes)?, emptied))
}
