//! A run that stopped, or was killed, goes on where it was.

use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[test]
fn a_question_is_answered_in_the_same_conversation() {
    let lab = Lab::new(&[costing(ask(), 0.25), costing(solve(), 0.5)]);
    let asked = lab.fix(&["--check", "sh check.sh", "--notify", "cat >> ../notices"]).ends("needs_input", 1);
    assert_eq!(asked["question"], "Which currency is it?");
    lab.run(&["resume", "--json"]).ends("needs_input", 1);
    let resolved = lab.run(&["resume", "--json", "--message", "Zloty."]).ends("resolved/verified", 2);
    assert_eq!(resolved["id"], asked["id"]);
    assert_eq!(resolved["cost_usd"], json!(0.75));
    assert_eq!(lab.conversations(), [0, 0]);
    contains(lab.prompt(2), "Zloty.");
    assert_eq!(json_lines(&lab.read("../notices")).last(), Some(&resolved));
}

#[test]
fn a_conversation_that_is_gone_is_replaced_by_the_digest() {
    let lab = Lab::new(&[attempt()]);
    lab.fix(&["-m", "1"]).says("-m 11").ends("max_iterations", 1);
    lab.write("../script.json.log", "")
        .plan(&[solve()])
        .run(&["resume", "-m", "2", "--json"])
        .ends("resolved/unverified", 2);
    contains(lab.prompt(1), "theory 1");
}

#[test]
fn edits_made_while_the_run_is_stopped_are_the_users() {
    let lab =
        Lab::new(&[attempt(), vec![sh("sed 's/1 - /1 + /' calc.sh > new; mv new calc.sh"), claim("sh check.sh")]]);
    lab.commit(&[("calc.sh", &format!("#\n#\n{BROKEN}#\n#\n"))]).fix(&["-m", "1"]).exits(1);
    lab.write("calc.sh", format!("# mine\n{}", lab.read("calc.sh"))).write("ideas", "mine\n");
    let result = lab.run(&["resume", "-m", "5", "--json"]).ends("resolved/reproduced", 2);
    assert_eq!(result["files_changed"], json!(["calc.sh"]));
    lacks(lab.run(&["diff"]).exits(0).stdout, "+# mine");
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), format!("# mine\n#\n#\n{BROKEN}#\n#\n"));
    assert!(lab.has("ideas"));
}

/// A project with unfinished work of the user's, whose agent adds a test in one turn and the fix in the next.
fn with_a_two_step_fix() -> Lab {
    // The agent goes by the files, as a real one would, so that a repeated turn does no harm. It moves each file into
    // place, so that a kill leaves none half written. A kill can reach `cp` before it reaches the shell, hence `&&`.
    let add_the_test = "mkdir -p tests && cp check.sh ../new && mv ../new tests/add.sh";
    let add_the_fix = format!("printf %s '{FIXED}' > ../new && mv ../new calc.sh");
    let step = format!("if [ -e tests/add.sh ]; then {add_the_fix}; else {add_the_test}; fi");
    let lab = Lab::new(&[vec![sh(&step), claim("sh tests/add.sh")]]);
    lab.commit(&[("staged", "old\n"), (".gitignore", ".env\n")]);
    lab.write("staged", "mine\n").git("add staged");
    lab.write("untracked", "mine\n").write(".env", "mine\n");
    lab
}

#[test]
fn a_run_killed_at_any_moment_resumes_to_the_same_proven_fix() {
    let args = [BUG, "--suite", "true"];
    let undisturbed = with_a_two_step_fix();
    undisturbed.run(&args).exits(0);
    let patch = undisturbed.run(&["diff"]).exits(0).stdout;
    contains(&patch, FIXED);
    let journal_length = undisturbed.journal().len();

    let mut random = fastrand::Rng::with_seed(50);
    for _ in 0..50 {
        // Moments are counted in lines of the journal, plus a short delay, so that they cover the run on any machine.
        let line = random.usize(2..journal_length);
        let delay = Duration::from_micros(random.u64(0..40_000));
        let lab = with_a_two_step_fix();
        let repository = lab.repository();
        let run = lab.start(&args);
        eventually("the journal grows", || lab.journal_so_far().len() >= line);
        std::thread::sleep(delay);
        drop(run);

        let resumed = lab.run(&["resume", "--json"]).exits(0);
        assert_eq!(resumed.lines()[0]["proof"], "reproduced", "line {line} + {delay:?}: {}", resumed.stderr);
        assert_eq!(lab.run(&["diff"]).stdout, patch, "line {line} + {delay:?}");
        lab.run(&["undo"]).exits(0);
        assert_eq!(lab.read("calc.sh"), BROKEN);
        for path in ["staged", "untracked", ".env"] {
            assert_eq!(lab.read(path), "mine\n", "{path}");
        }
        assert_eq!(lab.repository(), repository);
        assert!(!lab.has("tests"));
    }
}

