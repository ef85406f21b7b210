//! Marginal maximum likelihood and Bayes modal estimation, for all models.

pub mod covariance;
pub mod estimates;
pub mod initial_values;
pub mod objective;
#[cfg(test)]
mod tests;

use crate::estimation::covariance::Covariance;
use crate::estimation::estimates::Estimates;
use crate::estimation::objective::MarginalObjective;
use crate::integration::indexed_data::IndexedGroupData;
use crate::optimize::optimizer::{Optimizer, Solution, StopReason, StoppingCriteria};
use crate::parameters::constraints::Constraints;
use crate::parameters::model::{Model, ParameterRole};
use crate::parameters::parameter_map::ParameterMap;
use crate::parameters::partition::{ModelData, Partition};
use crate::parameters::specification::ModelSpec;
use crate::process::parameter::ProcessParameter;
use crate::runtime::Runtime;
use crate::{Result, memory};

/// Estimated memory per group and parameter, for the values, gradients and Jacobian entries.
const BYTES_PER_PARAMETER: usize = 400;

#[derive(Clone, Copy, Debug)]
pub struct FitOptions {
    pub limits: StoppingCriteria,
    pub compute_standard_errors: bool,
}

/// Convergence diagnostics of one fit.
#[derive(Clone, Debug)]
pub struct ConvergenceRecord {
    pub stop_reason: StopReason,
    pub iteration_count: usize,
    pub evaluation_count: usize,
    pub information_build_count: usize,
    pub initial_log_likelihood: f64,
    /// The largest absolute gradient entry among the free parameters.
    pub max_abs_gradient: f64,
    /// Per trait, the maximum quadrature node count over the groups.
    pub node_counts: Vec<usize>,
    /// Whether the information was block-diagonal because the model exceeds [`MAX_DENSE_PARAMETERS`].
    pub is_blockwise: bool,
}

#[derive(Clone, Debug)]
pub struct FitResult {
    pub estimates: Estimates,
    /// The marginal log-likelihood, excluding the log prior.
    pub log_likelihood: f64,
    pub free_parameter_count: usize,
    pub convergence: ConvergenceRecord,
    /// Each group's final quadrature nodes, as the `starting_nodes` of another fit.
    pub saved_nodes: Vec<Vec<f64>>,
}

/// Estimates the free parameters of `spec`, starting from their values where it has them.
///
/// The maximum depends slightly on the nodes, which a fit adapts along its path. If every starting value
/// is an estimate of an earlier fit, that fit's `starting_nodes` avoid repeating the adaptation.
pub fn fit_model(
    spec: &ModelSpec,
    data: &ModelData,
    options: FitOptions,
    starting_nodes: &[Vec<f64>],
    runtime: Runtime,
) -> Result<FitResult> {
    spec.validate_constraints()?;
    let model = Model::new(spec);
    let (group_count, parameter_count) = (spec.group_count, model.parameter_count());
    memory::ensure_available(
        group_count * parameter_count * BYTES_PER_PARAMETER,
        &format!("A fit with {group_count} groups and {parameter_count} parameters per group"),
        "Merge some groups.",
    )?;
    let parameter_map = ParameterMap::new(&model, spec);
    let constraints = Constraints::new(&model, &parameter_map, spec);
    let partition = Partition::new(&model, data, group_count);
    let groups = partition.borrow_groups(&model, data);
    let group_data: Vec<IndexedGroupData> =
        groups.iter().map(|group| IndexedGroupData::new(&model, group)).collect();
    let initial_values::InitialValues {
        parameters: mut initial_parameters,
        is_uninformative,
        has_tied_items,
    } = initial_values::compute_initial_values(&model, &parameter_map, &groups, &constraints);
    let mut objective = MarginalObjective::new(
        (&model, &parameter_map),
        &group_data,
        &constraints,
        &initial_parameters,
        runtime,
    )?;
    objective.use_sandwich = options.compute_standard_errors && groups[0].weights.is_some();
    if starting_nodes.len() == group_count && !constraints.values.iter().any(|value| value.is_nan()) {
        let records = objective.integrators.iter_mut().zip(starting_nodes);
        records.for_each(|(integrator, record)| integrator.restore_nodes(record));
    }

    for index in model.process_indices.clone().filter(|&index| constraints.values[index].is_nan()) {
        search_starting_values(&mut objective, &mut initial_parameters, index)?;
    }
    // Standard errors require the information matrix anyway, and trait correlations may be unidentified.
    let require_hessian_check = options.compute_standard_errors || model.trait_count > 1 || has_tied_items;
    if is_uninformative && constraints.iter_started_indices().next().is_none() {
        initial_parameters = prefit_intercepts(&mut objective, initial_parameters, options.limits)?;
    }
    let mut optimizer = Optimizer::new(&mut objective, initial_parameters)?;
    let initial_log_likelihood = optimizer.current.details.log_likelihood;
    let mut stop_reason = optimizer.maximize_objective(options.limits, require_hessian_check)?;
    if let Some(reflected) = reflect_traits(&parameter_map, &constraints, &optimizer.current.parameters) {
        let iteration_count = optimizer.iteration_count;
        optimizer = Optimizer::new(&mut objective, reflected)?;
        optimizer.iteration_count = iteration_count;
        stop_reason = optimizer.maximize_objective(options.limits, require_hessian_check)?;
    }
    let iteration_count = optimizer.iteration_count;
    let Solution { evaluation, information } = optimizer.into_solution(options.compute_standard_errors)?;

    let covariance =
        information.and_then(|information| Covariance::new(&objective, &evaluation, &information));
    let free_gradients = evaluation
        .gradient
        .iter()
        .zip(evaluation.compute_free_mask(&objective.bounds))
        .filter(|(_, is_free)| *is_free);
    let max_node_count = |t: usize| {
        objective.integrators.iter().map(|integrator| integrator.list_node_counts()[t]).max().unwrap_or(0)
    };
    Ok(FitResult {
        estimates: Estimates::new(spec, &objective, &evaluation.parameters, covariance.as_ref()),
        log_likelihood: evaluation.details.log_likelihood,
        free_parameter_count: objective.fixed_mask.iter().filter(|is_fixed| !**is_fixed).count(),
        saved_nodes: objective.integrators.iter().map(|integrator| integrator.save_nodes()).collect(),
        convergence: ConvergenceRecord {
            stop_reason,
            iteration_count,
            evaluation_count: objective.evaluation_count,
            information_build_count: objective.information_build_count,
            initial_log_likelihood,
            max_abs_gradient: free_gradients.fold(0.0, |maximum, (gradient, _)| gradient.abs().max(maximum)),
            node_counts: (0..model.trait_count).map(max_node_count).collect(),
            is_blockwise: !objective.is_dense(),
        },
    })
}

