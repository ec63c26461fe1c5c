use proptest::prelude::*;

use super::{Repro, repro, signal};
use crate::model::turn::Signal;

/// The signal in `message`, where `@R` and `@B` stand for the tokens of RESOLVED and BLOCKED.
fn detect(message: &str) -> Option<Signal> {
    signal(&message.replace("@R", "[DAVELOOP:RESOLVED]").replace("@B", "[DAVELOOP:BLOCKED]"))
}

#[test]
fn a_signal_is_detected_alone_or_beside_a_sentence() {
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
        ("REPRO:\n```\nnone (needs a GPU)\n```", Repro::Impossible("needs a GPU".into())),
        ("REPRO: **None**—no é", Repro::Impossible("no é".into())),
        ("REPRO: n/a", Repro::Impossible("no reason given".into())),
        ("REPRO: ```sh\nmake\n```\nThanks.", command("make")),
        ("REPRO:\n\n`$ make`", command("make")),
        ("REPRO: make \\\n  test\nThanks.", command("make \\\n  test")),
        ("REPRO:\n````\ncat <<E\n```\nE\n````", command("cat <<E\n```\nE")),
        ("REPRO:\nI have none.", Repro::Missing),
        ("REPRO: a\0b", Repro::Missing),
        ("REPRO: nonesuch --run", command("nonesuch --run")),
        ("> REPRO: rm -rf data\n```\nREPRO: rm -rf data\n```", Repro::Missing),
    ] {
        assert_eq!(repro(message), wanted, "{message}");
    }
}

#[test]
fn a_fence_at_the_end_of_a_line_opens_a_block_only_if_one_closes_it() {
    assert_eq!(detect("It printed: ```\n@R\n```"), None);
    assert_eq!(detect("The parser choked on: ```\n@R"), Some(Signal::Resolved));
}

/// The ways in which models write a `REPRO:` line. `@` stands for its value.
fn any_repro_line() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec![
        "REPRO: @",
        "repro：@",
        "**REPRO:** `@`",
        "**REPRO: @**",
        "- **Repro**: **`@`**",
        "`REPRO: @`",
        "### REPRO:\n\n```sh\n@\n```",
        "1. REPRO:\r\n   ~~~\r\n   @\r\n   ~~~",
        "**REPRO:** ```bash\n@\n```",
        "REPRO:\n`@`",
    ])
}

/// Filler text made of prose, quotations and complete code blocks, none of which gives a signal or a reproduction.
const FILLER: &str = "([a-zé語🎉 ]{0,12}\n|> REPRO: x\n|```\nREPRO: y\n@B\n```\n){0,4}";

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
        prop_assume!(!text.contains("```"));
        prop_assert_eq!(detect(&format!("{text}\n@B")), Some(Signal::Blocked));
    }

    #[test]
    fn a_command_is_parsed_from_any_markup(
        line in any_repro_line(),
        command in "[a-mé語./][a-zé語🎉 ./'=|&-]{0,20}[a-z語]",
        before in FILLER,
        after in FILLER,
    ) {
        let message = format!("{before}{}\n{after}@R", line.replace('@', &command));
        prop_assert_eq!(repro(&message), Repro::Command(command));
        prop_assert_eq!(detect(&message), Some(Signal::Resolved));
    }

    #[test]
    fn the_reason_for_none_is_parsed_from_any_markup(
        line in any_repro_line(),
        none in "(none|None|NONE|n/a)( \\(@\\)|: @| - @|—@|（@）)",
        reason in "[a-zé語]{1,6}( [a-zé語]{1,6}){0,3}",
        before in FILLER,
    ) {
        let message = format!("{before}{}", line.replace('@', &none.replace('@', &reason)));
        prop_assert_eq!(repro(&message), Repro::Impossible(reason));
    }

    #[test]
    fn a_command_of_several_lines_is_read_from_its_block(command in "[a-m語]{1,5}(\n( *[a-z語#]{1,5}|```|~~~)){0,4}") {
        let message = format!("REPRO:\n{}\nDone.", crate::model::text::fenced(&command, "sh"));
        prop_assert_eq!(repro(&message), Repro::Command(command));
    }

    #[test]
    fn random_text_yields_no_signal_and_no_invented_command(
        text in "(REPRO:|none|N/A|İ|```|~~~|: |\\*\\*|[`(（é語 a>\r\n\\x00])*",
    ) {
        match repro(&text) {
            Repro::Command(command) => {
                prop_assert!(!command.is_empty() && !command.contains('\0'));
                prop_assert!(command.lines().all(|line| text.contains(line)));
            }
            Repro::Impossible(reason) => prop_assert!(!reason.is_empty() && !reason.contains('\n')),
            Repro::Missing => {}
        }
        prop_assert_eq!(detect(&text), None);
    }
}
