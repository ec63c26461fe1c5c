//! Finds the hunks of a fix that no test needs, by taking each out in turn.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Lab;
use super::built::has_new_files;
use super::edits::Hunk;
use super::tester::{TestCommand, Tester};
use super::versions::Version;
use crate::model::event::Sink;
use crate::model::review::UntestedHunks;
use crate::model::trial::{Exit, ExpectedResult};
use crate::snapshots::Change;

/// What the tests made of a tree that lacks one hunk.
#[derive(PartialEq)]
enum Finding {
    Needed,
    NotNeeded,
    OutOfTime,
}

struct Probe {
    finding: Finding,
    /// The places, among the tests, of those that have built something from that tree.
    builders: Vec<usize>,
}

impl Lab {
    /// The checkout must hold the whole fix. `tests` are tried in their order, until one of them does worse.
    pub async fn find_untested(
        &mut self,
        hunks: &[Hunk],
        tests: &[ExpectedResult],
        time_limit: Duration,
        sink: &mut dyn Sink,
    ) -> Result<UntestedHunks> {
        let deadline = Instant::now() + time_limit;
        let mut untested = UntestedHunks::default();
        let mut builders = Vec::new();
        for hunk in hunks {
            if Instant::now() >= deadline {
                untested.not_tried += 1;
                continue;
            }
            let way = [hunk.removal(self.checkout.snapshots())?];
            let work =
                async |tester: &mut Tester, sink: &mut dyn Sink| probe(tester, tests, &way, deadline, sink).await;
            let description = format!("without the hunk at {}", hunk.place);
            let probe =
                self.on_version(Version::Changed { changes: &way, description: &description }, sink, work).await?;
            builders.extend(probe.builders);
            match probe.finding {
                Finding::Needed => {}
                Finding::NotNeeded => untested.found.push(hunk.place.clone()),
                Finding::OutOfTime => untested.not_tried += 1,
            }
        }

        // The folder must not be left with a build that lacks a part of the fix.
        for (place, test) in tests.iter().enumerate() {
            if builders.contains(&place) {
                self.tester.run(TestCommand::hidden(&test.command), sink).await?;
            }
        }
        self.tester.renew_build(sink).await?;
        Ok(untested)
    }
}

async fn probe(
    tester: &mut Tester,
    tests: &[ExpectedResult],
    way: &[Change],
    deadline: Instant,
    sink: &mut dyn Sink,
) -> Result<Probe> {
    let mut builders = Vec::new();
    for (place, test) in tests.iter().enumerate() {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let trial = tester.run(TestCommand::hidden_within(time_left, &test.command), sink).await?;
        if has_new_files(&tester.root, tester.last_start(), way) {
            builders.push(place);
        }
        if trial.exit == Exit::TimedOut && Instant::now() >= deadline {
            return Ok(Probe { finding: Finding::OutOfTime, builders });
        }
        if trial.score().is_worse_than(test.score) {
            return Ok(Probe { finding: Finding::Needed, builders });
        }
    }
    Ok(Probe { finding: Finding::NotNeeded, builders })
}
