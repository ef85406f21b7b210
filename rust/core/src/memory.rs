//! Checks that memory is available before a large job, because a failed allocation aborts the process.

use crate::{Error, Result};

/// Requests of at most this many bytes are not checked.
const MAX_UNCHECKED_BYTES: usize = 1 << 27;

/// Reserves and releases `byte_count` bytes without writing to them. On failure, returns an error that
/// names `job` and `remedy`.
pub fn ensure_available(byte_count: usize, job: &str, remedy: &str) -> Result<()> {
    let mut buffer = Vec::<u8>::new();
    if byte_count > MAX_UNCHECKED_BYTES
        && std::hint::black_box(&mut buffer).try_reserve_exact(byte_count).is_err()
    {
        let gigabytes = byte_count as f64 / 1e9;
        return Err(Error::MemoryLimit(format!(
            "{job} needs about {gigabytes:.1} GB of memory, which this process cannot allocate. {remedy}"
        )));
    }
    Ok(())
}
