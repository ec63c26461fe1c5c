//! Flags that several commands share. A field named like a setting overrides that setting.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use serde::Serialize;

use crate::model::agent_choice::AgentChoice;
use crate::model::agent_choice::AgentKind;
use crate::model::isolation::Isolation;
use crate::model::ready::Ready;
use crate::model::settings::{Color, Settings};
use crate::model::units::{Count, Dollars, Span};
use crate::run::project::Project;
use crate::run::recovery;
use crate::store::settings;
use crate::view::{JsonLines, PrintTarget};

#[derive(Args, Serialize)]
pub struct ProjectFlags {
    /// The project's folder
    #[arg(short, long, default_value = ".", hide_default_value = true)]
    #[serde(skip)]
    pub dir: PathBuf,
}

impl ProjectFlags {
    pub fn project(&self) -> Result<Project> {
        Project::locate(&self.dir)
    }

    /// Locates the project and recovers from any crash, so that commands that read past runs see a consistent state.
    pub fn recovered_project(&self) -> Result<Project> {
        let project = self.project()?;
        super::printing::print_notices(&recovery::recover_if_crashed(&project));
        Ok(project)
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Time limit for each iteration, such as 90 or 10m [default: 600]
    #[arg(short, long, value_name = "TIME", allow_negative_numbers = true)]
    timeout: Option<Span>,
    /// Maximum total cost; 0 means no limit [default: 25 per bug, unless a subscription pays]
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    max_cost: Option<Dollars>,
    /// Maximum total time, such as 8h
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    max_time: Option<Span>,
    /// Stop at the agent's usage limit instead of waiting for it to reset
    #[arg(long)]
    no_wait: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Proof")]
pub struct ProofFlags {
    /// The command that runs the test suite, which must not regress [default: detected]
    #[arg(long, value_name = "CMD", conflicts_with = "no_suite")]
    suite: Option<String>,
    /// Do not run a test suite
    #[arg(long)]
    no_suite: bool,
    /// Time limit for each run of a check, reproduction or suite [default: 600]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    check_timeout: Option<Span>,
    /// File, folder or glob where the tests write JUnit XML
    #[arg(long, value_name = "PATH")]
    junit: Option<String>,
    /// Number of consecutive passes that a fix needs [default: measured]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    runs: Option<Count>,
    /// More files to protect like tests: a fix must not depend on editing them
    #[arg(long, value_name = "GLOB")]
    protect: Vec<String>,
    /// Let the agent change existing tests
    #[arg(long)]
    allow_test_edits: bool,
    /// Accept no fix that has a doubt, such as missing proof, edited tests, an unmeasured suite or a failed review
    #[arg(long)]
    require_proof: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Proof")]
pub struct SetupFlags {
    /// A command that builds the project; it runs before a test whenever the files have changed
    #[arg(long, value_name = "CMD")]
    build: Option<String>,
    /// A command that puts a database back to a known state; it runs before every test run, after the build
    #[arg(long, value_name = "CMD")]
    reset: Option<String>,
    /// A command that starts a server for the tests; the server is stopped after each test run
    #[arg(long, value_name = "CMD")]
    serve: Option<String>,
    /// The port or URL that responds once the --serve server is ready
    #[arg(long, value_name = "PORT|URL", allow_negative_numbers = true)]
    ready: Option<Ready>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Agent")]
pub struct AgentChoiceFlags {
    /// The coding agent [default: claude]
    #[arg(long, value_name = "NAME", conflicts_with = "agent_command")]
    agent: Option<AgentKind>,
    /// Use any program as the agent; it reads a prompt on stdin and prints a reply
    #[arg(long, value_name = "CMD")]
    agent_command: Option<String>,
    /// The agent's model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// An extra argument for the agent; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    agent_arg: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Agent")]
pub struct AgentFlags {
    #[command(flatten)]
    #[serde(flatten)]
    which: AgentChoiceFlags,
    /// A file of instructions to add to the prompt
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// Require a sandbox: no network, no writes outside the project
    #[arg(long)]
    sandbox: bool,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Hard bugs")]
pub struct ReviewFlags {
    /// Have a second agent look for inputs on which the fix is wrong [default: in the debug loop, unless
    /// --agent-command is given]
    #[arg(long)]
    review: bool,
    /// Do not review the fix, which saves a turn
    #[arg(long, conflicts_with_all = ["review", "review_with"])]
    no_review: bool,
    /// The reviewer, such as codex or claude:opus; implies --review [default: the run's agent]
    #[arg(long, value_name = "AGENT[:MODEL]")]
    review_with: Option<AgentChoice>,
}

impl ReviewFlags {
    /// Whether these flags turn the review on or off. `None` if they leave it to the settings.
    pub fn wants_review(&self) -> Option<bool> {
        if self.no_review { Some(false) } else { (self.review || self.review_with.is_some()).then_some(true) }
    }

    pub fn apply_to(&self, settings: &mut Settings) {
        settings.review = self.wants_review().unwrap_or(settings.review);
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Hard bugs")]
pub struct ProvokeFlags {
    /// For a race or a flaky test: find a condition that makes the check fail often, and prove the fix under it
    #[arg(long)]
    provoke: bool,
}

impl ProvokeFlags {
    /// Fails if the flag has no command to work with. As a setting, it just applies to the runs that have one.
    pub fn require_command(&self, has_command: bool) -> Result<()> {
        ensure!(has_command || !self.provoke, "--provoke needs a command that sometimes fails; give one with --check");
        Ok(())
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Hard bugs")]
pub struct AttemptFlags {
    /// Make N independent attempts in parallel and keep the best fix; each attempt costs as much as a run
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    attempts: Option<Count>,
    /// An agent for the attempts, such as codex or claude:opus; repeat the flag to alternate between agents
    #[arg(long, value_name = "AGENT[:MODEL]")]
    attempt_with: Vec<AgentChoice>,
}

impl AttemptFlags {
    /// Applies `--attempt-with`. Unless a count is set, each use adds one attempt. A single attempt is an ordinary run
    /// with that agent.
    pub fn apply_to(&self, settings: &mut Settings) {
        let Some(first) = self.attempt_with.first() else { return };
        let Count(count) = *settings.attempts.get_or_insert(Count(self.attempt_with.len() as u32));
        if count == 1 {
            *settings = settings.with_agent(first);
        }
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Private copy")]
pub struct IsolationFlags {
    /// Work in a private copy instead of your folder
    #[arg(long)]
    isolate: bool,
    /// Work in your folder, even if the settings ask for a private copy
    #[arg(long, conflicts_with = "isolate")]
    pub no_isolate: bool,
    /// Mount the private copy at the project's own path, or make a plain copy elsewhere [default: auto]
    #[arg(long, value_name = "FORM", conflicts_with = "no_isolate")]
    isolation: Option<Isolation>,
}

impl IsolationFlags {
    /// Decides whether the run is isolated. Call it after all other settings are known.
    pub fn apply_to(&self, settings: &mut Settings) {
        if self.no_isolate {
            settings.work_in_place();
        } else if self.isolation.is_some() {
            settings.isolate = true;
        }
        settings.resolve_isolation();
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Unattended")]
pub struct UnattendedFlags {
    /// Print the run's id and continue in the background
    #[arg(long)]
    pub detach: bool,
    /// A command to run when the run ends or the agent asks a question; it gets the result as JSON on stdin
    #[arg(long, value_name = "CMD")]
    notify: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Also show thinking, tool output and the agent's stderr
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// Show only the final result
    #[arg(short, long)]
    quiet: bool,
    /// Print the result as a line of JSON; other output goes to stderr
    #[arg(long)]
    pub json: bool,
    /// Print every event as a line of JSON; other output goes to stderr
    #[arg(long)]
    pub events: bool,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<Color>,
    /// The folder for logs and summaries [default: .daveloop/logs]
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,
}

impl OutputFlags {
    /// Whether stdout is for programs to read.
    pub fn prints_json(&self) -> bool {
        self.json || self.events
    }

    /// Where the output for people goes: to stdout, or to stderr if stdout is used for JSON.
    pub fn human_output(&self) -> PrintTarget {
        if self.prints_json() { PrintTarget::Stderr } else { PrintTarget::Stdout }
    }

    pub fn json_lines(&self) -> JsonLines {
        JsonLines { results: self.json, events: self.events }
    }
}

// For commands that print a result but start no run.
#[derive(Args)]
pub struct ColorFlags {
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: Color,
}

/// Loads the settings: `base`, overridden by the settings files, then environment variables, then `flags`.
pub fn settings(base: &Settings, root: &Path, dir: &Path, flags: &impl Serialize) -> Result<Settings> {
    let mut settings = settings::load(base, root, dir, settings::from_flags(flags)?)?;
    make_absolute(&mut settings.instructions)?;
    make_absolute(&mut settings.log_dir)?;
    Ok(settings)
}

/// Makes `path` absolute, because the run may be resumed from another folder.
fn make_absolute(path: &mut Option<PathBuf>) -> Result<()> {
    if let Some(path) = path {
        *path = std::path::absolute(&path)?;
    }
    Ok(())
}
