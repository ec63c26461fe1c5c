//! Commits and pushes through the real pre-commit with a formatter, git-lfs, and a `pre-push` hook that runs tests.

use serde_json::json;

use crate::support::tools::tool;
use crate::support::*;

const TEST: &str = "import unittest\n\nimport calc\n\n\nclass Add(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5)\n";
const HOOKS: &str = "repos:
- repo: local
  hooks:
  - {id: black, name: black, entry: black, language: system, types: [python], stages: [pre-commit]}
  - {id: tests, name: tests, entry: python3 -m unittest, language: system, pass_filenames: false, stages: [pre-push]}
";
const TIDY: &str = "def add(a, b):\n    return a + b\n";

#[test]
#[ignore = "needs .ci/install-tools"]
fn pre_commit_formats_the_fix_and_tests_it_before_the_push() {
    for (form, flag) in forms().into_iter().flat_map(|form| [(form, "--commit"), (form, "--pr")]) {
        let mut lab = Lab::new(&[claims(&[("calc.py", "def add(a,b): return a+b\n")], "none")]);
        lab.put_on_path(&tool("python/bin"));
        lab.set("DAVELOOP_ISOLATION", form);
        lab.commit(&[
            ("calc.py", &TIDY.replace('+', "-")),
            ("test_calc.py", TEST),
            (".pre-commit-config.yaml", HOOKS),
            (".gitignore", "__pycache__\n"),
        ]);
        let github = lab.with_github();
        lab.sh("pre-commit install -t pre-commit -t pre-push").exits(0);
        let untidy = "x = {  'mine':1 }\n";
        let result =
            lab.write("mine.py", untidy).fix(&["--check", "python3 -m unittest", flag]).ends("resolved/verified", 1);
        assert_eq!(result["doubts"], json!([]));
        if flag == "--pr" {
            assert_eq!(lab.git_in_origin(&format!("show {}:calc.py", result["branch"].as_str().unwrap())), TIDY);
            assert_eq!(github.pulls()[0]["draft"], false);
        } else {
            assert_eq!([lab.git("show HEAD:calc.py"), lab.read("calc.py")], [TIDY; 2]);
        }
        assert_eq!([lab.git("status --porcelain"), lab.read("mine.py")], ["?? mine.py\n", untidy]);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn files_in_lfs_are_bisected_searched_for_secrets_and_pushed() {
    for form in forms() {
        let mut lab = Lab::new(&[solve_after("echo $API_TOKEN > op.bin"), claims(&[("op.bin", "+  \n")], "none")]);
        lab.put_on_path(&tool("conda/bin"));
        lab.set("DAVELOOP_ISOLATION", form);
        lab.set("API_TOKEN", "not-for-others");
        lab.sh("git lfs install && git lfs track '*.bin'").exits(0);
        lab.commit(&[("op.bin", "+\n"), ("calc.sh", "add() { echo $(($1 $(cat op.bin) $2)); }\n")]).git("tag good");
        let culprit = lab.commit(&[("op.bin", "-\n")]).git("rev-parse HEAD");
        lab.commit(&[("later", "")]);
        let _github = lab.with_github();

        let with_pr = [&CHECK[..], &["--pr"]].concat();
        lab.fix(&with_pr).exits(1).says("op.bin holds a secret");
        let result = lab.fix(&[&with_pr[..], &["--good", "good"]].concat()).ends("resolved/verified", 1);
        assert_eq!(result["culprit"], culprit.trim());
        let branch = result["branch"].as_str().unwrap();
        contains(lab.git_in_origin(&format!("show {branch}:op.bin")), "version https://git-lfs");
        lab.sh(&format!("git clone -q -b {branch} \"file://$LAB/origin.git\" ../clone && cd ../clone && sh check.sh"))
            .exits(0);
    }
}
