//! The matrices from which the covariance of the estimates is computed.

use std::ops::Range;

use faer::Mat;

use crate::linalg::block_diagonal::BlockDiagonal;

pub struct Information<M> {
    /// The negative Hessian of the log-likelihood.
    pub observed: M,
    /// The sum of the outer products of the persons' weighted scores, for the sandwich estimator.
    pub score_outer_product: Option<M>,
}

impl<M> Information<M> {
    pub fn new(needs_sandwich: bool, create_zeros: impl Fn() -> M) -> Self {
        Self { observed: create_zeros(), score_outer_product: needs_sandwich.then(create_zeros) }
    }

    pub fn map<N>(self, f: impl Fn(M) -> N) -> Information<N> {
        Information { observed: f(self.observed), score_outer_product: self.score_outer_product.map(f) }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut M> {
        std::iter::once(&mut self.observed).chain(&mut self.score_outer_product)
    }

    /// Calls `add(sum, term)` on each matrix of `self` and the corresponding matrix of `other`.
    pub fn merge_with(&mut self, mut other: Self, add: impl Fn(&mut M, &M)) {
        self.iter_mut().zip(other.iter_mut()).for_each(|(sum, term)| add(sum, term));
    }
}

impl Information<Mat<f64>> {
    /// Replaces each matrix A with A + A'.
    pub(super) fn symmetrize(self) -> Self {
        self.map(|unsymmetrized| &unsymmetrized + unsymmetrized.transpose())
    }

    /// Retains the diagonal `blocks` of each matrix.
    pub(super) fn select_blocks(self, blocks: &[Range<usize>]) -> Information<BlockDiagonal> {
        self.map(|dense| {
            let mut matrix = BlockDiagonal::zeros(blocks);
            for block in blocks {
                for row in block.clone() {
                    block.clone().for_each(|column| matrix.add_entry(row, column, dense[(row, column)]));
                }
            }
            matrix
        })
    }
}
