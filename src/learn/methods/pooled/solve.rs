//! The steps of a pooled solve, in their order.

use super::algebra::{Matrix, add_multiple};
use super::everyone::Everyone;
use super::experts::Experts;
use super::fairness::{self, Unfairness};
use super::inputs::{families_where, parts, reach, rules, word_weights};
use super::layout::Layout;
use super::links::hops::hops;
use super::links::operator::Links;
use super::links::smooth::{SmoothRidge, smooth};
use super::links::spread::spread;
use super::model::Model;
use super::pool::Pool;
use super::regions::{KeptMeans, RegionRows};
use super::sample::Sample;
use super::saved;
use super::training::Training;
use super::words::corpus::Corpus;
use super::words::embedding::DIRECTIONS;
use super::words::vocabulary::Vocabulary;
use crate::base::error::{Error, Result};
use crate::config::ExpertKind;
use crate::engine::Reach;
use crate::learn::decide::Beliefs;
use crate::learn::methods::{Checkpoints, Fitted, Problem};
use crate::model::score_formula::{FamilyRule, FamilyRules};
use crate::results::{Fit, Pace};
use crate::runtime::memory::Array;
use crate::store::{Role, Store};
use std::collections::BTreeMap;
use std::sync::Arc;

/// About how fast one worker builds and scores, which tells whether a run is long enough for a checkpoint.
const MEMBERSHIPS_A_SECOND: f64 = 2e6;

/// Collective.
pub(in crate::learn::methods) fn fit<'a>(problem: Problem<'a>, store: &mut Store) -> Result<Fitted<'a>> {
    let Problem { graph, config, .. } = problem;
    let worker = graph.worker;
    let rules = rules(config, &graph.families);
    if rules.iter().all(|&rule| rule == FamilyRule::Unused) {
        return Err(Error::input("no family of regions has a weight above 0"));
    }
    let Reach { points: depths, regions: region_depths } = reach(problem, store, &rules)?;
    let link_families = families_where(graph, &rules, |rule| rule == FamilyRule::Free);
    let links = (!link_families.is_empty()).then(|| Links::new(problem, store, link_families)).transpose()?;
    let spread = links.as_ref().map(|links| spread(problem, links, &depths, store)).transpose()?;
    // Without walks there is no state worth saving, but a long build is.
    let seconds = store.metadata.memberships() as f64 / MEMBERSHIPS_A_SECOND;
    if links.is_none() && store.is_durable() && seconds >= config.solver.checkpoint_seconds {
        Checkpoints::new(problem, store)?.save::<f32>(&[], &Fit::default())?;
    }

    let parts = parts(graph, &rules);
    let sample = Sample::draw(problem, &parts)?;
    let everyone = Everyone { problem, store, sample: &sample, parts, link_scores: BTreeMap::new(), nearest: None };
    let mut solve = Solve::start(problem, everyone, &depths, links.as_ref())?;
    let mut fit = Fit { converged: true, is_scheduled: true, ..Fit::default() };
    if let Some((links, spread)) = links.as_ref().zip(spread) {
        fit = spread.fit;
        solve.keep_means(links, &spread.means)?;
        drop(spread.means);
        solve.add_link_expert(ExpertKind::Spread, spread.scores)?;
        solve.smooth_embeddings(links)?;
    }
    worker.progress.say("fitting the experts on words");
    solve.on_root(fit_words)?;
    if let Some(links) = &links {
        solve.ask_neighbours(links, &depths)?;
    }
    let mut pace = Pace::start(graph, false);
    let (model, beliefs) = solve.score_all(depths, &mut fit)?;
    // Only this last pass covers every family. Without walks it is the one sweep over the whole graph.
    let last_pass = pace.stop(graph)?;
    if links.is_some() {
        fit.pace.memberships_per_node = last_pass.memberships_per_node;
    } else {
        fit.pace = last_pass;
    }

    let means = solve.into_means();
    let mut segment = store.writer(worker, Role::Solution)?;
    if store.is_durable() {
        if worker.team.is_root() {
            saved::write(Model::clone(&model), &mut segment)?;
        }
        let rows = RegionRows { rules: &rules, reach: &region_depths, links: links.as_ref(), means: &means };
        rows.write(problem, store, &mut segment)?;
    }
    fit.warn_unless_converged(&config.solver);
    let model = serde_json::to_value(FamilyRules { families: rules }).map_err(Error::failure)?;
    Ok(Fitted { beliefs, fit, segment, region_values: means.values(), model, prefers_centring: false })
}

