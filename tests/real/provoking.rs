//! Each kind of condition, on real runtimes and runners.

use serde_json::Value;

use super::runners::with_runners;
use crate::support::tools::tool;
use crate::support::*;

/// The folders of the oldest and the newest Python that the hooks support.
pub const PYTHONS: [&str; 2] = ["python3.9/bin", "python3.13/bin"];

const WALLET: &str = "class Wallet:
    balance = 100
    def spend(self, amount):
        if self.balance < amount:
            return False
        left = self.balance - amount
        self.balance = left
        return True
";
const TEST_WALLET: &str = "import threading
from wallet import Wallet
def test_no_overdraft():
    for _ in range(20):
        wallet, paid = Wallet(), []
        threads = [threading.Thread(target=lambda: paid.append(wallet.spend(100))) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        assert paid.count(True) == 1
";

pub fn with_python(folder: &str, files: &[(&str, &str)]) -> Lab {
    let mut lab = with_runners(files);
    lab.put_on_path(&tool(folder));
    lab.commit(&[(".gitignore", "__pycache__\n.pytest_cache\n.coverage\n")]);
    lab
}

/// Provokes `check`, and makes sure that the command which is printed fails too. Returns the condition.
#[track_caller]
fn finds(lab: &Lab, check: &str, kind: &str) -> Value {
    let ran = lab.run(&["provoke", "--json", "--max-time", "10m", "-c", check]).exits(0);
    let condition = ran.lines()[0]["condition"].clone();
    assert_eq!(condition["kind"], kind, "{}", ran.stderr);
    assert!((0..30).any(|_| lab.sh(condition["command"].as_str().unwrap()).code != 0), "{condition}");
    assert_eq!(lab.git("status --porcelain --untracked-files=no"), "");
    condition
}

fn under(lab: &Lab, condition: &str, check: &str) -> Ran {
    lab.run(&["provoke", "--under", condition, "-c", check])
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn delays_show_a_race_between_python_threads_and_its_fix_is_proved() {
    for python in PYTHONS {
        // pytest-cov would take the trace function, and then fail the run for what it could not see.
        let settings = "[pytest]\naddopts = --cov=wallet --cov-fail-under=80\n";
        let lab =
            with_python(python, &[("wallet.py", WALLET), ("test_wallet.py", TEST_WALLET), ("pytest.ini", settings)]);
        let locked = format!(
            "import threading\n{}    lock = threading.Lock()\n    def spend(self, amount):\n        \
             with self.lock: return self._spend(amount)\n",
            WALLET.replace("def spend", "def _spend")
        );
        lab.write("wallet.py", locked);
        let result =
            lab.run(&["verify", "--json", "--provoke", "--no-suite", "-c", "pytest -q"]).ends("resolved/verified", 0);
        assert_eq!(result["condition"]["kind"], "delays");
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_thread_that_makes_many_calls_sleeps_only_a_little() {
    // The sleeps are counted, and not timed, so that the test holds on a busy machine.
    let program = "import threading, daveloop_threads
slept = []
daveloop_threads.Sleeper.clock = (lambda: sum(slept), slept.append)
def step(): return 1
def work():
    for _ in range(20000): step()
thread = threading.Thread(target=work); thread.start(); thread.join()
assert 0.02 < sum(slept) < 0.1, sum(slept)
";
    for python in PYTHONS {
        under(&with_python(python, &[("loop.py", program)]), "delays=long", "python loop.py").exits(0);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn delays_leave_sound_programs_sound() {
    // Before 3.11, a trace function can undo another thread's assignment to a closure's variable.
    let program = "import sys, threading
from unittest import mock
sys.setswitchinterval(0.00001)
def main():
    total, lock = 0, threading.Lock()
    def add():
        nonlocal total
        with lock: total += 1
    threads = [threading.Thread(target=lambda: [add() for _ in range(3000)]) for _ in range(4)]
    with mock.patch('random.Random'), mock.patch('time.sleep'):
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    assert total == 12000, total
main()
";
    for python in PYTHONS {
        let lab = with_python(python, &[("main.py", program)]);
        under(&lab, "delays=short", "python main.py").exits(0).never_says("Error");
        under(&lab, "delays=short", "coverage run --include=./main.py main.py && coverage report --fail-under=100")
            .exits(0);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_change_that_only_moves_the_bug_to_another_hash_seed_is_refused() {
    let source = |prefix: &str| format!("def first(): return next(iter({{'{prefix}%d' % n for n in range(8)}}))[-1]\n");
    let mut lab = with_python(
        PYTHONS[1],
        &[("shop.py", &source("item")), ("check.py", "import shop; assert shop.first() != '0'")],
    );
    lab.set("PYTHONDONTWRITEBYTECODE", "1");
    // Plain runs get a seed with which they pass, as in a project that pins it.
    let passes = |lab: &Lab, seed: u32| under(lab, &format!("hash_seed={seed}"), "python check.py").code == 0;
    let failing_seed = (1..).find(|seed| !passes(&lab, *seed)).unwrap();
    let passing_seeds: Vec<_> = (1..8).filter(|seed| passes(&lab, *seed)).collect();
    (0..).find(|number| passes(lab.write("shop.py", source(&format!("entry{number}-"))), failing_seed));
    let pinned = passing_seeds.into_iter().find(|seed| passes(&lab, *seed)).unwrap();
    lab.set("PYTHONHASHSEED", pinned.to_string());
    lab.run(&["verify", "--json", "--provoke", "-c", "python check.py"]).says("This run had").ends("refused", 0);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn the_hooks_keep_the_users_sitecustomize_pythonpath_and_node_options() {
    let program = "import sys, threading, helper, sitecustomize
thread = threading.Thread(target=lambda: print(sitecustomize.OWNER, 'traced:', sys.gettrace() is not None))
thread.start()
";
    let files = [("own/sitecustomize.py", "OWNER = 'user'\n"), ("own/helper.py", ""), ("main.py", program)];
    for python in PYTHONS {
        let mut lab = with_python(python, &files);
        under(&lab, "delays=short", "PYTHONPATH=\"$PWD/own\" python main.py").exits(0).says("user traced: True");
        lab.set("PYTHONPATH", "own");
        under(&lab, "delays=short", "python main.py").exits(0).says("user traced: True");
    }
    let program = "console.log(globalThis.owner, require('util').types.isProxy(require('fs').readFile))";
    let mut lab = with_runners(&[("own.js", "globalThis.owner = 'user'"), ("main.js", program)]);
    under(&lab, "delays=io", "NODE_OPTIONS='--require ./own.js' node main.js").exits(0).says("user true");
    lab.set("NODE_OPTIONS", "--require ./own.js");
    under(&lab, "delays=io", "node main.js").exits(0).says("user true");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn late_answers_show_a_race_in_node() {
    let program = "import { readFile } from 'node:fs/promises';
let shown;
const search = async (file) => { shown = await readFile(file, 'utf8'); };
for (let round = 0; round < 5; round++) {
  const first = search('old.txt');
  await new Promise((done) => setTimeout(done, 30));
  await Promise.all([first, search('new.txt')]);
  if (shown !== 'new') process.exit(1);
}";
    finds(&with_runners(&[("old.txt", "old"), ("new.txt", "new"), ("check.mjs", program)]), "node check.mjs", "delays");
}

fn polluted_suite(polluter_file: &str) -> Vec<(&str, String)> {
    let case = |body: &str| format!("import unittest, shop\nclass Shop(unittest.TestCase):\n{body}");
    let fine: String = (0..20).map(|number| format!("    def test_fine_{number}(self): pass\n")).collect();
    vec![
        ("shop.py", "CURRENCY = 'EUR'\n".into()),
        ("test_m.py", case("    def test_euros(self): self.assertEqual(shop.CURRENCY, 'EUR')\n")),
        (polluter_file, case(&format!("{fine}    def test_dollars(self): shop.CURRENCY = 'USD'\n"))),
    ]
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn the_polluter_is_found_with_pytest_and_unittest_also_if_the_usual_order_fails() {
    for (python, check, file, wanted) in [
        (PYTHONS[0], "python -m unittest", "test_z.py", "test_z.Shop.test_dollars"),
        (PYTHONS[1], "python -m unittest", "test_a.py", "test_a.Shop.test_dollars"),
        (PYTHONS[0], "pytest -q", "test_a.py", "test_a.py::Shop::test_dollars"),
        (PYTHONS[1], "pytest -q -n 1", "test_z.py", "test_z.py::Shop::test_dollars"),
    ] {
        let files = polluted_suite(file);
        let lab = with_python(python, &Vec::from_iter(files.iter().map(|(path, text)| (*path, text.as_str()))));
        let condition = finds(&lab, check, "order");
        assert_eq!(condition["polluter"], wanted);
        // Renaming the polluter must not look like a fix.
        lab.sh(&format!("sed -i s/test_dollars/test_other/ {file}")).exits(0);
        lab.sh(condition["command"].as_str().unwrap()).says("which was not found").never_says("1 passed");
    }
}

#[test]
#[ignore = "needs .ci/install-tools, RSpec and CMake"]
fn every_runner_that_can_shuffle_shows_a_test_that_depends_on_the_order() {
    let javascript = "let state = 0; it('reads', () => expect(state).toBe(0)); it('writes', () => { state = 1; });";
    let rust = "use std::sync::atomic::{AtomicBool, Ordering::SeqCst};\nstatic STATE: AtomicBool = AtomicBool::new(false);\n\
        #[test] fn reads() { assert!(!STATE.load(SeqCst)) }\n#[test] fn writes() { STATE.store(true, SeqCst) }\n";
    let rspec = "describe('shop') { it('reads') { expect($state).to be_nil }; it('writes') { $state = 1 } }\n";
    let cmake = "cmake_minimum_required(VERSION 3.10)\nproject(shop NONE)\nenable_testing()\n\
        add_test(reads test ! -e state)\nadd_test(writes touch state)\n";
    let package = ("package.json", "{}");
    for (program, check, files) in [
        ("node", "jest", &[package, ("a.test.js", javascript)][..]),
        ("node", "vitest --globals", &[package, ("a.test.js", javascript)]),
        (
            "cargo",
            "cargo test --lib",
            &[("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"), ("src/lib.rs", rust)],
        ),
        ("rspec", "rspec", &[("spec/a_spec.rb", rspec)]),
        (
            "ctest",
            "cmake -B build && rm -rf build/state build/Testing && ctest --test-dir build",
            &[("CMakeLists.txt", cmake)],
        ),
    ] {
        let mut lab = with_runners(files);
        lab.with_installed(program).set("RUST_TEST_THREADS", "1");
        under(&lab, "time_zone=UTC", check).exits(0);
        let failure = (1..=30).map(|seed| under(&lab, &format!("order={seed}"), check)).find(|ran| ran.code != 0);
        assert!(failure.is_some_and(|ran| ran.stdout.to_lowercase().contains("reads")), "{check}");
    }
}

#[test]
#[ignore = "needs Go"]
fn go_shows_an_order_with_its_seed_and_a_race_with_its_detector() {
    let module = ("go.mod", "module shop\ngo 1.18\n");
    let polluted = "package shop\nimport \"testing\"\nvar state int\n\
        func TestReads(t *testing.T) { if state != 0 { t.Fail() } }\nfunc TestWrites(t *testing.T) { state = 1 }\n";
    let mut lab = with_runners(&[module, ("a_test.go", polluted)]);
    finds(lab.with_installed("go"), "go test ./...", "order");

    let racy = "package shop\nimport \"testing\"\nfunc TestCounts(t *testing.T) {\n\
        count, done := 0, make(chan bool)\ngo func() { count++; done <- true }()\ncount++\n<-done\n}\n";
    finds(lab.commit(&[("a_test.go", racy)]), "go test ./...", "race_detector");
}

#[test]
#[ignore = "needs .ci/install-tools, Linux and two processors"]
fn a_hash_seed_a_time_zone_a_locale_and_a_lack_of_processors_are_each_found() {
    for (kind, program) in [
        ("hash_seed", "assert next(iter({'tea', 'milk', 'rice', 'oats', 'figs'})) != 'tea'"),
        ("time_zone", "import datetime; assert datetime.datetime.fromtimestamp(1767182400).day == 31"),
        ("locale", "assert open('menu.txt').read() == 'caf\\xe9'"),
        ("load", "import os; assert len(os.sched_getaffinity(0)) > 1"),
    ] {
        let mut lab = with_python(PYTHONS[1], &[("check.py", program), ("menu.txt", "café")]);
        lab.set("LANG", "C.UTF-8");
        finds(&lab, "python check.py", kind);
    }
}
