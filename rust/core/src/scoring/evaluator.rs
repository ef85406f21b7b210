//! Evaluates one person's response probabilities at one point of the latent space.

use crate::items::derivatives::ItemDerivatives;
use crate::items::item::ItemParameters;
use crate::linalg::small_matrix::TraitVector;
use crate::process::response_process::Response;
use crate::scoring::problem::ScoringProblem;
use crate::simd::{Table, vectorized};

/// A category's probability f, and the relative derivatives f' / f and f'' / f in the linear predictor z.
#[derive(Clone, Copy)]
pub struct CategoryTerms {
    pub probability: f64,
    pub first_derivative: f64,
    pub second_derivative: f64,
}

pub struct PointEvaluator<'a> {
    problem: &'a ScoringProblem<'a>,
    item_parameters: Vec<Vec<ItemParameters>>,
    nodes: Table,
    derivatives: ItemDerivatives,
    trait_count: usize,
    /// The person whose responses to each item set are in `responses`.
    person_index: Option<usize>,
    responses: Vec<Vec<Response<'a>>>,
    categories: Vec<CategoryTerms>,
}

impl<'a> PointEvaluator<'a> {
    /// The evaluator uses the items on the first `trait_count` traits.
    pub fn new(problem: &'a ScoringProblem<'a>, trait_count: usize) -> Self {
        let item_parameters = problem
            .model
            .item_sets
            .iter()
            .map(|item_set| item_set.read_item_parameters(&problem.parameters))
            .collect();
        let nodes = Table::zeros(problem.model.trait_count, 1);
        Self {
            problem,
            item_parameters,
            nodes,
            derivatives: ItemDerivatives::default(),
            trait_count,
            person_index: None,
            responses: problem.model.item_sets.iter().map(|_| Vec::new()).collect(),
            categories: Vec::new(),
        }
    }

    /// Calls `visit(item, slopes, observed_category, categories)` for each of the person's responses,
    /// with the category terms evaluated at `theta`.
    pub fn visit_responses(
        &mut self,
        person_index: usize,
        theta: &TraitVector,
        mut visit: impl FnMut(&ItemParameters, &TraitVector, usize, &[CategoryTerms]),
    ) {
        let ScoringProblem { model, data, parameters, .. } = self.problem;
        if self.person_index.replace(person_index) != Some(person_index) {
            for (set_index, responses) in self.responses.iter_mut().enumerate() {
                if model.item_sets[set_index].traits[0] < self.trait_count {
                    data.load_responses(model, parameters, set_index, person_index, responses);
                }
            }
        }
        vectorized!(simd => {
            let item_sets = model.item_sets.iter().zip(&self.responses);
            for ((item_set, responses), set_parameters) in item_sets.zip(&self.item_parameters) {
                let traits = &item_set.traits;
                traits.iter().enumerate().for_each(|(k, &t)| self.nodes.values_mut(k).fill(theta[t]));
                for response in responses {
                    let item_parameters = &set_parameters[response.item_index];
                    let mut slopes = TraitVector::default();
                    traits.iter().zip(&item_parameters.slopes).for_each(|(&t, &slope)| slopes[t] = slope);
                    self.derivatives.tabulate_item(simd, item_parameters, &self.nodes);
                    self.categories.clear();
                    self.categories.extend((0..self.derivatives.probabilities.len()).map(|k| {
                        let engaged_term =
                            response.engaged_probability * self.derivatives.probabilities[k].0[0];
                        let probability = engaged_term + response.compute_guess_term(k);
                        let engaged_posterior = engaged_term / probability;
                        CategoryTerms {
                            probability,
                            first_derivative: engaged_posterior * self.derivatives.first[k].0[0],
                            second_derivative: engaged_posterior * self.derivatives.second[k].0[0],
                        }
                    }));
                    visit(item_parameters, &slopes, response.category, &self.categories);
                }
            }
        });
    }
}

impl CategoryTerms {
    /// Returns the expectation of `statistic` over an item's `categories`.
    pub fn compute_expectation(categories: &[Self], statistic: impl Fn(&Self) -> f64) -> f64 {
        categories.iter().map(|category| category.probability * statistic(category)).sum()
    }
}
