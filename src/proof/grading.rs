//! Matches test results to a SWE-bench task's lists, by the official harness's rules.

use std::collections::HashMap;

use crate::lab::runners::unittest_id;
use crate::model::bench::Grade;
use crate::model::results::{Results, Status};

pub fn grade(results: &Results, fail_to_pass: &[String], pass_to_pass: &[String]) -> Grade {
    let mut seen: HashMap<String, Vec<Status>> = HashMap::new();
    for (id, status) in results.exact.iter().chain(&results.aliases) {
        seen.entry(dotted(id)).or_default().push(*status);
    }
    let holds = |listed: &String, skip_is_fine: bool| {
        let good = |status: &Status| {
            matches!(status, Status::Passed | Status::Expected) || (skip_is_fine && *status == Status::Skipped)
        };
        let statuses = lookup(&seen, &dotted(listed));
        !statuses.is_empty() && statuses.iter().all(good)
    };
    let unmet =
        fail_to_pass.iter().filter(|id| !holds(id, false)).chain(pass_to_pass.iter().filter(|id| !holds(id, true)));
    let unmet: Vec<_> = unmet.take(20).cloned().collect();
    // Empty lists would otherwise pass any patch.
    Grade { resolved: unmet.is_empty() && !fail_to_pass.is_empty(), unmet }
}

fn lookup(seen: &HashMap<String, Vec<Status>>, listed: &str) -> Vec<Status> {
    if let Some(statuses) = seen.get(listed) {
        return statuses.clone();
    }
    // The lists cut parameters at their first space, and give SymPy's tests without their module. And pytest counts
    // paths from its own root, which may be above or below the repository's.
    let cut = listed.matches('[').count() > listed.matches(']').count();
    let ends_with = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.ends_with('.'));
    let fits = |id: &str| {
        (cut && id.starts_with(listed))
            || id.split(' ').next() == Some(listed)
            || ends_with(id, listed)
            || (id.contains('.') && ends_with(listed, id))
    };
    seen.iter().filter(|(id, _)| fits(id)).flat_map(|(_, statuses)| statuses.clone()).collect()
}

/// One spelling for `tests/a.py::B::c[x]`, `tests.a.B::c[x]` and `c (tests.a.B)`.
fn dotted(id: &str) -> String {
    let (name, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    unittest_id(id).unwrap_or_else(|| name.replace(".py::", ".").replace("::", ".").replace('/', ".") + parameters)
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
