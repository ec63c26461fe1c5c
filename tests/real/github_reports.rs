//! `--issue` and `--ci`, with the real `gh` against a mock.

use serde_json::json;

use crate::support::server::{SHOP, WorkflowRun};
use crate::support::*;

const TOKEN: &str = "ghp_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

fn failed_run(lab: &Lab, log: &str) -> WorkflowRun {
    let commit = lab.git("rev-parse HEAD").trim().to_owned();
    WorkflowRun { commit, conclusion: "failure", log: log.into(), is_archived: true }
}

#[test]
#[ignore = "needs gh"]
fn an_issue_is_read_however_it_is_named_and_without_what_is_hidden() {
    let mut lab = Lab::new(&[]);
    let github = lab.with_github();
    let comments = [("MEMBER", "Since Monday."), ("NONE", "stranger's words")];
    github.add_issue(7, "Sums are low", "2 and 3 give -1.<!-- hidden words -->", &comments);
    let link = format!("{SHOP}/issues/7#issuecomment-1");
    lab.write("../reference.txt", "\u{feff}#7\r\n");
    for args in [&["--issue", "7"][..], &["#7"], &[&link], &["acme/shop#7"], &["-f", "../reference.txt"]] {
        let prompt = lab.run(&[args, &["--dry-run"]].concat()).exits(0).stdout;
        contains(&prompt, "Sums are low\n\n2 and 3 give -1.\n\nA comment by a member of the project:\n\nSince Monday.");
        lacks(&prompt, "hidden words");
        lacks(&prompt, "stranger");
    }
    lab.run(&["It is not the tax", "--issue", "7", "--dry-run"]).says("Monday.\n\nThe user adds: It is not the tax");
}

#[test]
#[ignore = "needs gh"]
fn what_github_cannot_give_costs_no_turn() {
    let mut lab = Lab::new(&[solve()]);
    let github = lab.with_github();
    github.add_issue(7, "A change", "", &[]);
    github.records().issues.get_mut(&7).unwrap()["url"] = json!(format!("{SHOP}/pull/7"));
    github.records().runs.insert(90, failed_run(&lab, "FAILED"));
    github.records().runs.insert(91, WorkflowRun { conclusion: "success", ..failed_run(&lab, "") });
    for (args, error) in [
        (["--issue", "8"], "Could not resolve"),
        (["--issue", "7"], "is a pull request"),
        (["--ci", "91"], "no failed step"),
        (["--ci", "92"], "gh run list"),
        (["--ci", "latest"], "no workflow is failing on main"),
    ] {
        lab.run(&args).exits(2).says(error);
    }
    lab.run(&["doctor"]).exits(0).says("✓ gh login");
    lab.env.remove("GH_TOKEN");
    lab.run(&["#7"]).exits(2).says("gh auth login");
    lab.run(&[BUG, "--pr"]).exits(2).says("gh auth login");
    lab.run(&["doctor"]).exits(0).says("gh auth login");
    lab.run(&["list"]).says("No runs");
}

#[test]
#[ignore = "needs gh"]
fn a_failed_build_is_cut_down_to_its_failure_even_if_only_the_jobs_log_has_it() {
    for is_archived in [true, false] {
        let mut lab = Lab::new(&[solve()]);
        let github = lab.with_github();
        let noise = "Downloading a part\n".repeat(20_000);
        let log = format!("{noise}\x1b[31mFAILED\x1b[0m test_add\n{noise}##[error]Exit code 1.\nPost job cleanup.");
        github.records().runs.insert(91, WorkflowRun { is_archived, ..failed_run(&lab, &log) });
        lab.commit(&[("later", "")]);

        let ran = lab.run(&[&["--ci", "latest", "--json"], &CHECK[..]].concat()).says("not the one checked out");
        assert_eq!(ran.ends("resolved/verified", 1)["title"], "The workflow CI fails in linux: Test");
        let prompt = lab.prompt(1);
        contains(&prompt, "\nFAILED test_add\n");
        lacks(&prompt, "23:59:59");
        lacks(&prompt, "Post job");
        assert!(prompt.len() < 60_000);
    }
}

#[test]
#[ignore = "needs gh"]
fn no_command_of_a_run_from_github_gets_a_token_even_after_a_resume() {
    let note = |who: &str| format!("echo \"{who}:$GH_TOKEN$GITHUB_TOKEN$UNDER_ANOTHER_NAME\" >> ../tokens");
    let mut lab = Lab::new(&[[vec![sh(&note("agent"))], attempt()].concat(), solve_after(&note("resumed"))]);
    let github = lab.with_github();
    github.add_issue(7, "Sums are low", "", &[]);
    lab.set("GITHUB_TOKEN", "dummy");
    lab.set("UNDER_ANOTHER_NAME", TOKEN);
    lab.write_script(".git/hooks/pre-commit", &note("hook"));
    let check = format!("{}; sh check.sh", note("check"));

    lab.run(&["#7", "-c", &check, "--notify", &note("notify"), "--commit", "-m", "1"]).exits(1);
    lab.run(&["resume", "-m", "2"]).exits(0);
    let noted = lab.read("../tokens");
    let noted: std::collections::BTreeSet<_> = noted.lines().collect();
    assert_eq!(Vec::from_iter(noted), ["agent:", "check:", "hook:", "notify:", "resumed:"]);

    lab.run(&["-c", &note("unrelated")]).exits(0);
    contains(lab.read("../tokens"), &format!("unrelated:dummydummy{TOKEN}"));
}

#[test]
#[ignore = "needs gh"]
fn a_comment_that_is_left_out_is_counted_and_one_by_a_private_member_is_kept() {
    let mut lab = Lab::new(&[]);
    let github = lab.with_github();
    github.add_issue(7, "Sums are low", "", &[("CONTRIBUTOR", "Since Monday.")]);
    lab.run(&["#7", "--dry-run"]).says("Left out 1 comment").never_says("Monday");
    github.records().commenter_may_write = true;
    lab.run(&["#7", "--dry-run"]).says("Monday").never_says("Left out");
}

#[test]
#[ignore = "needs gh"]
fn the_log_is_that_of_the_attempt_that_is_meant_and_never_that_of_a_fork() {
    let mut lab = Lab::new(&[]);
    let github = lab.with_github();
    let with_conclusion = |conclusion, log| WorkflowRun { conclusion, ..failed_run(&lab, log) };
    github.records().runs.insert(91, with_conclusion("success", "all is well"));
    github.records().first_attempts.insert(91, failed_run(&lab, "a flaky failure"));
    for part in ["attempts/1", "job/91"] {
        lab.run(&[&format!("{SHOP}/actions/runs/91/{part}"), "--dry-run"]).exits(0).says("a flaky failure");
    }

    github.records().runs.insert(92, with_conclusion("cancelled", "it hangs here"));
    github.records().runs.insert(93, WorkflowRun { commit: "f".repeat(40), ..failed_run(&lab, "a stranger's log") });
    github.records().runs_of_pulls.push(93);
    lab.run(&["--ci", "latest", "--dry-run"]).exits(0).says("it hangs here");
}
