//! PHPUnit.

use anyhow::Result;

use super::format::{OutputParser, ParsedOutput, after_ordinal, number_after, tally_of};
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];
const COMMANDS: &[&str] = &["phpunit", "pest"];

pub const RUNNERS: &[TestRunner] = &[TestRunner {
    commands: COMMANDS,
    detect,
    configure,
    shuffle: Some(shuffle),
    read_output: Some(|| Box::new(Phpunit::default())),
    ..TestRunner::named("phpunit")
}];

fn detect(project: &ProjectFiles) -> Vec<String> {
    if !SETTINGS.iter().any(|file| project.has(file)) {
        return Vec::new();
    }
    // Pest is built on PHPUnit, which cannot run its tests.
    let own_program = ["vendor/bin/pest", "vendor/bin/phpunit"].into_iter().find(|program| project.has(program));
    vec![own_program.unwrap_or("phpunit").into()]
}

/// Adds `--log-junit` to the command. No environment variable does this, so if a script starts PHPUnit, its output is
/// parsed instead.
fn configure(setup: &mut RunnerSetup) -> Result<()> {
    // The flag would take the place of a report that the project's settings ask for.
    if !setup.mentions(COMMANDS) || SETTINGS.iter().any(|file| setup.read(file).contains("junit")) {
        return Ok(());
    }
    let reports = setup.report_folder("phpunit")?;
    for command in COMMANDS {
        setup.add_arguments(command, |step, number| {
            let report = reports.join(format!("{number}.xml")).display().to_string();
            if step.has_flag("--log-junit") { Vec::new() } else { vec!["--log-junit".into(), report] }
        });
    }
    Ok(())
}

fn shuffle(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    for command in COMMANDS {
        setup.add_arguments(command, |_, _| vec!["--order-by=random".into(), format!("--random-order-seed={seed}")]);
    }
    Ok(())
}

/// Reads PHPUnit's output, which names the tests that fail and counts the rest.
#[derive(Default)]
struct Phpunit {
    /// Whether the current list is under a heading such as "There were 2 failures:". Warnings and risky tests are
    /// listed in the same format.
    lists_failures: bool,
}

impl OutputParser for Phpunit {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with("There was 1 ") || line.starts_with("There were ") {
            self.lists_failures = line.contains(" failure") || line.contains(" error");
        } else if line.starts_with("OK (") && line.contains(" assertion") {
            found.summary(tally_of(number_after(line, "("), 0, 0));
        } else if line.starts_with("Tests: ") && line.contains(", Assertions: ") {
            let sum = |first, second| number_after(line, first).saturating_add(number_after(line, second));
            found.summary(tally_of(
                number_after(line, "Tests:"),
                sum("Failures:", "Errors:"),
                sum("Skipped:", "Incomplete:"),
            ));
            self.lists_failures = false;
        } else if self.lists_failures
            && let Some(name) = after_ordinal(line).filter(|name| name.contains("::"))
        {
            // The values of a data set follow its name in brackets.
            found.record_failure_once(name.split(" (").next().unwrap_or(name));
        }
    }
}
