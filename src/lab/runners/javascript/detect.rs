//! Finds the commands that run a JavaScript project's tests.

use serde_json::Value;

use super::workspaces;
use crate::lab::runners::project::ProjectFiles;
use crate::lab::runners::steps::{ShellStep, shell_steps};

/// Commands of suites that are detected separately. A script that runs only these is just a wrapper.
const OTHER_SUITES: [&str; 6] = ["make", "pytest", "cargo test", "go test", "tox", "rspec"];
/// Flags that make a package manager run the script of every workspace member.
const ALL_MEMBERS_FLAGS: [&str; 5] = ["-r", "--recursive", "--workspaces", "-ws", "workspaces"];
/// Tools that run the members' scripts, and know what has to be built first.
const ORCHESTRATORS: [&str; 5] = ["turbo", "nx", "lerna", "wsrun", "moon"];

/// The test script of the root package, and of each workspace member. Each is a separate suite, so that a member that
/// fails or cannot be parsed does not hide the others.
pub fn package_suites(project: &ProjectFiles) -> Vec<String> {
    let manager = JsPackageManager::of(project);
    let mut members = workspaces::members(project);
    members.retain(|member| test_script(project, member).is_some());

    let mut suites = Vec::new();
    if let Some(steps) = test_script(project, ".") {
        let runs_members = |step: &ShellStep| ALL_MEMBERS_FLAGS.iter().any(|flag| step.has_flag(flag));
        let only_runs_members = !members.is_empty() && steps.iter().all(runs_members);
        if !only_runs_members && !only_wraps(&steps) {
            suites.push(manager.test().into());
            if steps.iter().any(|step| runs_members(step) || step.starts_any(&ORCHESTRATORS)) {
                members.clear();
            }
        }
    }
    suites.extend(members.iter().map(|member| manager.test_in(&shell_words::quote(member))));
    suites
}

pub fn wrapping_script(project: &ProjectFiles) -> Option<String> {
    only_wraps(&test_script(project, ".")?).then(|| JsPackageManager::of(project).test().into())
}

fn only_wraps(script: &[ShellStep]) -> bool {
    script.iter().all(|step| step.starts_any(&OTHER_SUITES))
}

fn test_script(project: &ProjectFiles, folder: &str) -> Option<Vec<ShellStep>> {
    let path = if folder == "." { "package.json".into() } else { format!("{folder}/package.json") };
    let package: Value = serde_json::from_str(&project.read(&path)).ok()?;
    let script = package["scripts"]["test"].as_str()?;
    // `npm init` writes a script that only says this, and fails.
    if script.contains("no test specified") || script.trim().is_empty() { None } else { Some(shell_steps(script)) }
}

#[derive(Clone, Copy, PartialEq)]
enum JsPackageManager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

impl JsPackageManager {
    fn of(project: &ProjectFiles) -> Self {
        let uses =
            |program, files: &[&str]| files.iter().any(|file| project.has(file)) && project.is_installed(program);
        if uses("pnpm", &["pnpm-lock.yaml", "pnpm-workspace.yaml"]) {
            Self::Pnpm
        } else if uses("yarn", &["yarn.lock"]) {
            Self::Yarn
        } else if uses("bun", &["bun.lock", "bun.lockb", "bunfig.toml"]) {
            Self::Bun
        } else {
            Self::Npm
        }
    }

    fn test(self) -> &'static str {
        match self {
            Self::Npm => "npm test",
            Self::Pnpm => "pnpm test",
            Self::Yarn => "yarn test",
            // Without `run`, bun starts its own runner instead of the script.
            Self::Bun => "bun run test",
        }
    }

    fn test_in(self, folder: &str) -> String {
        match self {
            Self::Npm => format!("npm --prefix {folder} test"),
            Self::Pnpm => format!("pnpm --dir {folder} test"),
            Self::Yarn => format!("yarn --cwd {folder} test"),
            Self::Bun => format!("bun run --cwd {folder} test"),
        }
    }
}

/// Detects a project that uses bun's built-in runner, which needs no script.
pub fn bun(project: &ProjectFiles) -> Vec<String> {
    let is_used = JsPackageManager::of(project) == JsPackageManager::Bun
        && package_suites(project).is_empty()
        && has_test_files(project);
    if is_used { vec!["bun test".into()] } else { Vec::new() }
}

