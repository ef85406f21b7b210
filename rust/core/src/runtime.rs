//! Threads and interruption for long computations.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Tasks per thread in one batch. Bounds the interval between interrupt checks and the buffered results.
const BATCH_TASKS_PER_THREAD: usize = 8;
/// The interval at which the calling thread polls for an interrupt while tasks run.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The thread count and the interrupt callback of a computation.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    pub thread_count: usize,
    /// Polled on the calling thread only.
    pub is_interrupted: &'a dyn Fn() -> bool,
}

impl Runtime<'_> {
    pub const SERIAL: Runtime<'static> = Runtime { thread_count: 1, is_interrupted: &|| false };

    pub fn check_interrupt(&self) -> Result<()> {
        if (self.is_interrupted)() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Applies `map` to `tasks` in parallel and passes the results to `consume` in task order, so that
    /// floating-point sums do not depend on `thread_count`.
    pub fn map_tasks<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        map: impl Fn(&T) -> R + Sync,
        consume: impl FnMut(R),
    ) -> Result<()> {
        self.map_interruptible_tasks(tasks, |task, _| Ok(map(task)), consume)
    }

    /// Like [`Self::map_tasks`], for tasks that may take more than 0.1 s. Each task receives a serial
    /// runtime on which to call [`Self::check_interrupt`].
    pub fn map_interruptible_tasks<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        map: impl Fn(&T, Runtime) -> Result<R> + Sync,
        mut consume: impl FnMut(R),
    ) -> Result<()> {
        let run_task = |task: &T, is_interrupted: &dyn Fn() -> bool| {
            let runtime = Runtime { thread_count: 1, is_interrupted };
            runtime.check_interrupt().and_then(|()| map(task, runtime))
        };
        if self.thread_count <= 1 || tasks.len() <= 1 {
            return tasks.iter().try_for_each(|task| run_task(task, self.is_interrupted).map(&mut consume));
        }
        for batch in tasks.chunks(self.thread_count * BATCH_TASKS_PER_THREAD) {
            let results: Result<Vec<R>> = self.run_in_pool(|is_cancelled| {
                batch.par_iter().map(|task| run_task(task, is_cancelled)).collect()
            })?;
            results?.into_iter().for_each(&mut consume);
        }
        Ok(())
    }

    /// Runs `work` in the thread pool, and forwards interrupts to it from the calling thread.
    fn run_in_pool<R: Send>(&self, work: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> R + Send) -> Result<R> {
        self.check_interrupt()?;
        let (cancel_flag, mut result) = (AtomicBool::new(false), None);
        // The channel closes when `work` returns or panics.
        let (sender, receiver) = mpsc::channel::<()>();
        get_thread_pool(self.thread_count)?.in_place_scope(|scope| {
            scope.spawn(|_| {
                let _sender = sender;
                result = Some(work(&|| cancel_flag.load(Ordering::Relaxed)));
            });
            while receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                cancel_flag.fetch_or((self.is_interrupted)(), Ordering::Relaxed);
            }
        });
        result.filter(|_| !cancel_flag.into_inner()).ok_or(Error::Interrupted)
    }
}

/// Returns a thread pool cached per process ID: a forked child inherits a pool's memory but not its threads.
fn get_thread_pool(thread_count: usize) -> Result<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let process_id = std::process::id();
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let cached =
        pools.iter().find(|(id, pool)| *id == process_id && pool.current_num_threads() == thread_count);
    if let Some((_, pool)) = cached {
        return Ok(pool.clone());
    }
    let build_result = ThreadPoolBuilder::new().num_threads(thread_count).build();
    let pool = Arc::new(
        build_result
            .map_err(|cause| Error::MemoryLimit(format!("cannot start {thread_count} threads: {cause}")))?,
    );
    pools.push((process_id, pool.clone()));
    Ok(pool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_tasks_preserves_task_order() {
        let tasks: Vec<usize> = (0..100).collect();
        let mut results = Vec::new();
        let runtime = Runtime { thread_count: 3, ..Runtime::SERIAL };
        runtime.map_tasks(&tasks, |&task| task, |result| results.push(result)).unwrap();
        runtime.map_interruptible_tasks(&tasks, |&task, _| Ok(task), |result| results.push(result)).unwrap();
        assert_eq!(results, tasks.repeat(2));
    }

    #[test]
    fn map_interruptible_tasks_interrupts_running_tasks() {
        for thread_count in [1, 2] {
            let has_started = AtomicBool::new(false);
            let runtime = Runtime { thread_count, is_interrupted: &|| has_started.load(Ordering::Relaxed) };
            let run_until_interrupted = |_: &u8, runtime: Runtime| -> Result<()> {
                has_started.store(true, Ordering::Relaxed);
                loop {
                    runtime.check_interrupt()?;
                }
            };
            assert_eq!(
                runtime.map_interruptible_tasks(&[1, 2], run_until_interrupted, |()| ()),
                Err(Error::Interrupted)
            );
        }
    }

    #[test]
    fn map_tasks_returns_error_when_already_interrupted() {
        for thread_count in [1, 2] {
            let runtime = Runtime { thread_count, is_interrupted: &|| true };
            let outcome = runtime.map_tasks(&[1, 2], |_| (), |()| panic!("no task result is expected"));
            assert_eq!(outcome, Err(Error::Interrupted));
        }
    }
}
