//! Makes, describes, renames, merges and removes classes, and gives each one's curve of precision and recall.

use super::request::{Shared, blocking, query};
use crate::base::error::{Error, Result};
use crate::commands::{self, Update};
use crate::config::Config;
use crate::formats::tables::LabelForm;
use crate::formats::write::printable;
use crate::insight::Notes;
use crate::learn::labels::{LabelEdit, check_label};
use crate::model::sets::Sets;
use crate::serve::answer::{Answer, ok};
use crate::serve::bodies::Posted;
use crate::serve::inbox::MOST_CLASSES;
use crate::serve::readers::Snapshot;
use axum::body::Body;
use axum::extract::State;
use axum::http::Uri;
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::sync::Arc;

const MOST_DESCRIPTION_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum ClassEdit {
    /// Makes the classes that do not exist, and gives each its description.
    Describe {
        classes: Vec<DescribedClass>,
    },
    /// The class that has the slot gets this one's.
    Place {
        name: String,
        slot: usize,
    },
    /// To the name of another class, it merges the two.
    Rename {
        name: String,
        to: String,
    },
    Remove {
        name: String,
    },
}

#[derive(Deserialize)]
struct DescribedClass {
    name: String,
    description: Option<String>,
}

/// The part of a change that needs a solve.
enum StoreEdit {
    Labels(LabelEdit),
    /// The names and descriptions that the encoder goes by.
    Listed(Vec<(String, String)>),
}

/// Answers when the store has the change, which may take a solve.
pub(super) async fn edit(State(service): Shared, body: Body) -> Answer {
    let edit: ClassEdit = Posted::receive(body, &service.scratch).await?.parse()?;
    // No label is taken while the name of its class changes.
    let turn = Arc::clone(&service.label_turn).lock_owned().await;
    let waiting = service.inbox.state().classes.clone();
    let left = service.lookups.read(move |snapshot| {
        if !snapshot.corpus.has_named_classes() {
            return Err(Error::input("this store's labels are not classes"));
        }
        Notes::edit(&snapshot.folder, |notes| edit.apply(snapshot, &waiting, notes))
    });
    if let Some(edit) = left.await? {
        blocking(move || {
            let _turn = turn;
            let folder = service.folder.clone();
            service.solving.run(None, move |worker| match &edit {
                StoreEdit::Labels(edit) => commands::relabel(worker, &folder, edit),
                StoreEdit::Listed(classes) => commands::update(
                    worker,
                    &folder,
                    &Update { config: commands::listing(classes)?, ..Update::default() },
                ),
            })
        })
        .await?;
    }
    ok(json!({}))
}

impl ClassEdit {
    /// Changes the notes, and returns what is left to change in the store.
    fn apply(self, snapshot: &Snapshot, waiting: &BTreeSet<String>, notes: &mut Notes) -> Result<Option<StoreEdit>> {
        let corpus = &snapshot.corpus;
        let mut classes = BTreeSet::from_iter(notes.place_classes(corpus, waiting));
        if let Self::Place { name, .. } | Self::Rename { name, .. } | Self::Remove { name } = &self
            && !classes.remove(name)
        {
            return Err(Error::input(format_args!("the store has no class `{}`", printable(name))));
        }
        let has_labels = |name: &String| waiting.contains(name) || corpus.class_sizes().iter().any(|it| it.0 == *name);
        match self {
            Self::Describe { classes: described } => {
                for DescribedClass { name, description } in described {
                    check_name(&name, &classes)?;
                    let note = notes.classes.entry(name.clone()).or_default();
                    note.is_declared = true;
                    note.description = description.unwrap_or(note.description.clone());
                    classes.insert(name);
                    if classes.len() > MOST_CLASSES || note.description.len() > MOST_DESCRIPTION_BYTES {
                        return Err(Error::input(format_args!(
                            "the limits are {MOST_CLASSES} classes, and {MOST_DESCRIPTION_BYTES} bytes for a description"
                        )));
                    }
                    notes.place(&Vec::from_iter(classes.iter().cloned()));
                }
                classes.retain(|name| corpus.config.background.class() != Some(name));
                // A store that has learnt from labels alone goes on doing so.
                let Config { encoder, pool, .. } = &corpus.config;
                let starts_from_names = encoder.model().is_some() && !pool.multi_label && corpus.model().is_none();
                if encoder.has_descriptions() || starts_from_names {
                    let listed =
                        classes.into_iter().map(|name| (name.clone(), notes.classes[&name].description.clone()));
                    return Ok(Some(StoreEdit::Listed(listed.collect())));
                }
            }
            Self::Place { slot, .. } if slot >= MOST_CLASSES => {
                return Err(Error::input(format_args!("a slot must be under {MOST_CLASSES}")));
            }
            Self::Place { name, slot } => {
                let left = notes.slot_of(&name);
                for note in notes.classes.values_mut().filter(|note| note.slot == Some(slot)) {
                    note.slot = left;
                }
                notes.classes.entry(name).or_default().slot = Some(slot);
            }
            Self::Rename { name, to } => {
                check_name(&to, &classes)?;
                if !classes.contains(&to) && to != name {
                    // What is left of an earlier class of that name would make this a merge.
                    notes.classes.remove(&to);
                }
                if has_labels(&name) {
                    return Ok(Some(StoreEdit::Labels(LabelEdit::Rename { old: name, new: to })));
                }
                notes.rename(&notes.clone(), &name, &to);
            }
            Self::Remove { name } if has_labels(&name) => {
                return Ok(Some(StoreEdit::Labels(LabelEdit::RemoveClass(name))));
            }
            Self::Remove { name } => notes.remove(&name),
        }
        Ok(None)
    }
}

#[derive(Deserialize)]
struct ByClass {
    label: String,
}

/// The cuts for a class, from the strictest to the widest. There are none until enough labels are held back.
pub(super) async fn curve(State(service): Shared, uri: Uri) -> Answer {
    let ByClass { label } = query(&uri)?;
    let cuts = service.lookups.read(move |snapshot| {
        let curve = snapshot.corpus.model().and_then(|solution| solution.curve(&label));
        Ok(json!(curve.map(|curve| Vec::from_iter(curve.points())).unwrap_or_default()))
    });
    ok(cuts.await?)
}

fn check_name(name: &str, others: &BTreeSet<String>) -> Result<()> {
    if name == Sets::EMPTY {
        return Err(Error::input(format_args!("`{name}` stands for no class at all; use another name")));
    }
    check_label(LabelForm::Classes, name, others)
}
