//! Generation of person parameters.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Result;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::Stream;

/// A contiguous range of persons with the same ability distribution and guessing settings.
pub struct Group {
    pub person_count: usize,
    /// `mean_ability` and `ability_sd` apply to every trait.
    pub mean_ability: f64,
    pub ability_sd: f64,
    /// The number of disengaged persons, who have the group's lowest indices.
    pub disengaged_count: usize,
    /// The mean proportion of administered items that a disengaged person guesses.
    pub guess_rate: f64,
}

/// The population to sample from. All correlations are within-group.
pub struct Population {
    pub groups: Vec<Group>,
    pub trait_count: usize,
    pub trait_correlation: f64,
    /// The correlation between the first trait and guessing propensity.
    pub propensity_correlation: f64,
    pub propensity_sd: f64,
    /// Persons are sampled in proportion to exp(`selection_bias` x standardized first trait), which
    /// shifts that trait's mean by `selection_bias` SDs.
    pub selection_bias: f64,
}

#[derive(Default)]
pub struct Persons {
    /// One vector per trait.
    pub abilities: Vec<Vec<f64>>,
    pub propensities: Vec<f64>,
    pub disengaged_mask: Vec<bool>,
    /// The ratio of population density to sampling density; `None` if `selection_bias` is 0.
    pub weights: Option<Vec<f64>>,
}

impl Population {
    pub fn draw_persons(&self, stream: &mut Stream, poller: &mut InterruptPoller) -> Result<Persons> {
        let (r, rho, bias) = (self.propensity_correlation, self.trait_correlation, self.selection_bias);
        let mut draw_normal = || stream.sample::<f64, _>(StandardNormal);
        let mut persons = Persons {
            abilities: vec![Vec::new(); self.trait_count],
            weights: (bias != 0.0).then(Vec::new),
            ..Persons::default()
        };
        for group in &self.groups {
            for index in 0..group.person_count {
                poller.record_progress(self.trait_count)?;
                let first_trait = bias + draw_normal();
                persons.abilities[0].push(group.mean_ability + group.ability_sd * first_trait);
                persons
                    .propensities
                    .push(self.propensity_sd * (r * first_trait + (1.0 - r * r).sqrt() * draw_normal()));
                persons.disengaged_mask.push(index < group.disengaged_count);
                if let Some(weights) = &mut persons.weights {
                    weights.push(libm::exp(bias * (bias / 2.0 - first_trait)));
                }
                // Under equal correlations, a trait depends on the k preceding traits only through their sum.
                let mut sum = first_trait;
                for (k, abilities) in (1u8..).map(f64::from).zip(&mut persons.abilities[1..]) {
                    let slope = rho / (1.0 + (k - 1.0) * rho);
                    let next_trait = slope * sum + (1.0 - k * rho * slope).max(0.0).sqrt() * draw_normal();
                    abilities.push(group.mean_ability + group.ability_sd * next_trait);
                    sum += next_trait;
                }
            }
        }
        Ok(persons)
    }
}
