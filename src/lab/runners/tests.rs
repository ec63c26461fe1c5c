//! Tests each parser on output recorded from the real runner. The project behind every recording has one test that
//! passes, one that fails and one that is skipped.

use std::fs;
use std::path::Path;

use proptest::prelude::*;

use super::setup::RunnerSetup;
use super::testing::{read_output, recorded_output, recorded_report, recording};
use super::{junit, runners, runs_tests};
use crate::model::results::{Results, Tally};
use crate::model::settings::CommandLine;
use crate::process::PathMapping;

fn read(name: &str) -> Option<Results> {
    match name.rsplit('.').next() {
        Some("txt") => recorded_output(name),
        Some("report") => recorded_report("playwright", name),
        Some("json") if name.starts_with("rspec") => recorded_report("rspec", name),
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
        ("pytest_reruns.xml", "test_calc::test_subtracts", 1),
        ("jest.txt", "calc.test.js::calc subtracts", 1),
        ("jest_unloaded.txt", "calc.test.js::calc subtracts", 1),
        ("vitest.txt", "calc.test.js::calc > subtracts", 1),
        ("vitest_unloaded.txt", "calc.test.js::calc > subtracts", 1),
        ("mocha.txt", "calc subtracts", 1),
        ("ava.txt", "subtracts", 1),
        ("playwright.report", "calc.spec.js > subtracts", 1),
        ("bun.txt", "calc.test.js::calc > subtracts", 1),
        ("deno.txt", "calc_test.ts::subtracts", 1),
        ("rspec.json", "spec/calc_spec.rb::calc subtracts", 1),
        ("rspec.txt", "spec/calc_spec.rb::calc subtracts", 1),
        ("minitest.txt", "CalcTest#test_subtracts", 1),
        ("minitest_verbose.txt", "CalcTest#test_subtracts", 1),
        ("test_unit.txt", "CalcTest#test_subtracts", 1),
        ("test_unit_verbose.txt", "CalcTest#test_subtracts", 1),
        ("phpunit.xml", "CalcTest::testSubtracts", 1),
        ("phpunit.txt", "CalcTest::testSubtracts", 1),
        // The failing test prints TAP, which must not count as results of the suite.
        ("ctest.txt", "subtracts", 1),
        ("dotnet.txt", "Calc.CalcTest.Subtracts", 1),
        ("dotnet_verbose.txt", "Calc.CalcTest.Subtracts", 1),
        ("maven.xml", "CalcTest::subtracts", 1),
        ("gradle.xml", "CalcTest::subtracts", 1),
    ] {
        let results = read(name).unwrap_or_else(|| panic!("{name} was not recognised"));
        assert_eq!(results.total(), Tally { passed: 1, failed: 1, skipped }, "{name}");
        assert_eq!(results.failing(), [failing], "{name}");
        assert!(!results.never_finished, "{name}");
        assert_eq!(results.unloaded.contains_key("b.test.js"), name.contains("unloaded"), "{name}");
    }
}

#[test]
fn tap_counts_assertions_and_tests_but_not_files() {
    let results = read("tap.txt").unwrap();
    assert_eq!(results.failing(), ["should be equal", "subtracts"]);
    assert!(results.unloaded.is_empty());
}

#[test]
fn the_outputs_of_any_two_runners_add_up() {
    let names = "pytest unittest cargo go node_tap node_spec jest vitest mocha bun deno rspec minitest_verbose test_unit \
        phpunit ctest dotnet";
    let output = |name| fs::read_to_string(recording(&format!("{name}.txt"))).unwrap();
    for first in names.split(' ') {
        for second in names.split(' ') {
            let total = read_output(&(output(first) + &output(second))).unwrap().total();
            assert!(total.passed >= 2 && total.failed == 2, "{first} and {second}: {total}");
        }
    }
}

