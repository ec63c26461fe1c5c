//! Maven and Gradle, which write JUnit XML unasked.

use anyhow::Result;

use super::format::{Format, Found};
use super::project::Project;
use super::runner::Runner;
use super::setup::Setup;

const GRADLE: &[&str] = &["gradle", "gradlew"];
const GRADLE_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// Even without its cache, Gradle leaves out a task whose inputs are as they were last time.
const ALWAYS_RUN_TESTS: &str = "allprojects { tasks.withType(AbstractTestTask).configureEach { \
    outputs.upToDateWhen { false }; outputs.cacheIf { false } } }";

pub const RUNNERS: &[Runner] = &[
    Runner {
        commands: &["mvn", "mvnw"],
        detect: maven,
        own_reports: Some("**/{surefire,failsafe}-reports/TEST-*.xml"),
        read_output: Some(|| Box::new(Reactor)),
        ..Runner::named("maven")
    },
    Runner {
        commands: GRADLE,
        detect: gradle,
        switch_on: switch_gradles_caches_off,
        own_reports: Some("**/test-results/**/TEST-*.xml"),
        ..Runner::named("gradle")
    },
];

/// The flags keep a failure in one module from stopping the others, even those that depend on it.
fn maven(project: &Project) -> Vec<String> {
    if !project.has("pom.xml") {
        return Vec::new();
    }
    vec![format!("{} -B test -fae -Dmaven.test.failure.ignore=true", project.wrapper_or("mvnw", "mvn"))]
}

/// Reads only whether Maven left a module out.
struct Reactor;

impl Format for Reactor {
    fn line(&mut self, line: &str, found: &mut Found) {
        if line.starts_with("[INFO] ") && line.ends_with(" SKIPPED") {
            found.runner_seen = true;
            found.results.left_tests_out = true;
        }
    }
}

fn gradle(project: &Project) -> Vec<String> {
    if !GRADLE_FILES.iter().any(|file| project.has(file)) {
        return Vec::new();
    }
    vec![format!("{} test --continue", project.wrapper_or("gradlew", "gradle"))]
}

fn switch_gradles_caches_off(setup: &mut Setup) -> Result<()> {
    if !setup.mentions(GRADLE) {
        return Ok(());
    }
    // The variable also reaches a Gradle that a script starts.
    setup.add_options("GRADLE_OPTS", "-Dorg.gradle.caching=false");
    let script = setup.write_helper("tests.gradle", ALWAYS_RUN_TESTS)?.display().to_string();
    for command in GRADLE {
        setup.add_arguments(command, |step, _| {
            let mut arguments = vec!["--no-build-cache".into(), "--init-script".into(), script.clone()];
            if !step.has_flag("--continue") {
                arguments.push("--continue".into());
            }
            arguments
        });
    }
    Ok(())
}
