//! A first, cheap ranking, which shows how rare the classes beside a background are.
//!
//! A random sample holds hardly any points of a rare class, or of the near misses that a ranking confuses with it. So
//! the top of this ranking, the *shortlist*, becomes half of the sample (hard negative mining).

use super::background::{lead, median_held_back, ridge_leads};
use super::gather::{Gathered, gather};
use super::inputs::{parts, rules};
use super::points::{Parts, ShardReader, TextTables};
use super::sample::{Sample, unlabelled_points};
use super::section::{Storable, send_to_processes};
use super::words::corpus::unit_factor;
use super::words::ridge::Coefficients;
use super::words::table::TermTable;
use super::words::vocabulary::{Terms, Vocabulary};
use crate::base::error::Result;
use crate::base::ids::{ClassId, PointId};
use crate::learn::draw::{Screening, Shortlist, is_drawn};
use crate::learn::methods::Problem;
use crate::store::Store;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// In a smaller corpus, a shortlist would have too few near misses.
const LEAST_POINTS: u64 = 20_000;
/// The classes are rare if at most this share of the points is ahead of the median held-back label: their *rank*.
const RARE_RANK: f64 = 0.04;
/// The shortlist is drawn from the top of the ranking: at least this share, and this many times the rank.
const LEAST_TOP: f64 = 0.02;
const TOP_RANKS: f64 = 3.0;
/// Random labels give the classes at most twice the rank's share. From this many times on, the labels were picked.
const OVERSAMPLED: f64 = 4.0;
/// This many labels can stand for the background of classes that are not rare, however they were picked.
const MANY_BACKGROUND_LABELS: f64 = 100.0;

#[derive(Serialize, Deserialize)]
struct Screen {
    vocabulary: Arc<Vocabulary>,
    coefficients: Coefficients,
    /// The share of the points that have a lead above the `bar`.
    top: f64,
    bar: f64,
}

impl Storable for Screen {
    fn tables_mut(&mut self) -> Vec<&mut TermTable> {
        self.coefficients.by_term.iter_mut().collect()
    }
}

/// Collective.
pub(in crate::learn::methods) fn screen(problem: Problem, store: &Store) -> Result<Screening> {
    let Problem { graph, config, given } = problem;
    let worker = graph.worker;
    let mut parts = parts(graph, &rules(config, &graph.families));
    let can_screen = parts.has_terms() && given.lanes > 1 && !config.encoder.has_descriptions();
    let Some(background) = given.background.filter(|_| can_screen) else { return Ok(Screening::default()) };
    let may_be_rare =
        graph.all_points >= LEAST_POINTS && config.background.share.value().is_none_or(|share| share > 1.0 - RARE_RANK);
    let has_few_labels = given.counts[0][background] < MANY_BACKGROUND_LABELS;
    if !may_be_rare && (given.sparse_background().is_some() || !has_few_labels) {
        return Ok(Screening::default());
    }
    worker.progress.say("ranking a sample");
    let sample = Sample::draw(problem, &parts)?;
    let gathered = gather(problem, store, &sample, &mut parts, None, Some(background))?;
    let fitted = gathered.map(|gathered| Screen::fit(gathered, background)).transpose()?.flatten();
    let rank = worker.team.from_root(|| Ok(fitted.as_ref().map(|(_, rank)| *rank)))?;
    let Some(rank) = rank.filter(|rank| 1.0 - given.shares(0)[background] >= OVERSAMPLED * rank) else {
        return Ok(Screening::default());
    };
    if !may_be_rare || rank > RARE_RANK {
        return Ok(Screening { needs_stand_ins: has_few_labels, shortlist: None });
    }
    worker.progress.say("looking for near misses");
    let screen = send_to_processes(worker, fitted.map(|(screen, _)| screen))?;
    let screen = worker.team.per_process(|| Ok(screen.expect("the first worker has fitted it")))?;
    let size = unlabelled_points(problem, &parts) as f64;
    let [top, rest] = [screen.top, 1.0 - screen.top].map(|share| share * graph.all_points as f64);
    let top_share = (size / 2.0 / top).min(1.0);
    let rest_share = ((size - top_share * top) / rest).min(1.0);
    let rows = screen.top_rows(problem, store, &parts, background, top_share)?;
    Ok(Screening { needs_stand_ins: true, shortlist: Some(Shortlist { rows, top_share, rest_share }) })
}

impl Screen {
    /// Also gives the classes' rank. None if the sample has no terms, no held-back label or no other point.
    fn fit(Gathered { training, corpus, .. }: Gathered, background: ClassId) -> Result<Option<(Self, f64)>> {
        let Some(corpus) = corpus.filter(|corpus| corpus.vocabulary.rows() > 0) else { return Ok(None) };
        let (mut lanes, leads) = ridge_leads(&training, &corpus, None, background)?;
        let mut open = Vec::from_iter(training.open_rows().map(|row| leads[0][row].lead));
        open.sort_unstable_by(|a, b| b.total_cmp(a));
        let Some(median) = median_held_back(&training, &leads, background).filter(|_| !open.is_empty()) else {
            return Ok(None);
        };
        let rank = (open.partition_point(|&lead| lead > median) + 1) as f64 / (open.len() + 1) as f64;
        let top = (TOP_RANKS * rank).clamp(LEAST_TOP, 0.5);
        let bar = open[(top * open.len() as f64) as usize];
        Ok(Some((Self { vocabulary: corpus.vocabulary, coefficients: lanes.swap_remove(0), top, bar }, rank)))
    }

    /// The rows of this worker's points that are above the bar, of a random `share` of all.
    fn top_rows(
        &self,
        Problem { graph, given, .. }: Problem,
        store: &Store,
        parts: &Parts,
        background: ClassId,
        share: f64,
    ) -> Result<Vec<usize>> {
        let texts = TextTables::open(graph, store);
        let mut terms = Terms::default();
        let mut scores = vec![0.0; given.classes.len()];
        let mut rows = Vec::new();
        for shard in &graph.shards {
            let mut reader = ShardReader::open(graph, store, shard, parts, &texts)?;
            let hashes = shard.points.hashes_of(0..shard.len())?;
            for point in (0..shard.len()).filter(|&point| is_drawn(hashes[point], share)).map(PointId::new) {
                self.vocabulary.weigh(&reader.read(point)?.evidence(), &mut terms);
                scores.fill(0.0);
                self.coefficients.score(&terms.values, unit_factor(terms.squared_length), &[], &mut scores);
                if lead(&scores, background) > self.bar {
                    rows.push(shard.row_of(point));
                }
            }
        }
        Ok(rows)
    }
}
