//! What also runs on Windows, where the shell for checks is not `sh`.

use crate::support::*;

#[test]
fn a_fix_is_proved_and_then_undone() {
    let lab = Lab::new(&[solve()]);
    let result = lab.fix(&["--", "sh", "check.sh"]).ends("resolved/verified", 1);
    assert_eq!(result["files_changed"], serde_json::json!(["calc.sh"]));
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn the_demo_refuses_a_false_claim_and_a_special_case_and_proves_the_third() {
    let ran = Lab::empty().run(&["demo", "--json"]).says("is a replay").says("refused: the check fails");
    lacks(&ran.stderr, "subscription");
    assert_eq!(ran.says("refused: the reviewer objects").ends("resolved/verified", 3)["review"], "approved");
}

#[test]
fn the_demo_ends_with_a_follow_up() {
    Lab::empty().run(&["demo"]).exits(0).says("$ daveloop resume").says("+ # Multiply first").says("(1 file, +2 -1)");
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    let lab = Lab::empty();
    lab.run(&["completions", "bash"]).exits(0).says("--require-proof");
    lab.run(&["man"]).exits(0).says(".TH daveloop").says("require\\-proof");
}

#[test]
fn under_its_old_name_it_is_the_swebench_command() {
    let lab = Lab::empty();
    let alias = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("daveloop-swebench{}", std::env::consts::EXE_SUFFIX));
    let _ = std::fs::remove_file(&alias);
    std::fs::hard_link(BINARY, &alias).unwrap();
    Ran::from(lab.program(&alias).arg("--help").output().unwrap()).exits(0).says("--start-from");
}
