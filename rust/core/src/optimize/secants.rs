//! Limited-memory BFGS corrections (Nocedal, 1980).

use std::collections::VecDeque;

use crate::linalg::curvature::{Curvature, Solver};
use crate::linalg::vector::{add_scaled_vector, compute_dot_product};
use crate::optimize::objective::Evaluation;

/// A step `s` and the corresponding decrease `y` of the gradient.
#[derive(Clone)]
pub struct Secant {
    s: Vec<f64>,
    y: Vec<f64>,
}

/// The most recent secant pairs.
pub struct SecantHistory {
    secants: VecDeque<Secant>,
    capacity: usize,
}

impl SecantHistory {
    pub fn new(capacity: usize) -> Self {
        Self { secants: VecDeque::new(), capacity }
    }

    pub fn record_step<D>(&mut self, previous: &Evaluation<D>, current: &Evaluation<D>) {
        let subtract_vectors = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
        if self.secants.len() == self.capacity {
            self.secants.pop_front();
        }
        self.secants.push_back(Secant {
            s: subtract_vectors(&current.parameters, &previous.parameters),
            y: subtract_vectors(&previous.gradient, &current.gradient),
        });
    }

    pub fn clear(&mut self) {
        self.secants.clear();
    }

    /// Returns the secant pairs of the damped problem restricted to `free_mask`, each with 1 / (s' y).
    /// Pairs that violate the curvature condition s' y > 0 are omitted.
    pub fn restrict_secants(
        &self,
        curvature: Curvature,
        ridge: &[f64],
        free_mask: &[bool],
    ) -> Vec<(Secant, f64)> {
        let constrained_indices: Vec<usize> =
            (0..free_mask.len()).filter(|&index| !free_mask[index]).collect();
        let restrict_secant = |secant: &Secant| {
            let Secant { mut s, mut y } = secant.clone();
            for &index in constrained_indices.iter().filter(|&&index| s[index] != 0.0) {
                curvature.add_column(index, -s[index], &mut y);
            }
            y.iter_mut().zip(&s).zip(ridge).for_each(|((y, s), ridge)| *y += ridge * s);
            constrained_indices.iter().for_each(|&index| (s[index], y[index]) = (0.0, 0.0));
            let product = compute_dot_product(&s, &y);
            (product > 1e-100).then(|| (Secant { s, y }, product.recip()))
        };
        self.secants.iter().filter_map(restrict_secant).collect()
    }
}

/// Runs the L-BFGS two-loop recursion. The initial inverse Hessian is that of `solver` plus v v' for
/// each v in `low_curvature_directions`.
pub fn solve_two_loop(
    secants: &[(Secant, f64)],
    solver: &Solver,
    low_curvature_directions: &[Vec<f64>],
    gradient: &[f64],
) -> Vec<f64> {
    let mut residual = gradient.to_vec();
    let mut weights = Vec::with_capacity(secants.len());
    for (Secant { s, y }, scale) in secants.iter().rev() {
        weights.push(scale * compute_dot_product(s, &residual));
        add_scaled_vector(&mut residual, -weights[weights.len() - 1], y);
    }
    let mut solution = solver.solve_system(&residual);
    low_curvature_directions.iter().for_each(|direction| {
        add_scaled_vector(&mut solution, compute_dot_product(direction, &residual), direction)
    });
    for ((Secant { s, y }, scale), weight) in secants.iter().zip(weights.iter().rev()) {
        let coefficient = weight - scale * compute_dot_product(y, &solution);
        add_scaled_vector(&mut solution, coefficient, s);
    }
    solution
}
