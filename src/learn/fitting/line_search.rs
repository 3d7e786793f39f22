//! argmin's Moré–Thuente search, for the length of a step. It sees only numbers, so it copies no parameters.

use crate::base::error::{Error, Result};
use argmin::core::{CostFunction, Gradient, IterState, LineSearch, Problem, Solver, State};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use std::cell::{Cell, RefCell};

/// A search that needs more evaluations than this is lost in rounding.
const LONGEST_SEARCH: usize = 20;

/// The function at one length of the step.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub value: f64,
    pub slope: f64,
}

/// One pass gives both the value and the slope, which argmin asks for one after the other.
struct LineObjective<F> {
    probe: RefCell<F>,
    last_slope: Cell<f64>,
}

impl<F: FnMut(f64) -> Result<Probe>> CostFunction for LineObjective<F> {
    type Param = f64;
    type Output = f64;

    fn cost(&self, length: &f64) -> Result<f64, argmin::core::Error> {
        let probe = (self.probe.borrow_mut())(*length)?;
        self.last_slope.set(probe.slope);
        Ok(probe.value)
    }
}

impl<F> Gradient for LineObjective<F> {
    type Param = f64;
    type Gradient = f64;

    fn gradient(&self, _: &f64) -> Result<f64, argmin::core::Error> {
        Ok(self.last_slope.get())
    }
}

/// Tries lengths from 1 on. Returns the value at the last length tried, if the search ended there below `start`.
pub(super) fn search(start: Probe, probe: impl FnMut(f64) -> Result<Probe>) -> Result<Option<f64>> {
    let mut problem = Problem::new(LineObjective { probe: RefCell::new(probe), last_slope: Cell::new(start.slope) });
    let mut solver = MoreThuenteLineSearch::<f64, f64, f64>::new();
    solver.search_direction(1.0);
    let state: IterState<f64, f64, (), (), (), f64> = IterState::new();
    let mut outcome = solver.init(&mut problem, state.param(0.0).cost(start.value).gradient(start.slope));
    for evaluations in 0..=LONGEST_SEARCH {
        let state = match outcome {
            Ok((state, _)) => state,
            // Any error that is not the probe's says that the direction does not lead down.
            Err(cause) => return cause.downcast::<Error>().map_or(Ok(None), Err),
        };
        if state.terminated() {
            return Ok((state.get_cost() < start.value).then_some(state.get_cost()));
        }
        if evaluations == LONGEST_SEARCH {
            break;
        }
        outcome = solver.next_iter(&mut problem, state);
    }
    Ok(None)
}
