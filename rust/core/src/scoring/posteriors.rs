//! Applies a function to each person's posterior.

use crate::Result;
use crate::integration::posterior::Posterior;
use crate::integration::selection;
use crate::runtime::Runtime;
use crate::scoring::problem::ScoringProblem;

/// Returns `result_count` results per person, in person order. `visit(workspace, person_index, posterior,
/// results)` appends them, using a per-batch workspace from `create_workspace`.
pub fn map_posteriors<T: Copy + Send, U: Send>(
    problem: &ScoringProblem,
    runtime: Runtime,
    (result_count, fill_value): (usize, T),
    create_workspace: impl Fn() -> U + Sync,
    visit: impl Fn(&mut U, usize, &mut dyn Posterior, &mut Vec<T>) + Sync,
) -> Result<Vec<T>> {
    let mut results = vec![fill_value; problem.data.person_count() * result_count];
    selection::visit_posteriors(
        problem.model,
        &problem.data,
        &problem.parameters,
        || (create_workspace(), Vec::new(), Vec::new()),
        |(workspace, person_indices, batch_results), person_index, posterior| {
            person_indices.push(person_index);
            visit(workspace, person_index, posterior, batch_results);
        },
        |(_, person_indices, batch_results)| {
            for (person_index, person_results) in
                person_indices.into_iter().zip(batch_results.chunks_exact(result_count))
            {
                results[person_index * result_count..][..result_count].copy_from_slice(person_results);
            }
        },
        runtime,
    )?;
    Ok(results)
}
