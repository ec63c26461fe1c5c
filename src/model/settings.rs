//! What a run was asked to do, and under which rules. Both are frozen in its journal.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::agent_choice::AgentChoice;
use super::bisection::GoodRevision;
use super::isolation::{Isolation, Origin};
use super::ready::Ready;
use super::text;
use super::units::{Count, Dollars, Span};

/// Stands between a run's id and the name of a part of it, as in `20260131_235959.2` for its second attempt.
pub const PART_MARK: char = '.';

/// Each field is also a flag, a key in a settings file and a `DAVELOOP_*` variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub max_iterations: Count,
    pub timeout: Span,
    pub max_cost: Option<Dollars>,
    pub max_time: Option<Span>,
    pub no_wait: bool,
    pub check: Option<CommandLine>,
    pub suite: Option<String>,
    pub no_suite: bool,
    pub check_timeout: Span,
    pub build: Option<String>,
    pub serve: Option<String>,
    pub ready: Option<Ready>,
    pub junit: Option<String>,
    pub runs: Option<Count>,
    pub protect: Vec<String>,
    pub allow_test_edits: bool,
    pub require_proof: bool,
    pub review: bool,
    pub review_with: Option<AgentChoice>,
    pub attempts: Option<Count>,
    pub attempt_with: Vec<AgentChoice>,
    pub agent: AgentKind,
    pub agent_command: Option<String>,
    pub model: Option<String>,
    pub agent_arg: Vec<String>,
    pub context: Context,
    pub instructions: Option<PathBuf>,
    pub sandbox: bool,
    pub isolate: bool,
    pub isolation: Isolation,
    pub jobs: Option<Count>,
    pub branch: bool,
    pub commit: bool,
    pub no_git: bool,
    pub notify: Option<String>,
    pub log_dir: Option<PathBuf>,
    pub verbose: bool,
    pub quiet: bool,
    pub color: Color,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_iterations: Count(20),
            timeout: Span::seconds(600),
            max_cost: None,
            max_time: None,
            no_wait: false,
            check: None,
            suite: None,
            no_suite: false,
            check_timeout: Span::seconds(600),
            build: None,
            serve: None,
            ready: None,
            junit: None,
            runs: None,
            protect: Vec::new(),
            allow_test_edits: false,
            require_proof: false,
            review: false,
            review_with: None,
            attempts: None,
            attempt_with: Vec::new(),
            agent: AgentKind::Claude,
            agent_command: None,
            model: None,
            agent_arg: Vec::new(),
            context: Context::Resume,
            instructions: None,
            sandbox: false,
            isolate: false,
            isolation: Isolation::Auto,
            jobs: None,
            branch: false,
            commit: false,
            no_git: false,
            notify: None,
            log_dir: None,
            verbose: false,
            quiet: false,
            color: Color::Auto,
        }
    }
}

impl Settings {
    /// The suites to run. `detect` is asked only if these settings neither name a suite nor turn it off.
    pub fn suites_or(&self, detect: impl FnOnce() -> Vec<String>) -> Vec<String> {
        if self.no_suite {
            return Vec::new();
        }
        match &self.suite {
            Some(given) => vec![given.clone()],
            None => detect(),
        }
    }

    /// Spells out what these settings imply. An isolated run leaves the user's branch alone, so it commits to its own.
    pub fn settle_isolation(&mut self) {
        self.isolate |= self.branch || self.jobs.is_some();
        if self.isolate && self.commit {
            self.commit = false;
            self.branch = true;
        }
    }

    /// Turns isolation off, with all that would imply it.
    pub fn work_in_place(&mut self) {
        self.isolate = false;
        self.branch = false;
        self.jobs = None;
    }

