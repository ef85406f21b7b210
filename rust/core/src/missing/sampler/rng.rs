//! Random numbers for eight chains, each from its own stream.

use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use crate::missing::normal::Stream;
use crate::missing::sampler::batched::{BatchedMatrix, ZERO};
use crate::simd::{AlignedVector, LANES};

pub struct BatchedRng(pub [Stream; LANES]);

impl BatchedRng {
    pub fn draw_normals(&mut self, vectors: &mut [AlignedVector]) {
        for (lane, stream) in self.0.iter_mut().enumerate() {
            // A local copy stays in registers.
            let mut local_stream = stream.clone();
            vectors.iter_mut().for_each(|vector| vector.0[lane] = local_stream.sample(StandardNormal));
            *stream = local_stream;
        }
    }

    /// Draws the upper triangular Bartlett factor of a standard Wishart matrix of order `size`, followed
    /// by standard normal columns up to `width`. If `df` < `size`, the leading columns are zero.
    pub fn draw_bartlett_factor(&mut self, factor: &mut BatchedMatrix, size: usize, width: usize, df: f64) {
        factor.set_shape(size, width);
        let compute_df = |column: usize| df - (size - 1 - column) as f64;
        let zero_column_count = (0..size).take_while(|&column| compute_df(column) <= 0.0).count();
        for i in 0..size {
            let (row, first_normal) = (factor.get_row_mut(i), zero_column_count.max(i + 1));
            row[..first_normal].fill(ZERO);
            self.draw_normals(&mut row[first_normal..width]);
            if let Ok(chi_squared) = ChiSquared::new(compute_df(i)) {
                row[i] = AlignedVector(self.0.each_mut().map(|stream| stream.sample(chi_squared).sqrt()));
            }
        }
    }
}
