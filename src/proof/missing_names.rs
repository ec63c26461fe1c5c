//! Detects a test that fails without the fix only because it uses a name that the fix adds.
//!
//! Any new function can be "proved" by a test that calls it, so such a failure does not show a bug.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::claim::Bug;
use super::context::{JudgeContext, RuleResult};
use crate::model::change_summary::EffectOnCommand;
use crate::model::experiment::{Experiment, Repeats};
use crate::model::settings::CommandLine;
use crate::model::text;
use crate::model::trial::Trial;

/// Matches errors about a missing name or file. The name appears on the matching line.
static MISSING_NAME: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = [
        r"No module named|cannot import name|has no attribute|unexpected keyword argument", // Python
        r"is not defined|is not a (function|constructor)|does not provide an export|has no exported member", // JavaScript
        r"Cannot find (module|name|package)|Failed to (resolve import|load url)|does not exist on type",
        r"cannot find \w+|unresolved import|no (method|function|variant|field|associated item)\b", // Rust and Java
        r"undefined: |undefined \(type |unknown field ",                                           // Go
        r"undefined (local variable or )?method|uninitialized constant|cannot load such file|unknown keyword", // Ruby
        r"Call to undefined|Class .* not found|Failed opening required",                           // PHP
        r"undefined reference|implicit declaration|undeclared|not declared|no member named",       // C and C++
        r"^\s*symbol: |does not contain a definition|does not exist in the",                       // Java and C#
        r"No such file|ENOENT|not found$|cannot open ", // files and the shell
        r"hasattr\(|\bexists\w*\(|\btypeof |respond_to|(\btest|\[) -[efdsx] ", // a test that only asks if it is there
    ];
    RegexSet::new(patterns).expect("valid patterns")
});

/// A failed assertion, or an error of a kind that a missing name does not raise.
static OTHER_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"AssertionError|AssertionFailed|^E +assert |assertion .*failed|panicked at|^panic: |Failed asserting",
        r"|^\s*[Ee]xpected:? |DID NOT RAISE|expect\(received\)",
        r"|\b(Value|Key|Index|Type|Attribute|Name|ZeroDivision|Range|Overflow|Runtime|Recursion|Argument|NoMethod)Error: ",
    );
    text::compile(pattern)
});

/// Returns the name that the fix adds, if its absence is the only reason why the experiment `without_fix` has failed.
/// `after` is a run of the same command with the fix.
pub fn find(context: &JudgeContext, without_fix: &Experiment, after: &Trial, bug: &Bug) -> RuleResult<Option<String>> {
    let effect = context.change.effect_on(&without_fix.command);
    let mut to_read = without_fix.repeated(Repeats::ONCE);
    // Other runs keep the user's language, because the bug may depend on it.
    to_read.options.in_english = context.claim.may_have_translated_errors && !effect.new_names_used.is_empty();
    Ok(sole_missing_name(&without_fix.command, context.trial(&to_read)?, after, &effect, &bug.report))
}

/// Returns the name that the fix adds, if its absence is the only reason why `before` fails.
///
/// Returns `None` if the bug's `report` mentions the name, because the missing name is then the bug.
fn sole_missing_name(
    command: &CommandLine,
    before: &Trial,
    after: &Trial,
    effect: &EffectOnCommand,
    report: &str,
) -> Option<String> {
    if let Some(file) = &effect.only_new_file_used {
        return if is_reported(file, report) { None } else { Some(file.clone()) };
    }
    if effect.new_names_used.is_empty() {
        return None;
    }
    // A suite prints its old failures with and without the fix, so they say nothing about this bug.
    let printed_anyway: HashSet<_> = after.output.lines().collect();
    let mut missing = None;
    // A command such as `test -f` prints nothing when it fails, so the command itself is searched too.
    let command = command.to_string();
    for line in before.output.lines().filter(|line| !printed_anyway.contains(line)).chain([command.as_str()]) {
        match missing_new_name_in(line, effect) {
            Some(name) if is_reported(name, report) => return None,
            Some(name) => missing = Some(name.clone()),
            None if OTHER_FAILURE.is_match(line) && !is_bare_assertion(line) && line != command => return None,
            None => {}
        }
    }
    missing
}

/// Whether the line only says that an assertion failed, and leaves the details to nearby lines.
fn is_bare_assertion(line: &str) -> bool {
    ["assert False", "False is not true", "AssertionError"].iter().any(|ending| line.ends_with(ending))
}

fn missing_new_name_in<'a>(line: &str, effect: &'a EffectOnCommand) -> Option<&'a String> {
    // A missing attribute on `None` or `nil` means a wrong value, not a missing name.
    let is_about_null = line.contains("'NoneType' object") || line.contains(" for nil");
    if is_about_null || !MISSING_NAME.is_match(line) {
        return None;
    }
    effect.new_names_used.iter().find(|name| text::has_word(line, name))
}

fn is_reported(name: &str, report: &str) -> bool {
    text::has_word(&report.to_lowercase(), &name.to_lowercase())
}

/// Explains why a failure on a missing `name` is not proof. `what_fails` is a clause such as "the reproduction fails".
pub fn reason(what_fails: &str, name: &str) -> String {
    format!(
        "without the fix, {what_fails} only because `{name}` is missing; the change adds that name, so this failure \
         does not show a bug"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trial::Exit;

    fn fails_on_missing_name(output: &str, report: &str) -> bool {
        let trial = |output: &str| Trial {
            observations: Vec::new(),
            exit: Exit::Code(1),
            millis: 0,
            output: output.into(),
            results: None,
            setup_failure: None,
        };
        let effect = EffectOnCommand { new_names_used: ["clamp".to_owned()].into(), ..EffectOnCommand::default() };
        sole_missing_name(
            &CommandLine::Shell("show".into()),
            &trial(output),
            &trial("AssertionError: old"),
            &effect,
            report,
        )
        .is_some()
    }

    #[test]
    fn a_missing_new_name_shows_no_bug_unless_the_report_mentions_it() {
        for output in [
            "ImportError: cannot import name 'clamp' from 'calc'",
            ">   assert calc.clamp(3) == 1\nE   AttributeError: module 'calc' has no attribute 'clamp'",
            "AssertionError: old\nModuleNotFoundError: No module named 'clamp'",
            "TypeError: half() got an unexpected keyword argument 'clamp'",
            "TypeError: calc.clamp is not a function",
            "Error: Cannot find module './clamp'",
            "error[E0425]: cannot find function `clamp` in crate `calc`",
            "./calc_test.go:6:5: undefined: clamp",
            "NoMethodError: undefined method `clamp' for Calc:Module",
            "test.c:(.text+0x9): undefined reference to `clamp'",
            "E   AssertionError: assert False\nE    +  where False = hasattr(calc, 'clamp')",
            "show.sh: 2: clamp: not found",
        ] {
            assert!(fails_on_missing_name(output, "half(3) is wrong"), "{output}");
            assert!(!fails_on_missing_name(output, "There is no Clamp."), "{output}");
        }
    }

    #[test]
    fn any_other_failure_counts() {
        for output in [
            "AssertionError: 1 != 1.5",
            "AttributeError: module 'calc' has no attribute 'clamp'\nAssertionError: 1 != 1.5",
            "NameError: name 'math' is not defined",
            "NameError: name 'clamped' is not defined",
            "AttributeError: 'NoneType' object has no attribute 'clamp'",
            "clamp gave 3",
        ] {
            assert!(!fails_on_missing_name(output, ""), "{output}");
        }
    }
}
