//! Matches test results to a SWE-bench task's lists, by the official harness's rules.

use std::collections::HashMap;

use crate::lab::runners::unittest_id;
use crate::model::bench::Grade;
use crate::model::results::{Results, Status};

const MOST_UNMET: usize = 20;

pub fn grade(results: &Results, fail_to_pass: &[String], pass_to_pass: &[String]) -> Grade {
    let reported = Reported::new(results);
    let not_fixed = fail_to_pass.iter().filter(|id| !reported.ended_as(id, passed));
    let broken = pass_to_pass.iter().filter(|id| !reported.ended_as(id, passed_or_skipped));
    let unmet: Vec<_> = not_fixed.chain(broken).take(MOST_UNMET).cloned().collect();
    // Empty lists would otherwise pass any patch.
    Grade { resolved: unmet.is_empty() && !fail_to_pass.is_empty(), unmet }
}

fn passed(status: Status) -> bool {
    matches!(status, Status::Passed | Status::Expected)
}

fn passed_or_skipped(status: Status) -> bool {
    passed(status) || status == Status::Skipped
}

/// What the runner said of each test.
struct Reported {
    by_dotted_id: HashMap<String, Vec<Status>>,
}

impl Reported {
    fn new(results: &Results) -> Self {
        let mut by_dotted_id: HashMap<String, Vec<Status>> = HashMap::new();
        for (id, status) in results.exact.iter().chain(&results.aliases) {
            by_dotted_id.entry(dotted(id)).or_default().push(*status);
        }
        Self { by_dotted_id }
    }

    /// Whether the listed test was reported at all, and each time with a status that `is_good`.
    fn ended_as(&self, listed: &str, is_good: fn(Status) -> bool) -> bool {
        let statuses = self.statuses(&dotted(listed));
        !statuses.is_empty() && statuses.into_iter().all(is_good)
    }

    fn statuses(&self, listed: &str) -> Vec<Status> {
        if let Some(exact) = self.by_dotted_id.get(listed) {
            return exact.clone();
        }
        let mut found = Vec::new();
        for (id, statuses) in &self.by_dotted_id {
            if is_cut_from(listed, id) || differs_only_in_root(listed, id) {
                found.extend(statuses);
            }
        }
        found
    }
}

/// The lists cut a test's parameters at their first space.
fn is_cut_from(listed: &str, id: &str) -> bool {
    let Some(rest) = id.strip_prefix(listed) else { return false };
    let is_first_word = rest.starts_with(' ') && !listed.contains(' ');
    let leaves_a_bracket_open = listed.matches('[').count() > listed.matches(']').count();
    is_first_word || leaves_a_bracket_open
}

/// The lists give SymPy's tests without their module. And pytest counts paths from its own root, which may be above
/// or below the repository's.
fn differs_only_in_root(listed: &str, id: &str) -> bool {
    ends_with_parts(id, listed) || (id.contains('.') && ends_with_parts(listed, id))
}

fn ends_with_parts(long: &str, short: &str) -> bool {
    long.strip_suffix(short).is_some_and(|rest| rest.ends_with('.'))
}

/// One spelling for `tests/a.py::B::c[x]`, `tests.a.B::c[x]` and `c (tests.a.B)`.
fn dotted(id: &str) -> String {
    if let Some(dotted) = unittest_id(id) {
        return dotted;
    }
    let (name, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    name.replace(".py::", ".").replace("::", ".").replace('/', ".") + parameters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_tests_are_found_however_the_runner_spells_them() {
        let mut results = Results::default();
        results.record("tests.test_a.Case::test_x[a b]", Status::Passed);
        results.record("tests.test_a::test_skip", Status::Skipped);
        results.record("tests.test_a::test_known", Status::Expected);
        results.record("app.tests.Case.test_y", Status::Passed);
        let resolved = |fail: &str, pass: &str| grade(&results, &[fail.into()], &[pass.into()]).resolved;
        assert!(resolved("tests/test_a.py::Case::test_x[a", "test_y (app.tests.Case)"));
        assert!(resolved("test_known", "tests/test_a.py::test_skip"));
        assert!(!resolved("tests/test_a.py::test_skip", "test_known"));
        assert!(!resolved("test_known", "tests/test_a.py::test_missing"));
        assert!(resolved("test_a.py::test_known", "repo/tests/test_a.py::test_skip"));
        assert!(!grade(&results, &[], &[]).resolved);
    }
}
