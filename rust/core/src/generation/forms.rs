//! The items administered to each person. A sample has one cell per administered item, ordered by person.

use rand::seq::SliceRandom;

use crate::Result;
use crate::generation::interrupt::InterruptPoller;
use crate::generation::stream::{Purpose, create_stream};
use crate::responses::{BLOCK_SIZE, MISSING, Responses, ResponsesBuilder};

#[derive(Clone, Copy)]
pub enum Design {
    Complete,
    /// Each person receives an independent random sample of `length` items.
    Random {
        length: usize,
    },
    /// `count` ranges of `length` consecutive items, which start at equal intervals and wrap around.
    Booklets {
        length: usize,
        count: usize,
    },
}

/// Sorted item lists of equal length, assigned to persons in round-robin order.
pub struct Forms {
    item_indices: Vec<u32>,
    pub person_count: usize,
    pub item_count: usize,
    /// The number of items on a form.
    pub length: usize,
}

impl Design {
    /// An approximate lower bound on the memory per person, including three packed response matrices.
    pub fn estimate_bytes_per_person(self, item_count: usize) -> usize {
        40 + match self {
            Design::Complete => 5 * item_count,
            Design::Booklets { length, .. } => 5 * length,
            Design::Random { length } => 9 * length,
        }
    }

    pub fn assemble_forms(
        self,
        person_count: usize,
        item_count: usize,
        key: [u8; 32],
        poller: &mut InterruptPoller,
    ) -> Result<Forms> {
        let (length, count) = match self {
            Design::Complete => (item_count, 1),
            Design::Random { length } => (length, person_count),
            Design::Booklets { length, count } => (length, count),
        };
        let (mut item_indices, mut stream) =
            (Vec::with_capacity(count.min(person_count) * length), create_stream(key, Purpose::Forms));
        let mut pool: Vec<u32> = (0..item_count as u32).collect();
        for form in 0..count.min(person_count) {
            poller.record_progress(length)?;
            if let Design::Random { .. } = self {
                item_indices.extend_from_slice(pool.partial_shuffle(&mut stream, length).0);
            } else {
                item_indices.extend(pool[form * item_count / count..].iter().chain(&pool).take(length));
            }
            item_indices[form * length..].sort_unstable();
        }
        Ok(Forms { item_indices, person_count, item_count, length })
    }
}

impl Forms {
    /// Whether every item is administered to every person.
    pub fn is_complete(&self) -> bool {
        self.length == self.item_count
    }

    #[inline(always)]
    pub fn get_form(&self, person: usize) -> &[u32] {
        let start = if self.is_complete() { 0 } else { person * self.length % self.item_indices.len() };
        &self.item_indices[start..][..self.length]
    }

    pub fn pack_responses(&self, cells: &[u8], poller: &mut InterruptPoller) -> Result<Responses> {
        let mut builder = ResponsesBuilder::new(self.person_count, self.item_count);
        let mut padded = vec![MISSING; self.item_count.next_multiple_of(BLOCK_SIZE)];
        for (person, row) in cells.chunks_exact(self.length).enumerate() {
            poller.record_progress(self.length)?;
            if self.is_complete() {
                padded[..self.item_count].copy_from_slice(row);
                builder.push_person(&padded);
            } else {
                builder.push_cells(
                    self.get_form(person).iter().zip(row).map(|(&item, &cell)| (item as usize, cell)),
                );
            }
        }
        Ok(builder.into_responses())
    }
}
