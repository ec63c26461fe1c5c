//! Files that are part test and part not: sources with tests inside, and manifests that configure a test runner.

use std::collections::BTreeMap;
use std::ops::Range;

/// A file's text in two parts. Joining any `rest` to any `tests` gives a valid file.
#[derive(Default)]
pub struct Parts {
    /// With `\0path\0` at the end of each module.
    rest: String,
    /// By the path of the module that holds them.
    tests: BTreeMap<String, String>,
}

impl Parts {
    pub fn tests(&self) -> String {
        self.tests.values().map(String::as_str).collect()
    }
}

/// A stretch of a file that is not plain code.
enum Item<'a> {
    Test,
    /// The inside of an inline module of this name.
    Module(&'a str),
}

type Items<'a> = Vec<(Item<'a>, Range<usize>)>;

const DEEPEST: usize = 16;

/// What finds the tests in a file of this name.
fn finder(name: &str) -> Option<fn(&str) -> Items> {
    match (name, name.rsplit('.').next()?) {
        ("pyproject.toml" | "setup.cfg" | "tox.ini", _) => Some(pytest_sections),
        ("Cargo.toml", _) => Some(cargo_settings),
        (_, "rs") => Some(rust_items),
        (_, "js" | "mjs" | "jsx" | "ts" | "mts" | "tsx") => Some(vitest_block),
        _ => None,
    }
}

pub fn can_split(name: &str) -> bool {
    finder(name).is_some()
}

pub fn split(name: &str, text: &str) -> Parts {
    let mut parts = Parts::default();
    split_into(&mut parts, finder(name).unwrap_or(|_| Vec::new()), text, "");
    parts
}

fn split_into(parts: &mut Parts, find: fn(&str) -> Items, text: &str, module: &str) {
    let mut done = 0;
    for (item, span) in find(text) {
        parts.rest += &text[done..span.start];
        done = span.end;
        match item {
            Item::Test => parts.tests.entry(module.into()).or_default().extend([text[span].trim_end(), "\n"]),
            Item::Module(_) if module.matches('/').count() == DEEPEST => parts.rest += &text[span],
            Item::Module(name) => split_into(parts, find, &text[span], &format!("{module}/{name}")),
        }
    }
    parts.rest.extend([&text[done..], "\0", module, "\0"]);
}

pub fn join(code: &Parts, tests: &Parts) -> String {
    let fill = |module: &str| tests.tests.get(module).map(|tests| format!("\n{tests}")).unwrap_or_default();
    code.rest.split('\0').enumerate().map(|(at, piece)| if at % 2 == 0 { piece.into() } else { fill(piece) }).collect()
}

fn lines(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    text.split_inclusive('\n').scan(0, |at, line| {
        *at += line.len();
        Some((line.trim_end(), *at - line.len()..*at))
    })
}

/// Each `[header]` of a TOML or INI file, and the span from it to the next.
fn sections(text: &str) -> Vec<(&str, Range<usize>)> {
    let headers: Vec<_> = lines(text).filter(|(line, _)| line.starts_with('[')).collect();
    let ends = headers.iter().skip(1).map(|(_, span)| span.start).chain([text.len()]);
    headers.iter().zip(ends).map(|((header, span), end)| (*header, span.start..end)).collect()
}

fn pytest_sections(text: &str) -> Items<'_> {
    let is_pytest =
        |header: &str| ["[tool.pytest", "[tool:pytest]", "[pytest]"].iter().any(|it| header.starts_with(it));
    sections(text).into_iter().filter(|(header, _)| is_pytest(header)).map(|(_, span)| (Item::Test, span)).collect()
}

/// `[[test]]` targets, and inside `[package]` and `[lib]` the keys that turn tests off.
fn cargo_settings(text: &str) -> Items<'_> {
    let tables = sections(text);
    if tables.is_empty() {
        let is_switch = |line: &str| {
            ["autotests", "test", "doctest", "harness"].contains(&line.split([' ', '=']).next().unwrap_or_default())
        };
        return lines(text).filter(|(line, _)| is_switch(line)).map(|(_, span)| (Item::Test, span)).collect();
    }
    let item = |(header, span): (_, Range<usize>)| match header {
        "[[test]]" => Some((Item::Test, span)),
        "[package]" | "[lib]" => Some((Item::Module(header), span.start + header.len()..span.end)),
        _ => None,
    };
    tables.into_iter().filter_map(item).collect()
}

