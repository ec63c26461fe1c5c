//! Reads what happened in a lab: the scripted agent's log of its turns, and daveloop's journals.

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::lab::Lab;
use super::ran::json_lines;
use super::waiting::eventually;

const RUNS: &str = ".git/daveloop/main/runs";

impl Lab {
    /// For each turn that the scripted agent began: its `prompt`, `rules`, `args`, `session`, `pid`, `role` and
    /// `attempt`.
    #[track_caller]
    pub fn turns(&self) -> Vec<Value> {
        json_lines(&self.read("../script.json.log"))
    }

    /// The prompt of a turn, counted from 1.
    pub fn prompt(&self, turn: usize) -> String {
        self.turns()[turn - 1]["prompt"].as_str().unwrap().into()
    }

    /// The agent's arguments in a turn, counted from 1, joined by spaces.
    pub fn args(&self, turn: usize) -> String {
        let args: Vec<String> = serde_json::from_value(self.turns()[turn - 1]["args"].clone()).unwrap();
        args.join(" ")
    }

    /// Which conversation each turn was in, numbered in order of appearance.
    pub fn conversations(&self) -> Vec<usize> {
        let mut sessions = Vec::new();
        let mut numbers = Vec::new();
        for turn in self.turns() {
            if !sessions.contains(&turn["session"]) {
                sessions.push(turn["session"].clone());
            }
            numbers.push(sessions.iter().position(|session| *session == turn["session"]).unwrap());
        }
        numbers
    }

    /// The lines of every run's journal, oldest run first. There must be a journal. Those of attempts are left out.
    #[track_caller]
    pub fn journal(&self) -> Vec<Value> {
        let lines = self.journal_so_far();
        assert!(!lines.is_empty(), "there is no journal in {RUNS}");
        lines
    }

    /// Like [`Self::journal`], for polling a run that may not have begun yet.
    pub fn journal_so_far(&self) -> Vec<Value> {
        let mut lines = Vec::new();
        for run in self.entries_if_present(RUNS) {
            let Some(text) = self.read_if_present(run.join("journal.jsonl")) else { continue };
            // The last line may still be being written. All others must be valid.
            if let Some((whole_lines, _)) = text.rsplit_once('\n') {
                lines.extend(json_lines(whole_lines));
            }
        }
        lines
    }

    /// The journalled events of one kind, such as `turn_started`. There must be a journal.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.journal().into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// Whether an event of this kind has been journalled yet. This is for polling.
    pub fn has_event_yet(&self, kind: &str) -> bool {
        self.journal_so_far().iter().any(|event| event["event"] == kind)
    }

    /// Waits for the first journalled event of one kind.
    #[track_caller]
    pub fn await_event(&self, kind: &str) -> Value {
        eventually(kind, || self.has_event_yet(kind));
        self.events(kind).remove(0)
    }
}

/// Reads a field that holds a time, such as an event's `at`.
pub fn time(field: &Value) -> DateTime<Utc> {
    field.as_str().unwrap().parse().unwrap()
}
