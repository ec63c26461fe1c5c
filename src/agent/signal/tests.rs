use proptest::prelude::*;

use super::{Repro, repro, signal};
use crate::model::turn::Signal;

/// The signal in `message`, where `@R` and `@B` stand for the tokens of RESOLVED and BLOCKED.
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
    for message in ["@B pytest cannot connect", "@B `psql` is missing", "I cannot go on. @B The database is down."] {
        assert_eq!(detect(message), Some(Signal::Blocked), "{message}");
    }
    for message in ["@B can't reach it", "@B, because it is down", "@B /etc/a is missing", "@B $URL is unset"] {
        assert_eq!(detect(message), Some(Signal::Blocked), "{message}");
    }
    for message in ["@R fixed the sign", "@R 3 tests pass", "@R add() was wrong", "@R 修复完成", "It says \"done.\" @R"]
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
    let in_a_sentence =
        ["I won't output @R yet.", "@R is what I will print.", "Then I print: @R", "Say e.g. @R", "No. @R comes later"];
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
