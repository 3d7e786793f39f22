//! Keeps one class at a chosen recall, precision or count, and says what that is expected to achieve.
//!
//! A cut ranks all points by the chance of its class, whichever class is likeliest.

use super::decision::{Curve, CurvePoint, log_odds};
use super::ranking::Ranking;
use super::{Fit, Solution, Summary, counted};
use crate::base::error::{Error, Result};
use crate::formats::write::printable;
use crate::model::coding::Coding;
use crate::runtime::worker::Worker;
use crate::store::Store;
use crate::store::patch::{Decided, View};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Recall(f64),
    Precision(f64),
    Top(u64),
    TopShare(f64),
}

/// Which rows are wanted: all, those with some labels, or those above a cut for one class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Wanted {
    pub only: Vec<String>,
    pub target: Option<Target>,
}

#[derive(Clone, Debug)]
pub(crate) struct Cut {
    pub name: String,
    /// Its place among the coding's outcomes.
    pub class: usize,
    target: Target,
    is_of_sets: bool,
    /// The least [key](Self::key) that is kept.
    least: u64,
    pub expected: Option<CurvePoint>,
    has_doubtful_labels: bool,
}

/// A number that sorts as the score does.
fn ordered(score: f32) -> u64 {
    let bits = (score + 0.0).to_bits();
    u64::from(if bits >> 31 == 1 { !bits } else { bits | 1 << 31 }) << 32
}

fn score_of(key: u64) -> f32 {
    let bits = (key >> 32) as u32;
    f32::from_bits(if bits >> 31 == 1 { bits & !(1 << 31) } else { !bits })
}

impl Wanted {
    /// Refuses a class that the solution lacks.
    pub fn check(&self, solution: &Solution) -> Result<()> {
        let coding = &solution.decider.coding;
        if matches!(coding, Coding::Numbers(_)) && !self.only.is_empty() {
            return Err(Error::input("--only is for classes, and these labels are numbers"));
        }
        let classes = coding.outcomes(&solution.classes);
        match self.only.iter().find(|class| !classes.contains(class)) {
            Some(unknown) => {
                Err(Error::input(format_args!("there is no class {unknown:?}; the classes are {classes:?}")))
            }
            None => Ok(()),
        }
    }

    /// A cut for the top must then be [settled](Cut::settle).
    pub fn cut(&self, solution: &Solution) -> Result<Option<Cut>> {
        self.check(solution)?;
        match (self.target, &self.only[..]) {
            (None, _) => Ok(None),
            (Some(target), [class]) => Cut::new(solution, class, target).map(Some),
            _ => Err(Error::input("--recall, --precision and --top need exactly one --only CLASS")),
        }
    }
}

/// The rows of a store that are wanted.
pub(crate) struct Selection {
    only: Vec<String>,
    pub cut: Option<Cut>,
}

impl Selection {
    /// The first worker's wish counts. Collective.
    pub fn of_store(worker: Worker, store: &Store, solution: &Solution, wanted: &Wanted) -> Result<Self> {
        let wanted = worker.team.from_root(|| Ok(wanted.clone()))?;
        let mut cut = wanted.cut(solution)?;
        if let Some(cut) = cut.as_mut().filter(|cut| cut.needs_ranking()) {
            let view = View::new(worker, store, solution.widths());
            let mut ranking = Ranking::new(worker.memory)?;
            for shard in view.placement.own_shards() {
                view.walk_outcomes(shard, |point, decided| ranking.push(cut.key(decided, point.hash)))?;
            }
            cut.settle(worker, solution, &ranking)?;
        }
        Ok(Self { only: wanted.only, cut })
    }

    pub fn keeps_all(&self) -> bool {
        self.only.is_empty()
    }

    /// The class, if only one is wanted.
    pub fn class(&self) -> Option<&str> {
        self.only.first().filter(|_| self.only.len() == 1).map(String::as_str)
    }

    pub fn keeps(&self, solution: &Solution, decided: Decided, hash: u64) -> bool {
        if let Some(cut) = &self.cut {
            return cut.keeps(decided, hash);
        }
        if self.keeps_all() {
            return true;
        }
        let is_wanted = |class: &str| self.only.iter().any(|wanted| wanted == class);
        decided.verdict.class().is_some_and(|class| match solution.decider.coding.spell(decided.log_ratios) {
            Some(spelt) => spelt.split(';').any(is_wanted),
            None => is_wanted(&solution.classes[class]),
        })
    }
}

impl Solution {
    /// What each cut for this class is expected to achieve. None if too few labels were held back to show it.
    pub fn curve(&self, class: &str) -> Option<&Curve> {
        self.decider.curves.get(self.classes.iter().position(|name| name == class)?)
    }
}

impl Cut {
    /// Refuses a recall or a precision that the labels cannot show.
    pub fn new(solution: &Solution, name: &str, target: Target) -> Result<Self> {
        let coding = &solution.decider.coding;
        let class = coding.outcomes(&solution.classes).iter().position(|class| class == name);
        let is_of_sets = matches!(coding, Coding::Sets(_));
        let Some(class) = class.filter(|_| is_of_sets || (*coding == Coding::Classes && solution.classes.len() > 1))
        else {
            return Err(Error::input("a cut needs one of at least two classes, and labels without parts"));
        };
        let expected = match target {
            Target::Recall(_) | Target::Precision(_) if is_of_sets => {
                return Err(Error::input("with --multi-label, only --top can cut"));
            }
            Target::Recall(share) => Some(reaching(solution, name, share, false)?),
            Target::Precision(share) => Some(reaching(solution, name, share, true)?),
            Target::Top(_) | Target::TopShare(_) => None,
        };
        let least = expected.map_or(u64::MAX, |point| ordered(point.score));
        let has_doubtful_labels = solution.curve(name).is_some_and(|curve| curve.is_of_doubtful);
        Ok(Self { name: name.to_owned(), class, target, is_of_sets, least, expected, has_doubtful_labels })
    }

