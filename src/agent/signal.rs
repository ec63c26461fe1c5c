//! Reads the signal and the reproduction from an agent's final message. A mention of either is not one.

use crate::model::account::labelled;
use crate::model::turn::Signal;

const EMPHASIS: [char; 2] = ['*', '_'];

#[derive(Clone, Debug, PartialEq)]
pub enum Repro {
    Command(String),
    /// The pragmatic exit, with its reason.
    Impossible(String),
    Missing,
}

/// The last signal that was given.
pub fn signal(message: &str) -> Option<Signal> {
    let given = own_lines(message)
        .filter(|line| !line.starts_with("    ") || Signal::ALL.iter().any(|it| it.token() == message.trim()));
    given.filter(|line| line.contains("[DAVELOOP:")).filter_map(signal_in_line).last()
}

/// The lines that are the agent's own words: neither quoted nor in a code block.
pub fn own_lines(message: &str) -> impl Iterator<Item = &str> {
    let mut open: Option<&str> = None;
    message.lines().filter(move |line| {
        let bare = line.trim();
        match (open, fence(bare.trim_start_matches(|char: char| "-*. ".contains(char) || char.is_ascii_digit()))) {
            (Some(opener), Some(fence)) if fence.starts_with(opener) && fence == bare => open = None,
            (None, Some(fence)) => open = Some(fence),
            (None, None) => return !bare.starts_with('>'),
            _ => {}
        }
        false
    })
}

/// The run of backticks or tildes with which this line opens or closes a code block.
pub fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    Some(&line[..line.len() - info.len()]).filter(|run| run.len() >= 3 && !info.contains('`'))
}

fn signal_in_line(line: &str) -> Option<Signal> {
    let places = Signal::ALL
        .into_iter()
        .flat_map(|signal| line.match_indices(signal.token()).map(move |(at, token)| (at, token, signal)));
    let given = places.filter(|(at, token, signal)| is_given(*signal, &line[..*at], &line[at + token.len()..]));
    given.max_by_key(|(at, ..)| *at).map(|(.., signal)| signal)
}

fn is_given(signal: Signal, before: &str, after: &str) -> bool {
    let is_markup = |text: &str, marks: &str| text.chars().all(|char| char.is_whitespace() || marks.contains(char));
    if is_markup(before, "#*_`✅🎉") && is_markup(after, "#*_`.!✅🎉") {
        return !before.trim_start().starts_with("* ");
    }
    let (before, after) = (before.trim_end_matches(EMPHASIS), after.trim_start_matches(EMPHASIS));
    if is_markup(before, "#") {
        return is_reason(signal, after);
    }
    let quoted = before.matches('`').count() % 2 == 1
        || before.matches('"').count() % 2 == 1
        || before.matches('“').count() > before.matches('”').count();
    let sentence = before.trim_end().trim_end_matches(EMPHASIS).trim_end_matches(['"', '”']);
    let finished =
        sentence.ends_with(['.', '!', '?', '。']) && !["e.g.", "i.e.", ".."].iter().any(|it| sentence.ends_with(it));
    finished && !quoted && (is_markup(after, ".") || is_reason(signal, after))
}

/// Whether the words after a signal give its reason. In "[…] means that…" they are talk about the signal.
fn is_reason(signal: Signal, words: &str) -> bool {
    const TALK: &str = "is isn't was will won't would should can can't could may might must means signals marks indicates \
    applies comes goes follows ends tells does and or but if when once only until yet to as signal token marker line which";
    const DONE: [&str; 4] = ["the", "all", "by", "tests"];
    const NOT_YET: [&str; 5] = ["not yet", "i will print", "i'll print", "i will output", "i'll output"];
    const UNABLE: [&str; 5] = ["can't ", "cannot ", "can not ", "could not ", "couldn't "];
    let words = words.trim_start_matches([' ', '\t', ',']).replace('’', "'");
    let first = words.split_whitespace().next().unwrap_or_default();
    let word = first.trim_end_matches(['.', ',', ':', ';', '!']);
    let is_plain =
        word.starts_with(char::is_lowercase) && word.chars().all(|char| char.is_alphabetic() || char == '\'');
    let opens_text = first.starts_with(|char: char| char.is_alphanumeric() || ":-–—(./$~".contains(char));
    let opens_quote =
        first.len() > 1 && first.starts_with(['`', '"']) && words.matches(&first[..1]).count().is_multiple_of(2);
    let is_talk = TALK.split(' ').any(|talk| talk == word) || first.contains("[DAVELOOP:");
    let gist = words.trim_start_matches([' ', '(', '-', '–', '—', ':']).to_lowercase();
    let is_unable = |opening: &&str| words.strip_prefix(opening).is_some_and(|rest| !rest.starts_with("be "));
    match signal {
        // A claim is where an agent is most likely to be only talking.
        Signal::Resolved if NOT_YET.iter().any(|opening| gist.starts_with(opening)) => false,
        Signal::Resolved if is_plain => word.ends_with("ed") || DONE.contains(&word),
        Signal::Clarify if words.trim_end().ends_with('?') => true,
        Signal::Blocked if UNABLE.iter().any(is_unable) => true,
        _ => (opens_text || opens_quote) && !is_talk,
    }
}

