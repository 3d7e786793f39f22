//! `inforeg generate`.

use crate::base::error::Result;
use crate::cli::flags::Overwrite;
use crate::cli::reply::Reply;
use crate::commands::generate::{GenerateOptions, Kind, generate};
use std::path::PathBuf;

/// Write a synthetic crawl or graph, with a few labels and the truth
#[derive(clap::Args)]
#[command(after_help = example!("generate crawl --points 5000 -o sample"))]
pub(crate) struct Generate {
    /// What to generate
    kind: Kind,
    /// The folder for the data, labels.tsv and truth.tsv; only --force replaces a file there
    #[arg(short, long, value_name = "FOLDER", required_unless_present = "stdout")]
    output: Option<PathBuf>,
    /// Write the data to standard output, and only the labels and the truth to the folder
    #[arg(long)]
    stdout: bool,
    /// Do not write truth.tsv
    #[arg(long)]
    no_truth: bool,
    /// The number of points, or of pages
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    points: u64,
    /// The number of regions to draw from, or of a crawl's words [default: a tenth of the points, or 20000 words]
    #[arg(long, value_name = "N")]
    regions: Option<u64>,
    /// A point's regions or edges, or a page's mean words [default: 10 regions, 5 edges or 100 words]
    #[arg(long, value_name = "N")]
    per_point: Option<u64>,
    /// The length of a vector [default: 32]
    #[arg(long, value_name = "N")]
    dimensions: Option<u64>,
    /// The number of classes, all of the same size
    #[arg(long, value_name = "N", default_value_t = 4)]
    classes: u64,
    /// The number of labelled points, shared evenly by the classes [default: 5 a class]
    #[arg(long, value_name = "N")]
    labels: Option<u64>,
    /// The same seed and sizes give the same data
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Start at point N, counted from 0, to feed an update; labels.tsv stays the same
    #[arg(long, value_name = "N", default_value_t = 0)]
    first: u64,
    /// Write at most N of the points
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    #[command(flatten)]
    overwrite: Overwrite,
}

impl Generate {
    pub fn execute(self) -> Result<Reply> {
        generate(&self.into()).map(|()| Reply::default())
    }
}

impl From<Generate> for GenerateOptions {
    fn from(flags: Generate) -> Self {
        Self {
            kind: flags.kind,
            output: flags.output,
            stdout: flags.stdout,
            no_truth: flags.no_truth,
            force: flags.overwrite.force,
            points: flags.points,
            regions: flags.regions,
            per_point: flags.per_point,
            dimensions: flags.dimensions,
            classes: flags.classes,
            labels: flags.labels,
            seed: flags.seed,
            first: flags.first,
            count: flags.count,
        }
    }
}

flag_values!(Kind {
    Crawl => "crawl".help("Linked pages on many hosts, in crawl.warc"),
    Memberships => "memberships".help("Points in regions, in memberships.tsv"),
    Edges => "edges".help("Links between points, in edges.tsv"),
    Vectors => "vectors".help("Points in space, in vectors.tsv"),
});
