//! Detects blocks of columns that are missing in many rows, so that each is factorized once per step.
//!
//! The layout affects speed and the consumption of random numbers, but not the distribution of any result.

use std::cmp::Reverse;
use std::ops::Range;

use faer::{Mat, MatRef};

use crate::Result;
use crate::missing::pattern::{Pattern, is_bit_set};
use crate::runtime::Runtime;

/// Small enough that a chunk and its draws fit in the L2 cache.
const ROWS_PER_CHUNK: usize = 256;
/// The search stops after this many consecutive patterns that yield no block.
const MAX_CONSECUTIVE_FAILURES: usize = 32;

/// Rows in which all `planned_columns` are missing. `administered_columns` may have unplanned missing cells.
pub(super) struct Form {
    pub planned_columns: Vec<usize>,
    /// Includes the constant column, at index 0.
    pub administered_columns: Vec<usize>,
    pub row_count: usize,
    /// Cross-products of `administered_columns`, with missing cells counted as 0.
    pub cross_products: Mat<f64>,
    /// The rows with unplanned missing cells.
    pub chunks: Vec<Chunk>,
}

/// Column indices refer to the form's `administered_columns`. Missing cells are indexed in row-major order.
pub(super) struct Chunk {
    pub values: Vec<f64>,
    /// Each pattern's missing columns and range of rows.
    pub pattern_runs: Vec<(Vec<usize>, Range<usize>)>,
    /// For each column, the (row, missing cell index) of its missing cells.
    pub missing_by_column: Vec<Vec<(usize, usize)>>,
    pub missing_count: usize,
}

/// `standardized` is row-major with `width` columns, and `patterns` partitions its rows.
pub(super) fn detect_forms(
    standardized: &[f64],
    width: usize,
    patterns: &[Pattern],
    runtime: Runtime,
) -> Result<Vec<Form>> {
    let mut remaining: Vec<&Pattern> = patterns.iter().collect();
    remaining.sort_by_key(|pattern| (Reverse(pattern.row_indices.len()), pattern.missing_columns.len()));
    let (mut forms, mut failure_count) = (Vec::new(), 0);
    while failure_count < MAX_CONSECUTIVE_FAILURES.min(remaining.len()) {
        runtime.check_interrupt()?;
        let Some(block) = find_block(remaining[failure_count], &remaining, width) else {
            failure_count += 1;
            continue;
        };
        let members: Vec<&Pattern>;
        (members, remaining) = remaining.into_iter().partition(|pattern| is_block_missing(pattern, &block));
        forms.push(Form::new(standardized, width, &block, &members, runtime)?);
        failure_count = 0;
    }
    if !remaining.is_empty() {
        forms.push(Form::new(standardized, width, &vec![0; remaining[0].mask.len()], &remaining, runtime)?);
    }
    Ok(forms)
}

fn is_block_missing(pattern: &Pattern, block: &[u64]) -> bool {
    pattern.mask.iter().zip(block).all(|(word, block)| word & block == *block)
}

/// The mask of `seed`, or else its intersection with the nearest other mask, if that block is cost-effective.
fn find_block(seed: &Pattern, patterns: &[&Pattern], width: usize) -> Option<Vec<u64>> {
    let compute_hamming_distance = |other: &&&Pattern| -> u32 {
        seed.mask.iter().zip(&other.mask).map(|(a, b)| (a ^ b).count_ones()).sum()
    };
    if is_cost_effective(&seed.mask, patterns, width) {
        return Some(seed.mask.clone());
    }
    let nearest =
        patterns.iter().filter(|other| other.mask != seed.mask).min_by_key(compute_hamming_distance)?;
    let intersection: Vec<u64> = seed.mask.iter().zip(&nearest.mask).map(|(a, b)| a & b).collect();
    is_cost_effective(&intersection, patterns, width).then_some(intersection)
}

