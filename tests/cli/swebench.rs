//! `daveloop swebench`, on tasks made from the calculator project.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::*;

const HIDDEN: &str = "diff --git a/hidden.sh b/hidden.sh\nnew file mode 100644\n--- /dev/null\n+++ b/hidden.sh\n\
    @@ -0,0 +1 @@\n+echo 1..1; sh check.sh && echo 'ok 1 - secret_test' || echo 'not ok 1 - secret_test'\n";

/// Moves the project to where `--repo-base ../repos` finds it, with a future commit, and returns tasks on it.
fn tasks(lab: &Lab, count: usize) -> Vec<Value> {
    let base = lab.git("rev-parse HEAD");
    lab.commit(&[("calc.sh", FIXED), ("future", "")])
        .sh("git tag v2; git clone -q --bare . ../repos/acme/calc.git; rm -rf .git *")
        .exits(0);
    let task = |number| {
        json!({
            "instance_id": format!("acme__calc-{number}"),
            "repo": "acme/calc",
            "base_commit": base.trim(),
            "problem_statement": BUG,
            "hints_text": "a secret hint",
            "test_patch": HIDDEN,
            "FAIL_TO_PASS": "[\"secret_test\"]",
            "PASS_TO_PASS": [],
        })
    };
    let tasks: Vec<_> = (1..=count).map(task).collect();
    lab.write("tasks.jsonl", tasks.iter().map(|task| format!("{task}\n")).collect::<String>());
    tasks
}

fn bench(lab: &Lab, args: &str) -> Ran {
    lab.sh(&format!("\"$DAVELOOP\" swebench --repo-base ../repos --json {args}"))
}

fn predictions(lab: &Lab, folder: &str) -> Vec<Value> {
    json_lines(&lab.read(format!("{folder}/predictions.jsonl")))
}

#[test]
fn the_hidden_tests_decide_and_the_agent_sees_none_of_it() {
    let history = "git log --all --stat; git remote -v; git tag; git cat-file --batch-all-objects --batch-check";
    let peek = sh(&format!("({history}; ls) > \"$HOME/seen\""));
    let lab = Lab::new(&[[vec![peek], attempt()].concat(), solve(), vec![write("calc.sh", ""), claim("none (x)")]]);
    tasks(&lab, 2);
    let ran = bench(&lab, "-f tasks.jsonl --setup 'touch built' --grade --test-command 'sh hidden.sh'").exits(1);
    let scores = ran.says("swebench eval tasks.jsonl --split test -p swebench_results/predictions.jsonl").lines();
    let view = |score: &Value| json!([score["claimed"], score["resolved"], score["first_iteration"]["resolved"]]);
    assert_eq!(scores.iter().map(view).collect::<Value>(), json!([[true, true, false], [true, false, false]]));
    for text in ["future", "hidden", "v2", "repos"] {
        lacks(lab.read("../home/seen"), text);
    }
    assert_eq!(lab.read("../home/seen").matches(" commit ").count(), 1);
    lacks(lab.read("../script.json.log"), "secret");
    let patch = predictions(&lab, "swebench_results")[0]["model_patch"].to_string();
    assert_eq!(patch.matches("diff --git").count(), 1);
    assert!(patch.contains("+add()"));
    assert!(!lab.has("swebench_work/acme__calc-1"));
}

#[test]
fn a_task_that_fails_to_set_up_stops_no_other_and_a_rerun_skips_what_is_done() {
    let lab = Lab::new(&[solve()]);
    tasks(&lab, 4);
    bench(&lab, "-f tasks.jsonl -l 3 -j 2 --setup '[ $SWEBENCH_INSTANCE != acme__calc-2 ]'")
        .exits(1)
        .says("not graded");
    let results: Vec<Value> = serde_json::from_str(&lab.sh("cat swebench_results/results_*.json").stdout).unwrap();
    assert_eq!(results.iter().filter(|result| result["error"] == "SETUP_FAILED").count(), 1);
    bench(&lab, "-f tasks.jsonl").exits(0).says("2 done already");
    assert_eq!(lab.turns().len(), 4);
    assert_eq!(predictions(&lab, "swebench_results").len(), 4);
}

#[test]
fn one_budget_covers_all_tasks() {
    let lab = Lab::new(&[costing(solve(), 0.6)]);
    tasks(&lab, 4);
    let scores = bench(&lab, "-f tasks.jsonl --max-cost 1").exits(1).lines();
    assert_eq!(outcomes(&scores), ["resolved", "resolved", "limit", "limit"]);
}

