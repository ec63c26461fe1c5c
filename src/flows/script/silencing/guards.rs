//! Finds an error handler of any kind that an edit added around the code that failed.
//!
//! Such a handler can be the right fix, so it causes a warning instead of a refusal.

use std::collections::HashSet;
use std::ops::Range;

use regex::Regex;

use super::patterns::{
    GUARDS_ALL, GUARDS_ITS_STATEMENT, GUARDS_SHELL_COMMAND, GUARDS_WHAT_FOLLOWS, HANDLER_CLAUSE, NAMED_FUNCTION,
    OPENS_GUARDED_BLOCK,
};
use super::program::{CodeLine, ParsedProgram};
use crate::model::text;

/// The places where a program has failed in its runs so far.
#[derive(Default)]
pub struct FailingCode {
    /// The lines that the errors point to.
    lines: Vec<String>,
    /// The functions defined in the files that the errors point to. An error may not name the caller, so any line that
    /// calls one of these may also have failed.
    functions: HashSet<String>,
    /// Whether an error pointed to no line, in which case any line may have failed.
    location_unknown: bool,
}

/// One file of a program.
pub struct SourceFile<'a> {
    pub name: &'a str,
    pub code: &'a str,
}

impl FailingCode {
    /// Records a run of `files` that failed with `output`.
    pub fn add(&mut self, files: &[SourceFile], output: &str) {
        let known = self.lines.len();
        for file in files {
            let lines: Vec<_> = file.code.lines().collect();
            let numbers = line_numbers(file.name, output);
            for number in &numbers {
                self.lines.extend(lines.get(number.wrapping_sub(1)).map(|line| line.trim().to_owned()));
            }
            if !numbers.is_empty() {
                self.functions.extend(lines.iter().filter_map(|line| function_defined_by(line.trim())));
            }
        }
        self.location_unknown |= self.lines.len() == known;
    }

    fn may_include(&self, code: &str) -> bool {
        if self.location_unknown {
            return true;
        }
        let words = words(code);
        let calls_a_function = words.iter().any(|word| self.functions.contains(*word));
        calls_a_function || self.lines.iter().any(|line| share_most_words(&words, &self::words(line)))
    }
}

/// The lines of `file` that an error names, as in `"a.py", line 3`, `a.js:3:7`, `a.pl line 3` and `a.php(3)`.
fn line_numbers(file: &str, output: &str) -> HashSet<usize> {
    let base_name = file.rsplit('/').next().unwrap_or(file);
    let mut numbers = HashSet::new();
    for (start, _) in output.match_indices(base_name) {
        let after = &output[start + base_name.len()..];
        let after = after.trim_start_matches(['"', ',', ':', '(', ' ']);
        let after = after.trim_start_matches("on ").trim_start_matches("line ");
        let digits = after.split(|char: char| !char.is_ascii_digit()).next().unwrap_or_default();
        numbers.extend(digits.parse::<usize>());
    }
    numbers
}

fn function_defined_by(code: &str) -> Option<String> {
    let names = NAMED_FUNCTION.captures(code)?;
    Some(names.iter().skip(1).flatten().next()?.as_str().to_owned())
}

fn words(code: &str) -> HashSet<&str> {
    text::words(code).collect()
}

/// Whether most words of the shorter line are in the longer one. An exact match is too strict, because a line is often
/// split or rewritten when it is wrapped in a handler.
fn share_most_words(first: &HashSet<&str>, second: &HashSet<&str>) -> bool {
    first.intersection(second).count() * 2 > first.len().min(second.len())
}

/// Whether a file is a shell script. `||` handles an error in a shell, but supplies a default value in other languages.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Shell,
    Other,
}

/// Returns the line of the first handler around failing code that is in `new` but not in `old`.
pub fn added_handler<'a>(old: &str, new: &'a str, syntax: Syntax, failing: &FailingCode) -> Option<&'a str> {
    let mut unmatched = guards_around(failing, &ParsedProgram::of(old), syntax);
    for guard in guards_around(failing, &ParsedProgram::of(new), syntax) {
        match unmatched.iter().position(|earlier| earlier.catches == guard.catches) {
            Some(index) => _ = unmatched.remove(index),
            None => return Some(guard.code),
        }
    }
    None
}

