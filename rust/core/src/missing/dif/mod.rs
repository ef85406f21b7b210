//! Differential item functioning of dichotomous items: logistic regression and Mantel-Haenszel.

mod logistic;
mod mantel_haenszel;
mod matching;

use faer::Col;

use crate::Result;
use crate::missing::dif::logistic::{GroupResponses, LogisticFit, fit_logistic_regression};
use crate::missing::dif::mantel_haenszel::compute_mantel_haenszel;
use crate::missing::dif::matching::MatchingScore;
use crate::runtime::Runtime;

/// One test of one item. A statistic without a finite estimate is NaN.
pub struct DifTest<const TERM_COUNT: usize> {
    pub estimates: [f64; TERM_COUNT],
    pub standard_errors: [f64; TERM_COUNT],
    pub chi_square: f64,
}

/// The tests of one item on one matching score. A logistic model's chi-square is the likelihood ratio
/// against the model without its last term.
pub struct DifStatistics {
    /// The terms are the intercept, the matching score and the group.
    pub uniform: DifTest<3>,
    /// Adds the interaction of the matching score and the group.
    pub nonuniform: DifTest<4>,
    /// The term is the log odds ratio.
    pub mantel_haenszel: DifTest<1>,
}

/// `scale` converts the coefficients of the standardized matching score to its original units.
fn build_logistic_test<const TERM_COUNT: usize>(
    fit: &Option<LogisticFit>,
    nested_fit: &Option<LogisticFit>,
    scale: f64,
) -> DifTest<TERM_COUNT> {
    let unstandardize = |get_value: fn(&LogisticFit, usize) -> f64| {
        std::array::from_fn(|j| {
            fit.as_ref().map_or(f64::NAN, |fit| get_value(fit, j) / if j % 2 == 1 { scale } else { 1.0 })
        })
    };
    let [deviance, nested_deviance] =
        [fit, nested_fit].map(|fit| fit.as_ref().map_or(f64::NAN, |fit| fit.deviance));
    DifTest {
        estimates: unstandardize(|fit, j| fit.coefficients[j]),
        standard_errors: unstandardize(|fit, j| fit.standard_errors[j]),
        chi_square: (nested_deviance - deviance).abs(),
    }
}

/// `responses` is persons by items, with NaN for missing cells, and `totals` is imputations by persons.
/// The result is ordered by item, then imputation. The matching score and the group indicator
/// are centered on their means over all persons.
pub fn compute_dif_statistics(
    responses: &[f64],
    focal_mask: &[bool],
    totals: &[f64],
    runtime: Runtime,
) -> Result<Vec<DifStatistics>> {
    let (person_count, item_count) = (focal_mask.len(), responses.len() / focal_mask.len());
    let focal_proportion =
        focal_mask.iter().filter(|&&is_focal| is_focal).count() as f64 / person_count as f64;
    let (totals, mut matching_scores): (Vec<_>, _) =
        (totals.chunks_exact(person_count).collect(), Vec::new());
    runtime.map_interruptible_tasks(
        &totals,
        |totals, _| Ok(MatchingScore::new(totals)),
        |matching| matching_scores.push(matching),
    )?;
    let test_item = |&item: &usize, runtime: Runtime| {
        let responses_by_group = [false, true].map(|group| {
            let item_responses =
                (0..person_count).map(|person| (person, responses[person * item_count + item]));
            item_responses
                .filter(|&(person, y)| focal_mask[person] == group && !y.is_nan())
                .collect::<Vec<_>>()
        });
        let mut starts = [2, 3, 4].map(Col::zeros);
        let mut item_statistics = Vec::with_capacity(matching_scores.len());
        for matching in &matching_scores {
            runtime.check_interrupt()?;
            let groups = [0, 1].map(|group| {
                GroupResponses::new(&responses_by_group[group], matching, group as f64 - focal_proportion)
            });
            let [baseline, uniform, nonuniform] =
                starts.each_mut().map(|start| fit_logistic_regression(&groups, start));
            let [log_odds_ratio, standard_error, chi_square] =
                compute_mantel_haenszel(&responses_by_group, matching);
            item_statistics.push(DifStatistics {
                uniform: build_logistic_test(&uniform, &baseline, matching.scale),
                nonuniform: build_logistic_test(&nonuniform, &uniform, matching.scale),
                mantel_haenszel: DifTest {
                    estimates: [log_odds_ratio],
                    standard_errors: [standard_error],
                    chi_square,
                },
            });
        }
        Ok(item_statistics)
    };
    let mut statistics = Vec::new();
    runtime.map_interruptible_tasks(&(0..item_count).collect::<Vec<_>>(), test_item, |item_statistics| {
        statistics.extend(item_statistics)
    })?;
    Ok(statistics)
}
