//! Maven and Gradle, which write JUnit XML by default.

use anyhow::Result;

use super::format::{OutputParser, ParsedOutput};
use super::project::ProjectFiles;
use super::runner::TestRunner;
use super::setup::RunnerSetup;

const GRADLE: &[&str] = &["gradle", "gradlew"];
const GRADLE_FILES: [&str; 4] = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
/// An init script that forces tests to run. Even without its cache, Gradle skips a task whose inputs are unchanged.
const ALWAYS_RUN_TESTS: &str = "allprojects { tasks.withType(AbstractTestTask).configureEach { \
    outputs.upToDateWhen { false }; outputs.cacheIf { false } } }";

pub const RUNNERS: &[TestRunner] = &[
    TestRunner {
        commands: &["mvn", "mvnw"],
        detect: maven,
        shuffle: Some(shuffle_in_maven),
        own_reports: Some("**/{surefire,failsafe}-reports/TEST-*.xml"),
        read_output: Some(|| Box::new(MavenReactor)),
        ..TestRunner::named("maven")
    },
    TestRunner {
        commands: GRADLE,
        detect: gradle,
        configure: disable_gradle_caches,
        own_reports: Some("**/test-results/**/TEST-*.xml"),
        ..TestRunner::named("gradle")
    },
];

/// Detects a Maven suite. Its flags keep a failure in one module from stopping the others, even its dependents.
fn maven(project: &ProjectFiles) -> Vec<String> {
    if !project.has("pom.xml") {
        return Vec::new();
    }
    vec![format!("{} -B test -fae -Dmaven.test.failure.ignore=true", project.wrapper_or("mvnw", "mvn"))]
}

fn shuffle_in_maven(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    setup.add_options("MAVEN_OPTS", &format!("-Dsurefire.runOrder=random -Dsurefire.runOrder.random.seed={seed}"));
    Ok(())
}

/// Parses Maven's output only to learn whether it skipped a module.
struct MavenReactor;

impl OutputParser for MavenReactor {
    fn line(&mut self, line: &str, found: &mut ParsedOutput) {
        if line.starts_with("[INFO] ") && line.ends_with(" SKIPPED") {
            found.runner_seen = true;
            found.results.left_tests_out = true;
        }
    }
}

fn gradle(project: &ProjectFiles) -> Vec<String> {
    if !GRADLE_FILES.iter().any(|file| project.has(file)) {
        return Vec::new();
    }
    vec![format!("{} test --continue", project.wrapper_or("gradlew", "gradle"))]
}

fn disable_gradle_caches(setup: &mut RunnerSetup) -> Result<()> {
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
