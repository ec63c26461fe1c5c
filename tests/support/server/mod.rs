//! HTTP mocks: a server for any handler, and on top of it a scripted model and GitHub's API.

#[cfg(unix)]
mod github;
mod http;
mod model;

#[cfg(unix)]
pub use github::{GitHub, SHOP, WorkflowRun, pull_url};
pub use http::Server;
pub use model::{Model, Reply, bash, text};
