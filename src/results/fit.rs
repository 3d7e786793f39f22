//! How a method's iteration went.

use super::Encoding;
use crate::base::error::Result;
use crate::config::{ExpertKind, Solver};
use crate::engine::Graph;
use crate::model::vector_head::VectorHead;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Instant;

const MOST_RESIDUALS: usize = 200;

/// All numbers must be finite, as JSON has no others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fit {
    pub iterations: u64,
    pub converged: bool,
    /// Whether it ran a chosen number of sweeps, instead of to a fixed point.
    pub is_scheduled: bool,
    /// The largest change of a probability in the last sweep.
    pub residual: f64,
    /// Sweeps and their residuals, thinned out as they grow many.
    pub residuals: Vec<(u64, f64)>,
    /// How far a probability may still be from the optimum.
    pub estimated_error: Option<f64>,
    pub objective: Option<f64>,
    /// The share of held-back labels that the method gets wrong without the unlabelled points.
    pub labels_alone_error: Option<f64>,
    /// Tells the labels and config apart from others, if the lanes' states are stored.
    pub fingerprint: Option<u64>,
    pub pace: Speed,
    /// What the method chose or found, for the summary.
    pub details: BTreeMap<String, serde_json::Value>,
    /// How much each of the pooled method's experts counts, the most first.
    pub trust: Vec<Trust>,
    /// What standardised the scores of the expert `ridge`, if it took part.
    pub ridge_scale: Option<f32>,
    pub encoding: Option<Encoding>,
    pub head: Option<VectorHead>,
    /// Whether the model can tell a page that is unlike all labelled ones.
    pub tells_unfamiliar: bool,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Trust {
    pub expert: ExpertKind,
    /// Of all weights. It is negative for an expert that counts against the class that it names.
    pub share: f64,
}

impl Fit {
    /// Among the `details` if the classes beside the background are rare: how many points were shortlisted.
    pub const SHORTLIST: &str = "shortlist";

    pub fn note_residual(&mut self, residual: f64) {
        self.residual = residual;
        let stride = |sweeps: u64| sweeps.div_ceil(MOST_RESIDUALS as u64).next_power_of_two();
        let stride = stride(self.iterations);
        if self.iterations.is_multiple_of(stride) {
            self.residuals.retain(|(sweep, _)| *sweep == 1 || sweep.is_multiple_of(stride));
            self.residuals.push((self.iterations, residual));
        }
    }

    /// The step ÷ (1 − rate). Acceleration hides the rate, and shows it in how far it `leaps` past the bare step.
    pub fn estimate_error(&mut self, leaps: f64, damping: f64) {
        let recent = self.residuals.get(self.residuals.len().saturating_sub(9)..).unwrap_or_default();
        let rate = match recent {
            [first, .., last] if first.1 > 0.0 => (last.1 / first.1).powf(1.0 / (last.0 - first.0) as f64),
            _ => 0.0,
        };
        let amplification = (1.0 / (1.0 - rate.min(1.0))).max(leaps).min(1.0 / (1.0 - damping));
        self.estimated_error = Some(if self.residual == 0.0 { 0.0 } else { (self.residual * amplification).min(1.0) });
    }

    pub fn warn_unless_converged(&mut self, solver: &Solver) {
        if !self.converged {
            let advice =
                if solver.tolerance.value() == Some(0.0) { "the tolerance is 0" } else { "raise --max-iterations" };
            let step =
                (self.residual > 0.0).then(|| format!(", and its last moved a probability by {:.1e}", self.residual));
            let step = step.unwrap_or_default();
            self.warnings.push(format!("the solver did not converge in {} sweeps{step}; {advice}", self.iterations));
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Speed {
    /// The median, with the acceleration and the test for convergence.
    pub seconds_per_sweep: f64,
    /// Between processes, summed over all.
    pub bytes_sent_per_sweep: u64,
    /// Whether the regions' state did not fit in memory.
    pub tiled: bool,
    pub memberships_per_node: Vec<u64>,
}

/// Times the sweeps.
pub(crate) struct Pace {
    last: Instant,
    seconds: Vec<f64>,
    sweeps: u64,
    bytes_before: u64,
    tiled: bool,
}

impl Pace {
    pub fn start(graph: &Graph, tiled: bool) -> Self {
        let bytes_before = graph.worker.team.bytes_sent();
        Self { last: Instant::now(), seconds: Vec::new(), sweeps: 0, bytes_before, tiled }
    }

    /// Ends a sweep.
    pub fn lap(&mut self) {
        let seconds = std::mem::replace(&mut self.last, Instant::now()).elapsed().as_secs_f64();
        self.seconds.extend((self.seconds.len() < 1000).then_some(seconds));
        self.sweeps += 1;
    }

    /// Ends the last sweep. Collective.
    pub fn stop(&mut self, graph: &Graph) -> Result<Speed> {
        self.lap();
        self.seconds.sort_unstable_by(f64::total_cmp);
        let team = graph.worker.team;
        let bytes_sent_per_sweep = graph.worker.total(team.bytes_sent() - self.bytes_before)? / self.sweeps;
        let mut memberships_per_node = vec![0; team.nodes()];
        for adjacency in graph.shards.iter().flat_map(|shard| &shard.adjacency) {
            memberships_per_node[team.node()] += adjacency.memberships()? as u64;
        }
        team.sum_counts(&mut memberships_per_node)?;
        let seconds_per_sweep = team.max(self.seconds[(self.seconds.len() - 1) / 2])?;
        Ok(Speed { seconds_per_sweep, bytes_sent_per_sweep, tiled: self.tiled, memberships_per_node })
    }
}
