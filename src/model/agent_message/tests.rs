use proptest::prelude::*;

use super::*;

fn section(heading: &'static str, text: &str) -> Section {
    Section { heading, text: text.into() }
}

#[test]
fn the_closing_message_is_split_by_its_labels() {
    let message = "**Root cause:** a minus\nfor a plus\n\n## FIX: the operator\nTITLE: Add\nTEST CHANGE: none\n\
        REPRO:\n```sh\nmake\n```\n\n**[DAVELOOP:RESOLVED]**";
    assert_eq!(sections(message), [section("Root cause", "a minus\nfor a plus"), section("Fix", "the operator")]);
}

#[test]
fn text_after_the_signal_can_replace_a_section_but_not_extend_it() {
    let message = "ROOT CAUSE: a\nFIX: b\n[DAVELOOP:RESOLVED]\n\nThe linter is content.\nFIX: c";
    let wanted = [section("Root cause", "a"), section(UNLABELLED, "The linter is content."), section("Fix", "c")];
    assert_eq!(sections(message), wanted);
}

#[test]
fn prose_omits_the_reasoning_and_the_signal() {
    let message = "=== DAVELOOP REASONING ===\nKNOWN: little\n=====\nWhich currency? [DAVELOOP:CLARIFY]";
    assert_eq!(prose(message), "Which currency?");
}

#[test]
fn a_title_is_one_plain_line() {
    for (message, wanted) in [
        ("TITLE: old\nTITLE: Round `total` once\nmore", Some("Round `total` once")),
        ("TITLE: `add` no longer calls `sub`", Some("`add` no longer calls `sub`")),
        ("TITLE: # \x1b[31mAdd\u{2028}\u{202e}up\0 [DAVELOOP:RESOLVED]", Some("Add up")),
        ("TITLE:\nFIX: the sign", None),
        ("TITLE: ...", None),
        ("```yaml\ntitle: My page\n```\n> TITLE: quoted", None),
    ] {
        assert_eq!(title(message).as_deref(), wanted, "{message}");
    }
}

#[test]
fn a_test_change_must_explain_something() {
    for (message, wanted) in [
        ("TEST CHANGE: test_a expected\nthe bug\nREPRO: make", Some("test_a expected the bug")),
        ("TEST CHANGE:\n- a was wrong\n- b too\n\nThanks.", Some("- a was wrong - b too")),
        ("TEST CHANGE: None was expected, and 0 is right", Some("None was expected, and 0 is right")),
        ("TEST CHANGE: none", None),
        ("**TEST CHANGE:** N/A (I only added tests)", None),
        ("TEST CHANGE: —", None),
        ("TEST CHANGE:\n\n[DAVELOOP:RESOLVED]", None),
        ("```\nTEST CHANGE: an example\n```", None),
    ] {
        assert_eq!(test_change(message).as_deref(), wanted, "{message}");
    }
}

/// The ways in which models write a labelled line. `%` stands for the label, and `@` for its text.
fn any_format() -> impl Strategy<Value = &'static str> {
    let on_one_line = ["%: @", "%：@", "**%:** @", "**%**: @", "**%: @**", "• %: @", "2. %: @\r"];
    let on_several = ["## %:\n\n@", "%:\n```text\n@\n```"];
    prop::sample::select([on_one_line.as_slice(), &on_several].concat())
}

const WORDS: &str = "[a-mé語]{1,6}( [a-zé語🎉]{1,6}){0,4}";

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn a_title_and_a_test_change_are_parsed_in_any_format(layout in any_format(), first in WORDS, second in WORDS) {
        let line = |label: &str, words: &str| layout.replace('%', label).replace('@', words);
        let message = format!("Done.\n{}\n{}\n[DAVELOOP:RESOLVED]", line("TITLE", &first), line("TEST CHANGE", &second));
        prop_assert_eq!(title(&message), Some(first));
        prop_assert_eq!(test_change(&message), Some(second));
    }

    #[test]
    fn random_input_gives_a_safe_title_and_no_empty_section(
        message in "(TITLE:|FIX:|REPRO:|TEST CHANGE:|\\[DAVELOOP:BLOCKED\\]|```|: |[\n\r\\x1b#*`\" aé語\u{202e}])*",
    ) {
        if let Some(title) = title(&message) {
            prop_assert!(!title.starts_with('#') && title.contains(char::is_alphanumeric));
            prop_assert_eq!(text::headline(&title, usize::MAX), title);
        }
        prop_assert!(test_change(&message).is_none_or(|words| !words.contains(char::is_control)));
        for section in sections(&message) {
            prop_assert!(!section.text.is_empty() && !has_token(&section.text));
        }
        prop_assert!(!has_token(&prose(&message)));
    }
}
