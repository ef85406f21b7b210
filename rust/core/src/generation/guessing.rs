//! Selection of the cells that are rapid guesses.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::Result;
use crate::generation::forms::Forms;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::Stream;
use crate::simd::vectorized;

/// A conservative bound on the rounding error of a probability computed from a product of odds.
const ROUNDING_TOLERANCE: f64 = 1e-11;

/// The model for each disengaged person's number of guesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountModel {
    /// The total is allocated by a multinomial with equal probabilities.
    Equal,
    /// The total is allocated by a multinomial with probabilities that increase with propensity.
    Propensity,
    /// The total is not fixed: each cell is drawn from a Rasch model.
    Rasch,
    /// As `Rasch`, but the propensities are the latent classes of the engagement model.
    Engagement,
}

/// Which items are guessed first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuessOrder {
    Easiest,
    Hardest,
    Last,
    Random,
}

pub struct GuessingModel {
    pub count_model: CountModel,
    pub order: GuessOrder,
}

/// A contiguous range of disengaged persons.
pub struct DisengagedGroup<'a> {
    pub first_person: usize,
    pub propensities: &'a [f64],
    /// The mean proportion of administered items that are guessed.
    pub guess_rate: f64,
    pub forms: &'a Forms,
}

impl GuessingModel {
    /// Sets the guessed cells to 1 in `rows`, which has one row per person of `group`.
    pub fn flag_guesses(
        &self,
        group: &DisengagedGroup,
        difficulties: &[f64],
        stream: &mut Stream,
        rows: &mut [u8],
        poller: &mut InterruptPoller,
    ) -> Result<()> {
        if group.propensities.is_empty() || group.guess_rate == 0.0 {
            return Ok(());
        }
        let (forms, item_logits) = (group.forms, self.compute_item_logits(difficulties));
        if matches!(self.count_model, CountModel::Rasch | CountModel::Engagement) {
            return draw_rasch_flags(group, &item_logits, self.count_model, stream, rows, poller);
        }
        let counts = self.draw_guess_counts(group, stream, poller)?;
        let mut order: Vec<usize> = (0..forms.length).collect();
        for (k, (row, count)) in rows.chunks_mut(forms.length).zip(counts).enumerate() {
            poller.record_progress(forms.length)?;
            if self.order == GuessOrder::Random {
                order.shuffle(stream);
            } else if k == 0 || !forms.is_complete() {
                let form = forms.get_form(group.first_person + k);
                let get_logit = |position: usize| item_logits[form[position] as usize];
                order.sort_unstable_by(|&a, &b| get_logit(b).total_cmp(&get_logit(a)).then(a.cmp(&b)));
            }
            order[..count.clamp(1, forms.length)].iter().for_each(|&position| row[position] = 1);
        }
        Ok(())
    }

    /// Each item's logit of being guessed, up to a constant.
    pub(super) fn compute_item_logits(&self, difficulties: &[f64]) -> Vec<f64> {
        let item_count = difficulties.len() as f64;
        let compute_logit = |(position, &difficulty): (usize, &f64)| match self.order {
            GuessOrder::Easiest => -difficulty,
            GuessOrder::Hardest => difficulty,
            // Uniformly spaced with an SD of about 1, to match the difficulties.
            GuessOrder::Last => 12.0f64.sqrt() * (position as f64 / item_count - 0.5),
            GuessOrder::Random => 0.0,
        };
        difficulties.iter().enumerate().map(compute_logit).collect()
    }

    /// Draws multinomial counts as a sequence of conditional binomials.
    fn draw_guess_counts(
        &self,
        group: &DisengagedGroup,
        stream: &mut Stream,
        poller: &mut InterruptPoller,
    ) -> Result<Vec<usize>> {
        let (propensities, guess_rate) = (group.propensities, group.guess_rate);
        let weights: Vec<f64> = if self.count_model == CountModel::Equal {
            vec![1.0; propensities.len()]
        } else {
            let odds = to_odds(propensities);
            let shift = solve_logit_shift(
                guess_rate,
                odds.len(),
                1,
                |k, scale, output| output[0] = to_probability(odds[k] * scale),
                poller,
            )?;
            let compute_weight =
                |propensity| poller.record_progress(1).map(|()| compute_logistic(propensity + shift));
            propensities.iter().map(compute_weight).collect::<Result<_>>()?
        };
        let mut remaining_guesses =
            (guess_rate * (propensities.len() * group.forms.length) as f64).round() as u64;
        let mut remaining_weight: f64 = weights.iter().sum();
        let draw_count = |(k, weight): (usize, &f64)| {
            poller.record_progress(1)?;
            let probability =
                if k + 1 == weights.len() { 1.0 } else { (weight / remaining_weight).clamp(0.0, 1.0) };
            let count = stream.sample(
                rand_distr::Binomial::new(remaining_guesses, probability).expect("probability is in [0, 1]"),
            );
            (remaining_guesses, remaining_weight) = (remaining_guesses - count, remaining_weight - weight);
            Ok(count as usize)
        };
        weights.iter().enumerate().map(draw_count).collect()
    }
}

