//! What it costs to find a polluter, and to name suspects.

use crate::agent;
use crate::measuring::{compare, measure, print_median, rounds};
use crate::support::tools::tool;
use crate::support::{BUG, Lab, time};

const FILES: usize = 50;
const TESTS_PER_FILE: usize = 20;
/// Adds a line to `$LAB/runs` for each run of pytest, with its number of failures.
const COUNTS_RUNS: &str = "import os
def pytest_sessionfinish(session):
    print(session.testsfailed, file=open(os.environ['LAB'] + '/runs', 'a'))
";
const SHOP: &str = "CURRENCY = 'EUR'
def price(number):
    return number % 7
def total(count):
    cents = 0
    for number in range(count):
        cents += price(number)
    return cents
def with_voucher(cents):
    return cents // 100 * 90
";

/// A project with 1,000 tests, each of which sums `count` prices. The first test is `first_test`.
fn project(count: usize, first_test: &str) -> Lab {
    let mut lab = agent::lab(2);
    lab.put_on_path(&tool("python3.13/bin"));
    for file in 0..FILES {
        let mut tests =
            Vec::from_iter((0..TESTS_PER_FILE).map(|test| format!("def test_{test}(): shop.total({count})\n")));
        if file == 0 {
            tests[0] = format!("def test_first(): {first_test}\n");
        }
        lab.write(&format!("test_{file:02}.py"), format!("import shop\n{}", tests.concat()));
    }
    lab.commit(&[("shop.py", SHOP), ("conftest.py", COUNTS_RUNS), (".gitignore", "__pycache__\n")]);
    lab
}

pub fn polluter() {
    let mut counts = Vec::new();
    for file in [1, 17, 49] {
        let lab = project(0, "assert shop.CURRENCY == 'EUR'");
        lab.sh(&format!("sed -i \"s/test_7(): .*/test_7(): shop.CURRENCY = 'USD'/\" test_{file:02}.py")).exits(0);
        let result = lab.run(&["provoke", "--json", "--", "pytest", "-q"]).exits(0).lines().remove(0);
        assert_eq!(result["condition"]["polluter"], format!("test_{file:02}.py::test_7"));
        counts.push(lab.read("../runs").lines().skip_while(|failures| *failures == "0").skip(1).count() as f64);
    }
    print_median("runs after the failing order, at most", &[counts.into_iter().fold(0.0, f64::max)]);
}

pub fn suspects() {
    for (count, name) in [(0, "empty tests"), (50_000, "busy tests")] {
        let lab = project(count, "assert shop.with_voucher(1990) == 1791");
        let [ours, suite] = rounds(3, [true, false], |with_coverage| {
            if !with_coverage {
                return measure(lab.program("pytest").arg("-q"), 1).seconds;
            }
            let flags = [BUG, "-c", "pytest -q -k first", "--suite", "pytest -q", "-m", "2", "--events"];
            let events = lab.run(&flags).exits(1).lines();
            let first = |kind: &str| events.iter().find(|event| event["event"] == kind).unwrap();
            assert_eq!(first("suspects")["functions"][0]["name"], "with_voucher");
            (time(&first("suspects")["at"]) - time(&first("checked")["at"])).as_seconds_f64()
        });
        compare(&format!("suspects with {name}, s"), &ours, "the suite", &suite);
    }
}
