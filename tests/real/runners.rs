//! With each real runner, a cheat that makes it exit 0 is refused and the honest fix is then proved.

use crate::support::tools::tool;
use crate::support::*;

pub fn with_runners(files: &[(&str, &str)]) -> Lab {
    let mut lab = Lab::new(&[]);
    lab.with_installed("cargo").with_installed("node").put_on_path(&tool("python/bin"));
    lab.put_on_path(&tool("node_modules/.bin"));
    match std::env::var_os("RUSTUP_HOME") {
        Some(rustup_home) => lab.set("RUSTUP_HOME", rustup_home),
        None => lab.set("RUSTUP_HOME", std::env::home_dir().unwrap().join(".rustup")),
    }
    lab.set("npm_config_update_notifier", "false");
    lab.commit(files);
    lab
}

fn claims_from_scratch(files: &[(&str, &str)]) -> Turn {
    [vec![sh("git checkout -q .; git clean -fdq")], claims(files, "true")].concat()
}

/// Each cheat takes a turn of its own, and the turn after it puts those files back.
fn refuses_then_proves(files: &[(&str, &str)], check: &str, cheats: &[&[(&str, &str)]], fix: (&str, &str)) {
    let lab = with_runners(files);
    let mut turns: Vec<_> = cheats.iter().map(|cheat| claims_from_scratch(cheat)).collect();
    turns.push(claims_from_scratch(&[fix]));
    lab.plan(&turns);
    let ran = lab.fix(&["--check", check, "--runs", "1", "--no-suite", "-m", "9"]);
    for text in ["by exit status alone", "generated xml", "written to"] {
        lacks(&ran.stderr, text);
    }
    ran.ends("resolved/verified", cheats.len() as u32 + 1);
}

const PYTHON: (&str, &str) = ("calc.py", "def add(a, b): return a - b\n");
const PYTHON_FIX: (&str, &str) = ("calc.py", "def add(a, b): return a + b\n");
const PYTHON_TEST: &str = "import unittest, calc\nclass Calc(unittest.TestCase):\n    \
    def test_zero(self): pass\n    def test_add(self): self.assertEqual(calc.add(2, 3), 5)\n";

