//! From a page to its outcome.

use super::answer::Answer;
use super::lookup::{RowSorter, RowTable, key_of};
use super::model::{Description, Model};
use crate::base::byte_runs::SpacedWords;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, RegionId};
use crate::config::Config;
use crate::formats::pages::{Capture, Content};
use crate::ingest::crawl::LonePage;
use crate::learn::labels::LabelLookup;
use crate::learn::methods::{Evidence, SharedScorer, scorer_from};
use crate::model::score_formula::{Membership, RegionState, ScoreFormula};
use crate::results::Solution;
use crate::runtime::worker::Worker;
use crate::store::Store;
use crate::store::codec::hash;
use crate::store::patch::{Link, Outcome};
use crate::update::values::{given, inferred};
use hashbrown::HashSet;
use std::cell::RefCell;
use std::sync::Arc;

/// Labels unseen points as `predict` would if it were given each alone, but for the links that lead to them.
///
/// A *row* is a region's position in the model's arrays.
pub(crate) struct Labeller {
    pub description: Description,
    scorer: SharedScorer,
    formula: Option<ScoreFormula>,
    rows: RowTable,
    /// The row after each family's last.
    family_ends: Vec<u32>,
    ids: Vec<u32>,
    reached: Vec<u8>,
    /// One row of zeros if the model keeps no states.
    states: Vec<f32>,
    templates: HashSet<u64>,
}

thread_local! {
    static SORTER: RefCell<RowSorter> = RefCell::default();
}

impl Labeller {
    pub fn new(model: Model) -> Result<Self> {
        let Model { description, name_hashes, ids, reached, mut states, templates, method } = model;
        let solution = &description.solution;
        let scorer = scorer_from(solution, &method)?;
        drop(method);
        let mut rows = RowTable::with_capacity(name_hashes.len());
        let mut family_ends = Vec::new();
        let mut start = 0;
        for (family, count) in description.sizes.regions.with_ids() {
            for row in start..start + count {
                rows.insert(key_of(family, name_hashes[row as usize]), row);
            }
            start += count;
            family_ends.push(start);
        }
        if states.is_empty() {
            states.resize(solution.widths().region, 0.0);
        }
        let formula = solution.formula()?;
        let templates = templates.into_iter().collect();
        Ok(Self { description, scorer, formula, rows, family_ends, ids, reached, states, templates })
    }

    /// The labeller of a solved store, which each process's threads share. It outlives the store. Collective.
    pub fn of_store(worker: Worker, store: &Store, solution: &Solution, config: &Config) -> Result<Arc<Self>> {
        let model = Model::of_store(worker, store, solution, config)?;
        worker.team.per_process(|| Self::new(model.expect("the first thread has the model")))
    }

    /// `is_file` says that the page is a saved file. A capture without a page is unreached.
    pub fn page(&self, capture: &Capture, is_file: bool) -> Outcome {
        let Content::Page(page) = &capture.content else { return self.unreached() };
        let mut rows = Vec::with_capacity(page.body.len() / 4);
        let mut memberships = Vec::new();
        let mut lead = String::new();
        let mut unseen_words = 0;
        if let Some(rules) = &self.description.page_rules {
            let lone = LonePage { page, address: &capture.address, is_file };
            let words = rules.derive(lone, &self.templates, &mut |family, name| rows.extend(self.row_of(family, name)));
            let own_rows = rows.len();
            unseen_words = self.rows.find_words(words.family, &words.body, &mut rows);
            lead = words.lead;
            memberships = self.distinct_memberships(&rows);
            if rules.counts_repeats(words.family) {
                self.count_repeats(&rows[own_rows..], words.family, &mut memberships);
            }
        }
        let mut cells = page.attributes.iter().map(String::as_str);
        for schema in &self.description.attributes.0 {
            schema.derive(cells.by_ref(), |name, weight| {
                if let Some(row) = self.row_of(schema.family, name) {
                    rows.push(row);
                    memberships.push(self.membership(schema.family, row, weight));
                }
            });
        }
        let text = page.text.as_deref();
        self.outcome(
            &Evidence { memberships: &memberships, lead: &lead, text, unseen_words, ..Evidence::default() },
            &rows,
        )
    }

    /// In the order of their regions, each with a weight of 1.
    fn distinct_memberships(&self, rows: &[u32]) -> Vec<Membership<'_>> {
        let mut memberships = Vec::with_capacity(rows.len());
        let mut family = 0;
        SORTER.with_borrow_mut(|sorter| {
            sorter.each_distinct(rows, self.ids.len(), |row| {
                while self.family_ends[family] <= row {
                    family += 1;
                }
                memberships.push(self.membership(FamilyId::new(family), row, 1.0));
            });
        });
        memberships
    }

    /// Weighs the `memberships` in this `family` by how often their rows come.
    fn count_repeats(&self, rows: &[u32], family: FamilyId, memberships: &mut [Membership]) {
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        let of_family = memberships.iter_mut().filter(|membership| membership.family() == family);
        for (membership, repeats) in of_family.zip(rows.chunk_by(|a, b| a == b)) {
            membership.weight = repeats.len() as f32;
        }
    }

    /// The distinct words of the page's body that the model lacks.
    pub fn unseen_words(&self, capture: &Capture, is_file: bool) -> Vec<String> {
        let (Some(rules), Content::Page(page)) = (&self.description.page_rules, &capture.content) else {
            return Vec::new();
        };
        let words =
            rules.derive(LonePage { page, address: &capture.address, is_file }, &self.templates, &mut |_, _| {});
        let unseen = SpacedWords::of(&words.body).filter(|word| self.row_of(words.family, word).is_none());
        let unseen = std::collections::BTreeSet::from_iter(unseen);
        unseen.into_iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
    }

    /// The label, confidence and status that the results table would show.
    pub fn answer(&self, outcome: &Outcome, min_confidence: Option<f64>) -> Result<Answer> {
        Answer::new(outcome, &self.description.solution, min_confidence)
    }

    #[inline]
    fn row_of(&self, family: FamilyId, name: &[u8]) -> Option<u32> {
        self.rows.get(key_of(family, hash(name)))
    }

    #[inline]
    fn membership(&self, family: FamilyId, row: u32, weight: f32) -> Membership<'_> {
        let state = match self.description.sizes.state_width {
            0 => &self.states[..],
            width => &self.states[row as usize * width..][..width],
        };
        Membership { region: RegionId::new(family, self.ids[row as usize]), weight, state: RegionState(state) }
    }

    fn outcome(&self, evidence: &Evidence, rows: &[u32]) -> Outcome {
        let Description { solution, labelled_regions, .. } = &self.description;
        if !labelled_regions.is_empty() {
            let link = |&Membership { region, weight, .. }: &Membership| Link { region, weight };
            let links: Vec<Link> = evidence.memberships.iter().map(link).collect();
            if let Some(label) = LabelLookup::with_regions(&solution.classes, labelled_regions).of_regions(&links) {
                return given(&label, evidence.memberships, 0, self.formula.as_ref(), &solution.decider);
            }
        }
        if self.scorer.needs_path(evidence) && rows.iter().all(|&row| self.reached[row as usize] == 0) {
            return self.unreached();
        }
        match self.scorer.judge(evidence) {
            Some(scored) => inferred(scored, 0, &solution.decider),
            None => self.unreached(),
        }
    }

    fn unreached(&self) -> Outcome {
        Outcome::unreached(self.description.solution.classes.len())
    }
}
