//! Conversion between packed responses and coordinate lists, without an intermediate dense matrix.

use crate::responses::packed::{BLOCK_SIZE, MISSING, Responses, ResponsesBuilder};

impl ResponsesBuilder {
    /// Adds a person from (item, category) pairs in item order.
    pub(crate) fn push_cells(&mut self, cells: impl Iterator<Item = (usize, u8)>) {
        let (mut block, mut categories) = (0, [MISSING; BLOCK_SIZE]);
        for (item, category) in cells {
            if item / BLOCK_SIZE != block {
                self.push_block(block, categories);
                (block, categories) = (item / BLOCK_SIZE, [MISSING; BLOCK_SIZE]);
            }
            categories[item % BLOCK_SIZE] = category;
        }
        self.push_block(block, categories);
        self.end_person();
    }
}

impl Responses {
    pub fn observed_count(&self) -> usize {
        self.category_counts().iter().sum::<f64>() as usize
    }

    /// The number of responses by group and then item, given each person's group index.
    pub fn count_by_group_and_item(&self, group_indices: &[i64], group_count: usize) -> Vec<f64> {
        let mut members = vec![Vec::new(); group_count];
        group_indices.iter().enumerate().for_each(|(person, &group)| members[group as usize].push(person));
        let mut counts = vec![0.0; group_count * self.item_count()];
        let (mut pattern_counts, mut used_patterns) = (vec![0_u32; self.patterns().len()], Vec::new());
        for (persons, item_counts) in members.iter().zip(counts.chunks_mut(self.item_count().max(1))) {
            for &pattern in persons.iter().flat_map(|&person| self.get_row(person)) {
                if pattern_counts[pattern as usize] == 0 {
                    used_patterns.push(pattern as usize);
                }
                pattern_counts[pattern as usize] += 1;
            }
            for pattern in used_patterns.drain(..) {
                let count = f64::from(std::mem::take(&mut pattern_counts[pattern]));
                self.patterns()[pattern].iter_cells().for_each(|(item, _)| item_counts[item] += count);
            }
        }
        counts
    }

    /// The person, item and category of every observed cell, by person and then item.
    pub fn to_cells(&self) -> (Vec<u32>, Vec<u32>, Vec<u8>) {
        let observed_count = self.observed_count();
        let mut cells = (
            Vec::with_capacity(observed_count),
            Vec::with_capacity(observed_count),
            Vec::with_capacity(observed_count),
        );
        for person in 0..self.person_count() {
            self.iter_cells(person).for_each(|(item, category)| {
                cells.0.push(person as u32);
                cells.1.push(item as u32);
                cells.2.push(category as u8);
            });
        }
        cells
    }

    /// Replaces the categories of the observed cells. `categories` is ordered as [`Responses::to_cells`].
    pub fn with_categories(&self, categories: &[u8]) -> Self {
        self.map_cells(categories, |_, category| category)
    }

    /// Replaces each observed cell's category with `to_category(item, value)`, given one value per cell.
    pub(super) fn map_cells<T: Copy>(&self, values: &[T], to_category: impl Fn(usize, T) -> u8) -> Self {
        assert_eq!(values.len(), self.observed_count());
        let (mut builder, mut values) =
            (ResponsesBuilder::new(self.person_count(), self.item_count), values.iter());
        for person in 0..self.person_count() {
            for pattern in
                self.get_row(person).iter().map(|&pattern_index| self.patterns[pattern_index as usize])
            {
                let mut categories = [MISSING; BLOCK_SIZE];
                for (item, _) in pattern.iter_cells() {
                    categories[item % BLOCK_SIZE] =
                        to_category(item, *values.next().expect("one value per observed cell"));
                }
                builder.push_block(pattern.block as usize, categories);
            }
            builder.end_person();
        }
        builder.into_responses()
    }

    /// The category in `other` at each observed cell of `self`.
    pub fn look_up_categories(&self, other: &Self) -> Vec<u8> {
        let (mut categories, mut row) =
            (Vec::with_capacity(self.observed_count()), vec![MISSING; self.item_count]);
        for person in 0..self.person_count() {
            other.iter_cells(person).for_each(|(item, category)| row[item] = category as u8);
            self.iter_cells(person).for_each(|(item, _)| categories.push(row[item]));
            other.iter_cells(person).for_each(|(item, _)| row[item] = MISSING);
        }
        categories
    }

    /// A matrix with 1 for every missing cell and 0 for every observed cell.
    pub fn to_missing_indicator(&self) -> Self {
        let mut builder = ResponsesBuilder::new(self.person_count(), self.item_count);
        let mut row = vec![MISSING; self.item_count.next_multiple_of(BLOCK_SIZE)];
        for person in 0..self.person_count() {
            row[..self.item_count].fill(1);
            self.iter_cells(person).for_each(|(item, _)| row[item] = 0);
            builder.push_person(&row);
        }
        builder.into_responses()
    }

    /// The rows at `person_indices`, in that order.
    pub fn select_persons(&self, person_indices: &[u32]) -> Self {
        let mut builder = ResponsesBuilder::new(person_indices.len(), self.item_count);
        for &person in person_indices {
            for pattern in self
                .get_row(person as usize)
                .iter()
                .map(|&pattern_index| self.patterns[pattern_index as usize])
            {
                builder.push_block(pattern.block as usize, pattern.categories);
            }
            builder.end_person();
        }
        builder.into_responses()
    }

    /// The items at `columns`, in that order.
    pub fn select_items(&self, columns: &[u32]) -> Self {
        let mut new_indices = vec![None; self.item_count];
        columns
            .iter()
            .enumerate()
            .for_each(|(new_index, &column)| new_indices[column as usize] = Some(new_index));
        let (mut builder, mut row) = (ResponsesBuilder::new(self.person_count(), columns.len()), Vec::new());
        for person in 0..self.person_count() {
            self.iter_cells(person).for_each(|(item, category)| {
                row.extend(new_indices[item].map(|new_index| (new_index, category as u8)))
            });
            row.sort_unstable();
            builder.push_cells(row.drain(..));
        }
        builder.into_responses()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recoding_and_selection_return_expected_cells() {
        let responses = Responses::from_log(&[0, 1, 1], &[4, 2, 9], &[0, 1, 1], (3, 10)).responses;
        assert_eq!(
            responses.look_up_categories(&responses.with_categories(&[1, MISSING, 0])),
            [1, MISSING, 0]
        );
        assert_eq!(responses.select_persons(&[1]).to_cells(), (vec![0, 0], vec![2, 9], vec![1, 1]));
        assert_eq!(responses.select_items(&[9, 4]).to_cells(), (vec![0, 1], vec![1, 0], vec![0, 1]));
    }
}
