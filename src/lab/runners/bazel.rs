//! Bazel. Its suites are not detected and its results are not parsed; daveloop only turns off its result cache.

use anyhow::Result;

use super::runner::TestRunner;
use super::setup::RunnerSetup;

const COMMANDS: &[&str] = &["bazel test", "bazelisk test"];

pub const RUNNERS: &[TestRunner] =
    &[TestRunner { commands: COMMANDS, configure, is_readable: false, ..TestRunner::named("bazel") }];

fn configure(setup: &mut RunnerSetup) -> Result<()> {
    for command in COMMANDS {
        setup.add_arguments(command, |_, _| vec!["--nocache_test_results".into()]);
    }
    Ok(())
}
