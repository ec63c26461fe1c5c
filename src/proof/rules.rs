//! Whether evidence proves a claim. Pure functions: [`Judge`](super::Judge) gathers what they weigh.

use std::sync::LazyLock;

use regex::Regex;

use crate::lab::runners::runs_tests;
use crate::model::evidence::{CheckOutput, Evidence, Proof, Refusal, Role, SuiteReport, Trial, Verdict};
use crate::model::results::{Fate, Loss, Results};
use crate::model::settings::CommandLine;

/// What a run of the check or the reproduction must show, beyond exit status 0.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    pub role: Role,
    /// The tests that ran at the start. Each must now pass.
    pub before: Option<&'a Results>,
    /// The command is known to run tests, so it must report some.
    pub runs_tests: bool,
    /// It passed at the start without a passing test, so none can be asked of it now.
    pub may_be_empty: bool,
}

impl Demand<'_> {
    /// For a command with no known past.
    pub fn of(role: Role, line: &CommandLine) -> Self {
        Self { role, before: None, runs_tests: runs_tests(line), may_be_empty: false }
    }

    /// `passes` is how many runs were good just before this one.
    pub fn shortfall(&self, trial: &Trial, passes: u32) -> Option<Refusal> {
        let role = self.role;
        if !trial.passed() {
            return Some(Refusal::Fails { role, score: trial.score(), passes });
        }
        if self.may_be_empty {
            return None;
        }
        let Some(results) = &trial.results else {
            return (self.runs_tests || self.before.is_some()).then_some(Refusal::NoTestsRan { role });
        };
        let losses = self.before.map(|before| before.unfixed(results)).unwrap_or_default();
        if !losses.is_empty() {
            return Some(Refusal::TestsLost { role, losses });
        }
        (results.cut_short || results.total().passed == 0).then_some(Refusal::NoTestsRan { role })
    }
}

/// How the suite is worse `after` than `before`, if it is.
pub fn regression(before: &Trial, after: &Trial) -> Option<Refusal> {
    let (role, nothing) = (Role::Suite, Results::default());
    let losses = before.results.as_ref().map(|before| before.regressions(after.results.as_ref().unwrap_or(&nothing)));
    if let Some(losses) = losses.filter(|losses| !losses.is_empty()) {
        return Some(Refusal::TestsLost { role, losses });
    }
    (before.passed() && !after.passed()).then(|| Refusal::Fails { role, score: after.score(), passes: 0 })
}

/// What is wrong in both of two runs. Anything else is a flaky test.
pub fn confirmed(first: Refusal, second: Option<Refusal>) -> Option<Refusal> {
    match (first, second?) {
        (Refusal::TestsLost { role, mut losses }, Refusal::TestsLost { losses: again, .. }) => {
            losses.retain(|loss| again.iter().any(|other| other.test == loss.test));
            (!losses.is_empty()).then_some(Refusal::TestsLost { role, losses })
        }
        (_, second) => Some(second),
    }
}

/// Whether tests fail outright, which no edit to them explains.
pub fn breaks_tests(refusal: &Refusal, after: &Trial) -> bool {
    match refusal {
        Refusal::TestsLost { losses, .. } if !after.failed_outside_tests() => {
            losses.iter().any(|loss| loss.fate == Fate::Fails)
        }
        _ => !after.passed(),
    }
}

/// Whether something that failed at the start stops failing only with the agent's versions of the tests.
pub fn mended_by_edits(before: &Trial, original_tests: &Trial, after: &Trial) -> bool {
    let (at_start, now) = (before.failing(), after.failing());
    let by_name = original_tests.failing().iter().any(|id| at_start.contains(id) && !now.contains(id));
    by_name || (!before.passed() && !original_tests.passed() && after.passed())
}

