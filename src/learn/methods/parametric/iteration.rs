//! One sweep: the points' step, and then the regions', which for one region is EM's maximisation step.

use super::point_step::{Parameters, Pass, PointStep, SweepStatistics};
use super::rematch;
use super::roles::Roles;
use super::view::View;
use crate::base::error::Result;
use crate::base::ids::{FamilyId, PerFamily, PointId};
use crate::engine::{Graph, Reach, Shard, Stripe, Sweeper, padded_width};
use crate::learn::decide::Beliefs;
use crate::learn::methods::Problem;
use crate::learn::methods::propagation::Weights;
use crate::model::Real;
use crate::model::point::{RowShape, scale_rows};
use crate::results::Pace;
use crate::runtime::memory::Array;
use crate::store::Store;

pub(super) struct Iteration<'a> {
    pub step: PointStep<'a>,
    /// For each own region, a free region's deviation or ln θ(word | class).
    pub state: Array<f64>,
    /// For each own region, its members' total weight and its own weight.
    heads: Array<f64>,
    sweeper: Sweeper<'a, f64>,
}

impl<'a> Iteration<'a> {
    /// Collective.
    pub fn new(problem: Problem<'a>, store: &Store) -> Result<Self> {
        let Problem { graph, config, given } = problem;
        let roles = Roles::find(config, &graph.families)?;
        let free = roles.has_free_regions().then(|| weigh_free_regions(problem, &roles)).transpose()?;
        let factors = roles.families.with_ids().filter_map(|(family, role)| Some((family, role.vectors?)));
        let views: Vec<View> =
            factors.map(|(family, factor)| View::open(problem, store, family, factor)).collect::<Result<_>>()?;
        let depths = reach(problem, &roles, &views)?.points;
        let classes = given.classes.len();
        let lanes = given.lanes;
        let shape = RowShape { classes, lanes, width: padded_width(classes * lanes) };
        let mut sweeper = Sweeper::new(graph, shape.width, roles.weightings())?;
        let mut state = graph.region_array(shape.width)?;
        sweeper.count_members(&mut state)?;
        let heads = heads(graph, &roles, &state, free.as_ref())?;
        let step = PointStep {
            problem,
            roles,
            shape,
            views,
            parameters: Parameters::default(),
            free_inverses: free.map(|weights| weights.free_inverses),
            watched: graph.point_array(classes)?,
            beliefs: Beliefs::new(graph, given, Some(depths))?,
            class_totals: vec![0.0; classes * lanes],
            findings: SweepStatistics::default(),
            confusion: None,
        };
        Ok(Self { step, state, heads, sweeper })
    }

    pub fn start_clock(&self) -> Pace {
        Pace::start(self.step.problem.graph, self.sweeper.is_tiled())
    }

    /// Collective.
    pub fn sweep(&mut self, pass: Pass) -> Result<SweepStatistics> {
        let Self { step, state, heads, sweeper } = self;
        let team = step.problem.graph.worker.team;
        step.findings = SweepStatistics::default();
        if pass != Pass::Start {
            sweeper.publish(|stripe, messages| {
                messages.copy_from_slice(state.read(stripe.rows.clone()));
                if step.roles.families[stripe.family].is_free {
                    f64::ln_1p_all(messages);
                }
                let weights: Vec<f64> = of(heads, stripe).iter().map(|[_, weight]| *weight).collect();
                scale_rows(messages, &weights, step.shape.width);
            })?;
        }
        match pass {
            Pass::Start => sweeper.scatter(state, &mut |batch| step.run(batch, pass))?,
            Pass::Move => sweeper.sweep(state, &mut |batch| step.run(batch, pass))?,
            Pass::Record => sweeper.gather(&mut |batch| step.run(batch, pass))?,
        }
        let mut sums = [step.findings.held_back_errors, step.findings.loss];
        team.sum(&mut sums)?;
        let mut findings =
            SweepStatistics { change: team.max(step.findings.change)?, held_back_errors: sums[0], loss: sums[1] };
        if pass != Pass::Record {
            self.fit_regions()?;
            self.fit_parameters(pass)?;
        }
        if let Some(confusion) = self.step.confusion.take()
            && findings.change < rematch::SETTLED
        {
            for (a, b) in confusion.swaps(team)? {
                self.swap_columns(a, b);
                // The run must not end on a swap.
                findings.change = 1.0;
            }
        }
        Ok(findings)
    }

    fn swap_columns(&mut self, a: usize, b: usize) {
        self.step.parameters.log_priors.swap(a, b);
        for rows in self.state.chunks() {
            for row in self.state.write(rows).chunks_exact_mut(self.step.shape.width) {
                row.swap(a, b);
            }
        }
    }

