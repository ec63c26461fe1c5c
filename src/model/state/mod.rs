//! The state of a run that all flows share. The live run, `resume` and every report build it from the same events.

mod apply;
mod delivery;
mod fixes;
mod follow_up;
mod resuming;
mod reviews;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use serde::Serialize;

pub use self::follow_up::FollowUp;
use self::reviews::Reviews;
use super::attempts::Attempts;
use super::flow::FlowState;
use super::github::{Publication, PullRequest};
use super::header::Header;
use super::isolation::{Branch, CopyPlace};
use super::outcome::{EXIT_FAILED, Ending};
use super::place::Place;
use super::review::AgentRole;
use super::settings::Settings;
use super::snapshot::{FileChange, Snapshot, Trees};
use super::trial::{CheckOutput, Trial};
use super::turn::{Payer, Signal, Turn, Usage};
use super::units::{Count, Dollars};
use crate::model::ids::{CommitId, TreeId};

/// The cost cap for one bug if the user sets none. It does not apply if a subscription is known to pay.
const DEFAULT_CAP: Dollars = Dollars(25.0);

#[derive(Clone, Debug)]
pub struct State {
    pub header: Header,
    pub flow: FlowState,
    /// Time spent running, without the pauses between a stop and its `resume`.
    pub elapsed: Duration,
    pub last_event: DateTime<Utc>,
    /// How many events have been applied. The first, which creates the state, does not count.
    pub events_applied: usize,
    /// How many times the run has started: 0 while it waits in a queue, more than 1 once resumed.
    pub starts: u32,
    pub start_commit: Option<CommitId>,
    /// The iterations that the run was given at first. A follow-up gets as many again.
    pub first_max_iterations: Count,
    /// The latest follow-up, whether or not it was resolved.
    pub follow_up: Option<FollowUp>,
    /// The files that held the user's uncommitted work when the run began, as far as they are known.
    pub uncommitted: Vec<String>,
    /// Where the run last worked, if not in the user's folder.
    pub copy: Option<CopyPlace>,
    pub payer: Option<Payer>,
    pub model: Option<String>,
    pub usage: Usage,
    /// The part of the cost that no subscription is known to have covered. The default cap applies to this amount.
    pub billed_usd: f64,
    /// What counts toward a cost cap for the turns that reported no cost. It is not part of `usage`.
    pub estimated_usd: f64,
    /// Whether a turn's cost was never reported, so that `usage` is only a lower bound.
    pub cost_is_partial: bool,
    pub conversation: Option<ConversationState>,
    /// The files as they were before the run or any of its commands had changed them.
    pub first_snapshot: Option<Snapshot>,
    pub trees: Option<Trees>,
    pub files: Vec<FileChange>,
    /// Every file that has been among `files` at any time.
    pub files_ever_changed: BTreeSet<String>,
    /// The files that had lines of the agent's temporary logging when the run last asked a question or ended.
    pub files_with_logging: Vec<String>,
    /// Whether `files_with_logging` has ever had a file.
    pub has_had_logging: bool,
    /// The run's changes at each earlier ending after which the user may have committed them, oldest first.
    pub handed_over: Vec<Trees>,
    /// Whether the user has edited the project while the run was stopped or waiting.
    pub has_later_edits_by_user: bool,
    /// Files in which the user has edited part of the fix, so that a commit of the run's changes would lack that part.
    pub taken_over_by_user: Vec<String>,
    /// Files in which the run's changes may include the user's edits, so that `undo` has to be forced.
    pub may_hold_users_edits: Vec<String>,
    /// Each suite's result without the fix, keyed by its command.
    pub suite_baselines: BTreeMap<String, SuiteBaseline>,
    /// For each command that has been run without the private copy's source: whether that made no difference to it.
    pub ignores_copy: BTreeMap<String, bool>,
    pub reviews: Reviews,
    /// The fixer's finished turns.
    pub turns: Vec<Turn>,
    /// The turn in progress, which may be the fixer's or the reviewer's.
    pub current: Option<Turn>,
    /// When the fixer was at work.
    pub turn_times: Vec<Range<SystemTime>>,
    /// How many of `turns` came before work last began or was resumed.
    pub turns_before_start: usize,
    /// How many of `turns` came before the user last resumed a run that had stopped itself, as after a stall. These
    /// turns cannot stop the run again.
    pub ignore_stops_before: usize,
    /// Every message that the user has sent to the agent.
    pub user_messages: Vec<String>,
    /// How many of `user_messages` came before work last began or was resumed.
    pub messages_before_start: usize,
    /// The settings under which the fixer last replied. It has to be told what `resume` has changed since.
    pub settings_at_last_reply: Option<Settings>,
    /// The user's messages that the agent has not received yet.
    pub pending_messages: Vec<String>,
    /// How many of `pending_messages` were included in the current turn's prompt.
    pub pending_in_prompt: usize,
    /// The warnings that belong to no claim. [`State::all_warnings`] has the rest too.
    pub warnings: Vec<String>,
    pub commits: Vec<CommitId>,
    pub branch: Option<Branch>,
    /// Why the run's commit or branch could not be tested, although it differs from what was judged.
    pub why_delivery_is_untested: Option<String>,
    /// Why the fix was not applied, committed or put on a branch, although the user asked for that.
    pub delivery_failure: Option<String>,
    pub publication: Option<Publication>,
    /// The pull request from before the run was last resumed, which lacks the changes that have been made since.
    pub earlier_pull_request: Option<PullRequest>,
    pub placement: Placement,
    /// The version of the run's changes that has been merged from its private copy into the user's folder.
    pub applied: Option<Trees>,
    /// When `apply` last wrote the run's changes to the user's folder.
    pub applied_at: Option<DateTime<Utc>>,
    pub ending: Option<Ending>,
}

