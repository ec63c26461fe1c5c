//! Go's runner.

mod coverage;
mod output;

use anyhow::Result;

use super::picking::{any_of, titles_without_subtests};
use super::project::ProjectFiles;
use super::runner::{CoverageByTest, TestRunner};
use super::setup::RunnerSetup;
use crate::process::Command;

pub const RUNNERS: &[TestRunner] = &[TestRunner {
    commands: &["go test"],
    always_reports: true,
    detect,
    configure,
    pick: Some(pick),
    fix_order,
    shuffle: Some(shuffle),
    coverage: Some(CoverageByTest { request: |setup, _| coverage::request(setup), read: Some(coverage::read) }),
    read_output: Some(|| Box::new(output::Go::default())),
    ..TestRunner::named("go")
}];

fn detect(project: &ProjectFiles) -> Vec<String> {
    let mut patterns = Vec::new();
    for module in workspace_modules(&project.read("go.work")) {
        let folder = module.trim_start_matches("./").trim_end_matches('/');
        let pattern = if matches!(folder, "." | "") { "./...".into() } else { format!("./{folder}/...") };
        patterns.push(shell_words::quote(&pattern).into_owned());
    }
    if patterns.is_empty() && project.has("go.mod") {
        patterns.push("./...".into());
    }
    if patterns.is_empty() { Vec::new() } else { vec![format!("go test {}", patterns.join(" "))] }
}

/// The folders that the `use` directives of a `go.work` name, where they are inside the project.
fn workspace_modules(work: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    let mut in_block = false;
    for line in work.lines() {
        let words: Vec<_> = line.split("//").next().unwrap_or_default().split_whitespace().collect();
        match words[..] {
            ["use", "("] | ["use("] => in_block = true,
            [")"] => in_block = false,
            ["use", module] => modules.push(module.trim_matches('"')),
            [module] if in_block => modules.push(module.trim_matches('"')),
            _ => {}
        }
    }
    modules.retain(|module| !module.starts_with("..") && !module.starts_with('/'));
    modules
}

fn configure(setup: &mut RunnerSetup) -> Result<()> {
    if !(setup.mentions(&["go"]) || setup.is_below("go.mod") || setup.is_below("go.work")) {
        return Ok(());
    }
    add_flags(setup, "-v");
    // Without -count=1, go answers from its cache.
    if !setup.variable("GOFLAGS").contains("-count") {
        add_flags(setup, "-count=1");
    }
    Ok(())
}

/// Gives the flags to every go that the command starts.
pub fn add_flags(setup: &mut RunnerSetup, flags: &str) {
    // Setting GOFLAGS overrides flags saved with `go env -w`, such as build tags, so start from the saved ones.
    if setup.variable("GOFLAGS").is_empty()
        && let Ok(saved) = Command::new("go").args(["env", "GOFLAGS"]).env("GOTOOLCHAIN", "local").output(&[])
    {
        setup.set_variable("GOFLAGS", String::from_utf8_lossy(&saved.stdout).trim());
    }
    setup.add_options("GOFLAGS", flags);
}

/// Picks whole test functions.
fn pick(setup: &mut RunnerSetup, tests: &[String]) {
    let functions = titles_without_subtests(tests);
    setup.add_options("GOFLAGS", &format!("-run=^({})$", any_of(functions)));
}

fn fix_order(setup: &mut RunnerSetup) {
    const SEEDED: &str = "-shuffle=1";
    if setup.variable("GOFLAGS").contains("-shuffle=on") {
        setup.add_options("GOFLAGS", SEEDED);
    }
    replace_own_shuffle(setup, SEEDED);
}

fn shuffle(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    let seeded = format!("-shuffle={seed}");
    add_flags(setup, &seeded);
    replace_own_shuffle(setup, &seeded);
    Ok(())
}

/// Overrides `-shuffle=on` on the command line, which would win over GOFLAGS.
fn replace_own_shuffle(setup: &mut RunnerSetup, seeded: &str) {
    setup.append_arguments("go test", |step| {
        Vec::from_iter(step.texts().contains(&"-shuffle=on").then(|| seeded.into()))
    });
}
