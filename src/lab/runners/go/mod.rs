//! Go's runner.

mod output;

use anyhow::Result;

use super::project::Project;
use super::setup::Setup;
use super::table::Runner;

pub const RUNNERS: &[Runner] = &[Runner {
    commands: &["go test"],
    always_reports: true,
    detect,
    switch_on,
    read_output: Some(|| Box::new(output::Go::default())),
    ..Runner::named("go")
}];

fn detect(project: &Project) -> Vec<String> {
    if project.has("go.mod") { vec!["go test ./...".into()] } else { Vec::new() }
}

fn switch_on(setup: &mut Setup) -> Result<()> {
    if setup.mentions(&["go"]) || setup.is_below("go.mod") {
        // Without -count=1, go answers from its cache.
        setup.add_options("GOFLAGS", "-v -count=1");
    }
    Ok(())
}