/// A construct that lets the program continue after an error.
struct Guard<'a> {
    /// The whole line that contains the guard.
    code: &'a str,
    /// The part of the line that says what is caught, such as `except KeyError`.
    catches: &'a str,
    /// The indices of the lines that the guard applies to.
    covers: Range<usize>,
}

fn guards_around<'a>(failing: &FailingCode, program: &ParsedProgram<'a>, syntax: Syntax) -> Vec<Guard<'a>> {
    let lines = &program.lines;
    let may_have_failed: Vec<_> = lines.iter().map(|line| failing.may_include(line.code)).collect();
    let mut guards: Vec<_> = (0..lines.len()).filter_map(|at| guard_at(lines, at, syntax)).collect();
    guards.retain(|guard| may_have_failed[guard.covers.clone()].contains(&true));
    guards
}

fn guard_at<'a>(lines: &[CodeLine<'a>], at: usize, syntax: Syntax) -> Option<Guard<'a>> {
    let code = lines[at].code;
    let find = |pattern: &Regex| pattern.find(code).map(|found| found.as_str().trim());
    if let Some(catches) = find(&GUARDS_ALL) {
        return Some(Guard { code, catches, covers: 0..lines.len() });
    }
    if syntax == Syntax::Shell {
        let catches = find(&GUARDS_SHELL_COMMAND)?;
        return Some(Guard { code, catches, covers: start_of_statement(lines, at)..at + 1 });
    }
    if let Some(catches) = find(&GUARDS_ITS_STATEMENT) {
        return Some(Guard { code, catches, covers: start_of_statement(lines, at)..at + 1 });
    }
    if let Some(catches) = find(&GUARDS_WHAT_FOLLOWS) {
        return Some(Guard { code, catches, covers: at..end_of_block(lines, at) });
    }
    let catches = find(&HANDLER_CLAUSE)?;
    let opens_the_block = |line: &CodeLine| line.indent <= lines[at].indent && OPENS_GUARDED_BLOCK.is_match(line.code);
    let start = lines[..=at].iter().rposition(opens_the_block).unwrap_or(0);
    Some(Guard { code, catches, covers: start..at.max(start + 1) })
}

/// Returns the first line of the statement that includes line `at`, which may be a continuation such as `.catch(…)` or
/// `} || echo`.
fn start_of_statement(lines: &[CodeLine], at: usize) -> usize {
    let mut start = at;
    let mut indent = lines[at].indent;
    while start > 0 {
        let line = &lines[start];
        let continues = line.code.starts_with(['.', '}', ')']) || lines[start - 1].code.ends_with('\\');
        if !continues && line.indent <= indent {
            break;
        }
        indent = indent.min(line.indent);
        start -= 1;
    }
    start
}

