//! The runners for Ruby.

mod minitest;
mod rspec_output;
mod rspec_report;
mod test_unit;

use anyhow::Result;

use super::picking::{each_with_flag, titles};
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;
use super::steps::{ShellStep, shell_steps};

pub const RUNNERS: &[TestRunner] = &[
    TestRunner {
        commands: &["rspec"],
        detect: detect_rspec,
        configure: ask_rspec_for_report,
        pick: Some(|setup, tests| {
            setup.add_options("SPEC_OPTS", &shell_words::join(each_with_flag("-e", titles(tests))))
        }),
        fix_order: fix_rspecs_order,
        shuffle: Some(|setup, seed| {
            setup.add_options("SPEC_OPTS", &format!("--seed {seed}"));
            Ok(())
        }),
        read_report: rspec_report::read,
        read_output: Some(|| Box::new(rspec_output::Rspec::default())),
        overwrites_report: true,
        ..TestRunner::named("rspec")
    },
    TestRunner {
        commands: &["rake test", "rails test"],
        detect: detect_rake,
        configure: make_rake_verbose,
        fix_order: fix_minitests_order,
        shuffle: Some(|setup, seed| {
            setup.set_variable("SEED", &seed.to_string());
            Ok(())
        }),
        read_output: Some(|| Box::new(minitest::Minitest::default())),
        ..TestRunner::named("minitest")
    },
    TestRunner {
        commands: &["rake test"],
        read_output: Some(|| Box::new(test_unit::TestUnit::default())),
        ..TestRunner::named("test-unit")
    },
];

fn detect_rspec(project: &ProjectFiles) -> Vec<String> {
    let is_used = project.has(".rspec") || project.has_file_named("spec", 2, |name| name.ends_with("_spec.rb"));
    if is_used { vec![bundled(project, "rspec")] } else { Vec::new() }
}

fn detect_rake(project: &ProjectFiles) -> Vec<String> {
    let is_test = |name: &str| {
        name.ends_with(".rb") && (name.starts_with("test_") || name.contains("_test.") || name.contains("spec"))
    };
    if !(project.has("Rakefile") && project.has_file_named("test", 2, is_test)) {
        return Vec::new();
    }
    vec![if project.has("bin/rails") { "bin/rails test".into() } else { bundled(project, "rake test") }]
}

fn bundled(project: &ProjectFiles, command: &str) -> String {
    if project.has("Gemfile") && project.is_installed("bundle") {
        format!("bundle exec {command}")
    } else {
        command.into()
    }
}

/// Requests a JSON report through `SPEC_OPTS`. Formats given there replace all others, so the user's is repeated.
fn ask_rspec_for_report(setup: &mut RunnerSetup) -> Result<()> {
    if !(setup.mentions(&["rspec", "rake"]) || setup.is_below(".rspec")) {
        return Ok(());
    }
    let options =
        shell_steps(&[setup.read(".rspec"), setup.read(".rspec-local"), setup.variable("SPEC_OPTS")].join("\n"));
    let on_command_line = setup.script.iter().filter(|step| step.starts_any(&["rspec"]));
    let steps: Vec<&ShellStep> = options.iter().chain(on_command_line).collect();
    // Do not replace a report that the user asked for. The output is parsed instead.
    if steps.iter().any(|step| step.has_flag("--out") || step.has_flag("-o")) {
        return Ok(());
    }
    let own_format = steps.iter().rev().find_map(|step| step.value_of("--format").or(step.value_of("-f")));
    let report = setup.report_folder("rspec")?.join("report.json");
    let flags = ["--format", own_format.unwrap_or("progress"), "--format", "json", "--out", &report.to_string_lossy()];
    let flags = shell_words::join(flags);
    setup.add_options("SPEC_OPTS", &flags);
    Ok(())
}

/// Gives RSpec a seed if the project shuffles its examples. In any other project, a seed would turn shuffling on.
fn fix_rspecs_order(setup: &mut RunnerSetup) {
    let mut options = [".rspec", "spec/spec_helper.rb", "spec/rails_helper.rb"].map(|file| setup.read(file)).join("\n");
    // The helper that `rspec --init` writes has its setting for a random order in a block comment.
    if let Some((start, end)) = options.find("\n=begin").zip(options.rfind("\n=end")).filter(|(start, end)| start < end)
    {
        options.replace_range(start..end, "");
    }
    let sets_random_order =
        |line: &str| !line.trim_start().starts_with('#') && line.contains("order") && line.contains("rand");
    let shuffles =
        options.lines().any(sets_random_order) || setup.mentions(&["rand", "random", "--order=rand", "--order=random"]);
    if shuffles && !options.contains("rand:") && !setup.variable("SPEC_OPTS").contains("--seed") {
        setup.add_options("SPEC_OPTS", "--seed 1");
    }
}

fn fix_minitests_order(setup: &mut RunnerSetup) {
    if setup.mentions(&["rake", "rails", "ruby"]) {
        setup.set_default_variable("SEED", "1");
    }
}

fn make_rake_verbose(setup: &mut RunnerSetup) -> Result<()> {
    if setup.mentions(&["rake"]) {
        setup.add_options("TESTOPTS", "-v");
    }
    Ok(())
}
