//! Rejects arguments that look like typing mistakes, because a run started by accident costs money.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};

use crate::github::Reference;
use crate::model::text;

/// Chinese and Japanese sentences have no spaces, so a text with one of these is more than a word.
const CHINESE_AND_JAPANESE: Range<char> = '\u{2e80}'..'\u{a000}';
const REPORT_EXTENSIONS: [&str; 3] = [".txt", ".md", ".log"];

/// Refuses a check without its quotes, as in `--check make test`, where `test` would be taken for the bug.
pub fn reject_unquoted_check(bugs: &[String], check: Option<&str>) -> Result<()> {
    let Some(program) = check else { return Ok(()) };
    let Some(word) = bugs.iter().find(|bug| is_one_word(bug)) else { return Ok(()) };
    if !program.contains(' ') && were_typed_in_a_row(program, word) {
        bail!("`{word}` was taken for the bug; put quotes around the whole check, as in --check \"{program} {word}\"");
    }
    Ok(())
}

/// Refuses words that were not meant as bugs: a mistyped command, a path, or a description without its quotes.
///
/// `definition` builds the clap definition. It is called only when needed.
pub fn reject_mistaken_bugs(bugs: &[String], definition: fn() -> clap::Command) -> Result<()> {
    if let Some(first) = bugs.first()
        && is_one_word(first)
    {
        let word = first.trim();
        // A command may have an argument, such as a run's id.
        if bugs.len() <= 2
            && let Some(advice) = advice_on_command(word, &definition())
        {
            bail!("there is no command `{word}`; {advice}");
        }
        if bugs.len() == 1 {
            refuse_path(word)?;
        }
    }
    if bugs.len() > 1 && bugs.iter().any(|bug| is_one_word(bug)) {
        let joined = text::headline(&bugs.join(" "), 200);
        let mut advice = format!("put quotes around the description: daveloop \"{joined}\"");
        if which::which(&bugs[0]).is_ok() {
            advice += &format!("; or, if that is a failing command: daveloop -- {joined}");
        }
        bail!("each argument is a separate bug, so {advice}");
    }
    Ok(())
}

/// Whether `bug` is a single word. An issue reference does not count, because it is a complete report.
fn is_one_word(bug: &str) -> bool {
    Reference::as_whole_report(bug).is_none()
        && !bug.trim().contains(|char: char| char.is_whitespace() || CHINESE_AND_JAPANESE.contains(&char))
}

fn were_typed_in_a_row(first: &str, second: &str) -> bool {
    let typed: Vec<_> = std::env::args_os().collect();
    typed.windows(2).any(|pair| pair == [first, second])
}

/// What to type instead, if `word` looks like an attempt at a command.
fn advice_on_command(word: &str, definition: &clap::Command) -> Option<String> {
    let meant = match word.to_ascii_lowercase().as_str() {
        "run" => {
            return Some(
                "to fix a bug, type `daveloop \"what is wrong\"`; etch-loop's `run` is `daveloop sweep`".into(),
            );
        }
        "fix" | "start" => return Some("to fix a bug, type `daveloop \"what is wrong\"`".into()),
        "status" | "ls" | "history" | "runs" => "list",
        "log" | "logs" => "show",
        "revert" | "rollback" => "undo",
        "continue" => "resume",
        "cancel" => "stop",
        "version" => "--version",
        "install" => "skill install",
        "uninstall" => "skill uninstall",
        "help" => "--help",
        _ => text::nearest(word, definition.get_subcommands().map(clap::Command::get_name))?,
    };
    Some(format!("did you mean `daveloop {meant}`?"))
}

fn refuse_path(word: &str) -> Result<()> {
    if Path::new(word).is_file() {
        bail!(
            "{word} is a file; read the bug from it with `daveloop --file {word}`, or repair it with \
             `daveloop script {word}`"
        );
    }
    let advice = if word == "-" {
        "to read the bug from standard input, type `daveloop --file -`"
    } else if word.contains(['/', '.']) && Path::new(word).is_dir() {
        "name a project with --dir, and say what is wrong"
    } else if word.parse::<u64>().is_ok() {
        &format!("for the issue on GitHub, type `daveloop --issue {word}`")
    } else if REPORT_EXTENSIONS.iter().any(|ending| word.ends_with(ending)) {
        "read a report with --file"
    } else {
        return Ok(());
    };
    bail!("`{word}` does not describe a bug; {advice}")
}
