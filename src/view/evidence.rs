//! A run's evidence as facts: why the run ended, and what was measured.

use super::facts::Facts;
use super::{conditions, review};
use crate::model::bisection::Bisection;
use crate::model::evidence::{
    BeforeAndAfter, DoubtKind, Evidence, Proof, ProofLevel, SuiteReport, SuiteResult, Verdict,
};
use crate::model::flow::FlowState;
use crate::model::local_paths::names_scratch_file;
use crate::model::outcome::Ending;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::sweep::{FindingState, Sweep};
use crate::model::trial::Score;
use crate::model::turn::Turn;
use crate::model::{agent_message, text};

/// How many files, tests or commits a fact names before it only counts the rest.
pub const MAX_LISTED: usize = 10;
/// The limit for edited tests is higher, because a reviewer has to look at each one.
const MAX_EDITED_TESTS: usize = 100;
/// The limit for an agent's explanation of why it is blocked or why it edited tests.
const MAX_REASON_BYTES: usize = 1500;
const REFUSAL_OUTPUT_LINES: usize = 15;
const MAX_SUBJECT_WIDTH: usize = 200;
pub const COMMIT_DIGITS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum FactsAudience {
    /// The user who started the run.
    User,
    /// A pull request's reviewer, who sees the change but none of the user's other files.
    Reviewer,
}

pub fn facts(state: &State, audience: FactsAudience) -> Facts {
    let mut facts = Facts::default();
    add_doubts(&mut facts, state, audience);
    if let Some(ending) = &state.ending {
        add_ending_reason(&mut facts, ending, state, audience);
    }
    if !state.has_succeeded() {
        add_progress(&mut facts, state);
    }
    add_search(&mut facts, state, audience);
    for note in &state.reviews.notes {
        facts.detail("Review note", note);
    }
    if let Some(sweep) = state.flow.sweep() {
        facts.text("Findings", tally_findings(sweep));
    }
    if let Some(bisection) = state.flow.bisection()
        && (audience == FactsAudience::User || bisection.culprit().is_some())
    {
        facts.text("Culprit", describe_culprit(bisection));
    }
    facts
}

/// Adds what a search for a condition has found, unless the proof says it already.
fn add_search(facts: &mut Facts, state: &State, audience: FactsAudience) {
    let Some(provocation) = state.flow.provocation() else { return };
    let Some(found) = &provocation.search.condition else {
        if provocation.was_asked_for {
            facts.text("Condition", conditions::nothing_found(&provocation.search));
        }
        return;
    };
    let proof = state.ending.as_ref().and_then(Ending::evidence).and_then(|evidence| evidence.proof.before_and_after());
    if proof.is_none_or(|proof| proof.condition.is_none()) {
        facts.text("Condition", conditions::name_and_description(&found.condition));
    }
    if audience == FactsAudience::User && !state.has_succeeded() {
        facts.code("See it again", &found.command);
    }
}

/// Adds the reason for the run's ending, or its evidence.
fn add_ending_reason(facts: &mut Facts, ending: &Ending, state: &State, audience: FactsAudience) {
    match ending {
        Ending::Resolved { evidence } => add_evidence(facts, evidence, state, audience),
        Ending::Clean => add_suites_of_sweep(facts, state),
        // The doubts, which are listed already, give the reason.
        Ending::Unprovable(_) => {}
        Ending::NeedsInput { question } => facts.essential("Question", question),
        Ending::Blocked => {
            if let Some(turn) = state.turns.last() {
                facts.essential("Reason", text::excerpt(&agent_message::prose(turn.message()), MAX_REASON_BYTES));
            }
        }
        Ending::Refused { reason } => {
            facts.essential("Reason", reason);
            add_refusal_output(facts, &state.flow);
        }
        other => {
            if let Some(reason) = other.reason() {
                facts.essential("Reason", reason);
            }
        }
    }
}

/// Adds the last lines of the refused command's output, where failures are usually reported.
fn add_refusal_output(facts: &mut Facts, flow: &FlowState) {
    let FlowState::Verify(verify) = flow else { return };
    let Some(Verdict::Refused { output, .. }) = &verify.verdict else { return };
    let output = text::clean(output);
    let mut lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.len() > REFUSAL_OUTPUT_LINES {
        lines.splice(..lines.len() - REFUSAL_OUTPUT_LINES, [text::GAP]);
    }
    if !lines.is_empty() {
        facts.output("Output", lines.join("\n"));
    }
}