/// Whether `block` saves more multiplications than it costs, and has enough rows for the Wishart reduction.
fn is_cost_effective(block: &[u64], patterns: &[&Pattern], width: usize) -> bool {
    let block_size = block.iter().map(|word| word.count_ones() as usize).sum::<usize>();
    let (mut row_count, mut saved_cost) = (0, 0);
    for pattern in patterns.iter().filter(|pattern| is_block_missing(pattern, block)) {
        let (count, missing_count) = (pattern.row_indices.len(), pattern.missing_columns.len());
        row_count += count;
        saved_cost += estimate_cost(count, missing_count, width)
            - estimate_cost(count, missing_count - block_size, width - block_size);
    }
    // The last condition prevents a separate form, of negligible benefit, for one frequently missing column.
    row_count >= width - block_size && saved_cost > width.pow(3) / 2 && 16 * block_size >= width
}

/// The number of multiplications needed to impute one pattern row by row.
fn estimate_cost(row_count: usize, missing_count: usize, width: usize) -> usize {
    missing_count.pow(3) / 6 + row_count * missing_count * (2 * width + missing_count)
}

impl Form {
    fn new(
        standardized: &[f64],
        width: usize,
        block: &[u64],
        members: &[&Pattern],
        runtime: Runtime,
    ) -> Result<Self> {
        let (planned_columns, administered_columns): (Vec<usize>, Vec<usize>) =
            (0..width).partition(|&j| is_bit_set(block, j));
        let rows: Vec<(&Pattern, usize)> = members
            .iter()
            .flat_map(|&pattern| pattern.row_indices.iter().map(move |&row| (pattern, row)))
            .collect();
        let (complete_rows, incomplete_rows): (Vec<_>, Vec<_>) =
            rows.iter().partition(|(pattern, _)| pattern.missing_columns.len() == planned_columns.len());
        let (mut cross_products, mut chunks) =
            (Mat::zeros(administered_columns.len(), administered_columns.len()), Vec::new());
        for rows in complete_rows.chunks(ROWS_PER_CHUNK).chain(incomplete_rows.chunks(ROWS_PER_CHUNK)) {
            runtime.check_interrupt()?;
            let chunk = Chunk::new(standardized, width, &administered_columns, rows);
            let values = MatRef::from_row_major_slice(&chunk.values, rows.len(), administered_columns.len());
            cross_products += values.transpose() * values;
            chunks.extend((chunk.missing_count > 0).then_some(chunk));
        }
        Ok(Self { planned_columns, administered_columns, row_count: rows.len(), cross_products, chunks })
    }
}

impl Chunk {
    fn new(
        standardized: &[f64],
        width: usize,
        administered_columns: &[usize],
        rows: &[(&Pattern, usize)],
    ) -> Self {
        let mut values = Vec::with_capacity(rows.len() * administered_columns.len());
        for &(_, row) in rows {
            let row = &standardized[row * width..][..width];
            values.extend(administered_columns.iter().map(|&j| row[j]));
        }
        let (mut pattern_runs, mut missing_by_column) =
            (Vec::new(), vec![Vec::new(); administered_columns.len()]);
        let (mut first, mut missing_count) = (0, 0);
        for run in rows.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            let missing_columns: Vec<usize> = run[0]
                .0
                .missing_columns
                .iter()
                .filter_map(|j| administered_columns.binary_search(j).ok())
                .collect();
            for row in first..first + run.len() {
                for &column in &missing_columns {
                    missing_by_column[column].push((row, missing_count));
                    missing_count += 1;
                }
            }
            pattern_runs.push((missing_columns, first..first + run.len()));
            first += run.len();
        }
        Self { values, pattern_runs, missing_by_column, missing_count }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::missing::data::IncompleteData;

    #[test]
    fn detect_forms_finds_planned_blocks_with_unplanned_missingness_in_every_row() {
        let generate_value = |row: usize, j: usize| {
            let (is_planned, is_unplanned) =
                (j / 10 == row % 3, (row % 3 * 10 + 10 + row / 3 % 20) % 30 == j);
            if is_planned || is_unplanned { f64::NAN } else { ((row * 31 + j * 17) % 13) as f64 }
        };
        let values: Vec<f64> = (0..600 * 30).map(|index| generate_value(index / 30, index % 30)).collect();
        let data = IncompleteData::new(&values, 30, Runtime::SERIAL).unwrap();
        let shapes: Vec<_> =
            data.forms.iter().map(|form| (form.planned_columns.len(), form.row_count)).collect();
        assert_eq!(shapes, [(10, 200); 3]);
    }
}
