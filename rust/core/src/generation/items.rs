//! Generation of item parameters and effortful responses.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Result;
use crate::generation::forms::Forms;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::Stream;
use crate::items::item::ItemParameters;
use crate::items::registry::ItemFamily;
use crate::responses::MAX_SCORE;
use crate::simd::{AlignedVector, LANES, vectorized};

/// The source of a sample's item parameters.
pub enum ItemSource {
    Random(ItemDistribution),
    Fixed(Vec<ItemParameters>),
}

/// Uniform slopes and lower asymptotes within these ranges, and normal difficulties.
pub struct ItemDistribution {
    pub item_count: usize,
    pub slope_range: [f64; 2],
    pub lower_asymptote_range: [f64; 2],
    pub mean_difficulty: f64,
    pub difficulty_sd: f64,
    /// Items are assigned to traits in round-robin order. The first `cross_loading_count` items also load
    /// on the next trait.
    pub cross_loading_count: usize,
    /// The number of trailing items that belong to `polytomous_family` and have `category_count` categories.
    pub polytomous_count: usize,
    pub polytomous_family: ItemFamily,
    pub category_count: usize,
}

impl ItemSource {
    pub fn generate_items(&self, trait_count: usize, stream: &mut Stream) -> Vec<ItemParameters> {
        match self {
            ItemSource::Fixed(items) => items.clone(),
            ItemSource::Random(distribution) => (0..distribution.item_count)
                .map(|index| distribution.draw_item(index, trait_count, stream))
                .collect(),
        }
    }
}

impl ItemDistribution {
    fn draw_item(&self, index: usize, trait_count: usize, stream: &mut Stream) -> ItemParameters {
        let mut draw_uniform = |[low, high]: [f64; 2]| low + (high - low) * stream.random::<f64>();
        let mut slopes = vec![0.0; trait_count];
        for offset in 0..1 + usize::from(index < self.cross_loading_count) {
            slopes[(index + offset) % trait_count] = draw_uniform(self.slope_range);
        }
        let lower_asymptote = draw_uniform(self.lower_asymptote_range);
        let (family, max_score) = if index + self.polytomous_count < self.item_count {
            (ItemFamily::Dichotomous, 1)
        } else {
            (self.polytomous_family, self.category_count - 1)
        };
        let difficulty = self.mean_difficulty + self.difficulty_sd * stream.sample::<f64, _>(StandardNormal);
        let slope: f64 = slopes.iter().sum();
        // The category difficulties are the midpoints of equal subintervals of difficulty +- 1. An
        // intercept is -slope times the sum of the m difficulties that end at its category.
        let compute_intercept = |category: usize| {
            let m = family.get_shift_multiplier(category);
            -slope * (m * (difficulty + ((2.0 * category as f64 - m) / max_score as f64 - 1.0)))
        };
        let intercepts: Vec<f64> = (1..=max_score).map(compute_intercept).collect();
        ItemParameters::new(family, slopes, &intercepts, lower_asymptote)
    }
}

/// Draws effortful responses. `abilities` has one vector per trait.
pub fn draw_responses(
    items: &[ItemParameters],
    abilities: &[Vec<f64>],
    forms: &Forms,
    mut stream: Stream,
    poller: &mut InterruptPoller,
) -> Result<Vec<u8>> {
    let mut cells = poller.allocate_zeros(forms.person_count * forms.length)?;
    let mut thetas = vec![AlignedVector([0.0; LANES]); abilities.len()];
    let mut draws = vec![AlignedVector([0.0; LANES]); forms.length];
    let mut probabilities = [AlignedVector([0.0; LANES]); MAX_SCORE as usize + 1];
    // Persons can share a SIMD vector only if they have the same form.
    let batch_size = if forms.is_complete() { LANES } else { 1 };
    vectorized!(simd => {
        let batches = cells.chunks_mut(batch_size * forms.length);
        for (first_person, rows) in (0..).step_by(batch_size).zip(batches) {
            poller.record_progress(rows.len())?;
            let person_count = batch_size.min(forms.person_count - first_person);
            for (vector, trait_values) in thetas.iter_mut().zip(abilities) {
                vector.0[..person_count].copy_from_slice(&trait_values[first_person..][..person_count]);
            }
            for vector in &mut draws {
                vector.0[..person_count].fill_with(|| stream.random());
            }
            for (position, &item) in forms.get_form(first_person).iter().enumerate() {
                let (item, mut z) = (&items[item as usize], f64x8::splat(simd, 0.0));
                for (theta, &slope) in thetas.iter().zip(&item.slopes) {
                    z += theta.load(simd) * slope;
                }
                let probabilities = &mut probabilities[..item.category_count()];
                item.compute_probabilities(z, probabilities, 1);
                let scores = draw_scores(simd, probabilities, &draws[position]);
                for person in 0..person_count {
                    rows[person * forms.length + position] = scores[person] as u8;
                }
            }
        }
        Ok(())
    })?;
    Ok(cells)
}

/// Per lane, the number of k >= 1 for which the uniform draw is below P(score >= k).
#[inline(always)]
fn draw_scores<S: Simd>(simd: S, probabilities: &[AlignedVector], draws: &AlignedVector) -> [u64; LANES] {
    let (mut tail_probability, mut scores) = (f64x8::splat(simd, 0.0), u64x8::splat(simd, 0));
    for probability in probabilities[1..].iter().rev() {
        tail_probability += probability.load(simd);
        scores = draws.load(simd).simd_lt(tail_probability).select(scores + 1, scores);
    }
    *scores
}
