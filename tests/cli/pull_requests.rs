//! `--pr` and `daveloop pr`, with a stand-in for `gh` and a folder as the remote.

use serde_json::json;

use crate::support::*;

const WITH_PR: [&str; 3] = ["--check", "sh check.sh", "--pr"];
const TITLE: &str = "Add instead";
const CAUSE: &str = "The operator was a minus.";
const BRANCH: &str = "daveloop/add-instead";

/// A project with a remote, and an agent that fixes the bug in one turn.
fn hosted() -> (Lab, FakeGitHub) {
    let reply = format!("TITLE: {TITLE}\nROOT CAUSE: {CAUSE}\nFIX: The sign.\nREPRO: none (x)\n[DAVELOOP:RESOLVED]");
    let mut lab = Lab::new(&[vec![write("calc.sh", FIXED), say(&reply)]]);
    let github = lab.with_fake_github();
    (lab, github)
}

/// Checks that the remote has one new branch, that the branch has only the fix, and that `main` is unchanged.
#[track_caller]
fn check_only_the_fix_is_pushed(lab: &Lab) {
    assert_eq!(lab.git_in_origin("for-each-ref --format=%(refname:short)"), format!("{BRANCH}\nmain\n"));
    assert_eq!(lab.git_in_origin(&format!("diff --name-only main {BRANCH}")), "calc.sh\n");
    assert_eq!(lab.git_in_origin(&format!("show {BRANCH}:calc.sh")), FIXED);
    assert_eq!(lab.git_in_origin("show main:calc.sh"), BROKEN);
}

#[test]
fn a_verified_fix_is_pushed_and_opened_as_ready_for_review() {
    let (mut lab, github) = hosted();
    // Most users do not set this variable, and then daveloop looks for gh on PATH.
    lab.env.remove("GH_PATH");
    let before = lab.write("notes", "mine").files_and_times();
    let result = lab.fix(&WITH_PR).ends("resolved/verified", 1);

    let pull = github.only_pull_request();
    assert_eq!(json!([pull.title, pull.base, pull.head, pull.draft]), json!([TITLE, "main", BRANCH, false]));
    contains(&pull.body, CAUSE);
    assert_eq!(fields(&result, &["branch", "pr_url"]), json!([BRANCH, pull.url]));
    check_only_the_fix_is_pushed(&lab);
    assert_eq!(lab.files_and_times(), before);
}

#[test]
fn an_unverified_fix_is_opened_as_a_draft() {
    let (lab, github) = hosted();
    let result = lab.fix(&["--pr"]).ends("resolved/unverified", 1);

    let pull = github.only_pull_request();
    assert!(pull.draft);
    assert_eq!(result["pr_url"], pull.url);
    check_only_the_fix_is_pushed(&lab);
}

#[test]
fn a_failure_to_open_exits_with_1_and_pr_opens_the_pull_request_later() {
    let (lab, github) = hosted();
    github.refuse_pull_requests();
    let failed = lab.fix(&WITH_PR).exits(1).lines().remove(0);
    assert_eq!(fields(&failed, &["outcome", "branch", "pr_url"]), json!(["resolved", BRANCH, null]));
    // These are gh's words, which daveloop must pass on.
    contains(&failed["reason"], "Resource not accessible");
    lab.run(&["pr"]).exits(1);
    assert_eq!(github.pull_requests(), []);

    github.accept_pull_requests();
    let opened = lab.run(&["pr", "--json"]).exits(0).lines().remove(0);
    let pull = github.only_pull_request();
    assert_eq!(fields(&opened, &["id", "pr_url", "reason"]), json!([failed["id"], pull.url, null]));
    assert_eq!(json!([pull.head, pull.draft]), json!([BRANCH, false]));
    check_only_the_fix_is_pushed(&lab);
    assert_eq!(lab.turns().len(), 1);
}

#[test]
fn pr_finds_a_pull_request_that_was_opened_but_not_journalled() {
    let (lab, github) = hosted();
    let result = lab.fix(&WITH_PR).ends("resolved/verified", 1);
    // This leaves the journal as a kill just after `gh pr create` would.
    lab.sh("sed -i.old /pull_request_opened/d .git/daveloop/main/runs/*/journal.jsonl").exits(0);
    assert_eq!(field(&lab.listed(BUG), "pr_url"), &json!(null));

    let found = lab.run(&["pr", "--json"]).exits(0).lines().remove(0);
    let url = github.only_pull_request().url;
    assert_eq!([&result["pr_url"], &found["pr_url"]], [url.as_str(); 2]);
}
