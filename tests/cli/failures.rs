//! An agent that cannot log in, fails, crashes or prints nonsense.

use serde_json::json;

use crate::support::*;

#[test]
fn login_billing_and_launch_errors_stop_at_once_with_advice() {
    let retry_401 = send(json!({"type": "system", "subtype": "api_retry", "error_status": 401}));
    for (turn, advice) in [
        (api_error("authentication_failed", "Not logged in"), "daveloop doctor"),
        (vec![retry_401, oversleep()], "valid API key"),
        (api_error("billing_error", "Credit balance is too low"), "Add credit"),
        (vec![api_error_event("billing_error", "Credit balance is too low"), die("")], "Add credit"),
        (vec![die("error: unknown option '--tools'")], "too old"),
    ] {
        let lab = Lab::new(&[turn, solve()]);
        lab.fix(&[]).says(advice).ends("error", 0);
        assert_eq!(lab.turns().len(), 1);
    }
}

#[test]
fn a_signal_in_a_failed_turn_does_not_count() {
    for error in ["API Error: 529", "API Error: 529\n\n[DAVELOOP:RESOLVED]"] {
        let cut_short = [solve(), api_error("server_error", error)].concat();
        Lab::new(&[cut_short, give_up()]).fix(&["-m", "1"]).says("trying again").ends("blocked", 1);
    }
}

#[test]
fn an_overflowed_conversation_starts_afresh_without_using_an_iteration() {
    let lab = Lab::new(&[attempt(), api_error("invalid_request", "Prompt is too long"), solve()]);
    lab.fix(&["-m", "2"]).ends("resolved/unverified", 2);
    assert_eq!(lab.conversations(), [0, 0, 1]);
    contains(lab.prompt(3), "theory 1");
}

#[test]
fn five_failures_in_a_row_end_the_run() {
    Lab::new(&[api_error("invalid_request", "Prompt is too long")]).fix(&[]).says("5 times in a row").ends("error", 0);
    Lab::new(&[vec![sh("echo {n} > n"), die("heap out of memory")]])
        .fix(&[])
        .says("heap out of memory")
        .ends("error", 5);
}

#[test]
fn a_crash_uses_an_iteration_and_the_conversation_goes_on() {
    let lab = Lab::new(&[attempt(), vec![die("segfault")], solve()]);
    lab.fix(&[]).ends("resolved/unverified", 3);
    assert_eq!(lab.conversations(), [0, 0, 0]);
    contains(lab.args(3), "--permission-mode default");
}

#[test]
fn a_healthy_turn_may_quote_any_error() {
    let quote = || vec![say("The log says: Credit balance is too low")];
    let lab = Lab::new(&[[quote(), attempt(), quote()].concat(), solve()]);
    lab.fix(&[]).ends("resolved/unverified", 2);
}

#[test]
fn an_unruly_stream_is_survived() {
    let odd_lines = [
        "42",
        r#"{"type":"assistant","message":{"content":[7,{"type":"hologram"}]}}"#,
        r#"{"type":1}"#,
        "}{",
        &"x".repeat(9 << 20),
    ];
    let noise: Turn = odd_lines.iter().map(|line| json!({"raw": format!("{line}\n")})).collect();
    let lab = Lab::new(&[[noise, solve()].concat()]);
    lab.fix(&[]).says("Skipped a line of 9 MiB").ends("resolved/unverified", 1);
}

#[test]
fn an_old_clis_cost_is_the_difference_of_totals_within_a_process() {
    let total = |turn: Turn, dollars: f64| [turn, vec![report(json!({"total_cost_usd": dollars}))]].concat();
    let lab = Lab::new(&[total(attempt(), 1.0), total(attempt(), 3.0), vec![die("")], total(solve(), 0.5)]);
    let result = lab.fix(&[]).ends("resolved/unverified", 4);
    assert_eq!(result["cost_usd"], 3.5);
}
