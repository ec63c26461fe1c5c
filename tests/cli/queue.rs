//! Several bugs in one command. An unfinished run is parked: its edits leave the tree until it is resumed.

use serde_json::json;

use crate::support::*;

#[test]
fn a_queue_parks_a_question_and_gives_its_edits_back_on_resume() {
    let lab = Lab::new(&[
        [vec![write("draft", "half\n")], ask()].concat(),
        solve(),
        vec![sh("echo whole >> draft"), claim("none (x)")],
    ]);
    lab.write("../one.txt", "the balance is wrong").write("../two.txt", BUG);
    let results = lab.run(&["-f", "../one.txt", "-f", "../two.txt", "--json"]).exits(1).says("OUTCOME").lines();
    assert_eq!(outcomes(&results), ["needs_input", "resolved"]);
    assert!(!lab.has("draft"));
    contains(lab.read(format!(".daveloop/logs/{}.patch", results[0]["id"].as_str().unwrap())), "+half");
    let resumed = lab.run(&["resume", "--message", "Zloty.", "--json"]).ends("resolved/unverified", 2);
    assert_eq!(resumed["files_changed"], json!(["draft"]));
    assert_eq!(lab.read("draft"), "half\nwhole\n");
    assert_eq!(lab.read("calc.sh"), FIXED);
}

#[test]
fn parked_edits_stay_parked_if_no_turn_is_left() {
    let lab = Lab::new(&[attempt()]);
    lab.run(&["the first bug", "the second bug", "-m", "1"]).exits(1);
    assert_eq!(lab.events("parked").len(), 2);
    lab.run(&["resume"]).exits(1).says("-m 11");
    assert_eq!(lab.read("calc.sh"), BROKEN);
}

#[test]
fn a_bug_that_the_agent_cannot_work_on_is_parked_and_the_queue_goes_on() {
    let refusal = report(json!({"is_error": true, "stop_reason": "refusal", "result": "API Error: refused"}));
    for failure in [refusal, die("out of memory")] {
        let mut turns = vec![vec![write("half", "x"), failure]; 5];
        turns.push(solve());
        let lab = Lab::new(&turns);
        let results = lab.run(&["the first bug", BUG, "--json"]).exits(1).lines();
        assert_eq!(outcomes(&results), ["error", "resolved"]);
        assert!(!lab.has("half"));
    }
}

#[test]
fn parked_edits_come_back_beside_a_later_fix() {
    let first = [vec![sh("echo '# first' >> calc.sh")], ask()].concat();
    let lab = Lab::new(&[first, solve(), vec![claim("none (x)")]]);
    lab.run(&["the first bug", BUG, "-m", "1"]).exits(1).says("-m 11 --message");
    let resumed = lab.run(&["resume", "-m", "2", "--message", "Zloty.", "--json"]).ends("resolved/unverified", 2);
    assert_eq!(resumed["warnings"], json!([]));
    assert_eq!(lab.read("calc.sh"), format!("{FIXED}# first\n"));
}