/// If parameter `index` has several starting values, sets it to the one with the highest likelihood.
fn search_starting_values(
    objective: &mut MarginalObjective,
    parameters: &mut [f64],
    index: usize,
) -> Result<()> {
    let ParameterRole::Process(ProcessParameter { starting_values: candidates @ [_, _, ..], .. }) =
        objective.model.roles[index]
    else {
        return Ok(());
    };
    let ([low, high], mut best) = (objective.bounds[index], (f64::NEG_INFINITY, parameters[index]));
    for candidate in *candidates {
        parameters[index] = candidate.clamp(low, high);
        let log_likelihood = objective.compute_log_likelihood(parameters)?;
        if log_likelihood > best.0 {
            best = (log_likelihood, parameters[index]);
        }
    }
    parameters[index] = best.1;
    Ok(())
}

/// Approximately fits the intercepts and means, with all other parameters fixed at `initial_parameters`.
fn prefit_intercepts(
    objective: &mut MarginalObjective,
    initial_parameters: Vec<f64>,
    criteria: StoppingCriteria,
) -> Result<Vec<f64>> {
    let restrict_bounds = |((role, &bounds), &value): ((&ParameterRole, &[f64; 2]), &f64)| {
        if matches!(role, ParameterRole::Intercept { .. } | ParameterRole::Mean(_)) {
            bounds
        } else {
            [value; 2]
        }
    };
    let restricted_bounds = (objective.parameter_map.roles.iter())
        .zip(&objective.bounds)
        .zip(&initial_parameters)
        .map(restrict_bounds)
        .collect();
    let bounds = std::mem::replace(&mut objective.bounds, restricted_bounds);
    let mut optimizer = Optimizer::new(objective, initial_parameters)?;
    let max_iterations = criteria.max_iterations.min(50);
    optimizer.maximize_objective(
        StoppingCriteria { max_iterations, tolerance: 0.01, verify_maximum: false },
        false,
    )?;
    let parameters = optimizer.current.parameters;
    objective.bounds = bounds;
    Ok(parameters)
}

/// Reflects every trait whose slopes have a negative sum, which leaves the likelihood unchanged.
/// A trait is never reflected if that violates a constraint. Returns `None` if no trait is reflected.
fn reflect_traits(
    parameter_map: &ParameterMap,
    constraints: &Constraints,
    parameters: &[f64],
) -> Option<Vec<f64>> {
    let mut reflected: Option<Vec<f64>> = None;
    for t in 0..parameter_map.get_population_indices(0)[1].len() {
        let list_indices = |is_selected: &dyn Fn(ParameterRole) -> bool| {
            let roles = parameter_map.roles.iter().zip(&parameter_map.source_indices);
            roles.filter(|(role, _)| is_selected(**role)).map(|(_, &index)| index).collect::<Vec<_>>()
        };
        let slopes = list_indices(&|role| role == ParameterRole::Slope(t));
        if slopes.iter().map(|&index| parameters[index]).sum::<f64>() >= 0.0 {
            continue;
        }
        let indices = list_indices(&|role| match role {
            ParameterRole::Slope(u) | ParameterRole::Mean(u) => u == t,
            ParameterRole::Correlation(s, u) => s == t || u == t,
            _ => false,
        });
        let current = reflected.as_deref().unwrap_or(parameters).to_vec();
        let is_feasible = |&index: &usize| match constraints.bounds[index] {
            _ if constraints.fixed_mask[index] => current[index] == 0.0 && !slopes.contains(&index),
            [low, high] => (low..=high).contains(&-current[index]),
        };
        if indices.iter().all(is_feasible) {
            let reflected = reflected.get_or_insert_with(|| current.clone());
            indices.iter().for_each(|&index| reflected[index] = -current[index]);
        }
    }
    reflected
}
