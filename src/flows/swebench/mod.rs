//! `swebench`: runs the debug loop on benchmark tasks in parallel, and scores it with tests that the agent never sees.

mod benchmark;
mod grade;
mod hub;
mod instance;
pub mod merge;
mod results;
mod rows;
mod shard;
mod task_run;
mod tasks;
mod workers;

pub use benchmark::Benchmark;
pub use hub::{DEFAULT_SERVER, Hub};
pub use results::ResultsFolder;
pub use shard::Shard;
pub use tasks::{TaskSelection, Tasks};
pub use workers::run;
