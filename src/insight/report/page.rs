//! The two whole pages: one for a store with results, and one for a store that waits for its labels.

use super::classes::{Card, Classes, Palette, TellingWords, Word, colour};
use super::survey::Survey;
use super::text::{ShownPoint, Tag, percent_of, short};
use super::trust::{Confidence, Convergence, Disputes, HeldBack};
use crate::formats::write::printable;
use crate::insight::corpus::Corpus;
use crate::insight::explore::Cluster;
use crate::insight::given::Disputed;
use crate::insight::solved::Solved;
use crate::insight::suggest::Suggestion;
use crate::results::{counted, grouped};
use crate::store::Status;
use askama::Template;

const MOST_WARNINGS: usize = 10;
const LONGEST_WARNING: usize = 600;

#[derive(Template)]
#[template(config = "src/askama.toml", path = "insight/report/templates/results.html")]
pub(super) struct ResultsPage {
    frame: Frame,
    classes: Classes,
    /// What the labels are, unless they are classes. `labelled` then takes the place of the classes.
    coding: Option<String>,
    labelled: Vec<ListedPoint>,
    confidence: Confidence,
    held_back: HeldBack,
    convergence: Convergence,
    disputes: Disputes,
}

#[derive(Template)]
#[template(config = "src/askama.toml", path = "insight/report/templates/unlabelled.html")]
pub(super) struct UnlabelledPage {
    frame: Frame,
    cards: Vec<Card>,
}

/// What both pages show.
struct Frame {
    name: String,
    noun: &'static str,
    version: &'static str,
    generation: u64,
    tiles: Vec<Tile>,
    warnings: Vec<String>,
    suggestions: Vec<ListedPoint>,
}

struct Tile {
    figure: String,
    caption: String,
}

struct ListedPoint {
    point: ShownPoint,
    label: Option<Tag>,
    /// Shown if there is no label.
    remark: String,
}

impl Frame {
    fn new(corpus: &Corpus, name: &str, tiles: Vec<Tile>, suggestions: Vec<ListedPoint>) -> Self {
        let warnings = corpus.model().map_or(&[][..], |solution| &solution.fit.warnings);
        let shown = |warning: &String| printable(&String::from_iter(warning.chars().take(LONGEST_WARNING)));
        Self {
            name: short(name),
            noun: corpus.noun(),
            version: env!("CARGO_PKG_VERSION"),
            generation: corpus.store.generation(),
            tiles,
            warnings: warnings.iter().take(MOST_WARNINGS).map(shown).collect(),
            suggestions,
        }
    }
}

impl ResultsPage {
    pub fn new(
        solved: &Solved,
        name: &str,
        palette: &Palette,
        survey: &Survey,
        classes: Classes,
        disputed: &[Disputed],
        suggestions: &[Suggestion],
    ) -> Self {
        let row = |point, remark| ListedPoint { point: ShownPoint::of(point), label: palette.tag_of(point), remark };
        let mut suggested = Vec::new();
        for Suggestion { point, reaches } in suggestions {
            suggested.push(row(point, format!("unreached, in a group of {}", counted(*reaches, solved.noun()))));
        }
        Self {
            frame: Frame::new(solved, name, tiles(solved, survey), suggested),
            classes,
            coding: solved.solution.decider.coding.describe().map(|kind| short(&kind)),
            labelled: survey.samples.iter().flatten().map(|point| row(point, String::new())).collect(),
            confidence: Confidence::new(solved, survey),
            held_back: HeldBack::new(solved, palette),
            convergence: Convergence::new(solved),
            disputes: Disputes::new(solved, palette, disputed),
        }
    }
}

fn tiles(solved: &Solved, survey: &Survey) -> Vec<Tile> {
    let solution = &solved.solution;
    let mut points =
        Tile { figure: grouped(solved.store.metadata.corpus_points()), caption: format!("{}s", solved.noun()) };
    if solved.has_classes() {
        points.caption += &format!(" in {} classes", grouped(solution.classes.len() as u64));
    }
    let given = Tile {
        figure: grouped(solution.census.with_status(Status::Given)),
        caption: format!("given, {} inferred", grouped(survey.inferred())),
    };
    let accuracy = match (&solution.validation, solution.fit.details.get("held_back_rmse")) {
        (Some(held), _) => Tile {
            figure: percent_of(held.labels - held.errors, held.labels),
            caption: format!("right, of {} held back", counted(held.labels, "label")),
        },
        (None, Some(error)) => Tile { figure: error.to_string(), caption: "held-back root mean square error".into() },
        (None, None) => Tile { figure: "–".into(), caption: "accuracy not measured".into() },
    };
    let unreached = Tile {
        figure: grouped(solution.census.with_status(Status::Unreached)),
        caption: "unreached by any label".into(),
    };
    vec![points, given, accuracy, unreached]
}

impl UnlabelledPage {
    pub fn new(corpus: &Corpus, name: &str, clusters: &[Cluster], suggestions: &[Suggestion]) -> Self {
        let metadata = &corpus.store.metadata;
        let given = corpus.results.as_ref().map_or(0, |solution| solution.census.with_status(Status::Given));
        let tiles = vec![
            Tile { figure: grouped(metadata.corpus_points()), caption: format!("{}s", corpus.noun()) },
            Tile { figure: grouped(metadata.regions()), caption: "words and other regions".into() },
            Tile { figure: clusters.len().to_string(), caption: "clusters".into() },
            Tile { figure: grouped(given), caption: "given; results need labels of two classes".into() },
        ];
        let row = |suggestion: &Suggestion| ListedPoint {
            point: ShownPoint::of(&suggestion.point),
            label: None,
            remark: String::new(),
        };
        let card = |(rank, cluster): (usize, &Cluster)| {
            let words = cluster.words.iter().map(|word| Word { name: short(word), hint: String::new() }).collect();
            Card {
                name: format!("Cluster {}", rank + 1),
                colour: colour(rank),
                figures: format!("about {}", counted(cluster.points, corpus.noun())),
                families: vec![TellingWords { family: "telling".into(), words }],
                samples: cluster.examples.iter().map(ShownPoint::of).collect(),
            }
        };
        Self {
            frame: Frame::new(corpus, name, tiles, suggestions.iter().map(row).collect()),
            cards: clusters.iter().enumerate().map(card).collect(),
        }
    }
}
