//! `-h` shows what most people need, on one screen. `--help` lists everything, with the commands in groups.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::view::PrintTarget;

pub const EXAMPLES: &str = "\
Examples:
  daveloop \"checkout crashes on an empty cart\"
  daveloop -- pytest tests/test_cart.py  fix what makes this command fail
  daveloop -f bug.txt -d app -c \"npm test\"
  daveloop --isolate -f bug.txt          work in a copy; then `daveloop apply`
  daveloop --issue 42 --pr               fix an issue and open a pull request
  daveloop demo                          try it without an account";

pub const EXIT_STATUSES: &str = "\
Exit status: 0 resolved or nothing to fix, 1 not resolved, 2 bad input,
130 interrupted.";

/// The headings of `--help`, each with its commands.
const COMMAND_GROUPS: [(&str, &[&str]); 5] = [
    ("Prove or find a bug", &["verify", "provoke"]),
    ("After a run", &["show", "diff", "undo", "resume", "apply", "branch", "pr", "list", "clean"]),
    ("During a run", &["wait", "tell", "stop"]),
    ("Setting up", &["demo", "doctor", "skill", "completions", "man"]),
    ("Other loops", &["sweep", "init", "script", "swebench"]),
];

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

/// Prints the help that `args` ask for.
pub fn print_and_exit(args: &[OsString], definition: Command) -> ! {
    if let Some(help) = short(args, &definition) {
        PrintTarget::Stdout.write_line(&help);
    } else {
        // clap prints the help and exits.
        with_grouped_commands(definition).get_matches_from(args);
    }
    std::process::exit(0)
}

/// Lays out `--help` with the debug loop first. clap can only list all commands under one heading.
fn with_grouped_commands(definition: Command) -> Command {
    let styles = definition.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut groups = String::new();
    for (heading, names) in COMMAND_GROUPS {
        groups += &format!("{header}{heading}:{header:#}\n");
        for name in names {
            let about = definition.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            groups += &format!("  {literal}{name:<11}{literal:#}  {about}\n");
        }
        groups += "\n";
    }
    let usage = "{usage-heading} {usage}\n       daveloop <COMMAND>";
    let template = format!("{{about}}\n\n{usage}\n\n{EXAMPLES}\n\n{groups}{{all-args}}{{after-help}}");
    definition.help_template(template).mut_subcommands(|command| command.hide(true))
}

/// The text for `-h`. `None` if the arguments ask for `--help`, or if the command's full help is short enough.
fn short(args: &[OsString], definition: &Command) -> Option<String> {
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
    fn every_command_is_in_one_group() {
        let definition = Cli::command();
        let mut grouped = COMMAND_GROUPS.map(|(_, names)| names).concat();
        let mut commands: Vec<_> = definition.get_subcommands().map(Command::get_name).collect();
        grouped.sort();
        commands.sort();
        assert_eq!(grouped, commands);
    }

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