    /// The user's `--max-cost`, where 0 means none.
    pub fn cost_cap(&self) -> Option<Dollars> {
        self.max_cost.filter(|cap| cap.0 > 0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Claw,
    /// The scripted stand-in behind `daveloop demo`.
    #[value(skip)]
    Replay,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Context {
    Resume,
    Continue,
    Fresh,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Color {
    Auto,
    Always,
    Never,
}

/// A line for the shell, or an argument list that no shell sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a command, as a string or a list of strings")]
pub enum CommandLine {
    Shell(String),
    Argv(Vec<String>),
}

impl CommandLine {
    /// Roughly the words of the command, for recognising programs and files in it.
    pub fn words(&self) -> Vec<&str> {
        let parts = match self {
            Self::Shell(line) => std::slice::from_ref(line),
            Self::Argv(words) => words,
        };
        let separator = |char: char| char.is_whitespace() || "\"';&|()<>`".contains(char);
        parts.iter().flat_map(|part| part.split(separator)).filter(|word| !word.is_empty()).collect()
    }
}

impl Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shell(line) => f.write_str(line),
            Self::Argv(words) => f.write_str(&shell_words::join(words)),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "flow", rename_all = "snake_case")]
pub enum Task {
    /// The bug is empty when the failing check is the whole report.
    Fix {
        bug: String,
    },
    Verify(VerifyTask),
    Sweep(SweepTask),
    Script(ScriptTask),
    Init,
}

impl Task {
    /// Whether the agent works in the user's own files. Only such a run can be resumed.
    pub fn edits_tree(&self) -> bool {
        matches!(self, Self::Fix { .. } | Self::Sweep(_))
    }

    /// Whether the difference between the run's trees is its own doing, and so for `undo` to take back.
    pub fn makes_changes(&self) -> bool {
        !matches!(self, Self::Verify(_) | Self::Init)
    }

    /// A reviewer does not count.
    pub fn has_agent(&self) -> bool {
        !matches!(self, Self::Verify(_))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifyTask {
    /// The revision that the working tree is compared with, as the user named it.
    pub base: String,
    /// Where the change begins: the merge base of that revision and HEAD.
    pub base_commit: String,
    pub reproduction: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepTask {
    pub focus: Option<String>,
    pub as_user: bool,
    pub keep_tests: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptTask {
    pub name: String,
    pub expect: Option<String>,
    pub write: bool,
    /// What confines the program, in words.
    pub protection: String,
}

/// The first event of every journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub id: String,
    pub task: Task,
    /// The top of the working tree. `None` in a journal that does not say.
    #[serde(default)]
    pub root: Option<PathBuf>,
    /// Where the agent and the commands run.
    pub dir: PathBuf,
    pub log_dir: PathBuf,
    pub settings: Settings,
    /// The first suite, given or detected, and any further ones that were detected. See [`Header::suites`].
    pub suite: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_suites: Vec<String>,
    pub agent: String,
    pub reports_cost: bool,
    pub instructions: Option<String>,
    /// The project's own versions of prompt templates, by file name.
    pub prompts: BTreeMap<String, String>,
    /// The ids of all runs in this one's queue. Empty for a run on its own.
    pub queue: Vec<String>,
    /// Whether the run works in a private copy. Not every command heeds the setting, and no `resume` can change this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub isolated: bool,
    /// What that copy starts from. `None` if it was made at once, from the folder as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The number of the attempt that this run is, from 1. `None` unless it is a part of a run with `--attempts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub good: Option<GoodRevision>,
}

impl Header {
    pub fn bug(&self) -> &str {
        match &self.task {
            Task::Fix { bug } => bug,
            _ => "",
        }
    }

    /// The commands that look for regressions. A `resume` can change the settings, so they come before what was frozen.
    pub fn suites(&self) -> Vec<String> {
        self.settings.suites_or(|| self.suite.iter().chain(&self.other_suites).cloned().collect())
    }

    /// The run's own id, or for an attempt that of the run which it is a part of.
    pub fn whole_runs_id(&self) -> &str {
        self.id.split_once(PART_MARK).map_or(&self.id, |(whole, _)| whole)
    }

    /// A run without attempts counts as its own first.
    pub fn attempt_number(&self) -> u32 {
        self.attempt.unwrap_or(1)
    }

    pub fn id_of_part(&self, name: impl Display) -> String {
        format!("{}{PART_MARK}{name}", self.id)
    }

    /// Whether the run's turns are taken by attempts, each in a run of its own.
    pub fn has_attempts(&self) -> bool {
        self.settings.attempt_count() > 1
    }

    /// Whether any agent takes a turn in the run, if only as a reviewer.
    pub fn spends(&self) -> bool {
        self.task.has_agent() || self.settings.review
    }

    /// Whether an accepted fix is committed: in place on the user's branch, and otherwise on a new one.
    pub fn commits_fixes(&self) -> bool {
        if self.isolated { self.settings.branch } else { self.settings.commit }
    }

    /// One line that tells this run from others.
    pub fn title(&self) -> String {
        let title = match (&self.task, &self.settings.check) {
            (Task::Fix { bug }, Some(check)) if bug.is_empty() => &format!("{check} fails"),
            (Task::Fix { bug }, _) => bug.trim_start_matches(['#', ' ']),
            (Task::Sweep(SweepTask { focus: Some(focus), .. }), _) => &format!("sweep: {focus}"),
            (Task::Sweep(_), _) => "sweep",
            (Task::Verify(verify), _) => &format!("verify: the change since {}", verify.base),
            (Task::Script(script), _) => &format!("script: {}", script.name),
            (Task::Init, _) => "init",
        };
        text::headline(title, 72)
    }

    pub fn summary_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}_summary.md", self.id))
    }

    pub fn patch_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}.patch", self.id))
    }

    /// Where a bug report that is too long for a prompt is kept whole.
    pub fn report_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}_report.txt", self.whole_runs_id()))
    }

    pub fn log_path(&self, iteration: u32) -> PathBuf {
        self.log_dir.join(format!("{}_iteration_{iteration:02}.log", self.id))
    }
}