#[test]
fn a_bad_row_is_named_by_line_and_field() {
    let lab = Lab::new(&[solve()]);
    let good = tasks(&lab, 1).remove(0);
    for (field, value) in [
        ("repo", json!("../../etc")),
        ("base_commit", json!(null)),
        ("FAIL_TO_PASS", json!(7)),
        ("instance_id", good["instance_id"].clone()),
    ] {
        let mut bad = good.clone();
        bad["instance_id"] = json!("other");
        bad[field] = value;
        lab.write("bad.jsonl", format!("{good}\n\n{bad}\n"));
        bench(&lab, "-f bad.jsonl").exits(2).says(&format!("bad.jsonl, line 3: `{field}`"));
    }
    assert!(lab.turns().is_empty());
}

#[test]
fn a_data_set_is_paged_retried_and_cached() {
    let lab = Lab::new(&[solve()]);
    let rows = tasks(&lab, 150);
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let server = Server::new(move |url, _| {
        let offset: usize = url.split("offset=").nth(1).unwrap().split('&').next().unwrap().parse().unwrap();
        let mut offsets = log.lock().unwrap();
        offsets.push(offset);
        if offsets.len() == 2 {
            return (503, "{}".into());
        }
        let page: Vec<_> = rows.iter().skip(offset).take(100).map(|row| json!({"row": row})).collect();
        (200, json!({"rows": page, "num_rows_total": 150}).to_string())
    });
    for selection in ["--instance acme__calc-150", "-s 120 -l 1"] {
        bench(&lab, &format!("-d acme/bugs --datasets-url {} {selection}", server.url)).exits(0);
    }
    assert_eq!(*asked.lock().unwrap(), [0, 100, 100]);
    assert_eq!(predictions(&lab, "swebench_results")[1]["instance_id"], "acme__calc-121");
}

#[test]
fn a_data_sets_configuration_is_found_and_a_refusal_gives_its_reason() {
    let lab = Lab::new(&[solve()]);
    let rows = tasks(&lab, 1);
    let mut is_ready = false;
    let server = Server::new(move |url, _| {
        let error = |status, reason: &str| (status, json!({"error": reason}).to_string());
        if url.contains("gated") {
            error(401, "It is gated.")
        } else if url.starts_with("/splits") {
            (
                200,
                json!({"splits": [{"config": "lite", "split": "test"}, {"config": "big", "split": "dev"}]}).to_string(),
            )
        } else if !url.contains("config=lite") {
            error(404, "Not found.")
        } else if !std::mem::replace(&mut is_ready, true) {
            error(500, "The response is not ready yet.")
        } else {
            (200, json!({"rows": [{"row": rows[0]}], "num_rows_total": 1}).to_string())
        }
    });
    let from = |dataset: &str| bench(&lab, &format!("--datasets-url {} -d {dataset}", server.url));
    from("acme/gated").exits(2).says("It is gated.").says("HF_TOKEN");
    from("acme/bugs --config other").exits(2).says("Not found.");
    from("acme/bugs").exits(0);
}

#[test]
fn shards_split_the_work_and_merge_reports_gaps_and_repeats() {
    let mut lab = Lab::new(&[solve()]);
    tasks(&lab, 5);
    bench(&lab, "-f tasks.jsonl --shard 0/2 --out a").exits(0);
    lab.run(&["swebench", "merge", "a"]).exits(1).says("Missing: acme__calc-2, acme__calc-4");
    lab.set("JOB_COMPLETION_INDEX", "1");
    bench(&lab, "-f tasks.jsonl --out b").exits(2).says("--shards N");
    bench(&lab, "-f tasks.jsonl --shards 2 --out b").exits(0);
    lab.run(&["swebench", "merge", "a", "b"]).exits(0);
    assert_eq!(predictions(&lab, "swebench_results").len(), 5);
    lab.run(&["swebench", "merge", "a", "b", "b"]).exits(1).says("Repeated: acme__calc-2, acme__calc-4");
}

#[test]
fn saved_patches_are_graded_later_without_the_agent() {
    let lab = Lab::new(&[attempt(), solve()]);
    tasks(&lab, 1);
    bench(&lab, "-f tasks.jsonl --grade --test-command nosuch").exits(2).says("nosuch not found");
    bench(&lab, "-f tasks.jsonl").exits(0).says("not graded");
    let scores = bench(&lab, "-f tasks.jsonl --grade --test-command 'sh hidden.sh'").exits(0).lines();
    assert_eq!(scores[0]["graded"], true);
    assert_eq!(scores[0]["first_iteration"]["resolved"], false);
    assert_eq!(scores.len(), 1);
    assert_eq!(lab.turns().len(), 2);
    assert_eq!(predictions(&lab, "swebench_results").len(), 1);
}

