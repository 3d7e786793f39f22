//! What a store holds, what to believe, why a point has its label, and what to label next. Never changes a store.
//!
//! All that it needs of a method is the stored outcomes and a [`Scorer`](crate::learn::methods::Scorer), so it serves them all.

mod audit;
mod best;
mod browse;
mod compare;
mod contrast;
mod corpus;
pub(crate) mod evaluate;
mod examples;
mod explain;
mod explore;
mod function_words;
mod given;
mod neighbours;
mod notes;
mod query;
mod report;
mod search;
mod search_by_meaning;
mod sheet;
mod solved;
mod suggest;

pub(crate) use crate::results::Interval;
pub(crate) use audit::{Audit, Sample, audit, sample};
pub(crate) use browse::{ClassFilter, points_of_class};
pub(crate) use corpus::{Corpus, PointSummary};
pub(crate) use examples::list_examples;
pub(crate) use explain::{Explain, explain};
pub(crate) use explore::{Cluster, Explore, clusters, explore};
pub(crate) use given::{ListLabels, disputed, list_disputed, list_labels};
pub(crate) use neighbours::neighbours_of;
pub(crate) use notes::{AuditRow, Notes};
pub(crate) use query::TextQuery;
pub(crate) use report::report;
pub(crate) use search::{Search, matches, search};
pub(crate) use suggest::{MOST_SUGGESTIONS, offer, suggest};
