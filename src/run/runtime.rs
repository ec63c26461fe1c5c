//! The async runtime and the threads that flows run on.

use std::panic;
use std::thread::{Builder, Scope, ScopedJoinHandle};

use anyhow::{Context, Result};

/// The stack size of a flow's thread, equal to the main thread's. A flow nests deeply, and overflows the default 2 MiB
/// in a debug build.
pub const STACK_BYTES: usize = 8 << 20;

/// Runs a flow to its end on this thread.
pub fn block_on<T>(flow: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(flow)
}

/// Runs a flow on its own thread. An async task is not enough, because making copies and snapshots blocks.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    flow: impl AsyncFnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || block_on(flow())).context("cannot start a thread")
}

/// Runs `flow` on `threads` threads at once, and returns the result from each.
pub fn side_by_side<T: Send>(threads: usize, flow: impl AsyncFn() -> Result<T> + Sync) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 0..threads {
            workers.push(spawn(scope, async || flow().await)?);
        }
        let mut results = Vec::new();
        for worker in workers {
            results.push(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?);
        }
        Ok(results)
    })
}
