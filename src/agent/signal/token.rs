//! Decides whether a token such as `[DAVELOOP:RESOLVED]` gives its signal, or is only mentioned.

use crate::model::text::own_lines;
use crate::model::turn::Signal;

const TOKEN_START: &str = "[DAVELOOP:";
const EMPHASIS: [char; 2] = ['*', '_'];

/// Words that show that the token before them is being discussed, as in "[…] means that…".
const DISCUSSION_WORDS: &str = "is isn't was will won't would should can can't could may might must means signals \
    marks indicates applies comes goes follows ends tells does and or but if when once only until yet to as signal \
    token marker line which";
/// The lower-case words that can begin the reason after RESOLVED, in addition to past-tense verbs.
const REASON_OPENERS: [&str; 4] = ["the", "all", "by", "tests"];
const POSTPONING_PHRASES: [&str; 5] = ["not yet", "i will print", "i'll print", "i will output", "i'll output"];
const INABILITY_PHRASES: [&str; 5] = ["can't ", "cannot ", "can not ", "could not ", "couldn't "];

/// A token, with the rest of its line.
struct Mention<'a> {
    signal: Signal,
    before: &'a str,
    after: &'a str,
}

/// The last fixer's signal that `message` gives.
pub fn signal(message: &str) -> Option<Signal> {
    last_of(&Signal::OF_FIXER, message)
}

/// The last reviewer's signal that `message` gives.
pub fn reviewers_signal(message: &str) -> Option<Signal> {
    last_of(&Signal::OF_REVIEWER, message)
}

fn last_of(signals: &[Signal], message: &str) -> Option<Signal> {
    let is_only_a_token = Signal::ALL.iter().any(|signal| signal.token() == message.trim());
    let is_indented_code = |line: &str| line.starts_with("    ") && !is_only_a_token;
    own_lines(message)
        .filter(|line| !is_indented_code(line) && line.contains(TOKEN_START))
        .filter_map(|line| last_in_line(signals, line))
        .last()
}

fn last_in_line(signals: &[Signal], line: &str) -> Option<Signal> {
    for (start, _) in line.rmatch_indices(TOKEN_START) {
        let (before, rest) = line.split_at(start);
        for &signal in signals {
            if let Some(after) = rest.strip_prefix(signal.token())
                && (Mention { signal, before, after }).gives_the_signal()
            {
                return Some(signal);
            }
        }
    }
    None
}

impl Mention<'_> {
    fn gives_the_signal(&self) -> bool {
        let stands_alone = has_only(self.before, "#*_`✅🎉") && has_only(self.after, "#*_`.!✅🎉");
        if stands_alone {
            let is_list_item = self.before.trim_start().starts_with("* ");
            return !is_list_item;
        }
        let before = self.before.trim_end_matches(EMPHASIS);
        let after = self.after.trim_start_matches(EMPHASIS);
        let begins_the_line = has_only(before, "#");
        if begins_the_line {
            return is_reason(self.signal, after);
        }
        ends_a_sentence(before)
            && !leaves_a_quote_open(before)
            && (has_only(after, ".") || is_reason(self.signal, after))
    }
}

/// Whether `text` has nothing but white space and these marks.
fn has_only(text: &str, marks: &str) -> bool {
    text.chars().all(|char| char.is_whitespace() || marks.contains(char))
}

fn ends_a_sentence(text: &str) -> bool {
    let text = text.trim_end().trim_end_matches(EMPHASIS).trim_end_matches(['"', '”']);
    let continues = ["e.g.", "i.e.", ".."].iter().any(|ending| text.ends_with(ending));
    text.ends_with(['.', '!', '?', '。']) && !continues
}

fn leaves_a_quote_open(text: &str) -> bool {
    let count = |mark: char| text.matches(mark).count();
    count('`') % 2 == 1 || count('"') % 2 == 1 || count('“') > count('”')
}

/// Whether the words after a token give the reason for the signal, rather than discuss it as in "[…] means that…".
fn is_reason(signal: Signal, words: &str) -> bool {
    let words = words.trim_start_matches([' ', '\t', ',']).replace('’', "'");
    let first_word = words.split_whitespace().next().unwrap_or_default();
    let bare_word = first_word.trim_end_matches(['.', ',', ':', ';', '!']);
    match signal {
        // Claims get stricter rules, because they are the signals that agents most often only mention.
        Signal::Resolved | Signal::Approved if postpones_the_claim(&words) => false,
        Signal::Resolved if is_lower_case_word(bare_word) => {
            bare_word.ends_with("ed") || REASON_OPENERS.contains(&bare_word)
        }
        Signal::Clarify if words.trim_end().ends_with('?') => true,
        Signal::Blocked if says_it_is_unable(&words) => true,
        _ => {
            let is_discussion =
                DISCUSSION_WORDS.split(' ').any(|word| word == bare_word) || first_word.contains(TOKEN_START);
            !is_discussion && (starts_like_text(first_word) || opens_a_quotation(first_word, &words))
        }
    }
}

fn postpones_the_claim(words: &str) -> bool {
    let words = words.trim_start_matches([' ', '(', '-', '–', '—', ':']).to_lowercase();
    POSTPONING_PHRASES.iter().any(|opening| words.starts_with(opening))
}

fn is_lower_case_word(word: &str) -> bool {
    word.starts_with(char::is_lowercase) && word.chars().all(|char| char.is_alphabetic() || char == '\'')
}

/// Whether `words` say that the agent cannot do something. "can't reach it" does, but "can't be right" discusses the
/// signal.
fn says_it_is_unable(words: &str) -> bool {
    INABILITY_PHRASES.iter().filter_map(|opening| words.strip_prefix(opening)).any(|rest| !rest.starts_with("be "))
}

fn starts_like_text(word: &str) -> bool {
    word.starts_with(|char: char| char.is_alphanumeric() || ":-–—(./$~".contains(char))
}

/// Whether `first_word` opens a quotation. An unpaired quotation mark in `words` instead closes a quotation that
/// contains the token.
fn opens_a_quotation(first_word: &str, words: &str) -> bool {
    match first_word.chars().next() {
        Some(mark @ ('`' | '"')) => first_word.len() > 1 && words.matches(mark).count().is_multiple_of(2),
        _ => false,
    }
}
