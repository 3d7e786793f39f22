//! The steps of a pooled solve, in their order.

use super::algebra::{Matrix, add_multiple};
use super::bulk::BulkScorer;
use super::context::{self, FitContext, Inputs, Sweep};
use super::ensemble::Ensemble;
use super::experts::{EXPERTS, Expert};
use super::fairness::{self, Unfairness};
use super::gather::{Gathered, gather};
use super::inputs::{families_where, parts, reach, rules};
use super::layout::Layout;
use super::links::fading::nearest_labels_if_faded;
use super::links::hops::hops;
use super::links::operator::Links;
use super::links::walks::walk;
use super::meaning::handover::hand_over;
use super::meaning::space::{EncodedSample, MeaningSpace};
use super::meaning::usual::add_encoder;
use super::model::Model;
use super::points::TextTables;
use super::pool::Pool;
use super::regions::{KeptMeans, RegionRows};
use super::sample::Sample;
use super::saved;
use super::stand_ins;
use super::words::corpus::Corpus;
use crate::base::error::{Error, Result};
use crate::base::ids::FamilyId;
use crate::config::{ExpertKind, UsualWeights};
use crate::engine::Reach;
use crate::learn::decide::Beliefs;
use crate::learn::methods::{Checkpoints, Fitted, Problem};
use crate::model::score_formula::{FamilyRule, FamilyRules};
use crate::results::{Fit, Pace};
use crate::runtime::memory::Array;
use crate::store::{FamilySource, Role, Store};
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
    let Reach { points: mut depths, regions: region_depths } = reach(problem, store, &rules)?;
    let link_families = families_where(graph, &rules, |rule| rule == FamilyRule::Free);
    let links = (!link_families.is_empty()).then(|| Links::new(problem, store, link_families)).transpose()?;
    let walks = links.as_ref().map(|links| walk(problem, links, &depths, store)).transpose()?;
    // Without walks there is no state worth saving, but a long build is.
    let seconds = store.metadata.memberships() as f64 / MEMBERSHIPS_A_SECOND;
    if links.is_none() && store.is_durable() && seconds >= config.solver.checkpoint_seconds {
        Checkpoints::new(problem, store)?.save::<f32>(&[], &Fit::default())?;
    }

    let mut parts = parts(graph, &rules);
    parts.texts = store.metadata.text_characters > 0 && !parts.word_families.is_empty();
    parts.link_families = links.as_ref().map_or(Vec::new(), |links| links.families.clone());
    let sample = Sample::draw(problem, &parts)?;
    let encoded = EncodedSample::encode(problem, store, &sample, &mut depths)?;
    let bulk = BulkScorer {
        problem,
        store,
        sample: &sample,
        parts,
        texts: TextTables::open(graph, store),
        swept: BTreeMap::new(),
        walk_scores: None,
        nearest: None,
    };
    let mut context = FitContext::start(bulk, &depths, links.as_ref())?;
    if let Some((ensemble, encoded)) = context.ensemble.as_mut().zip(encoded) {
        ensemble.meaning = Some(MeaningSpace::new(&ensemble.training, encoded)?);
    }
    let mut fit = Fit { converged: true, is_scheduled: true, ..Fit::default() };
    if let Some((links, walks)) = links.as_ref().zip(walks) {
        fit = walks.fit;
        let part = context.means.keep(links, &walks.means, context.layout.columns())?;
        let scores = Arc::new(walks.scores);
        context.bulk.walk_scores = Some(Arc::clone(&scores));
        context.walks = Some(Sweep { scores, part });
    }
    let (late, early): (Vec<_>, _) = context.choose_experts()?.into_iter().partition(|it| it.follows_first_pool());
    context.fit_experts(early)?;
    if let Some(links) = &links {
        context.sweep_first_pool(links, &depths)?;
        context.fit_experts(late)?;
    }
    let mut pace = Pace::start(graph, false);
    let (model, beliefs) = context.score_all(problem, depths, &mut fit)?;
    // Only this last pass covers every family. Without walks it is the one sweep over the whole graph.
    let last_pass = pace.stop(graph)?;
    if links.is_some() {
        fit.pace.memberships_per_node = last_pass.memberships_per_node;
    } else {
        fit.pace = last_pass;
    }

    let means = context.into_means();
    let mut segment = store.writer(worker, Role::Solution)?;
    if store.is_durable() {
        if worker.team.is_root() {
            saved::write(&model, &mut segment)?;
        }
        let rows = RegionRows { rules: &rules, reach: &region_depths, links: links.as_ref(), means: &means };
        rows.write(problem, store, &mut segment)?;
    }
    fit.warn_unless_converged(&config.solver);
    let model = serde_json::to_value(FamilyRules { families: rules }).map_err(Error::failure)?;
    Ok(Fitted { beliefs, fit, segment, region_values: means.values(), model, prefers_centring: false })
}