struct Solve<'s, 'a> {
    problem: Problem<'a>,
    everyone: Everyone<'s>,
    layout: Layout,
    /// Only the first worker has them.
    experts: Option<Experts<'s>>,
    /// Empty in a temporary store.
    means: KeptMeans,
}

impl<'s, 'a: 's> Solve<'s, 'a> {
    /// Brings the sample to the first worker, which learns its vocabulary and embedding. Collective.
    fn start(
        problem: Problem<'a>,
        mut everyone: Everyone<'s>,
        depths: &Array<u32>,
        links: Option<&Links>,
    ) -> Result<Self> {
        let Everyone { store, sample, ref parts, .. } = everyone;
        let graph = problem.graph;
        let layout = Layout::of(problem.given);
        graph.worker.progress.say("drawing a sample");
        let points = sample.collect_points(problem, depths)?;
        let targets = sample.collect_targets(problem, layout)?;
        let records = (!parts.is_empty()).then(|| sample.collect_records(graph, store, parts)).transpose()?;
        let word_weights = word_weights(graph, parts)?;
        let mut experts = None;
        if graph.worker.team.is_root() {
            graph.worker.progress.say("embedding the sample");
            let training = Training::new(problem, points, targets)?;
            let corpus = |records| {
                let (vocabulary, entries) =
                    Vocabulary::count(&training, &records, &graph.families, parts, &word_weights)?;
                Corpus::new(&training, &records, vocabulary, entries)
            };
            let corpus = records.map(corpus).transpose()?;
            experts = Some(Experts::new(training, corpus, links.map_or(Vec::new(), |links| links.families.clone()))?);
        }
        let reads_leads =
            |experts: &Experts| experts.corpus.as_ref().is_some_and(|corpus| corpus.vocabulary.reads_leads());
        everyone.parts.leads = graph.worker.team.any(experts.as_ref().is_some_and(reads_leads))?;
        Ok(Self { problem, everyone, layout, experts, means: KeptMeans::new(layout.columns()) })
    }

    /// What `step` gives on the first worker. The others go on to the next collective step, and wait there.
    fn on_root<T>(&mut self, step: impl FnOnce(&mut Experts<'s>) -> Result<T>) -> Result<Option<T>> {
        self.experts.as_mut().map(step).transpose()
    }

    /// Whether `holds` is true of the first worker's experts. Collective.
    fn ask_root(&self, holds: impl FnOnce(&Experts) -> bool) -> Result<bool> {
        self.problem.graph.worker.team.any(self.experts.as_ref().is_some_and(holds))
    }

    /// The model as it is now, with this many of its lanes. Collective.
    fn share_model(&self, lanes: usize) -> Result<Arc<Model>> {
        let mut model = self.experts.as_ref().map(|experts| experts.model.clone());
        if let Some(model) = &mut model {
            model.lanes.truncate(lanes);
        }
        saved::share(self.problem.graph.worker, model)
    }

    /// Frees all else.
    fn into_means(self) -> KeptMeans {
        self.means
    }

    fn keep_means(&mut self, links: &Links, means: &Array<f32>) -> Result<()> {
        if self.everyone.store.is_durable() { self.means.push(links, means) } else { Ok(()) }
    }

    /// Collective.
    fn add_link_expert(&mut self, kind: ExpertKind, scores: Array<f32>) -> Result<()> {
        let of_sample = self.everyone.sample.collect_columns(&scores, 0..scores.width())?;
        self.on_root(|experts| experts.add_link_expert(kind, &of_sample))?;
        self.everyone.link_scores.insert(kind, scores);
        Ok(())
    }

    /// Adds the expert `smooth`, if it takes part. Collective.
    fn smooth_embeddings(&mut self, links: &Links) -> Result<()> {
        if !self.ask_root(|experts| experts.has(ExpertKind::Smooth))? {
            return Ok(());
        }
        let Problem { graph, config, .. } = self.problem;
        let sample = self.everyone.sample;
        graph.worker.progress.say("smoothing the embedding over the links");
        let of_members =
            sample.deliver(self.experts.as_ref().and_then(|experts| experts.embeddings.as_ref()), DIRECTIONS)?;
        let mut embeddings = self.everyone.embed(&*self.share_model(0)?, &of_members)?;
        drop(of_members);
        smooth(links, &mut embeddings)?;
        let smoothed = sample.collect_columns(&embeddings, 0..DIRECTIONS)?;
        let ridge = self.on_root(|experts| {
            let ridge = SmoothRidge::fit(&experts.training, smoothed, experts.penalty(config.pool.penalty))?;
            experts.stopped_early |= !ridge.is_converged;
            Ok(ridge)
        })?;
        let ridge = self.share(ridge)?;
        self.add_link_expert(ExpertKind::Smooth, ridge.score(links, &embeddings)?)
    }

    /// Gives all workers what the first one has. Collective.
    fn share<T: serde::Serialize + serde::de::DeserializeOwned>(&self, value: Option<T>) -> Result<T> {
        let missing = || Error::failure("internal error: the first worker has no experts");
        self.problem.graph.worker.team.from_root(|| value.ok_or_else(missing))
    }

    /// Brings each worker its members' `lanes` and familiarities, side by side. Collective.
    fn deliver(&self, lanes: Option<Vec<Matrix>>, familiarities: &[f32]) -> Result<Matrix> {
        let memory = self.problem.graph.worker.memory;
        let join = |mut lanes: Vec<Matrix>| {
            let mut last = Matrix::zeros(memory, lanes[0].rows(), 1)?;
            last.each_row_mut(|row, value| value[0] = familiarities.get(row).copied().unwrap_or_default());
            lanes.push(last);
            Matrix::join(memory, lanes)
        };
        let width = self.problem.given.lanes * self.layout.columns() + 1;
        self.everyone.sample.deliver(lanes.map(join).transpose()?.as_ref(), width)
    }

    /// Pools the experts so far, and adds those that start from that first pool. Collective.
    fn ask_neighbours(&mut self, links: &Links, depths: &Array<u32>) -> Result<()> {
        let Problem { graph, given, .. } = self.problem;
        graph.worker.progress.say("asking the neighbours");
        if self.ask_root(|experts| experts.model.can_fade())? {
            self.everyone.find_nearest_labels(&links.families, depths, self.layout.columns())?;
        }
        let (lanes, means) = self.on_root(first_pool)?.unzip();
        let means: Vec<f32> = self.share(means)?;
        let of_members = self.deliver(lanes, &[])?;
        let model = self.share_model(given.lanes)?;
        let layout = self.layout;
        let columns = layout.columns();
        let mut leanings = graph.point_array(means.len())?;
        self.everyone.score(&model, &of_members, &mut |shard, points, rows| {
            let leanings = leanings.write(shard.rows_of(&points));
            for (leanings, row) in leanings.chunks_exact_mut(means.len()).zip(rows.chunks_exact(means.len() + 1)) {
                leanings.copy_from_slice(&row[..means.len()]);
            }
            layout.to_probabilities(leanings);
            for label in given.among(shard, points.clone()) {
                let lanes = leanings[(label.point().index() - points.start) * means.len()..][..means.len()]
                    .chunks_exact_mut(columns);
                for (_, probabilities) in lanes.enumerate().filter(|(lane, _)| !label.is_held_back_in(*lane)) {
                    layout.write_target(label, probabilities);
                }
            }
            for leanings in leanings.chunks_exact_mut(means.len()) {
                add_multiple(leanings, -1.0, &means);
            }
            Ok(())
        })?;
        drop(of_members);
        let hops = hops(links, leanings)?;
        for means in hops.means {
            self.keep_means(links, &means)?;
        }
        if let Some(scores) =
            self.everyone.link_scores.get(&ExpertKind::Smooth).filter(|_| self.everyone.store.is_durable())
        {
            self.means.push_means_of(links, scores)?;
        }
        self.add_link_expert(ExpertKind::Hop1, hops.first)?;
        self.add_link_expert(ExpertKind::Hop2, hops.second)
    }

    /// Pools all experts, and scores every point. Collective.
    fn score_all(&mut self, depths: Array<u32>, fit: &mut Fit) -> Result<(Arc<Model>, Beliefs<'a>)> {
        let Problem { graph, given, .. } = self.problem;
        let layout = self.layout;
        graph.worker.progress.say("weighing the experts");
        let spread = self.everyone.link_scores.get(&ExpertKind::Spread);
        let spread =
            spread.map(|scores| self.everyone.sample.collect_columns(scores, 0..layout.columns())).transpose()?;
        let familiarities = self.on_root(|experts| experts.fit_familiarities(spread.as_ref()))?.unwrap_or_default();
        let (lanes, unfairness) = self.on_root(|experts| last_pool(experts, graph.all_points, fit))?.unzip();
        let unfairness: Option<Unfairness> = self.share(unfairness)?;
        // Its details are JSON, which the workers' own encoding cannot read.
        let found = self.share(Some(serde_json::to_string(fit).map_err(Error::failure)?))?;
        *fit = serde_json::from_str(&found).map_err(Error::failure)?;
        fit.warnings.extend(unfairness.map(|found| found.warning(self.problem, self.everyone.store)).transpose()?);
        let of_members = self.deliver(lanes, &familiarities)?;
        let model = self.share_model(1)?;
        self.experts = None;

        graph.worker.progress.say("scoring all points");
        let mut beliefs = Beliefs::new(graph, given, Some(depths))?;
        let mut novelties = graph.point_array(1)?;
        let width = of_members.width();
        let mut by_class = Vec::new();
        self.everyone.score(&model, &of_members, &mut |shard, points, rows| {
            by_class.clear();
            for (row, novelty) in rows.chunks_exact(width).zip(novelties.write(shard.rows_of(&points))) {
                *novelty = model.novelty_at(row[width - 1]) as f32;
                for lane in row.chunks_exact(layout.columns()) {
                    by_class.extend(layout.by_class(lane));
                }
            }
            beliefs.record(shard, points, &by_class, given.lanes * given.classes.len())
        })?;
        beliefs.novelties = Some(novelties);
        Ok((model, beliefs))
    }
}

