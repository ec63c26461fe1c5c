use serde_json::{Value, json};

use super::failures::usage_limit;
use crate::support::*;

fn costing(turn: Turn, dollars: f64) -> Turn {
    [turn, vec![cost(dollars)]].concat()
}

fn outcomes(results: &[Value]) -> Vec<&str> {
    results.iter().map(|result| result["outcome"].as_str().unwrap()).collect()
}

#[test]
fn a_question_is_answered_in_the_same_conversation() {
    let lab = Lab::new(&[costing(ask(), 0.25), costing(solve(), 0.5)]);
    let asked = lab.fix(&[CHECK[0], CHECK[1], "--notify", "cat >> ../notices"]).ends("needs_input", 1);
    assert_eq!(asked["question"], "Which currency is it?");
    lab.run(&["resume", "--json"]).ends("needs_input", 1);
    let resolved = lab.run(&["resume", "--json", "--message", "Zloty."]).ends("resolved/verified", 2);
    assert_eq!((&resolved["id"], &resolved["cost_usd"], lab.conversations()), (&asked["id"], &json!(0.75), vec![0, 0]));
    contains(lab.prompt(2), "Zloty.");
    assert_eq!(
        lab.read("../notices").lines().last().map(|line| serde_json::from_str::<Value>(line).unwrap()),
        Some(resolved)
    );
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
    assert_eq!(
        lab.run(&["resume", "-m", "5", "--json"]).ends("resolved/reproduced", 2)["files_changed"],
        json!(["calc.sh"])
    );
    lacks(lab.run(&["diff"]).stdout, "+# mine");
    lab.run(&["undo"]).exits(0);
    assert_eq!((lab.read("calc.sh"), lab.has("ideas")), (format!("# mine\n#\n#\n{BROKEN}#\n#\n"), true));
}

#[test]
fn a_run_killed_at_any_moment_resumes_to_the_same_proven_fix() {
    // The agent goes by the files, as a real one would, so that a repeated turn does no harm.
    let step = format!(
        "if [ -e tests/add.sh ]; then printf %s '{FIXED}' > new; mv new calc.sh; else mkdir -p tests; cp check.sh tests/add.sh; fi"
    );
    let turns = [vec![sh(&step), claim("sh tests/add.sh")]];
    let prepare = || {
        let lab = Lab::new(&turns);
        lab.commit(&[("staged", "old\n"), (".gitignore", ".env\n")]).write("staged", "mine\n").git("add staged");
        lab.write("untracked", "mine\n").write(".env", "mine\n");
        lab
    };
    // Moments are counted in lines of the journal, plus a short delay, so that they cover the run on any machine.
    let journal_lines = |lab: &Lab| {
        let runs = std::fs::read_dir(lab.project.join(".git/daveloop/main/runs")).into_iter().flatten().flatten();
        runs.map(|run| lab.read(run.path().join("journal.jsonl")).lines().count()).sum::<usize>()
    };
    let (whole, args) = (prepare(), [BUG, "--suite", "true"]);
    whole.run(&args).exits(0);
    let (mut random, patch) = (fastrand::Rng::with_seed(50), whole.run(&["diff"]).stdout);
    for _ in 0..50 {
        let (lab, line, delay) = (prepare(), random.usize(2..journal_lines(&whole)), random.u64(0..40_000));
        let (repository, run) = (lab.repository(), lab.start(&args));
        eventually("the journal grows", || journal_lines(&lab) >= line);
        std::thread::sleep(std::time::Duration::from_micros(delay));
        drop(run);
        let resumed = lab.run(&["resume", "--json"]).exits(0);
        assert_eq!(resumed.lines()[0]["proof"], "reproduced", "line {line} + {delay} µs: {}", resumed.stderr);
        assert_eq!(lab.run(&["diff"]).stdout, patch, "line {line} + {delay} µs");
        lab.run(&["undo"]).exits(0);
        assert_eq!(
            ["calc.sh", "staged", "untracked", ".env"].map(|name| lab.read(name)),
            [BROKEN, "mine\n", "mine\n", "mine\n"]
        );
        assert_eq!((lab.repository(), lab.has("tests")), (repository, false));
    }
}

#[test]
fn a_detached_run_can_be_listed_told_and_waited_for() {
    let lab = Lab::new(&[[vec![sh("touch ../busy"), json!({"listen": "../heard"})], solve()].concat()]);
    let id = lab.sh("echo 'add subtracts' | \"$DAVELOOP\" --detach --max-time 60").exits(0).stdout.trim().to_owned();
    lab.await_file("../busy");
    lab.run(&["wait", "--timeout", "0"]).exits(124);
    lab.run(&["clean"]).exits(0);
    assert_eq!(outcomes(&lab.run(&["list", "--json"]).lines()), ["running"]);
    lab.run(&["tell", "Look at the minus"]).exits(0);
    lab.run(&["wait", &id, "--json"]).ends("resolved/unverified", 1);
    contains(lab.read("../heard"), "Look at the minus");
    lab.run(&["tell", "Too late"]).exits(2).says("resume");
    lab.run(&["show"]).exits(0).says("A minus for a plus.");
}

