//! Plausible values, and the posterior probability that each response is a guess.

use crate::Result;
use crate::integration::posterior::Posterior;
use crate::integration::selection::visit_posteriors;
use crate::responses::Responses;
use crate::runtime::Runtime;
use crate::scoring::posteriors::map_posteriors;
use crate::scoring::problem::ScoringProblem;

/// Draws one trait vector per person. `uniforms` holds `trait_count + 1` uniform variates per person.
pub fn draw_plausible_values(
    problem: &ScoringProblem,
    uniforms: &[f64],
    runtime: Runtime,
) -> Result<Vec<f64>> {
    let trait_count = problem.model.trait_count;
    let draw_person =
        |_: &mut (), person_index: usize, posterior: &mut dyn Posterior, draws: &mut Vec<f64>| {
            let point = posterior.draw_point(&uniforms[person_index * (trait_count + 1)..][..=trait_count]);
            draws.extend((0..trait_count).map(|t| problem.unstandardize_trait(t, point[t])));
        };
    map_posteriors(problem, runtime, (trait_count, f64::NAN), || (), draw_person)
}

/// Returns, per item set, the posterior probability that each observed response is a guess.
pub fn compute_guess_probabilities(problem: &ScoringProblem, runtime: Runtime) -> Result<Vec<Vec<f64>>> {
    let starts: Vec<Vec<usize>> = problem
        .data
        .indexed_responses
        .iter()
        .map(|indexed| compute_response_starts(&indexed.responses))
        .collect();
    let mut probabilities: Vec<Vec<f64>> =
        starts.iter().map(|starts| vec![0.0; starts[starts.len() - 1]]).collect();
    visit_posteriors(
        problem.model,
        &problem.data,
        &problem.parameters,
        || (Vec::new(), Vec::new()),
        |(person_indices, values), person_index, posterior| {
            person_indices.push(person_index);
            (0..starts.len()).for_each(|set_index| posterior.append_guess_probabilities(set_index, values));
        },
        |(person_indices, values)| {
            let mut remaining = &values[..];
            for person_index in person_indices {
                for (probabilities, starts) in probabilities.iter_mut().zip(&starts) {
                    let output = &mut probabilities[starts[person_index]..starts[person_index + 1]];
                    output.copy_from_slice(
                        remaining.split_off(..output.len()).expect("one value per response"),
                    );
                }
            }
        },
        runtime,
    )?;
    Ok(probabilities)
}

/// Returns the index of each person's first observed response, followed by the response count.
fn compute_response_starts(responses: &Responses) -> Vec<usize> {
    let mut starts = vec![0];
    for count in responses.sum_by_person(|_, _| 1.0) {
        starts.push(starts[starts.len() - 1] + count as usize);
    }
    starts
}
