//! Suspects, from the coverage of real runners.

use super::provoking::{PYTHONS, with_python};
use super::runners::with_runners;
use crate::support::*;

const SHOP: &str = "def total(cents, code=None, api_key=None):
    cents = add_postage(cents)
    return apply_voucher(cents, code) if code else cents
def add_postage(cents):
    return cents + 0
def apply_voucher(cents, code):
    return cents // 100 * 90
def unrelated():
    raise ValueError
";
const TESTS: &str = "import unittest, shop
class Shop(unittest.TestCase):
    def test_a_plain(self): self.assertEqual(shop.total(5), 5)
    def test_old_failure(self): shop.unrelated()
    def test_voucher(self): self.assertEqual(shop.total(1990, 'TEN', api_key='open-' + 'sesame'), 1791)
    def test_z_plain(self): self.assertEqual(shop.total(7), 7)
";

/// Runs the loop with two turns that do not help, and returns the part of the second prompt that has the suspects.
fn suspects_in_second_prompt(lab: &Lab, flags: &[&str]) -> String {
    lab.plan(&[attempt()]);
    lab.fix(&[flags, &["-m", "3"]].concat()).exits(1).says("suspect 1: ").says("Suspects").never_says("open-sesame");
    lacks(lab.prompt(1) + &lab.prompt(3), "## Suspects");
    assert_eq!(lab.events("suspects").len(), 1);
    let suspects = lab.prompt(2).split_once("## Suspects").unwrap().1.to_owned();
    assert!(suspects.len() < 4096);
    suspects
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn pytest_and_unittest_name_the_function_and_its_calls() {
    let with_pytest = ["-c", "pytest -q -k voucher", "--suite", "pytest -q"];
    let with_unittest = ["-c", "python -m unittest -k voucher", "--suite", "python -m unittest"];
    for (python, flags, place) in [
        (PYTHONS[0], with_pytest, "--no-isolate"),
        (PYTHONS[1], with_pytest, "--isolation=copy"),
        (PYTHONS[0], with_unittest, "--isolate"),
        (PYTHONS[1], with_unittest, "--no-isolate"),
    ] {
        let lab = with_python(python, &[("shop.py", SHOP), ("test_shop.py", TESTS)]);
        let suspects = suspects_in_second_prompt(&lab, &[&flags[..], &[place]].concat());
        contains(&suspects, "1. apply_voucher (shop.py:7): run by 1 of 1 failing and 0 of 2 passing tests");
        contains(&suspects, "apply_voucher(cents=1990, code=\"TEN\") returned 1710");
        contains(&suspects, "total(cents=1990, code=\"TEN\", api_key=[masked]) returned 1710");
        contains(&suspects, "add_postage (shop.py:5): run by 1 of 1 failing and 2 of 2 passing tests");
        for absent in ["unrelated", "test_voucher", "sesame"] {
            lacks(&suspects, absent);
        }
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn the_check_is_covered_too_if_the_suite_lacks_its_test() {
    let lab = with_python(PYTHONS[1], &[("shop.py", SHOP), ("test_shop.py", TESTS)]);
    let suspects = suspects_in_second_prompt(&lab, &["-c", "pytest -q -k voucher", "--suite", "pytest -q -k plain"]);
    contains(suspects, "1. apply_voucher (shop.py:7): run by 1 of 1 failing and 0 of 2 passing tests");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_run_goes_on_if_the_coverage_fails() {
    let crashes = "import os, sys\nif 'daveloop_task' in sys.modules: os._exit(3)\n";
    let lab = with_python(PYTHONS[1], &[("shop.py", SHOP), ("test_shop.py", TESTS), ("conftest.py", crashes)]);
    lab.plan(&[attempt(), claims(&[("shop.py", &SHOP.replace("// 100 * 90", "* 90 // 100"))], "none")]);
    let result = lab.fix(&["-c", "pytest -q -k voucher"]).says("with coverage").ends("resolved/verified", 2);
    assert_eq!(result["warnings"], serde_json::json!([]));
    lacks(lab.prompt(2), "Suspects");
}

#[test]
#[ignore = "needs Go"]
fn go_test_names_the_function_in_another_package() {
    let vouchers = "package vouchers\n\ntype Voucher struct{}\n\nfunc (v *Voucher) Apply(cents int) int {\n\treturn cents / 100 * 90\n}\n";
    let shop = "package shop\n\nimport \"example.com/shop/vouchers\"\n\nfunc Total(cents int, v *vouchers.Voucher) int {\n\
        \tif v == nil {\n\t\treturn cents\n\t}\n\treturn v.Apply(cents)\n}\n";
    let tests = "package shop\nimport (\"testing\"; \"example.com/shop/vouchers\")\n\
        func TestVoucher(t *testing.T) { t.Run(\"ten\", func(t *testing.T) { if Total(1990, &vouchers.Voucher{}) != 1791 { t.Fail() } }) }\n\
        func TestPlain(t *testing.T) { if Total(5, nil) != 5 { t.Fail() } }\n";
    let module = ("go.mod", "module example.com/shop\ngo 1.18\n");
    let mut lab = with_runners(&[module, ("vouchers/v.go", vouchers), ("shop.go", shop), ("shop_test.go", tests)]);
    let suspects = suspects_in_second_prompt(lab.with_installed("go"), &["-c", "go test -run Voucher ."]);
    contains(&suspects, "1. Voucher.Apply (vouchers/v.go:5): run by 1 of 1 failing and 0 of 1 passing tests");
    contains(&suspects, "2. Total (shop.go:9)");
}
