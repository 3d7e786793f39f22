//! What all requests to a store share.

use super::gate::Gate;
use super::inbox::Inbox;
use super::predictor::Predictor;
use super::readers::{Readers, Stamp};
use crate::base::error::Result;
use crate::commands::Resources;
use crate::insight::Cluster;
use crate::runtime::memory::Memory;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// A value, with what tells whether it still holds.
type Cached<K, V> = Mutex<Option<(K, Arc<V>)>>;

/// Each kind of work has its own readers, so that a slow kind cannot hold up a quick one.
pub(super) struct Service {
    pub folder: PathBuf,
    /// For temporary files.
    pub scratch: PathBuf,
    /// For a solve, of which one runs at a time.
    pub solving: Resources,
    pub gate: Arc<Gate>,
    pub lookups: Readers,
    /// For predictions and explanations, which load the model.
    pub scoring: Readers,
    /// For searches and the lists of classes, which pass over all points once.
    pub searches: Readers,
    /// For suggestions and clusters, which compare thousands of points.
    pub surveys: Readers,
    /// For downloads and audit samples.
    pub exports: Readers,
    pub inbox: Inbox,
    /// Held by the request that changes labels or classes. It holds the hashes of the last accepted requests' keys.
    pub label_turn: Arc<tokio::sync::Mutex<VecDeque<u128>>>,
    /// Of the state that was last asked for a prediction.
    pub predictor: Cached<Stamp, Predictor>,
    /// With the numbers of points, regions and memberships that they were found for.
    pub clusters: Cached<[u64; 3], Vec<Cluster>>,
}

impl Service {
    /// All work shares the pool of `memory`. A solve has half of the workspace, and a request a quarter.
    pub fn start(folder: PathBuf, memory: &Memory, workers: usize, gate: Arc<Gate>) -> Result<Self> {
        let solvers = workers.min(Memory::most_threads(memory.budget(), 1).div_ceil(2));
        let reading = Resources::sharing(memory, 1, 4);
        let readers = |threads| Readers::start(threads, &folder, &reading);
        Ok(Self {
            lookups: readers(2)?,
            scoring: readers(2)?,
            searches: readers(2)?,
            surveys: readers(1)?,
            exports: readers(1)?,
            inbox: Inbox::new(&folder),
            label_turn: Default::default(),
            predictor: Default::default(),
            clusters: Default::default(),
            folder,
            scratch: memory.scratch().to_owned(),
            solving: Resources::sharing(memory, solvers, 2 * solvers),
            gate,
        })
    }
}
