//! `-h`: what most people need, on one screen. `--help` lists everything.

use std::ffi::OsString;

use clap::{Arg, Command};

const OVERVIEW: &str = "\
Runs a coding agent in a loop until a bug is fixed, and proves the fix

Usage: daveloop \"what is wrong\"      fix this bug
       daveloop -- pytest test_a.py  fix what makes this command fail
       daveloop --issue 42 --pr      fix this issue, and open a pull request
       daveloop verify               test whether your change is a proven fix
       daveloop provoke -- pytest    make a rare failure frequent

Options:
  -c, --check <CMD>         A command that fails because of the bug
  -f, --file <FILE>         Read the bug from a file
  -d, --dir <DIR>           The project's folder
      --isolate             Work in a private copy; `apply` merges the fix
      --no-review           Skip the second agent that looks for flaws
      --max-cost <USD>      Maximum cost [default: 25 per bug]
  -m, --max-iterations <N>  Maximum number of iterations [default: 20]
  -t, --timeout <TIME>      Time limit for each iteration [default: 600]
  -v, --verbose             Show more of the agent's work

After a run:  show, diff, undo, resume, apply, branch, pr
First steps:  demo (needs no account), doctor (checks your setup)

`daveloop --help` lists every command and flag.";

/// The ids of the most used flags, for each command whose full help does not fit on a screen.
const COMMON_FLAGS: [(&str, &[&str]); 7] = [
    ("verify", &["command", "base", "check", "review", "require_proof", "json"]),
    ("provoke", &["command", "check", "max_time", "dir", "json"]),
    ("resume", &["id", "message", "file", "check", "allow_test_edits", "max_iterations", "max_cost", "dir"]),
    ("init", &["dir", "agent", "model"]),
    ("sweep", &["focus", "user", "no_commit", "branch", "max_iterations", "max_cost", "dir"]),
    ("script", &["file", "run", "expect", "write", "max_iterations"]),
    ("swebench", &["file", "dataset", "limit", "jobs", "grade", "max_cost"]),
];

/// The text for `-h`. `None` if the arguments ask for `--help`, or if the command's full help is short enough.
pub fn short(args: &[OsString], definition: &Command) -> Option<String> {
    if args.iter().find(|arg| *arg == "-h" || *arg == "--help")? == "--help" {
        return None;
    }
    let Some(command) = definition.find_subcommand(args.get(1)?) else { return Some(OVERVIEW.into()) };
    if args.get(2).is_some_and(|word| command.find_subcommand(word).is_some()) {
        return None;
    }
    let name = command.get_name();
    let (_, common) = COMMON_FLAGS.iter().find(|(listed, _)| *listed == name)?;
    let keep_if_common = |arg: Arg| {
        let is_common = common.contains(&arg.get_id().as_str());
        arg.hide(!is_common).help_heading(None)
    };
    let mut command = command
        .clone()
        .bin_name(format!("daveloop {name}"))
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .help_template("{about}\n\nUsage: {usage}\n\n{positionals}\n\n{options}{after-help}")
        .after_help(format!("`daveloop {name} --help` lists every flag."))
        .mut_args(keep_if_common);
    // A command without positional arguments leaves a gap in their place.
    Some(command.render_help().to_string().replace("\n\n\n\n", "\n\n").trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_flag_and_command_that_is_named_exists() {
        let definition = Cli::command();
        for flag in OVERVIEW.split_whitespace().filter_map(|word| word.strip_prefix("--")) {
            let exists = definition.get_arguments().any(|arg| arg.get_long() == Some(flag));
            assert!(exists || ["", "help`"].contains(&flag), "--{flag}");
        }
        for (name, fields) in COMMON_FLAGS {
            let command = definition.find_subcommand(name).unwrap();
            for field in fields {
                assert!(command.get_arguments().any(|arg| arg.get_id() == field), "{name} has no {field}");
            }
        }
    }
}
