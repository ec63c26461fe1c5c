//! Reads what happened in a lab: the scripted agent's log of its turns, and daveloop's journals.

use std::fs;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::lab::Lab;
use super::ran::json_lines;
use super::waiting::eventually;

impl Lab {
    /// For each turn that the scripted agent began: its `prompt`, `rules`, `args`, `session`, `pid`, `role` and
    /// `attempt`.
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

    /// The lines of every run's journal so far, oldest run first. A line that is still being written is left out.
    pub fn journal(&self) -> Vec<Value> {
        let Ok(runs) = fs::read_dir(self.project.join(".git/daveloop/main/runs")) else { return Vec::new() };
        let mut runs: Vec<_> = runs.map(|run| run.unwrap().path()).collect();
        runs.sort();
        let text: String = runs.iter().map(|run| self.read(run.join("journal.jsonl"))).collect();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The journalled events of one kind, such as `turn_started`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.journal().into_iter().filter(|event| event["event"] == kind).collect()
    }

    /// Waits for the first journalled event of one kind.
    #[track_caller]
    pub fn await_event(&self, kind: &str) -> Value {
        eventually(kind, || !self.events(kind).is_empty());
        self.events(kind).remove(0)
    }
}

/// Reads a field that holds a time, such as an event's `at`.
pub fn time(field: &Value) -> DateTime<Utc> {
    field.as_str().unwrap().parse().unwrap()
}
