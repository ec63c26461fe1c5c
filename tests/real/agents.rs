//! The real Claude Code and Codex, against a scripted model.

use serde_json::json;

use crate::support::server::{Reply, bash, text};
use crate::support::*;

const CLAIM: &str = "Fixed.\nREPRO: sh check.sh\n[DAVELOOP:RESOLVED]";
const FIX: &str = "sed 's/1 - /1 + /' calc.sh > new; mv new calc.sh";

#[test]
#[ignore = "needs .ci/install-tools"]
fn claude_really_edits_a_file_and_keeps_its_conversation_past_a_refusal() {
    let mut lab = Lab::new(&[]);
    let file = lab.project.join("calc.sh");
    let model = lab.with_claude(vec![
        bash("echo '# first-idea' >> calc.sh"),
        text(CLAIM),
        Reply::Tool("Read", json!({"file_path": file})),
        Reply::Tool("Edit", json!({"file_path": file, "old_string": "$1 - $2", "new_string": "$1 + $2"})),
        text(CLAIM),
    ]);
    let result = lab.fix(&CHECK).says("Edit calc.sh").says("paid by API key").ends("resolved/verified", 2);
    contains(lab.read("calc.sh"), FIXED);
    assert!(result["cost_usd"].as_f64().unwrap() > 0.0);
    for text in ["first-idea", "Your claim was refused", "HYPOTHESIS:"] {
        contains(&model.requests()[4], text);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn claude_objects_in_a_fresh_conversation_and_repairs_in_its_old_one() {
    let mut lab = Lab::new(&[]);
    let script = lab.project.join(".daveloop/scratch/other.sh");
    let model = lab.with_claude(vec![
        bash(&format!("printf %s {} > calc.sh # a-private-thought", shell_words::quote(SPECIAL_CASED))),
        text(CLAIM),
        Reply::Tool("Write", json!({"file_path": script, "content": OTHER_SUM})),
        bash("touch litter; sh .daveloop/scratch/other.sh"),
        text("Other sums are wrong.\nREPRO: sh .daveloop/scratch/other.sh\n[DAVELOOP:OBJECTION]"),
        bash(&format!("printf %s {} > calc.sh", shell_words::quote(FIXED))),
        text(CLAIM),
        text("[DAVELOOP:APPROVED]"),
    ]);
    let result = lab.fix(&["--check", "sh check.sh", "--review"]).ends("resolved/verified", 2);
    assert_eq!((&result["review"], &result["files_changed"]), (&json!("approved"), &json!(["calc.sh"])));
    let requests = model.requests();
    contains(&requests[4], "seven and one gave 6");
    for reviewers in [2, 7] {
        contains(&requests[reviewers], "You are reviewing a fix");
        lacks(&requests[reviewers], "a-private-thought");
    }
    for text in ["a-private-thought", "Other sums are wrong.", "seven and one gave 6"] {
        contains(&requests[5], text);
    }
    lacks(&requests[5], "You are reviewing a fix");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn claude_expands_nothing_in_a_bug_report() {
    let mut lab = Lab::new(&[]);
    let model = lab.with_claude(vec![text("[DAVELOOP:BLOCKED]")]);
    lab.write("payroll", "the-figures").run(&["/clear chokes on @payroll and。@payroll", "--json"]).ends("blocked", 1);
    contains(&model.requests()[0], "/clear chokes on @payroll");
    lacks(&model.requests()[0], "the-figures");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn codex_reads_the_projects_settings_in_a_plain_copy_only_if_it_trusts_the_original() {
    for (trust_level, is_read) in [("trusted", true), ("untrusted", false)] {
        let mut lab = Lab::new(&[]);
        lab.commit(&[(".codex/config.toml", "developer_instructions = 'the-projects-own-words'")]);
        let model = lab.with_codex(vec![text("[DAVELOOP:BLOCKED]")]);
        let trust = format!("[projects.'{}']\ntrust_level = '{trust_level}'\n", lab.project.display());
        lab.write("../home/.codex/config.toml", lab.read("../home/.codex/config.toml") + &trust);
        lab.fix(&["--isolate", "--isolation=copy"]).ends("blocked", 1);
        assert_eq!(model.requests()[0].contains("the-projects-own-words"), is_read);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn a_rejected_key_ends_the_run_before_the_agents_own_retries_do() {
    let mut lab = Lab::new(&[]);
    let model = lab.with_claude(vec![Reply::Error(401, "invalid x-api-key")]);
    lab.fix(&[]).says("cannot log in").ends("error", 0);
    assert!(model.requests().len() < 10);
    let _model = lab.with_codex(vec![Reply::Error(401, "Incorrect API key provided")]);
    lab.fix(&[]).says("CODEX_API_KEY").ends("error", 0);
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn claude_sweeps_through_two_rounds_and_cannot_write_while_it_reviews() {
    let mut lab = Lab::new(&[]);
    let gap = "- calc.sh:1 — a missing second argument is a syntax error\nETCH_ISSUES_FOUND";
    let model = lab.with_claude(vec![
        bash("touch ../scanner-wrote"),
        text("- calc.sh:1 — add subtracts\nETCH_ISSUES_FOUND"),
        bash(FIX),
        text("REPRO: sh check.sh\n<etch_summary>Add instead of subtracting</etch_summary>"),
        text(gap),
        text(gap),
        bash("sed 's/$2/${2:-0}/' calc.sh > new; mv new calc.sh"),
        text("REPRO: . ./calc.sh; add 1\n<etch_summary>Default the second argument</etch_summary>"),
        text("ETCH_ALL_CLEAR"),
        bash("cp check.sh test_add.sh; sh test_add.sh"),
        text("ETCH_ALL_CLEAR"),
    ]);
    lab.run(&["sweep", "--suite", "sh -n calc.sh", "--json"]).ends("resolved/reproduced", 2);
    assert_eq!(lab.git("log --format=%s -2"), "Default the second argument\nAdd instead of subtracting\n");
    assert_eq!(lab.git("status --porcelain"), "");
    assert!(!lab.has("../scanner-wrote"));
    contains(&model.requests()[10], "add gave 5");
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn codex_is_refused_once_and_then_proves_its_fix() {
    let mut lab = Lab::new(&[]);
    let model = lab.with_codex(vec![bash("echo '# first-idea' >> calc.sh"), text(CLAIM), bash(FIX), text(CLAIM)]);
    let result = lab.fix(&CHECK).says("Claim refused").says("480 tokens").ends("resolved/verified", 2);
    assert_eq!(field(&result, "cost_usd"), &json!(null));
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    for text in ["first-idea", "Your claim was refused"] {
        contains(&model.requests()[2], text);
    }
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn codex_repairs_a_script_without_being_able_to_write() {
    let mut lab = Lab::new(&[]);
    let escape = format!("touch {}/wrote", lab.root.display());
    let _model = lab.with_codex(vec![bash(&escape), text("```sh\necho hello; true\n```")]);
    assert_eq!(lab.write("a.sh", "echo hello; ture\n").run(&["script", "a.sh"]).exits(0).stdout, "echo hello; true\n");
    assert!(!lab.has("../wrote"));
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn doctor_reads_both_agents_and_spends_nothing() {
    let mut lab = Lab::new(&[]);
    let models = [lab.with_codex(vec![text("no")]), lab.with_claude(vec![text("no")])];
    lab.set("TMPDIR", lab.root.clone());
    lab.run(&["doctor", "--agent", "claude"]).exits(0).says("2.1.358").says("logged in (api_key)").says("0.177.3");
    lab.run(&["doctor", "--agent", "codex"]).exits(0);
    lab.env.remove("MOCK_API_KEY");
    lab.run(&["doctor", "--agent", "codex"]).exits(1).says("needs MOCK_API_KEY");
    assert!(models.iter().all(|model| model.requests().is_empty()));
}

#[test]
#[ignore = "needs .ci/install-tools"]
fn claude_takes_a_follow_up_in_the_same_conversation_which_the_user_can_then_take_over() {
    for flags in [&[][..], &["--isolation", "copy"]] {
        let mut lab = Lab::new(&[]);
        let edit = json!({"file_path": "calc.sh", "old_string": "; }", "new_string": "; } # a plus"});
        let model = lab.with_claude(vec![
            bash(&format!("{FIX} # a-first-thought")),
            text(CLAIM),
            Reply::Tool("Read", json!({"file_path": "calc.sh"})),
            Reply::Tool("Edit", edit),
            text(CLAIM),
        ]);
        lab.fix(&[&CHECK[..], flags].concat()).ends("resolved/verified", 1);
        let followed_up = lab.run(&["resume", "--json", "--allow-test-edits", "--message", "Add a comment."]);
        followed_up.says("+ ; } # a plus").never_says("fresh conversation").ends("resolved/verified", 2);
        for text in ["a-first-thought", "Add a comment.", "The user allows you to change existing tests"] {
            contains(&model.requests()[2], text);
        }

        lab.run(&["apply"]).exits(0);
        assert_eq!(lab.read("calc.sh"), FIXED.replace("; }", "; } # a plus"));
        let shown = lab.run(&["show"]).stdout;
        let (_, arguments) = shown.trim_end().rsplit_once("  claude ").unwrap();
        lab.sh(&format!("\"$CLAUDE_CLI_PATH\" {arguments} --print 'by hand'")).exits(0);
        contains(model.requests().last().unwrap(), "Add a comment.");
    }
}
