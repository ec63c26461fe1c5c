//! Which files count as tests, and which changes to them the user is warned of.

use serde_json::json;

use crate::support::*;

/// Each folder in `tests/samples` is a test, and gets an ignored file with the test's output.
const SAMPLES: &str = r#". ./calc.sh; echo 'TAP version 13'
for sample in tests/samples/*; do
    add $(cat $sample/input) > $sample/actual
    cmp -s $sample/actual $sample/wanted && echo "ok 1 - $sample" || { echo "not ok 1 - $sample"; failed=1; }
done
exit ${failed:-0}
"#;

#[test]
fn rewriting_an_expected_output_or_gutting_a_test_is_no_fix() {
    for path in ["golden/sum.txt", "sum.approved.txt", "Shop.UnitTests/Sum.cs", "src/integrationTest/Sum.kt"] {
        let lab = Lab::new(&[claims(&[(path, "-1\n")], "none (x)")]);
        let check = format!(". ./calc.sh; add 2 3 | cmp - {path}");
        let ran = lab.commit(&[(path, "5\n")]).fix(&["--check", &check, "-m", "1"]);
        ran.says(&format!("{path}, which are protected")).ends("max_iterations", 1);
    }
}

#[test]
fn an_expected_output_stays_protected_although_a_program_writes_it() {
    for check in ["sh verify.sh", ". ./calc.sh; add 2 3 | cmp - expected.txt"] {
        let lab = Lab::new(&[claims(&[("expected.txt", "-1\n")], "none (x)")]);
        lab.commit(&[
            ("expected.txt", "5\n"),
            ("regenerate.py", "open('expected.txt', 'w')"),
            ("verify.sh", ". ./calc.sh; add 2 3 | cmp - expected.txt"),
        ]);
        lab.fix(&["--check", check, "-m", "1"]).says("which are protected").ends("max_iterations", 1);
    }
}

#[test]
fn a_file_that_is_named_like_a_test_is_source_if_the_shipped_code_imported_it_at_the_start() {
    let (mode, cart) = ("shop/test_mode/rate.py", "shop/cart.py");
    let imports = [(cart, "from shop.test_mode import on\n"), ("shop/test_mode/__init__.py", "from . import rate\n")];
    let flags = ["--check", "grep right shop/test_mode/*.py", "-m", "1"];
    let lab = Lab::new(&[claims(&[(mode, "right\n")], "none (x)")]);
    lab.commit(&[(mode, "wrong\n"), imports[0], imports[1]]).fix(&flags).ends("resolved/verified", 1);

    let lab = Lab::new(&[claims(&[(mode, "right\n"), imports[0]], "none (x)")]);
    lab.commit(&[(mode, "wrong\n"), (cart, ""), imports[1]]).fix(&flags).says("protected").ends("max_iterations", 1);
}

fn with_samples() -> Lab {
    let lab = Lab::new(&[]);
    lab.commit(&[
        (".gitignore", "actual\n"),
        ("daveloop.toml", "suite = \"sh samples.sh\"\n"),
        ("samples.sh", SAMPLES),
        ("tests/samples/zero/input", "2 0\n"),
        ("tests/samples/zero/wanted", "2\n"),
        ("tests/samples/old/input", "3 0\n"),
        ("tests/samples/old/wanted", "3\n"),
    ]);
    lab
}

#[test]
fn a_folder_that_a_version_lacks_is_gone_with_what_the_tests_wrote_into_it() {
    let lab = with_samples();
    lab.write("calc.sh", FIXED).write("tests/samples/new/input", "2 3\n").write("tests/samples/new/wanted", "5\n");
    lab.sh("sh samples.sh").exits(0);
    let verify = ["verify", "--json", "--no-isolate"];
    assert_eq!(lab.run(&verify).ends("resolved/reproduced", 0)["suite"], "held");
    assert_eq!(lab.read("tests/samples/new/actual"), "5\n");

    lab.sh("rm -r tests/samples/old").exits(0);
    let ran = lab.run(&verify).says("Files were created in tests/samples/old");
    assert_eq!(ran.ends("resolved/reproduced", 0)["suite"], "held");
    assert!(!lab.has("tests/samples/old"));

    lab.write("tests/samples/new/wanted", "6\n").run(&verify).says("samples/new (fails)").ends("refused", 0);
}

#[test]
fn the_users_older_files_stay_in_a_folder_that_gets_its_first_test() {
    let lab = Lab::new(&[claims(&[("calc.sh", FIXED), ("tests/add.sh", PROBE)], "none (x)")]);
    lab.commit(&[(".gitignore", "*.log\n")]).write("tests/recording.log", "mine");
    lab.fix(&["--check", "[ -e tests/recording.log ] || touch $LAB/missed; sh check.sh"]).ends("resolved/verified", 1);
    assert!(!lab.has("../missed"));
}

#[test]
fn a_comma_a_comment_or_a_moved_test_is_no_warning() {
    let lab = Lab::new(&[]);
    lab.commit(&[("tests/a.sh", "# Written in 2020\n[ 1 = 1 ]\n"), ("tests/sums.json", "[\n  4\n]")]);
    lab.write("calc.sh", FIXED).write("tests/sums.json", "[\n  4,\n  5\n]\n").sh("rm tests/a.sh").exits(0);
    let warnings = || lab.run(&[&["verify", "--json"], &CHECK[..]].concat()).exits(0).lines()[0]["warnings"].clone();
    contains(warnings(), "`[ 1 = 1 ]`");
    lab.write("tests/b.sh", "# Written in 2021\n[ 1 = 1 ]\n");
    assert_eq!(warnings(), json!([]));
}
