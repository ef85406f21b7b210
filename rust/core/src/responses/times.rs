//! Response time summaries. `times` has one value per observed cell, ordered as [`Responses::to_cells`],
//! with NaN for a missing time.

use crate::responses::packed::{MISSING, Responses};

impl Responses {
    /// 1 where time < `thresholds[item]`, 0 for any other time, and missing where the time is NaN.
    pub fn flag_times_below(&self, times: &[f64], thresholds: &[f64]) -> Self {
        self.map_cells(
            times,
            |item, time| if time.is_nan() { MISSING } else { u8::from(time < thresholds[item]) },
        )
    }

    /// For each item, the count and the sum of the times greater than `thresholds[item]`.
    pub fn sum_times_above(&self, times: &[f64], thresholds: &[f64]) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.item_count];
        self.visit_times(times, |item, _, time| {
            if time > thresholds[item] {
                sums[item] = [sums[item][0] + 1.0, sums[item][1] + time];
            }
        });
        sums
    }

    /// Counts by item, bin and category. `bin_edges` must ascend, and each bin includes its lower edge.
    pub fn compute_time_histograms(&self, times: &[f64], bin_edges: &[f64]) -> Vec<f64> {
        let bin_count = bin_edges.len() + 1;
        let mut counts = vec![0.0; self.item_count * bin_count * self.category_count];
        self.visit_times(times, |item, category, time| {
            let bin = bin_edges.partition_point(|&edge| edge <= time);
            counts[(item * bin_count + bin) * self.category_count + category] += f64::from(!time.is_nan());
        });
        counts
    }

    fn visit_times(&self, times: &[f64], mut visit: impl FnMut(usize, usize, f64)) {
        assert_eq!(times.len(), self.observed_count());
        let mut times = times.iter();
        for person in 0..self.person_count() {
            self.iter_cells(person).for_each(|(item, category)| {
                visit(item, category, *times.next().expect("one time per observed cell"))
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_summaries_use_strict_thresholds_and_ignore_missing_times() {
        let responses =
            Responses::from_log(&[0, 0, 1, 1, 2], &[0, 1, 0, 1, 1], &[1, 0, 0, 1, 1], (3, 2)).responses;
        let (times, thresholds) = ([1.0, 5.0, 2.0, f64::NAN, 7.0], [2.0, 5.0]);
        assert_eq!(
            responses.look_up_categories(&responses.flag_times_below(&times, &thresholds)),
            [1, 0, 0, MISSING, 0]
        );
        assert_eq!(responses.sum_times_above(&times, &thresholds), [[0.0, 0.0], [1.0, 7.0]]);
        assert_eq!(
            responses.compute_time_histograms(&times, &[2.0]),
            [0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0]
        );
    }
}
