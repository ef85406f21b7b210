//! Elementwise recoding of responses by a flag matrix of the same shape.

use crate::responses::packed::{BLOCK_SIZE, MISSING, Pattern, Responses, ResponsesBuilder};

/// How to recode a response given its flag. A cell is flagged if its flag equals 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecodeRule {
    /// Flagged responses become missing.
    DropFlagged,
    /// Unflagged responses become missing.
    SelectFlagged,
    /// Flagged responses are scored 0.
    ZeroFlagged,
    /// The flag itself, or missing where a cell is neither observed nor flagged.
    FlagIndicator,
    /// 0 for an observed response, and 1 for a flagged cell without a response.
    OmissionIndicator,
}

impl RecodeRule {
    /// Applies the rule to one block, with one byte per cell.
    #[inline(always)]
    fn recode_block(self, responses: u32, flags: u32) -> u32 {
        const ONES: u32 = 0x0101_0101;
        // Only a missing cell has its top bit set. Each mask has 0xff in the bytes that meet its condition.
        let (flagged_mask, observed_mask) =
            ((flags & !(flags >> 7) & ONES) * 0xff, (!(responses >> 7) & ONES) * 0xff);
        match self {
            RecodeRule::DropFlagged => responses | flagged_mask,
            RecodeRule::SelectFlagged => responses | !flagged_mask,
            RecodeRule::ZeroFlagged => responses & !flagged_mask,
            RecodeRule::FlagIndicator => flags | !(flagged_mask | observed_mask),
            RecodeRule::OmissionIndicator => !observed_mask & (!flagged_mask | ONES),
        }
    }
}

impl Responses {
    pub fn recode_flagged(&self, flags: &Responses, rule: RecodeRule) -> Responses {
        assert_eq!((self.person_count(), self.item_count), (flags.person_count(), flags.item_count));
        const SENTINEL: Pattern = Pattern { block: u32::MAX, categories: [MISSING; BLOCK_SIZE] };
        let mut builder = ResponsesBuilder::new(self.person_count(), self.item_count);
        for person in 0..self.person_count() {
            let mut rows = [(self, self.get_row(person)), (flags, flags.get_row(person))];
            loop {
                let next = rows.map(|(source, row)| {
                    row.first().map_or(SENTINEL, |&pattern_index| source.patterns[pattern_index as usize])
                });
                let block = next[0].block.min(next[1].block);
                if block == SENTINEL.block {
                    break;
                }
                let [responses, flags] = [0, 1].map(|operand| {
                    let has_block = next[operand].block == block;
                    rows[operand].1 = &rows[operand].1[usize::from(has_block)..];
                    u32::from_le_bytes(if has_block { next[operand].categories } else { SENTINEL.categories })
                });
                builder.push_block(block as usize, rule.recode_block(responses, flags).to_le_bytes());
            }
            builder.end_person();
        }
        builder.into_responses()
    }
}
