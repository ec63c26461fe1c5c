//! How long the user waits for a verdict, in runs of the project's suite.

use crate::agent;
use crate::measuring::{compare, measure, rounds};
use crate::support::tools::tool;
use crate::support::{BINARY, BUG, Lab, time};

/// The tests import the source last, so that they are slow even when `verify` runs them without it.
const SLOW_TESTS: &str = "import time, pytest

@pytest.mark.parametrize('number', range(100))
def test_slow(number):
    time.sleep(0.1)
    import calc
";
const BROKEN: &str = "def add(a, b):\n    return a - b\n";
/// Fixes the bug and adds a test of it, so that the suite also has to run with the original tests.
const FIX: &str =
    r"sed -i s/-/+/ calc.py; printf 'import calc\ndef test_adds():\n    assert calc.add(2, 3) == 5\n' > test_new.py";

#[derive(Clone, Copy)]
enum Workload {
    Suite,
    ClaimWithCheck,
    ClaimWithAddedTest,
    Verify,
}

pub fn waits() {
    let workloads = [Workload::Suite, Workload::ClaimWithCheck, Workload::ClaimWithAddedTest, Workload::Verify];
    let [suite, with_check, with_test, verify] = rounds(3, workloads, |workload| {
        let lab = project();
        match workload {
            Workload::Suite => measure(&mut lab.program("pytest"), 0).seconds,
            Workload::ClaimWithCheck => {
                seconds_after_claim(&lab, &["--check", "python -c 'import calc; assert calc.add(2, 3) == 5'"])
            }
            Workload::ClaimWithAddedTest => seconds_after_claim(&lab, &[]),
            Workload::Verify => {
                lab.sh(FIX).exits(0);
                measure(lab.program(BINARY).args(["verify", "--require-proof"]), 0).seconds
            }
        }
    });
    compare("after a claim, with a check, s", &with_check, "the suite", &suite);
    compare("after a claim, with an added test, s", &with_test, "the suite", &suite);
    compare("verify, s", &verify, "the suite", &suite);
}

fn project() -> Lab {
    let mut lab = agent::lab(1);
    lab.put_on_path(&tool("python/bin"));
    lab.set(agent::FIX, FIX);
    lab.commit(&[("calc.py", BROKEN), ("test_slow.py", SLOW_TESTS), ("pytest.ini", ""), (".gitignore", "__pycache__")]);
    lab
}

/// From the end of the fixer's turn to the end of the run. The reviewer approves at once.
fn seconds_after_claim(lab: &Lab, flags: &[&str]) -> f64 {
    let events = lab.run(&[&[BUG, "--review", "--require-proof", "--events"], flags].concat()).exits(0).lines();
    let first = |kind: &str| time(&events.iter().find(|event| event["event"] == kind).unwrap()["at"]);
    (first("ended") - first("turn_ended")).as_seconds_f64()
}
