//! How a fitted method scores points that come later.

use crate::base::document::KeptText;
use crate::base::ids::{FamilyId, RegionId};
use crate::config::ExpertKind;
use crate::model::score_formula::Membership;
use crate::store::{Family, FamilySource};

/// All that is known of one point.
#[derive(Default)]
pub(crate) struct Evidence<'a> {
    /// Only regions that the last full solve knew, unless the method keeps them current.
    pub memberships: &'a [Membership<'a>],
    /// Each with its family.
    pub vectors: &'a [(FamilyId, Vec<f32>)],
    /// A page's first words in their order, title first, with spaces between them. Empty for any other point.
    pub lead: &'a str,
    /// A page's start as it was written, if the scorer [reads texts](Scorer::reads_texts).
    pub text: Option<&'a KeptText>,
    /// Whether the store holds the point, which is then in its own neighbourhood too.
    pub is_stored: bool,
    /// How many more distinct words a page's body has, for which there is no region.
    pub unseen_words: usize,
}

/// The family of the words in the pages' bodies.
pub(crate) fn body_family(families: &[Family]) -> Option<FamilyId> {
    families
        .iter()
        .position(|family| family.source == FamilySource::PageWords && family.name == "body")
        .map(FamilyId::new)
}

/// What something about a point that is no membership adds to each class's score.
pub(crate) struct FeatureScores {
    pub expert: ExpertKind,
    /// In plain words.
    pub name: String,
    pub scores: Vec<f64>,
}

/// What a scorer makes of a point.
pub(crate) struct Scored {
    pub scores: Vec<f64>,
    pub novelty: Option<f64>,
}

/// Scores single points against a stored solution, for updates, predictions and explanations.
pub(crate) trait Scorer {
    /// The point's log probabilities plus any constant, or none if nothing speaks of it. `visit` gets each
    /// membership's position and what it adds to them.
    fn score(&self, point: &Evidence, visit: &mut dyn FnMut(usize, &[f64])) -> Option<Vec<f64>>;

    /// From 0 to 1, if the method measures how unlike the labelled points a point is.
    fn novelty(&self, _: &Evidence) -> Option<f64> {
        None
    }

    /// Both of those, for a caller that needs no reasons.
    fn judge(&self, point: &Evidence) -> Option<Scored> {
        Some(Scored { scores: self.score(point, &mut |_, _| {})?, novelty: self.novelty(point) })
    }

    /// What each expert adds to the scores, if the method pools some.
    fn experts(&self, _: &Evidence) -> Vec<(ExpertKind, Vec<f64>)> {
        Vec::new()
    }

    /// The reasons for the scores that are not among the point's memberships.
    fn features(&self, _: &Evidence) -> Vec<FeatureScores> {
        Vec::new()
    }

    fn reads_texts(&self) -> bool {
        false
    }

    /// Whether it also reads the counts of a text's markup.
    fn reads_markup(&self) -> bool {
        self.reads_texts()
    }

    fn reads_leads(&self) -> bool {
        true
    }

    /// Whether a membership in this region can change a score. A model file keeps only the regions that can.
    fn reads(&self, _region: RegionId) -> bool {
        true
    }

    /// Whether the point is unreached unless a path leads to it from a label.
    fn needs_path(&self, _: &Evidence) -> bool {
        false
    }

    /// Whether a region of links holds means over its members. A new point then joins its neighbours' regions, and hands
    /// their means on to its own.
    fn averages_regions(&self) -> bool {
        false
    }
}

/// A scorer that the threads of a process can share.
pub(crate) type SharedScorer = Box<dyn Scorer + Send + Sync>;
