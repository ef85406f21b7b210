//! The extension module `rgfast._core`: it converts arrays, releases the GIL and maps errors.

mod fitting;
mod generation;
mod items;
mod missing;
mod parameter_table;
mod reliability;
mod responses;
mod runtime;
mod scoring;
mod specification;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::fitting::fit_model;
    #[pymodule_export]
    use super::generation::{simulate_sample, simulate_times};
    #[pymodule_export]
    use super::items::{CompletedItems, complete_item_parameters, list_shift_multipliers};
    #[pymodule_export]
    use super::missing::missing;
    #[pymodule_export]
    use super::parameter_table::{ParameterRows, list_parameter_kinds, list_prior_families};
    #[pymodule_export]
    use super::reliability::{compute_omega, compute_sum_score_variance};
    #[pymodule_export]
    use super::responses::Responses;
    #[pymodule_export]
    use super::runtime::{CancellationToken, get_simd_level, get_simd_levels, set_simd_level};
    #[pymodule_export]
    use super::scoring::{BoundModel, compute_item_curves, list_score_statuses, list_scoring_methods};
    #[pymodule_export]
    use super::specification::{
        compute_derived_parameters, list_item_parameters, list_latent_parameters, list_process_parameters,
    };

    #[pymodule_export]
    const MISSING: u8 = rgfast_core::responses::MISSING;
    #[pymodule_export]
    const MAX_SCORE: u8 = rgfast_core::responses::MAX_SCORE;
    #[pymodule_export]
    const MAX_LOGIT: f64 = rgfast_core::items::model::MAX_LOGIT;
    #[pymodule_export]
    const MAX_MEAN: f64 = rgfast_core::parameters::bounds::MAX_ABS_MEAN;
    #[pymodule_export]
    const MAX_TRAIT_COUNT: usize = rgfast_core::linalg::small_matrix::MAX_TRAIT_COUNT;
    #[pymodule_export]
    const MAX_DENSE_PARAMETER_COUNT: usize = rgfast_core::estimation::objective::MAX_DENSE_PARAMETERS;
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
