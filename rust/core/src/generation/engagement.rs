//! The latent classes of the engagement model, and the dependence of ability on them.

use rand::RngExt;

use crate::Result;
use crate::generation::guessing::compute_logistic;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::persons::{Group, Persons, Population};
use crate::generation::stream::Stream;

const CLASS_COUNT: usize = 7;
/// Each class's log-odds of an engaged response. Persons who are not disengaged belong to the last class.
const CLASS_LOG_ODDS: [f64; CLASS_COUNT] = [-3.5, -1.5, 0.0, 1.5, 3.0, 5.0, 9.0];

/// The distribution of the classes in one group.
struct ClassDistribution {
    /// Among the disengaged persons.
    masses: [f64; CLASS_COUNT],
    /// The mean and variance of logistic(-log-odds) over all of the group's persons.
    mean: f64,
    variance: f64,
}

impl ClassDistribution {
    fn new(group: &Group, class_guess_rates: &[f64; CLASS_COUNT]) -> Self {
        let masses = solve_class_masses(group.guess_rate, class_guess_rates);
        let share = group.disengaged_count as f64 / group.person_count.max(1) as f64;
        let mut group_masses = masses.map(|mass| share * mass);
        group_masses[CLASS_COUNT - 1] += 1.0 - share;
        let disengagement = CLASS_LOG_ODDS.map(|log_odds| compute_logistic(-log_odds));
        let mean = compute_mean(&group_masses, &disengagement);
        let variance = compute_mean(&group_masses, &disengagement.map(|s| (s - mean) * (s - mean)));
        Self { masses, mean, variance }
    }

    fn draw_class(&self, stream: &mut Stream) -> usize {
        let mut remainder = stream.random::<f64>();
        let is_selected = |mass: &f64| {
            remainder -= mass;
            remainder < 0.0
        };
        self.masses.iter().position(is_selected).unwrap_or(CLASS_COUNT - 1)
    }
}

/// Draws each person's class, and replaces their propensity with the class's log-odds of a guess.
///
/// The first trait is shifted in proportion to the class's guess probability, and rescaled to its group's
/// mean and SD. The shift is the same in every group, and gives `propensity_correlation` in a group whose
/// variance of that probability is the average.
pub fn assign_classes(
    population: &Population,
    item_logits: &[f64],
    persons: &mut Persons,
    stream: &mut Stream,
    poller: &mut InterruptPoller,
) -> Result<()> {
    let class_guess_rates = CLASS_LOG_ODDS.map(|log_odds| {
        item_logits.iter().map(|logit| compute_logistic(logit - log_odds)).sum::<f64>()
            / item_logits.len() as f64
    });
    let groups: Vec<_> = population
        .groups
        .iter()
        .map(|group| (group, ClassDistribution::new(group, &class_guess_rates)))
        .collect();
    let average_variance =
        groups.iter().map(|(group, classes)| group.person_count as f64 * classes.variance).sum::<f64>()
            / persons.propensities.len() as f64;
    let r = population.propensity_correlation;
    let shift = if average_variance > 0.0 { r / (average_variance * (1.0 - r * r)).sqrt() } else { 0.0 };
    let mut rows = persons.abilities[0].iter_mut().zip(&mut persons.propensities);
    for (group, classes) in groups {
        let scale = (1.0 + shift * shift * classes.variance).sqrt();
        for (index, (ability, propensity)) in rows.by_ref().take(group.person_count).enumerate() {
            poller.record_progress(CLASS_COUNT)?;
            let class =
                if index < group.disengaged_count { classes.draw_class(stream) } else { CLASS_COUNT - 1 };
            *propensity = -CLASS_LOG_ODDS[class];
            let class_effect = group.ability_sd * shift * (compute_logistic(*propensity) - classes.mean);
            *ability = group.mean_ability + (*ability - group.mean_ability + class_effect) / scale;
        }
    }
    Ok(())
}

/// Returns masses in geometric progression whose mean of `class_guess_rates` is nearest to `guess_rate`.
fn solve_class_masses(guess_rate: f64, class_guess_rates: &[f64; CLASS_COUNT]) -> [f64; CLASS_COUNT] {
    let compute_masses = |log_ratio: f64| {
        let odds: [f64; CLASS_COUNT] = std::array::from_fn(|class| libm::exp(log_ratio * class as f64));
        let total: f64 = odds.iter().sum();
        odds.map(|value| value / total)
    };
    if guess_rate <= class_guess_rates[CLASS_COUNT - 1] {
        return std::array::from_fn(|class| f64::from(class == CLASS_COUNT - 1));
    }
    let (mut low, mut high) = (-30.0, 30.0);
    for _ in 0..50 {
        let middle = f64::midpoint(low, high);
        if compute_mean(&compute_masses(middle), class_guess_rates) > guess_rate {
            low = middle;
        } else {
            high = middle;
        }
    }
    compute_masses(low)
}

fn compute_mean(masses: &[f64; CLASS_COUNT], values: &[f64; CLASS_COUNT]) -> f64 {
    masses.iter().zip(values).map(|(mass, value)| mass * value).sum()
}