impl<'a> FitContext<'a> {
    /// Brings the sample to the first worker, which learns its vocabulary and embedding. Collective.
    fn start(mut bulk: BulkScorer<'a>, depths: &Array<u32>, links: Option<&'a Links<'a>>) -> Result<Self> {
        let BulkScorer { problem, store, sample, ref mut parts, .. } = bulk;
        let layout = Layout::of(problem.given);
        let progress = problem.graph.worker.progress;
        progress.say("drawing a sample");
        let gathered = gather(problem, store, sample, parts, Some(depths), problem.given.sparse_background())?;
        let mut ensemble = None;
        if let Some(Gathered { training, records, corpus }) = gathered {
            progress.say("embedding the sample");
            let started = ensemble.insert(Ensemble::new(training, records, corpus, parts.link_families.clone())?);
            if let Ensemble { training, corpus: Some(corpus), embeddings: Some(embeddings), .. } = started {
                stand_ins::mend(training, corpus, embeddings)?;
            }
        }
        Ok(Self {
            problem,
            layout,
            bulk,
            ensemble,
            links,
            means: KeptMeans::new(store),
            embeddings: None,
            walks: None,
            hops: None,
        })
    }

    /// The experts that apply to the problem, and that the config gives a weight. Collective.
    fn choose_experts(&mut self) -> Result<Vec<&'static dyn Expert>> {
        let has_links = self.links.is_some();
        let has_texts = self.bulk.parts.texts;
        let has_attributes = !self.bulk.parts.attribute_families.is_empty();
        let is_table =
            has_attributes && !has_links && self.bulk.parts.word_families == self.bulk.parts.attribute_families;
        let is_given = |&family: &FamilyId| self.problem.graph.families[family].source != FamilySource::Vectors;
        let has_given_links = self.bulk.parts.link_families.iter().any(is_given);
        let usual = self.on_root(|ensemble| {
            let inputs = Inputs {
                has_terms: ensemble.corpus.is_some(),
                has_words: ensemble.corpus.as_ref().is_some_and(Corpus::has_words),
                has_texts,
                has_attributes,
                has_links,
                has_given_links,
                is_multi_label: ensemble.training.layout.is_multi_label,
                has_stand_ins: ensemble.training.background.is_some(),
                has_encoder: ensemble.meaning.is_some(),
            };
            let settings = &ensemble.training.config.pool;
            let weights = match inputs {
                _ if is_table => &settings.attributes,
                Inputs { has_terms: false, .. } => &settings.links,
                Inputs { has_links: false, .. } => &settings.words,
                Inputs { has_words: true, .. } => &settings.both,
                Inputs { has_words: false, .. } => &settings.vectors,
            };
            let applies = |kind| EXPERTS.iter().any(|expert| expert.kind() == kind && expert.applies_to(inputs));
            ensemble.usual = weights.clone();
            for (&kind, weight) in settings.attributes.iter().filter(|_| has_attributes) {
                ensemble.usual.entry(kind).or_insert(weight * settings.attributes_beside_others);
            }
            ensemble.is_table = is_table;
            ensemble.has_attributes_and_more = has_attributes && !is_table;
            ensemble.usual.retain(|&kind, weight| *weight > 0.0 && applies(kind));
            if inputs.has_encoder {
                add_encoder(&mut ensemble.usual, &ensemble.training);
            }
            Ok(ensemble.usual.clone())
        })?;
        let usual: UsualWeights = self.share(usual)?;
        Ok(EXPERTS.iter().copied().filter(|expert| usual.contains_key(&expert.kind())).collect())
    }

    /// Collective.
    fn fit_experts(&mut self, experts: Vec<&dyn Expert>) -> Result<()> {
        for expert in experts {
            let kind = expert.kind();
            self.problem.graph.worker.progress.say(format_args!("fitting the expert on {}", kind.evidence()));
            match expert.fit(self)? {
                context::Fit::Done { of_sample, swept } => {
                    self.bulk.swept.extend(swept.map(|scores| (kind, scores)));
                    self.on_root(|ensemble| ensemble.add(kind, expert.standing(), of_sample))?;
                }
                context::Fit::Independent(job) => {
                    if let Some(ensemble) = &mut self.ensemble {
                        ensemble.waiting.push((kind, expert.standing(), job));
                    }
                }
            }
        }
        self.on_root(Ensemble::fit_waiting)?;
        self.embeddings = None;
        Ok(())
    }

    /// The model as it is now, with this many of its lanes. Collective.
    fn share_model(&self, lanes: usize) -> Result<Arc<Model>> {
        let model = self.ensemble.as_ref().map(|ensemble| ensemble.model.reduced(lanes, |_| true));
        saved::share(self.problem.graph.worker, model)
    }

    /// Frees all else.
    fn into_means(self) -> KeptMeans {
        self.means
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
        self.bulk.sample.deliver(lanes.map(join).transpose()?.as_ref(), width)
    }

    /// Pools the experts so far, and takes the means of that first pool one and two steps away. Collective.
    fn sweep_first_pool(&mut self, links: &Links, depths: &Array<u32>) -> Result<()> {
        let Problem { graph, given, .. } = self.problem;
        graph.worker.progress.say("asking the neighbours");
        let can_fade = self.on_root(|ensemble| Ok(ensemble.model.can_fade()))?;
        if self.share(can_fade)?
            && let Some(walks) = &self.walks
        {
            self.bulk.nearest = nearest_labels_if_faded(self.problem, &links.families, &walks.scores, depths)?;
        }
        let (lanes, means) = self.on_root(first_pool)?.unzip();
        let means: Vec<f32> = self.share(means)?;
        let of_members = self.deliver(lanes, &[])?;
        let model = self.share_model(given.lanes)?;
        let layout = self.layout;
        let columns = layout.columns();
        let mut leanings = graph.point_array(means.len())?;
        self.bulk.score(&model, &of_members, &mut |shard, points, rows| {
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
        drop((of_members, model));
        self.bulk.keep_only_first_lane(columns)?;
        if let Some((walks, scores)) = self.walks.as_mut().zip(self.bulk.walk_scores.clone()) {
            walks.scores = scores;
        }
        let hops = hops(links, leanings, columns)?;
        let first = Sweep { scores: hops.first.into(), part: self.means.keep(links, &hops.means[0], columns)? };
        let second = Sweep { scores: hops.second.into(), part: self.means.keep(links, &hops.means[1], columns)? };
        if let Some(ensemble) = &mut self.ensemble {
            ensemble.model.pool.leanings = first.part.clone();
        }
        self.hops = Some([first, second]);
        Ok(())
    }

    /// Pools all experts, and scores every point. Collective.
    fn score_all<'p>(
        &mut self,
        Problem { graph, given, .. }: Problem<'p>,
        depths: Array<u32>,
        fit: &mut Fit,
    ) -> Result<(Arc<Model>, Beliefs<'p>)> {
        let layout = self.layout;
        graph.worker.progress.say("weighing the experts");
        let of_sample = |walks: &Sweep| self.bulk.sample.collect_columns(&walks.scores, 0..layout.columns());
        let walk_scores = self.walks.as_ref().map(of_sample).transpose()?;
        let body = crate::learn::methods::body_family(&graph.families);
        let lanes = self.on_root(|ensemble| last_pool(ensemble, graph.all_points, fit))?;
        let judged = self.on_root(|ensemble| {
            let lanes = lanes.as_ref().expect("the first worker has them");
            let (familiar, unfairness) = ensemble.training.side_by_side(
                || ensemble.fit_familiarities(walk_scores.as_ref(), body),
                || fairness::find(ensemble, lanes),
            );
            let familiarities;
            (familiarities, ensemble.model) = familiar?;
            Ok((familiarities, unfairness?))
        })?;
        let (familiarities, unfairness) = judged.unzip();
        let familiarities = familiarities.unwrap_or_default();
        let unfairness: Option<Unfairness> = self.share(unfairness)?;
        let student = hand_over(self, lanes.as_deref(), fit)?;
        // Its details are JSON, which the workers' own encoding cannot read.
        let found = self.share(Some(serde_json::to_string(fit).map_err(Error::failure)?))?;
        *fit = serde_json::from_str(&found).map_err(Error::failure)?;
        fit.warnings.extend(unfairness.map(|found| found.warning(self.problem, self.bulk.store)).transpose()?);
        let of_members = self.deliver(lanes, &familiarities)?;
        let model = self.share_model(1)?;
        self.ensemble = None;
        fit.tells_unfamiliar = model.pool.strangeness.is_some();

        graph.worker.progress.say("scoring all points");
        let mut beliefs = Beliefs::new(graph, given, Some(depths))?;
        beliefs.student = student;
        let mut novelties = graph.point_array(1)?;
        let width = of_members.width();
        let mut by_class = Vec::new();
        self.bulk.score(&model, &of_members, &mut |shard, points, rows| {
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

/// The sample's scores in each lane, and the mean probabilities of all lanes, one after the other.
fn first_pool(ensemble: &mut Ensemble) -> Result<(Vec<Matrix>, Vec<f32>)> {
    let lanes = Pool::weigh(ensemble).apply(ensemble)?;
    let training = &ensemble.training;
    let mut probabilities = Vec::new();
    for (lane, scores) in lanes.iter().enumerate() {
        let mut own = scores.copy(training.memory)?;
        for rows in own.chunks() {
            training.layout.to_probabilities(own.write(rows));
        }
        training.clamp(lane, &mut own);
        probabilities.push(own);
    }
    let means: Vec<f32> = probabilities.iter().flat_map(|lane| lane.mean(&training.votes)).collect();
    ensemble.model.pool.mean_probabilities = means[..training.layout.columns()].to_vec();
    ensemble.first_pool = probabilities;
    Ok((lanes, means))
}

/// The sample's scores in each lane. Notes in `fit` how it went.
fn last_pool(ensemble: &mut Ensemble, all_points: u64, fit: &mut Fit) -> Result<Vec<Matrix>> {
    ensemble.first_pool.clear();
    let mut pool = Pool::weigh(ensemble);
    pool.adjust(ensemble, all_points)?;
    let mut lanes = pool.apply(ensemble)?;
    pool.score_held_back_apart(ensemble, &mut lanes)?;
    fit.trust = pool.trust(ensemble);
    let ridge = ensemble.model.position_of(ExpertKind::Ridge);
    fit.ridge_scale = ridge.map(|position| ensemble.model.pool.lanes[0].weights[position].factors[0]);
    fit.labels_alone_error = pool.labels_alone_error(ensemble);
    fit.iterations = fit.iterations.max(ensemble.sweeps);
    fit.converged &= ensemble.training.has_converged();
    ensemble.add_vetoes(&mut lanes);
    let shortlisted = ensemble.training.points.iter().filter(|point| point.is_shortlisted()).count();
    let steps = if shortlisted > 0 { 1e6 } else { 1e3 };
    let share = pool.background_share().map(|share| (share * steps).round() / steps);
    fit.details.extend((shortlisted > 0).then(|| (Fit::SHORTLIST.to_owned(), shortlisted.into())));
    fit.details.extend(share.map(|share| ("background_share".to_owned(), share.into())));
    Ok(lanes)
}
