//! Finds the hunks of a fix that no test needs, by reverting each in turn.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Lab;
use super::built::has_new_files;
use super::edits::FixHunk;
use super::test_command::TestCommand;
use super::tester::Tester;
use super::versions::Version;
use crate::model::event::Sink;
use crate::model::experiment::ExpectedResult;
use crate::model::review::UntestedHunks;
use crate::model::trial::Exit;
use crate::snapshots::Change;

/// Whether the tests need a hunk, judged by running them without it.
#[derive(PartialEq)]
enum HunkNeed {
    Needed,
    NotNeeded,
    OutOfTime,
}

/// The result of running the tests without one hunk.
struct HunkProbe {
    need: HunkNeed,
    /// The indexes of the tests that left build output while the hunk was reverted.
    tests_that_built: Vec<usize>,
}

impl Lab {
    /// Finds the hunks that can be reverted without making any of `tests` do worse. For each hunk, the tests run in
    /// order until one does worse. The checkout must hold the whole fix.
    pub async fn find_untested(
        &mut self,
        hunks: &[FixHunk],
        tests: &[ExpectedResult],
        time_limit: Duration,
        sink: &mut dyn Sink,
    ) -> Result<UntestedHunks> {
        let deadline = Instant::now() + time_limit;
        let mut untested = UntestedHunks::default();
        let mut tests_that_built = Vec::new();
        for hunk in hunks {
            if Instant::now() >= deadline {
                untested.not_tried += 1;
                continue;
            }
            let changes = [hunk.removal(self.checkout.snapshots())?];
            let work =
                async |tester: &mut Tester, sink: &mut dyn Sink| probe(tester, tests, &changes, deadline, sink).await;
            let description = format!("without the hunk at {}", hunk.place);
            let probe =
                self.on_version(Version::Changed { changes: &changes, description: &description }, sink, work).await?;
            tests_that_built.extend(probe.tests_that_built);
            match probe.need {
                HunkNeed::Needed => {}
                HunkNeed::NotNeeded => untested.found.push(hunk.place.clone()),
                HunkNeed::OutOfTime => untested.not_tried += 1,
            }
        }

        // The folder must not be left with a build that lacks a part of the fix.
        for (index, test) in tests.iter().enumerate() {
            if tests_that_built.contains(&index) {
                self.tester.run(TestCommand::hidden(&test.command), sink).await?;
            }
        }
        self.tester.rebuild_if_stale(sink).await?;
        Ok(untested)
    }
}

async fn probe(
    tester: &mut Tester,
    tests: &[ExpectedResult],
    changes: &[Change],
    deadline: Instant,
    sink: &mut dyn Sink,
) -> Result<HunkProbe> {
    let mut tests_that_built = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let command = TestCommand::hidden_within(time_left, &test.command).in_fixed_order();
        let trial = tester.run(command.under(test.condition.as_ref()), sink).await?;
        if has_new_files(&tester.root, tester.last_start(), changes) {
            tests_that_built.push(index);
        }
        if trial.exit == Exit::TimedOut && Instant::now() >= deadline {
            return Ok(HunkProbe { need: HunkNeed::OutOfTime, tests_that_built });
        }
        if trial.score().is_worse_than(test.score) {
            return Ok(HunkProbe { need: HunkNeed::Needed, tests_that_built });
        }
    }
    Ok(HunkProbe { need: HunkNeed::NotNeeded, tests_that_built })
}
