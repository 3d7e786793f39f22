//! `inforeg explain`.

use crate::base::error::Result;
use crate::cli::flags::ResourceFlags;
use crate::cli::reply::Reply;
use crate::cli::reporting::answered;
use crate::commands::open_current;
use crate::insight;
use std::path::PathBuf;

/// Show the words and regions for and against a point's label, and a path to a given label
#[derive(clap::Args)]
#[command(after_help = example!("explain --store crawl.store https://example.org/about"))]
pub(crate) struct Explain {
    /// The store
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    /// The point; a page's URL may be spelt in any equivalent way
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// Weigh the label against this class [default: the runner-up]
    #[arg(long, value_name = "CLASS", allow_negative_numbers = true)]
    against: Option<String>,
    /// How many regions to show on each side
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 10, conflicts_with = "json")]
    count: usize,
    /// Print JSON, with all of the point's regions
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl Explain {
    pub fn execute(self) -> Result<Reply> {
        let job = insight::Explain { id: self.id, against: self.against, count: self.count };
        answered("explain", self.resources, move |worker| {
            Reply::of(&insight::explain(worker, open_current(worker, &self.store)?, &job)?, self.json)
        })
    }
}