pub fn deno(project: &ProjectFiles) -> Vec<String> {
    let Some(settings) = ["deno.json", "deno.jsonc"].into_iter().find(|file| project.has(file)) else {
        return Vec::new();
    };
    // The file may have comments, so it is not parsed.
    let has_task = project
        .read(settings)
        .split_once("\"tasks\"")
        .is_some_and(|(_, tasks)| tasks.split('}').next().is_some_and(|tasks| tasks.contains("\"test\"")));
    if has_task {
        vec!["deno task test".into()]
    } else if has_test_files(project) && test_script(project, ".").is_none() {
        // A test that lacks a permission fails on every tree, and would hide a regression.
        vec!["deno test --allow-all".into()]
    } else {
        Vec::new()
    }
}

pub fn playwright(project: &ProjectFiles) -> Option<String> {
    let is_configured = project.has_file_named("", 0, |name| name.starts_with("playwright.config."));
    is_configured.then(|| "npx --no-install playwright test".into())
}

fn has_test_files(project: &ProjectFiles) -> bool {
    let is_test =
        |name: &str| [".test.", "_test.", ".spec."].iter().any(|mark| name.contains(mark)) || name == "test.ts";
    project.has_file_named("", 0, is_test)
        || ["src", "test", "tests"].iter().any(|folder| project.has_file_named(folder, 2, is_test))
}

#[cfg(test)]
mod tests {
    use crate::lab::runners::testing::{ALL_INSTALLED, NONE_INSTALLED, suites_of};

    #[test]
    fn the_test_script_is_run_by_the_projects_package_manager() {
        let package = r#"package.json={"scripts": {"test": "jest"}}"#;
        assert_eq!(suites_of(&[package], ALL_INSTALLED), ["npm test"]);
        assert_eq!(suites_of(&[package, "pnpm-lock.yaml", "yarn.lock"], ALL_INSTALLED), ["pnpm test"]);
        assert_eq!(suites_of(&[package, "yarn.lock"], ALL_INSTALLED), ["yarn test"]);
        assert_eq!(suites_of(&[package, "yarn.lock"], NONE_INSTALLED), ["npm test"]);
        assert_eq!(suites_of(&[package, "bun.lock", "a.test.ts"], ALL_INSTALLED), ["bun run test"]);
    }

    #[test]
    fn some_runners_need_no_script() {
        for (files, wanted) in [
            (&["bun.lock", "src/a/b.test.ts"][..], "bun test"),
            (&["deno.json", "mod_test.ts"], "deno test --allow-all"),
            (&[r#"deno.jsonc={"tasks": {"test": "deno test"}}"#], "deno task test"),
            (&["playwright.config.ts"], "npx --no-install playwright test"),
        ] {
            assert_eq!(suites_of(files, ALL_INSTALLED), [wanted], "{files:?}");
        }
    }

    #[test]
    fn a_script_that_wraps_another_suite_is_not_run_as_well() {
        let package = r#"package.json={"scripts": {"test": "go test ./..."}}"#;
        assert_eq!(suites_of(&[package, "go.mod"], NONE_INSTALLED), ["go test ./..."]);
        assert_eq!(suites_of(&[package], NONE_INSTALLED), ["npm test"]);
    }

    #[test]
    fn each_member_of_a_workspace_is_a_suite_unless_the_root_builds_and_runs_them() {
        let members = [
            r#"packages/a/package.json={"scripts": {"test": "jest"}}"#,
            r#"packages/old/package.json={"scripts": {"test": "jest"}}"#,
            "packages/b/package.json={}",
        ];
        let root = |script| {
            format!(r#"package.json={{"workspaces": ["packages/*", "!**/old"], "scripts": {{"test": "{script}"}}}}"#)
        };
        for (root, wanted) in [
            (root(""), &["npm --prefix packages/a test"][..]),
            (root("npm test --workspaces"), &["npm --prefix packages/a test"]),
            (root("mocha"), &["npm test", "npm --prefix packages/a test"]),
            (root("turbo run test"), &["npm test"]),
            (
                "pnpm-workspace.yaml=packages:\n  - './**/a' # all\nother:\n  - packages/old".into(),
                &["pnpm --dir packages/a test"],
            ),
        ] {
            assert_eq!(suites_of(&[&members[..], &[&root]].concat(), ALL_INSTALLED), wanted, "{root}");
        }
    }
}
