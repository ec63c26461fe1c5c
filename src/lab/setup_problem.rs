//! Tells a build, a reset or a server that fails in the project's own code from one that cannot work on this machine.

use std::collections::HashSet;
use std::path::Path;

use ignore::WalkBuilder;

use crate::model::text;
use crate::model::trial::{Exit, SetupFailure, Trial};

const PORT_IS_TAKEN: [&str; 4] = ["already in use", "eaddrinuse", "is in use", "only one usage of each socket address"];
const MAX_QUOTED_BYTES: usize = 600;

/// Says why the trial's build, reset or server cannot start. `None` if it started, or if the bug may be the cause.
pub fn setup_problem(trial: &Trial, root: &Path) -> Option<String> {
    let (flag, port_is_taken) = match trial.setup_failure? {
        SetupFailure::BuildFailed => ("--build", false),
        SetupFailure::ResetFailed => ("--reset", false),
        SetupFailure::ServerNotReady => {
            let output = trial.output.to_lowercase();
            ("--serve", PORT_IS_TAKEN.iter().any(|words| output.contains(words)))
        }
    };
    let remedy = if port_is_taken {
        "stop the program that has its port, or use another port"
    } else if matches!(trial.exit, Exit::Code(126 | 127)) || !names_project_file(&trial.output, root) {
        "correct the command, or give it as --check if its failure is the bug"
    } else {
        return None;
    };
    let output = text::failure_first(&trial.output, MAX_QUOTED_BYTES);
    Some(format!("the {flag} command fails before any change, and not in the project's own code; {remedy}:\n{output}"))
}

fn names_project_file(output: &str, root: &Path) -> bool {
    let is_part_of_name = |char: char| char.is_alphanumeric() || "._-".contains(char);
    let words: HashSet<_> =
        output.split(|char| !is_part_of_name(char)).map(|word| word.trim_end_matches('.')).collect();
    let files = WalkBuilder::new(root).require_git(false).build().flatten().filter(|entry| entry.path().is_file());
    files.into_iter().any(|file| words.contains(&*file.file_name().to_string_lossy()))
}
