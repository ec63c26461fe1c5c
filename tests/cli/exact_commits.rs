//! A commit's exact tree is tested before it is made, and the project's hooks run on that tree.

use serde_json::json;

use super::sweep::{SIGN, clear, finds, fixes};
use crate::support::*;

const COUNTED_CHECK: [&str; 2] = ["--check", "echo >> \"$LAB/runs\"; sh check.sh"];

fn with(flag: &'static str) -> Vec<&'static str> {
    [&CHECK[..], &[flag]].concat()
}

#[test]
fn delivering_the_tree_that_was_judged_runs_no_test() {
    let lab = Lab::new(&[solve()]).isolated("copy");
    lab.write_script(".git/hooks/pre-commit", "touch \"$LAB/hooked\"").fix(&COUNTED_CHECK).exits(0);
    let runs = lab.read("../runs");
    lab.run(&["branch"]).exits(0);
    assert_eq!((lab.read("../runs"), lab.has("../hooked")), (runs, true));
}

#[test]
fn a_commit_that_fails_without_the_users_work_is_not_made() {
    let edits = ["true", "git update-index --skip-worktree calc.sh", "git update-index --assume-unchanged calc.sh"];
    for (hide_edit, flag) in edits.into_iter().zip(["--commit", "--branch", "--commit"]) {
        let sound = "K=0\n\n\n\n\nadd() { echo $(($1 + $2 + K)); }\n";
        let lab = Lab::new(&[vec![sh("sed 's/+ K/+ K - 1/' calc.sh > new; mv new calc.sh"), claim("none")]]);
        lab.commit(&[("calc.sh", sound)]).write("calc.sh", sound.replace("K=0", "K=1")).sh(hide_edit).exits(0);
        let before = lab.git("for-each-ref");
        let ran = lab.fix(&with(flag)).exits(1).says("RESOLVED, BUT NOT DELIVERED");
        contains(&ran.lines()[0]["reason"], "judged in calc.sh, and then `sh check.sh` fails");
        assert_eq!((lab.git("for-each-ref"), lab.copies()), (before, 0));
    }
}

#[test]
fn a_commit_is_not_made_if_the_bug_is_only_in_the_users_work_or_the_suite_breaks_without_it() {
    let lab = Lab::new(&[claims(&[("late.sh", FIXED)], "none")]);
    lab.commit(&[("calc.sh", FIXED), ("check.sh", &PROBE.replace("; echo", "; . ./late.sh; echo")), ("late.sh", "")]);
    lab.write("calc.sh", BROKEN).fix(&with("--commit")).exits(1).says("does not show even without the fix");

    let lab = Lab::new(&[claims(&[("calc.sh", FIXED), ("greet.sh", "cat greeting\n")], "none")]);
    lab.commit(&[("greet.sh", "echo hello\n")]).write("greeting", "hello\n");
    lab.fix(&[&with("--commit")[..], &["--suite", "sh greet.sh"]].concat()).exits(1).says("has a regression");
}

#[test]
fn the_users_uncommitted_test_serves_the_proof_and_stays_out_of_the_commit() {
    let lab = Lab::new(&[solve()]);
    lab.write("tests/add.sh", PROBE);
    let result = lab.fix(&["--check", "sh tests/add.sh", "--commit"]).ends("resolved/verified", 1);
    assert_eq!((&result["doubts"], lab.git("show --format= --name-only").as_str()), (&json!([]), "calc.sh\n"));
}

#[test]
fn a_commit_that_cannot_be_tested_is_in_doubt() {
    for check in [
        "cd \"$(cat \"$LAB/home/place\")\"; sh check.sh",
        "[ -e \"$PWD/../script.json\" ] && [ ! -L ../script.json ] && sh check.sh",
    ] {
        let mut lab = Lab::new(&[solve()]);
        lab.set("DAVELOOP_ISOLATION", "copy");
        lab.write("notes", "mine").write("../home/place", lab.project.to_str().unwrap());
        lab.fix(&["--check", check, "--commit", "--require-proof"]).exits(1).says("the commit cannot be tested");
        lab.run(&["undo"]).exits(0);
        let result = lab.fix(&["--check", check, "--commit"]).says("COMMIT NOT PROVED").ends("resolved/verified", 1);
        assert_eq!(result["doubts"][0]["kind"], "delivery_untested");
        assert_eq!(lab.git("show HEAD:calc.sh"), FIXED);
    }
}

#[test]
fn without_a_copy_the_commit_is_in_doubt_and_no_hook_is_skipped() {
    let mut lab = Lab::new(&[solve()]);
    lab.set("XDG_STATE_HOME", lab.project.join("state"));
    lab.write("notes", "mine").write_script(".git/hooks/pre-commit", "true");
    lab.fix(&with("--commit")).exits(1).says("set XDG_STATE_HOME");
    lab.run(&["undo"]).exits(0);
    lab.sh("rm .git/hooks/pre-commit").exits(0);
    assert_eq!(lab.fix(&with("--commit")).exits(0).lines()[0]["doubts"][0]["kind"], "delivery_untested");
}

#[test]
fn a_formatters_changes_are_taken_in_and_proved() {
    let formatter = |line: &str| format!("grep -q tidy calc.sh || {{ echo '{line} # tidy' >> calc.sh; exit 1; }}");
    let lab = Lab::new(&[solve()]);
    lab.write_script(".git/hooks/pre-commit", &formatter("add() { :; }"));
    lab.fix(&with("--commit")).exits(1).says("the pre-commit hook has changed the fix, and then");
    lab.run(&["undo"]).exits(0);

    lab.write_script(".git/hooks/pre-commit", &formatter(":"));
    lab.write_script(".git/hooks/commit-msg", "echo 'Ticket: 7' >> \"$1\"").fix(&with("--commit")).exits(0);
    assert_eq!(
        [lab.git("show HEAD:calc.sh"), lab.git("status --porcelain")],
        [format!("{FIXED}: # tidy\n"), "".into()]
    );
    contains(lab.git("log -1"), "Ticket: 7");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn the_hooks_of_a_branch_and_its_push_see_the_fix_and_no_token() {
    let mut lab = Lab::new(&[solve()]);
    lab.set("GH_TOKEN", "dummy");
    let github = lab.with_fake_github();
    for hook in ["pre-commit", "post-commit", "pre-push"] {
        lab.write_script(
            &format!(".git/hooks/{hook}"),
            &format!("sh check.sh && [ ! -e notes ] && echo {hook}$GH_TOKEN >> \"$LAB/ran\""),
        );
    }
    lab.write("notes", "mine").fix(&with("--pr")).exits(0);
    assert_eq!(
        (lab.read("../ran").as_str(), github.only_pull_request().draft),
        ("pre-commit\npost-commit\npre-push\n", false)
    );
}

#[test]
fn a_branch_that_the_user_has_switched_to_gets_nothing() {
    let lab = Lab::new(&[]);
    for number in [1, 2] {
        lab.plan_attempt(number, &[[vec![pause_in_copy()], solve()].concat()]);
    }
    let run = lab.start(&[&[BUG, "--attempts", "2"], &with("--commit")[..]].concat());
    lab.await_file("../busy");
    lab.git("checkout -qb release");
    let before = lab.repository();
    lab.write("../go", "");
    assert_eq!((run.wait(), lab.repository(), lab.read("calc.sh").as_str()), (Some(1), before, BROKEN));
}

#[test]
fn a_commit_follows_the_attributes_of_its_parent() {
    let lab = Lab::new(&[solve_after("cp secrets/live secrets/test")]).isolated("copy");
    lab.sh("git branch old; for way in clean smudge; do git config filter.hide.$way 'tr a-z n-za-m'; done").exits(0);
    lab.commit(&[(".gitattributes", "secrets/** filter=hide\n"), ("secrets/live", "marmalade\n")]).fix(&CHECK).exits(0);
    lab.git("checkout -q old");
    let ran = lab.run(&["branch", "--json"]);
    // Before version 2.41, git cannot read the attributes of a commit, and the branch is refused.
    match ran.lines()[0]["branch"].as_str() {
        Some(branch) => assert_eq!(lab.git(&format!("show {branch}:secrets/test")), "zneznynqr\n"),
        None => _ = ran.exits(1).says("must pass through the git filter hide"),
    }
}

#[test]
fn line_ends_that_git_converts_are_tested_as_a_clone_would_have_them() {
    let turn = vec![sh("printf 'a\\r\\n' > sample.txt; echo 'grep -q \"$(printf \"\\r\")\" sample.txt' > suite.sh")];
    let lab = Lab::new(&[[turn, solve()].concat()]);
    lab.commit(&[(".gitattributes", "* text=auto\n"), ("suite.sh", "true\n")]);
    lab.fix(&[&with("--commit")[..], &["--suite", "sh suite.sh"]].concat()).exits(1).says("judged in sample.txt");
}

#[test]
fn a_fix_may_not_lean_on_an_uncommitted_file_that_is_named_like_a_test() {
    let lab = Lab::new(&[claims(&[("calc.sh", ". ./tests/helper.sh\n")], "none")]);
    lab.write("tests/helper.sh", FIXED).fix(&with("--commit")).exits(1).says("`sh check.sh` fails");
}

#[test]
fn an_ignored_file_of_the_users_is_never_committed_although_the_agent_has_replaced_it() {
    let edit = "sed 's/-/+/' local/op.sh > new; mv new local/op.sh; echo '. ./local/op.sh' > calc.sh";
    let lab = Lab::new(&[vec![sh(edit), claim("none")]]);
    let before = lab.commit(&[(".gitignore", "local/\n")]).write("local/op.sh", BROKEN).repository();
    lab.fix(&with("--commit")).exits(1).says("judged in local/op.sh");
    assert_eq!(lab.repository(), before);
}

#[test]
fn an_untracked_hook_runs_and_is_not_committed() {
    let lab = Lab::new(&[solve()]);
    lab.write_script("hooks/pre-commit", "git add -A; touch \"$LAB/hooked\"").git("config core.hooksPath hooks");
    lab.fix(&with("--commit")).exits(0);
    assert_eq!((lab.has("../hooked"), lab.git("show --format= --name-only").as_str()), (true, "calc.sh\n"));
}

#[test]
fn a_sweeps_branch_that_lacks_a_refused_fix_is_not_the_one_that_is_published() {
    let second = vec![write("other.sh", "mended"), say("<etch_summary>Mend the other</etch_summary>")];
    let leak = || finds("- other.sh:1 — it leaks");
    let mut lab = Lab::new(&[finds(SIGN), fixes("REPRO: sh check.sh"), leak(), leak(), second, clear()]);
    let github = lab.with_fake_github();
    lab.write_script(".git/hooks/pre-commit", "[ -e \"$LAB/refused\" ] || { touch \"$LAB/refused\"; false; }");
    lab.run(&["sweep", "--branch"]).exits(1);
    lab.run(&["pr"]).exits(0);
    contains(lab.git_in_origin(&format!("show {}:calc.sh", github.only_pull_request().head)), FIXED);
}
