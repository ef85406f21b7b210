//! Chooses the integrator from the model's structure. A new integrator is registered here.

use crate::Result;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::integrator::Integrator;
use crate::integration::posterior::Posterior;
use crate::integration::product_grid::integrator::ProductGridIntegrator;
use crate::integration::unidimensional::integrator::UnidimensionalIntegrator;
use crate::parameters::model::Model;
use crate::runtime::Runtime;

/// Evaluates `$body` with `$Selected` naming the fastest integrator that supports `$model` and `$data`.
macro_rules! select_integrator {
    ($model:expr, $data:expr, $Selected:ident => $body:expr) => {
        if UnidimensionalIntegrator::is_applicable($model, $data) {
            type $Selected<'a> = UnidimensionalIntegrator<'a>;
            $body
        } else {
            type $Selected<'a> = ProductGridIntegrator<'a>;
            $body
        }
    };
}

/// Builds the integrator of one group, with nodes that suit the parameters `values`.
pub fn build_integrator<'a>(
    model: &'a Model,
    data: &'a IndexedGroupData<'a>,
    values: &[f64],
) -> Result<Box<dyn Integrator + 'a>> {
    select_integrator!(model, data, Selected => Ok(Box::new(Selected::new(model, data, values)?)))
}

/// Calls [`Integrator::visit_posteriors`] of the integrator that a fit of `model` to `data` uses.
pub fn visit_posteriors<B: Send>(
    model: &Model,
    data: &IndexedGroupData,
    values: &[f64],
    create_batch: impl Fn() -> B + Sync,
    visit_person: impl Fn(&mut B, usize, &mut dyn Posterior) + Sync,
    merge_batch: impl FnMut(B),
    runtime: Runtime,
) -> Result<()> {
    select_integrator!(model, data, Selected => {
        Selected::visit_posteriors(model, data, values, create_batch, visit_person, merge_batch, runtime)
    })
}