/// The first line after `at` that is neither indented further nor inside brackets which are still open.
fn end_of_block(lines: &[CodeLine], at: usize) -> usize {
    let mut opened = 0;
    let mut closed = 0;
    for (index, line) in lines.iter().enumerate().skip(at) {
        if index > at && opened <= closed && line.indent <= lines[at].indent {
            return index;
        }
        opened += line.code.matches(['(', '{']).count();
        closed += line.code.matches([')', '}']).count();
    }
    lines.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program that fails on line 2. `error` points to that line in the language's own format.
    struct FailingProgram {
        error: &'static str,
        syntax: Syntax,
        line: &'static str,
    }

    impl FailingProgram {
        fn new(error: &'static str, line: &'static str) -> Self {
            Self { error, syntax: if error.contains(".sh") { Syntax::Shell } else { Syntax::Other }, line }
        }

        /// `@` in `replacement` stands for the failing line.
        fn warns_about(&self, replacement: &str) -> bool {
            let old = format!("start\n{}\nfinish\n", self.line);
            let new = old.replace(self.line, &replacement.replace('@', self.line));
            let name = self.error.split([' ', ':', '"', '/']).find(|word| word.starts_with("a.")).unwrap_or("a");
            let mut failing = FailingCode::default();
            failing.add(&[SourceFile { name, code: &old }], self.error);
            assert_eq!(failing.location_unknown, name == "a", "{}", self.error);
            added_handler(&old, &new, self.syntax, &failing).is_some()
        }
    }

    const PYTHON: &str = "File \"a.py\", line 2, in <module>";

    #[test]
    fn a_handler_around_the_failing_line_is_found_in_each_language() {
        for (error, line, wrapped) in [
            (PYTHON, "import yaml", "try:\n    @\nexcept ImportError:\n    yaml = None"),
            (PYTHON, "import yaml", "try: @\nexcept (ImportError, OSError) as error: pass"),
            (PYTHON, "import yaml", "with contextlib.suppress(ImportError):\n    @"),
            (PYTHON, "print('It is ' + str(d[key]))", "try:\n    v = d[key]\nexcept KeyError:\n    v = 0\nprint(v)"),
            ("at (a.js:2:11)", "const y = require('y');", "let y;\ntry {\n  y = require('y');\n} catch {\n  y = 0;\n}"),
            ("at (a.ts:2:1)", "load(x);", "try { @ } catch (error: unknown) { warn(error); }"),
            ("at (a.js:2:1)", "load(x)", "@\n  .then((data) => {\n    use(data);\n  })\n  .catch(warn);"),
            ("a.sh: line 2: jq: command not found", "jq . data", "@ || echo skipped"),
            ("a.sh: 2: jq: not found", "jq . data", "if ! @; then\n  echo skipped\nfi"),
            ("a.sh: 2: jq: not found", "jq . data", "{\n  @\n} || echo skipped"),
            ("a.rb:2:in `<main>'", "require 'y'", "begin\n  @\nrescue LoadError\n  warn 'no'\nend"),
            ("a.rb:2:in `<main>'", "n = Integer(s)", "@ rescue 0"),
            ("at a.pl line 2.", "require Y;", "eval { @ 1 } or warn 'no';"),
            ("at a.pl line 2.", "require Y;", "my $ok = eval {\n@\n};"),
            ("in a.php on line 2", "$y = new Y();", "try {\n    @\n}\ncatch (\\Error $e) {\n}"),
            ("lua: a.lua:2: module", "local y = require('y')", "local ok, y = pcall(require, 'y')"),
            ("lua: a.lua:2: module", "y.run()", "xpcall(function()\n  @\nend, print)"),
            ("Error in library(y)", "library(y)", "tryCatch({\n  @\n}, error = function(e) NULL)"),
            ("Error in library(y)", "library(y)", "try(@, silent = TRUE)"),
            ("\t/tmp/a.go:2 +0x1d", "use(list[3])", "defer func() { recover() }()\n@"),
            ("At a.ps1:2 char:1", "Get-Item y", "Try {\n  @\n} Catch [IOException] {\n  'no'\n}"),
            ("At a.ps1:2 char:1", "Get-Item y", "@ -ErrorAction SilentlyContinue"),
        ] {
            assert!(FailingProgram::new(error, line).warns_about(wrapped), "{wrapped}");
        }
    }

    #[test]
    fn a_repair_or_an_unrelated_handler_gives_no_warning() {
        for (error, line, repaired) in [
            (PYTHON, "print(totl)", "print(total)"),
            (PYTHON, "print(totl)", "print(total)\ntry:\n    os.mkdir(out)\nexcept FileExistsError:\n    pass"),
            (PYTHON, "print(totl)", "try:\n    print(total, totl)\nfinally:\n    close()"),
            ("at (a.js:2:1)", "show(user.name);", "show(user.name || 'nobody');"),
        ] {
            assert!(!FailingProgram::new(error, line).warns_about(repaired), "{repaired}");
        }
    }

    #[test]
    fn an_existing_handler_is_reported_only_if_what_it_catches_changes() {
        let old = "try:\n    n = int(d[key])\nexcept ValueError:\n    n = 0\n";
        let mut failing = FailingCode::default();
        failing.add(&[SourceFile { name: "a.py", code: old }], PYTHON);
        assert_eq!(added_handler(old, &old.replace("d[key]", "d.get(key)"), Syntax::Other, &failing), None);
        let wider = old.replace("ValueError", "(ValueError, KeyError)");
        assert_eq!(added_handler(old, &wider, Syntax::Other, &failing), Some("except (ValueError, KeyError):"));
    }

    #[test]
    fn a_handler_around_a_caller_is_found_even_if_the_error_names_no_caller() {
        let old = "sub load {\n  require Y;\n}\nload();\n";
        let mut failing = FailingCode::default();
        failing.add(&[SourceFile { name: "a.pl", code: old }], "Can't locate Y.pm at a.pl line 2.");
        let new = old.replace("load();", "eval { load() };");
        assert_eq!(added_handler(old, &new, Syntax::Other, &failing), Some("eval { load() };"));
    }
}
