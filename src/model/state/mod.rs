//! A run as its events describe it: what all flows share. The live run, `resume` and every report build it alike.

mod apply;
mod fixes;
mod reviews;

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use self::reviews::Reviews;
use super::attempts::Attempts;
use super::flow::FlowState;
use super::github::{Publication, PullRequest};
use super::header::Header;
use super::isolation::{Branch, CopyPlace};
use super::outcome::{EXIT_FAILED, Ending};
use super::place::{Delivery, Place};
use super::review::AgentRole;
use super::settings::Settings;
use super::snapshot::{FileChange, Trees};
use super::trial::Trial;
use super::turn::{Payer, Signal, Turn, Usage};
use super::units::Dollars;
use crate::model::ids::{CommitId, TreeId};

/// What one bug may cost when the user set no cap, unless a subscription is certain to pay.
const DEFAULT_CAP: Dollars = Dollars(25.0);

#[derive(Clone, Debug)]
pub struct State {
    pub header: Header,
    pub flow: FlowState,
    /// Time spent running, without the pauses between a stop and its `resume`.
    pub elapsed: Duration,
    pub last_event: DateTime<Utc>,
    /// How often work has begun: 0 while the run waits in a queue, more than 1 once resumed.
    pub starts: u32,
    pub start_commit: Option<CommitId>,
    /// The user's uncommitted work at that time, as far as it is known.
    pub uncommitted: Vec<String>,
    /// Where the run last worked, if not in the user's folder.
    pub copy: Option<CopyPlace>,
    pub payer: Option<Payer>,
    pub model: Option<String>,
    pub usage: Usage,
    /// The part of the cost that no subscription is known to have covered. The default cap is on this.
    pub billed_usd: f64,
    /// Whether a turn's cost was never reported, so that `usage` is only a lower bound.
    pub cost_is_partial: bool,
    pub conversation: Option<Conversation>,
    pub trees: Option<Trees>,
    pub files: Vec<FileChange>,
    /// Files in which part of the fix is now the user's, so that a commit would lack it.
    pub taken_over_by_user: Vec<String>,
    /// Files in which the run's changes may hold text of the user's, so that `undo` has to be forced.
    pub edited_during_command: Vec<String>,
    /// By the suite's command.
    pub suite_baselines: BTreeMap<String, SuiteBaseline>,
    /// For each command that has been run without the private copy's source: whether that made no difference to it.
    pub ignores_copy: BTreeMap<String, bool>,
    pub reviews: Reviews,
    /// The fixer's turns that have ended, and anyone's that is in progress.
    pub turns: Vec<Turn>,
    pub current: Option<Turn>,
    /// How many of `turns` came before work last began or was resumed.
    pub turns_before_start: usize,
    /// How many of `turns` came before the last `resume`, which overrules their reasons to stop.
    pub overruled: usize,
    /// Everything the user has said, and how much of it the agent has yet to hear.
    pub guidance: Vec<String>,
    pub unheard: Vec<String>,
    /// How many of `unheard` were in time for the current turn's prompt.
    pub in_prompt: usize,
    /// The warnings that belong to no claim. [`State::all_warnings`] has the rest too.
    pub warnings: Vec<String>,
    pub commits: Vec<CommitId>,
    pub branch: Option<Branch>,
    pub publication: Option<Publication>,
    pub placement: Placement,
    /// When `apply` last wrote the run's changes to the user's folder.
    pub applied_at: Option<DateTime<Utc>>,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug)]
pub struct Conversation {
    pub id: String,
    /// Some agents report totals over the conversation, from which this is subtracted.
    pub usage: Usage,
    /// Whether a turn has ended in it, so that it is sure to know the task.
    pub briefed: bool,
    /// Whether no other conversation has been started in the run's folder since this one.
    pub is_newest: bool,
}

/// The suite's result without the fix. It is kept across turns for as long as that tree stays the same.
#[derive(Clone, Debug)]
pub struct SuiteBaseline {
    pub tree: TreeId,
    pub trial: Trial,
}

