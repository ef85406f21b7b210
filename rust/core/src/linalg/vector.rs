//! Operations on slices as vectors.

pub fn compute_dot_product(left: &[f64], right: &[f64]) -> f64 {
    // Four independent accumulators allow auto-vectorization.
    let ((left, left_remainder), (right, right_remainder)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let sums =
        left.iter().zip(right).fold([0.0; 4], |sums, (a, b)| std::array::from_fn(|k| sums[k] + a[k] * b[k]));
    sums.iter().sum::<f64>() + left_remainder.iter().zip(right_remainder).map(|(a, b)| a * b).sum::<f64>()
}

pub fn add_scaled_vector(sum: &mut [f64], coefficient: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += coefficient * term);
}