fn vitest_block(text: &str) -> Items<'_> {
    let block: Vec<_> = lines(text).skip_while(|(line, _)| !line.starts_with("if (import.meta.vitest)")).collect();
    let last = block.iter().find(|(line, _)| line.ends_with('}') && !line.starts_with([' ', '\t']));
    let span = block.first().zip(last).map(|(first, last)| first.1.start..last.1.end);
    span.map(|span| (Item::Test, span)).into_iter().collect()
}

/// Top-level items under `#[cfg(test)]` or a `test` attribute, with all their attributes, and other inline modules.
fn rust_items(text: &str) -> Items<'_> {
    let (mut spans, mut depth, mut at) = (Vec::new(), 0usize, 0);
    let (mut item, mut is_test, mut module) = (None, false, None);
    while let Some(char) = text[at..].chars().next() {
        let rest = &text[at..];
        if depth == 0 && rest.starts_with("#![cfg(test)]") {
            return vec![(Item::Test, 0..text.len())];
        }
        if depth == 0 && rest.starts_with("#[") {
            item.get_or_insert(at);
            let attribute: String = rest[2..].split(']').next().unwrap_or_default().split_whitespace().collect();
            let path = attribute.split('(').next().unwrap_or_default();
            is_test |= attribute == "cfg(test)"
                || attribute.starts_with("cfg(all(test")
                || path.rsplit("::").next() == Some("test");
        }
        if depth == 0 && rest.starts_with("///") {
            item.get_or_insert(at);
        }
        if depth == 0 && char == '{' {
            let mut words = text[..at].split_whitespace().rev();
            module = words.next().filter(|_| words.next() == Some("mod")).map(|name| (name, at + 1));
        }
        at += opaque_length(rest).unwrap_or(char.len_utf8());
        match char {
            '{' | '(' | '[' => depth += 1,
            '}' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // `use a::{b};` goes on after its brace.
        if depth == 0 && (char == ';' || (char == '}' && !text[at..].trim_start().starts_with(';'))) {
            let start = item.take().filter(|_| std::mem::take(&mut is_test));
            let inside = module.take().filter(|_| char == '}').map(|(name, start)| (Item::Module(name), start..at - 1));
            spans.extend(start.map(|start| (Item::Test, start..at)).or(inside));
        }
    }
    spans
}

/// The length of the comment or literal that `text` starts with. Brackets inside those do not count.
fn opaque_length(text: &str) -> Option<usize> {
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    if text.starts_with("//") {
        return Some(through(2, "\n"));
    }
    if text.starts_with("/*") {
        return Some(through(2, "*/"));
    }
    if let Some(raw) = text.strip_prefix('r').filter(|raw| raw.trim_start_matches('#').starts_with('"')) {
        let hashes = raw.find('"')?;
        return Some(through(hashes + 2, &format!("\"{}", &raw[..hashes])));
    }
    let mut chars = text.char_indices();
    let quote = chars.next().map(|(_, char)| char).filter(|char| matches!(char, '"' | '\''))?;
    let is_lifetime = quote == '\'' && !text.starts_with("'\\") && text.chars().nth(2) != Some('\'');
    while let Some((at, char)) = chars.next().filter(|_| !is_lifetime) {
        match char {
            '\\' => _ = chars.next(),
            _ if char == quote => return Some(at + 1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn rust_tests_are_found_despite_braces_in_literals() {
        let code = "#[derive(Debug)]\nstruct A<'a>(&'a str);\nconst B: &str = \"#[cfg(test)] {\";\n";
        let tests = "#[cfg(test)]\nuse a::{b};\n#[cfg(test)]\nmod t { fn f() { '}'; r#\"}\"#; /* } */ } }\n#[ignore]\n#[test]\nfn g() {}\n";
        let parts = split("lib.rs", &format!("{code}{tests}fn after() {{}}\n"));
        assert_eq!(parts.tests(), tests);
        assert_eq!(join(&parts, &Parts::default()), format!("{code}\n\n\nfn after() {{}}\n"));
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
        assert_eq!(join(&parts, &Parts::default()), "[project]\na = 1\n[tool.x]\nc = 3\n");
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
            assert_eq!((parts.tests().as_str(), join(&parts, &Parts::default()).as_str()), (tests, code));
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn splitting_any_text_loses_nothing(text in "(#\\[test\\]| mod a |r#|//|/\\*|[{}\"';\\\\é \n])*") {
            let parts = split("a.rs", &text);
            let ink = |text: &str| text.chars().filter(|char| !char.is_whitespace()).count();
            prop_assert_eq!(ink(&join(&parts, &parts)), ink(&text));
        }
    }
}
