//! What flows take from daveloop's own process.

use anyhow::Result;

use crate::model::secrets::Secrets;

/// The secrets in daveloop's own environment, which everything that it starts can see and might print.
pub fn secrets() -> Secrets {
    let variables = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    Secrets::from_variables(variables)
}

/// Runs a flow to its end on this thread.
pub fn block_on<T>(flow: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(flow)
}
