//! Which points are in a sample. A point's hash decides, so any cluster draws the same, and a small sample lies within
//! a larger one.

/// No limit on a sample's words or scores takes it below this.
pub(crate) const LEAST_POINTS: usize = 2000;

/// Whether the point with this hash is among a random `share` of all.
pub(crate) fn is_drawn(hash: u64, share: f64) -> bool {
    f64::from(hash as u32) < share * (1u64 << 32) as f64
}

/// What a first ranking shows of the classes beside a background.
#[derive(Default)]
pub(crate) struct Screening {
    /// Whether they are so much commoner among the labels than among the points that the background's labels cannot
    /// stand for it.
    pub needs_stand_ins: bool,
    /// Only if they are rare, and the corpus is large.
    pub shortlist: Option<Shortlist>,
}

/// The points that a first ranking puts near a rare class. A sample then has two strata: these, and the rest.
pub(crate) struct Shortlist {
    /// The rows of this worker's points, rising.
    pub rows: Vec<usize>,
    /// The share of the ranking's top that `rows` hold, and the share of the rest that a sample takes.
    pub top_share: f64,
    pub rest_share: f64,
}

impl Shortlist {
    pub fn contains(&self, row: usize) -> bool {
        self.rows.binary_search(&row).is_ok()
    }

    /// The chance that the point in this row had to be in the sample.
    pub fn share_at(&self, row: usize) -> f64 {
        if self.contains(row) { self.top_share } else { self.rest_share }
    }
}
