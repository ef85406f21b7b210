//! Periodic interrupt checks for loops whose iterations are too short to check individually.

use crate::Result;
use crate::runtime::Runtime;

const CELLS_PER_POLL: usize = 1 << 18;

pub struct InterruptPoller<'a> {
    runtime: Runtime<'a>,
    cell_count: usize,
}

impl<'a> InterruptPoller<'a> {
    pub fn new(runtime: Runtime<'a>) -> Self {
        Self { runtime, cell_count: 0 }
    }

    #[inline(always)]
    pub fn record_progress(&mut self, cell_count: usize) -> Result<()> {
        self.cell_count += cell_count;
        if self.cell_count < CELLS_PER_POLL {
            return Ok(());
        }
        self.cell_count = 0;
        self.runtime.check_interrupt()
    }

    /// Zeroes the buffer in interruptible chunks: zeroing a gigabyte in one call can take seconds.
    pub fn allocate_zeros(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut buffer = Vec::with_capacity(length);
        while buffer.len() < length {
            let chunk_size = CELLS_PER_POLL.min(length - buffer.len());
            self.record_progress(chunk_size)?;
            buffer.resize(buffer.len() + chunk_size, 0);
        }
        Ok(buffer)
    }
}
