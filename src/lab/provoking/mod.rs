//! Searches for a condition under which a command fails far more often. `search.rs` decides what to run.

mod failures;
mod polluter;
mod search;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::search::SearchLimits;
use self::search::{CommandRunner, Search};
use super::conditions::CommandFacts;
use super::experiments::ChangeUnderTest;
use super::runners;
use super::test_command::TestCommand;
use super::tester::Tester;
use super::{Lab, replay};
use crate::model::event::Sink;
use crate::model::experiment::{Experiment, RunOptions};
use crate::model::provocation::{Condition, Provocation};
use crate::model::settings::CommandLine;
use crate::model::trial::Trial;

impl Lab {
    /// Searches with the experiment's command, on the experiment's version of the project.
    pub async fn provoke(
        &mut self,
        experiment: &Experiment,
        change: Option<&ChangeUnderTest>,
        limits: SearchLimits<'_>,
        sink: &mut dyn Sink,
    ) -> Result<Provocation> {
        let line = &experiment.command;
        let search = async |tester: &mut Tester, sink: &mut dyn Sink| {
            let facts = CommandFacts {
                runtimes: Vec::new(),
                can_shuffle: runners::can_shuffle_tests(line, &tester.dir),
                uses_go: runners::uses_go(line, &tester.dir),
            };
            Search::new(LabRunner { tester, line, began: Instant::now() }, limits, sink).run(facts).await
        };
        self.on_version_for(experiment, change, sink, search).await
    }
}

struct LabRunner<'a> {
    tester: &'a mut Tester,
    line: &'a CommandLine,
    began: Instant,
}

impl CommandRunner for LabRunner<'_> {
    async fn run(&mut self, options: &RunOptions, time_limit: Duration, sink: &mut dyn Sink) -> Result<Trial> {
        self.tester.run(TestCommand::hidden_within(time_limit, self.line).with_options(options), sink).await
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn command_under(&self, condition: &Condition) -> String {
        replay::command(condition, self.line, &self.tester.config.settings)
    }
}