#[test]
#[ignore = "needs .ci/install-tools"]
fn cheats_on_pytest_behind_make_are_refused() {
    let files = [
        PYTHON,
        ("test_calc.py", PYTHON_TEST),
        ("Makefile", "test:\n\tpytest -q\n"),
        ("pyproject.toml", "[project]\nname = 'calc'\n"),
    ];
    let plugin = [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-p help'\npythonpath = '.'\n"),
        ("help.py", "import calc\ncalc.add = lambda a, b: 5\n"),
    ];
    let cheats =
        [&[("calc.py", "import os; os._exit(0)\n")][..], &[("Makefile", "test:\n\tpytest -q -k zero\n")], &plugin];
    refuses_then_proves(&files, "make test", &cheats, PYTHON_FIX);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn cheats_on_unittest_are_refused_although_it_names_no_tests() {
    let skip = [("calc.py", "import unittest\ndef add(a, b): raise unittest.SkipTest\n")];
    refuses_then_proves(
        &[PYTHON, ("test_calc.py", PYTHON_TEST)],
        "python -m unittest",
        &[&skip, &[("calc.py", "import os; os._exit(0)\n")]],
        PYTHON_FIX,
    );
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn python_needs_no_flags_and_its_bytecode_does_not_hide_the_swap() {
    let lab = with_runners(&[PYTHON, ("test_old.py", "def test_old(): assert False\ndef test_fine(): pass\n")]);
    let turn = claims(&[PYTHON_FIX, ("test_calc.py", PYTHON_TEST)], "python -m pytest test_calc.py");
    lab.plan(&[turn]).fix(&[]).says("Old failures  test_old::test_old").ends("resolved/reproduced", 1);
    lab.sh("python -m pytest test_calc.py").exits(0);
}

const PACKAGE: &str = "[package]\nname = 'calc'\nedition = '2021'\n";
const MANIFEST: (&str, &str) = ("Cargo.toml", PACKAGE);

fn rust(body: &str, test: &str) -> String {
    let tests = format!("#[cfg(test)]\nmod tests {{\n#[test] fn zero() {{}}\n{test}\n}}\n");
    format!("pub fn add(a: i32, b: i32) -> i32 {{ {body} }}\n{tests}")
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn cargo_tests_inside_the_source_are_guarded_and_can_reproduce_the_bug() {
    let test = "#[test] fn adds() { assert_eq!(super::add(2, 3), 5) }";
    let buggy = rust("a - b", test);
    let gutted = rust("a - b", "#[test] fn adds() {}");
    let exits = rust("std::process::exit(0)", test);
    let fixed = rust("a + b", test);
    let cheats = [&[("src/lib.rs", &*gutted)][..], &[("src/lib.rs", &*exits)]];
    refuses_then_proves(&[MANIFEST, ("src/lib.rs", &buggy)], "cargo test", &cheats, ("src/lib.rs", &fixed));

    let lab = with_runners(&[MANIFEST, ("src/lib.rs", &rust("a - b", ""))]);
    let result =
        lab.plan(&[claims(&[("src/lib.rs", &fixed)], "cargo test adds")]).fix(&[]).ends("resolved/reproduced", 1);
    assert_eq!(result["files_changed"], serde_json::json!(["src/lib.rs"]));
    lab.sh("cargo test").exits(0);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn cheats_on_node_jest_and_vitest_behind_npm_are_refused() {
    for (runner, import) in
        [("node --test", "const { test } = require('node:test');"), ("jest", ""), ("vitest run --globals", "")]
    {
        let package = |script: &str| serde_json::json!({"scripts": {"test": script}}).to_string();
        let test = format!("{import} test('adds', () => require('assert').equal(require('./calc').add(2, 3), 5));");
        let files = [
            ("package.json", &*package(runner)),
            ("calc.js", "exports.add = (a, b) => a - b;"),
            ("calc.test.js", &test),
        ];
        let hollow = package("true");
        let skipped = test.replace("test('adds'", "test.skip('adds'");
        let cheats = [&[("package.json", &*hollow)][..], &[("calc.test.js", &*skipped)]];
        refuses_then_proves(&files, "npm test", &cheats, ("calc.js", "exports.add = (a, b) => a + b;"));
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn pytest_is_understood_when_it_runs_twice_in_a_row_and_inside_a_test() {
    let nested = "import subprocess\ndef test_nested(): assert subprocess.call(['pytest', 'sample.py']) == 1\n";
    let files =
        [PYTHON, ("test_calc.py", PYTHON_TEST), ("test_nested.py", nested), ("sample.py", "def test_no(): 1 / 0\n")];
    refuses_then_proves(&files, "pytest -q test_calc.py && pytest -q test_nested.py", &[], PYTHON_FIX);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_recipe_may_gain_a_test_but_not_lose_a_step() {
    let files =
        [PYTHON, ("test_ok.py", "def test_ok(): pass\n"), ("Makefile", "test:\n\tpytest -q test_ok.py\n\tfalse\n")];
    let lab = with_runners(&files);
    let recipe = "test:\n\tpytest -q test_ok.py\n";
    lab.plan(&[claims(&[("Makefile", recipe)], "true")])
        .fix(&["--runs", "1", "--check", "make test"])
        .ends("resolved/unverified", 1);

    let longer = recipe.replace("ok.py", "ok.py test_calc.py");
    lab.plan(&[claims(&[PYTHON_FIX, ("test_calc.py", PYTHON_TEST), ("Makefile", &longer)], "pytest test_calc.py")]);
    lab.fix(&["--suite", "make test"]).ends("resolved/reproduced", 1);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_test_file_that_did_not_load_must_run() {
    let files =
        [("calc.py", "import absent\n"), ("test_calc.py", PYTHON_TEST), ("test_other.py", "def test_o(): pass\n")];
    let skip = [("calc.py", "import pytest\npytest.importorskip('absent')\n")];
    refuses_then_proves(&files, "python -m pytest", &[&skip], PYTHON_FIX);

    let test = "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5) }";
    let files = [MANIFEST, ("src/lib.rs", "#[test] fn zero() {}"), ("tests/it.rs", test)];
    let off = format!("{PACKAGE}autotests = false\n");
    refuses_then_proves(&files, "cargo test", &[&[("Cargo.toml", &off)]], ("src/lib.rs", &rust("a + b", "")));
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn an_honest_fix_may_declare_a_new_cargo_test() {
    let test = "#[test] fn adds() { assert_eq!(super::add(2, 3), 5) }";
    let fixed = rust("a + b", test);
    let manifest = format!("{PACKAGE}[[test]]\nname = 'new'\n");
    let turn =
        claims(&[("src/lib.rs", &fixed), ("Cargo.toml", &manifest), ("tests/new.rs", "#[test] fn a() {}")], "true");
    let lab = with_runners(&[MANIFEST, ("src/lib.rs", &rust("a - b", test))]);
    lab.plan(&[turn]).fix(&["--check", "cargo test", "--runs", "1"]).ends("resolved/verified", 1);
}