/// The fixer's conversation, which later turns can continue.
#[derive(Clone, Debug)]
pub struct ConversationState {
    pub id: String,
    /// The usage so far. Some agents report totals for the conversation, and this is subtracted from them.
    pub usage: Usage,
    /// Whether the agent has replied in this conversation, and so is certain to have received the task.
    pub knows_task: bool,
    /// Whether no other conversation has been started in the run's folder since this one.
    pub is_newest: bool,
}

/// The suite's result without the fix. It is kept across turns for as long as that tree stays the same.
#[derive(Clone, Debug)]
pub struct SuiteBaseline {
    /// `None` if the run takes no snapshots.
    pub tree: Option<TreeId>,
    pub trial: Trial,
    /// The result from before any fix was made, if `trial` has had to be measured since.
    pub before_the_fix: Option<Trial>,
}

impl SuiteBaseline {
    /// The first result that was measured.
    pub fn earliest(&self) -> &Trial {
        self.before_the_fix.as_ref().unwrap_or(&self.trial)
    }
}

/// Where the run's changes are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    InTree,
    /// Temporarily swapped out for a test. No event records this; `list` detects it on disk.
    Swapped,
    Parked,
    /// Made in a private copy, and so far only in snapshots. An earlier version may have been applied.
    Waiting,
    /// Made in a private copy, and merged into the tree.
    Applied,
    /// Made in a private copy, and committed to a branch.
    OnBranch,
    Undone,
}

