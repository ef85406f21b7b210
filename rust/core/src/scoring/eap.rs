//! Expected a posteriori (EAP) scores: the posterior mean and standard deviation.

use std::sync::OnceLock;

use crate::integration::likelihood::Likelihood;
use crate::integration::posterior::Posterior;
use crate::integration::unidimensional::class_priors::ClassPriors;
use crate::integration::unidimensional::classes::{Chunk, PersonClasses, split_item_sets};
use crate::integration::unidimensional::coarse_grid::CoarseGrid;
use crate::process::independent::{Independent, PatternTables};
use crate::process::indexed_responses::LARGE_BANK_ITEM_COUNT;
use crate::quadrature::grid::InformationBound;
use crate::quadrature::product_grid::ProductGrid;
use crate::quadrature::refinement::refine_until_resolved;
use crate::runtime::Runtime;
use crate::scoring::grids::{NODE_SPACING, build_scoring_grid};
use crate::scoring::pending::score_pending_persons;
use crate::scoring::posteriors::map_posteriors;
use crate::scoring::problem::ScoringProblem;
use crate::scoring::score::{Score, Status};
use crate::simd::kernel;
use crate::simd::{LANES, Table, unrolled};
use crate::{Result, simd};

/// The node spacing for large item banks, whose posteriors are close enough to normal for a coarser grid.
const LARGE_BANK_SPACING: f64 = 1.2;
/// The number of consecutive information strata of a large item bank that share one grid.
const STRATA_PER_GRID: u32 = 3;

/// Returns the scores of any model on its first `trait_count` traits, indexed by person and then by trait.
pub fn compute_joint_scores(
    problem: &ScoringProblem,
    trait_count: usize,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let score_person = |_: &mut (), _: usize, posterior: &mut dyn Posterior, scores: &mut Vec<Score>| {
        let (mean, covariance) = posterior.compute_moments();
        scores.extend((0..trait_count).map(|t| Score::new(mean[t], covariance.rows[t][t].max(0.0).sqrt())));
    };
    map_posteriors(
        problem,
        runtime,
        (trait_count, Score::from_status(Status::NoResponses)),
        || (),
        score_person,
    )
}

/// Returns the scores of a unidimensional problem.
pub fn compute_scores(
    problem: &ScoringProblem,
    classes: &PersonClasses,
    runtime: Runtime,
) -> Result<Vec<Score>> {
    let mut scores = vec![Score::from_status(Status::NoResponses); problem.data.person_count()];
    let mut score_stratum = |persons: Vec<usize>, stratum, spacing, narrow_flags: &[bool]| {
        refine_until_resolved(persons, narrow_flags, |&is_narrow, pending, deferred| {
            let product_grid =
                build_scoring_grid(problem, InformationBound::from_stratum(stratum), spacing, is_narrow);
            let scorer = EapScorer::new(problem, &product_grid, !is_narrow);
            score_pending_persons(classes, &mut scores, pending, deferred, runtime, &|chunk, persons| {
                scorer.score_chunk(chunk, persons)
            })
        })
    };
    let persons = 0..problem.data.person_count();
    if problem.model.item_sets[0].items.len() <= LARGE_BANK_ITEM_COUNT {
        score_stratum(persons.collect(), 0, NODE_SPACING, &[false])?;
        return Ok(scores);
    }
    let strata = problem.data.compute_information_strata(problem.model, &problem.parameters);
    for stratum in (0..=InformationBound::MAX_STRATUM).step_by(STRATA_PER_GRID as usize) {
        let members =
            persons.clone().filter(|&person| (stratum..stratum + STRATA_PER_GRID).contains(&strata[person]));
        // Extreme abilities are rare, so try a narrow grid first.
        score_stratum(members.collect(), stratum, LARGE_BANK_SPACING, &[true, false])?;
    }
    Ok(scores)
}

struct EapScorer<'a> {
    likelihood: Likelihood<'a, PatternTables<'a>>,
    nodes: &'a Table,
    squared_nodes: Table,
    /// Initialized on first use.
    coarse_grid: OnceLock<CoarseGrid>,
    /// The maximum posterior mass allowed on the first or the last node.
    max_boundary_mass: f64,
}

impl<'a> EapScorer<'a> {
    /// Unless `is_widest_grid` is true, a stricter boundary limit defers persons to a wider grid.
    fn new(problem: &'a ScoringProblem<'a>, product_grid: &'a ProductGrid, is_widest_grid: bool) -> Self {
        let nodes = &product_grid.item_set_nodes[0].coordinates;
        let squared_nodes = Table::from_values(&nodes.values(0).iter().map(|x| x * x).collect::<Vec<_>>());
        Self {
            likelihood: Likelihood::new(
                problem.model,
                &problem.data,
                &Independent,
                product_grid,
                &problem.parameters,
            ),
            nodes,
            squared_nodes,
            coarse_grid: OnceLock::new(),
            max_boundary_mass: if is_widest_grid { 1e-3 } else { 1e-8 },
        }
    }

    /// Returns the scores of `persons`, who are in `chunk`.
    fn score_chunk(&self, chunk: &Chunk, persons: &[usize]) -> Vec<Score> {
        let ((tables, _), classes) =
            (split_item_sets(&self.likelihood.item_sets), ClassPriors::new(&self.likelihood, chunk));
        let (mut posterior, mut scores) =
            (Table::zeros(1, tables.width()), Vec::with_capacity(persons.len()));
        unrolled!(simd, width = tables.width() => {
            for &person_index in persons {
                let class_index = chunk.get_class(person_index);
                let pattern_indices = tables.responses.get_row(person_index);
                let posterior = posterior.row_with_width_mut(0, width);
                let prior = classes.priors.row_with_width(class_index, width);
                if CoarseGrid::is_cost_effective(pattern_indices.len(), width) {
                    let coarse_grid = self.coarse_grid.get_or_init(|| CoarseGrid::new(&tables.patterns));
                    coarse_grid.compute_posterior(&tables.patterns, pattern_indices, prior, posterior);
                } else {
                    kernel::compute_posterior(simd, &tables.patterns, pattern_indices, prior, 1.0, posterior);
                }
                let mean = simd::compute_dot_product(simd, posterior, self.nodes.row_with_width(0, width));
                let second_moment =
                    simd::compute_dot_product(simd, posterior, self.squared_nodes.row_with_width(0, width));
                scores.push(
                    match (
                        posterior[0].0[0] > self.max_boundary_mass,
                        posterior[width - 1].0[LANES - 1] > self.max_boundary_mass,
                    ) {
                        (true, _) => Score::from_status(Status::BelowRange),
                        (_, true) => Score::from_status(Status::AboveRange),
                        _ => Score::new(mean, (second_moment - mean * mean).max(0.0).sqrt()),
                    },
                );
            }
        });
        scores
    }
}
