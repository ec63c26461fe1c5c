//! How each event changes the state.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};

use super::reviews::ActiveReview;
use super::{ConversationState, Placement, State, SuiteBaseline};
use crate::model::event::Event;
use crate::model::github::{Publication, PullRequest};
use crate::model::outcome::Ending;
use crate::model::place::{Delivery, Place};
use crate::model::review::{AgentRole, Opinion, PastReview};
use crate::model::sweep::Phase;
use crate::model::turn::{Payer, Turn, TurnEnd, Usage};

/// A turn that has not ended yet is taken to last this long.
const OPEN_TURN_LENGTH: Duration = Duration::from_secs(365 * 24 * 3600);

impl State {
    /// Updates the state for one event. The match lists every event, so that a new one cannot be forgotten.
    pub fn apply(&mut self, event: &Event, at: DateTime<Utc>) {
        let was_running = self.starts > 0 && self.ending.is_none();
        if was_running && !matches!(event, Event::Started { .. }) {
            self.elapsed += (at - self.last_event).to_std().unwrap_or_default();
        }
        self.last_event = at;
        self.events_applied += 1;
        self.flow.apply(event, self.turns.len());
        self.track_turn_times(event, at.into());
        match event {
            Event::Started { settings, payer, commit, copy } => {
                self.start(settings, *payer, commit.as_ref());
                self.copy.clone_from(copy);
            }
            Event::Uncommitted { files } => self.uncommitted.clone_from(files),
            Event::Snapshot { trees, files } => {
                self.first_snapshot.get_or_insert_with(|| trees.base.clone());
                self.trees = Some(trees.clone());
                self.files.clone_from(files);
                self.files_ever_changed.extend(files.iter().map(|file| file.path.clone()));
                if self.placement == Placement::Applied {
                    self.applied = Some(trees.clone());
                }
            }
            Event::UserRevisedFix { files } => {
                self.taken_over_by_user.extend_from_slice(files);
                self.may_hold_users_edits.extend_from_slice(files);
            }
            Event::LoggingFound { files } => {
                self.files_with_logging.clone_from(files);
                self.has_had_logging |= !files.is_empty();
            }
            Event::FollowUpEnded { files } => {
                if let Some(follow_up) = &mut self.follow_up {
                    follow_up.files.clone_from(files);
                }
            }
            Event::UserEdited { taken_over_by_user } => {
                self.has_later_edits_by_user = true;
                self.taken_over_by_user.extend_from_slice(taken_over_by_user);
            }
            Event::EditedDuringCommand { files } => self.may_hold_users_edits.extend_from_slice(files),
            Event::SuiteBaseline { tree, command: Some(command), trial, after_the_fix } => {
                let before_the_fix = match self.suite_baselines.get(command) {
                    Some(replaced) if *after_the_fix => Some(replaced.earliest().clone()),
                    _ => None,
                };
                let baseline = SuiteBaseline { tree: tree.clone(), trial: trial.clone(), before_the_fix };
                self.suite_baselines.insert(command.clone(), baseline);
            }
            Event::SuiteBaseline { command: None, .. } => {}
            Event::SuiteReplaced { named, .. } => self.header.suite = Some(named.clone()),
            Event::CopyAbandoned => self.forget_suite_measurements(),
            Event::CopyTested { command, ignores_copy } => {
                self.ignores_copy.insert(command.clone(), *ignores_copy);
            }
            Event::Attempt(_) => self.sum_attempt_costs(),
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
            Event::CostEstimated { dollars } => {
                self.cost_is_partial = true;
                self.estimated_usd += dollars;
                self.bill(*dollars);
            }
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
                self.user_messages.push(text.clone());
                if !delivered {
                    self.pending_messages.push(text.clone());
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
            Event::ReviewStarted { reviewer, in_copy } => {
                self.reviews.under_way =
                    Some(ActiveReview { reviewer: reviewer.clone(), in_copy: *in_copy, reply: None });
                if let Some(conversation) = &mut self.conversation {
                    conversation.is_newest = false;
                }
            }
            Event::ReviewerNoted { text } => {
                if !self.reviews.notes.contains(text) {
                    self.reviews.notes.push(text.clone());
                }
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
                // Crash recovery may record a commit a second time.
                if !self.commits.contains(commit) {
                    self.commits.push(commit.clone());
                }
            }
            Event::Parked if self.follow_up.is_some() => self.park_follow_up(),
            Event::Unparked if self.follow_up.is_some() => self.unpark_follow_up(),
            Event::Parked => self.placement = Placement::Parked,
            Event::Unparked => self.placement = Placement::InTree,
            Event::Applied => {
                self.placement = match self.header.place {
                    Place::UsersFolder => Placement::InTree,
                    Place::PrivateCopy => Placement::Applied,
                };
                if self.placement == Placement::Applied {
                    self.applied.clone_from(&self.trees);
                }
                self.applied_at = Some(at);
                if self.header.delivery() == Delivery::Folder {
                    self.delivery_failure = None;
                }
            }
            Event::Branched(branch) => {
                self.branch = Some(branch.clone());
                // A branch that is made after the ending has all of the run's changes. One made earlier may lack a fix.
                if self.ending.is_some() {
                    self.delivery_failure = None;
                }
                if self.placement == Placement::Waiting && self.applied.is_none() {
                    self.placement = Placement::OnBranch;
                }
            }
            Event::DeliveryUntested { reason } => self.why_delivery_is_untested = Some(reason.clone()),
            Event::DeliveryFailed { reason } => self.delivery_failure = Some(reason.clone()),
            Event::PullRequestOpened(opened) => {
                let branch = opened.branch.clone().or_else(|| Some(self.branch.as_ref()?.name.clone()));
                self.publication = Some(Publication::Opened(PullRequest { branch, ..opened.clone() }));
            }
            Event::PullRequestFailed { reason } => {
                self.publication = Some(Publication::Failed { reason: reason.clone() });
            }
            Event::Undone => {
                self.placement = Placement::Undone;
                self.applied = None;
                self.may_hold_users_edits.clear();
                self.taken_over_by_user.clear();
            }
            Event::Ended(ending) => self.end(ending),
            // `Created` builds the state, and `FlowState` handles the others.
            Event::Created(_)
            | Event::Baseline(_)
            | Event::Provoked(_)
            | Event::Suspects(_)
            | Event::Bisected(_)
            | Event::Repaired { .. } => {}
            // These are shown and logged, and never journalled.
            Event::Delta { .. }
            | Event::Said { .. }
            | Event::Thought { .. }
            | Event::ToolStarted { .. }
            | Event::ToolEnded { .. }
            | Event::Spending { .. }
            | Event::Stderr { .. }
            | Event::Asked { .. }
            | Event::Running { .. }
            | Event::Ran { .. }
            | Event::PlainRunsMeasured { .. }
            | Event::TryingCondition { .. }
            | Event::ConditionTried(_)
            | Event::TryingCommit { .. }
            | Event::CommitTried { .. }
            | Event::Proposed { .. }
            | Event::Note { .. } => {}
        }
    }

    fn end(&mut self, ending: &Ending) {
        if self.ending.replace(ending.clone()).is_none() {
            self.restore_earlier_delivery();
        }
        self.current = None;
        self.reviews.under_way = None;
        if self.files.is_empty() {
            return;
        }
        let Some(trees) = &self.trees else { return };
        if let Some(applied) = &self.applied {
            let is_up_to_date = applied.head.tree == trees.head.tree;
            self.placement = if is_up_to_date { Placement::Applied } else { Placement::Waiting };
        }
        if ending.evidence().is_some() || self.awaits_log() {
            self.handed_over.push(trees.clone());
        }
    }

    fn track_turn_times(&mut self, event: &Event, at: SystemTime) {
        let last = self.turn_times.last_mut();
        match event {
            Event::TurnStarted { .. } if self.reviews.under_way.is_none() => {
                self.turn_times.push(at..at + OPEN_TURN_LENGTH)
            }
            Event::TurnEnded(_) | Event::Waiting { .. } | Event::Started { .. } | Event::Ended(_) => {
                if let Some(turn) = last {
                    turn.end = turn.end.min(at);
                }
            }
            _ => {}
        }
    }

    fn bill(&mut self, dollars: f64) {
        if self.payer != Some(Payer::Subscription) {
            self.billed_usd += dollars;
        }
    }

    fn spend(&mut self, usage: Usage) {
        self.usage += usage;
        self.bill(usage.cost_usd);
        if let Some(turn) = &mut self.current {
            *turn.usage.get_or_insert_default() += usage;
        }
        if self.agent_role() == AgentRole::Reviewer {
            // The cost of a review is added to the iteration that made the claim.
            if let Some(turn) = self.turns.last_mut() {
                *turn.usage.get_or_insert_default() += usage;
            }
        } else if let Some(conversation) = &mut self.conversation {
            conversation.usage += usage;
        }
    }

    /// Sets the run's usage and cost to the sum over its attempts. It has no costs of its own.
    fn sum_attempt_costs(&mut self) {
        let Some(fix) = self.flow.fix() else { return };
        let reports = &fix.attempts.reports;
        self.usage = Usage::default();
        for report in reports {
            self.usage += report.usage;
        }
        self.billed_usd = reports.iter().map(|report| report.billed_usd).sum();
        self.estimated_usd = reports.iter().map(|report| report.estimated_usd).sum();
        self.cost_is_partial = reports.iter().any(|report| report.cost_is_partial);
        let all_subscribe = reports.iter().all(|report| report.payer == Some(Payer::Subscription));
        self.payer = all_subscribe.then_some(Payer::Subscription);
    }

    fn end_review(&mut self, opinion: &Opinion) {
        // A turn that failed, for example on a billing error, has no `TurnEnded` event to clear it.
        self.current = None;
        if let Some(ActiveReview { reviewer, .. }) = self.reviews.under_way.take() {
            self.reviews.past.push(PastReview { iteration: self.iterations(), reviewer, opinion: opinion.clone() });
        }
    }

    fn start_turn(&mut self, iteration: u32, phase: Option<Phase>) {
        self.pending_in_prompt = self.pending_messages.len();
        self.current = Some(Turn {
            iteration,
            phase,
            hypotheses: Vec::new(),
            usage: None,
            every_tool_denied: false,
            end: TurnEnd::Interrupted,
            before: self.trees.as_ref().map(|trees| trees.head.tree.clone()),
            after: None,
            check: None,
            verdict: None,
        });
    }

    fn end_turn(&mut self, end: &TurnEnd) {
        let ended = self.current.take();
        if let Some(turn) = &ended {
            // An agent that dies does not report the turn's cost.
            let is_unreported = turn.usage.is_none_or(|usage| usage == Usage::default());
            self.cost_is_partial |= is_unreported && !matches!(end, TurnEnd::Replied { .. });
        }
        if let Some(review) = &mut self.reviews.under_way {
            review.reply = Some(end.clone());
            return;
        }
        if let Some(turn) = ended {
            self.restore_verdict_before_follow_up();
            self.turns.push(Turn { end: end.clone(), after: self.trees.clone(), ..turn });
        }
        if matches!(end, TurnEnd::Replied { .. }) {
            self.settings_at_last_reply = Some(self.header.settings.clone());
            self.pending_messages.drain(..self.pending_in_prompt.min(self.pending_messages.len()));
            if let Some(conversation) = &mut self.conversation {
                conversation.knows_task = true;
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
            self.conversation = id.map(|id| ConversationState {
                id: id.clone(),
                usage: Usage::default(),
                knows_task: false,
                is_newest: true,
            });
        }
        self.model = model.clone().or(self.model.take());
    }
}
