//! Finds the hunks of a fix that no test needs, by taking each out in turn.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::built::has_new_files;
use super::edits::Hunk;
use super::experiments::Lab;
use super::tester::Tester;
use crate::model::review::UntestedHunks;
use crate::model::trial::{Exit, Yardstick};
use crate::snapshots::{Change, Snapshots};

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

impl Lab<'_> {
    /// The checkout must hold the whole fix. `tests` are tried in their order, until one of them does worse.
    pub async fn find_untested(
        &mut self,
        hunks: &[Hunk],
        tests: &[Yardstick],
        snapshots: &Snapshots,
        time_limit: Duration,
    ) -> Result<UntestedHunks> {
        let deadline = Instant::now() + time_limit;
        let mut untested = UntestedHunks::default();
        let mut builders = Vec::new();
        for hunk in hunks {
            if Instant::now() >= deadline {
                untested.not_tried += 1;
                continue;
            }
            let way = [hunk.removal(snapshots)?];
            let work = async |tester: &mut Tester<'_>| probe(tester, tests, &way, deadline).await;
            let probe = self.on_tree(&way, &format!("without the hunk at {}", hunk.place), work).await?;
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
                self.tester.run_quietly(&test.command, Duration::MAX).await?;
            }
        }
        self.tester.renew_build().await?;
        Ok(untested)
    }
}

async fn probe(tester: &mut Tester<'_>, tests: &[Yardstick], way: &[Change], deadline: Instant) -> Result<Probe> {
    let mut builders = Vec::new();
    for (place, test) in tests.iter().enumerate() {
        let trial = tester.run_quietly(&test.command, deadline.saturating_duration_since(Instant::now())).await?;
        if has_new_files(tester.root, tester.last_start(), way) {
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
