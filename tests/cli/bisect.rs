//! `--good REV`

use serde_json::json;

use crate::support::*;

/// Notes each commit that it runs at, by the number in `step`.
const COUNTING_CHECK: &str = "cat step >> \"$LAB/visited\"; sh tests/sum.sh";

/// A history in which commit N has the `calc.sh` given for it, counted from 1. The test is in none of them.
fn history(length: usize, calc_at: impl Fn(usize) -> &'static str) -> (Lab, Vec<String>) {
    let mut lab = Lab::new(&[solve()]);
    lab.set("LAB", lab.root.clone());
    let mut commits = Vec::new();
    for number in 1..=length {
        lab.write("calc.sh", calc_at(number)).write("step", format!("{number}\n"));
        let commit = lab.sh(&format!("git add -A && git commit -qm 'step {number}' && git rev-parse HEAD"));
        commits.push(commit.exits(0).stdout.trim().to_owned());
    }
    lab.write("tests/sum.sh", PROBE);
    (lab, commits)
}

fn broken_from(first: usize) -> impl Fn(usize) -> &'static str {
    move |number| if number < first { FIXED } else { BROKEN }
}

fn fix_since(lab: &Lab, good: &str) -> Ran {
    lab.fix(&["--check", COUNTING_CHECK, "--good", good])
}

#[test]
fn the_commit_is_found_in_a_copy_with_todays_test_and_the_agent_is_shown_it() {
    for form in forms() {
        let (mut lab, commits) = history(20, broken_from(13));
        lab.set("DAVELOOP_ISOLATION", form);
        let before = lab.repository() + &lab.git("reflog");
        let result = fix_since(&lab, &commits[0]).says("good    step 1\n").ends("resolved/verified", 1);
        assert_eq!(result["culprit"], commits[12]);
        for text in ["step 13", "-add() { echo $(($1 + $2)); }"] {
            contains(lab.prompt(1), text);
        }
        for page in [lab.read(result["summary_path"].as_str().unwrap()), lab.run(&["show", "--html"]).stdout] {
            contains(page, &format!("{:.10} step 13", commits[12]));
        }
        assert!(lab.read("../visited").lines().filter(|step| *step != "20").count() <= 6);
        assert_eq!((lab.repository() + &lab.git("reflog"), lab.copies()), (before, 0));
    }
}

#[test]
fn the_first_and_the_last_commit_can_be_the_culprit() {
    for first in [2, 6] {
        let (lab, commits) = history(6, broken_from(first));
        assert_eq!(fix_since(&lab, &commits[0]).ends("resolved/verified", 1)["culprit"], commits[first - 1]);
    }
}

#[test]
fn commits_that_do_not_load_are_skipped_and_never_blamed() {
    let unloadable = "add() { if; }\n";
    let (lab, commits) = history(20, |at| if (6..12).contains(&at) { unloadable } else { broken_from(13)(at) });
    assert_eq!(fix_since(&lab, &commits[0]).says("skipped").ends("resolved/verified", 1)["culprit"], commits[12]);

    let (lab, commits) = history(9, |at| if (4..6).contains(&at) { unloadable } else { broken_from(6)(at) });
    let result = fix_since(&lab, &commits[0]).says("leaves 3 suspects").ends("resolved/verified", 1);
    assert_eq!(field(&result, "culprit"), &json!(null));
    contains(lab.prompt(1), "step 4");
    lacks(lab.prompt(1), "step 7");
}

#[test]
fn a_commit_on_a_merged_branch_is_found() {
    let (lab, commits) = history(3, |_| FIXED);
    lab.git(&format!("checkout -qb side {}", commits[0]));
    lab.write("calc.sh", BROKEN).git("commit -qm 'on the side' calc.sh");
    let culprit = lab.git("rev-parse HEAD");
    lab.git("commit -q --allow-empty -m later");
    lab.git("checkout -q -");
    lab.git("merge -q --no-edit side");
    assert_eq!(fix_since(&lab, &commits[1]).ends("resolved/verified", 1)["culprit"], culprit.trim());
}

#[test]
fn a_release_that_passes_on_a_branch_of_its_own_clears_no_commit_of_this_one() {
    let (lab, commits) = history(3, |at| if at == 1 { "add() { if; }\n" } else { BROKEN });
    lab.git(&format!("checkout -qb release {}", commits[0]));
    lab.write("calc.sh", FIXED).git("commit -qm backport calc.sh");
    lab.git("checkout -q -");
    let result = fix_since(&lab, "release").says("passed at no later commit").ends("resolved/verified", 1);
    assert_eq!(field(&result, "culprit"), &json!(null));
}

#[test]
fn a_flaky_bug_gets_several_runs_at_each_commit() {
    let (lab, commits) = history(8, broken_from(5));
    let shows_every_third_time = "echo >> \"$LAB/runs\"; [ $(($(wc -l < \"$LAB/runs\") % 3)) != 0 ] || sh tests/sum.sh";
    let ran = lab.fix(&["--check", shows_every_third_time, "--runs", "3", "--good", &commits[0]]);
    assert_eq!(ran.ends("resolved/verified", 1)["culprit"], commits[4]);
}