fn fit_words(experts: &mut Experts) -> Result<()> {
    experts.fit_ridges()?;
    if experts.has(ExpertKind::Bayes) { experts.fit_bayes(&Pool::anchors(experts)) } else { Ok(()) }
}

/// The sample's scores in each lane, and the mean probabilities of all lanes, one after the other.
fn first_pool(experts: &mut Experts) -> Result<(Vec<Matrix>, Vec<f32>)> {
    let lanes = Pool::weigh(experts).apply(experts)?;
    let training = &experts.training;
    let mut probabilities = Vec::new();
    for (lane, scores) in lanes.iter().enumerate() {
        let mut own = scores.copy(training.memory)?;
        own.each_row_mut(|_, row| training.layout.to_probabilities(row));
        training.clamp(lane, &mut own);
        probabilities.push(own);
    }
    let means: Vec<f32> = probabilities.iter().flat_map(|lane| lane.mean(&training.votes)).collect();
    experts.model.mean_probabilities = means[..training.layout.columns()].to_vec();
    experts.fit_again(&probabilities)?;
    Ok((lanes, means))
}

/// The sample's scores in each lane, and what is wrong with the labels. Notes in `fit` how it went.
fn last_pool(experts: &mut Experts, all_points: u64, fit: &mut Fit) -> Result<(Vec<Matrix>, Option<Unfairness>)> {
    let mut pool = Pool::weigh(experts);
    pool.adjust(experts, all_points);
    let mut lanes = pool.apply(experts)?;
    pool.score_held_back_apart(experts, &mut lanes)?;
    fit.trust = pool.trust(experts);
    fit.labels_alone_error = pool.labels_alone_error(experts);
    fit.iterations = fit.iterations.max(experts.sweeps);
    fit.converged &= !experts.stopped_early;
    let share = pool.background_share().map(|share| (share * 1e3).round() / 1e3);
    fit.details.extend(share.map(|share| ("background_share".to_owned(), share.into())));
    let unfairness = fairness::find(experts, &lanes)?;
    Ok((lanes, unfairness))
}