    /// Turns sums of replies into states. Collective.
    fn fit_regions(&mut self) -> Result<()> {
        let Problem { graph, config, .. } = self.step.problem;
        let roles = &self.step.roles;
        let width = self.step.shape.width;
        let smoothing = config.parametric.word_smoothing;
        let mut totals = vec![0.0; graph.families.len() * width];
        let has_words = |stripe: &&Stripe| roles.families[stripe.family].words.is_some();
        for stripe in &graph.stripes {
            let rows = self.state.write(stripe.rows.clone()).chunks_exact_mut(width);
            for (row, &[total, weight]) in rows.zip(of(&self.heads, stripe)) {
                if weight == 0.0 {
                    row.fill(0.0);
                } else if has_words(&stripe) {
                    for count in row.iter_mut() {
                        *count = *count * weight + smoothing;
                    }
                    for (total, count) in totals[stripe.family.index() * width..].iter_mut().zip(row) {
                        *total += *count;
                    }
                } else {
                    for sum in row.iter_mut() {
                        *sum /= total;
                    }
                }
            }
        }
        graph.worker.team.sum(&mut totals)?;
        let columns = self.step.class_totals.len();
        for stripe in graph.stripes.iter().filter(has_words) {
            let totals = &totals[stripe.family.index() * width..][..columns];
            for row in self.state.write(stripe.rows.clone()).chunks_exact_mut(width).filter(|row| row[0] > 0.0) {
                for (count, total) in row.iter_mut().zip(totals) {
                    *count = (*count / total).ln();
                }
            }
        }
        Ok(())
    }

    /// Collective.
    fn fit_parameters(&mut self, pass: Pass) -> Result<()> {
        let PointStep { problem, views, parameters, class_totals, shape, .. } = &mut self.step;
        let settings = &problem.config.parametric;
        problem.graph.worker.team.sum(class_totals)?;
        parameters.log_priors.clear();
        for lane in class_totals.chunks_exact(shape.classes) {
            let total = lane.iter().sum::<f64>() + settings.class_smoothing * lane.len() as f64;
            parameters.log_priors.extend(lane.iter().map(|count| ((count + settings.class_smoothing) / total).ln()));
        }
        class_totals.fill(0.0);
        parameters.mixtures = views.iter_mut().map(|view| view.fit(problem.graph, settings)).collect::<Result<_>>()?;
        if pass == Pass::Start {
            parameters.mixtures.iter_mut().flat_map(|view| &mut view.lanes).for_each(|mixture| mixture.nudge());
        }
        Ok(())
    }

    /// A stripe's rows for the store.
    pub fn stored(&self, stripe: &Stripe) -> Vec<f32> {
        let RowShape { classes, width, .. } = self.step.shape;
        let rows = of(&self.heads, stripe).iter().zip(self.state.read(stripe.rows.clone()).chunks_exact(width));
        rows.flat_map(|(head, state)| head.iter().chain(&state[..classes])).map(|&value| value as f32).collect()
    }
}

fn of<'h>(heads: &'h Array<f64>, stripe: &Stripe) -> &'h [[f64; 2]] {
    heads.read(stripe.rows.clone()).as_chunks().0
}

/// The free regions weigh what they would under propagation, were they alone. Collective.
fn weigh_free_regions(problem: Problem, roles: &Roles) -> Result<Weights<f64>> {
    let mut config = problem.config.clone();
    for (family, _) in problem.graph.families.iter().zip(&roles.families).filter(|(_, role)| !role.is_free) {
        config.families.entry(family.name.clone()).or_default().weight = 0.0;
    }
    Weights::find(Problem { config: &config, ..problem })
}

/// `totals` starts each region's row with its members' total weight. A word that no point has is not in the model.
fn heads(graph: &Graph, roles: &Roles, totals: &Array<f64>, free: Option<&Weights<f64>>) -> Result<Array<f64>> {
    let mut heads = Array::streamed(graph.worker.memory, graph.own_regions(), 2)?;
    for stripe in &graph.stripes {
        let role = roles.families[stripe.family];
        let rows = heads.write(stripe.rows.clone()).as_chunks_mut::<2>().0;
        let weights: Vec<f64> = match free {
            Some(free) if role.is_free => free.of_regions(stripe.rows.clone()).iter().map(|region| region[2]).collect(),
            _ if role.words.is_some() => graph.region_weights(stripe),
            _ => continue,
        };
        let totals = totals.read(stripe.rows.clone()).iter().step_by(totals.width());
        for ((head, &total), weight) in rows.iter_mut().zip(totals).zip(weights) {
            *head = [total, if total > 0.0 { weight } else { 0.0 }];
        }
    }
    Ok(heads)
}

/// The parametric regions reach every point that has a word or a vector, and free regions lead on from those.
fn reach(Problem { graph, given, .. }: Problem, roles: &Roles, views: &[View]) -> Result<Reach> {
    let mut is_start: Array<u8> = graph.point_array(1)?;
    for shard in &graph.shards {
        let is_start = is_start.write(shard.rows.clone());
        for label in given.of(shard) {
            is_start[label.point()] = 1;
        }
        if roles.prior == 0.0 {
            continue;
        }
        for (adjacency, _) in shard.adjacency.iter().zip(&roles.families).filter(|(_, role)| role.words.is_some()) {
            let rows = adjacency.rows(0..shard.len())?;
            for point in (0..shard.len()).filter(|&point| !rows.entries(point).is_empty()) {
                is_start[point] = 1;
            }
        }
        for chunk in views.iter().flat_map(|view| view.shards[shard.index].chunks()) {
            for (point, _) in chunk?.iter() {
                is_start[point] = 1;
            }
        }
    }
    let free: Vec<FamilyId> = roles.families.family_ids().filter(|&family| roles.families[family].is_free).collect();
    Reach::search(graph, &free, |shard: &Shard| {
        let is_start = is_start.read(shard.rows.clone());
        (0..shard.len()).map(PointId::new).filter(|&point| is_start[point] == 1).collect()
    })
}
