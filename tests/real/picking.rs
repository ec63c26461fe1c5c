//! With each real runner that can pick tests, only the new test is repeated. A runner that shuffles keeps one order.

use super::runners::with_runners;
use crate::support::*;

/// Verifies a change that fixes `source` and adds a test. The project's old test adds a line to `$LAB/runs`.
fn repeats_only_the_new_test(program: &str, files: &[(&str, &str)], source: (&str, &str), new_test: (&str, &str)) {
    let mut lab = with_runners(files);
    if !program.is_empty() {
        lab.with_installed(program);
    }
    lab.commit(&[(source.0, &source.1.replace("OP", "-"))]);
    lab.write(source.0, source.1.replace("OP", "+")).write(new_test.0, new_test.1);
    let ran = lab.run(&["verify", "--json", "--no-isolate"]).says("passed 4 times in a row");
    assert_eq!(ran.ends("resolved/reproduced", 0)["suite"], "held");
    // These are the baseline, the original tests and the whole change.
    assert_eq!(lab.read("../runs").lines().count(), 3, "{files:?}");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn pytest_and_unittest_pick_the_new_test() {
    let header = "import os, unittest, calc\nclass Calc(unittest.TestCase):\n";
    let old = format!("{header}    def test_old(self): os.system('echo >> $LAB/runs')\n");
    let new = format!("{header}    def test_adds(self): self.assertEqual(calc.add(2, 3), 5)\n");
    for suite in ["pytest -q", "python -m unittest discover -v"] {
        let files = [("test_old.py", &*old), ("daveloop.toml", &format!("suite = '{suite}'"))];
        repeats_only_the_new_test("", &files, ("calc.py", "def add(a, b): return a OP b\n"), ("test_new.py", &new));
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn jest_vitest_and_mocha_pick_the_new_test_behind_npm() {
    let old = "it('is old', () => require('fs').appendFileSync(process.env.LAB + '/runs', '\\n'));";
    let new = "describe('calc', () => { it('adds (2 + 3)', () => require('assert').equal(require('../calc').add(2, 3), 5)); });";
    for script in ["jest --randomize", "vitest --globals --sequence.shuffle", "mocha"] {
        let package = serde_json::json!({"scripts": {"test": script}}).to_string();
        let files = [("package.json", &*package), ("test/old.test.js", old)];
        repeats_only_the_new_test(
            "",
            &files,
            ("calc.js", "exports.add = (a, b) => a OP b;\n"),
            ("test/new.test.js", new),
        );
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn cargo_picks_the_new_test() {
    let old =
        r#"#[test] fn old() { std::process::Command::new("sh").args(["-c", "echo >> $LAB/runs"]).status().unwrap(); }"#;
    let files = [
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
        (".gitignore", "Cargo.lock"),
        ("tests/old.rs", old),
    ];
    let source = ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 { a OP b }\n");
    repeats_only_the_new_test(
        "",
        &files,
        source,
        ("tests/new.rs", "#[test] fn adds() { assert_eq!(calc::add(2, 3), 5) }"),
    );
}

#[test]
#[ignore = "needs Go"]
fn go_picks_the_new_test() {
    let old = "package calc\nimport (\"os/exec\"; \"testing\")\n\
        func TestOld(t *testing.T) { exec.Command(\"sh\", \"-c\", \"echo >> $LAB/runs\").Run() }\n";
    let new = "package calc\nimport \"testing\"\n\
        func TestAdds(t *testing.T) { t.Run(\"two\", func(t *testing.T) { if Add(2, 3) != 5 { t.Fail() } }) }\n";
    let files = [
        ("go.mod", "module calc\ngo 1.18\n"),
        ("old_test.go", old),
        ("daveloop.toml", "suite = 'go test -shuffle=on ./...'"),
    ];
    let source = ("calc.go", "package calc\nfunc Add(a, b int) int { return a OP b }\n");
    repeats_only_the_new_test("go", &files, source, ("new_test.go", new));
}

#[test]
#[ignore = "needs RSpec"]
fn rspec_picks_the_new_test() {
    let files = [
        (".rspec", "--order rand\n"),
        ("spec/old_spec.rb", "describe('old') { it('runs') { `echo >> $LAB/runs` } }\n"),
    ];
    let new = "require 'calc'\ndescribe('calc') { it('adds two') { expect(add(2, 3)).to eq 5 } }\n";
    repeats_only_the_new_test("rspec", &files, ("lib/calc.rb", "def add(a, b) = a OP b\n"), ("spec/new_spec.rb", new));
}

#[test]
#[ignore = "needs CMake"]
fn ctest_picks_the_new_test() {
    let recipe = "cmake_minimum_required(VERSION 3.10)\nproject(calc NONE)\nenable_testing()\nfile(GLOB tests tests/*.sh)\n\
        foreach(test ${tests})\nget_filename_component(name ${test} NAME_WE)\n\
        add_test(NAME ${name} COMMAND sh ${test} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\nendforeach()\n";
    let files = [("CMakeLists.txt", recipe), ("tests/old.sh", "echo >> $LAB/runs\n")];
    repeats_only_the_new_test(
        "ctest",
        &files,
        ("calc.sh", "add() { echo $(($1 OP $2)); }\n"),
        ("tests/adds.sh", PROBE),
    );
}

/// Verifies a change to a project whose tests write their numbers to `$LAB/order`. Every run must have the same order.
fn keeps_one_order(program: &str, files: &[(&str, &str)]) {
    let mut lab = with_runners(files);
    if !program.is_empty() {
        lab.with_installed(program);
    }
    lab.write("calc.sh", FIXED).run(&["verify", "--no-isolate"]).exits(0);
    let order = lab.read("../order");
    let numbers: Vec<_> = order.lines().collect();
    assert_eq!((numbers.len(), &numbers[..10]), (20, &numbers[10..]), "{files:?}");
}

#[test]
#[ignore = "needs .ci/install-tools and RSpec"]
fn a_suite_that_shuffles_has_one_order_with_and_without_the_change() {
    let spec = "for (let n = 0; n < 10; n++) it(`t${n}`, () => require('fs').appendFileSync(process.env.LAB + '/order', `${n}\\n`));";
    for script in ["jest --randomize", "vitest --globals --sequence.shuffle"] {
        let package = serde_json::json!({"scripts": {"test": script}}).to_string();
        keeps_one_order("", &[("package.json", &package), ("a.test.js", spec)]);
    }
    let spec = "describe('a') { 10.times { |n| it(\"t#{n}\") { `echo #{n} >> $LAB/order` } } }\n";
    keeps_one_order("rspec", &[(".rspec", "--order rand\n"), ("spec/a_spec.rb", spec)]);
    let test = "require 'minitest/autorun'\nclass A < Minitest::Test\n  \
        10.times { |n| define_method(\"test_#{n}\") { `echo #{n} >> $LAB/order` } }\nend\n";
    keeps_one_order("ruby", &[("daveloop.toml", "suite = 'ruby test_a.rb'"), ("test_a.rb", test)]);
}