/// Failing tests that the agent added: they exist neither at the start nor among the original tests.
pub fn failing_additions(before: &Trial, original_tests: &Trial, after: &Trial) -> Option<Refusal> {
    let knows = |trial: &Trial, id: &str| trial.results.as_ref().is_some_and(|results| results.groups.contains_key(id));
    let new = after.failing().into_iter().filter(|id| !knows(before, id) && !knows(original_tests, id));
    let losses: Vec<_> = new.map(|test| Loss { test, fate: Fate::Fails }).collect();
    (!losses.is_empty()).then_some(Refusal::TestsLost { role: Role::Suite, losses })
}

/// Doubts that refuse a claim only once, and whether each has done so.
#[derive(Clone, Copy, Default)]
pub struct Precedent {
    nothing_changed: bool,
    weak_reproduction: bool,
    suite_edited: bool,
}

impl Precedent {
    pub fn of<'a>(refusals: impl IntoIterator<Item = &'a Refusal>) -> Self {
        refusals.into_iter().fold(Self::default(), |seen, refusal| Self {
            nothing_changed: seen.nothing_changed || matches!(refusal, Refusal::NothingChanged),
            weak_reproduction: seen.weak_reproduction || matches!(refusal, Refusal::WeakReproduction { .. }),
            suite_edited: seen.suite_edited || matches!(refusal, Refusal::SuiteEdited { .. }),
        })
    }

    /// For a flow that does not ask again for a reproduction.
    pub fn without_asking_for_reproduction(self) -> Self {
        Self { weak_reproduction: true, ..self }
    }

    pub fn has_refused_suite_edits(self) -> bool {
        self.suite_edited
    }

    pub fn on_no_change(self) -> Verdict {
        if self.nothing_changed { Verdict::Unchanged } else { refuse(Refusal::NothingChanged, "") }
    }
}

/// A claim that nothing has refuted.
#[derive(Clone, Debug)]
pub struct Standing {
    /// `Err` is a reproduction that is missing or shows nothing, and why.
    pub proof: Result<Proof, String>,
    pub suite: Option<SuiteReport>,
    /// Files with suite tests that hold only as the agent edited them.
    pub edited: Vec<String>,
}

pub fn refuse(refusal: Refusal, output: &str) -> Verdict {
    Verdict::Refused { refusal, output: output.into(), fallback: None }
}

pub fn conclude(standing: Standing, precedent: Precedent, require_proof: bool) -> Verdict {
    let Standing { proof, suite, edited } = standing;
    let weakness = proof.as_ref().err().filter(|_| !precedent.weak_reproduction).cloned();
    if !edited.is_empty() && !precedent.suite_edited {
        return refuse(Refusal::SuiteEdited { files: edited }, "");
    }
    let proof = match proof {
        _ if !edited.is_empty() => Proof::Unverified { reason: Refusal::SuiteEdited { files: edited }.to_string() },
        proof => proof.unwrap_or_else(|reason| Proof::Unverified { reason }),
    };
    let evidence = Evidence { proof, suite };
    match (weakness, &evidence.proof) {
        (Some(reason), _) => {
            let (refusal, fallback) = (Refusal::WeakReproduction { reason }, (!require_proof).then_some(evidence));
            Verdict::Refused { refusal, output: String::new(), fallback }
        }
        (None, Proof::Unverified { reason }) if require_proof => {
            refuse(Refusal::ProofRequired { reason: reason.clone() }, "")
        }
        (None, _) => Verdict::Accepted(evidence),
    }
}

