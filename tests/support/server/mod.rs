//! HTTP mocks on loopback: a server for any handler, and a scripted model on top of it.

mod http;
mod model;

pub use http::Server;
pub use model::{Model, Reply, bash, text};
