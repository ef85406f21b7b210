//! The rows that a model's structure implies, all free and with their default bounds.

use crate::latent::correlations::iter_trait_pairs;
use crate::parameters::bounds::get_bounds;
use crate::parameters::model::ParameterRole;
use crate::parameters::specification::ItemSpec;
use crate::parameters::table::{Parameter, ParameterKind};
use crate::process::registry::Process;

/// Returns the row of the parameter `kind` of the item in `column`.
pub fn build_item_row(column: usize, item: &ItemSpec, kind: ParameterKind) -> Parameter {
    let role = ParameterRole::from_item_parameter(kind, item.family, 0);
    Parameter { item: Some(column), ..Parameter::new(kind, get_bounds(role)) }
}

pub fn list_latent_rows(trait_count: usize, group_count: usize) -> Vec<Parameter> {
    let means = (0..trait_count).map(|t| (ParameterKind::Mean(t), ParameterRole::Mean(t)));
    let variances = (0..trait_count).map(|t| (ParameterKind::Variance(t), ParameterRole::Sd(t)));
    let correlations = (iter_trait_pairs(trait_count).enumerate())
        .map(|(pair, (s, t))| (ParameterKind::Correlation(pair), ParameterRole::Correlation(s, t)));
    let rows = means.chain(variances).chain(correlations);
    (0..group_count)
        .flat_map(|group| {
            rows.clone().map(move |(kind, role)| Parameter {
                group: Some(group),
                ..Parameter::new(kind, get_bounds(role))
            })
        })
        .collect()
}

pub fn list_process_rows(process: Process) -> Vec<Parameter> {
    (process.list_parameters().iter().enumerate())
        .map(|(index, parameter)| Parameter::new(ParameterKind::Process(index), parameter.bounds))
        .collect()
}
