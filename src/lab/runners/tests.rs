//! Each reader, on output recorded from the real runner. The project behind every recording has one test that passes,
//! one that fails and one that is skipped.

use std::path::Path;

use proptest::prelude::*;

use super::testing::{read_output, recorded_output, recorded_report};
use super::{junit, runs_tests};
use crate::model::results::{Results, Tally};
use crate::model::settings::CommandLine;

fn read(name: &str) -> Option<Results> {
    match name.rsplit('.').next() {
        Some("txt") => recorded_output(name),
        Some("json") => recorded_report("jest", name),
        _ => recorded_report("maven", name),
    }
}

#[test]
fn every_runner_gives_its_counts_and_names_its_failure() {
    for (name, failing, skipped) in [
        ("pytest.xml", "test_calc::test_subtracts", 1),
        ("pytest.txt", "test_calc.py::test_subtracts", 1),
        ("unittest.txt", "test_calc.Calc.test_subtracts", 1),
        ("unittest_verbose.txt", "test_calc.Calc.test_subtracts", 1),
        ("cargo.txt", "subtracts", 1),
        ("cargo_quiet.txt", "subtracts", 1),
        // nextest leaves ignored tests out of its report.
        ("nextest.xml", "calc::subtracts", 0),
        ("go.txt", "calc::TestSubtracts", 1),
        ("go_json.txt", "calc::TestSubtracts", 1),
        ("node_tap.txt", "subtracts", 1),
        ("node_spec.txt", "subtracts", 1),
        ("jest.json", "calc.test.js::calc subtracts", 1),
        ("vitest.xml", "calc.test.js::calc > subtracts", 1),
        ("maven.xml", "CalcTest::subtracts", 1),
        ("gradle.xml", "CalcTest::subtracts", 1),
    ] {
        let results = read(name).unwrap_or_else(|| panic!("{name} was not recognised"));
        assert_eq!(results.total(), Tally { passed: 1, failed: 1, skipped }, "{name}");
        assert_eq!(results.failing(), [failing], "{name}");
        assert!(!results.cut_short, "{name}");
    }
}

#[test]
fn an_early_exit_or_an_import_error_is_no_test() {
    for name in ["cargo_exit_zero.txt", "node_exit_zero.txt", "pytest_import_error.xml"] {
        assert_eq!(read(name).map(|results| results.total()), Some(Tally::default()), "{name}");
    }
}

#[test]
fn a_test_may_be_named_like_its_module_but_not_like_its_file() {
    let case = |name| format!("<testcase classname='{name}' name='{name}'><failure/></testcase>");
    let xml = format!("<testsuite>{}{}</testsuite>", case("test_add"), case("a.test.js"));
    let mut results = Results::default();
    assert!(junit::read(&mut xml.as_bytes(), Path::new(""), &mut results));
    assert_eq!(results.failing(), ["test_add::test_add"]);
}

#[test]
fn only_a_plain_runner_is_expected_to_report() {
    let plain = ["pytest -q", "A=1 python3 -m unittest", "uv run pytest", "cargo test", "npx jest"];
    let unknown = ["docker run app pytest", "cargo test --no-run", "pytest > log", "python app.py", "make test"];
    for line in plain.iter().chain(&unknown) {
        assert_eq!(runs_tests(&CommandLine::Shell((*line).into())), plain.contains(line), "{line}");
    }
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn no_output_can_crash_a_reader(
        text in "(test |ok |not ok |--- |PASS: |Ran |running |result: |4294967295 | passed| tests| \\.\\.\\. |FAIL: |OK|[()#✔▶ é1\n])*",
    ) {
        let named = read_output(&text).map_or(0, |results| results.exact.len());
        prop_assert!(named <= text.lines().count());
    }
}
