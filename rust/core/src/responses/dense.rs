//! Conversion between packed responses and dense matrices.

use bytemuck::TransparentWrapper;

use crate::responses::packed::{BLOCK_SIZE, MAX_SCORE, MISSING, Responses, ResponsesBuilder};
use crate::simd::vectorized;
use crate::{Error, Result};

const INVALID: u8 = MISSING - 1;
/// Adding 2^52 rounds a small number into the low mantissa bits. Unlike an `as` cast, this vectorizes.
const ROUNDING_OFFSET: f64 = 4_503_599_627_370_496.0;
/// Large enough for long sequential column reads, and small enough for a tile to fit in the cache.
const PERSONS_PER_TILE: usize = 256;

/// The memory layout of a dense matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryOrder {
    ByPerson,
    ByItem,
}

/// A numeric type that can represent a response.
pub trait ResponseValue: Copy {
    /// A score up to [`MAX_SCORE`], [`MISSING`] for NaN, or a code between the two for an invalid value.
    fn to_category(self) -> u8;
    fn to_f64(self) -> f64;
}

macro_rules! impl_response_value {
    ($($kind:ty),*; |$cell:ident| $category:expr) => {$(
        impl ResponseValue for $kind {
            #[inline(always)]
            fn to_category(self) -> u8 {
                let $cell = self;
                $category
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
impl_response_value!(f32, f64; |x| {
    let (x, rounded) = (x.to_f64(), x.to_f64() + ROUNDING_OFFSET);
    let is_score = (rounded - ROUNDING_OFFSET == x) & (0.0..=f64::from(MAX_SCORE)).contains(&x);
    if is_score { rounded.to_bits() as u8 } else if x.is_nan() { MISSING } else { INVALID }
});
impl_response_value!(i8, u8, i32, i64; |x| if (0..=MAX_SCORE as _).contains(&x) { x as u8 } else { INVALID });

/// A byte that holds a score or [`MISSING`].
#[derive(Clone, Copy, TransparentWrapper)]
#[repr(transparent)]
struct CategoryCode(u8);

impl ResponseValue for CategoryCode {
    #[inline(always)]
    fn to_category(self) -> u8 {
        self.0
    }

    fn to_f64(self) -> f64 {
        self.0.into()
    }
}

impl Responses {
    /// Like [`Responses::from_dense`], for bytes in which [`MISSING`] encodes a missing cell.
    pub fn from_coded(values: &[u8], shape: [usize; 2], order: MemoryOrder, max_score: u8) -> Result<Self> {
        Self::from_dense(CategoryCode::wrap_slice(values), shape, order, max_score)
    }

    /// Packs a matrix whose `values` are NaN or integers from 0 to `max_score`.
    pub fn from_dense<T: ResponseValue>(
        values: &[T],
        [person_count, item_count]: [usize; 2],
        order: MemoryOrder,
        max_score: u8,
    ) -> Result<Self> {
        // The wrapping addition maps MISSING to 0.
        let is_invalid = |category: u8| category.wrapping_add(1) > max_score.min(MAX_SCORE) + 1;
        let padded_width = item_count.next_multiple_of(BLOCK_SIZE).max(BLOCK_SIZE);
        let mut builder = ResponsesBuilder::new(person_count, item_count);
        let mut tile = vec![MISSING; PERSONS_PER_TILE.min(person_count) * padded_width];
        let mut unpadded = vec![MISSING; tile.len()];
        for first_person in (0..person_count).step_by(PERSONS_PER_TILE) {
            let tile_height = PERSONS_PER_TILE.min(person_count - first_person);
            let tile = &mut tile[..tile_height * padded_width];
            vectorized!(_ => match order {
                MemoryOrder::ByPerson => {
                    // One long conversion avoids the scalar remainder of each row.
                    let unpadded = &mut unpadded[..tile_height * item_count];
                    convert_to_categories(&values[first_person * item_count..][..unpadded.len()], unpadded);
                    for (person, row) in tile.chunks_exact_mut(padded_width).enumerate() {
                        row[..item_count].copy_from_slice(&unpadded[person * item_count..][..item_count]);
                    }
                }
                MemoryOrder::ByItem => {
                    // Transposing a block of items at a time takes one strided store per person and block.
                    for first_item in (0..item_count).step_by(BLOCK_SIZE) {
                        let mut columns = [[MISSING; PERSONS_PER_TILE]; BLOCK_SIZE];
                        for (item, column) in (first_item..item_count).zip(&mut columns) {
                            let start = item * person_count + first_person;
                            convert_to_categories(&values[start..][..tile_height], column);
                        }
                        let mut blocks = [[MISSING; BLOCK_SIZE]; PERSONS_PER_TILE];
                        for (person, block) in blocks.iter_mut().enumerate() {
                            for (category, column) in block.iter_mut().zip(&columns) {
                                *category = column[person];
                            }
                        }
                        for (row, block) in tile.chunks_exact_mut(padded_width).zip(&blocks) {
                            row[first_item..][..BLOCK_SIZE].copy_from_slice(block);
                        }
                    }
                }
            });
            if tile.iter().fold(false, |has_invalid, &category| has_invalid | is_invalid(category)) {
                let tile_index = tile.iter().take_while(|&&category| !is_invalid(category)).count();
                let (row, column) = (first_person + tile_index / padded_width, tile_index % padded_width);
                let index = if order == MemoryOrder::ByPerson {
                    row * item_count + column
                } else {
                    column * person_count + row
                };
                return Err(Error::InvalidScore { row, column, value: values[index].to_f64() });
            }
            tile.chunks_exact(padded_width).for_each(|row| builder.push_person(row));
        }
        Ok(builder.into_responses())
    }

    /// The row-major persons-by-items matrix, with NaN for missing cells.
    pub fn to_dense(&self) -> Vec<f64> {
        let mut dense = vec![f64::NAN; self.person_count() * self.item_count];
        for person in 0..self.person_count() {
            self.iter_cells(person)
                .for_each(|(item, category)| dense[person * self.item_count + item] = category as f64);
        }
        dense
    }
}

#[inline(always)]
fn convert_to_categories<T: ResponseValue>(values: &[T], categories: &mut [u8]) {
    categories.iter_mut().zip(values).for_each(|(category, value)| *category = value.to_category());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_dense_round_trips_every_pattern_in_both_memory_orders() {
        let (person_count, item_count) = (4096, 6);
        let generate_value = |person: usize, item: usize| [0.0, 1.0, 2.0, f64::NAN][person >> (2 * item) & 3];
        let by_person: Vec<f64> =
            (0..person_count * item_count).map(|k| generate_value(k / item_count, k % item_count)).collect();
        let by_item: Vec<f64> = (0..person_count * item_count)
            .map(|k| generate_value(k % person_count, k / person_count))
            .collect();
        for (values, order) in [(&by_person, MemoryOrder::ByPerson), (&by_item, MemoryOrder::ByItem)] {
            let dense =
                Responses::from_dense(values, [person_count, item_count], order, 2).unwrap().to_dense();
            assert!(dense.iter().zip(&by_person).all(|(a, b)| a.to_bits() == b.to_bits()));
        }
    }

    #[test]
    fn from_dense_reports_position_of_invalid_score() {
        let error = Responses::from_dense(&[0i8, 1, 1, 0, 9, 1], [3, 2], MemoryOrder::ByItem, 1).unwrap_err();
        assert_eq!(error, Error::InvalidScore { row: 1, column: 1, value: 9.0 });
    }
}
