//! PHPUnit.

use anyhow::Result;

use super::format::{Format, Found, after_ordinal, number_after, tally_of};
use super::project::Project;
use super::runner::Runner;
use super::setup::Setup;

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];
const COMMANDS: &[&str] = &["phpunit", "pest"];

pub const RUNNERS: &[Runner] = &[Runner {
    commands: COMMANDS,
    detect,
    switch_on,
    read_output: Some(|| Box::new(Phpunit::default())),
    ..Runner::named("phpunit")
}];

fn detect(project: &Project) -> Vec<String> {
    if !SETTINGS.iter().any(|file| project.has(file)) {
        return Vec::new();
    }
    // Pest is built on PHPUnit, which cannot run its tests.
    let own_program = ["vendor/bin/pest", "vendor/bin/phpunit"].into_iter().find(|program| project.has(program));
    vec![own_program.unwrap_or("phpunit").into()]
}

/// No variable asks for a report, so a PHPUnit that a script starts is read from its output.
fn switch_on(setup: &mut Setup) -> Result<()> {
    // The flag would take the place of a report that the project's settings ask for.
    if !setup.mentions(COMMANDS) || SETTINGS.iter().any(|file| setup.read(file).contains("junit")) {
        return Ok(());
    }
    let reports = setup.reports("phpunit")?;
    for command in COMMANDS {
        setup.add_arguments(command, |step, number| {
            let report = reports.join(format!("{number}.xml")).display().to_string();
            if step.has_flag("--log-junit") { Vec::new() } else { vec!["--log-junit".into(), report] }
        });
    }
    Ok(())
}

/// Reads PHPUnit's output, which names the tests that fail and counts the rest.
#[derive(Default)]
struct Phpunit {
    /// Below a heading such as "There were 2 failures:". Warnings and risky tests are listed alike.
    lists_failures: bool,
}

impl Format for Phpunit {
    fn line(&mut self, line: &str, found: &mut Found) {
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
