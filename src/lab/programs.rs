//! Distinguishes a command that cannot start from one that starts and fails.

use std::path::{Path, PathBuf};

use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};
use crate::process::Command;

/// Returns the command's program if it clearly does not exist. This is much quicker than running the command.
pub fn missing_program(line: &CommandLine, dir: &Path) -> Option<String> {
    let program = match line {
        CommandLine::Argv(words) => words.first()?,
        CommandLine::Shell(line) => line.split_whitespace().next()?,
    };
    let is_for_shell = matches!(line, CommandLine::Shell(_));
    let exists = match which::which_in(program, std::env::var_os("PATH"), dir) {
        Ok(path) => !is_store_stub(&path),
        Err(_) => is_for_shell && may_be_shell_syntax_or_builtin(program, dir),
    };
    (!exists).then(|| program.to_owned())
}

/// Where a program on PATH is installed, if it is.
pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).ok().filter(|path| !is_store_stub(path))
}

/// Whether this is the `python` or `python3` that Windows puts on PATH only to advertise the Microsoft Store. A Python
/// from the Store has the same path, so the two are told apart by running them.
fn is_store_stub(program: &Path) -> bool {
    let may_be_stub = program.parent().is_some_and(|folder| folder.ends_with("WindowsApps"))
        && program.file_stem().is_some_and(|name| name == "python" || name == "python3");
    // Without an argument, the stub would open the Store.
    may_be_stub && !Command::new(program).arg("--version").output(&[]).is_ok_and(|output| output.status.success())
}

/// Whether the first word of a shell line may be something other than a program on PATH.
fn may_be_shell_syntax_or_builtin(word: &str, dir: &Path) -> bool {
    let is_plain_name = word.chars().all(|char| char.is_alphanumeric() || "-_./".contains(char));
    if !is_plain_name {
        return true;
    }
    let lookup = Command::shell(&format!("command -v {word}")).dir(dir).output(&[]);
    lookup.is_ok_and(|output| output.status.success())
}

/// The error message for a command that could not start in this trial.
pub fn start_problem(role: Role, trial: &Trial) -> String {
    format!("the {role} cannot start ({}); correct the command or your PATH", last_line(trial))
}

/// Whether the check itself failed to start. A script that calls a missing command also exits with 127, but the shell's
/// error then names that command instead.
pub fn never_started(check: &CommandLine, trial: &Trial) -> bool {
    if !trial.could_not_start() {
        return false;
    }
    // The error reads `bash: line 1: NAME: command not found`.
    let missing = last_line(trial).rsplit(": ").nth(1).unwrap_or_default().trim_matches(['\'', '‘', '’']).trim();
    !missing.is_empty() && check.to_string().contains(missing)
}

fn last_line(trial: &Trial) -> &str {
    trial.output.lines().last().unwrap_or_default()
}
