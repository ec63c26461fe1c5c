//! `--pr` and `daveloop pr`, with the real `gh` against a mock, and a folder as the remote.

use serde_json::{Value, json};

use crate::support::server::{GitHub, pull_url};
use crate::support::*;

const WITH_PR: [&str; 3] = ["--check", "sh check.sh", "--pr"];
const BRANCH: &str = "daveloop/add-instead";

fn fix_with_account(cause: &str, repro: &str) -> Turn {
    let account =
        format!("TITLE: Add instead\nROOT CAUSE: {cause}\nFIX: The sign.\nREPRO: {repro}\n[DAVELOOP:RESOLVED]");
    vec![write("calc.sh", FIXED), say(&account)]
}

fn hosted() -> (Lab, GitHub) {
    let mut lab = Lab::new(&[fix_with_account("A minus.", "none (no tests)")]);
    let github = lab.with_github();
    (lab, github)
}

/// The names of all that the remote has.
fn refs_of(lab: &Lab, remote: &str) -> String {
    lab.git(&format!("-C ../{remote}.git for-each-ref --format=%(refname:short)")).trim().replace('\n', " ")
}

fn only_pull(github: &GitHub) -> Value {
    let [pull] = github.pulls().try_into().unwrap();
    pull
}

#[test]
#[ignore = "needs gh"]
fn an_issue_becomes_a_pull_request_with_the_fix_alone_and_nothing_local() {
    let (lab, github) = hosted();
    let root = lab.root.display();
    let cause =
        format!("{root}/project/calc.sh, as .daveloop/scratch/t.sh and {root}/home/x.log show. It fixes #3, @all.");
    let fix = fix_with_account(&cause, "sh .daveloop/scratch/t.sh");
    lab.plan(&[[vec![write(".daveloop/scratch/t.sh", PROBE)], fix].concat()]);
    github.add_issue(7, "Sums are low", "2 and 3 give -1.", &[]);
    lab.git("tag -a -m private private");
    lab.git("config push.followTags true");
    let before = lab.write("PLAN.md", "mine").files_and_times();

    let result = lab.run(&["--issue", "7", "--pr", "--json"]).says(&pull_url(1)).ends("resolved/reproduced", 1);
    assert_eq!(result["pr_url"], pull_url(1));
    assert_eq!(refs_of(&lab, "origin"), format!("{BRANCH} main"));
    assert_eq!(lab.git(&format!("-C ../origin.git diff --name-only main {BRANCH}")), "calc.sh\n");
    assert_eq!(lab.files_and_times(), before);

    let pull = only_pull(&github);
    assert_eq!(json!([pull["title"], pull["baseRefName"], pull["draft"]]), json!(["Add instead", "main", false]));
    let body = pull["body"].as_str().unwrap();
    assert!(body.starts_with("## Evidence\n\n- **Proof:** reproduced"), "{body}");
    for text in ["calc.sh, as (a private file) and x.log show. It fixes issue #3", "\nFixes #7\n"] {
        contains(body, text);
    }
    let message = lab.git(&format!("log -1 {BRANCH}"));
    for text in [&root.to_string(), "scratch", "PLAN.md", "daveloop undo", "+add()", "fixes #3"] {
        lacks(body, text);
        lacks(&message, text);
    }
    lacks(body, "@all");
}

#[test]
#[ignore = "needs gh"]
fn only_a_green_fix_is_ready_for_review_and_no_other_is_published_unasked() {
    let (lab, github) = hosted();
    github.add_issue(7, "Sums are low", "", &[]);
    lab.plan(&[attempt()]).run(&[&["#7", "-m", "1"], &WITH_PR[..]].concat()).exits(1);
    assert_eq!((refs_of(&lab, "origin"), github.pulls().len()), ("main".into(), 0));

    lab.run(&["pr"]).exits(0).says("draft").says("these changes are not proved");
    contains(only_pull(&github)["body"].as_str().unwrap(), "\nSee #7\n");
    lab.plan(&[solve()]).fix(&["--pr"]).ends("resolved/unverified", 1);
    contains(github.pulls()[1]["body"].as_str().unwrap(), "NOT VERIFIED");
    assert!(github.pulls().iter().all(|pull| pull["draft"] == true));

    let unfinished = lab.listed("Sums are low");
    let resumed = lab.run(&["resume", unfinished["id"].as_str().unwrap(), "-m", "2"]).exits(0);
    resumed.says(&pull_url(1));
    let drafts: Vec<_> = github.pulls().iter().map(|pull| pull["draft"].clone()).collect();
    assert_eq!(drafts, [false, true]);
}

