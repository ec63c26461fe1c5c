//! `--jobs`, and isolated runs from different shells.

use serde_json::json;

use crate::support::*;

/// Leaves a sign, and waits until so many agents have done so.
fn meet(agents: usize) -> serde_json::Value {
    sh(&format!(
        "mkdir -p \"$LAB/met\"; touch \"$LAB/met/$DAVELOOP_RUN\"; until [ $(ls \"$LAB/met\" | wc -l) -ge {agents} ]; do sleep 0.02; done"
    ))
}

fn await_agents(lab: &Lab, agents: usize) {
    eventually("the agents are at work", || lab.sh("ls ../met").stdout.lines().count() >= agents);
}

fn id_of(lab: &Lab, words: &str) -> String {
    lab.listed(words)["id"].as_str().unwrap().into()
}

#[test]
fn bugs_are_worked_on_at_the_same_time_each_in_a_copy_of_its_own() {
    for form in forms() {
        let turn = [vec![sh("touch \"by-$DAVELOOP_RUN\""), meet(3)], solve()].concat();
        let lab = Lab::new(&[turn]).isolated(form);
        let bugs = ["bug one", "bug two", "bug three", "bug four"];
        let run = lab.start(&[&bugs[..], &CHECK, &["-j", "3", "--json"]].concat());
        assert_eq!(run.wait(), Some(0), "{}", lab.read("../stderr"));
        let results = json_lines(&lab.read("../stdout"));
        assert_eq!(results.len(), 4);
        for result in results {
            assert_eq!(result["files_changed"], json!([format!("by-{}", result["id"].as_str().unwrap()), "calc.sh"]));
        }
        for text in ["4 bugs, 3 at a time", "copy for each bug", "[4/4]", "bug four: resolved, verified, waiting"] {
            contains(lab.read("../stderr"), text);
        }
        assert_eq!((lab.read("calc.sh").as_str(), lab.copies()), (BROKEN, 0));
    }
}

#[test]
fn runs_side_by_side_are_never_promised_more_than_the_cap_together() {
    let lab = Lab::new(&[]).isolated("copy");
    // The first bug's agent holds its half of the cap, while the other's spends turn after turn.
    let is_first = "[ \"$DAVELOOP_RUN\" = \"$(ls \"$LAB/met\" | head -n 1)\" ]";
    let hold = sh(&format!("if {is_first}; then until [ -e \"$LAB/go\" ]; do sleep 0.02; done; fi"));
    lab.plan(&[costing([vec![meet(2), hold], attempt()].concat(), 1.0)]);
    let run = lab.start(&["bug one", "bug two", "-j", "2", "--max-cost", "4", "--json"]);
    eventually("one run is out of money", || lab.read("../stdout").contains("limit"));
    lab.write("../go", "");
    assert_eq!(run.wait(), Some(1));
    let results = json_lines(&lab.read("../stdout"));
    assert_eq!([&results[0]["cost_usd"], &results[1]["cost_usd"]], [2.0, 2.0]);
}

#[test]
fn runs_side_by_side_take_turns_at_the_servers_port() {
    let lab = Lab::new(&[[vec![meet(2)], solve()].concat()]).isolated("copy");
    let port = free_port();
    let flags = ["--serve", &sum_server(&port), "--ready", &port, "--check", &ask_server(&port), "--runs", "1"];
    let run = lab.start(&[&["bug one", "bug two", "-j", "2", "-m", "1", "--json"], &flags[..]].concat());
    assert_eq!(run.wait(), Some(0), "{}", lab.read("../stderr"));
    let results = json_lines(&lab.read("../stdout"));
    assert_eq!(results.iter().map(|result| &result["proof"]).collect::<Vec<_>>(), ["verified"; 2]);
}

#[test]
fn with_runs_from_different_shells_an_id_is_asked_for_and_reaches_that_run_alone() {
    let lab = Lab::new(&[[vec![meet(1), listen("heard")], solve()].concat()]).isolated("copy");
    for bug in ["bug one", "bug two"] {
        lab.run(&[bug, "--detach"]).exits(0).never_says("--isolate");
    }
    await_agents(&lab, 2);
    let [one, two] = ["one", "two"].map(|words| id_of(&lab, words));
    for command in [&["wait"][..], &["stop"], &["tell", "hello"]] {
        lab.run(command).exits(2).says("give the id").says(&one).says("bug two");
    }
    lab.run(&["apply", &one]).exits(2).says("is still running");
    lab.run(&["clean", "--all"]).exits(0).says("Deleted 0");

    lab.run(&["tell", "--id", &two, "for the second"]).exits(0);
    lab.run(&["wait", &two]).exits(0);
    lab.run(&["diff", &two]).says("+for the second");
    lab.run(&["stop"]).exits(0).says(&one);
    assert_eq!((lab.listed("one")["outcome"].as_str(), lab.copies()), (Some("interrupted"), 0));
}

#[test]
fn one_of_a_queue_can_be_stopped_alone_and_the_rest_together_and_then_resumed() {
    let lab = Lab::new(&[[vec![meet(1), pause_in_copy()], solve()].concat()]).isolated("copy");
    let bugs = ["bug one", "bug two", "bug three", "bug four"];
    lab.run(&[&bugs[..], &CHECK, &["-j", "2", "--detach"]].concat()).exits(0);
    await_agents(&lab, 2);
    lab.run(&["tell", "hello"]).exits(2).says("give the id");
    lab.run(&["tell", "--id", &id_of(&lab, "four"), "hello"]).exits(2).says("still waiting");
    lab.run(&["stop", &id_of(&lab, "one")]).exits(0);
    await_agents(&lab, 3);
    assert_eq!(outcomes(&lab.run(&["list", "--json"]).lines()), ["interrupted", "running", "running", "queued"]);

    lab.run(&["stop"]).exits(0);
    assert_eq!(outcomes(&lab.run(&["list", "--json"]).lines()), ["interrupted"; 4]);
    assert_eq!(lab.copies(), 0);
    let resumed = lab.write("../go", "").run(&["resume", "--json"]).exits(0).says("2 at a time");
    assert_eq!(outcomes(&resumed.lines()), ["resolved"; 4]);
}

#[test]
fn an_isolated_run_works_beside_one_in_place() {
    let lab = Lab::new(&[[vec![pause_in_copy()], solve()].concat(), solve()]).isolated("copy");
    let in_place = lab.start(&["bug in place", "--no-isolate"]);
    lab.await_file("../busy");
    lab.fix(&["--no-isolate"]).exits(2).says("--isolate");
    lab.fix(&CHECK).says("unfinished edits").ends("resolved/verified", 1);
    lab.write("../go", "");
    assert_eq!(in_place.wait(), Some(0));
}
