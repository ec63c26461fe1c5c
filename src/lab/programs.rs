//! Tells a command that cannot start from one that starts and fails.

use std::path::Path;

use crate::model::settings::CommandLine;
use crate::model::trial::Trial;
use crate::process::Command;

/// What a line for cmd.exe can start with, other than a program.
const CMD_WORDS: &str = "call cd chdir cls copy del dir echo erase exit for if md mkdir mklink move path popd pushd \
    rd rem ren rename rmdir set setlocal start type ver";

/// The program that the command starts with, if it plainly does not exist. Takes no time, unlike running it.
pub fn missing_program(line: &CommandLine, dir: &Path) -> Option<String> {
    let program = match line {
        CommandLine::Argv(words) => words.first()?,
        CommandLine::Shell(line) => line.split_whitespace().next()?,
    };
    let is_for_shell = matches!(line, CommandLine::Shell(_));
    if is_on_path(program.as_ref(), dir) || (is_for_shell && shell_may_know(program, dir)) {
        return None;
    }
    Some(program.to_owned())
}

fn is_on_path(program: &Path, dir: &Path) -> bool {
    which::which_in(program, std::env::var_os("PATH"), dir).is_ok()
}

/// Whether the first word of a shell line may be something other than a program on PATH.
fn shell_may_know(word: &str, dir: &Path) -> bool {
    let is_plain_name = word.chars().all(|char| char.is_alphanumeric() || "-_./".contains(char));
    if !is_plain_name {
        return true;
    }
    if cfg!(windows) {
        // cmd.exe also looks in its own folder.
        return is_on_path(&dir.join(word), dir) || CMD_WORDS.split(' ').any(|known| word.eq_ignore_ascii_case(known));
    }
    let asked = Command::shell(&format!("command -v {word}")).dir(dir).output(&[]);
    asked.is_ok_and(|output| output.status.success())
}

/// Why the check itself could not start, as opposed to something that it runs.
pub fn start_problem(check: &CommandLine, trial: &Trial) -> Option<String> {
    if !never_started(check, trial) {
        return None;
    }
    Some(format!("the check cannot start ({}); correct the command or your PATH", last_line(trial)))
}

/// A script whose own bug is a missing command also exits 127, but the shell's complaint then names that command.
pub(super) fn never_started(check: &CommandLine, trial: &Trial) -> bool {
    if !trial.could_not_start() {
        return false;
    }
    // The complaint reads `bash: line 1: NAME: command not found`.
    let blamed = last_line(trial).rsplit(": ").nth(1).unwrap_or_default().trim_matches(['\'', '‘', '’']);
    cfg!(windows) || (!blamed.is_empty() && check.to_string().contains(blamed))
}

fn last_line(trial: &Trial) -> &str {
    trial.output.lines().last().unwrap_or_default()
}
