//! Everything that can happen in a run. The journal, the logs and every view are made from these.
//!
//! The serialised form is stored and printed by `--events`: add to it, and never rename or remove.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::attempts::{AttemptReport, Choice};
use super::bisection::{Bisection, CommitStatus};
use super::evidence::Verdict;
use super::experiment::VersionKind;
use super::github::PullRequest;
use super::header::Header;
use super::ids::{CommitId, TreeId};
use super::isolation::{Branch, CopyPlace};
use super::outcome::Ending;
use super::provocation::{Condition, ConditionKind, KindTried, RunProvocation};
use super::review::Opinion;
use super::settings::Settings;
use super::snapshot::{FileChange, Trees};
use super::suspects::Suspects;
use super::sweep::{Finding, Phase, PhaseReport};
use super::trial::{Baseline, CheckOutput, Role, Score, Trial};
use super::turn::{Payer, TurnEnd, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Created(Box<Header>),
    /// The run starts or resumes. After an accepted fix, this begins a follow-up. `commit` is the repository's HEAD.
    Started {
        settings: Box<Settings>,
        payer: Option<Payer>,
        commit: Option<CommitId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        copy: Option<CopyPlace>,
    },
    /// These files and folders held uncommitted work when the run began.
    Uncommitted {
        files: Vec<String>,
    },
    Snapshot {
        trees: Trees,
        files: Vec<FileChange>,
    },
    /// The user edited files between turns. In the listed files, the edit replaced a change that the run had made.
    UserEdited {
        #[serde(rename = "ceded")]
        taken_over_by_user: Vec<String>,
    },
    /// Lines that the run had changed in these files were modified while a command ran, possibly by the user.
    EditedDuringCommand {
        files: Vec<String>,
    },
    /// The user edited lines of the accepted fix in these files before a follow-up. The edits stay part of the fix.
    UserRevisedFix {
        files: Vec<String>,
    },
    /// The files that now have lines of the agent's temporary logging.
    LoggingFound {
        files: Vec<String>,
    },
    /// A follow-up is ending. These are its own changes, as opposed to those of the whole run.
    FollowUpEnded {
        files: Vec<FileChange>,
    },
    Baseline(Baseline),
    /// The search for a condition that makes the bug show more often has ended.
    Provoked(Box<RunProvocation>),
    Suspects(Suspects),
    /// A command was run in the private copy with the source removed. `ignores_copy` is true if that made no
    /// difference, which means that the command tests other code.
    CopyTested {
        command: String,
        ignores_copy: bool,
    },
    /// `verify` has given up its private copy, so what was measured there no longer counts.
    CopyAbandoned,
    Bisected(Bisection),
    /// The current status of one of the run's attempts.
    Attempt(Box<AttemptReport>),
    Chosen(Box<Choice>),
    /// A suite's result without the fix.
    SuiteBaseline {
        /// `None` if the run takes no snapshots.
        tree: Option<TreeId>,
        /// `None` if the journal does not record the suite's command. That suite is then measured again.
        #[serde(default)]
        command: Option<String>,
        trial: Trial,
        /// The fix had already been made, and may have affected the result through a database or a build.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        after_the_fix: bool,
    },
    /// The detected suite `guessed` loads no test, so the command that the project's own files name is used instead.
    SuiteReplaced {
        guessed: String,
        named: String,
    },
    TurnStarted {
        iteration: u32,
        phase: Option<Phase>,
    },
    Connected {
        conversation: Option<String>,
        model: Option<String>,
        payer: Option<Payer>,
    },
    Hypothesis {
        text: String,
    },
    Spent(Usage),
    /// A turn failed, and the agent did not report its cost.
    CostUnknown,
    /// What counts toward a cost cap for a turn that reported no cost.
    CostEstimated {
        dollars: f64,
    },
    /// The agent was denied these tools in this turn. `every_call` is true if all of its tool calls were denied.
    Denied {
        tools: Vec<String>,
        every_call: bool,
    },
    /// The agent could not take its turn, and is tried again at `until`.
    Waiting {
        reason: String,
        until: DateTime<Utc>,
    },
    ConversationDropped {
        reason: String,
        stalled: bool,
    },
    TurnEnded(TurnEnd),
    /// A message from the user. One that is not `delivered` yet goes into the next prompt.
    Told {
        text: String,
        delivered: bool,
    },
    Checked(CheckOutput),
    /// In a run with reviews, a claim that the judge accepts gets a second verdict, after its review.
    Judged(Verdict),
    /// The turns from here until `Reviewed` are the reviewer's.
    ReviewStarted {
        reviewer: String,
        /// The reviewer has a private copy of its own, so it cannot change the run's files.
        #[serde(default)]
        in_copy: bool,
    },
    /// Something that the reviewer found, and that is too small for an objection.
    ReviewerNoted {
        text: String,
    },
    Reviewed(Opinion),
    PhaseEnded {
        report: PhaseReport,
        findings: Vec<Finding>,
    },
    /// For `script`: the working program.
    Repaired {
        code: String,
        diff: String,
    },
    Warning {
        text: String,
    },
    Committed {
        commit: CommitId,
        subject: String,
    },
    /// The run's changes were taken out of the tree, to be put back if it is resumed. In a follow-up, only the
    /// follow-up's own edits were.
    Parked,
    Unparked,
    /// The run's changes were merged into the user's folder.
    Applied,
    Branched(Branch),
    /// A commit or a branch differs from what was judged, and could not be tested.
    DeliveryUntested {
        reason: String,
    },
    /// The fix was not applied, committed or put on a branch, although the user asked for that.
    DeliveryFailed {
        reason: String,
    },
    /// The pull request was opened, or was brought up to date.
    PullRequestOpened(PullRequest),
    PullRequestFailed {
        reason: String,
    },
    Undone,
    Ended(Ending),

    // The rest are shown and logged, but do not change the state and are not journalled.
    /// Part of a message that is still streaming. The complete text follows as `Said`.
    Delta {
        text: String,
    },
    Said {
        text: String,
        streamed: bool,
        subagent: bool,
    },
    Thought {
        text: String,
    },
    ToolStarted {
        tool: String,
        target: String,
    },
    ToolEnded {
        tool: String,
        target: String,
        failed: bool,
        output: String,
        /// The first lines that an edit changes, each after `-` or `+`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changed_lines: Vec<String>,
    },
    /// A high estimate of what the running turn has cost so far.
    Spending {
        dollars: f64,
    },
    Stderr {
        text: String,
    },
    Asked {
        question: String,
    },
    Running {
        role: Role,
        command: String,
    },
    Ran {
        role: Role,
        command: String,
        /// `None` for the program that `script` repairs.
        #[serde(default)]
        tree: Option<VersionKind>,
        score: Score,
        runs: u32,
        failures: u32,
        output: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        condition: Option<Condition>,
    },
    /// `provoke` has run its command without any condition.
    PlainRunsMeasured {
        runs: u32,
        failures: u32,
    },
    /// A search is about to run its command. The counts are those of the kind so far, which is `None` for plain runs.
    TryingCondition {
        kind: Option<ConditionKind>,
        description: String,
        runs: u32,
        failures: u32,
    },
    ConditionTried(KindTried),
    /// A bisection is testing a commit. `suspects` is the number of commits that may have introduced the bug. It is
    /// `None` while the two ends of the range are tested.
    TryingCommit {
        commit: CommitId,
        suspects: Option<usize>,
    },
    CommitTried {
        commit: CommitId,
        subject: String,
        status: CommitStatus,
    },
    /// For `script`: the diff between a candidate and the previous version.
    Proposed {
        diff: String,
    },
    Note {
        text: String,
    },
}