/// A resolved run whose follow-up first breaks the fix, and then mends it and adds a file.
fn with_a_two_step_follow_up(flags: &[&str]) -> Lab {
    let lab = Lab::new(&[solve()]);
    lab.write("untracked", "mine\n").fix(&[&CHECK[..], &["--runs", "1"], flags].concat()).ends("resolved/verified", 1);
    let put = |text: &str, path: &str| format!("printf %s '{text}' > \"$LAB/new\" && mv \"$LAB/new\" {path}");
    let (spoil, mend) = (put("broken", "calc.sh"), put(&format!("{FIXED}# mended\n"), "calc.sh"));
    let step = format!("if [ -e NEWS ]; then {mend}; else {spoil} && {}; fi", put("news", "NEWS"));
    lab.plan(&[vec![sh(&step), claim("sh check.sh")]]);
    lab
}

#[test]
fn a_follow_up_killed_at_any_moment_leaves_a_proven_fix_in_reach_and_resumes() {
    let args = ["resume", "--message", "Add news."];
    let amended = format!("{FIXED}# mended\n");
    let mut random = fastrand::Rng::with_seed(51);
    for flags in [&[][..], &["--commit"], &["--isolate"], &["--branch"]] {
        let undisturbed = with_a_two_step_follow_up(flags);
        let first_line = undisturbed.journal().len() + 2;
        undisturbed.run(&args).exits(0);
        let last_line = undisturbed.journal().len();
        for _ in 0..8 {
            let line = random.usize(first_line..last_line);
            let delay = Duration::from_micros(random.u64(0..40_000));
            let moment = format!("{flags:?}, line {line} + {delay:?}");
            let lab = with_a_two_step_follow_up(flags);
            let run = lab.start(&args);
            eventually("the journal grows", || lab.journal_so_far().len() >= line);
            std::thread::sleep(delay);
            drop(run);

            // The follow-up is in the folder only if it had been accepted.
            lab.run(&["apply"]).exits(0);
            let wanted = if lab.has("NEWS") { &amended } else { FIXED };
            assert_eq!(lab.read("calc.sh"), wanted, "{moment}");

            let resumed = lab.run(&["resume", "--json"]).exits(0);
            assert_eq!(resumed.lines()[0]["proof"], "verified", "{moment}: {}", resumed.stderr);
            lab.run(&["apply"]).exits(0);
            assert_eq!([lab.read("calc.sh"), lab.read("NEWS")], [amended.as_str(), "news"], "{moment}");
            lab.run(&["undo"]).exits(0);
            assert_eq!([lab.read("calc.sh"), lab.read("untracked")], [BROKEN, "mine\n"], "{moment}");
        }
    }
}

#[test]
fn a_refusal_names_its_flag_to_the_user_alone_and_a_resume_with_it_pays_for_no_turn() {
    let lab = Lab::new(&[claims(&[("calc.sh", "plus() { echo 5; }"), ("check.sh", ". ./calc.sh; plus")], "none (x)")]);
    lab.fix(&["--check", "sh check.sh", "-m", "2"]).says("-m 12 --allow-test-edits").ends("max_iterations", 2);
    contains(lab.prompt(2), "If they really have to change, keep your edits");
    lacks(json!(lab.turns()).to_string(), "--allow-test-edits");
    lab.run(&["resume", "--json", "--allow-test-edits"]).ends("resolved/verified", 2);
}

#[test]
fn a_message_reaches_the_agent_although_no_iterations_were_left() {
    let lab = Lab::new(&[attempt(), solve()]);
    lab.fix(&["--check", "sh check.sh", "-m", "1"]).ends("max_iterations", 1);
    lab.run(&["resume", "--json", "--message", "Look at the sign."]).ends("resolved/verified", 2);
}

#[test]
fn attempts_get_an_answer_that_repeats_an_earlier_one() {
    let lab = Lab::new(&[]);
    lab.plan_attempt(1, &[ask(), ask(), solve()]).plan_attempt(2, &[give_up()]);
    lab.fix(&["--check", "sh check.sh", "--attempts", "2"]).ends("needs_input", 1);
    lab.run(&["resume", "--json", "--message", "yes"]).ends("needs_input", 2);
    lab.run(&["resume", "--json", "--message", "yes"]).ends("resolved/verified", 3);
}
