//! A run as its events describe it: what all flows share. The live run, `resume` and every report build it alike.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::attempts::Attempts;
use super::event::Event;
use super::evidence::{Evidence, SuiteResult, Trial, Verdict};
use super::flow::FlowState;
use super::header::Header;
use super::isolation::{Branch, CopyPlace};
use super::outcome::Ending;
use super::review::{AgentRole, Opinion, PastReview, ReviewUnderWay, Reviews};
use super::settings::Settings;
use super::snapshot::{FileChange, Trees};
use super::sweep::Phase;
use super::turn::{Payer, Signal, Turn, TurnEnd, Usage};
use super::units::Dollars;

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
    pub start_commit: Option<String>,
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
    pub warnings: Vec<String>,
    pub commits: Vec<String>,
    pub branch: Option<Branch>,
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
}

/// The suite's result without the fix. It is kept across turns for as long as that tree stays the same.
#[derive(Clone, Debug)]
pub struct SuiteBaseline {
    pub tree: String,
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

    /// A suite's result on the tree with this id, if it has been measured.
    pub fn suite_baseline(&self, command: &str, tree: &str) -> Option<&Trial> {
        let known = self.suite_baselines.get(command)?;
        (known.tree == tree).then_some(&known.trial)
    }

    /// The evidence of each fix that was accepted. Only a sweep has several.
    pub fn accepted_fixes(&self) -> impl Iterator<Item = &Evidence> {
        self.turns.iter().filter_map(|turn| match &turn.verdict {
            Some(Verdict::Accepted(evidence)) => Some(evidence),
            _ => None,
        })
    }

