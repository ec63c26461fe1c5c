use proptest::prelude::*;

use super::*;

#[test]
fn rust_tests_are_found_despite_braces_in_literals() {
    let code = "#[derive(Debug)]\nstruct A<'a>(&'a str);\nconst B: &str = \"#[cfg(test)] {\";\n";
    let tests = "#[cfg(test)]\nuse a::{b};\n#[cfg(test)]\nmod t { fn f() { '}'; r#\"}\"#; /* } */ } }\n#[ignore]\n#[test]\nfn g() {}\n";
    let parts = split("lib.rs", &format!("{code}{tests}fn after() {{}}\n"));
    assert_eq!(parts.tests(), tests);
    assert_eq!(join(&parts, &SplitFile::default()), format!("{code}\n\n\nfn after() {{}}\n"));
}

#[test]
fn tests_inside_a_module_go_back_into_it() {
    let file = |code, test| split("lib.rs", &format!("pub mod m {{ fn {code}() {{}} #[test] fn {test}() {{}} }}"));
    assert_eq!(
        join(&file("new", "gutted"), &file("old", "real")),
        "pub mod m { fn new() {}  \n#[test] fn real() {}\n}"
    );
}

#[test]
fn only_the_pytest_section_of_a_project_file_is_a_test() {
    let parts = split("pyproject.toml", "[project]\na = 1\n[tool.pytest.ini_options]\nb = 2\n\n[tool.x]\nc = 3\n");
    assert_eq!(parts.tests(), "[tool.pytest.ini_options]\nb = 2\n");
    assert_eq!(join(&parts, &SplitFile::default()), "[project]\na = 1\n[tool.x]\nc = 3\n");
}

#[test]
fn tests_are_found_in_other_kinds_of_file() {
    for (name, code, tests) in [
        ("Cargo.toml", "[package]\nname = \"a\"\n", "autotests = false\n"),
        ("Cargo.toml", "[dependencies]\ntest = \"1\"\n", "[[test]]\nname = \"b\"\n"),
        ("a.ts", "export const a = 1\n", "if (import.meta.vitest) {\n  it(() => {\n  })\n}\n"),
        ("a.rs", "", "//! Cases.\n#![cfg(test)]\nconst WANT: u8 = 5;\n"),
    ] {
        let parts = split(name, &format!("{code}{tests}"));
        assert_eq!((parts.tests().as_str(), join(&parts, &SplitFile::default()).as_str()), (tests, code));
    }
}

