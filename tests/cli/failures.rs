use serde_json::{Value, json};

use crate::support::*;

pub fn api_error(kind: &str, message: &str) -> Turn {
    let event =
        json!({"type": "assistant", "error": kind, "message": {"content": [{"type": "text", "text": message}]}});
    vec![json!({"send": event}), json!({"result": {"is_error": true, "result": message}})]
}

pub fn usage_limit(resets_in: i64) -> Turn {
    let info = json!({"status": "rejected", "resetsAt": chrono::Utc::now().timestamp() + resets_in});
    [
        vec![json!({"send": {"type": "rate_limit_event", "rate_limit_info": info}})],
        api_error("rate_limit", "You've hit your limit"),
    ]
    .concat()
}

#[test]
fn login_billing_and_launch_errors_stop_at_once_with_advice() {
    let retry_401 = json!({"send": {"type": "system", "subtype": "api_retry", "error_status": 401}});
    for (turn, advice) in [
        (api_error("authentication_failed", "Not logged in"), "daveloop doctor"),
        (vec![retry_401, json!({"sleep": 120})], "valid API key"),
        (api_error("billing_error", "Credit balance is too low"), "Add credit"),
        (vec![api_error("billing_error", "Credit balance is too low").remove(0), json!({"die": ""})], "Add credit"),
        (vec![json!({"die": "error: unknown option '--tools'"})], "too old"),
    ] {
        let lab = Lab::new(&[turn, solve()]);
        lab.fix(&[]).says(advice).ends("error", 0);
        assert_eq!(lab.turns().len(), 1);
    }
}

#[test]
fn a_signal_in_a_failed_turn_does_not_count() {
    let cut = [solve(), api_error("server_error", "API Error: 529")].concat();
    Lab::new(&[cut, give_up()]).fix(&["-m", "1"]).says("trying again").ends("blocked", 1);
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
    Lab::new(&[vec![sh("echo {n} > n"), json!({"die": "heap out of memory"})]])
        .fix(&[])
        .says("heap out of memory")
        .ends("error", 5);
}

#[test]
fn a_crash_uses_an_iteration_and_the_conversation_goes_on() {
    let lab = Lab::new(&[attempt(), vec![json!({"die": "segfault"})], solve()]);
    lab.fix(&[]).ends("resolved/unverified", 3);
    assert_eq!(lab.conversations(), [0, 0, 0]);
    contains(lab.args(3), "--permission-mode dontAsk");
}

#[test]
fn a_healthy_turn_may_quote_any_error() {
    Lab::new(&[[vec![say("The log says: Credit balance is too low")], attempt()].concat(), solve()])
        .fix(&[])
        .ends("resolved/unverified", 2);
}

#[test]
fn an_unruly_stream_is_survived() {
    let odd = [
        json!(42),
        json!({"type": "assistant", "message": {"content": [7, {"type": "hologram"}]}}),
        json!({"type": 1}),
    ];
    let lines = odd
        .iter()
        .map(Value::to_string)
        .chain(["}{".into(), "x".repeat(9 << 20)])
        .map(|line| json!({"raw": line + "\n"}));
    Lab::new(&[lines.chain(solve()).collect()]).fix(&[]).says("Skipped a line of 9 MiB").ends("resolved/unverified", 1);
}

#[test]
fn an_old_clis_cost_is_the_difference_of_totals_within_a_process() {
    let total = |turn: Turn, dollars: f64| [turn, vec![json!({"result": {"total_cost_usd": dollars}})]].concat();
    let lab = Lab::new(&[total(attempt(), 1.0), total(attempt(), 3.0), vec![json!({"die": ""})], total(solve(), 0.5)]);
    assert_eq!(lab.fix(&[]).ends("resolved/unverified", 4)["cost_usd"], 3.5);
}
