//! Describes a command that a flow wants a lab to run.

use std::time::Duration;

use crate::model::experiment::{MAX_PICKED_TESTS, Observe, Repeats, RunOptions};
use crate::model::provocation::Condition;
use crate::model::settings::CommandLine;
use crate::model::trial::Role;

/// A command that a lab is to run outside a judgement.
#[derive(Clone)]
pub struct TestCommand<'a> {
    pub(super) line: &'a CommandLine,
    /// The role under which the user sees the command run, or `None` if it is hidden.
    pub(super) role: Option<Role>,
    pub(super) time_limit: Duration,
    pub(super) options: RunOptions,
    pub(super) repeats: Repeats,
}

impl<'a> TestCommand<'a> {
    pub fn shown(role: Role, line: &'a CommandLine) -> Self {
        Self { role: Some(role), ..Self::hidden(line) }
    }

    /// A shown command that may be flaky. It is repeated for a while as long as it passes.
    pub fn shown_until_failure(role: Role, line: &'a CommandLine) -> Self {
        Self { repeats: Repeats::UNTIL_FIRST_FAILURE, ..Self::shown(role, line) }
    }

    pub fn hidden(line: &'a CommandLine) -> Self {
        Self::hidden_within(Duration::MAX, line)
    }

    /// A hidden command with a time limit. The limit can shorten `--check-timeout` for the command itself, but not for
    /// the build or the server.
    pub fn hidden_within(time_limit: Duration, line: &'a CommandLine) -> Self {
        Self { line, role: None, time_limit, options: RunOptions::default(), repeats: Repeats::ONCE }
    }

    /// Keeps a runner from shuffling the tests anew, so that this run can be compared with another.
    pub fn in_fixed_order(mut self) -> Self {
        self.options.fixed_order = true;
        self
    }

    /// Runs only the tests with these ids, if the runner can pick them and they are not too many.
    pub fn picking(mut self, tests: &[String]) -> Self {
        if tests.len() <= MAX_PICKED_TESTS {
            self.options.picked_tests = tests.to_vec();
        }
        self
    }

    pub fn under(mut self, condition: Option<&Condition>) -> Self {
        self.options.condition = condition.cloned();
        self
    }

    pub fn observing(mut self, observe: Observe) -> Self {
        self.options.observe = observe;
        self
    }

    pub(super) fn with_options(self, options: &RunOptions) -> Self {
        Self { options: options.clone(), ..self }
    }
}
