//! What the choice of suggestions needs to know of a point, beside its likeness to others.

use crate::base::error::Result;
use crate::base::ids::ClassId;
use crate::insight::corpus::{Corpus, Position};
use crate::learn::duplicates::{Signature, StoredGroups};
use crate::store::codec::hash;
use crate::store::{Relation, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Traits {
    /// An inferred point has a label of its own if its regions have overturned that.
    pub has_label: bool,
    /// Its group of near duplicates.
    pub group: Option<u64>,
    /// Of its regions, if no solve made such groups.
    pub signature: Option<Signature>,
    pub regions: usize,
    /// Given or guessed. Before there are classes, its cluster.
    pub class: usize,
}

/// The class of unfamiliar pages. Their guessed class may have many labels, but none of those speaks for them.
pub(super) const UNFAMILIAR: usize = usize::MAX;

impl Traits {
    /// Only the first worker gets them. Collective.
    pub fn of(corpus: &Corpus, positions: &[Position]) -> Result<Vec<Self>> {
        let view = corpus.view();
        let has_groups = corpus.results.as_ref().is_some_and(|solution| solution.duplicates > 0);
        let tells_unfamiliar = corpus.model().is_some_and(|solution| solution.fit.tells_unfamiliar);
        let class_of = |verdict: Verdict| match verdict.class() {
            _ if tells_unfamiliar && verdict.is_unfamiliar() => UNFAMILIAR,
            class => class.map_or(0, ClassId::index),
        };
        corpus.ask_at(positions, |key| {
            let links = view.point(key)?.unwrap_or_default().links;
            let hashes = links.iter().map(|link| hash(bytemuck::bytes_of(&link.region)) as u32);
            let outcome = corpus.model().map(|_| view.outcome(key)).transpose()?;
            Ok(Self {
                has_label: view.get(Relation::LABELS, key)?.is_some(),
                group: StoredGroups::open(&corpus.store, view.placement.shard_of(hash(key))).group(hash(key))?,
                signature: (!has_groups).then(|| Signature::of(hashes)),
                regions: links.len(),
                class: outcome.map_or(0, |outcome| class_of(outcome.verdict)),
            })
        })
    }
}
