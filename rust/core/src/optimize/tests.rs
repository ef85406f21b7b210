//! Tests the optimizer on functions with known maxima, given only their values and gradients.

use crate::Result;
use crate::linalg::curvature::SymmetricMatrix;
use crate::optimize::objective::{Evaluation, Objective};
use crate::optimize::optimizer::{Optimizer, StopReason, StoppingCriteria};

const CRITERIA: StoppingCriteria =
    StoppingCriteria { max_iterations: 500, tolerance: 1e-12, verify_maximum: true };
const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

type ValueAndGradient = fn(f64, f64) -> (f64, [f64; 2]);

struct TestFunction {
    function: ValueAndGradient,
    bounds: [[f64; 2]; 2],
}

impl Objective for TestFunction {
    type Details = ();
    type Information = SymmetricMatrix;

    fn get_bounds(&self) -> &[[f64; 2]] {
        &self.bounds
    }

    fn evaluate_at(&mut self, parameters: Vec<f64>) -> Result<Evaluation<()>> {
        assert!(parameters.iter().zip(self.bounds).all(|(value, [low, high])| (low..=high).contains(value)));
        let (value, gradient) = (self.function)(parameters[0], parameters[1]);
        Ok(Evaluation::from_gradient(parameters, value, gradient.to_vec()))
    }
}

/// The negated function of Rosenbrock (1960), whose maximum is at (1, 1).
fn evaluate_rosenbrock(x: f64, y: f64) -> (f64, [f64; 2]) {
    let residual = y - x * x;
    (
        -(1.0 - x).powi(2) - 100.0 * residual * residual,
        [2.0 * (1.0 - x) + 400.0 * x * residual, -200.0 * residual],
    )
}

fn run_optimizer(
    function: ValueAndGradient,
    bounds: [[f64; 2]; 2],
    start: [f64; 2],
    criteria: StoppingCriteria,
) -> (StopReason, [f64; 2]) {
    let mut objective = TestFunction { function, bounds };
    let mut optimizer = Optimizer::new(&mut objective, start.to_vec()).unwrap();
    let stop_reason = optimizer.maximize_objective(criteria, true).unwrap();
    (stop_reason, optimizer.current.parameters.try_into().unwrap())
}

#[track_caller]
fn assert_close(actual: [f64; 2], expected: [f64; 2]) {
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{actual:?} != {expected:?}");
}

#[test]
fn finds_maximum_of_rosenbrock_function() {
    let (stop_reason, parameters) = run_optimizer(evaluate_rosenbrock, [UNBOUNDED; 2], [-1.2, 1.0], CRITERIA);
    assert_eq!(stop_reason, StopReason::Maximum);
    assert_close(parameters, [1.0, 1.0]);
}

#[test]
fn stops_exactly_on_active_bound() {
    let (stop_reason, parameters) =
        run_optimizer(evaluate_rosenbrock, [[-2.0, 0.5], UNBOUNDED], [-1.2, 1.0], CRITERIA);
    assert_eq!((stop_reason, parameters[0]), (StopReason::Maximum, 0.5));
    assert_close(parameters, [0.5, 0.25]);
}

#[test]
fn equal_bounds_fix_parameter() {
    let (stop_reason, parameters) =
        run_optimizer(evaluate_rosenbrock, [[2.0; 2], UNBOUNDED], [2.0, 0.0], CRITERIA);
    assert_eq!((stop_reason, parameters[0]), (StopReason::Maximum, 2.0));
    assert_close(parameters, [2.0, 4.0]);
}

#[test]
fn leaves_saddle_point_with_zero_gradient() {
    let function = |x: f64, y: f64| (-x * x - (y * y - 1.0).powi(2), [-2.0 * x, -4.0 * y * (y * y - 1.0)]);
    let (stop_reason, [x, y]) = run_optimizer(function, [UNBOUNDED; 2], [0.5, 0.0], CRITERIA);
    assert_eq!(stop_reason, StopReason::Maximum);
    assert_close([x, y.abs()], [0.0, 1.0]);
}

#[test]
fn reports_flat_maximum_on_ridge() {
    let function = |x: f64, y: f64| (-(x + y - 1.0).powi(2), [-2.0 * (x + y - 1.0); 2]);
    let (stop_reason, [x, y]) = run_optimizer(function, [UNBOUNDED; 2], [3.0, -5.0], CRITERIA);
    assert_eq!(stop_reason, StopReason::FlatMaximum);
    assert!((x + y - 1.0).abs() < 1e-5);
}

#[test]
fn rejects_steps_to_undefined_values() {
    let function = |x: f64, y: f64| (x.ln() - 20.0 * x - y * y, [1.0 / x - 20.0, -2.0 * y]);
    let (stop_reason, parameters) = run_optimizer(function, [UNBOUNDED; 2], [0.5, 1.0], CRITERIA);
    assert_eq!(stop_reason, StopReason::Maximum);
    assert_close(parameters, [0.05, 0.0]);
}

#[test]
fn reports_iteration_limit() {
    let criteria = StoppingCriteria { max_iterations: 3, ..CRITERIA };
    let (stop_reason, _) = run_optimizer(evaluate_rosenbrock, [UNBOUNDED; 2], [-1.2, 1.0], criteria);
    assert_eq!(stop_reason, StopReason::IterationLimit);
}

#[test]
fn default_information_matches_analytic_information() {
    let mut objective = TestFunction { function: evaluate_rosenbrock, bounds: [UNBOUNDED, [1.0, 2.0]] };
    let evaluation = objective.evaluate_at(vec![1.0, 1.0]).unwrap();
    let information = objective.compute_information(&evaluation).unwrap();
    assert_close([0, 1].map(|column| information.get_entry(0, column)), [802.0, -400.0]);
    assert_close([0, 1].map(|column| information.get_entry(1, column)), [-400.0, 200.0]);
}