#[test]
fn each_commit_is_built() {
    let (lab, commits) = history(8, broken_from(3));
    lab.write(".git/info/exclude", "dist/\n");
    let flags = ["--build", "mkdir -p dist; cp calc.sh dist/", "--check", "cd dist; sh ../tests/sum.sh"];
    let ran = lab.fix(&[&flags[..], &["--good", &commits[0]]].concat());
    assert_eq!(ran.ends("resolved/verified", 1)["culprit"], commits[2]);
}

#[test]
fn uncommitted_work_is_named_if_only_that_fails() {
    let (lab, commits) = history(4, |_| FIXED);
    let result = fix_since(lab.write("calc.sh", BROKEN), &commits[0]).says("your uncommitted work").exits(0).lines();
    assert_eq!(field(&result[0], "culprit"), &json!(null));
    contains(lab.prompt(1), "the bug is in the user's uncommitted work");
}

#[test]
fn an_untracked_file_is_left_behind_unless_the_check_needs_it() {
    let (lab, commits) = history(6, broken_from(4));
    lab.write("tests/sum.sh", format!("cat local.conf || exit\n{PROBE}")).write("local.conf", "");
    assert_eq!(fix_since(&lab, &commits[0]).ends("resolved/verified", 1)["culprit"], commits[3]);

    let (lab, commits) = history(3, |_| FIXED);
    lab.plan(&[give_up()]).write("tests/sum.sh", "! cat plugin").write("plugin", "");
    fix_since(&lab, &commits[0]).says("your uncommitted work; the check passes").ends("blocked", 1);
}

#[test]
fn no_commit_is_blamed_for_a_failure_that_the_copy_does_not_have() {
    let (lab, commits) = history(4, |_| FIXED);
    let only_at_home = "[ \"$(pwd)\" != \"$LAB/project\" ] || [ -e mended ]";
    lab.plan(&[claims(&[("mended", "")], "none (x)")]).write("daveloop.toml", "isolation = \"copy\"\n");
    lab.write(".git/info/exclude", "daveloop.toml\n");
    let result = lab.fix(&["--check", only_at_home, "--good", &commits[0]]).ends("resolved/verified", 1);
    assert_eq!(field(&result, "culprit"), &json!(null));
    contains(&result["warnings"], "passes at the last commit too");
}

#[test]
fn a_revision_that_fails_too_is_a_warning() {
    let (lab, commits) = history(6, broken_from(2));
    let result = fix_since(&lab, &commits[3]).ends("resolved/verified", 1);
    assert_eq!(field(&result, "culprit"), &json!(null));
    contains(&result["warnings"], &format!("the check fails at {} too", commits[3]));
}

#[test]
fn without_a_check_the_agent_gets_the_log() {
    let (lab, commits) = history(5, broken_from(4));
    lab.fix(&["--good", &commits[2]]).ends("resolved/unverified", 1);
    contains(lab.prompt(1), "step 4\n\ncalc.sh");
    lacks(lab.prompt(1), "step 3");
}

#[test]
fn a_bad_revision_is_an_input_error() {
    let (lab, _) = history(1, broken_from(1));
    for name in ["no-such-tag", "--all", "HEAD:calc.sh", ""] {
        lab.fix(&[&format!("--good={name}")]).exits(2).says("unknown revision");
    }
    lab.fix(&["--good", "HEAD", "--no-git"]).exits(2).says("--no-git");
    lab.sh("rm -rf .git").exits(0);
    lab.fix(&["--good", "HEAD"]).exits(2).says("needs a git repository");
    assert!(lab.turns().is_empty());
}

#[test]
fn a_bisection_that_is_cut_short_leaves_no_copy_and_is_made_on_resuming() {
    for signal in ["INT", "KILL"] {
        let (lab, commits) = history(6, broken_from(4));
        let check = "if grep -qx 1 step; then touch \"$LAB/busy\"; until [ -e \"$LAB/go\" ]; do sleep 0.05; done; fi; \
            sh tests/sum.sh";
        let run = lab.start(&[BUG, "--check", check, "--good", &commits[0]]);
        lab.await_file("../busy");
        assert_eq!((outcomes(&lab.run(&["list", "--json"]).lines()), lab.copies()), (vec!["running"], 1));
        run.signal(signal);
        run.wait();
        assert_eq!((outcomes(&lab.run(&["list", "--json"]).lines()), lab.copies()), (vec!["interrupted"], 0));
        let resumed = lab.write("../go", "").run(&["resume", "--json"]);
        assert_eq!(resumed.ends("resolved/verified", 1)["culprit"], commits[3]);
    }
}

#[test]
fn attempts_share_one_bisection() {
    let (lab, commits) = history(6, broken_from(4));
    let flags = ["--check", COUNTING_CHECK, "--good", &commits[0], "--attempts", "2"];
    assert_eq!(lab.fix(&flags).ends("resolved/verified", 1)["culprit"], commits[3]);
    assert_eq!(lab.read("../visited").lines().filter(|step| *step == "1").count(), 1);
    for turn in [1, 2] {
        contains(lab.prompt(turn), "step 4");
    }
}