/// Whether two failures differ only in times, addresses and temporary names.
pub fn same_failure(first: &CheckOutput, second: &CheckOutput) -> bool {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\d+(\.\d+)? ?m?s\b|\d\d:\d\d:\d\d\S*|0x[0-9a-f]+|/tmp/\S+|duration_ms.*|' \(\d+\) panicked|(?m:^ *(Compiling|Finished) .*\n)";
        Regex::new(pattern).expect("a valid pattern")
    });
    let gist = |seen: &'_ CheckOutput| NOISE.replace_all(&seen.output, "").into_owned();
    !first.score.passed() && first.score == second.score && gist(first) == gist(second)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::evidence::{Contrast, Exit};
    use crate::model::results::tests::results;

    fn trial(code: i32, sketch: Option<&str>) -> Trial {
        Trial { exit: Exit::Code(code), millis: 0, output: String::new(), results: sketch.map(results) }
    }

    fn kind(refusal: Option<Refusal>) -> String {
        refusal.map_or("ok".into(), |refusal| serde_json::to_value(refusal).unwrap()["kind"].as_str().unwrap().into())
    }

    #[test]
    fn exit_zero_is_not_a_pass() {
        for (before, code, after, wanted) in [
            (None, 0, None, "ok"),
            (None, 1, None, "fails"),
            (Some("a-"), 0, Some("a+"), "ok"),
            (Some(""), 0, Some("a+"), "ok"),
            (Some("a-"), 0, Some("a-"), "fails"),
            (Some("a-"), 0, None, "no_tests_ran"),
            (Some(""), 0, Some("a~"), "no_tests_ran"),
            (Some("a- b+"), 0, Some("a~ b+"), "tests_lost"),
        ] {
            let before = before.map(results);
            let demand = Demand { role: Role::Check, before: before.as_ref(), runs_tests: false, may_be_empty: false };
            assert_eq!(kind(demand.shortfall(&trial(code, after), 0)), wanted, "{before:?} then {after:?}");
        }
    }

    #[test]
    fn old_failures_are_no_regression() {
        assert_eq!(kind(regression(&trial(1, Some("a+ b-")), &trial(1, Some("a+ b-")))), "ok");
        assert_eq!(kind(regression(&trial(1, None), &trial(1, None))), "ok");
        assert_eq!(kind(regression(&trial(0, None), &trial(1, None))), "fails");
        assert_eq!(kind(regression(&trial(1, Some("a+ b-")), &trial(101, None))), "tests_lost");
    }

    #[test]
    fn a_regression_must_show_twice() {
        let lost = |after| regression(&trial(0, Some("a+ b+")), &trial(1, Some(after)));
        assert_eq!(kind(confirmed(lost("a- b+").unwrap(), lost("a+ b-"))), "ok");
        assert_eq!(kind(confirmed(lost("a- b+").unwrap(), lost("a- b-"))), "tests_lost");
    }

    #[test]
    fn failures_differ_by_what_they_say_not_by_how_long_they_took() {
        let seen = |output: &str| Trial { output: output.into(), ..trial(1, None) }.check_output();
        assert!(same_failure(&seen("gave 6 in 0.12s at 0x7f1"), &seen("gave 6 in 1.50s at 0x7e2")));
        assert!(!same_failure(&seen("gave 6"), &seen("gave 7")));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn doubt_never_passes_for_proof(which in 0..3usize, edited: bool, required: bool, asked: [bool; 2]) {
            let score = trial(0, None).score();
            let contrast = Contrast { command: "x".into(), before: score, after: score, passes: 1, tests_fixed: vec![] };
            let proofs = [Ok(Proof::Verified(contrast)), Ok(Proof::Unverified { reason: "x".into() }), Err("x".into())];
            let standing = Standing { proof: proofs[which].clone(), suite: None, edited: vec!["t".into(); edited.into()] };
            let precedent = Precedent { weak_reproduction: asked[0], suite_edited: asked[1], nothing_changed: false };
            let sound = which == 0 && !edited;
            match conclude(standing, precedent, required) {
                Verdict::Accepted(evidence) | Verdict::Refused { fallback: Some(evidence), .. } => {
                    prop_assert_eq!(evidence.proof.level() == crate::model::evidence::ProofLevel::Verified, sound);
                    prop_assert!(sound || !required);
                }
                _ => prop_assert!(!sound && (required || asked != [true; 2])),
            }
        }
    }
}