#[test]
fn merge_loses_no_result() {
    let lab = Lab::new(&[solve(), [attempt(), give_up()].concat()]);
    tasks(&lab, 1);
    bench(&lab, "-f tasks.jsonl").exits(0);
    let first = lab.read("swebench_results/predictions.jsonl");
    lab.run(&["swebench", "merge", "tasks.jsonl"]).exits(2).says("not a file of predictions");
    bench(&lab, "-f tasks.jsonl --out again").exits(1);
    lab.run(&["swebench", "merge", "again"]).exits(0).says("Replaced in swebench_results: acme__calc-1");
    assert_eq!(lab.read("swebench_results/predictions.jsonl.bak"), first);
}

#[test]
fn a_grade_rests_on_the_prediction_and_that_applies_to_the_base_commit() {
    let hide = vec![
        write("node_modules/fix.sh", FIXED),
        sh("LC_ALL=C sed s/nothing/node_modules/ calc.sh > new; mv new calc.sh"),
        claim("none (x)"),
    ];
    let lab = Lab::new(&[hide]);
    let source = [b"# caf\xe9\n", BROKEN.as_bytes(), b"[ ! -e nothing ] || . ./*/fix.sh\n"].concat();
    lab.write("calc.sh", source).commit(&[]);
    let base = tasks(&lab, 1)[0]["base_commit"].as_str().unwrap().to_owned();
    let run = "-f tasks.jsonl --setup 'echo \\# set up >> calc.sh' --grade --test-command";
    bench(&lab, &format!("{run} true")).exits(1).says("reported no tests");
    bench(&lab, &format!("{run} 'sh hidden.sh' --out again")).exits(1).says("hidden tests fail");
    lab.write("../prediction", predictions(&lab, "again")[0]["model_patch"].as_str().unwrap());
    lab.sh(&format!("git clone -q ../repos/acme/calc.git c; cd c; git checkout -q {base}; git apply ../../prediction"))
        .exits(0);
    contains(lab.read("c/calc.sh"), "node_modules");
    lacks(lab.read("c/calc.sh"), "set up");
}

#[test]
fn a_corrected_test_command_grades_again_and_gets_only_files_that_can_be_run() {
    let lab = Lab::new(&[solve()]);
    let mut task = tasks(&lab, 1).remove(0);
    task["test_patch"] = json!(HIDDEN.replace("hidden.sh", "data.json") + HIDDEN);
    lab.write("tasks.jsonl", task.to_string());
    bench(&lab, "-f tasks.jsonl --grade --test-command 'echo 1..1; echo ok 1 - other'").exits(1);
    bench(&lab, "-f tasks.jsonl --grade --test-command 'sh \"$SWEBENCH_TEST_FILES\"'").exits(0);
    assert_eq!(lab.turns().len(), 1);
}

#[test]
fn a_first_patch_that_keeps_the_tests_from_starting_does_not_cost_the_last_its_grade() {
    let lab = Lab::new(&[vec![sh("touch broken")], solve_after("rm broken")]);
    tasks(&lab, 1);
    let ran = bench(&lab, "-f tasks.jsonl --grade --test-command '[ ! -e broken ] && sh hidden.sh'").exits(0);
    assert_eq!(ran.lines()[0]["first_iteration"]["resolved"], false);
}

#[test]
fn a_review_and_attempts_are_recorded_and_the_winner_is_graded() {
    let lab = Lab::new(&[]);
    lab.plan_attempt(1, &[give_up()]);
    let mend = claims(&[("calc.sh", FIXED)], "sh check.sh");
    let do_nothing = claims(&[("calc.sh", "add() { echo 4; }\n")], "none (x)");
    lab.plan_attempt(2, &[do_nothing, object(), mend, approve()]);
    tasks(&lab, 1);
    let flags = "-f tasks.jsonl --review --attempts 2 --grade --test-command 'sh hidden.sh'";
    bench(&lab, flags).exits(0).says("Reviewer objected");
    let score = &json_lines(&lab.read("swebench_results/scores.jsonl"))[0];
    assert_eq!(json!([score["review"], score["objections"]]), json!(["approved", 1]));
    assert_eq!(json!([score["attempts"][0]["outcome"], score["attempts"][1]["won"]]), json!(["blocked", true]));
    assert_eq!(json!([score["first_iteration"]["resolved"], score["resolved"]]), json!([false, true]));
    contains(&predictions(&lab, "swebench_results")[0]["model_patch"], "+add() { echo $(($1 + $2)); }");
}
