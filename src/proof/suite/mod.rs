//! Decides whether the project's other tests still pass with the fix.
//!
//! Up to three runs are compared. The runs at the start and with the fix show the effect of the fix. The runs with the
//! original and the edited tests, both with the fix, show the effect of the test edits.

mod blind_spots;
mod completeness;
mod edited;
mod regression;
mod runs;

pub(super) use self::blind_spots::blind_spot;
pub use self::completeness::{
    has_no_tests, loads_no_test, never_ran, reports_no_tests, selects_no_test, why_unfinished,
};
pub(super) use self::regression::{between, failures_in_new_tests, in_both};
pub use self::runs::{SuiteRuns, with_fix};

use self::blind_spots::{newly_printed_failure, passed_before_the_fix, remedy};
use self::edited::EditedTests;
use super::claim::Suite;
use super::context::{JudgeContext, RuleResult, refuse};
use crate::model::evidence::{Refusal, SuiteReport};
use crate::model::experiment::VersionKind;
use crate::model::text;
use crate::model::trial::{Role, Trial};

/// Refuses the claim if the suite has a regression, and otherwise returns the suite's report.
pub fn evaluate(context: &JudgeContext, suite: &Suite) -> RuleResult<SuiteReport> {
    let command = &suite.command;
    let unknown = |problem: &str, remedy| SuiteReport::unknown(format!("{command} {problem}"), remedy);
    let ComparedRuns { before, after, edited } = compare(SuiteRuns::of(suite, context))?;

    if never_ran(after) && before.is_none_or(never_ran) {
        return Ok(unknown("cannot start", "Install what it needs, or name another suite with --suite."));
    }
    if has_no_tests(after) && edited.is_none() {
        return Ok(SuiteReport::absent(format!("{command} has no tests to run")));
    }
    if let Some(problem) = blind_spot(before, after) {
        return Ok(unknown(problem, remedy(after)));
    }
    if let Some(line) = before.and_then(|before| newly_printed_failure(before, after)) {
        let problem = format!("exits 0, but prints a failure that it did not print without the fix: {line}");
        return Ok(unknown(&problem, "Read its output, and make it exit with another status when a test fails."));
    }
    let failing_before = before.map(|before| regression::failing_in_both(before, after)).unwrap_or_default();
    let doubtful = passed_before_the_fix(&failing_before, suite.before_the_fix.as_ref());
    if !doubtful.is_empty() {
        let tests = text::list(&doubtful, 10);
        let problem = format!("passed {tests} before the first turn, and now fails there with and without the fix");
        return Ok(unknown(&problem, "Find out whether the fix or another edit is the cause."));
    }
    if suite.ignores_copy {
        let remedy = "Make it test the files in the project's folder, or name another suite with --suite.";
        return Ok(unknown("passes even with the private copy's source removed, so it tests other code", remedy));
    }
    let EditedTests { files, tests } = edited.unwrap_or_default();
    Ok(SuiteReport::Held {
        command: command.to_string(),
        score: after.score(),
        failing_before,
        explanation: if files.is_empty() { None } else { context.claim.test_change.clone() },
        edited: files,
        edited_tests: tests,
    })
}

/// The runs of a suite in which no regression was found.
struct ComparedRuns<'a> {
    /// The run at the start. `None` if there is none, and no snapshot from which to make one.
    before: Option<&'a Trial>,
    after: &'a Trial,
    edited: Option<EditedTests>,
}

fn compare<'a>(runs: SuiteRuns<'a>) -> RuleResult<ComparedRuns<'a>> {
    let mut after = runs.first(VersionKind::WithFix)?;
    let originals = runs.with_original_tests()?;
    let before = runs.at_start()?;
    if let Some(before) = before {
        after = require_no_regression(runs, before, after)?;
        require_additions_to_pass(runs, before, originals, after)?;
        require_original_recipes_to_hold(runs, before)?;
    }
    let mut edited = None;
    if let Some(originals) = originals {
        edited = edited::find(runs, before, originals, after)?;
    }
    Ok(ComparedRuns { before, after, edited })
}

/// Refuses the claim if two runs show a regression. Otherwise returns the run to report, which is the second if the
/// first was flaky.
fn require_no_regression<'a>(runs: SuiteRuns<'a>, before: &Trial, after: &'a Trial) -> RuleResult<&'a Trial> {
    // An edit to the tests can explain one that is skipped or gone, but not one that fails.
    let tests_were_edited = !runs.context.change.edited_test_files.is_empty();
    let counts = |refusal: &Refusal, trial: &Trial| !tests_were_edited || regression::breaks_tests(refusal, trial);
    let Some(first) = regression::between(before, after).filter(|refusal| counts(refusal, after)) else {
        return Ok(after);
    };
    let again = runs.second(VersionKind::WithFix)?;
    match runs.confirmed(first, before, VersionKind::WithFix)? {
        Some(refusal) if counts(&refusal, again) => refuse(refusal, again),
        _ => Ok(again),
    }
}

fn require_additions_to_pass(
    runs: SuiteRuns,
    before: &Trial,
    originals: Option<&Trial>,
    after: &Trial,
) -> RuleResult<()> {
    let change = runs.context.change;
    if change.test_files.is_empty() {
        return Ok(());
    }
    // A complete run of the old tests shows which tests are new. Without one, only the test ids can show that.
    let all_old_tests = originals.into_iter().chain([before]).find(|trial| completeness::ran_every_test(trial));
    let mut added = regression::failures_in_new_tests(before, after);
    if let Some(originals) = originals {
        let unknown_to_originals = regression::failures_in_new_tests(originals, after);
        added.retain(|test| unknown_to_originals.contains(test));
    }
    added.retain(|test| all_old_tests.is_some() || change.has_test(test));
    if added.is_empty() {
        return Ok(());
    }
    refuse(Refusal::tests_fail(Role::Suite, added), after)
}

/// Refuses the claim if the original test commands show a regression. A rewritten command can pass by running less.
fn require_original_recipes_to_hold(runs: SuiteRuns, before: &Trial) -> RuleResult<()> {
    let rewritten = runs.context.change.effect_on(runs.command).rewritten_recipes;
    if rewritten.is_empty() || runs.context.claim.rules.doubts.allow_test_edits {
        return Ok(());
    }
    let tests_were_edited = !runs.context.change.edited_test_files.is_empty();
    let Some(first) = regression::between(before, runs.first(VersionKind::OriginalRecipes)?) else { return Ok(()) };
    let Some(refusal) = runs.confirmed(first, before, VersionKind::OriginalRecipes)? else { return Ok(()) };
    let shown = runs.second(VersionKind::OriginalRecipes)?;
    if tests_were_edited && !regression::breaks_tests(&refusal, shown) {
        return Ok(());
    }
    refuse(refusal, shown)
}