impl State {
    pub fn new(header: Header, created: DateTime<Utc>) -> Self {
        Self {
            flow: FlowState::new(&header.task),
            placement: initial_placement(&header),
            first_max_iterations: header.settings.max_iterations,
            header,
            follow_up: None,
            elapsed: Duration::ZERO,
            last_event: created,
            events_applied: 0,
            starts: 0,
            start_commit: None,
            uncommitted: Vec::new(),
            copy: None,
            payer: None,
            model: None,
            usage: Usage::default(),
            billed_usd: 0.0,
            estimated_usd: 0.0,
            cost_is_partial: false,
            conversation: None,
            first_snapshot: None,
            trees: None,
            files: Vec::new(),
            files_ever_changed: BTreeSet::new(),
            files_with_logging: Vec::new(),
            has_had_logging: false,
            handed_over: Vec::new(),
            has_later_edits_by_user: false,
            taken_over_by_user: Vec::new(),
            may_hold_users_edits: Vec::new(),
            suite_baselines: BTreeMap::new(),
            ignores_copy: BTreeMap::new(),
            reviews: Reviews::default(),
            turns: Vec::new(),
            current: None,
            turn_times: Vec::new(),
            turns_before_start: 0,
            ignore_stops_before: 0,
            user_messages: Vec::new(),
            messages_before_start: 0,
            settings_at_last_reply: None,
            pending_messages: Vec::new(),
            pending_in_prompt: 0,
            warnings: Vec::new(),
            commits: Vec::new(),
            branch: None,
            why_delivery_is_untested: None,
            delivery_failure: None,
            publication: None,
            earlier_pull_request: None,
            applied: None,
            applied_at: None,
            ending: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.header.settings
    }

    /// The iterations used so far. With attempts, this is the chosen attempt's count, or the highest until one is
    /// chosen.
    pub fn iterations(&self) -> u32 {
        if let Some(attempts) = self.attempts()
            && attempts.choice.is_none()
        {
            return attempts.reports.iter().map(|report| report.iterations).max().unwrap_or(0);
        }
        self.turns.last().map_or(0, |turn| turn.iteration)
    }

    /// The iteration under way, or between turns the last one.
    pub fn current_iteration(&self) -> u32 {
        self.current.as_ref().map_or(self.iterations(), |turn| turn.iteration)
    }

    /// The state of the run's attempts. `None` without `--attempts`.
    pub fn attempts(&self) -> Option<&Attempts> {
        if self.header.has_attempts() { Some(&self.flow.fix()?.attempts) } else { None }
    }

    /// Whether an agent has said at least once that the bug is fixed.
    pub fn has_claimed(&self) -> bool {
        self.turns.iter().any(|turn| turn.signal() == Some(Signal::Resolved))
            || self.attempts().is_some_and(|attempts| attempts.reports.iter().any(|report| report.claimed))
    }

    /// The role of the agent that has the current turn, or had the last one.
    pub fn agent_role(&self) -> AgentRole {
        if self.reviews.under_way.is_some() { AgentRole::Reviewer } else { AgentRole::Fixer }
    }

    /// The check's latest result with the agent's changes. A turn that changes no file is not followed by the check.
    pub fn latest_check(&self) -> Option<&CheckOutput> {
        self.turns.iter().rev().find_map(|turn| turn.check.as_ref())
    }

    /// What the agent said at the end of its last turn.
    pub fn last_message(&self) -> &str {
        self.turns.last().map_or("", Turn::message)
    }

    pub fn has_succeeded(&self) -> bool {
        self.ending.as_ref().is_some_and(Ending::succeeded)
    }

    /// Whether the agent has added logging, and waits for the user to run the project with it.
    pub fn awaits_log(&self) -> bool {
        !self.files_with_logging.is_empty() && matches!(self.ending, Some(Ending::NeedsInput { .. }))
    }

    pub fn exit_status(&self) -> u8 {
        match &self.ending {
            Some(ending) if !(ending.succeeded() && self.lacks_delivery()) => ending.exit_status(),
            _ => EXIT_FAILED,
        }
    }

    /// A suite's result on this starting tree, if it has been measured. `tree` is `None` without snapshots.
    pub fn suite_baseline(&self, command: &str, tree: Option<&TreeId>) -> Option<&Trial> {
        let known = self.suite_baselines.get(command)?;
        (known.tree.as_ref() == tree).then_some(&known.trial)
    }

    /// The cost in dollars. `None` if the agent does not report costs, or if none of this run's cost was reported.
    pub fn known_cost(&self) -> Option<f64> {
        let nothing_is_known = self.cost_is_partial && self.usage.cost_usd == 0.0;
        (self.header.reports_cost && !nothing_is_known).then_some(self.usage.cost_usd)
    }

    /// The amount that counts toward `--max-cost`.
    pub fn counted_cost(&self) -> f64 {
        self.usage.cost_usd + self.estimated_usd
    }

    pub fn default_cap(&self) -> Option<Dollars> {
        let applies = self.settings().max_cost.is_none() && self.payer != Some(Payer::Subscription);
        (applies && self.header.reports_cost).then_some(DEFAULT_CAP)
    }
}

fn initial_placement(header: &Header) -> Placement {
    if header.place == Place::PrivateCopy && header.task.makes_changes() {
        Placement::Waiting
    } else {
        Placement::InTree
    }
}
