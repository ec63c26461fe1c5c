//! Maven and Gradle, which write JUnit XML unasked.

use super::project::Project;
use super::table::Runner;

pub const RUNNERS: &[Runner] = &[
    Runner {
        commands: &["mvn", "mvnw"],
        detect: maven,
        own_reports: Some("**/surefire-reports/TEST-*.xml"),
        ..Runner::named("maven")
    },
    Runner {
        commands: &["gradle", "gradlew"],
        detect: gradle,
        own_reports: Some("**/test-results/**/TEST-*.xml"),
        ..Runner::named("gradle")
    },
];

fn maven(project: &Project) -> Vec<String> {
    if !project.has("pom.xml") {
        return Vec::new();
    }
    vec![format!("{} -B test", project.wrapper_or("mvnw", "mvn"))]
}

fn gradle(project: &Project) -> Vec<String> {
    if !(project.has("build.gradle") || project.has("build.gradle.kts")) {
        return Vec::new();
    }
    vec![format!("{} cleanTest test", project.wrapper_or("gradlew", "gradle"))]
}
