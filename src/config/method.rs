//! The methods' names, and what each can do. Outside `learn`, this is the only file that tells them apart.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Method {
    Pooled,
    Propagation,
    CoTraining,
    CoEm,
    BayesianCoTraining,
    FisherKernel,
    Logistic,
    Continuous,
    NaiveBayes,
    GaussianMixture,
    ViewRegions,
    Harmonic,
    LabelTree,
    Selection,
}

/// The method that `--lambda` selects in place of the default.
pub(super) const PROPAGATION: Method = Method::Propagation;

/// What other folders may ask of a method.
#[derive(Clone, Copy, Default)]
pub(crate) struct Abilities {
    /// Its labels may be numbers.
    pub takes_numbers: bool,
    /// Its labels have parts, which are linked in a tree.
    pub takes_parts: bool,
    /// It can add a class for the points of no given class.
    pub takes_background: bool,
    pub takes_region_weights: bool,
    /// It reads each page's first words in their order.
    pub reads_leads: bool,
    /// It has no model for a family of words.
    pub needs_free_regions: bool,
    /// Its stored model is a `ScoreFormula`, the update rules of propagation.
    pub stores_formula: bool,
    /// A point may have several classes.
    pub takes_several_classes: bool,
    /// It can describe a background class by links or vectors, and not only by words.
    pub takes_any_background: bool,
    /// Its stored model has `FamilyRules`, and updates keep every region's total and depth current.
    pub keeps_region_depths: bool,
    /// `pool.penalty` and `pool.damping` are worth a search.
    pub has_ridges_and_walks: bool,
    /// It leaves the choice of how many neighbours a vector's region has to propagation.
    pub borrows_neighbours: bool,
    /// An update cannot repair its solution around the changes.
    pub needs_full_solves: bool,
    /// Held-back labels choose how many neighbours a vector's region has.
    pub chooses_neighbours: bool,
    /// `parametric.eta` balances its parametric regions against the free ones.
    pub has_eta: bool,
    /// `labels.lambda` and `labels.doubt` are worth a search.
    pub has_lambda: bool,
    /// It can do without any one of its families.
    pub may_drop_families: bool,
}

impl Method {
    /// Whether a key of the config, given as the path of its names, can have an effect under this method.
    pub(super) fn reads(self, path: &[String]) -> bool {
        let propagates = self.abilities().stores_formula;
        let pools = self == Self::Pooled;
        match (path[0].as_str(), path.get(1).map_or("", String::as_str)) {
            ("pool", "multi_label") | ("words", "least_pages") | ("background", "class" | "share") | (_, "") => true,
            ("pool" | "encoder", _) | ("update", "new_labels") => pools,
            ("words", "sweeps" | "most_components" | "labels_per_component" | "least_lead")
            | ("update", "tolerance" | "label_tolerance")
            | ("background", _) => propagates,
            ("labels" | "regions" | "words", _)
            | ("solver", "relative_tolerance" | "small_graph_acceleration" | "precision")
            | ("decision", "least_labels_to_switch")
            | ("tune", "lambdas_per_point")
            | ("vectors", "most_memberships" | "least_labels" | "least_folds") => !pools,
            ("parametric", _) => self.abilities().has_eta,
            ("harmonic", _) => self == Self::Harmonic,
            ("tree", _) => self == Self::LabelTree,
            ("selection", _) => self == Self::Selection,
            ("views", _) => matches!(self, Self::CoTraining | Self::CoEm | Self::BayesianCoTraining),
            ("co_training", _) => self == Self::CoTraining,
            ("co_em", _) => self == Self::CoEm,
            ("bayesian", _) => self == Self::BayesianCoTraining,
            ("fisher", _) => self == Self::FisherKernel,
            ("logistic", _) => self == Self::Logistic,
            ("continuous", _) => self == Self::Continuous,
            _ => true,
        }
    }

    pub fn abilities(self) -> Abilities {
        let none = Abilities::default();
        let propagates =
            Abilities { takes_region_weights: true, stores_formula: true, keeps_region_depths: true, ..none };
        // A repair does not know the update rules for numbers and trees.
        let coded = Abilities { needs_free_regions: true, needs_full_solves: true, ..propagates };
        match self {
            Self::Pooled => Abilities {
                takes_several_classes: true,
                takes_any_background: true,
                keeps_region_depths: true,
                has_ridges_and_walks: true,
                borrows_neighbours: true,
                takes_background: true,
                takes_region_weights: true,
                reads_leads: true,
                may_drop_families: true,
                ..none
            },
            Self::Propagation => Abilities {
                takes_background: true,
                chooses_neighbours: true,
                has_lambda: true,
                may_drop_families: true,
                ..propagates
            },
            Self::Harmonic => Abilities { takes_numbers: true, ..coded },
            Self::LabelTree => Abilities { takes_parts: true, ..coded },
            Self::NaiveBayes | Self::GaussianMixture | Self::ViewRegions => {
                Abilities { takes_region_weights: true, has_eta: true, has_lambda: true, ..none }
            }
            Self::Selection => Abilities { may_drop_families: true, ..none },
            Self::CoTraining
            | Self::CoEm
            | Self::BayesianCoTraining
            | Self::FisherKernel
            | Self::Logistic
            | Self::Continuous => none,
        }
    }
}
