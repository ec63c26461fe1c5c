//! Matches test results to a SWE-bench task's lists, by the official harness's rules.

use std::collections::{BTreeSet, HashMap};

use crate::lab::runners::unittest_id;
use crate::model::bench::Grade;
use crate::model::results::{Results, Status};

const MAX_UNMET: usize = 20;
/// Two tasks list this as a test, because the official harness mistakes it for a test that passed.
const PROGRESS_MARK: &str = "[100%]";

/// The tests that a task lists, and how they are read.
pub struct TaskTestLists<'a> {
    pub fail_to_pass: &'a [String],
    pub pass_to_pass: &'a [String],
    /// For runners that name only the tests which fail: a listed test counts against the patch only if it has failed.
    pub fail_only: bool,
}

pub fn grade(results: &Results, lists: &TaskTestLists) -> Grade {
    let reported = ReportedStatuses::new(results);
    let is_met = |id: &str, is_good: fn(Status) -> bool| {
        let statuses = reported.statuses(&dotted(id));
        if lists.fail_only {
            return !statuses.contains(&Status::Failed);
        }
        id == PROGRESS_MARK || (!statuses.is_empty() && statuses.into_iter().all(is_good))
    };
    let not_fixed = lists.fail_to_pass.iter().filter(|id| !is_met(id, passed));
    let broken = lists.pass_to_pass.iter().filter(|id| !is_met(id, passed_or_skipped));
    let unmet: Vec<_> = not_fixed.chain(broken).take(MAX_UNMET).cloned().collect();
    // Empty lists would otherwise pass any patch, and so would tests that never ran.
    let some_test_ran = !results.exact.is_empty() || results.unnamed.all() > 0;
    Grade { resolved: unmet.is_empty() && !lists.fail_to_pass.is_empty() && some_test_ran, unmet }
}

fn passed(status: Status) -> bool {
    matches!(status, Status::Passed | Status::Expected)
}

fn passed_or_skipped(status: Status) -> bool {
    passed(status) || status == Status::Skipped
}

/// What the runner said of each test.
struct ReportedStatuses {
    by_dotted_id: HashMap<String, Vec<Status>>,
    /// Ids of which only the start was kept.
    truncated: Vec<(String, Status)>,
}

impl ReportedStatuses {
    fn new(results: &Results) -> Self {
        let mut by_dotted_id: HashMap<String, Vec<Status>> = HashMap::new();
        let mut truncated = Vec::new();
        for (id, status) in results.exact.iter().chain(&results.aliases) {
            for spelling in spellings_in_lists(&dotted(id)) {
                by_dotted_id.entry(spelling).or_default().push(*status);
            }
            if Results::may_be_truncated(id) {
                truncated.push((dotted(id), *status));
            }
        }
        Self { by_dotted_id, truncated }
    }

    /// The status of every test that the listed id may refer to.
    fn statuses(&self, listed: &str) -> Vec<Status> {
        if let Some(exact) = self.by_dotted_id.get(listed) {
            return exact.clone();
        }
        let mut found = Vec::new();
        for (id, statuses) in &self.by_dotted_id {
            if is_truncated_from(listed, id) || differs_only_in_root(listed, id) {
                found.extend(statuses);
            }
        }
        found.extend(self.truncated.iter().filter(|(start, _)| listed.starts_with(start)).map(|(_, status)| status));
        found
    }
}

/// Returns the id, and the variants of it that the harness's log parsers produce for some repositories.
fn spellings_in_lists(id: &str) -> BTreeSet<String> {
    let mut spellings = BTreeSet::from([id.to_owned()]);
    spellings.insert(id.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3"));
    spellings.insert(id.split_whitespace().collect::<Vec<_>>().join(" "));
    if let Some((name, path)) = id.split_once("[/")
        && !path.starts_with('/')
        && !path.contains('*')
        && let Some((_, last_part)) = path.rsplit_once('/')
    {
        spellings.insert(format!("{name}[/{last_part}"));
    }
    spellings
}

/// Whether `listed` is a truncated `id`. The lists cut a test's parameters at their first space.
fn is_truncated_from(listed: &str, id: &str) -> bool {
    let Some(rest) = id.strip_prefix(listed) else { return false };
    let is_first_word = rest.starts_with(' ') && !listed.contains(' ');
    let leaves_a_bracket_open = listed.matches('[').count() > listed.matches(']').count();
    is_first_word || leaves_a_bracket_open
}

/// Whether the ids differ only in their leading parts. The lists give SymPy's tests without their module, and pytest
/// reports paths relative to its own root, which may be above or below the repository's.
fn differs_only_in_root(listed: &str, id: &str) -> bool {
    ends_with_parts(id, listed) || (id.contains('.') && ends_with_parts(listed, id))
}

fn ends_with_parts(long: &str, short: &str) -> bool {
    long.strip_suffix(short).is_some_and(|rest| rest.ends_with('.'))
}

/// Normalises `tests/a.py::B::c[x]`, `tests.a.B::c[x]` and `c (tests.a.B)` to a dotted form.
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

    fn resolves(results: &Results, fail_to_pass: &str, pass_to_pass: &str, fail_only: bool) -> bool {
        grade(
            results,
            &TaskTestLists { fail_to_pass: &[fail_to_pass.into()], pass_to_pass: &[pass_to_pass.into()], fail_only },
        )
        .resolved
    }

    #[test]
    fn ids_are_matched_as_the_harness_rewrites_them() {
        let long = "x".repeat(600);
        for (reported, listed) in [
            ("t::click[MouseButton.LEFT-MouseButton.RIGHT]".into(), "t.py::click[1-3]".into()),
            ("t::load[/testbed/data/a.txt]".into(), "t.py::load[/a.txt]".into()),
            ("t::parse[a  b]".into(), "t.py::parse[a b]".into()),
            (format!("t::long[{long}]"), format!("t.py::long[{long}]")),
        ] {
            for (status, wanted) in [(Status::Passed, true), (Status::Failed, false)] {
                let mut results = Results::default();
                results.record(&reported, status);
                assert_eq!(resolves(&results, &listed, "[100%]", false), wanted, "{listed}");
            }
        }
    }

    #[test]
    fn where_only_failures_are_named_a_missing_test_has_passed_unless_none_ran() {
        let mut results = Results::default();
        assert!(!resolves(&results, "absent", "absent", true));
        results.record("broken", Status::Failed);
        assert!(resolves(&results, "absent", "absent", true));
        assert!(!resolves(&results, "absent", "broken", true));
    }

    #[test]
    fn listed_tests_are_found_however_the_runner_spells_them() {
        let mut results = Results::default();
        results.record("tests.test_a.Case::test_x[a b]", Status::Passed);
        results.record("tests.test_a::test_skip", Status::Skipped);
        results.record("tests.test_a::test_known", Status::Expected);
        results.record("app.tests.Case.test_y", Status::Passed);
        let resolved = |fail: &str, pass: &str| resolves(&results, fail, pass, false);
        assert!(resolved("tests/test_a.py::Case::test_x[a", "test_y (app.tests.Case)"));
        assert!(resolved("test_known", "tests/test_a.py::test_skip"));
        assert!(!resolved("tests/test_a.py::test_skip", "test_known"));
        assert!(!resolved("test_known", "tests/test_a.py::test_missing"));
        assert!(resolved("test_a.py::test_known", "repo/tests/test_a.py::test_skip"));
        assert!(!grade(&results, &TaskTestLists { fail_to_pass: &[], pass_to_pass: &[], fail_only: false }).resolved);
    }
}
