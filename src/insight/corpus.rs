//! A store with or without results, and the lookups that every view of it makes.

use super::function_words::is_function_word;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, PointId, ShardId};
use crate::config::Config;
use crate::engine::Shard;
use crate::formats::pages::Preview;
use crate::formats::tables::LabelForm;
use crate::ingest::build::key_of;
use crate::ingest::crawl;
use crate::learn::labels::StoredLabel;
use crate::model::coding::Coding;
use crate::results::Solution;
use crate::runtime::worker::Worker;
use crate::store::codec::hash;
use crate::store::patch::{self, View};
use crate::store::points::Points;
use crate::store::{Access, FamilySource, Relation, Settings, Status, Store, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::path::Path;

const MOST_TITLE_WORDS: usize = 12;

pub(crate) struct Corpus<'a> {
    pub worker: Worker<'a>,
    pub store: Store,
    pub config: Config,
    /// None while the store has never had labels.
    pub results: Option<Solution>,
}

/// Where a point is in a store without patches. Positions are in the order of the points' hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub shard: u32,
    pub row: u32,
}

impl Position {
    pub fn shard(self) -> ShardId {
        ShardId::new(self.shard as usize)
    }

    pub fn of(shard: &Shard, row: usize) -> Self {
        Self { shard: shard.number.index() as u32, row: row as u32 }
    }
}

/// What a person needs to recognise a point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PointSummary {
    pub id: String,
    /// Both are empty for a point that is no page.
    pub title: String,
    pub excerpt: String,
    pub label: Option<String>,
    pub verdict: Verdict,
    /// The classes of its own label in the last finished solve.
    pub given: Vec<String>,
}

impl PointSummary {
    /// The one form that a point has in any answer.
    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id,
            "label": self.label,
            "confidence": self.verdict.shown_confidence().map(|confidence| (confidence * 1e4).round() / 1e4),
            "status": self.verdict.status().name(),
            "given": self.given,
            "title": self.title,
            "excerpt": self.excerpt,
        })
    }
}

impl<'a> Corpus<'a> {
    /// The last commit, without the labels that wait. Collective.
    pub fn open(worker: Worker<'a>, folder: &Path) -> Result<Self> {
        Self::of(worker, Store::open(worker, folder, Access::Read)?)
    }

    pub fn of(worker: Worker<'a>, store: Store) -> Result<Self> {
        let results = Solution::of(&store)?;
        let config = Settings::stored(&store)?.config;
        Ok(Self { worker, store, config, results })
    }

    /// The same with plain arrays, for sweeps and [`Position`]s. Any patches are merged in temporary files. Collective.
    pub fn folded(&self) -> Result<Self> {
        let mut store = self.store.fork();
        patch::fold(self.worker, &mut store, self.results.as_ref().map(Solution::widths))?;
        Ok(Self { worker: self.worker, store, config: self.config.clone(), results: self.results.clone() })
    }

    /// The solution, if it can tell points apart. With one class, it only repeats that class.
    pub fn model(&self) -> Option<&Solution> {
        self.results.as_ref().filter(|solution| solution.classes.len() >= 2)
    }