#[test]
fn interleaved_output_is_parsed_per_package() {
    let output = fs::read_to_string(recording("jest.txt")).unwrap();
    let mixed: String = output.lines().map(|line| format!("packages/a test: {line}\n@shop/b:test: {line}\n")).collect();
    let results = read_output(&mixed).unwrap();
    assert_eq!(
        results.failing(),
        ["@shop/b::calc.test.js::calc subtracts", "packages/a::calc.test.js::calc subtracts"]
    );
    assert_eq!(results.total(), Tally { passed: 2, failed: 2, skipped: 2 });
}

#[test]
fn half_a_surrogate_pair_does_not_lose_jests_report() {
    let case = r#"{"fullName": "odd \udf06", "status": "passed", "title": "\udf06"}"#;
    let json = format!(r#"{{"testResults": [{{"name": "a.js", "assertionResults": [{case}]}}]}}"#);
    let mut results = Results::default();
    let jest = runners().find(|runner| runner.name == "jest").unwrap();
    assert!((jest.read_report)(&mut json.as_bytes(), Path::new(""), &mut results));
    assert_eq!(results.total().passed, 1);
}

#[test]
fn an_early_exit_or_an_import_error_is_not_a_test() {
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
fn a_disabled_test_has_not_passed() {
    let xml = r#"<testsuite><testcase name="a" status="run"/><testcase name="b" status="disabled"/></testsuite>"#;
    let mut results = Results::default();
    assert!(junit::read(&mut xml.as_bytes(), Path::new(""), &mut results));
    assert_eq!(results.total(), Tally { passed: 1, failed: 0, skipped: 1 });
}

#[test]
fn the_details_of_a_failure_do_not_rename_test_units_later_tests() {
    let recorded = fs::read_to_string(recording("test_unit_verbose.txt")).unwrap();
    let output =
        recorded.replace("<3>\n", "<3>\n\ndiff:\n").replace(": (0.004390)\n", ": (0.004390)\n  test_zero:\t.: (0.1)\n");
    assert!(read_output(&output).unwrap().groups.contains_key("CalcTest#test_zero"));
}

/// The command line and `PYTEST_ADDOPTS` that a suite is run with, in a project with these settings for pytest.
fn prepared(line: &str, pytest_ini: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("pytest.ini"), pytest_ini).unwrap();
    let mut setup =
        RunnerSetup::new(&CommandLine::Shell(line.into()), folder.path(), folder.path(), &PathMapping::default());
    for runner in runners() {
        (runner.configure)(&mut setup).unwrap();
        (runner.fix_order)(&mut setup);
    }
    format!("{} {}", setup.command(), setup.variable("PYTEST_ADDOPTS"))
}

#[test]
fn a_suite_is_kept_from_asking_questions_and_from_shuffling_anew() {
    for (line, pytest_ini, wanted) in [
        ("python manage.py test -v 2", "", "manage.py test --noinput -v 2"),
        ("pytest", "", "-p no:randomly"),
        ("pytest", "addopts = --randomly-dont-reset-seed", "--randomly-seed=1"),
        ("pytest --random-order", "", "--random-order-seed=1"),
        ("go test -shuffle=on ./...", "", "./... '-shuffle=1'"),
    ] {
        let prepared = prepared(line, pytest_ini);
        assert!(prepared.contains(wanted), "{prepared}");
    }
    assert!(!prepared("pytest", "addopts = --randomly-seed=7").contains("randomly"));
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
        text in "(test |ok |not ok |--- |PASS: |Ran |running |result: |4294967295 | passed| tests| \\.\\.\\. |FAIL: |OK|FAIL | passing \\(|1\\) |  ● |Tests: | total|bun test v|\\(pass\\) |1/1 Test #1: | sec| examples, | failures|[()#✔▶ é1\n])*",
    ) {
        let named = read_output(&text).map_or(0, |results| results.exact.len());
        prop_assert!(named <= text.lines().count());
    }
}
