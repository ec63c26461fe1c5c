//! Recipes: files that define what a command runs, such as a `Makefile`. A fix may need to change them too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;

struct TaskRunner {
    programs: &'static [&'static str],
    /// The files in which those programs keep their commands.
    recipes: &'static [&'static str],
}

const TASK_RUNNERS: [TaskRunner; 11] = [
    TaskRunner { programs: &["make", "gmake"], recipes: &["Makefile", "makefile", "GNUmakefile"] },
    TaskRunner {
        programs: &["npm", "yarn", "pnpm", "bun", "jest", "vitest", "mocha", "ava", "tap"],
        recipes: &["package.json", "vite.config.js", "vite.config.mjs", "vite.config.ts", "vite.config.mts"],
    },
    TaskRunner { programs: &["ctest"], recipes: &["CMakeLists.txt"] },
    TaskRunner { programs: &["deno"], recipes: &["deno.json", "deno.jsonc"] },
    TaskRunner { programs: &["composer"], recipes: &["composer.json"] },
    TaskRunner { programs: &["turbo", "nx"], recipes: &["turbo.json", "nx.json"] },
    TaskRunner { programs: &["just"], recipes: &["justfile", "Justfile"] },
    TaskRunner { programs: &["tox", "hatch", "poe", "pdm"], recipes: &["tox.ini", "pyproject.toml"] },
    TaskRunner { programs: &["rake"], recipes: &["Rakefile"] },
    TaskRunner { programs: &["mvn", "mvnw"], recipes: &["pom.xml", "mvnw"] },
    TaskRunner { programs: &["gradle", "gradlew"], recipes: &["build.gradle", "build.gradle.kts", "gradlew"] },
];

/// The keys of `package.json`, other than `scripts`, that configure its tests.
const TEST_KEYS: [&str; 7] = ["jest", "vitest", "mocha", "ava", "tap", "nyc", "c8"];

pub fn is_recipe(name: &str) -> bool {
    TASK_RUNNERS.iter().any(|runner| runner.recipes.contains(&name))
}

pub fn describes_container(name: &str) -> bool {
    let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
    name.starts_with("Dockerfile") || name.starts_with("Containerfile") || (is_yaml && name.contains("compose"))
}

/// The file names that `command` mentions and the recipes that it reads, also through recipes and shell scripts.
pub fn files_used_by(command: &CommandLine, dir: &Path) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    // Each name is opened once, since scripts can call each other.
    let mut opened = BTreeSet::new();
    let mut waiting = vec![command.clone()];
    while let Some(commands) = waiting.pop() {
        for word in &commands.words() {
            names.insert(file_name(word).to_owned());
            for path in command_files_of(word) {
                if opened.insert(file_name(path).to_owned())
                    && let Ok(text) = fs::read_to_string(dir.join(path))
                {
                    waiting.push(CommandLine::Shell(text));
                }
            }
        }
    }
    names.append(&mut opened);
    names
}

/// The files of further commands that `word` refers to: a task runner's recipes, or a shell script.
fn command_files_of(word: &str) -> Vec<&str> {
    if word.ends_with(".sh") {
        return vec![word];
    }
    match TASK_RUNNERS.iter().find(|runner| runner.programs.contains(&file_name(word))) {
        Some(runner) => runner.recipes.to_vec(),
        None => Vec::new(),
    }
}

/// Whether the edit can change what a command runs. A new dependency or version in `package.json` cannot.
pub fn changes_commands(name: &str, old: &str, new: &str) -> bool {
    if name != "package.json" {
        return true;
    }
    let old = parse_package(old);
    let new = parse_package(new);
    old["scripts"] != new["scripts"] || rewrites_package_tests(&old, &new)
}

/// Whether the edit changes how the tests were run. Adding a rule or a script does not.
pub fn rewrites_tests(name: &str, old: &str, new: &str) -> bool {
    if name == "package.json" {
        return rewrites_package_tests(&parse_package(old), &parse_package(new));
    }
    // A Makefile, a justfile or a Rakefile.
    let has_rules = name.to_lowercase().ends_with("file");
    has_rules && commands_of_test_rules(old).into_iter().any(|command| !new.lines().any(|line| line == command))
}

fn rewrites_package_tests(old: &Value, new: &Value) -> bool {
    if TEST_KEYS.iter().any(|key| old[key] != new[key]) {
        return true;
    }
    let Some(old_scripts) = old["scripts"].as_object() else { return false };
    old_scripts.iter().any(|(name, command)| is_test_task(name) && new["scripts"][name] != *command)
}

/// The indented lines under each `target:` that runs tests.
fn commands_of_test_rules(recipe: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    let mut in_test_rule = false;
    for line in recipe.lines() {
        if line.starts_with([' ', '\t']) {
            if in_test_rule {
                commands.push(line);
            }
        } else if !line.is_empty() {
            in_test_rule = line.split_once(':').is_some_and(|(target, _)| is_test_task(target));
        }
    }
    commands
}

fn is_test_task(name: &str) -> bool {
    name.contains("test") || name.contains("check")
}

/// Parses a `package.json`. Anything other than a JSON object becomes null, in which every key is null too.
fn parse_package(text: &str) -> Value {
    match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(package @ Value::Object(_)) => package,
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_an_existing_test_command_rewrites_the_tests() {
        let make = "app: a.c\n\tcc a.c\ntest: app\n\tpytest\n\tlint\n";
        let npm = r#"{"version": "1", "scripts": {"build": "tsc", "test": "jest"}}"#;
        for (name, old, from, to, rewrites) in [
            ("Makefile", make, "cc a.c", "cc -O2 a.c", false),
            ("Makefile", make, "\tlint\n", "\tlint\n\tmore\n", false),
            ("Makefile", make, "\tlint\n", "", true),
            ("Makefile", make, "pytest", "LEGACY=1 pytest", true),
            ("package.json", npm, "tsc", "tsc -b", false),
            ("package.json", npm, "\"build\"", "\"test:new\": \"x\", \"build\"", false),
            ("package.json", npm, "jest", "jest -u", true),
            ("package.json", npm, "\"version\"", "\"jest\": {}, \"version\"", true),
        ] {
            assert_eq!(rewrites_tests(name, old, &old.replace(from, to)), rewrites, "{to}");
        }
    }
}
