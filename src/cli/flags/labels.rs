//! The flags that name label files.

use crate::formats::remote::conceal;
use crate::learn::labels::LabelFiles;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(next_help_heading = "Labels")]
pub(crate) struct LabelFlags {
    /// A table of id, label and optional probability; several rows for an id make a soft label
    #[arg(long, value_name = "FILE")]
    labels: Vec<PathBuf>,
    /// Documents with a `label` field, from any source; they teach, and are not among the results
    #[arg(long, value_name = "FILE")]
    examples: Vec<PathBuf>,
    /// A table of region, label and optional family; a region's points take its label
    #[arg(long, value_name = "FILE")]
    region_labels: Vec<PathBuf>,
    /// A table of region, weight and optional family; a region counts that many times, and 0 leaves it out
    #[arg(long, value_name = "FILE")]
    region_weights: Vec<PathBuf>,
}

impl From<LabelFlags> for LabelFiles {
    fn from(flags: LabelFlags) -> Self {
        let concealed = |paths: Vec<PathBuf>| paths.iter().map(|path| conceal(path)).collect();
        Self {
            labels: concealed(flags.labels),
            examples: concealed(flags.examples),
            region_labels: concealed(flags.region_labels),
            region_weights: concealed(flags.region_weights),
        }
    }
}