fn add_evidence(facts: &mut Facts, evidence: &Evidence, state: &State, audience: FactsAudience) {
    facts.essential("Proof", describe_proof(&evidence.proof, &state.flow));
    if let Some(before_and_after) = evidence.proof.before_and_after() {
        add_contrast(facts, before_and_after, evidence.proof.level(), &state.flow, audience);
    }
    for suite in evidence.suites() {
        add_suite(facts, suite, state.settings());
    }
    if let Some(explanation) = evidence.edited_proof.as_ref().and_then(|edited| edited.explanation.as_ref())
        && evidence.suite_result() != Some(SuiteResult::Edited)
    {
        facts.text("Why edited", text::excerpt(explanation, MAX_REASON_BYTES));
    }
    // Edits that the user has not allowed are warnings instead.
    if state.settings().allow_test_edits {
        for edit in &evidence.protected_edits {
            facts.detail("Allowed edit", edit);
        }
    }
    // A script has neither a suite nor a review.
    if let FlowState::Script(_) = state.flow {
        return;
    }
    if state.header.suites().is_empty() {
        let cause = if state.settings().no_suite { "off" } else { "none found" };
        facts.text("Suite", format!("{cause}, so regressions were not checked"));
    }
    review::add_review(facts, evidence, state);
}

fn add_doubts(facts: &mut Facts, state: &State, audience: FactsAudience) {
    for doubt in state.doubts() {
        if doubt.kind == DoubtKind::ReviewFailed && audience == FactsAudience::Reviewer {
            // The reason can be an error about the user's account, which must stay private.
            facts.doubt("The fix has not passed a review.");
        } else {
            facts.doubt(&doubt.text);
        }
    }
}

/// Adds a sweep's suites. A sweep has many fixes, so only the suites whose result is not `held` are listed.
fn add_suites_of_sweep(facts: &mut Facts, state: &State) {
    let mut shown = Vec::new();
    for suite in state.accepted_fixes().into_iter().flat_map(Evidence::suites) {
        if suite.result() != Some(SuiteResult::Held) && !shown.contains(&suite) {
            add_suite(facts, suite, state.settings());
            shown.push(suite);
        }
    }
}

fn describe_proof(proof: &Proof, flow: &FlowState) -> String {
    let meaning = match proof {
        Proof::Verified(_) => match flow {
            FlowState::Verify(_) => "the check fails without the change and passes with it",
            FlowState::Script(_) => "the program failed before and exits 0 now",
            _ => "the check fails without the fix and passes with it",
        },
        Proof::Reproduced(_) => match flow {
            FlowState::Verify(_) => "this test fails without the change and passes with it",
            _ => "the agent's own test fails without the fix and passes with it",
        },
        // A doubt gives the reason.
        Proof::Unverified { .. } => return proof.level().to_string(),
    };
    format!("{}: {meaning}", proof.level())
}

fn add_contrast(
    facts: &mut Facts,
    before_and_after: &BeforeAndAfter,
    level: ProofLevel,
    flow: &FlowState,
    audience: FactsAudience,
) {
    let is_the_check = level == ProofLevel::Verified;
    let is_private = audience == FactsAudience::Reviewer && names_scratch_file(&before_and_after.command);
    if is_private {
        facts.text("Command", "a test that is not part of this change");
    } else {
        facts.code("Command", &before_and_after.command);
    }
    if let Some(condition) = &before_and_after.condition {
        facts.essential("Condition", conditions::name_and_description(condition));
    }

    let mut before = format!("fails: {}", before_and_after.before);
    if let Some(baseline) = flow.baseline()
        && is_the_check
        && baseline.runs > 1
    {
        before += &format!("; failed {} of {} runs", baseline.failures, baseline.runs);
    }
    facts.text("Before", before);

    let caveat = if before_and_after.after.passed() { "" } else { ", though other tests in it fail" };
    let mut after = format!("passes{caveat}: {}", before_and_after.after);
    if before_and_after.passes > 1 {
        after += &format!("; passed {} times in a row", before_and_after.passes);
    }
    if before_and_after.condition.is_some() {
        after += "; passes without the condition too";
    }
    if before_and_after.after.tests.is_none() {
        after += "; judged by exit status alone";
    }
    facts.text("After", after);

    if !before_and_after.tests_fixed.is_empty() && !is_private {
        facts.list("Tests fixed", &before_and_after.tests_fixed, MAX_LISTED, "");
    }
}

