//! The figures of the classes: their colours, sizes, telling words and samples.

use super::survey::Survey;
use super::telling::TellingFamily;
use super::text::{ShownPoint, Tag, percent, percent_of, short};
use crate::base::ids::ClassId;
use crate::insight::corpus::PointSummary;
use crate::insight::notes::Notes;
use crate::insight::solved::Solved;
use crate::results::{counted, grouped};
use std::cmp::Reverse;

/// Only the largest classes get their words and samples. The others are named, with their sizes.
const MOST_DESCRIBED: usize = 24;
/// The sizes of more classes than this are folded away.
const MOST_BARS: usize = 12;
/// The colours that the style sheet has. They are those of the web page.
const COLOURS: usize = 10;

/// The style that gives an element the colour of a class with this slot, or of a cluster with this rank in size.
pub(super) fn colour(slot: usize) -> String {
    format!("c{}", slot % COLOURS)
}

/// Both lists are empty if the labels are not classes.
pub(super) struct Palette {
    /// All classes, the largest first.
    pub order: Vec<ClassId>,
    /// For each class.
    pub tags: Vec<Tag>,
}

impl Palette {
    pub fn of(solved: &Solved, notes: &Notes) -> Self {
        let names: &[String] = if solved.has_classes() { &solved.solution.classes } else { &[] };
        let mut order: Vec<ClassId> = ClassId::all(names.len()).collect();
        order.sort_by_key(|&class| Reverse(solved.solution.census.classes[class]));
        let mut tags: Vec<Tag> = names.iter().map(|name| Tag::plain(name)).collect();
        for (tag, name) in tags.iter_mut().zip(names) {
            tag.colour = notes.slot_of(name).map(colour);
        }
        Self { order, tags }
    }

    pub fn described(&self) -> &[ClassId] {
        &self.order[..self.order.len().min(MOST_DESCRIBED)]
    }

    /// None for a point without a label.
    pub fn tag_of(&self, point: &PointSummary) -> Option<Tag> {
        let of_class = self.tags.get(point.verdict.class()?.index()).cloned();
        of_class.or_else(|| point.label.as_deref().map(Tag::plain))
    }
}

pub(super) struct Classes {
    pub bars: Vec<Size>,
    pub folded: Vec<Size>,
    pub cards: Vec<Card>,
}

pub(super) struct Size {
    pub name: String,
    pub colour: String,
    pub points: String,
    pub share: String,
    /// In percent of the largest class.
    pub width: f64,
}

/// What one class or cluster holds.
pub(super) struct Card {
    pub name: String,
    pub colour: String,
    pub figures: String,
    pub families: Vec<TellingWords>,
    pub samples: Vec<ShownPoint>,
}

pub(super) struct TellingWords {
    pub family: String,
    pub words: Vec<Word>,
}

pub(super) struct Word {
    pub name: String,
    pub hint: String,
}

impl Classes {
    /// `telling` and the survey's samples are for the palette's described classes.
    pub fn new(solved: &Solved, palette: &Palette, survey: &Survey, telling: &[Vec<TellingFamily>]) -> Self {
        let sizes = &solved.solution.census.classes;
        let largest = sizes.iter().copied().max().unwrap_or(0).max(1);
        let mut bars = Vec::new();
        let mut cards = Vec::new();
        for (rank, &class) in palette.order.iter().enumerate() {
            let name = &palette.tags[class].name;
            let colour = palette.tags[class].colour.clone().unwrap_or_default();
            let size = sizes[class];
            bars.push(Size {
                name: name.clone(),
                colour: colour.clone(),
                points: grouped(size),
                share: percent_of(size, solved.store.metadata.corpus_points()),
                width: 100.0 * size as f64 / largest as f64,
            });
            let Some(families) = telling.get(rank) else { continue };
            let mut figures = format!("{}, {} given", counted(size, solved.noun()), grouped(survey.given[class]));
            if let Some(mean) = survey.mean_confidence(class, size) {
                figures += &format!(", mean confidence {mean:.2}");
            }
            cards.push(Card {
                name: name.clone(),
                colour,
                figures,
                families: families.iter().map(|family| words_of(solved, family)).collect(),
                samples: survey.samples[rank].iter().map(ShownPoint::of).collect(),
            });
        }
        let folded = bars.split_off(bars.len().min(MOST_BARS));
        Self { bars, folded, cards }
    }
}

fn words_of(solved: &Solved, telling: &TellingFamily) -> TellingWords {
    let mut words = Vec::new();
    for region in &telling.regions {
        words.push(Word {
            name: short(&solved.readable(telling.family, &region.name)),
            hint: format!("{} of this class, {} of the others", percent(region.inside), percent(region.outside)),
        });
    }
    TellingWords { family: short(&solved.store.metadata.families[telling.family].name), words }
}
