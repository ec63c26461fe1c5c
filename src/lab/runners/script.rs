//! Expands a command line into the steps that it runs, including those of the package scripts, make rules and shell
//! scripts that it starts. Nothing is evaluated, so the result is only an estimate.

use std::fs;
use std::path::Path;

use super::steps::{ShellStep, shell_steps, steps};
use crate::model::settings::CommandLine;

/// Limits the expansion, because scripts can call each other recursively.
const MAX_DEPTH: usize = 4;
const MAX_STEPS: usize = 1000;
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun run"];
/// Flags that make a package manager run the script of another folder.
const FOLDER_FLAGS: [&str; 4] = ["--workspace", "--dir", "--cwd", "--prefix"];

/// The steps that `line` runs when started in `dir`, with scripts expanded.
pub fn script(line: &CommandLine, dir: &Path) -> Vec<ShellStep> {
    let mut all = Vec::new();
    expand(steps(line), dir, MAX_DEPTH, &mut all);
    all
}

fn expand(steps: Vec<ShellStep>, dir: &Path, depth: usize, all: &mut Vec<ShellStep>) {
    let mut dir = dir.to_owned();
    for step in steps {
        if let ["cd", folder] = step.texts()[..] {
            dir.push(folder);
        }
        let folder =
            FOLDER_FLAGS.iter().find_map(|flag| step.value_of(flag)).map_or(dir.clone(), |name| dir.join(name));
        let mut inner = if depth > 0 && all.len() < MAX_STEPS { inner_steps(&step, &folder) } else { Vec::new() };
        let Some(first) = inner.first_mut() else {
            all.push(step);
            continue;
        };
        first.needs_success = step.needs_success;
        // Keep the step, because its flags matter, but mark it: the tests are run by the steps that it expands to.
        all.push(ShellStep { is_expanded: true, ..step });
        expand(inner, &folder, depth - 1, all);
    }
}

fn inner_steps(step: &ShellStep, dir: &Path) -> Vec<ShellStep> {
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

/// The commands of the rule for `target`. Its prerequisites come first, as further `make` commands.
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

fn stopping_at_failure(mut steps: Vec<ShellStep>) -> Vec<ShellStep> {
    for step in &mut steps {
        step.needs_success = true;
    }
    steps
}