/// Flags each cell with probability logistic(propensity + item logit + shift).
fn draw_rasch_flags(
    group: &DisengagedGroup,
    item_logits: &[f64],
    count_model: CountModel,
    stream: &mut Stream,
    rows: &mut [u8],
    poller: &mut InterruptPoller,
) -> Result<()> {
    let &DisengagedGroup { first_person, propensities, guess_rate, forms } = group;
    let (person_odds, item_odds) = (to_odds(propensities), to_odds(item_logits));
    // Multiplying odds saves an exponential per cell.
    let fill_probabilities = |k: usize, scale: f64, output: &mut [f64]| {
        let person = person_odds[k];
        if forms.is_complete() {
            vectorized!(_ => {
                output
                    .iter_mut()
                    .zip(&item_odds)
                    .for_each(|(p, item)| *p = to_probability(person * item * scale))
            });
        } else {
            let form_odds = forms.get_form(first_person + k).iter().map(|&item| item_odds[item as usize]);
            output.iter_mut().zip(form_odds).for_each(|(p, item)| *p = to_probability(person * item * scale));
        }
    };
    let shift = match count_model {
        // The class masses already give the guess rate.
        CountModel::Engagement => 0.0,
        _ => solve_logit_shift(guess_rate, person_odds.len(), forms.length, fill_probabilities, poller)?,
    };
    let (scale, mut probabilities) = (libm::exp(shift), vec![0.0; forms.length]);
    for (k, (row, propensity)) in rows.chunks_mut(forms.length).zip(propensities).enumerate() {
        poller.record_progress(forms.length)?;
        fill_probabilities(k, scale, &mut probabilities);
        for ((cell, &p), &item) in row.iter_mut().zip(&probabilities).zip(forms.get_form(first_person + k)) {
            // Samples are defined by `compute_logistic`, so use it where rounding could change the outcome.
            let draw = stream.random::<f64>();
            let is_within_rounding = (draw - p).abs() < ROUNDING_TOLERANCE;
            *cell = u8::from(
                draw < if is_within_rounding {
                    compute_logistic(propensity + item_logits[item as usize] + shift)
                } else {
                    p
                },
            );
        }
    }
    Ok(())
}

/// Solves for the logit shift at which the mean probability equals `guess_rate`.
/// `fill_probabilities(person, scale, output)` writes `length` probabilities with odds multiplied by `scale`.
fn solve_logit_shift(
    guess_rate: f64,
    person_count: usize,
    length: usize,
    fill_probabilities: impl Fn(usize, f64, &mut [f64]),
    poller: &mut InterruptPoller,
) -> Result<f64> {
    let expected_count = guess_rate * (person_count * length) as f64;
    let (mut shift, mut probabilities) = (0.0, vec![0.0; length]);
    for _ in 0..100 {
        let (scale, mut sum, mut slope) = (libm::exp(shift), 0.0, 0.0);
        for person in 0..person_count {
            poller.record_progress(length)?;
            fill_probabilities(person, scale, &mut probabilities);
            for probability in &probabilities {
                (sum, slope) = (sum + probability, slope + probability * (1.0 - probability));
            }
        }
        if (sum - expected_count).abs() <= 1e-9 * expected_count {
            break;
        }
        shift += ((expected_count - sum) / slope).clamp(-1.0, 1.0);
    }
    Ok(shift)
}

fn to_odds(logits: &[f64]) -> Vec<f64> {
    logits.iter().map(|&logit| libm::exp(logit)).collect()
}

#[inline(always)]
fn to_probability(odds: f64) -> f64 {
    1.0 - 1.0 / (1.0 + odds)
}

pub(super) fn compute_logistic(z: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-z))
}
