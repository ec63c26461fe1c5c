//! Splits a command line into simple commands, and recognises the program that each one starts.

use std::mem;
use std::sync::LazyLock;

use regex::Regex;

use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;
use crate::model::text;

/// Words that can precede a runner's name.
const LAUNCHERS: &str = "env time exec uv poetry pipenv pdm hatch run npx bunx pnpm yarn bundle php coverage xvfb-run \
    cross-env nyc c8 dotenv";

/// Matches an operator, a comment or a word with its quotes. `shell-words` reports neither operators nor offsets.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#"'[^']*'|"(?:\\.|[^"\\])*""#;
    // This is an escape, a redirection as in `2>&1`, or an ordinary character.
    let unquoted = r"\\.|[<>]&|[^&|;() \t\r\n]";
    text::compile(&format!(r"(?s)&&|[&|;()\n]|#[^\n]*|(?:{quoted}|{unquoted})+"))
});

/// One simple command, such as `pytest -q` in `cd api && pytest -q`.
#[derive(Debug, Default)]
pub struct ShellStep {
    pub words: Vec<ShellWord>,
    /// Whether the step runs only if the earlier steps succeeded, as after `&&`.
    pub needs_success: bool,
    /// Whether the step starts a script whose steps follow it in the list.
    pub is_expanded: bool,
}

#[derive(Debug)]
pub struct ShellWord {
    /// The word without its quotes.
    pub text: String,
    /// Where the word starts: a byte offset in a shell line, or the argument's index.
    pub start: usize,
    /// Where the word ends: a byte offset in a shell line, or a count of arguments.
    pub end: usize,
}

impl ShellStep {
    /// If the step starts `command`, such as `cargo test`, returns the index of that command's last word.
    pub fn find(&self, command: &str) -> Option<usize> {
        let wanted: Vec<_> = command.split(' ').collect();
        for (start, word) in self.words.iter().enumerate() {
            let programs = self.words[start..].iter().map(|word| program_name(&word.text));
            if programs.take(wanted.len()).eq(wanted.iter().copied()) {
                return Some(start + wanted.len() - 1);
            }
            if !is_launcher(&word.text) {
                break;
            }
        }
        None
    }

    pub fn starts_any(&self, commands: &[&str]) -> bool {
        commands.iter().any(|command| self.find(command).is_some())
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| word.text.as_str()).collect()
    }

    /// The word after `flag`.
    pub fn value_of(&self, flag: &str) -> Option<&str> {
        self.texts().into_iter().skip_while(|word| *word != flag).nth(1)
    }

    /// Whether it has the flag, alone or as `flag=value`.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word.text.split('=').next() == Some(flag))
    }
}

/// Strips the folder and any Windows extension, so that `./gradlew.bat` becomes `gradlew`.
fn program_name(word: &str) -> &str {
    let name = file_name(word);
    [".exe", ".cmd", ".bat"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

fn is_launcher(word: &str) -> bool {
    let is_variable_or_flag = word.contains('=') || word.starts_with('-');
    let program = program_name(word);
    is_variable_or_flag || program.starts_with("python") || LAUNCHERS.split(' ').any(|known| known == program)
}

pub fn steps(line: &CommandLine) -> Vec<ShellStep> {
    match line {
        CommandLine::Shell(line) => shell_steps(line),
        CommandLine::Argv(arguments) => {
            let words = arguments.iter().enumerate().map(|(index, text)| ShellWord {
                text: text.clone(),
                start: index,
                end: index + 1,
            });
            vec![ShellStep { words: words.collect(), ..ShellStep::default() }]
        }
    }
}

/// Splits a shell line into steps. It honours quotes and operators, but expands nothing.
pub fn shell_steps(line: &str) -> Vec<ShellStep> {
    let mut steps = Vec::new();
    let mut step = ShellStep::default();
    for token in TOKEN.find_iter(line) {
        if token.as_str().starts_with(['&', '|', ';', '(', ')', '\n']) {
            if !step.words.is_empty() {
                steps.push(mem::take(&mut step));
            }
            step.needs_success |= token.as_str() == "&&";
        } else {
            let texts = text::shell_split(token.as_str()).into_iter().filter(|text| !text.is_empty());
            step.words.extend(texts.map(|text| ShellWord { text, start: token.start(), end: token.end() }));
        }
    }
    if !step.words.is_empty() {
        steps.push(step);
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_at_operators_outside_quotes_and_comments() {
        let steps = shell_steps("cd 'a b'&&\n(pytest -k \"x;y\" 2>&1)|tee a#b # it's; not run\nmake");
        let texts: Vec<_> = steps.iter().map(ShellStep::texts).collect();
        assert_eq!(texts, [&["cd", "a b"][..], &["pytest", "-k", "x;y", "2>&1"], &["tee", "a#b"], &["make"]]);
        assert_eq!(steps.iter().map(|step| step.needs_success).collect::<Vec<_>>(), [false, true, false, false]);
    }

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn quoted_words_come_back_with_their_offsets(words in proptest::collection::vec("[aé '\"\\\\&|;()#>\n]{1,6}", 1..5)) {
            let steps = shell_steps(&shell_words::join(&words));
            assert_eq!(steps.len(), 1);
            assert_eq!(steps[0].texts(), words);
            for (index, word) in steps[0].words.iter().enumerate() {
                assert_eq!(word.end, shell_words::join(&words[..=index]).len());
            }
        }
    }
}