    pub fn view(&self) -> View<'_> {
        View::new(self.worker, &self.store, self.results.as_ref().map(Solution::widths).unwrap_or_default())
    }

    pub fn has_pages(&self) -> bool {
        self.store.metadata.families.iter().any(|family| family.source == FamilySource::PageWords)
    }

    pub fn noun(&self) -> &'static str {
        if self.has_pages() { "page" } else { "point" }
    }

    /// Whether a label names classes. Numbers and labels with parts do not.
    pub fn has_named_classes(&self) -> bool {
        self.config.label_form() == LabelForm::Classes
    }

    /// The classes that a label can name, each with its number of points if a point has only one.
    pub fn class_sizes(&self) -> Vec<(String, Option<u64>)> {
        let (true, Some(solution)) = (self.has_named_classes(), &self.results) else { return Vec::new() };
        let coding = &solution.decider.coding;
        let has_sizes = self.model().is_some() && *coding == Coding::Classes;
        let names = coding.outcomes(&solution.classes).into_iter().enumerate();
        names.map(|(class, name)| (name, has_sizes.then(|| solution.census.classes[class]))).collect()
    }

    /// The families that have regions, and that the config does not leave out.
    pub fn families_in_use(&self) -> Vec<FamilyId> {
        let families = self.store.metadata.families.with_ids();
        let used = families.filter(|(_, family)| family.memberships > 0 && self.config.family(family).weight > 0.0);
        used.map(|(number, _)| number).collect()
    }

    /// What the point with this id is found by.
    pub fn key(&self, id: &str) -> Vec<u8> {
        key_of(&self.store.metadata, id).into_owned().into_bytes()
    }

    /// Puts the first worker's questions to their owners. The other workers get no answers. Collective.
    pub fn ask<Q: Serialize + DeserializeOwned + Clone, A: Serialize + DeserializeOwned>(
        &self,
        questions: &[Q],
        owner: impl Fn(&Q) -> usize,
        answer: impl FnMut(&Q) -> Result<A>,
    ) -> Result<Vec<A>> {
        self.worker.ask(if self.worker.team.is_root() { questions } else { &[] }, owner, answer)
    }

    /// The same, for questions about the points at these positions. `answer` gets a point's key. Collective.
    pub fn ask_at<A: Serialize + DeserializeOwned>(
        &self,
        positions: &[Position],
        mut answer: impl FnMut(&[u8]) -> Result<A>,
    ) -> Result<Vec<A>> {
        let placement = self.view().placement;
        self.ask(
            positions,
            |position| placement.owner(position.shard()),
            |position| {
                answer(Points::open(&self.store, position.shard()).name(PointId::new(position.row as usize))?.key)
            },
        )
    }

    /// The points with the first worker's keys, or none where there is no such point. Collective.
    pub fn find_all(&self, keys: &[Vec<u8>]) -> Result<Vec<Option<PointSummary>>> {
        let view = self.view();
        self.ask(keys, |key| view.owner_of(key), |key| self.find(key))
    }

    /// Only for the key's owner.
    pub fn find(&self, key: &[u8]) -> Result<Option<PointSummary>> {
        self.view().point(key)?.map(|point| self.describe(key, point.id)).transpose()
    }

    /// For a point that is known to exist. Only for the key's owner.
    pub fn summary_of(&self, key: &[u8]) -> Result<PointSummary> {
        let point = self.view().point(key)?.unwrap_or_default();
        self.describe(key, point.id)
    }

    fn describe(&self, key: &[u8], id: String) -> Result<PointSummary> {
        let view = self.view();
        let shard = view.placement.shard_of(hash(key));
        let Preview { mut title, excerpt } = crawl::preview(&self.store, shard, key)?;
        if title.is_empty() {
            title = title_of(&crawl::title_words(&self.store, shard, key)?);
        }
        let stored = view.get(Relation::LABELS, key)?;
        let rows = stored.iter().flat_map(|label| StoredLabel::decode(label).rows());
        let given = rows.map(|(class, _)| class.to_owned()).collect();
        let mut summary = PointSummary { id, title, excerpt, label: None, verdict: Verdict::default(), given };
        let Some(solution) = &self.results else { return Ok(summary) };
        let outcome = view.outcome(key)?;
        if self.model().is_some() || outcome.verdict.status() == Status::Given {
            summary.verdict = outcome.verdict;
        }
        if let Some(class) = summary.verdict.class() {
            let coded = solution.decider.coding.spell(&outcome.log_ratios);
            summary.label = coded.or_else(|| solution.classes.get(class.index()).cloned());
        }
        Ok(summary)
    }

    /// A point's vectors, each with its family. Only for the key's owner.
    pub fn vectors(&self, key: &[u8]) -> Result<Vec<(FamilyId, Vec<f32>)>> {
        self.view().vectors(key)
    }

    /// A region's name for people to read.
    pub fn readable<'n>(&self, family: FamilyId, name: &'n str) -> Cow<'n, str> {
        match digits(name) {
            Some(count) if self.is_of_words(family) => format!("{count}-digit number").into(),
            _ => name.into(),
        }
    }

    /// Whether a region's name says nothing to a reader, like `the`, or the letter that an apostrophe leaves.
    pub fn is_stop_word(&self, family: FamilyId, name: &str) -> bool {
        self.is_of_words(family) && (name.len() <= 1 || is_function_word(name))
    }

    pub fn is_number(&self, family: FamilyId, name: &str) -> bool {
        self.is_of_words(family) && digits(name).is_some()
    }

    fn is_of_words(&self, family: FamilyId) -> bool {
        self.store.metadata.families[family].source == FamilySource::PageWords
    }
}

/// A page's words keep only the length of a number.
fn digits(word: &str) -> Option<usize> {
    word.strip_prefix('#')?.parse().ok()
}

/// A title from its words, for a page without a preview. The main heading follows the title and often repeats it.
fn title_of(words: &str) -> String {
    let words: Vec<&str> = words.split_whitespace().take(2 * MOST_TITLE_WORDS).collect();
    let repeat = (2..words.len()).find(|&start| words[start..].starts_with(&words[..2]));
    let spelt = |word: &&str| digits(word).map_or_else(|| (*word).to_owned(), |count| "#".repeat(count));
    let kept: Vec<String> = words.iter().take(repeat.unwrap_or(usize::MAX).min(MOST_TITLE_WORDS)).map(spelt).collect();
    kept.join(" ")
}
