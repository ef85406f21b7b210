//! The constraints d_1 > d_2 > ... on the intercepts of item models that require them.
//!
//! The log-likelihood usually tends to negative infinity as the gap between two intercepts closes, so the
//! constraints are inactive at the maximum. It does not if the category between them has no weight, or if
//! the response process explains its responses. A logarithmic barrier then keeps the maximum interior.

use crate::error::{Error, Result};
use crate::parameters::model::Model;
use crate::parameters::parameter_map::ParameterMap;

/// The barrier is `BARRIER_WEIGHT * ln(1 - exp(-gap / BARRIER_WIDTH))`. An active constraint therefore
/// costs `BARRIER_WEIGHT` in log-likelihood, and gaps of many times `BARRIER_WIDTH` are unaffected.
const BARRIER_WEIGHT: f64 = 1e-3;
const BARRIER_WIDTH: f64 = 1e-3;
/// The largest proportion of a gap that one step may close.
const MAX_GAP_DECREASE: f64 = 0.8;

/// The distinct intercepts of one item, in decreasing order.
#[derive(Clone)]
struct Chain {
    column: usize,
    indices: Vec<usize>,
    /// The adjacent elements of `indices`, unless both are fixed.
    pairs: Vec<[usize; 2]>,
}

#[derive(Clone)]
pub struct InterceptOrder {
    chains: Vec<Chain>,
}

impl InterceptOrder {
    pub fn new(model: &Model, parameter_map: &ParameterMap, fixed_mask: &[bool]) -> Self {
        let mut chains = Vec::new();
        for item_set in &model.item_sets {
            for item in item_set.items.iter().filter(|item| item.family.has_ordered_intercepts()) {
                let (_, intercepts, _) = item.split_parameter_indices();
                let mut indices: Vec<usize> =
                    intercepts.iter().map(|&index| parameter_map.source_indices[index]).collect();
                indices.dedup();
                let pairs = indices
                    .array_windows()
                    .copied()
                    .filter(|[high, low]| !fixed_mask[*high] || !fixed_mask[*low]);
                chains.push(Chain {
                    column: item_set.get_source_column(item),
                    pairs: pairs.collect(),
                    indices,
                });
            }
        }
        Self { chains }
    }

    /// Replaces each unordered run of free intercepts in `parameters` with equally spaced values between
    /// its fixed neighbors. The run stays unordered if those leave no interval within its `bounds`.
    pub fn repair_start(&self, parameters: &mut [f64], fixed_mask: &[bool], bounds: &[[f64; 2]]) {
        for Chain { indices, .. } in &self.chains {
            let mut end = 0;
            for run in indices.chunk_by(|&high, &low| fixed_mask[high] == fixed_mask[low]) {
                let start = end;
                end += run.len();
                let values = || run.iter().map(|&index| parameters[index]);
                let high =
                    start.checked_sub(1).map_or(f64::INFINITY, |position| parameters[indices[position]]);
                let low = indices.get(end).map_or(f64::NEG_INFINITY, |&index| parameters[index]);
                if fixed_mask[run[0]]
                    || [high].into_iter().chain(values()).chain([low]).is_sorted_by(|a, b| a > b)
                {
                    continue;
                }
                let (low, high) = (low.max(bounds[run[0]][0]), high.min(bounds[run[0]][1]));
                if low >= high {
                    continue;
                }
                let gap_count = (run.len() + 1) as f64;
                let length = (high - low).min(gap_count);
                let mean = values().sum::<f64>() / run.len() as f64;
                let top = (mean + 0.5 * length).max(low + length).min(high);
                for (position, &index) in run.iter().enumerate() {
                    parameters[index] = top - length * (position + 1) as f64 / gap_count;
                }
            }
        }
    }

    /// Returns an error if `parameters`, a repaired start, violates a constraint.
    pub fn validate_start(&self, parameters: &[f64]) -> Result<()> {
        let is_violated = |&[high, low]: &[usize; 2]| parameters[high] <= parameters[low];
        match self.chains.iter().find(|chain| chain.pairs.iter().any(is_violated)) {
            None => Ok(()),
            Some(chain) => Err(Error::Input(format!(
                "The fixed intercepts of item {} leave no range for its free ones, which must be ordered. \
                 Fix all of its intercepts, or correct the fixed values.",
                chain.column + 1
            ))),
        }
    }

    /// Iterates over each constrained pair, its gap in units of `BARRIER_WIDTH`, and 1 / (exp(that) - 1).
    fn iter_gaps(&self, parameters: &[f64]) -> impl Iterator<Item = ([usize; 2], f64, f64)> {
        self.chains.iter().flat_map(|chain| &chain.pairs).map(|&[high, low]| {
            let gap = (parameters[high] - parameters[low]) / BARRIER_WIDTH;
            ([high, low], gap, gap.exp_m1().recip())
        })
    }

    /// Returns the barrier, and adds its derivatives to `gradient`. It is NaN if a constraint is violated.
    pub fn add_barrier(&self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let mut value = 0.0;
        for ([high, low], gap, score) in self.iter_gaps(parameters) {
            value += BARRIER_WEIGHT * (-(-gap).exp_m1()).ln();
            gradient[high] += BARRIER_WEIGHT * score / BARRIER_WIDTH;
            gradient[low] -= BARRIER_WEIGHT * score / BARRIER_WIDTH;
        }
        value
    }

    /// Calls `add_entry(row, column, value)` with the entries of the barrier's negative Hessian.
    pub fn add_barrier_curvature(&self, parameters: &[f64], mut add_entry: impl FnMut(usize, usize, f64)) {
        for ([high, low], _, score) in self.iter_gaps(parameters) {
            let curvature = BARRIER_WEIGHT * score * (1.0 + score) / (BARRIER_WIDTH * BARRIER_WIDTH);
            for (row, column, sign) in
                [(high, high, 1.0), (low, low, 1.0), (high, low, -1.0), (low, high, -1.0)]
            {
                add_entry(row, column, sign * curvature);
            }
        }
    }

    /// Scales down each item's intercept changes in `delta` until no gap decreases by more than
    /// `MAX_GAP_DECREASE`.
    pub fn shorten_step(&self, parameters: &[f64], delta: &mut [f64]) {
        for Chain { indices, pairs, .. } in &self.chains {
            let compute_ratio = |&[high, low]: &[usize; 2]| {
                (delta[low] - delta[high]) / (MAX_GAP_DECREASE * (parameters[high] - parameters[low]))
            };
            let overshoot_ratio = pairs.iter().map(compute_ratio).fold(1.0, f64::max);
            indices.iter().for_each(|&index| delta[index] /= overshoot_ratio);
        }
    }
}
