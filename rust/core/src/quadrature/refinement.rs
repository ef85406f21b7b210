//! The loop that retries persons on successively wider grids.

use crate::Result;

/// Calls `process(level, pending, deferred)` for each of `levels` until no person is pending. `process`
/// resolves the `pending` persons that the grid of `level` covers, and appends the others to `deferred`.
///
/// The level at which a person is resolved depends only on that person, so a result does not depend on
/// which other persons are processed.
pub fn refine_until_resolved<L>(
    mut pending: Vec<usize>,
    levels: impl IntoIterator<Item = L>,
    mut process: impl FnMut(L, &[usize], &mut Vec<usize>) -> Result<()>,
) -> Result<()> {
    for level in levels {
        if pending.is_empty() {
            break;
        }
        process(level, &std::mem::take(&mut pending), &mut pending)?;
    }
    Ok(())
}