    /// Over all accepted fixes. It is `held` only if a suite ran for each of them.
    pub fn worst_suite_result(&self) -> Option<SuiteResult> {
        let results: Vec<_> = self.accepted_fixes().map(Evidence::suite_result).collect();
        let worst = results.iter().max().copied().flatten();
        if worst == Some(SuiteResult::Held) && results.contains(&None) { None } else { worst }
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

    /// Every event is named here, so that a new one cannot be forgotten.
    pub fn apply(&mut self, event: &Event, at: DateTime<Utc>) {
        let was_running = self.starts > 0 && self.ending.is_none();
        if was_running && !matches!(event, Event::Started { .. }) {
            self.elapsed += (at - self.last_event).to_std().unwrap_or_default();
        }
        self.last_event = at;
        self.flow.apply(event, self.turns.len());
        match event {
            Event::Started { settings, payer, commit, copy } => {
                self.copy.clone_from(copy);
                self.start(settings, *payer, commit.as_ref());
            }
            Event::Uncommitted { files } => self.uncommitted.clone_from(files),
            Event::Snapshot { trees, files } => {
                self.trees = Some(trees.clone());
                self.files.clone_from(files);
            }
            Event::UserEdited { taken_over_by_user } => self.taken_over_by_user.extend_from_slice(taken_over_by_user),
            Event::EditedDuringCommand { files } => self.edited_during_command.extend_from_slice(files),
            Event::SuiteBaseline { tree, command, trial } => {
                if let Some(command) = command {
                    let baseline = SuiteBaseline { tree: tree.clone(), trial: trial.clone() };
                    self.suite_baselines.insert(command.clone(), baseline);
                }
            }
            Event::Attempt(_) => self.add_up_attempts(),
            Event::Chosen(choice) => {
                self.turns.clone_from(&choice.turns);
                self.reviews.past.clone_from(&choice.reviews);
                self.model.clone_from(&choice.model);
            }
            Event::TurnStarted { iteration, phase } => self.start_turn(*iteration, *phase),
            Event::Connected { conversation, model, payer } => self.connect(conversation.as_ref(), model, *payer),
            Event::Hypothesis { text } => {
                if let Some(turn) = &mut self.current {
                    turn.hypotheses.push(text.clone());
                }
            }
            Event::Spent(usage) => self.spend(*usage),
            Event::CostUnknown => self.cost_is_partial = true,
            Event::Denied { every_call, .. } => {
                if let Some(turn) = &mut self.current {
                    turn.every_tool_denied = *every_call;
                }
            }
            Event::Waiting { .. } => self.current = None,
            Event::ConversationDropped { .. } => {
                if self.agent_role() == AgentRole::Fixer {
                    self.conversation = None;
                }
            }
            Event::TurnEnded(end) => self.end_turn(end),
            Event::Told { text, delivered } => {
                self.guidance.push(text.clone());
                if !delivered {
                    self.unheard.push(text.clone());
                }
            }
            Event::Checked(output) => {
                if let Some(turn) = self.turns.last_mut() {
                    turn.check = Some(output.clone());
                }
            }
            Event::Judged(verdict) => {
                if let Some(turn) = self.turns.last_mut() {
                    turn.verdict = Some(verdict.clone());
                }
            }
            Event::ReviewStarted { reviewer } => {
                self.reviews.under_way = Some(ReviewUnderWay { reviewer: reviewer.clone(), reply: None });
            }
            Event::Reviewed(opinion) => self.end_review(opinion),
            Event::PhaseEnded { .. } => {
                self.taken_over_by_user.clear();
                if let Some(trees) = &mut self.trees {
                    trees.mark = None;
                }
            }
            Event::Warning { text } => {
                if !self.warnings.contains(text) {
                    self.warnings.push(text.clone());
                }
            }
            Event::Committed { commit, .. } => {
                // The repair of a crash may record a commit for the second time.
                if !self.commits.contains(commit) {
                    self.commits.push(commit.clone());
                }
            }
            Event::Parked => self.placement = Placement::Parked,
            Event::Unparked => self.placement = Placement::InTree,
            Event::Applied => {
                self.placement = if self.header.isolated { Placement::Applied } else { Placement::InTree };
                self.applied_at = Some(at);
            }
            Event::Branched(branch) => {
                self.branch = Some(branch.clone());
                if self.placement == Placement::Waiting {
                    self.placement = Placement::OnBranch;
                }
            }
            Event::Undone => {
                self.placement = Placement::Undone;
                self.edited_during_command.clear();
                self.taken_over_by_user.clear();
            }
            Event::Ended(ending) => {
                self.ending = Some(ending.clone());
                self.current = None;
                self.reviews.under_way = None;
            }
            // The state is made from this event, and only the flow's own part takes note of the others.
            Event::Created(_) | Event::Baseline(_) | Event::Bisected(_) | Event::Repaired { .. } => {}
            // These are shown and logged, and never journalled.
            Event::Delta { .. }
            | Event::Said { .. }
            | Event::Thought { .. }
            | Event::ToolStarted { .. }
            | Event::ToolEnded { .. }
            | Event::Stderr { .. }
            | Event::Asked { .. }
            | Event::Running { .. }
            | Event::Ran { .. }
            | Event::TryingCommit { .. }
            | Event::CommitTried { .. }
            | Event::Proposed { .. }
            | Event::Note { .. } => {}
        }
    }

    fn spend(&mut self, usage: Usage) {
        self.usage += usage;
        if self.payer != Some(Payer::Subscription) {
            self.billed_usd += usage.cost_usd;
        }
        if let Some(turn) = &mut self.current {
            *turn.usage.get_or_insert_default() += usage;
        }
        if self.agent_role() == AgentRole::Reviewer {
            // A review is part of what the iteration with the claim has cost.
            if let Some(turn) = self.turns.last_mut() {
                *turn.usage.get_or_insert_default() += usage;
            }
        } else if let Some(conversation) = &mut self.conversation {
            conversation.usage += usage;
        }
    }

    /// A run with attempts spends nothing but through them.
    fn add_up_attempts(&mut self) {
        let Some(fix) = self.flow.fix() else { return };
        let reports = &fix.attempts.reports;
        self.usage = Usage::default();
        for report in reports {
            self.usage += report.usage;
        }
        self.billed_usd = reports.iter().map(|report| report.billed_usd).sum();
        self.cost_is_partial = reports.iter().any(|report| report.cost_is_partial);
        let all_subscribe = reports.iter().all(|report| report.payer == Some(Payer::Subscription));
        self.payer = all_subscribe.then_some(Payer::Subscription);
    }

    fn end_review(&mut self, opinion: &Opinion) {
        // A turn that failed, as for want of money, has had no end.
        self.current = None;
        if let Some(ReviewUnderWay { reviewer, .. }) = self.reviews.under_way.take() {
            self.reviews.past.push(PastReview { iteration: self.iterations(), reviewer, opinion: opinion.clone() });
        }
    }

    fn start(&mut self, settings: &Settings, payer: Option<Payer>, commit: Option<&String>) {
        if self.starts == 0 {
            self.start_commit = commit.cloned();
        }
        self.starts += 1;
        self.turns_before_start = self.turns.len();
        if *settings != self.header.settings {
            // With another timeout, build or report, a suite may do otherwise on the same tree.
            self.suite_baselines.clear();
        }
        self.header.settings = settings.clone();
        self.payer = payer;
        if self.ending.take().is_some_and(|ending| !ending.is_external()) {
            self.overruled = self.turns.len();
        }
        if matches!(self.placement, Placement::Undone | Placement::OnBranch) {
            self.placement = first_placement(&self.header);
        }
        // The tree or the suite may have changed since a claim ended the run, so it is judged again.
        if let Some(turn) = self.turns.last_mut() {
            turn.verdict.take_if(|verdict| matches!(verdict, Verdict::Accepted(_) | Verdict::Unprovable { .. }));
        }
    }

    fn start_turn(&mut self, iteration: u32, phase: Option<Phase>) {
        self.in_prompt = self.unheard.len();
        self.current = Some(Turn {
            iteration,
            phase,
            hypotheses: Vec::new(),
            usage: None,
            every_tool_denied: false,
            end: TurnEnd::Cut,
            before: self.trees.as_ref().map(|trees| trees.head.tree.clone()),
            after: None,
            check: None,
            verdict: None,
        });
    }

    fn end_turn(&mut self, end: &TurnEnd) {
        let ended = self.current.take();
        if let Some(turn) = &ended {
            // An agent that dies takes the turn's cost with it.
            let is_unreported = turn.usage.is_none_or(|usage| usage == Usage::default());
            self.cost_is_partial |= is_unreported && !matches!(end, TurnEnd::Replied { .. });
        }
        if let Some(review) = &mut self.reviews.under_way {
            review.reply = Some(end.clone());
            return;
        }
        if let Some(turn) = ended {
            self.turns.push(Turn { end: end.clone(), after: self.trees.clone(), ..turn });
        }
        if matches!(end, TurnEnd::Replied { .. }) {
            self.unheard.drain(..self.in_prompt.min(self.unheard.len()));
            if let Some(conversation) = &mut self.conversation {
                conversation.briefed = true;
            }
        }
    }

    fn connect(&mut self, id: Option<&String>, model: &Option<String>, payer: Option<Payer>) {
        if self.payer != Some(Payer::ApiKey) {
            self.payer = payer.or(self.payer);
        }
        if self.agent_role() == AgentRole::Reviewer {
            return;
        }
        if self.conversation.as_ref().map(|conversation| &conversation.id) != id {
            self.conversation = id.map(|id| Conversation { id: id.clone(), usage: Usage::default(), briefed: false });
        }
        self.model = model.clone().or(self.model.take());
    }
}

fn first_placement(header: &Header) -> Placement {
    if header.isolated && header.task.makes_changes() { Placement::Waiting } else { Placement::InTree }
}
