//! The response processes by name, and static dispatch to them. A new process is registered here.

use crate::items::item_set::ItemSet;
use crate::process::independent::Independent;
use crate::process::indexed_responses::IndexedResponses;
use crate::process::parameter::ProcessParameter;
use crate::process::response_process::ResponseProcess;
use crate::process::time_mixture::TimeMixture;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Process {
    Independent,
    TimeMixture,
}

impl Process {
    pub const NAMES: &[(&str, Self)] =
        &[("independent", Self::Independent), ("time_mixture", Self::TimeMixture)];

    pub fn list_parameters(self) -> &'static [ProcessParameter] {
        match self {
            Self::Independent => Independent::PARAMETERS,
            Self::TimeMixture => TimeMixture::PARAMETERS,
        }
    }

    /// Binds the process to one group's data, which has one element per item set. The process's parameters
    /// start at `first_index`.
    pub(crate) fn bind_data<'a>(
        self,
        first_index: usize,
        item_sets: &[ItemSet],
        responses: &[IndexedResponses],
        centered_log_times: &[&'a [f64]],
    ) -> BoundProcess<'a> {
        match self {
            Self::Independent => BoundProcess::Independent(Independent),
            Self::TimeMixture => BoundProcess::TimeMixture(TimeMixture::new(
                first_index,
                item_sets,
                responses,
                centered_log_times,
            )),
        }
    }
}

pub(crate) enum BoundProcess<'a> {
    Independent(Independent),
    TimeMixture(TimeMixture<'a>),
}

/// Evaluates `$body`, compiled for each process, with `$process` bound to the content of a [`BoundProcess`].
macro_rules! dispatch_process {
    ($bound:expr, $process:ident => $body:expr) => {
        match $bound {
            $crate::process::registry::BoundProcess::Independent($process) => $body,
            $crate::process::registry::BoundProcess::TimeMixture($process) => $body,
        }
    };
}
pub(crate) use dispatch_process;
