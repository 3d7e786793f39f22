//! One HTML file that shows a store. It has no script, loads nothing, and is small for any store.
//!
//! Each section is a struct of figures with a template in `templates/`, which escapes all text.

mod charts;
mod classes;
mod page;
mod survey;
mod telling;
mod text;
mod trust;

use super::corpus::Corpus;
use super::explore;
use super::given;
use super::notes::Notes;
use super::solved::Solved;
use super::suggest;
use crate::base::error::{Error, Result};
use crate::base::ids::ClassId;
use crate::runtime::worker::Worker;
use crate::store::Store;
use askama::Template;
use classes::{Classes, Palette};
use page::{ResultsPage, UnlabelledPage};
use std::path::Path;
use survey::Survey;

const SUGGESTIONS: usize = 20;
const DISPUTES: usize = 10;

/// `store` is the folder of the `opened` store. Only the first worker's page is whole. Collective.
pub(crate) fn report(worker: Worker, opened: Store, store: &Path) -> Result<String> {
    let corpus = Corpus::of(worker, opened)?.folded()?;
    let folder = store.canonicalize().unwrap_or_else(|_| store.to_owned());
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    match corpus.model() {
        Some(_) => results_page(&Solved::of(corpus)?, &name, worker.team.from_root(|| Notes::read(store))?),
        None => unlabelled_page(&corpus, &name),
    }
}

/// Only the first worker's page is whole. Collective.
fn results_page(solved: &Solved, name: &str, mut notes: Notes) -> Result<String> {
    solved.worker.progress.say("describing the classes");
    notes.place_classes(solved, &Default::default());
    let palette = Palette::of(solved, &notes);
    // The verdicts of labels that are not classes are all sampled as one.
    let survey = Survey::take(solved, if solved.has_classes() { palette.described() } else { &[ClassId::FIRST] })?;
    let telling = telling::find(solved, palette.described())?;
    let suggestions = suggest::offer(solved, SUGGESTIONS)?;
    let disputed = given::disputed(solved, &notes, DISPUTES)?;
    let classes = Classes::new(solved, &palette, &survey, &telling);
    ResultsPage::new(solved, name, &palette, &survey, classes, &disputed, &suggestions).render().map_err(Error::failure)
}

/// Only the first worker's page is whole. Collective.
fn unlabelled_page(corpus: &Corpus, name: &str) -> Result<String> {
    let clusters = explore::clusters(corpus, None)?;
    let suggestions = suggest::offer(corpus, SUGGESTIONS)?;
    UnlabelledPage::new(corpus, name, &clusters, &suggestions).render().map_err(Error::failure)
}