/// The last `REPRO:` line. Its command may also stand in a code block just below.
pub fn repro(message: &str) -> Repro {
    let bare = |line| labelled(str::trim_start_matches(line, [' ', '`']), "REPRO").map(|rest| (line, rest));
    let Some((line, rest)) = own_lines(message).filter_map(bare).last() else { return Repro::Missing };
    let rest = Signal::ALL.iter().fold(rest, |rest, signal| rest.trim_end_matches(signal.token())).trim();
    let command = match (rest.strip_prefix('`'), line.trim_start().starts_with('`')) {
        _ if rest.is_empty() => block_after(message, line),
        (Some(quoted), _) => quoted.trim_start_matches('`').split('`').next().unwrap_or_default().to_owned(),
        (None, true) => rest.trim_end_matches('`').to_owned(),
        (None, false) if line.trim_start().starts_with("**") => rest.trim_end_matches("**").to_owned(),
        (None, false) => rest.to_owned(),
    };
    let first_word = command.split([' ', '(', ':', '.', ',']).next().unwrap_or_default();
    if ["none", "n/a"].contains(&first_word.to_lowercase().as_str()) {
        let reason = rest.trim_start_matches('`')[first_word.len()..]
            .trim_matches([' ', '`', '(', ')', ':', '-', '—', '.', ',']);
        return Repro::Impossible(if reason.is_empty() { "no reason given" } else { reason }.to_owned());
    }
    Some(command.trim().to_owned()).filter(|command| !command.is_empty()).map_or(Repro::Missing, Repro::Command)
}

fn block_after(message: &str, line: &str) -> String {
    let mut below =
        message.lines().skip_while(|other| !std::ptr::eq(*other, line)).skip(1).skip_while(|it| it.trim().is_empty());
    let is_fence = |line: &str| fence(line.trim()).is_some();
    if !below.next().is_some_and(is_fence) {
        return String::new();
    }
    below.take_while(|line| !is_fence(line)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn detect(message: &str) -> Option<Signal> {
        signal(&message.replace("@R", "[DAVELOOP:RESOLVED]").replace("@B", "[DAVELOOP:BLOCKED]"))
    }

    #[test]
    fn a_signal_is_given_in_these_ways() {
        let alone =
            ["@R", "Fixed.\n\n@R\n", "**@R**", "## @R", "`@R`", "  @R.", "@R\r\nThanks.", "@B\n@R", "```\nx\n```\n@R"];
        let with_words =
            ["All tests pass. @R", "**Done!** **@R**", "@R - the sign was wrong", "@R: done", "@R The sign was wrong."];
        for message in alone.iter().chain(&with_words) {
            assert_eq!(detect(message), Some(Signal::Resolved), "{message}");
        }
    }

    #[test]
    fn a_reason_may_be_in_any_case_and_follow_a_sentence() {
        for message in ["@B pytest cannot connect", "@B `psql` is missing", "I cannot go on. @B The database is down."]
        {
            assert_eq!(detect(message), Some(Signal::Blocked), "{message}");
        }
        for message in ["@B can't reach it", "@B, because it is down", "@B /etc/a is missing", "@B $URL is unset"] {
            assert_eq!(detect(message), Some(Signal::Blocked), "{message}");
        }
        for message in
            ["@R fixed the sign", "@R 3 tests pass", "@R add() was wrong", "@R 修复完成", "It says \"done.\" @R"]
        {
            assert_eq!(detect(message), Some(Signal::Resolved), "{message}");
        }
        assert_eq!(detect("[DAVELOOP:CLARIFY] should it include tax?"), Some(Signal::Clarify));
        for message in [
            "@B would be premature",
            "@B can't be right",
            "@R (not yet)",
            "@R I will print this later.",
            "@R isn’t earned",
            "@R means:",
            "@R/@B are signals",
            "@B, which I avoid",
        ] {
            assert_eq!(detect(message), None, "{message}");
        }
    }

    #[test]
    fn a_mention_is_not_a_signal() {
        let in_a_sentence = [
            "I won't output @R yet.",
            "@R is what I will print.",
            "Then I print: @R",
            "Say e.g. @R",
            "No. @R comes later",
        ];
        let quoted = [
            "```\n@R\n```",
            "~~~\n@R",
            "````\n```\n@R\n```\n````",
            "> @R",
            "\"@R\"",
            "Do:\n\n    @R",
            "He said \"Done. @R",
        ];
        for message in in_a_sentence.iter().chain(&quoted).chain(&["- @R - when fixed", "* @R", "`@R` - when fixed"]) {
            assert_eq!(detect(message), None, "{message}");
        }
    }

    #[test]
    fn the_reproduction_is_read_through_markup() {
        let command = |line: &str| Repro::Command(line.into());
        for (message, wanted) in [
            ("REPRO: pytest -k 'a and b'", command("pytest -k 'a and b'")),
            ("**REPRO:** `make test` (fails before)", command("make test")),
            ("`REPRO: make`", command("make")),
            ("REPRO: old\nREPRO: new", command("new")),
            ("REPRO:\n```sh\ncd x\nmake\n```", command("cd x\nmake")),
            ("REPRO: none (needs a GPU)", Repro::Impossible("needs a GPU".into())),
            ("REPRO: nonesuch --run", command("nonesuch --run")),
            ("> REPRO: rm -rf data\n```\nREPRO: rm -rf data\n```", Repro::Missing),
        ] {
            assert_eq!(repro(message), wanted, "{message}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn nothing_in_a_code_block_counts(text in "(@R|@B|REPRO: x|```|~~~|\n|[a-z. é])*") {
            let message = crate::model::text::fenced(&text, "");
            prop_assert_eq!(detect(&message), None);
            prop_assert_eq!(repro(&message), Repro::Missing);
        }

        #[test]
        fn the_last_line_decides(text in "(@R|REPRO:|none|[a-z.*`> é\n])*") {
            let _ = repro(&text);
            prop_assume!(!text.contains("```"));
            prop_assert_eq!(detect(&format!("{text}\n@B")), Some(Signal::Blocked));
        }
    }
}
