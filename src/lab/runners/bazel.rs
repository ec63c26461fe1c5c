//! Bazel, which is neither detected nor read. It would answer from its cache of results.

use anyhow::Result;

use super::runner::Runner;
use super::setup::Setup;

const COMMANDS: &[&str] = &["bazel test", "bazelisk test"];

pub const RUNNERS: &[Runner] =
    &[Runner { commands: COMMANDS, switch_on, is_readable: false, ..Runner::named("bazel") }];

fn switch_on(setup: &mut Setup) -> Result<()> {
    for command in COMMANDS {
        setup.add_arguments(command, |_, _| vec!["--nocache_test_results".into()]);
    }
    Ok(())
}
