//! Robust scores, which downweight the responses to items far from the person's ability, where lucky
//! guesses and careless errors have the most influence (Mislevy and Bock, 1982; Schuster and Yuan, 2011).

use std::marker::PhantomData;

use crate::scoring::equations::information::{Information, InformationMatrix};
use crate::scoring::equations::{EstimatingEquation, Weight};

/// The distance H, in logits, up to which a response has a Huber weight of 1.
const HUBER_CONSTANT: f64 = 1.0;
/// The distance B, in logits, from which a response has a bisquare weight of 0.
const BISQUARE_CONSTANT: f64 = 4.0;

pub trait WeightFunction {
    /// See [`EstimatingEquation::compute_weight`].
    fn evaluate_at(distance: f64) -> Weight;
}

/// w(r) = min(1, H / |r|).
pub struct Huber;

impl WeightFunction for Huber {
    #[inline(always)]
    fn evaluate_at(distance: f64) -> Weight {
        let value = HUBER_CONSTANT / distance.abs().max(HUBER_CONSTANT);
        let tail_derivative = (value * value / HUBER_CONSTANT).copysign(-distance);
        Weight { value, derivative: f64::from(value < 1.0) * tail_derivative }
    }
}

/// Tukey's w(r) = (1 - (r / B)^2)^2 for |r| < B, and 0 elsewhere.
pub struct Bisquare;

impl WeightFunction for Bisquare {
    #[inline(always)]
    fn evaluate_at(distance: f64) -> Weight {
        let ratio = distance / BISQUARE_CONSTANT;
        let root = (1.0 - ratio * ratio).max(0.0);
        Weight { value: root * root, derivative: -4.0 / BISQUARE_CONSTANT * ratio * root }
    }
}

/// The likelihood equation with the weights `W`.
pub struct Robust<W>(PhantomData<W>);

impl<W: WeightFunction> EstimatingEquation for Robust<W> {
    const HAS_WEIGHTS: bool = true;

    #[inline(always)]
    fn compute_weight(distance: f64) -> Weight {
        W::evaluate_at(distance)
    }

    /// The sandwich estimator; on one trait, sum(w^2 I) / sum(w I)^2 (Magis, 2014).
    #[inline(always)]
    fn compute_covariance<M: InformationMatrix>(information: &Information<M>) -> Option<M> {
        Some(information.expected.invert_information()?.compute_sandwich(&information.score_variance))
    }
}
