//! What a run keeps and what it forgets when it starts again.

use super::{Placement, State, initial_placement};
use crate::model::evidence::Verdict;
use crate::model::flow::FlowState;
use crate::model::github::Publication;
use crate::model::ids::CommitId;
use crate::model::settings::Settings;
use crate::model::turn::Payer;

impl State {
    pub(super) fn start(&mut self, settings: &Settings, payer: Option<Payer>, commit: Option<&CommitId>) {
        self.begin_follow_up();
        if self.starts == 0 {
            self.start_commit = commit.cloned();
        }
        self.starts += 1;
        self.turns_before_start = self.turns.len();
        self.messages_before_start = self.user_messages.len();
        self.forget_outdated_measurements(settings);
        self.forget_outdated_verdicts(settings);
        self.forget_delivery();
        if let FlowState::Fix(fix) = &mut self.flow {
            fix.attempts.choice = None;
        }
        self.header.settings = settings.clone();
        self.payer = payer;
        if self.ending.take().is_some_and(|ending| !ending.is_external()) {
            self.ignore_stops_before = self.turns.len();
        }
    }

    fn forget_outdated_measurements(&mut self, settings: &Settings) {
        let has_new_setup = !settings.runs_tests_like(self.settings());
        let has_new_check = settings.check != self.settings().check;
        if has_new_setup {
            self.forget_suite_measurements();
        }
        if let FlowState::Fix(fix) = &mut self.flow {
            // Without snapshots the files from before the fix are gone, so the old result is the best there is.
            fix.baseline_is_outdated |= has_new_check || (has_new_setup && self.trees.is_some());
            fix.last_check_is_outdated |= (has_new_check || has_new_setup) && !self.turns.is_empty();
        }
    }

    pub(super) fn forget_suite_measurements(&mut self) {
        self.suite_baselines.clear();
        self.ignores_copy.clear();
    }

    /// Has the last claim judged again if it ended the run, since the files may have changed, or if the rules are new.
    fn forget_outdated_verdicts(&mut self, settings: &Settings) {
        // A sweep's accepted fix has not ended the run, and keeps its verdict.
        if self.flow.sweep().is_some() {
            return;
        }
        let has_new_rules = !settings.judges_like(self.settings());
        if has_new_rules || self.has_succeeded() {
            for turn in &mut self.turns {
                if let Some(Verdict::Refused { fallback, .. }) = &mut turn.verdict {
                    *fallback = None;
                }
            }
        }
        if let Some(turn) = self.turns.last_mut() {
            turn.verdict
                .take_if(|verdict| has_new_rules || matches!(verdict, Verdict::Accepted(_) | Verdict::Unprovable(_)));
        }
    }

    /// Marks what has been delivered as out of date, because the run is about to make more changes.
    fn forget_delivery(&mut self) {
        if let Some(Publication::Opened(opened)) = self.publication.take() {
            self.earlier_pull_request = Some(opened);
        }
        // A sweep's earlier commits stay as they are.
        if self.flow.sweep().is_none() {
            self.why_delivery_is_untested = None;
            self.delivery_failure = None;
        }
        if matches!(self.placement, Placement::Undone | Placement::OnBranch | Placement::Applied) {
            self.placement = initial_placement(&self.header);
        }
    }
}
