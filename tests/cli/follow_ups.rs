//! `resume` on a run whose fix has been accepted: one conversation and one diff, and the accepted fix stays in reach.

use serde_json::{Value, json};

use crate::support::*;

const REQUEST: &str = "Please say so in the news.";
const BRANCH: &str = "daveloop/add-instead";
const COMMENTED: &str = "add() { echo $(($1 + $2)); } # a plus\n";
const MULTIPLIES: &str = "add() { echo $(($1 * $2)); }\n";

fn fix() -> Turn {
    vec![write("calc.sh", FIXED), say("TITLE: Add instead\nROOT CAUSE: A minus.\n[DAVELOOP:RESOLVED]")]
}

/// Changes the line of the fix, adds a file, and describes only that.
fn amend() -> Turn {
    vec![
        write("calc.sh", COMMENTED),
        write("NEWS", "Sums are right.\n"),
        say("FOLLOW-UP: Add news\n[DAVELOOP:RESOLVED]"),
    ]
}

fn break_the_fix() -> Turn {
    claims(&[("calc.sh", MULTIPLIES), ("NEWS", "half\n")], "none (no tests)")
}

fn resolved(turns: &[Turn], flags: &[&str]) -> Lab {
    let lab = Lab::new(&[&[fix()], turns].concat());
    lab.fix(&[&CHECK[..], flags].concat()).ends("resolved/verified", 1);
    lab
}

fn follow_up(lab: &Lab, flags: &[&str]) -> Ran {
    lab.run(&[&["resume", "--json", "--message", REQUEST], flags].concat())
}

fn calc_and_news(lab: &Lab) -> (String, bool) {
    (lab.read("calc.sh"), lab.has("NEWS"))
}

#[test]
fn a_follow_up_continues_the_conversation_and_makes_one_diff_with_the_fix() {
    let lab = resolved(&[amend()], &["-m", "1"]);
    lab.run(&["tell", REQUEST]).exits(2).says("--message TEXT");
    lab.run(&["resume", "--json"]).ends("resolved/verified", 1);

    let result = follow_up(&lab, &[]).says("This time").ends("resolved/verified", 2);
    assert_eq!(fields(&result, &["files_changed", "warnings"]), json!([["NEWS", "calc.sh"], []]));
    assert_eq!(lab.conversations(), [0, 0]);
    contains(lab.prompt(2), REQUEST);
    lab.run(&["diff"]).says(&format!("-{BROKEN}+{COMMENTED}"));
    lab.run(&["show"]).says("A minus.").says("Iteration 1\n  Claim accepted").says("Iteration 2, a follow-up");
    lab.run(&["undo"]).exits(0);
    assert_eq!(calc_and_news(&lab), (BROKEN.into(), false));
}

#[test]
fn an_unresolved_follow_up_is_parked_and_can_be_resumed() {
    let lab = resolved(&[break_the_fix(), amend()], &[]);
    let result = follow_up(&lab, &["-m", "1"]).says("the fix from before the follow-up").ends("max_iterations", 2);
    assert_eq!(calc_and_news(&lab), (FIXED.into(), false));
    assert_eq!(fields(&result, &["files_changed", "placement"]), json!([["calc.sh"], "in_tree"]));
    contains(lab.sh("cat .daveloop/logs/*_follow-up.patch").stdout, &format!("-{FIXED}+{MULTIPLIES}"));

    lab.run(&["clean", "--keep", "1"]).exits(0);
    lab.plan(&[vec![sh("cp calc.sh ../seen")], vec![], [vec![sh("cp calc.sh ../seen")], amend()].concat()]);
    lab.run(&["resume", "-m", "3", "--json"]).ends("resolved/verified", 3);
    assert_eq!(lab.read("../seen"), MULTIPLIES);
    assert_eq!(calc_and_news(&lab), (COMMENTED.into(), true));
}

#[test]
fn after_an_unresolved_follow_up_the_waiting_fix_is_delivered_as_proved() {
    for form in forms() {
        let lab = Lab::new(&[fix(), break_the_fix()]).isolated(form);
        lab.fix(&CHECK).ends("resolved/verified", 1);
        follow_up(&lab, &["-m", "1"]).says("daveloop apply").ends("max_iterations", 2);
        lab.run(&["clean"]).exits(0);

        lab.run(&["branch", "--json"]).ends("resolved/verified", 1);
        assert_eq!(lab.git(&format!("log --format=%s -1 {BRANCH}")), "Add instead\n");
        assert_eq!(lab.git(&format!("show {BRANCH}:calc.sh")), FIXED);
        lab.run(&["apply"]).exits(0).never_says("not proved");
        assert_eq!(calc_and_news(&lab), (FIXED.into(), false));
    }
}