#[test]
#[ignore = "needs gh"]
fn the_users_commits_are_never_pushed_along() {
    let (lab, github) = hosted();
    lab.commit(&[("private", "not yet")]);
    lab.fix(&WITH_PR).exits(2).says("not on origin/main");
    assert!(lab.turns().is_empty());

    lab.fix(&[&CHECK[..], &["--branch"]].concat()).ends("resolved/verified", 1);
    lab.run(&["pr"]).exits(2).says("not on origin/main");
    assert_eq!(refs_of(&lab, "origin"), "main");

    lab.git("push -q");
    lab.git(&format!("switch -q {BRANCH}"));
    lab.commit(&[("added", "later")]).run(&["pr"]).exits(0).says("is not pushed");
    assert_eq!(lab.git(&format!("-C ../origin.git diff --name-only main {BRANCH}")), "calc.sh\n");
    assert_eq!(only_pull(&github)["baseRefName"], "main");
}

#[test]
#[ignore = "needs gh"]
fn after_a_failure_the_branch_stays_and_pr_goes_on_from_there() {
    let (lab, github) = hosted();
    lab.write_script("../origin.git/hooks/pre-receive", "echo no pushes today; exit 1");
    let result = lab.fix(&WITH_PR).exits(1).says("no pushes today").lines().remove(0);
    let retry = format!("daveloop pr {}", result["id"].as_str().unwrap());
    assert_eq!(fields(&result, &["outcome", "branch", "pr_url"]), json!(["resolved", BRANCH, null]));
    contains(&result["reason"], &retry);
    lab.run(&["wait"]).exits(1).says(&retry);

    lab.sh("rm ../origin.git/hooks/pre-receive").exits(0);
    github.records().refuses_pulls = true;
    lab.run(&["pr"]).exits(1).says("not accessible").says(&retry);
    github.records().refuses_pulls = false;
    for said in ["Opened a pull request", "already"] {
        assert_eq!(lab.run(&["pr", "--json"]).exits(0).says(said).lines()[0]["pr_url"], pull_url(1));
    }
    lab.run(&["wait"]).exits(0);
    lab.run(&["list"]).says("in a PR");

    // As if daveloop had been killed before it could write the pull request down.
    lab.sh("sed -i.old /pull_request_opened/d .git/daveloop/main/runs/*/journal.jsonl").exits(0);
    lab.run(&["pr"]).exits(0).says(&pull_url(1));
    assert_eq!(only_pull(&github)["headRefName"], BRANCH);
}

#[test]
#[ignore = "needs gh"]
fn the_base_is_the_runs_own_branch_even_if_the_remote_has_moved_on() {
    let (lab, github) = hosted();
    lab.git("switch -qc release");
    lab.commit(&[("notes", "")]).git("push -q origin release");
    let elsewhere = format!(
        "git clone -q -b release ../origin.git ../other && cd ../other && git commit -q --allow-empty -m more \
         && git push -q origin release release:{BRANCH}"
    );
    lab.sh(&elsewhere).exits(0);
    lab.fix(&CHECK).ends("resolved/verified", 1);
    let known = lab.git("rev-parse origin/release");
    lab.git("switch -q main");

    lab.run(&["pr", "--base", "gone"]).exits(2).says("has no branch gone");
    let result = lab.run(&["pr", "--json"]).exits(0).lines().remove(0);
    let pull = only_pull(&github);
    let name = format!("{BRANCH}-2");
    assert_eq!(json!([pull["baseRefName"], pull["headRefName"], result["branch"]]), json!(["release", name, name]));
    assert_eq!(lab.git("rev-parse origin/release"), known);
}

#[test]
#[ignore = "needs gh"]
fn without_write_access_the_branch_goes_to_the_users_fork() {
    let (lab, github) = hosted();
    github.records().is_read_only = true;
    lab.git("clone -q --bare . ../fork.git");
    for (remote, owner, folder) in [("upstream", "acme", "origin"), ("origin", "me", "fork")] {
        let address = format!("git@github.invalid:{owner}/shop.git");
        lab.git(&format!("config remote.{remote}.url {address}"));
        lab.git(&format!("config url.{}/{folder}.git.insteadOf {address}", lab.root.display()));
    }
    lab.fix(&WITH_PR).ends("resolved/verified", 1);
    assert_eq!([refs_of(&lab, "fork"), refs_of(&lab, "origin")], [format!("{BRANCH} main"), "main".into()]);
    assert_eq!(only_pull(&github)["head"], format!("me:{BRANCH}"));

    lab.git("remote remove upstream");
    lab.fix(&WITH_PR).exits(2).says("git remote add upstream");
}

