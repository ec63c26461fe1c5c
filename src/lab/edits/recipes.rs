//! Files that say what a command really runs, such as a `Makefile`. A fix may need to change them too.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::protected::file_name;
use crate::model::settings::CommandLine;

/// Files in which a task runner keeps its commands, and the programs that read them.
const RECIPES: [(&[&str], &[&str]); 8] = [
    (&["make", "gmake"], &["Makefile", "makefile", "GNUmakefile"]),
    (
        &["npm", "yarn", "pnpm", "bun", "jest", "vitest", "mocha"],
        &["package.json", "vite.config.js", "vite.config.mjs", "vite.config.ts", "vite.config.mts"],
    ),
    (&["ctest"], &["CMakeLists.txt"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["tox", "hatch", "poe", "pdm"], &["tox.ini", "pyproject.toml"]),
    (&["rake"], &["Rakefile"]),
    (&["mvn", "mvnw"], &["pom.xml", "mvnw"]),
    (&["gradle", "gradlew"], &["build.gradle", "build.gradle.kts", "gradlew"]),
];

/// The parts of `package.json`, beside its scripts, that say what its tests are.
const TEST_KEYS: [&str; 6] = ["jest", "vitest", "mocha", "ava", "nyc", "c8"];

pub fn is_recipe(name: &str) -> bool {
    RECIPES.iter().any(|(_, files)| files.contains(&name))
}

/// The file names that `command` mentions and the recipes that it reads, also through recipes and shell scripts.
pub fn names_behind(command: &CommandLine, dir: &Path) -> BTreeSet<String> {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![command.clone()]);
    while let Some(line) = waiting.pop() {
        for word in line.words() {
            let used = RECIPES.iter().filter(|(programs, _)| programs.contains(&file_name(word)));
            let recipes = used.flat_map(|(_, files)| files.iter().map(|file| (*file, true)));
            for (path, has_commands) in recipes.chain([(word, word.ends_with(".sh"))]) {
                if seen.insert((file_name(path).to_owned(), has_commands)) && has_commands {
                    waiting.extend(std::fs::read_to_string(dir.join(path)).map(CommandLine::Shell));
                }
            }
        }
    }
    seen.into_iter().map(|(name, _)| name).collect()
}

/// Whether the edit can change what a command runs. A new dependency or version in `package.json` cannot.
pub fn changes_commands(name: &str, old: &str, new: &str) -> bool {
    let scripts = |text| json(text)["scripts"].take();
    name != "package.json" || scripts(old) != scripts(new) || rewrites_tests(name, old, new)
}

/// Whether the edit changes how the tests were run. Adding a rule or a script does not.
pub fn rewrites_tests(name: &str, old: &str, new: &str) -> bool {
    let is_test = |name: &str| name.contains("test") || name.contains("check");
    if name == "package.json" {
        let (old, new) = (json(old), json(new));
        let mut scripts = old["scripts"].as_object().into_iter().flatten();
        return TEST_KEYS.iter().any(|key| old[key] != new[key])
            || scripts.any(|(name, line)| is_test(name) && new["scripts"][name] != *line);
    }
    let mut in_test_rule = false;
    let lost_from_test_rule = |line: &str| {
        let is_command = line.starts_with([' ', '\t']);
        if !is_command && !line.is_empty() {
            in_test_rule = line.split_once(':').is_some_and(|(target, _)| is_test(target));
        }
        in_test_rule && is_command && !new.lines().any(|kept| kept == line)
    };
    name.to_lowercase().ends_with("file") && old.lines().any(lost_from_test_rule)
}

fn json(text: &str) -> Value {
    serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object).unwrap_or_default()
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
