//! The settings of a run. They are stored in its journal.

mod agents;

use std::fmt::{self, Display};
use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::agent_choice::{AgentChoice, AgentKind};
use super::isolation::Isolation;
use super::ready::Ready;
use super::units::{Count, Dollars, Span};

/// The settings of a run. Each field is also a flag, a key in a settings file and a `DAVELOOP_*` variable.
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
    pub reset: Option<String>,
    pub serve: Option<String>,
    pub ready: Option<Ready>,
    pub junit: Option<String>,
    pub runs: Option<Count>,
    pub provoke: bool,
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
            reset: None,
            serve: None,
            ready: None,
            junit: None,
            runs: None,
            provoke: false,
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
    /// The suites to run. `detect` is called only if these settings neither name a suite nor turn it off.
    pub fn suites_or(&self, detect: impl FnOnce() -> Vec<String>) -> Vec<String> {
        if self.no_suite {
            return Vec::new();
        }
        match &self.suite {
            Some(given) => vec![given.clone()],
            None => detect(),
        }
    }

    /// Whether a test command gives the same result under these settings as under `other`.
    pub fn runs_tests_like(&self, other: &Self) -> bool {
        self.check_timeout == other.check_timeout
            && self.build == other.build
            && self.reset == other.reset
            && self.serve == other.serve
            && self.ready == other.ready
            && self.junit == other.junit
            && self.sandbox == other.sandbox
    }

    /// Whether a claim gets the same verdict under these settings as under `other`.
    pub fn judges_like(&self, other: &Self) -> bool {
        self.runs_tests_like(other)
            && self.check == other.check
            && self.suite == other.suite
            && self.no_suite == other.no_suite
            && self.runs == other.runs
            && self.provoke == other.provoke
            && self.protect == other.protect
            && self.allow_test_edits == other.allow_test_edits
            && self.require_proof == other.require_proof
            && self.review == other.review
            && self.review_with == other.review_with
    }

    /// The commands that run around a test: the build, the reset and the server.
    pub fn setup_commands(&self) -> impl Iterator<Item = &String> {
        [&self.build, &self.reset, &self.serve].into_iter().flatten()
    }

    /// The arguments with which daveloop runs `check` after the same build and reset, and with the same server.
    pub fn arguments_to_run(&self, check: &CommandLine) -> Vec<String> {
        let mut arguments = Vec::new();
        let Self { build, reset, serve, ready, .. } = self;
        let ready = &ready.clone().map(String::from);
        for (flag, value) in [("--build", build), ("--reset", reset), ("--serve", serve), ("--ready", ready)] {
            if let Some(value) = value {
                arguments.extend([flag.into(), value.clone()]);
            }
        }
        match check {
            CommandLine::Shell(line) => arguments.extend(["--check".into(), line.clone()]),
            CommandLine::Argv(words) => arguments.extend([&["--".into()], &words[..]].concat()),
        }
        arguments
    }

    /// Turns on isolation if other settings imply it. An isolated run must not touch the user's branch, so `commit`
    /// becomes `branch`.
    pub fn resolve_isolation(&mut self) {
        self.isolate |= self.branch || self.jobs.is_some();
        if self.isolate && self.commit {
            self.commit = false;
            self.branch = true;
        }
    }

    /// Turns off isolation and every setting that implies it.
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
    /// Returns the words of the command, for recognising programs and files in it.
    ///
    /// Each argument is split further, because it can hold operators or a nested command, as in `sh -c 'a.sh;b.sh'`.
    pub fn words(&self) -> Vec<String> {
        let arguments = match self {
            Self::Shell(line) => &super::text::shell_split(line),
            Self::Argv(arguments) => arguments,
        };
        let separator = |char: char| char.is_whitespace() || "\"';&|()<>`".contains(char);
        let words = arguments.iter().flat_map(|argument| argument.split(separator));
        words.filter(|word| !word.is_empty()).map(String::from).collect()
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