/// Where the run's changes are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    InTree,
    /// Out of the tree for the moment of a test. No event says so; `list` sees it on the disk.
    Swapped,
    Parked,
    /// Made in a private copy, and so far only in snapshots.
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
            placement: first_placement(&header),
            header,
            elapsed: Duration::ZERO,
            last_event: created,
            starts: 0,
            start_commit: None,
            uncommitted: Vec::new(),
            copy: None,
            payer: None,
            model: None,
            usage: Usage::default(),
            billed_usd: 0.0,
            cost_is_partial: false,
            conversation: None,
            trees: None,
            files: Vec::new(),
            taken_over_by_user: Vec::new(),
            edited_during_command: Vec::new(),
            suite_baselines: BTreeMap::new(),
            ignores_copy: BTreeMap::new(),
            reviews: Reviews::default(),
            turns: Vec::new(),
            current: None,
            turns_before_start: 0,
            overruled: 0,
            guidance: Vec::new(),
            unheard: Vec::new(),
            in_prompt: 0,
            warnings: Vec::new(),
            commits: Vec::new(),
            branch: None,
            publication: None,
            applied_at: None,
            ending: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.header.settings
    }

    /// Iterations used up so far. With attempts, those of the one that was chosen, or until then of the furthest.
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

    /// `None` without `--attempts`.
    pub fn attempts(&self) -> Option<&Attempts> {
        if self.header.has_attempts() { Some(&self.flow.fix()?.attempts) } else { None }
    }

    /// Whether an agent has said at least once that the bug is fixed.
    pub fn has_claimed(&self) -> bool {
        self.turns.iter().any(|turn| turn.signal() == Some(Signal::Resolved))
            || self.attempts().is_some_and(|attempts| attempts.reports.iter().any(|report| report.claimed))
    }

    /// Whose turn it is, or was last.
    pub fn agent_role(&self) -> AgentRole {
        if self.reviews.under_way.is_some() { AgentRole::Reviewer } else { AgentRole::Fixer }
    }

    /// What the agent said at the end of its last turn.
    pub fn last_message(&self) -> &str {
        self.turns.last().map_or("", Turn::message)
    }

    /// The trees between which lie the changes that the run made, if those are in the user's folder.
    pub fn own_changes_in_tree(&self) -> Option<&Trees> {
        if matches!(self.placement, Placement::InTree | Placement::Applied) { self.own_changes() } else { None }
    }

    /// The same, wherever they are.
    pub fn own_changes(&self) -> Option<&Trees> {
        if self.header.task.makes_changes() { self.trees.as_ref() } else { None }
    }

    /// Whether the run has made changes in a private copy, of which the user has yet to make any use.
    pub fn has_waiting_changes(&self) -> bool {
        self.placement == Placement::Waiting && !self.files.is_empty()
    }

    pub fn has_succeeded(&self) -> bool {
        self.ending.as_ref().is_some_and(Ending::succeeded)
    }

    pub fn pull_request(&self) -> Option<&PullRequest> {
        match &self.publication {
            Some(Publication::Opened(opened)) => Some(opened),
            Some(Publication::Failed { .. }) | None => None,
        }
    }

    /// Whether `--pr` was given, and there is a fix that has no pull request.
    pub fn owes_pull_request(&self) -> bool {
        let has_fix = self.ending.as_ref().and_then(Ending::evidence).is_some() && !self.files.is_empty();
        self.header.delivery() == Delivery::PullRequest && has_fix && self.pull_request().is_none()
    }

    /// `None` if there is a pull request, or if nobody has asked for one.
    pub fn why_no_pull_request(&self) -> Option<&str> {
        match &self.publication {
            Some(Publication::Failed { reason }) => Some(reason),
            _ if self.owes_pull_request() => Some("daveloop has not reached that step"),
            _ => None,
        }
    }

    pub fn exit_status(&self) -> u8 {
        match &self.ending {
            Some(ending) if !self.owes_pull_request() => ending.exit_status(),
            _ => EXIT_FAILED,
        }
    }

    /// A suite's result on the tree with this id, if it has been measured.
    pub fn suite_baseline(&self, command: &str, tree: &TreeId) -> Option<&Trial> {
        let known = self.suite_baselines.get(command)?;
        (known.tree == *tree).then_some(&known.trial)
    }

    /// In dollars. `None` if the agent reports no cost, or if all that is known is that it was not nothing.
    pub fn known_cost(&self) -> Option<f64> {
        let nothing_is_known = self.cost_is_partial && self.usage.cost_usd == 0.0;
        (self.header.reports_cost && !nothing_is_known).then_some(self.usage.cost_usd)
    }

    pub fn default_cap(&self) -> Option<Dollars> {
        let applies = self.settings().max_cost.is_none() && self.payer != Some(Payer::Subscription);
        (applies && self.header.reports_cost).then_some(DEFAULT_CAP)
    }
}

fn first_placement(header: &Header) -> Placement {
    if header.place == Place::PrivateCopy && header.task.makes_changes() {
        Placement::Waiting
    } else {
        Placement::InTree
    }
}
