//! With each real runner and no flag, a regression is caught beside a test that has always failed.
//!
//! Every project has a wrong `add`, a right `mul` with a test named `multiplies`, and an old failure.

use super::runners::with_runners;
use crate::support::*;

/// A source file, and how its two functions are spelt.
struct Source {
    path: &'static str,
    /// `ADD` and `MUL` stand for the operators.
    template: &'static str,
}

impl Source {
    fn with(&self, add: &str, mul: &str) -> String {
        self.template.replace("ADD", add).replace("MUL", mul)
    }
}

/// The first claim mends `add` and breaks `mul`. The second is right.
fn catches_a_regression(program: &str, source: Source, files: &[(&str, &str)]) {
    let mut lab = with_runners(files);
    if !program.is_empty() {
        lab.with_installed(program);
    }
    lab.commit(&[(source.path, &source.with("-", "*"))]);
    let turn = |mul| claims(&[(source.path, &source.with("+", mul))], "none (it is plain to see)");
    let ran = lab.plan(&[turn("-"), turn("*")]).fix(&["-m", "2"]).says("Old failure");
    let result = ran.ends("resolved/unverified", 2);
    assert_eq!(result["suite"], "held");
    contains(lab.prompt(2).to_lowercase(), "multiplies (fails)");
}

const JAVASCRIPT: Source =
    Source { path: "calc.js", template: "exports.add = (a, b) => a ADD b;\nexports.mul = (a, b) => a MUL b;\n" };
const SPEC: &str = "it('multiplies', () => require('assert').equal(require('../calc').mul(2, 3), 6));\n\
    it('is old', () => { throw new Error('old'); });\n";

fn package(script: &str) -> String {
    serde_json::json!({"scripts": {"test": script}}).to_string()
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn mocha_is_read_whatever_its_reporter_and_without_the_hook() {
    for script in ["mocha --reporter dot", "mocha --parallel", "NODE_OPTIONS= mocha"] {
        catches_a_regression("", JAVASCRIPT, &[("package.json", &package(script)), ("test/calc.js", SPEC)]);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn jest_and_vitest_are_read_without_the_hook() {
    for script in ["NODE_OPTIONS= jest", "NODE_OPTIONS= vitest --globals"] {
        catches_a_regression("", JAVASCRIPT, &[("package.json", &package(script)), ("test/calc.test.js", SPEC)]);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn one_runners_report_does_not_hide_anothers_output() {
    let files = [
        ("package.json", &*package("jest && node --test other/calc.js")),
        ("test/fine.test.js", "it('is fine', () => {});"),
        ("other/calc.js", &format!("const {{ it }} = require('node:test');\n{SPEC}")),
    ];
    catches_a_regression("", JAVASCRIPT, &files);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn every_member_of_an_npm_workspace_is_tested() {
    let files = [
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("packages/a/package.json", &package("mocha")),
        ("packages/a/test/a.js", "it('is fine', () => {});"),
        ("packages/b/package.json", &package("mocha")),
        ("packages/b/test/calc.js", SPEC),
    ];
    catches_a_regression("", Source { path: "packages/b/calc.js", ..JAVASCRIPT }, &files);
}

#[test]
#[ignore = "needs RSpec"]
fn rspec_is_detected_and_read_with_or_without_a_report_of_the_users() {
    let spec = "require 'calc'\ndescribe 'calc' do\n  it('multiplies') { expect(mul(2, 3)).to eq 6 }\n  it('is old') { raise }\nend\n";
    for options in ["--format documentation\n", "--format progress\n--format html --out ../report.html\n"] {
        let source = Source { path: "lib/calc.rb", template: "def add(a, b) = a ADD b\ndef mul(a, b) = a MUL b\n" };
        catches_a_regression("rspec", source, &[(".rspec", options), ("spec/calc_spec.rb", spec)]);
    }
}

#[test]
#[ignore = "needs CMake"]
fn ctest_is_built_for_each_tree_and_make_does_not_stand_in() {
    let recipe = "cmake_minimum_required(VERSION 3.10)\nproject(calc C)\nenable_testing()\n\
        add_executable(mul tests/mul.c calc.c)\nadd_test(NAME multiplies COMMAND mul)\nadd_test(NAME old COMMAND false)\n";
    let files = [
        ("CMakeLists.txt", recipe),
        ("Makefile", "test:\n\ttrue\n"),
        ("tests/mul.c", "int mul(int, int);\nint main(void) { return mul(2, 3) != 6; }\n"),
    ];
    let template = "int add(int a, int b) { return a ADD b; }\nint mul(int a, int b) { return a MUL b; }\n";
    catches_a_regression("ctest", Source { path: "calc.c", template }, &files);
}

#[test]
#[ignore = "needs Go"]
fn a_go_workspace_is_tested_with_the_flags_that_the_user_saved() {
    let test = "//go:build slow\n\npackage calc\nimport \"testing\"\n\
        func TestMultiplies(t *testing.T) { if Mul(2, 3) != 6 { t.Fail() } }\nfunc TestOld(t *testing.T) { t.Fail() }\n";
    let files = [
        ("go.work", "go 1.18\nuse ./calc\n"),
        ("calc/go.mod", "module calc\ngo 1.18\n"),
        ("calc/calc_test.go", test),
        ("../home/.config/go/env", "GOFLAGS=-tags=slow\n"),
    ];
    let template =
        "package calc\nfunc Add(a, b int) int { return a ADD b }\nfunc Mul(a, b int) int { return a MUL b }\n";
    catches_a_regression("go", Source { path: "calc/calc.go", template }, &files);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn every_member_of_a_cargo_workspace_is_tested() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[workspace]\nmembers = ['calc']\n"),
        ("src/lib.rs", "#[test] fn old() { panic!() }"),
        ("calc/Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
        ("calc/tests/mul.rs", "#[test] fn multiplies() { assert_eq!(calc::mul(2, 3), 6) }"),
    ];
    let template = "pub fn add(a: i32, b: i32) -> i32 { a ADD b }\npub fn mul(a: i32, b: i32) -> i32 { a MUL b }\n";
    catches_a_regression("", Source { path: "calc/src/lib.rs", template }, &files);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn pytest_runs_past_a_file_that_does_not_load_whatever_its_options() {
    for options in ["", "-p no:junitxml", "--junitxml=../report.xml"] {
        let files = [
            ("pytest.ini", &*format!("[pytest]\naddopts = {options}\n")),
            ("test_old.py", "import absent\n"),
            ("test_calc.py", "import calc\ndef test_multiplies(): assert calc.mul(2, 3) == 6\n"),
        ];
        let template = "def add(a, b): return a ADD b\ndef mul(a, b): return a MUL b\n";
        catches_a_regression("", Source { path: "calc.py", template }, &files);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_mistyped_pytest_check_starts_no_run_but_a_test_that_cannot_load_does() {
    let lab = with_runners(&[("test_sum.py", "def test_sum(): assert False\n"), ("test_old.py", "import absent\n")]);
    lab.plan(&[give_up()]);
    for typo in ["test_smu.py", "test_sum.py::test_smu", "test_sum.py -k smu"] {
        lab.run(&["--check", &format!("pytest {typo}")]).exits(2).says("finds no test to run");
    }
    lab.fix(&["--check", "pytest test_new.py"]).ends("blocked", 1);
    let ran = lab.run(&["--json", "--no-suite", "--", "pytest", "test_old.py::test_old"]);
    ran.says("No module named 'absent'").ends("blocked", 1);
}