    pub fn needs_ranking(&self) -> bool {
        matches!(self.target, Target::Top(_) | Target::TopShare(_))
    }

    /// Places a cut for the top, from the keys of each worker's points. Collective.
    pub fn settle(&mut self, worker: Worker, solution: &Solution, ranking: &Ranking) -> Result<()> {
        let count = match self.target {
            Target::Top(count) => count,
            Target::TopShare(share) => (share * worker.total(ranking.count())? as f64 - 1e-6).ceil() as u64,
            Target::Recall(_) | Target::Precision(_) => return Ok(()),
        };
        self.least = ranking.least_of_top(worker, count)?.max(1);
        self.expected = solution.curve(&self.name).and_then(|curve| curve.at(score_of(self.least)));
        Ok(())
    }

    /// Sorts as the class's chance does, and equal chances by the `hash`. It is 0 for an unreached point.
    #[inline]
    pub fn key(&self, decided: Decided, hash: u64) -> u64 {
        if decided.verdict.class().is_none() {
            return 0;
        }
        let ratios = decided.log_ratios;
        let score = if self.is_of_sets {
            log_odds(&[ratios[self.class + 1], ratios[0]], 0)
        } else {
            log_odds(ratios, self.class)
        };
        ordered(score as f32) | u64::from(hash as u32)
    }

    #[inline]
    pub fn keeps(&self, decided: Decided, hash: u64) -> bool {
        self.key(decided, hash) >= self.least
    }

    /// What is expected of the kept points that have no label of their own.
    pub fn expectation(&self) -> String {
        match self.expected {
            Some(CurvePoint { recall, .. }) if self.has_doubtful_labels => format!(
                "recall at least {:.2}: the labels are doubtful cases, so only an audit shows the true recall and precision",
                recall.low
            ),
            Some(CurvePoint { recall, precision: Some(precision), .. }) => {
                format!("precision {precision}, recall {recall}, by the held-back labels")
            }
            Some(CurvePoint { recall, .. }) => format!("recall {recall}; no label shows the precision"),
            None => "nothing: no held-back label shows the precision or the recall here".to_owned(),
        }
    }
}

/// The strictest cut with this recall, or the widest with this precision.
fn reaching(solution: &Solution, name: &str, share: f64, is_precision: bool) -> Result<CurvePoint> {
    let measure = if is_precision { "precision" } else { "recall" };
    let refused = |why: String| {
        let name = printable(name);
        Error::input(format_args!(
            "the labels cannot show a {measure} of {share} for `{name}`: {why}. --top needs no labels, and `inforeg \
             sample` and `inforeg audit` then measure its precision"
        ))
    };
    let Some(curve) = solution.curve(name) else {
        let least = (share / (1.0 - share) - 1e-9).ceil();
        return Err(refused(format!(
            "none was held back for a cut. Solve again with at least 20 labels of the store's own points, {least} of \
             them of this class"
        )));
    };
    let reaches = |interval: Option<super::Interval>| interval.and_then(|it| it.estimate) >= Some(share - 1e-9);
    let found = if is_precision {
        // Past the class's last label, a wider cut would only add other points.
        let mut reached = Vec::from_iter(curve.points().filter(|point| reaches(point.precision)));
        reached.dedup_by_key(|point| point.recall.estimate);
        reached.pop()
    } else {
        curve.points().find(|point| reaches(Some(point.recall)))
    };
    found.ok_or_else(|| {
        let lacking = curve.labels_for(share, is_precision).saturating_sub(curve.members);
        let best = curve.points().filter_map(|point| point.precision?.estimate).reduce(f64::max);
        refused(match best {
            None if is_precision && solution.fit.details.contains_key(Fit::SHORTLIST) => {
                "the class is so rare that no labels can stand for the other points".to_owned()
            }
            None if is_precision && curve.members > 0 => {
                format!("label at least {} more random points of other classes", curve.members.div_ceil(4).max(10))
            }
            Some(best) if lacking == 0 => format!(
                "the best that they show is {best:.2}. About {} more of this class may raise that",
                curve.members
            ),
            _ => format!("that takes at least {} of this class", counted(lacking, "more label")),
        })
    })
}

impl Summary {
    /// `kept` of `all` rows were above the cut.
    pub(crate) fn add_cut(&mut self, cut: &Cut, kept: u64, all: u64) {
        let name = printable(&cut.name);
        self.lines.push(format!("cut        kept {} of {} for {name}", super::grouped(kept), counted(all, "point")));
        self.lines.push(format!("expected   {}", cut.expectation()));
        let described = serde_json::json!({
            "class": cut.name,
            "target": cut.target,
            "kept": kept,
            "precision": cut.expected.and_then(|point| point.precision),
            "recall": cut.expected.map(|point| point.recall),
        });
        self.extra.insert("cut".to_owned(), described);
    }
}