#[test]
fn apply_brings_the_rest_and_undo_takes_back_what_the_folder_has() {
    for form in forms() {
        let lab = Lab::new(&[fix(), amend()]).isolated(form);
        lab.fix(&CHECK).ends("resolved/verified", 1);
        lab.run(&["apply"]).exits(0);
        assert_eq!(follow_up(&lab, &[]).ends("resolved/verified", 2)["placement"], "waiting");
        assert_eq!(calc_and_news(&lab), (FIXED.into(), false));
        lab.run(&["clean"]).exits(0);
        lab.run(&["apply"]).exits(0);
        assert_eq!(calc_and_news(&lab), (COMMENTED.into(), true));

        lab.plan(&[fix()]);
        follow_up(&lab, &[]).ends("resolved/verified", 3);
        lab.run(&["undo"]).exits(0);
        assert_eq!(calc_and_news(&lab), (BROKEN.into(), false));
    }
}

#[test]
fn apply_brings_the_whole_fix_to_a_file_that_the_user_has_put_back() {
    let lab = resolved(&[claims(&[("NEWS", "Sums are right.\n")], "none (no tests)")], &["--isolate"]);
    lab.run(&["apply"]).exits(0);
    lab.git("checkout calc.sh");
    follow_up(&lab, &[]).ends("resolved/verified", 2);
    lab.run(&["apply"]).exits(0);
    assert_eq!(calc_and_news(&lab), (FIXED.into(), true));
}

#[test]
fn a_commit_gets_a_second_one_with_only_the_follow_up() {
    let lab = resolved(&[amend()], &["--commit"]);
    lab.commit(&[("PLAN", "mine\n")]).write("notes", "mine\n");
    let result = follow_up(&lab, &[]).ends("resolved/verified", 2);
    assert_eq!(fields(&result, &["doubts", "warnings"]), json!([[], []]));
    assert_eq!(lab.git("show --format=%s --name-only"), "Add news\n\nNEWS\ncalc.sh\n");
    assert_eq!(lab.git("status --porcelain"), "?? notes\n");
}

#[test]
fn a_branch_gets_one_more_commit_even_if_a_hook_has_formatted_the_first() {
    let lab = Lab::new(&[fix(), amend(), vec![say("[DAVELOOP:RESOLVED]")]]);
    lab.write_script(".git/hooks/pre-commit", "sed 's/^add()/add ()/' calc.sh > new; mv new calc.sh");
    lab.fix(&[&CHECK[..], &["--branch"]].concat()).ends("resolved/verified", 1);
    let result = follow_up(&lab, &[]).ends("resolved/verified", 2);
    assert_eq!(fields(&result, &["branch", "doubts", "placement"]), json!([BRANCH, [], "on_branch"]));
    assert_eq!(lab.git(&format!("show {BRANCH}:calc.sh")), COMMENTED.replace("add()", "add ()"));

    // A follow-up that changes nothing adds no commit.
    follow_up(&lab, &[]).says("changed nothing").ends("resolved/verified", 3);
    assert_eq!(lab.git(&format!("log --format=%s HEAD..{BRANCH}")), "Add news\nAdd instead\n");
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_left_alone_and_its_pull_request_is_updated() {
    let mut lab = Lab::new(&[fix(), amend()]);
    let github = lab.with_fake_github();
    lab.fix(&[&CHECK[..], &["--pr"]].concat()).ends("resolved/verified", 1);
    lab.git(&format!("switch -q {BRANCH}"));
    let result = follow_up(&lab, &[]).says(&format!("git merge {BRANCH}-2")).ends("resolved/verified", 2);
    assert_eq!((calc_and_news(&lab), lab.git("status --porcelain")), ((FIXED.into(), false), String::new()));
    assert_eq!(result["pr_url"], github.only_pull_request().url);
    assert_eq!(lab.git_in_origin(&format!("log --format=%s main..{BRANCH}")), "Add news\nAdd instead\n");
}

#[test]
fn a_pull_request_with_commits_of_others_is_not_overwritten() {
    let mut lab = Lab::new(&[fix(), amend()]);
    let github = lab.with_fake_github();
    lab.fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["pr"]).exits(0);
    lab.git(&format!("clone -q -b {BRANCH} ../origin.git ../other"));
    lab.sh("cd ../other && git commit -q --allow-empty -m theirs && git push -q").exits(0);

    follow_up(&lab, &[]).exits(1).says("was not updated").says("commits that daveloop did not make");
    assert_eq!(lab.git_in_origin(&format!("log --format=%s -1 {BRANCH}")), "theirs\n");

    lab.sh(&format!("cd ../other && git pull -q --no-rebase --no-edit ../project {BRANCH} && git push -q")).exits(0);
    lab.git("fetch -q");
    let result = lab.run(&["pr", "--json"]).exits(0).says("Updated the pull request").lines().remove(0);
    assert_eq!(result["doubts"][0]["kind"], "delivery_untested");
    assert!(github.only_pull_request().draft);
}

