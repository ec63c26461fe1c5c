//! What a run was asked to do, and where. It is the first event of the run's journal.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::bisection::GoodRevision;
use super::github::ReportSource;
use super::ids::{CommitId, RunId};
use super::isolation::Origin;
use super::place::{Delivery, Place};
use super::settings::Settings;
use super::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "flow", rename_all = "snake_case")]
pub enum Task {
    /// Fix a bug. `bug` is empty if the failing check is the whole report.
    Fix {
        bug: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<ReportSource>,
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

    /// Whether the run itself made the changes between its snapshots, so that `undo` can revert them.
    pub fn makes_changes(&self) -> bool {
        !matches!(self, Self::Verify(_) | Self::Init)
    }

    /// Whether the task uses an agent, not counting a reviewer.
    pub fn has_agent(&self) -> bool {
        !matches!(self, Self::Verify(_))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifyTask {
    /// The revision that the working tree is compared with, as the user named it.
    pub base: String,
    /// Where the change begins: the merge base of that revision and HEAD.
    pub base_commit: CommitId,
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
    /// A description of how the program is confined.
    pub protection: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub id: RunId,
    pub task: Task,
    /// The root of the working tree. `None` if the journal does not record it.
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
    /// Test commands that `tox.ini` or a CI workflow names. One replaces a detected suite that loads no test.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named_suites: Vec<String>,
    pub agent: String,
    pub reports_cost: bool,
    pub instructions: Option<String>,
    /// The project's own versions of prompt templates, by file name.
    pub prompts: BTreeMap<String, String>,
    /// The ids of all runs in this one's queue. Empty for a run on its own.
    pub queue: Vec<RunId>,
    /// Where the run works. This is stored apart from the `isolate` setting, because not every command honours that
    /// setting and `resume` cannot change the place.
    #[serde(rename = "isolated", default, skip_serializing_if = "Place::is_users_folder")]
    pub place: Place,
    /// The state that a private copy starts from. `None` if the copy was made immediately from the user's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// This run's attempt number, counted from 1. `None` unless it is part of a run with `--attempts`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub good: Option<GoodRevision>,
    /// The branch that was checked out. `None` on a detached HEAD, or if the journal does not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_branch: Option<String>,
    /// Whether a fix is to be published, as `--pr` asks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opens_pull_request: bool,
}

impl Header {
    pub fn bug(&self) -> &str {
        match &self.task {
            Task::Fix { bug, .. } => bug,
            _ => "",
        }
    }

    pub fn source(&self) -> Option<&ReportSource> {
        match &self.task {
            Task::Fix { source, .. } => source.as_ref(),
            _ => None,
        }
    }

    pub fn involves_github(&self) -> bool {
        self.source().is_some() || self.opens_pull_request
    }

    /// The commands that look for regressions. The settings override the stored suites, since `resume` can change them.
    pub fn suites(&self) -> Vec<String> {
        self.settings.suites_or(|| self.suite.iter().chain(&self.other_suites).cloned().collect())
    }

    /// This run's attempt number, or 1 if it is not an attempt.
    pub fn attempt_number(&self) -> u32 {
        self.attempt.unwrap_or(1)
    }

    /// Whether the run's turns are taken by attempts, each in a run of its own.
    pub fn has_attempts(&self) -> bool {
        self.settings.attempt_count() > 1
    }

    /// Whether the run has an agent of its own. `verify` has none, and a run with attempts leaves the turns to them.
    pub fn takes_turns(&self) -> bool {
        self.task.has_agent() && !self.has_attempts()
    }

    /// Whether any agent takes a turn in the run, if only as a reviewer.
    pub fn can_incur_cost(&self) -> bool {
        self.task.has_agent() || self.settings.review
    }

    /// How the run's fix is to reach the user. A `resume` can change this, through the settings.
    pub fn delivery(&self) -> Delivery {
        let settings = &self.settings;
        // Attempts work in private copies even if the user has not asked for their folder to be left alone.
        let leaves_folder_alone = self.place == Place::PrivateCopy && settings.isolate;
        if !leaves_folder_alone {
            if settings.commit { Delivery::Commit } else { Delivery::Folder }
        } else if !settings.branch {
            Delivery::OnRequest
        } else if self.opens_pull_request {
            Delivery::PullRequest
        } else {
            Delivery::Branch
        }
    }

    /// A one-line title that identifies the run.
    pub fn title(&self) -> String {
        let title = match (&self.task, &self.settings.check) {
            (Task::Fix { bug, .. }, Some(check)) if bug.is_empty() => &format!("{check} fails"),
            (Task::Fix { bug, .. }, _) => bug.trim_start_matches(['#', ' ']),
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

    /// The file that holds the full bug report when it is too long for a prompt.
    pub fn report_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}_report.txt", self.id.whole_run()))
    }

    /// The patch that holds the edits of a follow-up while they are parked.
    pub fn follow_up_patch_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}_follow-up.patch", self.id))
    }

    /// The file that holds the user's message with this number in full, when it is too long for a prompt.
    pub fn message_path(&self, number: usize) -> PathBuf {
        self.log_dir.join(format!("{}_message_{number}.txt", self.id.whole_run()))
    }

    pub fn log_path(&self, iteration: u32) -> PathBuf {
        self.log_dir.join(format!("{}_iteration_{iteration:02}.log", self.id))
    }
}
