//! Log-linear response times (van der Linden, 2006), with a separate fast distribution for guesses.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Result;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::{Purpose, Stream, create_stream};
use crate::responses::{BLOCK_SIZE, Responses};
use crate::runtime::Runtime;

/// The bounds of the log-uniform idle time, as multiples of the median effortful time.
const IDLE_TIME_FACTORS: [f64; 2] = [10.0, 200.0];

/// Medians are in seconds, and standard deviations on the log scale.
pub struct TimeModel {
    pub median: f64,
    pub item_sd: f64,
    pub speed_sd: f64,
    pub speed_correlation: f64,
    pub residual_sd: f64,
    /// Above 2, or `None` for a normal distribution.
    pub residual_degrees_of_freedom: Option<u32>,
    /// Between -2 and 2.
    pub residual_skewness: f64,
    /// The probability that an idle time is added to an effortful time.
    pub idle_rate: f64,
    /// The time at which every response time is censored.
    pub time_limit: f64,
    pub guess_median: f64,
    pub guess_sd: f64,
    /// Whether guessed cells are omitted, and therefore have no response time.
    pub omit_guesses: bool,
}

impl TimeModel {
    /// Draws a response time for every observed cell of the sample identified by `key`, ordered by person.
    /// `standardized_abilities` has a value per person, and is required only if `speed_correlation` is not 0.
    pub fn draw_times(
        &self,
        guessed: &Responses,
        standardized_abilities: &[f64],
        key: [u8; 32],
        runtime: Runtime,
    ) -> Result<Vec<f64>> {
        let (stream, mut poller) = (&mut create_stream(key, Purpose::Times), InterruptPoller::new(runtime));
        let intensities: Vec<f64> =
            (0..guessed.item_count()).map(|_| self.item_sd * draw_normal(stream)).collect();
        // A standard exponential variate has skewness 2.
        let (rho, exponential_weight) = (self.speed_correlation, libm::cbrt(self.residual_skewness / 2.0));
        let mut times = Vec::with_capacity(guessed.observed_count());
        for person in 0..guessed.person_count() {
            let ability = standardized_abilities.get(person).unwrap_or(&0.0);
            let speed = self.speed_sd * (rho * ability + (1.0 - rho * rho).sqrt() * draw_normal(stream));
            poller.record_progress(BLOCK_SIZE * guessed.get_row(person).len())?;
            let observed_cells =
                guessed.iter_cells(person).filter(|&(_, flag)| flag == 0 || !self.omit_guesses);
            times.extend(observed_cells.map(|(item, flag)| {
                let time = if flag == 0 {
                    let residual = self.residual_sd * self.draw_residual(exponential_weight, stream);
                    self.median
                        * (libm::exp(intensities[item] - speed + residual) + self.draw_idle_factor(stream))
                } else {
                    self.guess_median * libm::exp(self.guess_sd * draw_normal(stream))
                };
                time.min(self.time_limit)
            }));
        }
        Ok(times)
    }

    /// Draws a weighted sum of a normal or t variate and an exponential one, with mean 0 and variance 1.
    fn draw_residual(&self, exponential_weight: f64, stream: &mut Stream) -> f64 {
        let mut residual = draw_normal(stream);
        if let Some(degrees_of_freedom) = self.residual_degrees_of_freedom {
            let chi_square: f64 = (0..degrees_of_freedom).map(|_| draw_normal(stream)).map(|z| z * z).sum();
            residual *= (f64::from(degrees_of_freedom - 2) / chi_square).sqrt();
        }
        if exponential_weight == 0.0 {
            return residual;
        }
        let centered_exponential = -libm::log(1.0 - stream.random::<f64>()) - 1.0;
        exponential_weight * centered_exponential
            + (1.0 - exponential_weight * exponential_weight).sqrt() * residual
    }

    /// Draws the idle time as a multiple of `median`. The stream is not advanced if `idle_rate` is 0.
    fn draw_idle_factor(&self, stream: &mut Stream) -> f64 {
        let [low, high] = IDLE_TIME_FACTORS;
        if self.idle_rate > 0.0 && stream.random::<f64>() < self.idle_rate {
            low * libm::pow(high / low, stream.random())
        } else {
            0.0
        }
    }
}

fn draw_normal(stream: &mut Stream) -> f64 {
    stream.sample(StandardNormal)
}
