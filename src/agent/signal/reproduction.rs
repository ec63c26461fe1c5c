//! Reads the `REPRO:` line, in which an agent gives a command that shows the bug.

use super::markdown::{fence, own_lines};
use crate::model::account::labelled;
use crate::model::turn::Signal;

#[derive(Clone, Debug, PartialEq)]
pub enum Repro {
    Command(String),
    /// The agent says that no command can show the bug, for this reason.
    Impossible(String),
    Missing,
}

struct ReproLine<'a> {
    whole: &'a str,
    /// What follows the label, without a signal at its end.
    value: &'a str,
}

/// The last `REPRO:` line. Its command may also stand in a code block just below.
pub fn repro(message: &str) -> Repro {
    let Some(line) = own_lines(message).filter_map(ReproLine::parse).last() else { return Repro::Missing };
    let command = if line.value.is_empty() { block_below(line.whole, message) } else { line.command().to_owned() };

    let first_word = command.split([' ', '(', ':', '.', ',']).next().unwrap_or_default();
    if matches!(first_word.to_lowercase().as_str(), "none" | "n/a") {
        return Repro::Impossible(line.reason_after(first_word).to_owned());
    }
    match command.trim() {
        "" => Repro::Missing,
        command => Repro::Command(command.to_owned()),
    }
}

impl<'a> ReproLine<'a> {
    fn parse(whole: &'a str) -> Option<Self> {
        let mut value = labelled(whole.trim_start_matches([' ', '`']), "REPRO")?;
        for signal in Signal::ALL {
            value = value.trim_end_matches(signal.token());
        }
        Some(Self { whole, value: value.trim() })
    }

    /// The value without the markup that is around it, or around the whole line.
    fn command(&self) -> &'a str {
        let whole = self.whole.trim_start();
        if self.value.starts_with('`') {
            self.value.trim_start_matches('`').split('`').next().unwrap_or_default()
        } else if whole.starts_with('`') {
            self.value.trim_end_matches('`')
        } else if whole.starts_with("**") {
            self.value.trim_end_matches("**")
        } else {
            self.value
        }
    }

    /// From "none (needs a GPU)" to "needs a GPU".
    fn reason_after(&self, first_word: &str) -> &'a str {
        let rest = &self.value.trim_start_matches('`')[first_word.len()..];
        match rest.trim_matches([' ', '`', '(', ')', ':', '-', '—', '.', ',']) {
            "" => "no reason given",
            reason => reason,
        }
    }
}

/// The code block that follows `line`, which is a slice of `message`. Empty if something else follows.
fn block_below(line: &str, message: &str) -> String {
    // Lines are compared by address, because an earlier one may have the same text.
    let below = message.lines().skip_while(|other| !std::ptr::eq(*other, line)).skip(1);
    let mut below = below.skip_while(|line| line.trim().is_empty());
    if !below.next().is_some_and(is_fence) {
        return String::new();
    }
    let code: Vec<_> = below.take_while(|line| !is_fence(line)).collect();
    code.join("\n")
}

fn is_fence(line: &str) -> bool {
    fence(line.trim()).is_some()
}
