//! `inforeg labels`.

use crate::base::error::Result;
use crate::cli::flags::{ResourceFlags, TableFile};
use crate::cli::reply::Reply;
use crate::cli::reporting::{Reporting, summarised, written};
use crate::commands::{self, Guard};
use crate::insight::{self, ListLabels};
use crate::learn::labels::LabelEdit;
use std::path::PathBuf;

/// List, check, rename, remove and undo the given labels
#[derive(clap::Args)]
#[command(after_help = example!("labels disputed --store crawl.store", "labels rename --store crawl.store staff faculty"))]
pub(crate) struct Labels {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the given labels as a label file
    List(Listing),
    /// Write the labelled documents, so that --examples can teach another corpus; JSON Lines by default
    Examples(Listing),
    /// List the given labels that the model doubts, the strongest case first
    Disputed {
        /// How many to list
        #[arg(short = 'n', long, default_value_t = 50)]
        count: usize,
        #[command(flatten)]
        listing: Listing,
    },
    /// Go back to the labels before their last change; may be repeated
    Undo(Editing),
    /// Rename a class, or merge it into one that exists
    Rename {
        #[arg(allow_negative_numbers = true)]
        old: String,
        #[arg(allow_negative_numbers = true)]
        new: String,
        #[command(flatten)]
        editing: Editing,
    },
    /// Take away the given labels of these points
    Remove {
        #[arg(value_name = "ID", required = true, allow_negative_numbers = true)]
        ids: Vec<String>,
        #[command(flatten)]
        editing: Editing,
    },
}

#[derive(clap::Args)]
struct Listing {
    /// The store
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    #[command(flatten)]
    table: TableFile,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(clap::Args)]
struct Editing {
    /// The store
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Labels {
    pub fn execute(self) -> Result<Reply> {
        match self.action {
            Action::List(listing) => listing.execute(None),
            Action::Examples(Listing { store, table, resources }) => {
                written("labels", resources, table.guard(), move |worker| {
                    insight::list_examples(worker, commands::open_current(worker, &store)?, table.output.as_deref())
                })
            }
            Action::Disputed { count, listing } => listing.execute(Some(count)),
            Action::Undo(editing) => editing.execute(LabelEdit::Undo),
            Action::Rename { old, new, editing } => editing.execute(LabelEdit::Rename { old, new }),
            Action::Remove { ids, editing } => editing.execute(LabelEdit::Remove(ids)),
        }
    }
}

impl Listing {
    fn execute(self, most_disputed: Option<usize>) -> Result<Reply> {
        let guard = match most_disputed {
            Some(_) => self.table.guard(),
            None => self.table.overwrite.guard().label_output("-o", self.table.output.as_deref()),
        };
        let job = ListLabels { store: self.store, output: self.table.output, force: self.table.overwrite.force };
        written("labels", self.resources, guard, move |worker| match most_disputed {
            Some(count) => insight::list_disputed(worker, commands::open_current(worker, &job.store)?, &job, count),
            None => insight::list_labels(worker, &job),
        })
    }
}

impl Editing {
    fn execute(self, edit: LabelEdit) -> Result<Reply> {
        let Self { store, reporting, resources } = self;
        summarised("labels", resources, &reporting, Guard::default(), move |worker| {
            commands::relabel(worker, &store, &edit)
        })
    }
}
