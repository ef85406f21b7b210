//! The registry of scoring methods, from which the Python API and the command line take their names.

use crate::Result;
use crate::integration::unidimensional::classes::PersonClasses;
use crate::runtime::Runtime;
use crate::scoring::equations::EstimatingEquation;
use crate::scoring::equations::map::MaximumAPosteriori;
use crate::scoring::equations::ml::MaximumLikelihood;
use crate::scoring::equations::robust::{Bisquare, Huber, Robust};
use crate::scoring::equations::wle::WeightedLikelihood;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::{Score, Status};
use crate::scoring::{eap, joint, modal, reweighting};

pub static METHODS: &[Method] = &[
    Method { name: "eap", uses_prior: true, compute_scores: compute_posterior_means },
    Method::from_equation::<MaximumAPosteriori>("map"),
    Method::from_equation::<MaximumLikelihood>("ml"),
    Method::from_equation::<WeightedLikelihood>("wle"),
    Method::from_equation::<Robust<Huber>>("huber"),
    Method::from_equation::<Robust<Bisquare>>("bisquare"),
];

#[derive(Clone, Copy)]
pub struct Method {
    pub name: &'static str,
    /// If false, a trait's score depends only on the responses to the items that load on it or on a
    /// trait that shares items with it.
    pub uses_prior: bool,
    /// Scores the standardized traits, given the number of reported traits.
    compute_scores: fn(&ScoringProblem, usize, Runtime) -> Result<Vec<Score>>,
}

impl Method {
    const fn from_equation<E: EstimatingEquation>(name: &'static str) -> Self {
        assert!(
            !(E::HAS_WEIGHTS && (E::USES_PRIOR || E::HAS_CORRECTION)),
            "weights exclude a prior and a correction"
        );
        Self { name, uses_prior: E::USES_PRIOR, compute_scores: solve_equation::<E> }
    }

    /// Returns the scores on the first `reported_trait_count` traits, indexed by person and then by trait.
    pub fn score_persons(
        &self,
        problem: &ScoringProblem,
        reported_trait_count: usize,
        runtime: Runtime,
    ) -> Result<Vec<Score>> {
        let mut scores = (self.compute_scores)(problem, reported_trait_count, runtime)?;
        let reported_item_sets: Vec<_> = problem
            .model
            .item_sets
            .iter()
            .zip(&problem.data.indexed_responses)
            .filter(|(item_set, _)| item_set.traits[0] < reported_trait_count)
            .collect();
        for (person_index, scores) in scores.chunks_exact_mut(reported_trait_count).enumerate() {
            let has_response = reported_item_sets.iter().any(|(item_set, indexed)| {
                indexed
                    .responses
                    .iter_cells(person_index)
                    .any(|(column, _)| item_set.get_item(column).is_some())
            });
            for (t, score) in scores.iter_mut().enumerate() {
                *score = match has_response {
                    true => Score {
                        theta: problem.unstandardize_trait(t, score.theta),
                        standard_error: score.standard_error * problem.population.sds[t],
                        ..*score
                    },
                    false => Score::from_status(Status::NoResponses),
                };
            }
        }
        Ok(scores)
    }
}

/// Returns the classes that the tabulated solvers require, if they apply to `trait_count` reported traits.
fn find_classes(problem: &ScoringProblem, trait_count: usize) -> Option<PersonClasses> {
    (trait_count == 1 && PersonClasses::is_applicable(problem.model))
        .then(|| PersonClasses::new(problem.model, &problem.data))
}

fn compute_posterior_means(
    problem: &ScoringProblem,
    trait_count: usize,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    match find_classes(problem, trait_count) {
        Some(classes) => eap::compute_scores(problem, &classes, runtime),
        None => eap::compute_joint_scores(problem, trait_count, runtime),
    }
}

fn solve_equation<E: EstimatingEquation>(
    problem: &ScoringProblem,
    trait_count: usize,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let Some(classes) = find_classes(problem, trait_count) else {
        return joint::compute_scores::<E>(problem, trait_count, runtime);
    };
    if E::HAS_WEIGHTS {
        let starts = modal::compute_scores::<MaximumLikelihood>(problem, &classes, runtime)?;
        reweighting::compute_scores::<E>(problem, &classes, &starts, runtime)
    } else {
        modal::compute_scores::<E>(problem, &classes, runtime)
    }
}
