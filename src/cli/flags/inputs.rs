//! The flags that name inputs.

use super::loss::LossFlags;
use super::tables::TableFlags;
use crate::ingest::build::{Inputs, NamedPath};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Inputs")]
pub(crate) struct InputFlags {
    /// Web archives, documents in JSON Lines, Parquet or CSV, or folders of them or of pages; also as http(s):// or s3://
    #[arg(value_name = "PAGES", help_heading = "Inputs")]
    pages: Vec<PathBuf>,
    /// A file that names more PAGES, one a line, such as Common Crawl's warc.paths.gz; may be repeated
    #[arg(long, value_name = "FILE")]
    input_list: Vec<PathBuf>,
    /// The folder or URL that the lines of --input-list are relative to
    #[arg(long, value_name = "PREFIX", requires = "input_list")]
    input_prefix: Option<String>,
    /// A table of point, region and optional weight
    #[arg(long, value_name = "[NAME=]FILE")]
    memberships: Vec<NamedPath>,
    /// A table of source, target and optional weight; undirected
    #[arg(long, value_name = "[NAME=]FILE")]
    edges: Vec<NamedPath>,
    /// A table of point, feature and optional count, which becomes a word family
    #[arg(long, value_name = "[NAME=]FILE")]
    features: Vec<NamedPath>,
    /// A .npy array, or a table of ids and numbers, which becomes nearest-neighbour regions
    #[arg(long, value_name = "[NAME=]FILE")]
    vectors: Vec<NamedPath>,
    /// A table of an id and any numbers, categories, booleans, dates and empty cells, with no need to scale or encode them
    #[arg(long, value_name = "[NAME=]FILE")]
    attributes: Vec<NamedPath>,
    #[command(flatten)]
    loss: LossFlags,
    #[command(flatten)]
    table_options: TableFlags,
}

impl From<InputFlags> for Inputs {
    fn from(flags: InputFlags) -> Self {
        Self {
            pages: flags.pages,
            input_lists: flags.input_list,
            input_prefix: flags.input_prefix,
            listed: Default::default(),
            memberships: flags.memberships,
            edges: flags.edges,
            features: flags.features,
            vectors: flags.vectors,
            attributes: flags.attributes,
            on_loss: flags.loss.into(),
            table_options: flags.table_options.into(),
        }
    }
}
