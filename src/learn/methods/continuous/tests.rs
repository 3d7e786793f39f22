use super::field::{Pin, ProbabilityField};
use super::grid::{FieldPosition, Grid};
use super::network::Limits;
use super::*;
use crate::config::ConfigChoice;

const ENDS: [[f64; 2]; 2] = [[0.9, 0.1], [0.1, 0.9]];

/// The field of these labels under `density`, over a box with a corner at the origin.
struct Case {
    grid: Grid,
    field: ProbabilityField,
    objective: f64,
    classes: usize,
}

impl Case {
    fn new(
        sides: FieldPosition,
        cells: usize,
        density: impl Fn(FieldPosition) -> f64,
        labels: &[Pin],
        radius: f64,
        lambda: f64,
    ) -> Self {
        let settings = ConfigChoice::default().resolve().unwrap().continuous;
        let grid = Grid::around([[0.0; 3], sides], &[[0.0; 3], sides], cells, &settings);
        let at = |node| std::array::from_fn(|axis| grid.position(node, axis) as f64 * grid.spacing);
        let masses = density::masses(&(0..grid.nodes()).map(|node| density(at(node))).collect::<Vec<_>>(), 1e-9);
        let pins: Vec<Pin> = labels.iter().map(|&(at, given)| (grid.place(at), given)).collect();
        let limits = Limits { lambda, tolerance: 1e-8, iterations: 200, check: &|| Ok(()) };
        let classes = pins[0].1.len();
        let (field, fit) =
            ProbabilityField::solve(&grid, &masses, &pins, classes, radius / grid.spacing, limits).unwrap();
        assert!(fit.converged, "{:?}", fit.residuals);
        Self { grid, field, objective: fit.objective.unwrap(), classes }
    }

    fn at(&self, coordinates: FieldPosition) -> Vec<f64> {
        let mut scores = vec![0.0; self.classes];
        self.field.score(&self.grid, self.grid.place(coordinates), &mut scores);
        scores.iter().map(|score| score.exp() / scores.iter().map(|score| score.exp()).sum::<f64>()).collect()
    }
}

fn valley([x, ..]: FieldPosition) -> f64 {
    0.01 + (x - 0.3).powi(2)
}

/// Equation 4.23 under [`valley`], whose ∫ 1/p is an arctangent.
fn closed_form(x: f64) -> f64 {
    let integral = |x: f64| (10.0 * (x - 0.3)).atan();
    let [first, last] = ENDS.map(|[p, _]| (1.0 / p - 1.0).sqrt().atan());
    let turn = first + (last - first) * (integral(x) - integral(0.0)) / (integral(1.0) - integral(0.0));
    1.0 / (1.0 + turn.tan().powi(2))
}

fn distance_from_closed_form(case: &Case) -> f64 {
    (0..=40)
        .map(|step| step as f64 / 40.0)
        .map(|x| (case.at([x, 0.1, 0.1])[0] - closed_form(x)).abs())
        .fold(0.0, f64::max)
}

#[test]
fn a_line_follows_the_closed_form_and_is_flat_beyond_its_labels() {
    let case = Case::new([1.0, 0.0, 0.0], 4096, valley, &[([0.0; 3], &ENDS[0]), ([1.0, 0.0, 0.0], &ENDS[1])], 0.0, 0.0);
    assert!(distance_from_closed_form(&case) < 1e-6);
    assert!((case.at([7.0, 0.0, 0.0])[0] - 0.1).abs() < 1e-12);
}

#[test]
fn a_grid_between_two_labelled_walls_tends_to_the_closed_form() {
    for depth in [0.0, 0.125] {
        let distance = |cells: usize| {
            let wall =
                (0..=cells / 8).flat_map(|y| (0..=cells / 8).map(move |z| [y, z].map(|at| at as f64 / cells as f64)));
            let labels: Vec<Pin> =
                wall.flat_map(|[y, z]| [([0.0, y, z], &ENDS[0][..]), ([1.0, y, z], &ENDS[1])]).collect();
            distance_from_closed_form(&Case::new([1.0, 0.125, depth], cells, valley, &labels, 0.0, 0.0))
        };
        let [coarse, fine] = [16, 64].map(distance);
        assert!(fine < 2e-3 && fine < coarse / 8.0, "{coarse}, then {fine}");
    }
}

#[test]
fn labels_that_hold_over_balls_converge_under_refinement() {
    let labels: [Pin; 3] =
        [([0.2, 0.2, 0.0], &[1.0, 0.0, 0.0]), ([0.8, 0.3, 0.0], &[0.0, 1.0, 0.0]), ([0.5, 0.8, 0.0], &[0.0, 0.0, 1.0])];
    let cases = [12, 24, 96].map(|cells| Case::new([1.0, 1.0, 0.0], cells, valley, &labels, 0.12, 0.0));
    let distance = |case: &Case| {
        let places = (0..121).map(|at| [(at / 11) as f64 / 10.0, (at % 11) as f64 / 10.0, 0.0]);
        places.map(|place| (case.at(place)[0] - cases[2].at(place)[0]).abs()).sum::<f64>() / 121.0
    };
    let [coarse, fine] = [&cases[0], &cases[1]].map(distance);
    assert!(fine < 0.01 && fine < 0.7 * coarse, "{coarse}, then {fine}");
}

#[test]
fn a_cluster_on_thin_bridges_is_solved_too() {
    let density = |[x, ..]: FieldPosition| match x {
        0.2..0.3 => 1e-6,
        0.6..0.8 => 1e-6,
        _ => 1.0,
    };
    let labels: [Pin; 2] = [([0.0; 3], &[1.0, 0.0]), ([1.0, 0.0, 0.0], &[0.0, 1.0])];
    let [line, plane] = [0.0, 0.3].map(|height| Case::new([1.0, height, 0.0], 41, density, &labels, 0.05, 0.0));
    let [wanted, got] = [line, plane].map(|case| case.at([0.45, 0.1, 0.0])[0]);
    assert!((got - wanted).abs() < 1e-3 && (0.7..0.8).contains(&wanted), "{got}, not {wanted}");
}

/// With one label at each end of a uniform line, both give way by the same angle.
#[test]
fn soft_labels_minimise_the_regularized_likelihood() {
    for lambda in [0.01, 0.3, 20.0] {
        let labels: [Pin; 2] = [([0.0; 3], &[1.0, 0.0]), ([1.0, 0.0, 0.0], &[0.0, 1.0])];
        let case = Case::new([1.0, 0.0, 0.0], 100_000, |_| 1.0, &labels, 0.0, lambda);
        let objective =
            |turn: f64| -4.0 * turn.cos().ln() + 4.0 * lambda * (std::f64::consts::FRAC_PI_2 - 2.0 * turn).powi(2);
        let best =
            (0..80_000).map(|step| step as f64 * 1e-5).min_by(|a, b| objective(*a).total_cmp(&objective(*b))).unwrap();
        assert!((case.at([0.0; 3])[0] - best.cos().powi(2)).abs() < 1e-4, "{lambda}");
        assert!((case.objective - objective(best)).abs() < 1e-4, "{lambda}");
    }
}