const RUST_TESTS: &str = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert_eq!(add(), \"é\"); }\n}\n";

#[test]
fn a_rust_test_is_taken_whole() {
    for test in [
        "/// Why.\n#[tokio::test(start_paused = true)]\nasync fn a() {}\n",
        "#[cfg(all(test, unix))]\nmod a;\n",
        "#[cfg(test)]\nconst A: u8 = if B { 1 } else { 2 } + C { d: 3 }.d;\n",
        "#[cfg(test)]\nimpl A<{ 1 }> {}\n",
        "#[test]\nfn a() { /* /* } */ } */ }\n",
    ] {
        assert_eq!(split("a.rs", &format!("fn before() {{}}\n{test}::after! {{}}\n")).tests(), test);
    }
}

#[test]
fn a_syntax_error_in_the_code_leaves_the_tests_protected() {
    let fixed_and_gutted = split("a.rs", "fn add() {}\n#[cfg(test)]\nmod tests {}\n");
    for broken in [
        "fn add() -> { let = 1 }",
        "#[inline]\nfn add() { 1",
        "fn add() { 1 }}",
        "fn add() { sum(1 }",
        "fn add() { \"1 }",
        "fn add() { “1” \\ }",
        "fn add() { /* 1 }",
    ] {
        let original = split("a.rs", &format!("{broken}\n{RUST_TESTS}"));
        assert_eq!(join(&fixed_and_gutted, &original), format!("fn add() {{}}\n\n\n{RUST_TESTS}"), "{broken}");
    }
}

#[test]
fn a_test_that_a_lost_brace_moves_into_a_function_stays_protected() {
    let parts = split("a.rs", "mod m {\n    fn add() {\n    #[test]\n    fn adds() {}\n}\n");
    assert_eq!(parts.tests(), "#[test]\n    fn adds() {}\n}\n");
}

#[test]
fn an_unreadable_rust_file_counts_as_a_test_if_it_may_contain_one() {
    let garbage = "}".repeat(1000);
    assert_eq!(split("a.rs", &format!("{garbage}{RUST_TESTS}")).tests(), format!("{garbage}{RUST_TESTS}"));
    assert_eq!(split("a.rs", &garbage).tests(), "");
}

#[test]
fn what_a_file_begins_with_does_not_shift_its_tests() {
    for start in ["\u{feff}", "#!/usr/bin/env -S cargo +nightly -Zscript\n", "//! Größe 語\r\n", "// \0\n"] {
        let parts = split("a.rs", &format!("{start}{RUST_TESTS}"));
        assert_eq!(parts.tests(), RUST_TESTS);
        assert_eq!(join(&parts, &SplitFile::default()), format!("{start}\n"));
    }
    assert_eq!(split("tox.ini", "\u{feff}[pytest]\r\na = 1\r\n[tox]\r\n").tests(), "[pytest]\r\na = 1\n");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for (open, close) in [("(", ")"), ("mod a {", "}"), ("#[a", "]"), ("!", "")] {
        let nest = open.repeat(20_000) + &close.repeat(20_000);
        assert_eq!(split("a.rs", &format!("{nest};\n{RUST_TESTS}")).tests(), RUST_TESTS);
    }
    let deep_value = format!("a = {}{}", "[".repeat(20_000), "]".repeat(20_000));
    let deep_table = format!("[{}a]", "a.".repeat(20_000));
    for nest in [deep_value, deep_table] {
        assert_eq!(split("Cargo.toml", &format!("{nest}\n[lib]\ntest = false\n")).tests(), "test = false\n");
    }
}

#[test]
fn manifests_are_read_as_toml_where_they_parse_and_by_lines_where_not() {
    for (name, code, tests) in [
        ("Cargo.toml", "[ lib ] # ours\n", "  \"doctest\" = false\n"),
        ("Cargo.toml", "[package]\ndescription = '''\n[a]\ntest = 1\n'''\n", "autotests = false\n"),
        ("Cargo.toml", "[package]\nname = \n", "autotests = false\n"),
        ("pyproject.toml", "[tool.x]\na.b = 1\n", "[tool.pytest]\na = [\n[1],\n]\nb = 2\n"),
        ("pyproject.toml", "[project\n", "[tool.pytest]\nb = 2\n"),
    ] {
        let parts = split(name, &format!("{code}{tests}"));
        assert_eq!(parts.tests(), tests);
        assert_eq!(join(&parts, &SplitFile::default()), code);
    }
}

/// Any sequence of `fragments`.
fn text_of(fragments: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(fragments), 0..16).prop_map(|chosen| chosen.concat())
}

/// Splitting `text` must lose nothing, and joining it to its own tests must give it back.
fn assert_round_trip(name: &str, text: &str) {
    let parts = split(name, text);
    assert_eq!(join(&parts, &parts), text);
    assert_eq!(
        visible_chars(&join(&parts, &SplitFile::default())) + visible_chars(&parts.tests()),
        visible_chars(text)
    );
}

fn visible_chars(text: &str) -> usize {
    text.chars().filter(|char| !char.is_whitespace()).count()
}

#[rustfmt::skip]
const RUST_FRAGMENTS: &[&str] = &[
    "#[test]", "#[cfg(test)]", "#![cfg(test)]", " mod a {", "fn f() {}", "/// é\n", "//! é\r\n", "/** a */",
    "{", "}", "(", ";", "\"", "\n", "\r", "\0", "\u{feff}",
];

#[rustfmt::skip]
const TOML_FRAGMENTS: &[&str] = &[
    "[package]\n", "[lib]\r\n", "[[test]]\n", "[test.a]\n", "[tool.pytest.a]\n", "[tool]\n", "test = false\n",
    "harness = [\n[1]]\n", "a.b = 'é'\n", "# é\n", " ", "\u{feff}",
];

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn splitting_any_text_loses_nothing(text in "(#\\[test\\]| mod a |r#|//|/\\*|[{}\"';\\\\é \n])*") {
        assert_round_trip("a.rs", &text);
    }

    #[test]
    fn a_source_joined_to_its_own_tests_is_itself(text in text_of(RUST_FRAGMENTS)) {
        assert_round_trip("a.rs", &text);
    }

    #[test]
    fn a_manifest_joined_to_its_own_tests_is_itself(text in text_of(TOML_FRAGMENTS)) {
        for name in ["Cargo.toml", "pyproject.toml", "tox.ini"] {
            assert_round_trip(name, &text);
        }
    }
}
