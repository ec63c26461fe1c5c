//! The flags of `daveloop swebench`.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::flags;
use crate::flows::swebench::{DEFAULT_SERVER, Shard};
use crate::model::settings::{Color, Context};
use crate::model::units::Count;

#[derive(clap::Args, Serialize)]
#[command(args_conflicts_with_subcommands = true)]
pub struct SwebenchArgs {
    #[command(subcommand)]
    #[serde(skip)]
    pub command: Option<SwebenchCommand>,
    /// Read tasks from a JSON or JSONL file instead of a data set
    #[arg(short, long)]
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The Hugging Face data set to read tasks from
    #[arg(short, long, value_name = "NAME", default_value = "princeton-nlp/SWE-bench_Lite")]
    pub dataset: String,
    /// The data set's split
    #[arg(long, value_name = "NAME", default_value = "test")]
    pub split: String,
    /// The data set's configuration [default: "default", or else the only one]
    #[arg(long, value_name = "NAME")]
    pub config: Option<String>,
    /// The server to download the data set's rows from
    #[arg(long, value_name = "URL", env = "DAVELOOP_DATASETS_URL")]
    #[arg(default_value = DEFAULT_SERVER, hide_default_value = true)]
    pub datasets_url: String,
    /// Run only this task; may be repeated
    #[arg(long, value_name = "ID")]
    pub instance: Vec<String>,
    /// Run only one well-known task of this project
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    pub preset: Option<Preset>,
    /// Run at most this many tasks
    #[arg(short, long, value_name = "N")]
    pub limit: Option<Count>,
    /// Skip this many tasks first
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    pub start_from: usize,
    /// Run only shard I of N [default: from a Slurm array or an Indexed Job]
    #[arg(long, value_name = "I/N", conflicts_with = "shards")]
    #[serde(skip)]
    pub shard: Option<Shard>,
    /// Number of shards, for a scheduler that gives only the shard's index
    #[arg(long, value_name = "N")]
    pub shards: Option<Count>,
    /// Number of tasks to run in parallel
    #[arg(short, long, value_name = "N", default_value = "1")]
    #[serde(skip)]
    pub jobs: Count,
    /// Get repositories from BASE/OWNER/NAME, where BASE is a URL or a folder
    #[arg(long, value_name = "BASE", default_value = "https://github.com")]
    pub repo_base: String,
    /// A command that prepares each checkout before the agent starts
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Grade each task by running its hidden tests after the agent finishes
    #[arg(long)]
    pub grade: bool,
    /// The command that runs the hidden tests [default: the suite]
    #[arg(long, value_name = "CMD", requires = "grade")]
    pub test_command: Option<String>,
    /// Leave the checkouts in swebench_work/
    #[arg(long)]
    pub keep_repos: bool,
    /// The results folder
    #[arg(short, long, value_name = "DIR", default_value = "swebench_results")]
    #[serde(skip)]
    pub out: PathBuf,
    /// Print a line of JSON for each task at the end; other output goes to stderr
    #[arg(long)]
    pub json: bool,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    pub color: Option<Color>,
    /// Maximum number of iterations for each task [default: 10]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    pub max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    pub limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub proof: flags::ProofFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub agent: flags::AgentFlags,
    /// Keep one conversation for each task (resume), or start a new one for each turn (fresh) [default: resume]
    #[arg(long, value_name = "HOW", help_heading = "Agent")]
    pub context: Option<Context>,
    #[command(flatten)]
    #[serde(flatten)]
    pub review: flags::ReviewFlags,
    #[command(flatten)]
    #[serde(flatten)]
    pub attempts: flags::AttemptFlags,
}

#[derive(clap::Subcommand)]
pub enum SwebenchCommand {
    /// Merge the results of shards, and report missing and repeated tasks
    Merge {
        /// Results folders or predictions files
        #[arg(default_value = "swebench_results")]
        inputs: Vec<PathBuf>,
        /// Also expect the tasks in this file
        #[arg(short, long)]
        file: Option<PathBuf>,
        /// The folder for the merged results
        #[arg(short, long, value_name = "DIR", default_value = "swebench_results")]
        out: PathBuf,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Preset {
    Django,
    Pytest,
    Sympy,
    Sklearn,
}

impl Preset {
    pub fn instance(self) -> &'static str {
        match self {
            Self::Django => "django__django-13321",
            Self::Pytest => "pytest-dev__pytest-11143",
            Self::Sympy => "sympy__sympy-11400",
            Self::Sklearn => "scikit-learn__scikit-learn-13439",
        }
    }
}