#[test]
fn a_detached_run_reports_bad_input_and_can_be_stopped() {
    let lab = Lab::new(&[hang()]);
    lab.run(&["--detach", "-f", "absent.txt"]).exits(2).says("absent.txt");
    lab.run(&[BUG, "a second bug", "--detach", "--max-time", "60"]).exits(0);
    lab.await_file("../busy");
    lab.run(&["stop"]).exits(0);
    assert_eq!(outcomes(&lab.run(&["wait", "--json"]).exits(130).lines()), ["interrupted", "interrupted"]);
}

#[test]
fn clean_frees_the_snapshots_of_the_runs_it_drops() {
    let lab = Lab::new(&[vec![write("first", "only in the first run"), claim("none (x)")], solve()]);
    lab.fix(&[]).exits(0);
    let blob = lab.git("hash-object first");
    let stored = || lab.sh(&format!("git --git-dir=.git/daveloop/main/snapshots-1.git cat-file -e {blob}")).code == 0;
    lab.run(&["undo"]).exits(0);
    lab.fix(&[]).exits(0);
    assert!(stored());
    lab.run(&["clean", "--keep", "1"]).exits(0).says("Dropped 1 run");
    assert!(!stored());
    lab.run(&["undo"]).exits(0);
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_usage_limit_is_waited_out_if_it_lifts_soon_enough() {
    Lab::new(&[usage_limit(2), solve()]).fix(&["-m", "1"]).says("trying again at").ends("resolved/unverified", 1);
    Lab::new(&[usage_limit(600), solve()]).fix(&["--no-wait"]).ends("limit", 0);
    Lab::new(&[usage_limit(7 * 3600), solve()]).fix(&[]).says("more than 6 hours").ends("limit", 0);
}

#[test]
fn the_default_cap_applies_when_an_api_key_pays() {
    let mut lab = Lab::new(&[costing(attempt(), 13.0)]);
    lab.fix(&["-m", "3"]).says("paid by subscription").ends("max_iterations", 3);
    lab.set("ANTHROPIC_API_KEY", "dummy");
    lab.fix(&["-m", "3"]).says("paid by API key").ends("limit", 2);
    contains(lab.args(4), "--max-budget-usd 25.0000");
    lab.run(&["resume", "--max-cost", "0", "--json"]).ends("max_iterations", 3);
}

#[test]
fn caps_cover_a_whole_queue_and_resume_finishes_it() {
    let lab = Lab::new(&[vec![write("file{n}", "x"), claim("none (x)"), cost(0.6)]]);
    let results = lab.fix(&["bug two", "bug three", "--max-cost", "1"]).exits(1).lines();
    assert_eq!(outcomes(&results), ["resolved", "resolved", "limit"]);
    contains(lab.args(2), "--max-budget-usd 0.4000");
    lab.run(&["resume", "--json"]).ends("limit", 0);
    lab.run(&["resume", "--max-cost", "2", "--json"]).ends("resolved/unverified", 1);
    assert_eq!(
        outcomes(&lab.plan(&[hang()]).fix(&["bug two", "--max-time", "2"]).exits(1).lines()),
        ["limit", "limit"]
    );
}

#[test]
fn a_queue_parks_a_question_and_gives_its_edits_back_on_resume() {
    let lab = Lab::new(&[
        [vec![write("draft", "half\n")], ask()].concat(),
        solve(),
        vec![sh("echo whole >> draft"), claim("none (x)")],
    ]);
    lab.write("../one.txt", "the balance is wrong").write("../two.txt", BUG);
    let results = lab.run(&["-f", "../one.txt", "-f", "../two.txt", "--json"]).exits(1).says("OUTCOME").lines();
    assert_eq!((outcomes(&results), lab.has("draft")), (vec!["needs_input", "resolved"], false));
    contains(lab.read(format!(".daveloop/logs/{}.patch", results[0]["id"].as_str().unwrap())), "+half");
    let resumed = lab.run(&["resume", "--message", "Zloty.", "--json"]).ends("resolved/unverified", 2);
    assert_eq!(
        (&resumed["files_changed"], lab.read("draft"), lab.read("calc.sh")),
        (&json!(["draft"]), "half\nwhole\n".into(), FIXED.into())
    );
}

#[test]
fn the_summary_is_appended_to_a_github_job_summary() {
    let mut lab = Lab::new(&[solve()]);
    lab.set("GITHUB_STEP_SUMMARY", lab.root.join("job.md"));
    lab.write("../job.md", "Earlier step\n").fix(&CHECK).exits(0);
    contains(lab.read("../job.md"), &format!("Earlier step\n# {BUG}"));
}

#[test]
fn the_skill_is_installed_and_removed_without_losing_edits() {
    let (lab, path) = (Lab::new(&[]), "../home/.claude/skills/daveloop/SKILL.md");
    lab.run(&["skill", "install"]).exits(0);
    ["daveloop this", "--detach", "wait ID"].iter().for_each(|it| contains(lab.read(path), it));
    lab.write(path, b"my version\xe9").run(&["skill", "uninstall"]).exits(0);
    assert_eq!((lab.has(path), lab.read(format!("{path}.1.bak")).as_str()), (false, "my version\u{fffd}"));
    lab.run(&["skill", "install", "--project"]).exits(0);
    assert!(lab.has(".claude/skills/daveloop/SKILL.md"));
}

#[test]
fn doctor_names_a_problem_with_its_remedy_and_spends_nothing() {
    let mut lab = Lab::new(&[solve()]);
    lab.run(&["doctor"]).exits(0).says("2.1.358").says("skill install");
    lab.set("LOGGED_OUT", "1");
    lab.run(&["doctor"]).exits(1).says("/login");
    assert!(lab.turns().is_empty());
}

#[test]
fn the_skills_own_command_starts_a_run_with_its_report_and_check() {
    let lab = Lab::new(&[solve()]);
    lab.run(&["skill", "install", "--project"]).exits(0);
    let skill = lab.read(".claude/skills/daveloop/SKILL.md").replace("\n   ", "\n");
    let start = skill.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    lab.sh(&start.replace("THE FAILING COMMAND", CHECK[1]).replace("THE REPORT", BUG)).exits(0);
    lab.run(&["wait", "--json"]).ends("resolved/verified", 1);
    contains(lab.prompt(1), BUG);
}

#[test]
fn clean_spares_a_half_done_run() {
    let lab = Lab::new(&[[attempt(), ask()].concat()]);
    lab.fix(&[]).ends("needs_input", 1);
    lab.run(&["clean"]).exits(0).says("Dropped 0 runs").says("--all");
    lab.run(&["clean", "--all"]).exits(0).says("Dropped 1 run");
}

#[test]
fn parked_edits_stay_parked_if_no_turn_is_left() {
    let lab = Lab::new(&[attempt()]);
    lab.run(&["the first bug", "the second bug", "-m", "1"]).exits(1);
    lab.run(&["resume"]).exits(1).says("-m 11");
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_bug_that_the_agent_cannot_work_on_is_parked_and_the_queue_goes_on() {
    let refusal = json!({"result": {"is_error": true, "stop_reason": "refusal", "result": "API Error: refused"}});
    for failure in [refusal, json!({"die": "out of memory"})] {
        let lab = Lab::new(&[vec![vec![write("half", "x"), failure]; 5], vec![solve()]].concat());
        let results = lab.run(&["the first bug", BUG, "--json"]).exits(1).lines();
        assert_eq!((outcomes(&results), lab.has("half")), (vec!["error", "resolved"], false));
    }
}

#[test]
fn clean_spares_every_run_of_a_queue_that_is_not_over() {
    let lab = Lab::new(&[give_up(), hang()]);
    let run = lab.start(&["the first bug", "the second bug", "the third bug"]);
    lab.await_file("../busy");
    lab.run(&["clean", "--all"]).exits(0).says("Dropped 0 runs");
    run.signal("INT");
    assert_eq!(run.wait(), Some(130));
    contains(lab.read("../stdout"), "at least $0.00");
    lab.run(&["clean"]).exits(0).says("Dropped 0 runs");
    lab.run(&["clean", "--all"]).exits(0).says("Dropped 3 runs");
}

#[test]
fn parked_edits_come_back_beside_a_later_fix() {
    let first = [vec![sh("echo '# first' >> calc.sh")], ask()].concat();
    let lab = Lab::new(&[first, solve(), vec![claim("none (x)")]]);
    lab.run(&["the first bug", BUG, "-m", "1"]).exits(1).says("-m 11 --message");
    let resumed = lab.run(&["resume", "-m", "2", "--message", "Zloty.", "--json"]).ends("resolved/unverified", 2);
    assert_eq!((&resumed["warnings"], lab.read("calc.sh")), (&json!([]), format!("{FIXED}# first\n")));
}

#[test]
fn a_turn_that_ended_while_daveloop_was_suspended_has_not_timed_out() {
    let lab = Lab::new(&[[vec![sh("touch ../busy; until [ -e ../go ]; do sleep 0.05; done")], solve()].concat()]);
    let run = lab.start(&[BUG, "-t", "4", "-m", "1"]);
    lab.await_file("../busy");
    run.signal("STOP");
    lab.write("../go", "");
    std::thread::sleep(std::time::Duration::from_secs(8));
    run.signal("CONT");
    assert_eq!(run.wait(), Some(0));
}

#[test]
fn clean_spares_a_run_whose_agent_kept_crashing_after_an_edit() {
    let lab = Lab::new(&[vec![write("half", "x"), json!({"die": "out of memory"})]]);
    lab.fix(&[]).ends("error", 5);
    lab.run(&["clean"]).exits(0).says("Dropped 0 runs");
}
