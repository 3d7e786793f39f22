//! Captures to memberships: a page's own words, the words of links to it, and its host, folder and neighbours.
//!
//! `history` settles what each key holds, `page` lists what one page contributes, and `derive` adds it all up for a
//! build. What pages say of anything shared is kept as [`votes`], which `update` can take back one by one.

mod alone;
mod captures;
mod derive;
mod families;
mod history;
mod hosts;
mod leads;
mod links;
mod page;
mod revisits;
mod stored;
mod succession;
mod templates;
#[cfg(test)]
mod tests;
mod update;
mod visit;
mod votes;

pub(crate) use alone::{LonePage, PageRules};
pub(crate) use captures::Captures;
pub(crate) use derive::Derivation;
pub(crate) use families::Families;
pub(crate) use hosts::host_of;
pub(crate) use leads::{lead_of, scan_leads};
pub(crate) use links::MOST_REDIRECTS;
pub(crate) use stored::{body_words, digest_of_words, holds_page, preview, redirect_of, stored_digest, title_words};
pub(crate) use succession::check_shared_ids;
pub(crate) use update::{Dataflow, Updated, update};