fn add_suite(facts: &mut Facts, suite: &SuiteReport, settings: &Settings) {
    match suite {
        SuiteReport::Held { command, score, failing_before, edited, edited_tests, explanation } => {
            let outcome = if edited.is_empty() { "no regression" } else { "holds with edited tests" };
            facts.text("Suite", format!("{outcome} in {command}: {}", describe_held(*score, failing_before)));
            if !edited_tests.is_empty() {
                facts.list("Edited tests", edited_tests, MAX_EDITED_TESTS, "");
            }
            // Unless the edits were allowed, a doubt names these files.
            if !edited.is_empty() && settings.allow_test_edits {
                let label = if edited_tests.is_empty() { "Edited tests" } else { "Edited in" };
                facts.list(label, edited, MAX_LISTED, "");
            }
            if let Some(explanation) = explanation {
                facts.text("Why edited", text::excerpt(explanation, MAX_REASON_BYTES));
            }
            if !failing_before.is_empty() {
                facts.list("Old failures", failing_before, MAX_LISTED, "");
            }
        }
        // This suite is reported as a doubt.
        SuiteReport::NotMeasured { could_hide_regression: true, .. } => {}
        SuiteReport::NotMeasured { reason, .. } => facts.text("Suite", format!("not measured: {reason}")),
    }
}

/// Summarises a suite that held, such as "40 passed, and 2 old failures". The exit status is left out, because the old
/// failures explain it.
fn describe_held(score: Score, failing_before: &[String]) -> String {
    let Some(tests) = score.tests else { return "it passes".into() };
    let mut words = format!("{} passed", tests.passed);
    if tests.skipped > 0 {
        words += &format!(", {} skipped", tests.skipped);
    }
    if !failing_before.is_empty() {
        words += &format!(", and {}", text::count(failing_before.len(), "old failure"));
    } else if tests.failed > 0 {
        words += &format!(", and {} that failed, but are flaky or did not pass before either", tests.failed);
    }
    words
}

/// Adds the progress of a run that has not succeeded.
fn add_progress(facts: &mut Facts, state: &State) {
    if let Some(check) = &state.settings().check
        && let Some(baseline) = state.flow.baseline()
    {
        facts.code("Check", check);
        facts.text("Before", baseline.trial.score());
        if let Some(latest) = state.latest_check() {
            facts.text("Last seen", latest.score);
        }
    }
    if let Some(refusal) = state.turns.iter().rev().find_map(Turn::refusal) {
        facts.text("Last refusal", refusal);
    }
    if let Some(suspects) = state.flow.fix().and_then(|fix| fix.suspects.as_ref())
        && !suspects.functions.is_empty()
    {
        facts.list("Suspects", &suspects.functions, MAX_LISTED, "");
    }
    if let Some(objection) = state.unmet_objection() {
        review::add_objection(facts, objection);
    }
}

pub fn describe_culprit(bisection: &Bisection) -> String {
    match bisection {
        Bisection::Culprit { commit, subject, .. } => {
            format!("{commit:.COMMIT_DIGITS$} {}", text::headline(subject, MAX_SUBJECT_WIDTH))
        }
        Bisection::Uncommitted => "your uncommitted work; the check passes at the last commit".into(),
        Bisection::Range { reason, .. } => format!("not known: {reason}"),
    }
}

/// Counts the findings by state, such as "2 fixed and reproduced, 1 open".
fn tally_findings(sweep: &Sweep) -> String {
    let mut reproduced = 0;
    let mut unverified = 0;
    let mut dismissed = 0;
    let mut open = 0;
    for finding in &sweep.findings {
        match finding.state {
            FindingState::Reproduced { .. } => reproduced += 1,
            FindingState::Unverified => unverified += 1,
            FindingState::Dismissed { .. } => dismissed += 1,
            FindingState::Open => open += 1,
        }
    }
    let mut parts = Vec::new();
    for (number, words) in [
        (reproduced, "fixed and reproduced"),
        (unverified, "fixed but unverified"),
        (dismissed, "dismissed"),
        (open, "open"),
    ] {
        if number > 0 {
            parts.push(format!("{number} {words}"));
        }
    }
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}