#[test]
fn the_users_edit_of_the_fix_is_tested_with_it_and_is_neither_undone_nor_committed() {
    let lab = resolved(&[claims(&[("NEWS", "Sums are right.\n")], "none (no tests)")], &[]);
    lab.write("calc.sh", COMMENTED);
    follow_up(&lab, &[]).says("You have edited the fix in calc.sh").ends("resolved/verified", 2);
    contains(lab.prompt(2), "files have changed since your last turn");
    lab.run(&["branch"]).exits(1).says("overlaps your edits");
    lab.run(&["undo"]).exits(1).says("--force");
    assert_eq!(lab.read("calc.sh"), COMMENTED);
}

#[test]
fn the_reproduction_of_the_fix_must_hold_beside_that_of_the_follow_up() {
    let (first, second) = ("sh check.sh", "test -e NEWS");
    let lab =
        Lab::new(&[claims(&[("calc.sh", FIXED)], first), claims(&[("calc.sh", MULTIPLIES), ("NEWS", "")], second)]);
    lab.fix(&[]).ends("resolved/reproduced", 1);
    follow_up(&lab, &["-m", "1"]).says("refused: the reproduction fails").ends("max_iterations", 2);

    lab.plan(&[claims(&[("calc.sh", COMMENTED)], "none (it is only a comment)")]);
    follow_up(&lab, &[]).ends("resolved/reproduced", 3);
}

#[test]
fn a_check_that_has_proved_the_fix_must_pass_after_it_is_replaced() {
    let lab = resolved(&[claims(&[("calc.sh", MULTIPLIES), ("NEWS", "")], "none (no tests)")], &[]);
    follow_up(&lab, &["-m", "1", "--check", "test -f NEWS"])
        .says("`sh check.sh` proved the fix before the follow-up, and fails now")
        .says("--allow-test-edits")
        .ends("max_iterations", 2);
    lab.run(&["resume", "--json", "--allow-test-edits"]).ends("resolved/verified", 2);
}

#[test]
fn a_follow_up_that_weakens_the_proof_of_the_fix_does_not_end_green() {
    let both_sums = format!("set -e\n{PROBE}{OTHER_SUM}");
    for (script, flags) in [
        ("tests/test_sums.sh", &[][..]),
        ("reproduce.sh", &[]),
        (".daveloop/scratch/sums.sh", &[]),
        (".daveloop/scratch/sums.sh", &["--isolate"]),
    ] {
        let command = format!("sh {script}");
        let lab = Lab::new(&[
            claims(&[("calc.sh", FIXED), (script, &both_sums)], &command),
            claims(&[("calc.sh", SPECIAL_CASED), (script, PROBE)], &command),
            vec![say("TEST CHANGE: Seven is out of scope.\n[DAVELOOP:RESOLVED]")],
        ]);
        lab.fix(flags).ends("resolved/reproduced", 1);
        let ran = follow_up(&lab, &[]).says(&format!("changed or removed in {script}")).says("Seven is out of scope.");
        assert_eq!(ran.ends("resolved/reproduced", 3)["doubts"][0]["kind"], "tests_edited", "{script} {flags:?}");
    }
}

#[test]
fn a_case_that_the_user_adds_to_a_test_of_the_fix_is_protected() {
    const TEST: &str = "tests/test_sums.sh";
    let lab = Lab::new(&[
        claims(&[("calc.sh", FIXED), (TEST, PROBE)], "sh check.sh"),
        claims(&[(TEST, PROBE)], "sh check.sh"),
    ]);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    lab.write(TEST, format!("{PROBE}{OTHER_SUM}"));
    let result = follow_up(&lab, &[]).ends("resolved/verified", 2);
    contains(result["warnings"].to_string(), "removed lines of tests/test_sums.sh");
    lab.run(&["undo"]).exits(0);
    contains(lab.read(TEST), OTHER_SUM);
}

#[test]
fn a_fix_is_retested_with_the_scratch_files_that_proved_it() {
    const SCRIPT: &str = ".daveloop/scratch/probe.sh";
    let lab = Lab::new(&[
        claims(&[("calc.sh", FIXED), (SCRIPT, PROBE)], &format!("sh {SCRIPT}")),
        [vec![write(SCRIPT, "exit 1\n")], give_up()].concat(),
    ]);
    lab.write("uncommitted.txt", "The branch lacks this file, so it is tested.\n");
    lab.fix(&["--isolate"]).ends("resolved/reproduced", 1);
    follow_up(&lab, &[]).ends("blocked", 2);
    lab.run(&["branch"]).exits(0);
    lab.run(&["apply"]).exits(0);
    assert_eq!(lab.read(SCRIPT), PROBE);
}