#[test]
#[ignore = "needs gh"]
fn each_issue_of_a_queue_gets_one_pull_request_and_so_do_attempts() {
    let (lab, github) = hosted();
    github.add_issue(7, "Sums are low", "", &[]);
    github.add_issue(8, "Sums are negative", "", &[]);
    lab.run(&[&["#7", "#8", "--issue", "7", "-j", "2"], &WITH_PR[..]].concat()).exits(0).says(&pull_url(2));
    let bodies = json!(github.pulls());
    contains(&bodies, "Fixes #7");
    contains(&bodies, "Fixes #8");

    lab.fix(&[&["--attempts", "2"], &WITH_PR[..]].concat()).ends("resolved/verified", 1);
    assert_eq!(github.pulls().len(), 3);
}

#[test]
#[ignore = "needs gh"]
fn what_looks_private_or_unwanted_is_not_pushed() {
    let (mut lab, github) = hosted();
    lab.set("SHOP_API_KEY", "not-for-others");
    lab.write("PLAN.md", "mine");
    for (line, reason) in [
        ("echo key=$SHOP_API_KEY > settings", "settings holds a secret, the value of SHOP_API_KEY"),
        ("mv PLAN.md NOTES.md", "a copy of your uncommitted PLAN.md"),
    ] {
        lab.plan(&[solve_after(line)]).fix(&WITH_PR).exits(1).says(reason);
    }
    lab.plan(&[solve()]).fix(&CHECK).ends("resolved/verified", 1);
    lab.run(&["undo"]).exits(0);
    lab.run(&["pr"]).exits(2).says("has been undone");
    assert_eq!((refs_of(&lab, "origin"), github.pulls().len()), ("main".into(), 0));
}

#[test]
#[ignore = "needs gh"]
fn a_push_goes_through_the_users_hook_and_can_be_stopped() {
    let (lab, github) = hosted();
    lab.write_script(".git/hooks/pre-push", "touch ../busy; exec sleep 600");
    let running = lab.start(&[&[BUG], &WITH_PR[..]].concat());
    lab.await_file("../busy");
    lab.run(&["stop"]).exits(0);
    assert_eq!(running.wait(), Some(1));

    lab.write_script(".git/hooks/pre-push", "echo lint failed; exit 1");
    lab.run(&["pr"]).exits(1).says("lint failed");
    assert_eq!((refs_of(&lab, "origin"), github.pulls().len()), ("main".into(), 0));
}

#[test]
#[ignore = "needs gh"]
fn a_follow_up_updates_the_pull_request_and_its_draft_state_and_keeps_what_others_wrote() {
    let (lab, github) = hosted();
    let follow_up = |cause: &str, repro: &str, flags: &[&str]| {
        lab.plan(&[[vec![sh("echo more >> NEWS")], fix_with_account(cause, repro)].concat()]);
        let result = lab.run(&[&["resume", "--json", "--message", "More."], flags].concat()).exits(0).lines().remove(0);
        assert_eq!(result["pr_url"], pull_url(1));
        only_pull(&github)
    };
    lab.fix(&["--pr"]).ends("resolved/unverified", 1);
    assert_eq!(only_pull(&github)["draft"], true);

    let proved = follow_up("A second look.", "sh check.sh", &[]);
    assert_eq!(proved["draft"], false);
    contains(proved["body"].as_str().unwrap(), "A second look.");
    lacks(proved["body"].as_str().unwrap(), "draft");

    github.records().pulls[0]["body"] = json!("The maintainer's own words.");
    let doubtful = follow_up("A third look.", "sh check.sh", &["--suite", "exit 3"]);
    assert_eq!(fields(&doubtful, &["draft", "body"]), json!([true, "The maintainer's own words."]));
    contains(doubtful["comment"].as_str().unwrap(), "A third look.");
    assert_eq!(lab.git_in_origin(&format!("rev-list --count main..{BRANCH}")), "3\n");
    assert_eq!(refs_of(&lab, "origin"), format!("{BRANCH} main"));
}
