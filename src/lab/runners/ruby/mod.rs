//! The runners for Ruby.

mod minitest;
mod rspec_output;
mod rspec_report;
mod test_unit;

use anyhow::Result;

use super::project::Project;
use super::runner::Runner;
use super::setup::Setup;
use super::steps::{Step, shell_steps};

pub const RUNNERS: &[Runner] = &[
    Runner {
        commands: &["rspec"],
        detect: detect_rspec,
        switch_on: ask_rspec_for_report,
        read_report: rspec_report::read,
        read_output: Some(|| Box::new(rspec_output::Rspec::default())),
        overwrites_report: true,
        ..Runner::named("rspec")
    },
    Runner {
        commands: &["rake test", "rails test"],
        detect: detect_rake,
        switch_on: have_rake_name_tests,
        read_output: Some(|| Box::new(minitest::Minitest::default())),
        ..Runner::named("minitest")
    },
    Runner {
        commands: &["rake test"],
        read_output: Some(|| Box::new(test_unit::TestUnit::default())),
        ..Runner::named("test-unit")
    },
];

fn detect_rspec(project: &Project) -> Vec<String> {
    let is_used = project.has(".rspec") || project.has_file_named("spec", 2, |name| name.ends_with("_spec.rb"));
    if is_used { vec![bundled(project, "rspec")] } else { Vec::new() }
}

fn detect_rake(project: &Project) -> Vec<String> {
    let is_test = |name: &str| {
        name.ends_with(".rb") && (name.starts_with("test_") || name.contains("_test.") || name.contains("spec"))
    };
    if !(project.has("Rakefile") && project.has_file_named("test", 2, is_test)) {
        return Vec::new();
    }
    vec![if project.has("bin/rails") { "bin/rails test".into() } else { bundled(project, "rake test") }]
}

fn bundled(project: &Project, command: &str) -> String {
    if project.has("Gemfile") && project.is_installed("bundle") {
        format!("bundle exec {command}")
    } else {
        command.into()
    }
}

/// Formats in the variable replace all others, so the user's own is named again there.
fn ask_rspec_for_report(setup: &mut Setup) -> Result<()> {
    if !(setup.mentions(&["rspec", "rake"]) || setup.is_below(".rspec")) {
        return Ok(());
    }
    let options =
        shell_steps(&[setup.read(".rspec"), setup.read(".rspec-local"), setup.variable("SPEC_OPTS")].join("\n"));
    let on_command_line = setup.script.iter().filter(|step| step.starts_any(&["rspec"]));
    let steps: Vec<&Step> = options.iter().chain(on_command_line).collect();
    // A report of the user's own must still be written. The output is read instead.
    if steps.iter().any(|step| step.has_flag("--out") || step.has_flag("-o")) {
        return Ok(());
    }
    let own_format = steps.iter().rev().find_map(|step| step.value_of("--format").or(step.value_of("-f")));
    let report = setup.reports("rspec")?.join("report.json");
    let flags = ["--format", own_format.unwrap_or("progress"), "--format", "json", "--out", &report.to_string_lossy()];
    let flags = shell_words::join(flags);
    setup.add_options("SPEC_OPTS", &flags);
    Ok(())
}

fn have_rake_name_tests(setup: &mut Setup) -> Result<()> {
    if setup.mentions(&["rake"]) {
        setup.add_options("TESTOPTS", "-v");
    }
    Ok(())
}
