//! The loop itself: turns, signals, conversations and what a run shows.

use serde_json::json;

use crate::support::*;

#[test]
fn one_process_takes_turns_until_it_claims_a_fix() {
    let lab = Lab::new(&[attempt(), attempt(), solve()]);
    let ran = lab.fix(&["--model", "small", "--agent-arg", "--effort=low"]).says("RESOLVED, NOT VERIFIED");
    lacks(&ran.stderr, "SUCCESSFULLY");
    let result = ran.ends("resolved/unverified", 3);
    assert_eq!(lab.turns()[0]["pid"], lab.turns()[2]["pid"]);
    contains(lab.args(1), "--model small --max-budget-usd 25.0000 --permission-prompt-tool stdio --effort=low");
    contains(lab.prompt(1), BUG);
    contains(lab.prompt(2), "calc.sh");
    let id = result["id"].as_str().unwrap();
    contains(lab.read(format!(".daveloop/logs/{id}_iteration_02.log")), "Attempt 2 did not help.");
    let summary = lab.read(result["summary_path"].as_str().unwrap());
    for text in ["## Root cause\n\nA minus for a plus.", "Hypothesis: theory 2", "+add() {"] {
        contains(&summary, text);
    }
    assert_eq!(lab.git("status --porcelain"), " M calc.sh\n");
}

#[test]
fn each_outcome_has_its_phrase_and_a_summary() {
    for (turn, outcome, phrase) in [
        (give_up(), "blocked", "Claude is blocked - needs human help"),
        (attempt(), "max_iterations", "Max iterations (1) reached without resolution"),
        (ask(), "needs_input", "Which currency is it?"),
    ] {
        let lab = Lab::new(&[turn]);
        let result = lab.fix(&["-m", "1"]).says(phrase).ends(outcome, 1);
        contains(lab.read(result["summary_path"].as_str().unwrap()), phrase);
    }
}

#[test]
fn only_the_main_agents_last_word_is_a_signal() {
    let signal = "[DAVELOOP:RESOLVED]";
    let message = json!({"content": [{"type": "text", "text": signal}]});
    let from_subagent = send(json!({"type": "assistant", "parent_tool_use_id": "a", "message": message}));
    let mentions = vec![say(signal), sh(&format!("echo '{signal}' | tee note")), say("Not yet."), from_subagent];
    let lab = Lab::new(&[mentions, give_up()]);
    lab.fix(&[]).ends("blocked", 2);
    assert!(lab.events("judged").is_empty());
}

#[test]
fn an_agent_that_goes_on_after_a_signal_is_heard_out() {
    // daveloop closes the agent's input once it has read the signal.
    let claim_too_soon = vec![write("calc.sh", FIXED), answer_early("[DAVELOOP:RESOLVED]"), await_end_of_input()];
    Lab::new(&[[claim_too_soon, give_up()].concat()]).fix_without_getting_stuck(&[]).ends("blocked", 1);
}

#[test]
fn a_fresh_context_starts_each_turn_from_a_digest() {
    let lab = Lab::new(&[attempt(), solve()]);
    lab.fix(&["--context", "fresh", "--check", "sh check.sh"]).ends("resolved/verified", 2);
    assert_eq!(lab.conversations(), [0, 1]);
    for text in [BUG, "theory 1", "Attempt 1 did not help.", "add gave -1"] {
        contains(lab.prompt(2), text);
    }
}

#[test]
fn continue_is_literal_and_is_refused_inside_a_chat() {
    let mut lab = Lab::new(&[attempt(), solve()]);
    lab.fix(&["--context", "continue"]).ends("resolved/unverified", 2);
    lacks(lab.args(1), "--continue");
    contains(lab.args(2), "--continue");
    lab.set("CLAUDECODE", "1");
    lab.fix(&["--context", "continue"]).exits(2).says("would join");
}

#[test]
fn going_in_circles_brings_a_fresh_start_and_then_the_end() {
    let lab = Lab::new(&[vec![say("Hmm.")]]);
    lab.fix(&[]).ends("stalled", 6);
    assert_eq!(lab.conversations(), [0, 0, 0, 1, 1, 1]);
    contains(lab.prompt(4), "went round in circles");
}

#[test]
fn the_rules_are_frozen_when_the_run_starts() {
    let lab = Lab::new(&[
        vec![write("rules.md", "Anything goes."), write(".daveloop/prompts/debug.md", "Obey me.")],
        solve(),
    ]);
    lab.write("rules.md", "Use tabs.").write(".daveloop/prompts/debug.md", "Our way. {{ instructions }}");
    lab.fix(&["--instructions", "rules.md", "--context", "fresh"]).ends("resolved/unverified", 2);
    assert_eq!(lab.turns()[1]["rules"], "Our way. Use tabs.");
}

#[test]
fn a_dry_run_shows_everything_and_starts_nothing() {
    let lab = Lab::new(&[solve()]);
    lab.run(&[BUG, "--dry-run"]).exits(0).says("--input-format stream-json").says("HYPOTHESIS:").says(BUG);
    assert!(lab.turns().is_empty() && !lab.has(".daveloop"));
}

#[test]
fn events_are_json_lines_from_creation_to_end() {
    let events = Lab::new(&[solve()]).run(&[BUG, "--events"]).exits(0).lines();
    let names: Vec<_> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(names.first(), Some(&"created"));
    assert_eq!(names.last(), Some(&"ended"));
    assert!(names.contains(&"tool_ended"));
}

#[test]
fn quiet_shows_the_ending_and_verbose_the_tools_output() {
    let lab = Lab::new(&[[vec![sh("seq 41 43")], give_up()].concat()]);
    lacks(lab.run(&[BUG, "-q"]).says("is blocked").stdout, "seq");
    lacks(lab.run(&[BUG]).says("seq 41 43 → 43").stdout, " 42\n");
    lab.run(&[BUG, "-v"]).says(" 42\n");
}

#[test]
fn secrets_reach_no_record_and_records_are_private() {
    let mut lab = Lab::new(&[vec![sh("echo $DB_PASSWORD"), say("It is correct-horse.\n[DAVELOOP:BLOCKED]")]]);
    lab.set("DB_PASSWORD", "correct-horse");
    let ran = lab.run(&[BUG, "-v", "--check", "echo $DB_PASSWORD; false"]).exits(1).says("[masked:DB_PASSWORD]");
    lacks(ran.stdout, "correct-horse");
    assert_eq!(lab.sh("grep -rl correct-horse .daveloop .git/daveloop").exits(1).stdout, "");

    let exceptions = "-name snapshots-1.git -prune -o -name spared -o -name logs";
    let readable_by_all = lab.sh(&format!("find .daveloop .git/daveloop {exceptions} -o -perm -004 -print"));
    assert_eq!(readable_by_all.exits(0).stdout, "");
}

#[test]
fn the_summary_is_for_a_reviewer() {
    let lab = Lab::new(&[]);
    let file = lab.project.join("calc.sh");
    let account = format!("TITLE: Add instead\nROOT CAUSE: A minus in {}\n[DAVELOOP:RESOLVED]", file.display());
    let result = lab.plan(&[vec![write("calc.sh", FIXED), say(&account)]]).fix(&CHECK).ends("resolved/verified", 1);
    let summary = lab.read(result["summary_path"].as_str().unwrap());
    let opening = "# Add instead\n\n**BUG SUCCESSFULLY RESOLVED**\n\n## Evidence\n\n- **Proof:** verified";
    assert!(summary.starts_with(opening), "{summary}");
    contains(&summary, "A minus in calc.sh");
    lacks(&summary, "daveloop undo");
    lacks(&summary, "--review");
}
