//! Visits each person's posterior on a product grid that depends only on that person's responses.

use std::collections::BTreeMap;

use crate::Result;
use crate::integration::indexed_data::IndexedGroupData;
use crate::integration::likelihood::Likelihood;
use crate::integration::posterior::Posterior;
use crate::integration::product_grid::sparse_posterior::SparsePosterior;
use crate::parameters::model::Model;
use crate::process::response_process::{ResponseLikelihood, ResponseProcess};
use crate::quadrature::adaptive_grid::{GridSpec, MAX_NODE_COUNT, Region, compute_tail_radius};
use crate::quadrature::grid::{Grid, InformationBound};
use crate::quadrature::refinement::refine_until_resolved;
use crate::runtime::Runtime;
use crate::simd::vectorized;

/// A person whose posterior mass on the grid boundary exceeds this value is deferred to a larger grid.
const MAX_BOUNDARY_MASS: f64 = 1e-5;
const RADIUS_GROWTH_FACTOR: f64 = 1.3;

pub fn visit_posteriors<B: Send>(
    model: &Model,
    (data, process): (&IndexedGroupData, &impl ResponseProcess),
    values: &[f64],
    create_batch: impl Fn() -> B + Sync,
    visit_person: impl Fn(&mut B, usize, &mut dyn Posterior) + Sync,
    mut merge_batch: impl FnMut(B),
    runtime: Runtime,
) -> Result<()> {
    let mut strata = BTreeMap::<u32, Vec<usize>>::new();
    for (person, stratum) in data.compute_information_strata(model, values).into_iter().enumerate() {
        strata.entry(stratum).or_default().push(person);
    }
    for (stratum, persons) in strata {
        let initial_radius = compute_tail_radius(model.trait_count, 1e-8);
        let radii = std::iter::successors(Some(initial_radius), |radius| Some(radius * RADIUS_GROWTH_FACTOR));
        refine_until_resolved(persons, radii, |radius, pending, deferred| {
            let product_grid = specify_grid(model, data, stratum, radius).build_fixed_grid(model, values)?;
            let next_node_count =
                product_grid.node_count() as f64 * RADIUS_GROWTH_FACTOR.powi(model.trait_count as i32);
            let is_largest_grid = radius * RADIUS_GROWTH_FACTOR > Grid::MAX_ABS_NODE
                || next_node_count > 0.8 * MAX_NODE_COUNT as f64;
            let likelihood = Likelihood::new(model, data, process, &product_grid, values);
            let process_batch = |persons: &&[usize]| {
                let (mut batch, mut posterior, mut unresolved) =
                    (create_batch(), SparsePosterior::new(&likelihood), Vec::new());
                for &person in *persons {
                    if load_person(&mut posterior, person) <= MAX_BOUNDARY_MASS || is_largest_grid {
                        visit_person(&mut batch, person, &mut posterior);
                    } else {
                        unresolved.push(person);
                    }
                }
                (batch, unresolved)
            };
            let batches: Vec<&[usize]> = pending.chunks(likelihood.compute_task_size(8)).collect();
            runtime.map_tasks(&batches, process_batch, |(batch, unresolved)| {
                merge_batch(batch);
                deferred.extend(unresolved);
            })
        })?;
    }
    Ok(())
}

/// Loads `person` into `posterior` and returns the posterior mass on the grid's boundary.
fn load_person(posterior: &mut SparsePosterior<impl ResponseLikelihood>, person: usize) -> f64 {
    vectorized!(simd => {
        posterior.load_person(simd, person);
        posterior.compute_boundary_mass()
    })
}

/// Specifies a grid within `radius` for any person in the information stratum `stratum`.
fn specify_grid(model: &Model, data: &IndexedGroupData, stratum: u32, radius: f64) -> GridSpec {
    // The error of a posterior mean is about 1e-6 with one trait, and up to 1e-4 with more.
    let spacing = [0.85, 1.0, 1.1, 1.25][model.trait_count.min(4) - 1];
    GridSpec {
        region: Region::Ellipsoid,
        ranges: vec![[-radius, radius]; model.trait_count],
        information_bounds: vec![InformationBound::from_stratum(stratum); model.trait_count],
        spacings: vec![spacing; model.trait_count],
        table_row_counts: data.count_table_rows(model, false),
    }
}
