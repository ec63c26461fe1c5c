//! What a flow runs on.

use std::panic;
use std::thread::{Builder, Scope, ScopedJoinHandle};

use anyhow::{Context, Result};

/// As much as the main thread has. A flow nests deeply, and overflows a thread's usual 2 MiB in a debug build.
const STACK: usize = 8 << 20;

/// Runs a flow to its end on this thread.
pub fn block_on<T>(flow: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(flow)
}

/// Runs a flow on a thread of its own. An async task would not do, because copies and snapshots block.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    flow: impl AsyncFnOnce() -> Result<T> + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, Result<T>>> {
    Builder::new().stack_size(STACK).spawn_scoped(scope, || block_on(flow())).context("cannot start a thread")
}

/// Runs the same flow on so many threads at once, and returns what each has come to.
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
