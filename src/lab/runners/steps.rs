//! The simple commands that a command line is made of, and what each of them starts.

use std::mem;

use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;

/// Words that can stand before a runner's name.
const LAUNCHERS: &str = "env time exec uv poetry pipenv pdm hatch run npx bunx pnpm yarn bundle php coverage xvfb-run \
    cross-env nyc c8 dotenv";

/// One simple command, such as `pytest -q` in `cd api && pytest -q`.
#[derive(Debug, Default)]
pub struct Step {
    pub words: Vec<Word>,
    /// It follows `&&`, so it does not run once an earlier step has failed.
    pub needs_success: bool,
    /// It starts a script, whose own steps follow it.
    pub is_expanded: bool,
}

#[derive(Debug)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// Where the word ends: a byte offset in a shell line, or a count of arguments.
    pub end: usize,
}

impl Step {
    /// If the step starts `command`, such as `cargo test`: the index of the last word of that.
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

/// `./gradlew.bat` as `gradlew`.
fn program_name(word: &str) -> &str {
    let name = file_name(word);
    [".exe", ".cmd", ".bat"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

fn is_launcher(word: &str) -> bool {
    let is_variable_or_flag = word.contains('=') || word.starts_with('-');
    let program = program_name(word);
    is_variable_or_flag || program.starts_with("python") || LAUNCHERS.split(' ').any(|known| known == program)
}

pub fn steps(line: &CommandLine) -> Vec<Step> {
    match line {
        CommandLine::Shell(line) => shell_steps(line),
        CommandLine::Argv(arguments) => {
            let words = arguments.iter().enumerate().map(|(index, text)| Word { text: text.clone(), end: index + 1 });
            vec![Step { words: words.collect(), ..Step::default() }]
        }
    }
}

/// Follows quotes and the operators between commands, and expands nothing.
pub fn shell_steps(line: &str) -> Vec<Step> {
    let mut split = Split::default();
    let mut open_quote = None;
    let mut chars = line.char_indices().peekable();
    while let Some((offset, char)) = chars.next() {
        match char {
            _ if open_quote == Some(char) => open_quote = None,
            '\\' if cfg!(unix) && open_quote != Some('\'') => match chars.next() {
                Some((_, '\n')) | None => {}
                Some((_, escaped)) => split.word.push(escaped),
            },
            _ if open_quote.is_some() => split.word.push(char),
            '\'' | '"' => open_quote = Some(char),
            // As in `2>&1`.
            '&' if split.word.ends_with(['>', '<']) => split.word.push(char),
            '&' if chars.next_if(|(_, next)| *next == '&').is_some() => {
                split.end_step(offset);
                split.step.needs_success = true;
            }
            '&' | '|' | ';' | '\n' | '(' | ')' => split.end_step(offset),
            _ if char.is_whitespace() => split.end_word(offset),
            _ => split.word.push(char),
        }
    }
    split.end_step(line.len());
    split.steps
}

#[derive(Default)]
struct Split {
    steps: Vec<Step>,
    step: Step,
    word: String,
}

impl Split {
    fn end_word(&mut self, end: usize) {
        if !self.word.is_empty() {
            self.step.words.push(Word { text: mem::take(&mut self.word), end });
        }
    }

    fn end_step(&mut self, end: usize) {
        self.end_word(end);
        if !self.step.words.is_empty() {
            self.steps.push(mem::take(&mut self.step));
        }
    }
}
