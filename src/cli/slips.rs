//! A run costs money, so what looks like a slip of the fingers does not start one.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::{CommandFactory, Subcommand};

use super::{Cli, Command};
use crate::model::text;

/// Words that people try as commands, and what they are probably after.
const GUESSES: [(&str, &str); 12] = [
    ("run", "to fix a bug, type `daveloop \"what is wrong\"`; etch-loop's `run` is `daveloop sweep`"),
    ("fix", "to fix a bug, type `daveloop \"what is wrong\"`"),
    ("start", "to fix a bug, type `daveloop \"what is wrong\"`"),
    ("status", "did you mean `daveloop list`?"),
    ("ls", "did you mean `daveloop list`?"),
    ("logs", "did you mean `daveloop show`?"),
    ("continue", "did you mean `daveloop resume`?"),
    ("cancel", "did you mean `daveloop stop`?"),
    ("version", "did you mean `daveloop --version`?"),
    ("install", "did you mean `daveloop skill install`?"),
    ("uninstall", "did you mean `daveloop skill uninstall`?"),
    ("help", "did you mean `daveloop --help`?"),
];

/// Lets options stand before a command's name, as in `daveloop -d app list`.
pub fn command_first(mut args: Vec<OsString>) -> Vec<OsString> {
    let is_command = |arg: &OsString| arg.to_str().is_some_and(Command::has_subcommand);
    let at = args.iter().take_while(|arg| *arg != "--").skip(1).position(is_command).map(|at| at + 1);
    // It is the command only if it is neither an option's value nor preceded by another bare word.
    let only_options =
        |before: &[OsString]| <Cli as clap::Parser>::try_parse_from(before).is_ok_and(|cli| cli.fix.bugs.is_empty());
    if let Some(at) = at.filter(|at| *at > 1 && only_options(&args[..*at])) {
        args[1..=at].rotate_right(1);
    }
    args
}

pub fn check(bugs: &[String], check: Option<&str>) -> Result<()> {
    // Chinese and Japanese sentences have no spaces.
    let is_word = |bug: &&String| {
        !bug.trim().contains(|char: char| char.is_whitespace() || ('\u{2e80}'..'\u{a000}').contains(&char))
    };
    let typed: Vec<_> = std::env::args_os().collect();
    if let Some((program, word)) = check.filter(|it| !it.contains(' ')).zip(bugs.iter().find(is_word))
        && typed.windows(2).any(|pair| pair[0] == program && pair[1] == word.as_str())
    {
        bail!("`{word}` was taken for the bug; put quotes around the whole check, as in --check \"{program} {word}\"");
    }
    if let Some(word) = bugs.first().filter(is_word).map(|word| word.trim()) {
        let cli = Cli::command();
        let guess =
            GUESSES.iter().find(|(guess, _)| guess.eq_ignore_ascii_case(word)).map(|(_, advice)| (*advice).to_owned());
        let near = text::nearest(word, cli.get_subcommands().map(clap::Command::get_name));
        let advice = guess.or_else(|| near.map(|name| format!("did you mean `daveloop {name}`?")));
        if let Some(advice) = advice.filter(|_| bugs.len() <= 2) {
            bail!("there is no command `{word}`; {advice}");
        }
        if bugs.len() == 1 && Path::new(word).is_file() {
            bail!(
                "{word} is a file; read the bug from it with `daveloop --file {word}`, or repair it with `daveloop script {word}`"
            );
        }
        let advice = match word {
            "-" => Some("to read the bug from standard input, type `daveloop --file -`"),
            _ if word.contains(['/', '.']) && Path::new(word).is_dir() => {
                Some("name a project with --dir, and say what is wrong")
            }
            _ => [".txt", ".md", ".log"].iter().any(|it| word.ends_with(it)).then_some("read a report with --file"),
        };
        if let Some(advice) = advice.filter(|_| bugs.len() == 1) {
            bail!("`{word}` does not describe a bug; {advice}");
        }
    }
    if bugs.len() > 1 && bugs.iter().any(|bug| is_word(&bug)) {
        let joined = text::headline(&bugs.join(" "), 200);
        bail!("each argument is a bug of its own, so put quotes around the description: daveloop \"{joined}\"");
    }
    Ok(())
}
