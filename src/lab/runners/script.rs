//! What a command line really runs: its own steps, with those of the package scripts, make rules and shell scripts
//! that it starts. Nothing is evaluated, so this is a fair guess and no more.

use std::fs;
use std::path::Path;

use super::steps::{Step, shell_steps, steps};
use crate::model::settings::CommandLine;

/// Scripts can call each other in a circle.
const DEEPEST: usize = 4;
const MOST_STEPS: usize = 1000;
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun run"];
/// With these, a package manager runs the script of another folder.
const FOLDER_FLAGS: [&str; 4] = ["--workspace", "--dir", "--cwd", "--prefix"];

/// `dir` is where the command runs.
pub fn script(line: &CommandLine, dir: &Path) -> Vec<Step> {
    let mut all = Vec::new();
    expand(steps(line), dir, DEEPEST, &mut all);
    all
}

fn expand(steps: Vec<Step>, dir: &Path, depth: usize, all: &mut Vec<Step>) {
    let mut dir = dir.to_owned();
    for step in steps {
        if let ["cd", folder] = step.texts()[..] {
            dir.push(folder);
        }
        let folder =
            FOLDER_FLAGS.iter().find_map(|flag| step.value_of(flag)).map_or(dir.clone(), |name| dir.join(name));
        let mut inner = if depth > 0 && all.len() < MOST_STEPS { steps_behind(&step, &folder) } else { Vec::new() };
        let Some(first) = inner.first_mut() else {
            all.push(step);
            continue;
        };
        first.needs_success = step.needs_success;
        // The step stays for the sake of its flags. It is what it starts that runs the tests.
        all.push(Step { is_expanded: true, ..step });
        expand(inner, &folder, depth - 1, all);
    }
}

fn steps_behind(step: &Step, dir: &Path) -> Vec<Step> {
    let read = |file: &str| fs::read_to_string(dir.join(file)).unwrap_or_default();
    let words = step.texts();
    if step.starts_any(&PACKAGE_MANAGERS) {
        let package: serde_json::Value = serde_json::from_str(&read("package.json")).unwrap_or_default();
        return words[1..]
            .iter()
            .find_map(|word| package["scripts"][word].as_str())
            .map(shell_steps)
            .unwrap_or_default();
    }
    if let Some(make) = step.find("make") {
        let makefile = read("Makefile");
        let commands = words[make + 1..].iter().flat_map(|target| commands_of_rule(&makefile, target));
        return stopping_at_failure(commands.flat_map(|command| shell_steps(&command)).collect());
    }
    let Some(file) = words.iter().take(3).find(|word| word.ends_with(".sh")) else { return Vec::new() };
    let code = read(file);
    let steps = shell_steps(&code);
    if code.contains("set -e") { stopping_at_failure(steps) } else { steps }
}

/// The rule's prerequisites come first, as further runs of make.
fn commands_of_rule(makefile: &str, target: &str) -> Vec<String> {
    let makefile = makefile.replace("\\\n", " ");
    let mut lines = makefile.lines();
    let Some(prerequisites) = lines.find_map(|line| line.strip_prefix(target)?.strip_prefix(':')) else {
        return Vec::new();
    };
    let mut commands: Vec<_> = prerequisites.split_whitespace().map(|name| format!("make {name}")).collect();
    for line in lines.take_while(|line| line.starts_with(['\t', '#']) || line.is_empty()) {
        commands.extend(line.strip_prefix('\t').map(|command| command.trim_start_matches(['@', '-']).to_owned()));
    }
    commands
}

fn stopping_at_failure(mut steps: Vec<Step>) -> Vec<Step> {
    for step in &mut steps {
        step.needs_success = true;
    }
    steps
}
