//! The configuration and state that all tasks of a benchmark share.

use std::path::PathBuf;

use super::results::ResultsFolder;
use crate::model::settings::Settings;
use crate::process::Stop;
use crate::run::budget::Budget;

pub struct Benchmark {
    pub settings: Settings,
    /// The URL or folder that contains each repository as OWNER/NAME.
    pub repo_base: String,
    /// Each task is checked out in a folder of its own below this one.
    pub work_dir: PathBuf,
    /// A command that prepares each checkout before the agent starts.
    pub setup: Option<String>,
    /// Whether to run the hidden tests.
    pub grade: bool,
    pub test_command: Option<String>,
    pub keep_repos: bool,
    /// How many tasks run in parallel.
    pub jobs: u32,
    pub results: ResultsFolder,
    pub stop: Stop,
    pub budget: Budget,
}
