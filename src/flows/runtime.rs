//! What a flow runs on.

use anyhow::Result;

/// Runs a flow to its end on this thread.
pub fn block_on<T>(flow: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(flow)
}