impl Event {
    /// Whether the event comes straight from the agent's stream. Such events are frequent, and are masked as they are
    /// read.
    pub fn is_from_agents_stream(&self) -> bool {
        matches!(
            self,
            Self::Delta { .. }
                | Self::Said { .. }
                | Self::Thought { .. }
                | Self::ToolStarted { .. }
                | Self::ToolEnded { .. }
                | Self::Spending { .. }
                | Self::Stderr { .. }
        )
    }

    pub fn is_journalled(&self) -> bool {
        let is_only_shown = matches!(
            self,
            Self::Asked { .. }
                | Self::Running { .. }
                | Self::Ran { .. }
                | Self::PlainRunsMeasured { .. }
                | Self::TryingCondition { .. }
                | Self::ConditionTried(_)
                | Self::TryingCommit { .. }
                | Self::CommitTried { .. }
                | Self::Proposed { .. }
                | Self::Note { .. }
        );
        !is_only_shown && !self.is_from_agents_stream()
    }
}

/// Where the layers below a flow report what they do.
pub trait Sink {
    fn emit(&mut self, event: Event);

    /// Receives a line of the agent's stream, unchanged except for masked secrets.
    fn raw(&mut self, _line: &[u8]) {}

    /// Called before waiting, so that heavy output is written in batches and light output appears at once.
    fn flush(&mut self) {}

    /// Fails if an event could not be stored. Work that is not recorded could not be undone.
    fn check(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    fn note(&mut self, text: String) {
        self.emit(Event::Note { text });
    }

    fn warn(&mut self, text: String) {
        self.emit(Event::Warning { text });
    }
}

impl Sink for Vec<Event> {
    fn emit(&mut self, event: Event) {
        self.push(event);
    }
}
