//! What daveloop does, told from the top. Flows emit events and never print.

pub mod fix;
pub mod history;
pub mod init;
mod order;
mod project;
pub mod queue;
pub mod resume;
mod run;
pub mod script;
mod session;
mod survey;
pub mod swebench;
pub mod sweep;

pub use order::Order;
pub use project::Project;
pub use session::{Budget, Session, Ticket};

use crate::model::secrets::Secrets;

/// The secrets in daveloop's own environment, which everything that it starts can see and might print.
pub fn secrets() -> Secrets {
    Secrets::from_variables(
        std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string())),
    )
}

/// Runs a flow to its end on this thread.
pub fn block_on<T>(flow: impl Future<Output = T>) -> anyhow::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(flow))
}