#[test]
fn apply_brings_the_rest_after_the_user_has_merged_the_branch() {
    let lab = resolved(&[amend()], &["--branch"]);
    lab.git(&format!("merge {BRANCH}"));
    follow_up(&lab, &[]).ends("resolved/verified", 2);
    lab.run(&["apply"]).exits(0);
    assert_eq!(calc_and_news(&lab), (COMMENTED.into(), true));
}

#[test]
fn without_snapshots_a_follow_up_takes_no_new_check_and_says_that_it_cannot_be_parked() {
    let lab = resolved(&[amend()], &["--no-git"]);
    follow_up(&lab, &["--check", "true"]).exits(2).says("start a new run");
    follow_up(&lab, &[]).says("stay in your folder even if").ends("resolved/verified", 2);
}

#[test]
fn a_new_check_is_measured_without_the_fix_and_shown_to_the_agent() {
    let lab = Lab::new(&[cheat(), vec![say("[DAVELOOP:RESOLVED]")], solve()]);
    lab.write("../other.sh", OTHER_SUM).fix(&CHECK).ends("resolved/verified", 1);
    follow_up(&lab, &["--check", "sh ../other.sh"]).ends("resolved/verified", 3);
    for text in ["The check is now this command", "sh ../other.sh", "seven and one gave 6"] {
        contains(lab.prompt(2), text);
    }
    lacks(lab.prompt(3), "The check is now");
}

#[test]
fn new_rules_without_a_message_have_the_fix_judged_again() {
    let lab = Lab::new(&[solve(), approve()]);
    lab.fix(&[]).ends("resolved/unverified", 1);
    lab.run(&["resume", "--json", "--check", "sh check.sh"]).ends("resolved/verified", 1);
    assert_eq!(lab.turns().len(), 1);
    assert_eq!(lab.run(&["resume", "--json", "--review"]).ends("resolved/verified", 1)["review"], "approved");
}

#[test]
fn a_follow_up_has_reviews_of_its_own() {
    let lab = Lab::new(&[cheat(), object(), solve(), approve(), amend(), approve()]);
    lab.fix(&[&CHECK[..], &["--review"]].concat()).ends("resolved/verified", 2);
    assert_eq!(follow_up(&lab, &[]).ends("resolved/verified", 3)["review"], "approved");
    contains(lab.prompt(6), REQUEST);
}

#[test]
fn a_limit_does_not_accept_a_claim_from_before_the_follow_up() {
    let no_reproduction = vec![write("calc.sh", FIXED), say("[DAVELOOP:RESOLVED]"), cost(1.0)];
    let lab = Lab::new(&[no_reproduction]);
    lab.fix(&["--max-cost", "1"]).ends("resolved/unverified", 1);
    follow_up(&lab, &[]).ends("limit", 1);
    assert_eq!(lab.read("calc.sh"), FIXED);
}

fn attempt_iterations(result: &Value) -> Vec<u64> {
    result["attempts"].as_array().unwrap().iter().map(|attempt| attempt["iterations"].as_u64().unwrap()).collect()
}

#[test]
fn with_attempts_only_the_winner_takes_the_follow_up() {
    let lab = Lab::new(&[]);
    lab.plan_attempt(1, &[give_up()]).plan_attempt(2, &[fix(), break_the_fix(), amend()]);
    lab.fix(&[&CHECK[..], &["--attempts", "2"]].concat()).ends("resolved/verified", 1);

    follow_up(&lab, &["-m", "1"]).ends("max_iterations", 2);
    assert_eq!(calc_and_news(&lab), (FIXED.into(), false));
    contains(lab.sh("cat .daveloop/logs/*[0-9][0-9]_follow-up.patch").stdout, MULTIPLIES);

    let result = follow_up(&lab, &[]).ends("resolved/verified", 3);
    assert_eq!((attempt_iterations(&result), &result["placement"]), (vec![1, 3], &json!("applied")));
    assert_eq!(calc_and_news(&lab), (COMMENTED.into(), true));
    lab.run(&["undo"]).exits(0);
    assert_eq!(calc_and_news(&lab), (BROKEN.into(), false));
}

#[test]
fn a_message_names_its_run_if_a_whole_queue_is_resolved_and_a_finished_sweep_takes_none() {
    let lab = Lab::new(&[claims(&[("fix{n}", "")], "none (no tests)")]);
    lab.run(&["first bug", "second bug"]).exits(0);
    follow_up(&lab, &[]).exits(2).says("give the id");
    follow_up(&lab, &[lab.listed("first")["id"].as_str().unwrap()]).ends("resolved/unverified", 2);

    lab.plan(&[super::sweep::clear()]).run(&["sweep"]).exits(0);
    lab.run(&["tell", REQUEST]).exits(2).says("start a new one").never_says("--message");
    follow_up(&lab, &[]).exits(2).says("start a new one");
}
